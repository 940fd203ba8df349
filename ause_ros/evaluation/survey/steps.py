"""What a survey keeps of a drive, in memory that does not grow past a limit."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ause_ros.core.heap import trim_heap
from ause_ros.evaluation.places import Place
from ause_ros.evaluation.profile import Profile
from ause_ros.findings.context import context
from ause_ros.findings.unknown import UnknownObject, unknown_objects
from ause_ros.metrics.points import ScanInfo, ScoredPoints
from ause_ros.metrics.timeline import ScanMeans

MAX_STEPS = 2048  # a longer drive has several scans in a step
PARTS, OBJECTS_PER_PART = 100, 2  # each part of the drive keeps its own best objects, so no place takes all


@dataclass(frozen=True)
class SurveyedScan:
    position: int  # in the playlist
    name: str
    place: Place
    means: ScanMeans

    @property
    def measure(self) -> str:
        """Model uncertainty says what more labels could teach. Not all predictions have it."""
        return "model" if self.means.uncertainty.get("model") else "predictive"

    @property
    def uncertainty(self) -> float:
        return self.means.uncertainty[self.measure] or 0.0


@dataclass(frozen=True)
class Step:
    """One scan, or a few in a row."""

    first: SurveyedScan
    last: SurveyedScan
    most_uncertain: SurveyedScan
    means: ScanMeans
    profile: Profile

    def __add__(self, other: "Step") -> "Step":
        return Step(
            min(self.first, other.first, key=lambda scan: scan.position),
            max(self.last, other.last, key=lambda scan: scan.position),
            max(self.most_uncertain, other.most_uncertain, key=lambda s: (s.uncertainty, -s.position)),
            self.means + other.means,
            self.profile + other.profile,
        )


@dataclass(frozen=True)
class Sighting:
    """An unknown object in one scan."""

    scan: SurveyedScan
    found: UnknownObject
    place: np.ndarray | None  # its centre in the fixed frame
    context: np.ndarray  # the points around it, with their model uncertainty

    @property
    def rank(self) -> tuple[float, int]:
        return -self.found.score, self.scan.position


class Steps:
    """Threads may add scans in any order."""

    def __init__(self, scans: int, names: Sequence[str]) -> None:
        """`scans` is the playlist's length, and `names` are the classes."""
        self._scans, self._names, self._lock = scans, names, threading.Lock()
        self._steps: dict[tuple[str, int], Step] = {}
        self._sightings: dict[int, list[Sighting]] = {}

    def add(
        self, position: int, scan: ScanInfo, points: ScoredPoints, profile: Profile, means: ScanMeans
    ) -> None:
        surveyed = SurveyedScan(position, scan.name, Place.of(scan, points.xyz), means)
        step = Step(surveyed, surveyed, surveyed, means, profile)
        objects = unknown_objects(points, self._names)[:OBJECTS_PER_PART]
        sightings = [_sighting(surveyed, scan, points, found) for found in objects]
        key, part = (scan.source, position * MAX_STEPS // self._scans), position * PARTS // self._scans
        with self._lock:
            self._steps[key] = self._steps[key] + step if key in self._steps else step
            sightings += self._sightings.get(part, [])
            self._sightings[part] = sorted(sightings, key=lambda s: s.rank)[:OBJECTS_PER_PART]
        trim_heap(position)

    def in_order(self) -> list[Step]:
        return sorted(self._steps.values(), key=lambda step: step.first.position)

    def sightings(self) -> list[Sighting]:
        """The most striking first."""
        return sorted((s for part in self._sightings.values() for s in part), key=lambda s: s.rank)


def _sighting(surveyed: SurveyedScan, scan: ScanInfo, points: ScoredPoints, found: UnknownObject) -> Sighting:
    shown = replace(points, uncertainty={"predictive": points.uncertainty["model"]})  # the one that is drawn
    place = None if scan.pose is None else (scan.pose @ [*found.center, 1])[:3]
    return Sighting(surveyed, found, place, context(shown, found.indices))
