"""A projection that is fitted to one scan: one row a beam, level ground, and intensity by rank."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.core.jit import compiled
from ause_ros.segmentation.projection import EDGE_MARGIN, NOWHERE, RangeView, Share, in_one_go
from ause_ros.segmentation.view.beams import (
    BINS,
    COLUMN_STEP,
    azimuth_span,
    columns_per_turn,
    elevation_bins,
    row_borders,
)
from ause_ros.segmentation.view.ground import Ground, find_ground
from ause_ros.segmentation.view.strips import STRIPS, Strips

GROUND_Z = -1.73  # m; where the ground lies in the network's input, whatever the sensor's height
MAX_PIXELS = 96 * 2048  # columns are dropped to stay under it
WIDTH_STEP = 64  # a view of part of a turn has a multiple of this many columns
LEVELS = 4096  # of intensity


@dataclass(frozen=True)
class IntensityRanks:
    """Maps an intensity to the share of the scan that is darker. A constant one becomes 0.5."""

    darkest: float
    scale: float  # the level of an intensity is √((intensity − darkest)·scale)
    of_level: np.ndarray  # (LEVELS,) float32

    @classmethod
    def of(cls, intensity: np.ndarray) -> "IntensityRanks":
        values = intensity[np.isfinite(intensity)].astype(float)
        if not len(values) or values.min() == values.max():
            return cls(0.0, 0.0, np.full(LEVELS, 0.5, np.float32))
        darkest, scale = values.min(), (LEVELS - 0.5) ** 2 / (values.max() - values.min())
        counts = np.bincount(np.sqrt((values - darkest) * scale).astype(np.int32), minlength=LEVELS)
        return cls(darkest, scale, ((counts.cumsum() - counts / 2) / len(values)).astype(np.float32))


@dataclass(frozen=True, eq=False)
class FittedProjection:
    """Row 0 is the highest, and columns run clockwise from the azimuth `left`.

    The view's points are not the scan's own: they are turned so that the ground is level, moved so
    that it lies at GROUND_Z, and have their intensity's rank.
    """

    row_of_bin: np.ndarray  # (BINS,) int32, by `elevation_bins`; NOWHERE outside the view
    height: int
    width: int
    columns_per_turn: int
    left: float  # radians
    fov_down: float  # degrees
    fov_up: float
    min_range: float  # m
    ground: Ground | None  # None where the scan shows none
    levelling: np.ndarray  # (3, 4) float32
    ranks: IntensityRanks

    @classmethod
    def of(
        cls, points: np.ndarray, min_range: float, fov: tuple[float, float], height: float
    ) -> "FittedProjection":
        """For (N, 4) points in the sensor's frame. `fov` limits the view; `height` 0 is measured."""
        sample = Strips.of(np.require(points, np.float32, ["C", "A", "W"]), min_range)
        bins = elevation_bins(sample.xyz[2], sample.distance)
        lowest, highest = _bins_at(np.array(fov))
        inside = (bins >= lowest) & (bins <= highest)
        if inside.any():
            bins, strip, occupied = bins[inside], sample.strip[inside], sample.occupied
        else:  # any view will do
            bins, strip, occupied = np.array([lowest]), np.zeros(1, np.int32), np.ones(STRIPS, bool)
        borders = row_borders(bins, strip)
        rows, row_of_bin = len(borders) - 1, _row_of_bin(borders, lowest, highest)
        most = max(MAX_PIXELS // rows // COLUMN_STEP, 1) * COLUMN_STEP
        per_turn, (left, span) = min(columns_per_turn(strip, row_of_bin[bins]), most), azimuth_span(occupied)
        width = min(-int(-span / (2 * np.pi) * per_turn // WIDTH_STEP) * WIDTH_STEP, per_turn)
        ground, (down, up) = find_ground(sample), _degrees_at(borders[[0, -1]])
        levelling, ranks = _levelling(ground, height), IntensityRanks.of(sample.intensity)
        return cls(row_of_bin, rows, width, per_turn, left, down, up, min_range, ground, levelling, ranks)

    def __call__(self, points: np.ndarray, share: Share = in_one_go) -> RangeView:
        """Project (N, 4) points: x, y, z and intensity at any scale."""
        points, ranks = np.require(points, np.float32, ["C", "A", "W"]), self.ranks
        levelled, distance, pixel = (
            np.empty_like(points),
            np.empty(len(points), np.float32),
            np.empty(len(points), np.int32),
        )

        def place(part: slice) -> None:
            x, y = np.empty((2, len(pixel[part])), np.float32)
            _level(
                levelled[part],
                x,
                y,
                distance[part],
                points[part],
                self.min_range,
                self.levelling,
                ranks.darkest,
                ranks.scale,
                ranks.of_level,
            )
            yaw = np.arctan2(y, x, out=x)
            _find_pixels(
                pixel[part],
                yaw,
                points[part],
                distance[part],
                self.row_of_bin,
                self.left,
                self.columns_per_turn,
                self.width,
            )

        share(place, len(points))
        return replace(RangeView.of(levelled, distance, pixel, self.height, self.width), fitted=self)

    def __str__(self) -> str:
        span = 360 * self.width / self.columns_per_turn
        beams = f"{self.height} rows from {self.fov_down:.0f}° to {self.fov_up:+.0f}°"
        if self.ground is None:
            return f"{beams}, {self.width} columns over {span:.0f}°, no ground in view"
        mount = f"{self.ground.height:.1f} m above the ground, tilted by {self.ground.tilt:.0f}°"
        return f"{beams}, {self.width} columns over {span:.0f}°, {mount}"


@dataclass(frozen=True)
class AnySensor:
    """Projects each scan by a `FittedProjection` of its own."""

    min_range: float  # m
    fov: tuple[float, float] = (-90.0, 90.0)  # degrees; points outside it get no pixel
    height: float = 0.0  # of the sensor above the ground, m; 0: measured

    def fitted(self, points: np.ndarray) -> FittedProjection:
        return FittedProjection.of(points, self.min_range, self.fov, self.height)

    def __call__(self, points: np.ndarray, share: Share = in_one_go) -> RangeView:
        return self.fitted(points)(points, share)

    def __str__(self) -> str:
        return "view fitted to each scan"


def _bins_at(degrees: np.ndarray) -> np.ndarray:
    return elevation_bins(np.sin(np.radians(degrees.clip(-90, 90))), np.ones(1))


def _degrees_at(bins: np.ndarray) -> np.ndarray:
    degrees: np.ndarray = np.degrees(np.arcsin(bins / (BINS / 2) - 1))
    return degrees


def _row_of_bin(borders: np.ndarray, lowest: int, highest: int) -> np.ndarray:
    """The edge rows reach a little further, for the points that were not sampled."""
    first, last = _bins_at(_degrees_at(borders[[0, -1]]) + np.array([-EDGE_MARGIN, EDGE_MARGIN]))
    bins, rows = np.arange(BINS), len(borders) - 1
    row = (rows - np.searchsorted(borders, bins, "right")).clip(0, rows - 1).astype(np.int32)
    row[(bins < max(first, lowest)) | (bins > min(last, highest))] = NOWHERE
    return row


def _levelling(ground: Ground | None, height: float) -> np.ndarray:
    ground = ground or Ground((0, 0, 1), -GROUND_Z)
    shift = 0, 0, (height or ground.height) + GROUND_Z
    return np.column_stack([ground.levelling(), shift]).astype(np.float32)


@compiled
def _level(
    levelled: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    distances: np.ndarray,
    points: np.ndarray,
    min_range: float,
    m: np.ndarray,
    darkest: float,
    scale: float,
    ranks: np.ndarray,
) -> None:
    """Fill in the view's (N, 4) points, and the scan's own x, y and range: zero where there is no return."""
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        distance = np.float32(math.sqrt(x * x + y * y + z * z))
        if not min_range <= distance < MAX_RANGE:
            x = y = z = distance = np.float32(0)
        xs[i], ys[i], distances[i] = x, y, distance
        for axis in range(3):
            levelled[i, axis] = m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * z + m[axis, 3]
        square = (points[i, 3] - darkest) * scale
        level = math.sqrt(square) if square > 0 else 0.0
        levelled[i, 3] = ranks[np.uint32(level if level < LEVELS - 1 else LEVELS - 1.0)]


@compiled
def _find_pixels(
    pixel: np.ndarray,
    yaw: np.ndarray,
    points: np.ndarray,
    distance: np.ndarray,
    row_of_bin: np.ndarray,
    left: float,
    per_turn: int,
    width: int,
) -> None:
    for i in range(len(yaw)):
        pixel[i] = NOWHERE
        if distance[i] > 0:
            elevation = int((points[i, 2] / distance[i] + np.float32(1)) * np.float32(BINS / 2))
            row = row_of_bin[elevation if elevation < BINS else BINS - 1]
            turns = (left - yaw[i]) * (0.5 / np.pi)
            column = int((turns - math.floor(turns)) * per_turn)
            if row != NOWHERE:
                pixel[i] = row * width + (column if column < width else width - 1)
