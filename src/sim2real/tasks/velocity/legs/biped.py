"""A robot that walks on two feet."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.task import Task
from sim2real.tasks.velocity.legs.gait import STEP, Gait, in_stance
from sim2real.tasks.velocity.legs.walking import Walking

PACE = 0.4  # of the speeds that more legs of this length would have
# The script's reflexes, in the units of `Walking`'s. A search found them on two small bipeds.
CATCH_SPEED = 0.5  # both feet move the way that the robot is falling
LEVEL_RATE = 0.4  # the foot on the floor pushes against its rolling
ANKLE, ANKLE_RATE = np.array([0.2, 0.0]), 0.3  # flat soles press against a lean: forward, and left
RECIPE = {"gamma": 0.98}  # a fall takes longer to come


class BipedGait(Gait):
    """Short, low steps, with the body swaying from one foot to the other."""

    reach = STEP / 5, STEP / 5, 0.14

    def sway(self, cycle: Array, cadence: float) -> Array:
        """It is an inverted pendulum, so the quicker it steps the less it needs to move."""
        # The centre of pressure jumps between the feet. This is that square wave's first harmonic.
        pressure = 4 / np.pi * (in_stance(cycle) * self.places[:, 1]).mean(axis=1)
        return pressure / (1 + (2 * np.pi * cadence) ** 2 * self.robot.leg_length / GRAVITY)


@dataclass(frozen=True, kw_only=True, eq=False)
class Biped(Walking):
    """With no wide base to lean on, it keeps its feet under it and balances with its ankles."""

    gait_class: ClassVar = BipedGait
    trim_weights: ClassVar = {"forward": 0.35, "left": 0.35, "turn": 0.7}

    @staticmethod
    def top_speeds(gait: Gait, params: Params) -> dict[str, float]:
        return {axis: PACE * top for axis, top in Walking.top_speeds(gait, params).items()}

    def reflexes(self, belief: Belief) -> Array:
        kinematics, places = self.gait.kinematics, self.gait.places
        lean, rate, excess = self.imbalance(belief)
        forward = CATCH_SPEED * excess[:, [0]] - places[:, 0]
        left = CATCH_SPEED * excess[:, [1, 1]]
        up = -self.loads(belief) / 2 * LEVEL_RATE * (rate @ places.T)
        tipping = (ANKLE * lean + ANKLE_RATE * rate) @ kinematics.tipping
        return kinematics.nudge(forward, left, up) + tipping

    def adapted(self, task: Task) -> Task:
        task = super().adapted(task)
        return replace(task, recipes={"ppo": {**task.recipes["ppo"], **RECIPE}})
