"""The simulated rig."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real.control.arming import Arming, Patience, State
from sim2real.control.safety import Reason
from sim2real.core.events import Event
from sim2real.core.signals import Sample, batch_of_one, sample_at
from sim2real.graph.bus import Bus
from sim2real.graph.setup import Setup
from sim2real.graph.steps.filming import Filming
from sim2real.graph.steps.source import SteppedSource
from sim2real.plant.plant import Plant
from sim2real.rig.topics import ARMED, NANOSECONDS
from sim2real.sources.camera import SIMULATED
from sim2real.views.window import Window

EPOCH = NANOSECONDS  # ROS takes a time of zero to mean that there is no clock yet


class Simulator(SteppedSource):
    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        self._publish_truth = bus.publisher(self.topics.truth)
        self._arming = Arming(self.rig, Patience())  # it waits, so no command is ever late
        self._plant = Plant(self.rig, setup.params, setup.settings, 1, setup.scenario)
        self._plant.reset()
        self._world = self._plant.world
        self._window = Window(self.rig, self._world) if setup.arguments.viewer is True else None
        self._filming = Filming(setup, bus, self._world) if setup.camera_url == SIMULATED else None

    def start(self, interrupted: Callable[[], bool]) -> None:
        task = {self.rig.tasks.word: self.setup.scenario.task}
        self.announce("simulating", **task, drawn=sample_at(self._world.values))
        self._arming.ready(0)
        self._offer_reading()

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event.word == "armed":
            self._arming.arm()
        elif event.word == "taken_over":  # leaving the task is then no failure
            self._world.scenario = replace(self._world.scenario, judged=False)
        elif event.word == "disarmed":
            self._arming.stop(Reason(event.details["reason"], event.details["why"]))
            # With no duration, nothing else would end a run whose rig has been stopped for good.
            if event.details["by_rule"] and self.setup.arguments.duration is None:
                self.finish(event.details["reason"])

    def advance(self, stamp: int, command: Sample) -> None:
        obeyed = self._arming.answer(stamp, command, 0) or self._arming.halt
        self._plant.step(batch_of_one(obeyed))
        if self._world.running[0]:
            self._offer_reading()
        else:
            self.finish(self._world.outcome[0])

    def show(self, stamp: int) -> None:
        self._publish_truth(stamp, sample_at(self._plant.truth()))
        if self._filming:
            self._filming.update(stamp)
        if self._window and not self._window.show():
            self.finish("interrupted")

    def close(self) -> None:
        if self._world.time[0] and self.setup.on_task and self._world.scenario.judged:
            self.report["scores"] = {key: v[0].item() for key, v in self._plant.scores().items()}
        if self._window:
            self._window.close()
        if self._filming:
            self._filming.close()

    def health(self) -> tuple[str, dict[str, Any]]:
        delay = self._plant.rig.timing.usual_delay(self._world.values, 1 / self.setup.settings.rate)
        return "", {"delay": round(float(np.mean(delay)), 4)}

    def _offer_reading(self) -> None:
        stamp = EPOCH + round(self._world.time[0] * NANOSECONDS)
        raw = sample_at(self._plant.raw) | {ARMED: float(self._arming.state is State.ARMED)}
        self._arming.hear(stamp, self.calibrate(raw), 0)
        self._arming.ready(0)  # after the reading, so that one shows each disarming
        self.offer(stamp, raw)
