"""The counts behind every figure. They are integers, so scans add up exactly and in any order."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.ause import AuseMeter
from ause_ros.metrics.points import ScoredPoints
from ause_ros.metrics.promise import count_trusted

BANDS = (0.0, 10.0, 20.0, 40.0)  # where each range band begins, in metres
RELIABILITY_BINS = 15
FIXED_POINT = 2**24  # confidences are summed as whole numbers, so that order cannot matter
Packed = dict[str, np.ndarray]  # counts as (2, n): the flat places and values of those that are not zero


@dataclass
class Tally:
    """Counts over scored points. K is the number of classes plus one, for IGNORED."""

    scans: np.ndarray  # (1,)
    meters: dict[str, AuseMeter]  # by measure
    not_numbers: np.ndarray  # (measures,): NaN uncertainties
    bands: list[AuseMeter]  # coarse, of the predictive uncertainty
    confusion: np.ndarray  # (K, K, 2): truth, prediction, whether certain
    reliability: np.ndarray  # (K, RELIABILITY_BINS, 3): by prediction; points, right, confidence
    trusted: np.ndarray  # (K, 3): by prediction; points, trusted, trusted and right

    @classmethod
    def empty(cls, classes: int, measures: tuple[str, ...]) -> "Tally":
        k = classes + 1
        return cls(
            np.zeros(1, np.int64),
            {measure: AuseMeter(classes, ignore=None) for measure in measures},
            np.zeros(len(measures), np.int64),
            [AuseMeter(classes, ignore=None).coarse() for _ in BANDS],
            np.zeros((k, k, 2), np.int64),
            np.zeros((k, RELIABILITY_BINS, 3), np.int64),
            np.zeros((k, 3), np.int64),
        )

    def add(self, points: ScoredPoints, threshold: float) -> None:
        """Add one scan. A point is certain if its predictive uncertainty is under `threshold`."""
        truth, predicted, scored = points.truth, points.predicted, points.truth != IGNORED
        for m, (measure, meter) in enumerate(self.meters.items()):
            meter.add_binned(truth, predicted, points.bins[measure])
            self.not_numbers[m] += np.count_nonzero(np.isnan(points.uncertainty[measure]) & scored)
        bands = _range_bands(points.xyz)
        for band, meter in enumerate(self.bands):
            meter.add_binned(truth * (bands == band), predicted, points.bins["predictive"])
        certain = points.uncertainty["predictive"] < threshold
        _count_confusion(self.confusion, truth, predicted * scored, certain)
        if points.confidence is not None:
            _count_reliability(self.reliability, truth, predicted, points.confidence)
        count_trusted(self.trusted, points)
        self.scans += 1

    def coarse(self) -> "Tally":
        """A copy with coarse bins throughout, as the recent window uses."""
        return Tally(
            self.scans.copy(),
            {measure: meter.coarse() for measure, meter in self.meters.items()},
            self.not_numbers.copy(),
            [meter.coarse() for meter in self.bands],
            self.confusion.copy(),
            self.reliability.copy(),
            self.trusted.copy(),
        )

    def packed(self) -> Packed:
        """All counts, in little memory. The arrays of one group are numbered end to end."""
        packed = {}
        for name, arrays in self._groups().items():
            parts = []
            for number, counts in enumerate(arrays):
                places = np.flatnonzero(counts != 0)
                parts.append(np.stack([places + number * counts.size, counts.take(places)]))
            packed[name] = np.hstack(parts)
        return packed

    def add_packed(self, packed: Packed, sign: int = 1) -> None:
        """Add the counts of another tally, or subtract them with a `sign` of -1."""
        groups = self._groups()
        for name, (places, values) in packed.items():
            for number, counts in enumerate(groups[name]):
                own = places // counts.size == number
                counts.reshape(-1)[places[own] % counts.size] += sign * values[own]

    def _groups(self) -> dict[str, list[np.ndarray]]:
        return {
            "scans": [self.scans],
            "ranks": [meter.counts for meter in self.meters.values()],
            "not_numbers": [self.not_numbers],
            "bands": [meter.counts for meter in self.bands],
            "confusion": [self.confusion],
            "reliability": [self.reliability],
            "trusted": [self.trusted],
        }


@compiled
def _range_bands(xyz: np.ndarray) -> np.ndarray:
    bands = np.empty(xyz.shape[1], np.uint8)
    for i in range(len(bands)):
        square = xyz[0, i] ** 2 + xyz[1, i] ** 2 + xyz[2, i] ** 2
        bands[i] = (square >= BANDS[1] ** 2) + (square >= BANDS[2] ** 2) + (square >= BANDS[3] ** 2)
    return bands


@compiled
def _count_confusion(
    confusion: np.ndarray, truth: np.ndarray, predicted: np.ndarray, certain: np.ndarray
) -> None:
    for i in range(len(truth)):
        confusion[truth[i], predicted[i], np.uint8(certain[i])] += 1


@compiled
def _count_reliability(
    reliability: np.ndarray, truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray
) -> None:
    for i in range(len(truth)):
        if truth[i] != IGNORED and confidence[i] > 0:  # unseen points, and NaN, stay out
            level = np.uint8(min(confidence[i] * RELIABILITY_BINS, RELIABILITY_BINS - 1))
            reliability[predicted[i], level, 0] += 1
            reliability[predicted[i], level, 1] += truth[i] == predicted[i]
            reliability[predicted[i], level, 2] += np.int64(confidence[i] * FIXED_POINT)
