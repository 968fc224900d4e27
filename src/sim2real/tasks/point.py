"""The ready task `point`: bring an arm's gripper to a point in space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.rig.belief import Belief
from sim2real.rig.choices import Choices
from sim2real.rig.task import Task
from sim2real.rig.terms import Goal, Score
from sim2real.rig.world import World
from sim2real.robots.jointed.arm.arm import Arm
from sim2real.robots.jointed.arm.trim import feedback, integrated
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.tasks.rewards import reaching

TARGET = ("target.x", "target.y", "target.z")
SETTLED = 1e-4  # rad in a step of inverse kinematics, below which it has converged
FINE, COARSE = 0.01, 0.05  # rad: the scales on which the network sees a joint's error
RECIPE = {
    "steps": 600_000,
    "gamma": 0.93,
    "exploration": 0.03,
    "entropy": 0,
    "rollout": 16,
    "batch": 512,
    "layers": "64,64",
    "learning_rate": 2e-3,
    "tutoring": 500,
    "tutor_until": 1,
    "choose_from": 0.8,
}


def point_task(
    real: GuardedRobot,
    *,
    tip: str | None = None,
    offset: Sequence[float] = (0, 0, 0),
    tolerance: float = 0.005,
    trim: float = 0.2,
) -> Task:
    """Start at rest in a random pose, and bring the gripper's tip to any point that it can reach.

    Inverse kinematics finds a pose that is clear of the table and the arm itself, and the policy
    aims each servo a little off it, against sag and friction. The baseline `ik` sends that pose
    straight to the servos. The goals are `target.x`, `.y` and `.z`, in the model's world frame.

    `reached`, `arrival` and `miss` go by the joints' encoders. `true_miss` adds the errors in the
    joints' zeros, which no controller can see.

    Args:
        real: The robot's `RealRobot`, which knows its joints and what it must keep clear of.
        tip: The site or body whose frame holds the tip. By default it is guessed.
        offset: The tip's position in that frame, in m.
        tolerance: A tip this near its target has reached it, in m.
        trim: How far from that pose the policy may aim a servo, in rad.
    """
    if not (0 < tolerance < math.inf and 0 < trim < math.inf):
        raise UserError("point_task needs a tolerance and a trim above 0")
    arm = Arm(real, "point", tip, offset)
    point = _Point(arm, tolerance, trim)
    lowest, highest = arm.base - arm.reach, arm.base + arm.reach
    lowest[2] = max(lowest[2], -math.inf if real.table is None else min(real.table, arm.base[2]))
    crossing_time = max(np.ptp(joint.span(1)) / joint.max_speed for joint in arm.joints)
    miss, on_target = point.miss, point.on_target
    return Task(
        goals={
            name: Goal("m", rest=partial(point.rest, n), limit=(lowest[n], highest[n]))
            for n, name in enumerate(TARGET)
        },
        scene=real.robot.empty_scene,
        reset=point.reset,
        seconds=max(3, math.ceil(crossing_time + 1)),
        training_seconds=max(2, math.ceil(crossing_time + 1)),
        observe=point.observe,
        remember=point.remember,
        actions=tuple(joint.command for joint in arm.joints),
        act=point.act,
        rewards=reaching(miss, on_target, tolerance),
        scores={
            "reached": Score(
                on_target,
                good=(0.95, 1),
                phrase="by its encoders, it reached the point in",
                from_readings=True,
            ),
            "arrival": Score(lambda world: world.time * ~on_target(world), during="max", unit="s"),
            "miss": Score(miss, across="median", unit="m"),
            "true_miss": Score(point.true_miss, across="median", unit="m"),
        },
        baselines={"ik": point.ik},
        tutor=point.tutor,
        choose=_choose,
        critic=lambda world: {"miss": np.log(miss(world) + tolerance)},
        known_to_critic=(),
        recipes={"ppo": RECIPE},
    )


@dataclass(frozen=True)
class _Point:
    arm: Arm
    tolerance: float
    trim: float

    def reset(self, world: World, rows: Array) -> None:
        real = self.arm.real
        starts, ends = np.split(real.clear_poses(world, 2 * len(rows), span=1).T, 2)
        for index, joint in enumerate(real.robot.driven):
            if not world.scenario.experiment:  # which starts from the model's own pose
                world.position(joint.name)[rows] = starts[:, index]
            if joint not in self.arm.joints:
                ends[:, index] = starts[:, index]
        for name, place in zip(TARGET, self.arm.tips(world.params, ends).T, strict=True):
            world.goals[name][rows] = place

    def rest(self, axis: int, readings: Signals, params: Params) -> Array:
        return self.arm.tips(params, self.arm.pose(readings))[:, axis]

    def remember(self, belief: Belief) -> Signals:
        """Takes a step of inverse kinematics. Gives its pose, and each joint's integrated error."""
        readings, memory, arm = belief.readings, belief.memory, self.arm
        pose, target = arm.pose(readings), as_columns(readings, TARGET)
        is_first = belief.ticks == 0
        before = np.where(is_first[:, None], pose, memory.recent("aim", pose.shape[1]))
        # An arm that starts at its target stays as it is, even if it is parked against something.
        is_away = np.linalg.norm(target - arm.tips(belief.params, pose), axis=1) > self.tolerance
        is_new = np.where(is_first, is_away, (target != memory.recent("target", 3)).any(axis=1))
        start = arm.seeded(belief.params, before, pose, target, is_new)
        aim = arm.refined(belief.params, start, target, is_new | (memory["step"] > SETTLED))
        memory["aim"], memory["target"], memory["step"] = aim, target, abs(aim - start).max(axis=1)

        remembered = {}
        for joint, error in zip(arm.joints, self._errors(belief), strict=True):
            name = f"{joint.name}.integral"
            remembered[name] = integrated(memory[name], error, belief.settings.rate, self.trim)
            remembered[f"{joint.name}.aim"] = aim[:, arm.real.robot.driven.index(joint)]
        return remembered

    def observe(self, belief: Belief) -> Signals:
        seen = {}
        for joint, error in zip(self.arm.joints, self._errors(belief), strict=True):
            seen[f"{joint.name}.error"] = np.tanh(error / COARSE)
            seen[f"{joint.name}.small_error"] = np.tanh(error / FINE)
        return seen | belief.action

    def act(self, belief: Belief) -> Signals:
        driven = self.arm.real.robot.driven
        aims, action = belief.memory.recent("aim", len(driven)), belief.action
        return {
            joint.command: aim + self.trim * joint.scale * action.get(joint.command, 0.0)
            for joint, aim in zip(driven, aims.T, strict=True)
        }

    def ik(self, observation: Signals, params: Params) -> Signals:
        return {joint.command: 0 * observation[f"{joint.name}.aim"] for joint in self.arm.joints}

    def tutor(self, world: World, belief: Belief) -> Signals:
        """Proportional and integral control of each joint, with a push against dry friction."""
        joints, errors = self.arm.joints, np.column_stack(self._errors(belief))
        integrals = np.column_stack([belief.memory[f"{joint.name}.integral"] for joint in joints])
        actions = np.clip(feedback(joints, belief.params, errors, integrals) / self.trim, -1, 1)
        return {joint.command: actions[:, index] for index, joint in enumerate(joints)}

    def miss(self, world: World) -> Array:
        tips = self.arm.tips(world.params, self.arm.exact_pose(world))
        return np.linalg.norm(as_columns(world.goals, TARGET) - tips, axis=1)

    def true_miss(self, world: World) -> Array:
        return np.linalg.norm(as_columns(world.goals, TARGET) - self.arm.true_tips(world), axis=1)

    def on_target(self, world: World) -> Array:
        return self.miss(world) < self.tolerance

    def _errors(self, belief: Belief) -> list[Array]:
        """From each of the arm's joints to its aim, in rad."""
        driven = self.arm.real.robot.driven
        aims = belief.memory.recent("aim", len(driven))
        return [
            (aims[:, driven.index(joint)] - belief.readings[joint.position]) / joint.scale
            for joint in self.arm.joints
        ]


def _choose(choices: Choices) -> None:
    choices.take("frames", 2, "each joint's integrated error sums up the older past")
