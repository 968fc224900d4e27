"""A robot that walks on feet."""

import math
from dataclasses import dataclass, replace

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
SIDEWAYS, BACKWARDS, ON_TWO_FEET = 0.36, 0.6, 0.4
# The script's reflexes, in units of the leg's length L and of √(L/g). A search found them on three
# quadrupeds of 3 to 45 kg. Without them, one with a narrow stance rolls over within a few steps.
CATCH_SPEED, CATCH_LEAN = 0.7, 0.3  # every foot moves the way that the robot is falling
STEADY = 0.2  # feet on the floor push sideways against its rolling and pitching
LEVEL, LEVEL_RATE = 0.7, 0.3  # and push its low side up
SOFT = 0.25  # rad of sag, below which those two fade: through stiff servos they would ring
SPREAD = 0.09  # feet stand this much wider while they step
TRIM = {"forward": 0.6, "left": 0.6, "turn": 1.3}  # the weight of each axis's trim
BIPED_RECIPE = {"gamma": 0.98}  # a fall takes longer to come


@dataclass(frozen=True, kw_only=True, eq=False)
class Walking(LeggedBase):
    """Its policy's actions are added to the commands of a scripted `Gait`."""

    @staticmethod
    def top_speeds(gait: Gait, params: Params) -> dict[str, float]:
        top = gait.top_speed(params) * (1 if len(gait.robot.legs) > 2 else ON_TWO_FEET)
        return {"forward": top, "left": SIDEWAYS * top}

    def feasible(self, asked: Signals, params: Params) -> Signals:
        aim, backwards = super().feasible(asked, params), BACKWARDS * self.limits(params)["forward"]
        return aim | {"forward": np.maximum(aim["forward"], -backwards)}

    def odometry(self, belief: Belief) -> Signals:
        """It takes the feet that the gait has on the floor not to slip."""
        gait = self.gait
        speeds = as_columns(belief.readings, [joint.velocity for joint in gait.joints])
        loads, jacobians = self._loads(belief), gait.kinematics.treading
        forward, left = (-(speeds @ jacobians[:, i].T * loads).mean(axis=1) for i in range(2))
        return {"forward": forward, "left": left}

    def remember(self, belief: Belief) -> Signals:
        """With the gait's clock, which fades out when the robot is asked to stand."""
        kept, tick = super().remember(belief), 1 / belief.settings.rate
        paces = np.stack([kept[f"{axis}.pace"] for axis in self.fastest])
        is_moving = (np.abs(paces) > STILL).any(axis=0) | self.gait.never_rests
        stepping = towards(belief.memory["stepping"], is_moving, 2 * tick / RAMP)
        angle = 2 * np.pi * self.gait.cadence(belief.params) * tick * belief.ticks
        clock = {"clock.sin": stepping * np.sin(angle), "clock.cos": stepping * np.cos(angle)}
        return kept | clock | {"stepping": stepping}

    def act(self, belief: Belief) -> Signals:
        """A soft servo must be aimed further off to give the same force, so it may be."""
        gait, memory = self.gait, belief.memory
        tick, stepping = 1 / belief.settings.rate, memory["stepping"]
        motion = {a: memory[f"{a}.pace"] + stepping * TRIM[a] * memory[f"{a}.trim"] for a in TRIM}
        scripted = gait.commands(tick * belief.ticks, motion, stepping, belief.params, tick)
        sag = np.minimum(self._sag(belief.params), 2 * AUTHORITY)
        return self.leg_commands(belief, scripted + self._reflexes(belief), AUTHORITY + sag)

    def _sag(self, params: Params) -> Array:
        """About how far each servo gives way under the robot's weight, in rad."""
        robot = self.gait.robot
        torque = robot.mass * GRAVITY * robot.leg_length / len(robot.legs)
        return torque / self.gait.per_joint("gain", params)

    def _reflexes(self, belief: Belief) -> Array:
        """Offsets of the joints that keep the robot up while it steps, as world × joint."""
        robot, memory = self.gait.robot, belief.memory
        length, places = robot.leg_length, np.array([leg.place[:2] for leg in robot.legs]).T
        seconds, stepping = math.sqrt(length / GRAVITY), memory["stepping"][:, None]
        # Each is world × (forward, left).
        lean = self.imu("gravity", belief)[:, :2]
        softness = min(self._sag(belief.params).mean() / SOFT, 1) ** 2
        rate = softness * seconds * self.imu("gyro", belief)[:, 1::-1] * [1, -1]
        excess = [memory[f"{a}.estimate"] - memory[f"{a}.pace"] for a in ("forward", "left")]
        catch = CATCH_SPEED * seconds * np.stack(excess, axis=1) + CATCH_LEAN * length * lean
        planted, steady = self._loads(belief) / 2, STEADY * length * rate
        forward, left = (catch[:, [axis]] - planted * steady[:, [axis]] for axis in range(2))
        wider = SPREAD * length * np.sign(places[1]) * (len(robot.legs) > 2)
        up = -planted * ((LEVEL * lean + LEVEL_RATE * rate) @ places)
        return stepping * self.gait.kinematics.nudge(forward, left + wider, up)

    def _loads(self, belief: Belief) -> Array:
        cycle = self.gait.cycle(belief.ticks / belief.settings.rate, belief.params)
        return self.gait.loads(cycle, belief.memory["stepping"])

    def adapted(self, task: Task) -> Task:
        task, is_biped = super().adapted(task), len(self.gait.robot.legs) <= 2
        lift = Score(self.measured(Locomotion.foot_lift), during="mean", unit="m")
        recipe = {**task.recipes["ppo"], **(BIPED_RECIPE if is_biped else {})}
        return replace(task, scores={**task.scores, "foot_lift": lift}, recipes={"ppo": recipe})
