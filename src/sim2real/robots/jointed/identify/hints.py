"""Knowledge of servos and motors that helps a jointed robot's fit from a poor first guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.hints import Hints, Options
from sim2real.identify.run import Run
from sim2real.identify.solver import Solver
from sim2real.rig.conventions import Conventions
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.sim import backlash
from sim2real.robots.jointed.sim.actuators import NOT_PLAIN

# A grid of how servos behave.
SAGS = (0.003, 0.01, 0.03, 0.1, 0.3)  # rad by which a servo gives under its joint's load
RESPONSES = (0.015, 0.04, 0.1)  # s: damping over gain
DELAYS = (0.005, 0.03, 0.1)  # s
STRENGTHS = (np.inf, 2, 4)  # force limits, times the load; a limit never met has no slope
BETTER = 0.8  # of the guess's error, that a point of the grid must get under to take its place
OF_SERVO = ("gain", "damping", "active_damping", "delay")

OFTEN_FAR_OFF = ("gain", "damping", "armature", "friction", "delay", "zero")
WELL_KNOWN = ("zero", "bias", "mass", "com_x", "com_y", "com_z")  # in a maker's model
THRESHOLDS = ("force_limit", "speed_limit", *backlash.KINDS)
FORCE_SHARES = np.geomspace(0.1, 0.8, 7)  # of the most that was asked for
SPEED_SHARES = np.array([0.8, 1.0, 1.25, 1.6])  # of the most that was reached
HELD_BACK = 0.02  # s by which a speed limit must put a target behind its command, to be reached
FAR_PAST_A_LIMIT, LIMIT_PENALTY = 0.2, 15.0  # of a joint's range, and χ²
FOLLOWS, UNLIKE = 0.7, 0.25  # a correlation of position with command; a fraction of its motion
NEARLY_WHOLE = 0.04


def kind_of(name: str) -> str:
    return name.rpartition(".")[2]


@dataclass(frozen=True)
class JointHints(Hints):
    """`joints` are those whose positions are predicted, in that order."""

    joints: Sequence[Joint]
    prior: Params
    may_shorten_windows = True

    def first_guess(self, solver: Solver, names: Sequence[str]) -> None:
        guess = solver.values
        servos = [
            joint
            for joint in self.joints
            if joint.drive == "position" and all(f"{joint.name}.{k}" in guess for k in OF_SERVO)
        ]
        if not servos:
            return super().first_guess(solver, names)
        solver.move_to(solver.prior.moved(solver.point, self._better_guesses(solver, servos)))

    def _better_guesses(self, solver: Solver, servos: Sequence[Joint]) -> dict[str, float]:
        """A model's gain is often a hundred times too high. Gain, damping and delay then hide each
        other's errors, so that changing any one alone is no help. Servos barely disturb each other,
        so one simulation tries a point of the grid on all of them.
        """
        guess, grid = solver.values, list(product(SAGS, RESPONSES, DELAYS, STRENGTHS))
        trials = [{}, *(_servos_like(servos, guess, point) for point in grid)]
        errors = mean_errors(solver, trials)
        better: dict[str, float] = {}
        for joint in servos:
            own = errors[:, self.joints.index(joint)]
            if own.min() < BETTER * own[0]:
                best = trials[own.argmin()].items()
                better |= {n: value for n, value in best if n.rpartition(".")[0] == joint.name}
        return better

    def far_values(self, solver: Solver, names: Sequence[str]) -> Options:
        return super().far_values(solver, [n for n in names if kind_of(n) in OFTEN_FAR_OFF])

    def limits(self, runs: Sequence[Run], values: Mapping[str, float]) -> dict[str, Array]:
        tries = {}
        for joint in (joint for joint in self.joints if f"{joint.name}.gain" in values):
            asked, reached = _peaks(joint, runs)
            tries[f"{joint.name}.force_limit"] = FORCE_SHARES * asked * values[f"{joint.name}.gain"]
            tries[f"{joint.name}.speed_limit"] = SPEED_SHARES * reached
        return tries

    def reaches(self, runs: Sequence[Run], limit: str, values: Mapping[str, float]) -> bool:
        """For a speed limit, the commands must outrun it and the joint must come near it."""
        (joint,) = (each for each in self.joints if each.name == limit.rpartition(".")[0])
        (asked, reached), value = _peaks(joint, runs), values[limit]
        if kind_of(limit) == "force_limit":
            return asked * values[f"{joint.name}.gain"] > value
        lead = max(_lead(joint, run, value) for run in runs if run.has(joint.position))
        return lead > HELD_BACK * value and value <= SPEED_SHARES[-1] * reached

    def thresholds(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if kind_of(name) in THRESHOLDS]

    def is_plain(self, names: Sequence[str]) -> bool:
        return not any(kind_of(name) in NOT_PLAIN for name in names)

    def well_known(self, solver: Solver) -> list[str]:
        return [name for name in solver.prior.names if kind_of(name) in WELL_KNOWN]

    def suspects(self, runs: Sequence[Run]) -> list[Conventions]:
        """A servo's position follows its command. If it follows a + b · command, one is wrong."""
        found = []
        for joint in (joint for joint in self.joints if joint.drive == "position"):
            own = [run for run in runs if run.has(joint.position) and run.commands]
            position = np.concatenate([run[joint.position] for run in own])
            command = np.concatenate([(run.commands or {})[joint.command] for run in own])
            if not (np.ptp(position) and np.ptp(command)):
                continue
            if abs(follows := np.corrcoef(position, command)[0, 1]) < FOLLOWS:
                continue
            size = _round_ratio(float(position.std() / command.std()))
            read = joint.position, joint.velocity
            if abs(np.log(size)) > UNLIKE and follows > 0:
                found.append(Conventions(scales=dict.fromkeys(read, 1 / size)))
                found.append(Conventions(scales={joint.command: size}))
            elif abs(apart := np.median(position - command)) > UNLIKE * joint.scale:
                found.append(Conventions(zeros={joint.position: apart}))
                found.append(Conventions(zeros={joint.command: -apart}))
        return found

    def penalty(self, runs: Sequence[Run]) -> float:
        past = 0
        for joint in (joint for joint in self.joints if joint.range):
            places = np.concatenate([run[joint.position] for run in runs])
            low, high = (self.prior[f"{joint.name}.{end}"] for end in ("lower", "upper"))
            furthest = max(low - np.nanmin(places), np.nanmax(places) - high)
            past += furthest > FAR_PAST_A_LIMIT * (high - low)
        return LIMIT_PENALTY * past


def mean_errors(solver: Solver, trials: Options) -> Array:
    """The mean absolute error with each of these changes, as trial × signal."""
    points = np.array([solver.prior.moved(solver.point, each) for each in trials])
    return np.abs(solver.try_points(points)).mean(axis=(1, 3))


def _round_ratio(ratio: float) -> float:
    """Gears and counts are mostly off by a whole number of times, which a servo's lag blurs."""
    whole = round(ratio) if ratio > 1 else 1 / round(1 / ratio)
    return float(whole) if abs(ratio / whole - 1) < NEARLY_WHOLE else ratio


def _servos_like(
    servos: Sequence[Joint], guess: Mapping[str, float], point: Sequence[float]
) -> dict[str, float]:
    """Their parameters at one point of the grid."""
    sag, response, delay, strength = point
    values: dict[str, float] = {}
    for joint in servos:
        gain = joint.load / (sag * joint.scale)
        passive = gain * response
        if guess[f"{joint.name}.active_damping"]:  # the model has both kinds, so keep both
            passive = min(passive, guess[f"{joint.name}.damping"])
        own = gain, passive, gain * response - passive, delay
        values |= {f"{joint.name}.{kind}": value for kind, value in zip(OF_SERVO, own, strict=True)}
        if (limit := f"{joint.name}.force_limit") in guess:
            values[limit] = min(guess[limit], strength * joint.load)
    return values


def _peaks(joint: Joint, runs: Sequence[Run]) -> tuple[float, float]:
    """The most effort that it was asked for, and the most speed that it reached."""
    own = [run for run in runs if run.has(joint.position)]
    asked = max(np.quantile(np.abs(_effort(joint, run)), 0.999) for run in own)
    reached = max(np.quantile(np.abs(run.state(joint.velocity)), 0.999) for run in own)
    return float(asked), float(reached)


def _lead(joint: Joint, run: Run, speed: float) -> float:
    """The furthest that its commands get ahead of a target that follows them at `speed`."""
    assert run.commands is not None
    ahead = np.outer((1, -1), run.commands[joint.command]) - speed * run.seconds
    return float(np.max(ahead - np.minimum.accumulate(ahead, axis=1)))


def _effort(joint: Joint, run: Run) -> Array:
    """What the actuator's gain multiplies."""
    assert run.commands is not None
    followed = {"position": run[joint.position], "velocity": run.state(joint.velocity)}
    return run.commands[joint.command] - followed.get(str(joint.drive), 0)
