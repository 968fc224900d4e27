"""How sure a fit is: 95% intervals, and sets of values that all explain the data.

About the best point the posterior is taken to be Gaussian. Its textbook covariance (H + P)⁻¹ is far
too narrow, since a model's errors last for many windows. Three things widen it:

- A jackknife. The fit is solved again with one block of neighbouring windows left out at a time.
- Each run's own optimum, where that is precise, lies within the interval.
- A temperature T, which divides H. What a model lacks does not average out with more data, so T
  rises until the drawn robots' motions are spread as widely as the residuals.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import compress

import numpy as np
import scipy

from sim2real.core.signals import Array
from sim2real.identify.fit import Estimate
from sim2real.identify.prior import Unknown
from sim2real.identify.solver import INSENSITIVE, Solver

BLOCKS = 12  # of neighbouring windows in each run, taken to be independent of each other
FEWEST_BLOCKS = 4
PRECISE = 0.25  # of the prior range: how well one run must determine an unknown to count alone
DRAWS = 48  # their lowest and highest make an interval of about 95%
NARROWER = 2.0  # scales the prior's precision for draws, so that they just fill its range
TEMPERATURES = 2.0 ** np.arange(20)
COVERED = 0.97  # the share of residuals that should lie within the draws' spread
# The draws must still explain the data. Their spread lies between these, times the residuals' RMS,
# and gives up no more than this share of the χ² that the fit gained on the first guesses.
NARROWEST, WIDEST, OF_GAIN = 0.5, 1.6, 0.15
WALL = 4.0  # a rise in χ² of two standard deviations
STRAY = 1.5  # times its linear prediction: the χ² at which a draw is rejected
HALVINGS, CORRECTIONS = 7, 4
MOST_WALLS = 6


class Posterior:
    """The Laplace approximation at the solver's point. Arrays have an entry a coordinate.

    A wall is a value beyond which χ² jumps, as at a threshold. It limits intervals and draws.

    Args:
        names: The unknowns that may vary. The others are held fixed.
    """

    def __init__(self, solver: Solver, names: Collection[str]) -> None:
        self._solver, self._prior, self._point = solver, solver.prior, solver.point
        self._free = solver.prior.among(names)
        self._jacobian = solver.jacobian()
        self._gradients = self._jacobian.gradients(solver.residuals, solver.starts)
        runs = solver.problem.runs
        self._runs = np.zeros(len(solver.residuals), int) if runs is None else runs
        self._precision = solver.prior.precision(solver.point)
        self.temperature, self._narrowing, self.walls = 1.0, 1.0, solver.bounds.copy()
        self.is_rough = False

    def estimates(self, source: str, draws: Array | None = None) -> dict[str, Estimate]:
        """With no `draws`, the intervals and the draws are those of the Gaussian."""
        prior, point = self._prior, self._point
        if draws is None:
            reach = 1.96 * np.sqrt(np.diag(self._covariance()))
            ends = np.clip([point - reach, point + reach], *self.walls)
            draws = np.clip(self._gaussian_draws(), *ends)
        else:
            ends = np.array([draws.min(axis=0), draws.max(axis=0)])
        optima = np.vstack([ends, point, *self._single_run_optima()])
        ends = np.clip([optima.min(axis=0), optima.max(axis=0)], *self.walls)
        is_narrow = np.ptp(ends, axis=0)[: len(prior.names)] < 2 * prior.resolutions
        values, limits, drawn = prior.values(point), prior.values(ends), prior.values(draws)
        return {
            name: Estimate(
                value=float(values[name]),
                low=float(limits[name][0]),
                high=float(limits[name][1]),
                source=source,
                identified=bool(is_narrow[index]),
                at_bound=_is_at_bound(values[name], unknown) and bool(np.ptp(ends[:, index]) < 1),
                draws=tuple(drawn[name].tolist()),
            )
            for index, (name, unknown) in enumerate(prior.unknowns.items())
            if self._free[index]
        }

    def insensitive(self) -> list[str]:
        """The unknowns that the data hardly constrain."""
        is_flat = (np.diag(self._jacobian.curvature) < INSENSITIVE) & (abs(self._point) < 1)
        has_no_wall = (self.walls == self._solver.bounds).all(axis=0)
        return list(compress(self._prior.names, self._free & is_flat & has_no_wall))

    def cost_of_holding(self, values: Mapping[str, float]) -> float:
        """The rise in χ² if some unknowns move by d to these values and the rest adjust: dᵀΣ⁻¹d."""
        own = self._prior.among(values)
        moves = (self._prior.moved(self._point, values) - self._point)[own]
        covariance = self._inverse(self._jacobian.curvature + self._precision)[np.ix_(own, own)]
        return float(moves @ np.linalg.solve(covariance, moves))

    def allow_for_model_error(self) -> None:
        """Raise the temperature until the draws' linearised predictions cover the residuals."""
        solver, known = self._solver, np.isfinite(self._solver.problem.measured)
        self._narrowing = NARROWER
        beyond_noise = np.abs(solver.residuals) - 2 * solver.problem.noise[:, None]
        scales = solver.loss.weights(solver.residuals)[..., None]
        zero = np.zeros(self._prior.size)
        _, at_guess = self._jacobian.after(solver.try_points(zero[None])[0], solver.starts, zero)
        best, guessed = (np.square(scales * each).sum() for each in (solver.residuals, at_guess))
        widest = np.clip(OF_GAIN * (guessed - best), NARROWEST**2 * best, WIDEST**2 * best)
        for self.temperature in TEMPERATURES:
            steps = self._gaussian_draws()[: DRAWS // 2] - self._point
            _, changes = self._jacobian.after(0 * solver.residuals, 0 * solver.starts, steps)
            spread = np.sqrt(np.mean(np.square(changes), axis=0))
            is_covered = np.mean(beyond_noise[known] < 2 * spread[known]) > COVERED
            if is_covered or 2 * np.square(scales * spread).sum() > widest:
                return

    def find_walls(self, names: Collection[str]) -> None:
        """Find by bisection where χ² jumps, though the Jacobian does not predict it."""
        solver, wall = self._solver, WALL * self.temperature
        indices = np.repeat([i for i, name in enumerate(self._prior.names) if name in names], 2)
        if not len(indices):
            return
        sides, curvature = np.arange(len(indices)) % 2, np.diag(self._jacobian.curvature)[indices]
        reach = np.minimum(np.sqrt(wall / (curvature + 1e-12)), 2) * (2 * sides - 1)
        outer = np.clip(self._point[indices] + reach, *solver.bounds[:, indices])
        inner = self._point[indices]

        def leaps(places: Array, among: Array) -> Array:
            points = np.tile(self._point, (len(among), 1))
            points[np.arange(len(among)), indices[among]] = places
            starts, linear = self._after(points - self._point)
            actual = solver.try_points(points, starts) - self._linearisation_error
            return solver.loss.total(actual) - solver.loss.total(linear) > 2 * wall

        walled = np.flatnonzero(leaps(outer, np.arange(len(indices))))
        if len(walled) > max(len(indices) / 4, MOST_WALLS):
            # No robot has so many thresholds. Its simulation chatters.
            self.is_rough = True
            return
        for _ in range(HALVINGS if len(walled) else 0):
            middle = (inner[walled] + outer[walled]) / 2
            is_beyond = leaps(middle, walled)
            outer[walled[is_beyond]] = middle[is_beyond]
            inner[walled[~is_beyond]] = middle[~is_beyond]
        self.walls[sides[walled], indices[walled]] = inner[walled]

    def centre_between_walls(self) -> dict[str, float]:
        """Move each unknown that has a wall on both sides to the middle. Returns their values."""
        is_walled = (self.walls != self._solver.bounds).all(axis=0)
        self._point = np.where(is_walled, self.walls.mean(axis=0), self._point)
        values = self._prior.values(self._point).items()
        return {name: float(value) for name, value in compress(values, is_walled)}

    def checked_draws(self) -> Array:
        """Draws that have been confirmed by simulation, as draw × coordinate.

        The problem is not linear, so a Gaussian draw may fit badly. Each is corrected until its
        residuals match the linear prediction, and is moved towards the optimum if that fails.
        """
        solver, jacobian = self._solver, self._jacobian
        inverse = self._inverse(self._tempered_precision())
        steps = self._gaussian_draws() - self._point
        draws, unchecked = self._point + steps, np.arange(DRAWS)
        if self.is_rough:
            return draws
        for attempt in range(1, 3 * CORRECTIONS):
            starts, linear = self._after(steps[unchecked])
            actual = solver.try_points(draws[unchecked], starts)
            excess = actual - linear - self._linearisation_error
            _, left = jacobian.after(excess, 0 * solver.starts, np.zeros(self._prior.size))
            allowed = STRAY * solver.loss.total(linear) + WALL * self._free.sum()
            strays = solver.loss.total(linear + left) > allowed
            unchecked, excess = unchecked[strays], excess[strays]
            if not len(unchecked):
                break
            if attempt % CORRECTIONS == 0:
                steps[unchecked] /= 2
                draws[unchecked] = self._point + steps[unchecked]
            else:
                pulls = jacobian.gradients(excess, 0 * solver.starts).sum(axis=1) / self.temperature
                draws[unchecked] = np.clip(draws[unchecked] + pulls @ inverse, *self.walls)
        draws[unchecked] = self._point + steps[unchecked] / 2
        return draws

    @cached_property
    def _linearisation_error(self) -> Array:
        """By how much the best point itself misses the linear prediction, as its starts settle."""
        best = self._solver.point
        settled, expected = self._after(0 * best)
        return self._solver.try_points(best[None], settled[None]) - expected

    def _after(self, steps: Array) -> tuple[Array, Array]:
        return self._jacobian.after(self._solver.residuals, self._solver.starts, steps)

    def _gaussian_draws(self) -> Array:
        """In opposite pairs. One that passes a wall is folded back."""
        sizes, axes = np.linalg.eigh(covariance := self._covariance())
        root = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T
        normal = np.random.default_rng(0).standard_normal((DRAWS // 2, self._prior.size))
        steps = np.vstack([normal, -normal]) @ root * self._free
        # Folding the whole step keeps its trade-offs, where clipping one coordinate would not.
        for _ in range(3):
            over = np.clip(self._point + steps, *self.walls) - self._point - steps
            sizes = np.maximum(np.diag(covariance), 1e-18)
            for step, each in zip(steps, over, strict=True):
                if each.any():
                    worst = np.argmax(np.square(each) / sizes)
                    step += 1.5 * each[worst] * covariance[worst] / sizes[worst]
        return np.clip(self._point + steps, *self.walls)

    def _covariance(self) -> Array:
        """The textbook covariance, or the jackknife's in the directions where that is wider."""
        precision, free = self._tempered_precision(), np.ix_(self._free, self._free)
        sizes, axes = scipy.linalg.eigh(
            precision[free] @ self._jackknife[free] @ precision[free], precision[free]
        )
        covariance = np.zeros_like(precision)
        covariance[free] = axes * np.maximum(sizes, 1) @ axes.T
        return covariance

    def _tempered_precision(self) -> Array:
        """Between two walls, an unknown is taken to have the spread that just reaches both."""
        is_walled = (self.walls != self._solver.bounds).all(axis=0)
        widths = np.maximum(np.ptp(self.walls, axis=0), 1e-9)
        of_walls = np.diag(is_walled * (2 * 1.96 / widths) ** 2)
        of_data = self._jacobian.curvature / self.temperature
        return of_data + self._narrowing * self._precision + of_walls

    @cached_property
    def _jackknife(self) -> Array:
        return self._jackknife_of(np.ones(len(self._runs), bool))

    def _jackknife_of(self, windows: Array) -> Array:
        """(n − 1) · the covariance of the n solutions that each lack a block, with Student's t."""
        blocks = np.zeros(len(self._runs), int)
        for run in np.unique(self._runs):
            size = np.sum(self._runs == run)
            blocks[self._runs == run] = run * BLOCKS + np.arange(size) * BLOCKS // size
        count = len(present := np.unique(blocks[windows]))
        if count < FEWEST_BLOCKS or self._solver.problem.runs is None:
            return np.zeros_like(self._precision)
        _, overall = self._solution(slice(None))
        steps = [self._solution(windows & (blocks != each))[1] - overall for each in present]
        widening = scipy.stats.t.ppf(0.975, count - 1) / 1.96
        return widening**2 * (count - 1) * np.atleast_2d(np.cov(steps, rowvar=False, bias=True))

    def _single_run_optima(self) -> list[Array]:
        """Each run's own optimum, in the coordinates that the run determines precisely."""
        optima, firm = [], np.full(self._prior.size, PRECISE)
        _, overall = self._solution(slice(None))
        firm[: len(self._prior.names)] = np.minimum(self._prior.resolutions, PRECISE)
        for run in np.unique(self._runs) if np.ptp(self._runs) else ():
            own = self._runs == run
            if own.sum() >= FEWEST_BLOCKS:
                textbook, step = self._solution(own)
                reach = 1.96 * np.sqrt(np.diag(np.maximum(self._jackknife_of(own), textbook)))
                optima.append(self._point + np.where(reach < firm, step - overall, 0))
        return optima

    def _solution(self, windows: Array | slice) -> tuple[Array, Array]:
        """The textbook covariance and the Gauss-Newton step, from these windows alone."""
        covariance = self._inverse(self._jacobian.curvatures[windows].sum(axis=0) + self._precision)
        gradient = self._gradients[windows].sum(axis=0) - self._precision @ self._point
        return covariance, covariance @ gradient

    def _inverse(self, precision: Array) -> Array:
        inverse, free = np.zeros_like(precision), np.ix_(self._free, self._free)
        inverse[free] = np.linalg.inv(precision[free])
        return inverse


def _is_at_bound(value: Array, unknown: Unknown) -> bool:
    """A bound at 0 is physical, and a guess may start on a bound, so neither counts."""
    bounds = [bound for bound in (unknown.low, unknown.high) if bound not in (0, unknown.guess)]
    return bool(np.isclose(value, bounds, rtol=1e-4, atol=0).any())
