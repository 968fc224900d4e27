"""What carries samples and events between a graph's steps: ROS 2, or a queue in one process."""

import sched
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.rig.topics import Topic

Listener = Callable[[int, Sample], None]  # takes a stamp (ns) and a sample
Service = Callable[[], str]  # does something, and returns a message for the user
Level = Literal["info", "warning", "error"]
MAX_INCOMPLETE = 100  # stamps that still lack some topic's sample


class Bus(ABC):
    """Callbacks run one at a time, on the thread that runs the bus. Any thread may send."""

    def __init__(self, run: str) -> None:
        self.run = run  # an id that tells this graph's messages from another's
        # On the monotonic clock, which neither simulated time nor a change of date can stop.
        self.timers = sched.scheduler(time.perf_counter)

    @abstractmethod
    def publisher(self, topic: Topic) -> Listener: ...

    @abstractmethod
    def subscribe(self, topic: Topic, listener: Listener) -> None:
        """Another graph's readings and commands are never passed on."""

    @abstractmethod
    def announce(self, event: Event) -> None: ...

    @abstractmethod
    def on_event(self, listener: Callable[[Event], None]) -> None: ...

    @abstractmethod
    def report_health(self, health: Health) -> None: ...

    @abstractmethod
    def on_health(self, listener: Callable[[Health], None]) -> None: ...

    @abstractmethod
    def serve(self, word: str, service: Service) -> None:
        """Offer a service that the user can call, such as `arm`."""

    @abstractmethod
    def log(self, level: Level, text: str) -> None: ...

    def now(self) -> int:
        """A stamp (ns) for a reading that has just come."""
        return time.time_ns()

    def clock(self) -> Callable[[int], None]:
        """A function that publishes the simulated time (ns)."""
        return lambda stamp: None

    def post(self, work: Callable[[], None]) -> None:
        """From any thread, schedule `work` on the bus's thread."""
        self.timers.enter(0, 0, work)

    def every(self, seconds: float, action: Callable[[], None]) -> None:
        def again() -> None:
            action()
            self.timers.enter(seconds, 0, again)

        self.timers.enter(seconds, 0, again)

    def subscribe_together(
        self, topics: Sequence[Topic], listener: Callable[[int, list[Sample]], None]
    ) -> None:
        """Call back once each of `topics` has a sample with the same stamp, in their order."""
        incomplete: dict[int, dict[Topic, Sample]] = {}

        def receiver(topic: Topic) -> Listener:
            def receive(stamp: int, sample: Sample) -> None:
                samples = incomplete.setdefault(stamp, {})
                samples[topic] = sample
                if len(samples) == len(topics):
                    del incomplete[stamp]
                    listener(stamp, [samples[each] for each in topics])
                elif len(incomplete) > MAX_INCOMPLETE:
                    del incomplete[next(iter(incomplete))]

            return receive

        for topic in topics:
            self.subscribe(topic, receiver(topic))
