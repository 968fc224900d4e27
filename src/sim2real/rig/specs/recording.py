"""The topics that a running rig publishes, and that its bags hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sim2real.rig import defaults
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.topics import Topic, Topics, topics_of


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
        return topics_of(
            self.name,
            raw=tuple(self.all_sensors),
            commands=tuple(self.commands),
            sensors=self.sensor_topics,
            truth=self.truth_topic or defaults.truth_topic(self.name, self.coordinates),
            others=tuple(self.other_topics),
            extras=tuple(self.raw_topics),
        )
