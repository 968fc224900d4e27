"""A bag of one rig, as arrays."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import RootModel
from rosbags.serde import SerdeError

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.files import check_format, validated
from sim2real.core.servos import ServoSettings
from sim2real.core.signals import Array, Signals, select
from sim2real.data.bags.messages import deserialise
from sim2real.data.bags.storage import holds_a_bag, read_records
from sim2real.data.bags.writer import FORMAT
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig, rig_names, rig_of_file
from sim2real.rig.topics import NANOSECONDS, STATUS_TYPE, Topic, stamp_of

# The events of a run that no real rig made: the simulator's, and that of an emulator or a replay.
SIMULATED = ("simulating", "simulated")


@dataclass(frozen=True)
class Series:
    """One topic's messages, as an array for each signal."""

    stamps: Array  # ns, in order
    signals: Signals

    def __getitem__(self, name: str) -> Array:
        return self.signals[name]

    @property
    def seconds(self) -> Array:
        return (self.stamps - self.stamps[0]) / NANOSECONDS

    def select(self, rows: Array | slice) -> "Series":
        return Series(self.stamps[rows], select(self.signals, rows))

    def held_at(self, stamps: Array) -> Signals:
        """The newest values at each of `stamps`, or zeros before the first."""
        index = np.searchsorted(self.stamps, stamps, side="right") - 1
        return {name: np.where(index >= 0, v[index], 0.0) for name, v in self.signals.items()}


@dataclass(frozen=True)
class Recording:
    """A bag or a log of one rig. `recording[topic]` is that topic's `Series`."""

    path: Path
    rig: Rig
    series: dict[str, Series]
    events: list[Event]
    counts: dict[str, int]  # of messages, for every topic in the bag
    warnings: list[str]

    def __getitem__(self, topic: Topic) -> Series:
        if topic.name not in self.series:
            raise _missing(self.path, topic.name, self.counts, self.warnings)
        return self.series[topic.name]

    def __contains__(self, topic: Topic) -> bool:
        return topic.name in self.series

    @property
    def simulated(self) -> bool:
        return any(event.word in SIMULATED for event in self.events)

    @property
    def student_id(self) -> str | None:
        """The id of the student that drove, if the run was driven on the robot's own board."""
        return self.details("policy").get("on_board")

    @property
    def course(self) -> str | None:
        """The course that was simulated, or that the controller was told to follow."""
        return (self.details("policy") | self.details("simulating")).get(self.rig.courses.word)

    def details(self, word: str) -> dict[str, Any]:
        """The details of the last event with this word; empty if there was none."""
        return next((event.details for event in self.events[::-1] if event.word == word), {})


def read_recording(path: Path | str, rig: Rig | None = None) -> Recording:
    """Read a bag that sim2real or `ros2 bag record` made.

    Args:
        path: The bag's folder, or one of its files.
        rig: The rig that made it. By default, whichever installed rig has its topics.
    """
    path = Path(path)
    rigs = [rig] if rig else [find_rig(name) for name in rig_names()]
    known = {
        topic.name: topic for each in rigs for topic in (*each.topics.all, *each.topics.added_later)
    }
    statuses = {each.topics.status for each in rigs}
    stamps: dict[str, array[int]] = defaultdict(lambda: array("q"))
    values: dict[str, array[float]] = defaultdict(lambda: array("d"))
    events: list[Event] = []
    counts: Counter[str] = Counter()
    own_names: dict[str, str] = {}
    warnings: list[str] = []
    for record in read_records(path, warnings):
        counts[record.topic] += 1
        if record.topic not in own_names:
            own_names[record.topic] = _own_name(record.topic, {*known, *statuses})
        own = own_names[record.topic]
        try:
            if (topic := known.get(own)) and record.type == topic.type:
                message = deserialise(record.data, topic.type)
                values[topic.name].extend(topic.read(message).values())
                stamps[topic.name].append(stamp_of(message))
            elif own in statuses and record.type == STATUS_TYPE:
                events.append(Event.read(deserialise(record.data, STATUS_TYPE)))
        except (SerdeError, UserError, ValueError, AssertionError) as error:
            raise UserError(f"{path} has a damaged message on {record.topic}: {error}") from None

    spaces = {topic.removesuffix(own) or "/" for topic, own in own_names.items() if own}
    if len(spaces) > 1:
        raise UserError(
            f"{path} holds the graphs of {len(spaces)} namespaces, {', '.join(sorted(spaces))}; "
            "make a bag of one, as `ros2 bag convert` can"
        )
    series = {}
    for name, times in stamps.items():
        order = np.argsort(times, kind="stable")
        columns = np.reshape(values[name], (len(times), -1))[order].T
        signals = dict(zip(known[name].signals, columns, strict=True))
        series[name] = Series(np.array(times)[order], signals)
    found = [each for each in rigs if any(t.name in series for t in each.topics.readings.values())]
    if not found:
        others = {topic.split("/")[-2] for topic in counts if re.fullmatch(r"(/\w+)+/raw", topic)}
        for name in sorted(others - {each.name for each in rigs}):
            rig_of_file(name, path, rig)  # says how to name it
        raise _missing(path, " or ".join(each.topics.raw.name for each in rigs), counts, warnings)
    recording = Recording(path, found[0], series, events, dict(counts), warnings)
    if details := recording.details("bag"):  # bags from `ros2 bag record` have no such event
        check_format(details, FORMAT, "bag", path)
    return recording


def is_simulated(path: Path) -> bool:
    """Whether any input is the bag of a simulated run."""
    return any(status.message in SIMULATED for status in _statuses(path))


def servo_settings(path: Path) -> ServoSettings | None:
    """How the servos were set, if an input is the bag of a run on a servo bus."""
    events = (Event.read(status) for status in _statuses(path) if status.message == "servos")
    found = next((event.details.get("settings") for event in events), None)
    return validated(RootModel[ServoSettings], found, path).root if found else None


def _statuses(path: Path) -> Iterator[Any]:
    """The messages that hold a bag's events, with nothing else decoded. Other inputs have none."""
    records = read_records(path, []) if holds_a_bag(path) else ()
    return (deserialise(each.data, STATUS_TYPE) for each in records if each.type == STATUS_TYPE)


def _own_name(topic: str, names: set[str]) -> str:
    """The one of `names` that `topic` is, in any namespace; empty if it is none."""
    return max((name for name in names if topic.endswith(name)), key=len, default="")


def _missing(path: Path, topic: str, counts: dict[str, int], warnings: list[str]) -> UserError:
    held = ", ".join(f"{name} ({count})" for name, count in sorted(counts.items())) or "no messages"
    return UserError("; ".join([f"{path} has no {topic}; it has {held}", *warnings]))
