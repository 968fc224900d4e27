"""Writes traced stages as Python functions, in the words of the code that was traced."""

import ast
import operator
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.deploy.standalone.literals import INDENT, Definitions, as_text, new_name, statement
from sim2real.deploy.tracing.calls import Call, Input, Method, Opaque, TracedStage, calls_in

LONGEST_EXPRESSION = 80  # characters, beyond which a result gets a variable of its own
SYMBOLS: dict[Any, str] = {
    **{np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "**"},
    **{np.floor_divide: "//", np.remainder: "%", np.matmul: "@"},
    **{np.bitwise_and: "&", np.bitwise_or: "|", np.bitwise_xor: "^"},
    **{np.less: "<", np.less_equal: "<=", np.greater: ">", np.greater_equal: ">="},
    **{np.equal: "==", np.not_equal: "!=", np.negative: "-", np.invert: "~"},
}


def pruned(stages: list[TracedStage], wanted: set[Input]) -> tuple[list[TracedStage], set[Input]]:
    """Without the work that `wanted` does not depend on, at this tick or at any later one.

    Also returns all that the stages then read.
    """
    while True:
        kept = [_pruned(stage, wanted) for stage in stages]
        read = {c.function for stage in kept for c in stage.calls if isinstance(c.function, Input)}
        if read <= wanted:
            return kept, wanted
        wanted = wanted | read


def _pruned(stage: TracedStage, wanted: set[Input]) -> TracedStage:
    def only_wanted(parameter: str, entries: Any) -> Any:
        return {key: each for key, each in entries.items() if Input(parameter, key) in wanted}

    new_state, result = only_wanted("state", stage.new_state), stage.result
    result = only_wanted(stage.gives, result) if isinstance(result, dict) else result
    needed = set(calls_in(result, new_state))
    for call in reversed(stage.calls):
        if call.mutates or call in needed:
            needed.update(calls_in(call, call.arguments, call.options))
    calls = [call for call in stage.calls if call in needed]
    return replace(stage, calls=calls, result=result, new_state=new_state)


def _origin(call: Call) -> str:
    """The function that made it, unless that says nothing to a reader."""
    assert call.source
    function, file = call.source.function, Path(call.source.file).name
    return "" if function.startswith(("<", "Memory.")) else as_text(f"{function}, in {file}")


class FunctionWriter:
    """A result that had no name and is used once is written where it is used."""

    def __init__(self, stage: TracedStage, definitions: Definitions) -> None:
        self._stage, self._definitions = stage, definitions
        self._taken = {*definitions.names, *stage.parameters, "state"}
        self._expressions: dict[Call, str] = {}
        self.writing: Call | None = None  # so that an error can say where it came from

    def body(self) -> str:
        stage, lines, heading = self._stage, [], ""
        inlined = self._inlined()
        kept_as = {
            call: "new_" + name.removeprefix("safety.").removeprefix("memory.")
            for name, entry in stage.new_state.items()
            for call in calls_in(entry)
        }
        for call in stage.calls:
            self.writing = call
            start, expression = self._written(call)
            is_short = len(ast.unparse(ast.parse(expression))) <= LONGEST_EXPRESSION
            if isinstance(call.function, Input) or (call in inlined and is_short):
                self._expressions[call] = expression
                continue
            if not call.mutates:
                wanted = call.name or kept_as.get(call) or call.returned_by or "part"
                self._expressions[call] = new_name(wanted, self._taken)
                start = f"{self._expressions[call]} = "
            if stage.name != "network" and (origin := _origin(call)) and origin != heading:
                heading = origin
                lines += ["", f"{INDENT}# From {heading}"]
            lines.append(statement(start, expression, INDENT))
        if stage.new_state:  # all at once, as each may be worked out from the others' old values
            entries = (f"{key!r}: {self._own(each)}" for key, each in stage.new_state.items())
            lines += ["", statement("", f"state.update({{{', '.join(entries)}}})", INDENT)]
        lines.append(statement("return ", self._text(stage.result), INDENT))
        return "\n".join(lines).lstrip("\n")

    def _inlined(self) -> set[Call]:
        """No result is moved past a change in place to anything that it was worked out from."""
        stage, uses = self._stage, Counter[Call]()
        ancestors: dict[Call, set[Call]] = {}
        pinned: set[Call] = set()
        for call in [*stage.calls, Call(None, (stage.result, stage.new_state))]:
            used = list(calls_in(call.arguments, call.options))
            uses.update(used)
            if call.mutates:
                target = call.options.get("out", call.arguments[0])
                targets = used if isinstance(call.function, Opaque) else calls_in(target)
                changed = set().union(*(ancestors[each] for each in targets))
                pinned |= {
                    each for each in ancestors if not uses[each] and ancestors[each] & changed
                }
            ancestors[call] = {call}.union(*(ancestors[each] for each in used))
        return {call for call in ancestors if uses[call] == 1 and not call.name} - pinned

    def _written(self, call: Call) -> tuple[str, str]:
        """What it assigns to, if anything, and its expression."""
        function, options = call.function, call.options
        if isinstance(function, Input):
            return "", function.parameter + ("" if function.key is None else f"[{function.key!r}]")
        given = [self._text(each) for each in call.arguments]
        if function is operator.getitem:
            return "", f"{given[0]}[{self._index(call.arguments[1])}]"
        if function is operator.setitem:
            return statement("", f"{given[0]}[{self._index(call.arguments[1])}]") + " = ", given[2]
        if symbol := SYMBOLS.get(function):
            if not options:
                return "", f"({f' {symbol} '.join(given) if given[1:] else symbol + given[0]})"
            is_in_place = len(options) == 1 and options.get("out") is call.arguments[0]
            if is_in_place and given[1:] and symbol[0] not in "<>=!":
                return f"{given[0]} {symbol}= ", given[1]
        if function is np.transpose and len(given) == 1 and not options:
            return "", f"{given[0]}.T"
        if function is np.absolute and not options:
            name = "abs"
        elif isinstance(function, Method):
            name = f"{given.pop(0)}.{function.name}"
        elif isinstance(function, Opaque):
            name = self._definitions.copy(function.function)
        elif isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
            name = f"np.{ufunc.__name__}.{function.__name__}"
        else:
            module = getattr(function, "__module__", "numpy")
            name = f"np{module.removeprefix('numpy')}.{function.__name__}"
        given += [f"{option}={self._text(each)}" for option, each in options.items()]
        return "", f"{name}({', '.join(given)})"

    def _text(self, value: Any) -> str:
        if isinstance(value, Call):
            return self._expressions[value]
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key!r}: {self._text(each)}' for key, each in value.items())}}}"
        if type(value) in (list, tuple):
            entries = "".join(f"{self._text(each)}, " for each in value)
            return f"[{entries}]" if isinstance(value, list) else f"({entries})"
        if isinstance(value, slice):
            return f"slice{self._text((value.start, value.stop, value.step))}"
        return self._definitions.literal(value)

    def _index(self, index: Any) -> str:
        if isinstance(index, tuple) and index:
            return "".join(f"{self._index(each)}, " for each in index)
        if isinstance(index, slice):
            parts = index.start, index.stop, index.step
            return ":".join("" if part is None else self._text(part) for part in parts)
        return self._text(index)

    def _own(self, value: Any) -> str:
        """The state is changed in place, so it must not be given one of the file's constants."""
        text = self._text(value)
        return f"{text}.copy()" if text in self._definitions.names else text
