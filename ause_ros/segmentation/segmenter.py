"""Points in; labels and uncertainties out."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ause_ros.core.cloud import check_size
from ause_ros.core.errors import InputError
from ause_ros.segmentation.backends.cuda.path import DevicePath, checked_path
from ause_ros.segmentation.backends.sampling import CpuSampler, PlainSampler, SamplingConfig
from ause_ros.segmentation.checks import input_warnings
from ause_ros.segmentation.devices import choose_device, choose_precision, threads_shared_by
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.path import HostPath, Segmentation, Setup
from ause_ros.segmentation.settings import SegmenterSettings

log = logging.getLogger(__name__)


class Segmenter:
    """It keeps nothing between scans: the same points and settings give the same result."""

    def __init__(self, model: Model, settings: SegmenterSettings, *, plain: bool = False) -> None:
        """`plain` runs the definition, in place of the tuned path."""
        self.model, self.settings = model, settings
        self.classes = model.classes
        self.projection = settings.sensor.projection(model.projection)
        self.device = choose_device(settings.device)
        self.precision = choose_precision(settings.precision, self.device)
        lift = settings.sensor.height and settings.sensor.height + model.statistics.ground
        self.setup = Setup(model, self.projection, self.device, self.precision, lift)
        self.path: DevicePath | HostPath
        if plain:
            self.path = HostPath(self.setup, PlainSampler)
        elif self.device.type == "cpu":
            self.path = HostPath(self.setup, CpuSampler)
        else:
            self.path = checked_path(self.setup, self.draw(), HostPath(self.setup, PlainSampler))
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
            f"{self.path.name}, {self.projection.height}x{self.projection.width}, "
            f"T={self.settings.mc_samples}, S={self.settings.logit_samples}"
        )

    def __call__(self, points: ArrayLike, mc_samples: int | None = None) -> Segmentation:
        """Segment (N, 4) points: x, y, z in metres and intensity in 0..1."""
        return self.path(self.settings.sensor.in_own_frame(_checked(points)), self.draw(mc_samples))

    def warnings(self, result: Segmentation) -> dict[str, str]:
        """By kind, the signs that the scan is not what the model was made for."""
        trained, height = self.model.statistics, self.settings.sensor.height
        return input_warnings(result.view, result.coverage, self.projection, trained, height)

    shared_by = staticmethod(threads_shared_by)

    def warm_up(self) -> None:
        """Compile and allocate now, and not on the first scan."""
        directions = np.random.default_rng(0).normal(0, 10, (2000, 3))
        self(np.column_stack([directions, np.zeros(len(directions))]))

    def draw(self, mc_samples: int | None = None) -> SamplingConfig:
        settings, rate = self.settings, self.model.dropout
        if mc_samples is not None:
            settings = settings.updated({"mc_samples": mc_samples})
        return SamplingConfig(settings.seed, settings.mc_samples if rate else 1, settings.logit_samples, rate)


def _checked(points: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(points, np.float32)
    if array.ndim != 2 or array.shape[1] != 4:
        raise InputError(f"points have shape {array.shape}, but must be (N, 4): x, y, z, intensity")
    check_size(len(array) or 1)
    return array
