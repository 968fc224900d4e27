"""Reads a robot's identity from its model."""

import math
from pathlib import Path

import mujoco
import numpy as np

from sim2real.core.identity import JointIdentity
from sim2real.rig.mjcf import read_spec

KINDS = ("free", "ball", "slide", "hinge")  # in the order of mjtJoint
MESH = 1  # the group of the spheres that stand in for meshes


def identity_of(path: Path) -> dict[str, JointIdentity] | None:
    """An entry for each joint of the driven trees, so none for a loose object or a door.

    None for a model that is not whole until its rig's `build` has added to it.
    """
    try:
        model = _without_meshes(read_spec(path)).compile()
    except ValueError:
        return None
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    drives = _drives(model, data)
    trees = model.dof_treeid[model.jnt_dofadr]
    driven = trees[list(drives) or slice(1)]
    parents = {j: _parent(model, j) for j in np.flatnonzero(np.isin(trees, driven)).tolist()}
    names = {j: _name(model, j) for j in parents}
    roots = [data.xanchor[j] for j, parent in parents.items() if parent is None]
    joints = {}
    for joint, parent in parents.items():
        origin = np.mean(roots, axis=0) if parent is None else data.xanchor[parent]
        drive, gear = drives.get(joint, (None, 0))
        joints[names[joint]] = JointIdentity(
            kind=KINDS[model.jnt_type[joint]],
            parent=None if parent is None else names[parent],
            offset=np.round(data.xanchor[joint] - origin, 4) + 0.0,  # never -0.0
            axis=np.round(data.xaxis[joint], 3) + 0.0,
            reach=None if joint in parents.values() else _reach(model, data, joint),
            drive=drive,
            gear=float(f"{gear:.4g}"),
        )
    return joints


def _without_meshes(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """They are slow to read, and every process of a rig comes here."""
    for geom in spec.geoms:
        geom.group = MESH if geom.meshname else 0
        if geom.meshname:
            geom.meshname, geom.type, geom.size = "", mujoco.mjtGeom.mjGEOM_SPHERE, [0.01, 0, 0]
    for mesh in spec.meshes:
        spec.delete(mesh)
    spec.compiler.discardvisual = False
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-6
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT.value
    return spec


def _name(model: mujoco.MjModel, joint: int) -> str:
    """A free joint seldom has a name, and the one that it is given depends on the scene."""
    is_free = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE
    return (is_free and model.body(model.jnt_bodyid[joint]).name) or model.joint(joint).name


def _parent(model: mujoco.MjModel, joint: int) -> int | None:
    dof = model.dof_parentid[model.jnt_dofadr[joint]]
    return int(model.dof_jntid[dof]) if dof >= 0 else None


def _reach(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> float | None:
    on_link = model.body_weldid[model.geom_bodyid] == model.jnt_bodyid[joint]
    if not on_link.any() or (model.geom_group[on_link] == MESH).any():
        return None
    distances = np.linalg.norm(data.geom_xpos[on_link] - data.xanchor[joint], axis=1)
    return round(float(np.max(distances + model.geom_rbound[on_link])), 4)


def _drives(model: mujoco.MjModel, data: mujoco.MjData) -> dict[int, tuple[str, float]]:
    """For each joint that actuators move, directly or not: their laws, and their total gear."""
    laws: dict[int, set[str]] = {}
    gears = np.zeros(model.nv)
    for actuator, row in enumerate(model.actuator_outadr):
        start = data.moment_rowadr[row]
        for entry in range(start, start + data.moment_rownnz[row]):
            dof, sign = data.moment_colind[entry], np.sign(model.actuator_gainprm[actuator, 0])
            laws.setdefault(int(model.dof_jntid[dof]), set()).add(_law(model, actuator))
            gears[dof] += sign * data.actuator_moment[entry]
    return {j: (" and ".join(sorted(laws[j])), gears[model.jnt_dofadr[j]]) for j in laws}


def _law(model: mujoco.MjModel, actuator: int) -> str:
    gain = model.actuator_gainprm[actuator, 0]
    stiffness, damping = -model.actuator_biasprm[actuator, 1:3]
    if (kind := mujoco.mjtGain(model.actuator_gaintype[actuator])) != mujoco.mjtGain.mjGAIN_FIXED:
        return str(kind.name).removeprefix("mjGAIN_").lower()
    if model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE:
        return "force"
    if stiffness:
        integrates = model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_INTEGRATOR
        return "velocity" if integrates else "position"
    return "velocity" if math.isclose(abs(gain), damping, rel_tol=1e-4) else "force"
