"""What a jointed robot's owner declares about its surroundings and its joints, for its guard."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from sim2real.control.safety import Reason
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.world import World
from sim2real.robots.jointed.joints import Joint, descendants
from sim2real.robots.jointed.robot import Robot

if TYPE_CHECKING:
    from sim2real.robots.jointed.guard.collisions import Collisions

GRIPPER = re.compile("grip|jaw|finger|claw", re.IGNORECASE)
SLACK = 0.04  # rad by which the robot may miss a task's pose without the guard stepping in
TRACKING = 0.01  # rad by which a servo overshoots, or its gears give
LEVEL = 0.002  # m within which a fixed shape's top counts as the table's
DRAWS = 1000  # for each pose


@dataclass(frozen=True, kw_only=True)
class GuardedRobot:
    """The fields of `RealRobot` that its guard uses.

    The collision check is imported on first use, since numba is slow to load.

    Attributes:
        robot: The joints and the model.
        table: Its height in the model (m); None if there is none, or the task is to touch it.
        grippers: Joints that may close on things. By default, those at the ends of the robot that
            are named for a gripper, jaw, finger or claw, or whose links are.
        uncommanded: Joints that are read, but sent nothing.
        known_directions: Joints that you know to turn as in the model, so that you are not asked.
        keeps_clear: False leaves out the clearance, and the braking of torque drives, for a
            student whose board has no room for the model.
    """

    robot: Robot
    table: float | None = 0.0
    grippers: Sequence[str] | None = None
    uncommanded: Sequence[str] = ()
    known_directions: Sequence[str] = ()
    keeps_clear: bool = True

    other_readings: ClassVar[Sequence[str]] = ()  # that the joints' driver need not give

    def __post_init__(self) -> None:
        if not math.isfinite(self.table or 0):
            raise UserError("RealRobot's table must be a height in m, or None")
        driven = [joint.name for joint in self.robot.driven]
        for field in "grippers", "uncommanded", "known_directions":
            if isinstance(names := getattr(self, field) or (), str):
                raise UserError(f"write a list, as in RealRobot({field}=[{names!r}])")
            if fault := unknown_name(names, driven, "driven joint"):
                raise UserError(f"RealRobot's {field}: {fault}")

    @classmethod
    def of(cls, rig: RobotSpec) -> Self:
        if not (found := rig.feature(cls)):
            raise UserError(f"the {rig.name} needs RealRobot(robot=ROBOT, ...) among its features")
        return found

    @property
    def commanded(self) -> list[Joint]:
        return [joint for joint in self.robot.driven if joint.name not in self.uncommanded]

    @cached_property
    def gripper_names(self) -> list[str]:
        if self.grippers is not None:
            return list(self.grippers)
        model = self.robot.model
        found: list[str] = []
        bodies = {joint.name: model.joint(joint.name).bodyid[0] for joint in self.robot.driven}
        for name, body in reversed(bodies.items()):
            carried = {other for other in bodies if bodies[other] in descendants(model, body)[1:]}
            # A wrist's link is often called the gripper, so only a last link's name counts.
            words = name if carried else f"{name} {model.body(body).name}"
            if GRIPPER.search(words) and carried <= set(found) and not re.search("rot|roll", name):
                found.append(name)
        return found

    @cached_property
    def collisions(self) -> "Collisions":
        from sim2real.robots.jointed.guard.collisions import Collisions

        robot = self.robot
        return Collisions(robot.folder / "model.xml", robot.driven, self.table, self.gripper_names)

    def table_pairs(self, bodies: Sequence[str]) -> Array:
        """Whether each pair of shapes is of the table and these bodies, or what they carry."""
        model, collisions = self.robot.model, self.collisions
        known = [model.body(each).name for each in range(model.nbody)]
        if fault := unknown_name(bodies, known, "body"):
            raise UserError(f"the task's near_table: {fault}")
        carried = [each for name in bodies for each in descendants(model, model.body(name).id)]
        # The model may have a table of its own, whose top is no higher than the declared one.
        level = -math.inf if self.table is None else self.table + LEVEL
        tops = np.array([each.points[:, 2].max() + each.radius for each in collisions.shapes])
        owners = np.array([each.body for each in collisions.shapes])
        first, second = collisions.geometry.pairs.T
        is_table = (model.body_weldid[owners] == 0) & (tops < level)
        return is_table[first] & np.isin(owners[second], carried)

    def uncertainties(self, params: Params, near_table: Sequence[str] = ()) -> Array:
        """By how much the guard takes each joint's reading to be off, as pair of shapes × joint.

        Args:
            params: They give the range of each joint's zero.
            near_table: Bodies whose gaps to the table take the zeros on trust.
        """
        collisions, is_trusted = self.collisions, self.table_pairs(near_table)
        uncertainties = np.zeros(collisions.geometry.sides.shape)
        for joint in self.robot.joints:
            uncertainties[:, collisions.names.index(joint.name)] = np.where(
                is_trusted, TRACKING * joint.scale, position_uncertainty(joint, params)
            )
        return uncertainties

    def clear_poses(self, world: World, count: int, span: float) -> Array:
        """Random poses that the guard lets the robot reach, as driven joint × pose.

        Args:
            world: Gives the random numbers and the params.
            count: How many poses.
            span: The middle fraction of each joint's range that they are drawn from.
        """
        collisions, driven, params = self.collisions, self.robot.driven, world.params
        low, high = np.transpose([joint.span(span) for joint in driven])
        uncertainties = {
            joint.name: position_uncertainty(joint, params) + SLACK * joint.scale
            for joint in driven
        }
        offsets = self.robot.zero_offsets(params)
        poses, blocked = np.empty((len(driven), count)), np.arange(count)
        for _ in range(DRAWS):
            shape = len(driven), len(blocked)
            poses[:, blocked] = world.rng.uniform(low[:, None], high[:, None], shape)
            spare = collisions.spare_room(poses[:, blocked].T - offsets, uncertainties)
            if not (blocked := blocked[(spare < 0).any(axis=1)]).size:
                return poses
        raise UserError(
            f"hardly any of the task's poses keep {collisions.describe(spare.mean(0).argmin())} "
            "apart. In rig.py, give `table` its true height or None, or widen the task's span"
        )


def position_uncertainty(joint: Joint, params: Params) -> float:
    """By how much a joint's true position may differ from its reading."""
    return joint.zero_uncertainty(params) + TRACKING * joint.scale


def not_following(joint: str) -> Reason:
    return Reason(
        "not_following",
        f"{joint} does not follow its commands. Check that nothing is in its way, that its "
        "motor is on and its controller active, and the order of the joints",
    )
