"""The plane of the ground around a sensor, which gives the sensor's height and tilt."""

import math
from dataclasses import dataclass

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.segmentation.view.strips import STRIPS, Strips

SECTORS, RINGS = 32, 12  # of a polar grid; rings widen with distance, and end at 36 m
TOLERANCE = 0.15  # m from the plane
MAX_TILT = 35.0  # degrees
MIN_CELLS = 12  # on the plane, for it to be the ground
WIDE = 6.0  # m from the sensor
_TRIPLES = np.random.default_rng(0).random((3, 96))  # which cells each trial plane goes through


@dataclass(frozen=True)
class Ground:
    """The points p with `normal`·p + `height` = 0, in the sensor's frame."""

    normal: tuple[float, float, float]  # a unit vector that points up
    height: float  # of the sensor above it, m
    is_wide: bool = False  # it is seen over tens of square metres, so it is no table top

    @property
    def tilt(self) -> float:
        """Degrees."""
        return float(np.degrees(np.arccos(min(self.normal[2], 1))))

    def levelling(self) -> np.ndarray:
        """The smallest rotation that turns the normal into the z axis."""
        x, y, z = self.normal
        k = 1 / (1 + z)
        return np.array([[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, z]])


def find_ground(sample: Strips) -> Ground | None:
    """RANSAC on the lowest point of each cell. None where no plane has enough of them."""
    cells = np.full((SECTORS * RINGS, 3), np.inf)
    _lower_cells(cells, sample.xyz, sample.strip)
    cells = cells[np.isfinite(cells[:, 2])]
    if len(cells) < MIN_CELLS:
        return None
    a, b, c = cells[(_TRIPLES * len(cells)).astype(int)]
    normals = np.cross(b - a, c - a)
    normals = normals[upright := np.abs(normals[:, 2]) > np.cos(np.radians(MAX_TILT)) * _lengths(normals)]
    if not len(normals):
        return None
    normals /= (_lengths(normals) * np.sign(normals[:, 2]))[:, None]
    above = normals @ cells.T - (normals * a[upright]).sum(axis=1, keepdims=True)
    on_plane = np.abs(above) < TOLERANCE
    # Much may stand on the ground, but little lies under it.
    best = (on_plane.sum(axis=1) - 0.5 * (above < -TOLERANCE).sum(axis=1)).argmax()
    return _fitted(cells[on_plane[best]]) if on_plane[best].sum() >= MIN_CELLS else None


def _lengths(vectors: np.ndarray) -> np.ndarray:
    lengths: np.ndarray = np.sqrt((vectors * vectors).sum(axis=1))
    return lengths


def _fitted(points: np.ndarray) -> Ground:
    """By least squares. Where the points lie along one line, the plane is level across it."""
    centre = points.mean(axis=0)
    xy, z = points[:, :2] - centre[:2], points[:, 2] - centre[2]
    slope_x, slope_y = np.linalg.solve(xy.T @ xy + np.eye(2), xy.T @ z)
    x, y, up = np.array([-slope_x, -slope_y, 1]) / np.sqrt(1 + slope_x**2 + slope_y**2)
    is_wide = np.count_nonzero(np.hypot(points[:, 0], points[:, 1]) > WIDE) >= 2 * MIN_CELLS
    return Ground((float(x), float(y), float(up)), -float(centre @ (x, y, up)), is_wide)


@compiled
def _lower_cells(cells: np.ndarray, xyz: np.ndarray, strip: np.ndarray) -> None:
    """Put the lowest point of each cell into (cells, 3). Ties go by x and y, so order does not matter."""
    for i in range(len(strip)):
        x, y, z = np.float64(xyz[0, i]), np.float64(xyz[1, i]), np.float64(xyz[2, i])
        ring = int(2 * math.sqrt(math.sqrt(x * x + y * y)))
        cell = np.uint32(strip[i] // (STRIPS // SECTORS) * RINGS + ring)
        if ring < RINGS and (z, x, y) < (cells[cell, 2], cells[cell, 0], cells[cell, 1]):
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = x, y, z
