"""One finding, as reports, the work list and RViz show it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ause_ros.findings.context import NO_CONTEXT

Pair = tuple[str, str]  # labelled class, predicted class
Corner = tuple[float, ...]  # x, y, z in metres

# The kinds of finding, by what holds its points together from scan to scan.
SCAN = "scan"  # nothing: there are no poses
PLACE = "place"  # a place in the fixed frame
OBJECT = "object"  # an instance id
SENSOR = "sensor"  # a place in the cloud's frame: it rides with the sensor

ID_SQUARE = 4.0  # m; a place keeps its id while its centre stays in one such square


@dataclass(frozen=True)
class Finding:
    """Points where the labels and a confident prediction disagree.

    The fields up to `context` describe the scan that shows it best, in that scan's frame.
    """

    scan: str
    truth: str
    predicted: str
    uncertainty: float  # the mean predictive uncertainty
    score: float  # higher is more likely a label fault; comparable within a class pair
    apart: bool  # it touches no correctly predicted point of its labelled class
    low: Corner  # of its box
    high: Corner
    indices: np.ndarray = field(compare=False)  # into the scan's points; empty if they were not kept
    context: np.ndarray = field(compare=False, default_factory=NO_CONTEXT.copy)
    id: str = ""
    kind: str = SCAN
    scans: int = 1  # in which the model confidently disagrees with the label
    total_points: int = 0  # summed over those scans
    agreement: float | None = None  # the share of all views that give `predicted`; None without poses
    place_low: Corner = ()  # its box: in the fixed frame for PLACE and OBJECT, else in the cloud's
    place_high: Corner = ()

    @classmethod
    def from_plain(cls, plain: dict[str, Any], indices: np.ndarray, context: np.ndarray) -> "Finding":
        """The inverse of `plain`, after a trip through JSON."""
        values: Any = {key: tuple(v) if isinstance(v, list) else v for key, v in plain.items()}
        return cls(**values, indices=indices, context=context)

    @property
    def pair(self) -> Pair:
        return self.truth, self.predicted

    @property
    def center(self) -> list[float]:
        """In the frame of its best scan."""
        return _middle(self.low, self.high)

    @property
    def place(self) -> list[float]:
        """The centre of the box from `place_low` to `place_high`."""
        return _middle(self.place_low, self.place_high)

    @property
    def extent(self) -> float:
        """The longest side of that box, in metres."""
        return max(high - low for low, high in zip(self.place_low, self.place_high, strict=True))

    @property
    def caption(self) -> str:
        return f"labelled {self.truth}, predicted {self.predicted}, {len(self.indices)} points"

    @property
    def summary(self) -> str:
        """As `caption`, but about the whole drive."""
        return (
            f"labelled {self.truth}, predicted {self.predicted}, {self.scans} scan{'s' * (self.scans != 1)}"
        )

    def plain(self) -> dict[str, Any]:
        """Its fields, without the arrays."""
        return {key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)}

    def entry(self) -> dict[str, Any]:
        """What report.json and findings.json say of it. Positions are rounded to a millimetre."""
        positions = "center", "low", "high", "place", "place_low", "place_high"
        rounded = {name: [round(x, 3) for x in getattr(self, name)] for name in positions}
        return {**self.plain(), "points": len(self.indices), **rounded}


def drive_of(scan: str) -> str:
    """Scans named `PREFIX/NAME` share a fixed frame if they share the prefix."""
    return scan.rpartition("/")[0]


def make_id(*identity: object) -> str:
    """A short hash. The prefix keeps a spreadsheet from reading it as a number or a date."""
    return "F-" + hashlib.blake2s(" ".join(map(str, identity)).encode(), digest_size=4).hexdigest()


def _middle(low: Corner, high: Corner) -> list[float]:
    return [(a + b) / 2 for a, b in zip(low, high, strict=True)]
