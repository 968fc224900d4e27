"""Runs a graph's steps as ROS nodes, as its launch file would, but without `ros2 launch`."""

import os
import threading
import time
from contextlib import ExitStack
from typing import Any

from sim2real.core.errors import UserError
from sim2real.core.interrupts import catching, catching_interrupts
from sim2real.deploy.graph.node_process import NodeProcess, can_fork
from sim2real.deploy.graph.remote import Remote
from sim2real.deploy.graph.ros_environment import check_ros
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.summary import MAY_BE_MOVING
from sim2real.deploy.graph.terminal.console import using_terminal
from sim2real.deploy.graph.terminal.screen import Screen

LOG_TIMEOUT = 1.0  # s to wait for the log's end, which a node's own child may keep open


def run_as_nodes(setup: Setup) -> list[dict[str, Any]]:
    """Run until any node ends or Ctrl-C is pressed, and return each node's report."""
    check_ros()
    remote = Remote(setup.rig.name, setup.namespace, under_ros=True, launcher=os.getpid())
    nodes: dict[str, NodeProcess] = {}
    with (
        catching_interrupts() as interrupted,
        catching("SIGTSTP") as suspensions,
        ExitStack() as closing,
    ):
        try:
            log = _start(setup, nodes)  # before the terminal's threads, which would forbid a fork
            console = closing.enter_context(using_terminal(remote, setup.graph.kind != "train"))
            relay = threading.Thread(target=_relay, args=(log, console.screen), daemon=True)
            relay.start()
            closing.callback(relay.join, LOG_TIMEOUT)
            while not interrupted() and not _ended(nodes):
                if suspensions:  # the nodes see it, and stop the rig
                    suspensions.clear()
                    console.suspend_process()
                time.sleep(0.02)
            first = _ended(nodes)
            console.end_line()
        finally:
            reports = _end(nodes)

    for role in first:
        if code := nodes[role].exit_status():
            died = f"the {role} node died (exit status {code}), so the run was stopped"
            died += f". {MAY_BE_MOVING}" if role == "watcher" else ""
            raise UserError(reports[role].get("error", died))
    for report in reports.values():
        if "error" in report:
            raise UserError(report["error"])
    return list(reports.values())


def _start(setup: Setup, nodes: dict[str, NodeProcess]) -> int:
    """Fill `nodes`, and return the pipe that they log to, as the terminal could block them."""
    fork = setup.graph.kind != "train" and can_fork()
    reading, writing = os.pipe()
    try:
        for role, arguments in setup.node_arguments().items():
            nodes[role] = NodeProcess(arguments, writing, fork)
    finally:
        os.close(writing)
    return reading


def _relay(log: int, screen: Screen) -> None:
    with open(log, encoding="utf-8", errors="replace") as lines:
        screen.writelines(lines)


def _ended(nodes: dict[str, NodeProcess]) -> list[str]:
    return [role for role, node in nodes.items() if node.exit_status() is not None]


def _end(nodes: dict[str, NodeProcess]) -> dict[str, dict[str, Any]]:
    """End the recorder last, so that it records the others' last messages."""
    reports: dict[str, dict[str, Any]] = {}
    for last in False, True:
        group = {role: node for role, node in nodes.items() if (role == "recorder") == last}
        for node in group.values():
            node.interrupt()
        reports |= {role: node.report() for role, node in group.items()}
    return reports
