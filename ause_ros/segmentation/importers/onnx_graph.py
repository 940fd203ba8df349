"""An ONNX graph as a model: find or add its dropout, and cut it in two at the first one."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import NodeProto, TensorProto
from torch import Tensor

from ause_ros.core.errors import InputError
from ause_ros.segmentation.importers.config import NetworkConfig
from ause_ros.segmentation.importers.graph import Examples, Graph, attributes, inputs_of, onnx_type, rewrite
from ause_ros.segmentation.importers.signature import CHANNELS_LAST, adapt_input, find_logits
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.onnx import DropoutLayer

ADDED_RATE = 0.1  # of the dropout that a network without any gets
MAX_RATE = 0.9
RANDOM = ("Bernoulli", "RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")


@dataclass
class _Dropout:
    node: NodeProto  # an Identity, until a mask is attached
    rate: float
    whole_channels: bool


@dataclass
class _Cut:
    """The parts of an `OnnxNetwork`."""

    trunk: bytes
    features: int
    tail: bytes = b""
    layers: list[DropoutLayer] = field(default_factory=list)
    head: dict[str, Tensor] = field(default_factory=dict)


def import_onnx(path: Path, config: NetworkConfig, dropout: float | None = None) -> Model:
    """The network in an ONNX file as a model. See `from_graph` for `dropout`."""
    try:
        content = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf and onnx each have errors of their own
        raise InputError(f"{path} is not a whole ONNX file: {error}") from error
    if not content.graph.node or not content.opset_import:
        raise InputError(f"{path} is not a whole ONNX file: it holds no graph")
    try:
        return from_graph(content, config, dropout, path.name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def from_graph(content: onnx.ModelProto, config: NetworkConfig, dropout: float | None, source: str) -> Model:
    """A model that samples the graph's own dropout layers, or else one before its last convolution.

    A rate in `dropout` always chooses the second. `source` names the graph in the model's origin.
    """
    if dropout is not None and not 0 <= dropout <= MAX_RATE:
        raise InputError(f"dropout is {dropout}, but must be from 0 to {MAX_RATE}")
    graph = Graph(content)
    last = _last_convolution(graph)
    image, own = adapt_input(graph, config), _take_out_dropout(graph)
    logits = find_logits(graph, image, last)
    needed = graph.upstream([logits])
    layers = [layer for layer in own if layer.rate and layer.node in needed]
    if dropout is not None or not layers:
        last.input[0] = graph.add("Identity", last.input[0], before=last)
        rate = ADDED_RATE if dropout is None else dropout
        layers = [_Dropout(graph.producer(last.input[0]), rate, whole_channels=True)]
    if logits == last.output[0] and _is_linear_head(graph, image, last, layers):
        cut = _cut_before_head(graph, image, last, config)
    else:
        cut = _cut_before_dropout(graph, image, last, logits, layers, config)
    return _model(cut, config, max(layer.rate for layer in layers), source)


def _last_convolution(graph: Graph) -> NodeProto:
    nodes = graph.upstream(graph.outputs[:1])
    for node in nodes:
        trains = node.op_type == "BatchNormalization" and len(node.output) > 1
        if trains or node.op_type in RANDOM:
            raise InputError(
                f"its {node.op_type} is in training mode: export the network after .eval(). "
                "To keep its dropout layers, call ause_ros.wrap_module instead"
            )
    convolutions = [node for node in nodes if node.op_type in ("Conv", "ConvTranspose")]
    if not convolutions:
        raise InputError("found no floating-point convolution, but expected a range-view network")
    return convolutions[-1]


def _take_out_dropout(graph: Graph) -> list[_Dropout]:
    """Turn each dropout node into an Identity, and return them."""
    layers = []
    for node in [node for node in graph.nodes if node.op_type == "Dropout"]:
        given = attributes(node)
        has_rate_input = len(node.input) > 1 and node.input[1]
        rate = graph.run({}, [node.input[1]])[0].item() if has_rate_input else given.get("ratio", 0.5)
        if rate >= 1:
            raise InputError(f"a dropout layer has the rate {rate}, but it must be below 1")
        layers.append(_Dropout(node, round(rate, 6), bool(given.get("whole_channels"))))
        rewrite(node, "Identity", node.input[0])
    return layers


def _is_linear_head(graph: Graph, image: Examples, last: NodeProto, layers: list[_Dropout]) -> bool:
    """Whether one dropout layer and a plain 1×1 convolution end the graph.

    Such a head sees one pixel at a time, so it cannot tell dropout of elements from that of channels.
    """
    if last.op_type != "Conv" or [layer.node.output[0] for layer in layers] != [last.input[0]]:
        return False
    if graph.downstream(image).intersection(last.input[1:]):
        return False
    (weight,), given = graph.run({}, [last.input[1]]), attributes(last)
    spreads = any(given.get("pads", [])) or max(given.get("strides", [1])) > 1
    return weight.shape[2:] == (1, 1) and given.get("group", 1) == 1 and not spreads


def _cut_before_head(graph: Graph, image: Examples, last: NodeProto, config: NetworkConfig) -> _Cut:
    weight, *bias = graph.run({}, list(filter(None, last.input[1:])))
    rows = config.columns(len(weight))
    head = {
        "head.logits.weight": weight[rows].float(),
        "head.logits.bias": bias[0][rows].float() if bias else torch.zeros(len(rows)),
    }
    features = graph.add("Transpose", _as_float(graph, last.input[0]), perm=CHANNELS_LAST)
    return _Cut(graph.part(image, [features]), weight.shape[1], head=head)


def _cut_before_dropout(
    graph: Graph, image: Examples, last: NodeProto, logits: str, layers: list[_Dropout], config: NetworkConfig
) -> _Cut:
    scores, features, *dropped = graph.run(
        image, [logits, last.input[0], *(layer.node.input[0] for layer in layers)]
    )
    columns = graph.constant(np.array(config.columns(scores.shape[1]), np.int64))
    chosen = graph.add("Gather", _as_float(graph, logits), columns, axis=1)
    outputs = [graph.add("Transpose", chosen, perm=CHANNELS_LAST), _as_float(graph, last.input[0])]
    masks = dict(_attach_mask(graph, layer, x) for layer, x in zip(layers, dropped, strict=True))
    shared = _shared_tensors(graph, image, masks, outputs)
    examples = dict(zip(shared, graph.run(image, shared), strict=True))
    described = [
        DropoutLayer(rate=layer.rate, shape=list(mask.shape))
        for layer, mask in zip(layers, masks.values(), strict=True)
    ]
    trunk = graph.part(image, [graph.add("Identity", name) for name in shared])
    return _Cut(trunk, features.shape[1], graph.part({**examples, **masks}, outputs), described)


def _attach_mask(graph: Graph, layer: _Dropout, example: Tensor) -> tuple[str, Tensor]:
    """Multiply the layer's input by a new input of the graph. Returns its name and an example."""
    shape = [*example.shape[:2], *[1] * (example.ndim - 2)] if layer.whole_channels else example.shape
    name = graph.new_name()
    mask = graph.add("Cast", name, to=onnx_type(example), before=layer.node)
    rewrite(layer.node, "Mul", layer.node.input[0], mask)
    return name, torch.ones(shape)


def _shared_tensors(graph: Graph, image: Examples, masks: Examples, outputs: list[str]) -> list[str]:
    """What the passes read that depends on the scan, but on no mask."""
    by_pass = graph.downstream(masks)
    by_scan = graph.downstream(image) - by_pass
    tail = graph.upstream(outputs, given=by_scan)
    return sorted({name for node in tail for name in inputs_of(node)} & by_scan)


def _as_float(graph: Graph, name: str) -> str:
    return graph.add("Cast", name, to=TensorProto.FLOAT)


def _model(cut: _Cut, config: NetworkConfig, rate: float, source: str) -> Model:
    options = {
        "channels": list(config.channels),
        "graph_bytes": [len(cut.trunk), len(cut.tail)],
        "features": cut.features,
        "layers": cut.layers,
        "sigma": False,
    }
    model = config.model("onnx", options, rate, source)
    trunk, tail = (torch.tensor(np.frombuffer(graph, np.uint8)) for graph in (cut.trunk, cut.tail))
    model.take({"trunk_graph": trunk, "tail_graph": tail, **cut.head}, source)
    return model
