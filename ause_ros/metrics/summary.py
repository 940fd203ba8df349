"""From counts to figures. The result is plain data, in the shape that report.json has."""

import math
from typing import Any

import numpy as np

from ause_ros.metrics.ause import NEVER_CORRECT, OK, Scores
from ause_ros.metrics.histogram import RIGHT, WRONG
from ause_ros.metrics.ranking import Ranking
from ause_ros.metrics.roc import Roc
from ause_ros.metrics.tally import BANDS, FIXED_POINT, Tally

Summary = dict[str, Any]
KEPT = np.linspace(1, 0.02, 50)  # the share of the points that remains, along every curve
PAPER_SCALE = 10


def summarise(
    tally: Tally, names: tuple[str, ...], measures: tuple[str, ...], min_points: int, full: bool = True
) -> Summary:
    """`classes` by name, and `all`. Without `full`, it lacks what only reports show."""
    rankings = {
        m: [Ranking.of(row) for row in rows[1:]] for m, rows in zip(measures, tally.ranks, strict=True)
    }
    scores = {m: Scores.of(rankings[m], min_points) for m in measures}
    main = scores[measures[0]]
    classes = {
        name: {
            "status": main.status[c],
            "iou": _number(main.iou[c]),
            "support": int(main.support[c]),
            "chance": _number(main.chance[c]),
            **{
                key: {m: _number(getattr(scores[m], key)[c]) for m in measures}
                for key in ("ause", "bound", "skill")
            },
            **_reliability(tally.reliability[c + 1]),
            **_certainty(tally.confusion, [c + 1]),
            "curves": _curves({m: rankings[m][c] for m in measures}) if main.support[c] else None,
        }
        for c, name in enumerate(names)
    }
    summary: Summary = {"classes": classes, "all": _overall(tally, classes, measures)}
    if full:
        for entry in [*classes.values(), summary["all"]]:
            entry["paper_scale"] = {m: _paper_scale(entry, m) for m in measures}
        summary["confusion"] = tally.confusion.sum(axis=2)[1:].tolist()
        summary["range_bands"] = _bands(tally, names, min_points)
    return summary


def worst_first(classes: dict[str, Summary]) -> list[str]:
    """Never correct, then by rising skill, then those with too few points. Absent ones are left out."""

    def place(name: str) -> tuple[int, float]:
        entry = classes[name]
        if entry["status"] == OK:
            return 1, entry["skill"]["predictive"]
        return 0 if entry["status"] == NEVER_CORRECT else 2, -entry["support"]

    return sorted((name for name in classes if classes[name]["support"]), key=place)


def worsened(whole: Summary, recent: Summary) -> list[str]:
    """The classes whose IoU or skill is clearly lower in the window than over the whole run."""

    def fell(then: Summary, now: Summary) -> bool:
        if then["status"] != OK or now["status"] != OK:
            return bool(then["status"] == OK and now["status"] == NEVER_CORRECT)
        return bool(
            then["iou"] - now["iou"] > 0.2 or then["skill"]["predictive"] - now["skill"]["predictive"] > 0.3
        )

    return [name for name, entry in whole["classes"].items() if fell(entry, recent["classes"][name])]


def means(classes: dict[str, Summary], measures: tuple[str, ...]) -> Summary:
    """IoU over the classes with enough points, and the rest over those that are `ok`."""
    ok = [entry for entry in classes.values() if entry["status"] == OK]
    never = [name for name, entry in classes.items() if entry["status"] == NEVER_CORRECT]
    chance = _mean([entry["chance"] for entry in ok])
    ause, bound = ({m: _mean([entry[key][m] for entry in ok]) for m in measures} for key in ("ause", "bound"))
    return {
        "status": OK if ok else NEVER_CORRECT if never else "absent",
        "classes": len(ok),
        "never_correct": never,
        "iou": _mean([entry["iou"] for entry in ok] + [0] * len(never)),
        "chance": chance,
        "ause": ause,
        "bound": bound,
        "skill": {m: None if area is None else 1 - area / (chance or 1) for m, area in ause.items()},
    }


def _paper_scale(entry: Summary, measure: str) -> float | None:
    """The AUSE of a class, or of the mean, as the paper's Table I would give it."""
    ok = entry.get("classes", entry["status"] == OK)
    never = len(entry["never_correct"]) if "never_correct" in entry else entry["status"] == NEVER_CORRECT
    return _ratio(PAPER_SCALE * (entry["ause"][measure] or 0) * ok, ok + never)


def _overall(tally: Tally, classes: dict[str, Summary], measures: tuple[str, ...]) -> Summary:
    confusion = tally.confusion.sum(axis=2)
    points, seen = int(confusion[1:].sum()), int(tally.reliability[..., 0].sum())
    curves = [entry["curves"] for entry in classes.values() if entry["status"] == OK]
    return {
        **means(classes, measures),
        "scans": int(tally.scans[0]),
        "support": points,
        "accuracy": _ratio(confusion.diagonal()[1:].sum(), points),
        "coverage": _ratio(seen, points) if seen else None,
        "nan_uncertainties": dict(zip(measures, tally.not_numbers.tolist(), strict=True)),
        **_reliability(tally.reliability.sum(axis=0)),
        **_certainty(tally.confusion, list(range(len(confusion)))),
        "roc": {m: _roc(rows) for m, rows in zip(measures, tally.ranks, strict=True)} if points else None,
        "curves": _mean_curves(curves) if curves else None,
    }


def _curves(rankings: dict[str, Ranking]) -> Summary:
    curves: Summary = {"oracle": _listed(next(iter(rankings.values())).oracle(KEPT))}
    for measure, ranking in rankings.items():
        mean, deviation = ranking.remaining_uncertainty(KEPT)
        lines = {"iou": ranking.sparsification(KEPT), "mean": mean, "deviation": deviation}
        curves[measure] = {key: _listed(line) for key, line in lines.items()}
    return curves


def _mean_curves(curves: list[Any]) -> Any:
    if isinstance(curves[0], dict):
        return {key: _mean_curves([each[key] for each in curves]) for key in curves[0]}
    return _listed(np.mean(curves, axis=0))


def _roc(rows: np.ndarray) -> Summary:
    counts = rows.sum(axis=0)
    counts[:, RIGHT] -= rows[0, :, RIGHT]  # points that are not scored
    counts[:, WRONG] //= 2  # each stands under two classes
    roc = Roc.of(Ranking.of(counts))
    return {"error_rate": _listed(roc.error_rate), "auc": roc.auc, "optimal_auc": roc.optimal_auc}


def _reliability(bins: np.ndarray) -> Summary:
    points, right, confidence = bins[:, 0], bins[:, 1], bins[:, 2] / FIXED_POINT
    return {
        "ece": _ratio(np.abs(right - confidence).sum(), points.sum()),
        "reliability": {
            "points": points.tolist(),
            "accuracy": list(map(_ratio, right, points)),
            "confidence": list(map(_ratio, confidence, points)),
        },
    }


def _certainty(confusion: np.ndarray, predicted: list[int]) -> Summary:
    """Mukhoti and Gal's measures, point by point, over the points predicted as these classes."""
    real = [c for c in predicted if c]
    right_unsure, right_sure = confusion[real, real].sum(axis=0)
    unsure, sure = confusion[1:, predicted].sum(axis=(0, 1))
    wrong_unsure, wrong_sure = unsure - right_unsure, sure - right_sure
    return {
        "accurate_given_certain": _ratio(right_sure, sure),
        "uncertain_given_inaccurate": _ratio(wrong_unsure, wrong_unsure + wrong_sure),
        "pavpu": _ratio(right_sure + wrong_unsure, sure + unsure),
    }


def _bands(tally: Tally, names: tuple[str, ...], min_points: int) -> list[Summary]:
    bands = []
    for start, end, rows in zip(BANDS, (*BANDS[1:], None), tally.bands, strict=True):
        scores = Scores.of([Ranking.of(row) for row in rows[1:]], min_points)
        classes = {
            name: {
                "status": scores.status[c],
                "support": int(scores.support[c]),
                **{key: _number(getattr(scores, key)[c]) for key in ("iou", "chance", "ause", "skill")},
            }
            for c, name in enumerate(names)
        }
        bands.append({"from": start, "to": end, "classes": classes})
    return bands


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(values: list[float]) -> float | None:
    return _ratio(sum(values), len(values))


def _listed(values: np.ndarray) -> list[float]:
    rounded: list[float] = values.round(6).tolist()
    return rounded
