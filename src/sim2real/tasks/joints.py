"""The ready task `joints`: bring each joint of a fixed-base robot to a target."""

import math
from dataclasses import dataclass

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.task import Task
from sim2real.rig.terms import Score
from sim2real.rig.world import World
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.tasks.rewards import action_change

SERVO_STEPS, MOTOR_STEPS = 1_500_000, 4_000_000  # of training: a servo does most of the work


def joints_task(
    real: GuardedRobot, *, span: float = 0.5, tolerance: float = math.radians(2), trim: float = 0.3
) -> Task:
    """Start at rest in one random pose, and reach another. Neither pose touches anything.

    Its goals are `JOINT.target` for each driven joint, and its scores are `reached`, `arrival` and
    `miss`. The baseline `direct` sends each servo straight to its target. Angles are in rad, and
    for a slide 0.15 m counts as 1 rad.

    Args:
        real: The robot's `RealRobot`, which knows its joints and what it must keep clear of.
        span: The middle fraction of each joint's range that poses are drawn from.
        tolerance: A joint this near its target has reached it.
        trim: How far from its target the policy may aim a servo.
    """
    if not isinstance(real, GuardedRobot):
        raise UserError("joints_task takes a RealRobot, as in joints_task(RealRobot(robot=ROBOT))")
    if not (0 < span <= 1 and 0 < tolerance < math.inf and 0 <= trim < math.inf):
        raise UserError(
            "joints_task needs 0 < span ≤ 1, a tolerance above 0 and a trim of 0 or more"
        )
    joints, reach = real.robot.driven, _Reach(real, span, tolerance, trim)
    crossing_time = max(np.ptp(joint.span(span)) / joint.max_speed for joint in joints)
    steps = SERVO_STEPS if all(j.drive == "position" for j in real.robot.joints) else MOTOR_STEPS
    errors, on_target = reach.errors, reach.on_target
    return Task(
        goals={joint.target: joint.goal for joint in joints},
        scene=real.robot.empty_scene,
        reset=reach.reset,
        seconds=max(2, math.ceil(crossing_time + 1)),
        frames=2,
        observe=reach.observe,
        act=reach.act,
        rewards={
            "distance": (-1.0, lambda world: errors(world).mean(axis=0)),
            "near": (1.0, lambda world: np.exp(-errors(world) / tolerance).mean(axis=0)),
            "on_target": (0.5, on_target),
            "action_change": (-0.5, action_change),
        },
        scores={
            "reached": Score(
                on_target, good=(0.95, 1), phrase="it reached its target in", from_readings=True
            ),
            "arrival": Score(lambda world: world.time * ~on_target(world), during="max", unit="s"),
            "miss": Score(lambda world: errors(world).max(axis=0), unit="rad"),
        },
        baselines={"direct": reach.direct},
        known_to_critic=(),
        recipes={"ppo": {"steps": steps, "gamma": 0.9, "exploration": 0.2}},
    )


@dataclass(frozen=True)
class _Reach:
    real: GuardedRobot
    span: float
    tolerance: float
    trim: float

    def reset(self, world: World, rows: Array) -> None:
        starts, targets = np.hsplit(self.real.clear_poses(world, 2 * len(rows), self.span), 2)
        for joint, start, target in zip(self.real.robot.driven, starts, targets, strict=True):
            if not world.scenario.experiment:  # which starts from the model's own pose
                world.position(joint.name)[rows] = start
            is_left_alone = joint.name in self.real.uncommanded
            world.goals[joint.target][rows] = start if is_left_alone else target

    def observe(self, belief: Belief) -> Signals:
        readings, joints = belief.readings, self.real.robot.joints
        seen = {joint.position: readings[joint.position] for joint in joints}
        seen |= {joint.velocity: readings[joint.velocity] for joint in joints}
        for joint in self.real.robot.driven:
            error = (readings[joint.target] - readings[joint.position]) / joint.scale
            seen[f"{joint.name}.error"] = error
            seen[f"{joint.name}.small_error"] = np.tanh(error / (3 * self.tolerance))
        return seen | belief.action

    def act(self, belief: Belief) -> Signals:
        action, readings = belief.action, belief.readings
        return {
            j.command: j.command_for(action[j.command], readings[j.target], self.trim)
            for j in self.real.robot.driven
        }

    def direct(self, observation: Signals, params: Params) -> Signals:
        return {j.command: 0 * observation[j.position][:, -1] for j in self.real.robot.driven}

    def errors(self, world: World) -> Array:
        """How far each joint truly is from its target, as joint × world."""
        joints = self.real.robot.driven
        return np.abs([(world.goals[j.target] - world.position(j.name)) / j.scale for j in joints])

    def on_target(self, world: World) -> Array:
        return self.errors(world).max(axis=0) < self.tolerance
