"""The real rig, while a student on its own board drives. This only looks on, and can stop it."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

from sim2real.control.safety import Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.graph.bus import Bus
from sim2real.graph.monitor import Monitor
from sim2real.graph.remote import HUNG_UP, Request, serving
from sim2real.graph.setup import Setup
from sim2real.graph.steps.safety_stop import ARM_WITHIN
from sim2real.graph.steps.source import Source
from sim2real.rig.on_board import rig_on_board
from sim2real.rig.topics import ARMED
from sim2real.sources.driver import LinkError
from sim2real.sources.watcher import Report, Standing

ENDINGS: dict[int, Reason] = {
    Standing.BY_BUTTON: Reason("button", "its button was pressed"),
    Standing.BY_HOST: Reason("stopped", "the host stopped it"),
    Standing.BAD_SENSOR: Reason("sensor", "a sensor failed; `sim2real doctor` says more"),
    Standing.NOT_HANGING: Reason("not_let_go", "it was not let go in time to start"),
}
RESTARTED = Reason("restarted", "the board restarted")


class BoardWatcher(Source):
    """A thread of its own talks to the board, and hands each report to the bus's."""

    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        self._watcher, rig = setup.watcher(), rig_on_board(self.rig)
        self._own_stops = Safety(rig, setup.params, rig.settings(setup.params, {})).reasons
        self._publishers = [bus.publisher(t) for t in (self.topics.requested, self.topics.command)]
        self._monitor, self._listening = Monitor(setup, role, bus), ExitStack()
        self._wish: Literal["start", "stop"] | None = None
        self._standing: int = Standing.WAITING
        self._stops: dict[str, None] = {}
        self._stamp = 0
        self._ending = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        bus.serve("arm", self._arm)
        bus.serve("stop", self._stop)

    def start(self, interrupted: Callable[[], bool]) -> None:
        where = self.rig.name, self.setup.namespace, bool(self.bus.run)
        self._listening.enter_context(serving(*where, self.bus.post, self._on_remote))
        if self.setup.armed:
            self._arm()
        self._reader.start()

    def on_command(self, stamp: int, command: Sample) -> None:
        """These are its own, coming back."""

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event.word == "requested" and event.details["service"] == "stop":
            self._stop()
        elif event.word == "requested" and time.perf_counter() - event.details["at"] < ARM_WITHIN:
            self._arm()

    def suspend(self) -> None:
        self._stop()

    def close(self) -> None:
        self._ending.set()
        if self._reader.is_alive():
            self._reader.join(timeout=4)
        self._listening.close()
        self.report["stops"] = list(self._stops)

    def _arm(self) -> str:
        if not self._watcher.can_start:
            return f"a host cannot start it: {self._watcher.how_to_start}"
        self._wish = "start"
        return "the student starts once the rig is at rest, after its warning"

    def _stop(self) -> str:
        self._wish = "stop"
        return "disarmed"

    def _on_remote(self, request: Request) -> Any:
        if request.word == "summary":
            return asdict(self._monitor.summary())
        if request.word == "stop":
            return self._stop()
        if request.word == "arm" and time.perf_counter() - request.at < ARM_WITHIN:
            return self._arm()
        if request.word != HUNG_UP:
            raise UserError("a graph with policy:=board can only watch, start and stop")
        return None

    def _keep_reading(self) -> None:
        watcher, began = self._watcher, None
        try:
            watcher.connect()
            began = time.perf_counter()
            self.announce("policy", on_board=watcher.student, settings={"rate": watcher.rate})
            self.bus.log(
                "info", f"connected to the student {watcher.student}: {watcher.how_to_start}"
            )
            while not self._ending.is_set():
                if wish := self._wish:
                    (watcher.start if wish == "start" else watcher.stop)()
                report = watcher.read()
                if wish == self._wish == ("start" if _is_active(report.standing) else "stop"):
                    self._wish = None
                self.bus.post(partial(self._take, report, self.bus.now(), time.perf_counter() - began))
        except Exception as error:
            self.bus.post(partial(self._fail, error, began is not None))
        finally:
            watcher.close()

    def _take(self, report: Report, stamp: int, seconds: float) -> None:
        self._stamp = max(stamp, self._stamp + 1)
        if report.standing != self._standing:
            self._tell(self._standing, report.standing)
            self._standing = report.standing
        raw = self.with_camera(self._stamp, report.raw)
        self.publish_raw(self._stamp, raw | {ARMED: float(_drives(report.standing))})
        for publish in self._publishers:
            publish(self._stamp, report.command)
        self.out_of_time(seconds)

    def _tell(self, before: int, now: int) -> None:
        if _drives(now) and not _drives(before):
            self.announce("armed")
            self.bus.log("info", "the student drives")
        if now == Standing.WARNING:
            self.bus.log("warning", "the student is about to start")
        elif now == Standing.DRIVING:
            if _drives(before):
                self.announce("resumed")
        elif _is_active(before) or _is_active(now):
            own = now % Standing.STOPPED if now > Standing.STOPPED else 0
            named = self._own_stops[own] if own < len(self._own_stops) else None
            reason = named or ENDINGS.get(now, RESTARTED)
            word = "stopped" if now > Standing.HELD else "disarmed"
            self._stops[reason.word] = None
            self.announce(word, reason=reason.word, why=reason.why, by_rule=bool(own))
            self.bus.log("warning", f"{word}: {reason.why}")

    def _fail(self, error: Exception, was_connected: bool) -> None:
        if not (was_connected and isinstance(error, LinkError)):
            raise error
        why = f"the link was lost ({error}); the student may still be driving"
        self.announce("link_lost", stop="link", why=why)
        self.bus.log("error", why)
        self.finish("link")


def _drives(standing: int) -> bool:
    return standing == Standing.DRIVING or standing > Standing.HELD


def _is_active(standing: int) -> bool:
    return _drives(standing) or standing == Standing.WARNING
