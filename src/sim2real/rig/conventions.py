"""Where a real robot and its logs give their signals otherwise than the model does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from sim2real.core.errors import UserError, unknown_name
from sim2real.rig.specs.robot import RobotSpec


class Conversion(NamedTuple):
    """The model's value is `scale` · (the robot's value of `source` − `zero`)."""

    source: str
    scale: float = 1.0
    zero: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """A feature of a rig. It holds for the robot's logs and for the real robot alike.

    A name is a joint's, which covers its position, velocity and command, or one signal's.

    Attributes:
        reversed: What counts the other way than in the model.
        swapped: Pairs that go by each other's names.
        scales: The size of the robot's unit in the model's, such as 0.01745 for degrees. A
            joint's does not cover a command that is a force.
        zeros: What the robot reads, in its own unit, where the model reads 0. A joint's covers
            only what is a position.
        commands_late: Seconds by which logs hold each command later than it was sent; negative if
            they hold it early. Bags that sim2real recorded are never moved.
    """

    reversed: Sequence[str] = ()
    swapped: Sequence[tuple[str, str]] = ()
    scales: Mapping[str, float] = field(default_factory=dict)
    zeros: Mapping[str, float] = field(default_factory=dict)
    commands_late: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.reversed, str):
            raise UserError(f"write a list, as in Conventions(reversed=[{self.reversed!r}])")
        if any(isinstance(pair, str) or len(pair) != 2 for pair in self.swapped):
            raise UserError('write a list of pairs, as in Conventions(swapped=[("a", "b")])')
        numbers = [*self.scales.values(), *self.zeros.values(), self.commands_late]
        if not all(map(math.isfinite, numbers)) or 0 in self.scales.values():
            raise UserError("Conventions needs finite numbers, and scales that are not 0")

    @property
    def declaration(self) -> str:
        """As it is written in rig.py."""
        stated = {each.name: getattr(self, each.name) for each in fields(self)}
        return f"Conventions({', '.join(f'{n}={v!r}' for n, v in stated.items() if v)})"

    def conversions(self, rig: RobotSpec) -> dict[str, Conversion]:
        """For each reading and command that differs from the model's, by the model's name."""
        sources: dict[str, str] = {}
        for first, second in self.swapped:
            ones, others = _covered(rig, first), _covered(rig, second)
            if len(ones) != len(others):
                raise UserError(f"{first} and {second} cannot be swapped: their signals differ")
            sources |= dict(zip([*ones, *others], [*others, *ones], strict=True))
        scales = {
            signal: scale
            for name, scale in self.scales.items()
            for signal in _covered(rig, name, of_kinds=("position", "velocity"))
        }
        for signal in (each for name in self.reversed for each in _covered(rig, name)):
            scales[signal] = -scales.get(signal, 1.0)
        zeros = {
            signal: zero
            for name, zero in self.zeros.items()
            for signal in _covered(rig, name, of_kinds=("position",))
        }
        return {
            name: Conversion(sources.get(name, name), scales.get(name, 1.0), zeros.get(name, 0.0))
            for name in sources | scales | zeros
        }


def conventions_of(rig: RobotSpec) -> Conventions:
    return rig.feature(Conventions) or Conventions()


def _covered(rig: RobotSpec, name: str, of_kinds: Sequence[str] = ()) -> list[str]:
    """The signals that a name stands for. `of_kinds` keeps a joint's that have those units."""
    units = {n: sensor.unit for n, sensor in rig.sensors.items()}
    units |= {n: command.unit for n, command in rig.commands.items()}
    if name in units:
        return [name]
    joints = [each.removesuffix(".position") for each in units if each.endswith(".position")]
    if fault := unknown_name([name], [*joints, *units], "joint or signal"):
        raise UserError(f"Conventions: {fault}")
    own = [f"{name}.{kind}" for kind in ("position", "velocity", "command")]
    wanted = [units.get(f"{name}.{kind}") for kind in of_kinds]
    return [each for each in own if each in units and (not of_kinds or units[each] in wanted)]
