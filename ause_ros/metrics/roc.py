"""The confidence-accuracy ROC, after lib3d: the error rate among the most confident points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from ause_ros.core.errors import InputError
from ause_ros.metrics.ranking import Ranking

STEPS = 20


@dataclass(frozen=True)
class Roc:
    """The error rate among the most confident points, as their share grows."""

    density: np.ndarray  # that share: 0, 0.05, ..., 1
    error_rate: np.ndarray
    auc: float  # the area under `error_rate`; lower is better
    optimal_auc: float  # that of a perfect confidence

    @classmethod
    def of(cls, ranking: Ranking) -> "Roc":
        density = np.linspace(0, 1, STEPS + 1)
        error_rate = np.append(0, (1 - ranking.sparsification(density[1:])).clip(0, 1))
        error = 1 - ranking.hits / ranking.points
        auc = (error_rate[:-1] + error_rate[1:]).sum() / (2 * STEPS)
        return cls(density, error_rate, float(auc), float(error + xlogy(1 - error, 1 - error)))


def confidence_roc(
    confidence: ArrayLike,
    estimate: ArrayLike,
    truth: ArrayLike,
    threshold: float = 0.05,
    adjust_scale: bool = True,
    roi: ArrayLike | None = None,
) -> Roc:
    """How well `confidence` ranks the errors of a range map. All maps have one shape, such as (H, W).

    `estimate` and `truth` have the same unit. A pixel is wrong if it is off by a factor of 1 + `threshold`.
    Pixels outside `roi`, or whose estimate or truth is not finite and positive, are left out.
    A NaN confidence is the lowest. `adjust_scale` first fits the estimate's scale by least squares.

    >>> roc = confidence_roc([0.9, 0.1], estimate=[10, 30], truth=[10, 20], adjust_scale=False)
    >>> roc.error_rate[[10, 20]].tolist()
    [0.0, 0.5]
    """
    maps = [np.asarray(values, float) for values in (confidence, estimate, truth)]
    inside = np.ones(maps[0].shape, bool) if roi is None else np.asarray(roi) != 0
    if len(shapes := {array.shape for array in (*maps, inside)}) > 1:
        raise InputError(f"the maps and the roi must have one shape, not {sorted(shapes)}")
    if not threshold > 0:
        raise InputError(f"threshold is {threshold}, but must be above 0")
    for values in maps[1:]:
        inside = inside & np.isfinite(values) & (values > 0)
    if not inside.any():
        raise InputError("no pixel in the roi has a finite, positive estimate and truth")
    sure, estimated, true = (values[inside] for values in maps)
    if adjust_scale:
        estimated = estimated * (estimated @ true / (estimated @ estimated))
    right = np.maximum(estimated / true, true / estimated) < 1 + threshold
    uncertainty, group = np.unique(np.where(np.isnan(sure), np.inf, -sure), return_inverse=True)
    return Roc.of(Ranking(np.bincount(group, right), np.bincount(group), uncertainty))
