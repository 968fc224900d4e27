"""The one solver. With z the coordinates and sᵢ the start of window i, it brings down

    χ² = Σᵢ loss(measuredᵢ − predictedᵢ(z, sᵢ)) + Σᵢ ‖sᵢ‖² + surprise(z)

Starts are fitted too, as a measured one would carry its noise through its whole window. That is
known as multiple shooting.

`descend` takes Levenberg-Marquardt steps. Slopes say nothing of a threshold that is not yet met,
and mislead from a poor first guess, so `scan` and `search` do without them.

Trials run on the problem's rough simulator, if it has one. After each round the exact one says how
far off that is, so it is the exact residuals that decide where the solver ends.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np
import scipy

from sim2real.core.signals import Array
from sim2real.identify.jacobian import Jacobian, bounded_step, is_moved, nudged_together
from sim2real.identify.prior import Prior
from sim2real.identify.problem import Advance, Loss, Problem

# A finite difference changes χ² by about `NUDGED`. Less would catch the rattle of gears.
NUDGED, FIRST_NUDGE, NUDGES = 9.0, 0.01, (1e-5, 0.05)
OF_RESOLUTION = 0.2  # the nudge of an unknown that has no likely range
FEW = 40  # unknowns, which are always nudged one at a time
LONGEST_STEP = 2.0  # in any coordinate
DAMPINGS = np.array([0.1, 10])  # that are tried side by side, times the last best
CAUTION = 10.0  # the damping of a step that is not simulated
STEPS_PER_ROUND = 3
OVERSHOT = 3.0  # times a worthwhile gain: a promise that earns a poor round one more
SETTLED = 0.005  # the share of χ² that a round must gain for another to be worth its time
FAINT = 0.2  # the χ² that an unknown's likely range must make, for its slope to be taken again
SLIGHT = 0.02  # or, among many unknowns, this share of all χ²
DIVERGED = 1e4  # times the span of what was measured: the residual of a simulation that blew up
POPULATION, GENERATIONS, REACH = 48, 6, 3.0  # of `search`, which looks so many ranges away


class Solver:
    """The search on one problem. Its methods move `point`, and keep the rest up to date.

    Args:
        point: Where to start, if not at the guesses.

    Attributes:
        bounds: The lowest and the highest point. They may be narrowed.
        residuals: Measured less predicted, as window × signal × sample, and 0 where not measured.
        slopes: Of the prediction, by each coordinate and then each state, as last taken.
        effects: The χ² that a unit of each coordinate makes in each signal; NaN if not yet known.
    """

    residuals: Array
    loss: Loss
    _rough_error: Array  # what the exact simulator's residuals have more than the rough one's

    def __init__(
        self,
        problem: Problem,
        point: Array | None = None,
        advance: Advance = lambda: None,
    ) -> None:
        self.problem, self._advance = problem, advance
        self.prior = prior = Prior(problem.unknowns)
        self.bounds = prior.bounds.copy()
        self.point = np.zeros(prior.size)
        self.starts = np.zeros((len(problem.measured), problem.states))
        self.slopes = np.zeros((*problem.measured.shape, prior.size + problem.states))
        self._known = np.isfinite(problem.measured)
        span = np.ptp(problem.measured[self._known]) + problem.noise.max()
        self._worst = DIVERGED * span
        self._is_faint, self._damping = np.zeros(prior.size, bool), 1.0
        self.effects = np.full((prior.size, len(problem.noise)), np.nan)
        self.move_to(self.point if point is None else point)

    @property
    def values(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.prior.values(self.point).items()}

    @property
    def cost(self) -> float:
        return float(self.costs(self.point, self.starts, self.residuals))

    def costs(self, points: Array, starts: Array, residuals: Array) -> Array:
        """χ², with the loss as it now stands."""
        misfit = self.loss.costs(residuals).sum(axis=(-2, -1))
        return misfit + np.square(starts).sum(axis=(-2, -1)) + self.prior.surprise(points)

    def copy(self) -> Self:
        return copy.copy(self)  # no array is changed in place

    def move_to(self, point: Array) -> None:
        self._is_faint = self._is_faint & (np.abs(point - self.point) < NUDGES[1])
        self.point = np.clip(point, *self.bounds)
        here = self.point[None], self.starts[None]
        self.residuals = self._residuals(*here, rough=False)[0]
        self._rough_error = np.zeros(1)
        if self.problem.rough:
            self._rough_error = self.residuals - self._residuals(*here, rough=True)[0]
        self.loss = Loss(self.problem, self.residuals)

    def try_points(self, points: Array, starts: Array | None = None) -> Array:
        """The residuals at each of trial × coordinate points."""
        if starts is None:
            starts = np.broadcast_to(self.starts, (len(points), *self.starts.shape))
        return self._residuals(points, starts, rough=True) + self._rough_error

    def jacobian(self) -> Jacobian:
        """From the last slopes that were taken."""
        by_point, by_start = np.split(self.slopes, [self.prior.size], axis=-1)
        return Jacobian(by_point, by_start, self.loss.weights(self.residuals))

    def linearise(self, names: Collection[str], exact: bool = True, fine: bool = False) -> None:
        """Take the slopes by finite differences, in one batch: the point, then each nudge.

        Args:
            exact: If not, unknowns that were seen to move different signals are nudged together.
            fine: Whether to nudge so little that no step crosses a kink, such as a joint's
                sticking. Only then do unknowns that trade exactly get the same slopes.
        """
        prior, size, weights = self.prior, self.prior.size, self.loss.weights(self.residuals)
        wanted = prior.among(names) & ~self._is_faint
        wanted[len(prior.names) :] = False  # a group's centre is not simulated
        nudges = np.r_[self._nudges(fine), np.full(self.problem.states, FIRST_NUDGE)]
        effects = np.vstack([self.effects, np.full((self.problem.states, len(weights.T)), np.nan)])
        effects = np.where(exact, np.nan, effects * nudges[:, None] ** 2)
        batches = nudged_together(
            np.flatnonzero(np.r_[wanted, np.ones(self.problem.states)]), effects
        )
        moves = np.zeros((1 + len(batches), len(nudges)))
        for move, columns in zip(moves[1:], batches, strict=True):
            move[columns] = nudges[columns]
        tried = self._residuals(
            self.point + moves[:, :size], self.starts + moves[:, None, size:], True
        )
        tried = np.where(np.abs(tried) < self._worst, tried, np.nan)
        self.slopes, self.effects = self.slopes.copy(), self.effects.copy()
        for change, columns in zip(np.nan_to_num(tried[0] - tried[1:]), batches, strict=True):
            for column in columns:
                is_own = is_moved(effects[column]) | (len(columns) == 1)
                self.slopes[..., column] = slopes = change * is_own[:, None] / nudges[column]
                if column < size:
                    effect = np.square(weights[..., None] * slopes).sum(axis=(0, 2))
                    self.effects[column, is_own] = effect[is_own]

    def descend(self, names: Collection[str] | None = None, rounds: int = 12) -> None:
        """Move these unknowns, or all. Each round takes new slopes, and a few steps along them."""
        names, self._damping = self.prior.names if names is None else names, 1.0
        free, has_stalled = self.prior.among(names), False
        for _ in range(rounds):
            self.linearise(names, exact=len(names) <= FEW)
            jacobian, first = self.jacobian(), self.cost
            misfit = self.loss.costs(self.residuals).sum()
            faint, worthwhile = FAINT if len(names) <= FEW else SLIGHT * misfit, SETTLED * misfit
            self._is_faint = free & (np.diag(jacobian.curvature) < faint) & (abs(self.point) < 1)
            promised = self._promise(jacobian, free)
            for _ in range(STEPS_PER_ROUND):
                if not self._step(jacobian, free):
                    break
            gain = first - self.cost
            if self.problem.rough:
                self.move_to(self.point)
            self.loss = Loss(self.problem, self.residuals)
            # One poor round may only have overshot, if its slopes promised much more.
            if gain < worthwhile and (has_stalled or promised < OVERSHOT * worthwhile):
                return
            has_stalled = gain < worthwhile

    def scan(self, options: Sequence[Mapping[str, float]], gain: float) -> bool:
        """Try each change by itself, and take those that lower χ² by `gain`. Returns if any did.

        Once slopes are known, a change is judged by what χ² would be after the others adjusted.
        """
        points = np.array([self.point, *(self.prior.moved(self.point, each) for each in options)])
        here, *costs = self.prospects(np.clip(points, *self.bounds))
        # Each further change is made on top of the better ones, since two may explain one thing.
        changed: set[str] = set()
        series = [self.point]
        for index in np.argsort(costs):
            if costs[index] < here - gain and changed.isdisjoint(options[index]):
                changed.update(options[index])
                series.append(np.clip(self.prior.moved(series[-1], options[index]), *self.bounds))
        if changed:
            totals = self.prospects(np.array(series)) + gain * np.arange(len(series))
            self.move_to(series[np.argmin(totals)])
        return bool(changed)

    def search(self, names: Collection[str]) -> None:
        """Move these unknowns all at once, by seeded differential evolution."""
        free = self.prior.among(names) & (self.bounds[1] > self.bounds[0])
        low, high = np.clip(self.point + np.array([[-REACH], [REACH]]), *self.bounds)[:, free]

        def costs(candidates: Array) -> Array:
            points = np.tile(self.point, (candidates.shape[1], 1))
            points[:, free] = candidates.T
            return self.costs(points, self.starts, self.try_points(points))

        # The first generation is thickest near the point, and has the point itself.
        rng = np.random.default_rng(0)
        sizes = np.linspace(0, REACH / 2, POPULATION)[:, None]
        first = self.point[free] + sizes * rng.standard_normal((POPULATION, free.sum()))
        best = scipy.optimize.differential_evolution(
            costs,
            list(zip(low, high, strict=True)),
            init=np.clip(first, low, high),
            maxiter=GENERATIONS,
            rng=rng,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
        point = self.point.copy()
        point[free] = best.x
        self.move_to(point)

    def _nudges(self, fine: bool) -> Array:
        prior, effects = self.prior, self.effects.sum(axis=1)
        nudges = np.clip(
            np.nan_to_num(np.sqrt(NUDGED / (effects + 1e-12)), nan=FIRST_NUDGE), *NUDGES
        )
        nudges = np.where(fine, NUDGES[0], nudges)
        is_flat = np.flatnonzero([not each.likely for each in prior.unknowns.values()])
        nudges[is_flat] = OF_RESOLUTION * prior.resolutions[is_flat]
        return np.where(self.point + nudges > prior.bounds[1], -nudges, nudges)

    def _promise(self, jacobian: Jacobian, free: Array) -> float:
        """What an undamped step would gain, if the problem were linear."""
        gradient = jacobian.gradients(self.residuals, self.starts).sum(axis=0)
        step = self._damped_step(jacobian, free, self.point, gradient, 0)
        starts = jacobian.best_starts(self.residuals, self.starts, step)
        left = jacobian.after(self.residuals, self.starts, step)
        return self.cost - float(self.costs(self.point + step, starts, left))

    def _damped_step(
        self, jacobian: Jacobian, free: Array, point: Array, gradient: Array, damping: float
    ) -> Array:
        """Solves (H + P + λI)·δ = g − P·z within the bounds, where P is the prior's precision."""
        precision = self.prior.precision(point)
        room = np.clip(self.bounds - point, -LONGEST_STEP, LONGEST_STEP) * free
        curvature = jacobian.curvature + precision + damping * np.eye(len(point))
        return bounded_step(curvature, gradient - precision @ point, *room)

    def _step(self, jacobian: Jacobian, free: Array) -> bool:
        """One step, with the best of a few dampings λ.

        A valley is seldom straight, so if none gains, each gets a second step from where it landed.
        Returns whether the best of them all gained enough for another to be worth trying.
        """
        dampings, present = self._damping * DAMPINGS, self.cost
        points = np.tile(self.point, (len(dampings), 1))
        starts = np.tile(self.starts, (len(dampings), 1, 1))
        residuals = np.broadcast_to(self.residuals, (len(dampings), *self._known.shape))
        trials: list[tuple[float, float, Array, Array, Array]] = []
        for _ in range(2):
            gradients = jacobian.gradients(residuals, starts).sum(axis=1)
            moves = zip(points, gradients, dampings, strict=True)
            steps = np.array([self._damped_step(jacobian, free, *each) for each in moves])
            points, starts = points + steps, jacobian.best_starts(residuals, starts, steps)
            residuals = self.try_points(points, starts)
            costs = self.costs(points, starts, residuals)
            trials += zip(costs, dampings, points, starts, residuals, strict=True)
            if costs.min() < present:
                break
        cost, damping, *best = min(trials, key=lambda trial: trial[0])
        if cost >= present:
            self._damping = dampings[-1] * DAMPINGS[-1] / DAMPINGS[0] ** 2
            return self._damping < np.diag(jacobian.curvature).max(initial=0) * DAMPINGS[-1]
        self.point, self.starts, self.residuals = best
        self._damping = max(damping, 0.1)
        return cost < (1 - SETTLED) * present

    def prospects(self, points: Array) -> Array:
        """χ² at each point, less what a cautious step along the known slopes would gain."""
        steps, starts, left = self.adjusted(self.try_points(points), self.starts)
        return self.costs(points, starts, left) + CAUTION * np.square(steps).sum(axis=1)

    def adjusted(self, residuals: Array, starts: Array) -> tuple[Array, Array, Array]:
        """For each trial's residuals: that step, and the starts and residuals after it."""
        jacobian = self.jacobian()
        gradients = jacobian.gradients(residuals, starts).sum(axis=1)
        steps = np.linalg.solve(
            jacobian.curvature + CAUTION * np.eye(self.prior.size), gradients.T
        ).T
        return (
            steps,
            jacobian.best_starts(residuals, starts, steps),
            jacobian.after(residuals, starts, steps),
        )

    def _residuals(self, points: Array, starts: Array, rough: bool) -> Array:
        self._advance()
        predict = (rough and self.problem.rough) or self.problem.predict
        residuals = self.problem.measured - predict(self.prior.values(points), starts)
        return np.where(np.abs(residuals) < self._worst, residuals, self._worst * self._known)
