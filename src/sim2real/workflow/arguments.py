"""Checks and converts the arguments that the workflow's functions share."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from sim2real.control.loading import SHIPPED, load_policy
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.outputs import one_command, reserve
from sim2real.core.params import Params
from sim2real.data.logs.options import LogOptions
from sim2real.rig.declaration import Rig
from sim2real.ui.console import messages
from sim2real.workflow.errors import as_user_errors

PathLike = str | Path
RigLike = Rig | str | Path
ParamsLike = Params | str | Path | None
Paths = PathLike | Iterable[PathLike]
Overrides = Mapping[str, Any] | Sequence[str] | None
LARGEST_SEED, MOST_EPISODES = 2**31 - 1, 100_000


@contextmanager
def public() -> Iterator[None]:
    """Decorates a public function, so that it protects files and fails as a command does."""
    with as_user_errors(), one_command():
        yield


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{name} must be a path, not a {type(value).__name__}")
    return Path(value).expanduser()


def output(value: PathLike | None, name: str, force: bool) -> Path | None:
    """Reserves a file to write, if one is asked for."""
    reserve(path := None if value is None else as_path(value, name), force=force)
    return path


def one_or_many(value: Any) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def as_paths(value: Paths, name: str) -> list[Path]:
    if not (paths := [as_path(each, f"each of {name}") for each in one_or_many(value)]):
        raise UserError(f"{name} is empty; give at least one file or folder")
    return paths


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    """A float such as 2e5 will do."""
    if not (isinstance(value, Real) and least <= float(value) <= most and value % 1 == 0):
        raise UserError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(float(value))


def override_texts(rig: Rig, overrides: Overrides) -> list[str]:
    """The `name=value` form that `--set` takes. A pair is a parameter's range, or else a list."""
    if not isinstance(overrides, Mapping):
        return [str(each) for each in one_or_many(overrides)]
    texts = []
    for name, value in overrides.items():
        separator = ":" if name in rig.reference.parameters else ","
        texts.append(f"{name}={separator.join(map(str, one_or_many(value)))}")
    return texts


def with_printing(options: LogOptions | None, quiet: bool) -> LogOptions:
    """`options`, set to print how each log's columns were understood."""
    options = options or LogOptions()
    is_silent = options.tell is LogOptions.tell
    return replace(options, tell=messages.print) if is_silent and not quiet else options


def policy_name(policy: PathLike) -> str:
    if isinstance(policy, str):
        return os.path.expanduser(policy)  # noqa: PTH111, as Path would turn ./pd into the name pd
    return str(as_path(policy, "a policy"))


def chosen_courses(rig: Rig, courses: Paths | None) -> list[str]:
    names = [str(each) for each in one_or_many(courses or ())]
    if names and names[0] in rig.tasks and not rig.courses.names:
        raise UserError(f"to choose that task, name the rig as {rig.robot_address}:{names[0]}")
    if names and not rig.courses.names:
        raise UserError(
            f"the {rig.name} has no courses to choose from, so cannot take {names[0]!r}"
        )
    return names


def policies_and_params(
    rig: Rig, choices: Sequence[PathLike], params: ParamsLike, overrides: Overrides = ()
) -> tuple[list[Policy], Params]:
    """The policies, and one set of params for all: those given, or else the first's own."""
    names, changes = list(map(policy_name, choices)), override_texts(rig, overrides)
    loaded = rig.params(params, changes)
    first = load_policy(rig, names[0], loaded)
    changes_settings = loaded.settings != rig.params(params).settings
    if first.trained_on and names[0] != SHIPPED and not params:
        trained_on = first.trained_on.overriding(changes)
        loaded = loaded.model_copy(update={"parameters": trained_on.parameters})
    policies = [first, *(load_policy(rig, name, loaded) for name in names[1:])]
    if changes_settings and any(policy.trained_on for policy in policies):
        raise UserError("a policy file fixes its own settings; --set can change only parameters")
    return policies, loaded
