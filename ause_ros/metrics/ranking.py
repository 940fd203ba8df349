"""Points ordered from certain to uncertain, and the curves and areas that follow from that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from ause_ros.metrics.histogram import RIGHT, WRONG, bin_values


@dataclass(frozen=True)
class Ranking:
    """Groups of tied points, the most certain first. Within a group the order is random."""

    right: np.ndarray  # the right points in each group
    size: np.ndarray  # all points in each group
    uncertainty: np.ndarray  # of each group

    @classmethod
    def of(cls, counts: np.ndarray) -> "Ranking":
        """From one class's (bins, 2) counts."""
        size = counts[:, RIGHT] + counts[:, WRONG]
        used = np.flatnonzero(size != 0)
        return cls(counts[used, RIGHT], size[used], bin_values(len(counts))[used])

    @property
    def points(self) -> int:
        return int(self.size.sum())

    @property
    def hits(self) -> int:
        return int(self.right.sum())

    def ause(self) -> float:
        """The mean of oracle(k) − sparsification(k), where k runs over the number of points kept."""
        return max(self._oracle_area() - _area(self.right, self.size), 0.0)

    def chance(self) -> float:
        """The AUSE of a constant uncertainty."""
        return max(self._oracle_area() - self.hits / self.points, 0.0)

    def bound(self) -> float:
        """How far any order within the groups could move the AUSE."""
        wrong, none = self.size - self.right, np.zeros_like(self.right)
        best = _area(_zipped(self.right, none), _zipped(self.right, wrong))
        worst = _area(_zipped(none, self.right), _zipped(wrong, self.right))
        area = _area(self.right, self.size)
        return max(best - area, area - worst, 0.0)

    def sparsification(self, kept: np.ndarray) -> np.ndarray:
        """The share that is right among the most certain `kept` share of the points."""
        return self._mean_over(kept, self.right / self.size)

    def oracle(self, kept: np.ndarray) -> np.ndarray:
        """`sparsification` if the wrong points were removed first."""
        return np.minimum(1, self.hits / (kept * self.points))

    def remaining_uncertainty(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of the uncertainty in the most certain `kept` share."""
        mean = self._mean_over(kept, self.uncertainty)
        return mean, np.sqrt(np.maximum(self._mean_over(kept, self.uncertainty**2) - mean**2, 0))

    def _mean_over(self, kept: np.ndarray, values: np.ndarray) -> np.ndarray:
        k, sums = kept * self.points, np.cumsum(values * self.size)
        return np.interp(k, np.append(0, self.size.cumsum()), np.append(0, sums)) / k

    def _oracle_area(self) -> float:
        return _area(np.array([self.hits, 0]), np.array([self.hits, self.points - self.hits]))


def _area(right: np.ndarray, size: np.ndarray) -> float:
    """The mean over k of r(k) / k, where r(k) is the expected number of right points in the first k.

    A group of n points with a share ρ right, after K points with R right, adds
    Σ_j (R + jρ) / (K + j) = ρn + (R − ρK)·(H_{K+n} − H_K), and H_k is digamma(k + 1) plus a constant.
    """
    before, right_before = np.append(0, size.cumsum()), right.cumsum() - right
    lead = right_before - right / np.maximum(size, 1) * before[:-1]
    return float((right + lead * np.diff(digamma(before + 1.0))).sum() / before[-1])


def _zipped(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.column_stack([first, second]).ravel()
