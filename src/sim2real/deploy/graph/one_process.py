"""Runs a whole graph in this process, with no ROS."""

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from sim2real.core.errors import UserError, notify
from sim2real.core.interrupts import catching, catching_interrupts
from sim2real.deploy.graph.local_bus import Exchange, LocalBus
from sim2real.deploy.graph.remote import Remote, launcher_id
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.roles import make_step
from sim2real.deploy.graph.steps.step import CLOSED_LAST, WATCH_PERIOD, Step
from sim2real.deploy.graph.terminal.console import Terminal, using_terminal

STOP_TIME = 0.3  # s for a stop to get through a slow link before the process is suspended


def run_in_process(setup: Setup) -> list[dict[str, Any]]:
    """Run until a step finishes or Ctrl-C is pressed, and return each step's report."""
    if setup.graph.has_external_policy:
        notify("with policy:=none and no ROS, only `sim2real drive` can move the rig")
    exchange, steps = Exchange(), []
    remote = Remote(setup.rig.name, setup.namespace, under_ros=False, launcher=launcher_id())
    with (
        catching_interrupts() as interrupted,
        catching("SIGTSTP", "SIGCONT") as suspensions,
        ExitStack() as closing,
    ):
        terminal = closing.enter_context(
            using_terminal(None if setup.graph.kind == "train" else remote)
        )
        # Made last to first, so that the source is the first to close and the recorder the last.
        for role in reversed(setup.graph.roles):
            bus = LocalBus(exchange, f"{setup.rig.name}_{role}")
            steps.append(step := make_step(setup, role, bus))
            closing.callback(_close, step, bus, exchange)
        exchange.drain()
        gc.freeze()  # or a full collection would walk all that was loaded, in mid-run
        closing.callback(gc.unfreeze)
        for step in steps:
            step.start(interrupted)
        try:
            _work(exchange, steps, interrupted, suspensions, terminal)
        except UserError as error:
            steps[-1].announce("failed", why=str(error))
            raise
        finally:
            terminal.end_line()
            for step in steps:
                assert isinstance(step.bus, LocalBus)
                step.bus.is_open = step.role in CLOSED_LAST
    return [step.report for step in reversed(steps)]


def _work(
    exchange: Exchange,
    steps: list[Step],
    interrupted: Callable[[], bool],
    suspensions: set[str],
    terminal: Terminal,
) -> None:
    while not interrupted() and not any(step.finished for step in steps):
        if suspensions:  # SIGCONT alone follows a SIGSTOP, which cannot be caught
            is_asked = "SIGTSTP" in suspensions
            suspensions.clear()
            for step in steps:
                step.suspend()
            if is_asked:
                time.sleep(STOP_TIME)
                terminal.suspend_process()
        exchange.work_once(WATCH_PERIOD)


def _close(step: Step, bus: LocalBus, exchange: Exchange) -> None:
    if step.role in CLOSED_LAST:
        exchange.drain()
    bus.is_open = False
    step.close()
