"""From the sightings of a drive to ranked findings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ause_ros.findings import cells
from ause_ros.findings.cell_votes import MAJORITY, CellVotes
from ause_ros.findings.context import NO_CONTEXT
from ause_ros.findings.drive import Drive
from ause_ros.findings.finding import ID_SQUARE, OBJECT, SENSOR, Finding, make_id
from ause_ros.findings.groups import Group, groups_of
from ause_ros.findings.in_scan import as_finding

LEAST_VIEWS = 2.5  # of a finding with no confident sighting
Views = Mapping[tuple[str, int], Finding]  # by scan name and first point


@dataclass(frozen=True)
class Candidate:
    """A group of sightings, with what is needed to describe it and to find its points again."""

    drive: Drive
    cell_votes: CellVotes
    group: Group
    rows: np.ndarray  # its own sightings
    score: float

    def finding(self, names: tuple[str, ...], views: Views) -> Finding:
        """Its best scan is the best of those whose points are in `views`, if any are."""
        rows, group = self.rows[np.argsort(-self.rows["score"], kind="stable")], self.group
        keys = [(self.drive.scans[scan][0], first) for scan, first in rows[["scan", "first"]].tolist()]
        best = next((at for at, key in enumerate(keys) if key in views), 0)
        view = views.get(keys[best]) or as_finding(
            rows[best], keys[best][0], names, np.zeros(0, np.int32), NO_CONTEXT
        )
        low, high = self._box(rows[best])
        if group.kind == OBJECT:
            identity = make_id(view.truth, "instance", rows["instance"][0])
        else:
            square = np.floor((low + high)[:2] / 2 / ID_SQUARE).astype(int).tolist()
            identity = make_id(*view.pair, group.kind, *square)
        return replace(
            view,
            id=identity,
            kind=group.kind,
            score=self.score,
            scans=len(np.unique(rows["scan"])),
            total_points=int(rows["points"].sum()),
            agreement=float(group.poll.agreeing / max(group.poll.total, 1e-9)),
            place_low=tuple(low.tolist()),
            place_high=tuple(high.tolist()),
        )

    def fixed_box(self, row: np.void) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of a box in the fixed frame that holds one sighting."""
        pose = self.drive.scans[row["scan"]][1]
        corners = np.array(list(product(*zip(row["low"], row["high"], strict=True))), float)
        corners = corners @ pose[:3, :3].T + pose[:3, 3]
        return corners.min(axis=0), corners.max(axis=0)

    def _box(self, best: np.void) -> tuple[np.ndarray, np.ndarray]:
        if self.group.kind == SENSOR:
            return np.median(self.rows["low"], axis=0), np.median(self.rows["high"], axis=0)
        if not len(self.group.keys):
            return self.fixed_box(best)
        level = self.drive.wrong.level
        centres = cells.centres(self.group.keys, level, np.array(self.drive.anchor))
        half = cells.SIZE * 2**level / 2
        return centres.min(axis=0) - half, centres.max(axis=0) + half


def candidates_of(drive: Drive) -> Iterator[Candidate]:
    """`drive` must be tidy."""
    rows, cell_votes = drive.rows(), CellVotes(drive)
    for group in groups_of(drive, rows, cell_votes) if len(rows) else ():
        own = rows[group.rows]
        if own["confident"].any() or _persistent(group, own):
            yield Candidate(drive, cell_votes, group, own, score(group, own))


def _persistent(group: Group, rows: np.ndarray) -> bool:
    """Many views that agree make up for a lack of confidence in each."""
    return (
        group.poll.agreeing > MAJORITY * group.poll.total
        and max(group.poll.views, len(np.unique(rows["scan"]))) >= LEAST_VIEWS
    )


def score(group: Group, rows: np.ndarray) -> float:
    """From 0 to 1: how strongly the views say that the label is wrong.

    The constants were chosen with `benchmarks.findings` on training drives.
    """
    poll, points = group.poll, int(rows["points"].sum())
    total = max(poll.total, 1e-9)
    agreement = poll.agreeing / total * poll.sure / total
    isolation = total / (total + poll.around)
    evidence = _saturating(poll.agreeing, 10) * _saturating(points, 50) * _saturating(poll.views, 0.5) ** 2
    compactness = (1 + len(group.keys) / 100) ** -0.5  # a whole verge is more often a matter of definition
    return float(agreement * isolation * evidence * compactness)


def in_order(candidates: list[Candidate]) -> list[Candidate]:
    """Best first. A class pair that keeps coming points at the model, so its findings count less."""
    pairs = np.array([candidate.group.pair for candidate in candidates], int)
    scores = np.array([candidate.score for candidate in candidates])
    others = np.bincount(pairs, scores)[pairs] - scores
    return [candidates[i] for i in np.argsort(-scores / (others + 0.05) ** 0.25, kind="stable")]


def _saturating(amount: float, half: float) -> float:
    """Rises from 0 towards 1, and is 1/2 at `half`."""
    return amount / (amount + half)
