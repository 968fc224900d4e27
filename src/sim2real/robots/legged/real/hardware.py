"""What a legged robot declares about the real thing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from sim2real.control.safety import Guard
from sim2real.control.settling import Settles, Settling
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.hardware import Connection
from sim2real.rig.declaration import Rig
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.travelling import Odometer, Travelling
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.hardware import RealRobot
from sim2real.robots.jointed.real.nudges import Nudges
from sim2real.robots.legged.anatomy import balances
from sim2real.robots.legged.real.driver import LeggedDriver
from sim2real.robots.legged.real.excite import ExciteOnStand
from sim2real.robots.legged.real.guard import LegGuard, LegSettling
from sim2real.robots.legged.real.imu import Imu
from sim2real.robots.legged.real.nudges import LegNudges
from sim2real.robots.legged.real.odometry import LegOdometer
from sim2real.robots.legged.real.posture import Posture
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.robots.legged.sim.imu import DOWN, GYRO


@dataclass(frozen=True, kw_only=True)
class RealLegs(RealRobot, Settles, Travelling):
    """A legged robot's `Hardware`. Its `driver` is a `ServoBus`, a `RosTopics` or your own.

    It brings the guard and the stops, which hold in simulation too.

    Attributes:
        imu: Gives `gyro` and `gravity`. None if your own driver does. Experiments need none.
        easing_speed: At which arming moves the legs into the stance, in rad/s.
        on_stand: Set during experiments. The robot is then guarded as an arm is, whichever way
            up it hangs.
    """

    robot: LeggedRobot
    imu: Imu | None = None
    easing_speed: float = 1.0
    on_stand: bool = False

    table: float | None = None
    grippers: Sequence[str] | None = ()
    keeps_clear: bool = False
    speed: float = 15.0
    other_readings: ClassVar[Sequence[str]] = (*GYRO, *DOWN)
    first_run: str = (
        "Take the robot off its stand, and set it upright with 1 m of clear floor around it. Hold "
        "one that cannot stand by itself until it balances, and again before the run ends. After "
        "its goals, you can steer it with `sim2real drive` in another terminal."
    )
    experiments: Mapping[str, type[Experiment]] = field(
        default_factory=lambda: {"excite": ExciteOnStand}
    )

    def __post_init__(self) -> None:
        if not isinstance(self.robot, LeggedRobot):
            raise UserError("RealLegs takes a LeggedRobot, as in RealLegs(robot=ROBOT)")
        super().__post_init__()
        if not 0.05 <= self.easing_speed < math.inf:
            raise UserError("RealLegs needs an easing_speed of 0.05 rad/s or more")
        if not isinstance(self.imu, Imu | None):
            raise UserError('RealLegs takes an Imu, as in imu=Imu("/imu")')
        if self.uncommanded or not self.servos:
            raise UserError("RealLegs needs position servos in the legs, and commands every motor")

    @property
    def servos(self) -> list[Joint]:
        return [joint for joint in self.robot.driven if joint.drive == "position"]

    def make_guard(self, rig: TaskSpec, params: Params, settings: Settings, count: int) -> Guard:
        if self.on_stand:
            return super().make_guard(rig, params, settings, count)
        wheels = [leg.wheel.command for leg in self.robot.legs if leg.wheel]
        speed = min(self.easing_speed, *(joint.max_speed / joint.scale for joint in self.servos))
        posture = Posture(self.robot, self.servos, params)
        return LegGuard(posture, settings.rate, speed, [] if balances(self.robot.legs) else wheels)

    def make_settling(self, params: Params, settings: Settings) -> Settling | None:
        if self.on_stand:
            return None
        return LegSettling(Posture(self.robot, self.servos, params), settings.rate)

    def make_odometer(self, params: Params) -> Odometer:
        return LegOdometer(self.robot, params)

    def in_model_terms(self, driver: Driver, connection: Connection) -> Driver:
        legged = LeggedDriver(driver, connection, self.robot, self.imu, self.on_stand)
        if balances(self.robot.legs) and not self.on_stand:
            legged.arming_notice += ". It falls over when it is stopped, so hold it first"
        return legged

    def direction_check(self, driver: Driver, rig: Rig, params: Params) -> Nudges | None:
        assert isinstance(driver, LeggedDriver)
        return LegNudges(self.in_experiments(rig), params, driver)

    def in_experiments(self, rig: Rig) -> Rig:
        on_stand = replace(self, on_stand=True)
        return replace(rig, features=[on_stand if f is self else f for f in rig.features])
