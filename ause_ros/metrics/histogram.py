"""Uncertainty bins, cut from the bits of a float32 so that tiny values stay apart.

An octave has 2^bits bins. Positive values are resolved from 2^-72 to 2^24 and negative ones from
-2^-16 to -2^16; the rest share the bin at their end. NaN shares the last, most uncertain, bin.
"""

import math
import mmap
from functools import cache

import numpy as np

from ause_ros.core.jit import compiled

FINE, COARSE = 8, 6  # mantissa bits: for totals; for windows and range bands
OCTAVES, _NEGATIVE_OCTAVES = 128, 32
_SHIFT = 23 - FINE
_ZERO = _NEGATIVE_OCTAVES << FINE
_LAST = (OCTAVES << FINE) - 1
_POSITIVE_FLOOR, _NEGATIVE_FLOOR = (127 - 72) << FINE, (127 - 16) << FINE
RIGHT, WRONG = 0, 1


def empty_counts(*leading: int, bits: int = FINE) -> np.ndarray:
    """Zeros of (..., bins, 2): the right and the wrong points in each bin.

    Most bins stay empty, and mmap's pages take no memory until they are written. `np.zeros` would ask
    for huge pages, of which one write fills 2 MB.
    """
    shape = *leading, OCTAVES << bits, 2
    return np.ndarray(shape, np.int64, mmap.mmap(-1, 8 * math.prod(shape), access=mmap.ACCESS_COPY))


@compiled
def bin_numbers(uncertainty: np.ndarray) -> np.ndarray:
    """The fine bin of each value of a contiguous float32 array."""
    bits, numbers = uncertainty.view(np.int32), np.empty(len(uncertainty), np.uint16)
    for i in range(len(bits)):
        size = (bits[i] & 0x7FFFFFFF) >> _SHIFT
        above = min(_ZERO + max(size - _POSITIVE_FLOOR, 0), _LAST)
        below = max(_ZERO - 1 - max(size - _NEGATIVE_FLOOR, 0), 0)
        numbers[i] = below if uncertainty[i] < 0 else above
    return numbers


@cache
def bin_values(bins: int) -> np.ndarray:
    """The value in the middle of each bin, fine or coarse."""
    step = (_LAST + 1) // bins
    middle = (np.arange(bins) + 0.5) * step - _ZERO
    size = np.where(middle < 0, _NEGATIVE_FLOOR - middle, _POSITIVE_FLOOR + middle)
    return np.sign(middle) * (size * 2**_SHIFT).astype(np.uint32).view(np.float32)


@compiled
def count(counts: np.ndarray, truth: np.ndarray, predicted: np.ndarray, bins: np.ndarray) -> None:
    """Add points, by their fine bins, to fine or coarse (rows, bins, 2) counts.

    A wrong point counts in the rows of both its classes. Points whose truth is row 0 are dropped.
    """
    shift = 0 if counts.shape[1] > OCTAVES << COARSE else FINE - COARSE
    for i in range(len(bins)):
        if truth[i] == 0:
            continue
        if truth[i] == predicted[i]:
            counts[truth[i], bins[i] >> shift, RIGHT] += 1
        else:
            counts[truth[i], bins[i] >> shift, WRONG] += 1
            counts[predicted[i], bins[i] >> shift, WRONG] += 1


def coarsened(counts: np.ndarray) -> np.ndarray:
    """A copy of `counts` in coarse bins."""
    merged = empty_counts(*counts.shape[:-2], bits=COARSE)
    _merge_bins(counts.reshape(-1, 2), merged.reshape(-1, 2))
    return merged


@compiled
def _merge_bins(fine: np.ndarray, coarse: np.ndarray) -> None:
    step = len(fine) // len(coarse)
    for i in range(len(coarse)):
        for j in range(i * step, (i + 1) * step):
            if fine[j, RIGHT] | fine[j, WRONG]:
                coarse[i, RIGHT] += fine[j, RIGHT]
                coarse[i, WRONG] += fine[j, WRONG]
