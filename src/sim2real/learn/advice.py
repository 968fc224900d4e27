"""What a poor policy's episodes say about why it is poor."""

from collections import Counter

import numpy as np
from scipy.special import ndtri

from sim2real.control.policy import Policy
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.loop import Simulation
from sim2real.sim.plant import STOPPED

USUAL_EPISODES = 100
FALSE_ALARMS = 0.01  # the chance of blaming a parameter when none matters


def longer(steps: int) -> int:
    """How many steps to try, after these gave a poor policy."""
    return max(2 * steps, 1_000_000)


def clearest_cause(values: Signals, score: Array) -> tuple[str, float] | None:
    """The parameter that correlates best with the score, and how well, unless chance explains it.

    A legged robot has hundreds, and the more there are, the better the luckiest one correlates.
    """
    correlations = {
        name: np.corrcoef(each, score)[0, 1] for name, each in values.items() if np.ptp(each) > 0
    }
    if not correlations:
        return None
    name = max(correlations, key=lambda name: abs(correlations[name]))
    by_chance = -ndtri(FALSE_ALARMS / 2 / len(correlations)) / np.sqrt(len(score))
    return (name, correlations[name]) if abs(correlations[name]) > by_chance else None


class Trial:
    """Plays one batch of episodes, and keeps how each ended and what its robot was like."""

    def __init__(
        self, rig: TaskSpec, policy: Policy, params: Params, episodes: int, scenario: Scenario
    ) -> None:
        simulation = Simulation(rig, params, policy.settings, episodes, scenario)
        for _ in simulation.play(policy):
            pass
        world, self._episodes, self._main = simulation.world, episodes, rig.main_score
        self.scores = simulation.plant.scores()
        self._values = {name: world.values[name] for name in params.varying}
        self._ranges = {name: params.parameters[name].range for name in params.varying}
        self._failures = Counter[str]()
        for row in np.flatnonzero(world.failed).tolist():
            outcome, stop = world.outcome[row], simulation.safety.reason(row)
            self._failures[stop.word if outcome == STOPPED and stop else outcome] += 1

    def commonest_failure(self) -> tuple[str | None, int]:
        """Its name, or that of the safety stop, and how many episodes ended in it."""
        return next(iter(self._failures.most_common(1)), (None, 0))

    def about_failures(self) -> list[str]:
        (failure, count), runs = self.commonest_failure(), self._episodes
        return [f'The commonest failure was "{failure}", in {count} of {runs} runs.'] * bool(count)

    def about_the_ranges(self) -> list[str]:
        """Names the parameter that correlates most clearly with poor episodes, if any does."""
        score = self.scores[self._main].astype(float)
        known = np.isfinite(score)
        if known.sum() < self._episodes / 2 or np.ptp(score[known]) == 0:
            return []
        if not (cause := clearest_cause(select(self._values, known), score[known])):
            return []
        name, correlation = cause
        (low, high), trend = self._ranges[name], "rises" if correlation > 0 else "falls"
        return [
            f"{self._main} {trend} with {name}, which is drawn from {low:g} to {high:g}. Measure "
            "and fit your rig to narrow that, or see where it fails by giving `eval` the flag "
            f"`--vary {name}={low:g}:{high:g}`."
        ]
