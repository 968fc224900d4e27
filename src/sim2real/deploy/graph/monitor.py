"""Builds a running rig's summary from the messages on its bus."""

import math
import time
from collections import deque
from typing import Any

from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.summary import RunState, Summary
from sim2real.rig.topics import ARMED

RATE_TIME = 2.0  # s over which readings are counted
MAX_COUNTED = 500  # readings
# In order of preference: the link's round trip, the simulated delay, this computer's latency.
DELAYS = ("round_trip", "delay", "latency")
NEVER_ARMED = "it has not been armed yet"
PREPARING = "waiting for the rig to be ready"


class Monitor:
    """The bus's thread only stores what comes. Any thread may call `summary`."""

    def __init__(self, setup: Setup, bus: Bus) -> None:
        self._setup = setup
        self._raw: Sample = {}
        self._commands: Sample = {}
        self._wanted: Sample = {}
        self._arrivals: deque[float] = deque(maxlen=MAX_COUNTED)  # s, on the monotonic clock
        self.source = Health(f"{setup.rig.name}_{setup.graph.source}", setup.rig.name)
        self._state: tuple[RunState, str, str] = ("disarmed", "", NEVER_ARMED)
        self._given = set(setup.rig.supplied)  # readings to show: not those of absent sensors
        self._by_hand = False
        self._alarm = self._episode = ""
        bus.subscribe(setup.rig.topics.raw, self._on_raw)
        bus.subscribe(setup.rig.topics.command, self._on_command)
        if "policy_runner" in setup.graph.roles:
            bus.subscribe(setup.rig.topics.requested, self._on_request)
        bus.listen(Event, self._on_event)
        bus.listen(Health, self._on_health)

    def summary(self) -> Summary:
        raw, arrivals, now = self._raw, self._arrivals.copy(), time.perf_counter()
        link = self.source.figures
        state, word, why = self._state
        if state == "armed" and self._setup.real and not raw.get(ARMED):
            state, why = "preparing", PREPARING
        readings = self._setup.calibrate(raw) if raw else {}
        readings.pop("time", None)
        if (camera := self._setup.camera) and not raw.get(camera.age, -1) >= 0:
            readings = {k: v for k, v in readings.items() if k not in camera.topic.signals}
        self._given |= {name for name, value in readings.items() if not math.isnan(value)}
        readings = {name: value for name, value in readings.items() if name in self._given}
        battery = readings.pop("battery", None)
        recent = [when for when in arrivals if now - when < RATE_TIME]
        span = recent[-1] - recent[0] if recent else 0.0
        return Summary(
            state=state,
            word=word,
            why=why,
            by_hand=self._by_hand,
            readings=readings,
            commands=dict(self._commands),
            wanted={} if self._by_hand else dict(self._wanted),
            age=now - arrivals[-1] if arrivals else None,
            rate=(len(recent) - 1) / span if span else None,
            delay=next((_figure(link[name]) for name in DELAYS if name in link), None),
            drops=_figure(link.get("drops")),
            battery=battery,
            alarm=self._alarm,
            episode=self._episode,
        )

    def _on_raw(self, _: int, raw: Sample) -> None:
        self._raw = raw
        self._arrivals.append(time.perf_counter())

    def _on_command(self, _: int, command: Sample) -> None:
        self._commands = command

    def _on_request(self, _: int, wanted: Sample) -> None:
        self._wanted = wanted

    def _on_event(self, event: Event) -> None:
        if event.word in ("armed", "resumed"):
            self._state = "armed", "", ""
        elif event.word in ("stopped", "disarmed"):
            state: RunState = "held" if event.word == "stopped" else "disarmed"
            self._state = state, event.details["reason"], event.details["why"]
        elif event.word in ("taken_over", "handed_back"):
            self._by_hand = event.word == "taken_over"
        elif event.word in ("may_be_moving", "stop_confirmed"):
            self._alarm = event.details.get("why", "")
        elif event.word == "episode":
            self._episode = event.details["text"]

    def _on_health(self, health: Health) -> None:
        if health.node == self.source.node:
            self.source = health


def _figure(value: Any) -> float | None:
    """ROS carries a node's figures as text."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None
