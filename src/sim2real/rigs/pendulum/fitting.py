"""Fits the arm to its commands, and the pendulum to the arm's logged path.

Done apart, what the arm's model misses cannot leak into the pendulum's parameters.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real import (
    Array,
    Estimate,
    Fit,
    Fitting,
    Params,
    Probe,
    Recording,
    Run,
    Stage,
    Unknown,
    pooled,
)
from sim2real.rigs.pendulum.hardware import from_upright, small_swing_period
from sim2real.rigs.pendulum.slips import Span, arm_path, lost_steps
from sim2real.rigs.pendulum.task import is_balanced

Advance = Callable[[], None]
MOST_GROWTH = 2.5  # e-foldings of an error within one window, near upright
LEAST_ERROR = 0.001  # rad
# The likely errors of the readings that a window starts from, in rad and rad/s.
ARM_START, SWING_START = {"arm": 0.01, "arm_speed": 0.4}, {"pendulum": 0.01, "pendulum_speed": 0.4}
MERGED_INTO_DELAY = ("staleness", "tick_delay", "lag")  # readings cannot tell these from `delay`
SERVO_TRAIL = 0.0005  # s by which an arm may trail its steps, which a fit of those takes for delay
FRICTIONS, TILTS = ("viscous_friction", "coulomb_friction"), ("tilt_x", "tilt_y")
# A closed-loop fit leaves the rest alone, such as the zero, which is new in every run.
MATCHED = ("com", *FRICTIONS, "tilt_x", "arm_gain", "reversal_kick", "delay", "vibration")
CAP_BAND = 0.8  # rad/s: the noise in the speed of an arm that runs at its cap
FIRM_PUSH, MOST_LATE_TICKS = 30.0, 6  # rad/s², and ticks
USUAL_STEPS = (800, 1600, 3200, 6400)
NEAR = np.radians(30)  # of hanging or of upright
TOLERANCES = {"arm": 0.05, "pendulum": 0.08, "arm_speed": 0.7, "pendulum_speed": 1.2}
# What `compare` suspects: bounds, and how far outside its range a parameter must be to be a fault.
ARM_SUSPECTS: dict[str, tuple[float, float, float]] = {
    "delay": (0, 0.18, 0.003),
    "lag": (0, 0.1, 0.003),
    "arm_gain": (0.1, 3, 0.05),
    "accel_limit": (10, 190, 12),
    "reversal_kick": (0, 3, 0.25),
    "motor_lag": (0, 0.2, 0.006),
    "paced": (0, 1, 1),  # whether commands wait for the next reading, which is never a fault
}
SWING_SUSPECTS: dict[str, tuple[float, float, float]] = {
    "angle_bias": (-1, 1, 0.008),
    "friction_scale": (0, 80, 0.5),
    "viscous_friction": (0, 1e-3, 3e-6),
    "coulomb_friction": (0, 3e-3, 8e-6),
    "com": (0.025, 0.4, 0.002),
    "arm_length": (-0.4, 0.4, 0.004),
    "encoder_lag": (0, 0.04, 0.002),
}


class PendulumFitting(Fitting):
    def run(self, recording: Recording, params: Params) -> Run:
        run = Run.of(recording)
        unreached = max(params["speed_cap"], np.abs(run["arm_speed"]).max() - CAP_BAND / 2)
        steps = steps_per_turn(run) or params["steps_per_turn"]
        known = {"speed_cap": speed_cap(run) or unreached, "steps_per_turn": steps}
        return replace(run, known=known, forcing=arm_path if run.commands is None else None)

    def fit_runs(self, runs: Sequence[Run], prior: Params, advance: Advance) -> Fit:
        fit = Fit(fit_swing(runs, prior, advance))
        if (length := fit.estimates["arm_length"]).value <= 0:
            unusable = replace(length, identified=False, together=False, at_bound=False)
            fit.estimates["arm_length"] = unusable
            if length.identified:
                fit.faults += ["the pendulum swings against the arm: one angle's sign is reversed"]
        if any(fit.estimates[name].is_written for name in FRICTIONS):  # they describe this build
            fit.estimates["friction_scale"] = Estimate(1.0, 1.0, 1.0, "counted in the frictions")
        if driven := [run for run in runs if run.commands is not None]:
            fit.estimates |= fit_arm(driven, prior, advance) | self.timing(driven)
        readers = {"speed_cap": (speed_cap, 0.1), "steps_per_turn": (steps_per_turn, 0)}
        for name, (read, error) in readers.items():
            shown = [Estimate.within(v, error, run.name) for run in driven if (v := read(run))]
            fit.estimates |= {name: pooled(shown)} if shown else {}
        fit.findings["period"] = small_swing_period(fit.applied_to(prior))
        return fit

    def regime(self, run: Run) -> Array:
        lean = np.abs(from_upright(run["pendulum"]))
        return np.select([lean > np.pi - NEAR, lean > NEAR], [0, 1], 2)

    def observed(self, recording: Recording, params: Params) -> dict[str, Estimate]:
        if (run := self.run(recording, params)).commands is None:
            return {}
        found = super().observed(recording, params)
        if cap := speed_cap(run):
            source = "read off the arm at full speed"
            found["speed_cap"] = Estimate.within(cap, CAP_BAND / 2, source)
        return found

    def probes(
        self, recording: Recording, params: Params, tolerances: Mapping[str, float]
    ) -> list[tuple[Run, Stage]]:
        values = {name: entry.value for name, entry in params.parameters.items()}

        def stage(starts: dict[str, float], suspects: dict[str, Any], **more: Any) -> Stage:
            joint = next(iter(starts))
            unknowns = {n: Unknown(values.get(n, 0), *each) for n, each in suspects.items()}
            return Stage({joint: TOLERANCES[joint]}, starts, unknowns, **more)

        tilts = dict.fromkeys(TILTS, (-0.3, 0.3, params.highest["base_tilt"] + 0.008))
        swing = stage(SWING_START, SWING_SUSPECTS | tilts, window=windows_up_to(0.3, params))
        arm = stage(ARM_START, ARM_SUSPECTS, window=0.2, warm_up=0.2, parts_only=True)
        run = self.run(recording, params)
        of_swing = replace(run, forcing=arm_path), swing
        return [of_swing] if run.commands is None else [(run, arm), of_swing]

    def covered_by(self, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        (low, high), any_way = ranges["tilt_x"], ranges["base_tilt"][1]
        return ranges | {"tilt_x": (low - any_way, high + any_way)}

    def explain_outliers(
        self, probe: Probe, spans: Sequence[Span], values: Mapping[str, float]
    ) -> tuple[str, str, str] | None:
        return lost_steps(probe, spans, values) if probe.run.forcing else None

    def real_score(self, run: Run) -> float:
        return float(is_balanced(run["pendulum"], run["pendulum_speed"]).mean())


FITTING = PendulumFitting(
    tolerances=TOLERANCES,
    free=MATCHED,
    regimes={"hanging": "delay", "swinging": "swing", "upright": "delay"},
)


def windows_up_to(seconds: float, params: Params) -> Callable[[Run], Array]:
    def lengths(run: Run) -> Array:
        upness = np.sqrt(np.maximum(-np.cos(run["pendulum"]), 0))
        growth = upness * math.tau / small_swing_period(params)  # 1/s, of an error
        return MOST_GROWTH / np.maximum(growth, MOST_GROWTH / seconds)

    return lengths


def fit_swing(runs: Sequence[Run], prior: Params, advance: Advance) -> dict[str, Estimate]:
    """Short windows find the lag and the period, and long ones the friction."""
    runs = [replace(run, forcing=arm_path) for run in runs]
    prior, longest_arm = (
        prior.fixing(friction_scale=1, base_tilt=0),
        prior.plausible("arm_length")[1],
    )
    unknowns = {
        "com": Unknown.of(prior, "com", 0.004),
        "arm_length": Unknown(prior["arm_length"], -longest_arm, longest_arm, 0.008),
        "viscous_friction": Unknown.of(prior, "viscous_friction", 1.5e-5),
        "coulomb_friction": Unknown.of(prior, "coulomb_friction", 4e-5),
        **dict.fromkeys(TILTS, Unknown(0, -0.08, 0.08, 0.025)),
    }

    short = Stage(
        predicts={"pendulum": LEAST_ERROR},
        starts=SWING_START,
        unknowns=unknowns | {"encoder_lag": 0.003},
        window=windows_up_to(0.25, prior),
        per_run={"angle_bias": Unknown(0, -0.3, 0.3, 0.02)},
    )
    found = short.fit(runs, prior, advance)
    if found["encoder_lag"].identified:
        prior = prior.fixing(encoder_lag=found["encoder_lag"].value)
    unknowns = {name: replace(each, guess=found[name].value) for name, each in unknowns.items()}
    long = replace(short, unknowns=unknowns, window=windows_up_to(1.0, prior))
    found |= long.fit(runs, prior, advance)
    # The lag shows only in how the arm moves the pendulum, and a friction only against its inertia.
    unknowable = [] if found["arm_length"].identified else ["encoder_lag"]
    com = found["com"]
    if not com.identified and com.low <= prior["com"] <= com.high:  # or its guess is refuted
        unknowable += ["com", "arm_length", *FRICTIONS]
    found |= {name: replace(found[name], identified=False, together=False) for name in unknowable}
    del found["tilt_y"]  # the encoder is zeroed while hanging, which cancels it near the centre
    tilt = found["tilt_x"]
    slopes = tilt.identified and not tilt.low <= 0 <= tilt.high
    return found | {"tilt_x": replace(tilt, identified=slopes, together=False)}


def fit_arm(runs: Sequence[Run], prior: Params, advance: Advance) -> dict[str, Estimate]:
    stage = Stage(
        predicts={"arm": LEAST_ERROR},
        starts=ARM_START,
        unknowns={
            "delay": Unknown.of(prior, "delay", 0.006, guess=0.02),
            "arm_gain": Unknown.of(prior, "arm_gain", 0.1, guess=1.0),
            "reversal_kick": Unknown.of(prior, "reversal_kick", 0.4, guess=0.2),
            "motor_lag": 0.006,
        },
        window=0.2,
        overlaps=3,
        parts_only=True,
        jitter="delay_jitter",
    )
    # A cap that the arm never met must not hold back a trial with a higher gain.
    runs = [replace(run, known={"speed_cap": speed_cap(run) or math.inf}) for run in runs]
    found = stage.fit(runs, prior.fixing(**dict.fromkeys(MERGED_INTO_DELAY, 0.0)), advance)
    if not found["delay"].identified:
        return {name: estimate for name, estimate in found.items() if name != "delay_jitter"}
    found["delay"] = replace(found["delay"], low=max(found["delay"].low - SERVO_TRAIL, 0))
    return found | dict.fromkeys(MERGED_INTO_DELAY, Estimate(0.0, 0.0, 0.0, "counted in delay"))


def speed_cap(run: Run) -> float | None:
    """The speed at which the arm stayed while told to go faster; None if it never did."""
    if run.commands is None:
        return None
    speed = np.abs(run["arm_speed"])
    # Each command is moved to the tick in which it took effect.
    late = [np.roll(run.commands["acceleration"], ticks) for ticks in range(MOST_LATE_TICKS)]
    acting = max(late, key=lambda commands: commands[:-1] @ np.diff(run["arm_speed"]))
    pushed = acting * np.sign(run["arm_speed"]) > FIRM_PUSH
    held = pushed & (speed > speed.max() - CAP_BAND)
    capped = np.flatnonzero(held[:-2] & held[1:-1] & held[2:]) + 1
    if len(capped) < 3 or speed.max() < 2 * CAP_BAND:
        return None
    travel, seconds = np.abs(np.diff(run["arm"]))[capped], np.diff(run.seconds)[capped]
    return round(float(travel.sum() / seconds.sum()), 2)


def steps_per_turn(run: Run) -> int | None:
    moves = np.diff(run["arm"]) / math.tau
    whole = [n for n in USUAL_STEPS if np.abs(moves * n - np.round(moves * n)).max() < 0.01]
    return whole[0] if whole and moves.any() else None
