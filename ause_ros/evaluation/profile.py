"""What can be watched without labels: where points fall, what is predicted, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from msgspec import Struct

from ause_ros.core.pose import moved
from ause_ros.metrics.points import ScoredPoints
from ause_ros.metrics.tally import FIXED_POINT

EVERY = 7  # one point is sampled from every so many
ELEVATIONS = np.arange(-46, -1, 4)  # band edges in degrees; higher beams see the scene's skyline
SECTORS = 36
NEAR = 1.5  # m; nearer returns are the vehicle itself, or whatever blocks the sensor
# A beam has one elevation only as seen from its laser. An HDL-64E's stand 0.12 and 0.2 m above its origin.
LASER_HEIGHTS = np.array([0, 0.12, 0.2], np.float32)
FINE_STEP, FINE_LIMIT = 0.1, 50  # degrees: the bins that tell single beams apart, and where they end
FINE_BINS = round(2 * FINE_LIMIT / FINE_STEP)
LEVEL, HAZE_RANGE = 6, 8.0  # haze is seen by beams within so many degrees of level, and so many metres


class PredictedClass(Struct, frozen=True):
    share: float  # of all predicted points that the network saw
    uncertainty: float  # mean, predictive


class ProfileFigures(Struct, frozen=True):
    """Points a scan in each elevation band and azimuth sector, and the classes that were predicted."""

    scans: int
    elevations: list[float]
    sectors: list[float]
    classes: dict[str, PredictedClass]
    beams: list[list[float]] = []  # points a scan in each fine bin, from each of `LASER_HEIGHTS`
    haze: float | None = None  # the share of near returns that nine in ten directions exceed


@dataclass
class Profile:
    """Sums over a seventh of the points of some scans."""

    scans: np.ndarray  # (1,)
    elevations: np.ndarray
    sectors: np.ndarray  # counter-clockwise from behind, below the horizon
    classes: np.ndarray  # (2, K): points, and their predictive uncertainty in fixed point
    beams: np.ndarray  # (LASER_HEIGHTS, FINE_BINS)
    haze: np.ndarray  # (2,): scans that have `beams` and haze, and their haze in fixed point

    @classmethod
    def empty(cls, classes: int) -> "Profile":
        shapes = 1, len(ELEVATIONS) - 1, SECTORS, (2, classes + 1), (len(LASER_HEIGHTS), FINE_BINS), 2
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))

    @classmethod
    def of(cls, points: ScoredPoints, classes: int, mount: np.ndarray | None = None) -> "Profile":
        """Of one scan, as seen from the sensor, whose (4, 4) pose in the cloud's frame is `mount`."""
        turn, flat, z = sampled_returns(points.xyz, mount)
        elevations = np.arctan2(z - LASER_HEIGHTS[:, None], flat) * np.float32(180 / np.pi)
        sector = (turn * SECTORS).astype(int) % SECTORS
        low = (elevations[0] >= ELEVATIONS[0]) & (elevations[0] < ELEVATIONS[-1])
        beams = np.stack([_histogram(row, -FINE_LIMIT, FINE_STEP, FINE_BINS) for row in elevations])
        level = np.abs(elevations[0]) < LEVEL
        return cls(
            np.ones(1, np.int64),
            _histogram(elevations[0], int(ELEVATIONS[0]), 4, len(ELEVATIONS) - 1),
            np.bincount(sector[low], minlength=SECTORS),
            _class_sums(points, classes),
            beams.clip(max=2**16 - 1).astype(np.uint16),  # a survey keeps many profiles
            np.array([1, round(_haze(sector[level] // 2, flat[level]) * FIXED_POINT)]),
        )

    @classmethod
    def typical(cls, profiles: Sequence["Profile"]) -> "Profile":
        """Their sum, as if no fault had touched a minority of them: by medians, where faults show."""
        total = sum(profiles[1:], profiles[0])

        def by_median(name: str) -> np.ndarray:
            each = [getattr(profile, name) / profile.scans for profile in profiles]
            return (np.median(each, axis=0) * total.scans).round().astype(np.int64)

        return replace(total, **{name: by_median(name) for name in ("elevations", "sectors", "haze")})

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(*(np.add(x, getattr(other, name), dtype=np.int64) for name, x in vars(self).items()))

    def summary(self, names: tuple[str, ...]) -> ProfileFigures:
        scans, (with_beams, haze) = int(self.scans[0]), self.haze.tolist()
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
            (self.beams * (EVERY / with_beams)).round(1).tolist() if with_beams else [],
            haze / FIXED_POINT / with_beams if with_beams else None,
        )


def sampled_returns(xyz: np.ndarray, mount: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample of (3, N) `xyz`, from the sensor: azimuth in turns from behind, level distance, height."""
    x, y, z = xyz.take(_sample(xyz.shape[1]), axis=1)
    if mount is not None:
        rotation = mount[:3, :3].T
        x, y, z = moved([x, y, z], rotation, -rotation @ mount[:3, 3])
    with np.errstate(over="ignore", invalid="ignore"):
        flat = np.sqrt(x * x + y * y)
    usable = np.flatnonzero((flat > NEAR) & (flat < np.inf) & np.isfinite(z))
    x, y, z, flat = (column.take(usable) for column in (x, y, z, flat))
    return np.arctan2(y, x) / np.float32(2 * np.pi) + np.float32(0.5), flat, z


def _sample(points: int) -> np.ndarray:
    """One of every `EVERY` points, at random: a fixed stride could fall on the same few beams."""
    count = points // EVERY
    return _jittered(1 << count.bit_length())[:count]


@cache
def _jittered(count: int) -> np.ndarray:
    return np.arange(count) * EVERY + np.random.default_rng(0).integers(EVERY, size=count)


def _histogram(values: np.ndarray, start: float, step: float, bins: int) -> np.ndarray:
    numbers = ((values - start) / step + 1).clip(0, bins + 1).astype(int)
    return np.bincount(numbers, minlength=bins + 2)[1:-1]


def _class_sums(points: ScoredPoints, classes: int) -> np.ndarray:
    """Unseen points have uncertainty 1 by definition, and go to the ignored class."""
    sample = _sample(len(points.predicted))
    uncertainty = points.uncertainty["predictive"].take(sample)
    predicted = points.predicted.take(sample) * (np.abs(uncertainty) < 1e4)
    if points.confidence is not None:
        predicted *= points.confidence.take(sample) > 0
    sums = np.bincount(predicted, np.where(predicted > 0, uncertainty, 0), classes + 1)
    return np.stack([np.bincount(predicted, minlength=classes + 1), (sums * FIXED_POINT).astype(np.int64)])


def _haze(sector: np.ndarray, distance: np.ndarray) -> float:
    """Walls and cars are near in some directions. Fog, spray and dust are near in all."""
    returns, near = np.bincount(sector), np.bincount(sector, distance < HAZE_RANGE)
    shares = np.sort(near[returns >= 10] / returns[returns >= 10])
    return float(shares[len(shares) // 10]) if len(shares) else 0.0
