"""A rig, declared. The framework makes its simulator, control loop, graphs and commands."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from sim2real.core.errors import UserError, unknown_name
from sim2real.rig.mjcf import set_aside
from sim2real.rig.specs.recording import RecordingSpec
from sim2real.rig.specs.robot import NAME
from sim2real.rig.specs.training import TrainingSpec
from sim2real.rig.task import Task

# A task's parts and stops are added to the robot's. Its other fields take the place of the rig's.
OWNED_BY_TASK = [each.name for each in fields(Task) if each.name not in ("parts", "stops")]
NO_TASK = Task()


class _Laid(NamedTuple):
    name: str
    task: Task
    default: str  # the name of the rig's default task; empty if its own fields declare that


@dataclass(frozen=True, kw_only=True, eq=False)
class Rig(TrainingSpec, RecordingSpec):
    """A robot with a task. It gathers the parts in `rig/specs`, which describe their own fields.

    Only `name`, `folder`, `rate`, `sensors` and `commands` are needed. Functions work on a batch:
    an array has one entry for each world.

    A task is declared either by the rig's own fields, such as `rewards`, or as one of `tasks`. The
    chosen task's fields are copied into the rig, where `dataclasses.replace` can change them.

    Attributes:
        tasks: The tasks that can be laid on this robot, by name. They share its params, fit and
            hardware. The first is the default, unless the rig has `rewards` of its own.
            `find_rig("./arm:NAME")` or `replace(rig, task="NAME")` chooses another.
    """

    tasks: Mapping[str, Task] = field(default_factory=dict)
    _laid: _Laid = field(default=_Laid("", NO_TASK, ""), repr=False)

    def __post_init__(self) -> None:
        self._check_tasks()
        laid, default = self._laid, self._default_task()
        is_gone = self.task == laid.name and self.task not in self.tasks
        name = default if is_gone or not self.task else self.task
        if name != laid.name or self.tasks.get(name, laid.task) is not laid.task:
            for key, value in self._fields_with(name, default).items():
                object.__setattr__(self, key, value)
        super().__post_init__()

    def found_at(self, address: str) -> Self:
        """This rig, with the name or folder by which other processes can find its robot."""
        return replace(self, address=self._address(address, self.task, self._laid.default))

    @cached_property
    def robot_alone(self) -> Self:
        if not (
            self.scene or self.contacts or self.supplied or self.loose or self._laid.task.parts
        ):
            return self
        parts = [each for each in self.parts if each not in self._laid.task.parts]
        goals = {name: replace(goal, rest=0.0) for name, goal in self.goals.items()}
        scene = partial(set_aside, self.loose) if self.loose else None
        return replace(self, scene=scene, contacts={}, parts=parts, supplied={}, goals=goals)

    def _check_tasks(self) -> None:
        tasks = self.tasks
        if not (isinstance(tasks, Mapping) and all(isinstance(t, Task) for t in tasks.values())):
            raise UserError('a rig\'s tasks must be given by name, as in tasks={"wave": Task(...)}')
        for name in tasks:
            if not re.fullmatch(NAME, name):
                raise UserError(f"a task's name must be like my_task2, not {name!r}")

    def _default_task(self) -> str:
        has_its_own = not self._laid.default and (self.rewards or self._laid.name)
        if has_its_own or not self.tasks:
            return ""
        stated = [name for name in OWNED_BY_TASK if getattr(self, name) != getattr(NO_TASK, name)]
        if stated and not self._laid.name:
            raise UserError(
                f"`{stated[0]}` belongs to a task, and the rig has `tasks`: move it there, as in "
                f"Task({stated[0]}=...) or replace(TASK, {stated[0]}=...)"
            )
        return next(iter(self.tasks))

    def _fields_with(self, name: str, default: str) -> dict[str, Any]:
        """The fields that change when the task `name` takes the place of the present one."""
        if not self.tasks:
            raise UserError(f"the {self.name} has no `tasks` to choose from")
        if fault := unknown_name([name], self.tasks, "task"):
            raise UserError(f"the {self.name}: {fault}")
        old, new = self._laid.task, self.tasks[name]
        stops = {word: stop for word, stop in self.stops.items() if word not in old.stops}
        if clash := stops.keys() & new.stops.keys():
            raise UserError(f"the task {name} may not replace the robot's own stop {min(clash)!r}")
        return {key: getattr(new, key) for key in OWNED_BY_TASK} | {
            "parts": [*(each for each in self.parts if each not in old.parts), *new.parts],
            "stops": stops | dict(new.stops),
            "task": name,
            "address": self._address(
                self.address.removesuffix(f":{self._laid.name}"), name, default
            ),
            "_laid": _Laid(name, new, default),
        }

    @staticmethod
    def _address(robot: str, task: str, default: str) -> str:
        return f"{robot}:{task}" if robot and task != default else robot
