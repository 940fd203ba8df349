"""`uncertainty.summarise` for the CPU, 16 pixels at a time and without leaving the L1 cache.

softmax(f_t + σε_s) = A_t·E_s / Σ_c A_t·E_s, with A = exp(f) and E = exp(σε). So a pixel needs
(T + S)·C exponentials, not T·S·C. Logits are in bits here, since exp2 and log2 are the cheapest.

A pixel whose Σ_c A_t·E_s underflows, which takes a huge σ, gets confidence NaN. The caller hands
those to the definition.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.segmentation.backends.lanes import (
    LANES,
    exp2,
    highest,
    larger,
    load,
    log2,
    spread,
    store,
    total,
)

BITS = 1 / math.log(2)
SMALLEST_SUM = 2.0**-32  # below it, the floor under exp2 would show in the result
ONE = (0,)  # the shape of a single row

inlined = numba.njit(inline="always")


class MaskedHead(NamedTuple):
    """A linear head and its masks. Each weight matrix is (F + 1, C), with the bias last.

    A pass is the pass with nothing dropped, less its few dropped channels: a fifth of the work.
    """

    logits: np.ndarray  # in bits, and scaled by 1 / (1 - rate)
    sigma: np.ndarray  # in bits, before softplus
    dropped: np.ndarray  # the dropped channels of every pass, end to end
    starts: np.ndarray  # (T + 1,): where each pass begins in `dropped`


@compiled
def summarise_features(
    features: np.ndarray,
    pixels: np.ndarray,
    head: MaskedHead,
    noise: np.ndarray,
    classes: tuple[int, ...],
    out: np.ndarray,
    start: int,
) -> None:
    """Fill `out[:, start:]` from (H·W, F) features: float32, or bfloat16 seen as uint16."""
    channels, passes = features.shape[1], len(head.starts) - 1
    block, scratch = _rows(channels, 1), _scratch(len(noise), len(classes))
    undropped = _rows(1, len(classes))
    for first in range(0, len(pixels), LANES):
        _gather(features, pixels, first, block)
        store(undropped, 0, _affine(head.logits, block, classes))
        raw = _affine(head.sigma, block, classes)
        sigma = larger(raw, 0) + log2(1 + exp2(0 - larger(raw, 0 - raw)))  # softplus
        _begin(sigma, noise, scratch)
        for t in range(passes):
            f = load(undropped, 0, classes)
            for k in range(head.starts[t], head.starts[t + 1]):
                channel = head.dropped[k]
                f = f - spread(head.logits, channel, classes) * load(block, channel, ONE)
            _add_pass(f, scratch)
        _finish(scratch, passes, classes, pixels, first, out, start)


@compiled
def summarise_logits(
    logits: np.ndarray,
    sigma: np.ndarray,
    scale: float,
    pixels: np.ndarray,
    noise: np.ndarray,
    classes: tuple[int, ...],
    out: np.ndarray,
    start: int,
) -> None:
    """Fill `out[:, start:]` from (T, H·W, C) logits and (H·W, C) σ of any network."""
    block, scratch = _rows(len(classes), 1), _scratch(len(noise), len(classes))
    for first in range(0, len(pixels), LANES):
        _gather(sigma, pixels, first, block)
        _begin(load(block, 0, classes) * BITS, noise, scratch)
        for t in range(len(logits)):
            _gather(logits[t], pixels, first, block)
            _add_pass(load(block, 0, classes) * (BITS * scale), scratch)
        _finish(scratch, len(logits), classes, pixels, first, out, start)


@compiled
def _rows(entries: int, rows: int) -> np.ndarray:
    """Zeros of (entries, rows, LANES), each row on a cache line of its own."""
    memory = np.zeros((entries * rows + 1) * LANES, np.float32)
    skip = (64 - np.int64(memory.ctypes.data) % 64) % 64 // 4
    return memory[skip : skip + entries * rows * LANES].reshape(entries, rows, LANES)


@compiled
def _scratch(samples: int, classes: int) -> tuple[np.ndarray, ...]:
    """E_s; 1 / Σ_c A·E_s; Σ_t p_t; and per pixel Σ_t -H(p_t), Σ_t max p_t and the largest inverse."""
    return _rows(samples, classes), _rows(samples, 1), _rows(1, classes), _rows(4, 1)


@compiled
def _gather(values: np.ndarray, pixels: np.ndarray, first: int, block: np.ndarray) -> None:
    """Turn 16 pixels' rows into lanes. The last pixel fills a short block."""
    bits = block.view(np.uint32)
    for lane in range(LANES):
        pixel = np.uint64(pixels[min(first + lane, len(pixels) - 1)])
        for channel in range(values.shape[1]):
            if values.itemsize == 2:
                bits[channel, 0, lane] = np.uint32(values[pixel, channel]) << 16
            else:
                block[channel, 0, lane] = values[pixel, channel]


@inlined
def _affine(weights: np.ndarray, block: np.ndarray, classes: tuple[int, ...]) -> Any:
    result = spread(weights, len(block), classes)
    for channel in range(len(block)):
        result = result + spread(weights, channel, classes) * load(block, channel, ONE)
    return result


@inlined
def _begin(sigma: Any, noise: np.ndarray, scratch: tuple[np.ndarray, ...]) -> None:
    factors, _, p_sum, sums = scratch
    for s in range(len(noise)):
        offset = sigma * spread(noise, s, sigma)
        store(factors, s, exp2(offset - highest(offset)))
    p_sum.fill(0)
    sums.fill(0)


@inlined
def _add_pass(f: Any, scratch: tuple[np.ndarray, ...]) -> None:
    factors, inverses, p_sum, sums = scratch
    a, largest = exp2(f - highest(f)), load(sums, 2, ONE)
    for s in range(len(factors)):
        inverse = (1 / len(factors)) / total(a * load(factors, s, a))
        store(inverses, s, inverse)
        largest = larger(largest, inverse)
    weight = load(factors, 0, a) * load(inverses, 0, ONE)
    for s in range(1, len(factors)):
        weight = weight + load(factors, s, a) * load(inverses, s, ONE)
    p = a * weight
    store(p_sum, 0, load(p_sum, 0, p) + p)
    store(sums, 0, load(sums, 0, ONE) + total(p * log2(p)))
    store(sums, 1, load(sums, 1, ONE) + highest(p))
    store(sums, 2, largest)


@inlined
def _finish(
    scratch: tuple[np.ndarray, ...],
    passes: int,
    classes: tuple[int, ...],
    pixels: np.ndarray,
    first: int,
    out: np.ndarray,
    start: int,
) -> None:
    factors, _, p_sum, sums = scratch
    mean = load(p_sum, 0, classes) * (1 / passes)
    store(sums, 3, total(mean * log2(mean)))
    per_bit = 1 / np.log2(len(classes))
    for lane in range(min(LANES, len(pixels) - first)):
        index, best = 0, p_sum[0, 0, lane]
        for c in range(1, len(classes)):
            index = c if p_sum[0, c, lane] > best else index
            best = max(best, p_sum[0, c, lane])
        entropy = -sums[3, 0, lane]
        safe = sums[2, 0, lane] * len(factors) < 1 / SMALLEST_SUM
        pixel = start + first + lane
        out[0, pixel] = index
        out[1, pixel] = _unit(best / passes) if safe else np.nan
        out[2, pixel] = _unit(entropy * per_bit)
        out[3, pixel] = _unit((entropy + sums[0, 0, lane] / passes) * per_bit) if passes > 1 else 0
        out[4, pixel] = _unit(1 - sums[1, 0, lane] / passes)


@inlined
def _unit(x: float) -> float:
    return min(x, 1.0) if x > 0 else 0.0
