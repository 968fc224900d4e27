"""Finds the point on an arm's gripper that tasks move: its tool centre point, or tip."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import descendants

TIP = re.compile(r"tcp|tool|tip|pinch|grasp|grip|effector|attach|(\b|_)(ee|eef|end)(\b|_)", re.I)
FINGERTIP = 0.005  # m from the end of the gripper, within which its shapes' points are averaged


class Tip(NamedTuple):
    """A point at `offset` (m) in the frame of the site or body `name`."""

    name: str
    offset: Sequence[float] = (0.0, 0.0, 0.0)


def guess_tip(real: GuardedRobot) -> Tip:
    """A site or an empty body that is named like a tool's, or else the gripper's furthest end."""
    model, data = real.robot.model, real.robot.posed(real.robot.home)
    hand = _hand(real)
    on_hand = model.body_weldid == hand
    names = [model.site(each).name for each in np.flatnonzero(on_hand[model.site_bodyid])]
    is_frame = on_hand & (model.body_mass < 1e-6) & (model.body_jntnum == 0)
    names += [model.body(each).name for each in np.flatnonzero(is_frame)]
    if marked := [Tip(name) for name in names if TIP.search(name)]:
        places = np.array([located(model, data, each)[1] for each in marked])
        return marked[np.linalg.norm(places - data.xpos[hand], axis=1).argmax()]

    shapes = [each for each in real.collisions.shapes if each.body in descendants(model, hand)]
    if not shapes:
        return Tip(model.body(hand).name)
    points = np.vstack([shape.points for shape in shapes]) - data.xpos[hand]
    radii = np.concatenate([np.full(len(shape.points), shape.radius) for shape in shapes])
    outwards = points.min(axis=0) + points.max(axis=0)
    outwards /= np.linalg.norm(outwards) or 1
    points += radii[:, None] * outwards
    end = points[points @ outwards > (points @ outwards).max() - FINGERTIP].mean(axis=0)
    offset = np.round(end @ data.xmat[hand].reshape(3, 3), 4) + 0.0  # never -0.0
    return Tip(model.body(hand).name, tuple(offset.tolist()))


def located(model: mujoco.MjModel, data: mujoco.MjData, tip: Tip) -> tuple[int, Array]:
    """The body that carries the tip, and where the tip is in the world."""
    sites = [model.site(each).name for each in range(model.nsite)]
    bodies = [model.body(each).name for each in range(model.nbody)]
    if fault := unknown_name([tip.name], list(filter(None, sites + bodies)), "site or body"):
        raise UserError(f"the task's tip: {fault}")
    if not (np.shape(tip.offset) == (3,) and np.isfinite(tip.offset).all()):
        raise UserError(f"the tip's offset must be like (0, 0, 0.1), in m, not {tip.offset!r}")
    is_site = tip.name in sites
    frame = data.site(tip.name) if is_site else data.body(tip.name)
    body = model.site(tip.name).bodyid[0] if is_site else frame.id
    return int(body), frame.xpos + frame.xmat.reshape(3, 3) @ tip.offset


def _hand(real: GuardedRobot) -> int:
    """The link that carries the gripper's fingers, or else the one that most joints move."""
    model = real.robot.model

    def depth(body: int) -> int:
        return depth(model.body_parentid[body]) + int(model.body_jntnum[body]) if body else 0

    if real.gripper_names:
        finger = min((model.joint(name).bodyid[0] for name in real.gripper_names), key=depth)
        return int(model.body_weldid[model.body_parentid[finger]])
    return int(max((model.joint(joint.name).bodyid[0] for joint in real.robot.joints), key=depth))
