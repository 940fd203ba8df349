"""Settings as ROS parameters."""

import array
import sys
from collections.abc import Callable
from dataclasses import Field
from typing import Any, Generic

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ause_ros.core.errors import InputError
from ause_ros.core.settings import S
from ause_ros.ros import parameter_files
from ause_ros.ros.settings import NODE_SETTINGS

# rclpy silently drops undeclared parameters. With this option we see them, and can refuse them.
NODE_OPTIONS: dict[str, Any] = {"automatically_declare_parameters_from_overrides": True}


class Parameters(Generic[S]):
    """Declares `defaults` as the node's parameters, and holds their current values in `settings`.

    Those whose names start with one of `live` can be set while the node runs, which calls `changed`.
    """

    def __init__(self, node: Node, defaults: S, live: tuple[str, ...], changed: Callable[[S], None]) -> None:
        given = _values(list(node.get_parameters_by_prefix("").values()))
        self.settings, self._changed = defaults.updated(_meant_for(node, defaults, given)), changed
        for name in given:
            node.undeclare_parameter(name)
        for name, spec, value in self.settings.entries():
            descriptor = _descriptor(spec, read_only=not name.startswith(live))
            node.declare_parameter(name, list(value) if isinstance(value, tuple) else value, descriptor, True)
        node.add_on_set_parameters_callback(self._set)

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            if changes := _values(parameters):
                settings = self.settings.updated(changes)
                self._changed(settings)
                self.settings = settings
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _meant_for(node: Node, defaults: S, given: dict[str, Any]) -> dict[str, Any]:
    """`given`, without what a wildcard section holds for our other node. Refuses a misnamed section."""
    kind = next(kind for kind, settings in NODE_SETTINGS.items() if type(settings) is type(defaults))
    known, shared = defaults.values(), set()
    for file in parameter_files.named_files(sys.argv):
        shared |= parameter_files.for_every_node(file)
        for section in parameter_files.stray_sections(file, known, given):
            if any(parameter_files.resembles(section, other) for other in NODE_SETTINGS if other != kind):
                continue  # it holds only settings that both nodes have
            message = (
                f"{file} has {kind} settings under {section}, but this node is "
                f"{node.get_fully_qualified_name()}: name the section /**/{node.get_name()}"
            )
            if parameter_files.resembles(section, kind):
                raise InputError(message)
            node.get_logger().warning(message)  # it may be another package's node
    others = {name for settings in NODE_SETTINGS.values() for name in settings.values()} - set(known)
    return {name: value for name, value in given.items() if name not in shared & others}


def _values(parameters: list[Parameter]) -> dict[str, Any]:
    ours = (p for p in parameters if not p.name.startswith(parameter_files.ROS_OWN))
    return {p.name: list(p.value) if isinstance(p.value, array.array) else p.value for p in ours}


def _descriptor(spec: Field[Any], read_only: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=spec.metadata["about"],
        additional_constraints=", ".join(spec.metadata["choices"]),
        read_only=read_only,
        dynamic_typing=True,  # so that 1 will do for 1.0
    )
    if within := spec.metadata["within"]:
        low, high = within
        if spec.type is int:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        elif spec.type is float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
    return descriptor
