"""Per-class AUSE over any number of points, in fixed memory."""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.metrics.histogram import RIGHT, WRONG, bin_numbers, coarsened, count, empty_counts
from ause_ros.metrics.ranking import Ranking

OK, ABSENT, TOO_FEW, NEVER_CORRECT = "ok", "absent", "too_few", "never_correct"
MAX_CLASSES = 1024


@dataclass(frozen=True)
class Scores:
    """Arrays with one entry for each class index, and NaN where undefined. Only `ok` classes have an AUSE."""

    status: tuple[str, ...]
    support: np.ndarray  # points with this class as truth or as prediction
    iou: np.ndarray
    ause: np.ndarray
    bound: np.ndarray  # the most that binning can have moved the AUSE
    chance: np.ndarray  # the AUSE of a constant uncertainty
    skill: np.ndarray  # 1 - AUSE / chance: 1 is the oracle, 0 is random order

    @classmethod
    def of(cls, rankings: list[Ranking], min_points: int) -> "Scores":
        status = tuple(status_of(ranking.points, ranking.hits, min_points) for ranking in rankings)
        iou, ause, bound, chance = np.full((4, len(rankings)), np.nan)
        for c, ranking in enumerate(rankings):
            if status[c] != ABSENT:
                iou[c] = ranking.hits / ranking.points
            if status[c] == OK:
                ause[c], bound[c], chance[c] = ranking.ause(), ranking.bound(), ranking.chance()
        skill = 1 - ause / np.where(iou == 1, 1, chance)  # without errors, chance is 0 and skill is 1
        support = np.array([ranking.points for ranking in rankings])
        return cls(status, support, iou, ause, bound, chance, skill)


def status_of(points: int, right: int, min_points: int) -> str:
    """The status of a class that has `points` as truth or prediction, of which `right` are right."""
    if points < max(min_points, 1):
        return TOO_FEW if points else ABSENT
    return OK if right else NEVER_CORRECT


class AuseMeter:
    """Per-class AUSE, pooled over updates. Neither their order nor how they are split changes it.

    Points whose truth is `ignore` are dropped. Predicting `ignore` is a miss. A NaN uncertainty
    counts as the most uncertain. A class with fewer than `min_points` points gets no AUSE.
    Memory is at most 0.5 MB a class, however many points are added.

    >>> meter = AuseMeter(num_classes=3)
    >>> meter.update(truth=[1, 1], predicted=[1, 2], uncertainty=[0.9, 0.1])
    >>> round(float(meter.compute().ause[1]), 3)
    0.5
    """

    def __init__(self, num_classes: int, ignore: int | None = 0, min_points: int = 1) -> None:
        if not 1 <= num_classes <= MAX_CLASSES:
            raise InputError(f"num_classes is {num_classes}, but must be from 1 to {MAX_CLASSES}")
        self.num_classes, self.ignore, self.min_points = num_classes, ignore, min_points
        self.counts = empty_counts(num_classes + 1)  # row 0 is "no prediction", and class c is row c + 1

    def update(self, truth: ArrayLike, predicted: ArrayLike, uncertainty: ArrayLike) -> None:
        """Add points: integer class indices, and an uncertainty at any scale, all of one shape."""
        shapes = [np.shape(array) for array in (truth, predicted, uncertainty)]
        if len(set(shapes)) > 1:
            raise InputError(f"truth, predicted and uncertainty must have one shape, not {shapes}")
        truth, predicted = self._rows(truth, "truth"), self._rows(predicted, "predicted")
        with np.errstate(over="ignore"):
            bins = bin_numbers(np.require(np.ravel(uncertainty), np.float32, ["C", "A", "W"]))
        self.add_binned(truth, predicted, bins)

    def add_binned(self, truth: np.ndarray, predicted: np.ndarray, bins: np.ndarray) -> None:
        """`update` without its checks, for rows of `counts` and bins from `bin_numbers`."""
        count(self.counts, truth, predicted, bins)

    def merge(self, other: "AuseMeter") -> "AuseMeter":
        """Add the points of `other`, exactly. Returns this meter."""
        if (other.num_classes, other.ignore) != (self.num_classes, self.ignore):
            raise InputError("meters merge only if their num_classes and ignore are the same")
        self.counts += other.counts
        return self

    def compute(self) -> Scores:
        """The scores of all points so far, as arrays of (num_classes,)."""
        return Scores.of(self.rankings(), self.min_points)

    def rankings(self) -> list[Ranking]:
        """For each class, the points that are labelled or predicted as it."""
        return [Ranking.of(row) for row in self.counts[1:]]

    def pooled_ranking(self) -> Ranking:
        """The points of all classes together."""
        right = self.counts[1:, :, RIGHT].sum(axis=0)
        wrong = self.counts[:, :, WRONG].sum(axis=0) // 2  # each stands in two rows
        return Ranking.of(np.column_stack([right, wrong]))

    def coarse(self) -> "AuseMeter":
        """A copy with a quarter of the bins."""
        meter = copy.copy(self)
        meter.counts = coarsened(self.counts)
        return meter

    def _rows(self, indices: ArrayLike, what: str) -> np.ndarray:
        indices = np.ravel(indices)
        if indices.size and indices.dtype.kind not in "iub":
            raise InputError(f"{what} has type {indices.dtype}, but must be whole class indices")
        ignore = np.iinfo(np.int64).min if self.ignore is None else self.ignore
        rows = _as_rows(indices, self.num_classes, ignore)
        if rows.max(initial=0) > self.num_classes:
            raise InputError(
                f"{what} holds {indices[rows.argmax()]}, but class indices run from 0 to "
                f"{self.num_classes - 1}: map raw ids to indices first"
            )
        return rows


@compiled
def _as_rows(indices: np.ndarray, classes: int, ignore: int) -> np.ndarray:
    """0 stands for the ignored index, and `classes + 1` for one out of range."""
    rows = np.empty(len(indices), np.uint16)
    for i in range(len(indices)):
        index = np.int64(indices[i])
        rows[i] = 0 if index == ignore else index + 1 if 0 <= index < classes else classes + 1
    return rows
