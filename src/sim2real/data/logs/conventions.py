"""Applies a rig's `Conventions` to its logs and bags, and never twice."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sim2real.core.events import Event
from sim2real.core.signals import Array, Signals
from sim2real.core.units import factor
from sim2real.data.bags.recording import Recording, Series
from sim2real.data.logs.scales import USUAL_UNITS, StatedScale
from sim2real.rig.columns import LogFormat
from sim2real.rig.conventions import Conversion, conventions_of
from sim2real.rig.specs.recording import RecordingSpec

Conversions = Mapping[str, Conversion]
EVENT = "conventions"  # the event that records the conventions under which a bag was made
LARGEST_COUNT = 0.01  # rad or m; a smaller scale is an encoder's count, and no gear ratio


def signal_columns(rig: RecordingSpec, log_format: LogFormat) -> dict[str, str]:
    """For each column that holds one of the rig's signals as it is, that signal's name."""
    names = {}
    for column in log_format.columns:
        signals = rig.commands if column.is_command else rig.sensors
        for name in column.name.removesuffix(".command"), column.name:
            if name in signals and signals[name].unit == column.unit:
                names[column.name] = name
    return names


def split_conversions(rig: RecordingSpec, log_format: LogFormat) -> tuple[Conversions, Conversions]:
    """The conversions of logged columns, and those of signals that the format derives."""
    conversions, signals = conventions_of(rig).conversions(rig), signal_columns(rig, log_format)
    is_command = {column.name: column.is_command for column in log_format.columns}
    columns = {(signal, is_command[column]): column for column, signal in signals.items()}
    of_columns = {
        column: each._replace(source=columns[each.source, sent])
        for (signal, sent), column in columns.items()
        if (each := conversions.get(signal)) and (each.source, sent) in columns
    }
    done = {signals[column] for column in of_columns}
    positions = {each.name: each.rate_of for each in log_format.columns if each.rate_of}
    for speed, position in positions.items():  # one that is no signal counts as its speed does
        if position not in signals and (each := of_columns.get(speed)):
            of_columns[position] = Conversion(positions[each.source], each.scale)
    return of_columns, {name: each for name, each in conversions.items() if name not in done}


def remainder(conversion: Conversion, stated: StatedScale, unit: str) -> Conversion:
    """The part of `conversion` that is still needed after the log's own unit and zero."""
    size, own = abs(conversion.scale), stated.factor or 1
    is_done = stated.is_final or (stated.factor is not None and _is_unit(size, own, unit))
    scale = math.copysign(1 if is_done else size, conversion.scale if own > 0 else 1)
    zero = conversion.zero * math.copysign(size / scale, own)
    return Conversion(conversion.source, scale, 0 if stated.has_zero else zero)


def _is_unit(size: float, stated: float, unit: str) -> bool:
    """A log that states its unit needs no other, but it may still need a gear ratio."""
    if size == 1 or size < LARGEST_COUNT:
        return True
    sizes = [stated, *(factor(each, unit) or 1 for each in USUAL_UNITS.get(unit, ()))]
    return any(math.isclose(size, each, rel_tol=0.02) for each in sizes)


def converted(signals: Signals, now: Conversions, then: Conversions) -> Signals:
    """Undo the conversions `then`, and apply the conversions `now`."""
    robots = dict(signals)
    for name, (source, scale, zero) in then.items():
        if name in signals:
            robots[source] = signals[name] / scale + zero
    found = {}
    for name, values in signals.items():
        source, scale, zero = now.get(name, Conversion(name))
        is_same = now.get(name) == then.get(name)
        found[name] = values if is_same else scale * (robots.get(source, np.nan * values) - zero)
    return found


def sent_earlier(seconds: Array, commands: Signals, by: float) -> Signals:
    """Each row takes the commands of the row that is nearest to `by` seconds later."""
    rows = np.searchsorted((seconds[1:] + seconds[:-1]) / 2, seconds + by)
    return {name: values[rows] for name, values in commands.items()}


def conventions_event(rig: RecordingSpec) -> Event:
    """The event that records the rig's present conventions in an imported bag."""
    conventions = conventions_of(rig)
    conversions = {name: list(each) for name, each in conventions.conversions(rig).items()}
    details = {"conversions": conversions, "commands_late": conventions.commands_late}
    return Event("import", EVENT, details)


def under_present_conventions(run: Recording) -> Recording:
    """One run of a real robot's bag, as if it had been made under the rig's present conventions."""
    rig, topics, stored = run.rig, run.rig.topics, run.details(EVENT)
    now = conventions_of(rig).conversions(rig)
    then = {name: Conversion(*each) for name, each in stored.get("conversions", {}).items()}
    units = {name: each.unit for name, each in rig.commands.items()}
    units |= {name: each.unit for name, each in rig.sensors.items()}
    for name, stated in run.details("imported").get("stated", {}).items():
        for each in now, then:
            if name in each.keys() & units.keys():
                each[name] = remainder(each[name], StatedScale(*stated), units[name])
    late = 0.0
    if any(event.word == "imported" for event in run.events):
        late = conventions_of(rig).commands_late - stored.get("commands_late", 0)
    if now == then and not late:
        return run
    sent = [topics.requested, topics.command]
    series = dict(run.series)
    for topic in topics.raw, *sent, *(() if rig.calibrate else topics.sensors.values()):
        if topic in run:
            values = converted(run[topic].signals, now, then)
            if late and topic in sent:
                values = sent_earlier(run[topic].seconds, values, late)
            series[topic.name] = Series(run[topic].stamps, values)
    return replace(run, series=series, events=[*run.events, conventions_event(rig)])
