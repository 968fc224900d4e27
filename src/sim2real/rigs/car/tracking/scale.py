"""How large things are, from the one size that is given or assumed."""

from typing import NamedTuple

from sim2real.rigs.car.hardware import NOSE, TRACK, WHEEL_WIDTH

KIT_LENGTH = 2 * NOSE  # m
KIT_WIDTH, SAME_SHAPE = (TRACK + WHEEL_WIDTH) / KIT_LENGTH, 0.04  # lengths
USUAL_TAPE = 0.019  # m: electrical tape
ORDINARY_TAPES = 0.012, 0.022  # m
RARER_TAPES = 0.008, 0.027  # m, such as that of an inch


class CarScale(NamedTuple):
    car_length: float  # m
    tape_width: float  # m
    assumption: str | None


def find_scale(
    ratio: float, shape: float | None, car_length: float | None, tape_width: float | None
) -> CarScale:
    """`ratio` is the tape's width, and `shape` a clearly outlined car's, over the car's length."""
    if car_length:
        return CarScale(car_length, ratio * car_length, None)
    if tape_width:
        return CarScale(tape_width / ratio, tape_width, None)
    # Ordinary tapes differ by a third, so the kit's length is the better guess wherever it fits.
    least, most = RARER_TAPES if shape and abs(shape - KIT_WIDTH) < SAME_SHAPE else ORDINARY_TAPES
    if least <= ratio * KIT_LENGTH <= most:
        length, car = KIT_LENGTH, "the kit's car"
    else:
        length, car = USUAL_TAPE / ratio, "so a car"
    width = round(ratio * length, 6)
    assumption = (
        f"assumed ordinary tape, {1000 * width:.0f} mm wide, and {car}, {1000 * length:.0f} mm "
        "long; if that is wrong, give --car-length or --tape-width"
    )
    return CarScale(length, width, assumption)
