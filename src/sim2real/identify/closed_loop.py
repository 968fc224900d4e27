"""The fit of a cases file, and its check on policies that it leaves out.

1. The rig's own fit of the logged commands finds the constants.
2. `matching` finds the noise and the disturbances, and corrects the rest.
3. Both steps are repeated without some of the policies, whose scores are then predicted.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.data.logs.options import LogOptions
from sim2real.identify.fit import Fit
from sim2real.identify.fitting import fitting_of
from sim2real.identify.left_out import LeftOut, LeftOutPolicy
from sim2real.identify.matching import matched
from sim2real.identify.oscillation import mean_of_known
from sim2real.identify.problem import Advance
from sim2real.identify.run import FEWEST_READINGS
from sim2real.identify.trials import Trial, simulate, skips
from sim2real.rig.declaration import Rig
from sim2real.sim.evaluation import Progress
from sim2real.sim.workers import Job, count_cores, share_out

EPISODES = 64  # from which a trial's score is predicted
CHECK_SEED = 1000  # which no generation of the fit has


def fit_trials(
    rig: Rig,
    trials: Sequence[Trial],
    others: Sequence[Path],
    prior: Params,
    logs: LogOptions,
    folds: int,
    advance: Advance,
) -> Fit:
    """Fit all the trials, and check the method on each policy that has a real score.

    Args:
        others: Further inputs, whose policies are not known. They count in the first step.
        folds: Into how many groups the policies are split, to be left out in turn. With 0, or with
            one policy, what is held out is that of the first step.
    """
    if not (others or any(trial.logs for trial in trials)):
        raise UserError(f"no case has the {FEWEST_READINGS} readings that a fit needs")
    paths = [*others, *(path for trial in trials for path in trial.logs)]
    if stray := [skip for skip in logs.skip if not any(skips(skip, path) for path in paths)]:
        raise UserError(f"--skip {stray[0]} names none of the logs")
    logs = replace(logs, tell=LogOptions().tell)  # they have been read once
    fit = partial(_fit, rig, others, prior, logs)

    def whole(progress: Progress) -> Fit:
        return fit(trials, lambda **_: progress(0))

    def check(names: Sequence[str], progress: Progress) -> list[LeftOutPolicy]:
        found = fit([trial for trial in trials if trial.name not in names], lambda **_: progress(0))
        left_out = [trial for trial in trials if trial.name in names]
        return _predictions(rig, left_out, prior, found, lambda: progress(0))

    groups = [
        names
        for names in _folds(trials, folds)
        if others or any(trial.logs for trial in trials if trial.name not in names)
    ]
    if groups:
        advance(remark=f"fitting, and then again without each of {len(groups)} groups of policies")
        jobs: list[Job[Any]] = [whole, *(partial(check, names) for names in groups)]
        found, *checks = share_out(jobs, count_cores(), lambda _: advance())
        policies = sorted((each for part in checks for each in part), key=lambda each: each.name)
    else:
        found = fit(trials, advance)
        policies = _predictions(rig, trials, prior, found, advance)
    if policies:
        scores = LeftOut(policies, rig.main_score, rig.scores[rig.main_score].unit)
        # Disturbances spoil an open-loop replay however good the model, so the scores decide.
        open_loop = found.held_out.misses() if found.held_out else []
        found.faults = [each for each in found.faults if each not in open_loop] + scores.misses()
        found.held_out = scores if groups else found.held_out
    return found


def _predictions(
    rig: Rig, trials: Sequence[Trial], prior: Params, fit: Fit, advance: Advance
) -> list[LeftOutPolicy]:
    """For each policy that has a real score."""
    scored = [trial for trial in trials if np.isfinite(trial.scores).any()]
    runs: dict[str, list[tuple[float, Array, Array]]] = defaultdict(list)
    both = prior.believed(), fit.applied_to(prior).believed()
    played = [simulate(rig, scored, p, p, EPISODES, CHECK_SEED, advance) for p in both]
    for trial, *episodes in zip(scored, *played, strict=True):
        # An episode may have no score, as for the time of something that never happened.
        before, after = (each.scores[np.isfinite(each.scores)] for each in episodes)
        if len(before) and len(after):
            reals = trial.scores[np.isfinite(trial.scores)]
            runs[trial.name] += [(real, before, after) for real in reals]
    return [LeftOutPolicy.of(name, each) for name, each in runs.items()]


def _fit(
    rig: Rig,
    others: Sequence[Path],
    prior: Params,
    logs: LogOptions,
    trials: Sequence[Trial],
    advance: Advance,
) -> Fit:
    inputs = list(dict.fromkeys([*others, *(path for trial in trials for path in trial.logs)]))
    # A skip may name a log that this fold leaves out.
    logs = replace(logs, skip=[skip for skip in logs.skip if any(skips(skip, p) for p in inputs)])
    fit = replace(fitting_of(rig), feedback=True).fit(rig, inputs, prior, advance, logs)
    runs = sum(len(trial.scores) for trial in trials)
    source = f"fitted in closed loop, from {runs} run{'s' * (runs > 1)}"
    fit.estimates |= matched(rig, trials, prior, fit, source, advance)
    return fit


def _folds(trials: Sequence[Trial], count: int) -> list[list[str]]:
    """The policies that have a score, dealt out in order of it so that the groups are alike."""
    scores = {
        name: float(mean_of_known(np.concatenate([t.scores for t in trials if t.name == name])))
        for name in dict.fromkeys(trial.name for trial in trials)
    }
    ranked = sorted((name for name in scores if np.isfinite(scores[name])), key=scores.__getitem__)
    count = min(count, len(ranked)) if len(scores) > 1 else 0
    return [ranked[first::count] for first in range(count)]
