"""A robot's kinematics as params and policies record them, to detect a file for another robot."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from sim2real.core.errors import Notice, UserError
from sim2real.core.files import Strict
from sim2real.core.signals import Array

SLACK = 0.002  # m by which any length may be corrected
LENGTH_TOLERANCE = 0.05  # and this fraction of it
REACH_TOLERANCE = 0.15  # for a last link, whose shape is seldom drawn exactly
AXIS_TOLERANCE = 0.1  # rad
GEAR_TOLERANCE = 0.05


class JointIdentity(Strict):
    """Vectors are in the world's frame, in the model's initial pose. A fit changes none of this."""

    kind: str  # hinge, slide, ball or free
    parent: str | None = None  # the joint before it
    offset: tuple[float, float, float]  # m from that joint
    axis: tuple[float, float, float]
    reach: float | None = None  # m to the far end of a last link, unless it is a mesh
    drive: str | None = None  # what its commands set
    gear: float = 0.0


Identity = Mapping[str, JointIdentity]


class OtherRobot(Notice):
    """A file was made for a different robot. A simulation may use it; a real rig must not."""


def notify_other_robot(origin: object, why: str) -> None:
    warnings.warn(f"{origin} was made for a different robot: {why}", OtherRobot, stacklevel=2)


@contextmanager
def refusing_other_robots() -> Iterator[None]:
    """Within this, loading a file that was made for a different robot is an error."""
    try:
        with warnings.catch_warnings(action="error", category=OtherRobot):
            yield
    except OtherRobot as fault:
        raise UserError(
            f"{fault}. It must not drive this one: name this robot's own params and policy, or "
            "make them with `sim2real setup` in a new folder"
        ) from None


def difference(then: Identity | None, now: Identity | None) -> str | None:
    """The first difference between two robots, ignoring where each stands; None if alike."""
    if not (then and now):
        return None
    if then.keys() != now.keys():
        return f"its joints are {', '.join(then)}, and this one's are {', '.join(now)}"
    turn = _turn_between(then, now)
    for name, old in then.items():
        new = now[name]
        for field in "kind", "parent", "drive":
            if (was := getattr(old, field)) != (found := getattr(new, field)):
                return f"the {field} of {name} is {was or 'none'} there, and {found or 'none'} here"
        moved = np.linalg.norm(turn @ old.offset - new.offset)
        if moved > SLACK + LENGTH_TOLERANCE * np.linalg.norm(old.offset):
            return f"{name} lies {moved * 1000:.0f} mm from where it does here"
        if np.linalg.norm(turn @ old.axis - new.axis) > AXIS_TOLERANCE:
            return f"the axis of {name} points another way"
        if abs(old.gear - new.gear) > GEAR_TOLERANCE * abs(old.gear):
            return f"the gear of {name} is {old.gear:g} there, and {new.gear:g} here"
        reaches = old.reach or new.reach or 0, new.reach or old.reach or 0
        if np.ptp(reaches) > SLACK + REACH_TOLERANCE * min(reaches):
            return f"the link on {name} reaches {old.reach:g} m there, and {new.reach:g} m here"
    return None


def _turn_between(then: Identity, now: Identity) -> Array:
    """The rotation about the vertical that best aligns the links of `then` with `now`."""
    products = [complex(*then[n].offset[:2]).conjugate() * complex(*now[n].offset[:2]) for n in now]
    angle = np.angle(sum(products))
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
