"""Wraps a legged robot's driver, whatever its wire, and adds its IMU."""

import math
import time
from collections.abc import Callable

import numpy as np

from sim2real.core.signals import Array, Sample
from sim2real.deploy.drivers.direction_check import Ask
from sim2real.deploy.drivers.driver import Driver, RigStopped
from sim2real.deploy.drivers.hardware import Connection
from sim2real.robots.jointed.real.driver import JointedDriver
from sim2real.robots.legged.real import imu_checks
from sim2real.robots.legged.real.imu import Imu, ImuStream
from sim2real.robots.legged.real.posture import HAS_TIPPED, TIPPED
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.legged.sim.imu import DOWN, GYRO

DISCOVERY = 5.0  # s for the IMU's first sample
RECENT = 100  # of the IMU's samples, that show its unit
NO_IMU = 'it has no IMU: give RealLegs one, as in imu=Imu("/imu"). See docs/legged.md'


class LeggedDriver(JointedDriver):
    """The IMU's readings are NaN while it is silent.

    Args:
        imu: None if the driver within gives those readings, or if the robot has no IMU yet.
        on_stand: Whether the robot is held, and so needs no IMU.
    """

    doctor_seconds = 1.5

    def __init__(
        self,
        driver: Driver,
        connection: Connection,
        robot: LeggedRobot,
        imu: Imu | None,
        on_stand: bool,
    ) -> None:
        super().__init__(driver, connection)
        self._axes, self._rate, self._on_stand = robot.axes, connection.settings.rate, on_stand
        self._imu = imu and ImuStream(imu, robot, connection)
        self._is_driving = False

    @property
    def problems(self) -> list[str]:  # type: ignore[override]
        is_held = self._on_stand or self.only_nudges
        return [*super().problems, *filter(None, [None if is_held else self._imu_problem()])]

    def connect(self) -> None:
        if self._imu:
            self._imu.open()
        deadline = time.perf_counter() + DISCOVERY
        super().connect()
        while self._imu and not self._imu.newest() and time.perf_counter() < deadline:
            super().read()

    def read(self) -> Sample:
        reading = dict.fromkeys((*GYRO, *DOWN), math.nan) | super().read()
        if self._imu and (sample := self._imu.newest()):
            reading |= zip(
                (*GYRO, *DOWN), [*sample.gyro.tolist(), *sample.down.tolist()], strict=True
            )
        elif self._imu and self._is_driving and not (self._on_stand or self.only_nudges):
            self._is_driving = False
            raise RigStopped(self._imu.why_silent())
        self._reading = reading
        return reading

    def send(self, command: Sample, reading: Sample) -> None:
        self._is_driving = True
        super().send(command, reading)

    def hold(self, command: Sample, reading: Sample) -> None:
        self._is_driving = False
        super().hold(command, reading)

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._imu:
                self._imu.close()

    def examine(self, ask: Ask | None, say: Callable[[str], None]) -> list[str]:
        if not (self._imu and self._imu.newest()):
            return []
        samples = list(self._imu.samples)
        how = "its accelerometer and gyro" if self._imu.is_filtered else "its orientation"
        rate, lean = imu_checks.rate_of(samples), imu_checks.lean_of(samples[-1].down, self._axes)
        self.warnings.append(
            f"{self._imu.name} gives {rate:.0f} readings a second. By {how}, the robot leans by "
            f"{math.degrees(lean):.0f}°"
        )
        faults = [*imu_checks.faults_at_rest(samples, self._rate), self._tilt_by_hand(ask, say)]
        return [*filter(None, [*faults, imu_checks.gyro_fault(list(self._imu.samples))])]

    def _tilt_by_hand(self, ask: Ask | None, say: Callable[[str], None]) -> str | None:
        """Only a known tilt shows an IMU that is turned about the vertical."""
        assert self._imu
        poses = []
        for step in "Hold the robot level", "Now lift its front by about 30°, and keep it there":
            if not ask or ask(f"{step}. Then press Enter", ["skip", "done"]) == "skip":
                break
            sensed = np.mean([each.sensed_down for each in list(self._imu.samples)[-10:]], axis=0)
            poses.append(sensed / np.linalg.norm(sensed))
        if len(poses) == 2 and poses[0] @ poses[1] < math.cos(imu_checks.LEAST_TILT):
            say("You can set it down.")
            fault = imu_checks.mounting_fault(poses[0], poses[1], self._axes, self._imu.rotation)
            self.warnings.extend([] if fault else ["the IMU is mounted as rig.py says"])
            return fault
        self.warnings.append(
            "the IMU's mounting was not checked: for that, run `sim2real doctor` at a terminal, "
            "and tilt the robot when it asks"
        )
        return None

    def _imu_problem(self) -> str | None:
        down: Array = np.array([self._reading.get(name, math.nan) for name in DOWN])
        if not np.isfinite(down).all():
            return self._imu.why_silent() if self._imu else NO_IMU
        if self._imu and (fault := imu_checks.unit_fault(list(self._imu.samples)[-RECENT:])):
            return fault
        return HAS_TIPPED.why if imu_checks.lean_of(down, self._axes) > TIPPED else None
