"""The real rig, through its driver."""

import statistics
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from sim2real.control.arming import STALE_COMMAND, STALE_SENSORS, Arming, State, Timeouts
from sim2real.control.safety import INVALID, Reason, not_supplied
from sim2real.control.settling import settling_of
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.deploy.drivers import saved
from sim2real.deploy.drivers.driver import LinkError, RigStopped
from sim2real.deploy.graph.inputs import Inputs, input_topics
from sim2real.deploy.graph.steps.driver_source import DriverSource
from sim2real.deploy.graph.steps.step import SUSPENDED, NodeParameter
from sim2real.rig.conventions import conventions_of
from sim2real.rig.topics import ARMED

RECONNECT_DELAY = 0.5  # s between attempts to reconnect
DISARM_GRACE = 0.3  # s that the safety stop has to disarm first, as it knows the cause better
PROMPT_COMMANDS = 3  # that must come in time, one after another, before the rig is armed
SUPPLY_PATIENCE = 3.0  # s after connecting, in which ROS may yet find whoever supplies readings
RECENT = 50  # commands whose latency is reported as the present one
DISARMED = Reason("disarmed", "the safety stop has disarmed, or the run is over")
SILENCE = Reason("link", "no command came from the safety stop")


@dataclass(frozen=True)
class Received:
    stamp: int  # ns
    when: float  # s, on the monotonic clock
    raw: Sample


class Bridge(DriverSource):
    """A second interlock behind the safety stop: it passes only fresh commands, while armed.

    A thread of its own waits for readings. It also watches the commands, so that the motors stop
    even if the bus's thread hangs.
    """

    def configure(self) -> None:
        super().configure()
        self._driver, connection = self.setup.driver(), self.setup.connection
        self.parameters["port"] = NodeParameter(connection.port, "Where the rig is")
        wiring = ",".join(connection.wiring)
        self.parameters["wiring"] = NodeParameter(wiring, "Corrections that doctor named")
        timeouts = Timeouts(self.rig.stale_after, self.rig.disarm_after + DISARM_GRACE)
        settling = settling_of(self.rig, self.setup.params, self.setup.settings)
        self._arming = Arming(self.rig, timeouts, on_change=self._on_change, settling=settling)
        self._settler: threading.Thread | None = None
        self._connected = self._has_warned = False
        self._received: deque[Received] = deque(maxlen=64)
        self._latencies: deque[float] = deque(maxlen=100_000)  # s
        self._commanded_at = 0.0
        self._inputs = Inputs(self.setup, self.bus)
        self._is_by_hand = False
        self._lock = threading.RLock()  # over the arming state, and whatever writes to the rig

    def start(self) -> None:
        if self.setup.saved:
            self.bus.log("info", saved.notice(self.setup.saved))
        conversions = conventions_of(self.rig).conversions(self.rig)
        self.announce("conventions", conversions={n: list(each) for n, each in conversions.items()})
        if not self.bus.run:
            followed = [self.topics.cmd_vel] if "cmd_vel" in self.setup.graph.roles else []
            for topic in {*input_topics(self.setup), *followed}:
                self._driver.relay(topic, self.bus.publisher(topic))
        super().start()

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        with self._lock:
            if event.word == "armed" and self._arming.state is State.DISARMED:
                self._arming.arm()
                self._has_warned = False
            elif event.word == "disarmed":
                is_running = self._arming.state is State.ARMED and not self._arming.reason
                if is_running and not self._arming.settles:
                    self._arming.halt = event.details["command"] or self._arming.halt  # same pose
                self._arming.stop(DISARMED)
            elif event.word in ("taken_over", "handed_back"):
                self._is_by_hand = event.word == "taken_over"

    def on_command(self, stamp: int, command: Sample) -> None:
        with self._lock:
            answered = (each for each in reversed(self._received) if each.stamp == stamp)
            if not (received := next(answered, None)):
                return
            allowed = self._arming.answer(stamp, command, time.perf_counter())
            with suppress(LinkError):  # the reader meets the same fault, and deals with it
                if allowed:
                    self._driver.send(allowed, received.raw)
                else:
                    self._driver.stop(self._arming.halt, received.raw)
            self._commanded_at = time.perf_counter()
            self._latencies.append(self._commanded_at - received.when)

    def suspend(self) -> None:
        if self._arming.state is not State.DISARMED:
            self._disarm(SUSPENDED)

    def close(self) -> None:
        figures = self._link_figures()
        with self._lock:
            self._arming.stop(DISARMED)
            self._ending.set()
        if self._reader.is_alive():
            self._reader.join(timeout=4)
        self._report_motion(self._driver.may_be_moving)
        if self._latencies:
            median, worst = np.percentile(self._latencies, [50, 99])
            self.report["link"] = {"latency": median, "latency_p99": worst} | figures

    def health(self) -> tuple[str, dict[str, Any]]:
        figures = self._link_figures()
        if recent := list(islice(reversed(self._latencies), RECENT)):
            figures["latency"] = round(statistics.median(recent), 4)
        return "" if self._connected else "no link", figures

    def _link_figures(self) -> dict[str, float]:
        times = [received.when for received in list(self._received)]
        rate = (len(times) - 1) / (time.perf_counter() - times[0]) if len(times) > 1 else 0
        return {"rate": round(rate, 1), **self._driver.health()}

    def _watch(self) -> None:
        self._report_motion(self._driver.may_be_moving)
        if self._failure:
            raise self._failure
        super()._watch()
        with self._lock:
            self._arming.watch(time.perf_counter())
        if self._connected_at:
            self.out_of_time(time.perf_counter() - self._connected_at)

    def _on_change(self, reason: Reason | None) -> None:
        if reason and self._arming.settles:
            self._start_settling()
        elif reason and self._received:
            with suppress(LinkError):
                self._driver.stop(self._arming.halt, self._received[-1].raw)
        if reason in (STALE_SENSORS, STALE_COMMAND, INVALID):  # equal only if they disarm
            self._disarm(INVALID if reason == INVALID else SILENCE)

    def _start_settling(self) -> None:
        """On a thread of its own, as the stop may be for want of readings or of the bus."""
        self._hold()  # at once, for the wheels
        if not self._settler:
            self._settler = threading.Thread(target=self._settle, daemon=True)
            self._settler.start()

    def _settle(self) -> None:
        while True:
            time.sleep(1 / self.setup.settings.rate)
            with self._lock:
                if not self._arming.settle():
                    self._settler = None
                    return
                self._hold()

    def _hold(self) -> None:
        if self._received:
            with suppress(LinkError):
                self._driver.hold(self._arming.halt, self._received[-1].raw)

    def _finish_settling(self) -> None:
        """Before the driver is closed, which would leave the rig as it then is."""
        with self._lock:
            if self._arming.settles:
                self._arming.stop(DISARMED)
            settler = self._settler
        if settler:
            settler.join()

    def _disarm(self, reason: Reason) -> None:
        """Disarm, and have the safety stop do the same."""
        with self._lock:
            self._arming.stop(reason)
        self._report_link_lost(reason)

    def _read_loop(self) -> None:
        while not self._ending.is_set():
            try:
                self._driver.connect()
                self._connected = True
                self._connected_at = self._connected_at or time.perf_counter()
                self._report_connection()
                while not self._ending.is_set():
                    self._take_reading()
            except Exception as error:
                if not self._connected_at or not isinstance(error, LinkError):
                    self._failure = error
                    return
                if self._connected:
                    self._disarm(Reason("link", f"the link was lost ({error}); reconnecting"))
            finally:
                self._finish_settling()
                with self._lock:
                    self._connected = False
                    self._received.clear()
                    self._driver.close()
            self._ending.wait(RECONNECT_DELAY)

    def _report_connection(self) -> None:
        found, settings = self._driver.found, self._driver.servo_settings
        self.bus.log("info", f"connected: {found}" if found else "connected")
        if settings:
            self.announce("servos", settings=settings)

    def _take_reading(self) -> None:
        try:
            raw = self._driver.read()
            stamp = self._next_stamp()
            raw = self._inputs.with_supplied(self.with_camera(stamp, raw))
            raw = self._inputs.goals(raw, self._arming.state is State.ARMED) | raw
            received = Received(stamp, time.perf_counter(), raw)
            readings = self.setup.calibrate(raw)
            with self._lock:
                self._received.append(received)
                self._arming.hear(stamp, readings, received.when)
                is_armed = self._arming.state is State.ARMED
                if self._arming.state is State.PREPARING and self._has_prompt_commands():
                    self._prepare(raw)  # which may re-zero the sensors, so this reading is too old
            self.publish_raw(stamp, raw | {ARMED: float(is_armed)})
        except RigStopped as stop:
            self._disarm(Reason("link", str(stop)))

    def _has_prompt_commands(self) -> bool:
        """Whether commands arrive in time. The first through a new graph can take a second."""
        recent = list(islice(reversed(self._latencies), PROMPT_COMMANDS))
        is_prompt = len(recent) == PROMPT_COMMANDS and max(recent) < self.rig.stale_after
        return is_prompt and time.perf_counter() - self._commanded_at < self.rig.stale_after

    def _prepare(self, raw: Sample) -> None:
        if self._driver.problems:
            raise RigStopped(f"it cannot be armed: {'; '.join(self._driver.problems)}")
        is_on_task = self.setup.on_task and not self._is_by_hand
        if missing := self._inputs.missing(raw, self.rig.supplied if is_on_task else ()):
            if time.perf_counter() < (self._connected_at or 0) + SUPPLY_PATIENCE:
                return
            topic = self.setup.namespace + self.topics.supplied.name
            raise RigStopped(
                f"it cannot be armed: {not_supplied(' or '.join(missing)).why}. Publish it on "
                f"{topic}, or give it from Python with sim2real.connect"
            )
        if not self._has_warned:
            self._has_warned = True
            self.bus.log("warning", self._driver.arming_notice)
        if self._driver.prepare(raw):
            self._arming.ready(time.perf_counter())
