"""Turns another program's log into recordings of a rig, or into a bag."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.files import staged
from sim2real.core.signals import Array, Signals, select
from sim2real.data.bags.recording import Recording, Series, is_simulated, read_recording
from sim2real.data.bags.storage import is_bag, read_records
from sim2real.data.bags.writer import BagWriter
from sim2real.data.logs import conventions
from sim2real.data.logs.declared import log_format_of
from sim2real.data.logs.formats import find_tables
from sim2real.data.logs.formats.bag import JOINT_STATE
from sim2real.data.logs.formats.lerobot import dataset_root
from sim2real.data.logs.log import Log
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.reading import read_logs
from sim2real.data.logs.scales import StatedScale
from sim2real.data.logs.speeds import Fault, derived_speed, speed_fault
from sim2real.data.logs.table import FEWEST_ROWS
from sim2real.rig.conventions import Conventions, conventions_of
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import SHIPPED, find_rig, rig_names
from sim2real.rig.specs.recording import RecordingSpec
from sim2real.rig.topics import ARMED, BOARD_TIME, NANOSECONDS

NUMBER = re.compile(r" -?\d[\d.,]*")
BATCH = 500  # rows of one topic written at a time, so that topics stay roughly in step
BETWEEN_EPISODES = 2.0  # s, in the one recording that holds them all


@dataclass(frozen=True)
class Imported:
    logs: list[Log]  # one for each episode
    warnings: list[str]
    messages: int


def import_log(rig: Rig, path: Path, out: Path, options: LogOptions | None = None) -> Imported:
    logs = read_logs_of(rig, path, options or LogOptions())
    recording, topics = recording_of(logs, rig, path), rig.topics
    stamps, held = recording[topics.raw].stamps, [each for each in topics.all if each in recording]
    with staged(out) as scratch, BagWriter(scratch, topics, path.name, stamps[0]) as bag:
        for event in recording.events:
            bag.write_event(stamps[0], event)
        for start in range(0, len(stamps), BATCH):
            batch = slice(start, start + BATCH)
            for topic in held:
                bag.write_signals(topic, stamps[batch], select(recording[topic].signals, batch))
    return Imported(logs, recording.warnings, bag.messages)


def read_runs(
    path: Path, rig: Rig | None = None, options: LogOptions | None = None
) -> list[Recording]:
    """Read a rig's own bag, or import any other log. Each episode is one recording."""
    options = options or LogOptions()
    if not path.exists() or _is_own_bag(path, rig):
        runs = _episodes(read_recording(path, rig), options.episode)
        if runs[0].simulated:
            return runs
        return [_with_checked_speeds(conventions.under_present_conventions(run)) for run in runs]
    rig = rig or _rig_of(path, options)
    logs = read_logs_of(rig, path, options)
    for line in logs[0].short_account():
        options.tell(f"{path.name}: {line}")
    return _episodes(recording_of(logs, rig, path))


def read_bag_or_log(
    path: Path, rig: Rig | None = None, options: LogOptions | None = None
) -> Recording:
    """As `read_runs`, but only the longest episode."""
    runs = read_runs(path, rig, options)
    if len(runs) == 1:
        return runs[0]
    longest = max(runs, key=lambda run: len(run[run.rig.topics.raw].stamps))
    choice = f"taking the longest of {len(runs)} runs, {longest.path}; --episode N chooses another"
    return replace(longest, warnings=[*runs[0].warnings, choice])


def read_logs_of(
    rig: RecordingSpec, path: Path, options: LogOptions, is_unfinished: bool = False
) -> list[Log]:
    log_format = log_format_of(rig)
    of_columns, _ = conventions.split_conversions(rig, log_format)
    return read_logs(path, log_format, options, of_columns, is_unfinished)


def _with_checked_speeds(run: Recording) -> Recording:
    """Check a recorded driver's speeds against its positions, as for any other log."""
    topic, log_format = run.rig.topics.raw, log_format_of(run.rig)
    if topic not in run or not log_format.partial:
        return run
    raw, warnings = dict(run[topic].signals), list(run.warnings)
    seconds, rows = np.unique(raw[BOARD_TIME], return_index=True)
    for column in (each for each in log_format.columns if each.rate_of in raw):
        name, moving = column.name, column.rate_of or ""
        position, speed = raw[moving][rows], raw[name][rows]
        if len(rows) < FEWEST_ROWS or not np.isfinite([seconds, position, speed]).all():
            continue
        position = np.unwrap(position) if column.unit == "rad/s" else position
        if fault := speed_fault(seconds, position, speed, column.unit):
            warnings.append(f"{run.path}: {fault.value.format(speed=name, position=moving)}")
            if fault is Fault.WRONG_SPEED:
                raw[name] = np.interp(raw[BOARD_TIME], seconds, derived_speed(seconds, position))
            else:
                raw[name if fault is Fault.DEAD_SPEED else moving] = np.nan * raw[name]
    series = run.series | {topic.name: Series(run[topic].stamps, raw)}
    return replace(run, series=series, warnings=warnings)


def _is_own_bag(path: Path, rig: Rig | None) -> bool:
    """A bag with no joint states counts too, as `read_recording` then says what it lacks."""
    if not is_bag(path) or dataset_root(path):
        return False
    topics = set()
    for record in read_records(path, []):
        if record.type == JOINT_STATE:
            if record.topic.endswith("/raw"):
                return True
            topics.add(record.topic)
    if rig and log_format_of(rig).own_rates:
        return False
    return all(set(topic.split("/")) & set(SHIPPED) and "joint" not in topic for topic in topics)


def _rig_of(path: Path, options: LogOptions) -> Rig:
    """The installed rig whose columns the log has. The mere number of joints is not enough."""
    for rig in map(find_rig, rig_names()):
        log_format = log_format_of(rig)
        if options.column.keys() <= {"time", *(column.name for column in log_format.columns)}:
            matcher = Matcher.of(log_format, options.column)
            headings = find_tables(path, matcher, options)[0].headings
            if matcher.is_header(headings) and not matcher.has_other_joints(headings):
                return rig
    raise UserError(f"the columns of {path} do not show which rig made it; add --rig RIG")


def recording_of(logs: Sequence[Log], rig: Rig, path: Path) -> Recording:
    """One recording with the episodes in sequence, and an event that lists their starts."""
    topics, log_format, start = rig.topics, log_format_of(rig), 0.0
    raws, commands, starts = [], [], {}
    of_columns, of_signals = conventions.split_conversions(rig, log_format)
    for log in logs:
        converted, seconds = log_format.convert(log.columns), start + log.seconds
        log.warnings += [f"{log.table.origin}: {each}" for each in converted.warnings]
        derived = {*converted.raw, *converted.commands} - log.columns.keys()
        of_signals = {**of_signals, **{n: c for n, c in of_columns.items() if n in derived}}
        raw = _by_row(converted.raw, topics.raw.signals, len(seconds))
        for values in raw.values():
            values[log.measured :] = np.nan
        raw |= {BOARD_TIME: seconds, ARMED: np.ones_like(seconds)}
        raws.append(conventions.converted(raw, of_signals, {}))
        sent = _by_row(converted.commands, topics.command.signals, len(seconds))
        sent = conventions.sent_earlier(seconds, sent, conventions_of(rig).commands_late)
        commands.append(conventions.converted(sent, of_signals, {}))
        starts[str(log.table.episode)] = int(_stamps(seconds[:1])[0])
        start = np.ceil(seconds[-1]) + BETWEEN_EPISODES

    signals = {topics.raw.name: _joined(raws)}
    stamps = _stamps(signals[topics.raw.name][BOARD_TIME])
    readings = rig.readings(signals[topics.raw.name], rig.params())
    for topic in topics.sensors.values():
        signals[topic.name] = _by_row(readings, topic.signals, len(stamps))
    if converted.commands:
        signals[topics.requested.name] = signals[topics.command.name] = _joined(commands)
    details: dict[str, Any] = dict(converted.details)
    if logs[0].table.episode is not None:
        details["episodes"] = starts
    names = conventions.signal_columns(rig, log_format)
    stated = {names[name]: each.stated for name, each in logs[0].logged.items() if name in names}
    if stated := {name: each for name, each in stated.items() if each != StatedScale()}:
        details["stated"] = stated
    events = [Event("import", "imported", details)]
    if is_simulated(path):
        events.append(Event("import", "simulated"))
    if rig.feature(Conventions):
        events.append(conventions.conventions_event(rig))
    return Recording(
        path,
        rig,
        series={name: Series(stamps, each) for name, each in signals.items()},
        events=events,
        counts=dict.fromkeys(signals, len(stamps)),
        warnings=_warnings_of(logs),
    )


def _warnings_of(logs: Sequence[Log]) -> list[str]:
    """All warnings, except those that repeat an earlier episode's with other numbers."""
    warnings: list[str] = []
    for log in logs:
        seen = {NUMBER.sub("", each) for each in warnings}
        warnings += [w for w in dict.fromkeys(log.warnings) if NUMBER.sub("", w) not in seen]
    return warnings


def _stamps(seconds: Array) -> Array:
    return NANOSECONDS + np.round(seconds * NANOSECONDS).astype(np.int64)


def _by_row(named: Mapping[str, Array | float], names: Sequence[str], rows: int) -> Signals:
    return {name: np.full(rows, named.get(name, np.nan), float) for name in names}


def _joined(parts: Sequence[Signals]) -> Signals:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _episodes(recording: Recording, only: Sequence[int] = ()) -> list[Recording]:
    """Split a recording into its episodes. The first keeps all the warnings."""
    starts = recording.details("imported").get("episodes")
    if not starts:
        return [recording]
    if absent := set(map(str, only)) - starts.keys():
        raise UserError(f"{recording.path} has no episode {min(absent)}")
    runs: list[Recording] = []
    ends = [*list(starts.values())[1:], np.iinfo(np.int64).max]
    for (episode, start), end in zip(starts.items(), ends, strict=True):
        if not only or episode in map(str, only):
            series = {}
            for name, whole in recording.series.items():
                rows = slice(*np.searchsorted(whole.stamps, [start, end]))
                series[name] = whole.select(rows)
            path = Path(f"{recording.path} episode {episode}")
            warnings = [] if runs else recording.warnings
            runs.append(replace(recording, path=path, series=series, warnings=warnings))
    return runs
