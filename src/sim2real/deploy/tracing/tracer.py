"""An array that stands in for numpy's, and notes each call that is made with it."""

import copy
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sim2real.core.signals import Array
from sim2real.deploy.tracing.calls import (
    Call,
    Constant,
    Input,
    Method,
    SourceLine,
    Untraceable,
    is_traced_code,
    mapped,
)

# The size of what these give depends on the values, and so would differ from tick to tick.
SELECTING = {"nonzero", "flatnonzero", "argwhere", "unique", "compress", "extract"}
DESCRIBING = np.shape, np.ndim, np.size
PICKS_BY_VALUE = "it picks out entries by their values; use np.where(condition, a, b)"


class Tracer:
    """Each call is also made on example values, which give its result's shape and type."""

    def __init__(self) -> None:
        self.calls: list[Call] = []

    def input(self, example: Array, parameter: str, key: str | None = None) -> "Traced":
        self.calls.append(call := Call(Input(parameter, key)))
        return Traced(self, call, np.array(example))

    def record(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        result = function(*example_of(arguments), **example_of(options))
        frame = sys._getframe()
        while frame.f_back and not is_traced_code(frame):
            frame = frame.f_back
        noted = mapped(partial(_as_argument, frame), (arguments, options))
        mutates = result is None or "out" in options
        call = Call(function, *noted, source=SourceLine.of(frame, frame.f_lineno), mutates=mutates)  # type: ignore[misc]
        self.calls.append(call)
        if mutates:
            return options.get("out")
        traced = Traced(self, call, result)
        if isinstance(result, list | tuple):
            return [self.record(operator.getitem, traced, n) for n in range(len(result))]
        if not isinstance(result, np.ndarray | np.generic):
            raise Untraceable("it turns readings into a plain Python value; keep them as arrays")
        return traced


class Traced(NDArrayOperatorsMixin):
    """The result of a recorded call."""

    def __init__(self, tracer: Tracer, call: Call, example: Any) -> None:
        self.tracer, self.call, self.example = tracer, call, example

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        function = np.clip if ufunc.__name__ == "clip" else ufunc
        if getattr(np, ufunc.__name__, None) is not function:
            raise Untraceable(f"it uses {ufunc.__name__}, which is not numpy's")
        # `a += b` changes `a` only if that is a traced array. Otherwise Python rebinds the name.
        (out,) = options.pop("out", [None])
        if isinstance(out, Traced) and isinstance(out.example, np.ndarray):
            options["out"] = out
        called = function if method == "__call__" else getattr(ufunc, method)
        return self.tracer.record(called, *given, **options)

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function in DESCRIBING:
            return function(*example_of(given), **options)
        if function.__name__ in SELECTING or (function is np.where and len(given) == 1):
            raise Untraceable(PICKS_BY_VALUE)
        return self.tracer.record(function, *given, **options)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.example, name)
        if name == "T":
            return self.tracer.record(np.transpose, self)
        if name in SELECTING:
            raise Untraceable(PICKS_BY_VALUE)
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"it uses an array's `{name}`")
        return partial(self.tracer.record, Method(name), self)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else [index]
        if any(isinstance(part, Traced) and part.dtype == bool for part in parts):
            raise Untraceable(PICKS_BY_VALUE)
        return self.tracer.record(operator.getitem, self, index)

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tracer.record(operator.setitem, self, index, values)

    def __len__(self) -> int:
        return len(self.example)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise Untraceable("it branches on a reading with `if`, `and` or `or`; use np.where")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable(
            "it puts readings into a list, a plain array or a float, or indexes a plain array "
            "by them; use np.stack, np.where and numpy's own functions"
        )

    __float__ = __int__ = __array__


def example_of(nest: Any) -> Any:
    return mapped(lambda each: each.example if isinstance(each, Traced) else each, nest)


def recorded(nest: Any) -> Any:
    """`nest`, with each traced array replaced by its call."""
    return mapped(lambda each: each.call if isinstance(each, Traced) else each, nest)


@contextmanager
def naming_results() -> Iterator[None]:
    """Watches the traced code's variables as a debugger does, to give each result their name."""

    def watch(frame: FrameType, event: str, returned: Any) -> Any:
        code = frame.f_code
        if not is_traced_code(frame) or code.co_name.endswith(("comp>", "<genexpr>")):
            return None
        for variable, value in list(frame.f_locals.items()):
            if variable not in code.co_varnames[: code.co_argcount]:
                _name(value, variable)
        if event == "return":
            _name_returned(returned, code.co_name)
        return watch

    before = sys.gettrace()
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(before)


def _name(value: Any, variable: str) -> None:
    """The first name stands."""
    if isinstance(value, Traced):
        value.call.name = value.call.name or variable
    elif isinstance(value, dict):
        for key, entry in value.items():
            if isinstance(entry, Traced):
                _name(entry, f"{variable}_{key}")


def _name_returned(value: Any, function: str) -> None:
    """A rig's functions return arrays by name, and those names say more than their variables'."""
    if isinstance(value, Traced):
        value.call.returned_by = value.call.returned_by or function
    elif isinstance(value, dict):
        for key, entry in value.items():
            call = recorded(entry)
            if isinstance(call, Call) and (not call.returned_by or call.name.endswith(f"_{key}")):
                call.name, call.returned_by = str(key), function


def _as_argument(frame: FrameType, value: Any) -> Any:
    """A constant is copied, as the traced code may go on to change it."""
    if isinstance(value, Traced):
        return value.call
    is_table = isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.size > 1)
    if not (is_table or isinstance(value, float)):
        return copy.copy(value)
    own = frame.f_locals
    owners = own.get("self"), getattr(own.get("belief"), "settings", None)
    scopes = [frame.f_globals, *(getattr(owner, "__dict__", {}) for owner in owners)]
    names = [n for scope in scopes for n in frame.f_code.co_names if scope.get(n) is value]
    names += [name for name, each in own.items() if each is value and is_table]
    return Constant(names[0], copy.copy(value)) if names else copy.copy(value)
