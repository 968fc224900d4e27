"""A legged robot, as the task `velocity` needs to know it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.rig.task import Task
from sim2real.rig.terms import Score
from sim2real.rig.world import World
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.tasks.mobile_base import GOALS, MobileBase
from sim2real.tasks.rewards import action_size
from sim2real.tasks.velocity.legs.gait import Gait
from sim2real.tasks.velocity.legs.locomotion import SMOOTHING, Locomotion

TOLERANCE = {"forward": 0.08, "left": 0.08, "turn": 0.2}
LOOSEST = 0.2  # of the top speed: a tolerance that a slow robot cannot meet by standing still
TURN = 0.35  # of the top speed: how fast the furthest foot goes in the fastest turn
RAMP = 0.4  # of the settling time: that in which the pace goes from 0 to its top
# A leaky integral of the speed's error trims the pace, by this gain and at most this share.
TRIM_MEMORY, TRIM_GAIN, MOST_TRIM = 2.0, 3.0, 0.5  # the first is in settling times
AUTHORITY = 0.25  # rad by which a policy can move a joint
START = 0.1  # rad by which an episode starts off the stance, and off level
REMEMBERED = ("pace", "estimate", "trim")  # for each axis

# Of the task's own rewards, and of those that only legs have.
WEIGHTS = {"alive": 5.0, "error": -5.0, "near": 2.0, "action_change": -2.0}
PENALTIES = {
    Locomotion.tilt: 8.0,
    Locomotion.crouch: 12.0,
    Locomotion.wobble: 5.0,
    Locomotion.missteps: 2.5,
    Locomotion.slip: 6.0,
    Locomotion.effort: 0.2,
    Locomotion.overload: 0.5,
    Locomotion.fidgeting: 3.0,
}
RECIPE = {
    "steps": 5_000_000,
    "layers": "128,64",
    "exploration": 0.2,
    "gamma": 0.96,
    "gae_lambda": 0.9,
    "choose_from": 1,  # scoring each checkpoint would add a quarter to the time
}


@dataclass(frozen=True, kw_only=True, eq=False)
class LeggedBase(MobileBase):
    """What `Walking` and `Rolling` share: all but their scripts."""

    gait_class: ClassVar[type[Gait]] = Gait
    gait: Gait
    stated: Mapping[str, float]  # the owner's limits, which replace those that follow from its size

    @classmethod
    def of(cls, robot: LeggedRobot, fastest: Mapping[str, float]) -> Self:
        gait = cls.gait_class(robot)
        usual = cls._usual_limits(gait, reference(robot.folder / "params.yaml"))
        if fault := unknown_name(fastest, usual, "axis"):
            raise UserError(f"this robot's `fastest`: {fault}")
        tops = {**usual, **fastest}
        scales = {"forward": tops["forward"], "left": tops["forward"], "turn": tops["turn"]}
        tolerance = {a: min(TOLERANCE[a], float(f"{LOOSEST * scales[a]:.2g}")) for a in scales}
        base = cls(fastest=tops, tolerance=tolerance, gait=gait, stated=fastest)
        return replace(base, mirror=base._mirror())

    @staticmethod
    @abstractmethod
    def top_speeds(gait: Gait, params: Params) -> dict[str, float]:
        """In m/s, for `forward` and, if it can move sideways, `left`."""

    @abstractmethod
    def odometry(self, belief: Belief) -> Signals:
        """Those speeds, as the joints show them in this tick."""

    @abstractmethod
    def act(self, belief: Belief) -> Signals:
        """The script's commands, with the policy's actions added."""

    @cached_property
    def wheels(self) -> list[Joint]:
        return [leg.wheel for leg in self.gait.robot.legs if leg.wheel]

    @cached_property
    def locomotion(self) -> type[Locomotion]:
        return type("Locomotion", (Locomotion,), {"gait": self.gait})

    def limits(self, params: Params) -> Mapping[str, float]:
        return {**self._usual_limits(self.gait, params), **self.stated}

    @classmethod
    def _usual_limits(cls, gait: Gait, params: Params) -> dict[str, float]:
        robot, speeds = gait.robot, cls.top_speeds(gait, params)
        furthest = max(robot.leg_length / 2, *(math.hypot(*leg.place[:2]) for leg in robot.legs))
        return speeds | {"turn": TURN * speeds["forward"] / furthest}

    def motion(self, world: World) -> Signals:
        return world.part(self.locomotion).motion

    def sensed(self, belief: Belief) -> Signals:
        return {axis: belief.memory[f"{axis}.estimate"] for axis in self.fastest}

    def observe(self, belief: Belief) -> Signals:
        """The IMU along the robot's own forward, left and up, and the joints from their stance."""
        readings = belief.readings
        seen: Signals = {}
        for sensor in "gyro", "gravity":
            along = self.imu(sensor, belief).T
            seen |= {f"{sensor}.{n}": along[i] for i, n in enumerate(("forward", "left", "up"))}
        seen |= self.from_stance(belief)
        return seen | {j.velocity: readings[j.velocity] for j in (*self.gait.joints, *self.wheels)}

    def remember(self, belief: Belief) -> Signals:
        """For each axis: the pace, which follows the aim gently, the speed's estimate, the trim."""
        memory, params, tick = belief.memory, belief.params, 1 / belief.settings.rate
        aim, kept = self.aim(belief.readings, params), {}
        measured = self.odometry(belief) | {"turn": self.imu("gyro", belief)[:, 2]}
        ramp, leak = tick / (RAMP * self.settling), tick / (TRIM_MEMORY * self.settling)
        share = tick / (tick + SMOOTHING / self.gait.stride(params).cadence)
        for axis, top in self.limits(params).items():
            pace, estimate, trim = (memory[f"{axis}.{each}"] for each in REMEMBERED)
            kept[f"{axis}.pace"] = pace = towards(pace, aim[axis], ramp * top)
            kept[f"{axis}.estimate"] = estimate + share * (measured[axis] - estimate)
            trim = trim + (TRIM_GAIN * (pace - measured[axis]) - trim) * leak
            kept[f"{axis}.trim"] = np.clip(trim, -MOST_TRIM * top, MOST_TRIM * top)
        return kept

    def from_stance(self, belief: Belief) -> Signals:
        """How far each of the legs' joints is from its stance, by the name of its position."""
        stance = self.gait.robot.stance_as_read(belief.params)
        return {j.position: belief.readings[j.position] - stance[j] for j in self.gait.joints}

    def imu(self, sensor: str, belief: Belief) -> Array:
        """`gyro` or `gravity`, as world × (forward, left, up)."""
        vectors = as_columns(belief.readings, [f"{sensor}.{axis}" for axis in "xyz"])
        return vectors @ self.gait.robot.axes.T

    def leg_commands(self, belief: Belief, scripted: Array, authority: Array | float) -> Signals:
        """The stance, with the legs moved by `scripted` and by `authority` times the actions.

        Other servos keep their stance, and other motors are sent 0.
        """
        joints, stance = self.gait.joints, self.gait.robot.stance_as_read(belief.params)
        actions = as_columns(belief.action, [joint.command for joint in joints])
        offsets = dict(zip(joints, (scripted + authority * actions).T, strict=True))
        still = np.zeros(len(actions))
        held = {
            joint.command: still + stance[joint] * (joint.drive == "position") for joint in stance
        }
        return held | {joint.command: stance[joint] + offsets[joint] for joint in joints}

    def measured(self, measure: Callable[[Locomotion], Array]) -> Callable[[World], Array]:
        return lambda world: measure(world.part(self.locomotion))

    def reset(self, world: World, rows: Array) -> None:
        """In its stance, a little off it, and just above the floor."""
        robot, count = self.gait.robot, len(rows)
        spread = START if world.randomised and not world.scenario.experiment else 0
        world.batch.qpos[rows, : len(robot.standing_qpos)] = robot.standing_qpos
        for joint, angle in robot.stance_as_read(world.params).items():
            world.position(joint.name)[rows] = angle + world.rng.uniform(-spread, spread, count)
        pose = world.position(robot.free_joint)
        pose[rows, 2] += spread * robot.leg_length * world.rng.uniform(0.5, 1.5, count)
        pose[rows, 3:] += world.rng.uniform(-spread, spread, (count, 4)) / 3
        pose[rows, 3:] /= np.linalg.norm(pose[rows, 3:], axis=1, keepdims=True)

    def adapted(self, task: Task) -> Task:
        """The task `velocity`, with the control, the rewards and the training that suit legs."""
        robot, measured = self.gait.robot, self.measured
        actions = tuple(joint.command for joint in (*self.gait.joints, *self.wheels))

        def scripted(observation: Signals, params: Params) -> Signals:
            return dict.fromkeys(actions, 0 * observation["forward.pace"])

        def critic(world: World) -> Signals:
            assert task.critic
            return task.critic(world) | world.part(self.locomotion).privileged()

        scores = {
            "survived": Score(lambda w: ~w.failed, good=(0.95, 1), phrase="it stayed up in"),
            **task.scores,
            "foot_slip": Score(measured(Locomotion.foot_slip), during="mean", unit="m/s"),
            "saturation": Score(measured(Locomotion.saturation), during="mean"),
        }
        return replace(
            task,
            parts=[*task.parts, self.locomotion],
            contacts={leg.foot: (leg.foot, robot.floor) for leg in robot.legs},
            reset=self.reset,
            frames=2,
            remember=self.remember,
            actions=actions,
            act=self.act,
            failures={"fell": measured(Locomotion.has_fallen)},
            rewards={
                **task.rewards,
                **{name: (WEIGHTS[name], task.rewards[name][1]) for name in WEIGHTS},
                "action_size": (-0.5, action_size),
                **{term.__name__: (-weight, measured(term)) for term, weight in PENALTIES.items()},
            },
            scores=scores,
            baselines={"scripted": scripted},
            critic=critic,
            known_to_critic=(),
            recipes={"ppo": {**task.recipes["ppo"], **RECIPE}},
        )

    def _mirror(self) -> Mirror | None:
        """In a mirror the other group of legs is on the floor, so the clock is half a turn on."""
        robot = self.gait.robot
        if not robot.twins:
            return None
        same = ["gyro.left", "gravity.forward", "gravity.up", "stepping", "rise", "rise_rate"]
        negated = ["gyro.forward", "gyro.up", "gravity.left", "clock.sin", "clock.cos"]
        for axis in GOALS:
            names = same if axis == "forward" else negated
            names += [f"{axis}.{each}" for each in (*REMEMBERED, "now")]
        pairs: dict[int, dict[str, str]] = {1: {}, -1: {}}
        for joint, (twin, sign) in robot.twins.items():
            for kind in "position", "velocity", "command":
                pairs[sign][f"{joint}.{kind}"] = f"{twin}.{kind}"
        feet = {leg.joints[0].name: leg.foot for leg in robot.legs}
        for hip, foot in feet.items():
            for kind in "height", "touching":
                pairs[1][f"{foot}.{kind}"] = f"{feet[robot.twins[hip][0]]}.{kind}"
        return Mirror(tuple(same), tuple(negated), pairs[1], pairs[-1])


def towards(value: Array, target: Array, most: float) -> Array:
    return value + np.clip(target - value, -most, most)
