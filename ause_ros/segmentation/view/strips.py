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
        strip = _strip_numbers(points, np.float32(min_range))
        rows, strip, occupied = _every_nth(points, strip, len(points) // SAMPLE_SIZE + 1)
        xyz = rows[:3]
        return cls(xyz, rows[3], np.sqrt((xyz * xyz).sum(axis=0)), strip, occupied)


@compiled
def _strip_numbers(points: np.ndarray, min_range: np.float32) -> np.ndarray:
    """STRIPS where there is no return. |y| / (|x| + |y|) rises with the azimuth, and needs no arctangent."""
    strip = np.empty(len(points), np.int32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        square, across = x * x + y * y + z * z, abs(x) + abs(y)
        returned = (square >= min_range * min_range) & (square < MAX_RANGE**2) & (across > 0)
        share = abs(y) / across if returned else np.float32(0)
        half = share if x >= 0 else np.float32(2) - share
        quadrants = half if y >= 0 else np.float32(4) - half
        strip[i] = np.int32(quadrants * np.float32(STRIPS / 4)) % STRIPS if returned else STRIPS
    return strip


@compiled
def _every_nth(points: np.ndarray, strip: np.ndarray, every: int) -> tuple[np.ndarray, ...]:
    wanted, occupied = np.zeros(STRIPS + 1, np.bool_), np.zeros(STRIPS + 1, np.bool_)
    for number in range(0, STRIPS, every):
        wanted[number] = True
    count = 0
    for i in range(len(strip)):
        occupied[strip[i]] = True
        count += wanted[strip[i]]
    rows, taken, count = np.empty((4, count), np.float32), np.empty(count, np.int32), 0
    for i in range(len(strip)):
        if wanted[strip[i]]:
            for column in range(4):
                rows[column, count] = points[i, column]
            taken[count] = strip[i]
            count += 1
    return rows, taken, occupied[:STRIPS]
