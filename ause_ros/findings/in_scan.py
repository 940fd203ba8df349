"""Confident errors (the paper's section IV-C): where a sure model and the labels disagree."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.findings import clusters, grid
from ause_ros.findings.settings import FindingSettings
from ause_ros.metrics.points import ScoredPoints

Pair = tuple[str, str]  # labelled, predicted
# Within a turn: the edge of an object that is otherwise right is more often the model's fault.
ATTACHED_WEIGHT = 0.2
CONTEXT_POINTS = 6000
CONTEXT = np.dtype(
    [("u", "f2"), ("v", "f2"), ("truth", "u1"), ("predicted", "u1"), ("uncertainty", "f4"), ("found", "?")]
)
ASPECT = 2.0  # of a context's window: u runs to ±ASPECT as v runs to ±1


@dataclass(frozen=True)
class Finding:
    scan: str
    truth: str
    predicted: str
    uncertainty: float  # mean, predictive
    score: float  # size times certainty
    apart: bool  # from everything of its labelled class that is predicted right
    low: tuple[float, ...]  # corners of its box
    high: tuple[float, ...]
    indices: np.ndarray = field(compare=False)  # into the scan's points
    context: np.ndarray = field(compare=False, default_factory=lambda: np.zeros(0, CONTEXT))

    @property
    def center(self) -> list[float]:
        return [(low + high) / 2 for low, high in zip(self.low, self.high, strict=True)]

    @property
    def caption(self) -> str:
        return f"labelled {self.truth}, predicted {self.predicted}, {len(self.indices)} points"

    def plain(self) -> dict[str, Any]:
        """Without its arrays."""
        return {key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class ScanFindings:
    best: list[Finding]  # ranked
    pairs: dict[Pair, tuple[int, int]]  # findings and points, of all and not only the best


def find(scan: str, points: ScoredPoints, names: tuple[str, ...], settings: FindingSettings) -> ScanFindings:
    indices, starts, standings = _clustered(points, settings)
    real = np.flatnonzero(standings != clusters.RIM)
    if not len(real):
        return ScanFindings([], {})
    first, sizes, apart = indices[starts[real]], np.diff(starts)[real], standings[real] == clusters.APART
    uncertainty = points.uncertainty["predictive"].take(indices).clip(min=-1e30)
    means = np.add.reduceat(uncertainty, starts[:-1], dtype=float)[real] / sizes
    # Certainty runs from 1/2 at the threshold to 1, whatever the uncertainty's scale.
    margins = (settings.threshold - means) / (abs(settings.threshold) or 1)
    scores = sizes * (1 + np.minimum(margins, 1)) / 2
    classes = zip(points.truth[first].tolist(), points.predicted[first].tolist(), strict=True)
    pairs = [(names[truth - 1], names[predicted - 1]) for truth, predicted in classes]

    def finding(c: int) -> Finding:
        own = indices[starts[real[c]] : starts[real[c] + 1]].copy()
        places = points.xyz.take(own, axis=1)
        box = tuple(places.min(axis=1).tolist()), tuple(places.max(axis=1).tolist())
        return Finding(scan, *pairs[c], float(means[c]), float(scores[c]), bool(apart[c]), *box, own)

    totals: dict[Pair, tuple[int, int]] = {}
    for pair, size in zip(pairs, sizes.tolist(), strict=True):
        count, total = totals.get(pair, (0, 0))
        totals[pair] = count + 1, total + size
    best = _in_turns(pairs, scores.tolist(), apart.tolist())[: max(settings.shown, settings.kept)]
    return ScanFindings(list(map(finding, best)), totals)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """As `find` ranks those of one scan. The order in which they are given does not matter."""
    listed = sorted(findings, key=lambda f: (f.scan, f.low, f.truth, f.predicted))
    pairs = [(f.truth, f.predicted) for f in listed]
    return [listed[i] for i in _in_turns(pairs, [f.score for f in listed], [f.apart for f in listed])]


def _in_turns(pairs: list[Pair], scores: list[float], apart: list[bool]) -> list[int]:
    """The best of each class pair, then the second best of each, and so on."""
    taken: Counter[Pair] = Counter()
    places = {}
    for i in sorted(range(len(pairs)), key=scores.__getitem__, reverse=True):
        places[i] = taken[pairs[i]], -scores[i] * (1 if apart[i] else ATTACHED_WEIGHT)
        taken[pairs[i]] += 1
    return sorted(places, key=places.__getitem__)


def context(finding: Finding, points: ScoredPoints) -> np.ndarray:
    """The points around a finding as the sensor saw them, for a picture."""
    centre = np.array(finding.center)
    forward = centre / (np.linalg.norm(centre) or 1)
    right = np.cross(forward, (1e-6, 0, 1))
    right /= np.linalg.norm(right) or 1
    axes = np.stack([forward, right, np.cross(right, forward)]).astype(np.float32)
    with np.errstate(all="ignore"):
        depth, u, v = (a * points.xyz[0] + b * points.xyz[1] + c * points.xyz[2] for a, b, c in axes)
        u, v = u / depth, v / depth
        reach = max(np.abs(u[finding.indices]).max() / ASPECT, np.abs(v[finding.indices]).max())
        half = np.fmin(np.fmax(1.5 * reach, 0.06), 0.6)
        near = np.flatnonzero((depth > 0) & (np.abs(u) < ASPECT * half) & (np.abs(v) < half))
    near = near[:: len(near) // CONTEXT_POINTS + 1]
    found = np.zeros(len(u), bool)
    found[finding.indices] = True
    columns = points.truth, points.predicted, points.uncertainty["predictive"], found
    return np.asarray(
        np.rec.fromarrays([u[near] / half, v[near] / half, *(c[near] for c in columns)], CONTEXT)
    )


def _clustered(points: ScoredPoints, settings: FindingSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every cluster's points end to end, where each begins, and how each stands."""
    truth, predicted = points.truth, points.predicted
    judged = (truth != IGNORED) & (predicted != IGNORED)
    right = judged & (truth == predicted)
    suspect = judged & ~right & (points.uncertainty["predictive"] < settings.threshold)
    cells = grid.build(points.xyz, right | suspect, clusters.PER_METRE)
    cluster, sizes = clusters.connect(cells, (truth.astype(np.uint16) << 8 | predicted) * suspect)
    indices, starts = clusters.members(cluster, sizes, settings.min_points)
    return indices, starts, clusters.standings(cells, points.xyz, truth, cluster, indices, starts)
