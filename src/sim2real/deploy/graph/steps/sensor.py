"""Publishes one of a rig's calibrated sensors, in the message type that ROS has for it."""

from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.step import Step


class SensorStep(Step):
    def __init__(self, setup: Setup, role: str, bus: Bus) -> None:
        super().__init__(setup, role, bus)
        publish = bus.publisher(self.topics.sensors[role])
        bus.subscribe(self.topics.raw, lambda stamp, raw: publish(stamp, self.calibrate(raw)))
