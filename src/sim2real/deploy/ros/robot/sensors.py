"""The newest readings from one of a robot's sensor topics."""

import math
import time
from typing import Any

from rclpy.node import Node

from sim2real.core.signals import Sample
from sim2real.deploy.ros.bus import SENSED, message_class
from sim2real.deploy.ros.robot.states import Arrival
from sim2real.deploy.ros.robot.wiring import SensorTopic
from sim2real.rig.topics import NANOSECONDS, stamp_of


class SensorStream:
    """It subscribes once a publisher has shown the topic's type.

    Attributes:
        messages: How many have come.
    """

    def __init__(self, node: Node, declared: SensorTopic, warnings: list[str]) -> None:
        self._node, self.declared, self._decode = node, declared, declared.decoder(warnings)
        self.messages = 0
        self._is_subscribed = False
        self._last: Arrival | None = None  # of the last message that brought news
        self._time = 0.0  # s, of that message
        self._newest: dict[str, tuple[float, Arrival]] = {}
        self._flaw = ""  # why the last message brought none

    def look_for_publisher(self) -> None:
        if self._is_subscribed:
            return
        for kind in sorted(self._types_published() & set(self.declared.types))[:1]:
            topic, self._is_subscribed = self.declared.topic, True
            self._node.create_subscription(message_class(kind), topic, self._hear, SENSED)

    def readings(self, now: float) -> Sample:
        """One that is stale is NaN."""
        fresh = {
            name: value
            for name, (value, arrival) in self._newest.items()
            if now - arrival.heard <= self.declared.good_for
        }
        return {name: fresh.get(name, math.nan) for name in self.declared.readings}

    def lacking(self, now: float) -> list[str]:
        return [name for name, value in self.readings(now).items() if math.isnan(value)]

    def robot_time(self, now: float) -> int:
        """In ns, or 0 if this topic does not tell. It is behind by the topic's own delay."""
        if not (self.declared.has_robot_clock and self._last and self._last.stamp):
            return 0
        return self._last.stamp + round((now - self._last.heard) * NANOSECONDS)

    def fault(self, now: float) -> str | None:
        """Why it gives no readings. None if nothing has ever published it."""
        topic, types = self.declared.topic, self.declared.types
        if self._flaw:
            return f"{topic} {self._flaw}"
        if self._last:
            return f"{topic} no longer gives {', '.join(self.lacking(now))}"
        if (published := self._types_published()) and not self._is_subscribed:
            return f"{topic} carries {min(published)}, where {' or '.join(types)} is needed"
        return f"{topic} has a publisher, but no messages come" if published else None

    def _types_published(self) -> set[str]:
        return {e.topic_type for e in self._node.get_publishers_info_by_topic(self.declared.topic)}

    def _hear(self, message: Any) -> None:
        self.messages += 1
        arrival = Arrival(stamp_of(message), time.perf_counter())
        seconds = self._time + (arrival.since(self._last) if self._last else 0.0)
        try:
            readings, self._flaw = self._decode(message, seconds), ""
        except LookupError as error:
            readings, self._flaw = {}, error.args[0]
        for name in readings.keys() & self.declared.readings:
            last_stamp = self._newest[name][1].stamp if name in self._newest else 0
            if not math.isfinite(readings[name]):
                self._flaw = f"has no finite {name}"
            elif arrival.stamp and arrival.stamp == last_stamp:
                self._flaw = f"has a frozen stamp, so its {name} is an old one"
            else:
                self._newest[name] = readings[name], arrival
                self._last, self._time = arrival, seconds
