"""The topics that a running rig publishes, and that its bags hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sim2real.rig.mjcf import velocity_names
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.topics import ARMED, Joints, Named, Topic, Topics


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordingSpec(PhysicsSpec):
    """All that it takes to record a run, and to compare the simulator with it.

    Attributes:
        sensor_topics: Topics of calibrated readings, by the name of the node that publishes each.
        raw_topics: Topics that repeat some raw readings in a standard type, such as an `Imu`.
        other_topics: Topics that other commands, or a camera, add to a bag.
        truth_topic: Carries the simulator's true state. By default it holds every joint.
    """

    sensor_topics: Mapping[str, Topic] = field(default_factory=dict)
    raw_topics: Sequence[Topic] = ()
    other_topics: Sequence[Topic] = ()
    truth_topic: Topic | None = None

    @cached_property
    def topics(self) -> Topics:
        name, raw, commands = self.name, self.all_sensors, tuple(self.commands)
        # These come last, so that a rig can gain one and leave the other readings in their places.
        others = *self.raw_topics, *self.other_topics
        extra = [signal for topic in others for signal in topic.signals if signal in raw]
        usual = [signal for signal in raw if signal not in extra]
        return Topics(
            rig=name,
            raw=Named(f"/{name}/raw", (*usual, ARMED, *extra)),
            sensors=self.sensor_topics,
            requested=Named(f"/{name}/command/requested", commands, frame="", field="effort"),
            command=Named(f"/{name}/command/applied", commands, frame="", field="effort"),
            truth=self.truth_topic or _every_joint(f"/{name}/truth", self.coordinates),
            added_later=tuple(self.other_topics),
            raw_extras=tuple(self.raw_topics),
        )


def _every_joint(topic: str, coordinates: Sequence[str]) -> Topic:
    if any(name.endswith(".qw") for name in coordinates):
        return Named(topic, (*coordinates, *velocity_names(coordinates)))
    return Joints.of(topic, coordinates)
