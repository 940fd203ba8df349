"""Things that ride with the sensor: their box stays put in the cloud's frame while the sensor moves."""

from collections.abc import Iterator

import numpy as np

from ause_ros.findings import cells
from ause_ros.findings.drive import Drive

STOP = 2.0  # m; the route is counted in squares of this size
LEAST_STOPS, LEAST_SHARE = 3, 0.25  # of the route, from which it must be seen
TOLERANCE = 0.15  # m by which the corners of its box may vary


def riding(drive: Drive, rows: np.ndarray, free: np.ndarray) -> Iterator[np.ndarray]:
    """The positions in `rows` of each such thing's sightings. Takes only `free` ones, and clears those."""
    route = drive.positions()
    if not _has_moved(route, LEAST_STOPS):
        return
    least = max(LEAST_STOPS, LEAST_SHARE * _stops(route))
    sensor = np.array([pose[:3, 3] for _, pose in drive.scans])
    boxes, centres = np.hstack([rows["low"], rows["high"]]), (rows["low"] + rows["high"]) / 2
    # The offset keeps a box around the origin from passing for a point with no return.
    keys = cells.keys_of(centres.T + np.float32(1e-4), np.eye(4), rows["truth"], rows["predicted"])
    for near in _crowds(keys, least):
        near = near[free[near]]
        if len(near) < least:
            continue
        box = np.median(boxes[near], axis=0)
        alike = near[np.abs(boxes[near] - box).max(axis=1) < TOLERANCE]
        if len(alike) >= least and _has_moved(sensor[rows["scan"][alike]], least):
            inside = ((box[:3] - cells.SIZE < centres) & (centres < box[3:] + cells.SIZE)).all(axis=1)
            members = np.flatnonzero(free & inside & ((keys ^ keys[near[0]]) & cells.PAIR == 0))
            free[members] = False
            yield members


def _crowds(keys: np.ndarray, least: float) -> Iterator[np.ndarray]:
    """The positions of the keys in and around each crowded cell, the most crowded first."""
    order = np.argsort(keys, kind="stable")
    distinct, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    for cell in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= max(least / 4, 2))]:
        around = cells.positions(distinct, distinct[cell] + cells.steps(0))
        yield np.concatenate([order[starts[at] : starts[at] + counts[at]] for at in around[around >= 0]])


def _has_moved(positions: np.ndarray, least: float) -> bool:
    """A parked sensor may jitter over the corner of four squares, so the distance counts too."""
    return bool(np.ptp(positions, axis=0).max() > STOP and _stops(positions) >= least)


def _stops(positions: np.ndarray) -> int:
    return len(np.unique(np.floor(positions[:, :2] / STOP), axis=0))
