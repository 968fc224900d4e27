"""The shapes with which a legged robot can touch the floor."""

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import descendants
from sim2real.robots.wheels import points_of

_SPHERE, _CAPSULE = mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_CAPSULE.value


class Shapes:
    """A model's geoms that can collide, by their own flags or as one of an explicit pair.

    Each is held as balls, which are rows of x, y, z and radius. A sphere is one ball and a capsule
    two. Any other shape is its corners, with no radius.

    Args:
        model: With its collision meshes.
        data: Its state, whose kinematics the caller keeps up to date.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data = model, data
        is_paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
        self.is_solid: Array = is_paired | (model.geom_contype | model.geom_conaffinity > 0)
        self._in_own_frame: dict[int, Array] = {}

    def carried_by(self, body: int) -> list[int]:
        """The solid geoms of a body, and of all bodies beyond it."""
        is_carried = np.isin(self._model.geom_bodyid, descendants(self._model, body))
        return np.flatnonzero(is_carried & self.is_solid).tolist()

    def floor(self) -> int | None:
        """The first solid plane that faces up."""
        is_plane = self._model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value
        is_level = self._data.geom_xmat[:, 8] > 1 - 1e-9
        return next(iter(np.flatnonzero(is_plane & is_level & self.is_solid).tolist()), None)

    def balls(self, geoms: list[int]) -> Array:
        """Those of the geoms, in the world's frame."""
        return np.vstack([self._balls(geom) for geom in geoms])

    def bottom(self, geoms: list[int]) -> float:
        """The height of the geoms' lowest point, in m."""
        balls = self.balls(geoms)
        return float((balls[:, 2] - balls[:, 3]).min())

    def patch(self, geoms: list[int], depth: float) -> Array:
        """The centres of the balls that reach to within `depth` (m) of that lowest point."""
        balls = self.balls(geoms)
        bottoms = balls[:, 2] - balls[:, 3]
        return balls[bottoms <= bottoms.min() + depth, :3]

    def _balls(self, geom: int) -> Array:
        model, data = self._model, self._data
        origin, rotation = data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)
        if geom not in self._in_own_frame:
            radius, half_length, _ = model.geom_size[geom]
            if model.geom_type[geom] == _SPHERE:
                own = np.array([[0, 0, 0, radius]])
            elif model.geom_type[geom] == _CAPSULE:
                own = np.array([[0, 0, end, radius] for end in (-half_length, half_length)])
            else:
                own = np.pad((points_of(model, data, geom) - origin) @ rotation, [(0, 0), (0, 1)])
            self._in_own_frame[geom] = own
        own = self._in_own_frame[geom]
        return np.column_stack([origin + own[:, :3] @ rotation.T, own[:, 3]])


def middle_of(points: Array) -> Array:
    """The centre of the box round some points, which does not depend on how dense they are."""
    return (points.min(axis=0) + points.max(axis=0)) / 2


def name_contacts(spec: mujoco.MjSpec) -> None:
    """Give every geom and contact pair a name, by which its friction can be set."""
    for body in spec.bodies:
        for index, geom in enumerate(body.geoms):
            geom.name = geom.name or f"{body.name}_geom{index}"
    for index, pair in enumerate(spec.pairs):
        pair.name = pair.name or f"pair{index}"
