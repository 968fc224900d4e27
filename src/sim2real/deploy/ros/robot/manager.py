"""What ros2_control's controller manager says of its controllers."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

# It is shared with other nodes, and best effort suits any of them.
DIAGNOSTICS = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
REPORT = "Controllers Activity"


class ControllerManager:
    """A controller listens from when it is configured, and has no lifecycle services of its own.

    The manager's services need message types that only a computer with ros2_control has. Its
    report on /diagnostics, once a second, says the same in a standard type.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._states: dict[str, str] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._hear, DIAGNOSTICS)

    def state_of(self, controller: str) -> str | None:
        """Such as `inactive`, for a controller's node. None if no manager has said.

        Reports name no namespace, so with several managers they may be of another robot.
        """
        return self._states.get(controller.rpartition("/")[2]) if self.count() <= 1 else None

    def count(self) -> int:
        services = self._node.get_service_names_and_types()
        return sum(name.endswith("/list_controllers") for name, _ in services)

    def _hear(self, message: Any) -> None:
        for status in message.status:
            if status.name.endswith(REPORT):
                self._states |= {v.key.removesuffix(".state"): v.value for v in status.values}
