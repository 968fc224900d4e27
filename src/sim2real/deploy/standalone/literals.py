"""Writes values as Python source, and keeps the constants and helpers that a file will need."""

import ast
import inspect
import keyword
import math
import re
import textwrap
from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np

from sim2real.core.signals import Array
from sim2real.deploy.tracing.calls import Constant, Untraceable

WIDTH = 100
INDENT = "    "
LONGEST_INLINE = 60  # characters of an array that has no name
MOST_LISTED = 12  # numbers in an array that is written as a list, and not as a table


class Definitions:
    """What stands at a file's top level, each under a name of its own.

    Attributes:
        names: All that are taken.
        helpers: The source of each copied function, class and constant, by its name.
        constants: Each one's name, by the name that was wanted for it and its source.
    """

    def __init__(self, taken: Collection[str]) -> None:
        self.names = set(taken)
        self.helpers: dict[str, str] = {}
        self.constants: dict[tuple[str, str], str] = {}

    def literal(self, value: Any) -> str:
        """An expression for it. A constant with a name, or a long one, is defined at the top."""
        if isinstance(value, Constant):
            return self._constant(value.name, self.written_out(value.value))
        text = self.written_out(value)
        is_long = isinstance(value, np.ndarray) and len(text) > LONGEST_INLINE
        return self._constant("table", text) if is_long else text

    def written_out(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return _array(value) if value.ndim else number(value[()])
        if isinstance(value, float | np.generic):
            return number(value)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            fields = zip(value._fields, value, strict=True)
            entries = (f"{name}={self.literal(Constant(name, each))}" for name, each in fields)
            return f"{self.copy(type(value))}({', '.join(entries)})"
        if isinstance(value, np.dtype) or (isinstance(value, type) and value.__module__ == "numpy"):
            return f"np.{np.dtype(value).name}".replace("np.bool", "bool")
        if any(value is kind for kind in (float, int, bool)):
            return value.__name__
        if value is None or value is ... or type(value) in (bool, int, str):
            return "..." if value is ... else repr(value)
        raise Untraceable(f"it gives numpy a {type(value).__name__}, which cannot be written out")

    def copy(self, helper: Any) -> str:
        """Copy a function or class, with all that it uses and without numba. Returns its name."""
        helper = getattr(helper, "py_func", helper)
        if (name := helper.__name__) in self.helpers:
            return name
        source = inspect.getsource(helper)
        (tree,) = ast.parse(source).body
        assert isinstance(tree, ast.FunctionDef | ast.ClassDef)
        self._add_helper(name, "".join(source.splitlines(keepends=True)[tree.lineno - 1 :]))
        scope = getattr(helper, "__globals__", {})
        nodes = (node for statement in tree.body for node in ast.walk(statement))
        for used in (node.id for node in nodes if isinstance(node, ast.Name) and node.id in scope):
            if callable(scope[used]):
                self.copy(scope[used])
            elif scope[used] is not np and scope[used] is not math and used not in self.helpers:
                self._add_helper(used, f"{used} = {self.written_out(scope[used])}\n")
        return name

    def _add_helper(self, name: str, source: str) -> None:
        assert name not in self.names, f"two things are called {name}"
        self.names.add(name)
        self.helpers[name] = source

    def _constant(self, wanted: str, text: str) -> str:
        if (wanted, text) not in self.constants:
            self.constants[wanted, text] = new_name(wanted, self.names, str.upper)
        return self.constants[wanted, text]


def new_name(wanted: str, taken: set[str], case: Callable[[str], str] = str.lower) -> str:
    """An identifier that is then taken too. It keeps only the letters and digits of `wanted`."""
    stem = "_".join(re.findall("[A-Za-z0-9]+", wanted))
    name = stem = case(stem if stem[:1].isalpha() else f"value_{stem}".rstrip("_"))
    suffixes = count(2)
    while name in taken or keyword.iskeyword(name):
        name = f"{stem}_{next(suffixes)}"
    taken.add(name)
    return name


def as_text(words: object) -> str:
    """A user's words, escaped so that they cannot end a comment or a docstring."""
    return repr(str(words))[1:-1].replace('"', '\\"')


def statement(start: str, expression: str, indent: str = "") -> str:
    """`start` and then the expression, with no needless brackets, on as many lines as it takes."""
    return _wrapped(ast.parse(expression, mode="eval").body, start, indent)


def _wrapped(node: ast.expr, start: str, indent: str, end: str = "") -> str:
    line, inner = f"{indent}{start}{ast.unparse(node)}{end}", indent + INDENT
    items: list[tuple[str, Any]]
    if len(line) <= WIDTH:
        return line
    if isinstance(node, ast.Call):
        opening, closing = f"{ast.unparse(node.func)}(", ")"
        items = [("", each) for each in node.args] + [(f"{k.arg}=", k.value) for k in node.keywords]
    elif isinstance(node, ast.List | ast.Tuple):
        opening, closing = ("[", "]") if isinstance(node, ast.List) else ("(", ")")
        items = [("", each) for each in node.elts]
    elif isinstance(node, ast.Dict):
        opening, closing = "{", "}"
        keys = (f"{ast.unparse(key)}: " for key in node.keys if key)
        items = list(zip(keys, node.values, strict=True))
    else:
        return f"{indent}{start}(\n{inner}{ast.unparse(node)}\n{indent}){end}" if start else line
    is_one_argument = isinstance(node, ast.Call) and len(items) == 1
    if is_one_argument and isinstance(items[0][1], ast.Dict | ast.List):
        return _wrapped(items[0][1], start + opening, indent, closing + end)
    lines = [inner + ", ".join(label + ast.unparse(each) for label, each in items) + ","]
    if len(lines[0]) > WIDTH or isinstance(node, ast.Dict):
        lines = [_wrapped(each, label, inner, ",") for label, each in items]
    return "\n".join([f"{indent}{start}{opening}", *lines, f"{indent}{closing}{end}"])


def number(value: Any) -> str:
    """With as few digits as give back the same bits."""
    if np.isnan(value):
        return "np.nan"
    text = str(value).replace("inf", "np.inf")
    return f"({text})" if text.startswith("-") else text


def _array(array: Array) -> str:
    if array.dtype.kind not in "bif":
        raise Untraceable(f"it gives numpy an array of {array.dtype}, which cannot be written out")
    kind = "bool" if array.dtype == bool else f"np.{array.dtype}"
    shape, typed = array.shape[0] if array.ndim == 1 else array.shape, f", {kind}"
    if not array.any():
        return f"np.zeros({shape}{typed.removesuffix(', np.float64')})"
    if array.dtype.kind == "i" and np.array_equal(array, np.arange(array.size)):
        return f"np.arange({array.size})"
    if array.size <= MOST_LISTED:
        listed = np.array2string(array, 10_000, separator=", ", formatter={"all": number})
        usual = array.dtype in (bool, int, float)
        return f"np.array({' '.join(listed.split())}{'' if usual else typed})"
    numbers = " ".join(map(str, array.astype(int).flat if array.dtype == bool else array.flat))
    rows = textwrap.wrap(numbers, WIDTH, break_on_hyphens=False)
    return "\n".join([f'table({array.shape}, {kind}, """', *rows, '""")'])
