"""Settings as ROS parameters."""

import array
from collections.abc import Callable
from dataclasses import Field
from typing import Any, Generic

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ause_ros.core.errors import InputError
from ause_ros.core.settings import S

# Undeclared parameters would be dropped in silence. With this they can be seen, and refused.
NODE_OPTIONS: dict[str, Any] = {"automatically_declare_parameters_from_overrides": True}
_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters(Generic[S]):
    """Those whose names start with one of `live` can be changed while running."""

    def __init__(self, node: Node, defaults: S, live: tuple[str, ...], changed: Callable[[S], None]) -> None:
        given = _values(list(node.get_parameters_by_prefix("").values()))
        self.settings, self._changed = defaults.updated(given), changed
        for name in given:
            node.undeclare_parameter(name)
        for name, spec, value in self.settings.entries():
            descriptor = _descriptor(spec, read_only=not name.startswith(live))
            node.declare_parameter(name, list(value) if isinstance(value, tuple) else value, descriptor, True)
        node.add_on_set_parameters_callback(self._set)

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            if changes := _values(parameters):
                self.settings = self.settings.updated(changes)
                self._changed(self.settings)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _values(parameters: list[Parameter]) -> dict[str, Any]:
    ours = (p for p in parameters if not p.name.startswith(_OF_ROS))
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
