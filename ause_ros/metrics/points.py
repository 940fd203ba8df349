"""A scan as the metrics see it: class indices and uncertainties, point by point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.digest import digest_of_points
from ause_ros.metrics.histogram import bin_numbers

MEASURES = ("predictive", "model", "data")


@dataclass(frozen=True)
class ScanInfo:
    """Which scan some points belong to, and where its sensor was."""

    name: str
    source: str = ""  # empty for a live stream
    number: int = 0  # its place in its source, or in the order of arrival
    stamp: int = 0  # ns; some simulators leave it at 0
    frame: str = ""
    key: int = 0  # 63 bits from its frame, stamp and points: the same live and offline
    pose: np.ndarray | None = None  # 4x4: the cloud's frame in a fixed frame
    mount: np.ndarray | None = None  # 4x4: the sensor in the cloud's frame; None if they are the same


@dataclass(frozen=True)
class ScoredPoints:
    """The points of a cloud of predictions, followed by any labelled points that it lacks."""

    xyz: np.ndarray  # (3, N) float32, in the cloud's frame
    predicted: np.ndarray  # uint8 class indices; IGNORED where there is no prediction
    truth: np.ndarray  # the same; IGNORED where there is no label, and outside the region
    uncertainty: dict[str, np.ndarray]  # float32, by measure
    confidence: np.ndarray | None  # float32 in 0..1; 0 where the point is unseen
    trusted: np.ndarray | None = None  # bool, from a calibrated model
    instances: np.ndarray | None = None  # uint32 instance ids of the labels; 0 is none

    @cached_property
    def bins(self) -> dict[str, np.ndarray]:
        """Each point's fine histogram bin, by measure."""
        return {measure: bin_numbers(values) for measure, values in self.uncertainty.items()}

    def mark_misses(self) -> None:
        """Give the points that have no prediction uncertainty 1 and confidence 0, in place."""
        missed = np.flatnonzero(self.predicted == IGNORED)
        for values in self.uncertainty.values():
            values[missed] = 1
        for sure in self.confidence, self.trusted:
            if sure is not None:
                sure[missed] = 0

    def with_misses(self, xyz: np.ndarray) -> "ScoredPoints":
        """These points, followed by the (3, M) `xyz` as points that have no prediction."""
        if not xyz.size:
            return self

        def padded(values: np.ndarray) -> np.ndarray:
            return np.pad(values, (0, xyz.shape[1]))

        points = ScoredPoints(
            np.hstack([self.xyz, xyz]),
            padded(self.predicted),
            padded(self.truth),
            {measure: padded(values) for measure, values in self.uncertainty.items()},
            *(None if values is None else padded(values) for values in (self.confidence, self.trusted)),
        )
        points.mark_misses()
        return points

    def fingerprint(self) -> int:
        """63 bits that change with any point's label, prediction or uncertainty, but not with their order."""
        values = self.bins["predictive"].astype(np.uint32) << 16
        values |= self.truth.astype(np.uint16) << 8 | self.predicted
        return digest_of_points(*self.xyz, values=values)
