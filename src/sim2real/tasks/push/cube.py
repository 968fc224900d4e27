"""The cube on its table, and the camera that sees it."""

import math
import re
from dataclasses import dataclass
from typing import ClassVar

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.rig.mjcf import read_spec, set_aside
from sim2real.rig.scenario import Scenario
from sim2real.rig.world import Part, World
from sim2real.robots.jointed.arm.arm import Arm
from sim2real.robots.jointed.joints import descendants
from sim2real.robots.jointed.robot import LONGEST_STEP

CUBE, TABLE = "cube", "push_table"
CONTACTS = {"cube": (CUBE,), "table": (TABLE,), "cube_on_table": (CUBE, TABLE)}
MEETS = 1 << 30  # the bit of `contype` by which the cube, the table and the arm collide
USUAL_SIZE = 0.145  # of the arm's reach
DENSITY = 400.0  # kg/m³, as of light wood
SIZES, MASSES = (0.9, 1.1), (0.5, 2.0)  # times the cube's own
FRAME_RATE = 20.0  # Hz, of the camera
Range = tuple[float, float]


@dataclass(frozen=True)
class Cube:
    """A box that lies on the table.

    Attributes:
        joint: Its free joint. If the model has none of this name, the cube is added.
        sides: Its lengths along x, y and z, in m.
        mass: In kg.
        friction: The range of its coefficient, on the table and on the gripper.
        table: The table's height, in m.
    """

    arm: Arm
    joint: str
    sides: Array
    mass: float
    friction: Range
    table: float

    @classmethod
    def of(cls, arm: Arm, size: float | None, mass: float | None, friction: Range) -> "Cube":
        """The scene's own loose box, if it has one, changed to the size and mass that are given."""
        robot, table = arm.real.robot, arm.real.table
        if table is None:
            raise UserError("the task push needs a table: give RealRobot its height, as table=0.0")
        spec = read_spec(robot.folder / "model.xml") if robot.loose else None
        boxes = [spec.joint(name) for name in robot.loose if spec and _is_box(spec.joint(name))]
        boxes.sort(key=lambda joint: not re.search("cube|block", joint.parent.name, re.I))
        joint, sides = CUBE, np.full(3, round(200 * USUAL_SIZE * arm.reach) / 200)
        if boxes:
            joint, sides = boxes[0].name, 2 * boxes[0].parent.geoms[0].size
            mass = mass or float(robot.model.body(boxes[0].parent.name).mass[0])
        sides = np.full(3, size) if size else sides
        return cls(arm, joint, sides, mass or DENSITY * sides.prod(), friction, table)

    @property
    def radius(self) -> float:
        """From the centre of the largest such cube to a corner, in the table's plane."""
        return SIZES[1] * math.hypot(*self.sides[:2]) / 2

    def scene(self, spec: mujoco.MjSpec, scenario: Scenario) -> None:
        loose = self.arm.real.robot.loose
        set_aside([name for name in loose if name != self.joint], spec)
        if self.joint not in loose:
            added = spec.worldbody.add_body(name=CUBE)
            added.add_freejoint(name=self.joint)
            added.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, rgba=[0.2, 0.45, 0.85, 1])
        body = spec.joint(self.joint).parent
        geom = body.geoms[0]
        body.name, body.simple, geom.name = CUBE, False, CUBE
        # Its bounds are worked out once, so they must hold the largest.
        geom.size, geom.pos, geom.quat = SIZES[1] * self.sides / 2, [0, 0, 0], [1, 0, 0, 0]
        body.explicitinertial, body.ipos, body.iquat = True, geom.pos, geom.quat
        body.mass, body.inertia = self.mass, _inertia(self.mass, self.sides)
        body.fullinertia = [np.nan, 0, 0, 0, 0, 0]
        geom.condim, geom.priority = 3, 1  # so that its friction counts, and not the other's
        geom.solref = [2 * max(spec.option.timestep, LONGEST_STEP), 1]
        self._make_solid(spec, scenario)
        geom.contype, geom.conaffinity = MEETS, 0

        has_floor = any(each.type == mujoco.mjtGeom.mjGEOM_PLANE for each in spec.geoms)
        table = spec.worldbody.add_geom(name=TABLE, type=mujoco.mjtGeom.mjGEOM_PLANE)
        table.pos, table.size = [*self.arm.base[:2], self.table], [self.arm.reach] * 3
        table.contype = table.conaffinity = MEETS
        table.rgba, table.group = [0.75, 0.75, 0.72, 1], 3 * has_floor  # group 3 is not drawn
        spec.stat.center = (self.arm.base + self.arm.home_tip) / 2  # which frames the pictures
        spec.stat.extent = 1.2 * self.arm.reach
        if not spec.lights:
            spec.worldbody.add_light(
                pos=self.arm.base + np.array([0, 0, 2 * self.arm.reach]), castshadow=False
            )
        # The pyramidal cone's friction depends on the direction, and would steer the cube.
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC

    def _make_solid(self, spec: mujoco.MjSpec, scenario: Scenario) -> None:
        """The arm's links meet the cube and the table. In training only the gripper's do."""
        model = self.arm.real.robot.model
        first = model.joint(self.arm.joints[1].name).bodyid[0]  # the base may touch the table
        if scenario.training:
            first = model.body_weldid[model.body(self.arm.hand).id]
            spec.option.timestep = max(spec.option.timestep, LONGEST_STEP)
        solid: list[mujoco.MjsGeom] = []
        for body in (spec.body(model.body(each).name) for each in descendants(model, first)):
            solid += [each for each in body.geoms if each.contype or each.conaffinity] or body.geoms
        for geom in spec.geoms if scenario.training else ():
            geom.contype = geom.conaffinity = 0
        for geom in solid:
            geom.conaffinity |= MEETS

    def place(self, world: World, rows: Array, places: Array) -> None:
        """Draw each cube's size, mass, friction and heading, and lay it at x and y."""
        count = len(rows)
        sides = np.outer(drawn(world, SIZES, count), self.sides)
        mass = self.mass * 2 ** drawn(world, np.log2(MASSES), count)
        world.field(f"geom/{CUBE}/size")[rows] = sides / 2
        world.field(f"geom/{CUBE}/friction/0")[rows] = drawn(world, self.friction, count)
        world.field(f"body/{CUBE}/mass")[rows] = mass
        world.field(f"body/{CUBE}/inertia")[rows] = _inertia(mass[:, None], sides)
        world.batch.set_const(rows)
        half = world.rng.uniform(-np.pi, np.pi, count) / 2
        heading = np.cos(half), 0 * half, 0 * half, np.sin(half)
        pose = places, self.table + sides[:, 2] / 2, *heading
        world.position(self.joint)[rows] = np.column_stack(pose)

    def position(self, world: World) -> Array:
        """Its centre's true x and y."""
        return world.position(self.joint)[:, :2]

    def speed(self, world: World) -> Array:
        return np.linalg.norm(world.velocity(self.joint)[:, :3], axis=1)

    def tilt(self, world: World) -> Array:
        """From lying flat, in rad."""
        _, x, y, _ = world.position(self.joint)[:, 3:].T
        return 2 * np.arcsin(np.minimum(np.hypot(x, y), 1))


class Camera(Part):
    """Sees the cube's position `FRAME_RATE` times a second, late and with noise.

    Attributes:
        seen: The newest frame's x and y.
    """

    cube: ClassVar[Cube]
    delay: ClassVar[Range]  # s
    noise: ClassVar[Range]  # m: a standard deviation

    def __init__(self, world: World) -> None:
        super().__init__(world)
        ticks = round(self.delay[1] * world.settings.rate) + 1
        self._past = np.zeros((world.count, ticks, 2))  # the newest first
        self._ticks_late = np.zeros(world.count, int)
        self._noise, self._age = np.zeros((2, world.count))
        self.seen = np.zeros((world.count, 2))

    def place(self, rows: Array) -> None:
        world = self.world
        self._ticks_late[rows] = np.round(drawn(world, self.delay, len(rows)) * world.settings.rate)
        self._noise[rows] = drawn(world, self.noise, len(rows)) * world.randomised
        self._past[rows] = self.cube.position(world)[rows, None]
        self._age[rows] = 0
        self._look(rows)

    def update(self, seconds: Array) -> None:
        self._past[:, 1:], self._past[:, 0] = self._past[:, :-1], self.cube.position(self.world)
        self._age += seconds
        self._look(np.flatnonzero(self._age >= 1 / FRAME_RATE))
        self._age %= 1 / FRAME_RATE

    def _look(self, rows: Array) -> None:
        noise = self._noise[rows, None] * self.world.rng.standard_normal((len(rows), 2))
        self.seen[rows] = self._past[rows, self._ticks_late[rows]] + noise


def drawn(world: World, limits: Range | Array, count: int) -> Array:
    """Uniform within the limits, or their middle if the worlds are not randomised."""
    shares = world.rng.random(count) if world.randomised else np.full(count, 0.5)
    return np.interp(shares, (0, 1), limits)


def _inertia(mass: Array | float, sides: Array) -> Array:
    squares = np.square(sides)
    return mass * (squares.sum(axis=-1, keepdims=True) - squares) / 12


def _is_box(joint: mujoco.MjsJoint) -> bool:
    body = joint.parent
    return [geom.type for geom in body.geoms] == [mujoco.mjtGeom.mjGEOM_BOX] and not body.bodies
