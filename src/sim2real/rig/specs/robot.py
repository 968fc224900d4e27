"""What a robot senses, what it is sent, and what it has been measured to be."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import read_yaml, validated
from sim2real.core.params import Params, checked, reference
from sim2real.core.signals import Array, Sample, Signals
from sim2real.rig.identity import identity_of
from sim2real.rig.mjcf import coordinates, read_spec
from sim2real.rig.settings import Settings
from sim2real.rig.terms import Command, Goal, Sensor
from sim2real.rig.topics import BOARD_TIME
from sim2real.rig.world import World

F = TypeVar("F")
NAME = r"[a-z][a-z0-9]*(_[a-z0-9]+)*"  # of a rig or a task
CLOCK = Sensor(lambda world: world.time, "s")


def _goal(name: str, world: World) -> Array:
    return world.goals[name]


@dataclass(frozen=True, kw_only=True, eq=False)
class RobotSpec:
    """The part of a rig that every layer may use.

    Attributes:
        name: In lower case, like `my_robot2`. It is part of the topics' names.
        folder: Holds params.yaml, model.xml, and perhaps a trained policy.onnx.
        rate: Control steps a second.
        sensors: The raw readings, by name. `board_time` is added.
        commands: The numbers that the robot is sent, by name.
        goals: What the task asks of the robot, by name. They travel with the readings.
        supplied: The task's own readings, which the owner supplies on the real robot. They are
            not calibrated, and no log need hold them.
        supplied_timeout: Seconds for which a supplied value is good.
        model: The MJCF file, if it is not the folder's model.xml.
        calibrate: Takes raw readings and the params, and gives calibrated readings.
        frames: How many frames are stacked in one observation, unless the settings say otherwise.
        options: A subclass of `Settings`, for a rig that has more settings.
        usual: The settings' defaults, for params that state none.
        foreign_params: Reads another program's params file. It takes the file's content, the
            rig's own params and the path, and gives params, or None if the format is not its own.
        features: What else the rig has, such as a `Hardware`, a `Fitting` or a `LogFormat`.
        task: Which of the rig's `tasks` is in force. It is empty if the task has no name.
        address: What `find_rig` takes to find this rig and task again. `find_rig` sets it.
    """

    name: str
    folder: Path
    rate: float
    sensors: Mapping[str, Sensor]
    commands: Mapping[str, Command]
    goals: Mapping[str, Goal] = field(default_factory=dict)
    supplied: Mapping[str, Sensor] = field(default_factory=dict)
    supplied_timeout: float = 0.5
    model: Path | None = None
    calibrate: Callable[[Signals, Params], Signals] | None = None
    frames: int = 1
    options: type[Settings] = Settings
    usual: Mapping[str, Any] = field(default_factory=dict)
    foreign_params: Callable[[Any, Params, Path], Params | None] | None = None
    features: Sequence[object] = ()
    task: str = ""
    address: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME, name := self.name):
            raise UserError(
                f"a rig's name is part of its topics, so it must be like my_robot2, not {name!r}"
            )
        if not (isinstance(folder := self.folder, Path) and folder.is_dir()):
            raise UserError(f"a rig's folder must be like Path(__file__).parent, not {folder!r}")
        for name, command in self.commands.items():
            if not command.range[0] < command.range[1]:
                raise UserError(
                    f"the command {name} needs a limit above 0, or a pair (lowest, highest)"
                )
            held = [command.safe] if isinstance(command.safe, str) and not self.calibrate else []
            if fault := unknown_name(held, self.sensors, "reading"):
                raise UserError(f"the command {name} is safe at an {fault}")
        for name, goal in self.goals.items():
            if name in (*self.sensors, *self.supplied, "time"):
                raise UserError(f"{name} is both a reading and a goal; rename the goal")
            if not callable(goal.limit) and not goal.limit[0] <= goal.limit[1]:
                raise UserError(f"the goal {name} needs a limit like (lowest, highest)")
            held = [goal.rest] if isinstance(goal.rest, str) else []
            if fault := unknown_name(held, [*self.sensors, *self.supplied], "reading"):
                raise UserError(f"the goal {name} rests at an {fault}")
        if not 0 < self.supplied_timeout < math.inf:
            raise UserError("supplied_timeout must be a number of seconds above 0")
        for kind in (each for each in self.features if isinstance(each, type)):
            raise UserError(f"a rig's features are objects: write {kind.__name__}(...)")

    def feature(self, kind: type[F]) -> F | None:
        return next((each for each in self.features if isinstance(each, kind)), None)

    @property
    def robot_address(self) -> str:
        """`address` without its task: the same for all the tasks of one robot."""
        return self.address.removesuffix(f":{self.task}")

    @property
    def default_policy(self) -> Path:
        """The folder's policy.onnx, or policies/TASK.onnx for a task that is not the default."""
        is_default = self.address == self.robot_address
        return self.folder / ("policy.onnx" if is_default else f"policies/{self.task}.onnx")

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

    def params(
        self, path: Params | str | Path | None = None, overrides: Sequence[str] = ()
    ) -> Params:
        """Load params, and check that they suit this rig.

        Args:
            path: A params file, or `Params` that are loaded already. By default, the rig's own.
            overrides: Changes to apply, each as `name=value` or `name=low:high`.
        """
        names = [override.partition("=")[0] for override in overrides]
        if fault := unknown_name(names, self.adjustable_names()):
            raise UserError(fault)
        params = own = self.reference
        if isinstance(path, Params):
            params = checked(path.model_dump(), own, "params")
        elif path:
            if not isinstance(path, str | Path):
                raise UserError(f"params must be Params or a path, not a {type(path).__name__}")
            content = read_yaml(file := Path(path).expanduser())
            foreign = self.foreign_params(content, own, file) if self.foreign_params else None
            params = foreign or checked(content, own, file)
        params = params.overriding(overrides)
        self.settings(params)
        return params

    def settings(self, params: Params, saved: Mapping[str, Any] | None = None) -> Settings:
        """The settings that `params` state, or those `saved` in a policy, checked."""
        stated = {**self.usual, **params.settings} if saved is None else saved
        content = {"rate": self.rate, "frames": self.frames, **stated}
        return validated(self.options, content, "settings").completed(params)

    @property
    def all_sensors(self) -> dict[str, Sensor]:
        """Every raw reading: the sensors, the task's readings and goals, and the clock."""
        goals = {name: Sensor(partial(_goal, name), each.unit) for name, each in self.goals.items()}
        supplied = {name: each for name, each in self.supplied.items() if name not in self.sensors}
        clock = self.sensors.get(BOARD_TIME, CLOCK)
        return {**self.sensors, **supplied, **goals, BOARD_TIME: clock}

    def readings(self, raw: Signals, params: Params) -> Signals:
        """What a controller is told: the time, the calibrated and supplied readings, the goals."""
        if self.calibrate:
            sensed = self.calibrate(raw, params)
        else:
            sensed = {name: raw[name] for name in self.sensors if name != BOARD_TIME}
        uncalibrated = [*(name for name in self.supplied if name not in sensed), *self.goals]
        return {"time": raw[BOARD_TIME], **sensed, **{name: raw[name] for name in uncalibrated}}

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
