"""The record of a traced function: a list of calls, which can be run again on other arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple, Self

LIBRARIES = {"numpy", "numba", "scipy", "torch", "functools"}


class Untraceable(Exception):
    """Says what a function did that cannot be exported."""


class SourceLine(NamedTuple):
    """A line of the code that was traced."""

    function: str
    file: str
    line: int

    @classmethod
    def of(cls, frame: FrameType, line: int) -> Self:
        function = frame.f_code.co_qualname.partition(".<locals>")[0]
        return cls(function, frame.f_code.co_filename, line)


def is_traced_code(frame: FrameType) -> bool:
    """False for the tracer's own frames, and for those of the libraries that a rig calls."""
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] not in LIBRARIES and not module.startswith(__package__)


@dataclass(frozen=True)
class Input:
    """In place of a call's function: one of the traced function's parameters, or an entry of it."""

    parameter: str
    key: str | None = None


@dataclass(frozen=True)
class Method:
    """The method of this name, called on the first argument."""

    name: str

    def __call__(self, array: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(array, self.name)(*arguments, **options)


@dataclass(frozen=True)
class Opaque:
    """A function that is not traced into, as it loops and branches on values.

    A Python file gets a copy of its source, so it may use only numpy, `math` and its like.

    Attributes:
        on_board: Why a microcontroller cannot have it, and what to do about that.
    """

    function: Callable[..., Any]
    on_board: str

    def __call__(self, *arguments: Any) -> Any:
        for argument in arguments:
            if tracer := getattr(argument, "tracer", None):
                return tracer.record(self, *arguments)
        return self.function(*arguments)


@dataclass(frozen=True, eq=False)
class Constant:
    """An argument that is the same at every tick, with the name that the traced code has for it."""

    name: str
    value: Any


@dataclass(eq=False)
class Call:
    """An argument that is a `Call` stands for that call's result.

    Attributes:
        mutates: Whether it changes an array in place.
        name: That of the variable in which the traced code kept its result.
        returned_by: The first function that returned its result, which may stand in for a name.
    """

    function: Any
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    source: SourceLine | None = None
    mutates: bool = False
    name: str = ""
    returned_by: str = ""


@dataclass(frozen=True)
class TracedStage:
    """One traced function. Its parameters are `state`, and what earlier stages gave.

    Attributes:
        gives: The parameter by which later stages take its result.
        result: An array, or arrays by name.
        new_state: The entries of `state` that it replaces at its end.
    """

    name: str
    parameters: tuple[str, ...]
    gives: str
    calls: list[Call]
    result: Any
    new_state: Mapping[str, Any]


def mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    """`nest`, with `change` applied to all that its lists, tuples, slices and dicts hold."""
    if type(nest) in (list, tuple):
        return type(nest)(mapped(change, each) for each in nest)
    if isinstance(nest, dict):
        return {key: mapped(change, each) for key, each in nest.items()}
    if isinstance(nest, slice):
        return slice(*mapped(change, [nest.start, nest.stop, nest.step]))
    return change(nest)


def calls_in(*nests: Any) -> Iterator[Call]:
    leaves: list[Any] = []
    mapped(leaves.append, nests)
    return (leaf for leaf in leaves if isinstance(leaf, Call))
