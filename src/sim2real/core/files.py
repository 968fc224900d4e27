"""Reading users' files within limits, and writing results so that nothing is lost."""

import errno
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TextIO, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.outputs import making_folders, note_input, was_taken

MEGABYTE = 2**20
MOST_ITEMS = 80_000  # keys, values and brackets of a YAML file, which is slow to read
MOST_LEVELS = 32  # of lists and mappings inside each other, in YAML or JSON
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
LOCK, STAGING = ".lock", ".staging-"
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
T = TypeVar("T", bound=BaseModel)


class Strict(BaseModel):
    """A part of a file, in which a misspelt key or a NaN is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, content: Any) -> Any:
        if isinstance(content, dict) and (fault := unknown_name(content, cls.model_fields)):
            raise ValueError(fault)
        return content


def check_input(path: Path) -> None:
    """Call this before reading any file or folder of the user's.

    No output may then replace it, and a Git LFS pointer in its place is refused.
    """
    note_input(path)
    if path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(LFS_POINTER):
        raise UserError(
            f"{path} is a Git LFS pointer, not the file itself, which was never downloaded. "
            "Install Git LFS, and run `git lfs pull` in its repository"
        )


def check_size(path: Path, megabytes: int) -> None:
    check_input(path)
    if not path.is_file():
        raise UserError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if path.stat().st_size > megabytes * MEGABYTE:
        raise UserError(f"{path} is larger than the limit of {megabytes} MB")


def read_bytes(path: Path, megabytes: int) -> bytes:
    check_size(path, megabytes)
    return path.read_bytes()


def open_text(path: Path, keep_bytes: bool = False) -> TextIO:
    """Open a user's text as UTF-8, or as UTF-16 or UTF-32 if its first bytes show that.

    Code pages are not guessed, as one corrupt byte in a serial capture would garble all the rest.

    Args:
        keep_bytes: Whether bytes that are not UTF-8 are kept as surrogates, so that they can be
            written back. Otherwise each reads as U+FFFD.
    """
    encoding = encoding_of(path)
    escapes = keep_bytes and encoding.startswith("utf-8")
    return path.open(encoding=encoding, errors="surrogateescape" if escapes else "replace")


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        return json.detect_encoding(file.read(4))


def read_yaml(path: Path) -> Any:
    """The content of a YAML file of up to 1 MB. A bad file raises a `UserError`."""
    content = read_bytes(path, megabytes=1)
    levels = 0
    try:
        for items, event in enumerate(YAML(typ="safe").parse(content)):
            if isinstance(event, AliasEvent):  # nested, they unfold a few lines into gigabytes
                raise UserError(f"{path} uses a YAML alias (*name); write the value out")
            levels += isinstance(event, CollectionStartEvent)
            levels -= isinstance(event, CollectionEndEvent)
            if levels > MOST_LEVELS:
                raise _too_deep(path)
            if items > MOST_ITEMS:
                raise UserError(f"{path} has more than the limit of {MOST_ITEMS:,} items")
        return YAML(typ="safe").load(content)
    except (YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def parse_json(text: str | bytes, origin: object) -> Any:
    try:
        content = json.loads(text)
    except RecursionError:
        raise _too_deep(origin) from None
    except ValueError as error:
        raise UserError(f"{origin} is not valid JSON: {error}") from None
    level = [content]
    for _ in range(MOST_LEVELS + 1):
        nests = [each for each in level if isinstance(each, dict | list)]
        if not nests:
            return content
        level = [item for each in nests for item in (each.values() if type(each) is dict else each)]
    raise _too_deep(origin)


def _too_deep(origin: object) -> UserError:
    return UserError(f"{origin} is nested deeper than the limit of {MOST_LEVELS} levels")


def yaml_text(content: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = None, 100
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda _: True
    writer.dump(content, text)
    return text.getvalue()


def validated(model: type[T], content: Any, origin: object) -> T:
    """Check `content` against a pydantic model, and raise a `UserError` that names the bad keys.

    Args:
        model: The class to make.
        content: What a file holds.
        origin: The file's name, for the message.
    """
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A list whose only item is wrong is reported as empty too, which it is not.
        faults = error.errors()
        faults = faults[:1] + [fault for fault in faults[1:3] if fault["type"] != "too_short"]
        raise UserError(f"{origin}: {'; '.join(map(_in_plain_words, faults))}") from None


def _in_plain_words(fault: Mapping[str, Any]) -> str:
    key, found = ".".join(map(str, fault["loc"])), fault["input"]
    subject = key or "the content"
    match fault["type"]:
        case "value_error":
            return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
        case "missing":
            return f"{subject} is missing"
        case "too_long":
            return f"{subject} has more than the limit of {fault['ctx']['max_length']:,} items"
        case "too_short":
            return f"{subject} needs at least {fault['ctx']['min_length']} item(s)"
        case "model_type" | "dict_type":
            return f"{subject} must be pairs of `name: value`"
        case "tuple_type" | "list_type":
            return f"{subject} must be a list"
        case "int_parsing" | "int_type" | "int_from_float":
            rule = "must be a whole number"
        case "float_parsing" | "float_type":
            rule = "must be a number"
        case "bool_parsing" | "bool_type":
            rule = "must be true or false"
        case _:
            rule = fault["msg"].replace("Input should", "must")
    return f"{subject} {rule}, not {found!r:.60}"


def check_format(content: Any, newest: int, kind: str, origin: object) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, str | float) and re.fullmatch(r"\d{1,9}(\.0)?", str(version)):
        version = int(float(version))
    if version is not None and not isinstance(version, int):
        raise UserError(f"{origin}: format must be a whole number, not {version!r:.60}")
    if version is None:
        raise UserError(f"{origin} is not a {kind} file: it has no format version")
    if not 1 <= version <= newest:
        raise UserError(f"{origin} has {kind} format {version}; this sim2real reads up to {newest}")


def set_aside(path: Path, word: str) -> Path:
    """Rename `path` to NAME.WORD1, or to the first such name that is free."""
    return path.rename(_free_name(path, word))


def _free_name(path: Path, word: str) -> Path:
    names = (path.with_name(f"{path.name}.{word}{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def is_unused(folder: Path) -> bool:
    """Whether work can begin in `folder` with no risk to what is there."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(path.name == LOCK for path in folder.iterdir())


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Lock `folder` against other commands. The lock is released however this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder} is in use by another command that is still running") from None
    with lock, writing(folder):
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an error such as a full disk, for which the system names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in OUT_OF_ROOM:
            place = Path(*(part for part in path.parts if not part.startswith(STAGING)))
            raise UserError(f"cannot write {place}: {os.strerror(error.errno)}") from None
        raise


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` only if the block succeeds."""
    with writing(path), making_folders(path):
        try:
            folder = Path(tempfile.mkdtemp(prefix=STAGING, dir=path.parent))
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
        try:
            yield (scratch := folder / path.name)
            if was_taken(path) or (path.is_dir() and any(path.iterdir())):
                kept = scratch.rename(_free_name(path, "new"))
                raise UserError(f"something else wrote {path} meanwhile, so this is in {kept}")
            scratch.replace(path)
        finally:
            shutil.rmtree(folder)


def write_atomically(path: Path, content: str | bytes) -> None:
    with staged(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
