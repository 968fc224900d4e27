"""A mobile robot's bag as a table: a row for each moment at which any of its topics has a message.

Headings are those that PlotJuggler gives, so its exports are read in the same way.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.data.logs.formats.bag import MOTION, PLAIN, Messages, held, read_topics
from sim2real.data.logs.table import Table, table_of_arrays

RESOLUTION = 3  # decimals of a second. Messages that are closer share a row
EARLIEST, LATEST = -0.01, 0.5  # s from a stamp to its arrival, if both are of one clock
LATE = 0.03  # s from a stamp to its arrival that is worth a note
FRESH = 0.9  # the fraction of a topic's stamps that must differ from all the others
REAL_TIME = 0.03  # the fraction by which two clocks' rates may differ
BRIEF = 2.0  # s, over which jitter hides a clock's rate


def open_motion_bag(path: Path, only: Sequence[str]) -> Table:
    warnings: list[str] = []
    topics, counts = read_topics(path, only, (*MOTION, *PLAIN), warnings)
    topics = {name: each for name, each in topics.items() if len(each.received) > 1}
    if not topics:
        raise UserError(
            f"{path} has no odometry, IMU, pose or joint states to read; it has {held(counts)}"
        )
    notes: list[str] = []
    times = {name: _times(each, notes, warnings) for name, each in topics.items()}
    seconds = np.unique(np.concatenate(list(times.values())))
    columns = {"time": seconds}
    for name, messages in topics.items():
        columns |= messages.columns(np.searchsorted(seconds, times[name]), len(seconds))
    warnings = [each if each.startswith(str(path)) else f"{path}: {each}" for each in warnings]
    return table_of_arrays(str(path), columns, "row", None, {"time": "s"}, warnings, notes)


def _times(messages: Messages, notes: list[str], warnings: list[str]) -> Array:
    """When each message was made, by the recorder's clock.

    Stamps are free of the network's jitter, but a robot's clock may differ from the recorder's,
    and `Twist` has none.
    """
    received, stamps = np.array(messages.received), np.array(messages.stamps)
    if len(np.unique(stamps)) < FRESH * len(received):
        return received.round(RESOLUTION)
    ages = received - stamps
    if EARLIEST < (age := np.median(ages)) < LATEST and np.quantile(ages, 0.1) > EARLIEST:
        if age > LATE:
            notes.append(f"{messages.topic} arrived {age:.3f} s after its stamps, which are used")
        return stamps.round(RESOLUTION)
    elapsed = stamps - stamps[0]
    drift = np.polyfit(elapsed, ages - ages[0], 1)[0] if elapsed[-1] > BRIEF else 0
    if abs(drift) > REAL_TIME:
        warnings.append(
            f"the stamps of {messages.topic} run at {1 / (1 + drift):.2f} times the recorder's "
            "clock, so its arrival times are used. Record a simulator with --use-sim-time"
        )
        return received.round(RESOLUTION)
    notes.append(f"{messages.topic} is stamped by a clock that is {-age:+.3f} s off, and is moved")
    return (stamps + np.quantile(ages, 0.05)).round(RESOLUTION)
