"""Fitting a temperature and thresholds to a sample of labelled predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ause_ros.metrics.histogram import COARSE, FINE, bin_numbers
from ause_ros.metrics.stretches import effective_stretches
from ause_ros.metrics.tally import RELIABILITY_BINS
from ause_ros.metrics.thresholds import MIN_STRETCHES, PrecisionCurve, highest

TEMPERATURES = 2 ** np.linspace(-2, 2, 9)  # at which a sample is segmented; the rest is interpolated
FIT_POINTS = 100_000  # are plenty for one temperature
MIN_SHARE = 0.02  # a threshold that keeps less of a class's predictions is of no use
MORE_DATA = (1.5, 2, 3, 5, 10, 20, 50, 100)  # factors that are tried for a class with too little evidence
_ADD_SCANS = f"add scans that show it, from more than {MIN_STRETCHES} places"
_TINY = 1e-7


@dataclass(frozen=True)
class Predictions:
    """Of a sample, at one temperature."""

    truth: np.ndarray
    predicted: np.ndarray
    right: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray
    weight: np.ndarray

    def ece(self) -> float:
        """The expected calibration error, with the bins that reports use."""
        level = (self.confidence * RELIABILITY_BINS).astype(int).clip(max=RELIABILITY_BINS - 1)
        gaps = np.bincount(level, self.weight * (self.right - self.confidence))
        return float(np.abs(gaps).sum() / self.weight.sum(dtype=float))


@dataclass(frozen=True)
class Sample:
    """Labelled points that the network saw. The last three are (TEMPERATURES, points)."""

    weight: np.ndarray  # how many of the scan's points it stands for
    truth: np.ndarray  # class indices, as `predicted`
    predicted: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray  # predictive

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        return cls(
            *(np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0]))
        )

    def __getitem__(self, points: np.ndarray | slice) -> "Sample":
        return Sample(*(column[..., points] for column in vars(self).values()))

    def at(self, temperature: float) -> Predictions:
        """The logit of a confidence, and the log of an entropy, are close to linear in 1 / temperature."""
        place = np.interp(-1 / temperature, -1 / TEMPERATURES, np.arange(len(TEMPERATURES)))
        below = min(int(place), len(TEMPERATURES) - 2)
        pair, mix = slice(below, below + 2), np.array([below + 1 - place, place - below], np.float32)
        confidence = expit(mix @ logit(self.confidence[pair].clip(_TINY, 1 - _TINY)))
        uncertainty = np.exp(mix @ np.log(self.uncertainty[pair].clip(_TINY**4)))
        predicted = self.predicted[round(place)]
        return Predictions(
            self.truth, predicted, predicted == self.truth, confidence, uncertainty, self.weight
        )


def choose_points(truth: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `count` labelled points of a scan, and their weights. Rare classes get more than their share."""
    sizes = np.bincount(truth, minlength=1).astype(np.float32)
    sizes[0] = 0  # unlabelled
    chances = np.minimum(count * np.sqrt(sizes) / max(np.sqrt(sizes).sum(), 1) / np.maximum(sizes, 1), 1)
    chosen = np.flatnonzero(rng.random(len(truth), np.float32) < chances.take(truth))
    return chosen, 1 / chances.take(truth[chosen])


def fit_temperature(sample: Sample) -> float:
    """The one with the least calibration error.

    The usual log loss would follow the few confident predictions whose labels are wrong.
    """
    few = sample[:: len(sample.truth) // FIT_POINTS + 1]
    best = min(TEMPERATURES, key=lambda temperature: few.at(temperature).ece())
    near = (best * 2 ** np.linspace(-0.5, 0.5, 33)).clip(TEMPERATURES[0], TEMPERATURES[-1]).round(3)
    return float(min(near, key=lambda temperature: few.at(temperature).ece()))


@dataclass(frozen=True)
class Trust:
    """What can be promised for one class. Shares and precisions are of the calibration's own scans."""

    points: int  # labelled points that were predicted as this class
    stretches: float  # how many equal stretches those are worth
    threshold: float | None = None  # None: none of the class is trusted
    share: float | None = None  # of `points`, that are trusted
    precision: float | None = None
    reason: str = ""  # why none is trusted
    more_scans: int | None = None  # about how many more scans like these it would take


def fit_threshold(found: Predictions, stretch: np.ndarray, index: int, target: float, scans: int) -> Trust:
    """The highest threshold for a class at which the lower bound of its precision reaches `target`.

    `stretch` numbers each point's stretch of the drive, which has `scans` scans in all.
    """
    own = found.predicted == index
    if not own.any():
        return Trust(0, 0, reason=f"it was never predicted: {_ADD_SCANS}")
    curve = _curve(found, own, stretch)
    kept, precision = curve.kept.sum(axis=0), curve.precision()
    evidence = round(kept[-1]), round(float(effective_stretches(curve.kept[:, -1])), 1)
    useful = kept >= MIN_SHARE * kept[-1]
    if (at := highest(useful & (curve.lower_bound() >= target))) is not None:
        return Trust(*evidence, float(curve.thresholds[at]), float(kept[at] / kept[-1]), float(precision[at]))
    best = float(precision[useful].max())
    if index not in found.truth:
        reason, more_scans = f"no point has this label: {_ADD_SCANS}", None
    elif best > target:
        reason, more_scans = _too_little(curve, useful, target, scans)
    else:
        reason, more_scans = _too_poor(best, evidence[1], scans)
    return Trust(*evidence, reason=reason, more_scans=more_scans)


def _curve(found: Predictions, own: np.ndarray, stretch: np.ndarray) -> PrecisionCurve:
    bins, column = np.unique(bin_numbers(found.uncertainty[own]) >> (FINE - COARSE), return_inverse=True)
    counts = np.zeros((2, stretch.max() + 1, len(bins)))
    np.add.at(counts, (found.right[own].astype(int), stretch[own], column), found.weight[own])
    return PrecisionCurve.of(bins, counts[1], counts[0], observed=np.bincount(column))


def _too_little(
    curve: PrecisionCurve, useful: np.ndarray, target: float, scans: int
) -> tuple[str, int | None]:
    """Why a class that reaches the target on these scans is not trusted, and how many more it needs."""
    few = effective_stretches(curve.kept[:, -1]) < MIN_STRETCHES
    cause = "it was seen in too few places" if few else "its precision varies too much between places"
    for factor in MORE_DATA:
        if (curve.lower_bound(factor)[useful] >= target).any():
            more = math.ceil((factor - 1) * scans)
            return f"too little evidence, as {cause}: it needs about {more} more scans like these", more
    return f"too little evidence, as {cause}: it needs over {MORE_DATA[-1]} times these scans", None


def _too_poor(best: float, stretches: float, scans: int) -> tuple[str, int | None]:
    """The same for a class whose precision is at `best` short of the target."""
    poor = f"even its most certain points are only {math.floor(100 * best)}% right"
    if stretches >= MIN_STRETCHES:
        return f"{poor}: it needs a better model", None
    more = math.ceil((MIN_STRETCHES / stretches - 1) * scans)
    return f"{poor}, but it was seen in few places: about {more} more scans would settle it", more
