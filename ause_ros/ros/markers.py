"""What RViz draws: findings in the scene, and a scoreboard that stands over it."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, product

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.findings.in_scan import Finding
from ause_ros.metrics.figures import Summary
from ause_ros.report.colours import GOOD, MUTED, POOR, Colour, verdict

Row = tuple[str, Colour, float, float | None, str, str]  # name, colour, bar, tick, two figures
WHITE, BLACK, FOUND = (255, 255, 255), (34, 34, 44), (0, 255, 255)
DRAWN_POINTS = 200  # in all; each is a Python object, and together they cost more than the scoring
MAX_CHANCE = 0.4  # the full length of a bar
# Everything is laid out for the opening view of config/ause.rviz, from behind the vehicle.
PITCH = 0.45
EYE = np.array([-40.0, 0.0, 25.0])
AHEAD, RIGHT, UP = np.array(
    [[np.cos(PITCH), 0, -np.sin(PITCH)], [0, -1, 0], [np.sin(PITCH), 0, np.cos(PITCH)]]
)
TOP = EYE + 60 * AHEAD + 23.2 * UP  # the middle of the board's first line
ROW, BAR, HALF, TEXT = 1.4, 9.0, 31.0, 1.25  # m: a line, a full bar, one half of the board, its letters
CAPTION = 0.019  # the height of a caption, over its distance from the eye
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = np.array([edge for edge in combinations(_CORNERS, 2) if np.sum(edge[0] != edge[1]) == 1]).reshape(
    -1, 3
)


def finding_markers(findings: list[Finding], xyz: np.ndarray, stamped: Header) -> MarkerArray:
    """They have no lifetime, so they stay while a bag is paused, until the next array clears them."""

    def markers() -> Iterator[Marker]:
        taken: list[tuple[float, float]] = []
        for finding in findings:
            low, high = np.array(finding.low) - 0.15, np.array(finding.high) + 0.15
            top = np.append(finding.center[:2], high[2])
            place, size = _caption_place(top, taken)
            lines = np.vstack([low + _EDGES * (high - low), top, place - size / 2 * UP])
            yield _marker("boxes", Marker.LINE_LIST, FOUND, (0.06, 0, 0), points=lines)
            few = finding.indices[:: -(-len(finding.indices) * len(findings) // DRAWN_POINTS)]
            yield _marker("points", Marker.POINTS, FOUND, (0.15, 0.15, 0), points=xyz.T[few])
            yield _text("captions", finding.caption, place, WHITE, size)

    return _array(markers(), stamped)


def _caption_place(top: np.ndarray, taken: list[tuple[float, float]]) -> tuple[np.ndarray, float]:
    """Above a box, and raised until it covers none of the `taken` places, to which it is added."""
    depth = max(float((top - EYE) @ AHEAD), 10.0)
    across, height = float((top - EYE) @ RIGHT) / depth, float((top - EYE) @ UP) / depth
    lift = 2 * CAPTION
    while any(abs(across - u) < 21 * CAPTION and abs(height + lift - v) < 1.2 * CAPTION for u, v in taken):
        lift += CAPTION / 2
    taken.append((across, height + lift))
    return top + lift * depth * UP, CAPTION * depth


def scoreboard_markers(title: str, notes: list[str], summary: Summary, stamped: Header) -> MarkerArray:
    """A bar a class, worst first: AUSE, with a white tick at chance and the IoU beside it."""
    rows: list[Row] = []
    for name in summary.worst_first():
        entry = summary.classes[name]
        ause, colour = (entry.ause["predictive"], verdict(entry.status, entry.skill["predictive"]))
        if ause is not None:
            rows.append(
                (
                    name,
                    colour,
                    ause / MAX_CHANCE,
                    (entry.chance or 0) / MAX_CHANCE,
                    f"{ause:.3f}",
                    f"{entry.iou:.2f}",
                )
            )
        elif colour == POOR:
            rows.append((name, colour, 1.0, None, "never right", "0.00"))
    return _board(title, notes, ("AUSE, and chance", "AUSE", "IoU"), rows, stamped)


def profile_markers(title: str, notes: list[str], profile: ProfileFigures, stamped: Header) -> MarkerArray:
    """Without labels: a bar a predicted class, the least sure first."""
    classes = sorted(profile.classes.items(), key=lambda item: -item[1].uncertainty)
    rows: list[Row] = [
        (name, GOOD, e.uncertainty, None, f"{e.uncertainty:.2f}", f"{e.share:.1%}") for name, e in classes
    ]
    return _board(title, notes, ("mean uncertainty", "mean", "share"), rows, stamped)


def _board(
    title: str, notes: list[str], heads: tuple[str, str, str], rows: list[Row], stamped: Header
) -> MarkerArray:
    first, per_half = len(notes) + 2, max(-(-len(rows) // 2), 1)
    name_at, bar_at, figures_at = 4.5, 9.0, (21.8, 27.5)  # from a half's left edge

    def at(across: float, line: float, behind: float = 0.0) -> np.ndarray:
        place: np.ndarray = TOP + across * RIGHT - line * ROW * UP + behind * AHEAD
        return place

    def slab(namespace: str, colour: Colour, width: float, height: float, place: np.ndarray) -> Marker:
        marker = _marker(namespace, Marker.CUBE, colour, (0.01, width, height), place)
        marker.pose.orientation.y, marker.pose.orientation.w = math.sin(PITCH / 2), math.cos(PITCH / 2)
        return marker

    def markers() -> Iterator[Marker]:
        lines = first + per_half
        yield slab("board", BLACK, 2 * HALF + 1, (lines + 0.5) * ROW, at(0, (lines - 1) / 2, behind=0.5))
        yield _text("title", title, at(0, 0), WHITE, TEXT)
        for line, note in enumerate(notes, 1):
            yield _text("notes", note, at(0, line), POOR, TEXT)
        for left in -HALF, 0:
            for across, head in zip((bar_at + BAR / 2, *figures_at), heads, strict=True):
                yield _text("heads", head, at(left + across, first - 1), MUTED, 0.9 * TEXT)
        for number, (name, colour, bar, tick, *figures) in enumerate(rows):
            left, line = (number // per_half - 1) * HALF, first + number % per_half
            length = BAR * min(max(bar, 0.005), 1.0)
            yield slab("bars", colour, length, 0.7 * ROW, at(left + bar_at + length / 2, line))
            if tick is not None:
                yield slab(
                    "chance", WHITE, 0.18, 0.9 * ROW, at(left + bar_at + BAR * tick, line, behind=-0.02)
                )
            for across, text in zip((name_at, *figures_at), (name, *figures), strict=True):
                yield _text("rows", text, at(left + across, line), colour, TEXT)

    return _array(markers(), stamped)


def _array(markers: Iterable[Marker], stamped: Header) -> MarkerArray:
    listed = [Marker(action=Marker.DELETEALL, ns="clear"), *markers]
    for number, marker in enumerate(listed):
        marker.header, marker.id = stamped, number
    return MarkerArray(markers=listed)


def _text(namespace: str, text: str, place: np.ndarray, colour: Colour, size: float) -> Marker:
    marker = _marker(namespace, Marker.TEXT_VIEW_FACING, colour, (0.22 * size, 0, size), place)  # x: a space
    marker.text = text
    return marker


def _marker(
    namespace: str,
    kind: int,
    colour: Colour,
    scale: tuple[float, float, float],
    place: np.ndarray | None = None,
    points: np.ndarray | None = None,
) -> Marker:
    red, green, blue = (channel / 255 for channel in colour)
    marker = Marker(ns=namespace, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
    marker.scale.x, marker.scale.y, marker.scale.z = map(float, scale)
    if place is not None:
        marker.pose.position.x, marker.pose.position.y, marker.pose.position.z = place.tolist()
    if points is not None:
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
    return marker
