"""What a batch of simulated worlds is for."""

from dataclasses import dataclass

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Sample, Signals, select


@dataclass(frozen=True)
class RealRun:
    """The start, the timing and the goals of a recorded run."""

    start: Sample  # the first raw reading
    ticks: Array  # s between readings
    seconds: Array  # of each reading, from 0
    goals: Signals  # at each reading; only those that were recorded throughout

    def goals_at(self, time: Array) -> Signals:
        """Those of the last reading up to each time."""
        rows = np.searchsorted(self.seconds, time + 1e-6) - 1
        return select(self.goals, rows)


@dataclass(frozen=True)
class Scenario:
    """What a batch of simulated worlds is for.

    Attributes:
        randomise: Whether to draw parameters from their ranges, and add noise and jitter.
        training: Whether to vary the starts and the episodes' lengths, and follow the curriculum.
        course: One of the rig's `Courses`, or a file. With None, each episode generates its own.
        experiment: The experiment that the rig is to be placed for. Nothing is then scored.
        judged: Whether failing or completing the task ends an episode.
        seconds: The length of an episode, in place of the task's own.
        threads: For the physics; 0 for one on each core.
        timestep: Of the physics, in seconds, in place of the model's own.
        like: A real run whose start, timing and goals the worlds copy.
        robots: Each world's parameters, in place of random ones.
        driven_with: The params that the control step believes, if not those of the worlds.
        senses_contacts: Set for `build` when the task asks what touches what.
    """

    seed: int = 0
    randomise: bool = True
    training: bool = False
    course: str | None = None
    experiment: str | None = None
    judged: bool = True
    seconds: float | None = None
    threads: int = 0
    timestep: float | None = None
    like: RealRun | None = None
    robots: Signals | None = None
    driven_with: Params | None = None
    senses_contacts: bool = False
