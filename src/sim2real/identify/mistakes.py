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
from sim2real.identify.conventions import OTHER_UNITS, corrected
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


@dataclass
class MistakeSearch:
    """Its `stage`, `runs` and `solver` are corrected for each mistake as it is found.

    Attributes:
        stage: A stage with short windows.
        solver: It has fitted the runs.
        fit: Fits a stage to runs, from a point or else from the first guesses.
    """

    stage: Stage
    runs: Sequence[Run]
    solver: Solver
    prior: Params
    tolerances: Mapping[str, float]
    hints: Hints
    fit: Callable[[Stage, Sequence[Run], Array | None], Solver]

    def find(self) -> list[Conventions]:
        """Find mistakes one at a time, as one may hide another."""
        found: list[Conventions] = []
        while len(found) < MOST_MISTAKES:
            convincing = self._convincing()
            # Shifted commands can pass for a reversed or swapped joint, so they compete with those.
            if not any(each.commands_late for each in found) and (late := self._lateness()):
                convincing.append(self._tried(Conventions(commands_late=late), None))
            if not convincing:
                break
            _, conventions, self.solver = max(convincing, key=lambda each: each.evidence)
            found.append(conventions)
            self.stage, self.runs = corrected(self.stage, self.runs, conventions)
        return found

    def _tried(self, conventions: Conventions, start: Array | None) -> Candidate:
        stage, runs = corrected(self.stage, self.runs, conventions)
        other = self.fit(stage, runs, start)
        likelier = self.hints.penalty(self.runs) - self.hints.penalty(runs)
        likelier -= ZERO_PENALTY * bool(conventions.zeros)
        odds = _log_odds(self.solver, other, scales := self._scales(conventions))
        if odds + likelier > CONVINCING and start is not None:
            # It had more rounds than the first fit, and may have won by those alone.
            uncorrected = self.fit(self.stage, self.runs, other.point)
            odds = min(odds, _log_odds(uncorrected, other, scales))
        return Candidate(odds + likelier, conventions, other)

    def _convincing(self) -> list[Candidate]:
        """Wrong signs, columns, units and zeros. For a close fit, mostly those of whole joints."""
        stage, runs, solver = self.stage, self.runs, self.solver
        rig, problem, variances = runs[0].rig, solver.problem, solver.loss.variances
        poor = POOR**2 * problem.usual_variances(changes(problem.measured)) + 9 * problem.noise**2
        tolerances = np.array([self.tolerances[name] for name in stage.predicts])
        is_poor = (variances > np.minimum(poor, tolerances**2)).any()
        well_known = solver.prior.among(self.hints.well_known(solver))
        # A mistake can only be convincing if there is a residual or an unlikely value to explain.
        is_strained = solver.prior.penalty(solver.point) + self.hints.penalty(runs) > CONVINCING
        if not (is_poor or is_strained or (variances > BEYOND_NOISE * problem.noise**2).any()):
            return []
        candidates = list(_joint_mistakes(rig, stage))
        if is_poor or not candidates:
            candidates += _signal_mistakes(rig, runs, stage)
        # What was fitted to wrong logs may be nonsense, so then each is tried at the guesses too.
        points = np.array([solver.point * ~well_known, 0 * solver.point][: 1 + is_poor])
        gains = self._predicted_gains(points, [Conventions(), *candidates])
        gains = (gains[1:] - gains[0]).max(axis=1)
        needed = PROMISING if is_poor or len(stage.predicts) > FEW_SIGNALS else -math.inf
        best = np.argsort(-gains, kind="stable")[:MOST_REFITTED]
        promising = [candidates[i] for i in best if gains[i] > needed]
        # Where one signal seems to be in another unit, all of them may be.
        units = [each.scales.items() for each in promising if each.scales]
        wider = [c for c in candidates if any(c.scales.items() > each for each in units)]
        promising += [each for each in wider if each not in promising] + self.hints.suspects(runs)
        # Values that were fitted in the wrong unit are no place to start from.
        tried = (self._tried(c, None if is_poor or c.scales else points[0]) for c in promising)
        return [each for each in tried if each.evidence > CONVINCING]

    def _predicted_gains(self, points: Array, candidates: Sequence[Conventions]) -> Array:
        """−Σ log σ² after one linear step, as candidate × point, in the log's own units."""
        solver, places = self.solver, {id(run): index for index, run in enumerate(self.runs)}
        spans = [(places[id(run)], span) for run, span in self.stage.windows(self.runs)]
        starts, gains = np.zeros((len(points), *solver.starts.shape)), []
        for each in candidates:
            stage, runs = corrected(self.stage, self.runs, each)
            problem = stage.problem([(runs[i], span) for i, span in spans], self.prior)
            predicted = np.nan_to_num(problem.predict(solver.prior.values(points), starts), nan=1e3)
            residuals = np.nan_to_num(problem.measured - predicted) / self._scales(each)[:, None]
            _, _, left = solver.adjusted(residuals, starts)
            variances = [Loss(solver.problem, one).variances for one in left]
            gains.append(-np.log(variances).sum(axis=1) - bool(self.hints.penalty(runs)))
        return np.array(gains)

    def _lateness(self) -> float:
        """How late (s) the commands were logged, if no plausible delay explains it; else 0."""
        solver, lateness = self.solver, Unknown(0, -2 * SHIFTS[-1], 2 * SHIFTS[-1], 0.002)
        stage = replace(self.stage, unknowns={**self.stage.unknowns, LATE: lateness})
        problem = stage.quick_problem(stage.windows(self.runs), self.prior, solver.values)
        moved, shifts = Solver(problem), [{LATE: shift} for shift in (*SHIFTS, *-SHIFTS)]
        moved.move_to(moved.prior.moved(moved.point, solver.values))
        moved.sensitivities[: len(solver.values)] = solver.sensitivities[: len(solver.values)]
        guesses = {n: each.guess for n, each in problem.unknowns.items() if not each.is_optional}
        moved.scan([*shifts, *(guesses | shift for shift in shifts)], CONVINCING)
        moved.descend(guesses, rounds=6)
        left = np.sqrt(np.exp(np.mean(np.log(moved.loss.variances / solver.loss.variances))))
        late = round(moved.values[LATE], 3)
        is_a_row_or_more = abs(late) > np.median(self.runs[0].ticks) / 2
        return late if left < LATE_ENOUGH and is_a_row_or_more else 0.0

    def _scales(self, conventions: Conventions) -> Array:
        """Factors that return errors to the log's own units, so that they can be compared."""
        changed = conventions.conversions(self.runs[0].rig)
        return np.array([changed[n].scale if n in changed else 1 for n in self.stage.predicts])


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
