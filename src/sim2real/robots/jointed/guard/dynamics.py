"""A jointed robot's equations of motion in numpy alone, for a controller that has no MuJoCo.

Vectors are Featherstone's spatial ones: three angular entries, then three linear. Each link's
frame is the world's while the model is in its own pose, and moves with the link from there.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array


class Tree(NamedTuple):
    """Each entry but `gravity` has a row for each joint. Parents come before their children.

    Attributes:
        parents: The joint that carries each joint; −1 for none.
        axes: The motion that a unit of its speed gives.
        zeros: Its position in the model's own pose.
        inertias: The 6 × 6 inertia of the bodies that it moves, up to the next joints.
        compensated: The part of that inertia whose weight the model cancels.
        passive: Its armature, its damping, and its spring's stiffness and rest position.
        gravity: In m/s².
    """

    parents: Array
    axes: Array
    zeros: Array
    inertias: Array
    compensated: Array
    passive: Array
    gravity: Array


def dynamics(tree: Tree, pose: Array, speed: Array) -> tuple[Array, Array]:
    """M and f in M · acceleration = f + the motors' torques, for one robot."""
    armature, damping, stiffness, rest = tree.passive.T
    mass, force = np.diag(armature), -damping * speed - stiffness * (pose - rest)
    # The last row of each, at −1, is the world's. Gravity counts as the world speeding upwards.
    jacobians = np.zeros((len(pose) + 1, 6, len(pose)))
    accelerations, ups = np.zeros((2, len(pose) + 1, 6))
    ups[-1, 3:] = -tree.gravity
    for joint, parent in enumerate(tree.parents):
        axis, angle = tree.axes[joint], pose[joint] - tree.zeros[joint]
        turn = _crossing(axis)
        sine = np.sin(angle) if axis[:3].any() else angle
        from_parent = np.eye(6) - sine * turn + (1 - np.cos(angle)) * turn @ turn
        jacobians[joint] = from_parent @ jacobians[parent]
        jacobians[joint, :, joint] = axis
        jacobian, inertia = jacobians[joint], tree.inertias[joint]
        velocity = jacobian @ speed
        accelerations[joint] = from_parent @ accelerations[parent] - turn @ velocity * speed[joint]
        ups[joint] = from_parent @ ups[parent]
        wrench = inertia @ accelerations[joint] - _crossing(velocity).T @ inertia @ velocity
        mass += jacobian.T @ inertia @ jacobian
        force -= jacobian.T @ (wrench + (inertia - tree.compensated[joint]) @ ups[joint])
    return mass, force


def _crossing(motion: Array) -> Array:
    """The matrix that gives the cross product of `motion` with another motion."""
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = matrix[3:, 3:] = _skew(motion[:3])
    matrix[3:, :3] = _skew(motion[3:])
    return matrix


def _skew(v: Array) -> Array:
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])


def tree_of(model: mujoco.MjModel, joints: list[str]) -> Tree:
    """For these hinges and slides, in the model's order. Any others count as fixed."""
    has_fluid = model.opt.density or model.opt.viscosity
    if has_fluid or model.tendon_stiffness.any() or model.tendon_damping.any():
        raise UserError(
            "a torque-driven robot's guard needs MuJoCo if the model has a fluid, or tendons with "
            "springs or dampers. Remove those, or write RealRobot(..., keeps_clear=False)"
        )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    ids = [model.joint(name).id for name in joints]
    dofs = model.jnt_dofadr[ids].tolist()

    def nearest(dof: int) -> int:
        """The place in `joints` of this degree of freedom, or of the nearest that carries it."""
        while dof >= 0 and dof not in dofs:
            dof = model.dof_parentid[dof]
        return dofs.index(dof) if dof >= 0 else -1

    inertias, compensated = np.zeros((2, len(ids) + 1, 6, 6))
    for body, weld in enumerate(model.body_weldid):
        joint = nearest(model.body_dofadr[weld] + model.body_dofnum[weld] - 1)
        mass, frame = model.body_mass[body], data.ximat[body].reshape(3, 3)
        arm, own = _skew(data.xipos[body]), frame * model.body_inertia[body] @ frame.T
        inertia = np.block([[own - mass * arm @ arm, mass * arm], [-mass * arm, mass * np.eye(3)]])
        inertias[joint] += inertia
        compensated[joint] += model.body_gravcomp[body] * inertia

    axes, slides = data.xaxis[ids], model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_SLIDE.value
    turning = np.hstack([axes, np.cross(data.xanchor[ids], axes)])
    places = model.jnt_qposadr[ids]
    springs = model.jnt_stiffness[ids], model.qpos_spring[places]
    return Tree(
        parents=np.array([nearest(model.dof_parentid[dof]) for dof in dofs]),
        axes=np.where(slides[:, None], np.hstack([0 * axes, axes]), turning),
        zeros=model.qpos0[places],
        inertias=inertias[:-1],
        compensated=compensated[:-1],
        passive=np.column_stack([model.dof_armature[dofs], model.dof_damping[dofs], *springs]),
        gravity=model.opt.gravity.copy(),
    )
