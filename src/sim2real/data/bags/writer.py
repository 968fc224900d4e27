"""Writes a rosbag2 bag in MCAP."""

from functools import cache
from pathlib import Path
from typing import Any, Self

from rosbags.rosbag2 import StoragePlugin, Writer

from sim2real.core.events import Event, Health
from sim2real.core.files import writing
from sim2real.core.outputs import refuse_existing
from sim2real.core.signals import Array, Sample, Signals, sample_at
from sim2real.data.bags.messages import blank, serialise, typestore
from sim2real.rig.topics import STATUS_TYPE, Topic, Topics, set_stamp

FORMAT = 1
HEALTH_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
KEY_VALUE_TYPE = "diagnostic_msgs/msg/KeyValue"


class BagWriter:
    def __init__(self, path: Path, topics: Topics, made_from: str, stamp: int) -> None:
        refuse_existing(path)
        self._path, self._status = path, topics.status
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        with writing(path):
            self._writer.open()
        self._connections: dict[str, Any] = {}
        self._blank = cache(lambda topic: blank(topic.type))
        self.messages = 0
        self.write_event(
            stamp, Event("recorder", "bag", {"format": FORMAT, "made_from": made_from})
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write_bytes(self, topic: str, type_name: str, stamp: int, data: bytes) -> None:
        with writing(self._path):
            if topic not in self._connections:
                connection = self._writer.add_connection(topic, type_name, typestore=typestore())
                self._connections[topic] = connection
            self._writer.write(self._connections[topic], int(stamp), data)
        self.messages += 1

    def write_sample(self, topic: Topic, stamp: int, sample: Sample) -> None:
        data = serialise(topic.write(self._blank(topic), stamp, sample))
        self.write_bytes(topic.name, topic.type, stamp, data)

    def write_signals(self, topic: Topic, stamps: Array, signals: Signals) -> None:
        for index, stamp in enumerate(stamps):
            self.write_sample(topic, stamp, sample_at(signals, index))

    def write_event(self, stamp: int, event: Event) -> None:
        message = event.write(blank(STATUS_TYPE), typestore().types[KEY_VALUE_TYPE])
        self.write_bytes(self._status, STATUS_TYPE, stamp, serialise(message))

    def write_health(self, stamp: int, health: Health) -> None:
        message = blank(HEALTH_TYPE)
        message.status = [health.write(blank(STATUS_TYPE), typestore().types[KEY_VALUE_TYPE])]
        set_stamp(message.header.stamp, stamp)
        self.write_bytes("/diagnostics", HEALTH_TYPE, stamp, serialise(message))

    def flush(self) -> None:
        """Hand what is written so far to the system, so that a killed process loses little."""
        storage: Any = self._writer.storage
        if storage.chunk.msgs:
            with writing(self._path):
                storage.close_chunk()
                storage.bio.flush()

    def close(self) -> None:
        with writing(self._path):
            self._writer.close()


def warm_up(topics: list[Topic]) -> None:
    """Each type's encoder is generated when first used, which would hold up a running rig."""
    for type_name in STATUS_TYPE, HEALTH_TYPE, *(topic.type for topic in topics):
        serialise(blank(type_name))
