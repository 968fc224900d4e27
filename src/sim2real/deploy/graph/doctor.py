"""Checks, in order, everything between a fresh install and a rig that obeys."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.prompt import Prompt

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.drivers import ports, saved
from sim2real.deploy.drivers.direction_check import Ask, DirectionCheck
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.hardware import WIRING, hardware_of, make_experiment
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.ros_environment import check_ros, has_ros
from sim2real.deploy.graph.running import run_graph
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.declaration import Rig


@dataclass
class DoctorReport:
    problems: list[str] = field(default_factory=list)  # each says how to fix it
    notes: list[str] = field(default_factory=list)  # what is in order, or was not checked


def examine(rig: Rig, given: dict[str, str], ros: bool, say: Callable[[str], None]) -> DoctorReport:
    found = DoctorReport()
    setup = Setup(Graph.real(rig, given))
    try:
        _check_install(ros, found)
        setup = _check_files(setup, found)
        if setup.real:
            _check_robot(setup, say, found)
        if WIRING in hardware_of(rig).experiments:
            _check_wiring(setup, ros, say, found)
        if setup.real and not found.problems:
            _save_connection(setup, found)
    except UserError as error:
        found.problems.append(str(error))
    return found


def _save_connection(setup: Setup, found: DoctorReport) -> None:
    name, hardware, connection = setup.rig.name, hardware_of(setup.rig), setup.connection
    if connection.calibration:
        ports.save_calibration(name, connection.calibration)
    if connection.port and (hardware.needs_port or hardware.has_servo_bus):
        ports.save(name, connection.port, list(connection.wiring))
        found.notes.append(f"saved the port and wiring in {ports.saved_path(name)}")


def _check_install(ros: bool, found: DoctorReport) -> None:
    if not find_spec("stable_baselines3"):
        found.notes.append("training is not installed; it needs sim2real's `train` extra")
    if not has_ros():
        found.notes.append("rclpy is not installed, so graphs run in one process, with no topics")
    elif ros:
        check_ros()


def _check_files(setup: Setup, found: DoctorReport) -> Setup:
    found.notes += [saved.notice(setup.saved)] if setup.saved else []
    if not setup.arguments.policy and not setup.rig.default_policy.exists():
        found.notes.append("the params load; there is no policy yet")
        return Setup(Graph(setup.graph.name, {**setup.graph.given, "policy": "none"}))
    _ = setup.settings
    found.notes.append("the params and the policy load")
    return setup


def check_link(setup: Setup, found: DoctorReport, driver: Driver | None = None) -> Sample:
    """Returns a raw reading of the rig at rest."""
    driver = driver or setup.driver()
    try:
        driver.connect()
        reading = driver.read()
        for _ in range(round(driver.doctor_seconds * setup.settings.rate)):
            reading = driver.read()
        problems = [*driver.problems, *driver.examine(_asker(), partial(print, file=sys.stderr))]
    finally:
        driver.close()
    answers = f"the {setup.rig.name} answers"
    found.notes += [f"{answers}: {driver.found}" if driver.found else answers, *driver.warnings]
    found.problems += [*problems, *hardware_of(setup.rig).check_reading(reading)]
    return reading


def require_directions(setup: Setup, say: Callable[[str], None]) -> None:
    """Before an experiment moves a real jointed robot, check its joints' directions."""
    directions = hardware_of(setup.rig).direction_check(setup.driver(), setup.rig, setup.params)
    if directions and directions.unchecked():
        _check_directions(directions, say)
        if faults := directions.problems() or directions.unchecked():
            raise UserError("; ".join(faults))


def _check_robot(setup: Setup, say: Callable[[str], None], found: DoctorReport) -> None:
    """A joint that was found reversed is tried again too, as it may have been fixed."""
    check_link(setup, found, driver := setup.driver())
    if not (directions := hardware_of(setup.rig).direction_check(driver, setup.rig, setup.params)):
        return
    if not setup.armed or found.problems != directions.problems():
        found.notes += directions.unchecked()
        return
    found.problems.clear()
    _check_directions(directions, say)
    found.notes += [each for each in driver.warnings if each not in found.notes]
    found.problems += [*directions.problems(), *directions.unchecked()]
    found.notes += [] if found.problems else ["every joint turns as in the model"]


def _check_directions(directions: DirectionCheck, say: Callable[[str], None]) -> None:
    say("Each joint will now move a little, to show which way it turns.")
    directions.run(_asker(), say)


def _asker() -> Ask | None:
    """None if nobody is at a terminal."""

    def ask(question: str, answers: Sequence[str]) -> str:
        question, console = escape(question), Console(stderr=True)
        return Prompt.ask(question, choices=list(answers), default=answers[-1], console=console)

    return ask if sys.stdin and sys.stdin.isatty() else None


def _check_wiring(setup: Setup, ros: bool, say: Callable[[str], None], found: DoctorReport) -> None:
    experiment = make_experiment(setup.rig, WIRING, setup.params)
    if found.problems or not setup.armed:
        found.notes.append(
            f"wiring was not checked; to check it, add armed:=true. {experiment.placement}"
        )
        return
    say(experiment.placement)
    with tempfile.TemporaryDirectory() as folder:
        bag = Path(folder) / WIRING
        given = {**setup.graph.given, "experiment": WIRING, "record": str(bag)}
        try:
            outcome = run_graph(Graph(setup.graph.name, given), ros)["outcome"]
            if outcome != "completed":
                raise UserError(f"it did not finish ({outcome})")
            result = experiment.analyse(read_recording(bag, setup.rig))
        except UserError as error:
            cause = str(error).replace(str(bag), "the recording").rstrip(".")
            raise UserError(f"the wiring check gave no result, so repeat it: {cause}") from None
    wiring = list(setup.connection.wiring)
    cure = ",".join(experiment.cure(wiring, list(result["faults"]))) or "none"
    found.problems += [f"{fault}: use wiring:={cure}" for fault in result["faults"].values()]
    found.problems += result.get("problems", [])
    found.notes += [] if found.problems else ["the wiring is right"]
