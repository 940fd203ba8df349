"""What RViz draws: findings in the scene, and a scoreboard that stands over it."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ause_ros.calibration.findings import Finding
from ause_ros.calibration.summary import Summary, worst_first
from ause_ros.data.colours import GOOD, MUTED, POOR, Colour, verdict

Row = tuple[str, Colour, float, float | None, str, str]  # name, colour, bar, tick, two figures
WHITE, BLACK, FOUND = (255, 255, 255), (24, 24, 30), (0, 255, 255)
DRAWN_POINTS = 200  # in all; each is a Python object, and together they cost more than the scoring
MAX_CHANCE = 0.4  # the full length of a bar
ROW, BAR = 1.15, 11.0  # m
CORNER = np.array([34.0, 0.0, 5.0])  # the middle of the board's lower edge: ahead, and above traffic
_EDGES = [
    (a, b) for a, b in combinations(product((0, 1), repeat=3), 2) if np.subtract(a, b).__abs__().sum() == 1
]
_CORNERS = np.array(_EDGES).reshape(-1, 3)


def finding_markers(findings: list[Finding], xyz: np.ndarray, stamped: Header) -> MarkerArray:
    """They have no lifetime, so they stay while a bag is paused, until the next array clears them."""

    def markers() -> Iterator[Marker]:
        captions: list[np.ndarray] = []
        for finding in findings:
            low, high = np.array(finding.low) - 0.15, np.array(finding.high) + 0.15
            place = _clear_of(captions, np.append(finding.center[:2], high[2] + 1.0))
            captions.append(place)
            lines = np.vstack([low + _CORNERS * (high - low), [[*place[:2], high[2]], place - (0, 0, 0.3)]])
            yield _marker("boxes", Marker.LINE_LIST, FOUND, (0.05, 0, 0), points=lines)
            step = -(-len(finding.indices) * len(findings) // DRAWN_POINTS)
            yield _marker(
                "points", Marker.POINTS, FOUND, (0.12, 0.12, 0), points=xyz.T[finding.indices[::step]]
            )
            yield _text("captions", finding.caption, place, WHITE, 0.65)

    return _array(markers(), stamped)


def _clear_of(others: list[np.ndarray], place: np.ndarray) -> np.ndarray:
    """Raised until it covers no other caption, as seen from behind the vehicle."""

    def overlaps(other: np.ndarray) -> bool:
        x, y, z = place - other
        return bool(abs(y) < 15 and abs(z + 0.4 * x) < 0.8)

    while any(map(overlaps, others)):
        place[2] += 0.4
    return place


def scoreboard_markers(title: str, notes: list[str], summary: Summary, stamped: Header) -> MarkerArray:
    """A bar a class, worst first: AUSE, with a white tick at chance and the IoU beside it."""
    rows: list[Row] = []
    for name in worst_first(summary["classes"]):
        entry = summary["classes"][name]
        ause, colour = (entry["ause"]["predictive"], verdict(entry["status"], entry["skill"]["predictive"]))
        if ause is not None:
            rows.append(
                (
                    name,
                    colour,
                    ause / MAX_CHANCE,
                    entry["chance"] / MAX_CHANCE,
                    f"{ause:.3f}",
                    f"{entry['iou']:.2f}",
                )
            )
        elif colour == POOR:
            rows.append((name, colour, 1.0, None, "never right", "0.00"))
    return _board(title, notes, ("AUSE (tick: chance)", "AUSE", "IoU"), rows, stamped)


def profile_markers(title: str, notes: list[str], profile: dict[str, Any], stamped: Header) -> MarkerArray:
    """Without labels: a bar a predicted class, the least sure first."""
    classes = sorted(profile["classes"].items(), key=lambda item: -item[1]["uncertainty"])
    rows: list[Row] = [
        (name, GOOD, e["uncertainty"], None, f"{e['uncertainty']:.2f}", f"{e['share']:.1%}")
        for name, e in classes
    ]
    return _board(title, notes, ("mean uncertainty", "mean", "share"), rows, stamped)


def _board(
    title: str, notes: list[str], heads: tuple[str, str, str], rows: list[Row], stamped: Header
) -> MarkerArray:
    lines = len(notes) + len(rows) + 2
    columns = -11.0, -7.0, 7.5, 12.5  # name, the bars' start, and the two figures, from the left

    def at(across: float, line: float, behind: float = 0.0) -> np.ndarray:
        return CORNER + np.array([behind, -across, (lines - 0.5 - line) * ROW])

    def markers() -> Iterator[Marker]:
        yield _marker(
            "board", Marker.CUBE, BLACK, (0.01, 31, (lines + 0.6) * ROW), at(0, (lines - 1) / 2, 1.0)
        )
        yield _text("title", title, at(0, 0), WHITE, 1.0)
        for line, note in enumerate(notes, 1):
            yield _text("notes", note, at(0, line), POOR, 0.85)
        for across, head in zip((columns[1] + BAR / 2, *columns[2:]), heads, strict=True):
            yield _text("heads", head, at(across, len(notes) + 1), MUTED, 0.85)
        for line, (name, colour, bar, tick, *figures) in enumerate(rows, len(notes) + 2):
            length = BAR * min(max(bar, 0.005), 1.0)
            yield _marker(
                "bars", Marker.CUBE, colour, (0.05, length, 0.7 * ROW), at(columns[1] + length / 2, line)
            )
            if tick is not None:
                yield _marker(
                    "chance", Marker.CUBE, WHITE, (0.1, 0.14, 0.9 * ROW), at(columns[1] + BAR * tick, line)
                )
            for across, text in zip((columns[0], *columns[2:]), (name, *figures), strict=True):
                yield _text("rows", text, at(across, line), colour, 1.0)

    return _array(markers(), stamped)


def _array(markers: Iterable[Marker], stamped: Header) -> MarkerArray:
    listed = [Marker(action=Marker.DELETEALL, ns="clear"), *markers]
    for number, marker in enumerate(listed):
        marker.header, marker.id = stamped, number
    return MarkerArray(markers=listed)


def _text(namespace: str, text: str, place: np.ndarray, colour: Colour, size: float) -> Marker:
    marker = _marker(namespace, Marker.TEXT_VIEW_FACING, colour, (0.35 * size, 0, size), place)  # x: a space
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
