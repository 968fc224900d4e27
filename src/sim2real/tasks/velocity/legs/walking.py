"""A robot that walks on feet."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.task import Task
from sim2real.rig.terms import Score
from sim2real.tasks.velocity.legs.base import AUTHORITY, RAMP, LeggedBase, towards
from sim2real.tasks.velocity.legs.gait import Gait
from sim2real.tasks.velocity.legs.locomotion import STILL, Locomotion

# Shares of the gait's top speed.
SIDEWAYS, BACKWARDS = 0.36, 0.6
AT_ONCE = 1.35  # the largest root sum of squares of the axes, each as a share of its top speed
# The script's reflexes, in units of the leg's length L and of √(L/g). A search found them on three
# quadrupeds of 3 to 45 kg. Without them, one with a narrow stance rolls over within a few steps.
CATCH_SPEED, CATCH_LEAN = 0.7, 0.3  # every foot moves the way that the robot is falling
STEADY = 0.2  # feet on the floor push sideways against its rolling and pitching
LEVEL, LEVEL_RATE = 0.7, 0.3  # and push its low side up
SOFT = 0.25  # rad of sag, below which those two fade: through stiff servos they would ring
SPREAD = 0.09  # feet stand this much wider while they step


@dataclass(frozen=True, kw_only=True, eq=False)
class Walking(LeggedBase):
    """Its policy's actions are added to the commands of a scripted `Gait`."""

    trim_weights: ClassVar = {"forward": 0.6, "left": 0.6, "turn": 1.3}

    @staticmethod
    def top_speeds(gait: Gait, params: Params) -> dict[str, float]:
        top = gait.top_speed(params)
        return {"forward": top, "left": SIDEWAYS * top}

    def feasible(self, asked: Signals, params: Params) -> Signals:
        """A stride cannot be at its longest along every axis at once."""
        aim, limits = super().feasible(asked, params), self.limits(params)
        aim = aim | {"forward": np.maximum(aim["forward"], -BACKWARDS * limits["forward"])}
        size = np.sqrt(sum((aim[axis] / top) ** 2 for axis, top in limits.items()))
        return {axis: speed / np.maximum(size / AT_ONCE, 1) for axis, speed in aim.items()}

    def odometry(self, belief: Belief) -> Signals:
        """It takes the feet that the gait has on the floor not to slip."""
        gait = self.gait
        speeds = as_columns(belief.readings, [joint.velocity for joint in gait.joints])
        loads, jacobians = self.loads(belief), gait.kinematics.treading
        forward, left = (-(speeds @ jacobians[:, i].T * loads).mean(axis=1) for i in range(2))
        return {"forward": forward, "left": left}

    def remember(self, belief: Belief) -> Signals:
        """With the gait's clock, which fades out when the robot is asked to stand."""
        kept, tick = super().remember(belief), 1 / belief.settings.rate
        paces = np.stack([kept[f"{axis}.pace"] for axis in self.fastest])
        is_moving = (np.abs(paces) > STILL).any(axis=0) | self.gait.never_rests
        stepping = towards(belief.memory["stepping"], is_moving, 2 * tick / RAMP)
        angle = 2 * np.pi * self.gait.stride(belief.params).cadence * tick * belief.ticks
        clock = {"clock.sin": stepping * np.sin(angle), "clock.cos": stepping * np.cos(angle)}
        return kept | clock | {"stepping": stepping}

    def act(self, belief: Belief) -> Signals:
        """A soft servo must be aimed further off to give the same force, so it may be."""
        gait, memory = self.gait, belief.memory
        tick, stepping = 1 / belief.settings.rate, memory["stepping"]
        motion = {
            axis: memory[f"{axis}.pace"] + stepping * weight * memory[f"{axis}.trim"]
            for axis, weight in self.trim_weights.items()
        }
        scripted = gait.commands(tick * belief.ticks, motion, stepping, belief.params, tick)
        scripted = scripted + stepping[:, None] * self.reflexes(belief)
        sag = np.minimum(gait.stride(belief.params).sags, 2 * AUTHORITY)
        return self.leg_commands(belief, scripted, AUTHORITY + sag)

    def reflexes(self, belief: Belief) -> Array:
        """Offsets of the joints that keep the robot up while it steps, as world × joint."""
        length, places = self.gait.robot.leg_length, self.gait.places
        lean, rate, excess = self.imbalance(belief)
        rate = rate * min(self.gait.stride(belief.params).sags.mean() / SOFT, 1) ** 2
        catch = CATCH_SPEED * excess + CATCH_LEAN * length * lean
        planted, steady = self.loads(belief) / 2, STEADY * length * rate
        forward, left = (catch[:, [axis]] - planted * steady[:, [axis]] for axis in range(2))
        wider = SPREAD * length * np.sign(places[:, 1])
        up = -planted * ((LEVEL * lean + LEVEL_RATE * rate) @ places.T)
        return self.gait.kinematics.nudge(forward, left + wider, up)

    def imbalance(self, belief: Belief) -> tuple[Array, Array, Array]:
        """Its lean (rad), how much that grows in √(L/g) s, and how far (m) it gains on its pace.

        Each is world × (forward, left). The gain is over the same time.
        """
        memory, seconds = belief.memory, math.sqrt(self.gait.robot.leg_length / GRAVITY)
        rate = self.imu("gyro", belief)[:, 1::-1] * [1, -1]
        excess = [memory[f"{a}.estimate"] - memory[f"{a}.pace"] for a in ("forward", "left")]
        return (
            self.imu("gravity", belief)[:, :2],
            seconds * rate,
            seconds * np.stack(excess, axis=1),
        )

    def loads(self, belief: Belief) -> Array:
        cycle = self.gait.cycle(belief.ticks / belief.settings.rate, belief.params)
        return self.gait.loads(cycle, belief.memory["stepping"])

    def adapted(self, task: Task) -> Task:
        task = super().adapted(task)
        lift = Score(self.measured(Locomotion.foot_lift), during="mean", unit="m")
        return replace(task, scores={**task.scores, "foot_lift": lift})
