"""The last few seconds of a running rig's topics."""

import math
import threading
from collections import defaultdict, deque
from itertools import takewhile
from pathlib import Path

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Sample, gather
from sim2real.data.bags.recording import Recording, Series
from sim2real.rig.declaration import Rig
from sim2real.rig.topics import NANOSECONDS, Topic

SHOWN = 10.0  # s
KEPT = 14.0  # s; more, since a prediction needs the commands before it


class History:
    """A thread-safe buffer of samples.

    Args:
        played: In a replay, the bag. Its readings followed its own commands, not the graph's.
    """

    def __init__(self, rig: Rig, params: Params, played: Recording | None = None) -> None:
        self.rig, self.params, self.played = rig, params, played
        self.first: int | None = None  # stamps (ns) of the raw readings
        self.newest = -1
        self._samples: dict[str, deque[tuple[int, Sample]]] = defaultdict(deque)
        self._lock = threading.Lock()

    def add(self, topic: str, stamp: int, sample: Sample) -> None:
        with self._lock:
            samples = self._samples[topic]
            samples.append((stamp, sample))
            while samples[0][0] < stamp - KEPT * NANOSECONDS:
                samples.popleft()
            if topic == self.rig.topics.raw.name:
                self.first, self.newest = stamp if self.first is None else self.first, stamp

    def seconds(self, stamps: np.ndarray | int) -> np.ndarray:
        """Since the first reading."""
        return (np.asarray(stamps) - (self.first or 0)) / NANOSECONDS

    def published(self, topic: Topic, after: int = -1) -> Series | None:
        """What the graph has published since a stamp; None if nothing."""
        with self._lock:
            later = takewhile(lambda each: each[0] > after, reversed(self._samples[topic.name]))
            found = list(later)[::-1]
        if not found:
            return None
        stamps, samples = zip(*found, strict=True)
        return Series(np.array(stamps), gather(samples))

    def actual(self, topic: Topic, after: int = -1) -> Series | None:
        """As `published`, but in a replay it is the bag's own, as far as that has been played."""
        if not self.played:
            return self.published(topic, after)
        if topic not in self.played:
            return None
        whole, after = self.played[topic], max(after, self.newest - int(KEPT * NANOSECONDS))
        start, end = np.searchsorted(whole.stamps, [after, self.newest], side="right")
        rows = slice(start, end)
        return whole.select(rows) if start < end else None

    def recording(self, after: int, until: float = math.inf) -> Recording:
        """What a bag would hold of the time between two stamps."""
        topics = self.rig.topics
        found = {each.name: self.actual(each, after) for each in (topics.raw, topics.command)}
        found[topics.truth.name] = self.actual(topics.truth, after)
        series = {
            name: each.select(rows)
            for name, each in found.items()
            if each and (rows := each.stamps <= until).any()
        }
        if raw := series.get(topics.raw.name):
            readings = self.rig.readings(raw.signals, self.params)
            for topic in topics.sensors.values():
                series[topic.name] = Series(raw.stamps, {n: readings[n] for n in topic.signals})
        return Recording(Path("this run"), self.rig, series, [], {}, [])
