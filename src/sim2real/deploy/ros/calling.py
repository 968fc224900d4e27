"""Calls a running graph's services, for `sim2real arm` and `stop`."""

import os
from typing import Any

import rclpy
from std_srvs.srv import Trigger

from sim2real.core.errors import UserError

TIMEOUT = 5.0  # s


def call(service: str, discovery_time: float) -> str | None:
    """The graph's answer, or None if none is found within `discovery_time` s."""
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = rclpy.create_node(f"_sim2real_{os.getpid()}", start_parameter_services=False)
    try:
        client: Any = node.create_client(Trigger, service)
        if not client.wait_for_service(discovery_time):
            return None
        answer = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, answer, timeout_sec=TIMEOUT)
        if not (response := answer.result()):
            raise UserError(f"{service} does not answer")
        if not response.success:
            raise UserError(response.message)
        return str(response.message)
    finally:
        node.destroy_node()
        rclpy.shutdown()
