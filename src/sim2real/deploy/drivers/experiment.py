"""An experiment: a script that runs in place of the policy, and the analysis of its bag."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any

from sim2real.core.params import Params
from sim2real.core.signals import Sample, batch_of_one, sample_at
from sim2real.data.bags.recording import Recording
from sim2real.rig.declaration import Rig

# Yields a command, and is sent the next raw reading. What it yields first is not sent.
Script = Generator[Sample, Sample, Any]


class Experiment(ABC):
    """Its commands pass the rig's limits and stops, as a policy's do.

    Attributes:
        placement: What the user must do first.
        moves: Whether it drives the motors, and so needs arming.
        calibrates: Whether other experiments need what it finds, so that `setup` fits it at once.
        needs_pictures: Whether its bag must hold the camera's.
        question: How `setup` asks for `argument`, if the experiment cannot run without it.
        argument: What the user gave for `Hardware.experiment_argument`.
    """

    placement: str
    moves = True
    calibrates = False
    needs_pictures = False
    question = ""

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        self.rig, self.params, self.argument = rig, params, argument
        self.settings = rig.settings(params)

    @abstractmethod
    def script(self) -> Script:
        """Starts once the rig is armed, and ends the run when it returns."""

    @abstractmethod
    def analyse(self, recording: Recording) -> dict[str, Any]:
        """What was measured, from the bag alone; `predicted` holds the simulator's figures."""

    def cure(self, wiring: list[str], faults: list[str]) -> list[str]:
        """For `doctor`: the wiring that is right, given the `faults` found while using `wiring`."""
        return sorted(set(wiring) ^ set(faults))

    def ticks(self, seconds: float) -> range:
        return range(round(seconds * self.settings.rate))

    def calibrated(self, raw: Sample) -> Sample:
        return sample_at(self.rig.readings(batch_of_one(raw), self.params))
