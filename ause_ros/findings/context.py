"""A sample of the points around a finding, from which the report draws its pictures."""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.findings.grid import is_place
from ause_ros.metrics.points import ScoredPoints

OWN_POINTS, OTHER_POINTS = 800, 2400  # the most that are kept, of the finding and of its surroundings
MARGIN = 2.0  # m of surroundings on each side, and more around a large finding
CONTEXT = np.dtype(
    [
        ("offset", "f2", 3),  # from the centre of the finding's box, in metres along the cloud's axes
        ("truth", "u1"),
        ("predicted", "u1"),
        ("uncertainty", "f4"),
        ("found", "?"),  # the point belongs to the finding
    ]
)


def context(points: ScoredPoints, indices: np.ndarray) -> np.ndarray:
    """CONTEXT records for the `points` at `indices`, and for those around them."""
    chosen, own, offsets = _sample(points.xyz, indices.astype(np.int32, copy=False))
    records = np.empty(len(chosen), CONTEXT)
    records["offset"] = offsets
    records["truth"], records["predicted"] = points.truth[chosen], points.predicted[chosen]
    records["uncertainty"] = points.uncertainty["predictive"][chosen]
    records["found"] = np.arange(len(chosen)) < own
    return records


@compiled
def box_of(xyz: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest corner of the box around some columns of (3, N) `xyz`."""
    low, high = np.full(3, np.inf, np.float32), np.full(3, -np.inf, np.float32)
    for axis in range(3):
        for i in indices:
            low[axis], high[axis] = min(low[axis], xyz[axis, i]), max(high[axis], xyz[axis, i])
    return low, high


@compiled
def _sample(xyz: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """The chosen points with the finding's own first, the number of those, and all offsets."""
    low, high = box_of(xyz, indices)
    x, y, z = centre = (low + high) / np.float32(2)
    reach = np.float32(0.6 * (high - low).max() + MARGIN)
    near = np.empty(xyz.shape[1], np.bool_)
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    for i in range(len(near)):
        near[i] = (abs(xs[i] - x) < reach) & (abs(ys[i] - y) < reach) & (abs(zs[i] - z) < reach)
    near[indices] = False
    own = _thinned(xyz, indices, OWN_POINTS)
    chosen = np.concatenate((own, _thinned(xyz, np.flatnonzero(near).astype(np.int32), OTHER_POINTS)))
    offsets = np.empty((len(chosen), 3), np.float32)
    for row, i in enumerate(chosen):
        for axis in range(3):
            offsets[row, axis] = xyz[axis, i] - centre[axis]
    return chosen, len(own), offsets


@compiled
def _thinned(xyz: np.ndarray, indices: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of `indices`, spread evenly, without points that had no return."""
    kept, count = np.empty(min(len(indices), most), np.int32), 0
    step = len(indices) / max(len(kept), 1)
    for k in range(len(kept)):
        jitter = k * 0.618034 % 1  # a fixed stride could keep hitting the same beams
        i = indices[int((k + jitter) * step) if step > 2 else int(k * step)]
        if is_place(xyz[0, i], xyz[1, i], xyz[2, i]):
            kept[count] = i
            count += 1
    return kept[:count]
