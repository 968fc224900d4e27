"""The pictures in a bag, which are too large to be held as its other topics are."""

from collections.abc import Iterator

from sim2real.core.jpeg import decoded
from sim2real.core.signals import Array
from sim2real.data.bags.messages import deserialise
from sim2real.data.bags.recording import Recording
from sim2real.data.bags.storage import read_records
from sim2real.rig.topics import stamp_of


def read_pictures(recording: Recording) -> Iterator[tuple[int, Array]]:
    """Each undamaged picture of a recording, in grey, with the stamp (ns) of its arrival."""
    topic = recording.rig.topics.pictures
    for record in read_records(recording.path, []):
        if record.topic.endswith(topic.name) and record.type == topic.type:
            message = deserialise(record.data, topic.type)
            if (picture := decoded(bytes(message.data))) is not None:
                yield stamp_of(message), picture
