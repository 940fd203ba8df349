"""MC dropout and logit sampling on a range view: the plain way, and the fast way on a CPU."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ause_ros.core.memory import keep_freed_memory
from ause_ros.segmentation.backends import kernel
from ause_ros.segmentation.backends.threads import in_parallel
from ause_ros.segmentation.networks.base import LinearHead, Network
from ause_ros.segmentation.networks.rangeunet import fold_batch_norm
from ause_ros.segmentation.uncertainty import QUANTITIES, Masks, draw_noise, summarise

TILE = 32_768  # pixels that the definition summarises at once


@dataclass(frozen=True)
class SamplingConfig:
    """Everything that is random in one estimate."""

    seed: int
    passes: int
    samples: int
    rate: float


def placed(network: Network, device: torch.device, precision: torch.dtype) -> Network:
    """A copy for inference. A linear head stays in float32: rounding would drown small mutual information."""
    network = copy.deepcopy(network).eval().to(device)
    for module in network.children():
        if module is not network.linear_head():
            module.to(precision)
    return network


def tuned_network(network: Network, device: torch.device, precision: torch.dtype) -> Network:
    """The same, with BatchNorm folded in and channels last."""
    return placed(fold_batch_norm(network), device, precision).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class PlainSampler:
    """The definition, pass by pass. It runs on any device, and with any network."""

    name = "plain PyTorch"

    def __init__(self, network: Network, device: torch.device, precision: torch.dtype) -> None:
        self.network, self.device = placed(network, device, precision), device

    @torch.inference_mode()
    def __call__(self, image: Tensor, pixels: np.ndarray, draw: SamplingConfig) -> np.ndarray:
        """QUANTITIES as (5, H·W) for a (5, H, W) image. Only `pixels` are filled in."""
        out = np.empty((len(QUANTITIES), image[0].numel()), np.float32)
        self._by_definition(*self._passes(self._trunk(image), draw), pixels, draw, out)
        return out

    def _trunk(self, image: Tensor) -> list[Tensor]:
        return self.network.trunk(self.network.padded(image[None].to(self.device)))

    def _passes(self, shared: list[Tensor], draw: SamplingConfig) -> tuple[Tensor, Tensor]:
        """Logits as (T, H·W, C), and the σ that all passes share, which is their mean, as (H·W, C)."""
        for t in range(draw.passes):
            f, spread = self.network.tail(shared, Masks(draw.seed, [t], draw.rate))
            if t == 0:
                logits = f.new_empty(draw.passes, *_by_pixel(f).shape)
                sigma = torch.zeros_like(logits[0], dtype=torch.float32)
            logits[t] = _by_pixel(f)
            if spread is not None:
                sigma += _by_pixel(spread)
        return logits, sigma / draw.passes

    def _by_definition(
        self, logits: Tensor, sigma: Tensor, pixels: np.ndarray, draw: SamplingConfig, out: np.ndarray
    ) -> None:
        noise = torch.from_numpy(draw_noise(draw.seed, draw.samples, sigma.shape[1])).to(self.device)
        tiles = torch.from_numpy(pixels).to(self.device).split(TILE)
        summaries = [summarise(logits[:, tile], sigma[tile], noise) for tile in tiles]
        out[:, pixels] = torch.cat(summaries, dim=1).cpu().numpy()


class CpuSampler(PlainSampler):
    """Channels-last convolutions with BatchNorm folded in, and one fused kernel for the rest."""

    name = "fused kernel"

    def __init__(self, network: Network, device: torch.device, precision: torch.dtype) -> None:
        self.network, self.device = tuned_network(network, device, precision), device
        self._heads: dict[SamplingConfig, kernel.MaskedHead] = {}
        keep_freed_memory()  # page faults would cost a fifth of the time

    @torch.inference_mode()
    def __call__(self, image: Tensor, pixels: np.ndarray, draw: SamplingConfig) -> np.ndarray:
        out = np.empty((len(QUANTITIES), image[0].numel()), np.float32)
        shared, head = self._trunk(image), self.network.linear_head()
        if head is None:
            self._from_logits(*self._passes(shared, draw), pixels, draw, out)
        else:
            self._from_features(shared[0], head, pixels, draw, out)
        return out

    def _from_logits(
        self, logits: Tensor, sigma: Tensor, pixels: np.ndarray, draw: SamplingConfig, out: np.ndarray
    ) -> None:
        noise, classes = _constants(draw, sigma.shape[1])
        f, spread = _array(logits), _array(sigma)
        in_parallel(
            lambda at: kernel.summarise_logits(f, spread, pixels[at], noise, classes, out), len(pixels)
        )
        if len(unsafe := _unsafe(out, pixels)):
            self._by_definition(logits, sigma, unsafe, draw, out)

    def _from_features(
        self, features: Tensor, head: LinearHead, pixels: np.ndarray, draw: SamplingConfig, out: np.ndarray
    ) -> None:
        if draw not in self._heads:
            self._heads[draw] = _masked(head, draw)
        masked, (noise, classes) = self._heads[draw], _constants(draw, head.logits.out_channels)
        rows = _by_pixel(features).contiguous()
        h = _array(rows)
        in_parallel(
            lambda at: kernel.summarise_features(h, pixels[at], masked, noise, classes, out), len(pixels)
        )
        if len(unsafe := _unsafe(out, pixels)):
            few, redone = rows[unsafe].T[None, :, None], out[:, unsafe]
            self._by_definition(*self._passes([few], draw), np.arange(len(unsafe)), draw, redone)
            out[:, unsafe] = redone


def _by_pixel(x: Tensor) -> Tensor:
    """(1, C, H, W) as (H·W, C)."""
    return x[0].flatten(1).T


def _array(x: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so the kernel takes its bits."""
    return x.view(torch.int16).numpy().view(np.uint16) if x.dtype == torch.bfloat16 else x.numpy()


def _unsafe(out: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return pixels[np.isnan(out[QUANTITIES.index("confidence")].take(pixels))]


def _constants(draw: SamplingConfig, classes: int) -> tuple[np.ndarray, tuple[int, ...]]:
    return draw_noise(draw.seed, draw.samples, classes), (0,) * classes


def _masked(head: LinearHead, draw: SamplingConfig) -> kernel.MaskedHead:
    def in_bits(layer: nn.Conv2d, scale: float) -> np.ndarray:
        assert layer.bias is not None
        weights = torch.cat([layer.weight.flatten(1).T * scale, layer.bias[None]])
        return (weights * kernel.BITS).contiguous().numpy()

    dropped = ~Masks(draw.seed, range(draw.passes), draw.rate).kept(head.logits.in_channels)
    return kernel.MaskedHead(
        in_bits(head.logits, 1 / (1 - draw.rate)),
        in_bits(head.sigma, 1),
        dropped.nonzero()[1].astype(np.uint32),
        np.append(0, dropped.sum(axis=1).cumsum()).astype(np.uint32),
    )
