"""The usual reasons why a model cannot explain its logs, other than its parameters.

Each is a `Conventions` under which the logs may be read. All are tried at values that are already
known, and the most promising are fitted afresh. One is named if it explains much of the error, or
explains the logs as well with parameters that are far likelier.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.commands import LATE
from sim2real.identify.conventions import OTHER_UNITS, converted, rescaled
from sim2real.identify.hints import Hints
from sim2real.identify.prior import Unknown
from sim2real.identify.problem import Loss, changes
from sim2real.identify.run import Run
from sim2real.identify.solver import Solver
from sim2real.identify.stage import Stage
from sim2real.rig.conventions import Conventions
from sim2real.rig.specs.robot import RobotSpec

OTHER_ZEROS = (math.pi, math.pi / 2, -math.pi / 2)  # rad
SHIFTS = 0.02 * 2.0 ** np.arange(7)  # s by which commands are tried early and late
MOST_MISTAKES, MOST_REFITTED = 4, 3
FEW_SIGNALS = 3  # with so few, a fit is quick enough to try the best candidates regardless
POOR = 0.5  # of a signal's motion: an error at which any mistake is worth looking for
PROMISING = 0.5  # the predicted fall in log variance that earns a candidate a fit of its own
BY_CHANCE = 0.15  # the fall in log variance that chance alone may give
MOST_LEFT = 0.4  # the fraction of the excess variance that may remain after a correction
# The χ² that a mistake must explain, and the extra for a wrong zero.
CONVINCING, ZERO_PENALTY = 10.0, 4.0
BEYOND_NOISE = 1.6  # times the noise's variance
LATE_ENOUGH = 0.6  # of the error: the most that may be left once the commands are moved


class Candidate(NamedTuple):
    evidence: float  # χ² that it explains
    conventions: Conventions
    solver: Solver  # has fitted the runs as corrected


@dataclass(frozen=True)
class Mistakes:
    """The search for such mistakes.

    Attributes:
        stage: A stage with short windows.
        fit: Fits a stage to runs, from a point or else from the first guesses.
    """

    stage: Stage
    prior: Params
    tolerances: Mapping[str, float]
    hints: Hints
    fit: Callable[[Stage, Sequence[Run], Array | None], Solver]

    def find(self, runs: Sequence[Run], solver: Solver) -> tuple[list[Conventions], Solver]:
        """Find mistakes one at a time, as one may hide another. Also returns the corrected fit.

        Args:
            solver: It has fitted the runs as they are.
        """
        stage = self.stage
        found: list[Conventions] = []
        while len(found) < MOST_MISTAKES:
            convincing = self._convincing(stage, runs, solver)
            # Shifted commands can pass for a reversed or swapped joint, so they compete with those.
            if not any(each.commands_late for each in found):
                convincing += self._shifted(stage, runs, solver)
            if not convincing:
                break
            _, conventions, solver = max(convincing, key=lambda each: each.evidence)
            found.append(conventions)
            stage, runs = rescaled(stage, conventions, runs[0].rig), converted(runs, conventions)
        return found, solver

    def _shifted(self, stage: Stage, runs: Sequence[Run], solver: Solver) -> list[Candidate]:
        """Commands that were logged early or late, if that explains much."""
        if not (late := self._lateness(stage, runs, solver)):
            return []
        shift = Conventions(commands_late=late)
        other = self.fit(stage, converted(runs, shift), None)
        return [Candidate(_log_odds(solver, other, np.ones(len(stage.predicts))), shift, other)]

    def _convincing(self, stage: Stage, runs: Sequence[Run], solver: Solver) -> list[Candidate]:
        """Wrong signs, columns, units and zeros. For a close fit, mostly those of whole joints."""
        rig, problem, variances = runs[0].rig, solver.problem, solver.loss.variances
        motion = problem.usual_variances(changes(problem.measured))
        tolerances = np.array([self.tolerances[name] for name in stage.predicts])
        is_poor = (
            variances > np.minimum(POOR**2 * motion + 9 * problem.noise**2, tolerances**2)
        ).any()
        well_known = solver.prior.among(self.hints.well_known(solver))
        # A mistake can only be convincing if there is a residual or an unlikely value to explain.
        is_strained = solver.prior.penalty(solver.point) + self.hints.penalty(runs) > CONVINCING
        if not (is_poor or is_strained or (variances > BEYOND_NOISE * problem.noise**2).any()):
            return []
        candidates = list(_joint_mistakes(rig, stage))
        if is_poor or not candidates:
            candidates += _signal_mistakes(rig, runs, stage)
        suspects = self.hints.suspects(runs)
        # What was fitted to wrong logs may be nonsense, so then each is tried at the guesses too.
        points = np.array([solver.point * ~well_known, 0 * solver.point][: 1 + is_poor])
        gains = self._predicted_gains(stage, runs, solver, points, [Conventions(), *candidates])
        gains = (gains[1:] - gains[0]).max(axis=1)
        needed = PROMISING if is_poor or len(stage.predicts) > FEW_SIGNALS else -math.inf
        tried, penalty = [], self.hints.penalty(runs)
        best = np.argsort(-gains, kind="stable")[:MOST_REFITTED]
        for each in [*suspects, *(candidates[i] for i in best if gains[i] > needed)]:
            corrected = converted(runs, each)
            other = self.fit(rescaled(stage, each, rig), corrected, None if is_poor else points[0])
            evidence = _log_odds(solver, other, _scales(stage, each, rig))
            evidence += penalty - self.hints.penalty(corrected) - ZERO_PENALTY * bool(each.zeros)
            tried.append(Candidate(evidence, each, other))
        return [each for each in tried if each.evidence > CONVINCING]

    def _predicted_gains(
        self,
        stage: Stage,
        runs: Sequence[Run],
        solver: Solver,
        points: Array,
        candidates: Sequence[Conventions],
    ) -> Array:
        """−Σ log σ² after one linear step, as candidate × point, in the log's own units."""
        places = {id(run): index for index, run in enumerate(runs)}
        spans = [(places[id(run)], span) for run, span in stage.windows(runs)]
        starts, gains = np.zeros((len(points), *solver.starts.shape)), []
        for each in candidates:
            corrected = converted(runs, each)
            problem = rescaled(stage, each, runs[0].rig).problem(
                [(corrected[i], span) for i, span in spans], self.prior
            )
            predicted = np.nan_to_num(problem.predict(solver.prior.values(points), starts), nan=1e3)
            residuals = (
                np.nan_to_num(problem.measured - predicted)
                / _scales(stage, each, runs[0].rig)[:, None]
            )
            _, _, left = solver.adjusted(residuals, starts)
            variances = [Loss(solver.problem, one).variances for one in left]
            gains.append(-np.log(variances).sum(axis=1) - bool(self.hints.penalty(corrected)))
        return np.array(gains)

    def _lateness(self, stage: Stage, runs: Sequence[Run], solver: Solver) -> float:
        """How late (s) the commands were logged, if no plausible delay explains it; else 0."""
        unknowns = {**stage.unknowns, LATE: Unknown(0, -2 * SHIFTS[-1], 2 * SHIFTS[-1], 0.002)}
        problem = replace(stage, unknowns=unknowns).quick_problem(
            stage.windows(runs), self.prior, solver.values
        )
        moved, shifts = Solver(problem), [{LATE: shift} for shift in (*SHIFTS, *-SHIFTS)]
        moved.move_to(moved.prior.moved(moved.point, solver.values))
        moved.sensitivities[: len(solver.values)] = solver.sensitivities[: len(solver.values)]
        names = [name for name, each in problem.unknowns.items() if not each.is_optional]
        guesses = {name: problem.unknowns[name].guess for name in names}
        moved.scan([*shifts, *(guesses | shift for shift in shifts)], CONVINCING)
        moved.descend(names, rounds=6)
        left = np.sqrt(np.exp(np.mean(np.log(moved.loss.variances / solver.loss.variances))))
        late = round(moved.values[LATE], 3)
        is_a_row_or_more = abs(late) > np.median(runs[0].ticks) / 2
        return late if left < LATE_ENOUGH and is_a_row_or_more else 0.0


def _joint_mistakes(rig: RobotSpec, stage: Stage) -> Iterator[Conventions]:
    units = {
        name.removesuffix(".position"): rig.sensors[name].unit
        for name in stage.predicts
        if name.endswith(".position")
    }
    is_driven = {name: f"{name}.command" in rig.commands for name in units}
    yield from _usual_mistakes(
        units, lambda name: [name], lambda a, b: is_driven[a] == is_driven[b]
    )


def _signal_mistakes(rig: RobotSpec, runs: Sequence[Run], stage: Stage) -> Iterator[Conventions]:
    def with_speed(name: str) -> list[str]:
        speed = name.replace(".position", ".velocity")
        return [name, speed] if speed != name and speed in rig.sensors else [name]

    read = {n: rig.sensors[n].unit for n in stage.predicts if not n.endswith(".velocity")}
    sent = {
        name: command.unit
        for name, command in rig.commands.items()
        if any(np.ptp(np.nan_to_num(run.commands[name])) for run in runs if run.commands)
    }
    for units in sent, read:
        yield from _usual_mistakes(
            units, with_speed, lambda a, b: len(with_speed(a)) == len(with_speed(b))
        )
    for name in (name for name, unit in read.items() if unit == "rad"):
        yield from (Conventions(zeros={name: zero}) for zero in OTHER_ZEROS)


def _usual_mistakes(
    units: Mapping[str, str],
    covers: Callable[[str], list[str]],
    are_alike: Callable[[str, str], bool],
) -> Iterator[Conventions]:
    """Each name reversed, each pair swapped, and all or each in another unit."""
    for name in units:
        yield Conventions(reversed=covers(name))
    for one, other in combinations(units, 2):
        if units[one] == units[other] and are_alike(one, other):
            yield Conventions(swapped=list(zip(covers(one), covers(other), strict=True)))
    for unit, sizes in OTHER_UNITS.items():
        alike = [name for name in units if units[name] == unit]
        for names, size in product([alike] * (len(alike) > 1) + [[name] for name in alike], sizes):
            yield Conventions(scales={each: size for name in names for each in covers(name)})


def _scales(stage: Stage, conventions: Conventions, rig: RobotSpec) -> Array:
    """Factors that return errors to the log's own units, so that they can be compared."""
    conversions = conventions.conversions(rig)
    return np.array([conversions[n].scale if n in conversions else 1 for n in stage.predicts])


def _log_odds(solver: Solver, other: Solver, scales: Array) -> float:
    """Twice the logarithm of how much likelier `other` is: Σ n·log(σ² / σ'²), and the priors'.

    Fits of real logs differ by chance, so a smaller error counts only if it leaves little of what
    was beyond the noise.
    """
    before, after = solver.loss.variances, other.loss.variances / scales**2
    gain = np.log(before / after).sum()
    excess = np.maximum([before, after] - solver.problem.noise**2, 0) / np.minimum(before, after)
    if excess[1].sum() > MOST_LEFT * excess[0].sum():
        gain = min(gain + BY_CHANCE * len(before) ** 0.5, 0)
    samples = min(each.loss.samples.sum(axis=0).mean() for each in (solver, other))
    penalties = [each.prior.penalty(each.point) for each in (solver, other)]
    return float(samples * gain + penalties[0] - penalties[1])
