"""How a robot is simulated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import mujoco

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.rig import defaults
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.mjcf import read_spec
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.terms import Courses, Timing
from sim2real.rig.world import Part, World


@dataclass(frozen=True, kw_only=True, eq=False)
class PhysicsSpec(RobotSpec):
    """All that it takes to replay commands through the simulator."""

    build: Callable[[mujoco.MjSpec, Scenario], None] | None = None  # adds to the model
    derive: Callable[[Signals], Signals] | None = None  # model fields from parameters
    parts: Sequence[type[Part]] = ()
    timing: Timing = Timing()
    courses: Courses = Courses()  # the named scenes that it can be placed in
    variant: Callable[[Any, Any], Any] | None = None  # this rig as some settings change it
    curriculum: Curriculum = field(default_factory=Curriculum)
    truth: Callable[[World], Signals] | None = None  # by default, every joint
    pose_from: Callable[[World, Array, Signals], None] | None = None  # joints from a raw reading
    dress: Callable[[mujoco.MjSpec, World], None] | None = None  # adds what is only for the eye

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.parts, Sequence):
            raise UserError("a rig's parts must be a list of classes, as in parts=[Motor]")

    def under(self, settings: Settings) -> Self:
        return self.variant(self, settings) if self.variant else self

    def spec(self, scenario: Scenario) -> mujoco.MjSpec:
        spec = read_spec(self.model_file)
        if self.build:
            self.build(spec, scenario)
        return spec

    @property
    def reads_model_sensors(self) -> bool:
        sources = [each.source for each in self.sensors.values() if isinstance(each.source, str)]
        return any(not source.endswith((".position", ".velocity")) for source in sources)

    def model_fields(self, values: Signals) -> Signals:
        """The model's fields, by their paths, for worlds with these parameters."""
        bound = {path: values[name] for name, path in self._bindings.items()}
        return bound | (self.derive(values) if self.derive else {})

    @cached_property
    def _bindings(self) -> dict[str, str]:
        parameters = self.reference.parameters
        return {name: entry.mjcf for name, entry in parameters.items() if entry.mjcf}

    def true_state(self, world: World) -> Signals:
        return self.truth(world) if self.truth else defaults.joint_state(world, self.coordinates)

    def place(self, world: World, rows: Array, raw: Signals) -> None:
        """Put the joints of `rows` in the state that these raw readings show."""
        if self.pose_from:
            self.pose_from(world, rows, raw)
        else:
            defaults.pose_from(world, rows, raw, self.sensors, self.coordinates)
