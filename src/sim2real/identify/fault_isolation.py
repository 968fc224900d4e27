"""Fault isolation: finds the parameter that explains the simulator's error by leaving its range.

A healthy rig may lie anywhere within its ranges, so all parameters are first fitted within them.
Each in turn is then freed, with the others fitted again, and the one that helps most is kept if it
helps enough. Near any point χ² is quadratic, so one Jacobian ranks all those trials.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from sim2real.core.signals import Array
from sim2real.identify.fit import Estimate
from sim2real.identify.posterior import Posterior
from sim2real.identify.problem import Problem
from sim2real.identify.residuals import noise_variance
from sim2real.identify.solver import Solver

Ranges = Mapping[str, tuple[float, float]]
MOST_CAUSES = 3
ROUNDS = 6  # of the solver, for each trial
LEAST_ERROR = 0.05  # of a tolerance: smaller errors are never blamed on the model
SIGNIFICANT = 16.0  # χ² that a cause must explain, not counting the window that it helps most
PROMISING = 0.25  # the fraction of the error beyond noise that a candidate must explain
CONVINCING = 0.6  # the fraction that all causes together must explain, to be reported
AS_GOOD = 0.1  # a rival that explains all but this fraction as much cannot be ruled out
LARGE_ERROR = 3.0  # times the noise's variance: an error at which far values are tried too
FAR = (0.08, 0.25, 0.6)  # of the way from a range's end to the search's bound
WIDEST_INTERVAL = 4.0  # resolutions: the widest interval of a parameter that a run shows


@dataclass(frozen=True)
class Explanation:
    """What one search found. Errors are in tolerances.

    Attributes:
        estimates: Every parameter, with the causes freed.
        causes: For each fault, the values that would each explain it, the best first.
        before, after: Each window's RMS error at best within the ranges, and with causes freed.
        noise: The RMS of the part of the error that is new in each reading.
    """

    estimates: dict[str, Estimate]
    causes: list[dict[str, float]]
    before: Array
    after: Array
    noise: float


def explain(problem: Problem, ranges: Ranges) -> Explanation:
    """The problem's `noise` is its tolerances. Each range is widened by its resolution."""
    search = FaultSearch(problem, ranges)
    confined = best = search.fitted(search.start, [])
    causes: list[str] = []
    while len(causes) < min(MOST_CAUSES, len(ranges)):
        trials = search.trials(best, causes)
        gains = [search.gains(best, solver).sum() for solver, _ in trials]
        needed = max(SIGNIFICANT / 2, PROMISING * search.beyond_noise(best, best))
        if max(gains, default=0) < needed:
            break
        best, name = trials[np.argmax(gains)]
        causes.append(name)
    causes = [name for name in causes if search.is_outside(best, name)]
    if causes:
        # The best fit within the ranges may lie near here, and have been missed from afar.
        again = search.fitted(best, [])
        confined = again if search.gains(confined, again).sum() > 0 else confined
        by_window = search.gains(confined, best)
        needed = CONVINCING * search.beyond_noise(confined, best) - by_window.max()
        if by_window.sum() - by_window.max() <= max(SIGNIFICANT, needed):
            best, causes = confined, []
    estimates = Posterior(best.copy(best.prior.bounds), ranges).estimates("")
    for name, each in estimates.items():
        widest = WIDEST_INTERVAL * problem.unknowns[name].resolution
        estimates[name] = replace(each, identified=each.high - each.low < widest)
    rivals = [search.rivals(best, causes, name) for name in causes]
    return Explanation(
        estimates, rivals, search.errors(confined), search.errors(best), search.noise(best)
    )


class FaultSearch:
    """Solvers of one problem, in which only some parameters are `free` of their ranges."""

    def __init__(self, problem: Problem, ranges: Ranges) -> None:
        self._tolerances, self._known = problem.noise[:, None], np.isfinite(problem.measured)
        unknowns = {
            name: replace(
                each, low=min(each.low, ranges[name][0]), high=max(each.high, ranges[name][1])
            )
            for name, each in problem.unknowns.items()
        }
        self.start = Solver(replace(problem, unknowns=unknowns, noise=LEAST_ERROR * problem.noise))
        self._prior = prior = self.start.prior
        ends = [
            {name: ranges[name][end] + sign * each.resolution for name, each in unknowns.items()}
            for end, sign in enumerate((-1, 1))
        ]
        self._inner = np.array([prior.moved(self.start.point, each) for each in ends])

    def fitted(self, start: Solver, free: Collection[str]) -> Solver:
        solver = start.copy(self._bounds(free))
        solver.move_to(start.point)
        solver.descend(rounds=ROUNDS)
        return solver

    def trials(self, solver: Solver, free: list[str]) -> list[tuple[Solver, str]]:
        """Fits with one more freed: that which the Jacobian favours, and that which does best afar.

        Derivatives give no sign of a limit or a threshold that is not reached.
        """
        others = [name for name in self._prior.names if name not in free]
        costs = [self._linear(solver, [*free, name])[0] for name in others]
        gain = self._linear(solver, free)[0] - min(costs)
        is_promising = gain > max(SIGNIFICANT, PROMISING * self.beyond_noise(solver, solver)) / 2
        starts = [(solver, others[np.argmin(costs)])] if is_promising else []
        is_large = np.mean(np.square(self.errors(solver))) >= LARGE_ERROR * self.noise(solver) ** 2
        usual = np.where(self._prior.among(free), solver.point, np.clip(0, *self._inner))
        points, names = [], []
        for name, side, share in product(others if is_large else (), (0, 1), FAR):
            index = self._prior.names.index(name)
            edge, bound = self._inner[side, index], self._prior.bounds[side, index]
            if abs(bound - edge) > self._prior.resolutions[index]:
                points.append(usual.copy())
                points[-1][index] = edge + share * (bound - edge)
                names.append(name)
        if points:
            best = np.argmin(solver.expected_costs(np.array(points)))
            far = solver.copy(self._prior.bounds)
            far.move_to(points[best])
            starts.append((far, names[best]))
        return [(self.fitted(start, [*free, name]), name) for start, name in starts]

    def rivals(self, solver: Solver, free: list[str], cause: str) -> dict[str, float]:
        """The cause and others that would do instead, each with the value that it needs."""
        rest = [name for name in free if name != cause]
        trials = {n: self._linear(solver, [*rest, n]) for n in self._prior.names if n not in rest}
        gain = self._linear(solver, rest)[0] - trials[cause][0]
        worst = trials[cause][0] + min(max(SIGNIFICANT / 2, AS_GOOD * gain), gain / 2)
        close = [n for n in sorted(trials, key=lambda n: trials[n][0]) if trials[n][0] <= worst]
        values = {name: float(self._prior.values(trials[name][1])[name]) for name in close}
        return {cause: 0.0} | values | {cause: solver.values[cause]}

    def is_outside(self, solver: Solver, name: str) -> bool:
        index = self._prior.names.index(name)
        return not self._inner[0, index] <= solver.point[index] <= self._inner[1, index]

    def gains(self, worse: Solver, better: Solver) -> Array:
        """By how much each window's χ² falls, at the scale of the closer fit's errors."""
        loss = min(worse.loss, better.loss, key=lambda each: np.log(each.variances).sum())
        return (loss.costs(worse.residuals) - loss.costs(better.residuals)).sum(axis=1)

    def beyond_noise(self, solver: Solver, scale: Solver) -> float:
        """The part of one solver's χ² that is not white noise, at the scale of another's errors."""
        noise = self._known * self.noise(scale) * self._tolerances
        return max(float((scale.loss.costs(solver.residuals) - scale.loss.costs(noise)).sum()), 0)

    def errors(self, solver: Solver) -> Array:
        freedom = np.maximum(self._known.sum(axis=(1, 2)) - solver.problem.states, 1)
        return np.sqrt(np.square(solver.residuals / self._tolerances).sum(axis=(1, 2)) / freedom)

    def noise(self, solver: Solver) -> float:
        errors = np.where(self._known, solver.residuals / self._tolerances, np.nan)
        return max(noise_variance(errors) ** 0.5, LEAST_ERROR)

    def _bounds(self, free: Collection[str]) -> Array:
        return np.where(self._prior.among(free), self._prior.bounds, self._inner)

    def _linear(self, solver: Solver, free: Collection[str]) -> tuple[float, Array]:
        """The best χ² and point with these parameters freed, if the problem were linear."""
        point, _, left = solver.linear_optimum(solver.jacobian(), self._bounds(free) - solver.point)
        return float(solver.loss.total(left)), point
