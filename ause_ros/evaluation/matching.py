"""Which label belongs to which predicted point."""

from dataclasses import dataclass

import numpy as np

from ause_ros.core.cloud import Cloud
from ause_ros.core.errors import InputError
from ause_ros.core.jit import compiled
from ause_ros.core.transforms import TransformTree
from ause_ros.evaluation.settings import Pairing, matrix_of_pose
from ause_ros.findings.grid import Grid, build, cell_of, is_place, key_at

MIN_OVERLAP = 0.5  # of the smaller cloud
_CELL = 16  # tolerances across, so that most searches stay inside one cell
_CROWD = 4096  # candidates looked at in a cell; only degenerate clouds have more
_NO_POINTS = np.zeros((3, 0), np.float32)


class NoOverlap(InputError):
    """The two clouds are not of the same points."""


@dataclass(frozen=True)
class Match:
    """Which label each point has. The labelled points that have no prediction come last."""

    label_of_point: np.ndarray | None  # -1 where there is none; None if the clouds have the same order
    missed_xyz: np.ndarray  # (3, M): the labelled points that have no prediction

    def arranged(self, by_label: np.ndarray) -> np.ndarray:
        """Values in the order of the labels, in that of the points. 0 where there is no label."""
        if self.label_of_point is None:
            return by_label
        return by_label.take(self.label_of_point) * (self.label_of_point >= 0)


def match(
    predictions: Cloud,
    xyz: np.ndarray,
    labels: Cloud,
    scored: np.ndarray,
    pairing: Pairing,
    transforms: TransformTree | None = None,
) -> Match:
    """Match `labels` to the predictions' (3, N) `xyz`. `scored` marks the labels that are not ignored."""
    if pairing.by == "index":
        if len(labels) != xyz.shape[1]:
            raise NoOverlap(
                f"{len(labels)} labels cannot pair by index with {xyz.shape[1]} predictions: "
                "set pairing.by to position"
            )
        return Match(None, _NO_POINTS)
    places, distance = _in_frame_of(predictions, labels, pairing, transforms)
    if places.shape == xyz.shape and _agree(xyz.ravel(), places.ravel(), distance):
        return Match(None, _NO_POINTS)
    grid = build(xyz, np.ones(xyz.shape[1], np.bool_), 1 / (_CELL * distance))
    label_of_point, unmatched = _by_position(grid, xyz, places, distance)
    met = np.count_nonzero(label_of_point >= 0)
    offered = met + np.count_nonzero(unmatched)
    if not met or met < MIN_OVERLAP * min(offered, len(grid.order)):
        raise NoOverlap(
            f"the clouds do not overlap: {met} of {offered} labels lie within {distance:.3g} m of "
            f"one of {len(grid.order)} predictions. If they are deskewed, set pairing.by to index; "
            "if moved, set pairing.transform; if rounded, raise pairing.distance"
        )
    missed = np.flatnonzero(unmatched & scored)
    return Match(np.concatenate([label_of_point, missed]), places.take(missed, axis=1))


def truth_by_point(
    cloud: Cloud,
    xyz: np.ndarray,
    labels: Cloud,
    truth: np.ndarray,
    pairing: Pairing,
    transforms: TransformTree | None = None,
) -> np.ndarray:
    """`truth`, which is in the order of `labels`, for the cloud's (3, N) `xyz` alone. 0 is no label."""
    return match(cloud, xyz, labels, np.zeros(len(truth), bool), pairing, transforms).arranged(truth)


def _in_frame_of(
    predictions: Cloud, labels: Cloud, pairing: Pairing, transforms: TransformTree | None
) -> tuple[np.ndarray, float]:
    """The labels' (3, N) places in the predictions' frame, and by how much they may be off."""
    places = np.stack(labels.xyz())
    if any(pairing.transform):
        matrix = matrix_of_pose(pairing.transform)
    elif labels.frame.lstrip("/") == predictions.frame.lstrip("/"):
        return places, pairing.distance
    elif (
        transforms and (found := transforms.lookup(predictions.frame, labels.frame, labels.stamp)) is not None
    ):
        matrix = found
    else:
        raise InputError(
            f"the labels are in frame {labels.frame!r} and the predictions in {predictions.frame!r}, which "
            "TF does not link at this stamp: publish the transform, set pairing.transform, "
            "or set pairing.by to index"
        )
    places[0, ~places.any(axis=0)] = np.nan  # zeros mean no return, and must not become a place
    with np.errstate(invalid="ignore", over="ignore"):
        moved = (matrix[:3, :3] @ places + matrix[:3, 3:]).astype(np.float32)
    # Far from the origin of a map frame, float32 coordinates are coarser than the distance.
    rounding = 2 * float(np.spacing(np.float32(np.linalg.norm(matrix[:3, 3]))))
    return moved, max(pairing.distance, rounding)


@compiled
def _agree(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> bool:
    apart = False
    for i in range(len(ours)):
        a, b = ours[i], theirs[i]
        apart |= (not abs(a - b) <= tolerance) & ((abs(a) < np.inf) | (abs(b) < np.inf))
    return not apart


@compiled
def _by_position(
    grid: Grid, xyz: np.ndarray, places: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's label or -1, and which labels found no point. A label takes the nearest free point."""
    label_of_point, unmatched = np.full(xyz.shape[1], -1, np.int32), np.zeros(places.shape[1], np.bool_)
    per_metre = 1 / (_CELL * tolerance)
    for label in range(places.shape[1]):
        x, y, z = places[0, label], places[1, label], places[2, label]
        if not is_place(x, y, z):
            continue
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
                if gap < best and label_of_point[i] < 0:
                    best, nearest = gap, i
            if best == 0:
                break
        if nearest >= 0:
            label_of_point[nearest] = label
        unmatched[label] = nearest < 0
    return label_of_point, unmatched
