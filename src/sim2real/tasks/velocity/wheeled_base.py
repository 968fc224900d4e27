"""A wheeled robot, as the task `velocity` needs to know it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.choices import Choices
from sim2real.rig.specs.control import ControlLaw
from sim2real.rig.task import Task
from sim2real.rig.world import World
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.tasks.mobile_base import MobileBase
from sim2real.tasks.rewards import action_change
from sim2real.tasks.speed_loop import SpeedLoop
from sim2real.tasks.velocity.predictor import SHOWN, Predictor

# The most that is asked by default, for a robot of size L: in √(g·L), and in √(g/L).
FASTEST, FASTEST_TURN = 2.0, 0.5
# The shares of the motors or the steering, and of the grip, that a steady motion may take. The
# rest is left for corrections.
MOST_EFFORT, MOST_GRIP = 0.9, 0.75
STEERED_REVERSE = 0.5  # of the forward limit: backwards, a car that understeers is unstable
AUTHORITY = 0.25  # the share of an axis's limit by which a policy can move the aim
SMOOTHNESS = 0.15  # the weight of changes in action, which here only move the aim
RECIPE = {"steps": 4_200_000, "exploration": 0.12, "gamma": 0.9, "tutoring": 10, "tutor_until": 0.7}


@dataclass(frozen=True, kw_only=True, eq=False)
class WheeledBase(MobileBase):
    """Its policy's actions, `forward` and `turn`, move the aim of a `Predictor`."""

    loop: SpeedLoop

    @classmethod
    def of(cls, robot: WheeledRobot, fastest: Mapping[str, float]) -> Self:
        if fault := unknown_name(fastest, ["forward", "turn"], "axis"):
            raise UserError(f"a wheeled robot's `fastest`: {fault}")
        loop = SpeedLoop(robot)
        usual = {
            "forward": FASTEST * math.sqrt(GRAVITY * loop.size),
            "turn": FASTEST_TURN * math.sqrt(GRAVITY / loop.size),
        }
        return cls(
            fastest={**usual, **fastest},
            mirror=loop.mirror(*(tuple(f"{axis}.{each}" for each in SHOWN) for axis in usual)),
            loop=loop,
        )

    def motion(self, world: World) -> Signals:
        truth = self.loop.robot.truth(world)
        return {"forward": truth["speed"], "turn": truth["yaw_rate"]}

    def sensed(self, belief: Belief) -> Signals:
        return Predictor(self.loop).estimate(belief)

    def observe(self, belief: Belief) -> Signals:
        names = [f"{axis}.{each}" for axis in self.fastest for each in SHOWN]
        return {name: belief.memory[name] for name in names} | self.loop.sent(belief)

    def limits(self, params: Params) -> Mapping[str, float]:
        can = self.loop.limits(params)
        return {
            "forward": min(self.fastest["forward"], MOST_EFFORT * can.speed),
            "turn": min(self.fastest["turn"], MOST_EFFORT * can.yaw_rate),
        }

    def feasible(self, asked: Signals, params: Params) -> Signals:
        """It keeps to the asked arc, or to the tightest that it can, and slows down as it must."""
        can, tops = self.loop.limits(params), self.limits(params)
        forward, turn = (np.clip(asked[axis], -1e3, 1e3) for axis in ("forward", "turn"))
        speed = np.abs(forward)
        effort = speed / np.where(forward < 0, can.reverse_speed, can.speed)
        if self.loop.is_steered:
            tightest = MOST_EFFORT * can.curvature * speed
            turn = np.clip(turn, -tightest, tightest)
            effort = np.maximum(
                effort, -forward * MOST_EFFORT / (STEERED_REVERSE * tops["forward"])
            )
        else:
            effort = effort + np.abs(turn) / can.yaw_rate  # of the outer wheel
        excess = np.maximum(effort / MOST_EFFORT, 1)
        excess = np.maximum(
            excess, np.maximum(speed / tops["forward"], np.abs(turn) / tops["turn"])
        )
        excess = np.maximum(excess, np.sqrt(speed * np.abs(turn) / (MOST_GRIP * can.grip)))
        return {"forward": forward / excess, "turn": turn / excess}

    def adapted(self, task: Task) -> Task:
        """The task `velocity`, with the control, the baseline and the training that suit wheels."""
        return replace(
            task,
            actions=("forward", "turn"),
            act=self.act,
            rewards={**task.rewards, "action_change": (-SMOOTHNESS, action_change)},
            baselines={"pi": ControlLaw(self.pi)},
            tutor=self.tutor,
            choose=_choose,
            known_to_critic=(),
            recipes={"ppo": {**task.recipes["ppo"], **RECIPE}},
        )

    def act(self, belief: Belief) -> Signals:
        aim, tops = self.aim(belief.readings, belief.params), self.limits(belief.params)
        shift = {axis: AUTHORITY * tops[axis] * belief.action[axis] for axis in aim}
        return Predictor(self.loop).commands(belief, aim, shift, tops)

    def tutor(self, world: World, belief: Belief) -> Signals:
        """It knows how wrong the estimate is, and moves the aim by that much."""
        motion, tops = self.motion(world), self.limits(belief.params)
        errors = {axis: belief.memory[f"{axis}.estimate"] - motion[axis] for axis in motion}
        return {axis: np.clip(errors[axis] / (AUTHORITY * tops[axis]), -1, 1) for axis in errors}

    def pi(self, belief: Belief) -> Signals:
        """The baseline: PI with feed-forward, on the sensors' own readings."""
        return self.loop.commands(belief, self.aim(belief.readings, belief.params))


def _choose(choices: Choices) -> None:
    choices.take("frames", 4, "the predictor allows for the delay, so a short history will do")
