"""Where a scan was taken: from its pose, or else from what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ause_ros.evaluation.profile import LEVEL, sampled_returns
from ause_ros.metrics.partition import time_of
from ause_ros.metrics.points import ScanInfo

SECTORS, FAR = 72, 50.0  # of an outline: its sectors, and its reach in metres
SAME_VIEW = 0.2  # outlines that differ by less were taken within a few metres of each other
STEP = 4.0  # m that the sensor must move before a new stretch may begin
SPEED = 10.0  # m/s, assumed where there are no poses
MAX_STRETCHES = 12


@dataclass(frozen=True)
class Place:
    source: str
    seconds: float
    position: np.ndarray | None  # (3,) in the source's fixed frame
    outline: np.ndarray  # (SECTORS,): the mean log distance at which the level beams end

    @classmethod
    def of(cls, scan: ScanInfo, xyz: np.ndarray) -> "Place":
        """`xyz` is (3, N), in the cloud's frame."""
        turn, flat, z = sampled_returns(xyz, scan.mount)
        level = np.abs(z) < flat * np.tan(np.radians(LEVEL))
        sector = (turn[level] * SECTORS).astype(int) % SECTORS
        returns = np.bincount(sector, minlength=SECTORS)
        sums = np.bincount(sector, np.log(flat[level].clip(max=FAR)), SECTORS)
        outline = np.where(returns > 0, (sums + np.log(FAR)) / (returns + 1), np.nan).astype(np.float32)
        seconds = time_of(scan) / 1e9
        return cls(scan.source, seconds, None if scan.pose is None else scan.pose[:3, 3].copy(), outline)


class Places:
    """The places of a playlist's scans, in order."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._sources = np.unique([place.source for place in places], return_inverse=True)[1]
        self._seconds = np.array([place.seconds for place in places])
        self._outlines = np.stack([place.outline for place in places])
        self._positions = np.stack([np.full(3, np.nan) if p.position is None else p.position for p in places])

    def __len__(self) -> int:
        return len(self._sources)

    def distances(self, start: int, to: slice = slice(None)) -> np.ndarray:
        """Metres from one scan to others. Scans of other sources are infinitely far away.

        Without poses it is a guess: under `STEP` for scans that show the same view, and else from stamps.
        """
        measured = np.linalg.norm(self._positions[to] - self._positions[start], axis=1)
        same_source = self._sources[to] == self._sources[start]
        guessed = np.where(
            same_source, STEP + SPEED * np.abs(self._seconds[to] - self._seconds[start]), np.inf
        )
        by_view = STEP * _difference(self._outlines[to], self._outlines[start]) / SAME_VIEW
        guessed = np.where(by_view < STEP, by_view, guessed)
        return np.where(same_source & np.isfinite(measured), measured, guessed)

    def stretches(self) -> np.ndarray:
        """Each scan's stretch, numbered from 0. A stretch never spans two sources.

        There are about `MAX_STRETCHES` of equal length, or fewer if the sensor hardly moved.
        """
        steps, start = np.zeros(len(self), int), 0  # how often the sensor has moved on
        for at in range(1, len(self)):
            moved = self.distances(start, slice(at, at + 1))[0] >= STEP
            steps[at], start = steps[at - 1] + moved, at if moved else start
        stretch, first = np.zeros(len(self), int), 0
        for source in range(self._sources.max() + 1):
            own = steps[self._sources == source]
            length = own[-1] - own[0] + 1
            parts = np.clip(MAX_STRETCHES * length // (steps[-1] + 1), 1, length)
            stretch[self._sources == source] = first + (own - own[0]) * parts // length
            first += parts
        return stretch


def _difference(outlines: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """The mean difference over the sectors in which both have returns. Infinite if there are none."""
    gaps = np.abs(outlines - outline)
    shared = np.isfinite(gaps).sum(axis=1)
    return np.where(shared > 0, np.nansum(gaps, axis=1) / np.maximum(shared, 1), np.inf)
