"""A trained `nn.Module` as a `Segmenter`."""

import copy
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.segmentation.importers.config import (
    USUAL_CHANNELS,
    NetworkConfig,
    checked_normalisation,
    load_classes,
)
from ause_ros.segmentation.networks.onnx import require
from ause_ros.segmentation.projection import Projection
from ause_ros.segmentation.segmenter import Segmenter
from ause_ros.segmentation.settings import SegmenterSettings

OPSET = 17
DROPS_WHOLE_CHANNELS = {
    nn.functional.dropout: False,
    nn.functional.dropout1d: True,
    nn.functional.dropout2d: True,
    nn.functional.dropout3d: True,
}


def wrap_module(
    module: nn.Module,
    *,
    projection: Mapping[str, float] | Projection,
    mean: Sequence[float],
    std: Sequence[float],
    classes: str | Path | ClassSet,
    channels: Sequence[str] = USUAL_CHANNELS,
    intensity_scale: float | None = None,
    dropout: float | None = None,
    **settings: Any,
) -> Segmenter:
    """Add MC dropout to a trained range-view network. The module itself is not changed.

    A copy is traced to ONNX. So `Segmenter.save` writes a model file that runs without the module's code.

    Args:
        module: takes (1, channels, H, W), normalised and zero where empty. Its first output is logits or
            a softmax of (1, C, H, W), or of (1, C + 1, H, W) with unlabeled first.
        projection: its range view: `height`, `width`, and `fov_up` and `fov_down` in degrees.
        mean, std: of range, x, y, z and intensity in its training data, always in this order.
        classes: the name of a class set, or a class file such as data_cfg.yaml.
        channels: its input, in its own order, from range, x, y, z, intensity and mask.
        intensity_scale: full intensity in its training data. By default 1, 255 or 65535, to suit `mean`.
        dropout: the rate of one dropout layer before its last convolution, in place of its own layers.
            By default its own layers are sampled, and a module without any gets the rate 0.1.
        settings: as for `Segmenter.load`.
    """
    require("onnx", "onnxruntime")
    import onnx

    from ause_ros.segmentation.importers.onnx_graph import from_graph
    from ause_ros.segmentation.importers.signature import example_input

    class_set, unlabeled = load_classes(classes)
    normalisation, chosen = checked_normalisation(mean, std), SegmenterSettings().updated(settings)
    config = NetworkConfig(
        _projection(projection), normalisation, class_set, tuple(channels), intensity_scale, unlabeled
    )
    graph = onnx.load_from_string(_exported(module, example_input(config)))
    return Segmenter(from_graph(graph, config, dropout, type(module).__name__), chosen)


def _projection(given: Mapping[str, float] | Projection) -> Projection:
    if isinstance(given, Projection):
        return given
    if missing := [key for key in ("height", "width", "fov_up", "fov_down") if key not in given]:
        raise InputError(f"projection lacks {', '.join(missing)}")
    return Projection().updated(given)


def _exported(module: nn.Module, example: Tensor) -> bytes:
    if not isinstance(module, nn.Module):
        raise InputError(f"module is of type {type(module).__name__}, but must be a torch.nn.Module")
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # what torch.compile has wrapped
    file = io.BytesIO()
    try:
        traced = copy.deepcopy(module).cpu().float().eval()
        if not isinstance(traced, torch.jit.ScriptModule):  # which cannot be traced again
            traced = _FirstOutput(traced).eval()
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")  # they say that the trace holds for this input size only
            torch.onnx.export(traced, (example,), file, opset_version=OPSET, dynamo=False)  # type: ignore[arg-type]
    except Exception as error:  # the module's own code runs here
        raise InputError(
            f"{type(module).__name__} cannot be exported to ONNX with an input of {tuple(example.shape)}: "
            f"{str(error).splitlines()[0] if str(error) else type(error).__name__}"
        ) from error
    return file.getvalue()


class _FirstOutput(nn.Module):
    """The module without its auxiliary outputs, and with its dropout layers marked."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Tensor) -> Tensor:
        with _MarkingDropout():
            output = self.module(image)
        if isinstance(output, Mapping):
            output = list(output.values())
        return output if isinstance(output, Tensor) else output[0]


class _MarkingDropout(TorchFunctionMode):
    """An export in eval mode leaves dropout out. This keeps it, for layers and functional calls alike."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in DROPS_WHOLE_CHANNELS:
            return _DropoutMarker.apply(args[0], float(kwargs["p"]), DROPS_WHOLE_CHANNELS[func])
        return func(*args, **kwargs)


class _DropoutMarker(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, whole_channels: bool) -> Tensor:
        return x.clone()

    @staticmethod
    def symbolic(graph: Any, x: Any, rate: float, whole_channels: bool) -> Any:
        node = graph.op("ause_ros::Dropout", x, ratio_f=rate, whole_channels_i=whole_channels)
        return node.setType(x.type())
