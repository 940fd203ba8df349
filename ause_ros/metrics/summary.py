"""From counts to figures."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from ause_ros.metrics.ause import ABSENT, NEVER_CORRECT, OK, AuseMeter, Scores
from ause_ros.metrics.figures import (
    BandFigures,
    ByMeasure,
    Curves,
    Figures,
    Overall,
    RangeBand,
    Reliability,
    RocFigures,
    Sparsification,
    Summary,
)
from ause_ros.metrics.ranking import Ranking
from ause_ros.metrics.roc import Roc
from ause_ros.metrics.tally import BANDS, FIXED_POINT, Tally

KEPT = np.linspace(1, 0.02, 50)  # the share of the points that remains, along every curve
PAPER_SCALE = 10  # the paper's Table I gives ten times the area
IOU_DROP, SKILL_DROP = 0.2, 0.3  # a class has worsened if it loses more than either


def summarise(
    tally: Tally,
    names: tuple[str, ...],
    min_points: int,
    *,
    full: bool = True,
    has_uncertainty: bool = True,
    has_confidence: bool = True,
) -> Summary:
    """The figures of a tally. Without `full`, the confusion matrix and range bands are left out."""
    rankings = {measure: meter.rankings() for measure, meter in tally.meters.items()}
    scores = {measure: Scores.of(ranked, min_points) for measure, ranked in rankings.items()}
    classes = {name: _class_figures(tally, scores, rankings, c) for c, name in enumerate(names)}
    summary = Summary(classes=classes, overall=_overall(tally, classes, has_confidence))
    if full:
        confusion = tally.confusion.sum(axis=2)[1:].tolist()
        summary = replace(summary, confusion=confusion, range_bands=_range_bands(tally, names, min_points))
    return summary if has_uncertainty else summary.without_uncertainty()


def means(classes: Mapping[str, Figures], measures: Iterable[str]) -> Overall:
    """IoU, precision and recall over the classes with enough points, and the rest over the `ok` ones."""
    ok = [figures for figures in classes.values() if figures.status == OK]
    never = [name for name, figures in classes.items() if figures.status == NEVER_CORRECT]

    def mean(metric: str, measure: str = "", zeros: int = 0) -> float | None:
        values = [value for figures in ok if (value := figures.value(metric, measure)) is not None]
        return None if ok and not values else _ratio(sum(values), len(values) + zeros)

    chance, ause = mean("chance"), {m: mean("ause", m) for m in measures}
    return Overall(
        status=OK if ok else NEVER_CORRECT if never else ABSENT,
        classes=len(ok),
        never_correct=never,
        iou=mean("iou", zeros=len(never)),
        precision=mean("precision", zeros=len(never)),
        recall=mean("recall", zeros=len(never)),
        chance=chance,
        ause=ause,
        bound={m: mean("bound", m) for m in ause},
        skill={m: None if area is None else 1 - area / (chance or 1) for m, area in ause.items()},
        paper_scale={m: mean("paper_scale", m, zeros=len(never)) for m in ause},
    )


def worsened(whole: Summary, recent: Summary) -> list[str]:
    """The classes whose IoU or skill is clearly lower in the recent window than over the whole run."""

    def fell(then: Figures, now: Figures) -> bool:
        if then.status != OK or now.status != OK:
            return then.status == OK and now.status == NEVER_CORRECT
        limits = {"iou": IOU_DROP, "skill": SKILL_DROP}
        return any((then.value(key) or 0) - (now.value(key) or 0) > drop for key, drop in limits.items())

    return [name for name, figures in whole.classes.items() if fell(figures, recent.classes[name])]


def _class_figures(
    tally: Tally, scores: dict[str, Scores], rankings: dict[str, list[Ranking]], c: int
) -> Figures:
    def by_measure(metric: str) -> ByMeasure:
        return {measure: _number(getattr(each, metric)[c]) for measure, each in scores.items()}

    main, ause, row = scores["predictive"], by_measure("ause"), c + 1
    right, labelled = tally.confusion[row, row].sum(), int(tally.confusion[row].sum())
    has_enough = main.status[c] in (OK, NEVER_CORRECT)
    return Figures(
        status=main.status[c],
        support=int(main.support[c]),
        labelled=labelled,
        iou=_number(main.iou[c]),
        precision=_ratio(right, tally.confusion[1:, row].sum()),
        recall=_ratio(right, labelled),
        chance=_number(main.chance[c]),
        ause=ause,
        bound=by_measure("bound"),
        skill=by_measure("skill"),
        paper_scale={m: PAPER_SCALE * (area or 0.0) if has_enough else None for m, area in ause.items()},
        curves=_curves({m: ranked[c] for m, ranked in rankings.items()}) if main.support[c] else None,
        **_reliability(tally.reliability[row]),
        **_certainty(tally.confusion, [row]),
    )


def _overall(tally: Tally, classes: dict[str, Figures], has_confidence: bool) -> Overall:
    confusion = tally.confusion.sum(axis=2)
    points = int(confusion[1:].sum())
    curves = [figures.curves for figures in classes.values() if figures.status == OK and figures.curves]
    return replace(
        means(classes, tally.meters),
        scans=int(tally.scans[0]),
        support=points,
        labelled=points,
        accuracy=_ratio(confusion.diagonal()[1:].sum(), points),
        coverage=tally.coverage(has_confidence),
        nan_uncertainties=dict(zip(tally.meters, tally.not_numbers.tolist(), strict=True)),
        roc={measure: _roc(meter) for measure, meter in tally.meters.items()} if points else None,
        curves=_mean_curves(curves, tally.meters) if curves else None,
        **_reliability(tally.reliability.sum(axis=0)),
        **_certainty(tally.confusion, list(range(len(confusion)))),
    )


def _curves(rankings: dict[str, Ranking]) -> Curves:
    lines = {}
    for measure, ranking in rankings.items():
        columns = ranking.sparsification(KEPT), *ranking.remaining_uncertainty(KEPT)
        lines[measure] = Sparsification(*map(_listed, columns))
    return Curves(_listed(rankings["predictive"].oracle(KEPT)), **lines)


def _mean_curves(curves: list[Curves], measures: Iterable[str]) -> Curves:
    lines = {}
    for measure in measures:
        columns = [(line.iou, line.mean, line.deviation) for line in (each.of(measure) for each in curves)]
        lines[measure] = Sparsification(*map(_listed, np.mean(columns, axis=0)))
    return Curves(_listed(np.mean([each.oracle for each in curves], axis=0)), **lines)


def _roc(meter: AuseMeter) -> RocFigures:
    roc = Roc.of(meter.pooled_ranking())
    return RocFigures(_listed(roc.error_rate), roc.auc, roc.optimal_auc)


def _reliability(bins: np.ndarray) -> dict[str, Any]:
    """The fields of `Figures` that follow from (bins, 3) sums of points, right points and confidence."""
    points, right, confidence = bins[:, 0], bins[:, 1], bins[:, 2] / FIXED_POINT
    accuracy, mean_confidence = list(map(_ratio, right, points)), list(map(_ratio, confidence, points))
    return {
        "ece": _ratio(np.abs(right - confidence).sum(), points.sum()),
        "reliability": Reliability(points.tolist(), accuracy, mean_confidence),
    }


def _certainty(confusion: np.ndarray, predicted: list[int]) -> dict[str, Any]:
    """Mukhoti and Gal's measures, as fields of `Figures`, over the points predicted as these classes."""
    real = [c for c in predicted if c]
    right_unsure, right_sure = confusion[real, real].sum(axis=0)
    unsure, sure = confusion[1:, predicted].sum(axis=(0, 1))
    wrong_unsure, wrong_sure = unsure - right_unsure, sure - right_sure
    return {
        "accurate_given_certain": _ratio(right_sure, sure),
        "uncertain_given_inaccurate": _ratio(wrong_unsure, wrong_unsure + wrong_sure),
        "pavpu": _ratio(right_sure + wrong_unsure, sure + unsure),
    }


def _range_bands(tally: Tally, names: tuple[str, ...], min_points: int) -> list[RangeBand]:
    bands = []
    for start, end, rankings in zip(BANDS, (*BANDS[1:], None), tally.band_rankings(), strict=True):
        scores = Scores.of(rankings, min_points)
        columns = scores.iou, scores.chance, scores.ause, scores.skill
        classes = {
            name: BandFigures(scores.status[c], int(scores.support[c]), *(_number(x[c]) for x in columns))
            for c, name in enumerate(names)
        }
        bands.append(RangeBand(start, end, classes))
    return bands


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _listed(values: np.ndarray) -> list[float]:
    rounded: list[float] = values.round(6).tolist()
    return rounded
