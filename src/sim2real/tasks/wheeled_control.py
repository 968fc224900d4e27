"""The classical control of a wheeled robot's speed and turn rate: feed-forward, and PI on top.

It is the baseline of `velocity`, and the inner loop of `path`. Their policies add to its output.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.robots.wheeled.kinds import POSE, WHEELS
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.robots.wheeled.steady import Limits, commands_for

# Factors on the gains that follow from the params. A params file's `baseline` may change them.
GAINS = {
    "speed_p": 1.55,
    "speed_i": 0.6,
    "turn_p": 2.8,
    "turn_i": 1.0,
    "speed_windup": 0.035,  # the largest error that is integrated, as a share of the top speed
    "turn_windup": 0.2,  # and of the top yaw rate
    "look_ahead": 1.7,  # of pure pursuit at rest, in corridors
    "look_ahead_time": 1.6,  # and what it gains with speed, in steering delays
    "cornering": 0.62,  # the share of the grip that the speed profile uses in corners
    "accelerating": 0.6,  # and of the most acceleration, after them
    "braking": 0.3,  # and before them
    "braking_lead": 1.0,  # how early it brakes, in delays
    "pursuit_turn_p": 0.5,  # in place of `turn_p` and `turn_i`, under pure pursuit
    "pursuit_turn_i": 1.0,
}
SLOW = {"forward": 0.08, "turn": 0.3}  # m/s and rad/s, below which friction can end a stop
SATURATED = 0.97  # of a command
ROLLING = 0.2  # m/s: a steered robot that is slower than this steers as if it were this fast
# A robot whose parameter is at the low end of its range must still manage what is asked.
WEAK_WHEN_LOW = ("top_speed", "grip", "front_grip", "steering_limit", "spin_ratio", "reverse")


def gains_of(params: Params) -> dict[str, Any]:
    if fault := unknown_name(params.baseline, GAINS, "gain"):
        raise UserError(f"the params' baseline: {fault}")
    return GAINS | params.baseline


@dataclass(frozen=True)
class _Worked:
    """What follows from one set of params."""

    params: Params
    limits: Limits
    gains: dict[str, Any]


class SpeedLoop:
    """Turns a motion to aim for into commands.

    Args:
        robot: Whose sensors it uses.
        has_pose: Whether the readings hold a pose, even if the robot has none on board.
    """

    def __init__(self, robot: WheeledRobot, has_pose: bool = False) -> None:
        self.robot, self.is_steered = robot, robot.kind == "ackermann"
        has = set(robot.on_board)
        choices = {"encoders": set(WHEELS) <= has, "tracker": has_pose or set(POSE) <= has}
        either = next((sensor for sensor, is_there in choices.items() if is_there), None)
        sensors = {
            "forward": "speed" if "speed" in has else either,
            "turn": "gyro" if "yaw_rate" in has else either,
        }
        self._sensors = {axis: sensor for axis, sensor in sensors.items() if sensor}
        self._worked: _Worked | None = None

    @property
    def size(self) -> float:
        """The larger of the wheelbase and the track that the rig was made with, in m."""
        own = reference(self.robot.folder / "params.yaml")
        return max(own["wheelbase"], own["track"])

    def limits(self, params: Params) -> Limits:
        """What even a weak robot among the params' ranges can do."""
        return self._for(params).limits

    def gains(self, params: Params) -> dict[str, Any]:
        return self._for(params).gains

    def delay(self, axis: str, belief: Belief) -> float:
        """Seconds from a command until the sensors begin to show it."""
        params, tick = belief.params, 1 / belief.settings.rate
        delay = params["delay"] + tick / 2
        if sensor := self._sensors.get(axis):
            delay += params[f"{sensor}.lag"] + params[f"{sensor}.period"] / 2
            delay += _smoothing(belief) if sensor == "tracker" else 0
        return delay + params["steering_lag" if self.is_steered and axis == "turn" else "motor_lag"]

    def sense(self, belief: Belief) -> Signals:
        """`forward` and `turn`, where some sensor shows them. Call it once a tick."""
        params, readings, found = belief.params, belief.readings, {}
        for axis, sensor in self._sensors.items():
            if sensor == "speed":
                found[axis] = readings["speed"] / params["speed.scale"]
            elif sensor == "gyro":
                found[axis] = (readings["yaw_rate"] - params["gyro.bias"]) / params["gyro.scale"]
            elif sensor == "encoders":
                found[axis] = self._from_wheels(belief)[axis]
        if "tracker" in self._sensors.values():
            found = self._from_poses(belief) | found
        for axis, values in found.items():
            belief.memory[f"sensed.{axis}"] = values
        return found

    def observe(self, belief: Belief) -> Signals:
        """What a policy must see of this loop: its integrals, and its last commands."""
        integrals = {
            f"{axis}.integral": belief.memory[f"{axis}.integral"] for axis in self._sensors
        }
        return integrals | {f"sent.{name}": values for name, values in belief.requested.items()}

    def mirror(self, same: tuple[str, ...], negated: tuple[str, ...]) -> Mirror:
        """Of what `observe` gives, with a task's own names."""
        same, negated = (*same, "forward.integral"), (*negated, "turn.integral")
        if self.is_steered:
            return Mirror((*same, "sent.throttle"), (*negated, "sent.steering"))
        return Mirror(same, negated, {"sent.left": "sent.right"})

    def rolling(self, belief: Belief, aim: Array) -> Array:
        """The speed to steer for. Near rest it has the sign of the aim, and not of the noise."""
        speed = belief.memory["sensed.forward"] if "forward" in self._sensors else aim
        least = min(ROLLING, self.limits(belief.params).speed / 4)
        return np.where(np.abs(speed) > least, speed, np.where(aim < 0, -least, least))

    def commands(
        self, belief: Belief, aim: Signals, extra: Signals, turn_gains: str = "turn"
    ) -> Signals:
        """Call it once a tick, after `sense`.

        Args:
            belief: The controller's.
            aim: `forward` (m/s) and `turn` (rad/s). If both are 0, the motors go off once the
                robot is nearly at rest.
            extra: Added to the PI's outputs, which are an acceleration (m/s²) and a yaw rate.
            turn_gains: How the names of the gains for turning begin.
        """
        params, memory, limits = belief.params, belief.memory, self.limits(belief.params)
        is_resting = self._is_resting(belief, aim)
        push = dict(extra)
        for axis in self._sensors:
            named = "speed" if axis == "forward" else turn_gains
            push[axis] = push[axis] + self._feedback(belief, axis, aim[axis], named)
            memory[f"{axis}.integral"] = np.where(is_resting, 0.0, memory[f"{axis}.integral"])
        speed, turn = aim["forward"], aim["turn"] + push["turn"]
        acceleration = np.clip(push["forward"], -2 * limits.grip, 2 * limits.grip)
        commands = commands_for(self.robot.kind, speed, turn, params, acceleration)
        if self.is_steered:
            steered = self.robot.commands_for(self.rolling(belief, speed), turn, params)
            commands["steering"] = steered["steering"]
        return {name: np.where(is_resting, 0.0, values) for name, values in commands.items()}

    def _feedback(self, belief: Belief, axis: str, aim: Array, named: str) -> Array:
        """PI, with the gains of Skogestad's SIMC rule for a first-order lag behind a delay."""
        limits, gains = self.limits(belief.params), self.gains(belief.params)
        is_speed, delay = axis == "forward", self.delay(axis, belief)
        lag, span = (
            (limits.speed_lag, limits.speed) if is_speed else (limits.turn_lag, limits.yaw_rate)
        )
        gain = (1 if is_speed else lag) / (2 * delay)
        most = limits.acceleration if is_speed else limits.yaw_rate
        error, band = aim - belief.memory[f"sensed.{axis}"], gains["speed_windup" if is_speed else "turn_windup"] * span
        growth = gains[f"{named}_i"] * gain / min(lag, 8 * delay) / belief.settings.rate
        integral = belief.memory[f"{axis}.integral"]
        winds_up = self._is_saturated(belief, axis) & (error * integral > 0)
        integral = integral + growth * np.where(winds_up, 0.0, np.clip(error, -band, band))
        belief.memory[f"{axis}.integral"] = integral = np.clip(integral, -most, most)
        return gains[f"{named}_p"] * gain * error + integral

    def _is_saturated(self, belief: Belief, axis: str) -> Array:
        sent = {name: np.abs(values) > SATURATED for name, values in belief.requested.items()}
        if self.is_steered:
            return sent["throttle" if axis == "forward" else "steering"]
        return sent["left"] | sent["right"] if axis == "forward" else sent["left"] & sent["right"]

    def _is_resting(self, belief: Belief, aim: Signals) -> Array:
        """It takes a real push to wake it again, so that noise does not."""
        memory = belief.memory
        is_resting = (aim["forward"] == 0) & (aim["turn"] == 0)
        for axis in self._sensors:
            slow = SLOW[axis] * (1 + 3 * memory["resting"])
            is_resting = is_resting & (np.abs(memory[f"sensed.{axis}"]) < slow)
        memory["resting"] = is_resting
        return is_resting

    def _from_wheels(self, belief: Belief) -> Signals:
        params = belief.params
        left, right = (params["wheel_radius"] * belief.readings[name] for name in WHEELS)
        track = params["track"] * (1 if self.is_steered else params["track_factor"])
        return {"forward": (left + right) / 2, "turn": (right - left) / track}

    def _from_poses(self, belief: Belief) -> Signals:
        """The change of the pose since the last tick, smoothed."""
        memory, rate = belief.memory, belief.settings.rate
        pose = dict(zip(POSE, self.pose(belief), strict=True))
        x, y, yaw = ((pose[n] - memory[f"last.{n}"]) * memory["has_pose"] for n in POSE)
        moved = {
            "forward": x * np.cos(pose["yaw"]) + y * np.sin(pose["yaw"]),
            "turn": (yaw + math.pi) % math.tau - math.pi,
        }
        for name, values in pose.items():
            memory[f"last.{name}"] = values
        memory["has_pose"] = np.ones_like(x)
        share, smoothed = 1 / (1 + _smoothing(belief) * rate), {}
        for axis, change in moved.items():
            before = memory[f"sensed.{axis}"]
            smoothed[axis] = before + share * (change * rate - before)
        return smoothed

    def pose(self, belief: Belief) -> tuple[Array, Array, Array]:
        """The base's x, y and yaw. A lost pose stops the robot, and must not spoil the memory."""
        readings = {name: belief.readings[name] for name in POSE}
        known = {name: np.where(np.abs(v) < 1e6, v, 0.0) for name, v in readings.items()}
        return self.robot.base_pose(known, belief.params)

    def _for(self, params: Params) -> _Worked:
        if not self._worked or self._worked.params is not params:
            weak = {
                name: params.lowest[name] for name in WEAK_WHEN_LOW if name in params.parameters
            }
            usual, least = self.robot.limits(params), self.robot.limits(params.fixing(**weak))
            limits = replace(least, speed_lag=usual.speed_lag, turn_lag=usual.turn_lag)
            self._worked = _Worked(params, limits, gains_of(params))
        return self._worked


def _smoothing(belief: Belief) -> float:
    """The time constant (s) with which speeds from a tracker are smoothed."""
    return max(belief.params["tracker.period"], 1 / belief.settings.rate)


def no_correction(observation: Signals, params: Params) -> Signals:
    """The baseline of a task whose policy corrects a classical controller."""
    zeros = np.zeros(len(next(iter(observation.values()))))
    return {"forward": zeros, "turn": zeros}
