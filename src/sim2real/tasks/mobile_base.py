"""What the task `velocity` needs to know of a robot, whether it rolls, balances or walks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.rig.topics import FORWARD, LEFT, TURN
from sim2real.rig.world import World

GOALS = {"forward": FORWARD, "left": LEFT, "turn": TURN}  # by axis
TOLERANCE = {"forward": 0.05, "left": 0.05, "turn": 0.2}


@dataclass(frozen=True, kw_only=True, eq=False)
class MobileBase(ABC):
    """Describes how a robot moves over the floor. Subclass it, and give one to `velocity_task`.

    A motion has a value for each of the robot's axes, which are some of `forward` and `left`
    (m/s) and `turn` (rad/s, to the left).

    Attributes:
        fastest: The most that is ever asked for, either way. Its keys are the robot's axes.
        tolerance: The RMS error on each axis that counts as good, once the robot has settled.
        settling: The seconds that the robot is given to reach a new motion.
        mirror: If its left and right are alike, what a mirror does to its actions and to what
            `observe` gives. Training is then quicker.
    """

    fastest: Mapping[str, float]
    tolerance: Mapping[str, float] = field(default_factory=TOLERANCE.copy)
    settling: float = 1.0
    mirror: Mirror | None = None

    def __post_init__(self) -> None:
        if fault := unknown_name([*self.fastest, *self.tolerance], TOLERANCE, "axis"):
            raise UserError(fault)
        object.__setattr__(self, "tolerance", {**TOLERANCE, **self.tolerance})
        sizes = *self.fastest.values(), *self.tolerance.values(), self.settling
        if not (self.fastest and all(0 < size < math.inf for size in sizes)):
            raise UserError(
                'fastest, tolerance and settling must be above 0, as in fastest={"forward": 0.5}'
            )

    @abstractmethod
    def motion(self, world: World) -> Signals:
        """The true motion, for rewards and scores."""

    @abstractmethod
    def sensed(self, belief: Belief) -> Signals:
        """The motion as the sensors show it. Leave out an axis that they do not show."""

    def observe(self, belief: Belief) -> Signals:
        """What else the policy needs to see, such as the robot's tilt or its joints."""
        return {}

    def limits(self, params: Params) -> Mapping[str, float]:
        """`fastest`, lowered to what a robot with these params can do."""
        return self.fastest

    def feasible(self, asked: Signals, params: Params) -> Signals:
        """The motion to aim for, which is the asked one if the robot can do that."""
        return {axis: np.clip(asked[axis], -top, top) for axis, top in self.limits(params).items()}

    def aim(self, goals: Signals, params: Params) -> Signals:
        """The feasible motion for the task's goals, which are named as `asked.forward` is."""
        return self.feasible({axis: goals[GOALS[axis]] for axis in self.fastest}, params)
