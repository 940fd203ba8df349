"""A scan as the metrics see it: any model's cloud, read into class indices and uncertainties."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ause_ros.calibration.matching import truth_by_point
from ause_ros.calibration.settings import EvaluationSettings, Fields, Region
from ause_ros.data.classes import ClassSet
from ause_ros.data.cloud import Cloud
from ause_ros.data.errors import InputError

_INVERTED = re.compile(r"\s*1\s*[-−]\s*(.+)")


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray  # (3, N) float32
    predicted: np.ndarray  # uint8 class indices
    truth: np.ndarray  # the same; IGNORED too where there is no label, and outside the region
    uncertainty: dict[str, np.ndarray]  # float32, by measure
    confidence: np.ndarray | None  # float32 in 0..1; 0 where the point is unseen

    def fingerprint(self) -> int:
        """Differs when labels or predictions do, but not with the order of the points."""
        bits = self.uncertainty["predictive"].view(np.uint32)
        columns = self.truth, self.predicted, bits
        return hash(tuple(int(column.sum(dtype=np.uint32)) for column in columns))


def marking_field(fields: Fields) -> str:
    """The field that only a cloud of predictions has."""
    return inverted[1] if (inverted := _INVERTED.fullmatch(fields.predictive)) else fields.predictive


class PointsReader:
    def __init__(self, settings: EvaluationSettings, classes: ClassSet | None = None) -> None:
        self.settings = settings
        self.classes = classes or ClassSet.load(settings.classes)
        self._label_classes = self.classes.for_labels(settings.label_classes)

    def predictions(self, cloud: Cloud) -> Points:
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
        return Points(np.stack(cloud.xyz()), predicted, np.zeros_like(predicted), uncertainty, confidence)

    def labelled(self, points: Points, predictions: Cloud, labels: Cloud) -> Points:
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
