"""Finds a rig: by a shipped name, an installed package's entry point, or its folder."""

from __future__ import annotations

import hashlib
import sys
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real.core.errors import UserError
from sim2real.core.outputs import note_input

if TYPE_CHECKING:
    from sim2real.rig.declaration import Rig

GROUP = "sim2real.rigs"
SHIPPED = ("car", "pendulum")


@cache
def _entry_points() -> dict[str, EntryPoint]:
    shipped = {name: EntryPoint(name, f"sim2real.rigs.{name}.rig:RIG", GROUP) for name in SHIPPED}
    installed = {entry.name: entry for entry in entry_points(group=GROUP)}
    return shipped | {name: entry for name, entry in installed.items() if name not in shipped}


def rig_names() -> list[str]:
    """Those that are shipped or installed."""
    return list(_entry_points())


def is_rig(choice: str) -> bool:
    return _is_robot(choice) or _is_robot(choice.rpartition(":")[0])


def find_rig(choice: Rig | str | Path) -> Rig:
    """The rig that the user named. A folder's rig.py is run.

    Args:
        choice: A shipped or installed rig's name, a folder, or a `Rig`. `RIG:TASK` chooses one of
            its `tasks` in place of its default.
    """
    if not isinstance(choice, str | Path):
        return _noted(_checked(choice, "a rig that is not a name or a folder"))
    if isinstance(choice, str) and choice in _entry_points():
        return _noted(_installed(choice))
    if (Path(choice) / "rig.py").is_file():
        return _noted(_from_folder(folder := Path(choice).resolve(), _edited_at(folder)))
    if Path(choice).is_dir():
        raise UserError(f"{choice} is not a rig's folder: it has no rig.py")
    robot, _, task = str(choice).rpartition(":")
    if task and _is_robot(robot):
        return _with_task(find_rig(robot), task)
    raise UserError(f"unknown rig {str(choice)!r}; valid: {', '.join(rig_names())}, or a folder")


def name_of(choice: str) -> str:
    """The name of the rig that the user named, without loading it unless it is a folder."""
    return choice if choice in _entry_points() else find_rig(choice).name


def rig_of_file(name: str, origin: object, given: Rig | None = None) -> Rig:
    """The rig that a bag, params file or policy says it is of.

    A file never makes code run from a folder: the user must have `given` that rig.
    """
    if given and given.name != name:
        raise UserError(f"{origin} is from a {name}, not a {given.name}")
    if not given and name not in _entry_points():
        raise UserError(f"{origin} is from a {name}, which is not installed; add --rig FOLDER")
    return given or find_rig(name)


def _is_robot(choice: str) -> bool:
    return choice in _entry_points() or (bool(choice) and (Path(choice) / "rig.py").is_file())


@cache
def _with_task(rig: Rig, task: str) -> Rig:
    return replace(rig, task=task)


def _noted(rig: Rig) -> Rig:
    """A rig's own files are inputs of every command on it, whichever of them that reads."""
    for path in *rig.folder.glob("*.py"), rig.folder / "params.yaml", rig.model_file:
        note_input(path)
    return rig


@cache
def _installed(name: str) -> Rig:
    entry = _entry_points()[name]
    rig = _checked(entry.load(), f"the entry point {entry.value}", address=name)
    if rig.name != name:
        raise UserError(f"the entry point {name} gives a rig named {rig.name}; make them the same")
    return rig


def _edited_at(folder: Path) -> tuple[int, ...]:
    files = *sorted(folder.glob("*.py")), folder / "params.yaml", folder / "model.xml"
    return tuple(path.stat().st_mtime_ns for path in files if path.exists())


@cache
def _from_folder(folder: Path, edited_at: tuple[int, ...]) -> Rig:
    """The folder is imported as a package, so that its files can import each other.

    It is imported again once it has been edited, since a notebook outlives many edits.
    """
    from sim2real.core.params import reference

    package = f"sim2real_rig_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
        reference.cache_clear()
    spec = ModuleSpec(package, loader=None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = module_from_spec(spec)
    module = import_module(f"{package}.rig")
    return _checked(getattr(module, "RIG", None), f"RIG in {folder / 'rig.py'}", str(folder))


def _checked(rig: object, origin: str, address: str | None = None) -> Rig:
    from sim2real.rig.declaration import Rig  # with MuJoCo, which help and `stop` do not wait for

    if not isinstance(rig, Rig):
        raise UserError(f"{origin} must be a sim2real.Rig")
    return rig.found_at(address) if address else rig
