"""A scripted gait, which a walking policy corrects. It follows from the robot's size and motors."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from sim2real.core.params import Params, cached_by_params
from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.robots.legged.anatomy import balances, rolls
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.tasks.velocity.legs.kinematics import LegKinematics, with_squares

# For legs of length L.
CADENCE = 0.33  # strides a second, in √(g/L)
STEP = 0.9  # the furthest that a foot moves while it is on the floor, in L
DUTY = 0.6  # the share of its cycle for which a foot is on the floor
KNEE_SPEED = 3.0  # rad/s that a knee needs for each stride a second
SWING_EFFORT = 0.6  # of a motor's force limit, for lifting a foot: the rest swings it forward


def swing_progress(cycle: Array) -> Array:
    """How much of its swing a foot has done, from 0 to 1."""
    return np.maximum(cycle - DUTY, 0) / (1 - DUTY)


def in_stance(cycle: Array) -> Array:
    """1 in the middle of a foot's time on the floor, and −1 in the middle of its swing."""
    return np.cos(2 * np.pi * (cycle - DUTY / 2))


@dataclass(frozen=True)
class Stride:
    """What a gait takes from the params. Arrays have an entry for each of the legs' joints.

    Attributes:
        cadence: Strides a second.
        lift: The height of a step, in m.
        gains: Of the servos, in N·m/rad.
        sags: About how far each gives way under the robot's weight, in rad.
        trailing: The time by which each trails a moving target, in s.
        delay: Their mean delay, in s.
    """

    cadence: float
    lift: float
    gains: Array
    sags: Array
    trailing: Array
    delay: float


class Gait:
    """Two groups of legs take turns: a trot on four legs, and a tripod gait on six.

    A foot is on the floor for the first part of its cycle, and then swings. A `motion` is
    by axis, as in `MobileBase`. `stepping` is 0 for standing still, and 1 for full steps.

    Attributes:
        never_rests: Whether it must step even to stay where it is, as on two points.
        places: Of the feet, ahead and to the left of the centre of mass, as leg × 2, in m.
        phases: Where each leg is in its cycle at time 0, as a fraction of it.
        stride: The `Stride` for some params.
    """

    # How far a foot may go ahead or back, aside, and up in a full step, in leg lengths.
    reach: ClassVar[tuple[float, float, float]] = STEP / 2, STEP / 4, 0.24

    def __init__(self, robot: LeggedRobot) -> None:
        self.robot, legs = robot, robot.legs
        self.joints = [joint for leg in legs for joint in leg.joints]
        self.rolls = rolls(legs)
        self.never_rests = balances(legs) and not self.rolls
        self.places = np.array([leg.place[:2] for leg in legs])
        ahead = [sum(o.side == a.side and o.place[0] > a.place[0] for o in legs) for a in legs]
        self.phases = (np.array(ahead) + [leg.side < 0 for leg in legs]) % 2 / 2
        self.stride = cached_by_params(self._stride)

    @cached_property
    def kinematics(self) -> LegKinematics:
        return LegKinematics(self.robot, np.array(self.reach) * self.robot.leg_length)

    def top_speed(self, params: Params) -> float:
        """In m/s."""
        return STEP * self.robot.leg_length * self.stride(params).cadence / DUTY

    def cycle(self, seconds: Array, params: Params) -> Array:
        """Where each leg is in its cycle, from 0 to 1, as world × leg."""
        return (seconds[:, None] * self.stride(params).cadence + self.phases) % 1

    def heights(self, cycle: Array, params: Params) -> Array:
        """Of the feet in a full step, in m."""
        return self.stride(params).lift * np.sin(np.pi * swing_progress(cycle)) ** 2

    def loads(self, cycle: Array, stepping: Array) -> Array:
        """What each leg carries, as a multiple of what it does when the robot stands."""
        return 1 + stepping[:, None] * np.clip(1.5 * in_stance(cycle), -1, 1)

    def commands(
        self, seconds: Array, motion: Signals, stepping: Array, params: Params, tick: float
    ) -> Array:
        """The servos' targets less the stance, as world × joint, in rad.

        A servo answers late, trails a moving target by damping ÷ gain seconds, and gives way by
        load ÷ gain. The targets make up for all three, by the params.
        """
        stride = self.stride(params)
        due = seconds + stride.delay + params["latency"]
        start = self._angles(due, motion, stepping, params)
        end = self._angles(due + tick, motion, stepping, params)
        loads = self.loads(self.cycle(due + tick / 2, params), stepping)
        torques = self.kinematics.own_weight + loads @ self.kinematics.carrying
        return (start + end) / 2 + stride.trailing * (end - start) / tick + torques / stride.gains

    def sway(self, cycle: Array, cadence: float) -> Array | float:
        """How far left the body must be, in m. Here there is always a foot down on each side."""
        return 0.0

    def standing(self, params: Params) -> Array:
        """The same when it stands still, for each joint."""
        torques = self.kinematics.own_weight + self.kinematics.carrying.sum(axis=0)
        return torques / self.stride(params).gains

    def _stride(self, params: Params) -> Stride:
        gains = self._per_joint("gain", params)
        damping = self._per_joint("damping", params) + self._per_joint("active_damping", params)
        return Stride(
            *self._cadence_and_lift(params),
            gains=gains,
            sags=np.array([self.robot.sag(joint, params) for joint in self.joints]),
            trailing=damping / gains + self._per_joint("lag", params),
            delay=self._per_joint("delay", params).mean(),
        )

    def _cadence_and_lift(self, params: Params) -> tuple[float, float]:
        """What suits legs of this length, or less if the motors cannot keep up with that.

        A geared servo spends its torque on its own damping and inertia. Where a swing would need
        more than it has, the steps are made slower and lower, by the same factor.
        """
        length, model = self.robot.leg_length, self.robot.model
        speeds = [min(j.max_speed, params[f"{j.name}.speed_limit"]) for j in self.joints]
        cadence = min(CADENCE * math.sqrt(GRAVITY / length), min(speeds) / KNEE_SPEED)
        lift = self.reach[2] * length
        if self.rolls:
            return cadence, lift

        # In a swing, each joint goes through one period of a sine wave.
        rise = self.kinematics.rise
        low, high = (self.kinematics.solve(np.array([0, 0, up - rise])) for up in (0, lift))
        amplitudes = np.abs(high - low) / 2
        frequency = 2 * np.pi * cadence / (1 - DUTY)  # rad/s
        links = [joint.inertia - model.joint(joint.name).armature[0] for joint in self.joints]
        inertial = (links + self._per_joint("armature", params)) * frequency**2
        viscous = self._per_joint("damping", params) * frequency
        limits = self._per_joint("force_limit", params)

        def excess(factor: float) -> float:
            torques = factor * amplitudes * np.hypot(factor * viscous, factor**2 * inertial)
            return float((torques / limits).max()) - SWING_EFFORT

        factor = brentq(excess, 0, 1) if excess(1) > 0 else 1
        return factor * cadence, factor * lift

    def _per_joint(self, kind: str, params: Params) -> Array:
        """One kind of parameter, such as `gain`, for each of the legs' joints."""
        entries = [params.parameters.get(f"{joint.name}.{kind}") for joint in self.joints]
        return np.array([entry.value if entry else 0.0 for entry in entries])

    def _angles(self, seconds: Array, motion: Signals, stepping: Array, params: Params) -> Array:
        cycle, cadence = self.cycle(seconds, params), self.stride(params).cadence
        # Back at a steady speed, and forward in a curve that leaves and lands at that speed.
        swing = swing_progress(cycle)
        lead = (DUTY / 2 - cycle + swing**2 * (3 - 2 * swing)) / cadence  # s
        turn, (x, y) = motion["turn"][:, None], self.places.T
        forward = lead * (motion["forward"][:, None] - turn * y)
        left = lead * (motion["left"][:, None] + turn * x)
        left = left - (stepping * self.sway(cycle, cadence))[:, None]
        up = stepping[:, None] * (self.heights(cycle, params) - self.kinematics.rise)
        return with_squares(forward, left, up) @ self.kinematics.inverse
