"""Any network's class scores, as the label, the confidence and the uncertainties of each point."""

import numpy as np

from ause_ros.core.classes import IGNORED
from ause_ros.core.errors import InputError
from ause_ros.core.uncertainty import estimate

_ROUNDING = 0.02  # by which a row of half-precision probabilities may exceed 1
_BLOCK = 2**20  # scores reduced at a time, so that a large array needs little more memory
_FIELDS = ("confidence", "predictive_uncertainty", "model_uncertainty", "data_uncertainty")


def predicted(scores: np.ndarray, class_count: int) -> dict[str, np.ndarray]:
    """Reduce (N, C) or (T, N, C) probabilities or logits, of any float type, to arrays of (N,).

    The result has `index` (uint8, 1 to C), `confidence` and `predictive_uncertainty`, and for T > 1
    also `model_uncertainty` and `data_uncertainty`. With C + 1 columns, column 0 is "unlabeled", and
    the other columns are normalised without it. Where "unlabeled" wins, or the scores are NaN or all
    zero probabilities, there is no prediction: index 0, confidence 0 and uncertainty 1.
    """
    shaped = scores.ndim in (2, 3) and scores.size and scores.shape[-1] - class_count in (0, 1)
    if scores.dtype.kind != "f" or not shaped:
        raise InputError(
            f"found {scores.dtype} scores of shape {scores.shape}, but expected floats of (N, C) or "
            f"(T, N, C), with C = {class_count} classes or one more for unlabeled: check `classes`"
        )
    passes = scores[None] if scores.ndim == 2 else scores
    step = max(_BLOCK // passes[:, 0].size, 1)
    blocks = [passes[:, start : start + step] for start in range(0, passes.shape[1], step)]
    logits = _are_logits(blocks)
    parts = [_reduced(block, class_count, logits) for block in blocks]
    names = ("index", *_FIELDS[: 4 if len(passes) > 1 else 2])
    return {name: np.concatenate([part[at] for part in parts]) for at, name in enumerate(names)}


def _are_logits(blocks: list[np.ndarray]) -> bool:
    highest_sum = 0.0
    for block in map(np.float32, blocks):
        if ((block < -1e-6) | (block > 1 + _ROUNDING)).any():
            return True
        highest_sum = max(highest_sum, np.nansum(block, axis=-1).max())
    if highest_sum > 1 + _ROUNDING:
        raise InputError(
            f"the scores lie between 0 and 1, but a point's scores add up to {highest_sum:.2f}: "
            "save softmax probabilities or logits"
        )
    return False


def _probabilities(scores: np.ndarray, logits: bool) -> np.ndarray:
    """NaN where a point has no prediction."""
    with np.errstate(invalid="ignore", over="ignore"):
        values = scores.astype(np.float32)
        if logits:
            values = np.minimum(values, np.finfo(np.float32).max)
            values = np.exp(values - values.max(axis=-1, keepdims=True))
        return values / values.sum(axis=-1, keepdims=True)


def _reduced(scores: np.ndarray, class_count: int, logits: bool) -> list[np.ndarray]:
    probabilities = _probabilities(scores[..., -class_count:], logits)
    missing = ~np.isfinite(probabilities).all(axis=(0, 2))
    if scores.shape[-1] > class_count:
        mean = _probabilities(scores, logits).mean(axis=0)
        missing |= mean[:, 0] > mean[:, 1:].max(axis=1)
    winner, confidence, *uncertainties = estimate(np.nan_to_num(probabilities))
    return [
        np.where(missing, IGNORED, winner + 1).astype(np.uint8),
        np.where(missing, 0, confidence).astype(np.float32),
        *(np.where(missing, 1, values).astype(np.float32) for values in uncertainties),
    ]
