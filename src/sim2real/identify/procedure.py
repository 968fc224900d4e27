"""The order in which a whole rig is fitted, from first guesses that may be poor.

1. A few short windows find the scale. In those, even a poor guess stays near the log.
2. The usual mistakes are tried, before any parameter is bent to make up for one.
3. Long windows settle the values. An optional effect is kept only if it explains enough.
4. The posterior gives the intervals and the draws.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.identify.conventions import corrected, described
from sim2real.identify.fit import Estimate, Fit
from sim2real.identify.hints import Hints, grouped
from sim2real.identify.mistakes import MistakeSearch
from sim2real.identify.posterior import Posterior
from sim2real.identify.problem import Advance, changes
from sim2real.identify.run import Run
from sim2real.identify.solver import COARSE, FEW, FINE, INSENSITIVE, Solver
from sim2real.identify.stage import Stage, source_of
from sim2real.identify.touches import as_mistake, touched
from sim2real.rig.conventions import Conventions

SHORT_WINDOW = 0.3  # s at the most
INITIAL_FRACTION, POSTERIOR_FRACTION = 1 / 9, 1 / 5  # of the most seconds that are fitted
FOLLOWED = 0.3  # of a signal's motion: the largest error at which long windows are still usable
TRIAL_SIZES = (0.2, 0.6, 1.8)  # coordinates at which a sudden effect is tried
SIGNIFICANT = 12.0  # χ² that an effect must explain: three and a half standard deviations
MATERIAL = 0.1  # and this fraction of a signal's χ², as real logs always hold model error


class Procedure:
    """One fit of a whole rig.

    Args:
        stage: The long windows, and every unknown.
        tolerances: Of each signal that the stage predicts.
    """

    def __init__(
        self,
        stage: Stage,
        prior: Params,
        tolerances: Mapping[str, float],
        hints: Hints,
        advance: Advance,
    ) -> None:
        if not stage.unknowns:
            raise UserError("no parameter has a range, so there is nothing to fit")
        self._stage, self._prior, self._hints, self._advance = stage, prior, hints, advance
        self._tolerances, self._unknowns = tolerances, stage.all_unknowns(prior)
        self._effects = [name for name, each in self._unknowns.items() if each.is_optional]
        self._usual = [name for name in self._unknowns if name not in self._effects]
        self._passes = 1 if len(self._usual) > FEW else 2  # a small fit has time to spare
        self._plain: dict[str, float] = {}

    def fit(self, runs: Sequence[Run]) -> Fit:
        stage, prior, tolerances = self._stage, self._prior, self._tolerances
        found, search = self.mistakes(runs)
        for each in found:
            stage, runs = corrected(stage, runs, each)
        short, initial = search.stage, search.solver
        touches = zip(runs, touched(short, runs, prior, initial.values, tolerances), strict=True)
        clear = [replace(run, hidden=run.hidden | rows) for run, rows in touches]
        if self._hints.may_shorten_windows:
            stage = self._shortened(stage, clear, initial)
        solver = self._refine(stage, clear, initial)
        fit = Fit(self._estimates(stage, clear, solver))
        fit.findings["effects"] = [name for name in self._effects if name in fit.estimates]
        whole = [replace(run, hidden=run.skipped) for run in runs]
        fit.touched = touched(short, whole, prior, solver.values, tolerances)
        fit.mistake = described(found, runs[0].rig) if found else as_mistake(whole, fit.touched)
        return fit

    def mistakes(self, runs: Sequence[Run]) -> tuple[list[Conventions], MistakeSearch]:
        """Steps 1 and 2. The search has fitted the runs with the mistakes corrected."""
        stage, fit = self._stage, self._fit_roughly
        window = SHORT_WINDOW if callable(stage.window) else min(SHORT_WINDOW, stage.window / 3)
        short = replace(stage, window=window, overlaps=1, seconds=INITIAL_FRACTION * stage.seconds)
        solver = fit(short, runs, None)
        self._advance(remark="trying the usual mistakes")
        search = MistakeSearch(short, runs, solver, self._prior, self._tolerances, self._hints, fit)
        return search.find(), search

    def _fit_roughly(self, stage: Stage, runs: Sequence[Run], start: Array | None) -> Solver:
        solver = self._solver(stage, runs, "finding the scale")
        if start is not None:
            solver.move_to(start)
            solver.descend(self._in_use(solver), rounds=4)
            return solver
        self._hints.first_guess(solver, self._usual)
        solver.descend(self._in_use(solver), rounds=3)
        options = self._hints.far_values(solver, self._usual) + self._limits(runs, solver)
        solver.scan(options, 2 * _significant_gain(solver))
        solver.sensitivities = solver.sensitivities * np.nan  # a long jump makes them stale
        solver.descend(self._in_use(solver), rounds=6)
        return solver

    def _shortened(self, stage: Stage, runs: Sequence[Run], initial: Solver) -> Stage:
        """Halve the windows until the simulator stays near the log, as an unstable robot needs."""
        while not callable(stage.window) and stage.window > 2 * SHORT_WINDOW:
            windows = stage.windows(runs, INITIAL_FRACTION * stage.seconds)
            problem = stage.problem(windows, self._prior)
            error = problem.usual_variances(problem.measured - problem.predicted(initial.values))
            motion = problem.usual_variances(changes(problem.measured))
            if np.exp(np.mean(np.log(error / motion))) < FOLLOWED**2:
                break
            stage = replace(stage, window=stage.window / 2)
        return stage

    def _refine(self, stage: Stage, runs: Sequence[Run], initial: Solver) -> Solver:
        solver = self._solver(stage, runs, "fitting", initial)
        solver.descend(self._in_use(solver), rounds=4)
        # Effects come last, or they would stand in for what has yet to settle.
        self._note_if_plain(solver)
        sudden = self._hints.thresholds(self._effects)
        gradual = [name for name in self._effects if name not in sudden]
        for attempt in range(self._passes):
            options = self._limits(runs, solver) + self._trial_sizes(solver, sudden)
            if solver.scan(options, _significant_gain(solver)):
                solver.descend(self._in_use(solver), rounds=3)
                self._note_if_plain(solver)
            elif attempt:
                break
            solver.descend([*self._in_use(solver), *gradual], rounds=3 * self._passes)
        if unreached := self._unreached(runs, solver.values):
            solver = solver.without(unreached)
            rest = [name for name in (*self._in_use(solver), *gradual) if name not in unreached]
            solver.descend(list(dict.fromkeys(rest)), rounds=2 * self._passes)
        # Derivatives cannot show what a threshold explains, so the fit is tried without each.
        for effect in self._present(sudden, solver) + self._lowered(runs, solver.values):
            without = solver.without(effect)
            without.descend(self._in_use(without), rounds=2 * self._passes)
            cost = solver.costs(without.point, without.starts, without.residuals) - solver.cost
            solver = without if cost < _significant_gain(solver) else solver
        return self._without_weak_effects(solver, gradual)

    def _without_weak_effects(self, solver: Solver, effects: list[str]) -> Solver:
        """Reset the effects that explain little, and the unknowns that the data do not show."""
        posterior = Posterior(solver, self._in_use(solver))

        def cost_without(names: list[str]) -> float:
            return posterior.cost_of_holding({name: self._unknowns[name].guess for name in names})

        dropped: list[str] = []
        for effect in sorted(self._present(effects, solver), key=cost_without):
            if cost_without(dropped + effect) - cost_without(dropped) < _significant_gain(solver):
                dropped += effect
        idle = dropped + [n for n in posterior.insensitive() if not self._unknowns[n].group]
        solver = solver.without(idle)
        if dropped:
            rest = [name for name in self._in_use(solver) if name not in idle]
            solver.descend(rest, rounds=self._passes**2)
        return solver

    def _note_if_plain(self, solver: Solver) -> None:
        if self._hints.is_plain(self._in_use(solver)):
            self._plain = solver.values

    def _estimates(self, stage: Stage, runs: Sequence[Run], best: Solver) -> dict[str, Estimate]:
        """Unknowns that the data do not show are left out, and keep their guesses and ranges.

        Long logs are thinned, as model error and not noise dominates the remaining uncertainty.
        """
        stage = replace(stage, seconds=POSTERIOR_FRACTION * stage.seconds)
        solver = self._solver(stage, runs, "estimating the uncertainty", best)
        names, source = self._in_use(solver), source_of(runs)
        solver.descend([], rounds=6 * bool(solver.problem.states))
        sensitivity = dict(zip(solver.prior.names, best.sensitivities.sum(axis=1), strict=False))
        informative = [name for name in names if not sensitivity[name] < INSENSITIVE]
        solver.linearise(informative, step=FINE if self._hints.is_plain(names) else None)
        posterior = Posterior(solver, names)
        posterior.allow_for_model_error()
        posterior.find_walls(self._hints.thresholds(names))
        if posterior.is_rough:  # small steps then measure only the chatter, and claim certainty
            solver.linearise(informative, step=COARSE)
            posterior = Posterior(solver, names)
            posterior.is_rough = True
            posterior.allow_for_model_error()
        insensitive = posterior.insensitive()
        found = posterior.estimates(source, posterior.checked_draws())
        plain = {} if self._hints.is_plain(names) else self._plain
        shown = {n for n in names if n not in insensitive or found[n].value != self._prior[n]}
        return {
            name: replace(found[name], together=not found[name].identified, plain=plain.get(name))
            for together in grouped(self._unknowns, names)
            if shown.intersection(together)
            for name in together
        }

    def _solver(
        self, stage: Stage, runs: Sequence[Run], remark: str, after: Solver | None = None
    ) -> Solver:
        if not (windows := stage.windows(runs)):
            raise UserError("the logs hold no unbroken stretch that is long enough to fit")
        problem = stage.quick_problem(windows, self._prior, after.values if after else {})
        solver = Solver(
            problem, after.point if after else None, partial(self._advance, remark=remark)
        )
        if after:
            solver.sensitivities = after.sensitivities
        return solver

    def _in_use(self, solver: Solver) -> list[str]:
        """All but the effects that are absent from every member of their group."""
        values = solver.values
        return self._usual + [
            name
            for together in grouped(self._unknowns, self._effects)
            if any(values[name] != self._unknowns[name].guess for name in together)
            for name in together
        ]

    def _present(self, effects: Sequence[str], solver: Solver) -> list[list[str]]:
        return grouped(self._unknowns, [name for name in effects if name in self._in_use(solver)])

    def _trial_sizes(self, solver: Solver, effects: Sequence[str]) -> list[dict[str, float]]:
        """Values to try for each effect that is still absent, and whose guess is 0."""
        absent = [name for name in effects if name not in self._in_use(solver)]
        sizes = solver.prior.values(np.outer(TRIAL_SIZES, np.ones(solver.prior.size)))
        return [
            dict.fromkeys(together, float(size))
            for together in grouped(self._unknowns, absent)
            for size in sizes[together[0]]
            if not self._unknowns[together[0]].guess
        ]

    def _limits(self, runs: Sequence[Run], solver: Solver) -> list[dict[str, float]]:
        """A group's members are given one value together, as the largest that any would try."""
        tries = self._hints.limits(runs, solver.values)
        options = [
            dict.fromkeys(together, float(max(values)))
            for together in grouped(self._unknowns, [n for n in tries if n in self._unknowns])
            for values in zip(*(tries[name] for name in together), strict=True)
        ]
        return [
            option
            for option in options
            if any(self._hints.reaches(runs, name, solver.values | option) for name in option)
        ]

    def _lowered(self, runs: Sequence[Run], values: Mapping[str, float]) -> list[list[str]]:
        """Limits that the model states, but that are now below their ranges, with their groups."""
        limits = self._hints.limits(runs, values)
        lowered = {
            name
            for name, each in self._unknowns.items()
            if name in limits and name in self._usual and each.likely
            if values[name] < each.likely[0]
        }
        return [each for each in grouped(self._unknowns, self._usual) if lowered.intersection(each)]

    def _unreached(self, runs: Sequence[Run], values: Mapping[str, float]) -> list[str]:
        """Limits that were lowered, but that the runs never meet: they stand in for a lag, say."""
        limits = [name for name in self._hints.limits(runs, values) if name in self._unknowns]
        groups = {self._unknowns[name].group for name in limits} - {None}
        members = [n for n, each in self._unknowns.items() if n in limits or each.group in groups]
        return [
            name
            for together in grouped(self._unknowns, members)
            if not any(self._hints.reaches(runs, n, values) for n in together if n in limits)
            for name in together
            if values[name] < self._unknowns[name].guess
        ]


def _significant_gain(solver: Solver) -> float:
    per_signal = solver.loss.total(solver.residuals) / len(solver.problem.noise)
    return max(SIGNIFICANT, MATERIAL * float(per_signal))
