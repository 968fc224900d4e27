"""Keeps a command's outputs apart from each other, from its inputs and from other commands'."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from sim2real.core.errors import UserError


@dataclass
class _Command:
    inputs: set[Path] = field(default_factory=set)  # files and folders
    outputs: list[Path] = field(default_factory=list)
    replaced: list[Path] = field(default_factory=list)  # outputs that exist, given with --force
    unwritten: set[Path] = field(default_factory=set)  # outputs that must not exist until written
    locks: ExitStack = field(default_factory=ExitStack)


_commands: list[_Command] = []  # one may run another, which is then last


@contextmanager
def one_command() -> Iterator[None]:
    _commands.append(command := _Command())
    try:
        with command.locks:
            yield
    finally:
        _commands.pop()


def reserve(*paths: Path | None, force: bool = False) -> None:
    """Declare the running command's outputs, before its work. They are its own until it ends.

    Args:
        force: Whether a file that exists may be replaced. A folder or an input never may.
    """
    command = _commands[-1]
    for path in filter(None, paths):
        for other in command.outputs:
            if _is_within(path, other) or _is_within(other, path):
                raise UserError(f"the outputs {other} and {path} overlap; give each its own name")
        command.outputs.append(path)
        refuse_existing(path, force)
        command.locks.enter_context(_locked(path))
        if os.path.lexists(path):
            refuse_existing(path, force)  # the lock's last holder may just have written it
            command.replaced.append(path)
        if not force:
            command.unwritten.add(path)
    for source in command.inputs:
        _refuse_replacing(source, command)


def note_input(path: Path) -> None:
    """Record that the running command reads this path, so that no output may replace it."""
    if _commands:
        _commands[-1].inputs.add(path)
        _refuse_replacing(path, _commands[-1])


def was_taken(path: Path) -> bool:
    """Whether another program has created this output since it was reserved."""
    if not (_commands and path in _commands[-1].unwritten):
        return False
    _commands[-1].unwritten.remove(path)
    return os.path.lexists(path)


def refuse_existing(path: Path | None, force: bool = False) -> None:
    if path is not None and os.path.lexists(path) and (path.is_dir() or not force):
        raise UserError(f"{path} already exists; choose another name or remove it")


@contextmanager
def making_folders(path: Path) -> Iterator[None]:
    """Makes the folders above `path`, and afterwards removes those of them that are empty."""
    missing = [folder for folder in path.parents if not os.path.lexists(folder)]
    try:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise UserError(f"cannot write {path}: {error.filename}: {cause}") from None
        yield
    finally:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock is released however this process ends, so a stale lock file blocks nobody."""
    lock = FileLock(path.parent / f".writing-{zlib.crc32(os.fsencode(path.name)):08x}")
    with making_folders(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"{path} is being written by another command") from None
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def _refuse_replacing(source: Path, command: _Command) -> None:
    for output in command.replaced:
        if _is_within(output, source):
            raise UserError(
                f"writing {output} would destroy this command's input {source}; "
                "choose another name for the output"
            )


def _is_within(path: Path, other: Path) -> bool:
    """Whether `path` is `other` or lies in it, however either is spelt or linked."""
    target = Path(os.path.realpath(path))
    places = {target, *target.parents}
    folder = Path(os.path.realpath(path.parent))  # differs if `path` is a link, out of a bag say
    places |= {folder, *folder.parents}
    if not other.exists():
        return Path(os.path.realpath(other)) in places
    return any(place.exists() and place.samefile(other) for place in places)
