"""Mistakes in a declaration, named where they would otherwise fail far away, or not at all."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array

NAME = r"[a-z][a-z0-9]*(_[a-z0-9]+)*"


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise UserError(
            f"a rig's name is part of its topics, so it must be like my_robot2, not {name!r}"
        )


def check_folder(folder: object) -> None:
    if not (isinstance(folder, Path) and folder.is_dir()):
        raise UserError(f"a rig's folder must be like Path(__file__).parent, not {folder!r}")


def check_tasks(tasks: object, kind: type) -> None:
    if not (isinstance(tasks, Mapping) and all(isinstance(each, kind) for each in tasks.values())):
        raise UserError('a rig\'s tasks must be given by name, as in tasks={"wave": Task(...)}')
    for name in tasks:
        if not re.fullmatch(NAME, name):
            raise UserError(f"a task's name must be like my_task2, not {name!r}")


def check_rewards(rewards: Mapping[str, Any]) -> None:
    for name, term in rewards.items():
        is_pair = isinstance(term, Sequence) and len(term) == 2
        if not (is_pair and isinstance(term[0], Real) and callable(term[1])):
            raise UserError(f"the reward {name} must be a pair: (weight, function of the world)")


def check_goal(
    name: str, rest: float | str, limit: tuple[float, float], sensors: Collection[str]
) -> None:
    if name in (*sensors, "time"):
        raise UserError(f"{name} is both a reading and a goal; rename the goal")
    if not limit[0] <= limit[1]:
        raise UserError(f"the goal {name} needs a limit like (lowest, highest)")
    if isinstance(rest, str) and (fault := unknown_name([rest], sensors, "reading")):
        raise UserError(f"the goal {name} rests at an {fault}")


def check_range(name: str, low: float, high: float, must_be_finite: bool) -> None:
    if not low < high:
        raise UserError(f"the command {name} needs a limit above 0, or a pair (lowest, highest)")
    if must_be_finite and not math.isfinite(high - low):
        raise UserError(f"the command {name} needs a limit, or the rig an `act`")


def one_each(values: Any, count: int, subject: str, flags: bool = False) -> Array:
    """What a rig's function gave, once it is seen to be one number, or one flag, for each world."""
    shape = getattr(values, "shape", None)
    if shape != (count,):
        gave = f"an array of shape {shape}" if shape else repr(values)
        raise UserError(f"{subject} must give an array with one entry a world, not {gave}")
    if flags and values.dtype != np.bool_:
        raise UserError(f"{subject} must give true or false for each world, as a comparison does")
    return values
