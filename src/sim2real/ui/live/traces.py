"""The chart points that one browser has not yet received, as JSON."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Series
from sim2real.identify.channel import Channel
from sim2real.ui.live.history import SHOWN, History
from sim2real.ui.live.prediction import Prediction, Predictor

Json = dict[str, Any]


class Traces:
    def __init__(self, history: History, predictor: Predictor) -> None:
        self._history, self._predictor = history, predictor
        self._sent_to: dict[str, int] = defaultdict(lambda: -1)  # a stamp for each line
        self._prediction: Prediction | None = None
        self._clock = -math.inf  # s, the rig's own at the last reading
        self._fitted: set[str] = set()
        positions = [name for name in history.rig.sensors if name.endswith(".position")]
        self._joints = [name.removesuffix(".position") for name in positions]

    def update(self) -> Json:
        """Each chart's new points. A prediction comes whole, and replaces the last."""
        history, rig, sent_to = self._history, self._history.rig, self._sent_to
        readings: Json = {}
        if raw := history.published(rig.topics.raw, sent_to["measured"]):
            calibrated = rig.readings(raw.signals, history.params)
            clock = calibrated.pop("time")
            # No line joins two episodes, as the jump between them is no motion.
            restarts, self._clock = np.diff(clock, prepend=self._clock) < 0, clock[-1]
            calibrated = {name: np.where(restarts, np.nan, v) for name, v in calibrated.items()}
            # A sensor that is not fitted, such as a camera, gets no chart.
            self._fitted |= {name for name, v in calibrated.items() if not np.isnan(v).all()}
            calibrated = {name: v for name, v in calibrated.items() if name in self._fitted}
            units = {} if rig.calibrate else {name: s.unit for name, s in rig.all_sensors.items()}
            self._add(readings, "measured", raw, calibrated, units)

        commands: Json = {}
        units = {name: command.unit for name, command in rig.commands.items()}
        found = {
            "sent": history.published(rig.topics.command, sent_to["sent"]),
            "asked": history.published(rig.topics.requested, sent_to["asked"]),
            "recorded": history.played and history.actual(rig.topics.command, sent_to["recorded"]),
        }
        for line, series in found.items():
            if series:
                self._add(commands, line, series, series.signals, units)

        now = float(history.seconds(max(history.newest, 0)))
        joints = {joint: _joint_chart(joint, readings, commands) for joint in self._joints}
        update = {"now": now, "span": SHOWN, "readings": readings, "commands": commands}
        update["joints"] = {joint: chart for joint, chart in joints.items() if chart["lines"]}
        if (prediction := self._predictor.newest) is not self._prediction:
            self._prediction = prediction
            charts = {name: _compared(each) for name, each in prediction.channels.items()}
            of_joints = {
                joint: charts.pop(name)
                for joint in self._joints
                if (name := f"{joint}.position") in charts
            }
            about = {"note": prediction.note, "until": prediction.until}
            update["prediction"] = about | {"charts": charts, "joints": of_joints}
        return update

    def _add(
        self, charts: Json, line: str, series: Series, signals: Signals, units: dict[str, str]
    ) -> None:
        self._sent_to[line] = int(series.stamps[-1])
        seconds = self._history.seconds(series.stamps)
        for name, values in signals.items():
            chart = charts.setdefault(name, {"unit": units.get(name, ""), "lines": {}})
            chart["lines"][line] = _points(seconds, values)


def _joint_chart(joint: str, readings: Json, commands: Json) -> Json:
    """Takes a joint's own charts out of `readings` and `commands`, and makes one of them."""
    nothing: Json = {"unit": "", "lines": {}}
    position, target, speed = (
        readings.pop(f"{joint}.{signal}", nothing) for signal in ("position", "target", "velocity")
    )
    command = commands.pop(f"{joint}.command", nothing)
    lines = position["lines"] | command["lines"]
    chart = {"lines": lines, "unit": position["unit"], "command_unit": command["unit"]}
    if target["lines"]:
        lines["target"] = target["lines"]["measured"]
    if speed["lines"]:
        chart["speed"] = speed["lines"]["measured"][-1][1], speed["unit"]
    return chart


def _compared(channel: Channel) -> Json:
    shown = channel.seconds > channel.seconds[-1] - SHOWN
    seconds = channel.seconds[shown]
    measured, predicted = channel.measured[shown], channel.predicted[shown]
    return {
        "unit": channel.unit,
        "lines": {"measured": _points(seconds, measured), "predicted": _points(seconds, predicted)},
        "error": _finite(np.sqrt(np.mean(np.square(measured - predicted)))),
        "tolerance": _finite(channel.tolerance),
    }


def _points(seconds: Array, values: Array) -> list[tuple[float, float | None]]:
    return list(zip(seconds.round(3).tolist(), map(_finite, values.tolist()), strict=True))


def _finite(value: float) -> float | None:
    """JSON has neither NaN nor infinity."""
    return round(float(value), 6) if math.isfinite(value) else None
