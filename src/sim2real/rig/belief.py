"""What the real robot can know. The simulator's true state is a `World`."""

from typing import Generic, TypeVar

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.rig.memory import Memory, State
from sim2real.rig.settings import Settings

S = TypeVar("S", bound=Settings)


class Belief(Generic[S]):
    """What a rig's `observe`, `remember`, `act`, `guard` and stops are given.

    Every array has one entry a world: hundreds in training, and one on the real rig.

    Attributes:
        params: What the rig is believed to be.
        settings: The policy's settings.
        course: The course that each robot is to follow, if the task's `Courses` can `read` one.
        readings: The newest calibrated readings.
        action: The network's last output, within ±1 if the rig `clips_actions`.
        requested: The last command that the policy asked for.
        ticks: How many commands there have been since the run began.
        memory: Named arrays that the rig's functions keep between ticks.
    """

    action: State[Signals]
    requested: State[Signals]
    ticks: State[Array]
    memory: State[Memory]

    def __init__(
        self, params: Params, settings: S, count: int, course: Signals | None = None
    ) -> None:
        self.params, self.settings, self.course = params, settings, course or {}
        self.readings: Signals = {}
        self.action = {}
        self.requested = {}
        self.ticks = np.zeros(count, int)
        self.memory = Memory(count)
