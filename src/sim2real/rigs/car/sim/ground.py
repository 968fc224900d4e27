"""What lies around each simulated car: its course, and the boxes that it may meet."""

import mujoco
import numpy as np

from sim2real import Array, Part, Scenario, World
from sim2real.rigs.car.sim.course import Course, load_course
from sim2real.rigs.car.sim.course_generator import MOST_SEGMENTS, generate_course
from sim2real.rigs.car.sim.geometry import CourseGeometry

BOX_HEIGHT = 0.12  # m
BOX_GROUP = 2
NO_BOX = np.array([1e3, 1e3, 0.0, 0.1])  # x, y, yaw, width: parked far from any course
# Making a course costs as much as many steps, so in a large batch most training episodes borrow
# another world's.
SHARED, FEWEST_TO_SHARE = 0.75, 256
# Where experiments ask for the car: a course, m along it, and m to its left.
ON_TAPE = ("straight", 1.5, 0.0)
PLACEMENTS = {"wall": ("wall", 0.0, 0.0), "wiring": ("wall", 0.5, -0.016)}


def placement(scenario: Scenario) -> tuple[str | None, float, float]:
    """The course, if it is not to be generated, and the car's start on it."""
    if scenario.experiment:
        return PLACEMENTS.get(scenario.experiment, ON_TAPE)
    return scenario.course, 0.0, 0.0


def add_boxes(spec: mujoco.MjSpec, scenario: Scenario) -> None:
    name = placement(scenario)[0]
    count = len(load_course(name).boxes) if name else 1
    for index in range(count):
        box = f"box{index}"
        spec.worldbody.add_body(name=box, mocap=True).add_geom(
            name=box,
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[0.3, 0.3, BOX_HEIGHT / 2],  # the largest, as bounds are computed only once
            group=BOX_GROUP,
            rgba=[0.62, 0.42, 0.24, 1],
        )
        spec.add_pair(geomname1="hull", geomname2=box, solref=[0.04, 1])
    if count:
        spec.add_sensor(
            name="bumper",
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_GEOM,
            objname="hull",
            intprm=[1, 0, 1],  # one slot, which holds only the number of contacts
        )


class Ground(Part):
    """Lays a course under each car: the named one, or a new one for each training episode."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        name = placement(world.scenario)[0]
        self._fixed = fixed = load_course(name) if name else None
        segments = max(len(fixed.tape), len(fixed.route)) if fixed else MOST_SEGMENTS
        self.geometry = CourseGeometry(world.count, segments)
        self.courses: dict[int, Course] = {}
        self.length, self.blocked_at = np.zeros((2, world.count))  # m along the line
        self.touched = np.zeros(world.count, bool)  # a box, at any time since the reset

    def reset(self, rows: Array) -> None:
        world = self.world
        boxes = np.tile(NO_BOX, (len(rows), world.model.nmocap, 1))
        for index, row in enumerate(rows):
            course = self.courses[row] = self._fixed or self._generated()
            self.geometry.lay(row, course)
            self.length[row], self.blocked_at[row] = course.length, course.blocked_at
            boxes[index, : len(course.boxes)] = course.boxes
        self.touched[rows] = False
        for index in range(world.model.nmocap):
            x, y, yaw, width = boxes[:, index].T
            zero = np.zeros(len(rows))
            world.batch.mocap_pos[rows, index] = np.column_stack([x, y, zero + BOX_HEIGHT / 2])
            about_z = np.column_stack([np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)])
            world.batch.mocap_quat[rows, index] = about_z
            world.field(f"geom/box{index}/size")[rows, :2] = width[:, None] / 2

    def actuate(self, command: object, seconds: Array) -> None:
        self._note_contacts()  # at every physics step, as a touch can be shorter than a tick

    def update(self, seconds: Array) -> None:
        self._note_contacts()

    def _note_contacts(self) -> None:
        if self.world.model.nmocap:
            self.touched |= self.world.sensor("bumper") > 0

    def _generated(self) -> Course:
        world, settings = self.world, self.world.settings
        shares = world.scenario.training and len(self.courses) == world.count >= FEWEST_TO_SHARE
        if shares and world.rng.random() < SHARED:
            return self.courses[int(world.rng.integers(world.count))]
        seed = int(world.rng.integers(2**62))
        return generate_course(seed, world.difficulty, settings.stop_distance, settings.hairpins)
