"""Findings as pictures: the range view, and views from above and from the side, with surroundings."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation, distance_transform_edt

from ause_ros.findings.context import UNIT, margin
from ause_ros.report.colours import heat

HEIGHT, WIDTH = 150, 200
BACKGROUND, OUTLINE, NO_CLASS = (24, 24, 30), (255, 255, 255), (110, 110, 110)
_ASPECT = WIDTH / HEIGHT


@dataclass(frozen=True)
class Picture:
    title: str
    url: str  # a PNG as a data URL


def pictures(
    context: np.ndarray, centre: list[float], palette: np.ndarray, hottest: float, labelled: bool = True
) -> list[Picture]:
    """Pictures of `findings.context` records around `centre`, with the found points outlined.

    `palette` is RGB by class index. `hottest` is the uncertainty with the brightest colour; 0 leaves
    that picture out. Without labels, the views from above and from the side show the prediction.
    """
    if not len(context):
        return []
    palette = np.vstack([NO_CLASS, palette[1:]])
    colours = {"labels": palette[context["truth"]]} if labelled else {}
    colours["prediction"] = palette[context["predicted"]]
    main, found = next(iter(colours.values())), context["found"]
    if hottest:
        colours["uncertainty"] = heat(context["uncertainty"] / hottest)
    if "u" in (context.dtype.names or ()):  # format 1 kept the range view alone
        u, v = context["u"].astype(float), context["v"].astype(float)
        return _range_views(u / _ASPECT, v, np.zeros(len(u)), found, colours)
    right, ahead, up = _from_sensor(np.column_stack([context[axis] * UNIT for axis in "xyz"]), centre)
    distance = float(np.hypot(centre[0], centre[1]))
    return [
        *_range_views(*_angles(right, ahead + distance, up + centre[2], found), found, colours),
        _plan("from above", (right, ahead, -up), found, main, margin(distance)),
        _plan("from the side", (ahead, up, -right), found, main, margin(distance)),
    ]


def _from_sensor(offsets: np.ndarray, centre: list[float]) -> np.ndarray:
    """(3, N) offsets to the right of the line of sight, along it, and upwards."""
    azimuth = np.arctan2(centre[1], centre[0])
    sin, cos = np.sin(azimuth), np.cos(azimuth)
    return np.asarray(np.array([(sin, -cos, 0), (cos, sin, 0), (0, 0, 1)]) @ offsets.T)


def _angles(
    right: np.ndarray, ahead: np.ndarray, up: np.ndarray, found: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Azimuth and elevation, scaled so that the picture spans -1 to 1 in each, and the distance."""
    distance = np.hypot(right, ahead)
    u, v = (
        a - (a[found].min() + a[found].max()) / 2
        for a in (np.arctan2(right, ahead), np.arctan2(up, distance))
    )
    half = max(1.4 * _reach(u, v, found), 1.2 / max(distance[found].mean(), 4), 0.1)
    return u / half / _ASPECT, v / half, distance


def _range_views(
    u: np.ndarray, v: np.ndarray, depth: np.ndarray, found: np.ndarray, colours: dict[str, np.ndarray]
) -> list[Picture]:
    inside = np.count_nonzero((np.abs(u) < 1) & (np.abs(v) < 1))
    shown = _nearest(u, v, depth, found, radius=0.8 * np.sqrt(HEIGHT * WIDTH / max(inside, 400)))
    return [Picture(f"range view: {name}", _painted(shown, found, rgb)) for name, rgb in colours.items()]


def _plan(
    title: str, axes: tuple[np.ndarray, ...], found: np.ndarray, rgb: np.ndarray, room: float
) -> Picture:
    """An orthographic view with `room` metres beside the finding. What would hide it is cut away."""
    u, v, depth = axes
    half = 1.15 * _reach(u, v, found) + room / _ASPECT
    u = np.where(depth > depth[found].min() - 1, u / half / _ASPECT, np.inf)
    shade = np.interp(depth, (depth[found].min(), depth[found].max() + 3), (1, 0.55))
    shown = _nearest(u, v / half, depth, found, radius=1.9)
    width = f"{2 * half * _ASPECT:.0f} m wide"
    return Picture(f"{title}, {width}", _painted(shown, found, rgb * shade.round(1)[:, None]))


def _reach(u: np.ndarray, v: np.ndarray, found: np.ndarray) -> float:
    """Half the height of the smallest picture that holds the found points."""
    return float(max(np.abs(u[found]).max() / _ASPECT, np.abs(v[found]).max()))


def _nearest(u: np.ndarray, v: np.ndarray, depth: np.ndarray, found: np.ndarray, radius: float) -> np.ndarray:
    """(HEIGHT, WIDTH): the point that each pixel shows, or -1. Found points are drawn on top."""
    order = np.lexsort((-depth, found))
    order = order[(np.abs(u[order]) <= 1) & (np.abs(v[order]) <= 1)]
    at = np.full((HEIGHT, WIDTH), -1)
    rows, columns = (1 - v[order]) / 2 * (HEIGHT - 1), (1 + u[order]) / 2 * (WIDTH - 1)
    at[rows.astype(int), columns.astype(int)] = order
    gap, (row, column) = distance_transform_edt(at < 0, return_indices=True)
    return np.where(gap <= radius, at[row, column], -1)


def _painted(shown: np.ndarray, found: np.ndarray, rgb: np.ndarray) -> str:
    inside = found[shown] & (shown >= 0)
    region = binary_dilation(inside, iterations=2)
    picture = np.vstack([rgb, BACKGROUND]).astype(np.uint8)[shown]
    picture[binary_dilation(region) & ~region] = OUTLINE
    png = io.BytesIO()
    Image.fromarray(picture).quantize(64, Image.Quantize.FASTOCTREE).save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
