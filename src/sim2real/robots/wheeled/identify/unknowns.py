"""Which parameters the logged sensors can tell, and what they cannot."""

from collections.abc import Collection
from dataclasses import replace

from sim2real.core.params import Params
from sim2real.identify.prior import Unknown
from sim2real.robots.wheeled.kinds import READINGS, SENSORS, Kind

IDENTIFIED = 0.5  # of a parameter's range: the widest interval of one that is identified
LATEST = 0.6  # s, by which a sensor may be earlier than the one that times the others


def sensors_in(readings: Collection[str]) -> list[str]:
    """The sensors that give these readings. The first is the one that times the others."""
    return [each for each in SENSORS if any(READINGS[name][1] == each for name in readings)]


def scales(kind: Kind, readings: Collection[str]) -> list[str]:
    """The sizes that the logs cannot tell, and that the fitted values are relative to."""
    has_wheels, has_place = "encoders" in sensors_in(readings), "x" in readings
    has_turn = "yaw_rate" in readings or "yaw" in readings or has_place
    has_speed = has_place or "speed" in readings
    told = {
        "wheel_radius": has_wheels and has_speed,
        "track": has_turn and (has_wheels or (has_speed and kind != "ackermann")),
    }
    return [name for name in ("mass", "wheelbase", "track", "wheel_radius") if not told.get(name)]


def unknowns(kind: Kind, readings: Collection[str], prior: Params) -> dict[str, Unknown]:
    """All that has a range and that these readings bear on.

    Only the differences between the sensors' lags show, so one lag is held. The others, and the
    commands' delay, may then come out below 0.
    """
    held = scales(kind, readings)
    sensors, has_place = sensors_in(readings), "x" in readings
    is_told = {
        "tracker.x": has_place,
        "tracker.y": has_place,
        "tracker.yaw": has_place and "yaw" in readings,
        "speed.scale": has_place and "speed" in readings,
        "gyro.scale": "yaw_rate" in readings and "yaw" in readings,
        "commands_late": False,
        "commands_wander": False,
        "gyro.bias": "yaw_rate" in readings,
        **{f"{sensor}.lag": True for sensor in sensors[1:]},
    }
    found = {
        name: Unknown.near(prior, name, IDENTIFIED)
        for name in [*prior.varying, "force_limit"]
        if name not in held and is_told.get(name, name.partition(".")[0] not in SENSORS)
    }
    for name in (name for name in found if name == "delay" or name.endswith(".lag")):
        found[name] = replace(found[name], low=-LATEST)
    return found


def blind_spots(kind: Kind, readings: Collection[str], prior: Params, reverses: bool) -> list[str]:
    """A sentence for each thing that logs with these readings cannot tell."""
    sensors, said = sensors_in(readings), []
    has_place, has_wheels = "x" in readings, "encoders" in sensors
    if not (has_place or has_wheels or "speed" in readings):
        said.append(
            "Nothing measured the speed, so top_speed is only a guess. Log a tracker or an encoder"
        )
    elif not has_place:
        said.append(
            "With no tracker, wheels that spin or slide sideways go unseen, so grip and the tyres' "
            "stiffness are mostly guesses"
        )
    if has_wheels and "wheel_radius" in scales(kind, readings):
        radius = prior.parameters["wheel_radius"]
        said.append(
            f"Encoders cannot tell wheel_radius, so every speed and distance rests on its "
            f"{radius.source} {radius.value:g} m"
        )
    if not (has_place or "yaw" in readings or "yaw_rate" in readings):
        said.append(
            "With no gyro or tracker, the rate of turning rests on "
            + ("track and on tyres that do not slip" if has_wheels else "guesses")
        )
    if has_place and "yaw" not in readings:
        said.append("With no yaw, the robot is taken to point the way that it travels")
    if not reverses:
        said.append("No motor was ever driven backwards, so braking and reversing are guesses")
    if prior["commands_late"] or prior["commands_wander"]:
        said.append("The log holds the commands late, so the robot's true delay may be longer")
    said.append(
        "No log tells mass from the motors' force, or the commands' delay from a lag that all "
        "sensors share; a controller cannot tell either"
    )
    return [f"{sentence}." for sentence in said]
