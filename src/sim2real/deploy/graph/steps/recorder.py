"""Records the graph's topics as a bag."""

from collections.abc import Callable
from functools import partial

from sim2real.core.events import Event, Health
from sim2real.core.outputs import refuse_existing
from sim2real.core.signals import Sample
from sim2real.data.bags.writer import BagWriter, warm_up
from sim2real.deploy.drivers.ports import is_emulated
from sim2real.deploy.graph.steps.step import Step
from sim2real.rig.topics import Topic

FLUSH_PERIOD = 1.0  # s


class Recorder(Step):
    """Files each message under its reading's stamp, so that a simulated run plays in real time.

    It writes just after each command, when it cannot delay one.
    """

    def configure(self) -> None:
        setup, bus = self.setup, self.bus
        assert setup.arguments.record
        self._path = setup.arguments.record
        refuse_existing(self._path)
        self._bag: BagWriter | None = None  # opened once there is a reading, so never left empty
        self._stamp: int | None = None
        self._waiting: list[Callable[[BagWriter, int], None]] = []
        self._flush_is_due = False
        params = setup.params.model_dump(mode="json", exclude_none=True)
        self.on_event(Event(self.role, "params", {"params": params}))
        if setup.real and is_emulated(setup.connection.port):
            self.on_event(Event(self.role, "simulated"))
        topics = [*self.topics.all, *([setup.camera.topic] if setup.camera else [])]
        if setup.arguments.pictures or setup.graph.needs_pictures:
            topics.append(self.topics.pictures)
        warm_up(topics)
        for topic in topics:
            bus.subscribe(topic, partial(self._on_sample, topic))
        bus.listen(Health, self._on_health)
        bus.every(FLUSH_PERIOD, self._ask_for_flush)

    def on_event(self, event: Event) -> None:
        self._waiting.append(lambda bag, stamp: bag.write_event(stamp, event))

    def close(self) -> None:
        try:
            self._write()
        finally:
            if self._bag:
                self._bag.close()
                self.report["bag"] = str(self._path)

    def _on_health(self, health: Health) -> None:
        self._waiting.append(lambda bag, stamp: bag.write_health(stamp, health))

    def _on_sample(self, topic: Topic, stamp: int, sample: Sample) -> None:
        if topic is self.topics.requested and self.setup.graph.has_external_policy:
            if self._stamp is None:
                return
            stamp = self._stamp  # the user's node need not stamp its requests
        self._stamp = max(stamp, self._stamp or 0)
        self._waiting.append(lambda bag, _: bag.write_sample(topic, stamp, sample))
        if topic is self.topics.command:
            self.bus.post(self._write)  # in one process, the source has yet to get this command

    def _ask_for_flush(self) -> None:
        if self._flush_is_due:  # no command has come since
            self._write()
        self._flush_is_due = True

    def _write(self) -> None:
        if self._stamp is None:
            return
        if not self._bag:
            made_from = " ".join([self.setup.graph.name, *self.setup.graph.words])
            self._bag = BagWriter(self._path, self.topics, made_from, self._stamp)
        waiting, self._waiting = self._waiting, []
        for write in waiting:
            write(self._bag, self._stamp)
        if self._flush_is_due:
            self._flush_is_due = False
            self._bag.flush()
