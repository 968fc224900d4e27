"""The solver for every fit. With z the coordinates and sᵢ the start of window i, it minimises

    χ² = Σᵢ loss(measuredᵢ − predictedᵢ(z, sᵢ)) + Σᵢ ‖sᵢ‖² + penalty(z)

Starts are fitted too, as a measured one would carry its noise through its whole window. That is
known as multiple shooting.

`descend` takes Levenberg-Marquardt steps. Derivatives miss a threshold that is not yet reached,
and mislead from a poor first guess, so `scan` and `search` do not use them.

Trials run on the problem's rough simulator, if it has one. After each round its error is
measured against the exact one, so the exact residuals decide where the solver ends.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np
import scipy

from sim2real.core.signals import Array
from sim2real.identify.jacobian import Jacobian, bounded_step, column_groups, is_moved
from sim2real.identify.prior import Prior
from sim2real.identify.problem import Advance, Loss, Problem

# A finite difference changes χ² by about `PERTURBED_COST`. A smaller one would measure noise.
PERTURBED_COST, FIRST_PERTURBATION = 9.0, 0.01
FINE, COARSE = 1e-5, 0.05  # the least and the largest perturbation
OF_RESOLUTION = 0.2  # the perturbation of an unknown with no likely range, in resolutions
FEW = 40  # unknowns; up to this many are perturbed one at a time
LONGEST_STEP = 2.0  # in any coordinate
DAMPINGS = np.array([0.1, 10])  # that are tried side by side, times the last best
LINEAR_DAMPING = 10.0  # the damping of a step that is not simulated
STEPS_PER_ROUND = 3
OVERSHOT = 3.0  # times a useful gain: if this much was predicted, a poor round is retried
CONVERGED = 0.005  # the solver stops when a round gains less than this fraction of χ²
INSENSITIVE = 0.2  # an unknown whose likely range changes χ² by less is not differentiated again
SLIGHT = 0.02  # or, among many unknowns, this share of all χ²
DIVERGED = 1e4  # times the span of what was measured: the residual of a simulation that blew up
POPULATION, GENERATIONS, REACH = 48, 6, 3.0  # of `search`; the reach is in prior ranges


class Solver:
    """Minimises one problem's χ². Its methods move `point`, and keep the rest up to date.

    Args:
        point: Where to start, if not at the guesses.

    Attributes:
        bounds: The lowest and the highest point. They may be narrowed.
        residuals: Measured less predicted, as window × signal × sample, and 0 where not measured.
        derivatives: The prediction's last derivatives, by each coordinate and then each state.
        sensitivities: The χ² of a unit step in each coordinate, in each signal; NaN if unknown.
    """

    residuals: Array
    loss: Loss
    _rough_error: Array  # what the exact simulator's residuals have more than the rough one's

    def __init__(
        self, problem: Problem, point: Array | None = None, advance: Advance = lambda: None
    ) -> None:
        self.problem, self._advance = problem, advance
        self.prior = prior = Prior(problem.unknowns)
        self.bounds = prior.bounds.copy()
        self.point = np.zeros(prior.size)
        self.starts = np.zeros((len(problem.measured), problem.states))
        self.derivatives = np.zeros((*problem.measured.shape, prior.size + problem.states))
        self._known = np.isfinite(problem.measured)
        span = np.ptp(problem.measured[self._known]) + problem.noise.max()
        self._worst = DIVERGED * span
        self._is_insensitive, self._damping = np.zeros(prior.size, bool), 1.0
        self.sensitivities = np.full((prior.size, len(problem.noise)), np.nan)
        self.move_to(self.point if point is None else point)

    @property
    def values(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.prior.values(self.point).items()}

    @property
    def cost(self) -> float:
        return float(self.costs(self.point, self.starts, self.residuals))

    def costs(self, points: Array, starts: Array, residuals: Array) -> Array:
        """χ², with the loss as it now stands."""
        of_starts = np.square(starts).sum(axis=(-2, -1))
        return self.loss.total(residuals) + of_starts + self.prior.penalty(points)

    def copy(self, bounds: Array | None = None) -> Self:
        other = copy.copy(self)  # no array is changed in place
        other.bounds = self.bounds if bounds is None else bounds
        return other

    def without(self, names: Collection[str]) -> Self:
        """A copy with these unknowns back at their guesses."""
        other = self.copy()
        other.move_to(self.point * ~self.prior.among(names))
        return other

    def move_to(self, point: Array) -> None:
        is_near = np.abs(point - self.point) < COARSE
        self._is_insensitive = self._is_insensitive & is_near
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
        """The problem as it was last linearised."""
        by_point, by_start = np.split(self.derivatives, [self.prior.size], axis=-1)
        return Jacobian(by_point, by_start, self.loss.weights(self.residuals))

    def linearise(
        self, names: Collection[str], exact: bool = True, step: float | None = None
    ) -> None:
        """Take derivatives by finite differences, in one batch of simulations.

        Args:
            names: The unknowns to differentiate by.
            exact: If false, unknowns that move different signals are perturbed together.
            step: The perturbation, in place of each unknown's own. `FINE` crosses no kink, such as
                stiction, so that redundant unknowns get equal derivatives. `COARSE` outweighs the
                noise of a simulation that chatters.
        """
        size, states = self.prior.size, self.problem.states
        wanted = np.r_[self.prior.among(names) & ~self._is_insensitive, np.ones(states, bool)]
        wanted[len(self.prior.names) : size] = False  # a group's centre is not simulated
        deltas = np.r_[self._perturbations(step), np.full(states, FIRST_PERTURBATION)]
        sensitivities = np.pad(self.sensitivities, ((0, states), (0, 0)), constant_values=np.nan)
        sensitivities = np.where(exact, np.nan, sensitivities * deltas[:, None] ** 2)
        batches = column_groups(np.flatnonzero(wanted), sensitivities)
        moves = np.zeros((1 + len(batches), len(deltas)))
        for move, columns in zip(moves[1:], batches, strict=True):
            move[columns] = deltas[columns]
        points, starts = self.point + moves[:, :size], self.starts + moves[:, None, size:]
        tried, weights = self._residuals(points, starts, True), self.loss.weights(self.residuals)
        tried = np.where(np.abs(tried) < self._worst, tried, np.nan)
        self.derivatives, self.sensitivities = self.derivatives.copy(), self.sensitivities.copy()
        for change, columns in zip(np.nan_to_num(tried[0] - tried[1:]), batches, strict=True):
            for column in columns:
                is_own = is_moved(sensitivities[column]) | (len(columns) == 1)
                derivatives = change * is_own[:, None] / deltas[column]
                self.derivatives[..., column] = derivatives
                if column < size:
                    sensitivity = np.square(weights[..., None] * derivatives).sum(axis=(0, 2))
                    self.sensitivities[column, is_own] = sensitivity[is_own]

    def descend(self, names: Collection[str] | None = None, rounds: int = 12) -> None:
        """Optimise these unknowns, or all. Each round linearises, and takes a few steps."""
        names, self._damping = self.prior.names if names is None else names, 1.0
        free, is_few, has_stalled = self.prior.among(names), len(names) <= FEW, False
        for _ in range(rounds):
            self.linearise(names, exact=is_few)
            jacobian, first, misfit = self.jacobian(), self.cost, self.loss.total(self.residuals)
            is_flat = np.diag(jacobian.curvature) < (INSENSITIVE if is_few else SLIGHT * misfit)
            self._is_insensitive = free & is_flat & (abs(self.point) < 1)
            undamped = self.linear_optimum(jacobian, self._room(self.point, free))
            predicted, worthwhile = first - self.costs(*undamped), CONVERGED * misfit
            for _ in range(STEPS_PER_ROUND):
                if not self._step(jacobian, free):
                    break
            gain = first - self.cost
            if self.problem.rough:
                self.move_to(self.point)
            self.loss = Loss(self.problem, self.residuals)
            # One poor round may only have overshot, if much more was predicted.
            if gain < worthwhile and (has_stalled or predicted < OVERSHOT * worthwhile):
                return
            has_stalled = bool(gain < worthwhile)

    def scan(self, options: Sequence[Mapping[str, float]], gain: float) -> bool:
        """Try each option, and take those that lower χ² by `gain`. Returns whether any did.

        Once a Jacobian is known, an option is judged by the χ² after the other unknowns adjust.
        """
        points = np.array([self.point, *(self.prior.moved(self.point, each) for each in options)])
        here, *costs = self.expected_costs(np.clip(points, *self.bounds))
        # Each further change is made on top of the better ones, since two may explain one thing.
        changed: set[str] = set()
        series = [self.point]
        for index in np.argsort(costs):
            if costs[index] < here - gain and changed.isdisjoint(options[index]):
                changed.update(options[index])
                series.append(np.clip(self.prior.moved(series[-1], options[index]), *self.bounds))
        if changed:
            totals = self.expected_costs(np.array(series)) + gain * np.arange(len(series))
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

    def _perturbations(self, step: float | None) -> Array:
        prior, wanted = self.prior, PERTURBED_COST / (self.sensitivities.sum(axis=1) + 1e-12)
        deltas = np.clip(np.nan_to_num(np.sqrt(wanted), nan=FIRST_PERTURBATION), FINE, COARSE)
        deltas = np.full_like(deltas, step) if step else deltas
        is_flat = np.flatnonzero([not each.likely for each in prior.unknowns.values()])
        deltas[is_flat] = OF_RESOLUTION * prior.resolutions[is_flat]
        return np.where(self.point + deltas > prior.bounds[1], -deltas, deltas)

    def linear_optimum(self, jacobian: Jacobian, room: Array) -> tuple[Array, Array, Array]:
        """The point, starts and residuals after an undamped step, if the problem were linear."""
        gradient = jacobian.gradients(self.residuals, self.starts).sum(axis=0)
        step = self._damped_step(jacobian, room, self.point, gradient, 0)
        return self.point + step, *jacobian.after(self.residuals, self.starts, step)

    def _room(self, points: Array, free: Array) -> Array:
        """The lowest and the highest step from a point, or from each of several."""
        return np.clip(self.bounds - points[..., None, :], -LONGEST_STEP, LONGEST_STEP) * free

    def _damped_step(
        self, jacobian: Jacobian, room: Array, point: Array, gradient: Array, damping: float
    ) -> Array:
        """Solves (H + P + λI)·δ = g − P·z within `room`, where P is the prior's precision."""
        precision = self.prior.precision(point)
        curvature = jacobian.curvature + precision + damping * np.eye(len(point))
        return bounded_step(curvature, gradient - precision @ point, *room)

    def _step(self, jacobian: Jacobian, free: Array) -> bool:
        """One step, with the best of a few dampings λ.

        If none lowers χ², each takes a second step from where it landed, to follow a curved valley.
        Returns whether the best of them all gained enough for another to be worth trying.
        """
        dampings, present = self._damping * DAMPINGS, self.cost
        points = np.tile(self.point, (len(dampings), 1))
        starts = np.tile(self.starts, (len(dampings), 1, 1))
        residuals = np.broadcast_to(self.residuals, (len(dampings), *self._known.shape))
        trials: list[tuple[float, float, Array, Array, Array]] = []
        for _ in range(2):
            gradients = jacobian.gradients(residuals, starts).sum(axis=1)
            moves = zip(self._room(points, free), points, gradients, dampings, strict=True)
            steps = np.array([self._damped_step(jacobian, *each) for each in moves])
            points, starts = points + steps, jacobian.after(residuals, starts, steps)[0]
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
        return cost < (1 - CONVERGED) * present

    def expected_costs(self, points: Array) -> Array:
        """χ² at each point, minus what one damped step with the current Jacobian would gain."""
        steps, starts, left = self.adjusted(self.try_points(points), self.starts)
        return self.costs(points, starts, left) + LINEAR_DAMPING * np.square(steps).sum(axis=1)

    def adjusted(self, residuals: Array, starts: Array) -> tuple[Array, Array, Array]:
        """For each trial's residuals: that damped step, and the starts and residuals after it."""
        jacobian = self.jacobian()
        gradients = jacobian.gradients(residuals, starts).sum(axis=1)
        curvature = jacobian.curvature + LINEAR_DAMPING * np.eye(self.prior.size)
        steps = np.linalg.solve(curvature, gradients.T).T
        return steps, *jacobian.after(residuals, starts, steps)

    def _residuals(self, points: Array, starts: Array, rough: bool) -> Array:
        self._advance()
        predict = (rough and self.problem.rough) or self.problem.predict
        residuals = self.problem.measured - predict(self.prior.values(points), starts)
        return np.where(np.abs(residuals) < self._worst, residuals, self._worst * self._known)
