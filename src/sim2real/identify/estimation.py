"""Solves a problem with few unknowns, and gives an estimate of each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sim2real.identify.fit import Estimate
from sim2real.identify.posterior import WALL, Posterior
from sim2real.identify.problem import OUTLIER, Advance, Problem
from sim2real.identify.solver import Solver

FAR = 4  # times the distance at which the Jacobian predicts a rise in χ² of `WALL`


def solve(
    problem: Problem,
    source: str,
    advance: Advance = lambda: None,
    defaults: Mapping[str, float] | None = None,
    has_thresholds: bool = False,
) -> dict[str, Estimate]:
    """Fit a problem, and return each unknown's best value with its 95% interval.

    Args:
        problem: The unknowns, the measurements and the function that predicts them.
        source: Where the data came from, which each estimate records.
        advance: Called now and then, to show progress.
        defaults: Values to which unidentified unknowns return, if the data allow it. The other
            unknowns are then fitted again, so that all the values are consistent.
        has_thresholds: Whether the predictions have steps, as with stiction. A search without
            gradients then runs first, and an unknown that is only bounded on both sides is put
            midway.
    """
    solver, names = Solver(problem, advance=advance), list(problem.unknowns)
    if has_thresholds:
        solver.search(names)
    solver.descend()
    if has_thresholds and _misfits(solver):
        solver = _best_of_restarts(solver)
    solver.linearise(names)
    if has_thresholds:
        _flatten_kinks(solver)
    posterior, centred = Posterior(solver, names), {}
    if has_thresholds:
        posterior.find_walls(names)
        centred = posterior.centre_between_walls()
    found = posterior.estimates(source)
    unidentified = {n: value for n, value in (defaults or {}).items() if not found[n].identified}
    returned: dict[str, float] = {}
    for name, value in unidentified.items():
        if posterior.cost_of_holding(held := centred | returned | {name: value}) < WALL * len(held):
            returned[name] = value
    refitted = _holding(solver, held := centred | returned)
    rise = solver.loss.total(refitted.residuals) - solver.loss.total(solver.residuals)
    if has_thresholds and returned and rise > WALL * len(held):  # a step lay on the way
        returned, refitted = {}, _holding(solver, centred)
    for name, value in (refitted.values | centred | returned).items():
        each, shift = found[name], value - found[name].value
        low, high = min(each.low, value), max(each.high, value)
        found[name] = replace(
            each,
            value=value,
            low=low,
            high=high,
            draws=tuple(min(max(draw + shift, low), high) for draw in each.draws),
            together=name in unidentified and name not in returned,
        )
    return found


def _misfits(solver: Solver) -> bool:
    """Whether noise fails to explain the usual window, or one lies far beyond it."""
    noise, errors = np.square(solver.problem.noise), solver.loss.mean_squares(solver.residuals)
    return bool((solver.loss.variances > noise).any() or (errors > OUTLIER**2 * noise).any())


def _holding(solver: Solver, held: Mapping[str, float]) -> Solver:
    """A copy with these unknowns at these values, and the rest fitted again."""
    if not held:
        return solver
    other = solver.copy()
    other.move_to(other.prior.moved(other.point, held))
    if rest := [name for name in other.prior.names if name not in held]:
        other.descend(rest)
    return other


def _best_of_restarts(solver: Solver) -> Solver:
    """The search may end in a valley where one far-off value makes up for a threshold.

    So the fit is started again with each unknown in turn back at its guess.
    """
    for name in solver.prior.names:
        other = solver.without([name])
        other.descend()
        if solver.costs(other.point, other.starts, other.residuals) < solver.cost - WALL:
            solver = other
    return solver


def _flatten_kinks(solver: Solver) -> None:
    """Zero the derivatives taken at the edge of a plateau, where a long step back costs nothing."""
    count, curvatures = len(solver.prior.names), np.diag(solver.jacobian().curvature)
    steps = np.diag(FAR * np.sqrt(WALL / np.maximum(curvatures, WALL)))[:count]
    points = solver.point + np.vstack([steps, -steps])
    rises = solver.loss.total(solver.try_points(points)) - solver.loss.total(solver.residuals)
    is_inside = (np.clip(points, *solver.bounds) == points).all(axis=1)
    is_flat = ((rises < WALL) & is_inside).reshape(2, count).any(axis=0)
    solver.derivatives[..., np.flatnonzero(is_flat)] = 0
