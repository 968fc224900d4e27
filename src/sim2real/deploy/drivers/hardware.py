"""What a rig declares about the real thing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.servos import ServoSettings
from sim2real.core.signals import Sample
from sim2real.deploy.avr.bench import Bench
from sim2real.deploy.drivers.converted import ConvertedDriver
from sim2real.deploy.drivers.direction_check import DirectionCheck
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.student import StudentDriver
from sim2real.rig.conventions import conventions_of
from sim2real.rig.declaration import Rig
from sim2real.rig.real import RealFeature
from sim2real.rig.terms import Goal

WIRING = "wiring"  # the name of the experiment that checks it


@dataclass(frozen=True)
class Connection:
    """What a driver is made from.

    Attributes:
        settings: The rig's own kind of `Settings`.
        port: A device path, `ble://NAME` or `socket://HOST:PORT`.
        wiring: The corrections to apply, from `Hardware.wiring`.
        namespace: The graph's ROS namespace, such as `/red`, or empty.
        calibration: The servos' calibration file, if the user gave one.
        measured_with: The servo settings that the policy needs, if any are known.
    """

    rig: Rig
    settings: Any
    port: str
    wiring: Sequence[str] = ()
    namespace: str = ""
    calibration: Path | None = None
    measured_with: ServoSettings | None = None


class ServoDriverFactory(ABC):
    """A `driver` for bus servos. It finds its own port, and its graph takes `calibration:=`."""

    @abstractmethod
    def __call__(self, connection: Connection) -> Driver: ...


@dataclass(frozen=True)
class Placement:
    """One way of putting the rig, and what `setup` measures from there without it being touched.

    Attributes:
        where: What the user must do.
        experiments: In order, each with a sentence on what the rig will do. Each must be able to
            start from there, and from where the one before it ended. One is offered again if its
            analysis raises a `UserError`, or gives `warnings`.
    """

    where: str
    experiments: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Hardware(RealFeature):
    """One of a rig's `features`. With it, the rig has a real graph, `setup` and `measure`.

    Attributes:
        driver: None for a rig whose experiments run only in simulation.
        needs_port: Whether the user must say where the rig is.
        publishes_transforms: Whether the robot's own ROS driver does, so that we must not.
        wiring: The corrections that the driver can make, which `doctor` may recommend.
        experiments: By name. `doctor` runs the one called `wiring`.
        experiment_argument: The name of a launch argument that experiments take, and its help.
        check_reading: What is wrong with the raw reading of a rig at rest, for `doctor`.
        bench: The rig's compiled firmware, wired to its simulator. It is given the rig, params,
            a scenario and a variant; for a student, also its `Image` and a number of boards.
        student_driver: Watches a student that runs on the board, for `policy:=board`.
        placements: What `setup` goes through, given the raw reading of the rig at rest, which
            shows what sensors it has, and the experiments that failed and were left out. By
            default each experiment has its own, `wiring` first.
        first_run: Where to put the rig for a run of its policy.
        variants: The firmware that `setup` offers, each with how to tell that it is the right one.
        links: Ports other than USB that `setup` offers, each with what to do first.
    """

    driver: Callable[[Connection], Driver] | None = None
    needs_port: bool = True
    publishes_transforms: bool = False
    wiring: Sequence[str] = ()
    experiments: Mapping[str, type[Experiment]] = field(default_factory=dict)
    experiment_argument: tuple[str, str] | None = None
    check_reading: Callable[[Sample], list[str]] = lambda reading: []
    bench: Callable[..., Bench] | None = None
    student_driver: Callable[[Connection], StudentDriver] | None = None
    placements: Callable[[Sample, Collection[str]], Sequence[Placement]] | None = None
    first_run: str = "Put the rig where its task starts, and keep a hand by its power switch."
    variants: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_servo_bus(self) -> bool:
        return isinstance(self.driver, ServoDriverFactory)

    def in_model_terms(self, driver: Driver, connection: Connection) -> Driver:
        rig = connection.rig
        conversions = conventions_of(rig).conversions(rig)
        return ConvertedDriver(driver, conversions) if conversions else driver

    def in_experiments(self, rig: Rig) -> Rig:
        """The rig as it is while an experiment runs, such as a legged robot on its stand."""
        return rig

    def goals(self, rig: Rig) -> Mapping[str, Goal]:
        """What can be asked of the running rig."""
        return rig.goals

    def renamed_joints(self) -> Mapping[str, str]:
        """The model's name for each joint that the robot's own driver calls something else."""
        return {}

    def direction_check(self, driver: Driver, rig: Rig, params: Params) -> DirectionCheck | None:
        """For a robot whose joints must be shown to turn as in its model before it is armed."""
        return None


def hardware_of(rig: Rig) -> Hardware:
    return rig.feature(Hardware) or Hardware()


def placements_of(rig: Rig, reading: Sample, left_out: Collection[str]) -> Sequence[Placement]:
    hardware = hardware_of(rig)
    if hardware.placements:
        return hardware.placements(reading, left_out)
    names = sorted(hardware.experiments, key=lambda name: name != WIRING)
    return [Placement(hardware.experiments[name].placement, {name: ""}) for name in names]


def make_driver(connection: Connection) -> Driver:
    hardware = hardware_of(connection.rig)
    if not hardware.driver:
        raise UserError(
            f"the {connection.rig.name} declares no driver, so it runs only in simulation "
            "(port:=sim); docs/driver-api.md says how to add one"
        )
    if fault := unknown_name(connection.wiring, hardware.wiring, "wiring"):
        raise UserError(fault)
    return hardware.in_model_terms(hardware.driver(connection), connection)


def make_experiment(rig: Rig, name: str, params: Params, argument: str | None = None) -> Experiment:
    experiments = hardware_of(rig).experiments
    if not experiments:
        raise UserError(f"the {rig.name} declares no experiments")
    if fault := unknown_name([name], experiments, "experiment"):
        raise UserError(fault)
    return experiments[name](rig, params, argument)
