"""The `Fitting` of a wheeled robot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Recording
from sim2real.data.logs.options import LogOptions
from sim2real.identify import signals
from sim2real.identify.commands import LATE
from sim2real.identify.fit import Estimate, Fit, pooled
from sim2real.identify.fitting import Fitting
from sim2real.identify.hints import Hints, Options
from sim2real.identify.problem import Advance
from sim2real.identify.procedure import Procedure
from sim2real.identify.run import Run, Span, true_spans
from sim2real.identify.solver import Solver
from sim2real.identify.stage import Stage, source_of
from sim2real.rig.declaration import Rig
from sim2real.robots.wheeled.identify import lateness, table, unknowns
from sim2real.robots.wheeled.identify.carrying import carried
from sim2real.robots.wheeled.identify.observer import with_observations
from sim2real.robots.wheeled.identify.wiring import miswiring
from sim2real.robots.wheeled.kinds import READINGS, Kind, motors_of, noise_of

MOST_SECONDS = 240.0  # of the logs that are fitted
NOISE_DOUBT = 0.3  # of a measured noise
SCALE_RANGE = 0.02  # the fraction by which training varies a size that the fit is relative to
# What a poor first guess gets most wrong. These are searched for first.
SEARCHED = (
    *("top_speed", "stall_force", "dead_zone", "delay", "tracker.yaw", "tracker.x"),
    *("steering_limit", "track", "track_factor", "wheel_radius"),
)


@dataclass(frozen=True, kw_only=True)
class WheeledFitting(Fitting):
    """Fits logs that hold any mix of a pose, encoders and a gyro, and tables of steady motions.

    Attributes:
        kind: `differential`, `skid` or `ackermann`.
    """

    kind: Kind
    window: float = 1.0

    def run(self, recording: Recording, params: Params) -> Run:
        run = signals.without_repeats(Run.of(recording), params)
        if run.commands is None:
            return run
        run = with_observations(run, params)
        rows = carried(run, params)
        return replace(run, skipped=rows, hidden=rows)

    def fit(
        self,
        rig: Rig,
        inputs: Sequence[Path],
        prior: Params,
        advance: Advance,
        logs: LogOptions | None = None,
    ) -> Fit:
        """Tables of steady motions are fitted first, and give the logs their first guesses."""
        tables = [path for path in inputs if table.is_steady_table(path, rig, logs or LogOptions())]
        if not tables:
            return super().fit(rig, inputs, prior, advance, logs)
        steady = table.fit_tables(rig, tables, prior, advance)
        if not (rest := [path for path in inputs if path not in tables]):
            return steady
        fit = super().fit(rig, rest, steady.applied_to(prior), advance, logs)
        fit.estimates = steady.estimates | fit.estimates
        fit.warnings += steady.faults  # the logs decide whether the fit is good
        return fit

    def fit_runs(self, runs: Sequence[Run], prior: Params, advance: Advance) -> Fit:
        if undriven := [run.name for run in runs if run.commands is None]:
            raise UserError(f"{undriven[0]} holds no commands, so there is nothing to replay")
        if not any(_motor_commands(run, self.kind).any() for run in runs):
            raise UserError("the motors are never driven in these logs, so there is nothing to fit")
        if mistake := miswiring(runs):
            untouched = [np.zeros(len(run.seconds), bool) for run in runs]
            return Fit(mistake=mistake, touched=untouched)
        readings, measured = self.predicted(runs, prior), self._sampling(runs, prior)
        spells = _spells(runs, [carried(run, prior) for run in runs])
        prior = Fit(measured).applied_to(prior)
        runs = [with_observations(run, prior) for run in runs]
        fit = self._procedure(self.stage(runs, prior), runs, prior, advance).fit(runs)
        fit.estimates = _causal(fit.estimates, unknowns.sensors_in(readings), prior) | measured
        for name in unknowns.scales(self.kind, readings):
            fit.estimates |= _held(name, prior)
        fitted = fit.applied_to(prior)
        if wander := lateness.wander(self.with_starts(runs, fitted), fitted, self.window):
            fit.estimates["commands_wander"] = _fixed(wander, source_of(runs))
        reverses = any((_motor_commands(run, self.kind) < 0).any() for run in runs)
        blind_spots = unknowns.blind_spots(self.kind, readings, fit.applied_to(prior), reverses)
        fit.findings |= {"cannot_tell": " ".join(blind_spots), "carried": spells}
        if spells:
            fit.warnings.append(
                f"the robot seems to have been carried, pushed or lifted in {', '.join(spells)}. "
                "Those times were left out"
            )
        return fit

    def stage(self, runs: Sequence[Run], prior: Params) -> Stage:
        readings = self.predicted(runs, prior)
        free = unknowns.unknowns(self.kind, readings, prior)
        return Stage(
            predicts={name: signals.roughness(runs, name) for name in readings},
            starts={LATE: lateness.FITTED_WANDER},  # the observer finds the rest
            unknowns={name: each for name, each in free.items() if name in (self.free or free)},
            window=self.window,
            overlaps=2,
            warm_up=self.warm_up,
            seconds=MOST_SECONDS,
        )

    def readings_in(self, run: Run, span: Span, params: Params) -> Signals:
        late = np.full(len(run.seconds), lateness.before(run, span[0], params))
        return super().readings_in(replace(run, signals=run.signals | {LATE: late}), span, params)

    def robot_sensors(self, runs: Sequence[Run], params: Params) -> list[str]:
        return list(READINGS)

    def with_starts(self, runs: Sequence[Run], params: Params) -> Sequence[Run]:
        return [with_observations(run, params) for run in runs]

    def timing(self, runs: Sequence[Run]) -> dict[str, Estimate]:
        """A log's rows are its sensors' samples, and say nothing of the controller's ticks."""
        return {}

    def _sampling(self, runs: Sequence[Run], prior: Params) -> dict[str, Estimate]:
        """Each sensor's noise while the robot is driven, and the time between its samples."""
        found: dict[str, list[Estimate]] = defaultdict(list)
        for run in runs:
            is_driven = _motor_commands(run, self.kind).any(axis=0) & np.logical_not(run.hidden)
            for name, (_, sensor) in READINGS.items():
                driven = np.where(is_driven, run[name], np.nan)
                if len(times := run.seconds[np.isfinite(driven)]) < signals.FEWEST_READINGS:
                    continue
                noise = signals.noise([replace(run, signals={name: driven})], name)
                period = float(np.median(np.diff(times)))
                found[noise_of(name)].append(Estimate.within(noise, NOISE_DOUBT * noise, run.name))
                found[f"{sensor}.period"].append(Estimate.within(period, 0, run.name))
        source = "measured from the samples"
        return {name: replace(pooled(each), source=source) for name, each in found.items()}

    def _procedure(
        self, stage: Stage, runs: Sequence[Run], prior: Params, advance: Advance
    ) -> Procedure:
        return Procedure(stage, prior, self.tolerances_for(runs, prior), _Hints(prior), advance)


class _Hints(Hints):
    def __init__(self, prior: Params) -> None:
        self._mass = prior["mass"]

    def first_guess(self, solver: Solver, names: Sequence[str]) -> None:
        super().first_guess(solver, [name for name in names if name in SEARCHED])

    def far_values(self, solver: Solver, names: Sequence[str]) -> Options:
        return super().far_values(solver, [name for name in names if name in SEARCHED])

    def limits(self, runs: Sequence[Run], values: Mapping[str, float]) -> dict[str, Array]:
        return {"force_limit": self._mass * np.geomspace(0.3, 10, 7)}  # those are m/s²

    def thresholds(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in ("force_limit", "stiction")]


def _motor_commands(run: Run, kind: Kind) -> Array:
    assert run.commands is not None
    return np.nan_to_num([run.commands[name] for name in motors_of(kind)])


def _causal(
    estimates: Mapping[str, Estimate], sensors: Sequence[str], prior: Params
) -> dict[str, Estimate]:
    """The same motion, with no lag or delay below 0.

    Time is moved to that of the earliest sensor. If the robot then still answers before it is told,
    the commands were logged late, which a replay allows for and training does not. The true delay
    is then unknown, and keeps its guess.
    """
    found, lags = dict(estimates), [f"{sensor}.lag" for sensor in sensors]
    source = next(iter(found.values())).source

    def shifted(name: str, seconds: float) -> Estimate:
        each = found.get(name) or _fixed(prior[name], source)
        value, low, high, *draws = np.maximum(
            np.add([each.value, each.low, each.high, *each.draws], seconds), 0
        ).tolist()
        return replace(each, value=value, low=low, high=high, draws=tuple(draws))

    early = max([0, *(-found[name].value for name in lags if name in found)])
    for name in lags:
        found[name] = shifted(name, early)
    if "delay" not in found:  # its owner gave it
        return found
    if (delay := found["delay"].value) >= early:
        return found | {"delay": shifted("delay", -early)}
    late = prior["commands_late"] + prior["delay"] + early - delay
    del found["delay"]
    return found | {"commands_late": _fixed(late, source)}


def _fixed(value: float, source: str) -> Estimate:
    """A value that is written with the rest, though it has no interval."""
    return Estimate(value, value, value, source, identified=False, together=True)


def _held(name: str, prior: Params) -> dict[str, Estimate]:
    """Other values were fitted to make up for this one's error, so training must not vary it."""
    value, (low, high) = prior[name], prior.parameters[name].range
    limits = max(low, (1 - SCALE_RANGE) * value), min(high, (1 + SCALE_RANGE) * value)
    source = prior.parameters[name].source
    return {name: Estimate(value, *limits, source, identified=False, together=True)}


def _spells(runs: Sequence[Run], flags: Sequence[Array]) -> list[str]:
    return [
        f"{run.name} from {run.seconds[start]:.1f} to {run.seconds[end - 1]:.1f} s"
        for run, rows in zip(runs, flags, strict=True)
        for start, end in true_spans(rows)
    ]
