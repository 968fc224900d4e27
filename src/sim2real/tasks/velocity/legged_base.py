"""A legged robot, as the task `velocity` needs to know it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.rig.task import Task
from sim2real.rig.terms import Score
from sim2real.rig.world import World
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.tasks.mobile_base import GOALS, MobileBase
from sim2real.tasks.rewards import action_change, action_size
from sim2real.tasks.velocity.gait import Gait
from sim2real.tasks.velocity.locomotion import SMOOTHING, STILL, Locomotion

TOLERANCE = {"forward": 0.08, "left": 0.08, "turn": 0.2}
# The most that is asked, as shares of the gait's top speed. `turn` is that of the furthest foot.
SHARES = {"forward": 1.0, "left": 0.36, "turn": 0.35}
BACKWARDS, ON_WHEELS, ON_TWO_FEET = 0.6, 0.7, 0.4  # further shares of those
RAMP = 0.4  # s in which the gait goes from standing to its top speed
# A leaky integral of the speed's error lengthens the stride, by this gain and at most this share.
DRIFT_MEMORY, DRIFT_GAIN, MOST_DRIFT = 2.0, 3.0, 0.5  # the first is in s
AUTHORITY = 0.25  # rad by which a policy can move a joint, besides what its load takes up
GRIP = 0.7  # the most of its load that a wheel is made to push with
START = 0.1  # rad by which an episode starts off the stance, and off level
REMEMBERED = ("pace", "estimate", "drift")  # for each axis

RECIPE = {
    "steps": 6_000_000,
    "worlds": 512,
    "rollout": 24,
    "batch": 2048,
    "layers": "128,64",
    "exploration": 0.2,
    "gamma": 0.96,
    "gae_lambda": 0.9,
    "choose_from": 1,  # scoring each checkpoint would add a quarter to the time
}
BALANCING = {"gamma": 0.98}


@dataclass(frozen=True, kw_only=True, eq=False)
class LeggedBase(MobileBase):
    """Its policy's actions are added to the commands of a scripted `Gait`, or of its wheels."""

    gait: Gait
    stated: Mapping[str, float]  # the owner's limits, which replace those that follow from its size

    @classmethod
    def of(cls, robot: LeggedRobot, fastest: Mapping[str, float]) -> Self:
        gait = Gait(robot)
        usual = _usual_limits(gait, reference(robot.folder / "params.yaml"))
        if fault := unknown_name(fastest, usual, "axis"):
            raise UserError(f"this robot's `fastest`: {fault}")
        base = cls(fastest={**usual, **fastest}, tolerance=TOLERANCE, gait=gait, stated=fastest)
        return replace(base, mirror=base._mirror())

    @cached_property
    def wheels(self) -> list[Joint]:
        return [leg.wheel for leg in self.gait.robot.legs if leg.wheel]

    @cached_property
    def locomotion(self) -> type[Locomotion]:
        return type("Locomotion", (Locomotion,), {"gait": self.gait})

    def limits(self, params: Params) -> Mapping[str, float]:
        return {**_usual_limits(self.gait, params), **self.stated}

    def feasible(self, asked: Signals, params: Params) -> Signals:
        aim = super().feasible(asked, params)
        if not self.wheels:
            aim["forward"] = np.maximum(aim["forward"], -BACKWARDS * self.limits(params)["forward"])
        return aim

    def motion(self, world: World) -> Signals:
        return world.part(self.locomotion).motion

    def sensed(self, belief: Belief) -> Signals:
        return {axis: belief.memory[f"{axis}.estimate"] for axis in self.fastest}

    def observe(self, belief: Belief) -> Signals:
        """The IMU along the robot's own forward, left and up, and the joints from their stance."""
        readings, robot = belief.readings, self.gait.robot
        seen: Signals = {}
        for sensor in "gyro", "gravity":
            along = self._imu(sensor, readings).T
            seen |= {f"{sensor}.{n}": along[i] for i, n in enumerate(("forward", "left", "up"))}
        stance = dict(zip(robot.driven, robot.stance.tolist(), strict=True))
        seen |= {j.position: readings[j.position] - stance[j] for j in self.gait.joints}
        return seen | {j.velocity: readings[j.velocity] for j in (*self.gait.joints, *self.wheels)}

    def remember(self, belief: Belief) -> Signals:
        """The gait's pace and clock, and the motion as the legs and the gyro show it."""
        memory, params, tick = belief.memory, belief.params, 1 / belief.settings.rate
        aim, kept = self.aim(belief.readings, params), {}
        measured, share = (
            self._odometry(belief),
            tick / (tick + SMOOTHING / self.gait.cadence(params)),
        )
        for axis, top in self.limits(params).items():
            pace, estimate, drift = (memory[f"{axis}.{each}"] for each in REMEMBERED)
            kept[f"{axis}.pace"] = pace = _towards(pace, aim[axis], top * tick / RAMP)
            kept[f"{axis}.estimate"] = estimate + share * (measured[axis] - estimate)
            drift = drift + (DRIFT_GAIN * (pace - measured[axis]) - drift) * tick / DRIFT_MEMORY
            kept[f"{axis}.drift"] = np.clip(drift, -MOST_DRIFT * top, MOST_DRIFT * top)
        if self.wheels:
            return kept
        paces = np.stack([kept[f"{axis}.pace"] for axis in aim])
        stepping = _towards(
            memory["stepping"], (np.abs(paces) > STILL).any(axis=0), 2 * tick / RAMP
        )
        angle = 2 * np.pi * self.gait.cadence(params) * tick * belief.ticks
        clock = {"clock.sin": stepping * np.sin(angle), "clock.cos": stepping * np.cos(angle)}
        return kept | clock | {"stepping": stepping}

    def act(self, belief: Belief) -> Signals:
        gait, robot, params = self.gait, self.gait.robot, belief.params
        tick, still = 1 / belief.settings.rate, np.zeros(len(belief.ticks))
        pace = {axis: belief.memory[f"{axis}.pace"] for axis in self.fastest}
        stepping, striding = still, dict.fromkeys(GOALS, still)
        if not self.wheels:
            stepping = belief.memory["stepping"]
            striding = {a: pace[a] + stepping * belief.memory[f"{a}.drift"] for a in pace}
        scripted = gait.commands(tick * belief.ticks, striding, stepping, params, tick)
        load = robot.mass * GRAVITY / len(robot.legs)  # N on each leg
        sag = 0 if self.wheels else load * robot.leg_length / gait.each("gain", params)
        actions = np.stack([belief.action[joint.command] for joint in gait.joints], axis=1)
        offsets = (scripted + (AUTHORITY + np.minimum(sag, 2 * AUTHORITY)) * actions).T
        commands = {j.command: still + a for j, a in zip(robot.driven, robot.stance, strict=True)}
        for index, joint in enumerate(gait.joints):
            commands[joint.command] = commands[joint.command] + offsets[index]
        return commands | self._wheel_commands(belief, pace, load)

    def _wheel_commands(self, belief: Belief, pace: Signals, load: float) -> Signals:
        """A full action gives about the torque that the floor can take."""
        commands, top = {}, self.limits(belief.params)["forward"]
        legs = [leg for leg in self.gait.robot.legs if leg.wheel]
        for leg, wheel, rolling in zip(
            legs, self.wheels, self.gait.kinematics.rolling, strict=True
        ):
            action = belief.action[wheel.command]
            command = action * GRIP * load * leg.radius / belief.params[f"{wheel.name}.gain"]
            if wheel.drive == "velocity":
                speed = pace["forward"] - pace["turn"] * leg.place[1]
                command = command + speed / rolling + action * top / 2 / leg.radius
            commands[wheel.command] = command
        return commands

    def _imu(self, sensor: str, readings: Signals) -> Array:
        vectors = np.stack([readings[f"{sensor}.{axis}"] for axis in "xyz"], axis=1)
        return vectors @ self.gait.robot.axes.T

    def _odometry(self, belief: Belief) -> Signals:
        """It takes the feet that the gait has on the floor not to slip."""
        gait, readings = self.gait, belief.readings
        gyro = self._imu("gyro", readings)
        if self.wheels:
            speeds = np.stack([readings[wheel.velocity] for wheel in self.wheels], axis=1)
            return {"forward": (speeds * gait.kinematics.rolling).mean(axis=1), "turn": gyro[:, 2]}
        speeds = np.stack([readings[joint.velocity] for joint in gait.joints], axis=1)
        cycle = gait.cycle(belief.ticks / belief.settings.rate, belief.params)
        loads, jacobians = gait.loads(cycle, belief.memory["stepping"]), gait.kinematics.jacobians
        forward, left = (-(speeds @ jacobians[:, i].T * loads).mean(axis=1) for i in range(2))
        return {"forward": forward, "left": left, "turn": gyro[:, 2]}

    def reset(self, world: World, rows: Array) -> None:
        """In its stance, a little off it, and just above the floor."""
        robot, count = self.gait.robot, len(rows)
        spread = START if world.randomised and not world.scenario.experiment else 0
        world.batch.qpos[rows, : len(robot.standing_qpos)] = robot.standing_qpos
        for joint in self.gait.joints:
            world.position(joint.name)[rows] += world.rng.uniform(-spread, spread, count)
        pose = world.position(robot.free_joint)
        pose[rows, 2] += spread * robot.leg_length * world.rng.uniform(0.5, 1.5, count)
        pose[rows, 3:] += world.rng.uniform(-spread, spread, (count, 4)) / 3
        pose[rows, 3:] /= np.linalg.norm(pose[rows, 3:], axis=1, keepdims=True)

    def adapted(self, task: Task) -> Task:
        """The task `velocity`, with the control, the rewards and the training that suit legs."""
        robot = self.gait.robot
        actions = tuple(joint.command for joint in (*self.gait.joints, *self.wheels))

        def of_world(measure: Callable[[Locomotion], Array]) -> Callable[[World], Array]:
            return lambda world: measure(world.part(self.locomotion))

        def scripted(observation: Signals, params: Params) -> Signals:
            return dict.fromkeys(actions, 0 * observation["forward.pace"])

        def critic(world: World) -> Signals:
            assert task.critic
            return task.critic(world) | world.part(self.locomotion).privileged()

        penalties = {
            Locomotion.tilt: 8.0,
            Locomotion.crouch: 12.0,
            Locomotion.wobble: 5.0,
            Locomotion.missteps: 2.5,
            Locomotion.slip: 6.0,
            Locomotion.effort: 0.2,
            Locomotion.overload: 0.5,
            Locomotion.fidgeting: 4.0,
        }
        scores = {
            "survived": Score(lambda w: ~w.failed, good=(0.95, 1), phrase="it stayed up in"),
            **task.scores,
            "foot_lift": Score(of_world(Locomotion.foot_lift), during="mean", unit="m"),
            "foot_slip": Score(of_world(Locomotion.foot_slip), during="mean", unit="m/s"),
            "saturation": Score(of_world(Locomotion.saturation), during="mean"),
        }
        if self.wheels:
            del scores["foot_lift"]
        return replace(
            task,
            parts=[*task.parts, self.locomotion],
            contacts={leg.foot: (leg.foot, robot.floor) for leg in robot.legs},
            reset=self.reset,
            frames=2,
            remember=self.remember,
            actions=actions,
            act=self.act,
            failures={"fell": of_world(Locomotion.has_fallen)},
            rewards={
                **task.rewards,
                "alive": (4.0, task.rewards["alive"][1]),
                "near": (1.5, task.rewards["near"][1]),
                "action_change": (-1.5, action_change),
                "action_size": (-0.5, action_size),
                **{term.__name__: (-weight, of_world(term)) for term, weight in penalties.items()},
            },
            scores=scores,
            baselines={"scripted": scripted},
            critic=critic,
            known_to_critic=(),
            recipes={
                "ppo": {**task.recipes["ppo"], **RECIPE}
                | (BALANCING if len(robot.legs) <= 2 else {})
            },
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


def _usual_limits(gait: Gait, params: Params) -> dict[str, float]:
    legs, length = gait.robot.legs, gait.robot.leg_length
    rolls = any(leg.wheel for leg in legs)
    top = gait.top_speed(params) * (ON_WHEELS if rolls else 1 if len(legs) > 2 else ON_TWO_FEET)
    furthest = max(length / 2, *(math.hypot(*leg.place[:2]) for leg in legs))
    limits = {axis: share * top for axis, share in SHARES.items()}
    limits["turn"] /= furthest
    if rolls:
        del limits["left"]
    return limits


def _towards(value: Array, target: Array, most: float) -> Array:
    return value + np.clip(target - value, -most, most)
