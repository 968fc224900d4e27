"""Finds the legs in a model by their shape and place, as their names may be anything."""

from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.robots.jointed.joints import FREE, descendants, loose_objects
from sim2real.robots.legged.feet import bottom_of, solid_geoms


class Limbs(NamedTuple):
    """The arguments of `LeggedRobot` that have the same names."""

    base: str
    forward: str
    feet: list[str]


def find_limbs(model: mujoco.MjModel) -> Limbs | None:
    """None if the model is of no robot that stands on legs."""
    free = [j for j in np.flatnonzero(model.jnt_type == FREE) if j not in loose_objects(model)]
    if len(free) != 1:
        return None
    base = model.jnt_bodyid[free[0]]
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    bottoms = {
        body: bottom_of(model, data, geoms)
        for body in descendants(model, base)[1:]
        if model.body_jntnum[body] and (geoms := solid_geoms(model, body))
        if model.body_jntnum[descendants(model, body)[1:]].sum() == 0
        if model.body_weldid[model.body_parentid[body]] != base
    }
    depths = {body: data.xpos[base, 2] - bottom for body, bottom in bottoms.items()}
    feet = [model.body(b).name for b in depths if depths[b] > 0.8 * max(depths.values())]
    return Limbs(model.body(base).name, "+x", feet) if len(feet) > 1 else None
