"""A spatial hash: points sorted into cubic cells, in linear time."""

from typing import NamedTuple

import numpy as np

from ause_ros.core.cloud import MAX_RANGE
from ause_ros.core.jit import compiled

_AXIS = 2**20  # cells along one axis of a key
_LEFT_OUT = -(2**63)  # in place of a key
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
    size = abs(x) + abs(y) + abs(z)
    return (size > 0) & (size < 1000 * MAX_RANGE)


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
    run_of_point, run_keys = _runs(xyz, wanted, per_metre)
    keys, cell_of_run = np.empty(len(run_keys), np.int64), np.full(len(run_keys), -1, np.int32)
    slots, count = np.full(4096, -1, np.int32), 0
    for run, key in enumerate(run_keys):
        if key != _LEFT_OUT:
            if 3 * count > len(slots):
                slots = _rehashed(keys, count, 8 * len(slots))
            slot = _slot(keys, slots, key)
            if slots[slot] < 0:
                slots[slot], keys[count] = count, key
                count += 1
            cell_of_run[run] = slots[slot]
    starts = np.zeros(count + 3, np.int32)  # a counting sort, with the points that are left out first
    for run in run_of_point:
        starts[cell_of_run[run] + 3] += 1
    for cell in range(count + 1):
        starts[cell + 2] += starts[cell + 1]
    order, left_out = np.empty(len(wanted), np.int32), starts[2]
    for i, run in enumerate(run_of_point):
        order[starts[cell_of_run[run] + 2]] = i
        starts[cell_of_run[run] + 2] += 1
    return Grid(keys[:count], starts[1 : count + 2] - left_out, order[left_out:], slots)


@compiled
def _runs(xyz: np.ndarray, wanted: np.ndarray, per_metre: float) -> tuple[np.ndarray, np.ndarray]:
    """Points in a row mostly share a cell. Returns each point's run of equal keys, and each run's key."""
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    keys, run_of_point = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int32)
    for i in range(len(keys)):
        key = key_at(xs[i], ys[i], zs[i], per_metre)
        keys[i] = key if wanted[i] & is_place(xs[i], ys[i], zs[i]) else _LEFT_OUT
    runs, last = 0, _LEFT_OUT + 1
    for i in range(len(keys)):  # without branches, which would be mispredicted at every new cell
        key = keys[i]
        runs += key != last
        keys[runs - 1], run_of_point[i], last = key, runs - 1, key
    return run_of_point, keys[:runs]


@compiled
def _rehashed(keys: np.ndarray, count: int, size: int) -> np.ndarray:
    slots = np.full(size, -1, np.int32)
    for cell in range(count):
        slots[_slot(keys, slots, keys[cell])] = cell
    return slots
