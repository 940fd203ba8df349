"""`uncertainty.summarise` for LANES pixels at a time. A vector holds one class of those pixels.

Logits are in bits, since exp2 and log2 are the cheapest. With A_t = 2^f_t and D_s = 2^(σε_s),

    softmax(f_t + σε_s) = A_t·D_s / Σ_c A_t·D_s,

so a pixel needs (T + S)·C exponentials, and not T·S·C. Each class's mean of D over s is moved into A.

Most classes are so unlikely, or have so small a σ, that their noise hardly moves any probability. Unless
results must be exact, those classes are *quiet*: they take D = 1, and so need no work for each logit sample
and no logarithm. They still have their own logit in every pass. The other classes are *noisy*.

A pixel whose sums leave float32's range, which takes a huge σ, gets confidence NaN.
"""

import math
import operator
from collections.abc import Iterator

import numpy as np

from ause_ros.segmentation.backends.cpu.functions import (
    FLOOR,
    absolute,
    any_lane,
    dot,
    exp2,
    exp2_both_ways,
    highest,
    larger,
    larger_positive,
    log2,
    reciprocals,
    smaller,
    total,
)
from ause_ros.segmentation.backends.cpu.simd import (
    INTEGER,
    LANES,
    REGISTERS,
    Pointer,
    Table,
    Value,
    integer,
    loop,
    vector,
    where,
)
from ause_ros.segmentation.uncertainty import SamplingConfig

# A class is quiet if, in all LANES pixels, its largest |σε| in bits times its largest odds against a pass's
# top class stay below this. Errors are then of second order: docs/performance.md has their size.
QUIET = 0.25
SAFE_RANGE = 2.0**32  # of sums; beyond it, the limits on exp2's argument would show in the result


def groups(classes: int) -> Iterator[range]:
    """The classes in equal groups, each small enough to be summed in registers."""
    size = math.ceil(classes / math.ceil(classes / (REGISTERS * 5 // 8)))
    return (range(classes)[first : first + size] for first in range(0, classes, size))


def noise_table(sampling: SamplingConfig, classes: int) -> np.ndarray:
    """(C, S // 2 + 1): one ε of each antithetic pair, and the largest |ε|, divided by the temperature."""
    noise = sampling.noise(classes).T / np.float32(sampling.temperature)
    return np.ascontiguousarray(
        np.column_stack([noise[:, : sampling.samples // 2], np.abs(noise).max(axis=1)])
    )


def scratch_size(passes: int, samples: int, classes: int) -> int:
    """The floats that a `Reduction` needs."""
    return LANES * (classes * (6 + samples) + passes * (classes + samples + 4))


class Reduction:
    """Call `set_noise`, then `set_logits` for every class of every pass, and then `summary`."""

    def __init__(self, scratch: Pointer, passes: Value, samples: int, classes: int, exact: bool) -> None:
        self._passes, self._samples, self._classes, self._exact = passes, samples, classes, exact
        by_class = Table(scratch, classes)
        self.shift = by_class.row(0)  # log2 of the mean of D: to be added to the logits
        self._reach = by_class.row(1)  # the largest |σε|
        self._peak = by_class.row(2)  # the highest that any pass lifts the class, relative to its top class
        self._mean = by_class.row(3)  # Σ_t p
        self._noisy, self._quiet = (by_class.row(n).start.items_as(INTEGER) for n in (4, 5))  # class numbers
        self._factors = Table(by_class.row(6).start, samples)  # D, by class and sample
        # A pass's row: f and later A by class, 1 / (S·Σ_c A·D) by sample, and then the four columns below.
        self._by_pass = Table(self._factors.row(classes).start, classes + samples + 4)
        self._top, self._scale, self._mass, self._weighted = range(classes + samples, classes + samples + 4)

    def set_noise(self, sigma: Table, noise: Pointer) -> None:
        """From σ in bits, and `noise_table`'s array."""
        pairs = self._samples // 2
        for c in loop(self._classes):
            spread, epsilon, factors = sigma[c], noise.at(c * (pairs + 1)), self._factors.row(c)
            self._reach[c] = absolute(spread) * epsilon.broadcast(pairs)
            for s in loop(pairs):
                factors[s], factors[s + pairs] = exp2_both_ways(spread * epsilon.broadcast(s))
        for c in loop(self._classes):
            factors = self._factors.row(c)
            powers = [factors[s] for s in range(2 * pairs)] + [vector(1)] * (self._samples % 2)
            self.shift[c] = mean = total(powers) * (1 / self._samples)
            inverse = 1 / mean
            for s, power in enumerate(powers):
                factors[s] = larger(power * inverse, 2**FLOOR)
        for c in loop(self._classes):
            self.shift[c] = log2(self.shift[c])

    def set_logits(self, t: Value, classes: range, logits: list[Value]) -> None:
        """They include `shift`. Groups of classes come in order."""
        row = self._by_pass.row(t)
        for c, logit in zip(classes, logits, strict=True):
            row[c] = logit
        row[self._top] = highest(logits if classes.start == 0 else [*logits, row[self._top]])

    def summary(self) -> list[Value]:
        """QUANTITIES."""
        noisy, quiet = self._sort_classes()
        self._exponentiate(noisy, quiet)
        self._invert_sums(noisy)
        negentropy, largest_scale = self._add_quiet()
        negentropy += self._add_noisy(noisy)
        tops = [vector(0)]
        for t in loop(self._passes, tops):
            tops[0] += self._by_pass.row(t)[self._top]
        per_pass, per_bit = 1 / self._passes.as_vector(), 1 / math.log2(max(self._classes, 2))
        winner, confidence, entropy = self._of_mean(per_pass)
        information = where(self._passes > 1, (entropy + negentropy * per_pass) * per_bit, 0)
        values = confidence, entropy * per_bit, information, 1 - tops[0] * per_pass
        confidence, *uncertainties = (smaller(larger(x, 0), 1) for x in values)
        in_range = [self._reach[c] < -FLOOR for c in range(self._classes)]
        safe = total([largest_scale < SAFE_RANGE, *in_range], operator.and_)
        return [winner, where(safe, confidence, math.nan), *uncertainties]

    def _sort_classes(self) -> tuple[Value, Value]:
        """List the noisy and the quiet classes, and count them."""
        for group in groups(self._classes):
            peaks = [vector(FLOOR)] * len(group)
            for t in loop(self._passes, peaks):
                row = self._by_pass.row(t)
                top = row[self._top]
                peaks[:] = [larger(row[c] - top, peak) for c, peak in zip(group, peaks, strict=True)]
            for c, peak in zip(group, peaks, strict=True):
                self._peak[c] = peak
        # A sample that suppresses a pass's top class lifts the others: by 4^shift on average, at most.
        gain = [vector(0)]
        for c in loop(self._classes, gain):
            gain[0] = larger(gain[0], where(self._peak[c] >= 0, self.shift[c] * 2, 0))
        counts = [integer(0), integer(0)]
        for c in loop(self._classes, counts):
            moved = exp2(smaller(self._peak[c] + gain[0], 0), rough=True) * self._reach[c]
            noisy = any_lane(moved > (0 if self._exact else QUIET))
            self._noisy[counts[0]] = self._quiet[counts[1]] = c
            counts[:] = counts[0] + where(noisy, integer(1), 0), counts[1] + where(noisy, integer(0), 1)
        return counts[0], counts[1]

    def _exponentiate(self, noisy: Value, quiet: Value) -> None:
        """Turn f into A. Of the quiet classes, put Σ A in `mass`, Σ A·f in `weighted`, and max A in `top`."""
        for t in loop(self._passes):
            row = self._by_pass.row(t)
            top, sums = row[self._top], [vector(0)] * 3
            for k in loop(noisy):
                c = self._noisy[k]
                row[c] = exp2(larger(row[c] - top, FLOOR))
            for k in loop(quiet, sums):
                c = self._quiet[k]
                logit = larger(row[c] - top, FLOOR)
                row[c] = power = exp2(logit, rough=not self._exact)
                sums[:] = sums[0] + power, sums[1] + power * logit, larger(sums[2], power)
            row[self._mass], row[self._weighted], row[self._top] = sums

    def _invert_sums(self, noisy: Value) -> None:
        """1 / (S·Σ_c A·D) for each sample, and their sum in `scale`: a quiet class has p = A·scale."""
        for t in loop(where(noisy < 1, self._passes, 0)):  # then all samples are alike
            row = self._by_pass.row(t)
            row[self._scale] = 1 / row[self._mass]
        for t in loop(where(noisy > 0, self._passes, 0)):
            row = self._by_pass.row(t)
            sums = [row[self._mass]] * self._samples
            for k in loop(noisy, sums):
                c = self._noisy[k]
                power, factors = row[c], self._factors.row(c)
                sums[:] = [x + power * factors[s] for s, x in enumerate(sums)]
            inverses = reciprocals(sums, 1 / self._samples)
            for s, inverse in enumerate(inverses):
                row[self._classes + s] = inverse
            row[self._scale] = total(inverses)

    def _add_quiet(self) -> list[Value]:
        """Set `mean` as if every class were quiet. Returns Σ p·log2 p of the quiet, and the largest scale."""
        for group in groups(self._classes):
            sums = [vector(0)] * len(group)
            for t in loop(self._passes, sums):
                row = self._by_pass.row(t)
                scale = row[self._scale]
                sums[:] = [x + row[c] * scale for x, c in zip(sums, group, strict=True)]
            for c, x in zip(group, sums, strict=True):
                self._mean[c] = x
        state = [vector(0), vector(0)]
        for t in loop(self._passes, state):
            row = self._by_pass.row(t)
            scale = row[self._scale]
            row[self._top] *= scale
            state[:] = (
                state[0] + scale * (row[self._weighted] + row[self._mass] * log2(scale)),
                larger(state[1], scale),
            )
        return state

    def _add_noisy(self, noisy: Value) -> Value:
        """Set the noisy classes' `mean`, and raise each pass's `top`. Returns their Σ p·log2 p."""
        negentropy = [vector(0)]
        for k in loop(noisy, negentropy):
            c, mean = self._noisy[k], [vector(0)]
            factors = [self._factors.row(c)[s] for s in range(self._samples)]
            for t in loop(self._passes, mean):
                row = self._by_pass.row(t)
                row[c] = p = row[c] * dot(factors, [row[self._classes + s] for s in range(self._samples)])
                row[self._top] = larger_positive(row[self._top], p)
                mean[0] += p
            self._mean[c], own = mean[0], [vector(0)]
            for t in loop(self._passes, own):
                p = self._by_pass.row(t)[c]
                own[0] += p * log2(p)
            negentropy[0] += own[0]
        return negentropy[0]

    def _of_mean(self, per_pass: Value) -> list[Value]:
        """The most likely class of the mean prediction, its probability, and the entropy in bits."""
        state = [vector(0)] * 3
        for c in loop(self._classes, state):
            (winner, top, entropy), p = state, self._mean[c] * per_pass
            state[:] = where(p > top, c.as_vector(), winner), larger(p, top), entropy - p * log2(p)
        return state
