"""Which sightings of a drive show the same thing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.cell_votes import CellVotes, Poll
from ause_ros.findings.drive import PROBES, Drive, object_keys
from ause_ros.findings.finding import OBJECT, PLACE, SENSOR

RIDING_SHARE, RIDING_STOPS = 0.25, 3  # of the route's positions, from which a riding thing is seen
RIDING_TOLERANCE = 0.15  # m by which the corners of its box typically vary


@dataclass(frozen=True)
class Group:
    """The sightings of one finding."""

    kind: str
    rows: np.ndarray  # positions among the drive's sightings
    pair: int  # labelled class << 8 | predicted class
    poll: Poll
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # cells with a majority


def groups_of(drive: Drive, rows: np.ndarray, cell_votes: CellVotes) -> list[Group]:
    """No sighting is in two groups. Those on the fringe of a disputed place are in none."""
    free = np.ones(len(rows), bool)
    groups = [*_objects(drive, rows, free), *_riding(drive, rows, free)]
    probes = cells.coarser(rows["probes"], cell_votes.level)
    groups += _disputed_places(cell_votes, probes, free)
    return [*groups, *_other_places(cell_votes, probes, free & rows["confident"])]


def _objects(drive: Drive, rows: np.ndarray, free: np.ndarray) -> Iterator[Group]:
    """Instances that some scan predicts as another class, as a whole. Clears `free` for their rows."""
    keys, values = drive.objects.sorted_items()
    own = object_keys(rows["instance"], rows["probes"][:, 0])
    for members in split_by(own >> 8, rows["instance"] > 0):
        whole = np.unique(own[members[rows["whole"][members]]])
        if len(whole):
            key = whole[drive.objects.get(whole).argmax()]
            first, last = np.searchsorted(keys, [key & ~cells.PREDICTED, key | cells.PREDICTED])
            chosen = drive.objects.get(np.array([key, votes.confirming(key)]))
            (agreeing, confirming), total = votes.votes_in(chosen), votes.votes_in(values[first:last]).sum()
            free[members], sure = False, votes.sure_votes_in(chosen)[0]
            members = members[own[members] == key]
            yield Group(
                OBJECT,
                members,
                int(key & cells.PAIR),
                Poll(agreeing, sure, confirming, total, confirming, total),
            )


def _riding(drive: Drive, rows: np.ndarray, free: np.ndarray) -> Iterator[Group]:
    """Sightings whose box stays put in the cloud's frame while the sensor moves. Clears `free` for them."""
    least = max(RIDING_STOPS, RIDING_SHARE * len(np.unique(_stops(drive.positions()))))
    stops = _stops(np.array([pose[:3, 3] for _, pose in drive.scans]).reshape(-1, 3))[rows["scan"]]
    boxes, centres = np.hstack([rows["low"], rows["high"]]), (rows["low"] + rows["high"]) / 2
    keys = cells.keys_of(centres.T + np.float32(1e-4), np.eye(4), rows["truth"], rows["predicted"])
    distinct, counts = np.unique(keys, return_counts=True)
    scans = drive.route.items()[1].sum()
    for key in distinct[np.argsort(-counts, kind="stable")][: np.count_nonzero(counts >= least / 4)]:
        candidates = np.flatnonzero(free & (keys & cells.PAIR == key & cells.PAIR))
        near = candidates[np.isin(keys[candidates] - key, cells.steps(0))]
        if len(near) < least:
            continue
        box = np.median(boxes[near], axis=0)
        alike = near[np.abs(boxes[near] - box).max(axis=1) < RIDING_TOLERANCE]
        if len(np.unique(stops[alike])) >= least:
            inside = (centres[candidates] > box[:3] - cells.SIZE) & (
                centres[candidates] < box[3:] + cells.SIZE
            )
            members = candidates[inside.all(axis=1)]
            free[members], seen = False, len(np.unique(rows["scan"][members]))
            sure = seen * rows["certainty"][members].mean()
            yield Group(
                SENSOR,
                members,
                int(key & cells.PAIR),
                Poll(seen, sure, scans - seen, scans, scans - seen, scans),
            )


def _disputed_places(cell_votes: CellVotes, probes: np.ndarray, free: np.ndarray) -> Iterator[Group]:
    """Touching cells in which most views give one wrong class. Clears `free` on and beside them."""
    keys = cell_votes.majorities()
    at = cells.positions(keys, probes)
    members = np.flatnonzero(free & (2 * (at >= 0).sum(axis=1) > PROBES))
    if not len(members):
        return
    at, leader = at[members], at[members].max(axis=1)
    shared = np.stack([np.broadcast_to(leader[:, None], at.shape)[at >= 0], at[at >= 0]])
    place = cells.components(len(keys), np.hstack([cells.touching(keys, cell_votes.level), shared]))
    sighted = np.isin(place, place[leader])
    owner, keys, place = place[leader], keys[sighted], np.unique(place[sighted], return_inverse=True)[1]
    free[members] = False
    free[free] = ~_beside(keys, probes[free], cell_votes.level)
    for own, poll, where in zip(split_by(owner), cell_votes.polls(keys, place), split_by(place), strict=True):
        yield Group(PLACE, members[own], int(keys[where[0]] & cells.PAIR), poll, keys=keys[where])


def _other_places(cell_votes: CellVotes, probes: np.ndarray, free: np.ndarray) -> Iterator[Group]:
    """The remaining sightings, which most views contradict, grouped where they touch."""
    members = np.flatnonzero(free)
    if not len(members):
        return
    keys = np.unique(probes[members])
    at = cells.positions(keys, probes[members])
    shared = np.stack([at[:, 0].repeat(PROBES), at.ravel()])
    place = cells.components(len(keys), np.hstack([cells.touching(keys, cell_votes.level), shared]))
    for own, poll in zip(split_by(place[at[:, 0]]), cell_votes.polls(keys, place), strict=True):
        yield Group(PLACE, members[own], int(probes[members[own[0]], 0] & cells.PAIR), poll)


def _beside(keys: np.ndarray, probes: np.ndarray, level: int) -> np.ndarray:
    """Whether any of a sighting's probes is in or next to one of these cells."""
    found = np.zeros(len(probes), bool)
    for step in cells.steps(level):
        found |= (cells.positions(keys, probes + step) >= 0).any(axis=1)
    return found


def _stops(positions: np.ndarray) -> np.ndarray:
    """A number for each position, which is the same within a square of 2 m."""
    return np.asarray(np.floor(positions[:, :2] / 2).astype(np.int64) @ (2**32, 1))


def split_by(labels: np.ndarray, wanted: np.ndarray | None = None) -> list[np.ndarray]:
    """The positions that have each label, by rising label."""
    chosen = np.arange(len(labels)) if wanted is None else np.flatnonzero(wanted)
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    return np.split(chosen, np.flatnonzero(np.diff(labels[chosen])) + 1) if len(chosen) else []
