"""Shows a step's settings as ROS parameters."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from sim2real.core.errors import UserError
from sim2real.deploy.graph.steps.step import NodeParameter


def declare(node: Node, settings: Mapping[str, NodeParameter]) -> None:
    """Each has the value that the launch arguments gave it, which is what the other nodes know."""
    for name, setting in settings.items():
        descriptor = ParameterDescriptor(description=setting.meaning, read_only=not setting.change)
        node.declare_parameter(name, setting.value, descriptor, ignore_override=True)

    def on_set(parameters: list[Any]) -> Any:
        try:
            for parameter in parameters:
                if (setting := settings.get(parameter.name)) and setting.change:
                    setting.change(parameter.value)
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
