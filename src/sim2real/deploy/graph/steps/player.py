"""Plays a bag's raw readings to the rest of the graph."""

from collections.abc import Callable

from sim2real.core.signals import Sample, sample_at
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.source import SteppedSource


class Player(SteppedSource):
    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        assert setup.arguments.bag
        recording = read_recording(setup.arguments.bag, setup.rig)
        for warning in recording.warnings:
            bus.log("warning", warning)
        self._is_simulated = recording.simulated
        raw = recording[self.topics.raw]
        stamps = enumerate(raw.stamps.tolist())
        self._readings = ((stamp, sample_at(raw.signals, index)) for index, stamp in stamps)

    def start(self, interrupted: Callable[[], bool]) -> None:
        if self._is_simulated:
            self.announce("simulated")
        self._offer_next()

    def advance(self, stamp: int, command: Sample) -> None:
        self._offer_next()

    def _offer_next(self) -> None:
        if reading := next(self._readings, None):
            self.offer(*reading)
        else:
            self.finish("completed")
