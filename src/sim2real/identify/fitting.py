"""How a rig's simulator is fitted to recordings and checked. The defaults suit any rig."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, sample_at, select
from sim2real.data.bags.recording import Recording
from sim2real.data.logs.importing import read_bag_or_log, read_runs
from sim2real.data.logs.options import LogOptions
from sim2real.identify import signals
from sim2real.identify.channel import Channel, open_loop_channels, propagated_noise
from sim2real.identify.conventions import described
from sim2real.identify.fit import Estimate, Fit, pooled
from sim2real.identify.held_out import split
from sim2real.identify.hints import Hints
from sim2real.identify.prior import Unknown
from sim2real.identify.probe import Probe
from sim2real.identify.problem import Advance
from sim2real.identify.procedure import Procedure
from sim2real.identify.real_score import score_from_readings
from sim2real.identify.replay import Replay, open_loop
from sim2real.identify.run import Run, Span, refuse_cut_short, with_skips
from sim2real.identify.stage import Stage
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import RealRun, Scenario
from sim2real.rig.specs.robot import RobotSpec
from sim2real.rig.topics import BOARD_TIME

MOST_POSES = 1024  # that are worked out at a time
FEEDBACK_SECONDS = 25.0  # that are fitted under feedback, where every reading is a new measurement
MOST_SUSPECTS = 16  # beyond so many parameters, `compare` suspects only those that are fitted
LONGEST_TRIAL = 120.0  # s of a run that `validate` simulates
# The default tolerance is a weighted sum of a signal's motion in a window, its noise, and the
# error that grows from a noisy start.
OF_MOTION, OF_NOISE, OF_PROPAGATED_NOISE = 0.15, 3, 1.5
START_ERROR = 0.1  # in its own unit: the error of a reading that is not predicted
IDENTIFIED = 0.5  # of a parameter's range: the widest interval of one that is identified


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """A feature of a rig, for `fit`, `compare` and `validate`. Subclass it to change a step.

    Attributes:
        tolerances: The raw readings to predict, each with the RMS error of a model that is good
            enough to train on. By default, every sensor that measures the robot.
        free: The parameters to fit. By default, all that have a range.
        window: Seconds of open loop. An unstable rig falls, whatever the model.
        warm_up: Seconds of earlier commands to play before a window; more than the longest delay.
        regimes: The kinds of motion that `regime` tells apart, each with its experiment.
        overview: Takes this object, some runs and params. It returns the figures that come first
            in reports and in `plot`, such as a map of the path with its prediction.
        feedback: Whether a controller chose the logged commands from the readings. The default
            `fit_runs` then minimises prediction errors. It is set for a cases file.
    """

    tolerances: Mapping[str, float] | None = None
    free: Sequence[str] | None = None
    window: float = 0.2
    warm_up: float = 0.1
    regimes: Mapping[str, str | None] = field(default_factory=lambda: {"moving": None})
    overview: Callable[["Fitting", Sequence[Run], Params], list[Figure]] | None = None
    feedback: bool = False
    replays_tasks: ClassVar[bool] = True  # false if only the rig's experiments can be replayed

    def run(self, recording: Recording, params: Params) -> Run:
        """The recording as a `Run`, with a stand-in for each speed that was not logged."""
        return signals.with_speeds(signals.without_repeats(Run.of(recording), params))

    def fit(
        self,
        rig: Rig,
        inputs: Sequence[Path],
        prior: Params,
        advance: Advance,
        logs: LogOptions | None = None,
    ) -> Fit:
        """Fit most of each run, and check the result on the rest.

        Args:
            rig: The rig that made the recordings.
            inputs: Bags or logs.
            prior: First guesses and limits.
            advance: Called now and then, to show progress.
            logs: How to read the logs.
        """
        recordings = [each for path in inputs for each in read_runs(path, rig, logs)]
        for recording in recordings:
            refuse_cut_short(recording)
        runs = [self.run(recording, prior) for recording in recordings]
        if len({run.name for run in runs}) < len(runs):
            pairs = zip(runs, recordings, strict=True)
            runs = [replace(run, name=str(recording.path)) for run, recording in pairs]
        runs = with_skips(runs, logs.skip if logs else ())
        fitted, held_out = split(runs, self.predicted(runs, prior))
        fit = self.fit_runs(fitted, prior, advance)
        fit.warnings += [warning for recording in recordings for warning in recording.warnings]
        for index, rows in enumerate(fit.touched):
            held_out[index] = replace(held_out[index], hidden=held_out[index].hidden | rows)
        tolerances = self.tolerances_for(runs, fit.applied_to(prior))
        fit.check(prior, lambda p: self.replayed(held_out, p, tolerances), held_out, self.feedback)
        if self.overview:
            fit.figures += self.overview(self, held_out, fit.applied_to(prior))
        # A custom `fit_runs` tries no mistakes.
        if fit.faults and not (fit.touched or self.feedback) and all(run.commands for run in runs):
            free = [name for name in fit.estimates if name in prior.varying]
            stage = replace(self, free=free).stage(runs, prior)
            found, _ = self._procedure(stage, runs, prior, lambda **_: advance()).mistakes(runs)
            fit.mistake = described(found, runs[0].rig) if found else None
        return fit

    def fit_runs(self, runs: Sequence[Run], prior: Params, advance: Advance) -> Fit:
        """Fit these runs. Their `hidden` readings must not be used; a `Stage` leaves them out."""
        if undriven := [run.name for run in runs if run.commands is None]:
            raise UserError(f"{undriven[0]} holds no commands, so there is nothing to replay")
        runs = self.with_starts(runs, prior)
        stage = self.stage(runs, prior)
        if self.feedback:
            stage = replace(stage, feedback=True, seconds=FEEDBACK_SECONDS)
            fit = Fit(stage.fit(runs, prior, advance))
        else:
            fit = self._procedure(stage, runs, prior, advance).fit(runs)
        fit.estimates |= self.timing(runs)
        return fit

    def stage(self, runs: Sequence[Run], prior: Params) -> Stage:
        """The parameters and signals that `fit_runs` uses."""
        noises = {name: signals.roughness(runs, name) for name in self.predicted(runs, prior)}
        unknowns = {}
        for name in self.free or prior.varying:
            unknown = Unknown.near(prior, name, IDENTIFIED)
            is_known = unknown.is_optional  # but named in `free`, so anything plausible will do
            unknowns[name] = Unknown.of(prior, name, unknown.resolution) if is_known else unknown
        errors = dict.fromkeys(self.robot_sensors(runs, prior), START_ERROR) | noises
        return Stage(
            predicts=_without_differenced_speeds(runs[0].rig, noises),
            starts={name: 3 * error for name, error in errors.items()},
            unknowns=unknowns,
            window=self.window,
            warm_up=self.warm_up,
        )

    def robot_sensors(self, runs: Sequence[Run], params: Params) -> list[str]:
        """The sensors that measure the robot, as opposed to the task's goals or the time."""
        return signals.robot_sensors(runs, params)

    def predicted(self, runs: Sequence[Run], params: Params) -> list[str]:
        """The signals that are fitted and checked: those that any of these runs has."""
        names = self.tolerances or self.robot_sensors(runs, params)
        if not (logged := [name for name in names if any(run.has(name) for run in runs)]):
            raise UserError(f"{runs[0].name} holds none of {', '.join(names)}")
        return logged

    def tolerances_for(self, runs: Sequence[Run], params: Params) -> dict[str, float]:
        """For each predicted signal, the RMS error of a model that is good enough to train on."""
        names = self.predicted(runs, params)
        if self.tolerances:
            return {name: self.tolerances[name] for name in names}
        noises = {name: signals.roughness(runs, name) for name in names}
        driven = [run for run in runs if run.commands is not None]
        propagated = propagated_noise(driven, params, noises, self.window, self.warm_up)
        return {
            name: OF_MOTION * signals.motion(runs, name, self.window)
            + OF_NOISE * noise
            + OF_PROPAGATED_NOISE * propagated[name]
            for name, noise in noises.items()
        }

    def channels(self, recording: Recording, params: Params) -> dict[str, Channel]:
        """Each measured signal beside an open-loop replay of the recording's commands."""
        runs = [self.run(recording, params)]
        if runs[0].commands is None and not runs[0].forcing:
            raise UserError(f"{recording.path} holds no commands, so there is nothing to replay")
        return self.replayed(runs, params, self.tolerances_for(runs, params))

    def replayed(
        self, runs: Sequence[Run], params: Params, tolerances: Mapping[str, float]
    ) -> dict[str, Channel]:
        """As `channels`, for several runs. Runs without commands are used only if all lack them."""
        driven = [run for run in runs if run.commands is not None]
        runs = self.with_starts(driven, params) if driven else runs
        window = self.replayed_window()
        return open_loop_channels(runs, params, tolerances, window, self.warm_up, self.regime)

    def readings_in(self, run: Run, span: Span, params: Params) -> Signals:
        """For `predict`: what the robot's sensors would read, open loop over a span."""
        replay = Replay(params, [(run, span)], warm_up=self.warm_up)
        sensors = {name: run.rig.sensors[name] for name in self.robot_sensors([run], params)}
        return {name: each[0, 0] for name, each in replay.simulate(sensors, strict=False).items()}

    def overview_of(self, recording: Recording, params: Params) -> list[Figure]:
        """The `overview` of one recording, if the rig has one."""
        return self.overview(self, [self.run(recording, params)], params) if self.overview else []

    def replayed_window(self) -> float:
        """Seconds of open loop in the windows that are checked, as opposed to fitted."""
        return self.window

    def with_starts(self, runs: Sequence[Run], params: Params) -> Sequence[Run]:
        """The runs with an estimate of each unlogged reading that a replay must start from."""
        if all(run.has(name) or name in run.assumed for run in runs for name in run.rig.sensors):
            return runs
        return signals.with_estimates(runs, self.stage(runs, params), params)

    def timing(self, runs: Sequence[Run]) -> dict[str, Estimate]:
        """Missed and late ticks, under the names that the rig's `Timing` gives them."""
        timing, found = runs[0].rig.timing, {}
        missed, late = [], []
        for run in runs:
            share, lateness = run.tick_timing()
            count = len(run.seconds)
            missed.append(Estimate.within(share, 0.005 + 2 * np.sqrt(share / count), run.name))
            late.append(Estimate.within(lateness, 2 * lateness / np.sqrt(count), run.name))
        for name, estimates in (timing.missed_ticks, missed), (timing.tick_lateness, late):
            if isinstance(name, str):
                found[name] = pooled(estimates)
        return found

    def regime(self, run: Run) -> Array:
        """An index into `regimes` for each reading."""
        return np.zeros(len(run.seconds), int)

    def observed(self, recording: Recording, params: Params) -> dict[str, Estimate]:
        """The parameters that a run shows directly. Each `source` completes "It was …"."""
        found = self.timing([self.run(recording, params)])
        source = "measured from the readings' times"
        return {name: replace(each, source=source) for name, each in found.items()}

    def probes(
        self, recording: Recording, params: Params, tolerances: Mapping[str, float]
    ) -> list[tuple[Run, Stage]]:
        """The fits in which `compare` looks for a cause, given the `tolerances` of its channels.

        An unknown is blamed only if it lies outside its range by more than its resolution. If it is
        not a parameter, its range is just its guess.
        """
        run = self.run(recording, params)
        read = {name: each for name, each in tolerances.items() if name in run.rig.sensors}
        if run.commands is None or not read:
            return []
        predicts, unknowns = _without_differenced_speeds(run.rig, read), self.suspects(params)
        stage = replace(self.stage([run], params), predicts=predicts, unknowns=unknowns)
        return [(run, stage)]

    def suspects(self, params: Params) -> dict[str, float]:
        """The parameters that may be at fault, each with its resolution."""
        is_few = len(params.parameters) <= MOST_SUSPECTS
        return {
            name: max(np.ptp(entry.range) / 8, 0.05 * abs(entry.value))
            or np.ptp(params.plausible(name)) / 50
            for name, entry in params.parameters.items()
            if np.ptp(params.plausible(name)) and (is_few or name in (self.free or params.varying))
        }

    def covered_by(self, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        """For `compare`: what training on these ranges covers, if one adds to another."""
        return ranges

    def explain_outliers(
        self, probe: Probe, spans: Sequence[Span], values: Mapping[str, float]
    ) -> tuple[str, str, str] | None:
        """For `compare`: a fault of this rig that shows as sudden errors, and is no parameter.

        Args:
            probe: The fit in which the errors show.
            spans: The few windows whose errors stand out most, in order of time.
            values: The values of the probe's unknowns that fit best.

        Returns:
            The cause's name in causes.yaml, a statement and the evidence; or None.
        """
        return None

    def remarks(self, recording: Recording) -> tuple[dict[str, object], list[str]]:
        """What else `compare` should say of a run: keys for its JSON, and sentences."""
        return {}, []

    def as_recorded(
        self, recording: Recording, params: Params, course: str | None
    ) -> tuple[Params, Scenario, float | None]:
        """For `validate`: params and a scenario that match the run, and its score if known."""
        run = self.run(recording, params)
        goals = {name: run[name] for name in run.rig.goals if run.has(name)}
        goals = {name: each for name, each in goals.items() if np.isfinite(each).all()}
        like = RealRun(sample_at(run.signals), run.ticks, run.seconds, goals)
        # A run that ends at its goal, or fails on the way, was not given only that long.
        seconds = min(
            recording.rig.seconds if recording.rig.completed else run.seconds[-1], LONGEST_TRIAL
        )
        scenario = Scenario(course=course or recording.course, seconds=seconds, like=like)
        params = params.fixing(**run.known)
        if (score := self.real_score(run)) is None:
            score = score_from_readings(recording, run, params, scenario)
        return params, scenario, score

    def real_score(self, run: Run) -> float | None:
        """The main score of a real run. With None, a score `from_readings` or the user gives it."""
        return None

    def validation_channels(self, recording: Recording, params: Params) -> dict[str, Channel]:
        """Measured signals that `validate` also checks, beside the score that the user reports."""
        return {}

    def motion(self, recording: Recording, params: Params, start: Signals) -> Signals:
        """`time` and the simulator's state, reconstructed from a real rig's readings."""
        run = self.run(recording, params)
        physics = open_loop(run.rig, params.nominal(min(len(run.seconds), MOST_POSES)))
        world, states = physics.world, []
        for first in range(0, len(run.seconds), world.count):
            readings = select(run.signals, slice(first, first + world.count))
            rows = np.arange(len(readings[BOARD_TIME]))
            run.rig.place(world, rows, readings)
            physics.placed(rows)
            states.append(select(run.rig.true_state(world), rows))
        joined = {name: np.concatenate([each[name] for each in states]) for name in start}
        return {"time": run.seconds, **joined}

    def outcome_figures(
        self, recording: Recording, params: Params, traces: Sequence[Signals], course: str | None
    ) -> list[Figure]:
        """The real run beside a simulated one."""
        start = select({name: v for name, v in traces[0].items() if name != "time"}, slice(1))
        real = self.motion(recording, params, start)
        shown = {
            "the real run": select(real, real["time"] <= LONGEST_TRIAL),
            "simulated": traces[0],
        }
        figures = {who: recording.rig.figures([trace], course)[0] for who, trace in shown.items()}
        return [replace(each, title=f"{each.title}: {who}") for who, each in figures.items()]

    def _procedure(
        self, stage: Stage, runs: Sequence[Run], prior: Params, advance: Advance
    ) -> Procedure:
        return Procedure(stage, prior, self.tolerances_for(runs, prior), Hints(), advance)


def fitting_of(rig: RobotSpec) -> Fitting:
    return rig.feature(Fitting) or Fitting()


def read_for_fit(path: Path, rig: Rig, logs: LogOptions | None = None) -> Recording:
    """Read a bag or a log, and refuse an experiment that did not finish.

    Args:
        path: The bag or log. Of a dataset, the longest episode is read.
        rig: The rig that made it.
        logs: How to read a log.
    """
    recording = read_bag_or_log(path, rig, logs)
    refuse_cut_short(recording)
    return recording


def _without_differenced_speeds(rig: RobotSpec, errors: Mapping[str, float]) -> dict[str, float]:
    """A speed that is the difference of two positions would count their errors twice."""
    sensors = {name: rig.sensors[name] for name in errors}
    read_plainly = {sensor.source for sensor in sensors.values() if not sensor.over}
    return {n: errors[n] for n, s in sensors.items() if not (s.over and s.source in read_plainly)}
