"""What listens to a robot's commands, such as ros2_control's controllers, as its client sees it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real.core.signals import Sample
from sim2real.deploy.ros.bus import message_class
from sim2real.deploy.ros.robot.wiring import ControllerTopic

FORWARD, TRAJECTORY = "std_msgs/msg/Float64MultiArray", "trajectory_msgs/msg/JointTrajectory"
KEYWORDS = {FORWARD: "forward", TRAJECTORY: "trajectory"}  # of RosTopics
INTERFACES = {"position": "position", "velocity": "velocity", "effort": "torque"}  # to drives
OBSERVERS = ("_ros2cli", "rosbag2", "rqt", "plotjuggler", "foxglove")  # how their nodes are named
ATTEMPTS, PATIENCE = 5, 1.0  # s for each. ROS may lose the first answer to a new client.
REPEAT_HOLD = 1.0  # s, in case a message is lost. Then other programs may move the robot.
DELIVERY = 0.5  # s for the last command to be acknowledged

# Takes in messages until the condition holds or the seconds are up, and says whether it holds.
Wait = Callable[[Callable[[], bool], float], bool]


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


class CommandClient(ABC):
    """Publishes commands on one topic, and watches the node that listens to it.

    Attributes:
        hold_time: Seconds for which a stop is repeated.
    """

    hold_time = REPEAT_HOLD

    def __init__(self, node: Node, topic: str, manager: ControllerManager) -> None:
        self._node, self.topic, self._manager = node, topic, manager
        self._type = self._name = ""  # of the messages, and of the node that listens

    @abstractmethod
    def publish(self, command: Sample) -> None: ...

    @abstractmethod
    def fault(self, wait: Wait) -> str | None:
        """Why commands must not be sent, going by what the listener says of itself."""

    def cautions(self, wait: Wait) -> list[str]:
        if self._node.count_publishers(self.topic) > bool(self._type):
            return [f"another node publishes on {self.topic}, and a stop does not stop it"]
        return []

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=DELIVERY))

    def is_heard(self) -> bool:
        types = {each.topic_type for each in self._listeners(self.topic)}
        return self._type in types and bool(self._publisher.get_subscription_count())

    def can_be_asked(self) -> bool:
        return bool(self._name and self._parameters.service_is_ready())

    def state(self) -> str | None:
        return self._manager.state_of(self._name)

    def inactivity(self) -> str | None:
        if (state := self.state()) in (None, "active"):
            return None
        name = self._name.rpartition("/")[2]
        return (
            f"{self._name} is {state}, so it ignores commands: run "
            f"`ros2 control set_controller_state {name} active`"
        )

    def _open(self, message_type: str, listener: str) -> None:
        if not self._type:
            # Reliable, which suits any subscriber. Only the newest command is worth sending again.
            self._publisher = self._node.create_publisher(
                message_class(message_type), self.topic, 1
            )
            self._type = message_type
        if listener != self._name:
            service = f"{listener}/get_parameters"
            self._parameters: Any = self._node.create_client(GetParameters, service)
            self._name = listener

    def _ask(self, parameter: str, wait: Wait) -> list[Any] | None:
        """One at a time, since a node that lacks one parameter answers for none."""
        for _ in range(ATTEMPTS):
            answer = self._parameters.call_async(GetParameters.Request(names=[parameter]))
            if wait(answer.done, PATIENCE):
                return list(answer.result().values)
        return None

    def _listeners(self, topic: str) -> list[Any]:
        listeners = self._node.get_subscriptions_info_by_topic(topic)
        return [each for each in listeners if not each.node_name.startswith(OBSERVERS)]

    def _why_unheard(self, types: Collection[str]) -> str:
        def word(kind: str) -> str:
            return KEYWORDS.get(kind, kind.rpartition("/")[2])

        heard = {
            f"{topic} ({word(each.topic_type)})"
            for topic, _ in self._node.get_topic_names_and_types()
            for each in self._listeners(topic)
            if each.topic_type in types or topic == self.topic
        }
        wanted = word(self._type) if self._type else " or ".join(map(word, types))
        return (
            f"no {wanted} controller listens to {self.topic}; those that listen: "
            f"{', '.join(sorted(heard)) or 'none'}"
        )


class ControllerClient(CommandClient):
    """A forward or a trajectory controller."""

    def __init__(self, node: Node, declared: ControllerTopic, manager: ControllerManager) -> None:
        super().__init__(node, declared.topic, manager)
        self.joints = declared.joints
        # A controller's topic is under its own node.
        self._open(TRAJECTORY if declared.is_trajectory else FORWARD, self.topic.rpartition("/")[0])
        if any(joint.drive != "position" for joint in self.joints.values()):
            self.hold_time = math.inf

    def publish(self, command: Sample) -> None:
        values = [float(command[joint.command]) for joint in self.joints.values()]
        if self._type == FORWARD:
            self._publisher.publish(Float64MultiArray(data=values))
        else:
            # With no stamp and no time, the point is due at once. Given time, the controller would
            # set out afresh from the measured position at each message, and so follow a sag.
            point = JointTrajectoryPoint(positions=values)
            self._publisher.publish(JointTrajectory(joint_names=list(self.joints), points=[point]))

    def fault(self, wait: Wait) -> str | None:
        if not self.is_heard():
            return f"{self._why_unheard(KEYWORDS)}. See `ros2 control list_controllers`"
        if inactivity := self.inactivity():
            return inactivity
        if not self.can_be_asked():
            return None
        if (values := self._ask("joints", wait)) is None:
            return f"{self._name} does not answer when it is asked for its joints"
        theirs, ours = [n for each in values for n in each.string_array_value], list(self.joints)
        agree = theirs == ours if self._type == FORWARD else set(theirs) == set(ours)
        if theirs and not agree:
            return f"{self._name} has the joints {theirs}, but RosTopics gives it {ours}"
        for value in self._ask("interface_name", wait) or () if self._type == FORWARD else ():
            drive = INTERFACES.get(value.string_value)
            for name, joint in self.joints.items():
                if drive and drive != joint.drive:
                    return (
                        f"{self._name} takes each joint's {value.string_value}, but the model "
                        f"drives {name} by {joint.drive}"
                    )
        return None

    def cautions(self, wait: Wait) -> list[str]:
        cautions = super().cautions(wait)
        if self._type == FORWARD and len(self.joints) > 1 and self.is_heard():
            values = self._ask("joints", wait) if self.can_be_asked() else None
            if not any(each.string_array_value for each in values or ()):
                order = ", ".join(self.joints)
                cautions.append(f"{self.topic} cannot confirm its order, so be sure of it: {order}")
        return cautions
