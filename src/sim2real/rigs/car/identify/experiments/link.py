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
        predicted = {name: self.params[name] for name in PARAMETERS}
        return {**quality, "predicted": predicted, "warnings": measure_link(recording)[1]}


def measure_link(recording: Recording) -> tuple[dict[str, Estimate], list[str]]:
    """Estimates of the link's parameters, which any bag of a car shows, and any warning."""
    raw = recording[recording.rig.topics.raw]
    if not (quality := link_quality(raw.signals)):
        return {}, []
    drops, count, source = quality["drop_rate"], quality["commands"], recording.path.name
    chance = 2 * math.sqrt(drops * (1 - drops) / count) + 3 / count  # half a 95% interval
    spreads = {"delay": TICK / 2 + quality["jitter"], "drop_rate": chance, "busy_time": TICK / 2}
    found = {name: Estimate.within(quality[name], each, source) for name, each in spreads.items()}
    late = min(drops, overtaken_share(raw.signals, raw.seconds) + _unanswered_fraction(recording))
    if late <= NEGLIGIBLE:
        return found, []
    low = found["drop_rate"].low
    found["drop_rate"] = replace(found["drop_rate"], low=max(0, low - late), identified=low > late)
    return found, [
        f"{recording.path}: this computer was too busy, or the link too uneven, to tell dropped "
        f"commands from late ones, so drop_rate may be as much as {late:.2f} too high. Close "
        "other programs and repeat `sim2real measure car link`"
    ]


def _unanswered_fraction(recording: Recording) -> float:
    """The readings for which this computer never made a command, which is no fault of the link."""
    topics = recording.rig.topics
    if topics.command not in recording:
        return 0.0
    read, answered = recording[topics.raw].stamps, recording[topics.command].stamps
    meanwhile = read[(read >= answered[0]) & (read <= answered[-1])]
    return float(np.mean(~np.isin(meanwhile, answered))) if len(meanwhile) else 0.0
