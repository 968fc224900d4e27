"""The real rig, through its driver."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from sim2real.control.arming import STALE_COMMAND, STALE_SENSORS, Arming, State, Timeouts
from sim2real.control.safety import INVALID, Reason
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.deploy.drivers import saved
from sim2real.deploy.drivers.driver import LinkError, RigStopped
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.step import SUSPENDED, WATCH_PERIOD, Setting
from sim2real.deploy.graph.steps.unconfirmed_stop import warn_of_motion
from sim2real.rig.conventions import conventions_of
from sim2real.rig.topics import ARMED

RETRY = 0.5  # s between attempts to reconnect
LAST_WORD = 0.3  # s that the safety stop has to disarm first, as it knows the cause better
PROOF = 3  # commands in a row that must come in good time before the rig is armed
RECENT = 50  # commands whose latency is reported as the present one
DISARMED = Reason("disarmed", "the safety stop has disarmed, or the run is over")
SILENCE = Reason("link", "no command came from the safety stop")


@dataclass(frozen=True)
class Heard:
    stamp: int  # ns
    when: float  # s, on the monotonic clock
    raw: Sample


class Bridge(Source):
    """A second lock behind the safety stop: it obeys only while armed, and only fresh commands.

    A thread of its own waits for readings. It also watches the commands, so that the motors stop
    even if the bus's thread hangs.
    """

    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        self._driver = setup.driver()
        timeouts = Timeouts(self.rig.stale_after, self.rig.disarm_after + LAST_WORD)
        self._arming = Arming(self.rig, timeouts, on_change=self._on_change)
        self._connected = self._noticed = False
        self._heard: deque[Heard] = deque(maxlen=64)
        self._latencies: deque[float] = deque(maxlen=100_000)  # s
        self._commanded_at = 0.0
        self._began: float | None = None
        self._failure: Exception | None = None
        self._lock = threading.RLock()  # over the arming state, and whatever writes to the rig
        self._ending = threading.Event()
        self._reader = threading.Thread(target=self._keep_linked, daemon=True)

    def start(self, interrupted: Callable[[], bool]) -> None:
        if self.setup.saved:
            self.bus.log("info", saved.notice(self.setup.saved))
        conversions = conventions_of(self.rig).conversions(self.rig)
        self.announce("conventions", conversions={n: list(each) for n, each in conversions.items()})
        self._reader.start()
        self.bus.every(WATCH_PERIOD, self._watch)

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        with self._lock:
            if event.word == "armed" and self._arming.state is State.DISARMED:
                self._arming.arm()
                self._noticed = False
            elif event.word == "disarmed":
                if self._arming.state is State.ARMED and not self._arming.reason:
                    self._arming.halt = event.details["command"] or self._arming.halt  # one latch
                self._arming.stop(DISARMED)

    def on_command(self, stamp: int, command: Sample) -> None:
        with self._lock:
            heard = next((each for each in reversed(self._heard) if each.stamp == stamp), None)
            if not heard:
                return
            allowed = self._arming.answer(stamp, command, time.perf_counter())
            with suppress(LinkError):  # the reader meets the same fault, and deals with it
                if allowed:
                    self._driver.send(allowed, heard.raw)
                else:
                    self._driver.stop(self._arming.halt, heard.raw)
            self._commanded_at = time.perf_counter()
            self._latencies.append(self._commanded_at - heard.when)

    def suspend(self) -> None:
        if self._arming.state is not State.DISARMED:
            self._give_up(SUSPENDED)

    def close(self) -> None:
        figures = self._link_figures()
        self._ending.set()
        with self._lock:
            self._arming.stop(DISARMED)
        if self._reader.is_alive():
            self._reader.join(timeout=4)
        warn_of_motion(self, self._driver.may_be_moving)
        if self._latencies:
            median, worst = np.percentile(self._latencies, [50, 99])
            self.report["link"] = {"latency": median, "latency_p99": worst} | figures

    def health(self) -> tuple[str, dict[str, Any]]:
        figures = self._link_figures()
        if recent := list(islice(reversed(self._latencies), RECENT)):
            figures["latency"] = round(float(np.median(recent)), 4)
        return "" if self._connected else "no link", figures

    def _link_figures(self) -> dict[str, float]:
        times = [heard.when for heard in list(self._heard)]
        rate = (
            round((len(times) - 1) / (time.perf_counter() - times[0]), 1) if len(times) > 1 else 0
        )
        return {"rate": rate, **self._driver.health()}

    def settings(self) -> dict[str, Setting]:
        connection = self.setup.connection
        return super().settings() | {
            "port": Setting(connection.port, "Where the rig is"),
            "wiring": Setting(",".join(connection.wiring), "Corrections that doctor named"),
        }

    def _watch(self) -> None:
        warn_of_motion(self, self._driver.may_be_moving)
        if self._failure:
            raise self._failure
        while self._driver.warnings:
            self.bus.log("warning", self._driver.warnings.pop(0))
        with self._lock:
            self._arming.watch(time.perf_counter())
        if self._began:
            self.out_of_time(time.perf_counter() - self._began)

    def _on_change(self, reason: Reason | None) -> None:
        if reason and self._heard:
            with suppress(LinkError):
                self._driver.stop(self._arming.halt, self._heard[-1].raw)
        if reason in (STALE_SENSORS, STALE_COMMAND, INVALID):  # in their disarming form
            self._give_up(INVALID if reason == INVALID else SILENCE)

    def _give_up(self, reason: Reason) -> None:
        """Disarm, and have the safety stop do the same."""
        with self._lock:
            self._arming.stop(reason)
        self.announce("link_lost", stop=reason.word, why=reason.why)
        self.bus.log("error", reason.why)

    def _keep_linked(self) -> None:
        while not self._ending.is_set():
            try:
                self._driver.connect()
                self._connected, self._began = True, self._began or time.perf_counter()
                self.bus.log("info", "connected")
                while not self._ending.is_set():
                    self._take_reading()
            except Exception as error:
                if not self._began or not isinstance(error, LinkError):
                    self._failure = error
                    return
                if self._connected:
                    self._give_up(Reason("link", f"the link was lost ({error}); reconnecting"))
            finally:
                with self._lock:
                    self._connected = False
                    self._heard.clear()
                    self._driver.close()
            self._ending.wait(RETRY)

    def _take_reading(self) -> None:
        try:
            raw = self._driver.read()
            stamp = max(self.bus.now(), self._heard[-1].stamp + 1 if self._heard else 0)
            raw = self.with_camera(stamp, raw)
            heard, readings = Heard(stamp, time.perf_counter(), raw), self.calibrate(raw)
            with self._lock:
                self._heard.append(heard)
                self._arming.hear(stamp, readings, heard.when)
                is_armed = self._arming.state is State.ARMED
                if self._arming.state is State.PREPARING and self._is_answered(heard.when):
                    self._prepare(raw)  # which may re-zero the sensors, so this reading is too old
            self.publish_raw(stamp, raw | {ARMED: float(is_armed)})
        except RigStopped as stop:
            self._give_up(Reason("link", str(stop)))

    def _is_answered(self, now: float) -> bool:
        """Whether commands come in good time. The first through a new graph can take a second."""
        recent = [self._latencies[-age] for age in range(1, len(self._latencies) + 1)[:PROOF]]
        is_prompt = len(recent) == PROOF and max(recent) < self.rig.stale_after
        return is_prompt and now - self._commanded_at < self.rig.stale_after

    def _prepare(self, raw: Sample) -> None:
        if self._driver.problems:
            raise RigStopped(f"it cannot be armed: {'; '.join(self._driver.problems)}")
        if not self._noticed:
            self._noticed = True
            self.bus.log("warning", self._driver.arming_notice)
        if self._driver.prepare(raw):
            self._arming.ready(time.perf_counter())
