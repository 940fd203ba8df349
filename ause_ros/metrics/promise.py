"""Whether the points that a calibrated model trusts are right as often as it promised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.points import ScoredPoints

PREDICTED, TRUSTED, TRUSTED_RIGHT = range(3)
# A promise is broken with this many times the errors that it allows: under 94% where 95% was promised.
TOLERANCE = 1.2
MIN_POINTS = 100  # fewer trusted points break no promise


@dataclass(frozen=True)
class TrustedPoints:
    """The labelled points that were trusted, of one predicted class or of all."""

    points: int
    share: float | None  # of the labelled points that were predicted so
    precision: float | None
    promised: float | None  # None where the predictions do not say
    broken: bool

    @classmethod
    def of(cls, counts: np.ndarray, promised: float | None) -> "TrustedPoints":
        """From one row of what `count_trusted` fills."""
        predicted, trusted, right = counts.tolist()
        allowed = trusted * TOLERANCE * (1 - (promised or 0))
        broken = trusted >= MIN_POINTS and trusted - right > allowed + 1e-6
        share, precision = (trusted / predicted if predicted else None, right / trusted if trusted else None)
        return cls(trusted, share, precision, promised, broken)


def count_trusted(counts: np.ndarray, points: ScoredPoints) -> None:
    """Add a scan to (classes + 1, 3) counts by predicted class, if it says which points are trusted."""
    if points.trusted is not None:
        _count(counts, points.truth, points.predicted, points.trusted)


def check_promise(
    counts: np.ndarray, names: Sequence[str], promised: float | None
) -> dict[str, TrustedPoints]:
    """By class name, and `all`. Empty if no scan said which points are trusted."""
    if not counts.any():
        return {}
    rows = {**dict(zip(names, counts[1:], strict=True)), "all": counts.sum(axis=0)}
    return {name: TrustedPoints.of(row, promised) for name, row in rows.items()}


def broken_promises(checks: Mapping[str, TrustedPoints]) -> list[str]:
    """A line such as "car: promised 95%, getting 71%" for each class that falls short, worst first."""
    broken = sorted((check.precision or 0, name) for name, check in checks.items() if check.broken)
    lines = []
    for precision, name in broken:
        promised = checks[name].promised or 0
        decimals = next(n for n in range(9) if round(100 * precision, n) < round(100 * promised, n) or n == 8)
        if name != "all" or len(broken) == 1:
            lines.append(f"{name}: promised {100 * promised:g}%, getting {precision:.{decimals}%}")
    return lines


@compiled
def _count(counts: np.ndarray, truth: np.ndarray, predicted: np.ndarray, trusted: np.ndarray) -> None:
    for i in range(len(truth)):
        if truth[i] != IGNORED:
            counts[predicted[i], PREDICTED] += 1
            counts[predicted[i], TRUSTED] += trusted[i]
            counts[predicted[i], TRUSTED_RIGHT] += trusted[i] & (truth[i] == predicted[i])
