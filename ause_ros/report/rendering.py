"""What the HTML pages share: the template engine, its filters, and the geometry of plots and maps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import cKDTree

from ause_ros.report.colours import MEASURE_COLOURS
from ause_ros.report.tables import figure

MAP_WIDTH, MAP_HEIGHT, _MAP_MARGIN = 900, 480, 24  # in SVG units; a flat route gets a lower map

_MAX_STEP = 50  # m between positions that the route joins


@dataclass(frozen=True)
class RouteMap:
    """A drive from above, in SVG units."""

    height: float
    route: str  # an SVG path
    marks: list[tuple[float, float]]
    scale_metres: float  # the length of the scale bar
    scale_length: float
    turned: bool  # y points to the right and x downwards, to fit a route that runs along y


def render(template: str, **values: Any) -> str:
    """Fill a template of `templates/`. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ause_ros.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=figure,
        percent=percent,
        thousands="{:,}".format,
        counted=counted,
        rgb=lambda colour: "#{:02x}{:02x}{:02x}".format(*colour),
        divided=lambda values, by: [None if value is None else value / by for value in values],
        shifted=lambda values, by, sign: [a + sign * b for a, b in zip(values, by, strict=True)],
    )
    environment.globals.update(polyline=_polyline, axis_top=_axis_top, colours=MEASURE_COLOURS)
    return environment.get_template(template).render(**values)


def percent(share: float | None) -> str:
    """Never 100% or 0% by rounding alone."""
    if share is None:
        return "–"
    return "over 99%" if 0.995 <= share < 1 else "under 1%" if 0 < share <= 0.005 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """Such as "1 scan" or "4,071 scans"."""
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def route_map(route: np.ndarray, marks: Sequence[Sequence[float]]) -> RouteMap:
    """`route` is (N, 3) sensor positions, and `marks` are other positions, all in one fixed frame."""
    xy = np.vstack([route, np.reshape(marks, (-1, 3))])[:, :2] * (1, -1)
    turned = bool(np.ptp(xy[:, 1]) > np.ptp(xy[:, 0]))
    xy = xy[:, ::-1] * (-1, 1) if turned else xy
    extent, room = np.maximum(np.ptp(xy, axis=0), 20), np.array([MAP_WIDTH, MAP_HEIGHT]) - 2 * _MAP_MARGIN
    scale = float((room / extent).min())
    height = extent[1] * scale + 2 * _MAP_MARGIN
    xy = (xy - (xy.min(axis=0) + xy.max(axis=0)) / 2) * scale + (MAP_WIDTH / 2, height / 2)
    path = _joined(np.unique(xy[: len(route)].round(), axis=0), longest=_MAX_STEP * scale + 2)
    metres = _axis_top([MAP_WIDTH / 16 / scale])
    places = [(x, y) for x, y in xy[len(route) :].round(1).tolist()]
    return RouteMap(round(height) + 20, path, places, metres, metres * scale, turned)


def _joined(dots: np.ndarray, longest: float) -> str:
    """An SVG path through (N, 2) positions that come in no order, along their minimum spanning tree."""
    gaps, others = cKDTree(dots).query(dots, k=9, distance_upper_bound=longest)
    near = np.isfinite(gaps)
    graph = coo_matrix((gaps[near], (np.nonzero(near)[0], others[near])), shape=(len(dots), len(dots)))
    lines = [*zip(*minimum_spanning_tree(graph).nonzero(), strict=True)]
    lines += [(alone, alone) for alone in np.flatnonzero(near.sum(axis=1) == 1)]
    return "".join("M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*dots[a], *dots[b]) for a, b in lines)


def _axis_top(values: Iterable[float | None]) -> float:
    """The least of 1, 2 or 5 times a power of ten that no value exceeds."""
    highest = max((value for value in values if value is not None and 0 < value < np.inf), default=1)
    power = 10.0 ** np.floor(np.log10(highest))
    return float(next(step * power for step in (1, 2, 5, 10, 20) if step * power >= highest))


def _polyline(xs: Iterable[Any], ys: Iterable[Any], width: float = 200) -> str:
    """Points of 0..1 in a plot that is 120 high, with y upwards. Those with no y are left out."""
    pairs = ((x, y) for x, y in zip(xs, ys, strict=True) if y is not None)
    return " ".join(f"{width * x:.1f},{120 * (1 - min(max(y, 0), 1)):.1f}" for x, y in pairs)
