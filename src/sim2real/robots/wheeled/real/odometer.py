"""Where a wheeled robot is, from whichever sensors it has, before anything has been fitted."""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Sample, gather
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.wheeled.kinds import POSE, WHEELS

WINDOW = 0.15  # s over which speeds are taken
HELD = 0.6  # s for which a robot whose readings stand still is taken to drive on


class Fix(NamedTuple):
    """A pose. The robot starts at 0."""

    time: float  # s
    place: complex  # m
    heading: float  # rad


def distances_and_turns(totals: Sample, track: float) -> tuple[Sample, Sample]:
    """How far the robot has driven (m) and turned (rad), by each sensor. The best comes first.

    Args:
        totals: As `Odometer.totals`.
        track: The distance (m) between the wheels.
    """
    distances = {name: totals[name] for name in ["speed"] if name in totals}
    turns = {name: totals[name] for name in ["yaw", "yaw_rate"] if name in totals}
    if set(WHEELS) <= totals.keys():
        left, right = (totals[name] for name in WHEELS)
        distances["the wheels"], turns["the wheels"] = (left + right) / 2, (right - left) / track
    return distances, turns


class Odometer:
    """It uses a tracker's pose if there is one, and otherwise dead reckoning.

    Args:
        params: The robot's. The largest wheel that they allow is assumed.
        at_rest: Raw readings of the robot as it stands still.

    Attributes:
        has_pose: Whether it uses a tracker.
        totals: The integral of each speed reading (a wheel's in m), and the change of `yaw`.
        track: The distance (m) between the wheels, as their speeds show it.
        fix: The pose at the newest reading that differed from the one before.
        noise: How far the place (m) and the heading (rad) wandered while at rest.
    """

    def __init__(self, params: Params, at_rest: Sequence[Sample]) -> None:
        readings, self._last = gather(at_rest), at_rest[-1]
        known = {name for name, values in readings.items() if np.isfinite(values).all()}
        self.has_pose = set(POSE) <= known
        self._rates = [name for name in ("speed", "yaw_rate", *WHEELS) if name in known]
        self._bias = {"yaw_rate": float(np.mean(readings["yaw_rate"]))}
        self._scales = dict.fromkeys(WHEELS, params.parameters["wheel_radius"].range[1])
        widening = params["track_factor"] if "track_factor" in params.parameters else 1
        self.track = params["track"] * widening
        self.totals = dict.fromkeys([*self._rates, *["yaw"] * self.has_pose], 0.0)
        if not (self.has_pose or all(distances_and_turns(self.totals, self.track))):
            raise UserError(
                "to stay inside its space, the robot must sense how far it drives and turns: give "
                "its driver odometry, its wheels' joints or a pose"
            )
        self._origin = complex(self._last["x"], self._last["y"])
        self._forward = 0j  # the way that the robot drives, as seen from the tracked marker
        self.fix = Fix(at_rest[0][BOARD_TIME], 0j, 0.0)
        self.time, self._last = self.fix.time, at_rest[0]
        self.stands_still()
        wandering = [self.update(each, 0) for each in at_rest[1:]]
        _, places, headings = zip(*wandering, strict=True)
        self.noise = 2 * float(np.std(places)), 2 * float(np.std(headings))

    def is_lost(self, reading: Sample) -> bool:
        return not all(math.isfinite(reading[n]) for n in (*self._rates, *POSE * self.has_pose))

    def update(self, reading: Sample, direction: float) -> Fix:
        """Take in a raw reading, with the way that the robot was last driven: 1, −1 or 0."""
        last, self._last, self.time = self._last, reading, reading[BOARD_TIME]
        seconds = reading[BOARD_TIME] - last[BOARD_TIME]
        changes = {
            name: (reading[name] - self._bias.get(name, 0)) * self._scales.get(name, 1) * seconds
            for name in self._rates
        }
        if self.has_pose:
            changes["yaw"] = reading["yaw"] - last["yaw"]
        self.totals = {name: total + changes[name] for name, total in self.totals.items()}
        distances, turns = distances_and_turns(changes, self.track)
        _, place, heading = self.fix
        turn = next(iter(turns.values()))
        if self.has_pose:
            step = complex(reading["x"], reading["y"]) - self._origin - place
            self._forward += direction * step * cmath.exp(-1j * heading)
        else:
            step = next(iter(distances.values())) * cmath.exp(1j * (heading + turn / 2))
        if abs(step) + abs(turn) > 1e-9:
            self.fix = Fix(self.time, place + step, heading + turn)
            self._fixes.append(self.fix)
        return self.fix

    def stands_still(self) -> None:
        """Speeds are taken afresh from here."""
        self.fix = self.fix._replace(time=self.time)
        self._fixes = deque([self.fix], maxlen=1000)

    @property
    def direction(self) -> float:
        """The angle (rad) along which it drives forward. A marker may be mounted any way round."""
        return self.fix.heading + cmath.phase(self._forward)

    @property
    def motion(self) -> tuple[complex, float]:
        """Its velocity (m/s) and its yaw rate (rad/s)."""
        new, fixes = self.fix, self._fixes
        old = next((each for each in reversed(fixes) if each.time < new.time - WINDOW), fixes[0])
        if old.time == new.time or self.time > new.time + HELD:
            return 0j, 0.0
        seconds = new.time - old.time
        return (new.place - old.place) / seconds, (new.heading - old.heading) / seconds

    @property
    def now(self) -> Fix:
        """Carried on from `fix`, in case a sensor is slow or has just frozen."""
        (velocity, yaw_rate), (then, place, heading) = self.motion, self.fix
        late = self.time - then
        return Fix(self.time, place + velocity * late, heading + yaw_rate * late)
