"""Finds the legs in a model by their shape and place, as their names may be anything."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.signals import Array
from sim2real.rig.mjcf import compiled
from sim2real.robots.jointed.importing.conversion import is_urdf
from sim2real.robots.jointed.joints import FREE, HINGE, SLIDE, descendants, loose_objects
from sim2real.robots.legged.anatomy import DIRECTIONS, SOLE, TOUCHING, UNEVEN, Pose
from sim2real.robots.legged.shapes import Shapes, middle_of
from sim2real.robots.wheels import UP, UPRIGHT, wheels_of

FEWEST_JOINTS = 4  # of a robot on two legs
# As fractions of a limb's reach:
LOW = 0.25  # a limb that ends this near the lowest one is a leg too
SHORTEST = 0.6  # unless it is shorter than this, as a jaw is
LEVER = 0.1  # a joint whose axis passes nearer to a foot only turns it
HANGS = 0.5  # a limb that ends this far below its first joint points down
ALIKE, UNLIKE = 0.03, 0.3  # distances from a mirror image: of a symmetric robot, and of any
LONGER = 1.3  # times as far as along x, by which hips must be spread along y for that to be ahead
LEFT = re.compile(r"left|(?<![a-z])(l|[fhbm]l|l[fhbm])(?![a-z])", re.IGNORECASE)


class _NoLegs(Exception):
    """The message says why a model is not taken as a legged robot's."""


class Limbs(NamedTuple):
    """What was found.

    Attributes:
        base, forward, feet: As `LeggedRobot` takes them.
        keyframes: The maker's poses, by their names.
    """

    base: str
    forward: str
    feet: list[str]
    keyframes: dict[str, Pose]


@dataclass(frozen=True, eq=False)
class _Limb:
    """From the base to a last link. Places are in the world's frame, and lengths in m.

    Attributes:
        joints: The indices of all joints on the way.
        centre: Of the last link's shapes.
        patch: The points with which it would touch a floor.
        reach: From its first joint, by way of the others, to its far end.
    """

    body: int
    joints: list[int]
    hip: Array
    centre: Array
    patch: Array
    bottom: float
    reach: float

    @property
    def hangs(self) -> bool:
        return bool(self.hip[2] - self.bottom > HANGS * self.reach)


def find_limbs(spec: mujoco.MjSpec, origin: Path, is_certain: bool) -> Limbs | None:
    """None if the model is of no robot that stands on legs.

    An MJCF must have a free joint. A URDF cannot, so its shape must show that it is no arm.

    Args:
        spec: The model, in which every moving link has a mass.
        origin: Its file.
        is_certain: Whether the owner says that it walks. If no legs are found, that is an error.
    """
    spec = spec.copy()
    spec.compiler.fusestatic = False  # which would make a URDF's base a part of the world
    data = mujoco.MjData(model := compiled(spec, origin))
    mujoco.mj_kinematics(model, data)
    floats = np.sum(model.jnt_type == FREE) > len(loose_objects(model))
    has_thrusters = mujoco.mjtTrn.mjTRN_SITE.value in model.actuator_trntype
    if not is_certain and (has_thrusters or not (floats or is_urdf(origin))):
        return None
    try:
        base, shapes = _base_of(model), Shapes(model, data)
        forward, legs = _facing(model, data, base, _lowest_limbs(model, data, shapes, base))
        _check_joints(model, data, legs)
    except _NoLegs as why:
        if is_certain:
            raise UserError(
                f"the task velocity needs a robot on wheels or legs, and {origin} is not taken as "
                f"one: {why}"
            ) from None
        if floats and model.njnt > FEWEST_JOINTS:
            notify(f"it is not taken as a legged robot: {why}")
        return None
    if not (floats or is_certain or _could_stand(model, data, shapes, base, legs)):
        notify("its limbs are taken as arms on a fixed base. If they are legs, add --task velocity")
        return None
    joints = [model.joint(j) for j in np.flatnonzero(np.isin(model.jnt_type, (HINGE, SLIDE)))]
    keyframes: dict[str, Pose] = {
        model.key(index).name or str(index): {j.name: qpos[j.qposadr[0]] for j in joints}
        for index, qpos in enumerate(model.key_qpos)
    }
    feet = [model.body(leg.body).name for leg in legs]
    return Limbs(model.body(base).name, forward, feet, keyframes)


def _base_of(model: mujoco.MjModel) -> int:
    roots = set(model.body_rootid[model.jnt_bodyid[np.isin(model.jnt_type, (HINGE, SLIDE))]])
    if len(roots) != 1:
        raise _NoLegs(f"it has {len(roots)} jointed robots, and a rig needs one")
    base = int(roots.pop())
    if set(model.jnt_type[model.jnt_bodyid == base]) - {FREE}:
        raise _NoLegs(f"{model.body(base).name} is held by joints, where a free joint is needed")
    return base


def _lowest_limbs(
    model: mujoco.MjModel, data: mujoco.MjData, shapes: Shapes, base: int
) -> list[_Limb]:
    links = set(model.body_weldid[model.geom_bodyid[shapes.carried_by(base)]].tolist()) - {0}
    ends = [link for link in sorted(links) if links & {*descendants(model, link)} == {link}]
    limbs = [_limb(model, data, shapes, end) for end in ends if len(_path(model, end)) > 1]
    if not limbs:
        raise _NoLegs(
            "no limb of two or more joints has a shape that collides. If its contacts are in "
            "a scene file, give that"
        )
    lowest = min(limbs, key=lambda limb: limb.bottom)
    kept: list[_Limb] = []
    for limb in sorted(limbs, key=lambda limb: limb.bottom):
        is_low = limb.bottom < lowest.bottom + LOW * lowest.reach
        # The two halves of a five-bar linkage, or two toes, end at one foot.
        gaps = [np.linalg.norm(middle_of(limb.patch) - middle_of(each.patch)) for each in kept]
        is_new = min(gaps, default=np.inf) > LEVER * limb.reach
        if is_low and is_new and limb.reach > SHORTEST * lowest.reach:
            kept.append(limb)
    return sorted(kept, key=lambda limb: limb.body)


def _limb(model: mujoco.MjModel, data: mujoco.MjData, shapes: Shapes, end: int) -> _Limb:
    joints, geoms = _path(model, end), shapes.carried_by(end)
    balls, anchors = shapes.balls(geoms), data.xanchor[joints]
    last = (np.linalg.norm(balls[:, :3] - anchors[-1], axis=1) + balls[:, 3]).max()
    reach = float(np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum() + last)
    patch, bottom = shapes.patch(geoms, TOUCHING * reach), shapes.bottom(geoms)
    limb = _Limb(end, joints, anchors[0], middle_of(balls[:, :3]), patch, bottom, reach)
    parent = int(model.body_weldid[model.body_parentid[end]])
    heel = np.flatnonzero(shapes.is_solid & (model.body_weldid[model.geom_bodyid] == parent))
    may_be_toe = len(joints) > 3 and limb.hangs and len(heel)
    is_toe = may_be_toe and shapes.bottom(heel.tolist()) < bottom + TOUCHING * reach
    return _limb(model, data, shapes, parent) if is_toe else limb


def _path(model: mujoco.MjModel, body: int) -> list[int]:
    own = np.flatnonzero((model.jnt_bodyid == body) & (model.jnt_type != FREE)).tolist()
    return [*_path(model, model.body_parentid[body]), *own] if body else []


def _facing(
    model: mujoco.MjModel, data: mujoco.MjData, base: int, limbs: list[_Limb]
) -> tuple[str, list[_Limb]]:
    """The base's axis that has the limbs in pairs to its left and right, and those limbs.

    Where several have, the names say which side is the left, or else it is along the robot's
    length, and nearest to the world's x or y.
    """
    places = np.array([[limb.hip, limb.centre] for limb in limbs])
    places = (places - middle_of(places[:, 1])) / max(limb.reach for limb in limbs)
    names = [" ".join(model.joint(joint).name for joint in limb.joints) for limb in limbs]
    is_called_left = np.array([bool(LEFT.search(each)) for each in names])
    choices = []
    for name, axis in DIRECTIONS.items():
        ahead = data.xmat[base].reshape(3, 3) @ axis
        if abs(ahead[2]) > 0.7:
            continue
        left = np.cross(UP, ahead) / np.linalg.norm(ahead[:2])
        across = places @ left
        images = places - 2 * across[..., None] * left
        is_leg = np.abs(across[:, 1]) > ALIKE  # a tail is in the middle
        gaps = np.linalg.norm(images[:, None] - places, axis=3).max(axis=2).min(axis=1)
        if is_leg.any() and not np.sign(across[is_leg, 1]).sum() and gaps.max() < UNLIKE:
            is_as_named = is_called_left.any() and (across[is_called_left, 1] > 0).all()
            length = np.ptp(places[:, 0] @ ahead) * (LONGER if abs(ahead[0]) > 0.7 else 1)
            rank = (
                gaps.max() < ALIKE,
                is_as_named,
                is_leg.sum(),
                round(length, 3),
                ahead @ [2, 1, 0],
            )
            choices.append((rank, name, is_leg))
    if not choices:
        raise _NoLegs("its lowest limbs are not in pairs, left and right. Is its z axis up?")
    _, name, is_leg = max(choices, key=lambda choice: choice[0])
    return name, [limb for limb, keep in zip(limbs, is_leg, strict=True) if keep]


def _check_joints(model: mujoco.MjModel, data: mujoco.MjData, legs: list[_Limb]) -> None:
    """A leg can lift its foot, and has a second joint or a wheel with which to go along."""
    roles = {wheel.joint: wheel.role for wheel in wheels_of(model, data)}
    for leg in legs:
        own = [j for j in leg.joints if sum(j in other.joints for other in legs) == 1]
        motions = np.cross(data.xaxis[own], leg.centre - data.xanchor[own])
        is_slide = model.jnt_type[own] == SLIDE
        moves = is_slide | (np.linalg.norm(motions, axis=1) > LEVER * leg.reach)
        lifts = moves & (is_slide | (np.abs(data.xaxis[own, 2]) < UPRIGHT))
        role = roles.get(leg.joints[-1])
        if not lifts.any() or (role != "foot" if role else moves.sum() < 2):
            raise _NoLegs(
                f"{model.body(leg.body).name} lacks a joint to lift it, or one to move it along"
            )


def _could_stand(
    model: mujoco.MjModel, data: mujoco.MjData, shapes: Shapes, base: int, legs: list[_Limb]
) -> bool:
    """Arms and fingers come in pairs too, but could not carry what they are fixed to."""
    floor, reach = min(leg.bottom for leg in legs), max(leg.reach for leg in legs)
    below = floor - shapes.bottom(shapes.carried_by(base))
    if len(legs) == 2:
        wheels = {wheel.body for wheel in wheels_of(model, data)}
        return below < UNEVEN * reach and all(
            leg.hangs and (leg.body in wheels or np.ptp(leg.patch, axis=0).max() > SOLE * reach)
            for leg in legs
        )
    mujoco.mj_comPos(model, data)
    feet = np.array([leg.centre - data.subtree_com[base] for leg in legs])[:, :2]
    return bool(below < LOW * reach and feet.min(axis=0).max() < 0 < feet.max(axis=0).min())
