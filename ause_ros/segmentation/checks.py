"""Signs that a scan is not what the model was made for, each with its cure."""

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.segmentation.projection import NOWHERE, Projection, RangeView
from ause_ros.segmentation.sensor import InputStatistics

MIN_COVERAGE = 0.85
MIN_OCCUPANCY = 0.05
INTENSITY_FACTOR = 3.0
GROUND_SHIFT = 0.8  # m


def check_intensity(view: RangeView) -> None:
    """Refuse a scan whose intensity is plainly not scaled to 0..1."""
    darkest, brightest = view.image[4].min(), view.image[4].max()
    if darkest < -0.5 or brightest > 1.5:
        raise InputError(
            f"intensity runs from {darkest:g} to {brightest:g}, but must lie in 0..1: "
            "divide it by the sensor's full scale"
        )


def input_warnings(
    view: RangeView, coverage: float, projection: Projection, trained: InputStatistics, height: float
) -> dict[str, str]:
    """By kind. `height` is the sensor's setting."""
    if not view.returns:
        return {"no_returns": "a cloud had no return: every point is NaN, zero or too near"}
    warnings = {}
    if coverage < MIN_COVERAGE:
        warnings["coverage"] = (
            f"the network sees only {coverage:.0%} of the points, in a view from "
            f"{projection.fov_down:.0f} to {projection.fov_up:.0f} degrees: set sensor.preset or "
            "sensor.fov, and sensor.pose if the cloud is not in the sensor's frame"
        )
    occupancy = np.count_nonzero(view.owner != NOWHERE) / view.owner.size
    if occupancy < MIN_OCCUPANCY:
        warnings["occupancy"] = (
            f"the range view is {1 - occupancy:.0%} empty: check sensor.preset, and that clouds are "
            "whole sweeps in metres; a sparse sensor needs a model trained on it"
        )
    if not occupancy:
        return warnings
    found = InputStatistics.of(view.image)
    if not 1 / INTENSITY_FACTOR <= (found.intensity + 1e-6) / (trained.intensity + 1e-6) <= INTENSITY_FACTOR:
        warnings["brightness"] = (
            f"mean intensity is {found.intensity:.3f}, and was {trained.intensity:.3f} in training: "
            "set sensor.preset, sensor.intensity_field or sensor.intensity_gain"
        )
    expected = height or -trained.ground
    if abs(found.ground + expected) > GROUND_SHIFT:
        warnings["height"] = (
            f"the ground is at z = {found.ground:.1f} m, and expected at {-expected:.1f} m: "
            "set sensor.height, or sensor.pose if the cloud is not in the sensor's frame"
        )
    return warnings
