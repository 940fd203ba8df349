"""The scoreboard: a title, notes and a bar for each class, above the scene."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ause_ros.display.markers import (
    AHEAD,
    EYE,
    PITCH,
    RIGHT,
    UP,
    WHITE,
    Marker,
    Shape,
    short_name,
    text_marker,
)
from ause_ros.evaluation.profile import ProfileFigures
from ause_ros.metrics.ause import NEVER_CORRECT, OK
from ause_ros.metrics.figures import Summary
from ause_ros.report.colours import GOOD, MUTED, POOR, Colour, verdict

BACKGROUND = (34, 34, 44)
FULL_BAR = 0.4  # the AUSE that fills a bar
NOTE_LETTERS, NOTE_LINES = 90, 8  # what fits into one line of the board; the most lines of notes
NAME_LETTERS = 15
TOP = EYE + 60 * AHEAD + 23.2 * UP  # the middle of the first line
LINE, BAR, HALF, TEXT = 1.4, 9.0, 31.0, 1.25  # m: a line's height, a full bar, half the board, a letter
NAME_AT, BAR_AT, FIGURES_AT = 4.5, 9.0, (21.8, 27.5)  # m from the left edge of a half


@dataclass(frozen=True)
class Row:
    name: str
    colour: Colour
    bar: float  # 1 is full
    figures: tuple[str, str]
    tick: float | None = None  # on the bar's scale


@dataclass(frozen=True)
class Table:
    heads: tuple[str, str, str]  # over the bars and the two figures
    rows: list[Row]


def score_table(summary: Summary) -> Table:
    """The classes, worst first: AUSE with a tick at chance, or IoU where there is no uncertainty."""
    rows = []
    for name in summary.worst_first():
        figures = summary.classes[name]
        ause, iou = figures.value("ause"), figures.iou or 0.0
        if figures.status == NEVER_CORRECT:
            rows.append(Row(name, POOR, float(summary.has_uncertainty), ("never right", "0.00")))
        elif ause is not None:
            colour, chance = verdict(figures.status, figures.value("skill")), figures.chance or 0.0
            rows.append(Row(name, colour, ause / FULL_BAR, (f"{ause:.3f}", f"{iou:.2f}"), chance / FULL_BAR))
        elif figures.status == OK:
            rows.append(Row(name, GOOD, iou, ("-", f"{iou:.2f}")))
    return Table(("AUSE, and chance" if summary.has_uncertainty else "IoU", "AUSE", "IoU"), rows)


def profile_table(profile: ProfileFigures) -> Table:
    """Without labels: the predicted classes, the most uncertain first."""
    rows = [
        Row(name, GOOD, predicted.uncertainty, (f"{predicted.uncertainty:.2f}", f"{predicted.share:.1%}"))
        for name, predicted in profile.classes.items()
    ]
    return Table(("mean uncertainty", "mean", "share"), sorted(rows, key=lambda row: -row.bar))


def board_markers(title: str, notes: list[str], table: Table) -> Iterator[Marker]:
    """The rows run down the left half, and then down the right."""
    note_lines = _wrapped(notes)
    first, per_half = len(note_lines) + 2, max(-(-len(table.rows) // 2), 1)
    lines = first + per_half
    yield _slab("board", BACKGROUND, 2 * HALF + 1, (lines + 0.5) * LINE, _at(0, (lines - 1) / 2, behind=0.5))
    yield text_marker("title", title, _at(0, 0), WHITE, TEXT)
    for line, note in enumerate(note_lines, 1):
        yield text_marker("notes", note, _at(0, line), POOR, TEXT)
    for left in -HALF, 0:
        for across, head in zip((BAR_AT + BAR / 2, *FIGURES_AT), table.heads, strict=True):
            yield text_marker("heads", head, _at(left + across, first - 1), MUTED, 0.9 * TEXT)
    for number, row in enumerate(table.rows):
        half, line = divmod(number, per_half)
        yield from _row(row, (half - 1) * HALF, first + line)


def _wrapped(notes: list[str]) -> list[str]:
    """Whole notes, in lines that fit the board. Those that find no room are counted."""
    lines: list[str] = []
    for shown, note in enumerate(notes):
        more = textwrap.wrap(note, NOTE_LETTERS, break_on_hyphens=False)
        if lines and len(lines) + len(more) > NOTE_LINES:
            return [*lines, f"and {len(notes) - shown} more: see /diagnostics"]
        lines += more
    return lines


def _row(row: Row, left: float, line: int) -> Iterator[Marker]:
    length = BAR * min(max(row.bar, 0.005), 1.0)
    yield _slab("bars", row.colour, length, 0.7 * LINE, _at(left + BAR_AT + length / 2, line))
    if row.tick is not None:
        yield _slab(
            "chance", WHITE, 0.18, 0.9 * LINE, _at(left + BAR_AT + BAR * row.tick, line, behind=-0.02)
        )
    for across, text in zip(
        (NAME_AT, *FIGURES_AT), (short_name(row.name, NAME_LETTERS), *row.figures), strict=True
    ):
        yield text_marker("rows", text, _at(left + across, line), row.colour, TEXT)


def _at(across: float, line: float, behind: float = 0.0) -> np.ndarray:
    position: np.ndarray = TOP + across * RIGHT - line * LINE * UP + behind * AHEAD
    return position


def _slab(namespace: str, colour: Colour, width: float, height: float, position: np.ndarray) -> Marker:
    """A flat rectangle that faces the camera."""
    return Marker(namespace, Shape.CUBE, colour, (0.01, width, height), position, PITCH)
