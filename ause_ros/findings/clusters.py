"""Clustering wrong points in 3-D, and telling wrong objects from the borders of correct ones."""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.findings.grid import NEIGHBOURS, Grid, cell_of, key_at

PER_METRE = 2.0  # points in cells that touch are connected: always within 0.5 m, never past 1.8 m
PROBES = 8  # points of a cluster that the border test looks at
BORDER, ATTACHED, APART = range(3)  # the kinds of cluster
RIGHT_POINT = -2  # in place of a cluster number


@compiled
def connect(grid: Grid, pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cluster (RIGHT_POINT where `pair` is 0, -1 outside the grid), and their sizes.

    `pair` is (N,) uint16, and only points with the same value join. This is a union-find whose nodes
    are the points of one value in one cell.
    """
    cluster = np.full(len(pair), -1, np.int32)
    node_of_pair = np.full(1 << 16, -1, np.int32)
    pairs, parent = np.empty(len(grid.order), np.uint16), np.empty(len(grid.order), np.int32)
    first = np.zeros(len(grid.keys) + 1, np.int32)
    nodes = 0
    for cell in range(len(grid.keys)):
        for at in range(grid.starts[cell], grid.starts[cell + 1]):
            i = grid.order[at]
            if pair[i] and node_of_pair[pair[i]] < first[cell]:
                node_of_pair[pair[i]], pairs[nodes], parent[nodes] = nodes, pair[i], nodes
                nodes += 1
            cluster[i] = node_of_pair[pair[i]] if pair[i] else RIGHT_POINT
        first[cell + 1] = nodes
    node_of_pair[:] = -1
    for cell in range(len(grid.keys)):
        if first[cell] == first[cell + 1]:
            continue
        for node in range(first[cell], first[cell + 1]):
            node_of_pair[pairs[node]] = node
        for step in NEIGHBOURS[:13]:  # the other half reach this cell in their turn
            other = cell_of(grid, grid.keys[cell] + step)
            if other >= 0:
                for node in range(first[other], first[other + 1]):
                    twin = node_of_pair[pairs[node]]
                    if twin >= first[cell]:
                        a, b = _root(parent, node), _root(parent, twin)
                        parent[max(a, b)] = min(a, b)
    for node in range(nodes):  # a parent always comes first
        parent[node] = parent[parent[node]]
    sizes = np.zeros(nodes, np.int32)
    for i in range(len(cluster)):
        if cluster[i] >= 0:
            cluster[i] = parent[cluster[i]]
            sizes[cluster[i]] += 1
    return cluster, sizes


@compiled
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@compiled
def members(cluster: np.ndarray, sizes: np.ndarray, least: int) -> tuple[np.ndarray, np.ndarray]:
    """The points of every cluster that has at least `least`, end to end, and where each cluster begins."""
    starts, fill = np.zeros(len(sizes) + 1, np.int32), np.empty(len(sizes), np.int32)
    count = 0
    for c in range(len(sizes)):
        if sizes[c] >= least:
            fill[c], starts[count + 1] = starts[count], starts[count] + sizes[c]
            count += 1
    points = np.empty(starts[count], np.int32)
    for i in range(len(cluster)):
        if cluster[i] >= 0 and sizes[cluster[i]] >= least:
            points[fill[cluster[i]]] = i
            fill[cluster[i]] += 1
    return points, starts[: count + 1]


@compiled
def kinds(
    grid: Grid,
    xyz: np.ndarray,
    truth: np.ndarray,
    cluster: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Each cluster's kind, from how it meets the correctly predicted points of its labelled class.

    APART: none of them is near, as for a pole that is wrong all over. BORDER: the cluster is a line one
    point wide beside them, so that none of its points lies behind another, as seen from the nearest
    correct point. ATTACHED: it touches them, and is wider than that.
    """
    found, near = np.full(len(starts) - 1, BORDER), np.empty(len(grid.order), np.int32)
    for c in range(len(found)):
        size, inner, least = starts[c + 1] - starts[c], 0, APART
        for probe in range(PROBES):
            i = points[starts[c] + (2 * probe + 1) * size // (2 * PROBES)]
            kind = _kind_at(grid, xyz, truth, cluster, i, near)
            inner, least = inner + (kind != BORDER), min(least, max(kind, ATTACHED))
            if 4 * inner >= PROBES:
                found[c] = least
                break
    return found


@compiled
def _kind_at(
    grid: Grid, xyz: np.ndarray, truth: np.ndarray, cluster: np.ndarray, i: int, near: np.ndarray
) -> int:
    x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
    home, count, gap, nearest = key_at(x, y, z, PER_METRE), 0, np.inf, -1
    for step in NEIGHBOURS:
        cell = cell_of(grid, home + step)
        if cell < 0:
            continue
        for at in range(grid.starts[cell], grid.starts[cell + 1]):
            j = grid.order[at]
            if truth[j] != truth[i]:
                continue
            if cluster[j] == cluster[i]:
                near[count] = j
                count += 1
            elif cluster[j] == RIGHT_POINT:
                square = (xyz[0, j] - x) ** 2 + (xyz[1, j] - y) ** 2 + (xyz[2, j] - z) ** 2
                if square < gap:
                    gap, nearest = square, j
    if nearest < 0:
        return APART
    ax, ay, az = x - xyz[0, nearest], y - xyz[1, nearest], z - xyz[2, nearest]
    for j in near[:count]:
        dx, dy, dz = xyz[0, j] - x, xyz[1, j] - y, xyz[2, j] - z
        ahead, square = dx * ax + dy * ay + dz * az, dx * dx + dy * dy + dz * dz
        if 0 < square < 4 * gap and ahead > 0.75 * np.sqrt(square * gap):  # within about 40 degrees
            return ATTACHED
    return BORDER
