"""A graph's two ends: the range view that it takes, and the logits inside what it gives."""

import numpy as np
import torch
from onnx import NodeProto, TensorProto
from torch import Tensor

from ause_ros.core.errors import InputError
from ause_ros.segmentation.importers.config import NetworkConfig
from ause_ros.segmentation.importers.graph import Examples, Graph

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
CHANNELS_LAST, CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
SMALLEST_PROBABILITY = 1e-30  # keeps the logarithm finite


def example_input(config: NetworkConfig) -> Tensor:
    """Noise in the shape and scale of a normalised range view: (1, channels, H, W)."""
    shape = 1, len(config.channels), config.projection.height, config.projection.width
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def adapt_input(graph: Graph, config: NetworkConfig) -> Examples:
    """Give the graph a new float32 input of (1, channels, H, W), whatever its own type and layout."""
    if len(graph.inputs) != 1:
        names = [spec.name for spec in graph.inputs]
        raise InputError(f"the graph has the inputs {names}, but must have one: the range view")
    own, example, first = graph.inputs[0], example_input(config), graph.nodes[0]
    kind = own.type.tensor_type.elem_type
    if kind not in FLOATS:
        raise InputError(f"the graph's input is {TensorProto.DataType.Name(kind)}, but must be a float")
    sizes = [dimension.dim_value for dimension in own.type.tensor_type.shape.dim]  # 0 where it is free
    image = adapted = graph.new_name()
    if sizes and not _fits(sizes, example):
        if not _fits(sizes, example.permute(CHANNELS_LAST)):
            raise InputError(
                f"the graph's input is {tuple(size or 'any' for size in sizes)}, but a range view of "
                f"{', '.join(config.channels)} is {tuple(example.shape)}: "
                "check the projection's height and width, and `channels`"
            )
        adapted = graph.add("Transpose", adapted, perm=CHANNELS_LAST, before=first)
    graph.add("Cast", adapted, to=kind, before=first, output=own.name)
    return {image: example}


def find_logits(graph: Graph, image: Examples, last: NodeProto) -> str:
    """The tensor that holds the logits as (1, K, H, W). `last` is the last convolution.

    Exporters spell a softmax in many ways. So the values decide, and not the operations.
    """
    name, size = graph.outputs[0], tuple(next(iter(image.values())).shape[2:])
    output, convolved = graph.run(image, [name, last.output[0]])
    if _is_argmax(output, convolved) and convolved.shape[2:] == size:
        return str(last.output[0])
    if (
        not output.is_floating_point()
        or output.ndim != 4
        or size not in (output.shape[2:], output.shape[1:3])
    ):
        raise InputError(
            f"the network's first output is {str(output.dtype).removeprefix('torch.')} of "
            f"{tuple(output.shape)}, but must be logits or a softmax of (1, classes, {size[0]}, {size[1]})"
        )
    if not output.isfinite().all():
        raise InputError("the network's output is not finite: check its weights")
    name, output = graph.add("Cast", name, to=TensorProto.FLOAT), output.float()
    if output.shape[2:] != size:
        name, output = graph.add("Transpose", name, perm=CHANNELS_FIRST), output.permute(CHANNELS_FIRST)
    if output.min() >= 0 and (output.sum(dim=1) - 1).abs().max() < 0.01:
        floor = graph.constant(np.array(SMALLEST_PROBABILITY, np.float32))
        name, output = graph.add("Log", graph.add("Add", name, floor)), (output + SMALLEST_PROBABILITY).log()
    elif output.shape == convolved.shape and torch.allclose(output, convolved.float().sigmoid(), atol=1e-3):
        raise InputError("the network ends in a sigmoid, but must give logits or a softmax over the classes")
    return str(last.output[0]) if _same_softmax(output, convolved) else name


def _fits(sizes: list[int], example: Tensor) -> bool:
    return len(sizes) == 4 and all(
        size in (0, -1, ours) for size, ours in zip(sizes, example.shape, strict=True)
    )


def _is_argmax(output: Tensor, logits: Tensor) -> bool:
    if logits.ndim != 4 or output.numel() != logits[:, 0].numel():
        return False
    return bool((output.flatten().double() == logits.argmax(dim=1).flatten()).float().mean() > 0.99)


def _same_softmax(expected: Tensor, found: Tensor) -> bool:
    if expected.shape != found.shape:
        return False
    tolerance = 2e-2 if found.dtype == torch.float16 else 1e-3
    expected, found = expected.log_softmax(dim=1), found.float().log_softmax(dim=1)
    likely = torch.maximum(expected, found) > -8  # a softmax rounds smaller probabilities coarsely
    return bool((expected - found)[likely].abs().max() < tolerance)
