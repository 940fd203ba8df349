"""Drift of the input from a baseline.

The shares of the classes are not compared, because they differ more between streets than under a fault.
"""

from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.evaluation.profile import ELEVATIONS, SECTORS, ProfileFigures
from ause_ros.evaluation.report_file import read_part, report_file

FEWER = 0.62  # the lower occupancy of then and now, over the higher
SECTOR_FEWER = 0.25  # a parked car's windows and paint swallow many of a sector's beams
BUSY = 0.4  # a band or sector counts if it has this share of the fullest one's points
COMMON = 0.05  # a class counts if it has this share, then and now
LESS_SURE = 0.3  # the rise in a class's mean uncertainty


class _Baseline(msgspec.Struct):
    profile: ProfileFigures
    drift: dict[str, str] = {}


def read_baseline(name: str | Path) -> ProfileFigures:
    """The profile in a report.json, given the file or its folder. A run that drifted is refused."""
    file = report_file(Path(name).expanduser())
    try:
        report = read_part(file, _Baseline)
    except InputError as error:
        raise InputError(f"baseline: {error}") from None
    profile = report.profile
    if (len(profile.elevations), len(profile.sectors)) != (len(ELEVATIONS) - 1, SECTORS):
        raise InputError(f"baseline {file} is damaged: its profile has the wrong number of entries")
    if not profile.scans:
        raise InputError(f"baseline {file} holds no scans")
    if report.drift:
        raise InputError(
            f"baseline {file} is of a run that drifted in {', '.join(report.drift)}: use a healthy one"
        )
    return profile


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
    spans = [list(span) for moved, span in groupby(range(len(change)), change.__getitem__) if moved]
    return [
        f"{edges[span[0]]:.0f} to {edges[span[-1] + 1]:.0f} degrees hold "
        + (
            f"{now[span].sum() / then[span].sum():.0%} of the usual points"
            if then[span].any()
            else "new points"
        )
        for span in spans
    ]
