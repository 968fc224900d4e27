"""Nodes beside a graph's own, such as the one with which `sim2real stop` calls a service."""

import os
from contextlib import ExitStack
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger

from sim2real.core.errors import UserError
from sim2real.deploy.graph.ros_environment import use_dds_profile

TIMEOUT = 5.0  # s


def private_node(name: str, namespace: str, closing: ExitStack) -> tuple[Node, Any]:
    """A node and its executor, in a context of their own that lasts until `closing` closes."""
    use_dds_profile()
    context = rclpy.Context()
    context.init(args=[], initialize_logging=False)
    closing.callback(context.try_shutdown)
    quiet: dict[str, Any] = {"enable_rosout": False, "start_parameter_services": False}
    node = rclpy.create_node(name, context=context, namespace=namespace, **quiet)
    closing.callback(node.destroy_node)
    executor = SingleThreadedExecutor(context=context)
    closing.callback(executor.shutdown)
    executor.add_node(node)
    return node, executor


def call(service: str, discovery_time: float) -> str | None:
    """The graph's answer, or None if none is found within `discovery_time` s."""
    with ExitStack() as closing:
        node, executor = private_node(f"_sim2real_{os.getpid()}", "", closing)
        client: Any = node.create_client(Trigger, service)
        if not client.wait_for_service(discovery_time):
            return None
        answer = client.call_async(Trigger.Request())
        executor.spin_until_future_complete(answer, timeout_sec=TIMEOUT)
        if not (response := answer.result()):
            raise UserError(f"{service} does not answer")
        if not response.success:
            raise UserError(response.message)
        return str(response.message)
