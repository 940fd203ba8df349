"""Any model's cloud of predictions, and its labels, read into class indices and uncertainties."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ause_ros.core.classes import BUNDLED, IGNORED, ClassSet
from ause_ros.core.cloud import INSTANCE_FIELDS, Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.label_map import LabelMap
from ause_ros.core.transforms import TransformTree
from ause_ros.evaluation.matching import match
from ause_ros.evaluation.settings import EvaluationSettings, Region, inverted_field
from ause_ros.metrics.points import ScoredPoints
from ause_ros.sources.settings import Purpose

TRUSTED_FIELD = "trusted"


def purpose(settings: EvaluationSettings, scoring: bool) -> Purpose:
    """What an evaluation with these settings needs of a source."""
    fields = settings.fields
    marking = inverted_field(fields.predictive) or fields.predictive or fields.confidence or fields.label
    return Purpose(
        True, scoring, fields.truth, marking, settings.pairing.tolerance, settings.classes, fields.label
    )


class PredictionReader:
    """Reads clouds by the `fields` settings. `classes` stands in for the class set that they name."""

    def __init__(self, settings: EvaluationSettings, classes: ClassSet | None = None) -> None:
        self.settings = settings
        self.label_map = LabelMap.of(classes or ClassSet.load(settings.classes), settings.label_classes)
        self.classes = self.label_map.merged  # all indices refer to these

    def predictions(self, cloud: Cloud) -> ScoredPoints:
        """The points of `cloud`, with no truth yet. One without a prediction has uncertainty 1."""
        fields = self.settings.fields
        ids = cloud.field(fields.label, "fields.label")
        try:
            predicted = self.classes.indices(ids)
            self.label_map.classes.refuse_training_indices(ids)
        except InputError as error:
            raise InputError(f"in the predictions, {error} (settings: classes, fields.label)") from None
        uncertainty = {measure: self._uncertainty(cloud, measure) for measure in fields.measures}
        confidence = self._confidence(cloud, fields.confidence, "confidence") if fields.confidence else None
        trusted = cloud.fields[TRUSTED_FIELD] != 0 if TRUSTED_FIELD in cloud.fields else None
        truth = np.zeros_like(predicted)
        points = ScoredPoints(np.stack(cloud.xyz()), predicted, truth, uncertainty, confidence, trusted)
        points.mark_misses()
        if confidence is not None and ((confidence > 1.001) | (confidence < 0)).any():
            raise InputError(
                f"the field {fields.confidence!r} is not a probability on a scale of "
                f"{fields.confidence_scale:g}: set fields.confidence_scale, or empty fields.confidence"
            )
        return points

    def truth(self, labels: Cloud) -> np.ndarray:
        """The class indices of `labels`, in their own order."""
        ids = labels.field(self.settings.fields.truth, "fields.truth")
        try:
            return self.label_map.truth(ids)
        except InputError as error:
            fitting = " or ".join(_bundled_sets_for(ids, self.label_map.classes))
            cure = f". These ids fit label_classes {fitting}" if fitting else ""
            raise InputError(
                f"in the labels, {error} (settings: label_classes, fields.truth){cure}"
            ) from None

    def labelled(
        self, points: ScoredPoints, predictions: Cloud, labels: Cloud, transforms: TransformTree | None = None
    ) -> ScoredPoints:
        """`points` with their truth, followed by the labelled points that have no prediction."""
        settings = self.settings
        if labels is predictions and settings.fields.truth == settings.fields.label:
            raise InputError("the predictions would be scored against themselves: set fields.truth")
        truth = self.truth(labels)
        matched = match(predictions, points.xyz, labels, truth != IGNORED, settings.pairing, transforms)
        points, truth = points.with_misses(matched.missed_xyz), matched.arranged(truth)
        if settings.roi != Region():
            truth = truth * _inside(points.xyz, settings.roi)
        instances = _instances(labels, labels.field(settings.fields.truth))
        return replace(
            points, truth=truth, instances=None if instances is None else matched.arranged(instances)
        )

    def _uncertainty(self, cloud: Cloud, measure: str) -> np.ndarray:
        name = getattr(self.settings.fields, measure)
        if not name:  # labels alone: every disagreement counts as confident
            return np.zeros(len(cloud), np.float32)
        if confidence := inverted_field(name):
            return 1 - self._confidence(cloud, confidence, measure)
        with np.errstate(over="ignore"):
            return cloud.field(name, f"fields.{measure}").astype(np.float32)

    def _confidence(self, cloud: Cloud, name: str, role: str) -> np.ndarray:
        scale = self.settings.fields.confidence_scale
        return np.divide(cloud.field(name, f"fields.{role}"), scale, dtype=np.float32)


def _bundled_sets_for(ids: np.ndarray, classes: ClassSet) -> Iterator[str]:
    """The names of the bundled class sets that would map these label ids onto `classes`."""
    for name, labels in _bundled_sets().items():
        with suppress(InputError):
            LabelMap.of(classes, labels).truth(ids)
            yield name


@cache
def _bundled_sets() -> dict[str, ClassSet]:
    return {file.stem: ClassSet.load(file) for file in sorted(BUNDLED.glob("*.yaml"))}


def _instances(labels: Cloud, ids: np.ndarray) -> np.ndarray | None:
    """From a field of their own, or else from the upper 16 bits of the ids."""
    for name in INSTANCE_FIELDS:
        if name in labels.fields:
            return labels.fields[name].astype(np.uint32)
    return ids.astype(np.uint32) >> 16 if ids.dtype.kind in "iu" and ids.dtype.itemsize > 2 else None


def _inside(xyz: np.ndarray, roi: Region) -> np.ndarray:
    low, high = np.array(roi.box, np.float32).reshape(2, 3, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        distance = np.sqrt((xyz * xyz).sum(axis=0))
    in_box = ((low <= xyz) & (xyz <= high)).all(axis=0)
    return in_box & (roi.range[0] <= distance) & (distance <= roi.range[1])
