"""The definition as a backend: one pass after another, in plain PyTorch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ause_ros.segmentation.backends.base import Backend, inference_copy
from ause_ros.segmentation.devices import exclusive
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.uncertainty import SamplingConfig, summarise

TILE = 32_768  # pixels that the definition summarises at once


class Passes(NamedTuple):
    """The output of any network, in float32."""

    logits: Tensor  # (T, H·W, C)
    sigma: Tensor  # (H·W, C): the mean over the passes, which all of them share


class PlainBackend(Backend[Passes]):
    """Runs any network on any device. The tuned backends are tested against it."""

    name = "plain PyTorch"

    def __init__(
        self, network: Network, ids: np.ndarray, device: torch.device, precision: torch.dtype
    ) -> None:
        with exclusive(device):
            super().__init__(inference_copy(network, device, precision, tuned=False), ids, device, precision)

    def logits(self, image: Tensor, sampling: SamplingConfig) -> Passes:
        with exclusive(self.device):
            shared = self.network.trunk(self.network.padded(image[None].to(self.device)))
            return run_passes(self.network, shared, sampling)

    def reduce(self, logits: Passes, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
        with exclusive(self.device):
            return reduce_by_definition(logits, pixels, sampling)


def run_passes(network: Network, shared: list[Tensor], sampling: SamplingConfig) -> Passes:
    """Run the network's tail once for each pass, on the trunk's output."""
    for t in range(sampling.passes):
        f, spread = network.tail(shared, sampling.masks([t]))
        if t == 0:
            logits = f.new_empty(sampling.passes, *by_pixel(f).shape, dtype=torch.float32)
            sigma = torch.zeros_like(logits[0])
        logits[t] = by_pixel(f)
        if spread is not None:
            sigma += by_pixel(spread)
    return Passes(logits, sigma / sampling.passes)


def reduce_by_definition(passes: Passes, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
    """`uncertainty.summarise` of `pixels`, a tile at a time to bound its memory."""
    logits, sigma = passes
    noise = torch.from_numpy(sampling.noise(sigma.shape[1])).to(sigma.device)
    tiles = torch.from_numpy(pixels).to(sigma.device).split(TILE)
    summaries = [summarise(logits[:, tile], sigma[tile], noise, sampling.temperature) for tile in tiles]
    return torch.cat(summaries, dim=1).cpu().numpy()


def by_pixel(x: Tensor) -> Tensor:
    """(1, C, H, W) as (H·W, C)."""
    return x[0].flatten(1).T
