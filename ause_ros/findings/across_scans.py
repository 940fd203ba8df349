"""From the sightings of a drive to ranked findings."""

from collections import Counter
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

LEAST_VIEWS = 2.5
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
    """From 0 to 1: how strongly the views say that the label is wrong."""
    poll, points = group.poll, int(rows["points"].sum())
    total = max(poll.total, 1e-9)
    isolation = total / (total + poll.around)
    evidence = poll.agreeing / (poll.agreeing + 10) * points / (points + 50) * poll.views / (poll.views + 0.5)
    return float(poll.sure / total * poll.agreeing / total * isolation**2 * evidence)


def in_order(candidates: list[Candidate]) -> list[Candidate]:
    """Best first. A class pair that keeps coming points at the model, so its findings count less."""
    common, taken = Counter(candidate.group.pair for candidate in candidates), Counter[int]()
    weighted = []
    for candidate in sorted(candidates, key=lambda c: -c.score):
        pair = candidate.group.pair
        taken[pair] += 1
        weighted.append((candidate.score / taken[pair] ** 0.5 / common[pair] ** 0.25, candidate))
    return [candidate for _, candidate in sorted(weighted, key=lambda entry: -entry[0])]
