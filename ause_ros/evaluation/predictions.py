"""Any model's cloud of predictions, read into class indices and uncertainties."""

import re
from dataclasses import replace

import numpy as np

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.evaluation.matching import truth_by_point
from ause_ros.evaluation.settings import EvaluationSettings, Fields, Region
from ause_ros.metrics.points import ScoredPoints
from ause_ros.sources.settings import Purpose

_INVERTED = re.compile(r"\s*1\s*[-−]\s*(.+)")


def marking_field(fields: Fields) -> str:
    """The field that only a cloud of predictions has."""
    return inverted[1] if (inverted := _INVERTED.fullmatch(fields.predictive)) else fields.predictive


def purpose(settings: EvaluationSettings, scoring: bool) -> Purpose:
    fields = settings.fields
    return Purpose(True, scoring, fields.truth, marking_field(fields), settings.pairing.tolerance)


class PredictionReader:
    def __init__(self, settings: EvaluationSettings, classes: ClassSet | None = None) -> None:
        self.settings = settings
        self.classes = classes or ClassSet.load(settings.classes)
        self._label_classes = self.classes.for_labels(settings.label_classes)

    def predictions(self, cloud: Cloud) -> ScoredPoints:
        """With no truth yet."""
        fields = self.settings.fields
        predicted = _indices(cloud, fields.label, "fields.label", self.classes, "classes")
        uncertainty = {m: self._uncertainty(cloud, m) for m in fields.measures}
        confidence = self._confidence(cloud, fields.confidence, "confidence") if fields.confidence else None
        if confidence is not None and ((confidence > 1.001) | (confidence < 0)).any():
            raise InputError(
                f"the field {fields.confidence!r} is not a probability on a scale of "
                f"{fields.confidence_scale:g}: set fields.confidence_scale, or empty fields.confidence"
            )
        return ScoredPoints(
            np.stack(cloud.xyz()), predicted, np.zeros_like(predicted), uncertainty, confidence
        )

    def labelled(self, points: ScoredPoints, predictions: Cloud, labels: Cloud) -> ScoredPoints:
        settings = self.settings
        if labels is predictions and settings.fields.truth == settings.fields.label:
            raise InputError("the predictions would be scored against themselves: set fields.truth")
        truth = _indices(labels, settings.fields.truth, "fields.truth", self._label_classes, "label_classes")
        truth = truth_by_point(predictions, points.xyz, labels, truth, settings.pairing)
        return replace(
            points, truth=truth if settings.roi == Region() else truth * _inside(points.xyz, settings.roi)
        )

    def _uncertainty(self, cloud: Cloud, measure: str) -> np.ndarray:
        name = getattr(self.settings.fields, measure)
        if inverted := _INVERTED.fullmatch(name):
            return 1 - self._confidence(cloud, inverted[1], measure)
        return cloud.field(name, f"fields.{measure}").astype(np.float32)

    def _confidence(self, cloud: Cloud, name: str, role: str) -> np.ndarray:
        scale = self.settings.fields.confidence_scale
        return np.divide(cloud.field(name, f"fields.{role}"), scale, dtype=np.float32)


def _indices(cloud: Cloud, name: str, role: str, classes: ClassSet, setting: str) -> np.ndarray:
    ids = cloud.field(name, role)
    try:
        return classes.indices(ids)
    except InputError as error:
        whose = "labels" if role == "fields.truth" else "predictions"
        raise InputError(f"in the {whose}, {error} (settings: {setting}, {role})") from None


def _inside(xyz: np.ndarray, roi: Region) -> np.ndarray:
    low, high = np.array(roi.box, np.float32).reshape(2, 3, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        distance = np.sqrt((xyz * xyz).sum(axis=0))
    return (
        ((low <= xyz) & (xyz <= high)).all(axis=0) & (roi.range[0] <= distance) & (distance <= roi.range[1])
    )
