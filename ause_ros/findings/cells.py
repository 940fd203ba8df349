"""Cells of a drive's fixed frame, as integer keys.

From the highest bit down, a key holds x, y and z in cells (18, 18 and 11 bits), the labelled class and
the predicted class (8 bits each). Coordinates wrap around, so UTM and ECEF poses work, and only places
131 km apart share a key. A cell of level L is 2**L cells wide: the lowest L bits of each axis are 0.
"""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ause_ros.core.jit import compiled
from ause_ros.findings.grid import is_place

SIZE = 0.5  # m, at level 0
NO_CELL = -1
ON_A_SURFACE = 9  # of the 27 cells around one, about this many lie on the same surface
PAIR, PREDICTED = 0xFFFF, 0xFF  # masks
_SHIFTS, _SPANS = (45, 27, 16), (2**18, 2**18, 2**11)
_STEPS = np.array([sum((d - 1) << s for d, s in zip(at, _SHIFTS, strict=True)) for at in np.ndindex(3, 3, 3)])


def keys_of(xyz: np.ndarray, pose: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(N,) keys for (3, N) points whose frame is at the 4x4 `pose`. NO_CELL where there is no return."""
    rows = pose[:3] / SIZE
    whole = np.floor(rows[:, 3])  # taken out first, since float32 cannot hold a UTM coordinate
    rows[:, 3] -= whole
    origin = ((whole + np.array(_SPANS) // 2) % _SPANS).astype(np.int32)
    return _keys(np.ascontiguousarray(xyz), rows.astype(np.float32), origin, truth, predicted)


@compiled
def _keys(
    xyz: np.ndarray, rows: np.ndarray, origin: np.ndarray, truth: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    keys = np.empty(len(xs), np.int64)
    for i in range(len(keys)):
        keys[i] = np.int64(truth[i]) << 8 | np.int64(predicted[i])
    for axis in range(3):
        a, b, c, d = rows[axis]
        first, mask, shift = origin[axis], _SPANS[axis] - 1, _SHIFTS[axis]
        for i in range(len(keys)):
            keys[i] |= (np.int32(np.floor(a * xs[i] + b * ys[i] + c * zs[i] + d)) + first & mask) << shift
    for i in range(len(keys)):
        keys[i] = keys[i] if is_place(xs[i], ys[i], zs[i]) else NO_CELL
    return keys


def cube(centre: np.ndarray, reach: int, level: int) -> np.ndarray:
    """The sorted keys, without classes, of the cells up to `reach` cells from a position."""
    middle = np.floor(centre / SIZE).astype(np.int64) + np.array(_SPANS) // 2
    along = np.arange(-reach, reach + 1) << level
    x, y, z = ((at + along) % span << shift for at, span, shift in zip(middle, _SPANS, _SHIFTS, strict=True))
    return np.sort(coarser(x[:, None, None] | y[:, None] | z, level), axis=None)


def centres(keys: np.ndarray, level: int, near: np.ndarray) -> np.ndarray:
    """(N, 3) in metres. `near` is any position within 65 km, which undoes the wrapping."""
    spans, reference = np.array(_SPANS), np.floor(near / SIZE).astype(np.int64)
    steps = ((keys[:, None] >> np.array(_SHIFTS)) - reference) % spans - spans // 2
    return np.asarray((reference + steps + 2**level / 2) * SIZE)


def coarser(keys: np.ndarray, level: int) -> np.ndarray:
    """The keys of the cells of `level` that hold these cells."""
    return np.asarray(keys & ~sum((2**level - 1) << shift for shift in _SHIFTS))


def steps(level: int) -> np.ndarray:
    """What to add to a key to get the 27 cells around it, itself included."""
    return np.asarray(_STEPS << level)


def with_neighbours(keys: np.ndarray, level: int) -> np.ndarray:
    """Sorted, and each once."""
    return np.unique(keys[:, None] + steps(level))


def positions(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key stands in the sorted array `known`, or -1."""
    if not len(known):
        return np.full(keys.shape, -1)
    at = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[at] == keys, at, -1)


def touching(keys: np.ndarray, level: int) -> np.ndarray:
    """(2, E) positions in the sorted `keys` of cells that touch and have the same class pair."""
    edges = []
    for step in steps(level)[:13]:  # the other 13 give the same edges, reversed
        other = positions(keys, keys + step)
        edges.append(np.stack([np.flatnonzero(other >= 0), other[other >= 0]]).astype(np.int32))
    return np.hstack(edges)


def components(nodes: int, edges: np.ndarray) -> np.ndarray:
    """Each node's connected component, numbered from 0 in the order of the nodes."""
    graph = coo_matrix((np.ones(edges.shape[1], bool), tuple(edges)), shape=(nodes, nodes))
    return np.asarray(connected_components(graph, directed=False)[1])
