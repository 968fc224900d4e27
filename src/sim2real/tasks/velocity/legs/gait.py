"""A scripted gait, which a walking policy corrects. All of it follows from the robot's size."""

import math
from functools import cached_property

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.robots.legged.anatomy import balances
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.tasks.velocity.legs.kinematics import LegKinematics, with_squares

# For legs of length L.
CADENCE = 0.33  # strides a second, in √(g/L)
STEP = 0.9  # the furthest that a foot moves while it is on the floor, in L
LIFT, BIPED_LIFT = 0.24, 0.14  # of a foot, in L
DUTY = 0.6  # the share of its cycle for which a foot is on the floor
KNEE_SPEED = 3.0  # rad/s that a knee needs for each stride a second


def swing_progress(cycle: Array) -> Array:
    """How much of its swing a foot has done, from 0 to 1."""
    return np.maximum(cycle - DUTY, 0) / (1 - DUTY)


class Gait:
    """Two groups of legs take turns: a trot on four legs, a tripod gait on six, a walk on two.

    A foot is on the floor for the first part of its cycle, and then swings. A `motion` is
    by axis, as in `MobileBase`. `stepping` is 0 for standing still, and 1 for full steps.

    Attributes:
        lift: The height of a step, in m.
        never_rests: Whether it must step even to stay where it is, as on two points.
        phases: Where each leg is in its cycle at time 0, as a fraction of it.
    """

    def __init__(self, robot: LeggedRobot) -> None:
        self.robot, legs = robot, robot.legs
        self.joints = [joint for leg in legs for joint in leg.joints]
        self.lift = (LIFT if len(legs) > 2 else BIPED_LIFT) * robot.leg_length
        self.never_rests = balances(legs) and not any(leg.wheel for leg in legs)
        self._places = np.array([leg.place for leg in legs])
        ahead = [sum(o.side == a.side and o.place[0] > a.place[0] for o in legs) for a in legs]
        self.phases = (np.array(ahead) + [leg.side < 0 for leg in legs]) % 2 / 2

    @cached_property
    def kinematics(self) -> LegKinematics:
        reach = np.array([STEP / 2, STEP / 4, LIFT]) * self.robot.leg_length
        return LegKinematics(self.robot, reach)

    def cadence(self, params: Params) -> float:
        """Strides a second: what suits legs of this length, or fewer if the motors are slow."""
        speeds = [min(j.max_speed, params[f"{j.name}.speed_limit"]) for j in self.joints]
        return min(CADENCE * math.sqrt(GRAVITY / self.robot.leg_length), min(speeds) / KNEE_SPEED)

    def top_speed(self, params: Params) -> float:
        """In m/s."""
        return STEP * self.robot.leg_length * self.cadence(params) / DUTY

    def cycle(self, seconds: Array, params: Params) -> Array:
        """Where each leg is in its cycle, from 0 to 1, as world × leg."""
        return (seconds[:, None] * self.cadence(params) + self.phases) % 1

    def heights(self, cycle: Array) -> Array:
        """Of the feet in a full step, in m."""
        return self.lift * np.sin(np.pi * swing_progress(cycle)) ** 2

    def loads(self, cycle: Array, stepping: Array) -> Array:
        """What each leg carries, as a multiple of what it does when the robot stands."""
        in_stance = np.cos(2 * np.pi * (cycle - DUTY / 2))
        return 1 + stepping[:, None] * np.clip(1.5 * in_stance, -1, 1)

    def commands(
        self, seconds: Array, motion: Signals, stepping: Array, params: Params, tick: float
    ) -> Array:
        """The servos' targets less the stance, as world × joint, in rad.

        A servo answers late, trails a moving target by damping ÷ gain seconds, and gives way by
        load ÷ gain. The targets make up for all three, by the params.
        """
        gains, delays = self.per_joint("gain", params), self.per_joint("delay", params)
        damping = self.per_joint("damping", params) + self.per_joint("active_damping", params)
        trailing = damping / gains + self.per_joint("lag", params)
        due = seconds + delays.mean() + params["latency"]
        start = self._angles(due, motion, stepping, params)
        end = self._angles(due + tick, motion, stepping, params)
        loads = self.loads(self.cycle(due + tick / 2, params), stepping)
        torques = self.kinematics.own_weight + loads @ self.kinematics.carrying
        return (start + end) / 2 + trailing * (end - start) / tick + torques / gains

    def standing(self, params: Params) -> Array:
        """The same when it stands still, for each joint."""
        torques = self.kinematics.own_weight + self.kinematics.carrying.sum(axis=0)
        return torques / self.per_joint("gain", params)

    def per_joint(self, kind: str, params: Params) -> Array:
        """One kind of parameter, such as `gain`, for each of the legs' joints."""
        entries = [params.parameters.get(f"{joint.name}.{kind}") for joint in self.joints]
        return np.array([entry.value if entry else 0.0 for entry in entries])

    def _angles(self, seconds: Array, motion: Signals, stepping: Array, params: Params) -> Array:
        cycle = self.cycle(seconds, params)
        # Back at a steady speed, and forward in a curve that leaves and lands at that speed.
        swing = swing_progress(cycle)
        lead = (DUTY / 2 - cycle + swing**2 * (3 - 2 * swing)) / self.cadence(params)  # s
        turn, (x, y, _) = motion["turn"][:, None], self._places.T
        forward = lead * (motion["forward"][:, None] - turn * y)
        left = lead * (motion["left"][:, None] + turn * x)
        up = stepping[:, None] * self.heights(cycle)
        return with_squares(forward, left, up) @ self.kinematics.inverse
