"""Experiments in which the pendulum excites itself."""

import random
from typing import Any

import numpy as np
import scipy

from sim2real import Array, Experiment, Fit, Params, Recording, Rig, Run, Sample, Script, UserError
from sim2real.rigs.pendulum.fitting import FITTING, FRICTIONS, fit_arm, fit_swing, steps_per_turn
from sim2real.rigs.pendulum.hardware import ACCELERATING, GRAVITY, small_swing_period

PLACEMENT = "Centre the arm by hand, let the pendulum hang still, and keep clear of both."
STIFFNESS, DAMPING = 60.0, 12.0  # 1/s² and 1/s, that keep the arm near its centre
PUMP, PUMP_TIME, AMPLITUDE, RING_TIME = 25.0, 4.0, 1.2, 4.0  # rad/s², s, rad and s
# The wiring check is gentle, so that neither much larger steps nor a slow host make it wild.
NUDGE, NUDGE_SPEED, GENTLE = 12.0, 0.8, 0.4  # rad/s², rad/s, and the centring's share of its speed
NUDGE_TIME, WATCH_TIME, LONGEST_GAP = 0.3, 1.5, 0.15  # s
LEAST_ARM, LEAST_SWING = 0.02, 0.005  # rad that count as a move
FADED, MOST_MISFIT, FEWEST_READINGS = 0.08, 0.3, 6  # shares of the swing, and readings within it
TOLERANCE = 0.2  # the share by which the response may differ from what a setting would give
NOT_FREE = (
    "the pendulum did not swing freely: keep clear of it, and repeat the check. If the arm flew "
    "to its stop, first set the driver's jumpers to more microsteps"
)
MEASURE_ARM = "measure from the motor's axis to the pendulum, and set `arm_length` in the params"
VARIANT_STEPS = (1600, 3200, 6400)  # a turn, for which there is a variant of the firmware


class PendulumExperiment(Experiment):
    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        self.settings = self.settings.model_copy(update={"mode": "accel"})


def _push(acceleration: float) -> Sample:
    return {"acceleration": acceleration, "target": 0, "mode": ACCELERATING}


def _centring(state: Sample, speed: float = 1.0) -> float:
    return -(speed**2) * STIFFNESS * state["arm"] - speed * DAMPING * state["arm_speed"]


class Swing(PendulumExperiment):
    placement = f"{PLACEMENT} The arm will rock the pendulum up and let it ring down, three times."

    def script(self) -> Script:
        state = yield _push(0)
        for _ in range(3):
            for _ in self.ticks(PUMP_TIME):
                push = -PUMP if state["pendulum_speed"] >= 0 else PUMP
                state = yield _push(push + _centring(state))
                if abs(state["pendulum"]) > AMPLITUDE:
                    break
            for _ in self.ticks(RING_TIME):
                state = yield _push(_centring(state))

    def analyse(self, recording: Recording) -> dict[str, Any]:
        fit = Fit(fit_swing([FITTING.run(recording, self.params)], self.params, lambda: None))
        if "com" not in fit.identified:
            raise UserError(f"{recording.path}: the pendulum hardly swung; run `sim2real doctor`")
        measured = {"period": small_swing_period(fit.applied_to(self.params))}
        predicted = {"period": small_swing_period(self.params)}
        predicted |= {name: self.params[name] for name in FRICTIONS}
        measured |= {name: fit.estimates[name].value for name in FRICTIONS}
        return {**measured, "predicted": predicted}


class Delay(PendulumExperiment):
    placement = f"{PLACEMENT} The arm will shake for ten seconds."

    def script(self) -> Script:
        rng, state = random.Random(0), (yield _push(0))
        for _ in range(40):
            push = rng.choice([-1, 1]) * rng.uniform(20, 70)
            for sign in 1, -1:
                for _ in self.ticks(rng.uniform(0.06, 0.18)):
                    state = yield _push(sign * push + _centring(state))
        for _ in self.ticks(1):
            state = yield _push(_centring(state))

    def analyse(self, recording: Recording) -> dict[str, Any]:
        run, params = FITTING.run(recording, self.params), self.params
        found = fit_arm([run], params, lambda: None)
        if not found["delay"].identified:
            raise UserError(f"{recording.path}: the arm did not follow; run `sim2real doctor`")
        found = {name: found[name] for name in ("delay", "arm_gain")} | FITTING.timing([run])
        measured = {name: estimate.value for name, estimate in found.items()}
        delay = self.rig.timing.usual_delay(params.nominal(1), 1 / self.settings.rate)[0]
        predicted = {name: params[name] for name in measured} | {"delay": delay + params["lag"]}
        return {**measured, "predicted": predicted}


class PendulumWiringCheck(PendulumExperiment):
    """Pushes one way until the arm is seen to move, so no timing can confuse its sign."""

    placement = f"{PLACEMENT} The arm will turn a few degrees, and back."

    def script(self) -> Script:
        state = yield _push(0)
        end = state["board_time"] + NUDGE_TIME
        while abs(state["arm_speed"]) < NUDGE_SPEED and state["board_time"] < end:
            state = yield _push(NUDGE)
        sign = np.sign(state["arm_speed"])
        while state["board_time"] < end + WATCH_TIME:
            state = yield _push(sign * _centring(state, GENTLE))

    def analyse(self, recording: Recording) -> dict[str, Any]:
        run = Run.of(recording)
        if run.seconds[-1] < WATCH_TIME or np.diff(run.seconds).max() > LONGEST_GAP:
            raise UserError("the wiring check was cut short or has gaps: repeat it")
        arm, swing = (run[name] - run[name][0] for name in ("arm", "pendulum"))
        if np.ptp(arm) < LEAST_ARM:
            raise UserError("the firmware made no steps: repeat the check, then flash it again")
        faults, problems = {}, []
        if arm[np.abs(arm) >= LEAST_ARM / 2][0] < 0:
            faults["negate_state"] = "the firmware reports its state with the other sign"
        response = _response(run.seconds, arm, swing) / self.params["arm_length"]
        if not response:
            problems.append("the pendulum did not swing: check the motor's power and the encoder")
        elif abs(abs(response) - 1) > TOLERANCE:
            problems.append(_size_problem(abs(response), steps_per_turn(run) or VARIANT_STEPS[-1]))
        if response < 0:
            faults["reverse_encoder"] = "the encoder's sign, or the motor's plug, is reversed"
        found = {"faults": faults, "problems": problems, "response": response}
        return {**found, "predicted": {"response": 1}}


def _response(seconds: Array, arm: Array, swing: Array) -> float:
    """How far the hinge moves for each radian that the arm counts (m); 0 if nothing swings.

    With that as r, a pendulum of any length obeys φ̈ = −ω²·(sin φ + r·α̈·cos φ/g) − friction.
    Integrated twice, this is linear in ω² and ω²·r/g, and needs no even ticks.
    """
    if np.ptp(swing) < LEAST_SWING:
        return 0.0
    # While friction holds the pendulum, as it does before and after, the equation does not.
    swinging = np.abs(swing - swing[-1]) > max(LEAST_SWING / 2, FADED * np.ptp(swing))
    moving = slice(np.flatnonzero(arm)[0], np.flatnonzero(swinging)[-1] + 2)
    seconds, angles = seconds[moving], np.column_stack([arm, swing])[moving]
    if len(seconds) < FEWEST_READINGS:
        raise UserError(NOT_FREE)
    paths = scipy.interpolate.CubicSpline(seconds - seconds[0], angles)
    times, step = np.linspace(0, np.ptp(seconds), 2000, retstep=True)
    angle, speed, push = paths(times)[:, 1], paths(times, 1)[:, 1], paths(times, 2)[:, 0]
    causes = np.column_stack([-np.sin(angle), -push * np.cos(angle), -np.sign(speed)])
    start_and_zero = np.vander(times, 3)
    terms = np.column_stack([causes.cumsum(axis=0).cumsum(axis=0) * step**2, start_and_zero])
    weights = np.linalg.lstsq(terms, angle)[0]
    frequency_squared, coupling = weights[:2]
    if frequency_squared <= 0 or np.std(angle - terms @ weights) > MOST_MISFIT * np.std(angle):
        raise UserError(NOT_FREE)
    return float(GRAVITY * coupling / frequency_squared)


def _size_problem(response: float, counted: int) -> str:
    """Microstep settings differ by powers of two."""
    factor = 2.0 ** round(np.log2(response))
    if abs(response / factor - 1) > TOLERANCE:
        return f"the pendulum swings {response:.2g} times as much as it should: {MEASURE_ARM}"
    made = round(counted / factor)
    flash = f", or flash with --variant steps{made}" if made in VARIANT_STEPS else ""
    return (
        f"the arm moves {factor:g} times as far as its step count says: the driver makes {made} "
        f"steps a turn and the firmware counts {counted}. Set the driver's jumpers to {counted}"
        f"{flash}. If the arm is not upstream's, first {MEASURE_ARM}"
    )


EXPERIMENTS = {"swing": Swing, "delay": Delay, "wiring": PendulumWiringCheck}
FIRST_RUN = f"{PLACEMENT} The arm will swing hard, as far as 125° either way."
VARIANTS = {
    f"steps{steps}": f"For a stepper driver whose jumpers give {steps // 200} microsteps"
    for steps in reversed(VARIANT_STEPS)
}
