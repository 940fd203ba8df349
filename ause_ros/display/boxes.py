"""Findings and unknown objects as boxes with captions."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from ause_ros.display.markers import AHEAD, EYE, RIGHT, UP, WHITE, Drawing, Marker, Shape, text_marker
from ause_ros.findings.audit import Audit
from ause_ros.findings.finding import Finding
from ause_ros.findings.unknown import UnknownObject
from ause_ros.report.colours import Colour

IN_SCAN, IN_DRIVE, UNKNOWN = (0, 255, 255), (255, 130, 220), (240, 228, 66)
MARGIN = 0.15  # m around a box's points
DRAWN_POINTS = 200  # in all. Each is a Python object, and more would cost more than the scoring
CAPTION = 0.019  # the height of a caption, divided by its distance from the camera
LETTER = 0.55  # the mean width of a letter, divided by its height
DRIVE_CAPTION = 0.6  # m, for each of its three lines
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = np.vstack([(a, b) for a, b in combinations(_CORNERS, 2) if np.sum(a != b) == 1])  # (24, 3)


def scan_markers(groups: Sequence[Finding | UnknownObject], xyz: np.ndarray) -> Iterator[Marker]:
    """One scan's findings or unknown objects, each with a sample of its points from the (3, N) `xyz`."""
    captions = _Captions()
    for group in groups:
        namespace, colour = ("boxes", IN_SCAN) if isinstance(group, Finding) else ("unknown", UNKNOWN)
        position, size = captions.place(_top(group.low, group.high), group.caption)
        yield _box(namespace, colour, group.low, group.high, position - size / 2 * UP)
        step = -(-len(group.indices) * len(groups) // DRAWN_POINTS)
        yield Marker("points", Shape.POINTS, colour, (0.15, 0.15, 0), points=xyz.T[group.indices[::step]])
        yield text_marker("captions", group.caption, position, WHITE, size)


def drive_drawing(audit: Audit, fixed_frame: str, shown: int) -> Drawing:
    """The best findings of a drive that have a place in the world, numbered by rank."""
    placed = [finding for finding in audit.findings() if finding.kind in ("place", "object")]
    return Drawing(fixed_frame, list(_drive_markers(placed[:shown])), follows_frame=True)


def _drive_markers(findings: list[Finding]) -> Iterator[Marker]:
    taken: list[np.ndarray] = []
    line = np.array([0, 0, DRIVE_CAPTION])
    for rank, finding in enumerate(findings, 1):
        position = _top(finding.place_low, finding.place_high) + 3 * line
        while any((np.abs(position - other) < (6, 6, 3.5 * DRIVE_CAPTION)).all() for other in taken):
            position = position + line
        taken.append(position)
        yield _box("boxes", IN_DRIVE, finding.place_low, finding.place_high, position - 1.5 * line)
        caption = f"{rank}. {finding.summary}".replace(", ", "\n")  # narrow, to stay clear of the scan's
        yield text_marker("captions", caption, position, IN_DRIVE, DRIVE_CAPTION)


def _top(low: Sequence[float], high: Sequence[float]) -> np.ndarray:
    """The middle of a box's lid."""
    return np.array([(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, high[2] + MARGIN])


def _box(
    namespace: str, colour: Colour, low: Sequence[float], high: Sequence[float], to: np.ndarray
) -> Marker:
    """A box's edges, and a line from its lid `to` its caption."""
    edges = np.subtract(low, MARGIN) + _EDGES * (np.subtract(high, low) + 2 * MARGIN)
    lines = np.vstack([edges, _top(low, high), to])
    return Marker(namespace, Shape.LINE_LIST, colour, (0.06, 0, 0), points=lines)


class _Captions:
    """Places captions so that none covers another in RViz's opening view."""

    def __init__(self) -> None:
        self._taken: list[tuple[float, float, float]] = []  # on the screen: x, y and half the width

    def place(self, top: np.ndarray, text: str) -> tuple[np.ndarray, float]:
        """The position above `top`, and the size of the letters."""
        depth = max(float((top - EYE) @ AHEAD), 10.0)
        x, y = float((top - EYE) @ RIGHT) / depth, float((top - EYE) @ UP) / depth
        half_width, lift = len(text) * LETTER * CAPTION / 2, 2 * CAPTION
        beside = [height for across, height, half in self._taken if abs(x - across) < half + half_width]
        while any(abs(y + lift - height) < 1.2 * CAPTION for height in beside):
            lift += CAPTION / 2
        self._taken.append((x, y + lift, half_width))
        return top + lift * depth * UP, CAPTION * depth
