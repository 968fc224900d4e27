"""What carries samples and events between a graph's steps: ROS 2, or a queue in one process."""

import sched
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, TypeVar

from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.rig.topics import Topic

Listener = Callable[[int, Sample], None]  # takes a stamp (ns) and a sample
Status = TypeVar("Status", Event, Health)
Level = Literal["info", "warning", "error"]


class Bus(ABC):
    """Callbacks run one at a time, on the thread that runs the bus. Any thread may send."""

    def __init__(self, run: str, is_interrupted: Callable[[], bool]) -> None:
        self.run = run  # an id that tells this graph's messages from another's
        self.is_interrupted = is_interrupted  # for long work, which must end when the run does
        # On the monotonic clock, which neither simulated time nor a change of date can stop.
        self.timers = sched.scheduler(time.perf_counter)

    @abstractmethod
    def publisher(self, topic: Topic) -> Listener: ...

    @abstractmethod
    def subscribe(self, topic: Topic, listener: Listener) -> None:
        """Another graph's readings and commands are never passed on."""

    @abstractmethod
    def announce(self, status: Event | Health) -> None: ...

    @abstractmethod
    def listen(self, kind: type[Status], listener: Callable[[Status], None]) -> None:
        """A listener to events also gets those that were announced before it was made."""

    @abstractmethod
    def log(self, level: Level, text: str) -> None: ...

    def serve(self, word: str, service: Callable[[], str]) -> None:  # noqa: B027
        """Under ROS, offer a service such as `arm`, which returns a message for the user."""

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
