"""How the views of a drive vote on what a place or an object is.

A scan has one vote for each cell and labelled class that it sees, and splits it among the predicted
classes by their points. So a near view with many points counts no more than a far one. A value in
the tables packs two sums: the votes in the upper half, and votes times certainty in the lower.
"""

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.findings.cells import NO_CELL, PREDICTED
from ause_ros.findings.counts import Counts

VOTE = 32  # units in one vote
UNSURE = 3  # certainty falls from 1 at an uncertainty of 0, to 0 at this many times the threshold


def certainties(uncertainty: np.ndarray, threshold: float) -> np.ndarray:
    """Each point's count of 1 and its certainty in units of 1 / VOTE, packed as in the tables."""
    slope = np.float32(VOTE / (UNSURE * (abs(threshold) or 1)))
    return _certainties(uncertainty, np.float32(threshold), slope)


def uncertainty_of(certainty: np.ndarray, threshold: float) -> np.ndarray:
    """The uncertainty that has this certainty of 0..1."""
    return np.asarray(threshold + (UNSURE * (1 - certainty) - 1) * (abs(threshold) or 1))


def cast(keys: np.ndarray, packed_points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One scan's distinct keys and their votes, from its points' keys and `certainties`."""
    points = Counts(len(keys) // 8)
    points.add(*_summed_runs(keys, packed_points))
    keys, sums = points.items()
    totals = Counts(len(keys))
    totals.add(keys & ~PREDICTED, sums >> 32)
    return _shares(keys, sums, totals.get(keys & ~PREDICTED))


def votes_in(values: np.ndarray) -> np.ndarray:
    """Packed values as numbers of views."""
    return (values >> 32) / VOTE


def sure_votes_in(values: np.ndarray) -> np.ndarray:
    """As `votes_in`, with each vote weighted by its certainty."""
    return (values & 0xFFFFFFFF) / VOTE


def confirming(keys: np.ndarray) -> np.ndarray:
    """The keys of the same cells and labels, where the prediction is the label."""
    return np.asarray(keys & ~PREDICTED | keys >> 8 & PREDICTED)


@compiled
def _certainties(uncertainty: np.ndarray, threshold: np.float32, slope: np.float32) -> np.ndarray:
    packed, at_threshold = np.empty(len(uncertainty), np.int64), np.float32(VOTE * (1 - 1 / UNSURE))
    for i in range(len(packed)):
        certainty = at_threshold + (threshold - uncertainty[i]) * slope
        packed[i] = 1 << 32 | (np.int32(min(certainty, np.float32(VOTE))) if certainty > 0 else 0)
    return packed


@compiled
def _summed_runs(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points in a row mostly share a key. Summing them first, without branches, saves most of the hashing."""
    run_keys, sums = np.empty_like(keys), np.empty_like(values)
    runs, last, total = 0, NO_CELL - 1, 0
    for i in range(len(keys)):
        same = keys[i] == last
        runs, total, last = runs + 1 - same, total * same + values[i], keys[i]
        run_keys[runs - 1], sums[runs - 1] = last, total
    return run_keys[:runs], sums[:runs]


@compiled
def _shares(keys: np.ndarray, sums: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    voting, votes = keys.copy(), np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        units = np.int64(VOTE * (sums[i] >> 32) / totals[i] + 0.5)
        votes[i] = units << 32 | np.int64((sums[i] & 0xFFFFFFFF) / totals[i] + 0.5)
        if units == 0 or (keys[i] >> 8 & 0xFF) == IGNORED or (keys[i] & 0xFF) == IGNORED:
            voting[i] = NO_CELL
    return voting, votes
