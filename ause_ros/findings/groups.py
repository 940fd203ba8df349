"""Which sightings of a drive show the same thing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.drive import PROBES, Drive, object_keys
from ause_ros.findings.finding import OBJECT, PLACE, SENSOR

MAJORITY = 0.5  # of a cell's votes
RIDING_SHARE, RIDING_STOPS = 0.25, 3  # of the route's positions, from which a riding thing is seen
RIDING_TOLERANCE = 0.15  # m by which the corners of its box typically vary


class Poll(NamedTuple):
    """The votes on a finding, summed over its cells."""

    agreeing: float  # for the predicted class
    sure: float  # the same, weighted by certainty
    confirming: float  # for the label
    total: float
    around: float  # for the label, in and beside its cells
    views: float  # of a typical cell, or of the object


@dataclass(frozen=True)
class Group:
    """The sightings of one finding."""

    kind: str
    rows: np.ndarray  # positions among the drive's sightings
    pair: int  # labelled class << 8 | predicted class
    poll: Poll
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # cells with a majority


class CellVotes:
    """The votes against the labels of a drive, cell by cell, beside all votes on those cells."""

    def __init__(self, drive: Drive) -> None:
        self.level, self._right = drive.wrong.level, drive.right
        self._right_scale = 4.0 ** (drive.wrong.level - drive.right.level)  # cells lie on surfaces
        self.keys, self.values = drive.wrong.sorted_items()
        self._sums = np.concatenate([[0], np.cumsum(self.values >> 32)])

    def confirming(self, keys: np.ndarray) -> np.ndarray:
        return votes.votes_in(self._right.get(votes.confirming(keys))) * self._right_scale

    def against(self, keys: np.ndarray) -> np.ndarray:
        """For any class but the label."""
        first, last = (
            np.searchsorted(self.keys, k) for k in (keys & ~cells.PREDICTED, keys | cells.PREDICTED)
        )
        return np.asarray((self._sums[last] - self._sums[first]) / votes.VOTE)

    def majorities(self) -> np.ndarray:
        """The sorted keys that have most of their cell's votes."""
        parts = range(0, len(self.keys), 2**16)  # in parts, to save memory
        won = [self._won(self.keys[at : at + 2**16], self.values[at : at + 2**16]) for at in parts]
        return np.concatenate([np.zeros(0, np.int64), *won])

    def polls(self, keys: np.ndarray, groups: np.ndarray) -> list[Poll]:
        """One for each group of cells. `groups` numbers them from 0."""
        at = cells.positions(self.keys, keys)
        values = np.where(at >= 0, self.values[at], 0) if len(self.keys) else np.zeros_like(keys)
        confirming = self.confirming(keys)
        total = confirming + self.against(keys)
        around = sum(self.confirming(keys + step) for step in cells.steps(self.level)) / 9  # on a surface
        columns = votes.votes_in(values), votes.sure_votes_in(values), confirming, total, around, total**2
        sums = np.column_stack([np.bincount(groups, column) for column in columns])
        sums[:, 5] = sums[:, 5] / np.maximum(sums[:, 3], 1e-9) / 4**self.level
        return [Poll(*row) for row in sums.tolist()]

    def _won(self, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        return keys[votes.votes_in(values) > MAJORITY * (self.confirming(keys) + self.against(keys))]


def groups_of(drive: Drive, rows: np.ndarray) -> list[Group]:
    """No sighting is in two groups. Those on the fringe of a disputed place are in none."""
    free = np.ones(len(rows), bool)
    groups = [*_objects(drive, rows, free), *_riding(drive, rows, free)]
    cell_votes = CellVotes(drive)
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
            sure = seen * np.average(rows["score"][members] / rows["points"][members])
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
