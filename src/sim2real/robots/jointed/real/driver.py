"""Wraps any jointed robot's driver, whatever its wire: pose checks, speeds and linkages."""

import math

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.converted import ConvertedDriver
from sim2real.deploy.drivers.driver import Driver, RigStopped
from sim2real.deploy.drivers.hardware import Connection
from sim2real.rig.conventions import conventions_of
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.linkage import Linkages
from sim2real.robots.jointed.real.directions import Directions
from sim2real.robots.speeds import SpeedCheck

FAR_OUTSIDE = 0.3  # rad past a limit, which a zero that is a little off does not explain


class JointedDriver(ConvertedDriver):
    """The driver within need give only the positions of the joints that no linkage determines.

    Attributes:
        only_nudges: Set while the directions are being checked, which takes no large motion.
    """

    doctor_seconds = 0.5  # for comparing the speeds with the positions

    def __init__(self, driver: Driver, connection: Connection) -> None:
        self._rig = rig = connection.rig
        guarded = GuardedRobot.of(rig)
        super().__init__(driver, conventions_of(rig).conversions(rig))
        self._joints, self._commanded = guarded.robot.joints, guarded.commanded
        self._model = model = guarded.robot.model
        self._linkages, self._qpos = Linkages(model), model.qpos0.copy()
        self._speeds = {j.name: SpeedCheck(j.name, j.unit, j.scale) for j in self._joints}
        self.directions = Directions(rig, connection.namespace)
        self.only_nudges = False
        self._reading: Sample = {}

    @property
    def problems(self) -> list[str]:  # type: ignore[override]
        reversed_joints = [] if self.only_nudges else self.directions.problems()
        return [*self._driver.problems, *self._far_outside(), *reversed_joints]

    def read(self) -> Sample:
        reading = super().read()
        left_out = [name for name in self._linkages.followers if f"{name}.position" not in reading]
        self._fill_in_linkages(reading)
        for joint in (each for each in self._joints if each.position in reading):
            check, reported = self._speeds[joint.name], reading.get(joint.velocity, math.nan)
            was_sound = not check.fault
            reading[joint.velocity] = check.speed(
                reading[BOARD_TIME], reading[joint.position], reported
            )
            if was_sound and check.fault:
                self.warnings.append(check.fault)
        for name in (each for each in left_out if f"{each}.position" in reading):
            leader, law = self._linkages.followers[name]
            ratio = float(law.deriv()(reading[f"{leader}.position"]))
            reading[f"{name}.velocity"] = ratio * reading[f"{leader}.velocity"]
        for joint in self._joints:  # one that is sent nothing has its target wherever it stands
            if joint not in self._commanded and joint.position in reading:
                reading[joint.target] = reading[joint.position]
        self._reading = reading
        return reading

    def prepare(self, reading: Sample) -> bool:
        problems = self.problems
        if not (problems or self.only_nudges):
            problems = self.directions.unchecked(self.calibrated_directions)
        if problems:
            raise RigStopped(f"it cannot be armed: {'; '.join(problems)}")
        return super().prepare(reading)

    def _fill_in_linkages(self, reading: Sample) -> None:
        """Drivers often leave out a gripper's second finger, and the passive joints of a loop."""
        for name, (leader, law) in self._linkages.followers.items():
            if (led := reading.get(f"{leader}.position")) is not None:
                reading.setdefault(f"{name}.position", float(law(led)))
        if any(joint.in_loop and joint.position not in reading for joint in self._joints):
            places = {j.position: self._model.joint(j.name).qposadr[0] for j in self._joints}
            for name in places.keys() & reading.keys():
                self._qpos[places[name]] = reading[name]
            self._qpos = self._linkages.closed(self._qpos[None])[0]
            for joint in (each for each in self._joints if each.is_determined):
                reading.setdefault(joint.position, float(self._qpos[places[joint.position]]))

    def _far_outside(self) -> list[str]:
        problems = []
        for joint in (each for each in self._joints if each.position in self._reading):
            is_servo = joint.drive == "position" and joint in self._commanded
            command = self._rig.commands.get(joint.command) if is_servo else None
            low, high = command.range if command else joint.range or (-math.inf, math.inf)
            position, spare = self._reading[joint.position], FAR_OUTSIDE * joint.scale
            if not low - spare <= position <= high + spare:
                problems.append(
                    f"{joint.name} stands at {position:.3g} {joint.unit}, far outside the model's "
                    f"{low:.3g} to {high:.3g}: if the robot has another unit, zero or direction "
                    "for it, declare that with Conventions in rig.py"
                )
        return problems
