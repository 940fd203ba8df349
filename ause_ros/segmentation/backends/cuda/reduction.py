"""`uncertainty.summarise` as one Triton kernel: a thread a pixel, and its classes in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ause_ros.segmentation.uncertainty import HUGE, QUANTITIES

BLOCK = 128  # pixels: one for each thread of four warps
_HUGE = tl.constexpr(HUGE)


def fused_summary(logits: Tensor, sigma: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
    """QUANTITIES as (5, P), from contiguous logits of (T, C, P), σ of (C, P) and noise of (S, C)."""
    passes, classes, pixels = logits.shape
    out = logits.new_empty(len(QUANTITIES), pixels, dtype=torch.float32)
    if not pixels:  # a grid may not be empty
        return out
    sizes = pixels, passes, len(noise), classes, triton.next_power_of_2(classes), BLOCK
    _summarise[(triton.cdiv(pixels, BLOCK),)](logits, sigma, noise, out, 1 / temperature, *sizes)
    return out


# Told that `pixels` divides by 16, Triton would widen the loads and spread a pixel over threads.
@triton.jit(do_not_specialize=["pixels", "passes", "samples"])
def _summarise(
    logits: tl.tensor,
    sigma: tl.tensor,
    noise: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    pixels: tl.tensor,
    passes: tl.tensor,
    samples: tl.tensor,
    classes: tl.constexpr,
    rows: tl.constexpr,
    block: tl.constexpr,
) -> None:
    pixel, c = tl.program_id(0) * block + tl.arange(0, block), tl.arange(0, rows)[:, None]
    real, inside = c < classes, pixel < pixels
    at, wanted = c * pixels + pixel[None, :], real & inside[None, :]
    spread = _finite(tl.load(sigma + at, wanted, 0))
    mean = tl.zeros((rows, block), tl.float32)
    entropies, tops = tl.zeros((block,), tl.float32), tl.zeros((block,), tl.float32)
    for _t in range(passes):
        f = tl.where(real, _finite(tl.load(logits + at, wanted, 0)), float("-inf"))
        logits += classes * pixels
        p = tl.zeros((rows, block), tl.float32)
        for s in range(samples):
            sampled = f + spread * tl.load(noise + s * classes + c, real, 0)
            e = tl.exp((sampled - tl.max(sampled, 0)[None, :]) * scale)
            p += e * (1 / (tl.sum(e, 0) * samples))[None, :]
        mean += p * (1 / passes)
        entropies += _entropy(p, classes)
        tops += tl.max(p, 0)
    confidence, predictive = tl.max(mean, 0), _entropy(mean, classes)
    model = tl.where(passes > 1, predictive - entropies / passes, 0)
    tl.store(out + pixel, tl.min(tl.where(mean == confidence[None, :], c, rows), 0).to(tl.float32), inside)
    tl.store(out + pixels + pixel, _unit(confidence), inside)
    tl.store(out + 2 * pixels + pixel, _unit(predictive), inside)
    tl.store(out + 3 * pixels + pixel, _unit(model), inside)
    tl.store(out + 4 * pixels + pixel, _unit(1 - tops / passes), inside)


@triton.jit
def _finite(x: tl.tensor) -> tl.tensor:
    x = x.to(tl.float32)
    return tl.minimum(tl.maximum(tl.where(x == x, x, 0), -_HUGE), _HUGE)


@triton.jit
def _entropy(p: tl.tensor, classes: tl.constexpr) -> tl.tensor:
    return -tl.sum(p * tl.log2(tl.maximum(p, 1e-30)), 0) / tl.log2(1.0 * classes)


@triton.jit
def _unit(x: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(x, 0), 1)
