"""Continues a log from its last measured row, using only its commands."""

from dataclasses import replace

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.data.bags.recording import Recording, Series
from sim2real.data.logs.declared import log_format_of
from sim2real.identify.fitting import fitting_of
from sim2real.identify.run import Run
from sim2real.rig.topics import BOARD_TIME, NANOSECONDS

LEAD_IN = 2.5  # s of measured rows that are used. A log with fewer is taken to start from rest.
FEWEST_ROWS = 60
LONGEST = 3600.0  # s


def predict(recording: Recording, measured: int, params: Params) -> Signals:
    """The predicted raw readings of each row. They are NaN in the rows that were measured.

    Args:
        measured: How many rows hold readings.
    """
    rig, fitting = recording.rig, fitting_of(recording.rig)
    if rig.topics.command not in recording:
        raise UserError(f"{recording.path} holds no commands, so there is nothing to predict from")
    raw = recording[rig.topics.raw]
    ahead = raw[BOARD_TIME][measured:] - raw[BOARD_TIME][measured - 1]
    if not len(ahead):
        raise UserError(f"{recording.path} has no rows whose measured cells are blank")
    if ahead[-1] > LONGEST:
        raise UserError(f"{recording.path} asks for more than the limit of {LONGEST:g} s")
    (past,) = fitting.with_starts(
        [fitting.run(_measured_part(recording, measured), params)], params
    )
    sent = select(recording[rig.topics.command].signals, slice(measured, None))
    run = _extended(past, ahead, sent)
    future = fitting.readings_in(run, (len(past.seconds) - 1, len(run.seconds)), params)
    if not all(np.isfinite(each).all() for each in future.values()):
        raise UserError(
            f"the simulation of {recording.path} diverged; check its commands and params"
        )
    return {name: np.r_[np.full(measured, np.nan), each[1:]] for name, each in future.items()}


def _measured_part(recording: Recording, measured: int) -> Recording:
    """The last measured rows. If there are too few, the first is repeated before them.

    Its readings are not repeated if each sensor has its own rate, as a blank is then no fault.
    """
    rig = recording.rig
    seconds = recording[rig.topics.raw][BOARD_TIME]
    blanked = rig.sensors if log_format_of(rig).own_rates else ()
    tick = float(np.median(np.diff(seconds)))
    rows = np.arange(measured - max(round(LEAD_IN / tick), FEWEST_ROWS), measured)
    times = seconds[np.maximum(rows, 0)] + tick * np.minimum(rows, 0)
    series = {}
    for name, whole in recording.series.items():
        signals = select(whole.signals, np.maximum(rows, 0))
        signals |= {n: np.where(rows < 0, np.nan, signals[n]) for n in blanked if n in signals}
        signals |= {BOARD_TIME: times} if BOARD_TIME in signals else {}
        series[name] = Series(np.round(NANOSECONDS * (times - times[0])).astype(np.int64), signals)
    return replace(recording, series=series)


def _extended(past: Run, ahead: Array, sent: Signals) -> Run:
    """`past`, then rows that have only commands. A blank command keeps its last value."""
    assert past.commands is not None
    blank = np.full(len(ahead), np.nan)
    return replace(
        past,
        seconds=np.r_[past.seconds, past.seconds[-1] + ahead],
        signals={name: np.r_[each, blank] for name, each in past.signals.items()},
        assumed={name: np.r_[each, blank] for name, each in past.assumed.items()},
        commands={
            name: np.r_[each, np.where(np.isnan(sent[name]), each[-1], sent[name])]
            for name, each in past.commands.items()
        },
    )
