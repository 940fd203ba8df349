"""Which sightings of a drive show the same thing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.cell_votes import CellVotes, Poll
from ause_ros.findings.drive import PROBES, Drive, object_keys
from ause_ros.findings.finding import OBJECT, PLACE, SENSOR
from ause_ros.findings.riding import riding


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
    """Every scan of the drive counts as a view of these. Clears `free` for their rows."""
    scans = int(drive.route.items()[1].sum())
    for members in riding(drive, rows, free):
        seen = len(np.unique(rows["scan"][members]))
        poll = Poll(seen, seen * rows["certainty"][members].mean(), scans - seen, scans, scans - seen, scans)
        yield Group(SENSOR, members, int(rows["probes"][members[0], 0] & cells.PAIR), poll)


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


def split_by(labels: np.ndarray, wanted: np.ndarray | None = None) -> list[np.ndarray]:
    """The positions that have each label, by rising label."""
    chosen = np.arange(len(labels)) if wanted is None else np.flatnonzero(wanted)
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    return np.split(chosen, np.flatnonzero(np.diff(labels[chosen])) + 1) if len(chosen) else []
