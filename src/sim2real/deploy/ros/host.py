"""Runs one of a graph's steps as a ROS node."""

import gc
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor

from sim2real.core.errors import UserError
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.roles import make_step
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.step import CLOSED_LAST, WATCH_PERIOD, Step
from sim2real.deploy.ros import parameters
from sim2real.deploy.ros.bus import RosBus
from sim2real.deploy.ros.graph_lock import already_running
from sim2real.deploy.ros.handshake import Handshake
from sim2real.deploy.ros.launcher import Launcher
from sim2real.deploy.ros.robot_state import RobotState

# Seconds for which the recorder and the page listen for messages still on their way. An experiment
# stays as long, at rest, since a node that ends at once can take its `finished` with it.
DRAIN = 0.3
STOP_TIMEOUT = (
    4.5  # s for which a real rig's source may go on repeating a stop that is not confirmed
)


def run_node(
    setup: Setup, role: str, run: str, ros_arguments: list[str], launcher: Launcher
) -> dict[str, Any]:
    """Spin until the step finishes or is told to end, and return its report."""
    rclpy.init(args=ros_arguments, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    own_clock = ["--ros-args", "--remap", f"/clock:={setup.namespace}/clock"]
    node = rclpy.create_node(
        f"{setup.rig.name}_{role}", namespace=setup.namespace, cli_args=own_clock
    )
    try:
        bus, executor = RosBus(node, setup, run), SingleThreadedExecutor()
        executor.add_node(node)
        step = make_step(setup, role, bus)
        settings = step.parameters()
        if isinstance(step, Source):
            settings |= RobotState(step, bus).parameters()
        parameters.declare(node, settings)

        def spin_while(going_on: Callable[[], bool]) -> None:
            while going_on():
                until_timer = bus.timers.run(blocking=False)
                executor.spin_once(timeout_sec=min(WATCH_PERIOD, until_timer or WATCH_PERIOD))

        try:
            _work(step, bus, launcher, spin_while)
        except UserError as error:
            step.announce("failed", why=str(error))
            raise
        finally:
            if role in CLOSED_LAST or (role == "experiment" and step.finished):
                deadline = time.perf_counter() + DRAIN
                spin_while(lambda: time.perf_counter() < deadline)
            if role in CLOSED_LAST and setup.real:
                deadline, raw = time.perf_counter() + STOP_TIMEOUT, bus.name(step.topics.raw.name)
                spin_while(
                    lambda: time.perf_counter() < deadline and node.count_publishers(raw) > 0
                )
            step.close()
            bus.close()
        return step.report
    finally:
        node.destroy_node()
        rclpy.shutdown()


def _work(
    step: Step, bus: RosBus, launcher: Launcher, spin_while: Callable[[Callable[[], bool]], None]
) -> None:
    graph = step.setup.graph

    def check_suspension() -> None:
        if launcher.is_suspended():
            step.suspend()

    if step.role in (graph.source, "safety_stop"):
        bus.every(WATCH_PERIOD, check_suspension)
    gc.freeze()  # or a full collection would walk all that was loaded, in mid-run
    handshake = Handshake(bus, step.role, graph.roles)
    spin_while(lambda: not launcher.wants_end() and not handshake.is_done())
    if launcher.wants_end():
        return
    if isinstance(step, Source) and bus.node.count_publishers(bus.name(step.topics.raw.name)) > 1:
        raise already_running(step.setup)
    step.start(launcher.wants_end)
    spin_while(lambda: not launcher.wants_end() and not step.finished)
