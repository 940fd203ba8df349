"""A spatial hash: points sorted into cubic cells, in linear time."""

from typing import NamedTuple

import numpy as np

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.core.jit import compiled

_AXIS = 2**20  # cells along one axis of a key
NEIGHBOURS = np.array([(x * _AXIS + y) * _AXIS + z for x, y, z in np.ndindex(3, 3, 3)])
NEIGHBOURS -= NEIGHBOURS[13]  # what to add to a key: 13 cells before, itself, 13 after


class Grid(NamedTuple):
    """The occupied cells of a cloud, and the points in each."""

    keys: np.ndarray  # by cell
    starts: np.ndarray  # by cell, and one more: where its points begin in `order`
    order: np.ndarray  # point indices, cell after cell
    slots: np.ndarray  # the hash table, of cell numbers or -1


@compiled
def is_place(x: float, y: float, z: float) -> bool:
    """False for a point with no return, which drivers give as zeros, NaN or infinity."""
    return 0 < abs(x) + abs(y) + abs(z) < 1000 * MAX_RANGE


@compiled
def key_at(x: float, y: float, z: float, per_metre: float) -> int:
    """The key of the cell that holds a point, with `per_metre` cells along each metre."""
    i, j, k = np.floor(x * per_metre), np.floor(y * per_metre), np.floor(z * per_metre)
    return int((np.int64(i) * _AXIS + np.int64(j)) * _AXIS + np.int64(k))


@compiled
def _slot(keys: np.ndarray, slots: np.ndarray, key: int) -> int:
    mask = len(slots) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 36) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def cell_of(grid: Grid, key: int) -> int:
    """The number of the cell with this key, or -1 if it holds no point."""
    return int(grid.slots[_slot(grid.keys, grid.slots, key)])


@compiled
def build(xyz: np.ndarray, wanted: np.ndarray, per_metre: float) -> Grid:
    """The grid of the points of (3, N) `xyz` that are `wanted` and have a return."""
    size = len(wanted)
    keys, starts = np.empty(size, np.int64), np.zeros(size + 2, np.int32)
    slots, cells = np.full(256, -1, np.int32), np.full(size, -1, np.int32)
    count, cell = 0, -1
    for i in range(size):
        if not (wanted[i] and is_place(xyz[0, i], xyz[1, i], xyz[2, i])):
            continue
        key = key_at(xyz[0, i], xyz[1, i], xyz[2, i], per_metre)
        if cell < 0 or keys[cell] != key:  # points in a row mostly share a cell
            if 3 * count > len(slots):
                slots = _rehashed(keys, count, 8 * len(slots))
            slot = _slot(keys, slots, key)
            if slots[slot] < 0:
                slots[slot], keys[count] = count, key
                count += 1
            cell = slots[slot]
        cells[i] = cell
        starts[cell + 2] += 1
    for cell in range(count):
        starts[cell + 2] += starts[cell + 1]
    order = np.empty(starts[count + 1], np.int32)
    for i in range(size):
        if cells[i] >= 0:
            order[starts[cells[i] + 1]] = i
            starts[cells[i] + 1] += 1
    return Grid(keys[:count], starts[: count + 1], order, slots)


@compiled
def _rehashed(keys: np.ndarray, count: int, size: int) -> np.ndarray:
    slots = np.full(size, -1, np.int32)
    for cell in range(count):
        slots[_slot(keys, slots, keys[cell])] = cell
    return slots
