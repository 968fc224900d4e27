"""How a legged robot stands, worked out from its model and from what its rig.py states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import Joint, descendants
from sim2real.robots.jointed.linkage import Linkages
from sim2real.robots.legged.feet import balls_of, bottom_of, solid_geoms
from sim2real.robots.wheeled.importing.wheels import UP, wheels_of

DIRECTIONS = {
    sign + name: float(f"{sign}1") * axis
    for sign in "+-"
    for name, axis in zip("xyz", np.eye(3), strict=True)
}
# As fractions of the legs' length:
TOUCHING = 0.01  # what is this near a foot's lowest point is on the floor with it
SOLE = 0.15  # a foot that touches the floor over this length has a sole


@dataclass(frozen=True, eq=False)
class Leg:
    """One leg, as it is when the robot stands.

    Attributes:
        foot: The body that touches the floor.
        joints: Its position-driven joints, from the hip to the foot.
        wheel: The joint on which its foot rolls, if that is a wheel.
        side: +1 on the left, −1 on the right.
        point: The centre of the foot's sphere, wheel or sole, in the foot's frame (m).
        radius: That point's height above the floor (m).
        is_flat: Whether it has a sole, and not a point.
        place: Where that point is from the robot's centre of mass: forward, left and up (m).
        geoms: The names of the foot's shapes that touch the floor.
    """

    foot: str
    joints: list[Joint]
    wheel: Joint | None
    side: int
    point: Array
    radius: float
    is_flat: bool
    place: Array
    geoms: list[str]


class Anatomy:
    """A legged model with its base level and facing along x, in poses of its joints.

    Args:
        model: With its feet's shapes, and a free joint on `base`. Its own pose is upright.
        joints: Its hinges and slides.
        base: The body that carries the legs.
        forward: One of `DIRECTIONS`, in the base's frame.
        feet: The body at the end of each leg.

    Attributes:
        axes: Forward, left and up, as rows in the base's frame.
        chains: For each foot, the joints that move it and no other foot, from the hip down.
        data: The model's state, in the pose that was last given to `stand`.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        joints: Sequence[Joint],
        base: str,
        forward: str,
        feet: Sequence[str],
    ) -> None:
        self.model, self.data, self.joints = model, mujoco.MjData(model), joints
        self.base, self.feet = model.body(base).id, [model.body(foot).id for foot in feet]
        self.shapes = [solid_geoms(model, foot) for foot in self.feet]
        self._root = int(model.jnt_qposadr[model.body_jntadr[self.base]])
        self._linkages = Linkages(model)
        mujoco.mj_kinematics(model, self.data)
        up = UP @ self.data.xmat[self.base].reshape(3, 3)
        left = np.cross(up, DIRECTIONS[forward])
        left /= np.linalg.norm(left)
        self.axes = np.array([np.cross(left, up), left, up])
        moved = [set(descendants(model, model.joint(j.name).bodyid[0])) for j in joints]
        self.chains = [
            [j for j, bodies in zip(joints, moved, strict=True) if bodies & {*self.feet} == {foot}]
            for foot in self.feet
        ]

    def stand(self, pose: Mapping[str, float]) -> Array:
        """Put the lowest foot on the floor, with the joints in `pose`. Returns the whole `qpos`."""
        model, data, root = self.model, self.data, self._root
        data.qpos[:] = model.qpos0
        for name, position in pose.items():
            data.joint(name).qpos = position
        data.qpos[:] = self._linkages.completed(data.qpos[None])[0]
        data.qpos[root : root + 3] = 0
        mujoco.mju_mat2Quat(data.qpos[root + 3 : root + 7], self.axes.ravel())
        mujoco.mj_kinematics(model, data)
        data.qpos[root + 2] = -self.foot_heights().min()
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        return data.qpos.copy()

    def foot_heights(self) -> Array:
        """Of each foot's lowest point, in m."""
        return np.array([bottom_of(self.model, self.data, geoms) for geoms in self.shapes])

    def hips(self) -> Array:
        """Where each leg's first joint is, in m."""
        return np.array([self.data.joint(chain[0].name).xanchor for chain in self.chains])

    def leg_length(self) -> float:
        """The hips' mean height above the floor, in m."""
        return float(self.hips()[:, 2].mean())

    def legs(self) -> list[Leg]:
        return [self._leg(*each) for each in zip(self.chains, self.shapes, strict=True)]

    def _leg(self, chain: list[Joint], shapes: list[int]) -> Leg:
        model, data, length = self.model, self.data, self.leg_length()
        bottoms = np.array([bottom_of(model, data, [geom]) for geom in shapes])
        foot, floor = model.geom_bodyid[shapes[bottoms.argmin()]], bottoms.min()
        balls = balls_of(model, data, shapes)
        patch = balls[balls[:, 2] - balls[:, 3] <= floor + TOUCHING * length, :3]
        centre = (patch.min(axis=0) + patch.max(axis=0)) / 2
        wheels = {model.joint(each.joint).name: each for each in wheels_of(model, data)}
        if wheel := chain[-1] if chain[-1].name in wheels else None:
            centre = wheels[wheel.name].centre
        place = centre - data.subtree_com[self.base]
        touching = np.array(shapes)[bottoms <= floor + 3 * TOUCHING * length]
        return Leg(
            foot=model.body(foot).name,
            joints=[each for each in chain if each.drive == "position" and each is not wheel],
            wheel=wheel,
            side=1 if place[1] > 0 else -1,
            point=(centre - data.xpos[foot]) @ data.xmat[foot].reshape(3, 3),
            radius=float(centre[2] - floor),
            is_flat=bool(not wheel and np.ptp(patch[:, 0]) > SOLE * length),
            place=place,
            geoms=[model.geom(geom).name for geom in touching],
        )
