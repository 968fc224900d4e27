"""A model's geoms as convex shapes, each the hull of a few points, grown by a radius."""

from dataclasses import dataclass
from itertools import product

import mujoco
import numpy as np
import scipy

from sim2real.core.signals import Array

TOLERANCE = 0.001  # m by which a simplified mesh may differ from its hull
PLANET = 1e5  # m: the radius of the ball that stands in for a plane
STICK = 0.01  # m: the radius of the links of a model that has no shapes
SIDES = 24  # of the polygon that stands in for a circle
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
Kind = mujoco.mjtGeom


@dataclass(frozen=True)
class Shape:
    """`points` are in the world's frame, with the model in its own pose. Lengths are in m."""

    body: int
    points: Array
    radius: float = 0.0

    @property
    def centre(self) -> Array:
        return (self.points.min(axis=0) + self.points.max(axis=0)) / 2

    @property
    def bound(self) -> float:
        """The radius of a ball about `centre` that holds it."""
        return float(np.linalg.norm(self.points - self.centre, axis=1).max() + self.radius)


def table_at(height: float) -> Shape:
    return Shape(0, np.array([[0, 0, height - PLANET]]), PLANET)


def shapes_of(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> list[Shape]:
    shapes = []
    for geom in geoms:
        points, radius = _outline(model, geom)
        placed = data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T
        shapes.append(Shape(int(model.geom_bodyid[geom]), placed, radius))
    return shapes


def stick(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Shape:
    """A link reaches its children, and about twice as far as its centre of mass."""
    children = data.xpos[model.body_parentid == body]
    tip = children if len(children) else 2 * data.xipos[body] - data.xpos[body]
    return Shape(body, np.vstack([data.xpos[body], tip]), STICK)


def _outline(model: mujoco.MjModel, geom: int) -> tuple[Array, float]:
    """Its points, in its own frame, and its radius."""
    size, turns = model.geom_size[geom], np.arange(SIDES) * 2 * np.pi / SIDES
    outside = 1 / np.cos(np.pi / SIDES)  # so that the polygon holds the circle
    circle = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns]) * outside
    up = np.array([0.0, 0.0, 1.0])
    match Kind(model.geom_type[geom]):
        case Kind.mjGEOM_PLANE:
            return np.array([-PLANET * up]), PLANET
        case Kind.mjGEOM_SPHERE:
            return np.zeros((1, 3)), size[0]
        case Kind.mjGEOM_CAPSULE:
            return np.array([-size[1] * up, size[1] * up]), size[0]
        case Kind.mjGEOM_CYLINDER:
            return np.vstack([size[0] * circle + end * size[1] * up for end in (-1, 1)]), 0.0
        case Kind.mjGEOM_ELLIPSOID:
            ball = np.vstack([np.cos(each) * circle + np.sin(each) * up for each in turns])
            return _simplified(outside * size * ball), TOLERANCE
        case Kind.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            return _simplified(points.astype(float)), TOLERANCE
    return model.geom_aabb[geom, :3] + CORNERS * model.geom_aabb[geom, 3:], 0.0


def _simplified(points: Array) -> Array:
    """So few of them that none of the others is further than `TOLERANCE` outside their hull."""
    kept = points[(points @ np.vstack([CORNERS, np.eye(3), -np.eye(3)]).T).argmax(axis=0)]
    while True:
        faces = scipy.spatial.ConvexHull(kept, qhull_options="QJ").equations  # even if it is flat
        outside = points @ faces[:, :3].T + faces[:, 3]
        furthest = outside.argmax(axis=0)[outside.max(axis=0) > TOLERANCE]
        if not furthest.size:
            return np.unique(kept, axis=0)
        kept = np.vstack([kept, points[np.unique(furthest)]])
        points = points[outside.max(axis=1) > TOLERANCE]
