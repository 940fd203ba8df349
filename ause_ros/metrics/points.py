"""A scan as the metrics see it: class indices and uncertainties, point by point."""

from dataclasses import dataclass

import numpy as np

MEASURES = ("predictive", "model", "data")


@dataclass(frozen=True)
class ScoredPoints:
    xyz: np.ndarray  # (3, N) float32
    predicted: np.ndarray  # uint8 class indices
    truth: np.ndarray  # the same; IGNORED too where there is no label, and outside the region
    uncertainty: dict[str, np.ndarray]  # float32, by measure
    confidence: np.ndarray | None  # float32 in 0..1; 0 where the point is unseen

    def fingerprint(self) -> int:
        """Differs when labels or predictions do, but not with the order of the points."""
        bits = self.uncertainty["predictive"].view(np.uint32)
        columns = self.truth, self.predicted, bits
        return hash(tuple(int(column.sum(dtype=np.uint32)) for column in columns))
