"""The definition of every published quantity, in plain PyTorch. Tuned kernels answer to it."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

QUANTITIES = ("index", "confidence", "predictive", "model", "data")
HUGE = 1e30  # logits and σ stop here, so that f + σε stays finite


def summarise(passes: Iterable[Tensor], sigma: Tensor, noise: Tensor) -> Tensor:
    """QUANTITIES as (5, P), from T logits f_t and σ, each (P, C), and noise ε of (S, C)."""
    offsets = _finite(sigma) * noise[:, None]
    p = torch.stack([torch.softmax(_finite(f) + offsets, dim=-1).mean(dim=0) for f in passes])
    mean = p.mean(dim=0)
    confidence, index = mean.max(dim=-1)
    predictive = _entropy(mean)  # eq. 3
    model = predictive - _entropy(p).mean(dim=0)  # eq. 4
    data = (1 - p.amax(dim=-1)).mean(dim=0)  # eq. 2
    return torch.cat([index[None], torch.stack([confidence, predictive, model, data]).clamp(0, 1)])


def _entropy(p: Tensor) -> Tensor:
    return torch.special.entr(p).sum(dim=-1) / math.log(p.shape[-1])


def _finite(x: Tensor) -> Tensor:
    return x.float().nan_to_num().clamp(-HUGE, HUGE)


def draw_noise(seed: int, samples: int, classes: int) -> np.ndarray:
    """ε as (S, C), in antithetic pairs. An odd sample out, like S = 0, is ε = 0."""
    half = np.random.default_rng([seed, 0]).standard_normal((samples // 2, classes), np.float32)
    centre = np.zeros((1 if samples % 2 or not samples else 0, classes), np.float32)
    return np.concatenate([half, -half, centre])


class Masks:
    """The dropout of some passes, one a batch entry. A pass's masks depend on seed and pass alone."""

    def __init__(self, seed: int, passes: Iterable[int], rate: float) -> None:
        self._generators = [np.random.default_rng([seed, 1, t]) for t in passes]
        self._rate = rate

    def kept(self, channels: int) -> np.ndarray:
        """The next layer's mask: (passes, channels) bool."""
        return np.stack([generator.random(channels) >= self._rate for generator in self._generators])

    def __call__(self, x: Tensor) -> Tensor:
        scale = torch.from_numpy(self.kept(x.shape[1]) / (1 - self._rate))
        return x * scale.to(x)[:, :, None, None]
