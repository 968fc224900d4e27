"""Receives velocity commands on one topic, as `Twist` or as `TwistStamped`."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

from sim2real.deploy.ros.clients import private_node

PLAIN, STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
POLL_PERIOD = 0.02  # s
NEWEST = 1  # the depth of a queue that keeps nothing older


class TwistListener:
    """Subscribes to the types that are being published, or to `Twist` while none is.

    It does not keep both, since `ros2 bag record` and `ros2 topic echo` refuse a topic that has two
    types. A DDS participant allows only one type for a topic, so `TwistStamped` is received by a
    second node with a context of its own.

    Args:
        receive: Takes a `Twist`. Stamps are ignored, as the sender's clock may not be ours.
    """

    def __init__(
        self, node: Node, topic: str, receive: Callable[[Twist], None], closing: ExitStack
    ) -> None:
        self._node, self._topic = node, node.resolve_topic_name(topic)
        name = f"{node.get_name()}_stamped"
        second, self._executor = private_node(name, node.get_namespace(), closing)
        self._ways: dict[str, tuple[Node, Any, Callable[[Any], None]]] = {
            PLAIN: (node, Twist, receive),
            STAMPED: (second, TwistStamped, lambda message: receive(message.twist)),
        }
        self._subscriptions: dict[str, Any] = {}
        self.poll()

    def poll(self) -> None:
        """Call it every `POLL_PERIOD`."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        wanted = {each.topic_type for each in publishers} & self._ways.keys() or {PLAIN}
        self._executor.spin_once(timeout_sec=0)  # first, for a departed publisher's last message
        for name, (node, kind, receive) in self._ways.items():
            if name in wanted and name not in self._subscriptions:
                subscription = node.create_subscription(kind, self._topic, receive, NEWEST)
                self._subscriptions[name] = subscription
            elif name not in wanted and name in self._subscriptions:
                node.destroy_subscription(self._subscriptions.pop(name))
