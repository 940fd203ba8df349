"""The tuned backend for a CPU."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.segmentation.backends import kernel
from ause_ros.segmentation.backends.base import Backend, inference_copy
from ause_ros.segmentation.backends.plain import Passes, by_pixel, reduce_by_definition, run_passes
from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.networks.base import LinearHead, Network
from ause_ros.segmentation.uncertainty import QUANTITIES, SamplingConfig


class CpuBackend(Backend[Passes | Tensor]):
    """Channels-last convolutions with BatchNorm folded in, and one fused kernel for the rest.

    The logits of a linear head are never stored. Its (H·W, F) features stand for them.
    """

    name = "fused kernel"

    def __init__(
        self, network: Network, ids: np.ndarray, device: torch.device, precision: torch.dtype
    ) -> None:
        super().__init__(inference_copy(network, device, precision, tuned=True), ids, device)
        self._masked = lru_cache(256)(_masked)

    def logits(self, image: Tensor, sampling: SamplingConfig) -> Passes | Tensor:
        shared = self.network.trunk(self.network.padded(image[None]))
        if self.network.linear_head() is None:
            return run_passes(self.network, shared, sampling)
        return by_pixel(shared[0]).contiguous()

    def reduce(self, logits: Passes | Tensor, pixels: np.ndarray, sampling: SamplingConfig) -> np.ndarray:
        out = np.empty((len(QUANTITIES), len(pixels)), np.float32)
        if isinstance(logits, Passes):
            f, sigma, scale = _array(logits.logits), _array(logits.sigma), 1 / sampling.temperature
            noise, classes = sampling.noise(f.shape[2]) * np.float32(scale), (0,) * f.shape[2]
            in_parallel(
                lambda at: kernel.summarise_logits(
                    f, sigma, scale, pixels[at], noise, classes, out, at.start
                ),
                len(pixels),
            )
        else:
            (head, noise), h = self._masked(self.network.linear_head(), sampling), _array(logits)
            classes = (0,) * noise.shape[1]
            in_parallel(
                lambda at: kernel.summarise_features(h, pixels[at], head, noise, classes, out, at.start),
                len(pixels),
            )
        if len(unsafe := np.flatnonzero(np.isnan(out[QUANTITIES.index("confidence")]))):
            out[:, unsafe] = self._by_definition(logits, pixels[unsafe], sampling)
        return out

    def _by_definition(
        self, logits: Passes | Tensor, pixels: np.ndarray, sampling: SamplingConfig
    ) -> np.ndarray:
        if isinstance(logits, Passes):
            return reduce_by_definition(logits, pixels, sampling)
        passes = run_passes(self.network, [logits[pixels].T[None, :, None]], sampling)
        return reduce_by_definition(passes, np.arange(len(pixels)), sampling)


def _array(x: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so the kernel takes its bits."""
    return x.view(torch.int16).numpy().view(np.uint16) if x.dtype == torch.bfloat16 else x.numpy()


def _masked(head: LinearHead, sampling: SamplingConfig) -> tuple[kernel.MaskedHead, np.ndarray]:
    def in_bits(layer: nn.Conv2d, scale: float) -> np.ndarray:
        assert layer.bias is not None
        weights = torch.cat([layer.weight.flatten(1).T * scale, layer.bias[None]])
        return (weights * kernel.BITS).contiguous().numpy()

    dropped = ~sampling.masks(range(sampling.passes)).kept(head.logits.in_channels)
    logits = in_bits(head.logits, 1 / (1 - sampling.rate)) / np.float32(sampling.temperature)
    masked = kernel.MaskedHead(
        logits,
        np.zeros_like(logits) if head.sigma is None else in_bits(head.sigma, 1),
        dropped.nonzero()[1].astype(np.uint32),
        np.append(0, dropped.sum(axis=1).cumsum()).astype(np.uint32),
    )
    noise = sampling.noise(logits.shape[1]) / np.float32(sampling.temperature)
    return masked, np.zeros_like(noise[:1]) if head.sigma is None else noise
