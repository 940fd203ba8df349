"""RViz markers as plain data, and the view that they are laid out for."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ause_ros.report.colours import Colour

WHITE = (255, 255, 255)
# The opening view of config/ause.rviz, from behind the vehicle: the camera's pitch, place and axes.
PITCH = 0.45
EYE = np.array([-40.0, 0.0, 25.0])
AHEAD, RIGHT, UP = np.array(
    [[np.cos(PITCH), 0, -np.sin(PITCH)], [0, -1, 0], [np.sin(PITCH), 0, np.cos(PITCH)]]
)


class Shape(IntEnum):
    """The values of visualization_msgs/Marker's `type`."""

    CUBE = 1
    LINE_LIST = 5
    POINTS = 8
    TEXT_VIEW_FACING = 9


@dataclass(frozen=True)
class Marker:
    namespace: str
    shape: Shape
    colour: Colour
    scale: tuple[float, float, float]
    position: np.ndarray | None = None  # (3,)
    pitch: float = 0.0  # rad
    points: np.ndarray | None = None  # (N, 3)
    text: str = ""


@dataclass(frozen=True)
class Drawing:
    """All the markers of one topic. They replace whatever that topic showed before."""

    frame: str
    markers: list[Marker]
    follows_frame: bool = False  # whether the viewer moves them whenever `frame` moves


def text_marker(namespace: str, text: str, position: np.ndarray, colour: Colour, size: float) -> Marker:
    """Text that is centred on `position`, with letters of `size` metres."""
    space = 0.22 * size  # RViz 2 takes the width of a space from scale.x
    return Marker(namespace, Shape.TEXT_VIEW_FACING, colour, (space, 0, size), position, text=text)


def short_name(name: str, letters: int) -> str:
    """A class's name in at most so many letters. Merged classes, `a+b+c`, become `a +2`."""
    if len(name) <= letters:
        return name
    first, *others = name.split("+")
    end = f" +{len(others)}" if others else ""
    room = letters - len(end)
    return (first if len(first) <= room else first[: room - 1] + ".") + end
