"""From points to a range view, and from its pixels back to points."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.core.settings import Settings, setting

if TYPE_CHECKING:
    from ause_ros.segmentation.view.projection import FittedProjection

NOWHERE = -1
EDGE_MARGIN = 3.0  # degrees beyond the field of view that still land in the edge rows
WINDOW = 2  # pixels each way in which a hidden point looks for a neighbour
REACH = 1.0  # m within which that neighbour must lie

Share = Callable[[Callable[[slice], None], int], None]
"""Calls a function on slices that together cover so many items, perhaps on several threads."""


def in_one_go(work: Callable[[slice], None], count: int) -> None:
    """The `Share` for one thread."""
    work(slice(0, count))


@dataclass(frozen=True)
class RangeView:
    """One scan as an image. Pixels are numbered row by row."""

    points: np.ndarray  # (N, 4) float32
    image: np.ndarray  # (5, H, W) float32: range, x, y, z, intensity; zeros where empty
    owner: np.ndarray  # (H, W) int32: the point that won each pixel, or NOWHERE
    pixel: np.ndarray  # (N,) int32: where each point fell, or NOWHERE
    returns: int  # points with a return, in view or not
    fitted: "FittedProjection | None" = None  # what was found of the sensor, for a model that takes any

    @classmethod
    def of(cls, points: np.ndarray, distance: np.ndarray, pixel: np.ndarray, *shape: int) -> "RangeView":
        """From each point's range (0: no return) and pixel. The nearest point wins a pixel."""
        image, owner = (
            np.zeros((5, math.prod(shape)), np.float32),
            np.full(math.prod(shape), NOWHERE, np.int32),
        )
        _nearest_wins(image, owner, points, distance, pixel)
        returns = int(np.count_nonzero(distance > 0))
        return cls(points, image.reshape(5, *shape), owner.reshape(shape), pixel, returns)

    def sources(self, part: slice = slice(0, None)) -> tuple[np.ndarray, np.ndarray]:
        """For each point of `part`, the pixel whose result it takes (or NOWHERE), and whether it is seen."""
        source = self.pixel[part].copy()
        seen = np.zeros(len(source), bool)
        _nearest_pixels(source, seen, self.points, self.owner.ravel(), self.owner.shape[1], part.start)
        return source, seen

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Per-point values as an (H, W) image, zero where empty."""
        return np.append(values, values.dtype.type(0)).take(self.owner)


@dataclass(frozen=True)
class Projection(Settings):
    """A spherical projection. Column 0 looks backwards, and columns run clockwise."""

    height: int = setting(64, "Rows of the range view.", within=(1, 1024))
    width: int = setting(2048, "Columns of the range view.", within=(16, 8192))
    fov_up: float = setting(3.0, "Elevation of the top edge, in degrees.", within=(-100, 100))
    fov_down: float = setting(-25.0, "Elevation of the bottom edge, in degrees.", within=(-100, 100))
    min_range: float = setting(0.5, "Nearer points have no return, in metres.", within=(0.001, 100))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fov_up <= self.fov_down:
            raise InputError(f"fov_up is {self.fov_up}, but must lie above fov_down, {self.fov_down}")

    @property
    def row_pitch(self) -> float:
        """Degrees a row."""
        return (self.fov_up - self.fov_down) / self.height

    def __str__(self) -> str:
        return f"{self.height}x{self.width}"

    def covering(self, fov_down: float, fov_up: float) -> "Projection":
        """The same angular resolution, with rows added or dropped to span another field of view."""
        above = math.ceil((fov_up - self.fov_up) / self.row_pitch - 1e-6)
        below = math.ceil((self.fov_down - fov_down) / self.row_pitch - 1e-6)
        return replace(
            self,
            height=self.height + above + below,
            fov_up=self.fov_up + above * self.row_pitch,
            fov_down=self.fov_down - below * self.row_pitch,
        )

    def __call__(self, points: np.ndarray, share: Share = in_one_go) -> RangeView:
        """Project (N, 4) points: x, y, z, intensity."""
        points = np.require(points, np.float32, ["C", "A", "W"])
        distance, pixel = np.empty(len(points), np.float32), np.empty(len(points), np.int32)

        def place(part: slice) -> None:
            x, y, z, flat = columns = np.empty((4, len(pixel[part])), np.float32)
            _cylindrical(columns, distance[part], points[part], self.min_range)
            yaw, pitch = np.arctan2(y, x, out=x), np.arctan2(z, flat, out=z)
            _find_pixels(
                pixel[part], yaw, pitch, distance[part], self.height, self.width, self.fov_up, self.row_pitch
            )

        share(place, len(points))
        return RangeView.of(points, distance, pixel, self.height, self.width)


@compiled
def _cylindrical(columns: np.ndarray, distances: np.ndarray, points: np.ndarray, min_range: float) -> None:
    """Fill in (4, N) x, y, z and distance from the axis, and the ranges: zero where there is no return."""
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        distance = np.float32(math.sqrt(x * x + y * y + z * z))
        if not min_range <= distance < MAX_RANGE:
            x = y = z = distance = np.float32(0)
        columns[0, i], columns[1, i], columns[2, i] = x, y, z
        columns[3, i], distances[i] = math.sqrt(x * x + y * y), distance


@compiled
def _find_pixels(
    pixel: np.ndarray,
    yaw: np.ndarray,
    pitch: np.ndarray,
    distance: np.ndarray,
    height: int,
    width: int,
    fov_up: float,
    row_pitch: float,
) -> None:
    margin, rows_per_degree = EDGE_MARGIN / row_pitch, 1 / row_pitch
    for i in range(len(yaw)):
        row = (fov_up - pitch[i] * (180 / np.pi)) * rows_per_degree
        column = width / 2 * (1 - yaw[i] * (1 / np.pi))
        in_view = (distance[i] > 0) & (row >= -margin) & (row <= height + margin)
        row, column = min(max(row, 0.0), height - 1.0), min(max(column, 0.0), width - 1.0)
        pixel[i] = np.int32(row) * width + np.int32(column) if in_view else NOWHERE


@compiled
def _nearest_wins(
    image: np.ndarray, owner: np.ndarray, points: np.ndarray, distance: np.ndarray, pixel: np.ndarray
) -> None:
    """Ties in range go by intensity, x, y and z, so the order of the points never matters."""
    for i in range(len(points)):
        if pixel[i] == NOWHERE:
            continue
        at, intensity = np.uint32(pixel[i]), points[i, 3] if math.isfinite(points[i, 3]) else np.float32(0)
        rank = distance[i], intensity, points[i, 0], points[i, 1], points[i, 2]
        if owner[at] == NOWHERE or rank < (
            image[0, at],
            image[4, at],
            image[1, at],
            image[2, at],
            image[3, at],
        ):
            owner[at] = i
            image[0, at], image[4, at], image[1, at], image[2, at], image[3, at] = rank


@compiled
def _nearest_pixels(
    source: np.ndarray, seen: np.ndarray, points: np.ndarray, owner: np.ndarray, width: int, first: int
) -> None:
    """Move each hidden point's `source` from its own pixel to the nearest one in its window, if in reach.

    Unsigned indices spare numba's check for negative ones, and products replace erratic branches.
    """
    for i in range(len(source)):
        pixel = source[i]
        if pixel == NOWHERE:
            continue
        if owner[np.uint32(pixel)] == first + i:
            seen[i] = True
            continue
        x, y, z = points[first + i, 0], points[first + i, 1], points[first + i, 2]
        column = np.uint32(pixel) % np.uint32(width)
        best, nearest = np.float32(REACH**2), pixel
        for down in range(-WINDOW, WINDOW + 1):
            centre = pixel + down * width
            if not 0 <= centre < len(owner):
                continue
            for across in range(-WINDOW, WINDOW + 1):
                wrap = width if column + across < 0 else -width if column + across >= width else 0
                at = np.uint32(centre + across + wrap)
                empty = owner[at] == NOWHERE
                other = np.uint32(owner[at] + empty * (first + i - NOWHERE))  # if empty, the point itself
                dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
                gap = dx * dx + dy * dy + dz * dz + np.float32(empty) * np.float32(REACH**2)
                nearest += (gap < best) * (at - nearest)
                best = gap if gap < best else best
        source[i], seen[i] = nearest, best < np.float32(REACH**2)
