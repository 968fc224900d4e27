"""Delay and drops, from which command each telemetry frame says was last applied."""

import numpy as np

from sim2real import Array, Signals
from sim2real.rigs.car.hardware import TICK

FEWEST_COMMANDS = 10
OFTEN = 0.45  # of gaps, which is fewer than writes of 66 ms lengthen
UNEVEN = 0.005  # s by which the time between two readings may differ on the two clocks
DENSE_STRETCH = 40  # commands, at most
HOPS = 4  # nodes between a reading and its command, each as likely to be kept waiting


def link_quality(raw: Signals) -> dict[str, float]:
    """Figures of the link over some raw readings; empty if too few commands were applied."""
    ages, gaps = _applied_commands(raw)
    if len(gaps) < FEWEST_COMMANDS:
        return {}
    usual = _usual_gap(ages, gaps)
    return {
        # A command arrived at some time during the tick before the frame that first shows it.
        "delay": round(float(ages.mean()) - TICK / 2, 4),
        "jitter": round(float(ages.std()), 4),
        "drop_rate": round(1 - usual / float(gaps.mean()), 4),
        "busy_time": round(usual * TICK, 4) if usual > 1 else 0.0,
        "skipped": round(1 - 1 / float(gaps.mean()), 4),
        "commands": len(gaps),
    }


def link_limits(raw: Signals) -> dict[str, tuple[float, float, float]]:
    """Each of the link's parameters, with the least and the most that it can be.

    Drops and a busy writer both skip commands, and the gaps only bound which it was. The writer
    takes no longer than in the densest stretch of commands, and no less than the shortest gaps.
    """
    if not (quality := link_quality(raw)):
        return {}
    gaps = _applied_commands(raw)[1]
    slowest = min(
        (np.convolve(gaps, np.ones(count), "valid").min() + 1) / count
        for count in range(1, min(len(gaps), DENSE_STRETCH) + 1)
    )
    shortest = np.percentile(gaps, 10, method="lower")
    # A stall is a gap that drops alone would leave in fewer than one recording in a hundred.
    lost = np.clip(np.mean(gaps > np.ceil(slowest) - (slowest < 1.5)), 0.02, 0.98)
    stalled = gaps > slowest * (1 + np.log(0.01 / len(gaps)) / np.log(lost))
    usual, seconds, stalls = gaps[~stalled].mean(), gaps.sum() * TICK, stalled.sum()
    least, most = np.maximum(1 - np.array([slowest, max(shortest - 1, 1)]) / usual, 0)
    chance = 3 * np.sqrt(most * (1 - most) / gaps.sum())
    delay, uncertainty = quality["delay"], TICK / 2 + quality["jitter"] / 2
    drops = float(np.clip(quality["drop_rate"], least, most))
    busy = (shortest - 1) * TICK, slowest * TICK
    return {
        "delay": (delay, delay - uncertainty, delay + uncertainty),
        "drop_rate": (drops, least - chance, most + chance),
        "busy_time": (float(np.clip(quality["busy_time"], *busy)), *busy),
        # Short stalls pass for drops, so there may have been many more.
        "stall_rate": (stalls / seconds, max(np.sqrt(stalls) - 1, 0) ** 2 / seconds, np.inf),
    }


def overtaken_share(raw: Signals, received: Array) -> float:
    """The most of the commands that may have been late, where they seem to have been dropped.

    Telemetry names only the last command applied, so one that is late enough to arrive in the same
    tick as the next looks just like a drop. Two signs show how often commands are late:

    - A late one is seen only if the next is late too. If a fraction p is late, p² is seen to be.
    - A busy computer, or an uneven link, also shows in the times (s) when readings were `received`.
    """
    ticks = np.round(_applied_commands(raw)[0] / TICK)
    seen_late = np.mean(ticks > np.percentile(ticks, 10, method="lower"))
    read_unevenly = np.mean(np.abs(np.diff(received - raw["board_time"])) > UNEVEN)
    return float(max(np.sqrt(seen_late), HOPS * read_unevenly))


def _usual_gap(ages: Array, gaps: Array) -> float:
    """The ticks between commands with no drops, which are more than 1 if the writer is busy.

    A busy writer skips commands evenly. Drops leave many gaps at one tick and some long ones: if a
    share p is dropped, p of the gaps are 2 ticks or more, and p² are 3 or more. A computer that
    falls behind and catches up skips evenly too, but its commands' ages vary by more than a tick.
    """
    shortest = np.percentile(gaps, 10)
    if shortest >= 2:
        return float(gaps[gaps <= shortest + 1].mean())
    skipping, skipping_twice = np.mean(gaps >= 2), np.mean(gaps >= 3)
    if skipping > OFTEN and skipping_twice < skipping**2 / 2 and ages.std() < TICK:
        return float(gaps[gaps <= 2].mean())
    return 1.0


def _applied_commands(raw: Signals) -> tuple[Array, Array]:
    """For each command seen applied: its age (s) then, and the ticks since the one before."""
    known = np.isfinite(raw["command_age"])
    age = raw["command_age"][known]
    gaps = np.round(np.diff(raw["board_time"][known] - age) / TICK)
    return age[1:][gaps > 0], gaps[gaps > 0]
