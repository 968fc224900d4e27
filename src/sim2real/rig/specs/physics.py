"""How a robot is simulated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.rig.contacts import add_contact_sensors
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.mjcf import read_spec, velocity_names
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.terms import Courses, Timing
from sim2real.rig.topics import points_among
from sim2real.rig.world import Part, World


@dataclass(frozen=True, kw_only=True, eq=False)
class Surroundings:
    """What a task puts around the robot.

    Attributes:
        scene: Takes the model's `MjSpec` and the `Scenario`, and adds the task's objects to it.
        contacts: The contacts that `World.touching` can be asked about, by name. Each is a pair
            of bodies or geoms, or just one for its contacts with anything.
        courses: Named layouts of the scene, on which a policy is scored.
        near_table: Bodies that must work close to the table, such as a gripper that pushes. A
            jointed robot's guard still keeps them off it, but adds no margin for uncertain zeros.
    """

    scene: Callable[[mujoco.MjSpec, Scenario], None] | None = None
    contacts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    courses: Courses = Courses()
    near_table: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class PhysicsSpec(RobotSpec, Surroundings):
    """All that it takes to replay commands through the simulator.

    Attributes:
        build: Takes the model's `MjSpec` and the `Scenario`, and edits it before it is compiled.
        derive: Takes the parameters' values, and gives the model's fields that follow from them,
            by paths such as `joint/elbow/damping`.
        parts: Models of what MuJoCo lacks.
        timing: The link's delays and the clock's jitter.
        variant: Takes the rig and some settings, and gives the rig as they change it.
        curriculum: How training eases into the parameters' full ranges.
        truth: Takes a world, and gives its true state by name. By default, the position and the
            velocity of every joint.
        pose_from: Takes a world, some rows and raw readings, and sets the joints of those rows to
            what the readings show. By default each reading sets the joint that it measures.
        dress: Takes an `MjSpec` and a world, and adds shapes that are only for pictures.
        loose: The free joints of objects in the model that are no part of the robot. A fit sets
            them aside.
    """

    build: Callable[[mujoco.MjSpec, Scenario], None] | None = None
    derive: Callable[[Signals], Signals] | None = None
    parts: Sequence[type[Part]] = ()
    timing: Timing = Timing()
    variant: Callable[[Any, Any], Any] | None = None
    curriculum: Curriculum = field(default_factory=Curriculum)
    truth: Callable[[World], Signals] | None = None
    pose_from: Callable[[World, Array, Signals], None] | None = None
    dress: Callable[[mujoco.MjSpec, World], None] | None = None
    loose: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.parts, Sequence):
            raise UserError("a rig's parts must be a list of classes, as in parts=[Motor]")

    def under(self, settings: Settings) -> Self:
        return self.variant(self, settings) if self.variant else self

    def on_course(self, course: str | None) -> Self:
        """This rig with its controller told to follow `course`, which is a name or a file."""
        if not course:
            return self
        if not self.courses.read:
            raise UserError(f"the {self.name}'s task follows no course, so cannot take {course!r}")
        self.courses.read(course)  # so that a bad file is refused now
        return replace(self, courses=replace(self.courses, names=(course,)))

    @cached_property
    def robot_alone(self) -> Self:
        """Without what a task adds to the physics, of which a robot's logs know nothing."""
        return self

    def spec(self, scenario: Scenario) -> mujoco.MjSpec:
        """The whole model: the robot, with the task's scene and contact sensors."""
        spec = read_spec(self.model_file)
        scenario = replace(scenario, senses_contacts=bool(self.contacts))
        for edit in filter(None, (self.scene, self.build)):
            edit(spec, scenario)
        add_contact_sensors(spec, self.contacts)
        return spec

    @property
    def reads_model_sensors(self) -> bool:
        named = [each for each in self.sensors.values() if isinstance(each.source, str)]
        return not all(each.is_of_a_joint for each in named)

    def model_fields(self, values: Signals) -> Signals:
        """The model's fields, by their paths, for worlds with these parameters."""
        bound = {path: values[name] for name, path in self._bindings.items()}
        return bound | (self.derive(values) if self.derive else {})

    @cached_property
    def _bindings(self) -> dict[str, str]:
        parameters = self.reference.parameters
        return {name: entry.mjcf for name, entry in parameters.items() if entry.mjcf}

    def true_state(self, world: World) -> Signals:
        """Joints that a scene or `build` adds are left out of the default."""
        if self.truth:
            return self.truth(world)
        positions = zip(self.coordinates, world.batch.qpos.T.copy(), strict=False)
        velocities = zip(velocity_names(self.coordinates), world.batch.qvel.T.copy(), strict=False)
        return dict((*positions, *velocities))

    def supplied_coordinates(self, model: mujoco.MjModel) -> dict[str, int]:
        """Where in `qpos` those supplied readings go that are named for a free body: `cube.x`."""
        free = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value)
        starts = {model.body(model.jnt_bodyid[j]).name: int(model.jnt_qposadr[j]) for j in free}
        return {
            name: starts[point] + axis
            for point, names in points_among(self.supplied).items()
            for axis, name in enumerate(names)
            if point in starts
        }

    def place(self, world: World, rows: Array, raw: Signals) -> None:
        """Put the joints of `rows` in the state that these raw readings show."""
        for name, address in self.supplied_coordinates(world.model).items():
            if name in raw:
                world.batch.qpos[rows, address] = raw[name]
        if self.pose_from:
            return self.pose_from(world, rows, raw)
        # A reading sets the joint that is its source, or that it is named after.
        for name, sensor in self.sensors.items():
            joint, _, quantity = str(sensor.source).rpartition(".")
            if quantity in ("position", "velocity"):
                is_speed = quantity == "velocity" or bool(sensor.over)
            else:
                joint, is_speed = name.removesuffix("_speed"), name.endswith("_speed")
            if name in raw and joint in self.coordinates:
                (world.velocity(joint) if is_speed else world.position(joint))[rows] = raw[name]
