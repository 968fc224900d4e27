"""Which step plays each role of a graph."""

from pkgutil import resolve_name

from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.step import Step

# By name, so that a node loads only what it needs: the trainer alone has torch.
STEPS = {
    "bridge": "bridge:Bridge",
    "watcher": "watcher:BoardWatcher",
    "camera": "camera:CameraNode",
    "mujoco_sim": "simulator:Simulator",
    "player": "player:Player",
    "policy_runner": "policy_runner:PolicyRunner",
    "experiment": "experiment:ExperimentRunner",
    "cmd_vel": "cmd_vel:VelocityFollower",
    "safety_stop": "safety_stop:SafetyStop",
    "recorder": "recorder:Recorder",
    "web": "web:WebPage",
    "trainer": "trainer:TrainingStep",
}


class SensorStep(Step):
    """Publishes one calibrated sensor, in the message type that ROS has for it."""

    def configure(self) -> None:
        publish = self.bus.publisher(self.topics.sensors[self.role])
        self.bus.subscribe(self.topics.raw, lambda at, raw: publish(at, self.setup.calibrate(raw)))


def make_step(setup: Setup, role: str, bus: Bus) -> Step:
    if role in setup.rig.topics.sensors:
        return SensorStep(setup, role, bus)
    return resolve_name(f"{__package__}.{STEPS[role]}")(setup, role, bus)
