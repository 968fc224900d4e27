"""Play between a servo's motor and its link, with no second joint in the model.

The model's joint q is the link. The motor is at q − δ, where the gap δ stays within ± half the
play. The motor has the joint's armature J, damping d and dry friction f, and the actuator's force
τ; the link has the bodies' mass matrix M and the other forces e. With g between the gears:

    J (q̈ − δ̈) = τ − d (q̇ − δ̇) + f − g
    M q̈ = g + e

Their sum is what MuJoCo solves for a rigid joint, with J δ̈ + d δ̇ more force. So each step finds
the δ̇ at which g is 0, unless the gap closes first, and applies that force. While the gears touch
it is 0, and so the motion tends to the rigid one as the play does to 0.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.world import World
from sim2real.robots.jointed.joints import Joint

# Inside the servo's own loop, as with an encoder on its output shaft; and beyond its encoder.
KINDS = ("backlash", "outer_backlash")
DRAG = 0.02  # of the joint's damping: what grease adds between the motor and a loose link
SETTLED = 0.01  # of a joint's load, under which it starts against one side
FRICTION_RATE = 100.0  # 1/s at which dry friction stops a joint, with the usual `solref`
LOOSE = 0.01  # rad/s between motor and link, from which friction is wholly the motor's
CUSHION = 0.002  # s over which a gap closes. A hard knock would depend on when in a step it came.
SWEEPS = 4  # of projected Gauss-Seidel, which starts from the last step's answer


class Backlash:
    """For plain position servos. Arrays are world × joint."""

    def __init__(self, world: World, joints: Sequence[Joint]) -> None:
        joints = [j for j in joints if any(f"{j.name}.{kind}" in world.values for kind in KINDS)]
        self._world, self._joints = world, joints
        model, batch = world.model, world.batch
        self._dofs = np.array([model.joint(joint.name).dofadr[0] for joint in joints])
        self._addresses = model.jnt_qposadr[model.dof_jntid[self._dofs]]
        self._actuators = np.array(
            [model.actuator(j.actuator.name).id for j in joints if j.actuator]
        )
        self._controls = model.actuator_ctrladr[self._actuators]
        self._scales = np.array([joint.scale for joint in joints])
        for name in "M", "qfrc_bias", "qfrc_spring", "qfrc_actuator":
            batch.bind(name)
        shape = world.count, len(joints)
        self._play, self._outer, self._gap, self._rate = np.zeros((4, *shape))
        self._between, self._applied = np.zeros((2, *shape))  # g, and what was added to MuJoCo's
        self._is_new, self._is_placed = np.ones((2, world.count), bool)

    def reset(self, rows: Array) -> None:
        values, absent = self._world.values, np.zeros(self._world.count)
        inner, outer = (
            np.column_stack([values.get(f"{j.name}.{kind}", absent)[rows] for j in self._joints])
            for kind in KINDS
        )
        self._play[rows] = inner + outer
        self._outer[rows] = outer / np.maximum(inner + outer, 1e-12)
        self._applied[rows], self._is_new[rows] = 0, True
        self.place(rows)

    def place(self, rows: Array) -> None:
        """A reading shows no gap. It stays as it was, and the motor moves with its link."""
        self._rate[rows], self._is_placed[rows] = 0, True

    def actuate(self, seconds: Array) -> None:
        """Call it last, with each control and each joint's whole dry friction set."""
        rows = np.flatnonzero(self._play.any(axis=1) & (seconds > 0))
        if not rows.size:
            return
        self._catch_up(rows[self._is_placed[rows]])
        batch, dofs, step = self._world.batch, self._dofs, seconds[rows, None]
        own, rate = np.ix_(rows, dofs), self._rate[rows]
        armature, dry = batch.expand("dof_armature")[own], batch.expand("dof_frictionloss")[own]
        dampings, speeds = batch.expand("dof_damping")[rows], batch.qvel[rows]
        damping, speed = dampings[:, dofs], speeds[:, dofs]
        servo, servo_damping = self._servo(rows)
        # As MuJoCo's soft friction would have it, so that nothing jumps when the gears part.
        stopping = (
            (armature * FRICTION_RATE - damping) * (speed - rate) + servo - self._between[rows]
        )
        friction = -np.clip(batch.expand("dof_solimp")[..., 0][own] * stopping, -dry, dry)

        # The added force is `at_rest` + `by_rate` · the new δ̇. Damping is implicit, as in MuJoCo.
        inertial = armature / step + self._outer[rows] * servo_damping
        at_rest, by_rate = -inertial * rate, inertial + damping
        on_motor = servo + friction + at_rest
        forces = self._other_forces(rows) - dampings * speeds
        forces[:, dofs] += on_motor
        dampings[:, dofs] += servo_damping
        # The motors' inertia takes this fraction of a force on each joint.
        implicit = (step * dampings)[..., None] * np.eye(batch.model.nv)
        shares = np.linalg.inv(dense(batch.model, batch.M[rows]) + implicit)[:, dofs]
        shares *= (armature + step * dampings[:, dofs])[..., None]
        rigid = on_motor - damping * speed - np.einsum("wij,wj->wi", shares, forces)
        slopes = (np.eye(len(dofs)) - shares[..., dofs]) * by_rate[:, None]
        before, rate = rate, self._solve(rows, rigid, slopes, DRAG * damping, step)

        # MuJoCo's dry friction would act on the link, so a loose motor's is applied here.
        loose = np.minimum(np.maximum(np.abs(before), np.abs(rate)) / (LOOSE * self._scales), 1)
        applied = at_rest + by_rate * rate + loose * friction
        batch.qfrc_applied[own] += applied - self._applied[rows]
        batch.expand("dof_frictionloss")[own] = (1 - loose) * dry
        self._between[rows] = rigid + np.einsum("wij,wj->wi", slopes, rate)
        self._applied[rows], self._rate[rows] = applied, rate
        self._gap[rows] += step * rate

    def _solve(self, rows: Array, rigid: Array, slopes: Array, drag: Array, step: Array) -> Array:
        """The δ̇ for which g = rigid + slopes · δ̇ = −drag · δ̇, or else that just closes the gap."""
        half, gap, rate = self._play[rows] / 2, self._gap[rows], self._rate[rows]
        least, most = (-half - gap) / (step + CUSHION), (half - gap) / (step + CUSHION)
        slopes = slopes + np.eye(len(self._joints)) * (drag[..., None] + 1e-12)
        for each in np.tile(np.flatnonzero(half.any(axis=0)), SWEEPS):
            force = rigid[:, each] + np.einsum("wj,wj->w", slopes[:, each], rate)
            free = rate[:, each] - force / slopes[:, each, each]
            rate[:, each] = np.minimum(np.maximum(free, least[:, each]), most[:, each])
        return rate

    def _catch_up(self, rows: Array) -> None:
        """Worlds that were just placed have no forces yet. A new one's link hangs on its gears."""
        if rows.size:
            self._world.batch.forward(rows)
            new, loads = rows[self._is_new[rows]], np.array([j.load for j in self._joints])
            self._between[new] = weight = self._world.batch.qfrc_bias[np.ix_(new, self._dofs)]
            self._gap[new] = -np.clip(weight / (SETTLED * loads), -1, 1) * self._play[new] / 2
            self._is_new[rows] = self._is_placed[rows] = False

    def _servo(self, rows: Array) -> tuple[Array, Array]:
        """The force that each servo is about to give, and its damping, which a limited one loses.

        Its control is moved by the part of the gap that its encoder does not see.
        """
        batch, own, controls = self._world.batch, np.ix_(rows, self._actuators), self._controls
        gain = batch.expand("actuator_gainprm")[..., 0][own]
        offset, by_place, by_speed = (
            batch.expand("actuator_biasprm")[..., k][own] for k in range(3)
        )
        control = batch.ctrl[np.ix_(rows, controls)]
        control += self._outer[rows] * (self._gap[rows] - by_speed / gain * self._rate[rows])
        batch.ctrl[np.ix_(rows, controls)] = control
        limits = batch.expand("actuator_ctrlrange")[np.ix_(rows, controls)]
        is_limited = batch.model.actuator_ctrllimited[controls]
        control = np.where(is_limited, np.clip(control, limits[..., 0], limits[..., 1]), control)
        asked = gain * control + offset + by_place * batch.qpos[np.ix_(rows, self._addresses)]
        asked += by_speed * batch.qvel[np.ix_(rows, self._dofs)]
        limits = batch.expand("actuator_forcerange")[own]
        force = np.clip(asked, limits[..., 0], limits[..., 1])
        return force, -by_speed * (force == asked)

    def _other_forces(self, rows: Array) -> Array:
        """On every degree of freedom in the last step, without these servos'.

        Stops, contacts and linkages still act on the link, but have no say in where the gap is.
        They are stiff, so a step's delay in their forces would make the gears rattle.
        """
        batch = self._world.batch
        forces = batch.qfrc_actuator[rows]
        forces[:, self._dofs] = -self._applied[rows]
        return forces + batch.qfrc_applied[rows] + batch.qfrc_spring[rows] - batch.qfrc_bias[rows]


def dense(model: mujoco.MjModel, masses: Array) -> Array:
    """Each row of `masses`, which is MuJoCo's sparse `M`, as a whole mass matrix."""
    down, across = np.repeat(np.arange(model.nv), model.M_rownnz), model.M_colind
    matrices = np.zeros((len(masses), model.nv, model.nv))
    matrices[:, down, across] = matrices[:, across, down] = masses
    return matrices
