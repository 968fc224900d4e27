"""What reaches a running rig from outside: its task's goals, and the readings that are supplied.

All of it comes over the bus, on `/RIG/target`, `/RIG/cmd_vel` and `/RIG/supplied`. Python, `drive`
and the live page publish there too. The source puts the values into each raw reading, so they are
recorded and replayed with it.
"""

import math
import threading
import time
from collections.abc import Collection

from sim2real.core.angles import Turns
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.events import Event
from sim2real.core.signals import Sample, batch_of_one
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.terms import Goal
from sim2real.rig.topics import VELOCITY_GOALS, Topic

VELOCITY_TIMEOUT = 0.5  # s after which a velocity that has not been repeated returns to rest
NOT_ARMED = "the rig is not armed, and it starts from rest each time that it is armed"


def input_topics(setup: Setup) -> list[Topic]:
    """Those that this graph's source listens to."""
    topics, goals = setup.rig.topics, setup.goals
    wanted = {
        topics.target: bool(goals),
        topics.cmd_vel: any(name in goals for name in VELOCITY_GOALS),
        topics.supplied: bool(setup.rig.supplied) and setup.real,
    }
    return [topic for topic, is_wanted in wanted.items() if is_wanted]


def checked_goals(setup: Setup, asked: Sample) -> Sample:
    """By the goals' own names, and within their limits. A joint's target may go by the joint."""
    names = {name.removesuffix(".target"): name for name in setup.goals}
    renamed = hardware_of(setup.rig).renamed_joints().items()
    names |= {theirs: names[ours] for theirs, ours in renamed if ours in names}
    _check_names([name for name in asked if name not in setup.goals], names, "goal")
    if not all(map(math.isfinite, asked.values())):
        raise UserError("each goal must be a finite number")
    goals = {}
    for given, value in asked.items():
        low, high = setup.goal_ranges[name := names.get(given, given)]
        goals[name] = min(max(value, low), high)
    return goals


def check_supplied(setup: Setup, readings: Sample) -> None:
    _check_names(readings, setup.rig.supplied, "supplied reading")


def _check_names(given: Collection[str], known: Collection[str], kind: str) -> None:
    if fault := unknown_name(given, known, kind):
        raise UserError(fault if known else f"this task has no {kind}s")


class Inputs:
    """Keeps the newest values that came from outside. Any thread may add them to a reading.

    Attributes:
        has_been_asked: Whether any goal has come, while armed, since the run began.
    """

    def __init__(self, setup: Setup, bus: Bus) -> None:
        self._setup, self._bus = setup, bus
        self.has_been_asked = False
        self._takes_goals = False
        self._rest: Sample | None = None  # the goals at rest, as they were taken at arming
        self._asked: dict[str, tuple[float, float]] = {}  # each value, and when it expires (s)
        self._supplied: dict[str, tuple[float, float]] = {}
        self._supplied_stamps: dict[str, int] = {}
        self._yaw = Turns()
        self._last_warning = ""
        self._lock = threading.Lock()
        topics = setup.rig.topics
        # A warm-up. A goal's `rest` may compile at its first call, which would look like a hang.
        self._at_rest(dict.fromkeys(topics.raw.signals, 0.0))
        listeners = {
            topics.target: self._on_target,
            topics.cmd_vel: self._on_velocity,
            topics.supplied: self._on_supplied,
        }
        for topic in input_topics(setup):
            bus.subscribe(topic, listeners[topic])
        bus.listen(Event, self._on_event)

    def with_supplied(self, raw: Sample) -> Sample:
        """A reading that the driver does not give, and that is missing or stale, is NaN."""
        fresh, names = self._unexpired(self._supplied), self._setup.rig.supplied
        if "yaw" in fresh:
            fresh["yaw"] = self._yaw.unwrapped(fresh["yaw"])
        return raw | {name: fresh.get(name, math.nan) for name in self.missing(raw, names)}

    @staticmethod
    def missing(raw: Sample, names: Collection[str]) -> list[str]:
        return [name for name in names if not math.isfinite(raw.get(name, math.nan))]

    def goals(self, raw: Sample, is_armed: bool) -> Sample:
        """At rest until the rig is armed, and then whatever was last asked for."""
        if not is_armed:
            self._rest = None
            return self._at_rest(raw)
        if self._rest is None:
            self._rest = self._at_rest(raw)
        return self._rest | self._unexpired(self._asked)

    def _unexpired(self, values: dict[str, tuple[float, float]]) -> Sample:
        now = time.perf_counter()
        with self._lock:
            return {name: value for name, (value, until) in values.items() if now < until}

    def _at_rest(self, raw: Sample) -> Sample:
        return {name: self._rest_of(goal, raw) for name, goal in self._setup.goals.items()}

    def _rest_of(self, goal: Goal, raw: Sample) -> float:
        if callable(goal.rest):
            readings = self._setup.calibrate(dict.fromkeys(self._setup.goals, 0.0) | raw)
            return float(goal.rest(batch_of_one(readings), self._setup.params)[0])
        return raw.get(goal.rest, math.nan) if isinstance(goal.rest, str) else goal.rest

    def _on_event(self, event: Event) -> None:
        """What was asked for before a stop is forgotten, or arming would set the robot off."""
        if event.word == "armed":
            self._takes_goals = True
        elif event.word == "disarmed":
            self._takes_goals = False
            with self._lock:
                self._asked.clear()

    def _on_velocity(self, stamp: int, velocity: Sample) -> None:
        self._on_target(stamp, {n: v for n, v in velocity.items() if n in self._setup.goals})

    def _on_target(self, _: int, asked: Sample) -> None:
        try:
            goals = checked_goals(self._setup, asked)
        except UserError as error:
            self._warn(f"a goal is ignored: {error}")
            return
        if not self._takes_goals:
            if goals.keys() - VELOCITY_GOALS:  # a velocity is sent again anyway
                self._warn(f"a goal is ignored: {NOT_ARMED}")
            return
        soon = time.perf_counter() + VELOCITY_TIMEOUT
        with self._lock:
            for name, value in goals.items():
                self._asked[name] = value, soon if name in VELOCITY_GOALS else math.inf
        self.has_been_asked |= bool(goals)

    def _on_supplied(self, stamp: int, readings: Sample) -> None:
        try:
            check_supplied(self._setup, readings)
        except UserError as error:
            self._warn(f"a message on {self._setup.rig.topics.supplied.name} is ignored: {error}")
            return
        until = time.perf_counter() + self._setup.rig.supplied_timeout
        with self._lock:
            for name, value in readings.items():
                # A tracker that has lost its camera may go on sending its last result.
                if not stamp or stamp != self._supplied_stamps.get(name):
                    self._supplied[name], self._supplied_stamps[name] = (value, until), stamp

    def _warn(self, warning: str) -> None:
        if warning != self._last_warning:
            self._last_warning = warning
            self._bus.log("warning", warning)
