"""Confident errors in one scan (the paper's section IV-C). Each cluster of them is a sighting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.findings import clusters, grid
from ause_ros.findings.context import NO_CONTEXT, box_of, context
from ause_ros.findings.finding import Finding, Pair
from ause_ros.findings.ranking import round_robin
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import ScoredPoints

SIGHTING = np.dtype(
    [
        ("truth", "u1"),
        ("predicted", "u1"),
        ("apart", "?"),
        ("confident", "?"),
        ("first", "i4"),  # the index of its first point, which identifies it within its scan
        ("points", "i4"),
        ("uncertainty", "f8"),
        ("score", "f8"),  # size times certainty
        ("low", "f4", 3),
        ("high", "f4", 3),
    ]
)
WIDER = 2.5  # times the threshold: the uncertainty up to which many views can make up for confidence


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
        cls, scan: str, points: ScoredPoints, names: tuple[str, ...], settings: FindingSettings
    ) -> "Sightings":
        """The confident ones, without those that are only the border of something predicted correctly."""
        pairs = _wrong_pairs(
            points.truth, points.predicted, points.uncertainty["predictive"], settings.threshold
        )
        right = (points.truth == points.predicted) & (points.truth != IGNORED)
        cells = grid.build(points.xyz, right | (pairs > 0), clusters.PER_METRE)
        cluster, sizes = clusters.connect(cells, pairs)
        indices, starts = clusters.members(cluster, sizes, settings.min_points)
        kinds = clusters.kinds(cells, points.xyz, points.truth, cluster, indices, starts)
        rows, real = _rows(points, indices, starts, settings.threshold), kinds != clusters.BORDER
        rows["apart"], rows["confident"] = kinds == clusters.APART, True
        sizes = rows["points"][real]
        return cls(scan, names, rows[real], indices[real.repeat(rows["points"])], sizes.cumsum() - sizes)

    def widened(self, points: ScoredPoints, settings: FindingSettings) -> "Sightings":
        """With less certain points too, and split by instance id. This is what a drive collects.

        A widened sighting is `confident` if it holds points of one of these.
        """
        threshold = settings.threshold + (WIDER - 1) * abs(settings.threshold)
        groups = _wrong_pairs(points.truth, points.predicted, points.uncertainty["predictive"], threshold)
        if points.instances is not None:
            _split_by_instance(groups, points.instances)
        cluster, sizes = clusters.connect(grid.build(points.xyz, groups > 0, clusters.PER_METRE), groups)
        indices, starts = clusters.members(cluster, sizes, settings.min_points)
        rows = _rows(points, indices, starts, threshold)
        rows["confident"] = (
            np.bincount(cluster[self.indices], minlength=len(sizes))[cluster[rows["first"]]] > 0
        )
        return Sightings(self.scan, self.names, rows, indices, starts[:-1])

    @cached_property
    def pairs(self) -> list[Pair]:
        """By row."""
        classes = zip(self.rows["truth"].tolist(), self.rows["predicted"].tolist(), strict=True)
        return [(self.names[truth - 1], self.names[predicted - 1]) for truth, predicted in classes]

    @cached_property
    def order(self) -> list[int]:
        """Row numbers, best first."""
        return round_robin(self.pairs, self.rows["score"].tolist(), self.rows["apart"].tolist())

    def finding(self, number: int, points: ScoredPoints | None = None) -> Finding:
        """Given the scan's `points`, it gets a context for pictures."""
        row, start = self.rows[number], self.starts[number]
        own = self.indices[start : start + row["points"]].copy()
        return as_finding(row, self.scan, self.names, own, context(points, own) if points else NO_CONTEXT)

    def best(self, count: int) -> ScanFindings:
        totals: dict[Pair, tuple[int, int]] = {}
        for pair, size in zip(self.pairs, self.rows["points"].tolist(), strict=True):
            sightings, points = totals.get(pair, (0, 0))
            totals[pair] = sightings + 1, points + size
        return ScanFindings([self.finding(number) for number in self.order[:count]], totals)


def find(scan: str, points: ScoredPoints, names: tuple[str, ...], settings: FindingSettings) -> ScanFindings:
    """The findings of one scan, as RViz shows them."""
    return Sightings.of(scan, points, names, settings).best(settings.shown)


def as_finding(
    row: np.void, scan: str, names: tuple[str, ...], indices: np.ndarray, context: np.ndarray
) -> Finding:
    """A SIGHTING row as a finding of its own."""
    low, high = tuple(row["low"].tolist()), tuple(row["high"].tolist())
    return Finding(
        scan=scan,
        truth=names[int(row["truth"]) - 1],
        predicted=names[int(row["predicted"]) - 1],
        uncertainty=float(row["uncertainty"]),
        score=float(row["score"]),
        apart=bool(row["apart"]),
        low=low,
        high=high,
        indices=indices,
        context=context,
        total_points=int(row["points"]),
        place_low=low,
        place_high=high,
    )


@compiled
def _wrong_pairs(
    truth: np.ndarray, predicted: np.ndarray, uncertainty: np.ndarray, threshold: float
) -> np.ndarray:
    """(N,) uint16: label << 8 | prediction where a point is wrong and under the threshold, else 0."""
    pairs, limit = np.empty(len(truth), np.uint16), np.float32(threshold)
    for i in range(len(pairs)):
        wrong = (truth[i] != predicted[i]) & (truth[i] != IGNORED) & (predicted[i] != IGNORED)
        pairs[i] = (truth[i] << 8 | predicted[i]) * (wrong & (uncertainty[i] < limit))
    return pairs


@compiled
def _split_by_instance(groups: np.ndarray, instances: np.ndarray) -> None:
    """Mix the instance ids into `_wrong_pairs`. Two neighbours then match by chance once in 65,535 times."""
    for i in range(len(groups)):
        if instances[i] and groups[i]:
            groups[i] = (groups[i] + np.int64(instances[i]) * 40_507) % 0xFFFF + 1


def _rows(points: ScoredPoints, indices: np.ndarray, starts: np.ndarray, threshold: float) -> np.ndarray:
    """A SIGHTING for each cluster, with its flags unset."""
    rows, first, sizes = np.zeros(len(starts) - 1, SIGHTING), indices[starts[:-1]], np.diff(starts)
    means, rows["low"], rows["high"] = _measured(
        points.xyz, points.uncertainty["predictive"], indices, starts
    )
    rows["truth"], rows["predicted"] = points.truth[first], points.predicted[first]
    rows["first"], rows["points"], rows["uncertainty"] = first, sizes, means
    # Certainty runs from 1/2 at the threshold to 1, whatever the uncertainty's scale.
    margins = (threshold - means) / (abs(threshold) or 1)
    rows["score"] = sizes * (1 + np.minimum(margins, 1)) / 2
    return rows


@compiled
def _measured(
    xyz: np.ndarray, uncertainty: np.ndarray, indices: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cluster's mean uncertainty, and the corners of its box."""
    means = np.zeros(len(starts) - 1)
    lows, highs = np.empty((len(means), 3), np.float32), np.empty((len(means), 3), np.float32)
    for row in range(len(means)):
        own = indices[starts[row] : starts[row + 1]]
        low, high = box_of(xyz, own)
        for axis in range(3):
            lows[row, axis], highs[row, axis] = low[axis], high[axis]
        total = 0.0
        for i in own:
            total += max(uncertainty[i], -1e30)
        means[row] = total / len(own)
    return means, lows, highs
