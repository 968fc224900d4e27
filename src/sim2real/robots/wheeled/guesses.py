"""A new wheeled rig's params.yaml: what its owner measured, and guesses for all the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.units import GRAVITY
from sim2real.robots.entries import DAY_TO_DAY, Entry, entry
from sim2real.robots.wheeled.kinds import SENSORS, Kind

# What an owner can measure, each with its unit and the least and the most that is believed.
SIZES = {
    "mass": ("kg", 0.01, 500.0),
    "wheelbase": ("m", 0.01, 3.0),
    "track": ("m", 0.02, 3.0),
    "wheel_radius": ("m", 0.005, 0.6),
}
# A typical robot of each kind that weighs 1 kg: its wheelbase, track and wheel radius, in m.
TYPICAL = {
    "differential": (0.09, 0.15, 0.033),
    "skid": (0.11, 0.15, 0.033),
    "ackermann": (0.19, 0.15, 0.03),
}
MEASURED, GUESSED = 1.03, 1.3  # the factors by which a size may be wrong
NO_FORCE_LIMIT = 100  # times the robot's weight


@dataclass(frozen=True)
class Sizes:
    """In kg and m. A differential robot's wheelbase is from its axle to its caster."""

    mass: float
    wheelbase: float
    track: float
    wheel_radius: float

    @classmethod
    def guessed(cls, kind: Kind, given: Mapping[str, float]) -> "Sizes":
        """Those that are not given are a typical robot's, scaled to match the ones that are."""
        for name, (unit, least, most) in SIZES.items():
            if name in given and not least <= given[name] <= most:
                raise UserError(
                    f"{name} must be in {unit}, from {least:g} to {most:g}, not {given[name]:g}"
                )
        typical = dict(zip(list(SIZES)[1:], TYPICAL[kind], strict=True))
        scales = [given[name] / size for name, size in typical.items() if name in given]
        scale = (
            math.prod(scales) ** (1 / len(scales)) if scales else given.get("mass", 1) ** (1 / 3)
        )
        guesses = {"mass": scale**3} | {name: scale * size for name, size in typical.items()}
        return cls(**{n: given.get(n, float(f"{guess:.3g}")) for n, guess in guesses.items()})


def first_guesses(kind: Kind, given: Mapping[str, float]) -> dict[str, Entry]:
    """Every parameter of a robot of this kind.

    Args:
        kind: Of the robot.
        given: What its owner knows, by the parameters' names.
    """
    sizes = Sizes.guessed(kind, given)
    entries = {
        name: _within(size, MEASURED if name in given else GUESSED, 3, SIZES[name][0])
        for name, size in vars(sizes).items()
    }
    entries["mass"]["mjcf"] = "body/chassis/mass"
    entries |= _motors(kind, sizes) | _tyres(sizes)
    entries |= _steered(sizes) if kind == "ackermann" else _two_sided(kind, sizes)
    entries |= _sensors(kind, sizes)
    if fault := unknown_name(given, entries, "parameter"):
        raise UserError(fault)
    for name, value in given.items():
        known = entries[name] if name in SIZES else _moved(name, entries[name], value)
        entries[name] = known | {"source": "given"}
    return entries


def _motors(kind: Kind, sizes: Sizes) -> dict[str, Entry]:
    steered, weight = kind == "ackermann", sizes.mass * GRAVITY
    top_speed = 12 * math.sqrt(sizes.wheelbase) if steered else 2 * math.sqrt(sizes.track)
    most_force = NO_FORCE_LIMIT * weight
    return {
        "top_speed": _within(top_speed, 1.5, 20, "m/s", factors=DAY_TO_DAY),
        "stall_force": _within(1.2 * weight, 2, 50, "N", factors=DAY_TO_DAY),
        "force_limit": entry(most_force, "N", (most_force,) * 2, (0.01 * weight, most_force)),
        "rotating_mass": _within(0.15 * sizes.mass, 2, 30, "kg"),
        "dead_zone": entry(0.05, "1", (0, 0.15), (0, 0.7), margin=0.005),
        "friction": entry(0.04, "1", (0.01, 0.1), (0, 0.7), factors=(0.8, 1.2)),
        "stiction": entry(0.02, "1", (0, 0.08), (0, 0.7), factors=(0.8, 1.2)),
        "braking": entry(0.4, "1", (0.1, 1), (0, 1))
        if steered
        else entry(1, "1", (0.5, 1), (0, 1)),
        "reverse": entry(1, "1", (0.9, 1.1), (0.1, 2)),
        "battery_sag": entry(0.05, "1", (0, 0.15), (0, 0.45)),
        "motor_lag": entry(0.03, "s", (0.005, 0.08), (0, 1.5)),
        "delay": entry(0.03, "s", (0, 0.08), (0, 0.6), margin=0.005),
        "commands_late": entry(0, "s", (0, 0), (0, 0.6)),
        "commands_wander": entry(0, "s", (0, 0), (0, 0.2)),
    }


def _tyres(sizes: Sizes) -> dict[str, Entry]:
    return {
        "gyration": _within(0.4 * math.hypot(sizes.wheelbase, sizes.track), 1.3, 4, "m"),
        "grip": _within(0.8, 1.4, 8, "1", factors=DAY_TO_DAY),
        "traction": _within(12, 2, 15, "1"),
        "cornering": _within(10, 1.7, 15, "1/rad", factors=DAY_TO_DAY),
        "tyre_shape": _within(3, 1.5, 3, "1"),
    }


def _steered(sizes: Sizes) -> dict[str, Entry]:
    length, weight = sizes.wheelbase, sizes.mass * GRAVITY
    return {
        "com_ahead": entry(length / 2, "m", (0.43 * length, 0.57 * length), (0, length)),
        "com_height": entry(0.2 * length, "m", (0.1 * length, 0.3 * length), (0, length)),
        "front_grip": _within(0.7, 1.4, 8, "1", factors=DAY_TO_DAY),
        "front_cornering": _within(7, 1.7, 15, "1/rad", factors=DAY_TO_DAY),
        "front_drive": entry(0.3, "1", (0, 1), (0, 3)),
        "scrub_friction": entry(0.2 * weight, "N/rad²", (0, weight), (0, 20 * weight)),
        "steering_limit": entry(0.42, "rad", (0.33, 0.53), (0.05, 1.2), factors=(0.97, 1.03)),
        "steering_trim": entry(0, "rad", (-0.03, 0.03), (-0.3, 0.3), margin=0.005),
        "steering_curve": entry(0, "1", (-0.15, 0.15), (-0.8, 0.8)),
        "steering_asymmetry": entry(0, "1", (-0.08, 0.08), (-0.45, 0.45)),
        "steering_slack": entry(0.01, "rad", (0, 0.04), (0, 0.3)),
        "steering_rate": _within(8, 1.7, 15, "1/s"),
        "steering_lag": entry(0.04, "s", (0.01, 0.1), (0, 1)),
    }


def _two_sided(kind: Kind, sizes: Sizes) -> dict[str, Entry]:
    length, weight = sizes.wheelbase, sizes.mass * GRAVITY
    entries = {
        "com_ahead": entry(0, "m", (-0.25 * length, 0.25 * length), (-2 * length, 2 * length)),
        "speed_difference": entry(0, "1", (-0.08, 0.08), (-0.8, 0.8), margin=0.02),
        "friction_difference": entry(0, "1", (-0.3, 0.3), (-1.9, 1.9)),
    }
    if kind == "differential":
        return entries | {
            "track_factor": entry(1, "1", (1, 1), (1, 1)),
            "spin_ratio": entry(1, "1", (0.9, 1), (0.05, 1)),
            "scrub_friction": entry(0.005 * weight, "N", (0, 0.03 * weight), (0, 2 * weight)),
            "caster_friction": entry(0.01 * weight, "N", (0, 0.05 * weight), (0, weight)),
        }
    widening = (length / sizes.track) ** 2  # of tyres that grip alike in every direction
    factors = (1 + 0.1 * widening, 1 + 1.2 * widening), (0.8, 3 + 5 * widening)
    return entries | {
        "track_factor": entry(1 + 0.6 * widening, "1", *factors, factors=(0.93, 1.07)),
        "spin_ratio": entry(0.8, "1", (0.4, 1), (0.05, 1), factors=DAY_TO_DAY),
        "scrub_friction": entry(
            0.1 * weight, "N", (0, 0.3 * weight), (0, 3 * weight), factors=(0.7, 1.3)
        ),
    }


def _sensors(kind: Kind, sizes: Sizes) -> dict[str, Entry]:
    size = max(sizes.wheelbase, sizes.track)
    middle = sizes.wheelbase / 2 if kind == "ackermann" else 0
    near, far = size / 5, 5 * size
    entries = {
        "tracker.x": entry(middle, "m", (middle - near, middle + near), (-far, far)),
        "tracker.y": entry(0, "m", (-near / 2, near / 2), (-far, far)),
        "tracker.yaw": entry(0, "rad", (-0.02, 0.02), (-3.2, 3.2)),
        "tracker.noise": entry(0.002, "m", (0, 0.004), (0, 3)),
        "tracker.yaw_noise": entry(0.005, "rad", (0, 0.01), (0, 1)),
        "speed.scale": entry(1, "1", (0.97, 1.03), (0.5, 2)),
        "speed.noise": entry(0.02, "m/s", (0, 0.04), (0, 2)),
        "gyro.scale": entry(1, "1", (0.98, 1.02), (0.5, 2)),
        "gyro.bias": entry(0, "rad/s", (-0.01, 0.01), (-0.5, 0.5), margin=0.003),
        "gyro.noise": entry(0.02, "rad/s", (0, 0.04), (0, 2)),
        "encoders.noise": entry(0.3, "rad/s", (0, 0.6), (0, 100)),
    }
    for sensor in SENSORS:
        entries[f"{sensor}.lag"] = entry(0, "s", (0, 0.03), (0, 0.6), margin=0.003)
        entries[f"{sensor}.period"] = entry(0, "s", (0, 0), (0, 2))
    return entries


def _within(value: float, likely: float, most: float, unit: str, **more: object) -> Entry:
    """A guess that is likely right within one factor, and surely within another."""
    return entry(
        value, unit, (value / likely, value * likely), (value / most, value * most), **more
    )


def _moved(name: str, guess: Entry, value: float) -> Entry:
    """The entry of a parameter that the owner gave. It is a quarter as uncertain as a guess."""
    (low, high), (least, most) = guess["range"], guess["plausible"]
    if not least <= value <= most:
        unit = "" if guess["unit"] == "1" else f" {guess['unit']}"
        raise UserError(f"{name} must be from {least:g} to {most:g}{unit}, not {value:g}")
    reach = (high - low) / 8 * (value / guess["value"] if least > 0 else 1)
    usual = max(value - reach, least), min(value + reach, most)
    return guess | entry(value, guess["unit"], usual, (least, most))
