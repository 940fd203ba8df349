"""95% intervals for IoU, AUSE and skill, by leaving out one stretch at a time (the jackknife)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, stdtrit

from ause_ros.metrics.ause import Scores
from ause_ros.metrics.ranking import Ranking
from ause_ros.metrics.stretches import FALSE_NEGATIVE, TRUE_POSITIVE, StretchCounts, effective_stretches

LEVEL = 0.95
MIN_STRETCHES = 4  # a run with fewer has no intervals
MIN_FREEDOM = 4  # correlated stretches lower the degrees of freedom this far
Range = tuple[float, float]


@dataclass(frozen=True)
class Interval:
    """Of a class, or of a mean over classes. None where a figure rests on too few stretches."""

    iou: Range | None
    ause: dict[str, Range | None]  # by measure
    skill: dict[str, Range | None]


@dataclass(frozen=True)
class Change:
    """The interval of a figure's change from one run to another."""

    low: float
    high: float
    paired: bool  # both runs scored the same scans, so what the scans have in common cancels

    @property
    def beyond_noise(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Replicates:
    """Each class's figures for the whole run, and then without each stretch in turn."""

    stretches: list[list[int]]  # each one's first and last stamp, and its labelled points
    points: dict[str, np.ndarray]  # by class: (stretches,) points with it as truth or prediction
    figures: dict[str, dict[str, np.ndarray]]  # by class, then iou, chance or a measure: (1 + stretches,)

    @classmethod
    def of(cls, counts: StretchCounts, names: Sequence[str], scores: Mapping[str, Scores]) -> "Replicates":
        """`scores` are the run's own, by measure. Their bins are finer, so intervals centre on them."""
        points: dict[str, np.ndarray] = {}
        figures: dict[str, dict[str, np.ndarray]] = {}
        labelled = np.zeros(len(list(counts)), np.int64)
        for c, name in enumerate(names):
            _, own = counts.of_class(c + 1, counts.measures[0])
            if not own.size:
                continue
            points[name] = own.sum(axis=(1, 2))
            labelled += own[..., [TRUE_POSITIVE, FALSE_NEGATIVE]].sum(axis=(1, 2))
            figures[name] = {}
            for measure in counts.measures:
                iou, chance, ause = _leaving_out(counts.of_class(c + 1, measure)[1])
                centred = ause - ause[0] + scores[measure].ause[c]
                figures[name].update({"iou": iou, "chance": chance, measure: centred})
        return cls([[*s.span, int(n)] for s, n in zip(counts, labelled, strict=True)], points, figures)

    def interval(self, names: Sequence[str], measures: Sequence[str], scored: Sequence[str]) -> Interval:
        """Of the mean IoU over `names`, and of the mean AUSE and the skill over those in `scored`."""
        return Interval(
            self._range(names, "iou", ""),
            {measure: self._range(scored, "ause", measure) for measure in measures},
            {measure: self._range(scored, "skill", measure) for measure in measures},
        )

    def values(self, names: Sequence[str], metric: str, measure: str) -> np.ndarray | None:
        """The mean `metric` over some classes: of the whole run, then without each stretch."""
        if not names or len(self.stretches) < MIN_STRETCHES or any(n not in self.figures for n in names):
            return None
        if metric == "skill":
            chance = self._mean(names, "chance")
            values = 1 - self._mean(names, measure) / np.where(chance == 0, 1, chance)
        else:
            values = self._mean(names, "iou" if metric == "iou" else measure)
        return values if np.isfinite(values).all() else None

    def stretches_worth(self, names: Sequence[str]) -> float:
        """How many equal stretches the points of these classes are worth."""
        shares = sum(self.points[name] / self.points[name].sum() for name in names)
        return float(effective_stretches(np.asarray(shares)))

    def plain(self) -> dict[str, Any]:
        """For report.json. `seconds` is the length of a typical stretch."""
        lengths = [(last - first) / 1e9 for first, last, _ in self.stretches]
        classes = {
            name: {
                "points": self.points[name].tolist(),
                **{key: [None if np.isnan(x) else x for x in row.tolist()] for key, row in rows.items()},
            }
            for name, rows in self.figures.items()
        }
        seconds = round(float(np.median(lengths or [0])), 3)
        return {"count": len(lengths), "seconds": seconds, "spans": self.stretches, "classes": classes}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "Replicates":
        classes = plain["classes"].items()
        figures = {n: {k: np.array(row, float) for k, row in rows.items()} for n, rows in classes}
        return cls(plain["spans"], {name: rows.pop("points") for name, rows in figures.items()}, figures)

    def _mean(self, names: Sequence[str], key: str) -> np.ndarray:
        rows = np.array([self.figures[name][key] for name in names])
        if len(names) > 1:  # a class that lies in one stretch has no figure without it, and keeps its own
            rows = np.where(np.isnan(rows), rows[:, :1], rows)
        return rows.mean(axis=0)

    def _range(self, names: Sequence[str], metric: str, measure: str) -> Range | None:
        if (values := self.values(names, metric, measure)) is None:
            return None
        reach = _reach([values], self.stretches_worth(names))
        if metric == "skill":  # 1 − skill is a positive ratio
            low, high = _positive(1 - values[0], reach)
            return 1 - high, 1 - low
        return _between_zero_and_one(values[0], reach)


def change(
    before: Replicates, after: Replicates, names: Sequence[str], metric: str, measure: str = "predictive"
) -> Change | None:
    """Of `iou`, `ause` or `skill`, for one class or the mean of several. None with too few stretches."""
    a, b = (run.values(names, metric, measure) for run in (before, after))
    if a is None or b is None:
        return None
    paired = sorted(before.stretches) == sorted(after.stretches)
    if paired:  # sources may have other names in the two runs, and so another order
        b = b[[0, *_matching(before.stretches, after.stretches) + 1]]
    worth = min(before.stretches_worth(names), after.stretches_worth(names))
    reach = _reach([b - a] if paired else [a, b], worth)
    return Change(float(b[0] - a[0] - reach), float(b[0] - a[0] + reach), paired)


def _matching(wanted: list[list[int]], found: list[list[int]]) -> np.ndarray:
    """For each of `wanted`, its position in `found`."""
    positions = np.empty(len(wanted), int)
    positions[np.lexsort(np.array(wanted, np.uint64).T)] = np.lexsort(np.array(found, np.uint64).T)
    return positions


def _leaving_out(counts: np.ndarray) -> np.ndarray:
    """IoU, chance and AUSE as (3, 1 + stretches): of all (stretches, bins, 3) counts, then without each."""
    total = counts.sum(axis=0)
    figures = np.full((3, 1 + len(counts)), np.nan)
    for column, rest in enumerate([total, *(total - counts)]):
        ranking = Ranking(rest[:, TRUE_POSITIVE], rest.sum(axis=1), np.zeros(0))
        if ranking.points:
            figures[:, column] = ranking.hits / ranking.points, ranking.chance(), ranking.ause()
    return figures


def _reach(samples: list[np.ndarray], stretches: float) -> float:
    """Half the interval of a figure, or of the difference of two independent ones, from their `values`."""
    variances, inflations = zip(*map(_jackknife, samples), strict=True)
    freedom = max(stretches / np.mean(inflations) - 1, min(stretches - 1, MIN_FREEDOM), 1)
    return float(stdtrit(freedom, (1 + LEVEL) / 2) * np.sqrt(np.dot(variances, inflations)))


def _jackknife(values: np.ndarray) -> tuple[float, float]:
    """The variance for independent stretches, and how many times more it is since neighbours are alike."""
    deviations = values[1:] - values[1:].mean()
    count, squares = len(deviations), deviations @ deviations
    measured = deviations[1:] @ deviations[:-1] / (squares or 1)
    correlation = np.clip(measured + (1 + 3 * measured) / count, 0, 0.7)  # less the estimate's known bias
    return (count - 1) / count * squares, (1 + correlation) / (1 - correlation)


def _between_zero_and_one(value: float, reach: float) -> Range:
    """`value` ± `reach`, taken on the logit scale so that it stays within 0..1."""
    if not (0 < value < 1 and reach):
        return max(float(value - reach), 0.0), min(float(value + reach), 1.0)
    step = reach / (value * (1 - value))
    return float(expit(logit(value) - step)), float(expit(logit(value) + step))


def _positive(value: float, reach: float) -> Range:
    """`value` ± `reach`, taken on the log scale so that it stays above 0."""
    if value <= 0:
        return 0.0, reach
    factor = np.exp(min(reach / value, 10))
    return float(value / factor), float(value * factor)
