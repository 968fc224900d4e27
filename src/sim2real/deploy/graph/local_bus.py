"""A bus for steps that share one process: a queue, which one thread works through."""

import sched
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from queue import Empty, Queue
from typing import Any

from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.data.bags.messages import blank
from sim2real.deploy.graph.bus import Bus, Level, Listener, Service
from sim2real.rig.topics import Topic

EVENTS, HEALTH = "events", "health"  # channels beside the topics


class Exchange:
    """What the steps' buses share."""

    def __init__(self) -> None:
        self.timers = sched.scheduler(time.perf_counter)
        self.listeners: dict[str, list[Callable[..., None]]] = defaultdict(list)
        # Not a SimpleQueue: in Python 3.11 its `get` can miss a short time-out, and wait for ever.
        self._queue: Queue[Callable[[], object]] = Queue()
        self._kept: list[Event] = []  # for steps that are made later

    def post(self, work: Callable[[], object]) -> None:
        self._queue.put(work)

    def send(self, channel: str, *message: Any) -> None:
        if channel == EVENTS:
            self._kept.append(*message)
        for listener in self.listeners[channel]:
            self.post(partial(listener, *message))

    def listen(self, channel: str, listener: Callable[..., None]) -> None:
        self.listeners[channel].append(listener)
        for event in self._kept if channel == EVENTS else ():
            self.post(partial(listener, event))

    def work_once(self, patience: float) -> None:
        """Run the timers that are due, and one piece of work if any comes within `patience` s."""
        until_timer = self.timers.run(blocking=False)
        try:
            work = self._queue.get(timeout=min(patience, until_timer or patience))
        except Empty:
            return
        work()

    def drain(self) -> None:
        while not self._queue.empty():
            self._queue.get()()


class LocalBus(Bus):
    """One step's end of the exchange. Once it is closed, its step hears nothing more."""

    def __init__(self, exchange: Exchange, name: str) -> None:
        super().__init__(run="")
        self.timers, self._exchange, self._name = exchange.timers, exchange, name
        self.is_open = True

    def publisher(self, topic: Topic) -> Listener:
        message = blank(topic.type)

        def publish(stamp: int, sample: Sample) -> None:
            # By way of the message, so that a listener gets just what it would under ROS.
            self._exchange.send(topic.name, stamp, topic.read(topic.write(message, stamp, sample)))

        return publish

    def subscribe(self, topic: Topic, listener: Listener) -> None:
        self._listen(topic.name, listener)

    def announce(self, event: Event) -> None:
        self._exchange.send(EVENTS, event)

    def on_event(self, listener: Callable[[Event], None]) -> None:
        self._listen(EVENTS, listener)

    def report_health(self, health: Health) -> None:
        self._exchange.send(HEALTH, health)

    def on_health(self, listener: Callable[[Health], None]) -> None:
        self._listen(HEALTH, listener)

    def serve(self, word: str, service: Service) -> None:
        """With no ROS there are no services, and only a `Remote` can ask."""

    def post(self, work: Callable[[], None]) -> None:
        self._exchange.post(lambda: work() if self.is_open else None)

    def log(self, level: Level, text: str) -> None:
        print(f"[{level.upper()}] [{self._name}]: {text}", file=sys.stderr, flush=True)

    def _listen(self, channel: str, listener: Callable[..., None]) -> None:
        self._exchange.listen(
            channel, lambda *message: listener(*message) if self.is_open else None
        )
