"""What every backend does: produce logits from a range view, and reduce them to uncertainties."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.backends.unprojection import unproject, unproject_chosen
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.projection import NOWHERE, RangeView, Share
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.uncertainty import SamplingConfig

Projector = Callable[[np.ndarray, Share], RangeView]
"""Makes the range view of (N, 4) points. The view's size may change from scan to scan."""

Logits = TypeVar("Logits")


class Backend(ABC, Generic[Logits]):
    """Runs one network. `Logits` is the form in which it holds the logits of all passes, and σ."""

    name: str

    def __init__(
        self, network: Network, ids: np.ndarray, device: torch.device, precision: torch.dtype
    ) -> None:
        """`ids` is the class set's `id_of_index`."""
        self.network, self.ids, self.device, self.precision = network, ids, device, precision
        self.place = str(device)  # where the network runs, in words

    @abstractmethod
    def logits(self, image: Tensor, sampling: SamplingConfig) -> Logits:
        """Run the network's passes on a (channels, H, W) range image. Temperature plays no part yet."""

    @abstractmethod
    def reduce(self, logits: Logits, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
        """QUANTITIES as (5, len(pixels)). Pixels are numbered row by row."""

    @torch.inference_mode()
    def segment(
        self, points: np.ndarray, project: Projector, sampling: SamplingConfig, lift: float = 0.0
    ) -> Segmentation:
        """Segment (N, 4) points. `lift` is how much higher the sensor stands than in training, in metres."""
        start = time.perf_counter()
        view = project(points, in_parallel)
        pixels = np.flatnonzero(view.owner != NOWHERE)
        projected = time.perf_counter()
        logits = self.logits(lifted(torch.from_numpy(view.image), lift), sampling)
        summary = self.reduce(logits, pixels, sampling)
        sampled = time.perf_counter()
        label, values = unproject(summary, pixels, view, self.ids)
        seconds = {
            "project": projected - start,
            "sample": sampled - projected,
            "unproject": time.perf_counter() - sampled,
        }
        return Segmentation.of(label, values, view, seconds)

    @torch.inference_mode()
    def at_temperatures(
        self,
        view: RangeView,
        sampling: SamplingConfig,
        lift: float,
        temperatures: Sequence[float],
        chosen: np.ndarray | slice,
    ) -> list[Segmentation]:
        """Results for the `chosen` points alone at each temperature, from one run of the network."""
        logits = self.logits(lifted(torch.from_numpy(view.image), lift), sampling)
        source, seen = (x[chosen] for x in view.sources())
        pixels = np.unique(source[source != NOWHERE]).astype(np.intp)
        columns = np.where(source == NOWHERE, NOWHERE, np.searchsorted(pixels, source)).astype(np.int32)
        summaries = (self.reduce(logits, pixels, replace(sampling, temperature=t)) for t in temperatures)
        return [Segmentation.of(*unproject_chosen(x, columns, seen, self.ids), view, {}) for x in summaries]


def lifted(image: Tensor, lift: float) -> Tensor:
    """The image with z raised by `lift` metres, so that the ground lies where it did in training."""
    if lift:
        image = image.clone()
        image[3] += lift * (image[0] > 0)
    return image


def inference_copy(network: Network, device: torch.device, precision: torch.dtype, tuned: bool) -> Network:
    """A copy on `device`. If `tuned`, BatchNorm is folded into the convolutions and channels come last.

    A linear head stays in float32, since rounding would drown a small mutual information.
    """
    network = copy.deepcopy(network).eval().to(device)
    if tuned:
        network.fold_batch_norm()
    head = network.linear_head()
    exact = copy.deepcopy(head)
    for module in network.children():
        module.to(precision)
    if head is not None and exact is not None:
        head.float().load_state_dict(exact.state_dict())
    return network.to(memory_format=torch.channels_last) if tuned else network  # type: ignore[call-overload]
