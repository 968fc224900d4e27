"""The base class of a graph's steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sim2real.control.safety import Reason
from sim2real.core.events import Event, Health
from sim2real.core.signals import Sample
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.topics import ARMED, Topic

HEALTH_PERIOD = 1.0  # s
WATCH_PERIOD = 0.02  # s between checks of the watchdogs
MAX_INCOMPLETE = 100  # stamps that still lack some topic's sample
CLOSED_LAST = ("recorder", "web")  # roles that must receive the events that end the run
SUSPENDED = Reason("suspended", "the run was suspended, as by Ctrl-Z")


@dataclass(frozen=True)
class Reading:
    stamp: int  # ns
    raw: Sample
    calibrated: Sample

    @property
    def is_armed(self) -> bool:
        """Whether the source would obey a command that answers it."""
        return self.raw[ARMED] > 0


@dataclass(frozen=True)
class NodeParameter:
    """A step's setting, which ROS shows as a parameter."""

    value: bool | int | float | str
    meaning: str
    change: Callable[[Any], None] | None = None  # None makes it read-only


class Step:
    """It is configured, then started, then called back by its bus, and at last closed.

    Attributes:
        report: Its part of the run's result, complete once it has closed.
        finished: Set to end the whole graph.
        parameters: Its settings, which ROS shows.
    """

    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        self.setup, self.role, self.bus = setup, role, bus
        self.rig, self.topics = setup.rig, setup.rig.topics
        self.report: dict[str, Any] = {}
        self.finished = False
        params, meaning = setup.arguments.params or "", "The params file; empty for the rig's own"
        self.parameters = {"params": NodeParameter(str(params), meaning)}
        bus.listen(Event, self.on_event)
        bus.every(HEALTH_PERIOD, self.report_health)
        self.configure()

    def configure(self) -> None:
        """Load what the step needs, and make its publishers and subscriptions."""

    def start(self) -> None:
        """Called once every step is connected. Long work must check `bus.is_interrupted`."""

    def on_event(self, event: Event) -> None:
        """A step of this run, perhaps this one, has announced something."""

    def suspend(self) -> None:
        """The user has suspended the run, and can no longer end it with Ctrl-C."""

    def close(self) -> None:
        """The graph is ending, for whatever reason."""

    def health(self) -> tuple[str, dict[str, Any]]:
        """What is wrong, if anything, and figures to go with it."""
        return "", {}

    def report_health(self) -> None:
        name = self.rig.name
        self.bus.announce(Health(f"{name}_{self.role}", name, *self.health()))

    def announce(self, word: str, **details: Any) -> None:
        self.bus.announce(Event(self.role, word, details, self.bus.run))

    def finish(self, outcome: str) -> None:
        self.announce("finished", outcome=outcome)
        self.report["outcome"], self.finished = outcome, True

    def on_readings(self, listener: Callable[[Reading], None]) -> None:
        """Call back when a raw reading has come, with each sensor step's calibrated sample."""
        topics = list(self.topics.readings.values())
        incomplete: dict[int, dict[Topic, Sample]] = {}

        def receive(topic: Topic, stamp: int, sample: Sample) -> None:
            samples = incomplete.setdefault(stamp, {})
            samples[topic] = sample
            if len(samples) == len(topics):
                del incomplete[stamp]
                raw, *sensed = (samples[each] for each in topics)
                calibrated = self.setup.calibrate(raw)
                for each in sensed:
                    calibrated |= each
                listener(Reading(stamp, raw, calibrated))
            elif len(incomplete) > MAX_INCOMPLETE:
                del incomplete[next(iter(incomplete))]

        for topic in topics:
            self.bus.subscribe(topic, partial(receive, topic))

    def blank_reading(self) -> Reading:
        """A reading of zeros, to warm up code that is slow the first time that it runs."""
        raw = dict.fromkeys(self.topics.raw.signals, 0.0)
        return Reading(0, raw, self.setup.calibrate(raw))

    def policy_parameters(self) -> dict[str, NodeParameter]:
        """The settings that the policy was trained with."""
        settings = self.setup.settings
        return {
            name: NodeParameter(value, type(settings).model_fields[name].description or name)
            for name, value in settings
            if isinstance(value, bool | int | float | str)
        }
