"""A bus for steps that share one process: a queue, which one thread works through."""

import sched
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.data.bags.messages import blank
from sim2real.deploy.graph.bus import Bus, Level, Listener, Status
from sim2real.rig.topics import Named, Topic

MAX_TIMER_DELAY = 0.01  # s for which timers wait behind queued work


class Exchange:
    """The queue, timers and listeners that the steps' buses share."""

    def __init__(self, is_interrupted: Callable[[], bool] = lambda: False) -> None:
        self.is_interrupted = is_interrupted
        self.timers = sched.scheduler(time.perf_counter)
        # By a topic's name, or by the type of a status.
        self.listeners: dict[str | type, list[Callable[..., None]]] = defaultdict(list)
        # Not a SimpleQueue: in Python 3.11 its `get` can miss a short time-out, and wait for ever.
        self._queue: deque[Callable[[], object]] = deque()
        self._posted = threading.Event()
        self._timers_deadline = 0.0  # s
        self.past_events: list[Event] = []  # for steps that are made later

    def post(self, work: Callable[[], object]) -> None:
        self._queue.append(work)
        if not self._posted.is_set():
            self._posted.set()

    def send(self, channel: str | type, *message: Any) -> None:
        for listener in self.listeners[channel]:
            self.post(partial(listener, *message))

    def work_once(self, timeout: float) -> None:
        """Do one piece of work, waiting up to `timeout` s for it.

        Timers run when the queue is empty, so that none comes between a reading and its command.
        """
        if not self._queue or time.perf_counter() > self._timers_deadline:
            until_timer = self.timers.run(blocking=False)
            self._posted.clear()
            if not self._queue:
                self._posted.wait(min(timeout, until_timer or timeout))
            self._timers_deadline = time.perf_counter() + MAX_TIMER_DELAY
        if self._queue:
            self._queue.popleft()()

    def drain(self) -> None:
        while self._queue:
            self._queue.popleft()()


class LocalBus(Bus):
    """One step's end of the exchange. Once it is closed, its step gets no more callbacks."""

    def __init__(self, exchange: Exchange, name: str) -> None:
        super().__init__("", exchange.is_interrupted)
        self.timers, self._exchange, self._name = exchange.timers, exchange, name
        self.is_open = True

    def publisher(self, topic: Topic) -> Listener:
        message, send = blank(topic.type), partial(self._exchange.send, topic.name)

        def publish(stamp: int, sample: Sample) -> None:
            if type(topic) is Named:  # its message holds each number as it is
                send(stamp, {name: float(sample[name]) for name in topic.signals})
            elif self._exchange.listeners[topic.name]:
                # Through the message, so that a listener gets exactly what it would under ROS.
                send(stamp, topic.read(topic.write(message, stamp, sample)))

        return publish

    def subscribe(self, topic: Topic, listener: Listener) -> None:
        self._exchange.listeners[topic.name].append(self._while_open(listener))

    def announce(self, status: Event | Health) -> None:
        if isinstance(status, Event):
            self._exchange.past_events.append(status)
        self._exchange.send(type(status), status)

    def listen(self, kind: type[Status], listener: Callable[[Status], None]) -> None:
        self._exchange.listeners[kind].append(deliver := self._while_open(listener))
        for event in self._exchange.past_events if kind is Event else ():
            self._exchange.post(partial(deliver, event))

    def post(self, work: Callable[[], None]) -> None:
        self._exchange.post(self._while_open(work))

    def log(self, level: Level, text: str) -> None:
        print(f"[{level.upper()}] [{self._name}]: {text}", file=sys.stderr, flush=True)

    def _while_open(self, callback: Callable[..., None]) -> Callable[..., None]:
        return lambda *message: callback(*message) if self.is_open else None
