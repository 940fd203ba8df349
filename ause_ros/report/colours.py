"""Colours that readers with any colour vision can tell apart."""

import numpy as np

Colour = tuple[int, int, int]

# From Okabe and Ito's palette.
GOOD, FAIR, POOR, MUTED = (86, 180, 233), (240, 228, 66), (230, 110, 30), (150, 150, 150)
MEASURE_COLOURS = {"predictive": (86, 180, 233), "model": (230, 159, 0), "data": (204, 121, 167)}
FAIR_SKILL, GOOD_SKILL = 0.3, 0.6

_HEAT = np.array([(30, 20, 80), (110, 30, 125), (190, 55, 85), (245, 130, 25), (252, 250, 160)])
_HEAT_TABLE = np.stack([np.interp(np.linspace(0, 4, 256), range(5), c) for c in _HEAT.T], axis=1)


def heat(values: np.ndarray) -> np.ndarray:
    """Values of 0..1 as (N, 3) uint8 RGB, from dark to bright. NaN is the brightest."""
    return _HEAT_TABLE.astype(np.uint8).take((np.fmax(np.fmin(values, 1), 0) * 255).astype(np.uint8), axis=0)


def verdict(status: str, skill: float | None) -> Colour:
    """The colour of a class, by how well its uncertainty ranks its errors."""
    if skill is None:
        return POOR if status == "never_correct" else MUTED
    return GOOD if skill >= GOOD_SKILL else FAIR if skill >= FAIR_SKILL else POOR
