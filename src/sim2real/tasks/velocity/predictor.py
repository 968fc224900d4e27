"""Predicts a wheeled robot's motion from its commands, so that control need not wait for sensors.

As in a Smith predictor, the estimate of each axis integrates the accelerations that were commanded,
and so is ahead of the sensors by the loop's delay. The *innovation* is what they show, less what
was predicted for that earlier time. It corrects the estimate, and adapts a model of the disturbance
by normalised least mean squares.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.robots.wheeled.steady import moving_mass
from sim2real.tasks.speed_loop import SpeedLoop


class Tuning(NamedTuple):
    correction: float  # the share of an innovation that the estimate takes in, in one delay
    band: float  # the largest that adapts the disturbance, as a share of the axis's top speed


TUNING = {"forward": Tuning(0.7, 0.2), "turn": Tuning(0.55, 0.15)}
SHOWN = ("innovation", "mean_innovation", "disturbance")  # to a policy, as AXIS.NAME
ADAPTATION = 0.45  # the share of a disturbance that is learnt in one delay and one lag
MEAN_OVER = 0.5  # s
MOST_GRIP = 0.85  # the share of it that is used to change speed
SLIP = 1.5  # times what `traction` gives, as a tyre slips more than in proportion to its force
REGRESSORS = 2  # of each disturbance
LEAST_EXCITATION = 0.02  # keeps the adaptation slow while the regressors are near 0


@dataclass(frozen=True)
class Predictor:
    """The inner loop of a wheeled robot's `velocity` policy."""

    loop: SpeedLoop

    def estimate(self, belief: Belief) -> Signals:
        """The motion, once the commands that are on their way have acted. Call it once a tick."""
        for axis, sensed in self.loop.sense(belief).items():
            self._learn(belief, axis, sensed - self._expected(belief, axis))
        return {axis: belief.memory[f"{axis}.estimate"] for axis in TUNING}

    def commands(
        self, belief: Belief, aim: Signals, shift: Signals, tops: Mapping[str, float]
    ) -> Signals:
        """Those that bring the estimate to the aim as soon as the robot can.

        Args:
            belief: The controller's.
            aim: `forward` (m/s) and `turn` (rad/s).
            shift: The policy's correction to the aim.
            tops: The most that is asked on each axis.
        """
        memory, rate = belief.memory, belief.settings.rate
        before = {axis: memory[f"{axis}.estimate"] for axis in aim}
        is_resting = self.loop.is_resting(belief, aim, {a: before[a] - shift[a] for a in aim})
        speed = before["forward"] / tops["forward"]
        regressors = {
            # An error in the dead zone or the friction, and one in the gain.
            "forward": (np.clip(10 * aim["forward"] / tops["forward"], -0.5, 0.5), speed),
            # A trim or unequal sides, and an error in the gain.
            "turn": (speed, aim["turn"] / tops["turn"]),
        }
        push = {}  # the accelerations to ask of the motors and the steering
        for axis, values in regressors.items():
            disturbance = (
                memory[f"{axis}.weight0"] * values[0] + memory[f"{axis}.weight1"] * values[1]
            )
            wanted = (aim[axis] + shift[axis] - before[axis]) * rate
            push[axis] = self._possible(belief, axis, wanted, disturbance)
            change = np.where(is_resting, 0.0, (push[axis] + disturbance) / rate)
            memory.push(f"{axis}.changes", change, len(self._unseen(belief, axis)))
            memory[f"{axis}.estimate"] = before[axis] + change
            memory[f"{axis}.disturbance"] = disturbance
            for n, each in enumerate(values):
                memory[f"{axis}.regressor{n}"] = np.where(is_resting, 0.0, each)
        after = memory["forward.estimate"]
        sent = self.loop.feed_forward(
            belief,
            speed=(before["forward"] + after) / 2,
            turn=before["turn"] + self._lag(belief, "turn") * push["turn"],
            acceleration=push["forward"],
            rolling=self.loop.rolling(belief, after, aim["forward"]),
        )
        return {name: np.where(is_resting, 0.0, values) for name, values in sent.items()}

    def _expected(self, belief: Belief, axis: str) -> Array:
        """What the sensor should now show."""
        memory, unseen = belief.memory, self._unseen(belief, axis)
        changes = memory.recent(f"{axis}.changes", len(unseen))
        expected = memory[f"{axis}.estimate"] - changes @ unseen
        if axis == "turn" or self.loop.sensors(belief)[axis] == "tracker":
            return expected
        # An encoder turns with its tyre, which slips as it pulls.
        acceleration = belief.settings.rate * (changes @ -np.diff(unseen, prepend=1))
        slip = SLIP * acceleration / (GRAVITY * belief.params["traction"])
        return expected + np.abs(expected) * slip

    def _learn(self, belief: Belief, axis: str, innovation: Array) -> None:
        memory, tuning, tick = belief.memory, TUNING[axis], 1 / belief.settings.rate
        delay, lag = self.loop.delay(axis, belief), self._lag(belief, axis)
        span, mean = self.loop.response(axis, belief.params)[1], memory[f"{axis}.mean_innovation"]
        memory[f"{axis}.innovation"] = innovation
        memory[f"{axis}.mean_innovation"] = mean + tick / MEAN_OVER * (innovation - mean)
        correction = tuning.correction / delay
        memory[f"{axis}.estimate"] = memory[f"{axis}.estimate"] + tick * correction * innovation

        regressors = [memory[f"{axis}.regressor{n}"] for n in range(REGRESSORS)]
        step = ADAPTATION * tick / (delay + min(lag, 3 * delay)) * (correction + 1 / lag)
        step = step * np.clip(innovation, -tuning.band * span, tuning.band * span)
        step = step / (LEAST_EXCITATION + sum(each * each for each in regressors))
        for n, each in enumerate(regressors):
            weight = memory[f"{axis}.weight{n}"] + step * each
            memory[f"{axis}.weight{n}"] = np.clip(weight, -2 * span / lag, 2 * span / lag)

    def _possible(self, belief: Belief, axis: str, wanted: Array, disturbance: Array) -> Array:
        """The push that comes nearest to a `wanted` acceleration, within the commands' limits."""
        params, now = belief.params, belief.memory[f"{axis}.estimate"]
        can, lag = self.loop.robot.limits(params), self._lag(belief, axis)
        if axis == "forward":
            wanted = np.clip(wanted, -MOST_GRIP * can.grip, MOST_GRIP * can.grip)
            mass = moving_mass(self.loop.robot.kind, params)
            lag = can.speed * mass / params["stall_force"]  # at full duty
            low, high = -can.reverse_speed - now, can.speed - now
        else:
            most = can.yaw_rate + 0 * now
            if self.loop.is_steered:  # `curvature` is that of the weaker lock
                most = 1.15 * can.curvature * np.abs(belief.memory["forward.estimate"])
            low, high = -most - now, most - now
        return np.clip(wanted - disturbance, low / lag, high / lag)

    def _lag(self, belief: Belief, axis: str) -> float:
        return max(self.loop.response(axis, belief.params)[0], 1 / belief.settings.rate)

    def _unseen(self, belief: Belief, axis: str) -> Array:
        """How much of each recent tick's change, newest first, the sensor has yet to show."""
        ticks = self.loop.delay(axis, belief) * belief.settings.rate
        return np.clip((ticks - np.arange(math.ceil(ticks) + 2)) / 2, 0, 1)
