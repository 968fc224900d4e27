"""Runs an experiment's script in place of the policy."""

from sim2real.core.errors import UserError
from sim2real.core.events import Event
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.deploy.graph.steps.step import Reading, Step


class ExperimentRunner(Step):
    def configure(self) -> None:
        setup, bus = self.setup, self.bus
        assert setup.experiment
        self._moves, self._script = setup.experiment.moves, setup.experiment.script()
        next(self._script)
        self._publish = bus.publisher(self.topics.requested)
        self.on_readings(self._answer)
        name = setup.arguments.experiment
        given = setup.experiment_argument
        self.announce("experiment", name=name, **given, rate=setup.settings.rate)

    def on_event(self, event: Event) -> None:
        if event.word == "disarmed" and not self.finished:
            raise UserError(f"the experiment was stopped: {event.details['why']}")

    def _answer(self, reading: Reading) -> None:
        command = sample_at(self.rig.safe_command(batch_of_one(reading.calibrated)))
        if (reading.is_armed or not self._moves) and not self.finished:
            try:
                command = self.rig.with_defaults(self._script.send(reading.raw))
            except StopIteration:
                self.finish("completed")
        self._publish(reading.stamp, command)
