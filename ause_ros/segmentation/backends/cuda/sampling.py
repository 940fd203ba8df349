"""MC dropout in batches of passes, and logit sampling, with no CPU-GPU synchronisation."""

from collections.abc import Callable
from functools import cache
from itertools import count

import torch
from torch import Tensor

from ause_ros.segmentation.backends.plain import TILE
from ause_ros.segmentation.networks.base import Drop, LinearHead, Network
from ause_ros.segmentation.uncertainty import SamplingConfig, summarise

Reduction = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""From logits of (T, C, P), σ of (C, P), noise of (S, C) and a temperature, to QUANTITIES as (5, P)."""


def tiled_summary(logits: Tensor, sigma: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
    """The definition as a `Reduction`, for a GPU without Triton."""
    tiles = zip(logits.mT.split(TILE, dim=1), sigma.T.split(TILE), strict=True)
    return torch.cat([summarise(f, spread, noise, temperature) for f, spread in tiles], dim=1)


class BatchedSampler:
    """The first call with a draw uploads its masks and noise. Later ones can be captured in a graph."""

    def __init__(self, network: Network, device: torch.device, reduce: Reduction) -> None:
        self._network, self._reduce = network, reduce
        self._masks = cache(_KeptMasks)
        self._noise = cache(lambda draw, classes: torch.from_numpy(draw.noise(classes)).to(device))
        self.batch = 0  # passes at once; 0 until it is measured

    def logits(self, image: Tensor, draw: SamplingConfig) -> tuple[Tensor, Tensor]:
        """Logits as (T, C, H·W) and σ as (C, H·W)."""
        shared, head = self._network.trunk(self._network.padded(image[None])), self._network.linear_head()
        return self._from_tail(shared, draw) if head is None else self._from_head(shared[0], head, draw)

    def reduce(self, logits: Tensor, sigma: Tensor, draw: SamplingConfig) -> Tensor:
        """QUANTITIES as (5, P)."""
        return self._reduce(logits, sigma, self._noise(draw, len(sigma)), draw.temperature)

    def _from_head(self, features: Tensor, head: LinearHead, draw: SamplingConfig) -> tuple[Tensor, Tensor]:
        """Dropping a channel is dropping its weights, so all passes are one matrix product."""
        assert head.logits.bias is not None
        drop = self._masks(draw, range(draw.passes)).drop()
        weights = drop(head.logits.weight.permute(2, 1, 0, 3))[..., 0].mT.flatten(0, 1)  # (T·C, F)
        features = features.float()
        logits = torch.addmm(head.logits.bias.repeat(draw.passes)[:, None], weights, features[0].flatten(1))
        logits, sigma = logits.unflatten(0, (draw.passes, -1)), head.spread(features)
        return logits, torch.zeros_like(logits[0]) if sigma is None else sigma[0].flatten(1).contiguous()

    def _from_tail(self, shared: list[Tensor], draw: SamplingConfig) -> tuple[Tensor, Tensor]:
        self.batch = self.batch or self._passes_that_fit(shared)
        for first in range(0, draw.passes, self.batch):
            passes = range(draw.passes)[first : first + self.batch]
            copies = [x.expand(len(passes), *x.shape[1:]) for x in shared]
            f, spread = self._network.tail(copies, self._masks(draw, passes).drop())
            if first == 0:
                logits = f.new_empty(draw.passes, *f.shape[1:])
                sigma = torch.zeros_like(logits[0], dtype=torch.float32)
            logits[first : passes.stop] = f
            if spread is not None:
                sigma += spread.sum(dim=0, dtype=torch.float32)
        return logits.flatten(2), sigma.flatten(1) / draw.passes

    def _passes_that_fit(self, shared: list[Tensor]) -> int:
        """In a third of the free memory: the graph takes as much again, and others need some."""
        if not shared[0].is_cuda:
            return 1
        torch.cuda.reset_peak_memory_stats()
        self._network.tail(shared, torch.clone)
        needed = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        return max(torch.cuda.mem_get_info()[0] // 3 // max(needed, 1), 1)


class _KeptMasks:
    """`Masks` that stay on the device once they are drawn."""

    def __init__(self, draw: SamplingConfig, passes: range) -> None:
        self._masks = draw.masks(passes)
        self._scales: list[Tensor] = []

    def drop(self) -> Drop:
        """For one run through the tail."""
        layers = count()

        def dropped(x: Tensor) -> Tensor:
            if (layer := next(layers)) == len(self._scales):
                self._scales.append(self._masks(x.new_ones(1, x.shape[1], 1, 1)))
            return x * self._scales[layer]

        return dropped
