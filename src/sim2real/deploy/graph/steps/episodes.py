"""The episodes of one simulated rig in a graph, which last only while it is armed."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.core.sheets import shown
from sim2real.core.signals import Sample, batch_of_one
from sim2real.deploy.graph.setup import Setup
from sim2real.sim.plant import DURATION, Plant

MAX_SCORES = 3  # scores in the line that tells how an episode went


def repeats_episodes(setup: Setup) -> bool:
    """Whether someone watches a policy in simulation, so that each episode is followed by another.

    A recorded `port:=sim` run has only one, since its bag is scored like a real rig's.
    """
    is_recorded_real_run = setup.graph.kind == "real" and setup.arguments.record is not None
    is_watched = bool(setup.arguments.viewer) and setup.graph.source == "mujoco_sim"
    return is_watched and setup.on_task and not is_recorded_real_run


class Episodes:
    """The rig's own clock starts from 0 in each, and stands still while it waits."""

    def __init__(self, setup: Setup) -> None:
        scenario = setup.scenario
        self._scenario = replace(scenario, seconds=None) if repeats_episodes(setup) else scenario
        self.plant = Plant(setup.rig, setup.params, setup.settings, 1, self._scenario)
        self.world = self.plant.world
        self._outside = 0.0  # s of earlier episodes, and of waiting
        self._has_drifted = False  # from the episode's start, before it began
        self.next()
        # A warm-up. A rig's parts may compile at their first tick, which would look like a hang.
        self.plant.wait(self.world.command)
        self._restart()

    @property
    def elapsed(self) -> float:
        """Seconds simulated since the run began, armed or not."""
        return self._outside + float(self.world.time[0])

    @property
    def has_begun(self) -> bool:
        return bool(self.world.time[0])

    def next(self) -> None:
        self._outside = self.elapsed
        self.world.scenario = self._scenario
        self._first_rng = deepcopy(self.world.rng)  # a state alone would miss spawned streams
        self._restart()

    def step(self, command: Sample, is_stopped: bool = False) -> None:
        """A tick of the episode. It is the last if one of the rig's stops has disarmed it."""
        self.plant.step(batch_of_one(command), np.array([is_stopped]))

    def wait(self, command: Sample) -> None:
        """A tick that is no part of the episode."""
        self._outside += float(self.plant.wait(batch_of_one(command))[0])
        self._has_drifted = not self.has_begun

    def return_to_start(self) -> None:
        """Undo a wait before the episode, in which the rig may have sagged or fallen over."""
        if self._has_drifted and self.world.scenario.judged:
            self._restart()

    def stop_judging(self) -> None:
        """For the rest of this episode, leaving the task is no failure, and nothing is scored."""
        self.world.scenario = replace(self._scenario, judged=False)

    def follow(self, goals: Sample) -> Sample:
        """Put these goals in place of the task's, and return them. The episode then has no end."""
        if self.world.scenario.judged:
            self.stop_judging()
        self.plant.length[:] = np.inf
        for name in goals.keys() & self.world.goals.keys():
            self.world.goals[name][:] = goals[name]
        return goals

    def scores(self) -> dict[str, Any]:
        if not (self.has_begun and self.world.scenario.judged):
            return {}
        return {name: values[0].item() for name, values in self.plant.scores().items()}

    def described(self, outcome: str) -> str:
        """As in `completed (speed 0.23 m/s)`."""
        rig = self.plant.rig
        figures = [
            f"{name.replace('_', ' ')} {shown(value)} {rig.scores[name].unit}".rstrip()
            for name, value in self.scores().items()
            if np.isfinite(value)
            and name != outcome
            and (value is not False or name == rig.main_score)
        ][:MAX_SCORES]
        ending = "ran its full time" if outcome == DURATION else outcome
        return f"{ending} ({', '.join(figures)})" if figures else ending

    def _restart(self) -> None:
        """With the same random numbers as when this episode was first set up."""
        self.world.rng = deepcopy(self._first_rng)
        self.plant.reset()
        self._has_drifted = False
