"""Several policies in the same episodes, each against the first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sim2real.control.policy import Policy
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.evaluation import Evaluation, Progress, run_trials, summarise
from sim2real.sim.statistics import Statistic, Z, half_width


def compare(
    rig: TaskSpec,
    policies: Sequence[Policy],
    params: Params,
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str],
    advance: Progress,
) -> tuple[list[Evaluation], list[Evaluation]]:
    """Each one's scores, and for all but the first how much higher they are than the first's.

    One seed gives every policy the same rigs and starts, which makes a difference far more
    certain than the two scores' own intervals suggest.
    """
    chosen: Sequence[str | None] = courses or [None]
    trials = [(each, params, replace(scenario, course=c)) for each in policies for c in chosen]
    results = iter(run_trials(rig, trials, episodes, advance))
    played = [{course: next(results) for course in chosen} for _ in policies]
    scores = [{course: summarise(rig, own[course]) for course in chosen} for own in played]
    differences = [
        {course: _differences(rig, played[0][course], own[course]) for course in chosen}
        for own in played[1:]
    ]
    return [Evaluation(rig, s) for s in scores], [Evaluation(rig, d) for d in differences]


def _differences(rig: TaskSpec, first: Signals, other: Signals) -> dict[str, Statistic]:
    """Of the scores that are means, over the episodes in which both have a value."""
    found = {}
    for name, score in rig.scores.items():
        both = np.isfinite(first[name]) & np.isfinite(other[name])
        if score.across == "mean" and both.any():
            found[name] = paired_difference(first[name][both], other[name][both])
    return found


def paired_difference(first: Array, other: Array) -> Statistic:
    """The mean of other − first, with a 95% interval.

    That is Student's, or for yes and no Agresti and Min's, which adds half an episode to each
    of the four outcomes so that two policies that always agree are not called exactly equal.
    """
    gains, count = other.astype(float) - first, len(first)
    if first.dtype == bool:
        won, lost, count = np.sum(gains > 0) + 0.5, np.sum(gains < 0) + 0.5, count + 2
        centre = (won - lost) / count
        half = Z * np.sqrt(won + lost - count * centre**2) / count
        return Statistic(float(gains.mean()), (max(centre - half, -1), min(centre + half, 1)))
    centre = float(gains.mean())
    if count < 2:
        return Statistic(centre)
    half = half_width(gains)
    return Statistic(centre, (centre - half, centre + half))
