"""How a legged robot stands, worked out from its model and from what its rig.py states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array
from sim2real.robots.jointed.joints import FREE, Joint, descendants
from sim2real.robots.jointed.linkage import Linkages
from sim2real.robots.legged.shapes import Shapes, middle_of
from sim2real.robots.wheels import UP, wheels_of

Pose = Mapping[str, float]  # rad or m, by joint. Those left out are as the model has them.
DIRECTIONS = {
    sign + name: float(f"{sign}1") * axis
    for sign in "+-"
    for name, axis in zip("xyz", np.eye(3), strict=True)
}
NUDGE = 0.05  # rad by which a joint is moved, to see which feet it moves
# As fractions of the legs' length:
TOUCHING = 0.01  # what is this near a foot's lowest point is on the floor with it
ROCKING = 0.03  # by which one end of a sole may be above the other
UNEVEN = 0.05  # the most by which a standing foot may hang above the floor
SOLE = 0.15  # a foot that is on the floor over this length has a sole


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

    def point_in(self, data: mujoco.MjData) -> Array:
        """Where `point` is in the world's frame, in the state `data`."""
        foot = data.body(self.foot)
        return foot.xpos + foot.xmat.reshape(3, 3) @ self.point


def rolls(legs: Sequence[Leg]) -> bool:
    """Whether a robot on these legs drives on wheels, and so takes no steps."""
    return all(leg.wheel for leg in legs)


def balances(legs: Sequence[Leg]) -> bool:
    """Whether a robot on these legs falls unless it is balanced: two wheels, or two points."""
    return len(legs) == 2 and not all(leg.is_flat for leg in legs)


class Anatomy:
    """A legged model with its base level and facing along x. Wrong arguments are refused.

    Args:
        model: With its collision shapes. Its base is upright in its own pose.
        joints: Its hinges and slides.
        base: The body that has the free joint.
        forward: One of `DIRECTIONS`, in the base's frame.
        feet: The body at the end of each leg.

    Attributes:
        axes: Forward, left and up, as rows in the base's frame.
        chains: For each foot, the driven joints that move it and no other foot, from the hip down.
        soles: For each foot, its solid geoms.
        data: The model's state, in the pose that was last given to `hang` or `stand`.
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
        mujoco.mj_kinematics(model, self.data)
        self.shapes, self._linkages = Shapes(model, self.data), Linkages(model)
        self.base = _base_body(model, base)
        self.feet = _foot_bodies(model, self.base, feet)
        self.axes = _axes(UP @ self.data.xmat[self.base].reshape(3, 3), forward)
        self.soles = [self.shapes.carried_by(foot) for foot in self.feet]
        moved = [(joint, self._feet_moved_by(joint)) for joint in joints if joint.actuator]
        self.chains = [[joint for joint, each in moved if each == [foot]] for foot in self.feet]
        for foot, sole, chain in zip(feet, self.soles, self.chains, strict=True):
            if not sole:
                raise UserError(f"the foot {foot} has no shape that collides")
            if not chain:
                raise UserError(f"the foot {foot} has no motor that moves it and no other foot")

    def hang(self, pose: Pose) -> None:
        """Set the joints, with the base's origin at the world's."""
        model, data = self.model, self.data
        data.qpos[:] = model.qpos0
        for name, position in pose.items():
            data.joint(name).qpos = position
        data.qpos[:] = self._linkages.completed(data.qpos[None])[0]
        root = data.joint(model.body_jntadr[self.base]).qpos
        root[:3] = 0
        mujoco.mju_mat2Quat(root[3:], self.axes.ravel())
        mujoco.mj_kinematics(model, data)

    def stand(self, pose: Pose) -> Array:
        """Set the joints, with the lowest foot on the floor. Returns the whole `qpos`."""
        model, data = self.model, self.data
        self.hang(pose)
        data.joint(model.body_jntadr[self.base]).qpos[2] = -self._foot_heights().min()
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        return data.qpos.copy()

    def why_not_standing(self) -> str | None:
        """What keeps the robot from resting on all its feet and nothing else, as it now is."""
        model, heights, length = self.model, self._foot_heights(), self.leg_length()
        for joint in self.joints:
            position, (low, high) = self.data.joint(joint.name).qpos[0], joint.range or (0, 0)
            if joint.actuator and joint.range and not low - 1e-3 <= position <= high + 1e-3:
                limits = f"{low:g} to {high:g} {joint.unit}"
                return f"{joint.name} is at {position:g}, outside its range of {limits}"
        if length <= 0:
            return "its feet are above its hips"
        if heights.max() > UNEVEN * length:
            lowest, highest = (model.body(self.feet[i]).name for i in heights.argsort()[[0, -1]])
            return f"{highest} is {1000 * heights.max():.0f} mm above the floor that {lowest} is on"
        for geom in self.shapes.carried_by(self.base):
            if self.shapes.bottom([geom]) < -TOUCHING * length:
                return f"{model.body(model.geom_bodyid[geom]).name} is lower than its feet"
        return None

    def hips(self) -> Array:
        """Where each leg's first joint is, in m."""
        return np.array([self.data.joint(chain[0].name).xanchor for chain in self.chains])

    def leg_length(self) -> float:
        """The hips' mean height above the floor, in m."""
        return float(self.hips()[:, 2].mean())

    def legs(self) -> list[Leg]:
        """As they are in the pose that was last given to `stand`."""
        axles = {self.model.joint(w.joint).name: w.centre for w in wheels_of(self.model, self.data)}
        return [self._leg(*each, axles) for each in zip(self.chains, self.soles, strict=True)]

    def _leg(self, chain: list[Joint], sole: list[int], axles: Mapping[str, Array]) -> Leg:
        model, data, length = self.model, self.data, abs(self.leg_length())
        bottoms = np.array([self.shapes.bottom([geom]) for geom in sole])
        foot, floor = model.geom_bodyid[sole[bottoms.argmin()]], bottoms.min()
        wheel = chain[-1] if chain[-1].name in axles else None
        long, _, tall = np.ptp(self.shapes.balls(sole)[:, :3], axis=0)
        on_floor = np.ptp(self.shapes.patch(sole, ROCKING * length)[:, 0])
        is_flat = bool(not wheel and long > tall and on_floor > SOLE * length)
        depth = (ROCKING if is_flat else TOUCHING) * length
        centre = axles[wheel.name] if wheel else middle_of(self.shapes.patch(sole, depth))
        place = centre - data.subtree_com[self.base]
        touching = np.array(sole)[bottoms <= floor + depth]
        return Leg(
            foot=model.body(foot).name,
            joints=[each for each in chain if each is not wheel],
            wheel=wheel,
            side=1 if place[1] > 0 else -1,
            point=(centre - data.xpos[foot]) @ data.xmat[foot].reshape(3, 3),
            radius=float(centre[2] - floor),
            is_flat=is_flat,
            place=place,
            geoms=[model.geom(geom).name for geom in touching],
        )

    def _foot_heights(self) -> Array:
        return np.array([self.shapes.bottom(sole) for sole in self.soles])

    def _feet_moved_by(self, joint: Joint) -> list[int]:
        """By trying it, since a motor may act through a linkage."""
        frames = []
        for change in 0, NUDGE * joint.scale:
            self.hang({joint.name: joint.home + change})
            frames.append(np.hstack([self.data.xpos[self.feet], self.data.xmat[self.feet]]))
        moves = np.abs(frames[1] - frames[0]).max(axis=1) > 1e-5
        return np.array(self.feet)[moves].tolist()


def _base_body(model: mujoco.MjModel, base: str) -> int:
    floating = [model.body(body).name for body in model.jnt_bodyid[model.jnt_type == FREE]]
    if base not in floating:
        raise UserError(
            f"the base must be a body with a free joint ({', '.join(floating) or 'none has one'}), "
            f"not {base!r}"
        )
    return int(model.body(base).id)


def _foot_bodies(model: mujoco.MjModel, base: int, feet: Sequence[str]) -> list[int]:
    carried = {model.body(body).name: body for body in descendants(model, base)[1:]}
    if isinstance(feet, str) or not isinstance(feet, Sequence) or len(feet) < 2:
        raise UserError(f"feet must be a list of two or more bodies' names, not {feet!r}")
    if fault := unknown_name(map(str, feet), carried, "body"):
        raise UserError(f"feet: {fault}")
    return [carried[foot] for foot in feet]


def _axes(up: Array, forward: str) -> Array:
    level = [name for name, direction in DIRECTIONS.items() if abs(direction @ up) < 0.8]
    if forward not in level:
        raise UserError(
            f"forward must be a level axis of the base ({', '.join(level)}), not {forward!r}"
        )
    left = np.cross(up, DIRECTIONS[forward])
    left /= np.linalg.norm(left)
    return np.array([np.cross(left, up), left, up])
