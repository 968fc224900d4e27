"""How a simulated legged robot truly moves, and what that earns."""

import math

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.rig.world import Part, World
from sim2real.tasks.mobile_base import GOALS
from sim2real.tasks.velocity.legs.gait import Gait

SMOOTHING = 0.45  # of a stride: the time over which a speed is averaged, as it swings in each step
STILL = 0.01  # m/s or rad/s: a robot that is asked for less stands still
FALLEN_TILT, FALLEN_DROP = math.radians(45), 0.5  # the drop is in leg lengths
NEAR_THE_LIMIT, AT_THE_LIMIT = 0.8, 0.99  # of a motor's force limit
PUSH_EVERY = 3.0  # s, on average
PUSH, BIPED_PUSH = 0.25, 0.1  # the most that a push changes the speed, in √(g·L)


class Locomotion(Part):
    """Measures the base and the feet after each tick, and now and then pushes the robot.

    The terms of the reward are in units of the leg's length L and of gravity, so that one set of
    weights suits robots of every size.

    Attributes:
        motion: By axis, averaged over about half a stride.
        heights, slips: Of each foot, as world × leg: m above the floor, and m/s along it.
    """

    gait: Gait

    def __init__(self, world: World) -> None:
        super().__init__(world)
        robot, model, batch = self.gait.robot, world.model, world.batch
        self._robot, self._length = robot, robot.leg_length
        self._speed = math.sqrt(GRAVITY * self._length)
        free = model.joint(robot.free_joint)
        self._pose = batch.qpos[:, free.qposadr[0] :][:, :7]
        self._velocity = batch.qvel[:, free.dofadr[0] :][:, :6]
        self._standing_height = robot.standing_qpos[free.qposadr[0] + 2]
        self._base, self._feet = free.bodyid[0], [model.body(leg.foot).id for leg in robot.legs]
        self._positions, self._rotations = batch.bind("xpos"), batch.bind("xmat")
        self._forces = batch.bind("qfrc_actuator")
        self._motors = [joint for leg in robot.legs for joint in (*leg.joints, leg.wheel) if joint]
        self._dofs = [model.joint(joint.name).dofadr[0] for joint in self._motors]
        self._leg_dofs = [model.joint(joint.name).dofadr[0] for joint in self.gait.joints]
        self._points = np.array([leg.point for leg in robot.legs])
        self._radii = np.array([leg.radius for leg in robot.legs])

        feet = world.count, len(robot.legs)
        self.motion = {axis: np.zeros(world.count) for axis in GOALS}
        self.heights, self.slips, self._peaks, self._lifted, self._cycle = np.zeros((5, *feet))
        self._touching, self._planted = np.zeros((2, *feet), bool)
        self._lowest, self._lowest_in_foot = np.zeros((2, *feet, 3))
        self._limits, self._loads = np.ones((2, world.count, len(self._motors)))
        self._up, self._now = np.zeros((2, world.count, 3))

    def reset(self, rows: Array) -> None:
        feet = self.heights, self.slips, self._peaks, self._lifted, self._cycle, self._touching
        for values in *self.motion.values(), *feet, self._up, self._now:
            values[rows] = 0
        limits = [self.world.values[f"{joint.name}.force_limit"][rows] for joint in self._motors]
        self._limits[rows] = np.transpose(limits)

    def update(self, seconds: Array) -> None:
        self._measure_base(seconds)
        self._measure_feet(seconds)
        self._loads = np.abs(self._forces[:, self._dofs]) / self._limits
        if self.world.randomised and self.world.scenario.judged:
            self._push(seconds)

    def _measure_base(self, seconds: Array) -> None:
        rotation = self._rotations[:, self._base].reshape(-1, 3, 3)
        ahead, self._up = rotation @ self._robot.axes[0], rotation[:, 2] @ self._robot.axes.T
        heading, (x, y) = np.arctan2(ahead[:, 1], ahead[:, 0]), self._velocity[:, :2].T
        cos, sin = np.cos(heading), np.sin(heading)
        turn = (rotation[:, 2] * self._velocity[:, 3:]).sum(axis=1)
        self._now = np.column_stack([cos * x + sin * y, cos * y - sin * x, turn])
        share = seconds / (seconds + SMOOTHING / self.gait.stride(self.world.params).cadence)
        for mean, now in zip(self.motion.values(), self._now.T, strict=True):
            mean += share * (now - mean)

    def _measure_feet(self, seconds: Array) -> None:
        """Slip is that of the bit of the foot that was lowest, so rolling does not count."""
        rotations = self._rotations[:, self._feet].reshape(self.world.count, -1, 3, 3)
        origins = self._positions[:, self._feet]
        moved = origins + np.einsum("wlij,wlj->wli", rotations, self._lowest_in_foot) - self._lowest
        self._lowest_in_foot = self._points - self._radii[:, None] * rotations[:, :, 2]
        self._lowest = origins + np.einsum("wlij,wlj->wli", rotations, self._lowest_in_foot)
        self.heights = self._lowest[..., 2] + self._radii - self.gait.kinematics.feet[:, 2]
        touching = np.column_stack([self.world.touching(leg.foot) for leg in self._robot.legs])
        self._planted, self._touching = touching & self._touching, touching
        speeds = np.hypot(moved[..., 0], moved[..., 1]) / np.maximum(seconds, 1e-9)[:, None]
        self.slips = self._planted * speeds
        cycle = self.gait.cycle(self.world.time, self.world.params)
        has_landed, self._cycle = cycle < self._cycle, cycle
        self._lifted = np.where(has_landed, self._peaks, self._lifted)
        self._peaks = np.maximum(~has_landed * self._peaks, self.heights)

    def _push(self, seconds: Array) -> None:
        rng = self.world.rng
        rows = np.flatnonzero(rng.random(len(seconds)) < seconds / PUSH_EVERY)
        most = (BIPED_PUSH if len(self._robot.legs) == 2 else PUSH) * self._speed
        self._velocity[rows, :2] += rng.uniform(-most, most, (len(rows), 2))

    @property
    def _is_stepping(self) -> Array:
        is_asked = np.any([np.abs(goal) > STILL for goal in self.world.goals.values()], axis=0)
        return is_asked & (not self.gait.rolls) | self.gait.never_rests

    @property
    def _rise(self) -> Array:
        return (self._pose[:, 2] - self._standing_height) / self._length

    def has_fallen(self) -> Array:
        return (self.tilt() > math.sin(FALLEN_TILT) ** 2) | (self._rise < -FALLEN_DROP)

    def tilt(self) -> Array:
        """The square of its sine."""
        return np.square(self._up[:, :2]).sum(axis=1)

    def crouch(self) -> Array:
        return np.square(self._rise)

    def wobble(self) -> Array:
        """Bouncing, and turning other than as it does on average."""
        turn = self._now[:, 2] - self.motion["turn"]
        rocking = np.square(self._velocity[:, 3:]).sum(axis=1) - np.square(self._now[:, 2])
        squares = np.square(self._velocity[:, 2]) + (rocking + np.square(turn)) * self._length**2
        return np.minimum(squares / self._speed**2, 0.2)

    def missteps(self) -> Array:
        """How far the feet are from the heights that the gait has for them, in steps' heights."""
        gait, params = self.gait, self.world.params
        wanted = gait.heights(gait.cycle(self.world.time, params), params)
        missed = np.abs(np.maximum(self.heights, 0) - wanted * self._is_stepping[:, None])
        return np.minimum(missed / gait.stride(params).lift, 1).mean(axis=1)

    def slip(self) -> Array:
        return self.slips.mean(axis=1) / self._speed

    def effort(self) -> Array:
        usual = self._robot.leg_load * self._length
        return np.square(self._forces[:, self._dofs] / usual).mean(axis=1)

    def overload(self) -> Array:
        return np.maximum(self._loads - NEAR_THE_LIMIT, 0).sum(axis=1)

    def fidgeting(self) -> Array:
        """The legs' motion when they have no steps to take."""
        speeds = np.abs(self.world.batch.qvel[:, self._leg_dofs]).mean(axis=1)
        return ~self._is_stepping * speeds * self._length / self._speed

    def privileged(self) -> Signals:
        """For the critic."""
        known = {f"{axis}.now": now for axis, now in zip(GOALS, self._now.T, strict=True)}
        known |= {"rise": self._rise, "rise_rate": self._velocity[:, 2].copy()}
        for leg, height, touching in zip(
            self._robot.legs, self.heights.T, self._touching.T, strict=True
        ):
            known |= {f"{leg.foot}.height": height, f"{leg.foot}.touching": touching}
        return known

    def foot_lift(self) -> Array:
        """The lowest foot's highest point in its last stride, once the robot is under way."""
        is_walking = self._is_stepping & (self.world.memory["steady_for"] > 1)
        return np.where(is_walking, self._lifted.min(axis=1), np.nan)

    def foot_slip(self) -> Array:
        planted = self._planted.sum(axis=1)
        return np.where(planted > 0, self.slips.sum(axis=1) / np.maximum(planted, 1), np.nan)

    def saturation(self) -> Array:
        """The share of the motors that are at their force limits."""
        return (self._loads > AT_THE_LIMIT).mean(axis=1)
