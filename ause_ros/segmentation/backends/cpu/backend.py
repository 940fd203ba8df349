"""The tuned backend for a CPU."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ause_ros.segmentation.backends.base import Backend, inference_copy
from ause_ros.segmentation.backends.cpu.layers import use_kernels
from ause_ros.segmentation.backends.cpu.sampling import MaskedHead, summarise_features, summarise_passes
from ause_ros.segmentation.backends.plain import Passes, by_pixel, reduce_by_definition, run_passes
from ause_ros.segmentation.networks.base import Network
from ause_ros.segmentation.uncertainty import QUANTITIES, SamplingConfig


class CpuBackend(Backend[Passes | Tensor]):
    """The logits of a linear head are never stored: its (H·W, F) features stand for them.

    If `exact`, results are the definition's up to float32's rounding. Otherwise `reduction` takes a shortcut.
    """

    def __init__(self, network: Network, ids: np.ndarray, precision: torch.dtype, exact: bool) -> None:
        cpu = torch.device("cpu")
        super().__init__(inference_copy(network, cpu, precision, tuned=True), ids, cpu, precision)
        if precision == torch.float32 and not network.external:
            use_kernels(self.network)
        self._arguments = network, ids, precision, exact
        self.name = "exact kernels" if exact else "fast kernels"
        self._exact, self._masked = exact, lru_cache(256)(MaskedHead.of)

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels cannot be pickled, so a copy is built again."""
        return CpuBackend, self._arguments, {"place": self.place}

    def logits(self, image: Tensor, sampling: SamplingConfig) -> Passes | Tensor:
        shared = self.network.trunk(self.network.padded(image[None]))
        if self.network.linear_head() is None:
            return run_passes(self.network, shared, sampling)
        return by_pixel(shared[0]).float().contiguous()

    def reduce(self, logits: Passes | Tensor, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
        if isinstance(logits, Passes):
            summary = summarise_passes(logits, sampling, pixels, self._exact)
        else:
            head = self._masked(self.network.linear_head(), sampling)
            summary = summarise_features(logits, head, pixels, self._exact)
        if len(out_of_range := np.flatnonzero(np.isnan(summary[QUANTITIES.index("confidence")]))):
            summary[:, out_of_range] = self._by_definition(logits, pixels[out_of_range], sampling)
        return summary

    def _by_definition(
        self, logits: Passes | Tensor, pixels: np.ndarray, sampling: SamplingConfig
    ) -> np.ndarray:
        if isinstance(logits, Passes):
            return reduce_by_definition(logits, pixels, sampling)
        passes = run_passes(self.network, [logits[pixels].T[None, :, None]], sampling)
        return reduce_by_definition(passes, np.arange(len(pixels)), sampling)
