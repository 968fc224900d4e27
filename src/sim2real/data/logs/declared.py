"""The log format of a rig: its own, or one made from its sensors, its commands and its model."""

import math
from functools import cache

from sim2real.core.signals import Signals
from sim2real.data.logs.headings import field_of
from sim2real.rig.columns import Column, Converted, LogFormat
from sim2real.rig.mjcf import compiled
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.topics import BOARD_TIME

POSITION, VELOCITY, COMMAND = ".position", ".velocity", ".command"
READING_NAMES = ("present", "actual", "follower", "feedback", "observed", "meas", "state")
# What else a joint's command is called, by what it is.
COMMAND_NAMES = {
    "position": ("target", "goal", "setpoint", "reference", "desired", "ref", "des", "leader"),
    "velocity": ("velocity_command", "velocity_target"),
    "effort": ("torque_command", "effort_command"),
}
FASTEST = {"rad": 100.0, "m": 20.0}  # a second; a faster joint is more likely in another unit


@cache
def log_format_of(rig: PhysicsSpec) -> LogFormat:
    if own := rig.feature(LogFormat):
        return own
    travels = _travels(rig)
    readings = {name: _reading(rig, name, travels) for name in _logged(rig)}
    commands = {name: _command(rig, name, readings) for name in rig.commands}

    def convert(log: Signals) -> Converted:
        sent = {name: log[each.name] for name, each in commands.items() if each.name in log}
        return Converted({name: log[name] for name in readings if name in log}, sent)

    columns = [*readings.values(), *commands.values()]
    return LogFormat(columns, convert, all_commands=True, partial=True)


def _logged(rig: PhysicsSpec) -> list[str]:
    """The sensors that a log may hold. A joint's task goal, for example, is not one."""
    joints = {name.removesuffix(POSITION) for name in rig.sensors if name.endswith(POSITION)}
    return [
        name
        for name in rig.sensors
        if name != BOARD_TIME
        and (name.endswith((POSITION, VELOCITY)) or name.rpartition(".")[0] not in joints)
    ]


def _travels(rig: PhysicsSpec) -> dict[str, tuple[float, float]]:
    """The range of each limited joint, by `JOINT.position`."""
    spec = rig.spec(Scenario())
    spec.compiler.discardvisual = True  # meshes are slow to read
    model = compiled(spec, rig.model_file)
    joints = [model.joint(index) for index in range(model.njnt)]
    return {j.name + POSITION: (j.range[0], j.range[1]) for j in joints if j.limited[0]}


def _reading(rig: PhysicsSpec, name: str, travels: dict[str, tuple[float, float]]) -> Column:
    sensor, joint = rig.sensors[name], name.rpartition(".")[0]
    source = sensor.source if isinstance(sensor.source, str) else ""
    is_jointed = any(each.endswith(COMMAND) for each in rig.commands)
    if position := _position_of(rig, name):
        fastest = FASTEST.get(rig.sensors[position].unit, math.inf)
        return Column(name, sensor.unit, most=fastest, rate_of=position)
    also = [f"{name}.{word}" for word in READING_NAMES]
    if not name.endswith(POSITION) and (sensor.over or not source.endswith(POSITION)):
        return Column(name, sensor.unit, also, not is_jointed, turns=sensor.unit == "rad")
    travel, most = None if rig.calibrate else travels.get(source or name), math.inf
    if travel:  # a log's zero may be anywhere along it, or for an angle anywhere in a turn
        most = max(map(abs, travel)) + (math.tau if sensor.unit == "rad" else travel[1] - travel[0])
    # A joint that nothing drives, such as the second finger of a gripper, often has no encoder.
    is_passive = is_jointed and joint + COMMAND not in rig.commands
    return Column(
        name,
        sensor.unit,
        also,
        needed=not is_passive,
        most=most,
        fastest=FASTEST.get(sensor.unit, math.inf),
        travel=travel,
        turns=sensor.unit == "rad",
    )


def _position_of(rig: PhysicsSpec, name: str) -> str | None:
    """If the reading `name` is a speed, the reading of the matching position."""
    sensor, position = rig.sensors[name], name.removesuffix(VELOCITY) + POSITION
    if not name.endswith(VELOCITY):
        source = sensor.source if isinstance(sensor.source, str) else ""
        joint, _, field = source.rpartition(".")
        is_speed = field == ("position" if sensor.over else "velocity")
        position = rig.sensed_joints.get(joint, "") if is_speed else ""
    is_its = position in rig.sensors and sensor.unit == f"{rig.sensors[position].unit}/s"
    return position if is_its else None


def _command(rig: PhysicsSpec, name: str, readings: dict[str, Column]) -> Column:
    command, stem = rig.commands[name], name.removesuffix(COMMAND)
    heading = stem + COMMAND if name in readings else name  # a wheel may be read and sent
    words = "command", "commanded", "action", "ctrl", *COMMAND_NAMES[field_of(command.unit)]
    also = [f"{stem}.{word}" for word in words]
    position = readings.get(stem + POSITION)
    if position and position.unit == command.unit:
        limits = {"most": position.most, "travel": position.travel}
        return Column.command(heading, command.unit, also, target_of=position.name, **limits)
    return Column.command(heading, command.unit, also)
