"""A coarse context from a drive's votes, for a finding whose points were not kept."""

import numpy as np

from ause_ros.findings import cells, votes
from ause_ros.findings.across_scans import Candidate
from ause_ros.findings.context import CONTEXT, NO_CONTEXT, UNIT, margin
from ause_ros.findings.finding import Finding

MAX_REACH = 14  # cells from the centre
DOTS = 6000  # scattered over the occupied cells


def sketch(finding: Finding, candidate: Candidate, classes: int, threshold: float) -> np.ndarray:
    """Each cell around the finding, with the label and prediction that most views give it."""
    pose = next(pose for name, pose in candidate.drive.scans if name == finding.scan)
    centre, level = pose[:3, :3] @ finding.center + pose[:3, 3], candidate.cell_votes.level
    size, extent = cells.SIZE * 2**level, np.subtract(finding.high, finding.low)
    reach = min(int((0.6 * extent.max() + margin(0.0)) / size) + 1, MAX_REACH)
    keys, values = candidate.cell_votes.winners(
        cells.cube(centre, reach, level), classes, candidate.group.pair
    )
    offsets = (cells.centres(keys, level, centre) - centre) @ pose[:3, :3]
    found = (keys & cells.PAIR == candidate.group.pair) & (np.abs(offsets) <= extent / 2 + size).all(axis=1)
    if not found.any():
        return NO_CONTEXT
    certainty = votes.sure_votes_in(values) / votes.votes_in(values)
    cell = np.arange(DOTS) % len(keys)
    scattered = offsets[cell] + np.random.default_rng(0).uniform(-size / 2, size / 2, (DOTS, 3))
    records = np.zeros(DOTS, CONTEXT)
    records["x"], records["y"], records["z"] = (scattered / UNIT).clip(-(2**15), 2**15 - 1).T
    records["truth"], records["predicted"] = keys[cell] >> 8 & 0xFF, keys[cell] & cells.PREDICTED
    records["uncertainty"], records["found"] = votes.uncertainty_of(certainty, threshold)[cell], found[cell]
    return records
