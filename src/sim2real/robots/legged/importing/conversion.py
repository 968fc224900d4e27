"""A maker's model of a legged robot, made into one that stands on a floor on its own servos."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.core.errors import notify
from sim2real.rig.mjcf import compiled
from sim2real.robots.jointed.importing.conversion import tidy_scene
from sim2real.robots.jointed.importing.drives import add_actuators, simplify_actuators
from sim2real.robots.jointed.joints import Drive, joints_of
from sim2real.robots.legged.anatomy import Anatomy, balances, rolls
from sim2real.robots.legged.importing.limbs import Limbs
from sim2real.robots.legged.importing.scene import (
    add_imu,
    add_keyframe,
    exclude_overlaps,
    furnish_floor,
)
from sim2real.robots.legged.importing.servos import make_servos, refuse_limp_legs
from sim2real.robots.legged.importing.stance import Stance, find_stance
from sim2real.robots.legged.shapes import name_contacts

TRIAL = 2.0  # s for which the robot is left standing
SLUMP = 0.3  # of its legs' length: a base that moves further in that time has not stood


class Converted(NamedTuple):
    stance: Stance
    friction: float  # between the feet and the floor
    rolls: bool


def convert(
    spec: mujoco.MjSpec, origin: Path, limbs: Limbs, drive: Drive | None, passive: Collection[str]
) -> Converted:
    """Add what the model lacks, and a keyframe of its stance.

    Args:
        spec: The model, with its base set free.
        origin: Its file, for messages.
        limbs: What was found in it.
        drive: "position" to drive every joint that has no actuator, even if others have one.
        passive: Joints that have no motor.
    """

    def anatomy() -> Anatomy:
        model = compiled(spec, origin)
        return Anatomy(model, joints_of(model), limbs.base, limbs.forward, limbs.feet)

    tidy_scene(spec, origin)
    name_contacts(spec)
    simplify_actuators(spec, drive, origin)
    add_actuators(spec, "torque" if drive or not spec.actuators else None, passive, origin)
    refuse_limp_legs(robot := anatomy())
    stance = find_stance(robot, limbs.keyframes)
    robot.stand(stance.pose)
    friction = furnish_floor(spec, robot)
    exclude_overlaps(spec, robot)
    make_servos(spec, robot)
    add_imu(spec, limbs.base)
    add_keyframe(spec, robot := anatomy(), stance.pose)
    _try_standing(compiled(spec, origin), robot)
    return Converted(stance, friction, rolls(robot.legs()))


def _try_standing(model: mujoco.MjModel, robot: Anatomy) -> None:
    if balances(robot.legs()):
        return notify("on two wheels or points, the robot stands only while a policy balances it")
    mujoco.mj_resetDataKeyframe(model, data := mujoco.MjData(model), 0)
    base = data.joint(model.body_jntadr[robot.base]).qpos[:3]
    start = base.copy()
    mujoco.mj_step(model, data, round(TRIAL / model.opt.timestep))
    if np.linalg.norm(base - start) > SLUMP * robot.leg_length():
        notify(
            "the robot does not stay up on its servos alone, so a policy must hold it up. If the "
            "real one does stand, check the model's gains, limits of force and masses"
        )
