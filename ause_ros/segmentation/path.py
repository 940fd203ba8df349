"""The way from points to results through the host's memory: project, sample, unproject."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.segmentation.backends.sampling import PlainSampler, SamplingConfig
from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.projection import NOWHERE, Projection, RangeView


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

    @classmethod
    def of(
        cls, label: np.ndarray, values: np.ndarray, view: RangeView, seconds: dict[str, float]
    ) -> "Segmentation":
        confidence, predictive, model, data = values
        return cls(label, confidence, predictive, model, data, view, seconds)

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


@dataclass(frozen=True)
class Setup:
    """What every path is built from."""

    model: Model
    projection: Projection
    device: torch.device
    precision: torch.dtype
    lift: float  # m by which the sensor stands higher than in training

    def lifted(self, image: Tensor) -> Tensor:
        """The network's input. Beams keep their rows, and the ground moves to where it was in training."""
        if self.lift:
            image = image.clone()
            image[3] += self.lift * (image[0] > 0)
        return image


class HostPath:
    def __init__(self, setup: Setup, sampler: type[PlainSampler]) -> None:
        self.name, self._setup = sampler.name, setup
        self.sample = sampler(setup.model.network, setup.device, setup.precision)

    def __call__(self, points: np.ndarray, draw: SamplingConfig) -> Segmentation:
        setup, start = self._setup, time.perf_counter()
        view = setup.projection(points)
        check_intensity(view)
        pixels = np.flatnonzero(view.owner != NOWHERE)
        projected = time.perf_counter()
        by_pixel = self.sample(setup.lifted(torch.from_numpy(view.image)), pixels, draw)
        sampled = time.perf_counter()
        label, values = _unprojected(by_pixel, view, setup.model.classes.id_of_index)
        seconds = {
            "project": projected - start,
            "sample": sampled - projected,
            "unproject": time.perf_counter() - sampled,
        }
        return Segmentation.of(label, values, view, seconds)


def check_intensity(view: RangeView) -> None:
    darkest, brightest = view.image[4].min(), view.image[4].max()
    if darkest < -0.5 or brightest > 1.5:
        raise InputError(
            f"intensity runs from {darkest:g} to {brightest:g}, but must lie in 0..1: "
            "divide it by the sensor's full scale"
        )


def _unprojected(by_pixel: np.ndarray, view: RangeView, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    label, values = np.zeros(len(view.pixel), np.uint16), np.empty((4, len(view.pixel)), np.float32)
    in_parallel(lambda at: _fill(label, values, at.start, by_pixel, *view.sources(at), ids), len(label))
    return label, values


@compiled
def _fill(
    label: np.ndarray,
    values: np.ndarray,
    first: int,
    by_pixel: np.ndarray,
    source: np.ndarray,
    seen: np.ndarray,
    id_of_index: np.ndarray,
) -> None:
    for i in range(len(source)):
        if source[i] != NOWHERE:
            label[first + i] = id_of_index[int(by_pixel[0, source[i]]) + 1]
        values[0, first + i] = by_pixel[1, source[i]] if seen[i] else 0
        for measure in range(1, 4):
            values[measure, first + i] = by_pixel[measure + 1, source[i]] if seen[i] else 1
