"""The simulated rig."""

from collections import Counter
from typing import Any

import numpy as np

from sim2real.control.arming import Arming, State, Timeouts
from sim2real.control.safety import Reason
from sim2real.control.settling import settling_of
from sim2real.core.events import Event
from sim2real.core.signals import Sample, sample_at
from sim2real.deploy.graph.inputs import Inputs
from sim2real.deploy.graph.steps.controls import send_request
from sim2real.deploy.graph.steps.episodes import Episodes, repeats_episodes
from sim2real.deploy.graph.steps.simulated_camera import SimulatedCamera
from sim2real.deploy.graph.steps.source import SteppedSource
from sim2real.rig.camera import SIMULATED
from sim2real.rig.topics import ARMED, NANOSECONDS
from sim2real.sim.pictures.window import Window

EPOCH = NANOSECONDS  # ROS takes a time of zero to mean that there is no clock yet


class Simulator(SteppedSource):
    """One reading between two episodes is marked as disarmed, so that every step starts afresh."""

    def configure(self) -> None:
        super().configure()
        setup, bus = self.setup, self.bus
        self._publish_truth = bus.publisher(self.topics.truth)
        settling = settling_of(self.rig, setup.params, setup.settings)
        # It waits, so no command is ever late.
        self._arming = Arming(self.rig, Timeouts(), settling=settling)
        self._episodes, self._repeats = Episodes(setup), repeats_episodes(setup)
        self._world = self._episodes.world
        self._inputs = Inputs(setup, bus)
        self._outcomes: Counter[str] = Counter()
        self._last_scores: dict[str, Any] = {}
        self._was_armed = self._is_by_hand = False
        self._stopped_by_rule = ""  # the word of a stop that has ended the episode
        self._window = self._camera = None
        if setup.arguments.viewer is True:
            self._window = Window(self.rig, self._world, lambda: send_request(self, "stop"))
        if setup.camera_url == SIMULATED:
            self._camera = SimulatedCamera(setup, bus, self._world)

    def start(self) -> None:
        course = {self.rig.courses.word: self.setup.scenario.course}
        self.announce("simulating", **course, drawn=sample_at(self._world.values))
        self._arming.ready(0)
        self._offer_reading()

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event.word == "armed":
            self._arming.arm()
        elif event.word in ("taken_over", "handed_back"):
            self._is_by_hand = event.word == "taken_over"
            self._episodes.stop_judging()
        elif event.word == "disarmed":
            self._arming.stop(Reason(event.details["reason"], event.details["why"]))
            if event.details["by_rule"] and self._repeats:
                self._stopped_by_rule = "" if self._is_by_hand else event.details["reason"]
            # With no duration, nothing else would end a run whose rig has been stopped for good.
            elif event.details["by_rule"] and self.setup.arguments.duration is None:
                self.finish(event.details["reason"])

    def advance(self, stamp: int, command: Sample) -> None:
        self._arming.settle()
        obeyed = self._arming.answer(stamp, command, 0) or self._arming.halt
        if self._stopped_by_rule:
            self._episodes.step(obeyed, is_stopped=True)
        elif self.setup.on_task and (self._is_by_hand or not self._was_armed):
            self._episodes.wait(obeyed)
        else:
            self._episodes.step(obeyed)
        if not self._world.running[0]:
            if not self._repeats:
                self.finish(self._world.outcome[0])
                return
            self._start_next_episode(self._stopped_by_rule or self._world.outcome[0])
        self._offer_reading()

    def is_awaiting_camera(self) -> bool:
        seen_to = self._camera_sample[0] if self._camera_sample else 0
        return self._camera is not None and seen_to < self._camera.published_to

    def show(self, stamp: int) -> None:
        self._publish_truth(stamp, sample_at(self._episodes.plant.truth()))
        if self._camera:
            self._camera.update(stamp, self._episodes.elapsed)
        if self._window and not self._window.show():
            self.finish("interrupted")

    def close(self) -> None:
        if self._repeats:
            self.report["episodes"] = dict(self._outcomes)
        if self.setup.on_task and (scores := self._last_scores or self._episodes.scores()):
            self.report["scores"] = scores
        if self._window:
            self._window.close()
        if self._camera:
            self._camera.close()

    def health(self) -> tuple[str, dict[str, Any]]:
        timing = self._episodes.plant.rig.timing
        delay = timing.usual_delay(self._world.values, 1 / self.setup.settings.rate)
        return "", {"delay": round(float(np.mean(delay)), 4)}

    def _start_next_episode(self, outcome: str) -> None:
        self._outcomes[outcome] += 1
        self._last_scores, self._stopped_by_rule = self._episodes.scores(), ""
        text = f"episode {self._outcomes.total()}: {self._episodes.described(outcome)}"
        self.announce("episode", outcome=outcome, text=text)
        self.bus.log("info", text)
        self._episodes.next()
        self._arming.unready()
        if self._camera:
            self._camera.follow_reset()

    def _offer_reading(self) -> None:
        self._was_armed = self._arming.state is State.ARMED
        if self._was_armed:
            self._episodes.return_to_start()
        stamp = EPOCH + round(self._episodes.elapsed * NANOSECONDS)
        raw = sample_at(self._episodes.plant.raw) | {ARMED: float(self._was_armed)}
        if self._inputs.has_been_asked:
            raw |= self._episodes.follow(self._inputs.goals(raw, self._was_armed))
        self._arming.hear(stamp, self.setup.calibrate(raw), 0)
        self._arming.ready(0)  # after the reading, so that one shows each disarming
        self.offer(stamp, raw)
