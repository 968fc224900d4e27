"""Drives a wheeled robot for `excite`, and keeps it inside a circle.

The params are only guesses, so it relies on what it measures. It finds the command that starts the
robot by pulses that grow, and checks their signs. Then it drives one random leg after another, and
rests between them. The power grows a little with each leg, and each rest shows how far the robot
needs to stop.
"""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.experiment import Script
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.wheeled.real.odometer import Fix, Odometer, distances_and_turns
from sim2real.robots.wheeled.real.route import Arc, Router
from sim2real.robots.wheeled.real.signs import Pulse, wrong_signs

SECONDS = 60.0  # of driving, after the pulses
LONGEST_STOP, LONGEST_LOST, LONGEST_ARC = 5.0, 3.0, 2.0  # s
STILL_FOR, STILL = 0.3, 0.004  # s, and the travel (m) in that time of a robot that stands still
NO_RESPONSE, MOST_UNANSWERED = 0.7, 4  # s without motion that end a leg, and such legs in a row
FIRST_POWER, FIRST_PULSE, LONGEST_PULSE = 0.06, 0.25, 1.2  # of a command, and in s
GROWTH = 1.3  # of the power, from one pulse or leg to the next
SMOOTHING = 0.16  # s, over which accelerations are taken
PULSE_STEERING = 0.8
SILENT = 1 / 15  # of the motion that another sensor shows
SHORTEST_STOP = 0.15  # s at the present speed, besides any ramp
SPARE = 1.25  # times the longest stop so far
ASTRAY = 1.15  # times the radius that is used, at which it gives up


@dataclass(frozen=True)
class Margins:
    share: float  # of the space, that is used
    acceleration: float  # the most, in m/s²
    most_heading: float  # as in `Router`
    first_ramp: float  # s, in which the motors' commands first rise to what starts the robot


# Dead reckoning drifts, and cannot see a wheel spin or slide.
TRACKED, RECKONED = Margins(0.85, 4.0, math.inf, 1e-3), Margins(0.65, 1.3, 0.8, 0.2)


class Pilot:
    """A *power* is the size of the strongest motor command, from 0 to 1.

    The robot's *travel* is how far its faster side rolls: the distance, plus turn × half the track.

    Args:
        resting: The command that lets the robot come to rest.
        room: How far (m) the robot's base may go from where it started.
        size: How far (m) the robot reaches from its base.
        rate: Of the readings, in Hz.
    """

    def __init__(
        self,
        params: Params,
        odometer: Odometer,
        resting: Sample,
        room: float,
        size: float,
        rate: float,
    ) -> None:
        self._params, self._odometer, self._resting = params, odometer, resting
        self._margins = margins = TRACKED if odometer.has_pose else RECKONED
        self._radius, self._side = margins.share * room, odometer.track / 2
        is_steered, lever = "steering" in resting, self._side
        if is_steered:
            lever = params["wheelbase"] / math.tan(params["steering_limit"])
        self._router = Router(is_steered, lever, self._radius, margins.most_heading)
        self._still = STILL + 2 * (odometer.noise[0] + self._side * odometer.noise[1])
        self._clear = max(size / 4, 3 * self._still)  # m of travel, which show its direction
        self._recent: deque[Fix] = deque(maxlen=1000)
        self._stops: list[tuple[float, float]] = []  # each speed, and the travel to stop from it
        self._starting_power = FIRST_POWER
        self._motors = [name for name in resting if name != "steering"]
        self._direction, self._period = 0.0, 1 / rate
        self._sent, self._slew = resting, math.inf  # the most that a motor's changes in a second

    def check(self) -> Script:
        """Raises a `UserError` unless the robot curves left and right as it is told."""
        if self._router.is_steered:
            curves = [{"throttle": 1.0, "steering": way * PULSE_STEERING} for way in (1, -1)]
        else:
            curves = [{"left": 0.0, "right": 1.0}, {"left": 1.0, "right": 0.0}]
        pulses = []
        for curve in curves:
            pulses.append((yield from self._start(Arc(curve, 0, 0))))
        if fault := wrong_signs(pulses, self._odometer.track, self._router.lever):
            raise UserError(fault)

    def tour(self) -> Script:
        """Drive legs for `SECONDS`. Call `check` first, which finds the power that moves it."""
        odometer, rng = self._odometer, self._router.rng
        power, unanswered, end = self._starting_power, 0, odometer.time + SECONDS
        self._slew = power / self._margins.first_ramp
        while odometer.time < end:
            start, leg = odometer.fix, self._router.leg(odometer.fix.place, odometer.direction)
            gentler = power * (0.7 * self._starting_power / power) ** rng.random()
            powers = rng.permutation([power, gentler])
            if unanswered:  # gently, in case it is the sensors that do not answer
                powers[:] = min(self._starting_power * GROWTH**unanswered, 1)
            furthest, aim = 0.0, start.heading
            for arc, each in zip(leg, powers.tolist(), strict=True):
                aim += arc.angle
                ending = yield from self._drive(arc, each, aim, is_last=arc is leg[-1])
                furthest = max(furthest, self._travel(start, odometer.fix))
                if ending in ("fast", "fence") or (ending == "stuck" and each == max(powers)):
                    break
            yield from self._stop(self._resting)
            unanswered = 0 if furthest > 2 * self._still else unanswered + 1
            if unanswered >= MOST_UNANSWERED:
                raise UserError("it has stopped moving: it is stuck, or a sensor has frozen")
            change = {"fast": 1 / GROWTH, "fence": 1}.get(ending, GROWTH)
            power = min(max(power * change, self._starting_power / GROWTH), 1)
            if not (unanswered or odometer.has_pose):  # the ramps must keep the tyres from slipping
                harshness = self._hardest_acceleration(start.time) / self._margins.acceleration
                slew = self._slew / min(max(harshness, 1 / GROWTH), 2)
                self._slew = max(slew, self._starting_power / LONGEST_ARC)

    def _start(self, curve: Arc) -> Generator[Sample, Sample, Pulse]:
        """Pulse ever harder until every sensor in use shows the motion. Each pulse is undone."""
        odometer, params = self._odometer, self._params
        power, seconds = max(self._starting_power / GROWTH, FIRST_POWER), FIRST_PULSE
        enough = self._clear
        while True:
            start, before = odometer.fix, odometer.totals
            lasted = yield from self._pulse(curve, power, seconds, enough)
            travel = self._travel(start, odometer.fix)
            change = {name: total - before[name] for name, total in odometer.totals.items()}
            distances, turns = distances_and_turns(change, odometer.track)
            if odometer.has_pose:
                distances = {"x and y": abs(odometer.fix.place - start.place)}
            one, other = next(iter(distances)), next(iter(turns))
            distance, turn = distances[one], turns[other]
            least, most = sorted([abs(distance), self._router.lever * abs(turn)])
            yield from self._pulse(curve, -power, lasted, enough)
            if travel >= enough and least > SILENT * most:
                self._starting_power = max(self._starting_power, power)
                return curve.at(power), change
            is_last = power == 1 and seconds == LONGEST_PULSE
            power, seconds = min(power * GROWTH, 1), min(seconds * 1.12, LONGEST_PULSE)
            unseen = (power - params["dead_zone"]) * params["top_speed"] * seconds
            enough *= GROWTH if travel >= enough else 1  # a skid may need a longer curve
            if travel >= self._clear and (is_last or enough > self._radius / 3):
                raise UserError(
                    f"on a curve it drove {distance:.2g} m by {one}, and turned {turn:.2g} rad by "
                    f"{other}, which cannot both be right. Check those sensors, their signs and "
                    "their units, and that both its sides or its steering work"
                )
            if is_last or (travel < 2 * self._still and unseen > self._radius):
                raise UserError(
                    f"its sensors show no clear motion at commands below {power:.2g}, and more "
                    "might take it out of its space unseen. Check its power and its sensors. If it "
                    "needs more to start, raise dead_zone in its params, or give it more space"
                )

    def _pulse(
        self, curve: Arc, power: float, seconds: float, enough: float
    ) -> Generator[Sample, Sample, float]:
        """Returns how long it lasted, which is less once it has travelled `enough` (m)."""
        start, self._direction = self._odometer.now, math.copysign(1, power)
        while (lasted := self._odometer.time - start.time) < seconds:
            yield from self._tick(curve.at(power))
            if self._travel(start, self._odometer.now) > enough:
                break
        yield from self._stop(curve.at(0))
        return lasted

    def _drive(
        self, arc: Arc, power: float, aim: float, is_last: bool
    ) -> Generator[Sample, Sample, str]:
        """Until it has the arc's length, or will reach the heading `aim`.

        Returns why it ended: `done`, `fence`, `fast` or `stuck`.
        """
        odometer, start, command = self._odometer, self._odometer.now, arc.at(power)
        self._direction, ramped_at = float(np.sign(arc.length)), start.time
        while odometer.time < ramped_at + LONGEST_ARC:
            yield from self._tick(command)
            if self._power < 0.99 * min(power, self._starting_power):
                ramped_at = odometer.time  # it need not have moved yet
            (_, place, heading), (velocity, yaw_rate) = odometer.now, odometer.motion
            coasting = self._time_to_stop()
            if abs(place + velocity * coasting) > max(self._radius, abs(place) + self._still):
                return "fence"
            swing = 0 if self._router.is_steered else yaw_rate * coasting
            if abs(heading + swing) > max(ASTRAY * self._margins.most_heading, abs(heading) + 0.1):
                return "fence"
            is_hard_to_stop = abs(velocity) * coasting > 0.6 * self._radius
            if is_hard_to_stop or abs(velocity * yaw_rate) > 1.5 * self._margins.acceleration:
                return "fast"
            if odometer.time > ramped_at + NO_RESPONSE and self._is_still():
                return "stuck"
            end = place + velocity * coasting * is_last
            is_far = abs(end - start.place) > arc.chord + self._clear
            if is_far or np.sign(arc.angle) * (heading + swing - aim) > 0:
                break
        return "done"

    def _stop(self, command: Sample) -> Script:
        odometer, start = self._odometer, self._odometer.now
        speed = peak = self._speed()
        while (
            odometer.time < start.time + STILL_FOR or self._sent != command or not self._is_still()
        ):
            if odometer.time > start.time + LONGEST_STOP:
                raise UserError("it does not come to rest, or a sensor says so wrongly")
            yield from self._tick(command)
            peak = max(peak, self._speed())
        if (travel := self._travel(start, odometer.fix)) > self._still:
            self._stops.append((max(speed, peak / 2, 1e-3), travel))
        odometer.stands_still()

    def _tick(self, command: Sample) -> Script:
        """The motors ramp together, so that the robot keeps to its arc."""
        odometer, changes = self._odometer, {n: command[n] - self._sent[n] for n in self._motors}
        share = self._slew * self._period / (max(map(abs, changes.values())) + 1e-9)
        ramped = {name: self._sent[name] + share * change for name, change in changes.items()}
        self._sent = command if share >= 1 else command | ramped
        reading = yield self._sent
        while odometer.is_lost(reading):
            if reading[BOARD_TIME] > odometer.time + LONGEST_LOST:
                raise UserError("its tracker or another sensor has stopped giving readings")
            self._sent = self._resting
            reading = yield self._sent
        fix = odometer.update(reading, self._direction)
        self._recent.append(fix._replace(time=odometer.time))
        if abs(fix.place) > ASTRAY * self._radius:
            raise UserError(
                f"it is {abs(fix.place):.2g} m from its start, and about to leave its space: it "
                "slides or rolls too far, or a sensor's unit or sign is wrong"
            )

    def _time_to_stop(self) -> float:
        """At its present speed. The fastest stops are scaled up as if by friction alone."""
        speed, fastest = self._speed(), max((each for each, _ in self._stops), default=0)
        times = [t / s * max(speed / s, 1) for s, t in self._stops if s > 0.6 * fastest]
        return SPARE * max([*times, SHORTEST_STOP + self._power / self._slew / 2])

    def _hardest_acceleration(self, since: float) -> float:
        """Of the faster side, in m/s²."""
        times, places, headings = map(np.array, zip(*self._recent, strict=True))
        moments = np.arange(since, times[-1], SMOOTHING)
        ahead, turning = (
            np.diff(np.interp(moments, times, each), 2) for each in (places, headings)
        )
        return float(np.max(np.abs(ahead) + self._side * np.abs(turning), initial=0)) / SMOOTHING**2

    @property
    def _power(self) -> float:
        return max(abs(self._sent[name]) for name in self._motors)

    def _speed(self) -> float:
        velocity, yaw_rate = self._odometer.motion
        return abs(velocity) + self._side * abs(yaw_rate)

    def _is_still(self) -> bool:
        now = self._recent[-1]
        old = next((f for f in reversed(self._recent) if f.time <= now.time - STILL_FOR), None)
        return old is not None and self._travel(old, now) < self._still

    def _travel(self, start: Fix, end: Fix) -> float:
        return abs(end.place - start.place) + self._side * abs(end.heading - start.heading)
