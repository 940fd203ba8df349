"""MC dropout and logit sampling in plain PyTorch: the definition that tuned kernels are tested against."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ause_ros.core.uncertainty import Estimate, estimate

QUANTITIES = Estimate._fields
HUGE = 1e30  # logits and σ stop here, so that f + σε stays finite


@dataclass(frozen=True)
class SamplingConfig:
    """Everything, besides the network and the scan, that decides an estimate."""

    seed: int
    passes: int  # T
    samples: int  # S
    rate: float  # of dropout
    temperature: float = 1.0
    balanced: bool = False  # see `Masks`

    def masks(self, passes: Iterable[int]) -> "Masks":
        return Masks(self.seed, passes, self.rate, self.balanced)

    def noise(self, classes: int) -> np.ndarray:
        return draw_noise(self.seed, self.samples, classes)


def summarise(passes: Iterable[Tensor], sigma: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
    """QUANTITIES as (5, P), from T logits f_t and σ, each (P, C), and noise ε of (S, C).

    Pass t predicts the mean over s of softmax((f_t + σε_s) / temperature): σ is divided too.
    """
    offsets = _finite(sigma) * noise[:, None]
    p = torch.stack([torch.softmax((_finite(f) + offsets) / temperature, dim=-1).mean(dim=0) for f in passes])
    return torch.stack([x.float() for x in estimate(p, torch)])


def _finite(x: Tensor) -> Tensor:
    return x.float().nan_to_num().clamp(-HUGE, HUGE)


def draw_noise(seed: int, samples: int, classes: int) -> np.ndarray:
    """ε as (S, C), in antithetic pairs. An odd sample out, like S = 0, is ε = 0."""
    half = np.random.default_rng([seed, 0]).standard_normal((samples // 2, classes), np.float32)
    centre = np.zeros((1 if samples % 2 or not samples else 0, classes), np.float32)
    return np.concatenate([half, -half, centre])


class Masks:
    """Channel dropout for some passes, one a batch entry. A pass's masks depend on seed and pass alone.

    Independent masks draw every channel afresh. Balanced masks are stratified: each group of
    round(1 / rate) passes shares the channels out, so that each is dropped about once in the group.
    A channel's chance of being dropped is `rate` either way, but balanced results vary less with the seed.
    """

    def __init__(self, seed: int, passes: Iterable[int], rate: float, balanced: bool = False) -> None:
        self._rate, self._passes = rate, list(passes)
        self._group = round(1 / rate) if balanced and rate else 1
        self._generators = [np.random.default_rng([seed, 1, t // self._group]) for t in self._passes]

    def kept(self, channels: int) -> np.ndarray:
        """The next layer's mask: (passes, channels) bool."""
        draws = [
            self._uniform(t, rng, channels) for t, rng in zip(self._passes, self._generators, strict=True)
        ]
        return np.stack(draws) >= self._rate

    def _uniform(self, t: int, generator: np.random.Generator, channels: int) -> np.ndarray:
        within = generator.random(channels)
        if self._group == 1:
            return within
        stratum = (generator.permutation(channels) + generator.integers(self._group) + t) % self._group
        return (stratum + within) / self._group

    def __call__(self, x: Tensor) -> Tensor:
        scale = torch.from_numpy(self.kept(x.shape[1]) / (1 - self._rate))
        return x * scale.to(x)[:, :, None, None]
