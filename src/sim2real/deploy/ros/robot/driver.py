"""Reads a robot's sensors and commands its controllers, through a node of its own."""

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
from sensor_msgs.msg import JointState

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver, LinkError, RigStopped
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.graph.bus import Listener
from sim2real.deploy.ros.bus import SENSED, qos_of
from sim2real.deploy.ros.clients import private_node
from sim2real.deploy.ros.robot.controllers import CommandClient, ControllerClient, ControllerManager
from sim2real.deploy.ros.robot.motors import MotorClient
from sim2real.deploy.ros.robot.sensors import SensorStream
from sim2real.deploy.ros.robot.states import JointStates
from sim2real.deploy.ros.robot.wiring import MotorTopic, RobotTopics
from sim2real.deploy.ros.twists import POLL_PERIOD, TwistListener
from sim2real.rig.topics import BOARD_TIME, Topic, stamp_of

DISCOVERY, LATE_DISCOVERY = 8.0, 2.0  # s for the readings, and then for the controllers
RECHECK = 0.5  # s between looks at whether the controllers are there
REPORT_PATIENCE = 3.0  # s for a controller manager's report, which comes once a second
RATE_SAMPLES, TOO_SLOW = 100, 0.8  # readings, and the share of the rig's rate that they came at


class RobotDriver(Driver):
    """It publishes nothing until it is armed, so it can watch a robot that others drive."""

    arming_notice = "armed: the robot may move"

    def __init__(self, connection: Connection, wiring: RobotTopics) -> None:
        super().__init__()
        self._connection, self._rig, self._wiring = connection, connection.rig, wiring
        self._period = 1 / connection.settings.rate
        self._opened = ExitStack()
        self._controllers: list[CommandClient] = []
        self._said: set[str] = set()
        self._relayed: dict[Topic, Listener] = {}
        self._messages = 0
        self._is_driving = False
        self._hold: Sample | None = None
        self._exiting, self._closed = threading.Event(), threading.Event()

    def connect(self) -> None:
        wiring, self._began = self._wiring, time.perf_counter()
        self._states = JointStates(wiring, self._rig.stale_after) if wiring.joints else None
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
        self._wait(lambda: not self._lacking(needed_only=False), LATE_DISCOVERY)
        for sensor in self._lacking(needed_only=False):
            self._warn_once(self._why_silent(sensor))
        self._next_state(DISCOVERY)
        self._check()

    def read(self) -> Sample:
        if time.perf_counter() > self._checked + RECHECK:
            self._watch_controllers()
        self._next_state(self._rig.disarm_after)
        if self._states:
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
            if now < self._stopped_at + controller.hold_time:
                controller.publish(self._hold)

    def hold(self, command: Sample, reading: Sample) -> None:
        self._is_driving = True  # so that it takes the place of the stop's last command
        self.stop(command, reading)

    def close(self) -> None:
        with self._opened:
            if self._is_driving:
                joints = [each for each in self._wiring.joints.values() if each.drive]
                here = {j.command: self._reading.get(j.position, math.nan) for j in joints}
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
        if self._states:
            node.create_subscription(JointState, self._wiring.states, self._on_states, SENSED)
        self._sensors = [SensorStream(node, each, self.warnings) for each in self._wiring.sensors]
        for topic, listener in self._relayed.items():
            self._subscribe_to_input(topic, listener)
        self._manager = ControllerManager(node)
        self._controllers = [
            MotorClient(node, each, self._manager, self._robot_time)
            if isinstance(each, MotorTopic)
            else ControllerClient(node, each, self._manager)
            for each in self._wiring.controllers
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
            for sensor in self._sensors:
                sensor.look_for_publisher()
            until_due = self._due - time.perf_counter()
            self._executor.spin_once(timeout_sec=until_due if until_due > 0 else self._period / 4)
            if (holds := condition()) or time.perf_counter() > deadline:
                return holds
        raise LinkError("the program is ending")

    def _next_state(self, patience: float) -> None:
        if not self._wait(self._is_due, patience):
            raise LinkError(self._why_silent(next(iter(self._lacking()), None)))
        for _ in range(SENSED.depth * (1 + len(self._sensors))):
            before = self._count_messages()  # newer ones are waiting if this process was held up
            self._executor.spin_once(timeout_sec=0)
            if self._count_messages() == before:
                break
        now = time.perf_counter()
        self._due = max(self._due + self._period, now + self._period / 2)
        reading = self._states.take(now) if self._states else {BOARD_TIME: now - self._began}
        for sensor in self._sensors:
            reading |= sensor.readings(self._looked_at)
        self._reading = reading

    def _is_due(self) -> bool:
        """Joints wait for the first state that comes when a tick is about due, so it is fresh."""
        now = self._looked_at = time.perf_counter()
        if self._states:
            return self._states.has_news(self._due - self._period / 4, now) and not self._lacking()
        return now >= self._due and not self._lacking()

    def _lacking(self, needed_only: bool = True) -> list[SensorStream]:
        now, sensors = time.perf_counter(), self._sensors
        return [s for s in sensors if (s.declared.is_needed or not needed_only) and s.lacking(now)]

    def _count_messages(self) -> int:
        return self._messages + sum(each.messages for each in self._sensors)

    def _robot_time(self) -> int:
        times = (each.robot_time(time.perf_counter()) for each in self._sensors)
        return next(filter(None, times), 0)

    def _on_states(self, message: Any) -> None:
        assert self._states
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

    def _why_silent(self, sensor: SensorStream | None) -> str:
        """Of a sensor's topic, or else of the joint states."""
        if (source := sensor or self._states) and (fault := source.fault(time.perf_counter())):
            return fault
        silent = sensor.declared.topic if sensor else self._wiring.states
        wanted = sensor.declared.types if sensor else ["sensor_msgs/msg/JointState"]
        ours = f"{self._connection.namespace}/{self._rig.name}/"
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if set(wanted) & set(types)
            and self._node.count_publishers(topic)
            and not topic.startswith(ours)
        ]
        kinds = " or ".join(each.rpartition("/")[2] for each in wanted)
        is_confined = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        return (
            f"no messages on {silent}; {kinds} topics with a publisher: "
            f"{', '.join(others) or 'none'}. Start the robot's driver, with the same ROS_DOMAIN_ID"
            + (". If it is on another machine, add network:=true" if is_confined else "")
        )

    def _warn_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            self.warnings.append(warning)
