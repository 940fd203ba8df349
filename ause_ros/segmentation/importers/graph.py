"""Editing an ONNX graph: add nodes, follow its edges, and take a part of it as a graph of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper
from torch import Tensor

from ause_ros.segmentation.networks.onnx import Session

Examples = Mapping[str, Tensor]  # by name, a value for each input of a graph


class Graph:
    """Nodes in the order of their execution. A tensor is known by its name."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, self._added = model, 0
        self.nodes = list(model.graph.node)
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.inputs = [spec for spec in model.graph.input if spec.name not in self._constants]
        self.outputs = [spec.name for spec in model.graph.output]

    def new_name(self) -> str:
        self._added += 1
        return f"ause_ros/{self._added}"

    def constant(self, value: np.ndarray) -> str:
        name = self.new_name()
        self._constants[name] = numpy_helper.from_array(value, name)
        return name

    def add(
        self, kind: str, *inputs: str, before: NodeProto | None = None, output: str = "", **attributes: Any
    ) -> str:
        """Add a node, by default at the end, and return the name of its output."""
        node = helper.make_node(kind, inputs, [output or self.new_name()], **attributes)
        self.nodes.insert(len(self.nodes) if before is None else self.nodes.index(before), node)
        return str(node.output[0])

    def producer(self, name: str) -> NodeProto:
        return next(node for node in self.nodes if name in node.output)

    def upstream(self, outputs: Iterable[str], given: Iterable[str] = ()) -> list[NodeProto]:
        """The nodes that must run to get `outputs`, when the tensors `given` are known."""
        known = {*given, ""}  # an empty name stands for an omitted input
        needed, nodes = set(outputs) - known, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(set(inputs_of(node)) - known)
        return nodes[::-1]

    def downstream(self, inputs: Iterable[str]) -> set[str]:
        """The tensors that depend on `inputs`, and the inputs themselves."""
        reached = set(inputs)
        for node in self.nodes:
            if reached.intersection(inputs_of(node)):
                reached.update(filter(None, node.output))
        return reached

    def part(self, inputs: Examples, outputs: Sequence[str]) -> bytes:
        """The serialised graph from `inputs` to `outputs`, for inputs of the examples' shapes."""
        nodes = self.upstream(outputs, inputs)
        used = {name for node in nodes for name in inputs_of(node)}
        graph = helper.make_graph(
            nodes,
            "part",
            [helper.make_tensor_value_info(name, onnx_type(x), x.shape) for name, x in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [tensor for name, tensor in self._constants.items() if name in used],
        )
        model = helper.make_model(
            graph,
            ir_version=max(self._model.ir_version, 4),  # earlier versions list each constant as an input
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        return bytes(model.SerializeToString())

    def run(self, inputs: Examples, outputs: Sequence[str]) -> list[Tensor]:
        """The values of any of its tensors."""
        copies = [self.add("Identity", name) for name in outputs]  # an output may repeat, or be a constant
        return Session(self.part(inputs, copies))(list(inputs.values()))


def inputs_of(node: NodeProto) -> Iterator[str]:
    """The tensors that a node reads, also from inside its branches and loops."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from inputs_of(inner)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def rewrite(node: NodeProto, kind: str, *inputs: str) -> None:
    """Make `node` another operation, with the same first output."""
    node.CopyFrom(helper.make_node(kind, inputs, node.output[:1]))


def onnx_type(x: Tensor) -> int:
    return int(helper.np_dtype_to_tensor_dtype(x.numpy().dtype))
