"""The real rig, while a student on its own board drives. This only looks on, and can stop it."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any, Literal

from sim2real.control.safety import Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.watcher import Report, Standing
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.monitor import Monitor
from sim2real.deploy.graph.remote import HUNG_UP, Request, serving
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.safety_stop import ARM_WITHIN
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.step import WATCH_PERIOD
from sim2real.deploy.graph.steps.unconfirmed_stop import MAY_BE_MOVING, warn_of_motion
from sim2real.rig.on_board import rig_on_board
from sim2real.rig.topics import ARMED

ENDINGS: dict[int, Reason] = {
    Standing.BY_BUTTON: Reason("button", "its button was pressed"),
    Standing.BY_HOST: Reason("stopped", "the host stopped it"),
    Standing.BAD_SENSOR: Reason("sensor", "a sensor failed; `sim2real doctor` says more"),
    Standing.NOT_HANGING: Reason("not_let_go", "it was not let go in time to start"),
    Standing.HOST_LOST: Reason("link", "it no longer heard the host"),
}
RESTARTED = Reason("restarted", "the board restarted")
STOP_PATIENCE = 0.8  # s for a stop to be confirmed before the user is warned; the keys wait for 1
LEAST_REPEATING = 0.5  # s of stops, as a report that old may not yet show a student's start
MOST_REPEATING = 3.0  # s of them at the end of a run
LONGEST_CLOSING = 12.0  # s, which allows for opening the link again


class BoardWatcher(Source):
    """A thread of its own talks to the board, and hands each report to the bus's.

    The student drives on without a host, so a stop is repeated until a report confirms it.
    """

    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        self._watcher, rig = setup.watcher(), rig_on_board(self.rig)
        self._own_stops = Safety(rig, setup.params, rig.settings(setup.params, {})).reasons
        self._publishers = [bus.publisher(t) for t in (self.topics.requested, self.topics.command)]
        self._monitor, self._listening = Monitor(setup, role, bus), ExitStack()
        self._wish: Literal["start", "stop"] | None = None
        self._wishing = threading.Lock()
        self._stop_asked_at = -math.inf  # s
        self._has_stopped = threading.Event()  # by a report that came after the stop was asked for
        self._reports: deque[tuple[Report, int, float]] = deque()  # with stamp (ns) and time (s)
        self._began: float | None = None  # once connected
        self._failure: Exception | None = None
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
        self.bus.every(WATCH_PERIOD, self._watch)

    def on_command(self, stamp: int, command: Sample) -> None:
        """These are its own, coming back."""

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event.word == "requested" and event.details["service"] == "stop":
            self._ask_to_stop()
        elif event.word == "requested" and time.perf_counter() - event.details["at"] < ARM_WITHIN:
            self._arm()

    def suspend(self) -> None:
        with suppress(UserError):
            self._stop()

    def close(self) -> None:
        self._ending.set()
        if self._reader.ident:
            if self._began and not self._failure:
                self.suspend()  # which warns at once, while the reader goes on trying
            self._reader.join(LONGEST_CLOSING)
            self._take_reports()
            if self._began or not self._failure:
                warn_of_motion(self, not self._has_stopped.is_set())
        self._listening.close()
        self.report["stops"] = list(self._stops)
        if self._failure and not self._has_lost_link():
            raise self._failure

    def _arm(self) -> str:
        if not self._watcher.can_start:
            return f"a host cannot start it: {self._watcher.how_to_start}"
        if self._ending.is_set():
            return "the run is ending"
        self._wish = "start"
        return "the student starts once the rig is at rest, after its warning"

    def _stop(self) -> str:
        self._ask_to_stop()
        if not self._has_stopped.wait(STOP_PATIENCE):
            warn_of_motion(self, True)
            raise UserError(MAY_BE_MOVING)
        return "disarmed"

    def _ask_to_stop(self) -> None:
        with self._wishing:
            if self._wish != "stop":
                self._has_stopped.clear()
                self._stop_asked_at, self._wish = time.perf_counter(), "stop"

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
        watcher = self._watcher
        try:
            watcher.connect()
            self._began = time.perf_counter()
            self.announce("policy", on_board=watcher.student, settings={"rate": watcher.rate})
            self.bus.log(
                "info", f"connected to the student {watcher.student}: {watcher.how_to_start}"
            )
            while not self._ending.is_set():
                self._exchange()
        except Exception as error:
            self._has_stopped.clear()
            self._failure = error
        try:
            if self._began:
                self._stop_for_good()
        finally:
            watcher.close()

    def _exchange(self) -> None:
        """Send what is wished, and read one report."""
        if wish := self._wish:
            (self._watcher.start if wish == "start" else self._watcher.stop)()
        report, now = self._watcher.read(), time.perf_counter()
        self._reports.append((report, self.bus.now(), now))
        if _is_active(report.standing):
            self._has_stopped.clear()
            is_done = wish == "start"
        else:
            self._has_stopped.set()
            is_done = wish == "stop" and now - self._stop_asked_at > LEAST_REPEATING
        with self._wishing:
            if is_done and wish == self._wish:
                self._wish = None

    def _stop_for_good(self) -> None:
        self._ending.set()
        self._ask_to_stop()
        deadline, is_linked = time.perf_counter() + MOST_REPEATING, not self._failure
        while self._wish and time.perf_counter() < deadline:
            try:
                if not is_linked:
                    self._watcher.close()
                    self._watcher.connect()
                is_linked = True
                self._exchange()
            except LinkError:
                is_linked = False
                time.sleep(WATCH_PERIOD)

    def _has_lost_link(self) -> bool:
        return bool(self._began) and isinstance(self._failure, LinkError)

    def _watch(self) -> None:
        self._take_reports()
        if self._has_stopped.is_set():
            warn_of_motion(self, False)
        elif self._wish == "stop" and time.perf_counter() - self._stop_asked_at > STOP_PATIENCE:
            warn_of_motion(self, True)
        if self._has_lost_link() and not self.finished:
            why = f"the link was lost ({self._failure})"
            self.announce("link_lost", stop="link", why=why)
            self.bus.log("error", why)
            warn_of_motion(self, not self._has_stopped.is_set())
            self.finish("link")
        elif self._failure:
            self.finished = True  # and `close` raises it

    def _take_reports(self) -> None:
        while self._reports:
            self._take(*self._reports.popleft())

    def _take(self, report: Report, stamp: int, when: float) -> None:
        self._stamp = max(stamp, self._stamp + 1)
        if report.standing != self._standing:
            self._tell(self._standing, report.standing)
            self._standing = report.standing
        if self._failure:  # the link was opened anew, which may have reset the board's clock
            return
        raw = self.with_camera(self._stamp, report.raw)
        self.publish_raw(self._stamp, raw | {ARMED: float(_drives(report.standing))})
        for publish in self._publishers:
            publish(self._stamp, report.command)
        if self._began and not self._ending.is_set():
            self.out_of_time(when - self._began)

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


def _drives(standing: int) -> bool:
    return standing == Standing.DRIVING or standing > Standing.HELD


def _is_active(standing: int) -> bool:
    return _drives(standing) or standing == Standing.WARNING
