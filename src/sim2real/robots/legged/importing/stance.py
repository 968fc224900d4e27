"""Finds a pose in which a legged robot stands, ready to walk."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.robots.legged.anatomy import ROCKING, Anatomy, Leg, Pose, balances, rolls
from sim2real.robots.legged.importing.foot import Foot
from sim2real.robots.legged.shapes import middle_of
from sim2real.robots.wheels import UP, UPRIGHT

STANDING = re.compile("home|stand|stance|default|nominal", re.IGNORECASE)
# The hips' height as a fraction of the most that the legs allow. Each is tried in turn.
MANY_LEGS, TWO_LEGS, TWO_WHEELS = (0.72, 0.85, 0.6, 0.95), (0.92, 0.85, 0.97), (0.98, 0.9, 0.8)
SPRAWLED, SPREAD = (0.45, 0.6, 0.3), 0.55  # of a sideways leg's reach: down, and outwards
STICKS_OUT = 0.2  # of its reach, by which such a leg's foot is out from its hip in any pose
STROKE = 0.1  # of their length, by which legs must be able to shorten and to lengthen
LYING = 0.25  # of the stretched legs' length: with its hips lower, it does not stand
CENTRAL = 0.7  # of the support, within which the centre of mass must be
NEAR = 0.02  # of the legs' length, by which it may be off an axle


class Stance(NamedTuple):
    """The position of each driven joint, and in words where that pose came from."""

    pose: dict[str, float]
    source: str


def find_stance(anatomy: Anatomy, keyframes: Mapping[str, Pose]) -> Stance:
    """A maker's keyframe that stands, or else the model's own pose, or else one with bent knees.

    Args:
        anatomy: The robot. Its pose is changed.
        keyframes: The maker's poses, by their names.
    """
    driven = [joint for joint in anatomy.joints if joint.actuator]
    poses = {
        name: {joint.name: float(keyframe[joint.name]) for joint in driven}
        for name, keyframe in keyframes.items()
    }
    if standing := [name for name in poses if not _fault(anatomy, poses[name])]:
        standing.sort(key=lambda n: (not _has_stroke(anatomy, poses[n]), not STANDING.search(n)))
        name = standing[0]
        return Stance(poses[name], f"the model's keyframe {name}")
    home = {j.name: float(np.clip(j.home, *(j.range or (j.home, j.home)))) for j in driven}
    anatomy.stand(home)
    legs = anatomy.legs()
    # Soft servos hold a straight leg best, and wheels need no stroke to get along.
    has_two_wheels = len(legs) == 2 and rolls(legs)
    if not _fault(anatomy, home) and (has_two_wheels or _has_stroke(anatomy, home)):
        return Stance(home, "the model's own pose")
    heights = TWO_WHEELS if has_two_wheels else TWO_LEGS if len(legs) == 2 else MANY_LEGS
    if is_sprawled := len(legs) > 2 and all(_is_sprawled(anatomy, home, leg) for leg in legs):
        heights = SPRAWLED
    faults = []
    for height in heights:
        pose = _bent(anatomy, home, height, is_sprawled)
        faults.append(_fault(anatomy, pose))
        if not faults[-1]:
            return Stance(pose, "found from its shape")
    raise UserError(
        f"found no pose in which the robot stands: in the likeliest, {faults[0]}. Check its "
        "joints' ranges, or give the model a <keyframe> in which it stands"
    )


def _fault(anatomy: Anatomy, pose: Pose) -> str | None:
    anatomy.stand(pose)
    if why := anatomy.why_not_standing():
        return why
    legs, length = anatomy.legs(), anatomy.leg_length()
    if length < LYING * min(Foot(anatomy, pose, leg, leg.point, None).length for leg in legs):
        return "it lies on the floor"
    anatomy.stand(pose)
    support = np.vstack([anatomy.shapes.patch(sole, ROCKING * length) for sole in anatomy.soles])
    room = CENTRAL * np.ptp(support[:, :2], axis=0) / 2 * [not balances(legs), 1]
    if (np.abs(_centre_of(legs)[:2]) > np.maximum(room, NEAR * length)).any():
        return "its centre of mass is not over its feet"
    return None


def _centre_of(legs: list[Leg]) -> Array:
    """Where the middle of the feet is from the centre of mass."""
    return middle_of(np.array([leg.place for leg in legs]))


def _has_stroke(anatomy: Anatomy, pose: Pose) -> bool:
    anatomy.stand(pose)
    legs, stroke = anatomy.legs(), STROKE * anatomy.leg_length()
    feet = [Foot(anatomy, pose, leg, leg.point, np.eye(3) if leg.is_flat else None) for leg in legs]
    return all(
        foot.reach(foot.start + change * UP).miss < stroke / 3
        for foot in feet
        for change in (stroke, -stroke)
    )


def _is_sprawled(anatomy: Anatomy, pose: Pose, leg: Leg) -> bool:
    """Whether it sticks out and swings about an upright axis, as an insect's does."""
    foot = Foot(anatomy, pose, leg, leg.point, None)
    joints = [anatomy.data.joint(joint.name) for joint in leg.joints[:2]]
    sticks_out = np.linalg.norm((foot.start - joints[0].xanchor)[:2]) > STICKS_OUT * foot.length
    return not leg.wheel and bool(sticks_out) and any(abs(j.xaxis[2]) > UPRIGHT for j in joints)


def _bent(anatomy: Anatomy, home: Pose, height: float, is_sprawled: bool) -> dict[str, float]:
    """The pose with the feet `height` of their reach below the hips, round the centre of mass."""
    anatomy.stand(home)
    legs, pose = anatomy.legs(), dict(home)
    feet = [_foot(anatomy, home, *each) for each in zip(legs, anatomy.soles, strict=True)]
    if is_sprawled:
        targets = np.array([foot.outwards(SPREAD) for foot in feet])
        depth = min(foot.length for foot in feet)
    else:
        targets = np.array([foot.under_hip() for foot in feet])
        depth = min(map(Foot.deepest, feet, targets))
    targets[:, 2] = targets[:, 2].mean() - height * depth
    # An insect's knees point up, a biped's ahead and a dog's back.
    knees = UP if is_sprawled else np.array([1.0 if len(legs) == 2 else -1.0, 0, 0])
    for foot, target in zip(feet, targets, strict=True):
        pose |= foot.bend(target, knees).pose
    for _ in range(4):  # as moving the feet also moves the centre of mass, and tips their shapes
        anatomy.stand(pose)
        targets[:, 0] -= _centre_of(anatomy.legs())[0]
        targets[:, 2] -= [anatomy.shapes.bottom(sole) for sole in anatomy.soles]
        for foot, target in zip(feet, targets, strict=True):
            pose |= foot.reach(target, pose).pose
    return {name: round(position, 3) + 0.0 for name, position in pose.items()}


def _foot(anatomy: Anatomy, home: Pose, leg: Leg, sole: list[int]) -> Foot:
    """With the point on which it will stand, which in the model's own pose may be in the air."""
    anatomy.hang(home)
    if leg.wheel:
        return Foot(anatomy, home, leg, leg.point, None)
    data, balls = anatomy.data, anatomy.shapes.balls(sole)
    centres, body = balls[:, :3], data.body(leg.foot)
    long, _, tall = np.ptp(centres, axis=0)
    if len(anatomy.feet) == 2 and len(leg.joints) > 2 and long > tall:
        point, turn = middle_of(centres), _settling(balls)
    else:
        distances = np.linalg.norm(centres - data.joint(leg.joints[-1].name).xanchor, axis=1)
        point, turn = middle_of(centres[distances >= 0.95 * distances.max()]), None
    return Foot(anatomy, home, leg, (point - body.xpos) @ body.xmat.reshape(3, 3), turn)


def _settling(balls: Array) -> Array:
    """The rotation by which a foot that is set down comes to lie on its sole."""
    offsets = balls[:, :3] - middle_of(balls[:, :3])
    offsets /= (size := np.ptp(offsets[:, 0]))

    def turn(tilt: Array) -> Array:
        return Rotation.from_rotvec([*tilt, 0]).as_matrix()

    def height(tilt: Array) -> float:
        # The second term keeps a sole that is round in one direction from rolling over.
        return (balls[:, 3] / size - offsets @ turn(tilt)[2]).max() + 0.1 * tilt @ tilt

    first_tries = {"initial_simplex": [[0, 0], [0.1, 0], [0, 0.1]]}
    return turn(minimize(height, np.zeros(2), method="Nelder-Mead", options=first_tries).x)
