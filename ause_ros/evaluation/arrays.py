"""Scores of plain arrays, for use inside one's own training loop. It needs neither torch nor ROS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.core.scores import predicted
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.figures import Summary
from ause_ros.metrics.points import MEASURES, ScoredPoints
from ause_ros.metrics.summary import summarise
from ause_ros.metrics.tally import Tally

Classes = int | Sequence[str] | str | Path | ClassSet
MAX_CLASSES = 254


def score(
    predictions: ArrayLike,
    labels: ArrayLike,
    classes: Classes | None = None,
    *,
    ignore: int | None = None,
    label_classes: str = "",
    uncertainty: ArrayLike | None = None,
    min_points: int = 1,
) -> Summary:
    """IoU, AUSE and calibration of `predictions` against the (N,) integer `labels`.

    `predictions` is one of:

    - (N,) integers: IoU, precision and recall. With an (N,) `uncertainty` at any scale, AUSE too.
    - (N, C) probabilities or logits: also the predictive uncertainty's AUSE, and ECE.
    - (T, N, C), from T dropout passes or ensemble members: also model and data uncertainty.

    By default a label is the number of its column, and `ignore` is the label of points to leave out.
    `classes` may then give the columns' names, or their count. If `classes` is a class set, such as
    "semantickitti", labels are its raw ids, and `label_classes` may name the labels' own set.
    A class with fewer than `min_points` points gets no AUSE. `Scorer` pools many batches.

    >>> found = score([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], [0, 1, 1], ["car", "road"])
    >>> found.classes["car"].iou, found.classes["road"].recall, found.overall.ause["predictive"]
    (0.5, 0.5, 0.0)
    """
    predictions, labels = np.asarray(predictions), np.asarray(labels)
    if classes is None and predictions.ndim > 1:
        classes = predictions.shape[-1]
    elif classes is None:
        classes = max(int(ids[ids != ignore].max(initial=1)) for ids in (predictions, labels)) + 1
    scorer = Scorer(classes, ignore=ignore, label_classes=label_classes, min_points=min_points)
    scorer.update(predictions, labels, uncertainty)
    return scorer.compute()


class Scorer:
    """`score` over any number of batches, in fixed memory. The arguments are those of `score`."""

    def __init__(
        self, classes: Classes, *, ignore: int | None = None, label_classes: str = "", min_points: int = 1
    ) -> None:
        self._ignore, self._min_points = ignore, min_points
        self._columns: list[int] | None = None  # where labels are column numbers: those that are classes
        if isinstance(classes, str | Path | ClassSet):
            if ignore is not None:
                raise InputError("ignore has no effect beside a class set, which lists its ignored ids")
            classes = classes if isinstance(classes, ClassSet) else ClassSet.load(classes)
            self._label_map = LabelMap.of(classes, label_classes)
            self._names = self._label_map.merged.names
        else:
            if label_classes:
                raise InputError("label_classes needs a class set as `classes`")
            names = list(map(str, classes if isinstance(classes, Sequence) else range(classes)))
            if not 2 <= len(set(names)) == len(names) <= MAX_CLASSES:
                raise InputError(
                    f"found {len(names)} classes, but expected 2 to {MAX_CLASSES} different ones"
                )
            self._count, self._columns = len(names), [c for c in range(len(names)) if c != ignore]
            self._names = tuple(names[column] for column in self._columns)
        self._tally: Tally | None = None
        self._given: tuple[str, ...] = ()  # which of the confidence and the uncertainties the batches have

    def update(self, predictions: ArrayLike, labels: ArrayLike, uncertainty: ArrayLike | None = None) -> None:
        """Add a batch. Every batch must have the same kind of predictions."""
        fields = self._fields(np.asarray(predictions))
        index, labels = fields.pop("index"), np.asarray(labels)
        if uncertainty is not None:
            fields["predictive_uncertainty"] = np.array(uncertainty, np.float32)
        if wrong := [array.shape for array in (labels, *fields.values()) if array.shape != index.shape]:
            raise InputError(
                f"there are {len(index)} predictions, but labels or uncertainties of shape {wrong[0]}"
            )
        if self._tally and tuple(fields) != self._given:
            raise InputError("this batch has another kind of predictions than the first")
        by_measure = {m: fields[key] for m in MEASURES if (key := f"{m}_uncertainty") in fields}
        points = ScoredPoints(
            xyz=np.zeros((3, len(index)), np.float32),
            predicted=index,
            truth=self._label_map.truth(labels) if self._columns is None else self._indices(labels, "labels"),
            uncertainty=by_measure or {"predictive": np.zeros(len(index), np.float32)},
            confidence=fields.get("confidence"),
        )
        points.mark_misses()
        self._tally = self._tally or Tally.empty(len(self._names), tuple(points.uncertainty))
        self._given = tuple(fields)
        self._tally.add(points, FindingSettings.threshold)

    def compute(self) -> Summary:
        """The figures of all batches so far: `.overall`, and `.classes` by name."""
        summary = summarise(
            self._tally or Tally.empty(len(self._names), ("predictive",)),
            self._names,
            self._min_points,
            has_uncertainty=bool(self._given),
            has_confidence="confidence" in self._given,
        )
        return replace(summary, range_bands=[])

    def _fields(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Each point's class `index`, and the confidence and uncertainties that `predictions` give."""
        if self._columns is None:
            if predictions.ndim == 1:
                return {"index": self._label_map.merged.indices(predictions)}
            fields = predicted(predictions, len(self._label_map.classes))
            return {**fields, "index": self._label_map.merged_of_class.take(fields["index"])}
        if predictions.ndim == 1:
            return {"index": self._indices(predictions, "predictions")}
        if predictions.shape[-1:] != (self._count,):
            raise InputError(
                f"the scores have shape {predictions.shape}, but must end in {self._count} classes"
            )
        if self._ignore is not None and len(self._columns) < self._count:  # "unlabeled" goes first
            predictions = predictions[..., [self._ignore, *self._columns]]
        return predicted(predictions, len(self._columns))

    def _indices(self, numbers: np.ndarray, what: str) -> np.ndarray:
        """Column numbers as class indices."""
        if numbers.size and numbers.dtype.kind not in "iub":
            raise InputError(f"the {what} have type {numbers.dtype}, but must be whole numbers")
        numbers = numbers.astype(np.int64)
        kept = numbers != self._ignore
        if (strange := numbers[kept & ((numbers < 0) | (numbers >= self._count))]).size:
            raise InputError(
                f"the {what} hold {strange[0]}, but the columns run from 0 to {self._count - 1}: "
                "give that as `ignore`, or give a class set as `classes` for raw ids"
            )
        index_of_column = np.zeros(self._count, np.uint8)
        index_of_column[self._columns] = np.arange(len(self._names)) + 1
        return index_of_column.take(numbers, mode="clip") * kept
