"""Lowers numpy's calls on whole arrays to a `Program`'s operations on single numbers."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sim2real.core.signals import Array
from sim2real.deploy.students.maths import COMPOSED
from sim2real.deploy.students.program import OPERATIONS, Program
from sim2real.deploy.tracing.calls import Untraceable

LOGIC = {"bitwise_and": "and", "bitwise_or": "or", "invert": "not"}
METHODS = "all", "any", "argmax", "clip", "copy", "max", "mean", "min", "round", "sum"
# These only move entries about, so they can be done to the nodes' indices.
JOINING = np.column_stack, np.concatenate, np.hstack, np.stack, np.vstack
MOVING = np.broadcast_to, np.copy, np.expand_dims, np.flip, np.repeat, np.reshape, np.roll
MOVING += np.squeeze, np.take, np.tile, np.transpose  # type: ignore[assignment]


class Lowered(NDArrayOperatorsMixin):
    """An array that holds the index of a node in place of each number."""

    def __init__(self, program: Program, nodes: Any) -> None:
        self.program, self.nodes = program, np.asarray(nodes, int)

    @classmethod
    def of(cls, program: Program, values: Any) -> "Lowered":
        if isinstance(values, Lowered):
            return values
        return cls(program, np.vectorize(program.constant, [int])(values))

    def apply(self, operation: str, *others: Any) -> "Lowered":
        nodes = [Lowered.of(self.program, each).nodes for each in (self, *others)]
        each = np.vectorize(lambda *given: self.program.apply(operation, *map(int, given)), [int])
        return Lowered(self.program, each(*nodes))

    def known(self) -> float | None:
        """Its value, if all of its entries are one constant."""
        first, *others = np.unique(self.nodes)
        return None if others else self.program.value_of(first)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        name, (first, *others) = ufunc.__name__, [Lowered.of(self.program, each) for each in given]
        name = LOGIC.get(name, name.removeprefix("logical_"))
        if method == "reduce":
            return _reduced(ufunc, first, options.get("axis", 0), options.get("keepdims", False))
        if method != "__call__" or "where" in options:
            raise Untraceable(f"it uses np.{name} with `{method}` or `where`")
        if ufunc is np.matmul:
            result = _product(first, *others)
        elif name in OPERATIONS:
            result = first.apply(name, *others)
        elif name in COMPOSED:
            result = COMPOSED[name](first, *others)  # type: ignore[operator]
        else:
            raise Untraceable(f"it uses np.{ufunc.__name__}")
        if isinstance(out := options.get("out", [None])[0], Lowered):
            out[...] = result
            return out
        return result

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        first, *others = given
        if function in JOINING:
            parts = [Lowered.of(self.program, each).nodes for each in first]
            return Lowered(self.program, function(parts, *others, **options))
        first = Lowered.of(self.program, first)
        if function in MOVING:
            return Lowered(self.program, function(first.nodes, *others, **options))
        if function not in FUNCTIONS:
            raise Untraceable(f"it uses np.{function.__name__}")
        return FUNCTIONS[function](first, *others, **options)

    def __getitem__(self, index: Any) -> "Lowered":
        return Lowered(self.program, self.nodes[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        if isinstance(index, Lowered):
            np.copyto(self, values, where=index)  # type: ignore[arg-type]
        else:
            self.nodes[index] = Lowered.of(self.program, values).nodes

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator["Lowered"]:
        return (self[index] for index in range(len(self)))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("it picks entries by a reading; use np.where")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nodes.shape

    def astype(self, kind: Any) -> Any:
        if np.dtype(kind).kind == "b":
            return self != 0
        whole = np.dtype(kind).kind in "iu"
        return np.where(self < 0, np.ceil(self), np.floor(self)) if whole else self + 0

    def reshape(self, *shape: Any) -> "Lowered":
        return Lowered(self.program, self.nodes.reshape(*shape))

    def __getattr__(self, name: str) -> Any:
        """An array's methods, such as `sum`, are numpy's functions of the same names."""
        if name not in METHODS:
            raise AttributeError(f"it uses an array's `{name}`")
        return partial(getattr(np, name), self)


def _along(array: Lowered, axis: int | None) -> Lowered:
    nodes = array.nodes.ravel() if axis is None else np.moveaxis(array.nodes, axis, 0)
    return Lowered(array.program, nodes)


def _reduced(ufunc: np.ufunc, array: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    result: Any = reduce(ufunc, _along(array, axis))
    return np.expand_dims(result, axis or 0) if keepdims else result


def _mean(array: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    return np.sum(array, axis, keepdims=keepdims) / len(_along(array, axis))


def _argmax(array: Lowered, axis: int | None = None) -> Any:
    entries: list[Any] = list(_along(array, axis))
    best, *others = entries
    place: Any = np.zeros_like(best)
    if all(array.program.nodes[node].is_flag for node in array.nodes.flat):
        for index in reversed(range(len(entries))):
            place = np.where(entries[index], index, place)
        return place
    for index, entry in enumerate(others, 1):
        place, best = np.where(entry > best, index, place), np.maximum(best, entry)
    return place


def _product(left: Any, right: Any) -> Any:
    """A matrix times a vector, or times a matrix."""
    if len(right.shape) == 1:
        return (left * right).sum(axis=-1)
    return (left[..., None] * right).sum(axis=-2)


def _clip(array: Any, low: Any = None, high: Any = None) -> Any:
    array = array if low is None else np.maximum(array, low)
    return array if high is None else np.minimum(array, high)


def _nan_to_num(array: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = np.finfo(np.float32).max
    array = np.where(array == np.inf, largest if posinf is None else posinf, array)
    array = np.where(array == -np.inf, -largest if neginf is None else neginf, array)
    return np.where(np.isnan(array), nan, array)


def _interp(array: Any, knots: Array, values: Array) -> Any:
    slopes = np.diff(values) / np.diff(knots)
    pieces = zip(knots, knots[1:], slopes, strict=False)
    return values[0] + sum(slope * (_clip(array, a, b) - a) for a, b, slope in pieces)


def _take_along_axis(table: Lowered, indices: Any, axis: int = -1) -> Lowered:
    program = table.program
    values = tuple(map(program.value_of, table.nodes.flat))
    if None in values or len(values) != table.shape[axis]:
        raise Untraceable("it picks entries by a reading, and not from one constant table")
    each = np.vectorize(lambda index: program.look_up(values, int(index)), [int])
    return Lowered(program, each(Lowered.of(program, indices).nodes))


def _copyto(array: Any, values: Any, where: Any = True) -> None:
    array[...] = np.where(where, values, array)


def _full_like(array: Lowered, value: Any) -> Lowered:
    return Lowered.of(array.program, np.full(array.shape, value))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda flag, chosen, otherwise: flag.apply("where", chosen, otherwise),
    np.sum: partial(_reduced, np.add),
    np.prod: partial(_reduced, np.multiply),
    np.min: partial(_reduced, np.minimum),
    np.max: partial(_reduced, np.maximum),
    np.all: partial(_reduced, np.logical_and),
    np.any: partial(_reduced, np.logical_or),
    np.mean: _mean,
    np.argmax: _argmax,
    np.clip: _clip,
    np.round: lambda array, decimals=0: np.rint(array * 10**decimals) / 10**decimals,
    np.nan_to_num: _nan_to_num,
    np.interp: _interp,
    np.take_along_axis: _take_along_axis,
    np.dot: _product,
    np.linalg.norm: lambda array, axis=None: np.sqrt((array * array).sum(axis=axis)),
    np.copyto: _copyto,
    np.full_like: _full_like,
    np.zeros_like: lambda array: _full_like(array, 0.0),
    np.ones_like: lambda array: _full_like(array, 1.0),
}
