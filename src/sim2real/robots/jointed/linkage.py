"""Joints that a model's equalities tie to others: followers, and those in closed loops."""

import copy
import math
from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from sim2real.core.signals import Array

STRIDE = 0.15  # rad between the poses on the way to a far one, so that no elbow flips
ITERATIONS = 8  # of Newton's method, for each of them
EXACT, CLOSED = 1e-9, 1e-3  # m or rad: the gap at which it stops, and the most that is accepted
SAME = Polynomial([0, 1])
_EQUALITY = mujoco.mjtConstraint.mjCNSTR_EQUALITY.value


class Coupling(NamedTuple):
    """A follower's position is `law` of its leader's, both as the model counts them."""

    leader: str
    law: Polynomial


def actuated_joints(model: mujoco.MjModel) -> Array:
    """For each actuator, the joint that its one control drives, or else −1."""
    on_joints = mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value
    drives_one = np.isin(model.actuator_trntype, on_joints) & (model.actuator_ctrlnum == 1)
    return np.where(drives_one, model.actuator_trnid[:, 0], -1)


def couplings(model: mujoco.MjModel) -> dict[str, Coupling]:
    """By follower. A driven joint leads whichever way round its equality is written, and a leader
    never follows another."""
    laws: dict[tuple[int, int], Polynomial] = {}  # by leader and follower
    equalities = _between_joints(model)
    for each in equalities:
        first, second = model.eq_obj1id[each], model.eq_obj2id[each]
        from_zero = Polynomial([-model.joint(second).qpos0[0], 1])
        law = (Polynomial(model.eq_data[each, :5])(from_zero) + model.joint(first).qpos0[0]).trim()
        laws[second, first] = law
        if law.degree() == 1:
            laws[first, second] = inverse(law)

    driven, named_first = actuated_joints(model), model.eq_obj1id[equalities]
    found, seen = {}, set()
    for root in sorted(range(model.njnt), key=lambda j: (j not in driven, j in named_first)):
        reached = [] if root in seen else [(root, SAME)]
        seen.add(root)
        for joint, of_root in reached:  # which grows as followers are found
            for (leader, follower), law in laws.items():
                if leader == joint and follower not in seen:
                    seen.add(follower)
                    reached.append((follower, law(of_root)))
        for follower, law in reached[1:]:
            found[model.joint(follower).name] = Coupling(model.joint(root).name, law)
    return found


def inverse(linear: Polynomial) -> Polynomial:
    return Polynomial([-linear.coef[0], 1]) / linear.coef[1]


class Linkages:
    """Moves a model's followers, and closes its loops by moving their passive joints least.

    Attributes:
        followers: Each one's coupling, by its name.
        joints: The passive joints of the loops. Followers are not among them.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self.followers = model, couplings(model)
        self.joints: list[str] = []
        if model.eq_active0.sum() <= len(self.followers):
            return
        self._model = model = copy.copy(model)
        flags = mujoco.mjtDisableBit
        model.opt.disableflags |= flags.mjDSBL_CONTACT.value | flags.mjDSBL_FRICTIONLOSS.value
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        self._data = mujoco.MjData(model)
        self._names = names = np.array([model.joint(joint).name for joint in model.dof_jntid])
        follows = np.isin(names, list(self.followers))
        self._involved = self._opens_a_loop()
        self._passive = self._involved & ~np.isin(model.dof_jntid, actuated_joints(model)) | follows
        model.jnt_limited[model.dof_jntid[~self._passive]] = False  # a log may go past those
        self.joints = list(dict.fromkeys(names[self._passive & ~follows].tolist()))

    def completed(self, poses: Array) -> Array:
        """Each row of `qpos`, with followers where their leaders put them, and then closed."""
        model, poses = self._model, poses.copy()
        for name, (leader, law) in self.followers.items():
            poses[:, model.joint(name).qposadr] = law(poses[:, model.joint(leader).qposadr])
        return self.closed(poses)

    def closed(self, poses: Array) -> Array:
        """Each row of `qpos`, closed. Driven joints move only if a loop cannot reach so far."""
        if not self.joints:
            return poses
        distinct, places = np.unique(poses, axis=0, return_inverse=True)
        return np.array([*map(self._closed, distinct)])[places]

    def speeds(self, poses: Array, speeds: Array) -> Array:
        """Each row of `qvel`, with the passive joints' such that completed poses stay so."""
        speeds = speeds.copy()
        for name, (leader, law) in self.followers.items():
            own, its = self._model.joint(name), self._model.joint(leader)
            speeds[:, own.dofadr] = law.deriv()(poses[:, its.qposadr]) * speeds[:, its.dofadr]
        for row in np.flatnonzero(speeds.any(axis=1)) if self.joints else ():
            jacobian = self._equality_jacobian(poses[row])
            speeds[row] += self._correction(jacobian, jacobian @ speeds[row])
        return speeds

    def determined(self, first: Collection[str]) -> list[str]:
        """Those of `joints` that need no motor if the rest have one: `first`, then the last."""
        if not self.joints:
            return []
        jacobian = self._equality_jacobian(self._closed(self._model.qpos0))
        chosen = self._passive & ~np.isin(self._names, self.joints)

        def rank(dofs: Array) -> int:
            return int(np.linalg.matrix_rank(jacobian * dofs, tol=1e-5))

        by_preference = sorted(self.joints, key=lambda name: name in first)
        for name in reversed(by_preference):
            if rank(more := chosen | (self._names == name)) > rank(chosen):
                chosen = more
        return [name for name in self.joints if name in self._names[chosen]]

    def _closed(self, wanted: Array) -> Array:
        """A pose that is far from closed is reached in strides from the model's own."""
        model, way = self._model, np.zeros(self._model.nv)
        if self._gap(wanted) < CLOSED:
            return self._projected(wanted)
        mujoco.mj_differentiatePos(model, way, 1, model.qpos0, wanted)
        pose = self._projected(self._moved(model.qpos0, way * ~self._involved))
        strides = math.ceil(np.abs(way[self._involved]).max() / STRIDE)
        for _ in range(strides):
            further = self._projected(self._moved(pose, way * self._involved / strides))
            if self._gap(further) > CLOSED:
                break
            pose = further
        return pose

    def _projected(self, pose: Array) -> Array:
        for _ in range(ITERATIONS):
            gaps, jacobian, _ = self._constraints(pose)
            step = self._correction(jacobian, gaps)
            if np.abs(step).max() < EXACT:
                break
            pose = self._moved(pose, step / max(1, np.abs(step).max() / (3 * STRIDE)))
        return pose

    def _correction(self, jacobian: Array, gaps: Array) -> Array:
        """The least move of the passive joints for which jacobian · move = −gaps."""
        return -np.linalg.lstsq(jacobian * self._passive, gaps, rcond=1e-5)[0]

    def _constraints(self, pose: Array) -> tuple[Array, Array, Array]:
        """The gap of each equality and of each limit that is passed, their Jacobian, and which
        of them are equalities."""
        data = self._data
        data.qpos[:] = pose
        mujoco.mj_fwdPosition(self._model, data)
        jacobian = data.efc_J.reshape(data.nefc, self._model.nv)
        return data.efc_pos.copy(), jacobian.copy(), data.efc_type == _EQUALITY

    def _equality_jacobian(self, pose: Array) -> Array:
        _, jacobian, is_equality = self._constraints(pose)
        return jacobian[is_equality]

    def _gap(self, pose: Array) -> float:
        gaps, _, is_equality = self._constraints(pose)
        return float(np.linalg.norm(gaps[is_equality]))

    def _moved(self, pose: Array, move: Array) -> Array:
        pose = pose.copy()
        mujoco.mj_integratePos(self._model, pose, move, 1)
        return pose

    def _opens_a_loop(self) -> Array:
        """For each degree of freedom, whether it does so itself or through a follower."""
        model, data, followers = self._model, self._data, self.followers
        for each in _between_joints(model):
            pair = model.joint(model.eq_obj1id[each]), model.joint(model.eq_obj2id[each])
            data.eq_active[each] = not any(joint.name in followers for joint in pair)
        gaps = [self._gap(self._moved(model.qpos0, STRIDE * one)) for one in np.eye(model.nv)]
        opens = np.abs(np.subtract(gaps, self._gap(model.qpos0))) > 1e-7
        data.eq_active[:] = model.eq_active0
        for name, (leader, _) in followers.items():
            opens[model.joint(leader).dofadr] |= opens[model.joint(name).dofadr]
        return opens


def _between_joints(model: mujoco.MjModel) -> Array:
    has_two = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value) & (model.eq_obj2id >= 0)
    return np.flatnonzero(has_two & model.eq_active0)
