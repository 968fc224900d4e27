"""A list of single-precision operations, each of which gives the same bits in numpy and in C."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sim2real.core.signals import Array

CONSTANT, INPUT, NETWORK, OUTPUT = "constant", "input", "network", "output"
LOOK_UP = "look_up"  # the entry of a constant table that a number picks
LARGEST_BITS = 0x7F000000  # of a finite number


@dataclass(frozen=True)
class Operation:
    numpy: Callable[..., Array]
    c: str
    gives_flag: bool = False


def _from_bits(number: Array) -> Array:
    return np.where(number > 0, np.fmin(number, LARGEST_BITS), 0).astype(np.int32).view(np.float32)


def _look_up(table: tuple[float, ...], index: Array) -> Any:
    """An index that is outside the table, or is not a number, takes an end of it."""
    return np.array(table, np.float32)[np.fmin(np.fmax(index, 0), len(table) - 1).astype(int)]


# IEEE 754 fixes the result of each. Anything else is made of these, in maths.py.
OPERATIONS = {
    "add": Operation(np.add, "{} + {}"),
    "subtract": Operation(np.subtract, "{} - {}"),
    "multiply": Operation(np.multiply, "{} * {}"),
    "divide": Operation(np.divide, "{} / {}"),
    "negative": Operation(np.negative, "-{}"),
    "absolute": Operation(np.abs, "absolute({})"),
    "less": Operation(np.less, "{} < {}", True),
    "less_equal": Operation(np.less_equal, "{} <= {}", True),
    "equal": Operation(np.equal, "{} == {}", True),
    "isnan": Operation(np.isnan, "is_nan({})", True),
    "isfinite": Operation(np.isfinite, "is_finite({})", True),
    "and": Operation(np.logical_and, "{} & {}", True),
    "or": Operation(np.logical_or, "{} | {}", True),
    "not": Operation(np.logical_not, "!{}", True),
    "where": Operation(np.where, "{} ? {} : {}"),
    # The top 24 bits of a number's size as a whole number, and the number that has given bits.
    "to_bits": Operation(
        lambda x: (np.abs(x).view(np.int32) & 0x7FFFFF80).astype(np.float32), "to_bits({})"
    ),
    "from_bits": Operation(_from_bits, "from_bits({})"),
}


class Node(NamedTuple):
    """`detail` is a constant's value as text, an input's name, an output's number or a table."""

    operation: str
    arguments: tuple[int, ...] = ()
    detail: Any = None
    is_flag: bool = False


class Program:
    """A node is referred to by its index, and uses only earlier ones. Equal nodes are shared."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[Node, int] = {}

    def add(self, node: Node) -> int:
        if node not in self._indices:
            self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[node]

    def constant(self, value: float) -> int:
        if isinstance(value, bool | np.bool_):
            return self.add(Node(CONSTANT, detail=str(int(value)), is_flag=True))
        with np.errstate(over="ignore"):
            return self.add(Node(CONSTANT, detail=str(np.float32(value) + np.float32(0))))

    def value_of(self, index: int) -> Any:
        """A constant's value, or None for any other node."""
        if (node := self.nodes[index]).operation != CONSTANT:
            return None
        return np.bool_(node.detail == "1") if node.is_flag else np.float32(node.detail)

    def apply(self, operation: str, *arguments: int) -> int:
        """Numbers are taken as flags, and flags as 0 or 1, wherever the operation needs that."""
        if operation in ("and", "or", "not"):
            arguments = tuple(map(self._as_flag, arguments))
        elif operation == "where":
            flag, *choices = arguments
            if not all(self.nodes[each].is_flag for each in choices):
                choices = list(map(self.as_number, choices))
            arguments = self._as_flag(flag), *choices
        else:
            arguments = tuple(map(self.as_number, arguments))
        values = [self.value_of(each) for each in arguments]
        if all(value is not None for value in values):
            with np.errstate(all="ignore"):
                return self.constant(OPERATIONS[operation].numpy(*map(np.atleast_1d, values))[0])
        if (simpler := self._simplified(operation, arguments, values)) is not None:
            return simpler
        is_flag = OPERATIONS[operation].gives_flag or self.nodes[arguments[-1]].is_flag
        return self.add(Node(operation, arguments, is_flag=is_flag))

    def look_up(self, table: tuple[float, ...], index: int) -> int:
        if (known := self.value_of(index)) is not None:
            return self.constant(_look_up(table, known))
        return self.add(Node(LOOK_UP, (self.as_number(index),), table))

    def as_number(self, index: int) -> int:
        if not self.nodes[index].is_flag:
            return index
        return self.apply("where", index, self.constant(1), self.constant(0))

    def needed_for(self, results: Iterable[int]) -> list[int]:
        needed = set(results)
        for index in reversed(range(len(self.nodes))):
            if index in needed:
                needed.update(self.nodes[index].arguments)
        return sorted(needed)

    def run(
        self, indices: Iterable[int], inputs: Mapping[str, Array], network: Callable[[Array], Array]
    ) -> dict[int, Array]:
        """The values of these nodes, for a batch."""
        values: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for index in indices:
                operation, arguments, detail, _ = self.nodes[index]
                given = [values[each] for each in arguments]
                if operation == CONSTANT:
                    values[index] = self.value_of(index)
                elif operation == INPUT:
                    values[index] = np.asarray(inputs[detail], np.float32)
                elif operation == NETWORK:
                    values[index] = network(np.column_stack(np.broadcast_arrays(*given)))
                elif operation == OUTPUT:
                    values[index] = given[0][:, detail]
                elif operation == LOOK_UP:
                    values[index] = _look_up(detail, given[0])
                else:
                    values[index] = OPERATIONS[operation].numpy(*given)
        return values

    def _as_flag(self, index: int) -> int:
        if self.nodes[index].is_flag:
            return index
        if (flag := self._flag_it_was_made_from(index)) is not None:
            return flag
        return self.apply("not", self.apply("equal", index, self.constant(0)))

    def _flag_it_was_made_from(self, index: int) -> int | None:
        node, one_or_zero = self.nodes[index], (self.constant(1), self.constant(0))
        is_made = node.operation == "where" and node.arguments[1:] == one_or_zero
        return node.arguments[0] if is_made else None

    def _simplified(
        self, operation: str, arguments: tuple[int, ...], values: list[Any]
    ) -> int | None:
        """An 8-bit chip takes over 100 cycles to add or multiply, and 480 to divide."""
        first, last = arguments[0], arguments[-1]
        if operation in ("add", "multiply", "and", "or") and values[0] is not None:
            return self.apply(operation, last, first)  # so that only the last can be a constant
        match operation, values[-1]:
            case ("add" | "subtract" | "or", 0) | ("multiply" | "and", 1):
                return first
            case ("multiply" | "and", 0) | ("or", 1):
                return last
            case "multiply", -1:
                return self.apply("negative", first)
            case "divide", divisor if divisor:
                return self.apply("multiply", first, self.constant(1 / float(divisor)))
            case "multiply", _:
                for factor, other in (first, last), (last, first):
                    if (flag := self._flag_it_was_made_from(factor)) is not None:
                        return self.apply("where", flag, other, self.constant(0))
            case "less", _ if values[0] == np.inf or values[1] == -np.inf:
                return self.constant(False)
            case "where", _ if values[0] is not None or arguments[1] == last:
                return arguments[1] if values[0] else last
        return None
