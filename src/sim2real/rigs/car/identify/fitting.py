"""Fits the car's simulator to tables of measurements and to bags."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real import (
    Channel,
    Estimate,
    Figure,
    Fit,
    Fitting,
    Line,
    LogOptions,
    Params,
    Recording,
    Rig,
    Run,
    Scenario,
    Signals,
    Stage,
    Unknown,
    open_loop_channels,
    pooled,
    read_for_fit,
    split,
)
from sim2real.rigs.car.hardware import REFERENCE_VOLTS
from sim2real.rigs.car.identify import comparison, diagnosis, replay
from sim2real.rigs.car.identify.drivetrain import fit_drivetrain, row_channels, split_rows
from sim2real.rigs.car.identify.experiments import EXPERIMENTS
from sim2real.rigs.car.identify.experiments.link import measure_link
from sim2real.rigs.car.identify.gyro import heading_of
from sim2real.rigs.car.identify.logs import is_measurements, read_measurements
from sim2real.rigs.car.identify.replay import POSE, WARM_UP, run_of

UNDECIDED = (None, "duration", "interrupted", "stopped")  # endings that say nothing of the car
# How the car turns, from its heading in ordinary runs, as a video or the gyro saw it.
STEERING = Stage(
    predicts={"heading": 0.003},
    starts={"heading": 0.1},
    unknowns={"speed_difference": 0.08, "spin_ratio": 0.1, "delay": 0.04},
    window=1.2,
    warm_up=WARM_UP,
    sensors=POSE,
)


class CarFitting(Fitting):
    channels = staticmethod(comparison.channels)
    validation_channels = staticmethod(comparison.validation_channels)
    observed = staticmethod(diagnosis.observed)
    probes = staticmethod(diagnosis.probes)
    remarks = staticmethod(diagnosis.remarks)
    readings_in = staticmethod(replay.ir_along_a_straight_tape)

    def run(self, recording: Recording, params: Params) -> Run:
        return run_of(recording)

    def fit(
        self,
        rig: Rig,
        inputs: Sequence[Path],
        prior: Params,
        advance: Callable[[], None],
        logs: LogOptions | None = None,
    ) -> Fit:
        motions, steered, warnings = {}, [], []
        direct: dict[str, list[Estimate]] = defaultdict(list)
        timed: list[Estimate] = []  # the delays that the gyro saw
        for path in inputs:
            if is_measurements(path):
                rows = read_measurements(path)
                motions[path] = np.column_stack([rows, np.full(len(rows), np.nan)])  # no volts
                continue
            recording = read_for_fit(path, rig, logs)
            estimates, doubts = measure_link(recording)
            warnings += [*recording.warnings, *doubts]
            if (name := recording.details("experiment").get("name")) in EXPERIMENTS:
                experiment = EXPERIMENTS[name](rig, prior)
                estimates |= (own := experiment.estimates(recording))
                timed += [own["delay"]] if "delay" in own else []
                if measured := experiment.motions(recording):
                    motions[path] = np.array(measured)
            elif (replay.is_driven(run := run_of(recording)) & np.isfinite(run["heading"])).any():
                steered.append(run)
            else:
                warnings.append(
                    f"{path} only measures the link: it has no heading of a driven car, from a "
                    f"gyro or `sim2real track`, and is not an experiment, or {rig.topics.status} "
                    "was not recorded with it"
                )
            for name, estimate in estimates.items():
                direct[name].append(estimate)

        rows, unseen_rows = split_rows(np.vstack([np.empty((0, 5)), *motions.values()]))
        source = ", ".join(path.name for path in motions)
        fit = fit_drivetrain(rig, rows, prior, source, advance) if motions else Fit()
        fit.estimates |= {name: _pooled(each) for name, each in direct.items()}
        steered, unseen = split(steered, ["heading"]) if steered else ([], [])
        stage = STEERING
        if self.feedback and not motions:  # so the policies' runs are all that shows the speed
            drive = {name: Unknown.near(prior, name) for name in ("no_load_speed", "stiction")}
            stage = replace(stage, unknowns={**stage.unknowns, **drive})
        for name, estimate in stage.fit(steered, fit.applied_to(prior), advance).items():
            if estimate.identified or name not in fit.estimates:
                fit.estimates[name] = estimate
        if timed:
            fit.estimates["delay"] = _finest_delay(timed, direct["delay"])
        fit.warnings += warnings

        def predict(params: Params) -> dict[str, Channel]:
            tolerances = {"heading": comparison.HEADING_TOLERANCE}
            turning = open_loop_channels(unseen, params, tolerances, 1.2, WARM_UP, sensors=POSE)
            return row_channels(rig, unseen_rows, params) | turning

        fit.check(prior, predict, unseen)
        return fit

    def with_starts(self, runs: Sequence[Run], params: Params) -> Sequence[Run]:
        return runs

    def as_recorded(
        self, recording: Recording, params: Params, course: str | None
    ) -> tuple[Params, Scenario, float | None]:
        """A real car knows neither its course nor how it did: the line also ends at the finish."""
        known = run_of(recording).known or {"battery": REFERENCE_VOLTS, "battery_sag": 0}
        simulated = recording.details("simulating")
        outcome = recording.details("finished").get("outcome") if simulated else None
        completed = None if outcome in UNDECIDED else float(outcome == "completed")
        return params.fixing(**known), Scenario(course=course or simulated.get("course")), completed

    def motion(self, recording: Recording, params: Params, start: Signals) -> Signals:
        """By dead reckoning, which drifts from the real path: far less with a gyro to steer it."""
        run = run_of(recording)
        by_gyro = heading_of(run.seconds, run["yaw_rate"])
        place, heading = replay.dead_reckoning(run, params, by_gyro)
        place = start["x"] + 1j * start["y"] + place * np.exp(1j * start["yaw"])
        yaw = start["yaw"] + heading
        return {"time": run.seconds, "x": place.real, "y": place.imag, "yaw": yaw}

    def outcome_figures(
        self, recording: Recording, params: Params, traces: Sequence[Signals], course: str | None
    ) -> list[Figure]:
        line = Line("", *replay.steering_error(recording))
        real = Figure("The real car, left of the tape", "s", "", [line])
        return [real, *recording.rig.figures(traces, course)]


FITTING = CarFitting(
    regimes={"straight": "wall", "one side stopped": "circle", "spinning": "turn"},
)


def _pooled(estimates: list[Estimate]) -> Estimate:
    """Pools the estimates that are identified, or all of them if none is."""
    sure = [each for each in estimates if each.identified]
    return replace(pooled(sure or estimates), identified=bool(sure))


def _finest_delay(timed: list[Estimate], every: list[Estimate]) -> Estimate:
    """Telemetry shows a delay only to the tick, so it counts only where it contradicts the gyro."""
    gyro = pooled(timed)
    return pooled([*timed, *(e for e in every if e.low > gyro.high or e.high < gyro.low)])
