"""What a jointed robot declares about the real thing, and its one experiment."""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2real.control.safety import Guard, Guarded
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array
from sim2real.data.bags.recording import Recording
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.experiment import Experiment, Script
from sim2real.deploy.drivers.hardware import Connection, Hardware
from sim2real.identify.run import Run
from sim2real.rig.declaration import Rig
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.terms import Goal
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.driver import JointedDriver
from sim2real.robots.jointed.real.following import Follower
from sim2real.robots.jointed.real.nudges import Nudges
from sim2real.robots.jointed.real.ros_topics import RosTopics
from sim2real.robots.jointed.real.route import Bounds, Router
from sim2real.robots.jointed.real.waveforms import Waveforms

SECONDS, SHORTEST, LONGEST = 60, 5, 600  # of `excite`
HEAD_START = 1.0  # s by which readings may outrun the clock, as when the first came late
# In rad. Each is at most `SMALL_JOINT` of a joint's range, or a gripper would have no room left.
UNFITTED_ZERO = 0.1  # by which a zero may be wrong until a fit has found it
TRACKING = 0.05  # by which a joint sags or overshoots
AMPLITUDE = 0.15
SMALL_JOINT = 0.1
STILL = 1e-9  # the amplitude of a joint that is left alone. It is a divisor, so it cannot be 0


class Excite(Experiment):
    """Tours random poses that are free of collisions, shakes each joint at each, and comes back."""

    placement = (
        "Fix the robot's base, and clear everything within its reach: only the robot and the "
        "table are checked for collisions. Keep a hand by its power switch."
    )
    highest = 4.0  # Hz, of a sweep

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        self._real, self._seconds = RealRobot.of(rig), _seconds(argument)
        self._joints = self._real.robot.driven
        for joint in self._real.robot.joints:
            if joint.swings:
                raise UserError(
                    f"{joint.name} has no motor, so no path of it can be checked for collisions; "
                    "record this robot with a controller of your own (policy:=FILE.py record:=BAG)"
                )

    def script(self) -> Script:
        """The robot is held where it is until the whole motion has been planned and checked."""
        rate = self.settings.rate
        if not self._real.collisions.has_shapes:
            raise UserError(
                f"no moving link in {self.rig.model_file} has a shape, so collisions cannot be "
                "checked"
            )
        follower = Follower(self._real, self.params, rate)
        reading = yield {}
        start = follower.pose(reading)
        planner = ThreadPoolExecutor(1)
        planning = planner.submit(self.plan, start)
        planner.shutdown(wait=False)
        clock_offset = reading[BOARD_TIME] - time.perf_counter()
        while not planning.done():
            reading = yield follower.command(start, reading)
            # A real robot must never wait, but a simulator that runs flat out has to.
            ahead = reading[BOARD_TIME] - time.perf_counter() - clock_offset - HEAD_START
            wait([planning], timeout=min(max(ahead, 0), 1 / rate))
        for aim in planning.result():
            reading = yield follower.command(aim, reading)

    def plan(self, start: Array) -> Array:
        """The path, as tick × joint."""
        rng = np.random.default_rng(self._real.seed)
        bounds, fastest = (
            self._bounds(start),
            np.array([*map(self._fastest, self._joints)]),
        )
        waveforms = Waveforms(self.settings.rate, fastest, bounds.amplitude, self.highest, rng)
        router = Router(self._real, bounds, rng)
        way_out = router.way_out(start)
        count = waveforms.waypoints_in(self._seconds, bounds.high - bounds.low)
        waypoints = router.waypoints(way_out, count)
        return waveforms.tour(start, way_out, waypoints)

    def analyse(self, recording: Recording) -> dict[str, Any]:
        run = Run.of(recording)
        rows = [
            {
                "joint": joint.name,
                "lowest": float(run[joint.position].min()),
                "highest": float(run[joint.position].max()),
                "fastest": float(np.quantile(np.abs(run[joint.velocity]), 0.99)),
            }
            for joint in self._joints
        ]
        rate = float(1 / run.ticks.mean())
        predicted = {"rate": self.settings.rate}
        return {"seconds": run.seconds[-1], "rate": rate, "runs": rows, "predicted": predicted}

    def _bounds(self, start: Array) -> Bounds:
        return self._widest(start, np.full(len(start), AMPLITUDE))

    def _widest(self, start: Array, amplitudes: Array) -> Bounds:
        """All the room that the joints' limits leave for these amplitudes (rad)."""
        offsets = self._real.robot.zero_offsets(self.params)
        return Bounds(
            *np.transpose([*map(self._bounds_of, self._joints, start, offsets, amplitudes)])
        )

    def _bounds_of(
        self, joint: Joint, start: float, offset: float, amplitude: float
    ) -> tuple[float, ...]:
        """One entry of each field of a `Bounds`. A joint with no limits gets one turn."""
        low, high = np.add(joint.span(1), offset if joint.range else start)
        lower, upper = joint.limits(self.params, self.rig.commands.get(joint.command))
        low, high = max(low, lower), min(high, upper)
        unfitted, tracking, amplitude = (
            min(angle * joint.scale, SMALL_JOINT * (high - low))
            for angle in (UNFITTED_ZERO, TRACKING, amplitude)
        )
        uncertainty = joint.zero_uncertainty(self.params)
        is_fitted = self.params.parameters[f"{joint.name}.zero"].identified
        margin = max(uncertainty, 0 if is_fitted else unfitted) + tracking
        if joint.name in self._real.uncommanded:
            return start, start, offset, margin, STILL
        spare = max(margin + amplitude, (1 - self._real.span) * (high - low) / 2)
        if high - low < 2 * spare or high <= low:
            raise UserError(
                f"{joint.name} has no room to move between {low:.3g} and {high:.3g}, with its "
                f"zero uncertain by {uncertainty:.2g}: check its limits and {joint.name}.zero"
            )
        return low + spare, high - spare, offset, margin, amplitude

    def _fastest(self, joint: Joint) -> float:
        command, limits = self.rig.commands[joint.command], [self._real.speed * joint.scale]
        if joint.drive == "position":
            limits.append(command.slew)
        if joint.drive == "velocity":
            limits.append(min(-command.range[0], command.range[1]))
        if entry := self.params.parameters.get(f"{joint.name}.speed_limit"):
            limits.append(entry.value)
        if min(limits) <= 0:
            raise UserError(
                f"excite needs {joint.name} to move both ways, but its limits forbid it"
            )
        return min(limits)


def _no_driver(connection: Connection) -> Driver:
    raise UserError(
        f"{connection.rig.folder / 'rig.py'} names no driver: give it a ServoBus or RosTopics, as "
        "docs/arm.md shows, or add port:=sim to try this in simulation"
    )


@dataclass(frozen=True, kw_only=True)
class RealRobot(GuardedRobot, Guarded, Hardware):
    """A jointed robot's `Hardware`. Its `driver` is a `ServoBus`, a `RosTopics` or your own.

    It brings the guard, whose fields `GuardedRobot` describes.

    Attributes:
        speed: The most that `excite` asks of a joint, in rad/s.
        span: The middle fraction of each joint's range that `excite` picks its poses from.
        seed: Another gives another motion.
    """

    speed: float = 1.5
    span: float = 0.6
    seed: int = 0

    driver: Callable[[Connection], Driver] | None = _no_driver
    needs_port: bool = False
    publishes_transforms: bool = True
    experiments: Mapping[str, type[Experiment]] = field(default_factory=lambda: {"excite": Excite})
    experiment_argument: tuple[str, str] | None = ("seconds", f"How long excite moves; {SECONDS} s")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0.05 <= self.speed < math.inf and 0 < self.span <= 1):
            raise UserError("RealRobot needs a speed of 0.05 rad/s or more, and a span from 0 to 1")

    def make_guard(self, rig: TaskSpec, params: Params, settings: Settings, count: int) -> Guard:
        from sim2real.robots.jointed.guard.joint_guard import JointGuard  # numba is slow to load

        return JointGuard(self, rig, params, settings, count)

    def in_model_terms(self, driver: Driver, connection: Connection) -> Driver:
        return JointedDriver(driver, connection)

    def goals(self, rig: Rig) -> Mapping[str, Goal]:
        """A rig may declare its joints' targets as sensors, which no robot measures either."""
        targets = {j.target: j.goal for j in self.robot.joints if j.target in rig.sensors}
        return targets | dict(rig.goals)

    def renamed_joints(self) -> Mapping[str, str]:
        return self.driver.renamed if isinstance(self.driver, RosTopics) else {}

    def direction_check(self, driver: Driver, rig: Rig, params: Params) -> Nudges | None:
        return Nudges(rig, params, driver) if isinstance(driver, JointedDriver) else None


def _seconds(given: str | None) -> float:
    try:
        seconds = float(given or SECONDS)
    except ValueError:
        seconds = math.nan
    if not SHORTEST <= seconds <= LONGEST:
        raise UserError(f"seconds must be a number from {SHORTEST} to {LONGEST}, not {given!r}")
    return seconds
