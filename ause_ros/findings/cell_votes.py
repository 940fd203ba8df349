"""Reading a drive's votes, cell by cell."""

from typing import NamedTuple

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.drive import Drive

MAJORITY = 0.5  # of a cell's votes


class Poll(NamedTuple):
    """The votes on a finding, summed over its cells."""

    agreeing: float  # for the predicted class
    sure: float  # the same, weighted by certainty
    confirming: float  # for the label
    total: float
    around: float  # for the label, in and beside its cells
    views: float  # of a typical cell, or of the object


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
        around = sum(self.confirming(keys + step) for step in cells.steps(self.level)) / cells.ON_A_SURFACE
        columns = votes.votes_in(values), votes.sure_votes_in(values), confirming, total, around, total**2
        sums = np.column_stack([np.bincount(groups, column) for column in columns])
        sums[:, 5] = sums[:, 5] / np.maximum(sums[:, 3], 1e-9) / 4**self.level
        return [Poll(*row) for row in sums.tolist()]

    def winners(self, places: np.ndarray, classes: int, favoured: int) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's key with the most votes, and its value. The `favoured` pair wins wherever it has any.

        `places` are sorted keys without classes. Cells without votes are left out.
        """
        first, last = np.searchsorted(self.keys, (places[0], places[-1] | cells.PAIR))
        wrong = first + np.flatnonzero(cells.positions(places, self.keys[first:last] & ~cells.PAIR) >= 0)
        right = (places[:, None] | np.arange(1, classes + 1) * 0x101).ravel()
        keys, values = (
            np.hstack([self.keys[wrong], right]),
            np.hstack([self.values[wrong], self._right.get(right)]),
        )
        counts = votes.votes_in(values) * np.repeat([1, self._right_scale], [len(wrong), len(right)])
        counts[keys & cells.PAIR == favoured] *= 1e9
        order = np.flatnonzero(counts)[np.argsort(-counts[counts > 0], kind="stable")]
        best = order[np.unique(keys[order] & ~cells.PAIR, return_index=True)[1]]
        return keys[best], values[best]

    def _won(self, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        return keys[votes.votes_in(values) > MAJORITY * (self.confirming(keys) + self.against(keys))]
