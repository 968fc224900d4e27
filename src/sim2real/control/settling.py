"""A stop that moves: it eases the servos into a safe pose, and does not hold them as they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Sample, Signals
from sim2real.rig.memory import Memory
from sim2real.rig.settings import Settings
from sim2real.rig.specs.robot import RobotSpec


class Settling(ABC):
    """Chooses the pose. Commands that it does not name take their safe values at once.

    Attributes:
        steps: How far each of its commands moves in a tick of a stop.
        idle: What those commands are while the rig is armed and nothing is asked of it.
    """

    steps: Mapping[str, float]
    idle: Sample

    @abstractmethod
    def pose(self, memory: Memory, readings: Signals, last: Signals) -> Signals:
        """Where a stop that began now would end. Call it once a tick, with the last commands."""

    def towards(self, pose: Signals, last: Signals) -> Signals:
        """The next commands of a stop."""
        return {
            name: np.minimum(np.maximum(pose[name], last[name] - step), last[name] + step)
            for name, step in self.steps.items()
        }


class Settles(ABC):
    """One of a rig's `features` whose stops move."""

    @abstractmethod
    def make_settling(self, params: Params, settings: Settings) -> Settling | None: ...


def settling_of(rig: RobotSpec, params: Params, settings: Settings) -> Settling | None:
    feature = rig.feature(Settles)  # type: ignore[type-abstract]
    return feature.make_settling(params, settings) if feature else None
