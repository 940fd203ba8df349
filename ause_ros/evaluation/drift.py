"""Has the input left the baseline? Class shares never say so: streets differ more than faults do."""

from itertools import groupby
from typing import Any

import numpy as np

from ause_ros.evaluation.profile import ELEVATIONS, SECTORS, ProfileFigures

FEWER = 0.62  # the lower occupancy of then and now, over the higher
SECTOR_FEWER = 0.25  # a parked car's windows and paint swallow many of a sector's beams
BUSY = 0.4  # a band or sector counts if it has this share of the fullest one's points
COMMON = 0.05  # a class counts if it has this share, then and now
LESS_SURE = 0.3  # the rise in a class's mean uncertainty


def drift(baseline: ProfileFigures, now: ProfileFigures) -> dict[str, str]:
    """What moved, of `elevation`, `azimuth` and `uncertainty`, between two profile summaries."""
    sectors = np.linspace(-180, 180, SECTORS + 1)
    moved = {
        "elevation": _occupancy(baseline.elevations, now.elevations, ELEVATIONS, FEWER),
        # Shares, so that a loss all round shows under elevation alone.
        "azimuth": _occupancy(_shares(baseline.sectors), _shares(now.sectors), sectors, SECTOR_FEWER),
        "uncertainty": [
            f"{name} rose from {then.uncertainty:.2f} to {entry.uncertainty:.2f}"
            for name, entry in now.classes.items()
            if (then := baseline.classes.get(name))
            and min(then.share, entry.share) >= COMMON
            and entry.uncertainty - then.uncertainty > LESS_SURE
        ],
    }
    return {what: "; ".join(where) for what, where in moved.items() if where}


def _shares(counts: list[float]) -> np.ndarray:
    return np.array(counts) / (np.median(counts) or 1)


def _occupancy(baseline: Any, recent: Any, edges: np.ndarray, fewer: float) -> list[str]:
    then, now = np.array(baseline), np.array(recent)
    busy = np.maximum(then, now) > BUSY * then.max()
    change = busy * ((then < fewer * now).astype(int) - (now < fewer * then))
    spans = [list(run) for moved, run in groupby(range(len(change)), change.__getitem__) if moved]
    return [
        f"{edges[span[0]]:.0f} to {edges[span[-1] + 1]:.0f} degrees hold "
        + (
            f"{now[span].sum() / then[span].sum():.0%} of the usual points"
            if then[span].any()
            else "new points"
        )
        for span in spans
    ]
