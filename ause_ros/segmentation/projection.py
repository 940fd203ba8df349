"""From points to a range view, and from its pixels back to points."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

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
REACH = 1.0  # m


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
        image, owner = _nearest_wins(points, distance, pixel, math.prod(shape))
        returns = int(np.count_nonzero(distance))
        return cls(points, image.reshape(5, *shape), owner.reshape(shape), pixel, returns)

    def sources(self, part: slice = slice(0, None)) -> tuple[np.ndarray, np.ndarray]:
        """For each point of `part`, the pixel whose result it takes (or NOWHERE), and whether it is seen."""
        return _nearest_pixels(self.points[part], self.image, self.owner, self.pixel[part], part.start)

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

    def __call__(self, points: np.ndarray) -> RangeView:
        """Project (N, 4) points: x, y, z, intensity."""
        points = np.require(points, np.float32, ["C", "A", "W"])
        x, y, z, flat, distance = _cylindrical(points, self.min_range)
        pixel = _pixels(
            np.arctan2(y, x, out=x),
            np.arctan2(z, flat, out=z),
            distance,
            self.height,
            self.width,
            self.fov_up,
            self.row_pitch,
        )
        return RangeView.of(points, distance, pixel, self.height, self.width)


@compiled
def _cylindrical(points: np.ndarray, min_range: float) -> np.ndarray:
    """(5, N): x, y, z, distance from the axis, range. All are zero where there is no return."""
    columns = np.empty((5, len(points)), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        distance = np.sqrt(x * x + y * y + z * z)
        if not min_range <= distance < MAX_RANGE:
            x = y = z = distance = np.float32(0)
        columns[0, i], columns[1, i], columns[2, i] = x, y, z
        columns[3, i], columns[4, i] = np.sqrt(x * x + y * y), distance
    return columns


@compiled
def _pixels(
    yaw: np.ndarray,
    pitch: np.ndarray,
    distance: np.ndarray,
    height: int,
    width: int,
    fov_up: float,
    row_pitch: float,
) -> np.ndarray:
    pixel = np.empty(len(yaw), np.int32)
    margin, rows_a_degree = EDGE_MARGIN / row_pitch, 1 / row_pitch
    for i in range(len(yaw)):
        row = (fov_up - pitch[i] * (180 / np.pi)) * rows_a_degree
        column = width / 2 * (1 - yaw[i] * (1 / np.pi))
        in_view = (distance[i] > 0) & (row >= -margin) & (row <= height + margin)
        row, column = min(max(row, 0.0), height - 1.0), min(max(column, 0.0), width - 1.0)
        pixel[i] = np.int32(row) * width + np.int32(column) if in_view else NOWHERE
    return pixel


@compiled
def _rank(points: np.ndarray, distance: np.ndarray, i: int) -> tuple[Any, ...]:
    """The lowest wins its pixel. Every field takes part, so the order of points never matters."""
    intensity = points[i, 3] if np.isfinite(points[i, 3]) else np.float32(0)
    return distance[i], intensity, points[i, 0], points[i, 1], points[i, 2]


@compiled
def _nearest_wins(
    points: np.ndarray, distance: np.ndarray, pixel: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    image, owner = np.zeros((5, size), np.float32), np.full(size, NOWHERE, np.int32)
    for i in range(len(points)):
        at = pixel[i]
        if at == NOWHERE:
            continue
        rank = _rank(points, distance, i)
        if owner[at] == NOWHERE or rank < _rank(points, distance, owner[at]):
            owner[at] = i
            image[0, at], image[4, at], image[1, at], image[2, at], image[3, at] = rank
    return image, owner


@compiled
def _nearest_pixels(
    points: np.ndarray, image: np.ndarray, owner: np.ndarray, pixel: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    height, width = owner.shape
    source, seen, owners = pixel.copy(), np.zeros(len(pixel), np.bool_), owner.ravel()
    for i in range(len(pixel)):
        if pixel[i] == NOWHERE:
            continue
        if owners[pixel[i]] == first + i:
            seen[i] = True
            continue
        row, column = divmod(pixel[i], width)
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        best, nearest = np.float32(REACH**2), NOWHERE
        for r in range(max(row - WINDOW, 0), min(row + WINDOW + 1, height)):
            for unwrapped in range(column - WINDOW, column + WINDOW + 1):
                c = unwrapped - width if unwrapped >= width else unwrapped  # below 0 wraps by itself
                gap = (image[1, r, c] - x) ** 2 + (image[2, r, c] - y) ** 2 + (image[3, r, c] - z) ** 2
                nearer = (gap < best) & (owner[r, c] != NOWHERE)
                best = gap if nearer else best
                nearest = r * width + (c + width if c < 0 else c) if nearer else nearest
        if nearest != NOWHERE:
            source[i], seen[i] = nearest, True
    return source, seen
