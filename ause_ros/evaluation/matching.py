"""Which label belongs to which predicted point."""

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.core.pose import moved, rigid
from ause_ros.evaluation.settings import Pairing
from ause_ros.findings.grid import Grid, build, cell_of, is_place, key_at

MIN_OVERLAP = 0.5  # of the smaller cloud
_CELL = 16  # tolerances across, so that most searches stay inside one cell
_CROWD = 4096  # candidates looked at in a cell; only degenerate clouds have more


def truth_by_point(
    predictions: Cloud, xyz: np.ndarray, labels: Cloud, truth: np.ndarray, pairing: Pairing
) -> np.ndarray:
    """`truth`, which is in the order of `labels`, in the order of the predictions' (3, N) `xyz`."""
    if pairing.by == "index":
        if len(truth) != xyz.shape[1]:
            raise InputError(
                f"{len(truth)} labels cannot pair by index with {xyz.shape[1]} predictions: "
                "set pairing.by to position"
            )
        return truth
    places = np.stack(labels.xyz())
    if any(pairing.transform):
        places = np.stack(moved(list(places), *rigid(pairing.transform)))
    elif labels.frame.lstrip("/") != predictions.frame.lstrip("/"):
        raise InputError(
            f"the labels are in frame {labels.frame!r} and the predictions in {predictions.frame!r}: "
            "set pairing.transform, or set pairing.by to index"
        )
    if len(truth) == xyz.shape[1] and _agree(xyz.ravel(), places.ravel(), pairing.distance):
        return truth
    grid = build(xyz, np.ones(xyz.shape[1], np.bool_), 1 / (_CELL * pairing.distance))
    by_point, met, offered = _by_position(grid, xyz, places, truth, pairing.distance)
    if not met or met < MIN_OVERLAP * min(offered, len(grid.order)):
        raise InputError(
            f"the clouds do not overlap: {met} of {offered} labels lie within {pairing.distance} m of "
            f"one of {len(grid.order)} predictions. If they are deskewed, set pairing.by to index; "
            "if moved, set pairing.transform; if rounded, raise pairing.distance"
        )
    return by_point


@compiled
def _agree(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> bool:
    apart = False
    for i in range(len(ours)):
        a, b = ours[i], theirs[i]
        apart |= (not abs(a - b) <= tolerance) & ((abs(a) < np.inf) | (abs(b) < np.inf))
    return not apart


@compiled
def _by_position(
    grid: Grid, xyz: np.ndarray, places: np.ndarray, truth: np.ndarray, tolerance: float
) -> tuple[np.ndarray, int, int]:
    """Each label goes to the nearest point that has none yet."""
    by_point, taken = np.full(xyz.shape[1], IGNORED, np.uint8), np.zeros(xyz.shape[1], np.bool_)
    per_metre, met, offered = 1 / (_CELL * tolerance), 0, 0
    for label in range(len(truth)):
        x, y, z = places[0, label], places[1, label], places[2, label]
        if not is_place(x, y, z):
            continue
        offered += 1
        best, nearest, home = tolerance**2, -1, key_at(x, y, z, per_metre)
        for corner in range(-1, 8):  # its own cell, then those that its tolerance reaches into
            dx, dy, dz = (corner & 1) * 2 - 1, (corner & 2) - 1, (corner & 4) // 2 - 1
            reach = tolerance if corner >= 0 else 0.0
            key = key_at(x + dx * reach, y + dy * reach, z + dz * reach, per_metre)
            cell = -1 if corner >= 0 and key == home else cell_of(grid, key)
            if cell < 0:
                continue
            for i in grid.order[grid.starts[cell] : grid.starts[cell + 1]][:_CROWD]:
                gap = (xyz[0, i] - x) ** 2 + (xyz[1, i] - y) ** 2 + (xyz[2, i] - z) ** 2
                if gap < best and not taken[i]:
                    best, nearest = gap, i
            if best == 0:
                break
        if nearest >= 0:
            by_point[nearest], taken[nearest] = truth[label], True
            met += 1
    return by_point, met, offered
