"""A measured quantity beside its open-loop prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real.core.figures import Figure, Line
from sim2real.core.params import Params
from sim2real.core.signals import Array, rms
from sim2real.identify.replay import Replay
from sim2real.identify.run import BREAK, Run
from sim2real.rig.terms import Sensor

SHOWN = 12.0  # s of a trace that a figure shows
FEWEST_IN_A_LINE = 8
MOST_WINDOWS = 2000  # at a time, so that memory does not grow with the run


@dataclass(frozen=True)
class Channel:
    """A measured signal beside its open-loop prediction, sample by sample."""

    unit: str
    tolerance: float  # the RMS error of a model that is good enough to train on
    seconds: Array
    measured: Array
    predicted: Array
    regimes: Array  # an index into the `Fitting`'s regimes, for each sample
    motion: float = 0.0  # the RMS error of predicting no change from each window's start
    x_label: str = "s"  # what `seconds` holds, if the samples are a table's rows

    @property
    def rms(self) -> float:
        return self.rms_in(slice(None))

    def rms_in(self, samples: Array | slice) -> float:
        """The RMS error over some samples. It is infinite if the simulation diverged."""
        errors = np.where(np.isnan(self.predicted), np.inf, self.measured - self.predicted)
        return rms(errors[samples])

    def figure(self, name: str, before: "Channel | None" = None) -> Figure:
        lines = [
            *([self._line("first guess", before.predicted, SHOWN, "C7:")] if before else []),
            self._line("measured", self.measured, SHOWN, "C0-"),
            self._line("simulated", self.predicted, SHOWN, "C1--"),
        ]
        return Figure(name.replace("_", " "), self.x_label, self.unit, lines)

    def figures(self, name: str) -> list[Figure]:
        """The start of both traces, and the residual over the whole run."""
        edges = np.array([self.seconds[0], self.seconds[-1], np.nan] * 2)
        lines = [
            self._line("residual", self.measured - self.predicted, np.inf, "C3-"),
            Line("tolerance", edges, np.repeat([-1, 1], 3) * self.tolerance, "k:"),
        ]
        title = f"{name.replace('_', ' ')}: measured − simulated"
        return [self.figure(name), Figure(title, self.x_label, self.unit, lines)]

    def _line(self, label: str, values: Array, seconds: float, style: str) -> Line:
        """A line with gaps where nothing was compared, or points if there are few samples."""
        if len(values) < FEWEST_IN_A_LINE:
            return Line(label, self.seconds, values, style[:2] + ("o" if style[2:] == "-" else "x"))
        shown = self.seconds < self.seconds[0] + seconds
        ticks = np.diff(self.seconds[shown])
        gaps = np.flatnonzero(ticks > max(BREAK, 3 * np.median(np.diff(self.seconds)))) + 1
        x, y = (np.insert(each[shown], gaps, np.nan) for each in (self.seconds, values))
        return Line(label, x, y, style)


def open_loop_channels(
    runs: Sequence[Run],
    params: Params,
    tolerances: Mapping[str, float],
    window: float,
    warm_up: float,
    regime: Callable[[Run], Array] = lambda run: np.zeros(len(run.seconds), int),
    sensors: Mapping[str, Sensor] | None = None,
) -> dict[str, Channel]:
    """Predict readings in windows that each start from their own first reading.

    The runs are laid end to end, without their hidden rows.

    Args:
        runs: The runs to replay.
        params: The simulator's parameters.
        tolerances: The signals to predict, each with the RMS error that is acceptable.
        window: Seconds of open-loop simulation in each window.
        warm_up: Seconds of earlier commands to play before each window.
        regime: Gives the kind of motion at each reading of a run, as an index.
        sensors: Models of the signals, if they are not the rig's own sensors.
    """
    models = sensors or runs[0].rig.sensors
    models = {name: models[name] for name in tolerances}
    windows = [(run, span) for run in runs for span in run.spans(window, run.logged(models))]
    if not windows:
        return {}
    parts: dict[str, list[Array]] = {name: [] for name in models}
    for first in range(0, len(windows), MOST_WINDOWS):
        replay = Replay(params, windows[first : first + MOST_WINDOWS], warm_up)
        models = {name: each for name, each in models.items() if name not in replay.forced}
        for name, predicted in replay.simulate(models, strict=False).items():
            measured = replay.measured(name)
            columns = np.array([measured, predicted[0], measured - replay.start(name)[:, None]])
            parts[name].append(columns[:, replay.times > 0])

    shown = [run.shown_seconds for run in runs]
    starts = np.cumsum([0, *(seconds[-1] + 2 * BREAK for seconds in shown)])
    by_run = {id(run): (shown[i] + starts[i], regime(run)) for i, run in enumerate(runs)}
    seconds, regimes = (
        np.concatenate([by_run[id(run)][part][start + 1 : end] for run, (start, end) in windows])
        for part in (0, 1)
    )
    channels = {}
    for name, sensor in models.items():
        measured, predicted, moved = np.hstack(parts[name])
        if (known := np.isfinite(measured)).any():
            traces = seconds[known], measured[known], predicted[known], regimes[known]
            motion = float(np.sqrt(np.nanmean(np.square(moved))))
            channels[name] = Channel(sensor.unit, tolerances[name], *traces, motion)
    return channels


def propagated_noise(
    runs: Sequence[Run], params: Params, noises: Mapping[str, float], window: float, warm_up: float
) -> dict[str, float]:
    """The RMS error that even a perfect model has, as each window starts from a noisy reading.

    On an unstable rig that is many times the noise itself.
    """
    if not (windows := [(run, span) for run in runs for span in run.spans(window)][:MOST_WINDOWS]):
        return dict.fromkeys(noises, 0.0)
    replay, rng, starts = Replay(params, windows, warm_up), np.random.default_rng(0), {}
    for name, noise in noises.items():
        clean = replay.start(name)
        starts[name] = np.array([clean, clean + noise * rng.standard_normal(len(clean))])
    sensors = {name: runs[0].rig.sensors[name] for name in noises}
    return {
        name: rms(np.nan_to_num(noisy - clean)[replay.times > 0])
        for name, (clean, noisy) in replay.simulate(sensors, starts=starts, strict=False).items()
    }
