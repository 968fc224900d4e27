"""What hobby actuators do that a plain MuJoCo actuator does not."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.rig.world import Part, World
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.linkage import Linkages
from sim2real.robots.jointed.sim import backlash

# The effects that MJCF cannot express.
NOT_PLAIN = ("load_friction", "dead_band", "speed_limit", *backlash.KINDS)
NO_SPEED_LIMIT = 1000.0  # rad/s


class Actuators(Part):
    """Between a joint's command and its actuator, in this order:

    - `speed_limit`: the firmware moves its target no faster than this.
    - `lag`: a first-order filter with this mean delay.
    - `dead_band`: a servo ignores this much of its error, and a motor this much of its command.
    - `load_friction`: gears that carry a load bind, so dry friction grows to
      friction + load_friction · |motor's force + gravity's and inertia's, opposed| / 2.
    - `backlash` and `outer_backlash`: play between a servo's motor and its link.

    An effect that no world has costs nothing.
    """

    joints: ClassVar[Sequence[Joint]] = ()

    def __init__(self, world: World) -> None:
        super().__init__(world)
        # Each is NaN until the first command of an episode.
        self._ramped = {joint.name: np.zeros(world.count) for joint in self.joints}
        self._filtered = {joint.name: np.zeros(world.count) for joint in self.joints}
        self._is_fresh = np.ones(world.count, bool)
        self._present: dict[str, Signals] = {}
        self._dofs = {joint.name: world.model.joint(joint.name).dofadr[0] for joint in self.joints}
        self._backlash: backlash.Backlash | None = None
        self._by_motor = world.batch.bind("qfrc_actuator")
        self._against_motor = world.batch.bind("qfrc_bias")

    def reset(self, rows: Array) -> None:
        self._is_fresh[rows] = True
        for joint in self.joints:
            self._ramped[joint.name][rows] = self._filtered[joint.name][rows] = np.nan
            self._present[joint.name] = {}
            for kind in "lag", *NOT_PLAIN:
                values = self.world.values.get(f"{joint.name}.{kind}")
                absent = NO_SPEED_LIMIT * joint.scale if kind == "speed_limit" else 0
                if values is not None and (values != absent).any():
                    self._present[joint.name][kind] = values
        is_loose = any(kind in each for each in self._present.values() for kind in backlash.KINDS)
        if is_loose and not self._backlash:
            self._backlash = backlash.Backlash(self.world, self.joints)
        if self._backlash:
            self._backlash.reset(rows)

    def place(self, rows: Array) -> None:
        """A servo with a state of its own starts out aiming at where it is."""
        world, fresh = self.world, rows[self._is_fresh[rows]]
        if self._backlash:
            self._backlash.place(rows)
        for joint in self.joints:
            if not ((actuator := joint.actuator) and actuator.has_state and actuator.stiffness):
                continue
            if actuator.is_affine or np.isfinite(actuator.max_speed):  # else it is an integral
                state = world.model.actuator(actuator.name).actadr[0]
                world.batch.act[fresh, state] = actuator.gear * world.position(joint.name)[fresh]

    @property
    def acts(self) -> bool:
        return bool(self._backlash) or any(self._present.values())

    def actuate(self, command: Signals, seconds: Array) -> None:
        for joint in self.joints:
            if joint.actuator and (effects := self._present[joint.name]):
                control = self._shaped(joint, command[joint.command], effects, seconds)
                self.world.control(joint.actuator.name)[:] = control
                if effects.keys() & {"load_friction", *backlash.KINDS}:
                    self._set_friction(joint, effects.get("load_friction", 0))
        if self._backlash:
            self._backlash.actuate(seconds)
        self._is_fresh &= seconds == 0

    def _shaped(self, joint: Joint, command: Array, effects: Signals, seconds: Array) -> Array:
        if "speed_limit" in effects:
            before, most = self._ramped[joint.name], effects["speed_limit"] * seconds
            ramped = before + np.clip(command - before, -most, most)
            command = self._ramped[joint.name] = np.where(np.isnan(before), command, ramped)
        if "lag" in effects:
            before, share = self._filtered[joint.name], seconds / (seconds + effects["lag"] + 1e-12)
            filtered = before + share * (command - before)
            command = self._filtered[joint.name] = np.where(np.isnan(before), command, filtered)
        if "dead_band" in effects:
            idle = self.world.position(joint.name) if joint.drive == "position" else 0
            command = command - np.clip(command - idle, -effects["dead_band"], effects["dead_band"])
        return command

    def _set_friction(self, joint: Joint, coefficient: Array | float) -> None:
        """The forces are those of the last physics step."""
        dof = self._dofs[joint.name]
        carried = np.abs(self._by_motor[:, dof] + self._against_motor[:, dof]) / 2
        extra = np.where(self._is_fresh, 0, coefficient * carried)
        friction = self.world.values[f"{joint.name}.friction"]
        self.world.field(f"joint/{joint.name}/frictionloss")[:] = friction + extra


class LinkedJoints(Part):
    """Puts followers where their leaders say and closes loops, or they would start with a jolt."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._linkages = Linkages(world.model)

    def place(self, rows: Array) -> None:
        linkages, batch = self._linkages, self.world.batch
        if linkages.followers or linkages.joints:
            shifts = batch.expand("qpos0")[rows] - self.world.model.qpos0  # each has its own zero
            poses = linkages.completed(batch.qpos[rows] - shifts)
            batch.qpos[rows] = poses + shifts
            batch.qvel[rows] = linkages.speeds(poses, batch.qvel[rows])
