"""Runs a whole graph in this process, with no ROS."""

import gc
import time
from contextlib import ExitStack
from typing import Any

from sim2real.core.errors import UserError, notify
from sim2real.core.interrupts import catching, catching_interrupts
from sim2real.deploy.graph.local_bus import Exchange, LocalBus
from sim2real.deploy.graph.remote import Remote, launcher_id
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.roles import make_step
from sim2real.deploy.graph.steps.step import CLOSED_LAST, WATCH_PERIOD, Step
from sim2real.deploy.graph.terminal.console import Console, using_terminal

STOP_TIME = 0.3  # s for a stop to get through a slow link before the process is suspended


def run_in_process(setup: Setup) -> list[dict[str, Any]]:
    """Run until a step finishes or Ctrl-C is pressed, and return each step's report."""
    if setup.graph.has_external_policy:
        notify("with policy:=none and no ROS, only `sim2real drive` can move the rig")
    remote = Remote(setup.rig.name, setup.namespace, under_ros=False, launcher=launcher_id())
    with (
        catching_interrupts() as interrupted,
        catching("SIGTSTP", "SIGCONT") as suspensions,
        ExitStack() as closing,
    ):
        console = closing.enter_context(using_terminal(remote, setup.graph.kind != "train"))
        exchange, steps = Exchange(interrupted), []
        # Made last to first, so that the source is the first to close and the recorder the last.
        for role in reversed(setup.graph.roles):
            bus = LocalBus(exchange, f"{setup.rig.name}_{role}")
            steps.append(step := make_step(setup, role, bus))
            closing.callback(_close, step, bus, exchange)
        exchange.drain()
        gc.freeze()  # or a full collection would walk all that was loaded, in mid-run
        closing.callback(gc.unfreeze)
        for step in steps:
            step.start()
        try:
            _work(exchange, steps, suspensions, console)
        except UserError as error:
            steps[-1].announce("failed", why=str(error))
            raise
        finally:
            console.end_line()
            for step in steps:
                assert isinstance(step.bus, LocalBus)
                step.bus.is_open = step.role in CLOSED_LAST
    return [step.report for step in reversed(steps)]


def _work(exchange: Exchange, steps: list[Step], suspensions: set[str], console: Console) -> None:
    while not exchange.is_interrupted() and not any(step.finished for step in steps):
        if suspensions:  # SIGCONT alone follows a SIGSTOP, which cannot be caught
            is_asked = "SIGTSTP" in suspensions
            suspensions.clear()
            for step in steps:
                step.suspend()
            if is_asked:
                time.sleep(STOP_TIME)
                console.suspend_process()
        exchange.work_once(WATCH_PERIOD)


def _close(step: Step, bus: LocalBus, exchange: Exchange) -> None:
    if step.role in CLOSED_LAST:
        exchange.drain()
    bus.is_open = False
    step.close()
