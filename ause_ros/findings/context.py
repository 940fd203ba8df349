"""A sample of the points around a finding, from which the report draws its pictures."""

import numpy as np

from ause_ros.core.jit import compiled
from ause_ros.findings.grid import is_place
from ause_ros.metrics.points import ScoredPoints

OWN_POINTS, OTHER_POINTS = 800, 2000  # the most that are kept, of the finding and of its surroundings
CONTEXT = np.dtype(
    [
        ("uncertainty", "f4"),
        *((axis, "i2") for axis in "xyz"),  # from the centre of the finding's box, in steps of UNIT
        ("truth", "u1"),
        ("predicted", "u1"),
        ("found", "?"),  # the point belongs to the finding
    ]
)
NO_CONTEXT = np.zeros(0, CONTEXT)
UNIT = 0.01  # m


def context(points: ScoredPoints, indices: np.ndarray) -> np.ndarray:
    """CONTEXT records for the `points` at `indices`, and for those around them."""
    records, uncertainty = np.empty(OWN_POINTS + OTHER_POINTS, CONTEXT), points.uncertainty["predictive"]
    own = indices.astype(np.int32, copy=False)
    return records[: _fill(records, points.xyz, points.truth, points.predicted, uncertainty, own)]


@compiled
def margin(distance: float) -> float:
    """Metres of surroundings on each side. Far from the sensor, points are sparse and more is needed."""
    return min(2 + 0.15 * distance, 8.0)


@compiled
def box_of(xyz: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest corner of the box around some columns of (3, N) `xyz`."""
    low, high = np.empty(3, np.float32), np.empty(3, np.float32)
    for axis in range(3):
        values = xyz[axis]
        least = most = values[indices[0]]
        for i in indices:
            least = values[i] if values[i] < least else least
            most = values[i] if values[i] > most else most
        low[axis], high[axis] = least, most
    return low, high


@compiled
def _fill(
    records: np.ndarray,
    xyz: np.ndarray,
    truth: np.ndarray,
    predicted: np.ndarray,
    uncertainty: np.ndarray,
    indices: np.ndarray,
) -> int:
    """Returns the number of records."""
    low, high = box_of(xyz, indices)
    x, y, z = (low + high) / np.float32(2)
    reach = np.float32(min(0.6 * (high - low).max() + margin(np.hypot(x, y)), 2**15 * UNIT))
    own = _thinned(xyz, indices, OWN_POINTS)
    chosen = np.concatenate((own, _thinned(xyz, _around(xyz, x, y, z, reach, indices), OTHER_POINTS)))
    for row, i in enumerate(chosen):
        record = records[row]
        record.x, record.y, record.z = (xyz[0, i] - x) / UNIT, (xyz[1, i] - y) / UNIT, (xyz[2, i] - z) / UNIT
        record.truth, record.predicted, record.uncertainty = truth[i], predicted[i], uncertainty[i]
        record.found = row < len(own)
    return len(chosen)


@compiled
def _around(xyz: np.ndarray, x: float, y: float, z: float, reach: np.float32, own: np.ndarray) -> np.ndarray:
    """The points within a cube, but for `own`."""
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    near = np.zeros(-(-len(xs) // 8) * 8, np.uint8)
    for i in range(len(xs)):
        near[i] = (abs(xs[i] - x) < reach) & (abs(ys[i] - y) < reach) & (abs(zs[i] - z) < reach)
    for i in own:
        near[i] = 0
    found, count = np.empty(len(near) + 1, np.int32), 0
    for word, any_near in enumerate(near.view(np.uint64)):  # most points are far, so skip eight at a time
        for i in range(8 * word, 8 * word + 8 * (any_near != 0)):
            found[count] = i
            count += near[i]
    return found[:count]


@compiled
def _thinned(xyz: np.ndarray, indices: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of `indices`, spread evenly, without points that had no return."""
    kept, count = np.empty(min(len(indices), most), np.int32), 0
    step, jitter = len(indices) / max(len(kept), 1), 0
    for k in range(len(kept)):
        jitter = (jitter + 633) & 1023  # a fixed stride could keep hitting the same beams
        i = indices[int((k + jitter / 1024) * step) if step > 2 else int(k * step)]
        if is_place(xyz[0, i], xyz[1, i], xyz[2, i]):
            kept[count] = i
            count += 1
    return kept[:count]
