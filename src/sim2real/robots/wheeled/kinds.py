"""The kinds of wheeled robot, and what each is sent and senses."""

from typing import Literal, get_args

Kind = Literal["differential", "skid", "ackermann"]
KINDS: tuple[Kind, ...] = get_args(Kind)

SIDES = ("left", "right")
POSE = ("x", "y", "yaw")
WHEELS = ("left.velocity", "right.velocity")
# Each reading, with its unit and the sensor that gives it. A sensor's parameters bear its name.
READINGS = {
    "x": ("m", "tracker"),
    "y": ("m", "tracker"),
    "yaw": ("rad", "tracker"),
    "speed": ("m/s", "speed"),
    "yaw_rate": ("rad/s", "gyro"),
    "left.velocity": ("rad/s", "encoders"),
    "right.velocity": ("rad/s", "encoders"),
}
SENSORS = ("tracker", "encoders", "speed", "gyro")


def noise_of(reading: str) -> str:
    """The name of the parameter that holds a reading's noise."""
    return "tracker.yaw_noise" if reading == "yaw" else f"{READINGS[reading][1]}.noise"


def commands_of(kind: Kind) -> tuple[str, str]:
    return ("throttle", "steering") if kind == "ackermann" else SIDES


def motors_of(kind: Kind) -> tuple[str, ...]:
    """The commands that drive a motor."""
    return ("throttle",) if kind == "ackermann" else SIDES
