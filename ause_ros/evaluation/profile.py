"""What can be watched without labels: where points fall, what is predicted, and how surely."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ause_ros.core.pose import moved
from ause_ros.metrics.points import ScoredPoints
from ause_ros.metrics.tally import FIXED_POINT

EVERY = 7  # points; it shares no factor with a sensor's beam count, so all beams are sampled
ELEVATIONS = np.arange(-46, -1, 4)  # band edges in degrees; higher beams see the scene's skyline
SECTORS = 36
NEAR = 1.5  # m; nearer returns are the vehicle itself, or whatever blocks the sensor


class PredictedClass(Struct, frozen=True):
    share: float  # of all predicted points
    uncertainty: float  # mean, predictive


class ProfileFigures(Struct, frozen=True):
    """Points a scan in each elevation band and azimuth sector, and the classes that were predicted."""

    scans: int
    elevations: list[float]
    sectors: list[float]
    classes: dict[str, PredictedClass]


@dataclass
class Profile:
    """Sums over every seventh point of some scans."""

    scans: np.ndarray  # (1,)
    elevations: np.ndarray
    sectors: np.ndarray  # counter-clockwise from behind, below the horizon
    classes: np.ndarray  # (2, K): points, and their predictive uncertainty in fixed point

    @classmethod
    def empty(cls, classes: int) -> "Profile":
        shapes = 1, len(ELEVATIONS) - 1, SECTORS, (2, classes + 1)
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))

    @classmethod
    def of(cls, points: ScoredPoints, classes: int, mount: np.ndarray | None = None) -> "Profile":
        """Of one scan, as seen from the sensor, whose (4, 4) pose in the cloud's frame is `mount`."""
        x, y, z = np.ascontiguousarray(points.xyz[:, ::EVERY])
        if mount is not None:
            rotation = mount[:3, :3].T
            x, y, z = moved([x, y, z], rotation, -rotation @ mount[:3, 3])
        with np.errstate(over="ignore", invalid="ignore"):
            flat = np.sqrt(x * x + y * y)
            band = (np.degrees(np.arctan2(z, flat)) - int(ELEVATIONS[0])) / 4
        low = (flat > NEAR) & (flat < np.inf) & (band >= 0) & (band < len(ELEVATIONS) - 1)
        sector = (np.arctan2(y[low], x[low]) / np.pi + 1) * (SECTORS / 2)
        uncertainty = points.uncertainty["predictive"][::EVERY]
        predicted = points.predicted[::EVERY] * (np.abs(uncertainty) < 1e4)
        sums = np.bincount(predicted, np.where(predicted > 0, uncertainty, 0), classes + 1)
        return cls(
            np.ones(1, np.int64),
            np.bincount(band[low].astype(int), minlength=len(ELEVATIONS) - 1),
            np.bincount(sector.astype(int) % SECTORS, minlength=SECTORS),
            np.stack([np.bincount(predicted, minlength=classes + 1), (sums * FIXED_POINT).astype(np.int64)]),
        )

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(*(counts + getattr(other, name) for name, counts in vars(self).items()))

    def summary(self, names: tuple[str, ...]) -> ProfileFigures:
        scans = int(self.scans[0])
        points, sums = self.classes[:, 1:].tolist()
        return ProfileFigures(
            scans,
            (self.elevations * EVERY / max(scans, 1)).round(1).tolist(),
            (self.sectors * EVERY / max(scans, 1)).round(1).tolist(),
            {
                name: PredictedClass(n / sum(points), total / FIXED_POINT / n)
                for name, n, total in zip(names, points, sums, strict=True)
                if n
            },
        )
