"""Signs that the input has left its baseline.

Class shares are not among them, since two clean streets differ more in those than a fault does.
"""

from pathlib import Path

import msgspec
import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ause_ros.core.errors import InputError
from ause_ros.evaluation.profile import (
    ELEVATIONS,
    FINE_BINS,
    FINE_LIMIT,
    FINE_STEP,
    HAZE_RANGE,
    LASER_HEIGHTS,
    SECTORS,
    ProfileFigures,
)
from ause_ros.evaluation.report_file import read_part, report_file

FEWER = 0.62  # a band has drifted if it has under this share of the baseline's points, or the reverse
SECTOR_FEWER = 0.25  # the same for a sector: a parked car's windows and paint swallow many of its beams
BUSY = 0.4  # a band or sector counts if it has this share of the fullest one's points
COMMON = 0.05  # a class counts if it has this share of the points, both in the baseline and now
LESS_SURE = 0.3  # the rise in a class's mean uncertainty
LESS_SURE_OVERALL = 0.05  # what that must add to the mean of all points: small classes vary more by street
MORE_HAZE = 0.025  # the rise in the share of near returns
LOST = 0.45  # a beam is lost if under this share of its points is left
BLURS = (1.5, 2.5, 4, 7, 12)  # in fine bins: about half the spacing of the beams, from 0.3 to 2.5 degrees
_BLUR_SPECTRA = np.exp(-2 * (np.pi * np.outer(BLURS, np.fft.rfftfreq(FINE_BINS))) ** 2)  # of Gaussians
MIN_FLANK = 35  # fine bins on each side of a notch, enough for a beam and a gap of a sparse sensor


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
    sizes = [len(profile.elevations), len(profile.sectors), *map(len, profile.beams)]
    if sizes != [len(ELEVATIONS) - 1, SECTORS] + [FINE_BINS] * (len(LASER_HEIGHTS) if profile.beams else 0):
        raise InputError(f"baseline {file} is damaged: its profile has the wrong number of entries")
    if not profile.scans:
        raise InputError(f"baseline {file} holds no scans")
    if report.drift:
        raise InputError(
            f"baseline {file} is of a run that drifted in {', '.join(report.drift)}: use a healthy one"
        )
    return profile


def drift(baseline: ProfileFigures, now: ProfileFigures) -> dict[str, str]:
    """A description of each kind of drift: `elevation`, `azimuth`, `beam`, `haze` and `uncertainty`."""
    sectors = np.linspace(-180, 180, SECTORS + 1)
    moved = {
        "elevation": _occupancy(baseline.elevations, now.elevations, ELEVATIONS, FEWER),
        # Shares, so that a loss all round shows under elevation alone.
        "azimuth": _occupancy(_shares(baseline.sectors), _shares(now.sectors), sectors, SECTOR_FEWER),
        "beam": _lost_beams(baseline.beams, now.beams),
        "haze": _more_haze(baseline.haze, now.haze),
        "uncertainty": [
            f"{name} rose from {then.uncertainty:.2f} to {entry.uncertainty:.2f}"
            for name, entry in now.classes.items()
            if (then := baseline.classes.get(name))
            and min(then.share, entry.share) >= COMMON
            and entry.uncertainty - then.uncertainty > max(LESS_SURE, LESS_SURE_OVERALL / entry.share)
        ],
    }
    return {kind: "; ".join(descriptions) for kind, descriptions in moved.items() if descriptions}


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and the stop of each run of True, as (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _shares(counts: list[float]) -> list[float]:
    return list(np.divide(counts, np.median(counts) or 1))


def _occupancy(baseline: list[float], recent: list[float], edges: np.ndarray, fewer: float) -> list[str]:
    then, now = np.array(baseline), np.array(recent)
    busy = np.maximum(then, now) > BUSY * then.max()
    spans = [*runs(busy & (now < fewer * then)).tolist(), *runs(busy & (then < fewer * now)).tolist()]
    descriptions = []
    for start, stop in sorted(spans):
        usual = then[start:stop].sum()
        found = f"{now[start:stop].sum() / usual:.0%} of the usual points" if usual else "new points"
        descriptions.append(f"{edges[start]:.0f} to {edges[stop]:.0f} degrees hold {found}")
    return descriptions


def _more_haze(then: float | None, now: float | None) -> list[str]:
    if then is None or now is None or now - then < MORE_HAZE:
        return []
    return [
        f"in nearly every direction, {now:.0%} of the level beams end within {HAZE_RANGE:g} m, "
        f"as in fog, spray or dust (usually {then:.0%})"
    ]


def _lost_beams(baseline: list[list[float]], recent: list[list[float]]) -> list[str]:
    """Look for a notch in the points by elevation, with the usual points on both sides of it.

    Beams shift a little with the scene and the speed. So the counts are first blurred, at several
    widths: one of them hides the comb of the beams, and still shows a missing tooth.
    """
    if not (baseline and recent and any(baseline[0])):
        return []
    blurred = np.fft.irfft(np.fft.rfft([baseline, recent]) * _BLUR_SPECTRA[:, None, None])
    notches = [_notch(then, now, width) for width, (then, now) in zip(BLURS, blurred, strict=True)]
    left, position = min(notches)
    if left > LOST:
        return []
    elevation = (position + 0.5) * FINE_STEP - FINE_LIMIT
    return [f"almost no returns at an elevation of {elevation:.1f} degrees, as from a lost beam"]


def _notch(then: np.ndarray, now: np.ndarray, width: float) -> tuple[float, int]:
    """At the deepest notch: the share of the points that is left, over that on its flanks, and its bin."""
    floor = 0.3 * (then**2).sum() / then.sum()  # emptier bins than this hold no beam
    left = np.minimum((now + floor / 10) / (then + floor / 10), 1)
    low = (then > floor) & (left <= LOST)
    if not low.any():
        return 1, 0
    flank = int(max(11 * width, MIN_FLANK)) | 1
    least, away = minimum_filter1d(left, flank), int(3 * width) + flank // 2
    beside = np.minimum(np.roll(least, away, axis=1), np.roll(least, -away, axis=1))
    below_another = np.roll(maximum_filter1d(then, flank), -away, axis=1) > floor  # the top beam may see sky
    depths = np.where(low & below_another & (beside > 0.5), left / np.maximum(beside, 0.5), 1).min(axis=0)
    return depths.min(), int(depths.argmin())
