"""What one browser has yet to draw, as JSON."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from sim2real.bags.recording import Series
from sim2real.core.signals import Array, Signals
from sim2real.fit.channel import Channel
from sim2real.views.live.history import SHOWN, History
from sim2real.views.live.prediction import Prediction, Predictor

Json = dict[str, Any]


class Traces:
    def __init__(self, history: History, predictor: Predictor) -> None:
        self._history, self._predictor = history, predictor
        self._sent_to: dict[str, int] = defaultdict(lambda: -1)  # a stamp for each line
        self._prediction: Prediction | None = None
        self._fitted: set[str] = set()

    def news(self) -> Json:
        """Each chart's new points. A prediction comes whole, and replaces the last."""
        history, rig, sent_to = self._history, self._history.rig, self._sent_to
        readings: Json = {}
        if raw := history.heard(rig.topics.raw, sent_to["measured"]):
            calibrated = rig.readings(raw.signals, history.params)
            del calibrated["time"]
            # A sensor that is not fitted, such as a camera, gets no chart.
            self._fitted |= {name for name, v in calibrated.items() if not np.isnan(v).all()}
            calibrated = {name: v for name, v in calibrated.items() if name in self._fitted}
            units = {} if rig.calibrate else {name: s.unit for name, s in rig.sensors.items()}
            self._add(readings, "measured", raw, calibrated, units)

        commands: Json = {}
        units = {name: command.unit for name, command in rig.commands.items()}
        found = {
            "sent": history.heard(rig.topics.command, sent_to["sent"]),
            "asked": history.heard(rig.topics.requested, sent_to["asked"]),
            "recorded": history.played
            and history.happened(rig.topics.command, sent_to["recorded"]),
        }
        for line, series in found.items():
            if series:
                self._add(commands, line, series, series.signals, units)

        now = float(history.seconds(max(history.newest, 0)))
        news = {"now": now, "span": SHOWN, "readings": readings, "commands": commands}
        if (prediction := self._predictor.newest) is not self._prediction:
            self._prediction = prediction
            charts = {name: _compared(each) for name, each in prediction.channels.items()}
            news["prediction"] = {"charts": charts, "note": prediction.note}
        return news

    def _add(
        self, charts: Json, line: str, series: Series, signals: Signals, units: dict[str, str]
    ) -> None:
        self._sent_to[line] = int(series.stamps[-1])
        seconds = self._history.seconds(series.stamps)
        for name, values in signals.items():
            chart = charts.setdefault(name, {"unit": units.get(name, ""), "lines": {}})
            chart["lines"][line] = _points(seconds, values)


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
