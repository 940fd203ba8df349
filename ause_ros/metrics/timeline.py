"""Uncertainty and accuracy along a drive, in fixed memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.jit import compiled
from ause_ros.metrics.partition import Partition, time_of
from ause_ros.metrics.points import MEASURES, ScanInfo, ScoredPoints

MAX_ROWS = 1024  # a longer drive has several scans in a row
_FIXED_POINT = 2**24  # scans' sums are whole numbers, so that their order cannot matter
_HUGE = 1e15  # an uncertainty beyond this counts as NaN


@dataclass
class ScanMeans:
    """Sums over some scans, from which their means follow.

    Unseen points have uncertainty 1 and confidence 0 by definition, whatever the model knows.
    So the means leave them out, and `unseen` gives their share.
    """

    sums: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, points: ScoredPoints) -> "ScanMeans":
        predicted = points.predicted != IGNORED
        seen = predicted if points.confidence is None else predicted & (points.confidence > 0)
        sums = {
            "scans": 1,
            "predicted": int(np.count_nonzero(predicted)),
            "seen": int(np.count_nonzero(seen)),
        }
        for name, values in {"confidence": points.confidence, **points.uncertainty}.items():
            if values is not None:
                total, count = _finite_sum(values, seen)
                sums.update({name: round(total * _FIXED_POINT), f"{name} points": count * _FIXED_POINT})
        return cls(sums) + cls.of_labels(points)

    @classmethod
    def of_labels(cls, points: ScoredPoints) -> "ScanMeans":
        """Only the sums that `accuracy` needs."""
        labelled = points.truth != IGNORED
        right = labelled & (points.truth == points.predicted)
        return cls({"labelled": int(np.count_nonzero(labelled)), "right": int(np.count_nonzero(right))})

    def __add__(self, other: "ScanMeans") -> "ScanMeans":
        names = {**self.sums, **other.sums}
        return ScanMeans({name: self.sums.get(name, 0) + other.sums.get(name, 0) for name in names})

    @property
    def scans(self) -> int:
        return self.sums.get("scans", 0)

    @property
    def seen(self) -> int:
        """How many points the network saw."""
        return self.sums.get("seen", 0)

    @property
    def estimated_accuracy(self) -> float | None:
        """The mean confidence. It needs no labels, and is as good as the model's calibration."""
        return self._ratio("confidence", "confidence points")

    @property
    def accuracy(self) -> float | None:
        """Of the labelled points."""
        return self._ratio("right", "labelled")

    @property
    def unseen(self) -> float | None:
        """The share of the predicted points that the network did not see."""
        seen = self._ratio("seen", "predicted")
        return None if seen is None else 1 - seen

    @property
    def uncertainty(self) -> dict[str, float | None]:
        """The mean of each measure."""
        return {m: self._ratio(m, f"{m} points") for m in MEASURES if m in self.sums}

    def _ratio(self, part: str, whole: str) -> float | None:
        return self.sums[part] / self.sums[whole] if self.sums.get(whole) else None


@dataclass(frozen=True)
class TimelineRow:
    """One scan, or several in a row."""

    scan: str  # the first one's name
    source: str
    time: float  # seconds from the source's first row
    scans: int
    uncertainty: dict[str, float | None]
    unseen: float | None
    estimated_accuracy: float | None
    accuracy: float | None


@dataclass
class _Step:
    first: tuple[str, int, str] | None = None  # the earliest scan's source, time and name
    means: ScanMeans = field(default_factory=ScanMeans)

    def merge(self, other: "_Step") -> None:
        self.first = min(filter(None, (self.first, other.first)))
        self.means += other.means


class Timeline:
    """The `ScanMeans` of a run, in up to `MAX_ROWS` rows. The order of the scans does not matter."""

    def __init__(self) -> None:
        self._partition = Partition(_Step, MAX_ROWS)

    def add(self, scan: ScanInfo, points: ScoredPoints) -> ScanMeans:
        """Add a scan, with or without labels, and return its own means."""
        means = ScanMeans.of(points)
        self._add(scan, means)
        return means

    def add_labels(self, scan: ScanInfo, points: ScoredPoints) -> None:
        """Add the labels of a scan that was added without them."""
        self._add(scan, ScanMeans.of_labels(points))

    def merge(self, other: "Timeline") -> None:
        self._partition.merge(other._partition)

    def total(self) -> ScanMeans:
        return sum((step.means for step in self._partition), ScanMeans())

    def rows(self) -> list[TimelineRow]:
        """By source, then by time."""
        rows, starts = [], dict[str, int]()
        for (source, time, name), m in sorted((s.first, s.means) for s in self._partition if s.first):
            seconds = (time - starts.setdefault(source, time)) / 1e9
            figures = m.scans, m.uncertainty, m.unseen, m.estimated_accuracy, m.accuracy
            rows.append(TimelineRow(name, source, seconds, *figures))
        return rows

    def rename(self, name: Callable[[str], str]) -> None:
        """Give every scan another name."""
        for step in self._partition:
            if step.first:
                step.first = *step.first[:2], name(step.first[2])

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As plain data. It has no arrays."""
        steps = [[key, step.first, step.means.sums] for key, step in sorted(self._partition.values.items())]
        return {"level": self._partition.level, "steps": steps}, {}

    def restore(self, plain: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Add what `state` gave."""
        for key, (source, time, name), sums in plain["steps"]:
            self._partition.covering(key, plain["level"]).merge(_Step((source, time, name), ScanMeans(sums)))

    def _add(self, scan: ScanInfo, means: ScanMeans) -> None:
        self._partition.at(scan).merge(_Step((scan.source, time_of(scan), scan.name), means))


@compiled
def _finite_sum(values: np.ndarray, wanted: np.ndarray) -> tuple[float, int]:
    """The sum and the count of the `wanted` values that are numbers."""
    total, count = 0.0, 0
    for i in range(len(values)):
        taken = wanted[i] & (abs(values[i]) < _HUGE)
        total += values[i] if taken else 0.0
        count += taken
    return total, count
