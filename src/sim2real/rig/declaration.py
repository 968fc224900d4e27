"""A rig, declared. The framework makes its simulator, control loop, graphs and commands."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import mujoco
import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.figures import Figure
from sim2real.core.files import read_yaml, validated
from sim2real.core.params import Params, checked, reference
from sim2real.core.shipped import CONFIG as CONFIG
from sim2real.core.signals import Array, Sample, Signals
from sim2real.rig import checks, defaults
from sim2real.rig.belief import Belief
from sim2real.rig.choices import Choices
from sim2real.rig.curriculum import Curriculum
from sim2real.rig.identity import identity_of
from sim2real.rig.mirror import Mirror
from sim2real.rig.mjcf import coordinates, read_spec
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.terms import Command, Score, Sensor, Stop, Tasks, Timing
from sim2real.rig.topics import BOARD_TIME, Topic, Topics, topics_of
from sim2real.rig.world import Part, World

F = TypeVar("F")
OfWorld = Callable[[World], Array]
OfBelief = Callable[[Belief], Signals]
CLOCK = Sensor(lambda world: world.time, "s")


@dataclass(frozen=True, kw_only=True, eq=False)
class Rig:
    """Only the first group is needed. Functions work on a batch: an array has one entry a world.

    Functions of a `Belief` run in training and on the real rig alike. Functions of a `World` run
    only in simulation. docs/rig-api.md describes every field.
    """

    name: str
    folder: Path  # holds params.yaml, model.xml, and perhaps a trained policy.onnx
    rate: float  # Hz
    sensors: Mapping[str, Sensor]
    commands: Mapping[str, Command]
    rewards: Mapping[str, tuple[float, OfWorld]]  # each term with its weight

    # From readings to commands.
    frames: int = 1  # stacked in one observation
    calibrate: Callable[[Signals, Params], Signals] | None = None  # raw readings to readings
    observe: OfBelief = defaults.observe_everything  # one frame
    remember: OfBelief | None = None  # what the network is given once, after the frames
    actions: tuple[str, ...] | None = None  # the network's outputs; by default, one a command
    act: OfBelief | None = None  # commands from `belief.action`; by default ±1 spans the limits
    guard: OfBelief | None = None  # `belief.requested`, made safe to send
    stops: Mapping[str, Stop] = field(default_factory=dict)
    stale_after: float = 0.3  # s without a reading or a command before the rig is stopped
    disarm_after: float = 1.0  # s before it is disarmed too
    options: type[Settings] = Settings  # a subclass, for a rig with more settings
    usual: Mapping[str, Any] = field(default_factory=dict)  # settings, where params state none

    # The simulated rig.
    model: Path | None = None  # if it is not the folder's model.xml
    build: Callable[[mujoco.MjSpec, Scenario], None] | None = None  # adds to the model
    derive: Callable[[Signals], Signals] | None = None  # model fields from parameters
    parts: Sequence[type[Part]] = ()
    timing: Timing = Timing()
    variant: Callable[["Rig", Any], "Rig"] | None = None  # this rig as some settings change it

    # The task.
    reset: Callable[[World, Array], None] = lambda world, rows: None
    failures: Mapping[str, OfWorld] = field(default_factory=dict)
    completed: OfWorld | None = None
    completion_is_final: OfWorld | None = None  # where nothing more could have been earned
    seconds: float = 10.0  # of an episode
    training_seconds: float | None = None
    scores: Mapping[str, Score] = field(default_factory=defaults.survival)  # the main one first
    tasks: Tasks = Tasks()

    # Training.
    choose: Callable[[Choices], None] | None = None  # settings that follow from the params
    mirror: Mirror | None = None
    tutor: Callable[[World, Belief], Signals] | None = None  # actions, from the truth
    curriculum: Curriculum = field(default_factory=Curriculum)
    critic: Callable[[World], Signals] | None = None  # what only it sees; by default the truth
    known_to_critic: tuple[str, ...] | None = None  # parameters; by default all that vary
    network: Callable[[int], Any] | None = None  # the actor: a torch module for so many inputs
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"ppo": {}})
    baselines: Mapping[str, Callable[[Signals, Params], Signals]] = field(default_factory=dict)
    controllers: Mapping[str, Path] = field(default_factory=dict)  # Python files, by name

    # Topics and pictures.
    sensor_topics: Mapping[str, Topic] = field(default_factory=dict)  # by the name of their node
    raw_topics: Sequence[Topic] = ()  # of raw readings that no controller waits for
    other_topics: Sequence[Topic] = ()  # that other commands add to a bag
    truth: Callable[[World], Signals] | None = None  # by default, every joint
    truth_topic: Topic | None = None
    dress: Callable[[mujoco.MjSpec, World], None] | None = None  # adds what is only for the eye
    figures: Callable[[Sequence[Signals], str | None], list[Figure]] = defaults.figures

    # Recordings and the real rig.
    pose_from: Callable[[World, Array, Signals], None] | None = None  # joints from a raw reading
    foreign_params: Callable[[Any, Params, Path], Params | None] | None = None  # another's format
    features: Sequence[object] = ()  # a `Hardware`, a `Fitting`, a `LogFormat`

    address: str = ""  # set when it is found: what another process finds it by

    def __post_init__(self) -> None:
        checks.check_name(self.name)
        checks.check_folder(self.folder)
        checks.check_rewards(self.rewards)
        for name, command in self.commands.items():
            checks.check_range(name, *command.range, must_be_finite=not self.act)
            held = [command.safe] if isinstance(command.safe, str) and not self.calibrate else []
            if fault := unknown_name(held, self.sensors, "reading"):
                raise UserError(f"the command {name} is safe at an {fault}")
        if not isinstance(self.parts, Sequence):
            raise UserError("a rig's parts must be a list of classes, as in parts=[Motor]")
        for kind in (each for each in self.features if isinstance(each, type)):
            raise UserError(f"a rig's features are objects: write {kind.__name__}(...)")

    def feature(self, kind: type[F]) -> F | None:
        return next((each for each in self.features if isinstance(each, kind)), None)

    @cached_property
    def reference(self) -> Params:
        """The params that come with the rig."""
        own = reference(self.folder / "params.yaml")
        if own.rig != self.name:
            raise UserError(f"{self.folder}: params.yaml is for a {own.rig}, not a {self.name}")
        return own.model_copy(update={"robot": identity_of(self.model_file)})

    def adjustable_names(self) -> list[str]:
        """What `--set` can change."""
        return [*self.reference.parameters, *self.options.model_fields]

    def params(self, path: Path | None = None, overrides: Sequence[str] = ()) -> Params:
        """Those in a file, or else the rig's own, with `name=value` or `name=low:high` applied."""
        names = [override.partition("=")[0] for override in overrides]
        if fault := unknown_name(names, self.adjustable_names()):
            raise UserError(fault)
        params = own = self.reference
        if path:
            content = read_yaml(path)
            foreign = self.foreign_params(content, own, path) if self.foreign_params else None
            params = foreign or checked(content, own, path)
        params = params.overriding(overrides)
        self.settings(params)
        return params

    def settings(self, params: Params, saved: Mapping[str, Any] | None = None) -> Any:
        """The settings that `params` state, or those `saved` in a policy, checked."""
        stated = {**self.usual, **params.settings} if saved is None else saved
        content = {"rate": self.rate, "frames": self.frames, **stated}
        return validated(self.options, content, "settings").completed(params)

    def under(self, settings: Settings) -> "Rig":
        return self.variant(self, settings) if self.variant else self

    @property
    def all_sensors(self) -> dict[str, Sensor]:
        """Every raw reading. Each rig has a clock."""
        return {**self.sensors, BOARD_TIME: self.sensors.get(BOARD_TIME, CLOCK)}

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.actions or tuple(self.commands)

    @property
    def main_score(self) -> str:
        return next(iter(self.scores))

    def readings(self, raw: Signals, params: Params) -> Signals:
        """What a controller is told, which is calibrated."""
        if self.calibrate:
            return {"time": raw[BOARD_TIME], **self.calibrate(raw, params)}
        sensed = {name: raw[name] for name in self.sensors if name != BOARD_TIME}
        return {"time": raw[BOARD_TIME], **sensed}

    def safe_command(self, readings: Signals) -> Signals:
        """What stops rigs that now give these readings."""
        return {
            name: readings[command.safe].copy()
            if isinstance(command.safe, str)
            else np.full(len(readings["time"]), command.safe)
            for name, command in self.commands.items()
        }

    def with_defaults(self, asked: Mapping[str, float]) -> Sample:
        """A whole command. What is left out takes its default, or else NaN, which stops the rig."""
        usual = {
            name: math.nan if command.default is None else command.default
            for name, command in self.commands.items()
        }
        return usual | {name: value for name, value in asked.items() if name in usual}

    @property
    def model_file(self) -> Path:
        return self.model or self.folder / "model.xml"

    def spec(self, scenario: Scenario) -> mujoco.MjSpec:
        spec = read_spec(self.model_file)
        if self.build:
            self.build(spec, scenario)
        return spec

    @cached_property
    def coordinates(self) -> list[str]:
        """A name for each entry of the model's `qpos`."""
        return coordinates(read_spec(self.model_file))

    @cached_property
    def sensed_joints(self) -> dict[str, str]:
        """For each joint that has one, the reading of its position: by source, or else by name."""
        by_name = {name: name for name in self.sensors if name in self.coordinates}
        return by_name | {
            sensor.source.removesuffix(".position"): name
            for name, sensor in self.sensors.items()
            if isinstance(sensor.source, str)
            and sensor.source.endswith(".position")
            and not sensor.over
        }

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

    @cached_property
    def topics(self) -> Topics:
        return topics_of(
            self.name,
            raw=tuple(self.all_sensors),
            commands=tuple(self.commands),
            sensors=self.sensor_topics,
            truth=self.truth_topic or defaults.truth_topic(self.name, self.coordinates),
            others=tuple(self.other_topics),
            extras=tuple(self.raw_topics),
        )
