"""A sample of a scan that keeps its beam pattern: all the points of some narrow vertical strips."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.core.jit import compiled

STRIPS = 512  # in a turn, counter-clockwise from the x axis
SAMPLE_SIZE = 24_000  # points; of a larger scan, only every n-th strip is taken


def _strip_borders() -> np.ndarray:
    quadrant, share = np.divmod(np.arange(STRIPS + 1) * 4 / STRIPS, 1)
    return quadrant * np.pi / 2 + np.arctan2(share, 1 - share)


BORDERS = _strip_borders()  # azimuths in radians; strips are 0.45° to 0.9° wide


@dataclass(frozen=True)
class Strips:
    """The sample does not depend on the order of the scan's points, except for its own order."""

    xyz: np.ndarray  # (3, n)
    intensity: np.ndarray
    distance: np.ndarray
    strip: np.ndarray  # of each sampled point
    occupied: np.ndarray  # (STRIPS,) bool: the strips that have a return, sampled or not

    @classmethod
    def of(cls, points: np.ndarray, min_range: float) -> "Strips":
        """From contiguous (N, 4) float32 points."""
        strip, occupied = np.empty(len(points), np.int32), np.zeros(STRIPS + 1, bool)
        wanted, listed = np.zeros(STRIPS + 1, bool), np.empty(len(points) + 1, np.int32)
        wanted[: STRIPS : len(points) // SAMPLE_SIZE + 1] = True
        taken = listed[: _sample(points, np.float32(min_range), wanted, strip, occupied, listed)]
        rows = points.take(taken, axis=0).T.copy()
        xyz = rows[:3]
        return cls(xyz, rows[3], np.sqrt((xyz * xyz).sum(axis=0)), strip.take(taken), occupied[:STRIPS])


@compiled
def _sample(
    points: np.ndarray,
    min_range: np.float32,
    wanted: np.ndarray,
    strip: np.ndarray,
    occupied: np.ndarray,
    taken: np.ndarray,
) -> int:
    """Fill `strip` and `occupied`, list the points of the `wanted` strips in `taken`, and count them.

    A point with no return gets strip STRIPS. |y| / (|x| + |y|) stands in for the azimuth.
    """
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        square, across = x * x + y * y + z * z, abs(x) + abs(y)
        returned = (square >= min_range * min_range) & (square < MAX_RANGE**2) & (across > 0)
        share = abs(y) / across if returned else np.float32(0)
        half = share if x >= 0 else np.float32(2) - share
        quadrants = half if y >= 0 else np.float32(4) - half
        strip[i] = np.int32(quadrants * np.float32(STRIPS / 4)) % STRIPS if returned else STRIPS
    count = 0
    for i in range(len(points)):
        number = np.uint32(strip[i])
        occupied[number], taken[np.uint64(count)] = True, i
        count += wanted[number]
    return count
