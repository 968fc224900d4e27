"""A mobile robot's `cmd_vel`, or a topic of its motors' commands, as their sender sees it."""

from collections.abc import Callable

from rcl_interfaces.msg import ParameterType
from rclpy.node import Node

from sim2real.core.signals import Sample
from sim2real.deploy.ros.bus import message_class
from sim2real.deploy.ros.robot.controllers import CommandClient, ControllerManager, Wait
from sim2real.deploy.ros.robot.wiring import ARRAYS, TWISTS, MotorTopic
from sim2real.rig.topics import set_stamp

TIMEOUTS = ("cmd_vel_timeout", "reference_timeout")  # of diff_drive and the steering controllers


class MotorClient(CommandClient):
    """It makes its publisher once a listener has shown the topic's type.

    Args:
        robot_time: Gives the robot's own time in ns, or 0. A controller counts its time-out from
            a command's stamp, so a clock that ran ahead of its own would put the time-out off.
            It stamps a command of time 0 itself.
    """

    def __init__(
        self,
        node: Node,
        declared: MotorTopic,
        manager: ControllerManager,
        robot_time: Callable[[], int],
    ) -> None:
        super().__init__(node, declared.topic, manager)
        self._declared, self._robot_time = declared, robot_time
        self._has_right_timeout = False

    def publish(self, command: Sample) -> None:
        values, message = [*map(float, self._declared.values(command))], message_class(self._type)()
        if self._type in TWISTS:
            twist = getattr(message, "twist", message)
            twist.linear.x, twist.angular.z = values
            if twist is not message:
                set_stamp(message.header.stamp, self._robot_time())
                message.header.frame_id = "base_link"
        else:
            numbers = [*map(round, values)] if "Int" in self._type else values
            message.data = numbers if self._type in ARRAYS else numbers[0]
        self._publisher.publish(message)

    def is_heard(self) -> bool:
        """ROS may know of a subscription before it knows the name of its node."""
        types = [self._type] if self._type else self._declared.types
        names = {
            (types.index(each.topic_type), f"{each.node_namespace.rstrip('/')}/{each.node_name}")
            for each in self._listeners(self.topic)
            if each.topic_type in types
        }
        for index, name in sorted(names)[:1]:
            self._open(types[index], name)
        return super().is_heard()

    def fault(self, wait: Wait) -> str | None:
        if not self.is_heard():
            return self._why_unheard(self._declared.types)
        return self.inactivity() or self._wrong_timeout(wait)

    def _wrong_timeout(self, wait: Wait) -> str | None:
        """Only ros2_control's controllers can be asked. Any other is taken at its owner's word."""
        if self._has_right_timeout or self._type not in TWISTS or not self.can_be_asked():
            return None
        for name in TIMEOUTS:
            for value in self._ask(name, wait) or ():
                is_set, seconds = value.type == ParameterType.PARAMETER_DOUBLE, value.double_value
                if is_set and not 0 < seconds <= self._declared.timeout + 1e-6:
                    return (
                        f"{self._name} has a {name} of {seconds:g} s, but rig.py declares that it "
                        f"stops within {self._declared.timeout:g} s: make them agree, above 0"
                    )
        self._has_right_timeout = True
        return None
