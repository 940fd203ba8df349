"""Findings as pictures: what the sensor saw there, by truth, prediction and uncertainty."""

import base64
import io

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation, distance_transform_edt

from ause_ros.core.classes import ClassSet
from ause_ros.findings.in_scan import ASPECT, Finding
from ause_ros.report.colours import heat

HEIGHT, WIDTH = 120, int(120 * ASPECT)
BACKGROUND, OUTLINE = (24, 24, 30), (255, 255, 255)


def crops(finding: Finding, classes: ClassSet, hottest: float) -> list[str]:
    """Three PNGs as data URLs, each with the finding outlined."""
    points = finding.context
    if not len(points):
        return []
    rows = ((1 - points["v"].astype(float)) / 2 * (HEIGHT - 1)).clip(0, HEIGHT - 1).astype(int)
    columns = ((1 + points["u"].astype(float) / ASPECT) / 2 * (WIDTH - 1)).clip(0, WIDTH - 1).astype(int)
    at = np.full((HEIGHT, WIDTH), -1)
    at[rows, columns] = np.arange(len(points))
    gap, (row, column) = distance_transform_edt(at < 0, return_indices=True)
    nearest, lit = at[row, column], gap <= 1.1 * np.sqrt(at.size / max(len(points), 400))
    found = points["found"][nearest] & lit
    outline = binary_dilation(found) & ~found
    colours = (
        classes.palette[points["truth"]],
        classes.palette[points["predicted"]],
        heat(points["uncertainty"] / hottest),
    )
    pictures = [rgb[nearest] for rgb in colours]
    for picture in pictures:
        picture[~lit], picture[outline] = BACKGROUND, OUTLINE
    return [_data_url(picture) for picture in pictures]


def _data_url(rgb: np.ndarray) -> str:
    png = io.BytesIO()
    Image.fromarray(rgb).save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
