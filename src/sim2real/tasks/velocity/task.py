"""The ready task `velocity`: follow an asked speed and turn rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.rig.task import Task
from sim2real.rig.terms import Goal, Score
from sim2real.rig.world import Part, World
from sim2real.robots.legged.anatomy import rolls
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.tasks.mobile_base import GOALS, MobileBase
from sim2real.tasks.rewards import action_change
from sim2real.tasks.velocity.legs.biped import Biped
from sim2real.tasks.velocity.legs.rolling import Rolling
from sim2real.tasks.velocity.legs.walking import Walking
from sim2real.tasks.velocity.wheeled_base import WheeledBase

UNITS = {"forward": "m/s", "left": "m/s", "turn": "rad/s"}
SCORES = {"forward": "speed_error", "left": "sideways_error", "turn": "turn_error"}
PER_AXIS = ("aim", "error", "small_error", "true_error")  # inputs of the networks, as AXIS.NAME

HOLD = (1.5, 2.5)  # settling times for which a motion is asked
STILL = 0.1  # the chance that every axis is asked for 0
AXIS_STILL = {1: 0.15, 2: 0.15, 3: 0.33}  # that any one is, by their number: pure turns must occur
RAMPED = 0.3  # the chance that a change is gradual, as from a planner, and not a step
DRAWS = 3  # of a motion, of which the first feasible one is asked for, or else the last

RECIPE = {
    "steps": 1_500_000,
    "worlds": 256,
    "batch": 1024,
    "layers": "64,64",
    "exploration": 0.2,
    "entropy": 0,
    "mirror": True,
    "patience": 0,  # the last gains in accuracy are too small a share of the return to count
}


def velocity_task(
    robot: WheeledRobot | LeggedRobot | MobileBase, *, fastest: Mapping[str, float] | None = None
) -> Task:
    """Follow an asked speed and turn rate, from the robot's own sensors.

    Its goals are `asked.forward` (m/s) and `asked.turn` (rad/s), and `asked.left` if the robot
    can move sideways. Its scores are `speed_error` and `turn_error` once the robot has had time to
    settle, and `tracking_error` at all times. A wheeled robot has the baseline `pi`, and a legged
    one `scripted`.

    Args:
        robot: A `WheeledRobot`, a `LeggedRobot`, or for any other a `MobileBase` that describes it.
        fastest: The most to ask for, as in `{"forward": 1.0, "turn": 2.0}`. For a wheeled or
            legged robot the default follows from its size and its motors.
    """
    if isinstance(robot, WheeledRobot):
        base = WheeledBase.of(robot, fastest or {})
        return base.adapted(velocity_task(base))
    if isinstance(robot, LeggedRobot):
        kind = Rolling if rolls(robot.legs) else Biped if len(robot.legs) == 2 else Walking
        legged = kind.of(robot, fastest or {})
        return legged.adapted(velocity_task(legged))
    if not isinstance(robot, MobileBase):
        raise UserError("velocity_task takes a wheeled robot, a legged one, or a MobileBase object")
    robot = replace(robot, fastest={**robot.fastest, **fastest}) if fastest else robot
    tracking, fastest = _Tracking(robot), robot.fastest
    errors = {
        SCORES[axis]: Score(
            partial(tracking.settled_error, axis),
            during="rms",
            good=(0, robot.tolerance[axis]),
            unit=UNITS[axis],
        )
        for axis in fastest
    }
    return Task(
        goals={GOALS[a]: Goal(UNITS[a], limit=partial(tracking.limit, a)) for a in fastest},
        parts=[type("Joystick", (_Joystick,), {"base": robot})],
        seconds=max(10, math.ceil(3 * HOLD[1] * robot.settling)),
        frames=3,
        observe=tracking.observe,
        rewards={
            "alive": (3.0, lambda world: ~world.failed),  # so that it never pays to fail
            "error": (-3.0, lambda world: np.minimum(tracking.relative_error(world), 1)),
            "near": (0.5, tracking.nearness),
            "action_change": (-0.4, action_change),
        },
        scores=errors | {"tracking_error": Score(tracking.relative_error, during="mean")},
        critic=tracking.critic,
        mirror=tracking.mirror(),
        recipes={"ppo": RECIPE},
    )


class _Joystick(Part):
    """Stands in for whoever drives: it asks for a new motion every few seconds.

    In a copy of a real run it follows that run's goals, and times how long they have been steady.
    """

    base: MobileBase

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._limits = self.base.limits(world.params)
        self._from, self._to = np.zeros((2, len(self._limits), world.count))  # axis × world
        self._age, self._ramp, self._hold = np.zeros((3, world.count))  # s

    def reset(self, rows: Array) -> None:
        self._to[:, rows] = 0
        self._change(rows)
        self._ask()

    def update(self, seconds: Array) -> None:
        self._age += seconds
        like = self.world.scenario.like
        if like and like.goals.keys() == self.world.goals.keys():
            self._follow(like.goals_at(self.world.time))
        elif len(due := np.flatnonzero(self._age > self._ramp + self._hold)):
            self._change(due)
        self._ask()

    def _follow(self, goals: Signals) -> None:
        asked = np.array([goals[GOALS[axis]] for axis in self._limits])
        tolerances = [[self.base.tolerance[axis]] for axis in self._limits]
        is_new = (np.abs(asked - self._to) > tolerances).any(axis=0)
        self._to[:, is_new], self._age[is_new], self._ramp[:] = asked[:, is_new], 0, 0

    def _change(self, rows: Array) -> None:
        rng, count, settling = self.world.rng, len(rows), self.base.settling
        self._from[:, rows], self._to[:, rows] = self._to[:, rows], self._drawn(count)
        self._ramp[rows] = (rng.random(count) < RAMPED) * rng.uniform(0, 2 * settling, count)
        self._age[rows], self._hold[rows] = 0, settling * rng.uniform(*HOLD, count)

    def _drawn(self, count: int) -> Array:
        rng, tops = self.world.rng, np.array(list(self._limits.values()))[:, None]
        shape = len(tops), count * DRAWS
        drawn = tops * rng.uniform(-1, 1, shape) * (rng.random(shape) > AXIS_STILL[len(tops)])
        aims = self.base.feasible(dict(zip(self._limits, drawn, strict=True)), self.world.params)
        will_do = (np.abs([aims[axis] for axis in self._limits] - drawn) < 1e-9).all(axis=0)
        will_do[DRAWS - 1 :: DRAWS] = True
        chosen = DRAWS * np.arange(count) + will_do.reshape(count, DRAWS).argmax(axis=1)
        return drawn[:, chosen] * (rng.random(count) > STILL)

    def _ask(self) -> None:
        left = np.maximum(self._ramp - self._age, 0) / np.maximum(self._ramp, 1e-9)
        for axis, asked in zip(
            self._limits, self._to + left * (self._from - self._to), strict=True
        ):
            self.world.goals[GOALS[axis]][:] = asked
        self.world.memory["steady_for"] = self._age - self._ramp


@dataclass(frozen=True)
class _Tracking:
    base: MobileBase

    def limit(self, axis: str, params: Params) -> tuple[float, float]:
        top = self.base.limits(params)[axis]
        return -top, top

    def observe(self, belief: Belief) -> Signals:
        aim, sensed = self.base.aim(belief.readings, belief.params), self.base.sensed(belief)
        seen = {f"{axis}.aim": aim[axis] for axis in aim}
        for axis in filter(sensed.__contains__, aim):
            seen[f"{axis}.error"] = error = aim[axis] - sensed[axis]
            seen[f"{axis}.small_error"] = np.tanh(error / (3 * self.base.tolerance[axis]))
        return seen | self.base.observe(belief) | belief.action

    def errors(self, world: World) -> Signals:
        """The feasible motion less the true one."""
        aim, motion = self.base.aim(world.goals, world.params), self.base.motion(world)
        return {axis: aim[axis] - motion[axis] for axis in aim}

    def settled_error(self, axis: str, world: World) -> Array:
        has_settled = world.memory["steady_for"] > self.base.settling
        return np.where(has_settled, self.errors(world)[axis], np.nan)

    def relative_error(self, world: World) -> Array:
        """The mean over the axes, each as a fraction of the most that is asked of it."""
        limits, errors = self.base.limits(world.params), self.errors(world)
        return np.mean([np.abs(errors[axis]) / limits[axis] for axis in errors], axis=0)

    def nearness(self, world: World) -> Array:
        errors = self.errors(world).items()
        return np.mean([np.exp(-np.abs(e) / self.base.tolerance[a]) for a, e in errors], axis=0)

    def critic(self, world: World) -> Signals:
        return {f"{axis}.true_error": error for axis, error in self.errors(world).items()}

    def mirror(self) -> Mirror | None:
        """The robot's own, with the names that the task adds."""
        if not (own := self.base.mirror):
            return None
        forward, *sideways = ([f"{axis}.{each}" for each in PER_AXIS] for axis in GOALS)
        return replace(own, same=(*own.same, *forward), negated=(*own.negated, *chain(*sideways)))
