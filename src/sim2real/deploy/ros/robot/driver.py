"""Reads a robot's joint states and commands its controllers, through a node of its own."""

import atexit
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver, LinkError, RigStopped
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.graph.bus import Listener
from sim2real.deploy.ros.bus import qos_of
from sim2real.deploy.ros.clients import private_node
from sim2real.deploy.ros.robot.controllers import ControllerClient, ControllerManager
from sim2real.deploy.ros.robot.states import JointStates
from sim2real.deploy.ros.robot.wiring import JointTopics
from sim2real.deploy.ros.twists import POLL_PERIOD, TwistListener
from sim2real.rig.topics import Topic, stamp_of

# Best effort suits any publisher. It is deep enough for several that each have some joints.
STATES = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
DISCOVERY, LATE_DISCOVERY = 8.0, 2.0  # s for the joint states, and then for the controllers
RECHECK = 0.5  # s between looks at whether the controllers are there
REPEAT_HOLD = 1.0  # s, in case a message is lost. Then other programs may move the robot.
REPORT_PATIENCE = 3.0  # s for a controller manager's report, which comes once a second
RATE_SAMPLES, TOO_SLOW = 100, 0.8  # readings, and the share of the rig's rate that they came at


class RobotDriver(Driver):
    """It publishes nothing until it is armed, so it can watch a robot that others drive."""

    arming_notice = "armed: the robot may move"

    def __init__(self, connection: Connection, wiring: JointTopics) -> None:
        super().__init__()
        self._connection, self._rig, self._wiring = connection, connection.rig, wiring
        self._period = 1 / connection.settings.rate
        self._opened = ExitStack()
        self._controllers: list[ControllerClient] = []
        self._said: set[str] = set()
        self._relayed: dict[Topic, Listener] = {}
        self._messages = 0
        self._is_driving = False
        self._hold: Sample | None = None
        self._exiting, self._closed = threading.Event(), threading.Event()

    def connect(self) -> None:
        self._states = JointStates(self._wiring, self._rig.stale_after)
        self._times: deque[float] = deque(maxlen=RATE_SAMPLES)
        self._due = self._checked = -math.inf
        self._open_node()
        self._next_state(DISCOVERY)
        self._wait(
            lambda: all(each.is_heard() and each.can_be_asked() for each in self._controllers),
            LATE_DISCOVERY,
        )
        if self._manager.count() == 1:
            self._wait(lambda: all(each.state() for each in self._controllers), REPORT_PATIENCE)
        self._next_state(DISCOVERY)
        self._check()

    def read(self) -> Sample:
        if time.perf_counter() > self._checked + RECHECK:
            self._watch_controllers()
        self._next_state(self._rig.disarm_after)
        self._watch_rate()
        return dict(self._reading)

    def prepare(self, reading: Sample) -> bool:
        self._check()
        if self.problems:
            raise RigStopped(f"it cannot be armed: {'; '.join(self.problems)}")
        return True

    def send(self, command: Sample, reading: Sample) -> None:
        self._is_driving = True
        for controller in self._controllers:
            controller.publish(command)

    def stop(self, command: Sample, reading: Sample) -> None:
        """The first command of a stop stands, since later ones may have followed a sag."""
        now = time.perf_counter()
        if self._is_driving:
            self._is_driving, self._hold, self._stopped_at = False, command, now
        if not self._hold:
            return
        for controller in self._controllers:
            has_motors = any(joint.drive != "position" for joint in controller.joints.values())
            if has_motors or now < self._stopped_at + REPEAT_HOLD:
                controller.publish(self._hold)

    def close(self) -> None:
        with self._opened:
            if self._is_driving:
                joints = [j for each in self._controllers for j in each.joints.values()]
                here = {joint.command: self._reading[joint.position] for joint in joints}
                self.stop(here | dict(self._wiring.safe), self._reading)
            for controller in self._controllers if self._hold else ():
                controller.flush()
            self._controllers, self._hold = [], None

    def relay(self, topic: Topic, listener: Listener) -> None:
        self._relayed[topic] = listener

    def _open_node(self) -> None:
        """In a context of its own, so that it works the same in a graph that has no ROS."""
        self._closed.clear()
        self._opened.callback(self._closed.set)
        atexit.register(self._leave_ros)
        self._opened.callback(atexit.unregister, self._leave_ros)
        name, namespace = f"{self._rig.name}_driver", self._connection.namespace
        node, self._executor = private_node(name, namespace, self._opened)
        self._node = node
        node.create_subscription(JointState, self._wiring.states, self._on_states, STATES)
        for topic, listener in self._relayed.items():
            self._subscribe_to_input(topic, listener)
        self._manager = ControllerManager(node)
        self._controllers = [
            ControllerClient(node, each, self._manager) for each in self._wiring.controllers
        ]

    def _subscribe_to_input(self, topic: Topic, listener: Listener) -> None:
        def receive(message: Any) -> None:
            listener(stamp_of(message) if hasattr(message, "header") else 0, topic.read(message))

        name, topics = self._connection.namespace + topic.name, self._rig.topics
        if topic == topics.cmd_vel:
            twists = TwistListener(self._node, name, receive, self._opened)
            self._node.create_timer(POLL_PERIOD, twists.poll)
        else:
            self._node.create_subscription(JointState, name, receive, qos_of(topic, topics))

    def _leave_ros(self) -> None:
        """Python aborts if it exits while a thread is inside ROS, still looking for the robot."""
        self._exiting.set()
        self._closed.wait(DISCOVERY)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.perf_counter() + seconds
        while not self._exiting.is_set():
            self._executor.spin_once(timeout_sec=self._period)
            if (holds := condition()) or time.perf_counter() > deadline:
                return holds
        raise LinkError("the program is ending")

    def _next_state(self, patience: float) -> None:
        """Take the first state that comes when a tick is about due, so that it is a fresh one."""
        earliest = self._due - self._period / 4
        if not self._wait(lambda: self._states.has_news(earliest, time.perf_counter()), patience):
            raise LinkError(self._states.fault(time.perf_counter()) or self._why_silent())
        for _ in range(STATES.depth):  # newer ones are waiting if this process was held up
            before = self._messages
            self._executor.spin_once(timeout_sec=0)
            if self._messages == before:
                break
        now = time.perf_counter()
        self._due = max(self._due + self._period, now + self._period / 2)
        self._reading = self._states.take(now)

    def _on_states(self, message: Any) -> None:
        self._messages += 1
        self._states.hear(message, time.perf_counter())

    def _check(self) -> None:
        faults = [controller.fault(self._wait) for controller in self._controllers]
        self.problems = [*filter(None, faults)]
        for controller in self._controllers:
            for caution in controller.cautions(self._wait):
                self._warn_once(caution)
        self._checked = time.perf_counter()

    def _watch_controllers(self) -> None:
        self._checked = time.perf_counter()
        if self.problems:  # which the user may have cured meanwhile
            self._check()
        for controller in self._controllers if self._is_driving else ():
            if not controller.is_heard():
                raise RigStopped(f"the controller has stopped listening to {controller.topic}")
            if inactivity := controller.inactivity():
                raise RigStopped(inactivity)

    def _watch_rate(self) -> None:
        self._times.append(time.perf_counter())
        if len(self._times) == RATE_SAMPLES:
            period = float(np.median(np.diff(self._times)))
            self._times.clear()
            if self._period / period < TOO_SLOW:
                self._warn_once(
                    f"{self._wiring.states} comes more slowly than the rig's rate of "
                    f"{1 / self._period:g} Hz: raise the driver's update_rate, close other "
                    "programs, or lower the rig's rate"
                )

    def _why_silent(self) -> str:
        ours = {self._connection.namespace + topic.name for topic in self._rig.topics.all}
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if "sensor_msgs/msg/JointState" in types
            and self._node.count_publishers(topic)
            and topic not in ours
        ]
        is_confined = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        return (
            f"no messages on {self._wiring.states}; JointState topics with a publisher: "
            f"{', '.join(others) or 'none'}. Start the robot's driver, with the same ROS_DOMAIN_ID"
            + (". If it is on another machine, add network:=true" if is_confined else "")
        )

    def _warn_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            self.warnings.append(warning)
