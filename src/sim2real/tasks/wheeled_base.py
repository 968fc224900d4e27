"""A wheeled robot, as the task `velocity` needs to know it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.rig.belief import Belief
from sim2real.rig.world import World
from sim2real.robots.wheeled.kinds import GRAVITY
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.tasks.mobile_base import MobileBase
from sim2real.tasks.wheeled_control import SpeedLoop

# The most that is asked by default, for a robot of size L: in √(g·L), and in √(g/L).
FASTEST, FASTEST_TURN = 2.0, 0.5
# The shares of the motors or the steering, and of the grip, that a steady motion may take. The
# rest is left for corrections.
MOST_EFFORT, MOST_GRIP = 0.9, 0.75


@dataclass(frozen=True, kw_only=True, eq=False)
class WheeledBase(MobileBase):
    """Its policy's actions, `forward` and `turn`, correct a `SpeedLoop`."""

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
            fastest={**usual, **fastest}, mirror=loop.mirror(("forward",), ("turn",)), loop=loop
        )

    def motion(self, world: World) -> Signals:
        truth = self.loop.robot.truth(world)
        return {"forward": truth["speed"], "turn": truth["yaw_rate"]}

    def sensed(self, belief: Belief) -> Signals:
        return self.loop.sense(belief)

    def observe(self, belief: Belief) -> Signals:
        return self.loop.observe(belief)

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
        else:
            effort = effort + np.abs(turn) / can.yaw_rate  # of the outer wheel
        excess = np.maximum(effort / MOST_EFFORT, 1)
        excess = np.maximum(
            excess, np.maximum(speed / tops["forward"], np.abs(turn) / tops["turn"])
        )
        excess = np.maximum(excess, np.sqrt(speed * np.abs(turn) / (MOST_GRIP * can.grip)))
        return {"forward": forward / excess, "turn": turn / excess}

    def act(self, belief: Belief) -> Signals:
        params, action = belief.params, belief.action
        extra = {
            "forward": action["forward"] * self.loop.limits(params).acceleration,
            "turn": action["turn"] * self.limits(params)["turn"],
        }
        return self.loop.commands(belief, self.aim(belief.readings, params), extra)
