"""What a rig declares about its servo bus."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sim2real.core.errors import UserError, unknown_name
from sim2real.deploy.drivers.hardware import Connection, ServoDriverFactory, hardware_of
from sim2real.deploy.drivers.servos.families import FAMILIES
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.servos.driver import ServoDriver
from sim2real.robots.jointed.real.servos.search import Search


@dataclass(frozen=True)
class ServoBus(ServoDriverFactory):
    """The `driver` of a `RealRobot` whose joints are bus servos on a USB adapter.

    Attributes:
        family: "feetech" for STS servos, or "dynamixel" for the X series.
        renamed: The model's name for each joint that the calibration file calls something else.
    """

    family: str
    renamed: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if fault := unknown_name([self.family], FAMILIES, "servo bus"):
            raise UserError(fault)

    def __call__(self, connection: Connection) -> ServoDriver:
        return ServoDriver(connection, self.search(connection.rig, connection.calibration))

    def search(self, rig: Rig, calibration: Path | None) -> Search:
        check_joints(GuardedRobot.of(rig).robot.joints)
        return Search(rig, FAMILIES[self.family], self.renamed, calibration)


def servo_bus_of(rig: Rig) -> ServoBus | None:
    driver = hardware_of(rig).driver
    return driver if isinstance(driver, ServoBus) else None


def check_joints(joints: Iterable[Joint]) -> None:
    """Refuse a robot that is not made of position servos."""
    for joint in joints:
        if joint.is_free or joint.drive not in (None, "position"):
            fault = f"is driven by {joint.drive}" if joint.drive else "has no motor"
            raise UserError(
                f"a servo bus reads and commands position servos, but {joint.name} {fault}: give "
                "it a position actuator in the model, or remove the joint"
            )
