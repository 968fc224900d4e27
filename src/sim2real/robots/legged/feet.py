"""The shapes on which a legged robot stands."""

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import descendants
from sim2real.robots.wheeled.importing.wheels import points_of

_SPHERE, _CAPSULE = mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_CAPSULE.value


def name_contacts(spec: mujoco.MjSpec) -> None:
    """Give every geom and contact pair a name, by which its friction can be set."""
    for body in spec.bodies:
        for index, geom in enumerate(body.geoms):
            geom.name = geom.name or f"{body.name}_geom{index}"
    for index, pair in enumerate(spec.pairs):
        pair.name = pair.name or f"pair{index}"


def is_solid(model: mujoco.MjModel) -> Array:
    """For each geom, whether it can collide: by its own flags, or as one of an explicit pair."""
    is_paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
    return is_paired | (model.geom_contype | model.geom_conaffinity > 0)


def solid_geoms(model: mujoco.MjModel, body: int) -> list[int]:
    """Those of a body, and of all that it carries."""
    is_carried = np.isin(model.geom_bodyid, descendants(model, body))
    return np.flatnonzero(is_carried & is_solid(model)).tolist()


def balls_of(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> Array:
    """Spheres whose hull is that of the geoms, as rows of x, y, z and radius in the world's frame.

    A sphere is one row and a capsule two. Any other shape gives its corners, with no radius.
    """
    rows = []
    for geom in geoms:
        kind, (radius, half_length, _) = model.geom_type[geom], model.geom_size[geom]
        centres = data.geom_xpos[geom][None]
        if kind == _CAPSULE:
            centres = centres + np.outer([-half_length, half_length], data.geom_xmat[geom][2::3])
        elif kind != _SPHERE:
            centres, radius = points_of(model, data, geom), 0
        rows.append(np.column_stack([centres, np.full(len(centres), radius)]))
    return np.vstack(rows)


def bottom_of(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> float:
    """The height of the geoms' lowest point, in m."""
    balls = balls_of(model, data, geoms)
    return float((balls[:, 2] - balls[:, 3]).min())


def floor_of(model: mujoco.MjModel) -> int:
    """The plane that the robot stands on."""
    is_plane = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value
    return int(np.flatnonzero(is_plane & is_solid(model))[0])
