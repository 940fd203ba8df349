"""Points in; labels and uncertainties out."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ause_ros.core.classes import ClassSet
from ause_ros.core.cloud import check_size
from ause_ros.core.errors import InputError
from ause_ros.core.model_file import Promise
from ause_ros.segmentation.backends.choice import backend_for
from ause_ros.segmentation.checks import check_frame, check_intensity, input_warnings
from ause_ros.segmentation.devices import threads_shared_by
from ause_ros.segmentation.intensity import SensorReader
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.sensor import Sensor
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.segmentation.uncertainty import SamplingConfig
from ause_ros.segmentation.view.projection import AnySensor

log = logging.getLogger(__name__)


class Segmenter:
    """Labels each point of a scan, and says how uncertain each label is.

        segmenter = Segmenter.load()
        result = segmenter(points)  # (N, 4): x, y, z in metres, and intensity
        cars = points[(result.label == 10) & (result.predictive < 0.2)]

    It keeps nothing between scans: the same points and settings give the same result.
    """

    def __init__(self, model: Model, settings: SegmenterSettings, *, plain: bool = False) -> None:
        """`plain` runs the definition, in place of the tuned backend."""
        self.model, self.settings = model, settings
        self.classes = model.classes
        self.sensor = settings.sensor.over(model.sensor)
        self.projection, self.lift = _projection(model, self.sensor), _lift(model, self.sensor)
        self.backend = backend_for(model, settings, self.projection, self.sampling(), plain)
        self.device, self.precision = self.backend.device, self.backend.precision
        _warn_of_sampling(model, settings)

    @classmethod
    def load(cls, path: str | Path | None = None, **settings: Any) -> "Segmenter":
        """From a model file, by default the starter. `settings` are `SegmenterSettings`."""
        return cls.configured(SegmenterSettings(str(path or "")).updated(settings))

    @classmethod
    def configured(cls, settings: SegmenterSettings) -> "Segmenter":
        segmenter = cls(Model.load(settings.model), settings)
        log.info("%s", segmenter)
        return segmenter

    def save(self, path: str | Path) -> None:
        """Write its model as a model file, which `load` and the segmenter node can run."""
        self.model.save(path)

    def describe(self) -> dict[str, Any]:
        """Its settings, with what `auto` and the defaults came to."""
        precision = str(self.precision).removeprefix("torch.")
        chosen: dict[str, Any] = {
            "model": self.model.name,
            "device": self.backend.place,
            "precision": precision,
        }
        if promise := self.model.promise:
            chosen["promise"] = promise.precision
        return {**replace(self.settings, sensor=self.sensor).values(), **chosen}

    def __str__(self) -> str:
        return (
            f"{self.model.name} on {self.backend.place}, {self.describe()['precision']}, "
            f"{self.backend.name}, {self.projection}, "
            f"T={self.sampling().passes}, S={self.sampling().samples}"
        )

    def __call__(self, points: ArrayLike, mc_samples: int | None = None) -> Segmentation:
        """Segment (N, 4) points: x, y, z in metres in the sensor's frame, and intensity.

        The bundled model takes intensity at any scale. A model with a fixed projection needs 0..1.
        `mc_samples` overrides the number of dropout passes for this scan.
        """
        points = self.sensor.in_own_frame(_checked(points))
        result = self.backend.segment(points, self.projection, self.sampling(mc_samples), self.lift)
        check_intensity(result.view)
        check_frame(points, result.view, result.confidence, self.projection.min_range)
        if self.model.promise is None:
            return result
        return replace(result, trusted=_trusted(result, self.model.promise, self.classes))

    def at_temperatures(
        self, points: ArrayLike, temperatures: Sequence[float], chosen: np.ndarray | slice = slice(None)
    ) -> list[Segmentation]:
        """For each temperature, in place of the model's own, the results of `points[chosen]`.

        The network runs once, on the whole scan. The rest costs by chosen points times temperatures.
        """
        view = self.projection(self.sensor.in_own_frame(_checked(points)))
        check_intensity(view)
        return self.backend.at_temperatures(view, self.sampling(), self.lift, temperatures, chosen)

    def warnings(self, result: Segmentation) -> dict[str, str]:
        """By kind, the signs that the scan is not what the model was made for."""
        return input_warnings(result, self.projection, self.model.statistics, self.sensor.height)

    def found(self, result: Segmentation) -> str:
        """What was found of the sensor in this scan, in words. Empty for a model with a fixed projection."""
        return str(result.view.fitted) if result.view.fitted and result.view.returns else ""

    def reader(self) -> SensorReader:
        """A new reader that turns one sensor's clouds into the points that this segmenter takes."""
        return SensorReader(self.sensor, by_rank=self.model.network.any_sensor)

    shared_by = staticmethod(threads_shared_by)

    def warm_up(self) -> None:
        """Compile and allocate now, and not on the first scan."""
        # 64 beams of 2,048 points each, on flat ground inside a round wall.
        pitch, yaw = np.meshgrid(np.radians(np.linspace(2, -24, 64)), np.linspace(-3.14, 3.14, 2048))
        slope = np.tan(pitch)
        flat = np.minimum(1.73 / np.maximum(-slope, 1e-6), 30)
        columns = flat * np.cos(yaw), flat * np.sin(yaw), flat * slope, np.cos(yaw) ** 2
        points = np.stack(columns, axis=-1).astype(np.float32).reshape(-1, 4)
        self.backend.segment(points, self.projection, self.sampling(), self.lift)

    def sampling(self, mc_samples: int | None = None) -> SamplingConfig:
        """How a scan is sampled, from the model and the settings."""
        settings, model = self.settings, self.model
        if mc_samples is not None:
            settings = settings.updated({"mc_samples": mc_samples})
        passes = settings.mc_samples if model.dropout else 1
        samples = settings.logit_samples if model.network.has_sigma else 0
        return SamplingConfig(
            settings.seed, passes, samples, model.dropout, model.temperature, model.balanced_masks
        )


def _warn_of_sampling(model: Model, settings: SegmenterSettings) -> None:
    if not model.network.has_sigma:
        log.warning("this model has no σ head, so logit sampling runs with σ = 0")
    calibrated = model.promise.evidence if model.promise else {}
    for name in "mc_samples", "logit_samples":
        if (then := calibrated.get(name)) not in (None, getattr(settings, name)):
            log.warning("this model was calibrated with %s=%d, so its promise may not hold", name, then)


def _projection(model: Model, sensor: Sensor) -> Projection | AnySensor:
    if model.network.external:  # its input has a fixed size
        if any(sensor.fov):
            raise InputError(f"sensor.fov cannot change {model.name}, whose input has a fixed size")
        sensor = replace(sensor, preset="none")
    return sensor.projection(model.projection, model.network.any_sensor)


def _lift(model: Model, sensor: Sensor) -> float:
    """How much higher the sensor stands than in training. A fitted view allows for that by itself."""
    if not sensor.height or model.network.any_sensor:
        return 0.0
    if model.statistics.ground is None:
        raise InputError(f"sensor.height cannot be used: {model.name} does not know its own sensor's height")
    return sensor.height + model.statistics.ground


def _trusted(result: Segmentation, promise: Promise, classes: ClassSet) -> np.ndarray:
    limit = np.full(classes.id_of_index.max() + 1, -1, np.float32)  # by id; no uncertainty is below -1
    limit[classes.id_of_index[1:]] = [promise.thresholds.get(name, -1) for name in classes.names]
    return (getattr(result, promise.measure) <= limit.take(result.label)) & (result.confidence > 0)


def _checked(points: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(points, np.float32)
    if array.ndim != 2 or array.shape[1] != 4:
        raise InputError(f"points have shape {array.shape}, but must be (N, 4): x, y, z, intensity")
    check_size(len(array) or 1)
    return array
