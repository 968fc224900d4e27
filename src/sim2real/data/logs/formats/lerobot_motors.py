"""Infers how a LeRobot dataset scales its motors, which it does not record.

LeRobot gives a motor either in degrees from the middle of its calibrated range, or from −100 to 100
over that range. A gripper goes from 0 to 100 either way. Each robot has a default, which its owner
may have changed, so the readings are checked first.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.servos import COUNTS_PER_TURN
from sim2real.core.signals import Array, Signals
from sim2real.data.logs.scales import flag
from sim2real.rig.columns import Column

DEGREES, RANGE, RADIANS = "degrees", "range", "radians"
UNITS = {DEGREES: "deg", RANGE: "-100..100", RADIANS: ""}
OPENING = "0..100"
# By `robot_type`, as of LeRobot 0.6. The SO arms took the name so_follower in 0.4.3, and degrees
# in 0.4.4. LeKiwi took degrees after 0.5.0, under its old name.
DEFAULTS = (
    (r"(bi_)?so_follower", DEGREES),
    (r"(bi_)?(openarm|rebot_b601)_follower", DEGREES),
    (r"(bi_)?(so10[01]|koch|omx)(_follower.*)?|hope_jr_\w+|viperx|lekiwi(_client)?", RANGE),
    (r"unitree_g1", RADIANS),
)
ALL_IN_DEGREES = r".*(openarm|rebot_b601).*"  # their grippers too
ALOHA = "aloha"  # in degrees if LeRobot recorded it, and in radians if it was converted
ALL_OPENINGS = "hope_jr_hand"
# Before June 2025, motors were in degrees from the outstretched pose, and named as `main_gripper`.
EARLY_ROBOTS = r"so10[01]|koch(_bimanual)?|moss|aloha"
EARLY_SO_ZEROS = {"shoulder_lift": (-1, 90), "elbow_flex": (1, -90)}  # sign, and degrees to add
SERVO_COUNT = 360 / (COUNTS_PER_TURN - 1)  # degrees. LeRobot divides a turn by the largest count
FINEST_RANGE_STEP = 0.048  # that of a range of a whole turn
RANGES_DIFFER = (0.05, 0.4)  # fractions: enough to matter, and less than another encoder gives
FEWEST_LEVELS = 20  # of a motor's readings, to show the size of its steps


@dataclass(frozen=True)
class Motors:
    scale: str
    reason: str
    robot: str
    is_early: bool = False
    warnings: Sequence[str] = ()

    def __str__(self) -> str:
        said = {
            DEGREES: "in degrees",
            RANGE: "from -100 to 100 over each joint's range in the model",
            RADIANS: "in radians",
        }[self.scale]
        gripper = " (a gripper from 0 to 100)" if self.unit("gripper") == OPENING else ""
        zeros = ", moved to LeRobot's present zeros" if self._has_early_zeros else ""
        return (
            f"motors {said}{gripper}{zeros}, {self.reason}; to say otherwise, give --motors "
            + " or ".join(scale for scale in UNITS if scale != self.scale)
        )

    def plain(self, name: str) -> str:
        """`main_gripper` and `gripper.pos` as `gripper/position`."""
        motor, field = _parts(name)
        return f"{motor.removeprefix('main_')}/{field}"

    def unit(self, name: str) -> str:
        motor, field = _parts(name)
        if field != "position":
            return "deg/s" if field == "velocity" and self.scale == DEGREES else ""
        is_early_koch = self.is_early and self.robot.startswith("koch")
        if self.scale == RADIANS or is_early_koch or re.fullmatch(ALL_IN_DEGREES, self.robot):
            return UNITS[self.scale]
        return OPENING if _is_gripper(motor) or self.robot == ALL_OPENINGS else UNITS[self.scale]

    def rezeroed(self, name: str, values: Array) -> Array:
        """As LeRobot's own guide to its earlier datasets says."""
        sign, shift = EARLY_SO_ZEROS.get(name.removeprefix("main_"), (1, 0))
        return sign * values + shift if self._has_early_zeros else values

    @property
    def _has_early_zeros(self) -> bool:
        return self.is_early and self.scale == DEGREES and self.robot.startswith("so10")


def infer_motors(
    origin: str, version: str, robot: str, state: Signals, given: str | None
) -> Motors:
    is_early = bool(re.fullmatch(EARLY_ROBOTS, robot)) and any(
        name.startswith(("main_", "left_", "right_")) and "." not in name for name in state
    )
    if given:
        if fault := unknown_name([given], UNITS, "scale"):
            raise UserError(f"--motors: {fault}")
        return Motors(given, "as --motors says", robot, is_early)
    usual = DEGREES if is_early else _default(version, robot)
    angles = [
        values[np.isfinite(values)]
        for name, values in state.items()
        if _parts(name)[1] == "position" and not _is_gripper(name)
    ]
    evident, sign = _evident_scale(angles)
    if usual and evident in (None, usual):
        return Motors(usual, "as LeRobot saves this robot by default", robot, is_early)
    if not evident:
        raise UserError(
            f"{origin} does not say how its motors are scaled, and LeRobot's way for {robot} is "
            "not known; give --motors degrees, range (-100 to 100) or radians"
        )
    warning = f"{origin}: taken as --motors {evident}, not LeRobot's usual {usual}, since {sign}"
    is_odd = usual and robot != ALOHA
    return Motors(evident, f"since {sign}", robot, is_early, [warning] if is_odd else [])


def range_warnings(path: Path, column: Column, unit: str, readings: Array) -> Iterator[str]:
    """Warn if the readings' step, which is one count, shows another range than the model's."""
    span = {OPENING: 100, UNITS[RANGE]: 200}.get(unit)
    if not (span and column.travel and (step := _step(readings[np.isfinite(readings)]))):
        return
    calibrated, modelled = span / step * SERVO_COUNT, np.degrees(np.ptp(column.travel))
    if not RANGES_DIFFER[0] < abs(calibrated / modelled - 1) < RANGES_DIFFER[1]:
        return
    # A gripper's 0 is where it is closed, and any other joint's is its middle.
    exact = f"0..{100 * modelled / calibrated:.2f}" if span == 100 else f"{calibrated / 200:.4f}deg"
    joint = column.name.removesuffix(".position")
    yield (
        f"{path}: {joint} is scaled to the model's range of {modelled:.0f}°, but its steps show "
        f"that it was calibrated to {calibrated:.0f}°; to use that, say "
        f"{flag('unit', f'{joint}.*', exact)}"
    )


def _default(version: str, robot: str) -> str | None:
    if robot.startswith("lekiwi") and not version.startswith("v2"):
        return DEGREES
    return next((scale for pattern, scale in DEFAULTS if re.fullmatch(pattern, robot)), None)


def _evident_scale(angles: Sequence[Array]) -> tuple[str | None, str]:
    """The scale that the arm's readings show, if they do, and the reason."""
    largest = max((np.abs(values).max(initial=0) for values in angles), default=0)
    steps = np.array([step for values in angles if (step := _step(values))])
    are_counts = np.abs(steps / SERVO_COUNT - 1) < 0.005
    if len(steps) > 1 and are_counts.all():
        return DEGREES, "every motor moves in steps of 0.088, which is one count in degrees"
    if len(steps) and np.allclose(steps, np.radians(SERVO_COUNT), rtol=0.005):
        return RADIANS, "every motor moves in steps of 0.0015, which is one count in radians"
    if len(steps) > 1 and steps.min() > FINEST_RANGE_STEP and np.ptp(steps) > 0.02 * steps.min():
        return RANGE, "each motor moves in steps of its own size"
    if largest > 110:
        return DEGREES, "its readings go well beyond 100"
    finest = min((np.diff(np.unique(values)).min(initial=1) for values in angles), default=1)
    if largest < 2 * np.pi and finest < SERVO_COUNT / 10:
        return RADIANS, "its readings stay within 2π, and are finer than a servo's degrees"
    return None, ""


def _step(values: Array) -> float | None:
    """The size of the steps in which a motor's readings move, if they do."""
    gaps = np.diff(np.unique(values))
    if len(gaps) < FEWEST_LEVELS:
        return None
    counts = np.round(gaps / gaps.min())
    single = gaps[counts == 1]
    fits = np.abs(gaps / single.mean() - counts)[counts < 10] < 0.05
    return float(single.mean()) if len(single) > 2 and fits.all() else None


def _parts(name: str) -> tuple[str, str]:
    motor, _, ending = name.rpartition(".")
    fields = {"pos": "position", "q": "position", "vel": "velocity", "torque": "effort"}
    if ending in fields.values():
        return motor, ending
    return (motor, fields[ending]) if ending in fields else (name, "position")


def _is_gripper(name: str) -> bool:
    return "gripper" in name.lower()
