"""Solves a problem with few unknowns, and gives an estimate of each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sim2real.identify.fit import Estimate
from sim2real.identify.posterior import WALL, Posterior
from sim2real.identify.problem import Advance, Problem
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
    if has_thresholds and (solver.loss.variances > np.square(problem.noise)).any():
        solver = _best_of_restarts(solver)
    solver.linearise(names)
    if has_thresholds:
        _flatten_kinks(solver)
    posterior, held = Posterior(solver, names), {}
    if has_thresholds:
        posterior.find_walls(names)
        held = posterior.centre_between_walls()
    found = posterior.estimates(source)
    for name, value in (defaults or {}).items():
        if found[name].identified:
            continue
        if posterior.cost_of_holding(held | {name: value}) < WALL * (1 + len(held)):
            held[name] = value
        else:
            found[name] = replace(found[name], together=True)
    if not held:
        return found
    solver.move_to(solver.prior.moved(solver.point, held))
    if rest := [name for name in names if name not in held]:
        solver.descend(rest)
    for name, value in (solver.values | held).items():
        each, shift = found[name], value - found[name].value
        low, high = min(each.low, value), max(each.high, value)
        draws = tuple(min(max(draw + shift, low), high) for draw in each.draws)
        found[name] = replace(each, value=value, low=low, high=high, draws=draws)
    return found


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
