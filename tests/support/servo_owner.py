"""The owner of an arm on a fake servo bus, who has only the commands."""

import time
from contextlib import contextmanager

import numpy as np

from sim2real.scaffold.new import make_rig
from support.processes import background, wait_until
from support.ros_robot import ARM
from support.servos import STS3215, XL330, XL430, XM430, FakeBus

PRODUCTS = {"feetech": STS3215, "dynamixel": [XL330, XM430, XL430]}
OPEN = 0.3, -0.2, -0.2  # rad
# Every joint is always on the move, so a stop is plain to see.
WAVE = """
import math

class Controller:
    def act(self, readings):
        swing = 0.4 * math.sin(2 * readings["time"])
        return {"pan.command": 2 * swing, "lift.command": swing - 0.2, "elbow.command": -swing}
"""
POSE = """
class Controller:
    def act(self, readings):
        return dict(zip(["pan.command", "lift.command", "elbow.command"], {}))
"""
CONTROLLERS = {
    "wave": WAVE,
    "reach": POSE.format((0.3, 0.5, -0.5)),
    "dive": POSE.format((0.0, 1.2, 0.5)),  # into the table
}


def make_arm(folder, family, model=None):
    """As `new` writes it, but patient enough for a busy machine."""
    if not model:
        (model := folder / "robot.xml").write_text(ARM)
    make_rig(rig := folder / "servo_arm", model, bus=family)
    code = (rig / "rig.py").read_text()
    patience = "    stale_after=2,\n    disarm_after=3,\n    rate="
    (rig / "rig.py").write_text(code.replace("    rate=", patience))
    for name, controller in CONTROLLERS.items():
        (rig / f"{name}.py").write_text(controller)
    return rig


class Owner:
    """`arms` has a rig's folder for each family, and `lerobot` is LeRobot's own folder."""

    def __init__(self, cli, arms, lerobot, cleanup):
        self.cli, self.arms, self._cleanup = cli, arms, cleanup
        self.file = lerobot / "robots" / "so101_follower" / "mine.json"

    def plug_in(self, family, pose=OPEN, *, products=None, model=ARM, full_turn=(), **options):
        """An arm that LeRobot has calibrated."""
        self.rig = self.arms[family]
        self.bus = FakeBus(model, products or PRODUCTS[family], pose, **options)
        self.bus.calibrate_as_lerobot(self.file, full_turn)
        self.port = f"port:={self.bus.port}"
        return self._cleanup.enter_context(self.bus)

    def doctor(self, *words):
        """Its notes, as it finds no problem."""
        return " ".join(self.cli("doctor", self.rig, self.port, "--no-ros", *words)["notes"])

    def problems(self, *words):
        found = self.cli("doctor", self.rig, self.port, "--no-ros", *words, status=1)
        return " ".join(found["problems"])

    @contextmanager
    def running(self, *words, policy="wave.py"):
        words = self.port, f"policy:={self.rig / policy}", *words
        with background("run", f"{self.rig}_real", *words) as self.graph:
            self.graph.wait_for("connected")
            yield self.graph

    def arm(self):
        """Returns once the arm is waving."""
        self.cli("arm", self.rig)
        self.wait_for_motion()

    def stop(self):
        self.cli("stop", self.rig)

    def wait_for_motion(self, rad=0.15):
        start = self.bus.now()

        def has_moved():
            angles = self.bus.angles_since(start)
            return len(angles) and np.ptp(angles[:, :3], axis=0).min() > rad

        wait_until(has_moved, 30, self.graph.log)

    def wait_for_news(self, text, since):
        """What the run has said after the first `since` characters, once `text` is in it."""
        wait_until(lambda: text in self.graph.log()[since:], 30, self.graph.log)
        return self.graph.log()[since:]

    def wait_until_held(self, but=()):
        """No more goals come, and each joint stands near its last, under torque."""
        servos = [servo for servo in self.bus.servos if servo.joint not in but]

        def is_quiet():
            goals, start = [len(servo.goals) for servo in self.bus.servos], self.bus.angles
            time.sleep(0.5)
            moved = dict(zip(self.bus.joints, abs(self.bus.angles - start), strict=True))
            is_still = all(moved[servo.joint] < 0.01 for servo in servos)
            return is_still and goals == [len(servo.goals) for servo in self.bus.servos]

        wait_until(is_quiet, 20, self.graph.log)
        assert all(servo.has_torque for servo in servos), self.graph.log()
        assert max(abs(servo.angle - servo.target) for servo in servos) < 0.1

    def has_written(self):
        """Whether any register was written at all."""
        return any(request.instruction in (3, 4, 0x83, 0x93) for _, request in self.bus.requests)
