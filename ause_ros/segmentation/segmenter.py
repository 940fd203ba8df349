"""Points in; labels and uncertainties out."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ause_ros.data.cloud import Cloud, check_size
from ause_ros.data.errors import InputError
from ause_ros.data.jit import compiled
from ause_ros.data.projection import NOWHERE, RangeView
from ause_ros.segmentation.checks import input_warnings
from ause_ros.segmentation.devices import choose_device, choose_precision, threads_shared_by
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.sampling import CpuSampler, Draw, PlainSampler
from ause_ros.segmentation.settings import SegmenterSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Segmentation:
    """One entry a point, in the input's order. All but `label` lie in [0, 1]."""

    label: np.ndarray  # uint16, the class set's own ids
    confidence: np.ndarray
    predictive: np.ndarray
    model: np.ndarray
    data: np.ndarray
    view: RangeView
    seconds: dict[str, float]  # by stage

    @property
    def coverage(self) -> float:
        """The share that the network saw, of the points with a return."""
        return np.count_nonzero(self.confidence) / max(self.view.returns, 1)

    def on(self, cloud: Cloud) -> Cloud:
        """As fields of the cloud that was segmented."""
        return cloud.with_fields(
            label=self.label,
            confidence=self.confidence,
            predictive_uncertainty=self.predictive,
            model_uncertainty=self.model,
            data_uncertainty=self.data,
        )


class Segmenter:
    """It keeps nothing between scans: the same points and settings give the same result."""

    def __init__(self, model: Model, settings: SegmenterSettings, *, plain: bool = False) -> None:
        """`plain` runs the definition on a CPU too, in place of the fused kernel."""
        self.model, self.settings = model, settings
        self.classes = model.classes
        self.projection = settings.sensor.projection(model.projection)
        self.device = choose_device(settings.device)
        on_cpu = self.device.type == "cpu"
        precision = "float32" if settings.precision == "auto" and not on_cpu else settings.precision
        self.precision = choose_precision(precision, self.device)
        sampler = CpuSampler if on_cpu and not plain else PlainSampler
        self._sample = sampler(model.network, self.device, self.precision)
        if not model.network.has_sigma:
            log.warning("this model has no σ head, so logit sampling runs with σ = 0")

    @classmethod
    def load(cls, path: str | Path | None = None, **settings: Any) -> "Segmenter":
        """From a model file, by default the starter. `settings` are `SegmenterSettings`."""
        return cls.configured(SegmenterSettings(str(path or "")).updated(settings))

    @classmethod
    def configured(cls, settings: SegmenterSettings) -> "Segmenter":
        segmenter = cls(Model.load(settings.model), settings)
        log.info("%s", segmenter)
        return segmenter

    def describe(self) -> dict[str, Any]:
        """Its settings, with what `auto` and the defaults came to."""
        precision = str(self.precision).removeprefix("torch.")
        chosen = {"model": self.model.name, "device": str(self.device), "precision": precision}
        return {**self.settings.values(), **chosen}

    def __str__(self) -> str:
        return (
            f"{self.model.name} on {self.device}, {self.describe()['precision']}, "
            f"{self._sample.name}, {self.projection.height}x{self.projection.width}, "
            f"T={self.settings.mc_samples}, S={self.settings.logit_samples}"
        )

    def __call__(self, points: ArrayLike, mc_samples: int | None = None) -> Segmentation:
        """Segment (N, 4) points: x, y, z in metres and intensity in 0..1."""
        start = time.perf_counter()
        view = self.projection(self.settings.sensor.in_own_frame(_checked(points)))
        pixels = np.flatnonzero(view.owner != NOWHERE)
        projected = time.perf_counter()
        by_pixel = self._sample(self._network_input(view), pixels, self._draw(mc_samples))
        sampled = time.perf_counter()
        label, values = _by_point(by_pixel, *view.sources(), self.classes.id_of_index)
        seconds = {
            "project": projected - start,
            "sample": sampled - projected,
            "unproject": time.perf_counter() - sampled,
        }
        confidence, predictive, model, data = values
        return Segmentation(label, confidence, predictive, model, data, view, seconds)

    def warnings(self, result: Segmentation) -> dict[str, str]:
        """By kind, the signs that the scan is not what the model was made for."""
        trained, height = self.model.statistics, self.settings.sensor.height
        return input_warnings(result.view, result.coverage, self.projection, trained, height)

    shared_by = staticmethod(threads_shared_by)

    def warm_up(self) -> None:
        """Compile and allocate now, and not on the first scan."""
        directions = np.random.default_rng(0).normal(0, 10, (2000, 3))
        self(np.column_stack([directions, np.zeros(len(directions))]))

    def _draw(self, mc_samples: int | None) -> Draw:
        settings, rate = self.settings, self.model.dropout
        if mc_samples is not None:
            settings = settings.updated({"mc_samples": mc_samples})
        return Draw(settings.seed, settings.mc_samples if rate else 1, settings.logit_samples, rate)

    def _network_input(self, view: RangeView) -> np.ndarray:
        image = view.image
        if (brightest := image[4].max()) > 1.5 or image[4].min() < -0.5:
            raise InputError(
                f"intensity runs from {image[4].min():g} to {brightest:g}, but must lie in 0..1: "
                "divide it by the sensor's full scale"
            )
        if height := self.settings.sensor.height:  # beams keep their rows, and the ground moves
            image = image.copy()
            image[3] += np.float32(height + self.model.statistics.ground) * (image[0] > 0)
        return image


def _checked(points: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(points, np.float32)
    if array.ndim != 2 or array.shape[1] != 4:
        raise InputError(f"points have shape {array.shape}, but must be (N, 4): x, y, z, intensity")
    check_size(len(array) or 1)
    return array


@compiled
def _by_point(
    by_pixel: np.ndarray, source: np.ndarray, seen: np.ndarray, id_of_index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    label, values = np.zeros(len(source), np.uint16), np.empty((4, len(source)), np.float32)
    for i in range(len(source)):
        if source[i] != NOWHERE:
            label[i] = id_of_index[int(by_pixel[0, source[i]]) + 1]
        values[0, i] = by_pixel[1, source[i]] if seen[i] else 0
        for measure in range(1, 4):
            values[measure, i] = by_pixel[measure + 1, source[i]] if seen[i] else 1
    return label, values
