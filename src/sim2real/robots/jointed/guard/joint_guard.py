"""Limits every command to a jointed robot's motors, in training and on the real robot."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real.control.safety import Guard
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.deploy.tracing.calls import Opaque
from sim2real.rig.belief import Belief
from sim2real.rig.delays import loop_delay
from sim2real.rig.settings import Settings
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.robots.jointed.guard.clearance import Margins, keep_clear
from sim2real.robots.jointed.guard.collisions import NEAR, Collisions
from sim2real.robots.jointed.guard.guarded import GuardedRobot, not_following
from sim2real.robots.jointed.guard.torques import TOO_LARGE_FOR_A_BOARD, Torques
from sim2real.robots.jointed.joints import Joint

# In rad. The first two grow by what the joint's servo may sag.
LEAD = 0.3  # by which a servo's command may be ahead of its joint
STUCK = 0.2  # by which a joint that stands still may miss its command
PROGRESS = 0.02  # that shows that a joint is on its way
SLOWEST = 0.3  # rad/s, asked of a velocity drive, at which it must be seen to move
STRAIN = 0.9  # of its limit, at which a torque drive must. Less may only be holding a payload.
RETREAT = 0.5  # rad/s at which a motor may be turned away from what it is too near
# In s.
PATIENCE = 0.5  # for a joint to move, beside the delay
APPROACH = 0.08  # the time constant with which a servo's command nears an obstacle
COAST = 0.14  # for which a joint goes on once a command to stop has reached it


class JointGuard(Guard):
    """Each request is a step from where the joints were last sent, which is only ever shortened.

    A servo's step is the change in its command. A velocity drive's is what its speed would cover
    in a tick, and a torque drive's what the speed that its torque will give would cover. Arrays are
    world × joint. A student on a board can have all but the clearance and the torques.
    """

    def __init__(
        self, real: GuardedRobot, rig: PhysicsSpec, params: Params, settings: Settings, count: int
    ) -> None:
        self._joints = joints = real.robot.joints
        self._params, self._tick = params, 1 / settings.rate
        self._commands = {j: rig.commands[j.command] for j in joints if j.command in rig.commands}
        self._left_alone = [j.command for j in self._commands if j.name in real.uncommanded]
        is_sent = self._each(lambda j: j in self._commands and j.name not in real.uncommanded)
        drives = self._each(lambda joint: str(joint.drive))
        self._is_servo, self._is_velocity, self._is_torque = (
            is_sent & (drives == drive) for drive in ("position", "velocity", "torque")
        )
        self._is_driven = self._is_servo | self._is_velocity | self._is_torque
        self._is_watched = self._is_driven & self._each(lambda j: j.name not in real.gripper_names)
        self.reasons = [not_following(joints[n].name) for n in np.flatnonzero(self._is_watched)]

        self._scales = self._each(lambda joint: joint.scale)
        self._low, self._high = self._each(lambda j: j.limits(params, self._commands.get(j))).T
        self._weakest, self._strongest = self._each(self._range).T
        self._largest_step = self._each(lambda joint: joint.max_speed) * self._tick
        self._sag = self._each(self._sag_of)
        self._zeros = self._each(lambda joint: params[f"{joint.name}.zero"])
        self._noise = self._each(lambda joint: params[f"{joint.name}.noise"])

        delay = loop_delay(rig, params, settings.rate) + self._tick
        self._patience, response = PATIENCE + delay, 2 * delay
        self._coast = delay + np.where(self._is_torque, response, COAST)
        self._ticks = 1 + np.where(self._is_servo, APPROACH, response) / self._tick

        is_bounded = np.isfinite(np.minimum(self._high, self._largest_step))
        self._collisions = None
        if real.keeps_clear and len(real.collisions.clearances):
            self._collisions, is_bounded = real.collisions, True
            self._prepare_clearance(real.collisions, real.uncertainties(params, rig.near_table))
        self._torques = None
        if real.keeps_clear and (self._is_torque & is_bounded).any():
            self._torques = Torques(rig, params, settings, count, joints, self._is_torque, response)

    def filter(self, belief: Belief, asked: Signals, last: Signals) -> tuple[Signals, list[Array]]:
        pose, speed = self._state(belief)
        command, origin = self._stacked(asked, 0 * pose), self._stacked(last, pose)
        origin = np.where(self._is_servo, origin, pose)
        wanted = np.where(self._is_servo, command - origin, command * self._tick)
        if self._torques:
            after = self._torques.speeds_after(pose, speed, command)
            wanted = np.where(self._is_torque, after * self._tick, wanted)
        wanted = np.where(self._is_driven, wanted, 0.0)

        step = self._within_limits(wanted, origin, pose, speed)
        if self._collisions:
            step = self._cleared(belief, step, origin, pose, speed)

        change = (step - wanted) / np.where(self._is_servo, 1, self._tick)
        added = self._torques.commands_for(change) if self._torques else 0.0
        command = command + np.where(self._is_torque, added, change)
        command = np.where(self._is_servo, command, command.clip(self._weakest, self._strongest))
        allowed = {
            j.command: command[:, n] for n, j in enumerate(self._joints) if j in self._commands
        }
        allowed |= {name: last[name] for name in self._left_alone}
        stuck = self._stuck(belief, pose, command, step)
        return allowed, [stuck[:, each] for each in np.flatnonzero(self._is_watched)]

    def _state(self, belief: Belief) -> tuple[Array, Array]:
        """A joint that nothing senses is taken to be in the model's pose."""
        readings, memory, count = belief.readings, belief.memory, len(self._joints)
        unsensed = np.tile(self._zeros, (len(belief.ticks), 1))
        places = [readings.get(j.position, unsensed[:, n]) for n, j in enumerate(self._joints)]
        pose = np.column_stack(places)
        before = np.where(belief.ticks[:, None] > 0, memory.recent("guard.pose", count), pose)
        memory["guard.pose"], moved = pose, (pose - before) / self._tick
        speeds = [readings.get(joint.velocity, moved[:, n]) for n, joint in enumerate(self._joints)]
        return pose, np.column_stack(speeds)

    def _stacked(self, commands: Signals, otherwise: Array) -> Array:
        columns = [commands.get(j.command, otherwise[:, n]) for n, j in enumerate(self._joints)]
        return np.column_stack(columns)

    def _within_limits(self, step: Array, origin: Array, pose: Array, speed: Array) -> Array:
        """A command that is already too far out stays, or a sagging arm would be followed down."""
        lead, coasting = LEAD * self._scales + self._sag, pose + speed * self._coast
        down = np.maximum(self._low, pose - lead) - origin
        up = np.minimum(self._high, pose + lead) - origin
        down = np.where(self._is_servo, down, (self._low - coasting) / self._ticks)
        up = np.where(self._is_servo, up, (self._high - coasting) / self._ticks)
        return step.clip(down.clip(-self._largest_step, 0), up.clip(0, self._largest_step))

    def _cleared(
        self, belief: Belief, step: Array, origin: Array, pose: Array, speed: Array
    ) -> Array:
        assert self._collisions
        floors = belief.memory.recent("guard.floors", len(self._collisions.clearances))
        floors[belief.ticks == 0] = -np.inf
        motions = pose - self._zeros, speed * self._coast, origin - pose, step
        *known, steps = (each @ self._to_model for each in motions)
        geometry, shorten = self._collisions.geometry, Opaque(keep_clear, TOO_LARGE_FOR_A_BOARD)
        shorten(geometry, self._margins, *known, steps, floors)
        is_known = np.isfinite(sum(known)).all(axis=1, keepdims=True)
        return np.where(is_known, steps @ self._to_model.T, np.nan)

    def _stuck(self, belief: Belief, pose: Array, command: Array, step: Array) -> Array:
        """True where a joint has not moved despite its commands, or is far from its command."""
        memory, count = belief.memory, len(self._joints)
        # Each is beyond ±1 where the joint must move.
        miss = (command - pose) / (STUCK * self._scales + self._sag)
        demand = np.where(self._is_servo, miss, step / (SLOWEST * self._scales * self._tick))
        most = np.maximum(-self._weakest, self._strongest)
        is_strained = (abs(command) > STRAIN * most) & (command * step > 0) & bool(self._torques)
        is_demanded = (abs(demand) > 1) & (is_strained | ~self._is_torque)

        checkpoint = np.where(belief.ticks[:, None] > 0, memory.recent("guard.mark", count), pose)
        moved = pose - checkpoint
        progress = np.where(is_demanded, moved * np.sign(demand), abs(moved))
        has_moved = progress > PROGRESS * self._scales + 6 * self._noise
        memory["guard.mark"] = np.where(has_moved | (progress < 0), pose, checkpoint)
        waited = memory.recent("guard.wait", count) + is_demanded * self._tick
        memory["guard.wait"] = waited = np.where(has_moved, 0, waited)
        is_far = self._is_servo & (abs(command - pose) > 2 * (LEAD * self._scales + self._sag))
        return (waited > self._patience) | is_far

    def _prepare_clearance(self, collisions: Collisions, uncertainties: Array) -> None:
        names = [joint.name for joint in self._joints]
        self._to_model = np.equal.outer(names, collisions.names).astype(float)
        is_motor = self._is_velocity | self._is_torque
        self._margins = Margins(
            clearances=collisions.clearances,
            zones=np.where(collisions.is_table, np.inf, NEAR * collisions.reach),
            uncertainties=uncertainties,
            levers=collisions.levers,
            ticks=self._ticks @ self._to_model,
            retreats=is_motor * RETREAT * self._scales * self._tick @ self._to_model,
        )

    def _each(self, value_of: Callable[[Joint], Any]) -> Array:
        return np.array([value_of(joint) for joint in self._joints])

    def _range(self, joint: Joint) -> tuple[float, float]:
        return self._commands[joint].range if joint in self._commands else (-math.inf, math.inf)

    def _sag_of(self, joint: Joint) -> float:
        gain = self._params.parameters.get(f"{joint.name}.gain")
        if not (gain and joint.actuator and joint.drive == "position"):
            return 0.0
        return joint.load / abs(gain.value * joint.actuator.gear)
