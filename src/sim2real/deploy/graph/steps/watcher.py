"""Watches a student that runs on the real rig's own board, and can start and stop it."""

import math
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Literal

from sim2real.control.safety import Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.student import StudentDriver, StudentState
from sim2real.deploy.graph.steps.controls import Controls
from sim2real.deploy.graph.steps.driver_source import DriverSource
from sim2real.deploy.graph.steps.step import WATCH_PERIOD
from sim2real.deploy.graph.summary import MAY_BE_MOVING
from sim2real.rig.on_board import rig_on_board
from sim2real.rig.topics import ARMED

FIRMWARE_STOPS: dict[int, Reason] = {
    StudentState.BY_BUTTON: Reason("button", "its button was pressed"),
    StudentState.BY_HOST: Reason("stopped", "the host stopped it"),
    StudentState.BAD_SENSOR: Reason("sensor", "a sensor failed; `sim2real doctor` says more"),
    StudentState.NOT_HANGING: Reason("not_let_go", "it was not let go in time to start"),
    StudentState.HOST_LOST: Reason("link", "it no longer heard the host"),
}
RESTARTED = Reason("restarted", "the board restarted")
CONFIRM_TIMEOUT = 0.8  # s until the user is warned of an unconfirmed stop; the keys wait for 1 s
MIN_STOP_TIME = 0.5  # s of repeating a stop, as a reading that old may not yet show a start
MAX_STOP_TIME = 3.0  # s of repeating it at the end of a run
CLOSE_TIMEOUT = 12.0  # s, which allows for opening the link again


class BoardWatcher(DriverSource):
    """The student drives on without a host, so a stop is repeated until a reading confirms it."""

    _driver: StudentDriver

    def configure(self) -> None:
        super().configure()
        setup, bus = self.setup, self.bus
        self._driver = setup.student_driver()
        rig, params = rig_on_board(self.rig), setup.params
        self._student_stops = Safety(rig, params, rig.settings(params, {})).reasons
        self._publishers = list(map(bus.publisher, (self.topics.requested, self.topics.command)))
        self._controls = Controls(self, self._arm, self._stop)
        self._pending: Literal["start", "stop"] | None = None  # until the board confirms it
        self._pending_lock = threading.Lock()
        self._stop_asked_at = -math.inf  # s
        self._has_stopped = threading.Event()  # by a reading that came after the stop was asked for
        self._raw: Sample = {}
        # Stamp, reading, command and state. The bus's thread publishes them, so that nothing can
        # hold up the thread that sends the stops.
        self._ticks: deque[tuple[int, Sample, Sample, int]] = deque()
        self._state: int = StudentState.WAITING
        self._stops: dict[str, None] = {}  # an ordered set

    def start(self) -> None:
        self._controls.open()
        if self.setup.armed:
            self._arm()
        super().start()

    def on_command(self, stamp: int, command: Sample) -> None:
        """These are the student's own, which this step published."""

    def suspend(self) -> None:
        with suppress(UserError):
            self._stop()

    def close(self) -> None:
        self._ending.set()
        if self._reader.ident:
            if self._connected_at and not self._failure:
                self.suspend()  # which warns at once, while the reader goes on trying
            self._reader.join(CLOSE_TIMEOUT)
            self._publish_ticks()
            if self._connected_at or not self._failure:
                self._report_motion(not self._has_stopped.is_set())
        self._controls.close()
        self.report["stops"] = list(self._stops)
        if self._failure and not self._has_lost_link():
            raise self._failure

    def _arm(self) -> str:
        if not self._driver.can_start:
            return f"a host cannot start it: {self._driver.how_to_start}"
        if self._ending.is_set():
            return "the run is ending"
        self._pending = "start"
        return "the student starts once the rig is at rest, after its warning"

    def _stop(self) -> str:
        self._request_stop()
        if not self._has_stopped.wait(CONFIRM_TIMEOUT):
            self._report_motion(True)
            raise UserError(MAY_BE_MOVING)
        return "disarmed"

    def _request_stop(self) -> None:
        with self._pending_lock:
            if self._pending != "stop":
                self._has_stopped.clear()
                self._stop_asked_at, self._pending = time.perf_counter(), "stop"

    def _read_loop(self) -> None:
        driver = self._driver
        try:
            driver.connect()
            self._connected_at, name = time.perf_counter(), driver.student
            self.announce("policy", on_board=name, settings={"rate": driver.rate})
            self.bus.log("info", f"connected to the student {name}: {driver.how_to_start}")
            while not self._ending.is_set():
                self._exchange()
        except Exception as error:
            self._has_stopped.clear()
            self._failure = error
        try:
            if self._connected_at:
                self._stop_before_closing()
        finally:
            driver.close()

    def _exchange(self) -> None:
        """Send the pending request, if there is one, and take one reading."""
        driver, pending = self._driver, self._pending
        if pending == "start":
            driver.prepare(self._raw)
        elif pending == "stop":
            driver.stop({}, self._raw)
        self._raw = driver.read()
        self._ticks.append((self._next_stamp(), self._raw, driver.command, driver.state))
        if _is_active(driver.state):
            self._has_stopped.clear()
            is_done = pending == "start"
        else:
            self._has_stopped.set()
            stopping_for = time.perf_counter() - self._stop_asked_at
            is_done = pending == "stop" and stopping_for > MIN_STOP_TIME
        with self._pending_lock:
            if is_done and pending == self._pending:
                self._pending = None

    def _stop_before_closing(self) -> None:
        self._ending.set()
        self._request_stop()
        deadline, is_linked = time.perf_counter() + MAX_STOP_TIME, not self._failure
        while self._pending and time.perf_counter() < deadline:
            try:
                if not is_linked:
                    self._driver.close()
                    self._driver.connect()
                is_linked = True
                self._exchange()
            except LinkError:
                is_linked = False
                time.sleep(WATCH_PERIOD)

    def _has_lost_link(self) -> bool:
        return bool(self._connected_at) and isinstance(self._failure, LinkError)

    def _watch(self) -> None:
        super()._watch()
        self._publish_ticks()
        now = time.perf_counter()
        if self._has_stopped.is_set():
            self._report_motion(False)
        elif self._pending == "stop" and now - self._stop_asked_at > CONFIRM_TIMEOUT:
            self._report_motion(True)
        if self._has_lost_link() and not self.finished:
            self._report_link_lost(Reason("link", f"the link was lost ({self._failure})"))
            self._report_motion(not self._has_stopped.is_set())
            self.finish("link")
        elif self._failure:
            self.finished = True  # and `close` raises it
        elif self._connected_at and not self._ending.is_set():
            self.out_of_time(now - self._connected_at)

    def _publish_ticks(self) -> None:
        while self._ticks:
            stamp, raw, command, state = self._ticks.popleft()
            if state != self._state:
                self._announce_change(self._state, state)
                self._state = state
            if self._failure:  # the link was opened anew, which may have reset the board's clock
                continue
            raw = self.with_camera(stamp, raw)
            self.publish_raw(stamp, raw | {ARMED: float(_is_driving(state))})
            for publish in self._publishers:
                publish(stamp, command)

    def _announce_change(self, before: int, now: int) -> None:
        if _is_driving(now) and not _is_driving(before):
            self.announce("armed")
            self.bus.log("info", "the student drives")
        if now == StudentState.WARNING:
            self.bus.log("warning", "the student is about to start")
        elif now == StudentState.DRIVING:
            if _is_driving(before):
                self.announce("resumed")
        elif _is_active(before) or _is_active(now):
            number = now % StudentState.STOPPED if now > StudentState.STOPPED else 0
            named = self._student_stops[number] if number < len(self._student_stops) else None
            reason = named or FIRMWARE_STOPS.get(now, RESTARTED)
            word = "stopped" if now > StudentState.HELD else "disarmed"
            self._stops[reason.word] = None
            self.announce(word, reason=reason.word, why=reason.why, by_rule=bool(number))
            self.bus.log("warning", f"{word}: {reason.why}")


def _is_driving(state: int) -> bool:
    return state == StudentState.DRIVING or state > StudentState.HELD


def _is_active(state: int) -> bool:
    """Whether it is driving, or about to."""
    return _is_driving(state) or state == StudentState.WARNING
