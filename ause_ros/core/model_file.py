"""The description inside a model file, which can be read without torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ause_ros.core.errors import InputError

FORMAT = 2  # format 1 had no temperature, promise or balanced_masks
KEY = "ause_ros"
SUFFIX = ".safetensors"


@dataclass(frozen=True)
class Promise:
    """The precision that a calibrated model promises for its trusted points, on data like the calibration's.

    A point is trusted if the network saw it, and its uncertainty is at most its predicted class's threshold.
    """

    precision: float
    thresholds: dict[str, float]  # by class name; a class that is absent is never trusted
    measure: str = "predictive"  # the uncertainty that the thresholds apply to: predictive, model or data
    evidence: dict[str, Any] = field(default_factory=dict)  # what it was calibrated on, as plain data


def read_promise(path: Path) -> Promise | None:
    """The promise in a model file, or None if the model is not calibrated."""
    promise = read_description(path).get("promise")
    return Promise(**promise) if promise else None


def read_description(path: Path) -> dict[str, Any]:
    """Everything in a model file but its weights. What an older format lacks is absent."""
    if not path.is_file():
        raise InputError(f"no model file {path}: `ause train` and `ause import` make one")
    try:
        with safe_open(path, "numpy") as file:
            description: dict[str, Any] = json.loads((file.metadata() or {})[KEY])
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole ause_ros model file ({error}). "
            "A SalsaNext checkpoint goes through `ause import` first"
        ) from error
    if (version := description.pop("format")) not in range(1, FORMAT + 1):
        raise InputError(f"{path} has format {version}, but this release reads up to {FORMAT}: upgrade")
    return description
