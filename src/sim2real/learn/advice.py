"""What a poor policy's episodes say about why it is poor."""

from collections import Counter

import numpy as np

from sim2real.control.policy import Policy
from sim2real.core.params import Params
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.loop import Simulation
from sim2real.sim.plant import STOPPED

USUAL_EPISODES = 100
CLEAR = 3.5  # standard errors of a correlation, which chance gives once in about 2,500 tries


def longer(steps: int) -> int:
    """How many steps to try, after these gave a poor policy."""
    return max(2 * steps, 1_000_000)


class Trial:
    """Plays one batch of episodes, and keeps how each ended and what its rig was like."""

    def __init__(
        self, rig: TaskSpec, policy: Policy, params: Params, episodes: int, scenario: Scenario
    ) -> None:
        self._simulation = Simulation(rig, params, policy.settings, episodes, scenario)
        for _ in self._simulation.play(policy):
            pass
        self.scores = self._simulation.plant.scores()

    def commonest_failure(self) -> tuple[str | None, int]:
        """Its name, or that of the safety rule's stop, and how many episodes ended in it."""
        world, words = self._simulation.world, Counter[str]()
        for row in np.flatnonzero(world.failed).tolist():
            outcome, stop = world.outcome[row], self._simulation.safety.reason(row)
            words[stop.word if outcome == STOPPED and stop else outcome] += 1
        return next(iter(words.most_common(1)), (None, 0))

    def about_failures(self) -> list[str]:
        (failure, count), runs = self.commonest_failure(), self._simulation.count
        return [f'The commonest failure was "{failure}", in {count} of {runs} runs.'] * bool(count)

    def about_the_ranges(self) -> list[str]:
        """Names the parameter that goes most clearly with poor episodes, if any does."""
        simulation = self._simulation
        main, params = simulation.rig.main_score, simulation.params
        score = self.scores[main].astype(float)
        known = np.isfinite(score)
        if known.sum() < simulation.count / 2 or np.ptp(score[known]) == 0:
            return []
        values = {name: simulation.world.values[name][known] for name in params.varying}
        links = {n: np.corrcoef(v, score[known])[0, 1] for n, v in values.items() if np.ptp(v) > 0}
        name = max(links, key=lambda name: abs(links[name]), default=None)
        if not name or abs(links[name]) < CLEAR / np.sqrt(known.sum()):
            return []
        low, high = params.parameters[name].range
        return [
            f"{main} {'rises' if links[name] > 0 else 'falls'} with {name}, which is drawn from "
            f"{low:g} to {high:g}. Measure and fit your rig to narrow that, or see where it "
            f"fails by giving `eval` the flag `--vary {name}={low:g}:{high:g}`."
        ]
