"""Repairs a log's timestamps where the repair is unambiguous, and refuses the log otherwise."""

from itertools import pairwise

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.core.units import factor
from sim2real.data.logs.log import Log
from sim2real.data.logs.scales import ASSUMED, FLAG, USUAL_UNITS, Scale, flag
from sim2real.data.logs.table import FEWEST_ROWS

SHORTEST_TICK, USUAL_TICK, LONGEST_TICK = 1e-5, 0.01, 1.0  # s
SLOW_TICK = 0.24  # s; rows so far apart may be those of a fast log in ms
LONGEST_LOG = 1e8  # s, which a bag's stamps can still hold
OUT_OF_ORDER = 5  # ticks by which rows may arrive out of order
PAUSE = 25  # ticks
SHUFFLED = 0.2  # if this fraction of steps goes back, the rows were sorted by another column
ROUNDED = 0.75  # of a coarse clock's step: how far rounding and jitter may move a time
COUNTER_BITS = (16, 24, 31, 32)
COUNTER_UNITS = (1e-6, 1e-3)  # s
CLOCK_PERIODS = (3600.0, 43200.0, 86400.0)  # s, of clocks that show minutes, 12 hours and 24


def elapsed(values: Array, scale: Scale) -> Array:
    """A time column as seconds from its first value."""
    first = next(iter(values[np.isfinite(values)]), 0)
    seconds = (values - first) * scale.factor
    is_date = abs(first * scale.factor) > LONGEST_LOG  # which floats hold to 0.2 µs
    return np.round(seconds, 6) if is_date else seconds


def repair_clock(log: Log, part: int | None) -> None:
    """Drop outliers, unwrap counters, take the run `part` (from 1), and sort by time."""
    outliers = _outliers(log.seconds)
    log.warn_left_out(log.lines[outliers], "whose time is far from their neighbours'")
    log.keep(~outliers)
    log.clock.values = _unwrapped(log.seconds, log.clock.scale)
    steps = np.diff(log.seconds)
    if (steps < 0).sum() > (1 - SHUFFLED) * np.count_nonzero(steps):  # the newest row first
        log.keep(slice(None, None, -1))
    log.keep(_choose_part(log, part))
    if (back := np.flatnonzero(np.diff(log.seconds) < 0)).size:
        first = log.at(back[0] + 1)
        log.warn(f"sorted {len(back)} row(s) that were out of order, the first at {first}")
    log.keep(np.argsort(log.seconds, kind="stable"))


def space_evenly(log: Log) -> bool:
    """Undo the rounding of a clock, if it shows evenly spaced rows. Returns whether it does."""
    rows = np.arange(len(log.seconds))
    tick, start = np.polyfit(rows, log.seconds, 1)
    coarsest = np.quantile(np.diff(log.seconds), 0.99)  # s, of the steps that the clock shows
    if is_even := np.abs(start + tick * rows - log.seconds).max() <= ROUNDED * coarsest:
        log.clock.values = tick * rows
    return bool(is_even)


def check_sample_rate(log: Log) -> None:
    """Refuse a sample rate that no robot has, and warn of pauses. The rows are in order."""
    origin, scale = log.table.origin, log.clock.scale
    steps, tick = np.diff(log.seconds), _tick(log.seconds)
    if scale.source != FLAG and not SHORTEST_TICK < tick < LONGEST_TICK:
        ticks = {
            unit: tick / scale.factor * (factor(unit, "s") or 1)
            for unit in ("s", *USUAL_UNITS["s"])
        }
        likely = min(ticks, key=lambda unit: abs(np.log(ticks[unit] / USUAL_TICK)))
        raise UserError(
            f"{origin} has rows {tick:g} s apart; if its time is in {likely}, say "
            f"{flag('unit', 'time', likely)}, or if it only counts rows, give --rate HZ"
        )
    jump = f"{steps.max():.4g} s at {log.at(int(steps.argmax()) + 1)}"
    if not log.seconds[-1] < LONGEST_LOG:
        raise UserError(f"{origin}: its time jumps by {jump}")
    if pauses := (steps > max(PAUSE * tick, LONGEST_TICK)).sum():
        log.warnings.append(f"{origin} has {pauses} pause(s), the longest of {jump}")
    if scale.source == ASSUMED and tick > SLOW_TICK:
        log.warnings.append(
            f"{origin} has rows {tick:g} s apart; if its time is in ms, say --unit time=ms"
        )


def _tick(seconds: Array) -> float:
    steps = np.diff(seconds)
    forward = steps[steps > 0]
    # A log with its newest row first has few steps forward, or none.
    usual = forward if len(forward) > SHUFFLED * np.count_nonzero(steps) else -steps[steps < 0]
    return float(np.median(usual)) if len(usual) else 0.0


def _outliers(seconds: Array) -> Array:
    """Single times that are far from two agreeing neighbours, as when a digit is lost."""
    near = PAUSE * _tick(seconds)
    far = np.abs(np.diff(seconds)) > near
    outliers = np.zeros(len(seconds), bool)
    outliers[1:-1] = far[:-1] & far[1:] & (np.abs(seconds[2:] - seconds[:-2]) <= near)
    return outliers if outliers.mean() < SHUFFLED / 4 else np.zeros_like(outliers)


def _unwrapped(seconds: Array, scale: Scale) -> Array:
    """A counter has wrapped if adding its period turns a step back into an ordinary one."""
    steps, tick = np.diff(seconds), _tick(seconds)
    units = {*COUNTER_UNITS, abs(scale.factor)}
    periods = sorted({*CLOCK_PERIODS, *(2**bits * unit for bits in COUNTER_BITS for unit in units)})
    for period in periods:
        ordinary = max(PAUSE * tick, min(period / 400, 10))
        wraps = (steps < 0) & (steps + period > 0) & (steps + period < ordinary)
        if wraps.any() and np.ptp(seconds) <= period:
            return seconds + period * np.cumsum([0, *wraps])
    return seconds


def _choose_part(log: Log, part: int | None) -> slice:
    """Opening a port restarts many boards, so a few stale rows do not count as a part."""
    origin, place, lines, steps = log.table.origin, log.table.line, log.lines, np.diff(log.seconds)
    shuffled = (steps < 0).mean() > SHUFFLED
    restarts = np.flatnonzero((steps < -OUT_OF_ORDER * _tick(log.seconds)) & ~shuffled) + 1
    spans = [slice(a, b) for a, b in pairwise([0, *restarts, len(lines)])]
    parts = [span for span in spans if span.stop - span.start >= FEWEST_ROWS] or spans
    if part is not None and not 1 <= part <= len(parts):
        raise UserError(f"--part must be from 1 to {len(parts)} for {origin}")
    if part is None and len(parts) > 1:
        listed = (
            f"--part {number} for {place}s {lines[span][0]} to {lines[span][-1]}"
            for number, span in enumerate(parts[:6], start=1)
        )
        raise UserError(
            f"{origin} {log.at(parts[1].start)}: the clock starts again, as when a board "
            f"restarts, so it holds {len(parts)} runs; choose one with {', '.join(listed)}"
        )
    chosen = parts[(part or 1) - 1]
    if part is None and len(spans) > 1:
        log.warn(
            f"the clock starts again, so only {place}s {lines[chosen][0]} to "
            f"{lines[chosen][-1]} are kept; the rest are too few for a run"
        )
    return chosen
