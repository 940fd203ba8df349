"""All that the metrics need to know of any number of scans: whole numbers that add."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.histogram import COARSE, FINE, bin_numbers, coarsened, count, empty_counts
from ause_ros.metrics.points import ScoredPoints

BANDS = (0.0, 10.0, 20.0, 40.0)  # where each range band begins, in metres
RELIABILITY_BINS = 15
FIXED_POINT = 2**24  # confidences are summed as whole numbers, so that order cannot matter


@dataclass
class Tally:
    """K is the number of classes, with IGNORED as the first."""

    scans: np.ndarray  # (1,)
    ranks: np.ndarray  # (measures, K, bins, 2)
    not_numbers: np.ndarray  # (measures,): NaN uncertainties
    bands: np.ndarray  # (BANDS, K, coarse bins, 2), of the predictive uncertainty
    confusion: np.ndarray  # (K, K, 2): truth, prediction, certain
    reliability: np.ndarray  # (K, RELIABILITY_BINS, 3): by prediction; points, right, confidence

    @classmethod
    def empty(cls, classes: int, measures: int) -> "Tally":
        k = classes + 1
        return cls(
            np.zeros(1, np.int64),
            empty_counts(measures, k),
            np.zeros(measures, np.int64),
            empty_counts(len(BANDS), k, bits=COARSE),
            np.zeros((k, k, 2), np.int64),
            np.zeros((k, RELIABILITY_BINS, 3), np.int64),
        )

    def add(self, points: ScoredPoints, threshold: float) -> None:
        """`threshold` parts certain from uncertain."""
        truth, scored = points.truth, points.truth != IGNORED
        predicted = points.predicted * scored  # such points end up right about IGNORED, unread
        for m, values in enumerate(points.uncertainty.values()):
            bins = bin_numbers(values)
            count(self.ranks[m], truth, predicted, bins)
            self.not_numbers[m] += np.count_nonzero(np.isnan(values) & scored)
            if m == 0:
                first = _first_rows(points.xyz, len(self.confusion))
                rows = self.bands.reshape(-1, *self.bands.shape[2:])
                count(rows, first + truth, first + predicted, bins >> (FINE - COARSE))
                _count_confusion(self.confusion, truth, predicted, values < threshold)
        if points.confidence is not None:
            _count_reliability(self.reliability, truth, predicted, points.confidence)
        self.scans += 1

    def coarse(self) -> "Tally":
        """A copy with the bins of a window."""
        binned = "ranks", "bands"
        return Tally(**{name: coarsened(x) if name in binned else x.copy() for name, x in vars(self).items()})

    def packed(self) -> dict[str, np.ndarray]:
        """Each array as (2, n): the places and values of its counts, most of which are zero."""
        places = {name: np.flatnonzero(counts != 0) for name, counts in vars(self).items()}
        return {name: np.stack([at, getattr(self, name).take(at)]) for name, at in places.items()}

    def add_packed(self, packed: dict[str, np.ndarray], sign: int = 1) -> None:
        for name, (at, values) in packed.items():
            getattr(self, name).reshape(-1)[at] += sign * values


@compiled
def _first_rows(xyz: np.ndarray, classes: int) -> np.ndarray:
    """Where each point's range band begins, when the bands' classes stand end to end."""
    rows = np.empty(xyz.shape[1], np.uint16)
    for i in range(len(rows)):
        square = xyz[0, i] ** 2 + xyz[1, i] ** 2 + xyz[2, i] ** 2
        band = (square >= BANDS[1] ** 2) + (square >= BANDS[2] ** 2) + (square >= BANDS[3] ** 2)
        rows[i] = band * classes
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
