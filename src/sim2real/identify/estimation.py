"""From a problem with few unknowns to an estimate of each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sim2real.identify.fit import Estimate
from sim2real.identify.posterior import WALL, Posterior
from sim2real.identify.problem import Advance, Problem
from sim2real.identify.solver import Solver

FAR = 4  # times the distance at which the slopes say that χ² has risen by `WALL`


def solve(
    problem: Problem,
    source: str,
    advance: Advance = lambda: None,
    otherwise: Mapping[str, float] | None = None,
    has_thresholds: bool = False,
) -> dict[str, Estimate]:
    """The best values, with their intervals.

    Args:
        source: Where the data are from, for the estimates.
        otherwise: Values that unknowns go back to if they are not identified, and if the data do
            not mind. The rest are then fitted again, so that all the values belong together.
        has_thresholds: Whether slopes may mislead, as with stiction. It is then also searched
            without them, and an unknown that only has to lie between two limits goes midway.
    """
    solver, names = Solver(problem, advance=advance), list(problem.unknowns)
    if has_thresholds:
        solver.search(names)
    solver.descend()
    solver.linearise(names)
    if has_thresholds:
        _flatten_kinks(solver)
    posterior, held = Posterior(solver, names), {}
    if has_thresholds:
        posterior.find_walls(names)
        held = posterior.centre_between_walls()
    found = posterior.estimates(source)
    for name, value in (otherwise or {}).items():
        if not found[name].identified and posterior.cost_of_holding(held | {name: value}) < WALL * (
            1 + len(held)
        ):
            held[name] = value
        elif not found[name].identified:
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


def _flatten_kinks(solver: Solver) -> None:
    """At the edge of a plateau a slope is steep, and yet a far step back costs nothing."""
    count, curvatures = len(solver.prior.names), np.diag(solver.jacobian().curvature)
    steps = np.diag(FAR * np.sqrt(WALL / np.maximum(curvatures, WALL)))[:count]
    points = solver.point + np.vstack([steps, -steps])
    rises = (
        solver.loss.costs(solver.try_points(points)) - solver.loss.costs(solver.residuals)
    ).sum(axis=(1, 2))
    is_inside = (np.clip(points, *solver.bounds) == points).all(axis=1)
    is_flat = ((rises < WALL) & is_inside).reshape(2, count).any(axis=0)
    solver.slopes[..., np.flatnonzero(is_flat)] = 0
