"""What the columns of a wheeled robot's log are called, in tables and in ROS, and their units."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array
from sim2real.core.units import factor
from sim2real.data.logs.headings import is_percent
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.scales import flag
from sim2real.rig.columns import Column
from sim2real.robots.wheeled.kinds import POSE, READINGS, SIDES

QUATERNION = ("qx", "qy", "qz", "qw")
TWIST = ("cmd_vel.linear", "cmd_vel.angular")
KINDS = {SIDES: "a differential or skid", ("throttle", "steering"): "an ackermann"}

TRACKERS = ("mocap", "vicon", "optitrack", "qualisys", "vrpn", "tracker", "truth")
TRACKED = rf".*({'|'.join(TRACKERS)})"
# Odometry's pose is dead reckoning, and an IMU's heading drifts. Neither is where the robot is.
ODOMETRY = rf"(?!{TRACKED}).*odom"
NOT_POSES = "imu|gyro|acc|mag|twist|linear|angular|vel|cmd|goal|target|ref|initial"
NOT_A_POSE = rf"{ODOMETRY}|(.*[\W_])?({NOT_POSES})"
COMMANDED = r".*(cmd|command)"
# The topics that may hold a reading or a command, the likeliest first.
ODOMETRY_TOPICS = (ODOMETRY, rf"(?!{TRACKED}).*")
IMU_TOPICS = (r".*imu[/.]data", r".*imu", r".*")
CMD_VEL_TOPICS = (r".*controller[/.]cmd_vel(_unstamped)?", r".*cmd_vel(_stamped)?", r".*cmd.*")

FULL = 1.05  # the largest command that is still taken to be within ±1
PULSES = (800, 2200)  # µs, between which a radio control's pulses lie
SPANS = {"pwm": "-255..255", "%": "-100..100", "us": "1000..2000", "μs": "1000..2000"}


def columns(commands: Sequence[str], wheel_radius: float) -> list[Column]:
    wheels = [column for side in SIDES for column in _wheel(side, wheel_radius)]
    return [*_pose(), *_motion(), *wheels, *map(_command, commands), *_twist()]


def review(commands: Sequence[str], taken: Mapping[str, str], headings: Sequence[str]) -> list[str]:
    """Refuse a log that is of another kind of robot, or half of a pair. Returns warnings."""
    if not taken.keys() - {*commands, *TWIST}:
        raise UserError(
            f"it has none of a wheeled robot's readings, which are {', '.join(READINGS)}. If it is "
            f"this robot's, name one with --column NAME=HEADING. It has: {', '.join(headings[:30])}"
        )
    has_commands = any(taken.keys() >= set(pair) for pair in (commands, TWIST))
    if not has_commands:
        _refuse_other_kinds(commands, [each for each in headings if each not in taken.values()])
    for pair in [POSE[:2]] if has_commands else [POSE[:2], commands, TWIST]:
        if len(absent := [name for name in pair if name not in taken]) == 1:
            raise UserError(
                f"it has only one of {' and '.join(pair)}; name the other with "
                f"--column {absent[0]}=HEADING"
            )
    warnings = []
    reckoned = [each for each in headings if re.match(ODOMETRY + r".*[\W_]x$", each, re.I)]
    reckoned = [each for each in reckoned if not re.search("twist|orientation", each)]
    if reckoned and "x" not in taken:
        warnings.append(
            f"odometry's pose ({reckoned[0]}) is dead reckoning, so it is not used. If a tracker "
            "measured it, name its columns with --column"
        )
    if re.match(ODOMETRY, taken.get("yaw_rate", ""), re.I):
        warnings.append(
            f"with no gyro, yaw_rate is taken from {taken['yaw_rate']}. If odometry works that "
            "out from the wheels, the fit cannot see them slip"
        )
    return warnings


def _refuse_other_kinds(commands: Sequence[str], unused: Sequence[str]) -> None:
    for names, kind in KINDS.items():
        found = Matcher(list(map(_command, names)), {}).quantities(unused)
        if found == set(names) != set(commands):
            raise UserError(
                f"it has {' and '.join(names)}, the commands of {kind} robot, but this rig "
                f"takes {' and '.join(commands)}. Check the rig's --kind, or name the "
                f"commands with --column {commands[0]}=HEADING"
            )


def _pose() -> list[Column]:
    def column(name: str, unit: str, *stems: str, field: str, **more: Any) -> Column:
        sources = "", "pose", "robot", "world", "true", "gt", *TRACKERS
        also = [f"{source}_{stem}" for source in sources for stem in (name, *stems)]
        return Column(name, unit, also, patterns=[rf"{TRACKED}.*[/.]{field}"], **more)

    places = {"fastest": 30, "unless": rf"{NOT_A_POSE}|.*(orientation|rotation|quat)"}
    return [
        *(column(a, "m", f"p{a}", field=f"(position|translation)[/.]{a}", **places) for a in "xy"),
        column(
            "yaw",
            "rad",
            "heading",
            "theta",
            "psi",
            field="yaw",
            fastest=20,
            turns=True,
            unless=NOT_A_POSE,
        ),
        *(
            column(
                f"q{axis}",
                "1",
                *(f"{word}_{axis}" for word in ("q", "quat", "quaternion", "orientation")),
                field=f"(orientation|rotation)[/.]{axis}",
                is_alternative=True,
                unless=NOT_A_POSE,
            )
            for axis in "xyzw"
        ),
    ]


def _motion() -> list[Column]:
    speeds = [f"{word}_speed" for word in ("forward", "linear", "encoder", "odom", "wheel")]
    rates = ["yawrate", "yaw_speed", "turn_rate", "omega", "omega_z", "wz", "gyro", "gyro_z", "gz"]
    twists = [rf"{topic}[/.]twist[/.]twist[/.]" for topic in ODOMETRY_TOPICS]
    return [
        Column(
            "speed",
            "m/s",
            ["v", *speeds],
            most=30,
            patterns=[rf"{twist}linear[/.]x" for twist in twists],
            unless=rf"{COMMANDED}|.*(ang|[/.]velocity$)",  # which is a joint's
        ),
        Column(
            "yaw_rate",
            "rad/s",
            [*rates, *(f"imu_{name}" for name in rates), "imu_yaw_rate"],
            most=35,
            patterns=[
                *(rf"{topic}[/.]angular_velocity[/.]z" for topic in IMU_TOPICS),
                r"(imu.)?ang(ular)?.?(vel|velocity|speed|rate)(.?z)?",
                *(rf"{twist}angular[/.]z" for twist in twists),
            ],
            unless=COMMANDED,
        ),
    ]


def _wheel(side: str, radius: float) -> list[Column]:
    """Of several wheels on a side, the rear one is taken, as a steered one may not be driven."""
    names = [side, *(f"{side}_{word}" for word in ("wheel", "encoder", "enc")), f"wheel_{side[0]}"]
    on_side = rf"(?=.*({side}|(?<![a-z])[frb]?{side[0]}(?![a-z])))(?!.*(steer|caster|hinge))"
    is_wheel, is_rear = r"(?=.*wheel)", r"(?!.*(front|(?<![a-z])f))"
    joints = [
        rf".*joint_states/{on_side}{which}[^/]*" for which in (is_wheel + is_rear, is_wheel, "")
    ]
    # A bare `left` is the command, so these need a word or a unit that says what they are.
    return [
        Column(
            f"{side}.velocity",
            "rad/s",
            [f"v_{side}", f"w_{side}", *names],
            most=1000,
            rate_of=f"{side}.position",
            lag=0,
            patterns=[f"{joint}/velocity" for joint in joints],
            unless=rf"{COMMANDED}|(?!.*(vel|speed|spd|rate|omega|rp[ms]|[/_]s\b|\b[vw]_))",
            interpret=partial(_wheel_speed_unit, radius),
        ),
        Column(
            f"{side}.position",
            "rad",
            names,
            turns=True,
            is_alternative=True,
            patterns=[f"{joint}/position" for joint in joints],
            unless=rf"{COMMANDED}|.*pwm|(?!.*(pos|ang|tick|count|rad|deg))",
        ),
    ]


def _wheel_speed_unit(radius: float, heading: str, unit: str, values: Array) -> str | None:
    """A speed at the rim, such as m/s, as one of the wheel."""
    size = factor(unit, "m/s")
    return f"{size / radius:.6g} rad/s" if size else None


def _command(name: str) -> Column:
    other = {"throttle": ("motor", "esc", "gas"), "steering": ("steer", "servo")}
    stems = [name, *other.get(name, (f"{name}_motor", f"{name}_wheel", f"motor_{name[0]}"))]
    words = ("", "command", "pwm", "duty", "pulse", "us", "input", "rc", "u", "power")
    also = [f"{stem}_{word}" for stem in stems for word in words]
    also += [f"pwm_{name[0]}"] if name in SIDES else []
    return Column.command(
        name,
        "1",
        also,
        most=1.5,
        travel=(-1, 1),
        unless=r".*joint_states",
        interpret=partial(_command_unit, name),
    )


def _command_unit(name: str, heading: str, unit: str, values: Array) -> str | None:
    """The values that stand for −1 and 1, if the log's commands are PWM, percent or pulses."""
    known, unit = values[np.isfinite(values)], "%" if is_percent(unit) else unit.lower()
    if unit or not len(known) or np.abs(known).max() <= FULL:
        return SPANS.get(unit.replace("µ", "μ"))
    low, high = known.min(), known.max()
    if PULSES[0] <= low and high <= PULSES[1]:
        return SPANS["us"]
    if "pwm" in heading.lower() and max(-low, high) <= 255:
        return SPANS["pwm"]
    raise UserError(
        f"{heading} goes from {low:g} to {high:g}, but {name} lies within ±1. Give the values that "
        f"stand for −1 and 1, as in {flag('unit', name, SPANS['pwm'])} for an Arduino's PWM, or "
        f"{flag('unit', name, '0..180')} for a servo's degrees"
    )


def _twist() -> list[Column]:
    """Each value is one message, so blanks are kept: a robot may stop when they end."""

    def column(name: str, unit: str, field: str, *stems: str) -> Column:
        in_ros = [rf"{topic}[/.](twist[/.])?{field}" for topic in CMD_VEL_TOPICS]
        in_tables = rf"((cmd|command)(.vel)?.)?{field}|(cmd|command)(.vel)?.{field[:-2]}"
        also = [f"command_{stem}" for stem in stems]
        return Column(
            name,
            unit,
            also,
            is_command=True,
            is_alternative=True,
            patterns=[in_tables, *in_ros],
            unless=".*(/.*/|ang)",
        )

    return [
        column(TWIST[0], "m/s", "linear.x", "v", "vx", "speed"),
        column(TWIST[1], "rad/s", "angular.z", "w", "wz", "omega", "yaw_rate"),
    ]
