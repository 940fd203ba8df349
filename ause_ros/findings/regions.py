"""The points that a finding stands for, in any scan of its drive."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ause_ros.findings import cells
from ause_ros.findings.across_scans import Candidate
from ause_ros.findings.cell_votes import CellVotes
from ause_ros.findings.finding import OBJECT, SENSOR

GROWTH = 2  # cells by which a place extends over neighbours whose label the model does not confirm
OBJECT_GROWTH = 6  # cells by which it extends, if its label ends within them
CONFIRMED = 0.2  # of a cell's votes
SENSOR_MARGIN = 0.1  # m around something that rides with the sensor


@dataclass(frozen=True)
class LabelledScan:
    xyz: np.ndarray  # (3, N) float32
    truth: np.ndarray  # uint8 class indices
    instances: np.ndarray
    pose: np.ndarray

    @cached_property
    def keys(self) -> np.ndarray:
        """Each point's cell and label, with no prediction."""
        return cells.keys_of(self.xyz, self.pose, self.truth, np.zeros_like(self.truth))


Region = Callable[[LabelledScan], np.ndarray]  # gives an (N,) mask


def region_of(candidate: Candidate) -> Region:
    """A region holds only points with the disputed label."""
    rows, truth = candidate.rows, candidate.group.pair >> 8
    if candidate.group.kind == OBJECT:
        return lambda scan: (scan.truth == truth) & (scan.instances == rows["instance"][0])
    if candidate.group.kind == SENSOR:
        low = np.quantile(rows["low"], 0.1, axis=0)[:, None] - SENSOR_MARGIN
        high = np.quantile(rows["high"], 0.9, axis=0)[:, None] + SENSOR_MARGIN
        return lambda scan: (scan.truth == truth) & ((low <= scan.xyz) & (scan.xyz <= high)).all(axis=0)
    keys, cell_votes = candidate.group.keys, candidate.cell_votes
    keys = _grown(keys if len(keys) else _sighted(candidate, cell_votes), cell_votes)
    labelled = np.unique(keys & ~cells.PREDICTED)

    def in_place(scan: LabelledScan) -> np.ndarray:
        mask = scan.truth == truth
        mask[mask] = cells.positions(labelled, cells.coarser(scan.keys[mask], cell_votes.level)) >= 0
        return np.asarray(mask)

    return in_place


def _grown(keys: np.ndarray, cell_votes: CellVotes) -> np.ndarray:
    """The model is seldom right about a whole object, so take in the parts that it missed."""
    whole, own_votes = keys, (cell_votes.confirming(keys) + cell_votes.against(keys)).sum()
    for _ in range(OBJECT_GROWTH):
        before, whole = whole, _labelled_around(whole, cell_votes, confirmed=np.inf)
        if cell_votes.confirming(np.setdiff1d(whole, keys)).sum() >= CONFIRMED * own_votes:
            break
        if len(whole) == len(before):  # nothing else nearby has this label
            return whole
    for _ in range(GROWTH):
        keys = _labelled_around(keys, cell_votes, CONFIRMED)
    return keys


def _labelled_around(keys: np.ndarray, cell_votes: CellVotes, confirmed: float) -> np.ndarray:
    """These cells, and their neighbours that have the same label with less than that share of the votes."""
    around = cells.with_neighbours(keys, cell_votes.level)
    confirming = cell_votes.confirming(around)
    total = confirming + cell_votes.against(around)
    return np.union1d(keys, around[(total > 0) & (confirming < confirmed * np.maximum(total, 1e-9))])


def _sighted(candidate: Candidate, cell_votes: CellVotes) -> np.ndarray:
    """For a place without a majority: the cells within its sightings that got any vote for its prediction."""
    keys = cell_votes.keys[cell_votes.keys & cells.PAIR == candidate.group.pair]
    centres = cells.centres(keys, cell_votes.level, np.array(candidate.drive.anchor))
    half, inside = cells.SIZE * 2**cell_votes.level / 2, np.zeros(len(keys), bool)
    for low, high in map(candidate.fixed_box, candidate.rows):
        inside |= ((low - half <= centres) & (centres <= high + half)).all(axis=1)
    return np.asarray(keys[inside])
