"""A rig's summary as one line, which drops names and then readings to fit a narrow terminal.

ARMED | ir 0.02 0.98 0.03 range 0.52 | left 80 right 75 | 25 Hz 120 ms 7.8 V
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

from sim2real.deploy.graph.summary import Summary

BAR, MORE = " | ", " .."
MIN_READINGS_WIDTH = 18  # columns; below this, the commands' names are dropped


class StatusLine:
    """A number keeps the greatest width that it has had, so that the line does not jitter."""

    def __init__(self) -> None:
        self._widths: dict[tuple[str, str], int] = defaultdict(int)

    def text(self, summary: Summary, width: int, hint: str = "") -> str:
        state, link = _state(summary), _link(summary)
        readings = self._numbers("reading", summary.readings, decimals=2)
        is_preview = summary.state == "disarmed" and summary.wanted not in ({}, summary.commands)
        label, asked = ("would ", summary.wanted) if is_preview else ("", summary.commands)
        commands = self._numbers("command", asked, decimals=None)
        named = label + " ".join(_named(commands))

        whole = [" ".join(_named(readings)), named, link]
        for parts in [_explained(state, summary), *whole, hint], [state, *whole, hint]:
            if len(line := _joined(parts)) <= width:
                return line

        if len(_joined([state, named, link])) + len(BAR) + MIN_READINGS_WIDTH > width:
            named = label + " ".join(commands.values())
        room = width - len(_joined([state, named, link])) - len(BAR)
        return _joined([state, _fitted(readings, room), named, link])[:width]

    def _numbers(
        self, kind: str, values: Mapping[str, float], decimals: int | None
    ) -> dict[str, str]:
        texts = {}
        for name, value in values.items():
            text = _number(value, decimals)
            width = self._widths[kind, name] = max(self._widths[kind, name], len(text))
            texts[name] = text.rjust(width)
        return texts


def _number(value: float, decimals: int | None) -> str:
    """Three figures or so. With no `decimals`, a whole number has none."""
    if not math.isfinite(value) or abs(value) >= 1e5:
        return f"{value:.0e}"
    if abs(value) >= 100 or (decimals is None and value == round(value)):
        return f"{value:z.0f}"
    return f"{value:z.{1 if abs(value) >= 10 else 2}f}"


def _state(summary: Summary) -> str:
    if summary.alarm:
        return "MAY STILL BE MOVING"
    if summary.state == "armed":
        return "ARMED by hand" if summary.by_hand else "ARMED"
    word = "ARMING" if summary.state == "preparing" else summary.state.upper()
    return f"{word} ({summary.word})" if summary.word else word


def _explained(state: str, summary: Summary) -> str:
    return f"{state}: {why}" if (why := summary.alarm or summary.why) else state


def _link(summary: Summary) -> str:
    if summary.is_stale:
        return "no readings" + ("" if summary.age is None else f" for {summary.age:.0f} s")
    figures = (summary.rate, 1, "{:.0f} Hz"), (summary.delay, 1000, "{:.0f} ms")
    return " ".join(
        form.format(value * factor)
        for value, factor, form in (*figures, (summary.battery, 1, "{:.1f} V"))
        if value is not None
    )


def _named(numbers: Mapping[str, str]) -> list[str]:
    return [f"{name} {text}" for name, text in numbers.items()]


def _fitted(readings: Mapping[str, str], room: int) -> str:
    """Neighbours such as `ir_left` and `ir_right` share a name. What does not fit is left out."""
    if len(whole := " ".join(_named(readings))) <= room:
        return whole
    words = []
    for stem, group in groupby(readings, key=lambda name: name.replace(".", "_").split("_")[0]):
        first, *others = group
        words += [f"{stem if others else first} {readings[first]}", *map(readings.get, others)]
    for count in range(len(words), 0, -1):
        if len(text := " ".join(map(str, words[:count])) + MORE * (count < len(words))) <= room:
            return text
    return ""


def _joined(parts: list[str]) -> str:
    """A rig's own words must not move the cursor."""
    return "".join(each if each.isprintable() else " " for each in BAR.join(filter(None, parts)))
