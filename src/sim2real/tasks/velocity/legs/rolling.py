"""A robot with a wheel at the end of each leg. On two wheels, it also balances."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.task import Task
from sim2real.robots.legged.anatomy import balances
from sim2real.tasks.velocity.legs.base import AUTHORITY, LeggedBase
from sim2real.tasks.velocity.legs.gait import Gait

PACE = 0.7  # of the speed at which legs of this length could walk
GRIP = 0.5  # the share of its load with which a full action makes a wheel push
TURN_RESPONSE = 3.0  # 1/s, at which the script takes out an error in the turn rate
BRACING = 2.5  # times the stiffness at which the legs would just not roll apart
TURN_TRIM = 3.0  # times what feet need, as tyres scrub in a turn
LEAD = 0.03  # s by which bracing looks ahead, or the loop's delay would make the legs ring
# What the balancing LQR tolerates: a lean in rad, a speed in √(g · height), a push in weights.
LEAN, EXCESS, EFFORT = 0.07, 0.25, 0.15
RECIPE = {"gamma": 0.98}
# A weak robot falls as it starts. In long episodes, nearly all steps would be of the other robots.
TRAINING_SECONDS = 4.0
ALIVE = 12.0  # its reward, which must outweigh the penalties of a wild recovery


@dataclass(frozen=True, kw_only=True, eq=False)
class Rolling(LeggedBase):
    """Its policy's actions are added to its stance, and to a script's commands for the wheels."""

    settling: float = 2.0  # a balancing robot must lean before it can speed up

    @staticmethod
    def top_speeds(gait: Gait, params: Params) -> dict[str, float]:
        wheels = [leg.radius * leg.wheel.max_speed for leg in gait.robot.legs if leg.wheel]
        return {"forward": PACE * min(gait.top_speed(params), *wheels)}

    def odometry(self, belief: Belief) -> Signals:
        """A wheel's encoder pitches with the robot, so that is added."""
        legs, rolling = self.gait.robot.legs, self.gait.kinematics.rolling
        speeds = as_columns(belief.readings, [wheel.velocity for wheel in self.wheels])
        pitching = self.imu("gyro", belief)[:, 1] * np.mean([leg.radius for leg in legs])
        return {"forward": (speeds * rolling).mean(axis=1) + pitching}

    def act(self, belief: Belief) -> Signals:
        gait, legs, memory = self.gait, self.gait.robot.legs, belief.memory
        scripted = gait.standing(belief.params) + self._bracing(belief)
        commands = self.leg_commands(belief, scripted, AUTHORITY)
        forward = memory["forward.pace"] + memory["forward.trim"]
        turn = memory["turn.pace"] + TURN_TRIM * memory["turn.trim"]
        # Pushes are the forces on the floor, in N.
        driving = self._balancing(belief, forward) if balances(legs) else 0
        spread = sum(leg.place[1] ** 2 for leg in legs)
        lagging = turn - self.imu("gyro", belief)[:, 2]
        turning = TURN_RESPONSE * gait.kinematics.inertia[2] / spread * lagging
        most = GRIP * gait.robot.leg_load
        for leg, wheel, rolling in zip(legs, self.wheels, gait.kinematics.rolling, strict=True):
            action = belief.action[wheel.command]
            push = most * action + driving - leg.place[1] * turning
            command = push * rolling / belief.params[f"{wheel.name}.gain"]
            if wheel.drive == "velocity":
                speed = forward - leg.place[1] * turn + action * self.fastest["forward"] / 2
                command = command + speed / rolling
            commands[wheel.command] = command
        return commands

    def _bracing(self, belief: Belief) -> Array:
        """Keeps the wheels abreast. On soft servos, the robot's weight would do the splits."""
        robot, ahead = self.gait.robot, self.gait.kinematics.jacobians[:, 0]
        stiffness = BRACING * robot.leg_load / robot.leg_length  # N/m
        springs = stiffness * (ahead - ahead.mean(axis=0)).T @ ahead
        bends, bending = self._legs(belief)
        return -(bends + LEAD * bending) @ (springs / self.gait.stride(belief.params).gains)

    def _balancing(self, belief: Belief, speed: Array) -> Array:
        """Each wheel's push, by LQR on the lean, its rate, the excess speed and the last push."""
        robot, kinematics, memory = self.gait.robot, self.gait.kinematics, belief.memory
        wheel, height = self.wheels[0], -robot.legs[0].place[2]
        damping = belief.params[f"{wheel.name}.gain"] if wheel.drive == "velocity" else 0.0
        sizes = robot.mass, height, kinematics.inertia[1], robot.legs[0].radius
        gains = _balancing_gains(*sizes, 2 * damping, 1 / belief.settings.rate)
        # The lean is that of the centre of mass, as soft hips let the base nod by itself.
        bends, bending = self._legs(belief)
        lean = self.imu("gravity", belief)[:, 0] + bends @ kinematics.shifting / height
        rate = self.imu("gyro", belief)[:, 1] + bending @ kinematics.shifting / height
        excess = self.odometry(belief)["forward"] - speed
        memory["push"] = -np.stack([lean, rate, excess, memory["push"]], axis=1) @ gains
        return memory["push"] / 2

    def _legs(self, belief: Belief) -> tuple[Array, Array]:
        """Their joints' angles from the stance, and speeds, as world × joint."""
        speeds = as_columns(belief.readings, [joint.velocity for joint in self.gait.joints])
        return np.stack(list(self.from_stance(belief).values()), axis=1), speeds

    def adapted(self, task: Task) -> Task:
        task = super().adapted(task)
        recipes = {"ppo": {**task.recipes["ppo"], **RECIPE}}
        rewards = {**task.rewards, "alive": (ALIVE, task.rewards["alive"][1])}
        return replace(task, recipes=recipes, rewards=rewards, training_seconds=TRAINING_SECONDS)


@cache
def _balancing_gains(
    mass: float, height: float, inertia: float, radius: float, damping: float, tick: float
) -> Array:
    """For a rigid body on an axle, whose commands arrive one tick late.

    Args:
        height: Of the centre of mass above the axle, in m.
        inertia: About the centre of mass, in kg·m².
        damping: Of the wheels' speed servos together, in N·m·s/rad.
    """
    moment = mass * height
    masses = np.array([[inertia + moment * height, moment], [moment, mass]])
    # The generalised forces on the lean and the axle, for each of lean, rate, speed and push.
    wheel_force = np.array([0, damping / radius, -damping / radius**2, 1])
    forces = np.outer([-radius, 1], wheel_force)
    forces[0, 0] = moment * GRAVITY
    step = expm(tick * np.vstack([[0, 1, 0, 0], np.linalg.solve(masses, forces), np.zeros(4)]))
    step[3], push = 0, np.eye(4)[:, 3:]
    costs = np.diag([1 / LEAN**2, 0, 1 / (EXCESS**2 * GRAVITY * height), 0])
    effort = np.array([[1 / (EFFORT * mass * GRAVITY + damping / radius**2) ** 2]])
    value = solve_discrete_are(step, push, costs, effort)
    return np.linalg.solve(effort + push.T @ value @ push, push.T @ value @ step)[0]
