"""From a speed and a yaw rate to PWM and back, by the drivetrain's steady state.

It is the balance of torques that the simulator settles to, written in PWM counts. A side that
rolls at v m/s, where one count alone would give v₁, has a pace of v / v₁, and

    drive = pace + stiction · exp(−(v / fade)²) ± scrub
    scrub = scrub_friction + (1 / spin_ratio − 1) · (half the difference in pace)

Scrub holds the faster side back and drags the slower one along. The drive is the PWM, scaled by
the battery and by that side's share of `speed_difference`.
"""

import math

from sim2real import Mobile, Params, Sample
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.hardware import REFERENCE_VOLTS, SIDES, TRACK, speed_per_count

STEADY = 1.2  # times `stiction_fade`: a side that is slower than this sticks, or runs away
FLAT_BATTERY = 5.0  # V, below which the reading is of a car that is switched off
REFINEMENTS = 4  # of the stiction that is left at a speed, and of the speed that is left by it


def command_for(motion: Sample, readings: Sample, params: Params, settings: CarSettings) -> Sample:
    """A motion that needs more than the PWM cap is slowed down, along the same path."""
    strengths, friction = _strengths(readings, params), params["scrub_friction"]
    forward = motion["speed"] / speed_per_count(params)
    turning = motion["yaw_rate"] * TRACK / 2 / speed_per_count(params)
    scrubbing = turning / min(params["spin_ratio"], 1)
    paces = {"left": forward - turning, "right": forward + turning}
    drives = {"left": forward - scrubbing, "right": forward + scrubbing}
    to_left = math.copysign(friction, turning) if turning else 0.0
    frictions = {"left": -to_left, "right": to_left}

    share = 1.0
    for side in SIDES:
        with_the_drive = frictions[side] * math.copysign(1, drives[side])
        room = max(settings.pwm_cap * strengths[side] - with_the_drive, 0)
        share = min(share, room / max(abs(drives[side]), 1e-9))
    return {
        side: (share * drives[side] + frictions[side] + _rolling(share * paces[side], params))
        / strengths[side]
        for side in SIDES
    }


def motion_of(command: Sample, readings: Sample, params: Params) -> Sample:
    """What the car settles to from rest."""
    strengths = _strengths(readings, params)
    left, right = (command[side] * strengths[side] for side in ("left", "right"))
    if abs(left) > abs(right):
        left, right = _paces(left, right, params)
    else:
        right, left = _paces(right, left, params)
    scale = speed_per_count(params)
    return {"speed": scale * (left + right) / 2, "yaw_rate": scale * (right - left) / TRACK}


def _paces(strong: float, weak: float, params: Params) -> tuple[float, float]:
    """The pace of the side with the stronger drive, and of the other."""
    stiction, friction = params["stiction"], params["scrub_friction"]
    spin_ratio = min(params["spin_ratio"], 1)
    starts_together = abs(strong + weak) / 2 > stiction
    if not starts_together and abs(strong) <= stiction + friction:
        return 0.0, 0.0

    # The weaker side stays still, unless its own drive and the drag together free it.
    drag = (1 / spin_ratio - 1) / 2  # counts of scrub for each count of the rolling side's pace
    alone = 0.0
    for _ in range(REFINEMENTS):
        alone = _less(strong - _rolling(alone, params), friction) / (1 + drag)
    if abs(weak + drag * alone + math.copysign(friction, strong)) <= stiction:
        return alone, 0.0

    paces = 0.0, 0.0
    for _ in range(REFINEMENTS):
        first, second = strong - _rolling(paces[0], params), weak - _rolling(paces[1], params)
        mean, apart = (first + second) / 2, spin_ratio * _less((first - second) / 2, friction)
        paces = mean + apart, mean - apart
    return paces


def _rolling(pace: float, params: Params) -> float:
    """The stiction (counts) that is left on a side that rolls steadily."""
    speed = pace * speed_per_count(params) / params["stiction_fade"]
    if abs(speed) < STEADY:
        return 0.0
    return math.copysign(params["stiction"] * math.exp(-speed * speed), pace)


def _less(drive: float, friction: float) -> float:
    return math.copysign(max(abs(drive) - friction, 0), drive)


def _strengths(readings: Sample, params: Params) -> Sample:
    """Each side's drive for one count of PWM."""
    volts = readings["battery"] if readings["battery"] > FLAT_BATTERY else params["battery"]
    return {
        side: volts / REFERENCE_VOLTS * (1 + share * params["speed_difference"])
        for side, share in SIDES.items()
    }


MOBILE = Mobile(command_for, motion_of)
