"""Finds the wheels in a model by their shape and place, as their names may be anything."""

import re
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import HINGE, SLIDE, descendants

Role = Literal["fixed", "steered", "caster", "omni", "foot"]
UP = np.array([0.0, 0.0, 1.0])
LEVEL, UPRIGHT = 0.3, 0.85  # the most and the least that such an axis points up
ROUND = 0.85  # a wheel's least radius, over its greatest
ON_THE_FLOOR = 0.35  # of a wheel's radius, by which it may hang above the lowest
TRAIL = 0.15  # of its radius, by which a caster's wheel lies behind its swivel
SUSPENSION = 1.2  # rad; a joint that bends further is a leg's
OMNI = re.compile("mecanum|omni|swedish", re.IGNORECASE)


@dataclass(frozen=True)
class Wheel:
    """In the model's own pose and the world's frame.

    Attributes:
        joint, body: The indices of the joint on which it spins, and of its body.
        swivel: That of the upright joint on which it steers or swivels, if there is one.
    """

    joint: int
    body: int
    centre: Array
    axis: Array
    radius: float
    role: Role
    swivel: int | None

    @property
    def bottom(self) -> float:
        return float(self.centre[2] - self.radius)


def wheels_of(model: mujoco.MjModel, data: mujoco.MjData) -> list[Wheel]:
    """The round bodies that spin freely about level axes, and stand on one floor."""
    shapes = {}
    for joint in np.flatnonzero(model.jnt_type == HINGE).tolist():
        is_level = abs(data.xaxis[joint, 2]) < LEVEL
        if is_level and _is_endless(model, joint) and (shape := _round(model, data, joint)):
            shapes[joint] = shape
    rollers = {
        joint
        for joint in shapes
        for other in shapes
        if model.jnt_bodyid[other] in _ancestors(model, model.jnt_bodyid[joint])[1:]
    }
    shapes = {joint: shape for joint, shape in shapes.items() if joint not in rollers}
    floor = min((centre[2] - radius for centre, radius in shapes.values()), default=0)
    shapes = {j: (c, r) for j, (c, r) in shapes.items() if c[2] - r < floor + ON_THE_FLOOR * r}
    lineages = [set(_ancestors(model, model.jnt_bodyid[joint])) for joint in shapes]
    chassis = set.intersection(*lineages) if lineages else set()
    return [_wheel(model, data, joint, *shape, chassis) for joint, shape in shapes.items()]


def points_of(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Array:
    """Points all over a geom's surface, in the world's frame. A plane has none."""
    kind, size, shapes = model.geom_type[geom], model.geom_size[geom], mujoco.mjtGeom
    around, up = np.meshgrid(np.arange(32) * np.pi / 16, np.arange(-8, 9) * np.pi / 16)
    ring = np.column_stack([np.cos(around.ravel()), np.sin(around.ravel()), 0 * up.ravel()])
    ball = ring * np.cos(up).reshape(-1, 1) + UP * np.sin(up).reshape(-1, 1)
    ends = np.sign(ball) * UP * size[1]
    local = {
        shapes.mjGEOM_SPHERE.value: ball * size[0],
        shapes.mjGEOM_ELLIPSOID.value: ball * size,
        shapes.mjGEOM_CAPSULE.value: ball * size[0] + ends,
        shapes.mjGEOM_CYLINDER.value: ring * size[0] + ends,
        shapes.mjGEOM_BOX.value: np.sign(ball.round(9)) * size,
    }.get(kind, np.zeros((0, 3)))
    if kind == shapes.mjGEOM_MESH.value:
        first, count = (
            each[model.geom_dataid[geom]] for each in (model.mesh_vertadr, model.mesh_vertnum)
        )
        local = model.mesh_vert[first : first + count]
    return data.geom_xpos[geom] + local @ data.geom_xmat[geom].reshape(3, 3).T


def _round(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> tuple[Array, float] | None:
    """The centre and radius of what a joint turns, if that is round about the joint's axis."""
    geoms = np.flatnonzero(
        np.isin(model.geom_bodyid, list(descendants(model, model.jnt_bodyid[joint])))
    )
    solid = geoms[(model.geom_contype | model.geom_conaffinity)[geoms] > 0]
    if not len(geoms):
        return None
    points = np.vstack(
        [points_of(model, data, geom) for geom in (solid.tolist() or geoms.tolist())]
    )
    points, axis = points - data.xanchor[joint], data.xaxis[joint]
    ahead = np.cross(axis, UP) / np.linalg.norm(np.cross(axis, UP))
    angles = np.arange(16)[:, None] * np.pi / 8
    spokes = np.cos(angles) * ahead + np.sin(angles) * np.cross(axis, ahead)
    radii, along = (points @ spokes.T).max(axis=0), points @ axis
    if radii.min() < ROUND * radii.max():
        return None
    return data.xanchor[joint] + axis * (along.min() + along.max()) / 2, float(np.median(radii))


def _wheel(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    joint: int,
    centre: Array,
    radius: float,
    chassis: set[int],
) -> Wheel:
    """Its role follows from the joints between it and the bodies of the `chassis`."""
    body, axis = int(model.jnt_bodyid[joint]), data.xaxis[joint]
    mount = [each for each in _ancestors(model, body) if each not in chassis]
    between = [int(j) for j in np.flatnonzero(np.isin(model.jnt_bodyid, mount)) if j != joint]
    hinges = [each for each in between if model.jnt_type[each] != SLIDE]
    swivel = next((each for each in hinges if abs(data.xaxis[each, 2]) > UPRIGHT), None)
    bends = [each for each in hinges if abs(data.xaxis[each, 2]) <= UPRIGHT]
    own = list(descendants(model, body))
    meshes = model.geom_dataid[np.isin(model.geom_bodyid, own) & (model.geom_dataid >= 0)]
    names = [model.joint(joint).name, model.body(body).name, *(model.mesh(m).name for m in meshes)]

    is_ball = any(np.linalg.norm(data.xanchor[each] - centre) < radius / 2 for each in bends)
    trails = swivel is not None and _is_endless(model, swivel)
    if trails:
        trails = abs((centre - data.xanchor[swivel]) @ np.cross(axis, UP)) > TRAIL * radius
    role: Role = "fixed" if swivel is None else "steered"
    if is_ball or trails or re.search("cast[eo]r", " ".join(names), re.IGNORECASE):
        role = "caster"
    elif OMNI.search(" ".join(names)) or model.body_jntnum[own].sum() > model.body_jntnum[body] + 2:
        role = "omni"
    elif any(_is_leg_joint(model, each) for each in bends):
        role = "foot"
    return Wheel(joint, body, centre, axis, radius, role, swivel)


def _is_endless(model: mujoco.MjModel, joint: int) -> bool:
    return not model.jnt_limited[joint] or np.ptp(model.jnt_range[joint]) > 4 * np.pi


def _is_leg_joint(model: mujoco.MjModel, joint: int) -> bool:
    """As opposed to a suspension's, which has a spring or a short travel, and no motor."""
    is_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    is_short = model.jnt_limited[joint] and np.ptp(model.jnt_range[joint]) < SUSPENSION
    return joint in model.actuator_trnid[is_joints, 0] or not (
        is_short or model.jnt_stiffness[joint]
    )


def _ancestors(model: mujoco.MjModel, body: int) -> list[int]:
    """The body itself, then its parent, and so on to the world."""
    return [int(body), *_ancestors(model, model.body_parentid[body])] if body else [0]
