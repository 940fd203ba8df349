"""Published SalsaNext checkpoints as model files."""

import pickle
import types
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from ause_ros import __version__
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.base import Normalisation
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.sensor import InputStatistics

# Of the published network, which was trained on SemanticKITTI.
NORMALISATION = Normalisation((12.12, 10.88, 0.23, -1.04, 0.21), (12.32, 11.47, 6.91, 0.86, 0.16))
STATISTICS = InputStatistics(ground=-1.73, intensity=0.21)
DROPOUT = 0.2


def import_salsanext(checkpoint: Path, classes: ClassSet) -> Model:
    content = _read(checkpoint)
    found = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(found, dict) or not all(isinstance(x, torch.Tensor) for x in found.values()):
        raise InputError(f"{checkpoint} has no state_dict of tensors, so it is no SalsaNext checkpoint")
    weights = {str(key).removeprefix("module."): x for key, x in found.items()}
    for key in {"logits.weight", "logits.bias"} & set(weights):
        if weights[key].shape[:1] != (len(classes) + 1,):
            raise InputError(
                f"{checkpoint}: {key} is {tuple(weights[key].shape)}, but {len(classes)} classes and "
                f"unlabeled need {len(classes) + 1} outputs: give its class set with --classes"
            )
        weights[key] = weights[key][1:]  # unlabeled is never predicted
    origin = {
        "version": __version__,
        "imported": checkpoint.name,
        "terms": "those of the checkpoint and its training data",
    }
    model = Model(
        "salsanext",
        {"width": 32, "sigma": False},
        DROPOUT,
        classes,
        Projection(),
        NORMALISATION,
        STATISTICS,
        origin,
    )
    model.take(weights, str(checkpoint))
    return model


class _Inert(dict[Any, Any]):
    """Stands in for every class and function that a checkpoint names, other than tensors' own."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> None:
        pass

    __setstate__ = append = extend = __call__


class _WeightsOnly(pickle.Unpickler):
    """It passes over the scheduler and NumPy scalars, which torch's `weights_only` would refuse."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return super().find_class(module, name)
        return _Inert


def _read(checkpoint: Path) -> Any:
    if not checkpoint.is_file():
        raise InputError(f"no such file: {checkpoint}")
    restricted = types.ModuleType("restricted")
    vars(restricted).update(Unpickler=_WeightsOnly, load=lambda file, **how: _WeightsOnly(file, **how).load())
    try:
        if zipfile.is_zipfile(checkpoint):
            with zipfile.ZipFile(checkpoint) as archive:
                if any(name.endswith("constants.pkl") for name in archive.namelist()):
                    raise ValueError("it is a TorchScript program, which torch would run")
        return torch.load(checkpoint, "cpu", restricted, weights_only=False)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{checkpoint} is not a whole torch checkpoint: {error}") from error
