"""A node of the test's own, which sees a graph as `ros2 topic` and `ros2 service` would."""

import threading
from contextlib import contextmanager

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from sim2real.core.events import Event
from sim2real.deploy.ros.bus import DATA, KEPT, message_class
from support.processes import wait_until


class Observer:
    def __init__(self, node, rig, namespace=""):
        self.node, self.events, self.health = node, [], {}
        rig = f"{namespace}/{rig}".lstrip("/")
        self._clients = {w: node.create_client(Trigger, f"/{rig}/{w}") for w in ("arm", "stop")}
        node.create_subscription(DiagnosticStatus, f"/{rig}/status", self._on_status, KEPT)
        node.create_subscription(DiagnosticArray, f"{namespace}/diagnostics", self._on_health, 10)

    def _on_status(self, message):
        self.events.append(Event.read(message))

    def _on_health(self, message):
        for status in message.status:
            self.health[status.name] = {each.key: each.value for each in status.values}

    def call(self, service):
        assert self._clients[service].wait_for_service(60)
        answer = self._clients[service].call_async(Trigger.Request())
        wait_until(answer.done, 30)
        return answer.result()

    def listen(self, type_name, topic, qos=DATA):
        """A list that gains each message."""
        messages = []
        self.node.create_subscription(message_class(type_name), topic, messages.append, qos)
        return messages

    def speak(self, type_name, topic):
        return self.node.create_publisher(message_class(type_name), topic, DATA)

    def ask(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(60)
        answer = client.call_async(kind.Request(**request))
        wait_until(answer.done, 30)
        return answer.result()

    def stop_for(self, reason, seconds=10):
        """The event of the stop with this reason, once there is one."""

        def found():
            return [each for each in self.events if each.details.get("reason") == reason]

        return wait_until(found, seconds, lambda: self.events)[-1]

    def endpoints(self, node_name):
        found = set()
        for topic, _ in self.node.get_topic_names_and_types():
            for info in (
                *self.node.get_publishers_info_by_topic(topic),
                *self.node.get_subscriptions_info_by_topic(topic),
            ):
                if info.node_name == node_name:
                    qos = info.qos_profile
                    kind = info.endpoint_type.name, info.topic_type
                    found.add((topic, *kind, qos.reliability, qos.durability))
        return found


@contextmanager
def observing(rig, namespace=""):
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("observer"), SingleThreadedExecutor()
    observer, ending = Observer(node, rig, namespace), threading.Event()
    executor.add_node(node)

    def spin():
        while not ending.is_set():
            executor.spin_once(timeout_sec=0.05)

    (spinner := threading.Thread(target=spin)).start()
    try:
        yield observer
    finally:
        ending.set()
        spinner.join()
        node.destroy_node()
        rclpy.shutdown()
