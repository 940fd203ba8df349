"""Confident errors in one scan (the paper's section IV-C). Each cluster of them is a sighting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.findings import clusters, grid
from ause_ros.findings.context import box_of
from ause_ros.findings.context import context as context_of
from ause_ros.findings.finding import Finding, Pair
from ause_ros.findings.ranking import ranked, round_robin
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import ScoredPoints

__all__ = ["Finding", "ranked"]

SIGHTING = np.dtype(
    [
        ("truth", "u1"),
        ("predicted", "u1"),
        ("apart", "?"),
        ("first", "i4"),  # the index of its first point, which identifies it within its scan
        ("points", "i4"),
        ("uncertainty", "f8"),
        ("score", "f8"),  # size times certainty
        ("low", "f4", 3),
        ("high", "f4", 3),
    ]
)


@dataclass(frozen=True)
class ScanFindings:
    best: list[Finding]  # ranked
    pairs: dict[Pair, tuple[int, int]]  # sightings and points, of all and not only of the best


@dataclass(frozen=True)
class Sightings:
    """Every sighting of one scan."""

    scan: str
    names: tuple[str, ...]  # of the classes
    rows: np.ndarray  # of SIGHTING
    indices: np.ndarray  # the points of all clusters, end to end
    starts: np.ndarray  # by row: where its points begin in `indices`

    @classmethod
    def of(
        cls,
        scan: str,
        points: ScoredPoints,
        names: tuple[str, ...],
        settings: FindingSettings,
        instances: np.ndarray | None = None,
    ) -> "Sightings":
        """Given (N,) `instances`, points with different instance ids are never in one sighting."""
        indices, starts, kinds = _clustered(points, settings, instances)
        real = np.flatnonzero(kinds != clusters.BORDER)
        rows = np.zeros(len(real), SIGHTING)
        if len(real):
            first, sizes = indices[starts[real]], np.diff(starts)[real]
            uncertainty = points.uncertainty["predictive"].take(indices).clip(min=-1e30)
            means = np.add.reduceat(uncertainty, starts[:-1], dtype=float)[real] / sizes
            # Certainty runs from 1/2 at the threshold to 1, whatever the uncertainty's scale.
            margins = (settings.threshold - means) / (abs(settings.threshold) or 1)
            rows["truth"], rows["predicted"] = points.truth[first], points.predicted[first]
            rows["apart"], rows["first"], rows["points"] = kinds[real] == clusters.APART, first, sizes
            rows["uncertainty"], rows["score"] = means, sizes * (1 + np.minimum(margins, 1)) / 2
            rows["low"], rows["high"] = _boxes(points.xyz, indices, starts[real], sizes)
        return cls(scan, names, rows, indices, starts[real])

    @cached_property
    def pairs(self) -> list[Pair]:
        """By row."""
        classes = zip(self.rows["truth"].tolist(), self.rows["predicted"].tolist(), strict=True)
        return [(self.names[truth - 1], self.names[predicted - 1]) for truth, predicted in classes]

    @cached_property
    def order(self) -> list[int]:
        """Row numbers, best first."""
        return round_robin(self.pairs, self.rows["score"].tolist(), self.rows["apart"].tolist())

    def finding(self, number: int) -> Finding:
        start = self.starts[number]
        own = self.indices[start : start + self.rows["points"][number]].copy()
        return replace(as_finding(self.rows[number], self.scan, self.names), indices=own)

    def best(self, count: int) -> ScanFindings:
        totals: dict[Pair, tuple[int, int]] = {}
        for pair, size in zip(self.pairs, self.rows["points"].tolist(), strict=True):
            sightings, points = totals.get(pair, (0, 0))
            totals[pair] = sightings + 1, points + size
        return ScanFindings([self.finding(number) for number in self.order[:count]], totals)


def find(scan: str, points: ScoredPoints, names: tuple[str, ...], settings: FindingSettings) -> ScanFindings:
    """The findings of one scan, as RViz shows them."""
    return Sightings.of(scan, points, names, settings).best(max(settings.shown, settings.kept))


def context(finding: Finding, points: ScoredPoints) -> np.ndarray:
    return context_of(points, finding.indices)


def as_finding(row: np.void, scan: str, names: tuple[str, ...]) -> Finding:
    """A SIGHTING row as a finding of its own, without its points."""
    low, high = tuple(row["low"].tolist()), tuple(row["high"].tolist())
    return Finding(
        scan=scan,
        truth=names[row["truth"] - 1],
        predicted=names[row["predicted"] - 1],
        uncertainty=float(row["uncertainty"]),
        score=float(row["score"]),
        apart=bool(row["apart"]),
        low=low,
        high=high,
        indices=np.zeros(0, np.int32),
        total_points=int(row["points"]),
        place_low=low,
        place_high=high,
    )


def _clustered(
    points: ScoredPoints, settings: FindingSettings, instances: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every cluster's points end to end, where each cluster begins, and each one's kind."""
    truth, predicted = points.truth, points.predicted
    scored = (truth != IGNORED) & (predicted != IGNORED)
    right = scored & (truth == predicted)
    suspect = scored & ~right & (points.uncertainty["predictive"] < settings.threshold)
    groups = (truth.astype(np.uint16) << 8 | predicted) * suspect
    if instances is not None:
        with_instance = instances[suspect].astype(np.int64) << 16 | groups[suspect]
        groups[suspect] = np.unique(with_instance, return_inverse=True)[1] % 0xFFFF + 1
    cells = grid.build(points.xyz, right | suspect, clusters.PER_METRE)
    cluster, sizes = clusters.connect(cells, groups)
    indices, starts = clusters.members(cluster, sizes, settings.min_points)
    return indices, starts, clusters.kinds(cells, points.xyz, truth, cluster, indices, starts)


@compiled
def _boxes(
    xyz: np.ndarray, indices: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = np.empty((len(starts), 3), np.float32), np.empty((len(starts), 3), np.float32)
    for row in range(len(starts)):
        low, high = box_of(xyz, indices[starts[row] : starts[row] + sizes[row]])
        for axis in range(3):
            lows[row, axis], highs[row, axis] = low[axis], high[axis]
    return lows, highs
