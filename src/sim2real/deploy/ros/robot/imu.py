"""Listens to a robot's IMU on a node of its own, whatever drives its joints."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from sensor_msgs.msg import Imu

from sim2real.deploy.ros.bus import SENSED
from sim2real.deploy.ros.clients import private_node

POLL_PERIOD = 0.05  # s


def listen(
    name: str, namespace: str, topic: str, receive: Callable[[Any], None], ending: threading.Event
) -> None:
    """Pass each of the topic's messages on, until `ending` is set."""
    with ExitStack() as closing:
        node, executor = private_node(name, namespace, closing)
        node.create_subscription(Imu, topic, receive, SENSED)
        while not ending.is_set():
            executor.spin_once(timeout_sec=POLL_PERIOD)
