"""The counts behind every figure. They are integers, so scans add up exactly and in any order."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.ause import AuseMeter
from ause_ros.metrics.points import ScoredPoints
from ause_ros.metrics.promise import count_trusted
from ause_ros.metrics.ranking import Ranking

BANDS = (0.0, 10.0, 20.0, 40.0)  # where each range band begins, in metres
RELIABILITY_BINS = 15
MIN_COVERAGE = 0.9  # a lower one flatters AUSE, since misses are ranked perfectly
FIXED_POINT = 2**24  # confidences are summed as whole numbers, so that order cannot matter
Packed = dict[str, np.ndarray]  # counts as (2, n): the flat places and values of those that are not zero


@dataclass
class Tally:
    """Counts over scored points. K is the number of classes plus one, for IGNORED."""

    scans: np.ndarray  # (1,)
    meters: dict[str, AuseMeter]  # by measure
    not_numbers: np.ndarray  # (measures,): NaN uncertainties
    bands: AuseMeter  # coarse, of the predictive uncertainty: K rows for each range band, end to end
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
            AuseMeter(len(BANDS) * k - 1, ignore=None).coarse(),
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
        first = _first_rows(points.xyz, len(self.confusion))
        self.bands.add_binned((first + truth) * scored, first + predicted, points.bins["predictive"])
        certain = points.uncertainty["predictive"] < threshold
        _count_confusion(self.confusion, truth, predicted * scored, certain)
        if points.confidence is not None:
            _count_reliability(self.reliability, truth, predicted, points.confidence)
        count_trusted(self.trusted, points)
        self.scans += 1

    def coverage(self, has_confidence: bool) -> float | None:
        """The share of the labelled points that have a prediction, with a confidence above 0 if any."""
        labelled = self.confusion[1:].sum()
        seen = self.reliability[..., 0].sum() if has_confidence else self.confusion[1:, 1:].sum()
        return float(seen / labelled) if labelled else None

    def band_rankings(self) -> list[list[Ranking]]:
        """For each range band, the ranking of each class."""
        rankings, k = self.bands.rankings(), len(self.confusion)
        return [rankings[band * k : (band + 1) * k - 1] for band in range(len(BANDS))]

    def coarse(self) -> "Tally":
        """A copy with coarse bins throughout, as the recent window uses."""
        return Tally(
            self.scans.copy(),
            {measure: meter.coarse() for measure, meter in self.meters.items()},
            self.not_numbers.copy(),
            self.bands.coarse(),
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
            "bands": [self.bands.counts],
            "confusion": [self.confusion],
            "reliability": [self.reliability],
            "trusted": [self.trusted],
        }


@compiled
def _first_rows(xyz: np.ndarray, rows_a_band: int) -> np.ndarray:
    """The row at which each point's range band begins."""
    rows = np.empty(xyz.shape[1], np.uint16)
    for i in range(len(rows)):
        square = xyz[0, i] ** 2 + xyz[1, i] ** 2 + xyz[2, i] ** 2
        band = (square >= BANDS[1] ** 2) + (square >= BANDS[2] ** 2) + (square >= BANDS[3] ** 2)
        rows[i] = band * rows_a_band
    return rows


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
