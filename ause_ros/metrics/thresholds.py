"""The uncertainty under which a class's predictions reach a precision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from ause_ros.metrics.histogram import COARSE, OCTAVES, bin_values
from ause_ros.metrics.stretches import (
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    TRUE_POSITIVE,
    StretchCounts,
    effective_stretches,
)

PRECISIONS = (0.9, 0.95, 0.99)  # those that a report gives
CONFIDENCE = 0.95  # of the lower bound, one-sided
MIN_STRETCHES = 3  # a class that is seen in fewer has no bound
# However alike its stretches were, each counts as no more independent points than this.
# Otherwise a few stretches without an error would prove any precision.
MAX_POINTS_PER_STRETCH = 50


@dataclass(frozen=True)
class PrecisionCurve:
    """The predictions of one class whose uncertainty is at most each of some rising thresholds."""

    thresholds: np.ndarray  # (B,)
    kept: np.ndarray  # (stretches, B) points
    right: np.ndarray  # (stretches, B): those of them that are right
    observed: np.ndarray  # (B,) points behind `kept`: fewer where it comes from a weighted sample

    @classmethod
    def of(
        cls, bins: np.ndarray, right: np.ndarray, wrong: np.ndarray, observed: np.ndarray | None = None
    ) -> "PrecisionCurve":
        """From the (stretches, B) right and wrong predictions in each of the rising coarse `bins`."""
        observed = (right + wrong).sum(axis=0) if observed is None else observed
        # No threshold admits the last bin, which holds NaN.
        used = (observed > 0) & (bins < (OCTAVES << COARSE) - 1)
        right, wrong = right[:, used].cumsum(axis=1), wrong[:, used].cumsum(axis=1)
        return cls(_highest_values(bins[used]), right + wrong, right, observed[used].cumsum())

    def precision(self) -> np.ndarray:
        return self.right.sum(axis=0) / self.kept.sum(axis=0)

    def lower_bound(self, more: float = 1) -> np.ndarray:
        """The precision that is reached with `CONFIDENCE`, on data like these stretches.

        This is Korn and Graubard's bound for a proportion in clustered data: Clopper and Pearson's, for
        as many independent points as would vary as much as the stretches do. With `more`, it is the
        bound to expect from that many times the stretches.
        """
        precision, kept = self.precision(), self.kept.sum(axis=0)
        stretches = effective_stretches(self.kept)
        rest = np.where(kept > self.kept, kept - self.kept, np.inf)
        shifts = (self.right - precision * self.kept) / rest  # of the precision, if a stretch is left out
        variance = (shifts**2).sum(axis=0)  # the jackknife's
        varying = np.divide(precision * (1 - precision), variance, out=kept * 1.0, where=variance > 0)
        points = more * np.minimum.reduce([varying, self.observed, MAX_POINTS_PER_STRETCH * stretches])
        points *= (ndtri(CONFIDENCE) / stdtrit(np.maximum(more * stretches - 1, 1), CONFIDENCE)) ** 2
        bound = betaincinv(precision * points, (1 - precision) * points + 1, 1 - CONFIDENCE)
        return np.where(more * stretches >= MIN_STRETCHES, np.nan_to_num(bound), 0)


def highest(reached: np.ndarray) -> int | None:
    """The position of the highest threshold at which a precision is `reached`."""
    return int(np.flatnonzero(reached)[-1]) if reached.any() else None


@dataclass(frozen=True)
class Threshold:
    """Keep the predictions whose predictive uncertainty is at most `threshold`.

    That one reaches the precision on the scans at hand. `safe_threshold` is for other scans like them:
    there the lower bound reaches it. It is None where the bound never does.
    """

    threshold: float
    precision: float
    recall: float
    safe_threshold: float | None
    safe_recall: float | None


def precision_thresholds(stretches: StretchCounts, index: int) -> dict[str, Threshold | None]:
    """For a class, by each of `PRECISIONS`. None where no threshold reaches it."""
    bins, counts = stretches.of_class(index, "predictive")
    curve = PrecisionCurve.of(bins, counts[..., TRUE_POSITIVE], counts[..., FALSE_POSITIVE])
    precision, bound = curve.precision(), curve.lower_bound()
    recall = curve.right.sum(axis=0) / max(counts[..., [TRUE_POSITIVE, FALSE_NEGATIVE]].sum(), 1)

    def threshold(target: float) -> Threshold | None:
        at, safe = highest(precision >= target), highest(bound >= target)
        if at is None:
            return None
        measured = float(curve.thresholds[at]), float(precision[at]), float(recall[at])
        if safe is None:
            return Threshold(*measured, None, None)
        return Threshold(*measured, float(curve.thresholds[safe]), float(recall[safe]))

    return {str(target): threshold(target) for target in PRECISIONS}


def _highest_values(bins: np.ndarray) -> np.ndarray:
    """The highest float32 in each coarse bin."""
    middle = bin_values(OCTAVES << COARSE)[bins].astype(np.float32)
    half = 1 << (22 - COARSE)  # of a bin, in steps of a float32
    return (middle.view(np.int32) + np.where(middle < 0, -half, half - 1).astype(np.int32)).view(np.float32)
