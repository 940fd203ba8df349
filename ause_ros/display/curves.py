"""The sparsification plots as one image."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ause_ros.display.markers import short_name
from ause_ros.metrics.ause import OK
from ause_ros.metrics.figures import Curves, Summary
from ause_ros.metrics.summary import KEPT
from ause_ros.report.colours import MEASURE_COLOURS, MUTED, verdict

WIDTH, HEIGHT, LEGEND = 117, 80, 38  # pixels: a panel, and the strip above them; all fit RViz's dock
PLOT = (4, 18, WIDTH - 4, HEIGHT - 4)  # left, top, right and bottom, within a panel
COLUMNS, PANELS, NAME_LETTERS = 4, 20, 13
SMOOTHING = 2  # lines are drawn this much larger and then reduced, since Pillow does not antialias them
ORACLE, FRAME, BACKGROUND = (240, 240, 240), (70, 70, 78), (24, 24, 24)


def curves_image(summary: Summary) -> np.ndarray:
    """(H, W, 3) uint8 RGB: the mean over classes, and then the classes that have an AUSE, worst first."""
    named = [("mean", summary.overall), *((name, summary.classes[name]) for name in summary.worst_first())]
    panels = [(name, each, each.curves) for name, each in named if each.status == OK and each.curves][:PANELS]
    image = Image.new("RGB", (WIDTH * COLUMNS, LEGEND + HEIGHT * -(-len(panels) // COLUMNS)), BACKGROUND)
    draw = ImageDraw.Draw(image)
    _legend(draw, summary.measures)
    for number, (name, figures, curves) in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        x, y = column * WIDTH, LEGEND + row * HEIGHT
        image.paste(_panel(curves, summary.measures), (x, y))
        title = f"{short_name(name, NAME_LETTERS)} {figures.value('ause'):.3f}"
        draw.text((x + PLOT[0], y + 3), title, verdict(OK, figures.value("skill")), _font())
    return np.asarray(image)


def _legend(draw: ImageDraw.ImageDraw, measures: tuple[str, ...]) -> None:
    draw.text((4, 4), "IoU (0 to 1) as the most uncertain points are removed, and AUSE", MUTED, _font())
    x = 4.0
    for name, colour in {"oracle": ORACLE, **{m: MEASURE_COLOURS[m] for m in measures}}.items():
        draw.text((x, 20), name, colour, _font())
        x += draw.textlength(name, _font()) + 18


def _panel(curves: Curves, measures: tuple[str, ...]) -> Image.Image:
    panel = Image.new("RGB", (WIDTH * SMOOTHING, HEIGHT * SMOOTHING), BACKGROUND)
    draw = ImageDraw.Draw(panel)
    left, top, right, bottom = (edge * SMOOTHING for edge in PLOT)
    draw.rectangle((left, top, right, bottom), outline=FRAME, width=SMOOTHING)
    lines = [(curves.oracle, ORACLE), *((curves.of(m).iou, MEASURE_COLOURS[m]) for m in reversed(measures))]
    for iou, colour in lines:
        x, y = right - KEPT * (right - left), bottom - np.clip(iou, 0, 1) * (bottom - top)
        draw.line(np.column_stack([x, y]).ravel().tolist(), colour, SMOOTHING + 1)
    return panel.reduce(SMOOTHING)


@cache
def _font() -> Any:
    return ImageFont.load_default(size=12)
