"""Base classes of the steps that produce readings: the simulator, the player and the drivers."""

import math
import time
from abc import ABC, abstractmethod

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import Sample
from sim2real.deploy.graph.steps.step import NodeParameter, Step
from sim2real.rig.topics import NANOSECONDS

CAMERA_POLL = 0.001  # s


class Source(Step, ABC):
    def configure(self) -> None:
        setup, bus = self.setup, self.bus
        raw_topics = self.topics.raw, *self.topics.raw_extras
        self._raw_publishers = [bus.publisher(topic) for topic in raw_topics]
        bus.subscribe(self.topics.command, self.on_command)
        self._stopped_by: str | None = None
        self._camera_sample: tuple[int, Sample] | None = None  # the newest, with its stamp
        if setup.camera and setup.camera_url:
            bus.subscribe(setup.camera.topic, self._on_camera_sample)
        elif setup.camera:
            self._publish_camera_sample = bus.publisher(setup.camera.topic)

    @abstractmethod
    def on_command(self, stamp: int, command: Sample) -> None: ...

    def publish_raw(self, stamp: int, raw: Sample) -> None:
        for publish in self._raw_publishers:
            publish(stamp, raw)
        # A simulator's model of the camera, or a bag, stands in for the node.
        if (camera := self.setup.camera) and not self.setup.camera_url and raw[camera.age] >= 0:
            self._publish_camera_sample(stamp, raw)

    def with_camera(self, stamp: int, raw: Sample) -> Sample:
        """A reading never waits for a picture. It gets the newest, with its age."""
        if not (camera := self.setup.camera):
            return raw
        nothing = dict.fromkeys(camera.topic.signals, math.nan)
        if not (newest := self._camera_sample):
            return raw | nothing if self.setup.camera_url else nothing | raw
        waited = max(stamp - newest[0], 0) / NANOSECONDS
        return raw | newest[1] | {camera.age: newest[1][camera.age] + waited}

    def _on_camera_sample(self, stamp: int, sample: Sample) -> None:
        self._camera_sample = stamp, sample

    def on_event(self, event: Event) -> None:
        if event.word in ("armed", "resumed", "stopped", "disarmed"):
            self._stopped_by = event.details.get("reason")

    def out_of_time(self, seconds: float) -> bool:
        """Finish once `duration` is up. A stop that still holds is then the outcome."""
        duration = self.setup.arguments.duration
        if duration is not None and seconds >= duration - 1e-9 and not self.finished:
            self.finish(self._stopped_by or "duration")
        return self.finished


class SteppedSource(Source):
    """A source with its own clock, which waits for each reading's command, so that runs repeat."""

    def configure(self) -> None:
        super().configure()
        self._publish_clock = self.bus.clock()
        self._pace = self.setup.arguments.pace
        meaning = self.setup.graph.argument_help["pace"]
        self.parameters["pace"] = NodeParameter(self._pace, meaning, self._change_pace)
        self._awaited: int | None = None
        self._first: int | None = None
        self._origin: tuple[int, float] | None = None  # a stamp, and when it was due

    @abstractmethod
    def advance(self, stamp: int, command: Sample) -> None:
        """Obey the command that answers the last reading, and `offer` the next."""

    def is_awaiting_camera(self) -> bool:
        """Whether the camera node has yet to answer a picture that this source has sent it."""
        return False

    def show(self, stamp: int) -> None:
        """A reading has just been published."""

    def offer(self, stamp: int, raw: Sample) -> None:
        """Schedule a reading to be published, at the pace of the run."""
        self._first = stamp if self._first is None else self._first
        if self.out_of_time((stamp - self._first) / NANOSECONDS):
            return
        now = time.perf_counter()
        self._origin = then, began = self._origin or (stamp, now)
        due = began + (stamp - then) / NANOSECONDS / self._pace if self._pace else now
        if due < now - 1:  # after a pause, go on from here rather than race to catch up
            self._origin = stamp, now
        self.bus.timers.enterabs(due, 0, self._publish, (stamp, raw))

    def on_command(self, stamp: int, command: Sample) -> None:
        if stamp == self._awaited and not self.finished:
            self._awaited = None
            self.advance(stamp, command)

    def _change_pace(self, pace: float) -> None:
        if not 0 <= pace < math.inf:
            raise UserError("pace must be a finite number, not below 0")
        self._pace, self._origin = pace, None

    def _publish(self, stamp: int, raw: Sample) -> None:
        if self.is_awaiting_camera():
            self.bus.timers.enter(CAMERA_POLL, 0, self._publish, (stamp, raw))
            return
        self._awaited = stamp
        self._publish_clock(stamp)
        self.publish_raw(stamp, self.with_camera(stamp, raw))
        self.show(stamp)
