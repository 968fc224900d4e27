"""Some parameters, to be fitted to some signals over windows of recorded runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.identify.estimation import solve
from sim2real.identify.fit import Estimate
from sim2real.identify.prediction_error import one_step_ahead
from sim2real.identify.prior import Unknown
from sim2real.identify.problem import Advance, Problem, changes
from sim2real.identify.replay import Replay, open_loop_model
from sim2real.identify.residuals import WindowResiduals
from sim2real.identify.run import Run, Window
from sim2real.rig.terms import Sensor

FEWEST_WINDOWS = 12  # that are fitted, if the runs have so many
STILL_WEIGHT = 0.3  # how likely a still window is to be chosen, relative to an average one
MOST_SAMPLES = 150  # that are compared in a window; more add no information
MOST_NUMBERS = 4_000_000  # that one batch of simulations records
UNLOGGED_START_ERROR = 1.0  # in the signal's own unit
ROUGH_STEPS = (0.01, 0.005)  # s
ROUGH_ENOUGH = 0.2  # of a window's motion, by which the rough simulator may differ
TRIAL_JITTER, JITTER_DOUBT = 0.002, 0.0005  # s


@dataclass(frozen=True)
class Stage:
    """One least-squares fit of some parameters to some signals of recorded runs.

    Attributes:
        predicts: The signals that must match, each with the smallest error that it can show.
        starts: The signals that set a window's start, each with its likely error.
        unknowns: Parameters, each with the half interval below which it counts as identified.
            An `Unknown` in its place also sets the first guess, the bounds and the prior.
        window: Seconds of open loop, or a function that gives them at each reading of a run.
        overlaps: How many windows hold each reading. More than one makes the answer depend less on
            where a rhythmic run happens to be cut.
        parts_only: Leaves MuJoCo out, for signals that the rig's parts work out by themselves.
        per_run: Parameters that take a value of their own in each run, such as a sensor's zero.
            They are fitted and dropped, as they say nothing of the next run.
        sensors: Models of predicted signals that are not among the rig's own sensors.
        jitter: A parameter for the commands' timing jitter, if it is to be estimated from the
            residuals.
        warm_up: Seconds of earlier commands to play before each window.
        seconds: How much of the runs is fitted, at most.
        feedback: Whether to fit each reading's error given the errors before it, which is sound
            when a controller chose the commands.
    """

    predicts: Mapping[str, float]
    starts: Mapping[str, float]
    unknowns: Mapping[str, float | Unknown]
    window: float | Callable[[Run], Array]
    overlaps: int = 1
    warm_up: float = 0.1
    parts_only: bool = False
    per_run: Mapping[str, Unknown] = field(default_factory=dict)
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    jitter: str | None = None
    seconds: float = 120.0
    feedback: bool = False

    def fit(
        self, runs: Sequence[Run], prior: Params, advance: Advance = lambda: None
    ) -> dict[str, Estimate]:
        """Estimate each unknown. The result is empty if the runs are too short for a window.

        Args:
            runs: The data.
            prior: First guesses and limits, and the values of all other parameters.
            advance: Called now and then, to show progress.
        """
        if not (windows := self.windows(runs)):
            return {}
        problem, source = self.problem(windows, prior), source_of(runs)
        defaults = {name: prior[name] for name in self.unknowns if name in prior.parameters}
        found = solve(
            one_step_ahead(problem) if self.feedback else problem, source, advance, defaults
        )
        estimates = {name: found[name] for name in self.unknowns}
        for name in (name for name in defaults if found[name].together):
            estimates[name] = found[name].narrowed(*prior.parameters[name].range)
        if self.jitter:
            values = {name: each.value for name, each in found.items()}
            jitter = self._jitter(windows, prior, values)
            estimates[self.jitter] = Estimate.within(jitter, JITTER_DOUBT + 0.25 * jitter, source)
        return estimates

    def all_unknowns(self, prior: Params) -> dict[str, Unknown]:
        return {
            name: each if isinstance(each, Unknown) else Unknown.of(prior, name, each)
            for name, each in self.unknowns.items()
        }

    def windows(self, runs: Sequence[Run], seconds: float | None = None) -> list[Window]:
        """Choose about `seconds` of windows across the runs, favouring those with more motion."""
        windows = [(run, span) for run in runs for span in self._spans(run)]
        length = sum(run.seconds[end - 1] - run.seconds[start] for run, (start, end) in windows)
        wanted = max(
            FEWEST_WINDOWS, round(len(windows) * (seconds or self.seconds) / max(length, 1e-9))
        )
        if len(windows) <= wanted:
            return windows
        spreads = [[np.std(run.state(n)[i:j]) for n in self.predicts] for run, (i, j) in windows]
        activity = np.sqrt(np.nan_to_num(spreads))
        activity = (activity / np.maximum(activity.mean(axis=0), 1e-9)).mean(axis=1)
        chances = STILL_WEIGHT + activity
        for _ in range(10):  # none can be more than certain
            chances = np.minimum(chances * wanted / chances.sum(), 1)
        is_taken = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
        return [window for window, taken in zip(windows, is_taken, strict=True) if taken]

    def replay(
        self, windows: Sequence[Window], params: Params, step: float | None = None
    ) -> Replay:
        return Replay(params, windows, self.warm_up, self.parts_only, step)

    def problem(
        self, windows: Sequence[Window], params: Params, step: float | None = None
    ) -> Problem:
        """Parameters that are not unknowns take their values from `params`."""
        replay, unknowns = self.replay(windows, params, step), self.all_unknowns(params)
        for name, unknown in self.per_run.items():
            unknowns |= {f"{name}/{index}": unknown for index in range(len(replay.runs))}
        return Problem(
            unknowns=unknowns,
            measured=_thinned(np.stack([replay.measured(name) for name in self.predicts], axis=1)),
            predict=partial(self._predict, replay),
            noise=np.array(list(self.predicts.values())),
            states=len(self.starts),
            runs=replay.owners,
        )

    def quick_problem(
        self, windows: Sequence[Window], params: Params, values: Mapping[str, float]
    ) -> Problem:
        """The problem with a coarse simulator too, at the longest time step that stays accurate."""
        few = windows[:: max(len(windows) // FEWEST_WINDOWS, 1)]
        problem, sample = self.problem(windows, params), self.problem(few, params)
        known = np.isfinite(sample.measured)

        def mean_square(values: Array) -> Array:
            return np.square(np.where(known, values, 0)).mean(axis=(0, 2))

        allowed = ROUGH_ENOUGH**2 * mean_square(changes(sample.measured)) + (5 * sample.noise) ** 2
        own_step = open_loop_model(windows[0][0].rig, None).opt.timestep
        steps = [step for step in ROUGH_STEPS if step > own_step]
        exact = sample.predicted(values) if steps else None
        for step in steps:
            rough = self.problem(few, params, step).predicted(values)
            if (mean_square(rough - exact) <= allowed).all():
                return replace(problem, rough=self.problem(windows, params, step).predict)
        return problem

    def start_states(self, replay: Replay, starts: Array) -> Signals:
        """The readings that windows start from, given offsets in units of their likely errors."""
        states = {}
        for index, (name, error) in enumerate(self.starts.items()):
            is_known = np.array([run.has(name) or name in run.assumed for run in replay.runs])
            errors = np.where(is_known[replay.owners], error, UNLOGGED_START_ERROR)
            states[name] = replay.starts[name] + errors * starts[..., index]
        return states

    def _spans(self, run: Run) -> list[tuple[int, int]]:
        length = self.window(run) if callable(self.window) else self.window
        usable, phases = run.logged(self.predicts), np.arange(self.overlaps) / self.overlaps
        return sorted(span for phase in phases for span in run.spans(length, usable, phase))

    def _predict(self, replay: Replay, trials: Signals, starts: Array, jitter: float = 0) -> Array:
        values = {name: each[:, None] for name, each in trials.items() if name in self.unknowns}
        for name in self.per_run:
            by_run = [trials[f"{name}/{index}"] for index in range(len(replay.runs))]
            values[name] = np.column_stack(by_run)[:, replay.owners]
        states = self.start_states(replay, starts)
        models = {**replay.runs[0].rig.sensors, **self.sensors}
        sensors = {name: models[name] for name in self.predicts}
        at_once, parts = max(1, MOST_NUMBERS // (replay.size * len(sensors))), []
        for first in range(0, len(starts), at_once):
            some = slice(first, first + at_once)
            read = replay.simulate(
                sensors, select(values, some), select(states, some), jitter, False
            )
            parts.append(_thinned(np.stack(list(read.values()), axis=2)))
        return np.concatenate(parts)

    def _jitter(
        self, windows: Sequence[Window], prior: Params, values: Mapping[str, float]
    ) -> float:
        leftovers = WindowResiduals(self.problem(windows, prior), values, rounds=2)
        trial = {name: np.array([value]) for name, value in values.items()}
        calm, jittered = (
            self._predict(self.replay(windows, prior), trial, leftovers.starts[None], jitter)[0]
            for jitter in (0, TRIAL_JITTER)
        )
        return TRIAL_JITTER * leftovers.multiple_of(jittered - calm)


def source_of(runs: Sequence[Run]) -> str:
    names = list(dict.fromkeys(run.name for run in runs))
    return f"fitted from {names[0]}" + (f" and {len(names) - 1} more" if names[1:] else "")


def _thinned(samples: Array) -> Array:
    return samples[..., :: max(1, samples.shape[-1] // MOST_SAMPLES)]
