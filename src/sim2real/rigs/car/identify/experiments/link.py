"""Delay and drops, from stop commands and the telemetry that confirms them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real import Estimate, Recording, Script, UserError
from sim2real.rigs.car.hardware import TICK
from sim2real.rigs.car.identify.experiments.base import STOP, CarExperiment
from sim2real.rigs.car.identify.link_quality import link_quality, overtaken_share

PARAMETERS = ("delay", "drop_rate", "busy_time")
DURATION = 10.0  # s
NEGLIGIBLE = 0.02  # of the commands


class LinkCheck(CarExperiment):
    placement = "Put the car as far from this computer as it will drive. It will not move."
    moves = False

    def script(self) -> Script:
        yield from self.hold(STOP, DURATION)

    def analyse(self, recording: Recording) -> dict[str, Any]:
        if not (quality := link_quality(recording[recording.rig.topics.raw].signals)):
            raise UserError(f"{recording.path}: too few commands were applied to measure the link")
        return {
            **quality,
            "predicted": {name: self.params[name] for name in PARAMETERS},
            "warnings": link_warnings(recording),
        }


def link_estimates(recording: Recording) -> dict[str, Estimate]:
    """Any bag of a car measures its link."""
    if not (quality := link_quality(recording[recording.rig.topics.raw].signals)):
        return {}

    def estimate(name: str, spread: float) -> Estimate:
        value = quality[name]
        return Estimate(value, max(0, value - spread), value + spread, recording.path.name)

    drops = estimate("drop_rate", _drop_spread(quality))
    if doubt := _uncertain_drops(recording):
        drops = replace(drops, low=max(0, drops.low - doubt), identified=drops.low > doubt)
    return {
        "delay": estimate("delay", TICK / 2 + quality["jitter"]),
        "drop_rate": drops,
        "busy_time": estimate("busy_time", TICK / 2),
    }


def link_warnings(recording: Recording) -> list[str]:
    if not (doubt := _uncertain_drops(recording)):
        return []
    return [
        f"{recording.path}: this computer was too busy, or the link too uneven, to tell dropped "
        f"commands from late ones, so drop_rate may be as much as {doubt:.2f} too high. Close "
        "other programs and repeat `sim2real measure car link`"
    ]


def _drop_spread(quality: dict[str, float]) -> float:
    """Half the 95% interval that chance alone gives the drop rate."""
    drops, count = quality["drop_rate"], quality["commands"]
    return 2 * math.sqrt(drops * (1 - drops) / count) + 3 / count


def _uncertain_drops(recording: Recording) -> float:
    """How much of the drop rate may be late commands; 0 if that is negligible."""
    raw = recording[recording.rig.topics.raw]
    if not (quality := link_quality(raw.signals)):
        return 0.0
    doubt = overtaken_share(raw.signals, raw.seconds) + _unanswered_fraction(recording)
    doubt = min(quality["drop_rate"], doubt)
    return doubt if doubt > NEGLIGIBLE else 0.0


def _unanswered_fraction(recording: Recording) -> float:
    """The readings for which this computer never made a command, which is no fault of the link."""
    topics = recording.rig.topics
    if topics.command not in recording:
        return 0.0
    read, answered = recording[topics.raw].stamps, recording[topics.command].stamps
    meanwhile = read[(read >= answered[0]) & (read <= answered[-1])]
    return float(np.mean(~np.isin(meanwhile, answered))) if len(meanwhile) else 0.0
