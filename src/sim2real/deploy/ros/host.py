"""Runs one of a graph's steps as a ROS node."""

import faulthandler
import gc
import hashlib
import os
import socket
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.deploy.graph.remote import already_running
from sim2real.deploy.graph.ros_environment import use_dds_profile
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.roles import make_step
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.step import CLOSED_LAST, WATCH_PERIOD, NodeParameter, Step
from sim2real.deploy.ros.bus import RosBus
from sim2real.deploy.ros.launcher import Launcher
from sim2real.deploy.ros.robot_state import RobotState

# Seconds for which the recorder and the page listen for messages still on their way. An experiment
# stays as long, at rest, since a node that ends at once can take its `finished` with it.
DRAIN = 0.3
DISCOVERY_LIMIT = 120.0  # s
STOP_TIMEOUT = 4.5  # s for which a real rig's source may go on repeating an unconfirmed stop
LEAVING_TIMEOUT = 10.0  # s


def run_node(
    setup: Setup,
    role: str,
    run: str,
    ros_arguments: list[str],
    launcher: Launcher,
    closing: ExitStack,
) -> dict[str, Any]:
    """Spin until the step finishes or is told to end, and return its report.

    The node leaves ROS when `closing` closes. Fast DDS 3 can hang there for ever, if another node
    leaves at that moment, so the process is then ended by force. Pass the report on first.
    """
    if role == setup.graph.source and sys.platform == "linux":
        closing.enter_context(_locking(setup))
    use_dds_profile()
    rclpy.init(args=ros_arguments, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    closing.callback(rclpy.shutdown)
    own_clock = ["--ros-args", "--remap", f"/clock:={setup.namespace}/clock"]
    name = f"{setup.rig.name}_{role}"
    node = rclpy.create_node(name, namespace=setup.namespace, cli_args=own_clock)
    closing.callback(node.destroy_node)
    bus = RosBus(node, setup, run, launcher.wants_end)
    closing.callback(bus.close)
    # A Python thread could not end it, as the call that hangs holds the interpreter's lock.
    closing.callback(faulthandler.dump_traceback_later, LEAVING_TIMEOUT, exit=True)
    step = make_step(setup, role, bus)
    if isinstance(step, Source):
        RobotState(step, bus)
    _declare(node, step.parameters)
    try:
        _work(step, bus, launcher)
    except UserError as error:
        step.announce("failed", why=str(error))
        raise
    finally:
        if role in CLOSED_LAST or (role == "experiment" and step.finished):
            bus.spin_while(lambda: True, DRAIN)
        if role in CLOSED_LAST and setup.real:
            bus.spin_while(lambda: bus.count_sources() > 0, STOP_TIMEOUT)
        step.close()
    return step.report


def _work(step: Step, bus: RosBus, launcher: Launcher) -> None:
    graph = step.setup.graph

    def check_suspension() -> None:
        if launcher.is_suspended():
            step.suspend()

    if step.role in (graph.source, "safety_stop"):
        bus.every(WATCH_PERIOD, check_suspension)
    gc.freeze()  # or a full collection would walk all that was loaded, in mid-run
    if not _handshake(step, bus):
        return
    if isinstance(step, Source) and bus.count_sources() > 1:
        raise already_running(step.rig.name)
    step.start()
    bus.spin_while(lambda: not launcher.wants_end() and not step.finished)


def _handshake(step: Step, bus: RosBus) -> bool:
    """Wait until all nodes are connected, so that no first message is lost. False if interrupted.

    A node announces `started` with its subscriptions, and `ready` once its subscribers match.
    """
    roles, listeners = set(step.setup.graph.roles), Counter[str]()
    said: dict[str, set[str]] = defaultdict(set)

    def on_event(event: Event) -> None:
        listeners.update(event.details.get("listens", []))
        said[event.word].add(event.node)

    def is_heard() -> bool:
        return all(out.get_subscription_count() >= listeners[out.topic_name] for out in bus.outputs)

    def wait_until(condition: Callable[[], bool]) -> bool:
        if not bus.spin_while(lambda: not (bus.is_interrupted() or condition()), DISCOVERY_LIMIT):
            raise UserError("the nodes cannot reach each other: check ROS's discovery settings")
        return not bus.is_interrupted()

    bus.listen(Event, on_event)
    step.announce("started", listens=sorted({each.topic_name for each in bus.node.subscriptions}))
    if not wait_until(lambda: said["started"] == roles and is_heard()):
        return False
    step.announce("ready")
    return wait_until(lambda: said["ready"] == roles)


def _declare(node: Node, settings: Mapping[str, NodeParameter]) -> None:
    """As ROS parameters, with the values of the launch arguments, which all the nodes share."""
    for name, setting in settings.items():
        descriptor = ParameterDescriptor(description=setting.meaning, read_only=not setting.change)
        node.declare_parameter(name, setting.value, descriptor, ignore_override=True)

    def on_set(parameters: list[Any]) -> Any:
        try:
            for parameter in parameters:
                if (setting := settings.get(parameter.name)) and setting.change:
                    setting.change(parameter.value)
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


@contextmanager
def _locking(setup: Setup) -> Iterator[None]:
    """Refuse a second graph on this machine at once, as ROS's discovery may find it late.

    The claim is the name of one of Linux's abstract sockets, which ends with its process.
    """
    if sys.platform != "linux":
        yield
        return
    graph = f"{int(os.environ.get('ROS_DOMAIN_ID') or 0)} {setup.namespace}/{setup.rig.name}"
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0sim2real-{hashlib.sha256(graph.encode()).hexdigest()}")
        except OSError:
            raise already_running(setup.rig.name) from None
        yield
