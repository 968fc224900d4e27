"""A bus over ROS 2's topics and services, for one node."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from sim2real.core.errors import UserError
from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.deploy.graph.bus import Bus, Level, Listener, Status
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.step import WATCH_PERIOD
from sim2real.deploy.ros.twists import POLL_PERIOD, TwistListener
from sim2real.rig.topics import Topic, Topics, set_stamp, stamp_of

DATA = QoSProfile(depth=100)  # reliable and volatile
KEPT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SENSED = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)  # suits any publisher
RUN_TAG = "sim2real run "  # and the run's id
EVENT_TIMEOUT = Duration(seconds=0.5)  # that a node waits at its end for them to be delivered


def message_class(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def qos_of(topic: Topic, topics: Topics) -> QoSProfile:
    """For a subscription. The owner's tracker may publish as sensors do, with best effort."""
    return SENSED if topic == topics.supplied else DATA


class RosBus(Bus):
    """Raw readings and commands, which have no frame, carry their run's id in its place.

    So a node recognises its own graph's messages at once, with no need for discovery.
    """

    def __init__(
        self, node: Node, setup: Setup, run: str, is_interrupted: Callable[[], bool]
    ) -> None:
        super().__init__(run, is_interrupted)
        self.node, self._namespace = node, setup.namespace
        self._topics = topics = setup.rig.topics
        self._tagged = (topics.raw, topics.requested, topics.command)
        self._user_topic = topics.requested if setup.graph.has_external_policy else None
        self._event_listeners: list[Callable[..., None]] = []
        self._listeners: dict[Topic, list[Listener]] = defaultdict(list)
        # Listeners to what this node itself publishes are called without a subscription.
        self._own: dict[Topic, list[Listener]] = {}
        self.outputs: list[Any] = []  # publishers that others of the graph may listen to
        self._closing, self._executor = ExitStack(), SingleThreadedExecutor()
        self._executor.add_node(node)
        self._status = self.advertise(DiagnosticStatus, topics.status, KEPT)
        self._diagnostics = self.advertise(DiagnosticArray, "/diagnostics", DATA)
        self._subscribe(DiagnosticStatus, topics.status, self._on_status, KEPT)
        node.get_logger().debug("a warm-up, since the first message takes long to log")

    def close(self) -> None:
        """Call it before the node is destroyed, which would take its last events with it."""
        self._status.wait_for_all_acked(EVENT_TIMEOUT)
        self._closing.close()

    def spin_while(self, going_on: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Returns false if it was still going on after `seconds`."""
        deadline = time.perf_counter() + seconds
        while going_on():
            if time.perf_counter() > deadline:
                return False
            until_timer = self.timers.run(blocking=False)
            self._executor.spin_once(timeout_sec=min(WATCH_PERIOD, until_timer or WATCH_PERIOD))
        return True

    def count_sources(self) -> int:
        return int(self.node.count_publishers(self.name(self._topics.raw.name)))

    def name(self, topic: str) -> str:
        return self._namespace + topic

    def advertise(self, kind: Any, topic: str, qos: QoSProfile) -> Any:
        # Each default event handler is one more thing for the executor to poll at every message.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        return self.node.create_publisher(kind, self.name(topic), qos, event_callbacks=quiet)

    def publisher(self, topic: Topic) -> Listener:
        kind = message_class(topic.type)
        listeners = self._own.setdefault(topic, [])
        self.outputs.append(publisher := self.advertise(kind, topic.name, DATA))

        def publish(stamp: int, sample: Sample) -> None:
            message = topic.write(kind(), stamp, sample)
            if topic in self._tagged:
                message.header.frame_id = RUN_TAG + self.run
            publisher.publish(message)
            for listener in listeners:
                listener(stamp, sample)

        return publish

    def subscribe(self, topic: Topic, listener: Listener) -> None:
        if topic in self._own:
            self._own[topic].append(listener)
            return
        listeners = self._listeners[topic]
        listeners.append(listener)
        if len(listeners) > 1:
            return

        def receive(message: Any) -> None:
            if topic not in self._tagged or self._is_ours(topic, message.header.frame_id):
                stamp = stamp_of(message) if hasattr(message, "header") else 0
                for each in listeners:
                    each(stamp, topic.read(message))

        if topic == self._topics.cmd_vel:
            twists = TwistListener(self.node, self.name(topic.name), receive, self._closing)
            self.every(POLL_PERIOD, twists.poll)
        else:
            qos = qos_of(topic, self._topics)
            self._subscribe(message_class(topic.type), topic.name, receive, qos)

    def announce(self, status: Event | Health) -> None:
        message = status.write(DiagnosticStatus(), KeyValue)
        if isinstance(status, Event):
            self._status.publish(message)
        else:
            array = DiagnosticArray(status=[message])
            set_stamp(array.header.stamp, self.now())
            self._diagnostics.publish(array)

    def listen(self, kind: type[Status], listener: Callable[[Status], None]) -> None:
        def receive(array: Any) -> None:
            for message in array.status:
                listener(kind.read(message))

        if kind is Event:
            self._event_listeners.append(listener)
        else:
            self._subscribe(DiagnosticArray, "/diagnostics", receive, DATA)

    def serve(self, word: str, service: Callable[[], str]) -> None:
        def answer(_: Any, response: Any) -> Any:
            try:
                response.success, response.message = True, service()
            except UserError as error:
                response.success, response.message = False, str(error)
            return response

        self.node.create_service(Trigger, self.name(f"/{self._topics.rig}/{word}"), answer)

    def log(self, level: Level, text: str) -> None:
        logger = self.node.get_logger()
        # rclpy ties a level to the line that logs.
        if level == "info":
            logger.info(text)
        elif level == "warning":
            logger.warning(text)
        else:
            logger.error(text)

    def now(self) -> int:
        return int(self.node.get_clock().now().nanoseconds)

    def clock(self) -> Callable[[int], None]:
        publisher = self.advertise(Clock, "/clock", DATA)

        def publish(stamp: int) -> None:
            message = Clock()
            set_stamp(message.clock, stamp)
            publisher.publish(message)

        return publish

    def _is_ours(self, topic: Topic, frame: str) -> bool:
        if frame.startswith(RUN_TAG):
            return frame == RUN_TAG + self.run
        return topic == self._user_topic  # the only one that the user's own node may publish

    def _subscribe(
        self, kind: Any, topic: str, receive: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self.node.create_subscription(kind, self.name(topic), receive, qos, event_callbacks=quiet)

    def _on_status(self, message: Any) -> None:
        if message.hardware_id == self.run:
            event = Event.read(message)
            for listener in self._event_listeners:
                listener(event)
