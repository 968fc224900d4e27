"""The one place where a running graph receives `arm`, `stop` and the terminal's other requests."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any, Literal

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.deploy.graph.monitor import Monitor
from sim2real.deploy.graph.remote import DISCONNECTED, Request, serving
from sim2real.deploy.graph.steps.step import Step

MAX_ARM_DELAY = 1.0  # s, after which whoever asked to arm no longer expects the rig to move


def send_request(sender: Step, word: Literal["arm", "stop"]) -> None:
    """From any thread of another step, ask to arm or stop, without waiting for the answer.

    It is an event, which is kept until the receiver is there. So a stop is not lost while the
    graph is starting, or if the terminals' socket cannot be opened.
    """
    sender.announce("requested", service=word, at=time.perf_counter())


class Controls:
    """Turns a ROS service call, a terminal's message or another step's event into a `Request`.

    Args:
        step: The step that can stop the rig. Handlers run on its bus's thread.
        arm, stop: Each returns a message for the user. Other words may be added to `handlers`.
    """

    def __init__(self, step: Step, arm: Callable[[], str], stop: Callable[[], str]) -> None:
        self._step, self._socket = step, ExitStack()
        monitor = Monitor(step.setup, step.bus)
        self.handlers: dict[str, Callable[[Request], Any]] = {
            "arm": lambda _: arm(),
            "stop": lambda _: stop(),
            "summary": lambda _: asdict(monitor.summary()),
            DISCONNECTED: lambda _: None,
        }
        step.bus.serve("arm", lambda: self._answer(Request("arm", time.perf_counter())))
        step.bus.serve("stop", lambda: self._answer(Request("stop", time.perf_counter())))
        step.bus.listen(Event, self._on_event)

    def open(self) -> None:
        """Start listening to terminals."""
        setup, bus = self._step.setup, self._step.bus
        where = setup.rig.name, setup.namespace, bool(bus.run)
        self._socket.enter_context(serving(*where, bus.post, self._answer))

    def close(self) -> None:
        self._socket.close()

    def _on_event(self, event: Event) -> None:
        if event.word == "requested":
            with suppress(UserError):  # the sender sees the result in the summary
                self._answer(Request(event.details["service"], event.details["at"]))

    def _answer(self, request: Request) -> Any:
        if request.word not in self.handlers:
            raise UserError("this graph only watches, starts and stops the rig; it cannot steer it")
        if request.word == "arm" and time.perf_counter() - request.sent_at >= MAX_ARM_DELAY:
            raise UserError("the request to arm reached the graph too late; try again")
        return self.handlers[request.word](request)
