"""Makes whole readings of JointState messages, each of which may hold only some joints."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from sim2real.core.signals import Sample
from sim2real.deploy.ros.robot.wiring import RobotTopics
from sim2real.rig.topics import BOARD_TIME, NANOSECONDS, stamp_of

CLOCK_JUMP = 1.0  # s by which a stamp may outrun this computer's clock before it is not believed


@dataclass(frozen=True)
class Arrival:
    stamp: int  # ns, by the driver's clock; 0 if it gives none
    heard: float  # s, on the monotonic clock

    def since(self, earlier: "Arrival") -> float:
        """Seconds, by the stamps where they make sense: arrivals are bunched by the network."""
        stamped, waited = (self.stamp - earlier.stamp) / NANOSECONDS, self.heard - earlier.heard
        return stamped if 0 < stamped < waited + CLOCK_JUMP else max(waited, 1e-6)


@dataclass(frozen=True)
class State(Arrival):
    position: float
    velocity: float  # NaN if the driver gives none


class JointStates:
    """The first joint sets the pace, and the others are taken as they last were.

    Args:
        stale_after: Seconds for which a joint's state is good.
    """

    def __init__(self, wiring: RobotTopics, stale_after: float) -> None:
        self._wiring, self._stale_after = wiring, stale_after
        self._needed = [n for n, j in wiring.joints.items() if not j.is_determined]
        self._newest: dict[str, State] = {}
        self._taken: dict[str, State] = {}  # for the last reading
        self._speeds: dict[str, float] = {}
        self._flaws: dict[str, str] = {}  # of each name that has come: why its last was no news
        self._time = 0.0

    def hear(self, message: Any, now: float) -> None:
        stamp = stamp_of(message)
        columns = zip_longest(message.position, message.velocity, fillvalue=math.nan)
        values = dict(zip(message.name, columns, strict=False))
        for name in message.name:
            position, velocity = values.get(name, (math.nan, math.nan))
            if not math.isfinite(position):
                self._flaws[name] = "has no finite position"
            elif stamp and name in self._newest and stamp == self._newest[name].stamp:
                self._flaws[name] = "has a frozen stamp, so its position is an old one"
            else:
                self._flaws[name] = ""
                self._newest[name] = State(stamp, now, position, velocity)

    def has_news(self, after: float, now: float) -> bool:
        """Whether a state has come since `after` that no reading has used, and none is stale."""
        if self._lacking(now):
            return False
        first = self._newest[self._needed[0]]
        return first.heard >= after and first is not self._taken.get(self._needed[0])

    def take(self, now: float) -> Sample:
        if earlier := self._taken.get(self._needed[0]):
            self._time += self._newest[self._needed[0]].since(earlier)
        reading = {BOARD_TIME: self._time}
        for name, joint in self._wiring.joints.items():
            if name in self._needed or self._is_fresh(name, now):
                reading[joint.position] = self._newest[name].position
                reading[joint.velocity] = self._speed(name)
        self._taken = dict(self._newest)
        return reading

    def fault(self, now: float) -> str | None:
        """Why there is no reading. None if nothing has ever come."""
        topic, lacking = self._wiring.states, self._lacking(now) or self._needed
        if not self._flaws:
            return None
        if absent := [name for name in lacking if name not in self._flaws]:
            return (
                f"{topic} lacks {', '.join(absent)}; it has {', '.join(self._flaws)}. If only the "
                'names differ, give RosTopics renamed={"DRIVER_NAME": "MODEL_NAME"}'
            )
        if flawed := [name for name in lacking if self._flaws[name]]:
            return f"on {topic}, {flawed[0]} {self._flaws[flawed[0]]}"
        return f"{topic} no longer reports {', '.join(lacking)}"

    def _lacking(self, now: float) -> list[str]:
        return [name for name in self._needed if not self._is_fresh(name, now)]

    def _is_fresh(self, name: str, now: float) -> bool:
        return name in self._newest and now - self._newest[name].heard <= self._stale_after

    def _speed(self, name: str) -> float:
        state, earlier = self._newest[name], self._taken.get(name)
        if math.isfinite(state.velocity):
            self._speeds[name] = state.velocity
        elif earlier and earlier is not state:
            self._speeds[name] = (state.position - earlier.position) / state.since(earlier)
        return self._speeds.get(name, 0.0)
