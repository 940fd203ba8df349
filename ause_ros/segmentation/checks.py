"""Signs that a scan is not what the model was made for, each with its cure."""

import numpy as np

from ause_ros.core.errors import InputError
from ause_ros.segmentation.projection import NOWHERE, Projection, RangeView
from ause_ros.segmentation.result import Segmentation
from ause_ros.segmentation.sensor import InputStatistics
from ause_ros.segmentation.view.projection import AnySensor

MIN_COVERAGE, MIN_FITTED_COVERAGE = 0.85, 0.96
MIN_OCCUPANCY = 0.05
INTENSITY_FACTOR = 3.0
GROUND_SHIFT = 0.8  # m
# Seen from the sensor, no point hides another. Seen from anywhere else, many do.
HIDDEN_FROM_ELSEWHERE, HIDDEN_FROM_BELOW = 0.4, 0.025  # shares of the points
NEAR_THE_GROUND = 0.6  # m: the origin's height
STEEP = -0.17  # the sine of an elevation of -10°


def check_intensity(view: RangeView) -> None:
    """Refuse a scan whose intensity is plainly not scaled to 0..1."""
    darkest, brightest = view.image[4].min(), view.image[4].max()
    if darkest < -0.5 or brightest > 1.5:
        raise InputError(
            f"intensity runs from {darkest:g} to {brightest:g}, but must lie in 0..1: "
            "divide it by the sensor's full scale"
        )


def check_frame(points: np.ndarray, view: RangeView, seen: np.ndarray, min_range: float) -> None:
    """Refuse a scan that is plainly not in its sensor's frame. `seen` is non-zero for the points seen."""
    if view.fitted is None:  # a fixed projection loses points for other reasons too, so fit one
        if np.count_nonzero(seen) >= MIN_COVERAGE * view.returns:
            return
        view = AnySensor(min_range)(points)
        seen = view.sources()[1]
    assert view.fitted
    hidden = 1 - (np.count_nonzero(seen) + 1) / (np.count_nonzero(view.pixel != NOWHERE) + 1)
    ground = view.fitted.ground
    height = ground.height if ground and ground.is_wide else np.inf
    if height < NEAR_THE_GROUND and hidden > HIDDEN_FROM_BELOW and not _looks_down(points, view):
        sign = f"its origin is {max(height, 0):.1f} m above the ground, as base_link's would be"
    elif hidden > HIDDEN_FROM_ELSEWHERE:
        sign = f"seen from its origin, {hidden:.0%} of the points hide behind others"
    else:
        return
    raise InputError(
        f"the cloud is not in its sensor's frame: {sign}. "
        "Set sensor.frame to the sensor's TF frame, or sensor.pose to its place in the cloud's frame"
    )


def _looks_down(points: np.ndarray, view: RangeView) -> bool:
    """Whether many points lie steeply below the origin, as the road does in a cutting with level banks."""
    occupied = view.owner != NOWHERE
    return bool(np.mean(points[view.owner[occupied], 2] < STEEP * view.image[0][occupied]) > 0.05)


def input_warnings(
    result: Segmentation, projection: Projection | AnySensor, trained: InputStatistics, height: float
) -> dict[str, str]:
    """By kind. `height` is the sensor's setting."""
    view = result.view
    if not view.returns:
        return {"no_returns": "a cloud had no return: every point is NaN, zero or too near"}
    if isinstance(projection, AnySensor):
        return _fitted_warnings(result, height)
    warnings = {}
    if result.coverage < MIN_COVERAGE:
        warnings["coverage"] = (
            f"the network sees only {result.coverage:.0%} of the points, in a view from "
            f"{projection.fov_down:.0f} to {projection.fov_up:.0f} degrees: set sensor.preset or "
            "sensor.fov, and sensor.pose if the cloud is not in the sensor's frame"
        )
    occupancy = np.count_nonzero(view.owner != NOWHERE) / view.owner.size
    if occupancy < MIN_OCCUPANCY:
        warnings["occupancy"] = (
            f"the range view is {1 - occupancy:.0%} empty: check sensor.preset, and that clouds are "
            "whole sweeps in metres; a sparse sensor needs a model trained on it"
        )
    return (
        {**warnings, **_unlike_training(InputStatistics.of(view.image), trained, height)}
        if occupancy
        else warnings
    )


def _fitted_warnings(result: Segmentation, height: float) -> dict[str, str]:
    warnings, fitted = {}, result.view.fitted
    assert fitted
    if result.coverage < MIN_FITTED_COVERAGE:
        warnings["coverage"] = (
            f"the network sees only {result.coverage:.0%} of the points: check sensor.preset and "
            "sensor.fov, and that each cloud is one sweep of one sensor, in that sensor's frame"
        )
    if fitted.ground is None and not height:
        warnings["height"] = (
            "no ground was found below the sensor: check that z points up and that the unit is "
            "the metre, or set sensor.height"
        )
    return warnings


def _unlike_training(found: InputStatistics, trained: InputStatistics, height: float) -> dict[str, str]:
    warnings = {}
    if (
        trained.intensity > 0
        and not 1 / INTENSITY_FACTOR <= found.intensity / trained.intensity <= INTENSITY_FACTOR
    ):
        warnings["brightness"] = (
            f"mean intensity is {found.intensity:.3f}, and was {trained.intensity:.3f} in training: "
            "set sensor.preset, sensor.intensity_field or sensor.intensity_gain"
        )
    expected = -height or trained.ground
    if found.ground is not None and expected is not None and abs(found.ground - expected) > GROUND_SHIFT:
        warnings["height"] = (
            f"the ground is at z = {found.ground:.1f} m, and expected at {expected:.1f} m: "
            "set sensor.height, or sensor.pose if the cloud is not in the sensor's frame"
        )
    return warnings
