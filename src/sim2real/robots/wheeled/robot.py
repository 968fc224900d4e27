"""The parts of a rig's declaration that follow from a wheeled robot's kind and params."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, reference
from sim2real.core.signals import Array, Signals
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.hardware import Connection
from sim2real.rig.declaration import Rig
from sim2real.rig.mjcf import coordinates, read_spec
from sim2real.rig.terms import Command, Sensor, Timing
from sim2real.rig.topics import Named
from sim2real.rig.world import World
from sim2real.robots.wheeled import steady
from sim2real.robots.wheeled.guesses import first_guesses
from sim2real.robots.wheeled.identify.fitting import WheeledFitting
from sim2real.robots.wheeled.identify.observer import correct
from sim2real.robots.wheeled.identify.paths import path_figures
from sim2real.robots.wheeled.kinds import KINDS, POSE, READINGS, Kind, commands_of, noise_of
from sim2real.robots.wheeled.logs import wheeled_logs
from sim2real.robots.wheeled.real.hardware import WheeledHardware
from sim2real.robots.wheeled.real.mobile import mobile
from sim2real.robots.wheeled.real.ros_topics import WheeledTopics
from sim2real.robots.wheeled.sim.drivetrain import Drivetrain
from sim2real.robots.wheeled.twist import TwistDrive, twist_fields

TRUTH = (*POSE, "speed", "sideways", "yaw_rate")


class WheeledRobot:
    """Reads a folder that `sim2real new --kind` made.

    Its pose and speeds are those of its *base*: the middle of the rear or only axle, or of a
    skid-steered robot's wheels. The readings `x`, `y` and `yaw` are those of the tracked point.

    Args:
        folder: Holds model.xml and params.yaml.
        kind: `differential`, `skid` or `ackermann`.
        on_board: The readings that the robot has of its own while it runs. A log may hold any of
            `x`, `y`, `yaw`, `speed`, `yaw_rate`, `left.velocity` and `right.velocity`.
    """

    def __init__(
        self, folder: Path, kind: Kind, on_board: Sequence[str] = ("speed", "yaw_rate")
    ) -> None:
        if fault := unknown_name([kind], KINDS, "kind"):
            raise UserError(fault)
        if fault := unknown_name(on_board, READINGS, "reading"):
            raise UserError(f"on_board: {fault}")
        self.folder, self.kind, self.on_board = folder, kind, tuple(on_board)
        self._guesses = reference(folder / "params.yaml")
        known = self._guesses.parameters
        if lacking := [name for name in first_guesses(kind, {}) if name not in known]:
            raise UserError(
                f"{folder}: params.yaml lacks {lacking[0]}, which a robot of kind {kind} needs. "
                f"Make a new rig: sim2real new DIR --kind {kind}"
            )
        if tuple(coordinates(read_spec(folder / "model.xml"))[:3]) != POSE:
            raise UserError(f"{folder}: the first three joints of model.xml must be x, y and yaw")
        self.drivetrain: type[Drivetrain] = type("Drivetrain", (Drivetrain,), {"kind": kind})

    def rig(self, *, driver: Callable[[Connection], Driver] | None = None, **fields: Any) -> Rig:
        """This robot as a `Rig`, with a fit, a log format, a `TwistDrive` and hardware.

        Args:
            driver: The real robot's `WheeledTopics`, or a `Driver` class of your own.
            fields: The other fields of `Rig`, and any of the robot's own that are to be replaced.
        """
        own: dict[str, Any] = {
            "folder": self.folder,
            "sensors": self.sensors,
            "commands": self.commands,
            "parts": [self.drivetrain],
            "timing": Timing(delay="delay"),
            "pose_from": partial(correct, self.drivetrain),
            "truth": self.truth,
            "truth_topic": Named(f"/{fields.get('name')}/truth", TRUTH),
        }
        features = list(fields.get("features", ()))
        drive = next((each for each in features if isinstance(each, TwistDrive)), self._twist())
        if isinstance(driver, WheeledTopics) and isinstance(driver.timeout, int | float):
            drive = replace(drive, timeout=drive.timeout or driver.timeout or None)
        logs = wheeled_logs(drive, self._guesses["wheel_radius"])
        fitting = WheeledFitting(kind=self.kind, overview=path_figures)
        features += [drive, logs, fitting]  # the first of a type counts
        hardware = WheeledHardware(on_board=self.on_board)
        features += [replace(hardware, driver=driver) if driver else hardware, mobile(self.kind)]
        fields["features"] = features
        return Rig(**own | fields)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """Every reading that a wheeled robot's log may hold."""
        return {
            name: Sensor(
                partial(self._reading, index),
                unit,
                lag=f"{sensor}.lag",
                bias="gyro.bias" if sensor == "gyro" else 0.0,
                noise=noise_of(name),
                period=f"{sensor}.period",
            )
            for index, (name, (unit, sensor)) in enumerate(READINGS.items())
        }

    @property
    def commands(self) -> dict[str, Command]:
        """`left` and `right`, or `throttle` and `steering`. Positive is forward, or left."""
        return {name: Command(None, "1", limit=1) for name in commands_of(self.kind)}

    def limits(self, params: Params) -> steady.Limits:
        """Its top speed, tightest turn, grip and time constants, under these params."""
        return steady.limits(self.kind, params)

    def commands_for(self, speed: Array, yaw_rate: Array, params: Params) -> Signals:
        """The commands that hold a motion, for feed-forward.

        Args:
            speed: Forward, in m/s.
            yaw_rate: To the left, in rad/s.
            params: The robot's.
        """
        return steady.commands_for(self.kind, speed, yaw_rate, params)

    def base_pose(self, readings: Signals, params: Params) -> tuple[Array, Array, Array]:
        """The base's x, y and yaw, from the `readings` of the tracked point and the `params`."""
        yaw = readings["yaw"] - params["tracker.yaw"]
        cos, sin, ahead, left = np.cos(yaw), np.sin(yaw), params["tracker.x"], params["tracker.y"]
        return (
            readings["x"] - cos * ahead + sin * left,
            readings["y"] - sin * ahead - cos * left,
            yaw,
        )

    def truth(self, world: World) -> Signals:
        """The base's true `x`, `y`, `yaw` (unwrapped), `speed`, `sideways` and `yaw_rate`."""
        x, y, yaw = world.batch.qpos[:, :3].T.copy()
        vx, vy, yaw_rate = world.batch.qvel[:, :3].T.copy()
        cos, sin = np.cos(yaw), np.sin(yaw)
        speeds = {"speed": cos * vx + sin * vy, "sideways": cos * vy - sin * vx}
        return {"x": x, "y": y, "yaw": yaw, **speeds, "yaw_rate": yaw_rate}

    def place(
        self,
        world: World,
        rows: Array,
        x: Array | float = 0.0,
        y: Array | float = 0.0,
        yaw: Array | float = 0.0,
        speed: Array | float = 0.0,
    ) -> None:
        """For a task's `reset`: put the base of the robots in `rows` somewhere.

        Args:
            world, rows: As `reset` is given them.
            x, y, yaw: In m and rad.
            speed: At which it is rolling forward, in m/s.
        """
        velocities = speed * np.cos(yaw), speed * np.sin(yaw), 0.0
        for joint, position, velocity in zip(POSE, (x, y, yaw), velocities, strict=True):
            world.position(joint)[rows], world.velocity(joint)[rows] = position, velocity

    def _twist(self) -> TwistDrive:
        return TwistDrive(**{name: self._guesses[name] for name in twist_fields(self.kind)})

    def _reading(self, index: int, world: World) -> Array:
        return world.part(self.drivetrain).readings[index]
