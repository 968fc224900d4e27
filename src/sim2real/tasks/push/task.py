"""Declares the task: its episodes, rewards and scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, as_columns
from sim2real.core.units import GRAVITY
from sim2real.rig.belief import Belief
from sim2real.rig.choices import Choices
from sim2real.rig.task import Task
from sim2real.rig.terms import Goal, Score, Sensor
from sim2real.rig.world import World
from sim2real.robots.jointed.arm.arm import Arm
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.tasks.push.control import ACTIONS, SEEN, TARGET, Pusher
from sim2real.tasks.push.cube import CONTACTS, CUBE, Camera, Cube, Range
from sim2real.tasks.push.workspace import Area, points_at
from sim2real.tasks.rewards import reaching

SPEED = 0.3  # of the arm's reach, in a second
SHORTEST = 2.5  # times the tolerance: how far the goal is from the cube, where the area allows
CANDIDATES = 16  # goals that are drawn to find one so far away
TOPPLED = math.radians(30)
TOUCH = 1e-3  # N
RECIPE = {
    "steps": 1_000_000,
    "gamma": 0.98,
    "exploration": 0.15,
    "entropy": 0,
    "rollout": 16,
    "batch": 512,
    "learning_rate": 2e-3,
    "tutoring": 15,
    "tutor_until": 1,
    "choose_from": 0.8,
}


def push_task(
    real: GuardedRobot,
    *,
    tip: str | None = None,
    offset: Sequence[float] = (0, 0, 0),
    size: float | None = None,
    mass: float | None = None,
    friction: Range = (0.25, 0.5),
    radii: Range | None = None,
    bearings: Range | None = None,
    delay: Range = (0.03, 0.15),
    noise: Range = (0.001, 0.003),
    tolerance: float = 0.02,
) -> Task:
    """Push a cube from one random place on the table to another, with the gripper's tip.

    The cube is the scene's own loose box, or else one is added. Each episode's is up to a tenth
    larger or smaller, and from half to twice as heavy. The goals are `target.x` and `target.y`, and
    the supplied readings `cube.x` and `cube.y`, in the model's world frame. The baseline `script`
    is the hand-written controller that training starts by imitating.

    Args:
        real: The robot's `RealRobot`, which knows its joints and its table.
        tip: The site or body whose frame holds the tip. By default it is guessed.
        offset: The tip's position in that frame, in m.
        size: The cube's side, in m. By default the scene's cube's, or about 1/7 of the arm's reach.
        mass: In kg. By default the scene's cube's, or that of light wood.
        friction: The range of the cube's coefficient, on the table and on the gripper.
        radii: How near the arm's first joint and how far from it the cube and its goal lie, in m.
        bearings: Between which directions they lie, in rad from x towards y. Give both this and
            `radii`, or neither to have them guessed.
        delay: The range of the time for the cube's position to arrive, in s.
        noise: The range of that position's standard deviation, in m.
        tolerance: A cube this near its goal has reached it, in m.
    """
    for name, value in {"size": size, "mass": mass, "tolerance": tolerance}.items():
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"push_task's {name} must be a number above 0, not {value!r}")
    ranges = {"friction": friction, "radii": radii, "delay": delay, "noise": noise}
    for name, pair in (ranges | {"bearings": bearings}).items():
        least = 0 if name in ranges else -math.inf
        if pair is not None and not (np.shape(pair) == (2,) and least <= pair[0] <= pair[1] < 100):
            raise UserError(f"push_task's {name} must be like (lowest, highest), not {pair!r}")
    if (radii is None) != (bearings is None):
        raise UserError("push_task needs both radii and bearings, or neither")

    arm = Arm(real, "push", tip, offset, works_low=True)
    cube = Cube.of(arm, size, mass, friction)
    area = Area(radii, bearings) if radii and bearings else None
    pusher = Pusher(cube, area, SPEED * arm.reach, tolerance)
    camera = type("Camera", (Camera,), {"cube": cube, "delay": delay, "noise": noise})
    push = _Push(pusher, cube, tolerance)
    miss, on_target = push.miss, push.on_target
    return Task(
        goals={
            name: Goal("m", rest=SEEN[axis], limit=partial(push.limit, axis))
            for axis, name in enumerate(TARGET)
        },
        supplied={
            name: Sensor(partial(_seen, camera, axis), "m") for axis, name in enumerate(SEEN)
        },
        scene=cube.scene,
        contacts=CONTACTS,
        near_table=arm.near_table,
        parts=[camera],
        reset=push.reset,
        seconds=15,
        training_seconds=8,
        observe=lambda belief: belief.action,
        remember=pusher.remember,
        actions=ACTIONS,
        act=pusher.act,
        rewards=reaching(miss, on_target, tolerance),
        failures={"toppled": lambda world: cube.tilt(world) > TOPPLED, "scraped": _scrapes},
        scores={
            "pushed": Score(on_target, good=(0.9, 1), phrase="it pushed the cube to its goal in"),
            "arrival": Score(lambda world: world.time * ~on_target(world), during="max", unit="s"),
            "miss": Score(miss, across="median", unit="m"),
            "scraped": Score(_scrapes, during="max"),
            "cube_speed": Score(cube.speed, during="max", unit="m/s"),
            "tilt": Score(cube.tilt, during="max", unit="rad"),
            "pressing": Score(_pressing, during="mean", unit="weights"),
        },
        baselines={"script": pusher.script},
        tutor=push.tutor,
        choose=_choose,
        critic=push.critic,
        known_to_critic=(),
        recipes={"ppo": RECIPE},
    )


@dataclass(frozen=True)
class _Push:
    pusher: Pusher
    cube: Cube
    tolerance: float

    def reset(self, world: World, rows: Array) -> None:
        count, (radii, bearings) = len(rows), self.pusher.area
        shape = 1 + CANDIDATES, count
        drawn = world.rng.uniform(*radii, shape), world.rng.uniform(*bearings, shape)
        start, *goals = points_at(self.cube, *drawn)
        distances = np.linalg.norm(goals - start, axis=2)
        first = np.minimum(distances, SHORTEST * self.tolerance).argmax(axis=0)
        for name, place in zip(TARGET, np.array(goals)[first, np.arange(count)].T, strict=True):
            world.goals[name][rows] = place
        if world.scenario.experiment:  # for which the owner clears the table
            start = start + 3 * self.cube.arm.reach
        else:
            self._pose_arm(world, rows)
        self.cube.place(world, rows, start)

    def _pose_arm(self, world: World, rows: Array) -> None:
        """At random, with the gripper above the cube."""
        arm, workspace = self.cube.arm, self.pusher.workspace(world.params)
        poses = arm.real.clear_poses(world, len(rows), span=0.5).T
        is_above = arm.tips(world.params, poses)[:, 2] > workspace.heights.max() + workspace.lift
        poses = np.where(is_above[:, None], poses, workspace.ready)
        for joint, position in zip(arm.real.robot.driven, poses.T, strict=True):
            world.position(joint.name)[rows] = position

    def limit(self, axis: int, params: Params) -> tuple[float, float]:
        """Of the box around the area."""
        radii, bearings = self.pusher.area
        places = points_at(self.cube, *np.meshgrid(radii, np.linspace(*bearings)))[..., axis]
        return float(places.min()), float(places.max())

    def tutor(self, world: World, belief: Belief) -> Signals:
        return self.pusher.script(belief.memory.arrays, belief.params)

    def critic(self, world: World) -> Signals:
        return {"miss": np.log(self.miss(world) + self.tolerance), "speed": self.cube.speed(world)}

    def miss(self, world: World) -> Array:
        return np.linalg.norm(as_columns(world.goals, TARGET) - self.cube.position(world), axis=1)

    def on_target(self, world: World) -> Array:
        return (self.miss(world) < self.tolerance) & ~world.failed


def _choose(choices: Choices) -> None:
    choices.take("frames", 1, "the policy's inputs already sum up the past")


def _seen(camera: type[Camera], axis: int, world: World) -> Array:
    return world.part(camera).seen[:, axis]


def _scrapes(world: World) -> Array:
    """Whether anything but the cube bears on the table."""
    return abs(world.contact_force("table") + world.contact_force("cube_on_table"))[:, 2] > TOUCH


def _pressing(world: World) -> Array:
    """The arm's downward force on the cube, as a multiple of its weight. NaN if they are apart."""
    force = world.contact_force("cube") - world.contact_force("cube_on_table")
    weight = GRAVITY * world.field(f"body/{CUBE}/mass")
    return np.where(np.linalg.norm(force, axis=1) > TOUCH, -force[:, 2] / weight, np.nan)
