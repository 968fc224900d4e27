"""What a batch of simulated worlds is for."""

from dataclasses import dataclass

from sim2real.core.signals import Array, Sample


@dataclass(frozen=True)
class RealRun:
    """What a recording fixes, for worlds that are to be like it."""

    start: Sample  # the first raw reading
    ticks: Array  # s between readings


@dataclass(frozen=True)
class Scenario:
    seed: int = 0
    randomise: bool = True  # draw parameters from their ranges, and add noise and jitter
    training: bool = False  # varied starts, short episodes and the curriculum
    course: str | None = None  # one of the `Courses`, or a file; with None, one is generated
    experiment: str | None = None  # place the rig as this experiment asks, and score nothing
    judged: bool = True  # whether failing or completing the task ends an episode
    seconds: float | None = None  # the episode's length, in place of the rig's own
    threads: int = 0  # 0 for one a core
    timestep: float | None = None  # s, in place of the model's own
    like: RealRun | None = None
