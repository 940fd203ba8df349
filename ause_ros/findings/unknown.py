"""Unknown objects: compact clusters of points with a high model uncertainty. They need no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.findings import clusters, grid
from ause_ros.findings.context import box_of
from ause_ros.findings.finding import Corner
from ause_ros.metrics.points import ScoredPoints

# Models differ in the scale of their model uncertainty, so it is judged against the rest of the scan.
DEVIATIONS = 3.0  # above the scan's mean, and at least twice that mean, for the mean of a cell
MIN_POINTS = 15
MIN_HEIGHT, MAX_LENGTH = 0.3, 8.0  # m; anything flatter or longer is a border between surfaces
MAX_OBJECTS = 5  # a scan


@dataclass(frozen=True)
class UnknownObject:
    """In the frame of its scan."""

    predicted: str  # the class that most of its points were given
    uncertainty: float  # the mean model uncertainty
    score: float  # rises with the uncertainty and, more slowly, with the number of points
    low: Corner  # of its box
    high: Corner
    indices: np.ndarray = field(compare=False)  # into the scan's points

    @property
    def center(self) -> list[float]:
        return [(low + high) / 2 for low, high in zip(self.low, self.high, strict=True)]

    @property
    def caption(self) -> str:
        return f"unknown object, predicted {self.predicted}, {len(self.indices)} points"


def unknown_objects(points: ScoredPoints, names: Sequence[str]) -> list[UnknownObject]:
    """The most striking first. There are none if the predictions have no model uncertainty."""
    if (uncertainty := points.uncertainty.get("model")) is None:
        return []
    seen = (points.predicted != IGNORED) & np.isfinite(uncertainty)
    if points.confidence is not None:
        seen &= points.confidence > 0
    cells = grid.build(points.xyz, seen, clusters.PER_METRE)
    cluster, sizes = clusters.connect(cells, _suspects(cells, uncertainty))
    indices, starts = clusters.members(cluster, sizes, MIN_POINTS)
    if not len(indices):
        return []
    sizes = np.diff(starts)
    means = np.add.reduceat(uncertainty.take(indices), starts[:-1], dtype=float) / sizes
    scores = means * np.sqrt(sizes)
    found: list[UnknownObject] = []
    for c in np.argsort(-scores, kind="stable"):
        own = indices[starts[c] : starts[c + 1]]
        low, high = box_of(points.xyz, own)
        if high[2] - low[2] >= MIN_HEIGHT and (high - low).max() <= MAX_LENGTH:
            name = names[int(np.bincount(points.predicted.take(own)).argmax()) - 1]
            box = tuple(low.tolist()), tuple(high.tolist())
            found.append(UnknownObject(name, float(means[c]), float(scores[c]), *box, own.copy()))
        if len(found) == MAX_OBJECTS:
            break
    return found


@compiled
def _suspects(cells: grid.Grid, uncertainty: np.ndarray) -> np.ndarray:
    """1 for the uncertain points of cells that are uncertain as a whole, which a thin border is not."""
    sums, squares = np.zeros(len(cells.keys)), 0.0
    for cell in range(len(sums)):
        for at in range(cells.starts[cell], cells.starts[cell + 1]):
            value = np.float64(uncertainty[cells.order[at]])
            sums[cell] += value
            squares += value * value
    count = max(len(cells.order), 1)
    mean = sums.sum() / count
    rise = max(DEVIATIONS * np.sqrt(max(squares / count - mean**2, 0)), mean)
    suspect = np.zeros(len(uncertainty), np.uint16)
    for cell in range(len(sums)):
        start, stop = cells.starts[cell], cells.starts[cell + 1]
        if sums[cell] > (mean + rise) * (stop - start):
            own = cells.order[start:stop]
            uncertain = own[uncertainty[own] > mean + rise / 2]
            suspect[uncertain] = 2 * len(uncertain) > len(own)
    return suspect
