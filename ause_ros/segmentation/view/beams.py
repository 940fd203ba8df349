"""Rows and columns that suit a scan's beam pattern.

Elevation is cut into rows so that few beams of one strip share a row, at a price for each row. That
gives one row a beam for a spinning sensor, however unevenly its beams are spaced, and rows by the
density of the points for a solid-state one.
"""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.segmentation.view.strips import BORDERS, STRIPS

BINS = 2048  # of sin(elevation), from -1 to 1: 0.056° each at the horizon
BEAM_SPREAD = 4  # bins; points of one strip that lie closer than this are one beam's
MIN_ROW, MAX_ROW = 5, 128  # bins
ROW_PRICE = 0.1  # a row must part two beams in this share of the strips
ROWS_PER_BIN = 64 / 500  # 64 rows for 28°, as in SemanticKITTI's range view
MAX_COLUMNS, COLUMN_STEP = 2048, 256  # of a whole turn
MIN_GAP = STRIPS // 8  # a wider gap in azimuth is left out of the view


def elevation_bins(z: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """From 0, straight down, to BINS - 1."""
    return np.minimum(((z / distance + 1) * (BINS / 2)).astype(np.int32), BINS - 1)


def row_borders(bins: np.ndarray, strip: np.ndarray) -> np.ndarray:
    """The first bin of each row from the lowest up, and the end of the last. No row is empty."""
    low, high = int(bins.min()), int(bins.max()) + 1
    neighbours = np.zeros((high - low, MAX_ROW), np.int32)
    strips = _count_neighbours(neighbours, np.sort(strip * BINS + bins - low).astype(np.int32, copy=False))
    most = 64 * max(round((high - low) * ROWS_PER_BIN / 64), 1)
    points_below = np.append(0, np.bincount(bins - low).cumsum())
    price = ROW_PRICE * strips
    while True:
        borders = _cheapest_borders(neighbours, price)
        starts = borders[:-1][np.diff(points_below[borders]) > 0]
        if len(starts) <= most:
            return np.append(starts + low, high)
        price *= 1.1 * (len(starts) / most) ** 4


def columns_per_turn(strip: np.ndarray, row: np.ndarray) -> int:
    """From how many points a beam leaves in a strip."""
    points = np.bincount(row * STRIPS + strip)
    cells = np.flatnonzero(points)
    turns = np.diff(BORDERS)[cells % STRIPS].sum() / (2 * np.pi)
    # Cells at the edges of objects are only partly filled, which the 4% make up for.
    steps = round(1.04 * len(row) / turns / COLUMN_STEP)
    return min(steps * COLUMN_STEP, MAX_COLUMNS)


def azimuth_span(occupied: np.ndarray) -> tuple[float, float]:
    """The azimuth of the view's left edge and its width, in radians. A whole turn begins behind."""
    strips = np.flatnonzero(occupied)
    gaps = np.diff(strips, append=strips[0] + STRIPS)
    if gaps[widest := gaps.argmax()] <= MIN_GAP:
        return np.pi, 2 * np.pi
    left, right = BORDERS[strips[widest] + 1], BORDERS[strips[(widest + 1) % len(strips)]]
    return float(left), float((left - right) % (2 * np.pi))


@compiled
def _count_neighbours(counts: np.ndarray, keys: np.ndarray) -> int:
    """Count how often a beam begins at each bin, by its gap to the one below. Returns the number of strips.

    `keys` are strip * BINS + bin, sorted.
    """
    strips, start, last = 0, -BINS, -BINS
    for i in range(len(keys)):
        key = keys[i]
        if key // BINS != last // BINS:
            strips, start = strips + 1, key
        elif key - start >= BEAM_SPREAD:
            if key - last < MAX_ROW:
                counts[key % BINS, key - last] += 1
            start = key
        last = key
    return strips


def _cheapest_borders(neighbours: np.ndarray, price: float) -> np.ndarray:
    """By dynamic programming. A row costs `price`, and 1 for each pair of beams that share it."""
    size = len(neighbours)
    previous = np.zeros(size + 1, np.int64)
    _best_starts(previous, neighbours, price, np.zeros(size + 1), np.zeros(size))
    borders = [size]
    while borders[-1]:
        borders.append(previous[borders[-1]])
    return np.array(borders[::-1])


@compiled
def _best_starts(
    previous: np.ndarray, neighbours: np.ndarray, price: float, cost: np.ndarray, shared: np.ndarray
) -> None:
    """For each bin where a row may end: where that row best starts, and the `cost` of all rows up to there.

    `shared` counts the pairs of beams in the row from each bin up to the current end.
    """
    size = len(neighbours)
    for end in range(1, size + 1):
        best, best_start, pairs = np.inf, np.uint32(0), 0
        for gap in range(end if end < MAX_ROW else MAX_ROW):
            start = np.uint32(end - 1 - gap)
            pairs += neighbours[end - 1, gap]
            shared[start] += pairs
            total = cost[start] + shared[start] + price
            if total < best and (gap + 1 >= MIN_ROW or start == 0 or end == size):
                best, best_start = total, start
        cost[end], previous[end] = best, best_start
