"""Splits a column's heading into the words of a name and a unit, however it is written."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

Name = tuple[str, ...]  # words in alphabetical order, as `pwm_left` is `left_pwm`

SAME_WORDS = {
    **dict.fromkeys(("vel", "velocity", "spd"), "speed"),
    **dict.fromkeys(("acc", "accel"), "acceleration"),
    **dict.fromkeys(("center", "middle", "mid"), "centre"),
    **{"cmd": "command", "α": "alpha", "φ": "phi"},
}
# Words that add nothing to a name: `arm_joint/position` is `arm`.
FILLERS = {"position", "pos", "angle", "ang", "angular", "joint", "data", "value", "measured"}
# Units whose size only the log's author knows.
COUNTS = {"step", "microstep", "count", "cnt", "tick", "pulse", "raw", "adc", "lsb", "sample"}
PERCENT = {"%", "pct", "percent", "percentage"}
RECEIVED = "time received"  # the heading given to the stamps of a serial monitor or a recorder
STAMP = "header/stamp"  # and that given to a message's own
FIELDS = ("position", "velocity", "effort")  # of a joint
FIELD_WORDS = {
    **dict.fromkeys(("position", "positions", "pos", "q", "qpos", "angles", "state"), "position"),
    **dict.fromkeys(("velocity", "velocities", "vel", "dq", "qd", "qvel", "speed"), "velocity"),
    **dict.fromkeys(("effort", "efforts", "torque", "torques", "tau"), "effort"),
}
# In the name of a topic or a list, these say that it holds what the joints were told to do.
COMMAND_WORDS = {"command", "cmd", "action", "ctrl", "target", "goal", "setpoint", "desired"}
COMMAND_WORDS |= {"reference", "trajectory", "leader", "commanded", "ref", "des"}
JOINT_FIELD = re.compile(
    r"(?:(?P<topic>.*)[/.])?(?P<joint>[^/.]+)[/.](?P<field>position|pos|velocity|vel|effort|command)"
)
LONGEST = 200  # characters
BRACKETS = re.compile(r"[(\[{<]([^()\[\]{}<>]*)[)\]}>]?")
WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W\d_A-Z]+\d*|\d+|[%°\"\ufffd]")
CURRENT = re.compile(r"current(?=[\W_]*(?:pos|angle|vel|speed))", re.IGNORECASE)  # not in amperes
INDEXED = re.compile(r"(position|velocity|effort)[\[._/]?(\d+)\]?$")


@dataclass(frozen=True)
class HeadingParts:
    """One way to split a heading."""

    name: Name
    unit: str
    certain: bool  # whether `unit` was in brackets, and not just the heading's last words
    shortened: bool  # whether a path before the name, such as a topic, was left out


def name_of(text: str) -> Name:
    """The sorted words of a name, with synonyms merged and filler words dropped."""
    words = [word.lower() for word in WORD.findall(text)]
    return tuple(sorted(SAME_WORDS.get(word, word) for word in words if word not in FILLERS))


def names_commands(name: str) -> bool:
    """Whether the name of a topic or a list suggests commands, not readings."""
    words = (word.lower() for word in WORD.findall(name))
    return any({word, word.removesuffix("s")} & COMMAND_WORDS for word in words)


def field_named(name: str) -> str | None:
    """Which of a joint's `FIELDS` the name of a topic or a list speaks of, if any."""
    words = (word.lower() for word in reversed(WORD.findall(name)))
    return next((FIELD_WORDS[word] for word in words if word in FIELD_WORDS), None)


def field_of(unit: str) -> str:
    """Which of a joint's `FIELDS` is in this SI unit."""
    return "position" if unit in ("rad", "m") else "velocity" if unit.endswith("/s") else "effort"


def joint_last(heading: str) -> str:
    """`position[1]` as `joint1/position`."""
    return INDEXED.sub(r"joint\2/\1", heading)


@lru_cache(maxsize=4096)
def split_heading(heading: str) -> tuple[HeadingParts, ...]:
    """Every way to split `heading` into a path, a name and a unit; the longest names first."""
    text = heading[:LONGEST].replace("º", "°").replace("˚", "°")
    text = unicodedata.normalize("NFKC", text).strip()
    if text == "%time":  # as ROS 1's `rostopic echo -p` heads its stamps
        text = "time (ns)"
    text = CURRENT.sub("_present_", text.lstrip("#% "))
    bracketed = [each.strip() for each in BRACKETS.findall(text)]
    text = BRACKETS.sub(" ", text)
    starts = [0, *(match.end() for match in re.finditer(r"[/.:]", text))]
    found = []
    for start in starts:
        for name, rest in _splits(text[start:]):
            if not bracketed:
                found.append(HeadingParts(name, rest, False, start > 0))
            elif not rest:
                found.append(HeadingParts(name, bracketed[-1], True, start > 0))
    return tuple(found)


def _splits(text: str) -> Iterator[tuple[Name, str]]:
    for word in reversed(list(WORD.finditer(text))):
        name, rest = name_of(text[: word.end()]), text[word.end() :].strip(" _/.,:;-=\n")
        yield name, rest
        if rest.startswith("in "):  # which need not be inches
            yield name, rest.removeprefix("in ")


def is_count(unit: str) -> bool:
    """Whether `unit` is, or starts with, steps, ticks or the like."""
    words = WORD.findall(unit)
    return bool(words) and words[0].lower().lstrip("μ").removesuffix("s") in COUNTS


def is_percent(unit: str) -> bool:
    return unit.strip().lower() in PERCENT
