"""Published SalsaNext checkpoints as model files."""

import pickle
import types
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from ause_ros.core.errors import InputError
from ause_ros.segmentation.importers.config import USUAL_CHANNELS, NetworkConfig
from ause_ros.segmentation.model import Model

DROPOUT = 0.2  # the published network's rate


def import_salsanext(checkpoint: Path, config: NetworkConfig) -> Model:
    """The weights in a checkpoint as a model. Only tensors are read, and no code in the file is run."""
    if config.channels != USUAL_CHANNELS:
        raise InputError(f"SalsaNext takes the channels {', '.join(USUAL_CHANNELS)}, and no others")
    weights = _state_dict(_read(checkpoint))
    if not any(key.startswith("downCntx.") for key in weights):
        raise InputError(
            f"{checkpoint} is no SalsaNext checkpoint. Export any other network to ONNX and import that, "
            "or call ause_ros.wrap_module"
        )
    for key in {"logits.weight", "logits.bias"} & set(weights):
        weights[key] = weights[key][config.columns(len(weights[key]))]  # unlabeled is never predicted
    model = config.model("salsanext", {"width": 32, "sigma": False}, DROPOUT, checkpoint.name)
    model.take(weights, str(checkpoint))
    return model


def _state_dict(content: Any) -> dict[str, torch.Tensor]:
    """A checkpoint's weights, without DataParallel's prefix. Empty if it holds anything else."""
    found = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(found, dict) or not all(isinstance(x, torch.Tensor) for x in found.values()):
        return {}
    return {str(key).removeprefix("module."): x for key, x in found.items()}


class _Inert(dict[Any, Any]):
    """Stands in for every class and function that a checkpoint names, other than tensors' own."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> None:
        pass

    __setstate__ = append = extend = __call__


class _WeightsOnly(pickle.Unpickler):
    """Reads tensors only. It skips the scheduler and NumPy scalars, which `weights_only` would refuse."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return super().find_class(module, name)
        return _Inert


def _read(checkpoint: Path) -> Any:
    restricted = types.ModuleType("restricted")
    vars(restricted).update(Unpickler=_WeightsOnly, load=lambda file, **how: _WeightsOnly(file, **how).load())
    try:
        if zipfile.is_zipfile(checkpoint):
            with zipfile.ZipFile(checkpoint) as archive:
                if any(name.endswith("constants.pkl") for name in archive.namelist()):
                    raise ValueError("it is a TorchScript program, which torch would run")
        return torch.load(checkpoint, "cpu", restricted, weights_only=False)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{checkpoint} is neither a whole torch checkpoint nor named *.onnx: {error}"
        ) from error
