"""checkpoint.pt: a trainer's state, with the recipe and the scans that it belongs to."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ause_ros.core.errors import InputError
from ause_ros.core.files import replacing
from ause_ros.training.loop import Trainer
from ause_ros.training.recipe import Recipe

FORMAT = 2  # format 1 knew its scans only by their number of points in each class
FREE_ON_RESUME = ("device", "workers", "checkpoint_every", "validate_every", "temperature", "terms")


@dataclass(frozen=True)
class Checkpoint:
    """Training resumes from it only with the same recipe, scans and number of processes."""

    path: Path
    recipe: Recipe
    points: np.ndarray  # by class
    digests: list[str]  # of each process's scans and labels

    def save(self, trainer: Trainer) -> None:
        with replacing(self.path) as draft:
            torch.save({"format": FORMAT, "run": self._identity(), **trainer.state()}, draft)

    def resume(self, trainer: Trainer) -> None:
        state, ours = _read(self.path, trainer.device), self._identity()
        stored = _stored_settings(state)
        if changed := [name for name, value in stored.items() if ours.get(name) != value]:
            raise InputError(
                f"{self.path} is from a training that differs in {', '.join(changed)}: choose another --out"
            )
        trainer.restore(state)

    def _identity(self) -> dict[str, Any]:
        return {
            **{name: value for name, value in self.recipe.values().items() if name not in FREE_ON_RESUME},
            "classes": self.recipe.classes or "semantickitti",
            "shares": [source.share for source in self.recipe.sources],
            "its scans or processes": json.dumps([self.points.astype(float).tolist(), len(self.digests)]),
            "its points or labels": self.digests,
        }


def format_1_recipe(path: Path) -> Recipe | None:
    """The recipe in a checkpoint of format 1, whose bundled recipes are not today's. Otherwise None."""
    if not path.is_file() or (state := _read(path, torch.device("cpu")))["format"] != 1:
        return None
    known = Recipe().values()
    return Recipe().updated({name: value for name, value in _stored_settings(state).items() if name in known})


def _stored_settings(state: dict[str, Any]) -> dict[str, Any]:
    stored: dict[str, Any] = state["run"]
    if state["format"] == 1 and stored["start_from"] == "starter":
        # That starter was a default rangeunet, and the checkpoint has all its weights.
        return {**stored, "start_from": ""}
    return stored


def _read(path: Path, device: torch.device) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(path, device, weights_only=True)
        version, _ = state["format"], state["run"]
    except (RuntimeError, EOFError, OSError, KeyError, TypeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged: remove it to start afresh") from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, but this release reads up to {FORMAT}: upgrade")
    return state
