"""A bus over ROS 2's topics and services, for one node."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from sim2real.core.errors import UserError
from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.deploy.graph.bus import Bus, Level, Listener, Service
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.ros.twists import POLL_PERIOD, TwistListener
from sim2real.rig.topics import Topic, set_stamp, stamp_of

DATA = QoSProfile(depth=100)  # reliable and volatile
KEPT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RUN_TAG = "sim2real run "  # and the run's id
EVENT_TIMEOUT = Duration(seconds=0.5)  # that a node waits at its end for them to be delivered


def message_class(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)


class RosBus(Bus):
    """Raw readings and commands, which have no frame, carry their run's id in its place.

    So a node recognises its own graph's messages at once, with no need for discovery.
    """

    def __init__(self, node: Node, setup: Setup, run: str) -> None:
        super().__init__(run)
        self.node, self._namespace = node, setup.namespace
        self._topics = topics = setup.rig.topics
        self._tagged = (topics.raw, topics.requested, topics.command)
        self._open = (
            (topics.requested,) if setup.graph.has_external_policy else ()
        )  # to the user's node too
        self._event_listeners: list[Callable[[Event], None]] = []
        self._listeners: dict[Topic, list[Listener]] = defaultdict(list)
        self._after_publishing: dict[Topic, list[Listener]] = defaultdict(list)
        self._own: set[Topic] = set()  # that this node publishes
        self.outputs: list[Any] = []  # publishers that others of the graph may listen to
        self._closing = ExitStack()
        self._status = self.advertise(DiagnosticStatus, topics.status, KEPT)
        self._diagnostics = self.advertise(DiagnosticArray, "/diagnostics", DATA)
        self._listen(DiagnosticStatus, topics.status, self._on_status, KEPT)
        node.get_logger().debug("a warm-up, since the first message takes long to log")

    def close(self) -> None:
        """Call it before the node is destroyed, which would take its last events with it."""
        self._status.wait_for_all_acked(EVENT_TIMEOUT)
        self._closing.close()

    def name(self, topic: str) -> str:
        return self._namespace + topic

    def advertise(self, kind: Any, topic: str, qos: QoSProfile) -> Any:
        # Each default event handler is one more thing for the executor to poll at every message.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        return self.node.create_publisher(kind, self.name(topic), qos, event_callbacks=quiet)

    def publisher(self, topic: Topic) -> Listener:
        kind = message_class(topic.type)
        self._own.add(topic)
        self.outputs.append(publisher := self.advertise(kind, topic.name, DATA))

        def publish(stamp: int, sample: Sample) -> None:
            message = topic.write(kind(), stamp, sample)
            if topic in self._tagged:
                message.header.frame_id = RUN_TAG + self.run
            publisher.publish(message)
            for listener in self._after_publishing[topic]:
                listener(stamp, sample)

        return publish

    def after_publishing(self, topic: Topic, listener: Listener) -> None:
        """Listen to what this node itself publishes, without the cost of a subscription."""
        self._after_publishing[topic].append(listener)

    def subscribe(self, topic: Topic, listener: Listener) -> None:
        if topic in self._own:
            self.after_publishing(topic, listener)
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
            twists = TwistListener(self.node, self.name(topic.name), receive)
            self._closing.callback(twists.close)
            self.every(POLL_PERIOD, twists.poll)
        else:
            self._listen(message_class(topic.type), topic.name, receive, DATA)

    def announce(self, event: Event) -> None:
        self._status.publish(event.write(DiagnosticStatus(), KeyValue))

    def on_event(self, listener: Callable[[Event], None]) -> None:
        self._event_listeners.append(listener)

    def report_health(self, health: Health) -> None:
        message = DiagnosticArray(status=[health.write(DiagnosticStatus(), KeyValue)])
        set_stamp(message.header.stamp, self.now())
        self._diagnostics.publish(message)

    def on_health(self, listener: Callable[[Health], None]) -> None:
        def receive(message: Any) -> None:
            for status in message.status:
                listener(Health.read(status))

        self._listen(DiagnosticArray, "/diagnostics", receive, DATA)

    def serve(self, word: str, service: Service) -> None:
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
        return topic in self._open

    def _listen(
        self, kind: Any, topic: str, receive: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self.node.create_subscription(kind, self.name(topic), receive, qos, event_callbacks=quiet)

    def _on_status(self, message: Any) -> None:
        if message.hardware_id == self.run:
            event = Event.read(message)
            for listener in self._event_listeners:
                listener(event)
