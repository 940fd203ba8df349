"""Scans as bare float32 records that start with x, y and z, as in KITTI and nuScenes."""

from pathlib import Path

import numpy as np

from ause_ros.core.cloud import MAX_POINTS, XYZ, are_coordinates, check_size
from ause_ros.core.errors import InputError

NAMES = (*XYZ, "intensity", "column4", "column5", "column6")
WIDTHS = (3, 4, 5, 6, 7)
USUAL = 4
_ROW = 420  # floats: a whole number of records of every width
_SAMPLED_ROWS = 24


def read_floats(file: Path) -> dict[str, np.ndarray]:
    """The columns of a file with three to seven floats for each point. Its content tells how many."""
    size = file.stat().st_size
    if size > MAX_POINTS * 4 * max(WIDTHS):
        raise InputError(f"{file} has {size:,} bytes, over the limit of {MAX_POINTS:,} points")
    floats = np.fromfile(file, "<f4")
    width = _width(floats)
    if size % (4 * width):
        raise InputError(f"{file} has {size} bytes, which is not whole points of {4 * width} bytes")
    check_size(len(floats) // width)
    columns = floats.reshape(-1, width).T
    if not all(map(are_coordinates, columns[:2])):
        raise InputError(f"{file} does not hold x, y and z as float32: is it float64, text or compressed?")
    return dict(zip(NAMES, columns, strict=False))


def _width(floats: np.ndarray) -> int:
    """Under the right width the columns differ from each other. A wrong one mixes them evenly."""
    rows = floats[: len(floats) // _ROW * _ROW].reshape(-1, _ROW)
    if not len(rows):
        return next((width for width in (USUAL, 5, 3) if len(floats) % width == 0), USUAL)
    with np.errstate(invalid="ignore"):
        sample = np.nan_to_num(rows[:: max(len(rows) // _SAMPLED_ROWS, 1)]).ravel()
    features = np.stack([np.sign(sample), np.log1p(np.abs(sample).clip(max=1e3))])
    features = (features - features.mean(axis=1, keepdims=True)) / (
        features.std(axis=1, keepdims=True) + 1e-6
    )
    explained = {width: features.reshape(2, -1, width).mean(axis=1).var(axis=1).mean() for width in WIDTHS}
    if explained[3] > 0.6 * explained[6]:
        del explained[6]  # two records of three floats
    best = max(explained, key=lambda width: explained[width])
    chance = 20 / len(sample)
    return best if explained[best] > 1.5 * explained[USUAL] + chance else USUAL
