"""What a wheeled rig declares about the real thing, whatever its driver."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sim2real.core.angles import Turns
from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.converted import ConvertedDriver
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.hardware import Connection, Hardware
from sim2real.rig.conventions import conventions_of
from sim2real.robots.wheeled.kinds import READINGS
from sim2real.robots.wheeled.real.excite import Excite

AT_REST = {"speed": 0.1, "yaw_rate": 0.3}  # the most that these show, in m/s and rad/s


class WheeledDriver(ConvertedDriver):
    """The driver within gives any of a wheeled robot's readings. The others are NaN."""

    def __init__(self, driver: Driver, connection: Connection, on_board: Sequence[str]) -> None:
        super().__init__(driver, conventions_of(connection.rig).conversions(connection.rig))
        self._on_board, self._turns = on_board, Turns()
        self._lacking: list[str] = []

    @property
    def problems(self) -> list[str]:  # type: ignore[override]
        lacking = (
            f"rig.py has {', '.join(self._lacking)} among its on_board readings, but its driver "
            "does not give that: name the topic, or change on_board and train again"
        )
        return [*self._driver.problems, *[lacking] * bool(self._lacking)]

    def read(self) -> Sample:
        reading = dict.fromkeys(READINGS, math.nan) | super().read()
        self._lacking = [name for name in self._on_board if not math.isfinite(reading[name])]
        return reading | {"yaw": self._turns.unwrapped(reading["yaw"])}


def _no_driver(connection: Connection) -> Driver:
    raise UserError(
        f"{connection.rig.folder / 'rig.py'} names no driver: fill in its WheeledTopics line, as "
        "docs/wheeled.md shows, or add port:=sim to try this in simulation"
    )


def _check_at_rest(reading: Sample) -> list[str]:
    return [
        f"{name} reads {reading[name]:.2g} {READINGS[name][0]}, but the robot should stand still: "
        "check that sensor's unit and its zero"
        for name, most in AT_REST.items()
        if abs(reading[name]) > most
    ]


@dataclass(frozen=True, kw_only=True)
class WheeledHardware(Hardware):
    """A wheeled robot's `Hardware`, which `WheeledRobot.rig` makes.

    Attributes:
        on_board: The readings without which the robot is not armed.
    """

    on_board: Sequence[str]

    driver: Callable[[Connection], Driver] | None = _no_driver
    needs_port: bool = False
    publishes_transforms: bool = True
    experiments: Mapping[str, type[Experiment]] = field(default_factory=lambda: {"excite": Excite})
    experiment_argument: tuple[str, str] | None = (
        "space",
        "Clear floor for excite, in m: 2 or 2x3",
    )
    check_reading: Callable[[Sample], list[str]] = _check_at_rest
    first_run: str = (
        "Put the robot on its course, or with 1 m of clear floor around it, and stay ready to stop "
        "it. After its goals, you can steer it with `sim2real drive` in another terminal."
    )

    def in_model_terms(self, driver: Driver, connection: Connection) -> Driver:
        return WheeledDriver(driver, connection, self.on_board)
