"""The tuned backend for a GPU.

The trunk is one CUDA graph, and a fixed batch of passes through the tail is another. Both depend on the
view's shape alone, so neither the number of passes nor the number of points causes a new capture.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.segmentation.backends.base import Backend, inference_copy
from ause_ros.segmentation.backends.cuda.graphs import Graphed
from ause_ros.segmentation.backends.plain import TILE
from ause_ros.segmentation.devices import exclusive
from ause_ros.segmentation.networks.base import LinearHead, Network
from ause_ros.segmentation.uncertainty import SamplingConfig, summarise

# Passes at once. cuDNN picks its kernels by shape, so a batch that followed free memory would change results.
BATCH = 6

Reduction = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""From logits of (T, C, P), σ of (C, P), noise of (S, C) and a temperature, to QUANTITIES as (5, P)."""


def tiled_summary(logits: Tensor, sigma: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
    """The definition as a `Reduction`, for a GPU without Triton."""
    tiles = zip(logits.mT.split(TILE, dim=1), sigma.T.split(TILE), strict=True)
    return torch.cat([summarise(f, spread, noise, temperature) for f, spread in tiles], dim=1)


class Outputs(NamedTuple):
    logits: Tensor  # (T, C, P)
    sigma: Tensor  # (C, P)


class CudaBackend(Backend[Outputs | Tensor]):
    """A linear head's logits are made only for the pixels wanted: its (F, H·W) features stand for them."""

    def __init__(
        self, network: Network, ids: np.ndarray, device: torch.device, precision: torch.dtype, triton: bool
    ) -> None:
        with exclusive(device):
            super().__init__(inference_copy(network, device, precision, tuned=True), ids, device, precision)
        self.name = "CUDA graphs with Triton" if triton else "CUDA graphs without Triton"
        self._reduce = _reduction(triton)
        self._trunk, self._tail = Graphed(self.network.trunk), Graphed(self._one_batch)
        self._channels: list[int] = []  # of each dropout in the tail
        self._scales, self._noise = lru_cache(256)(self._upload_scales), lru_cache(256)(self._upload_noise)

    def logits(self, image: Tensor, sampling: SamplingConfig) -> Outputs | Tensor:
        with exclusive(self.device):
            shared = self._trunk(self.network.padded(image[None].to(self.device)))
            if self.network.linear_head() is None:
                return self._through_tail(shared, sampling)
            return shared[0][0].flatten(1)

    def reduce(self, logits: Outputs | Tensor, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
        with exclusive(self.device):
            chosen, head = torch.from_numpy(pixels).to(self.device), self.network.linear_head()
            if isinstance(logits, Outputs):
                f, sigma = (x.index_select(-1, chosen) for x in logits)
            else:
                assert head is not None
                f, sigma = self._through_head(logits.index_select(1, chosen).float(), head, sampling)
            return (
                self._reduce(f, sigma, self._noise(sampling, len(sigma)), sampling.temperature).cpu().numpy()
            )

    def _through_head(self, features: Tensor, head: LinearHead, sampling: SamplingConfig) -> Outputs:
        """Dropping a channel is dropping its weights, so all passes are one matrix product."""
        assert head.logits.bias is not None
        scales = self._scales(sampling, range(sampling.passes), (len(features),))
        weights = (head.logits.weight.flatten(1) * scales[:, None]).flatten(0, 1)  # (T·C, F)
        logits = torch.addmm(head.logits.bias.repeat(sampling.passes)[:, None], weights, features)
        logits = logits.unflatten(0, (sampling.passes, head.logits.out_channels))
        if head.sigma is None:
            return Outputs(logits, torch.zeros_like(logits[0]))
        assert head.sigma.bias is not None
        raw = torch.addmm(head.sigma.bias[:, None], head.sigma.weight.flatten(1), features)
        return Outputs(logits, nn.functional.softplus(raw))

    def _through_tail(self, shared: list[Tensor], sampling: SamplingConfig) -> Outputs:
        """The last batch is filled up with passes that are thrown away."""
        self._channels = self._channels or _dropout_channels(self.network, shared)
        for first in range(0, sampling.passes, BATCH):
            scales = self._scales(sampling, range(first, first + BATCH), tuple(self._channels))
            f, spread = (x[: sampling.passes - first].flatten(2) for x in self._tail(scales, *shared))
            if first == 0:
                logits = f.new_empty(sampling.passes, *f.shape[1:])
                sigma = torch.zeros_like(logits[0], dtype=torch.float32)
            logits[first : first + BATCH] = f
            sigma += spread.sum(dim=0, dtype=torch.float32)
        return Outputs(logits, sigma / sampling.passes)

    def _one_batch(self, scales: Tensor, *shared: Tensor) -> list[Tensor]:
        layers = iter(scales.split(self._channels, dim=1))
        copies = [x.expand(BATCH, *x.shape[1:]) for x in shared]
        f, spread = self.network.tail(copies, lambda x: x * next(layers).to(x.dtype)[:, :, None, None])
        return [f, torch.zeros_like(f) if spread is None else spread]

    def _upload_scales(self, sampling: SamplingConfig, passes: range, channels: tuple[int, ...]) -> Tensor:
        """(passes, all channels): 0 where dropped, and 1 / (1 - rate) elsewhere."""
        masks = sampling.masks(passes)
        kept = np.hstack([np.empty((len(passes), 0)), *map(masks.kept, channels)])
        return torch.from_numpy(kept / (1 - sampling.rate)).to(self.device, torch.float32)

    def _upload_noise(self, sampling: SamplingConfig, classes: int) -> Tensor:
        return torch.from_numpy(sampling.noise(classes)).to(self.device)


def _dropout_channels(network: Network, shared: list[Tensor]) -> list[int]:
    channels = []

    def record(x: Tensor) -> Tensor:
        channels.append(x.shape[1])
        return x.clone()

    network.tail(shared, record)
    return channels


def _reduction(triton: bool) -> Reduction:
    if not triton:
        return tiled_summary
    from ause_ros.segmentation.backends.cuda.reduction import fused_summary

    return fused_summary
