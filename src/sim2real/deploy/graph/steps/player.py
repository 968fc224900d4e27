"""Plays a bag's raw readings to the rest of the graph."""

from sim2real.core.signals import Sample, sample_at
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.graph.steps.source import SteppedSource


class Player(SteppedSource):
    def configure(self) -> None:
        super().configure()
        assert self.setup.arguments.bag
        recording = read_recording(self.setup.arguments.bag, self.setup.rig)
        for warning in recording.warnings:
            self.bus.log("warning", warning)
        self._is_simulated = recording.simulated
        raw = recording[self.topics.raw]
        stamps = enumerate(raw.stamps.tolist())
        self._readings = ((stamp, sample_at(raw.signals, index)) for index, stamp in stamps)

    def start(self) -> None:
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
