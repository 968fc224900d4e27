"""The control loop without ROS and in simulated time, for tests that would be slow in real time."""

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.safety import Safety
from sim2real.core.events import Event
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.data.bags.writer import BagWriter
from sim2real.deploy.drivers.hardware import make_experiment
from sim2real.rig.scenario import Scenario
from sim2real.sim.plant import Plant

START = 10**9  # ns


class InSimulator:
    """Reads and sends as a driver does."""

    def __init__(self, rig, truth, settings=None, **scenario):
        scenario = Scenario(**{"randomise": False, "threads": 1, "seconds": np.inf, **scenario})
        self.plant = Plant(rig, truth, settings or rig.settings(truth), 1, scenario)
        self.plant.reset()
        self.world = self.plant.world

    def read(self):
        return sample_at(self.plant.raw)

    def send(self, command, reading):
        self.plant.step(batch_of_one(command))


def policy_script(rig, policy, params, seconds):
    adapter = PolicyAdapter(rig, params, policy.settings)
    policy.reset()
    command = None
    for _ in range(round(seconds * policy.settings.rate)):
        readings = rig.readings(batch_of_one((yield command)), params)
        command = sample_at(policy.request(adapter, adapter.observe(readings)))
    yield command


def record(
    rig,
    source,
    params,
    path,
    experiment=None,
    pwm=None,
    policy=None,
    seconds=None,
    holds_params=False,
):
    """Run an experiment or a policy as the graph would, and write what the real rig could tell."""
    if policy:
        settings, script = policy.settings, policy_script(rig, policy, params, seconds)
        ranges = {name: p.range for name, p in (policy.trained_on or params).parameters.items()}
        details = {"settings": settings.model_dump(), "ranges": ranges}
        began = Event("policy_runner", "policy", details)
    else:
        chosen = make_experiment(rig, experiment, params, pwm)
        settings, script = chosen.settings, chosen.script()
        details = {"name": experiment, "pwm": pwm, "rate": settings.rate}
        began = Event("experiment", "experiment", details)
    safety, topics = Safety(rig, params, settings, on_task=bool(policy)), rig.topics
    unmeasured = dict.fromkeys(topics.raw.signals, np.nan)  # a driver knows nothing of a camera
    next(script)
    with BagWriter(path, topics, "a test", START) as bag:
        bag.write_event(START, began)
        if holds_params:
            content = params.model_dump(mode="json", exclude_none=True)
            bag.write_event(START, Event("recorder", "params", {"params": content}))
        while True:
            reading = source.read()
            # A source with a clock of its own can show a host that reads late.
            stamp = START + round(getattr(source, "now", reading["board_time"]) * 1e9)
            try:
                requested = batch_of_one(script.send(reading))
            except StopIteration:
                if experiment:
                    finished = Event("experiment", "finished", {"outcome": "completed"})
                    bag.write_event(stamp, finished)
                return path
            raw = batch_of_one(unmeasured | reading | {"armed": 1})
            readings = rig.readings(raw, params)
            command = safety.filter(readings, requested)
            bag.write_signals(topics.raw, [stamp], raw)
            for topic in topics.sensors.values():
                bag.write_signals(topic, [stamp], readings)
            bag.write_signals(topics.requested, [stamp], requested)
            bag.write_signals(topics.command, [stamp], command)
            if safety.disarmed[0]:
                reason = safety.reason()
                details = {"reason": reason.word, "why": reason.why}
                bag.write_event(stamp, Event("safety_stop", "disarmed", details))
            if safety.disarmed[0] or (policy and not source.world.running[0]):
                return path
            source.send(sample_at(command), reading)
