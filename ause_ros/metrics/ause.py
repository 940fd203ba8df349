"""Per-class AUSE over any number of points, in fixed memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.metrics.histogram import bin_numbers, count, empty_counts
from ause_ros.metrics.ranking import Ranking

OK, ABSENT, TOO_FEW, NEVER_CORRECT = "ok", "absent", "too_few", "never_correct"
MAX_CLASSES = 1024


@dataclass(frozen=True)
class Scores:
    """One entry a class index; NaN where undefined. Only `ok` classes have an AUSE."""

    status: tuple[str, ...]
    support: np.ndarray  # points with this class as truth or as prediction
    iou: np.ndarray
    ause: np.ndarray
    bound: np.ndarray  # on the error that binning can have caused
    chance: np.ndarray
    skill: np.ndarray  # 1 is the oracle, 0 a coin

    @classmethod
    def of(cls, rankings: list[Ranking], min_points: int) -> "Scores":
        status = tuple(_status(ranking, min_points) for ranking in rankings)
        iou, ause, bound, chance = np.full((4, len(rankings)), np.nan)
        for c, ranking in enumerate(rankings):
            if status[c] != ABSENT:
                iou[c] = ranking.hits / ranking.points
            if status[c] == OK:
                ause[c], bound[c], chance[c] = ranking.ause(), ranking.bound(), ranking.chance()
        skill = 1 - ause / np.where(iou == 1, 1, chance)  # a flawless class has nothing to rank
        support = np.array([ranking.points for ranking in rankings])
        return cls(status, support, iou, ause, bound, chance, skill)


def _status(ranking: Ranking, min_points: int) -> str:
    if ranking.points < max(min_points, 1):
        return TOO_FEW if ranking.points else ABSENT
    return OK if ranking.hits else NEVER_CORRECT


class AuseMeter:
    """Pools points over updates. Neither their order nor how they are split changes the result.

    Points whose truth is `ignore` are dropped. Predicting `ignore` is a miss. A NaN uncertainty
    counts as the most uncertain.
    """

    def __init__(self, num_classes: int, ignore: int | None = 0, min_points: int = 1) -> None:
        if not 1 <= num_classes <= MAX_CLASSES:
            raise InputError(f"num_classes is {num_classes}, but must be from 1 to {MAX_CLASSES}")
        self.num_classes, self.ignore, self.min_points = num_classes, ignore, min_points
        self.counts = empty_counts(num_classes + 1)  # the last row takes what is ignored

    def update(self, truth: ArrayLike, predicted: ArrayLike, uncertainty: ArrayLike) -> None:
        """Add points: class indices and one uncertainty measure, all of one shape."""
        shapes = [np.shape(array) for array in (truth, predicted, uncertainty)]
        if len(set(shapes)) > 1:
            raise InputError(f"truth, predicted and uncertainty must have one shape, not {shapes}")
        truth, predicted = self._rows(truth, "truth"), self._rows(predicted, "predicted")
        with np.errstate(over="ignore"):
            bins = bin_numbers(np.require(np.ravel(uncertainty), np.float32, ["C", "A", "W"]))
        _ignore_together(truth, predicted, self.num_classes)
        count(self.counts, truth, predicted, bins)

    def merge(self, other: "AuseMeter") -> "AuseMeter":
        """Add the points of `other`, exactly."""
        if (other.num_classes, other.ignore) != (self.num_classes, self.ignore):
            raise InputError("meters merge only if their num_classes and ignore are the same")
        self.counts += other.counts
        return self

    def compute(self) -> Scores:
        return Scores.of([Ranking.of(row) for row in self.counts[:-1]], self.min_points)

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
    """`classes` stands for the ignored index, and `classes + 1` for one out of range."""
    rows = np.empty(len(indices), np.uint16)
    for i in range(len(indices)):
        index = np.int64(indices[i])
        rows[i] = classes if index == ignore else index if 0 <= index < classes else classes + 1
    return rows


@compiled
def _ignore_together(truth: np.ndarray, predicted: np.ndarray, ignored: int) -> None:
    for i in range(len(truth)):
        predicted[i] = ignored if truth[i] == ignored else predicted[i]
