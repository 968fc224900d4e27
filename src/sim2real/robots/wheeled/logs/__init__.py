"""A wheeled robot's logs: any mix of a tracker's pose, encoders and a gyro, each at its rate."""

from functools import partial

import numpy as np

from sim2real.core.angles import yaw_of
from sim2real.core.signals import Array, Signals
from sim2real.data.logs.speeds import Fault, derived_speed, speed_fault
from sim2real.data.logs.table import FEWEST_ROWS
from sim2real.rig.columns import Converted, LogFormat
from sim2real.robots.wheeled.kinds import POSE, READINGS, SIDES, WHEELS
from sim2real.robots.wheeled.logs import cmd_vel, columns
from sim2real.robots.wheeled.logs.columns import QUATERNION, TWIST
from sim2real.robots.wheeled.logs.tracker import without_faults
from sim2real.robots.wheeled.twist import TwistDrive

# For a speed, the readings that cannot change while it is truly 0.
IMPLIED_BY = {
    "speed": ("x", "y"),
    "yaw_rate": ("yaw",),
    "left.velocity": ("speed",),
    "right.velocity": ("speed",),
}
MOVING = 0.2  # in its own unit: the standard deviation of a reading that surely changes


def wheeled_logs(drive: TwistDrive, wheel_radius: float) -> LogFormat:
    """The log format of a wheeled rig.

    Args:
        drive: Names the rig's commands, and converts `cmd_vel` to them.
        wheel_radius: In m, for wheel speeds that are logged in m/s.
    """
    return LogFormat(
        columns.columns(drive.names, wheel_radius),
        partial(_convert, drive),
        partial=True,
        own_rates=True,
        review=partial(columns.review, drive.names),
        restore=_restore,
    )


def _convert(drive: TwistDrive, log: Signals) -> Converted:
    seconds, warnings = log["time"], list[str]()
    raw = {name: log[name] for name in READINGS if name in log}
    if "yaw" not in raw and {"qz", "qw"} <= log.keys():
        raw["yaw"] = _heading(log)
    if pose := {name: raw[name] for name in POSE if name in raw}:
        raw |= without_faults(seconds, pose, warnings)
    for side in SIDES:
        if f"{side}.position" in log:
            raw[f"{side}.velocity"] = _wheel_speed(log, side, warnings)
    raw = {name: each for name, each in raw.items() if np.isfinite(each).any()}
    raw = _without_dead_sensors(raw, warnings)
    if all(name in log for name in drive.names):
        commands = {name: log[name] for name in drive.names}
    elif all(name in log for name in TWIST):
        commands = cmd_vel.commands_of(drive, log, raw, warnings)
    else:
        commands = {}
    return Converted(raw, commands, warnings=warnings)


def _heading(log: Signals) -> Array:
    """The unwrapped heading of a quaternion. One of no length is a tracker's word for none."""
    x, y, z, w = (log.get(name, 0.0) for name in QUATERNION)
    yaw = yaw_of(w, x, y, z)
    known = x * x + y * y + z * z + w * w > 0.5
    yaw[known] = np.unwrap(yaw[known])
    return np.where(known, yaw, np.nan)


def _wheel_speed(log: Signals, side: str, warnings: list[str]) -> Array:
    """The logged speed if the wheel's angle bears it out, and otherwise that angle's slope."""
    seconds, angle, speed = log["time"], log[f"{side}.position"], log[f"{side}.velocity"]
    if (both := np.isfinite(angle + speed)).sum() < FEWEST_ROWS:
        return speed
    if speed_fault(seconds[both], angle[both], speed[both], "rad/s") in (None, Fault.DEAD_POSITION):
        return speed
    warnings.append(Fault.WRONG_SPEED.value.format(speed=f"{side}.velocity", position="its angle"))
    return derived_speed(seconds, angle)


def _without_dead_sensors(raw: Signals, warnings: list[str]) -> Signals:
    """Many drivers publish zeros for what they do not measure, such as odometry's twist."""
    moving = {name for name, each in raw.items() if np.nanstd(each) > MOVING}
    zeros = [name for name, each in raw.items() if not np.nan_to_num(each).any()]
    if not set(WHEELS) <= set(zeros):  # one alone may stand still
        zeros = [name for name in zeros if name not in WHEELS]
    dead = [name for name in zeros if moving.intersection(IMPLIED_BY.get(name, ()))]
    warnings += [f"{name} is always 0 though the robot moves, so it is left out" for name in dead]
    return {name: each for name, each in raw.items() if name not in dead}


def _restore(predicted: Signals, log: Signals) -> Signals:
    """The quaternion and the wheels' angles that go with some predicted readings."""
    restored = {}
    if (yaw := predicted.get("yaw")) is not None:
        restored = {"qx": 0 * yaw, "qy": 0 * yaw, "qz": np.sin(yaw / 2), "qw": np.cos(yaw / 2)}
    for side in SIDES:
        angle, speed = log.get(f"{side}.position"), predicted.get(f"{side}.velocity")
        if angle is not None and speed is not None:
            last, known = np.flatnonzero(np.isfinite(angle))[-1], np.isfinite(speed)
            times = log["time"][last:]
            halfway = np.interp((times[1:] + times[:-1]) / 2, log["time"][known], speed[known])
            turned = np.r_[np.zeros(last + 1), np.cumsum(halfway * np.diff(times))]
            restored[f"{side}.position"] = np.where(known, angle[last] + turned, np.nan)
    return restored
