"""What other programs' logs of the car hold."""

import math

import numpy as np

from sim2real import Column, Converted, LogFormat, Signals
from sim2real.rigs.car.hardware import ADC_MAX, FULL_PWM, REFERENCE_VOLTS, VOLTS_PER_COUNT

NO_ECHO = 0.0
LONGEST_ECHO = 12.0  # m: a sensor that times out reports several times its reach
PING_LASTS = 0.25  # s, after which a blank means no echo rather than no new ping


def _ir(place: str) -> Column:
    also = f"ir_{place[0]}", f"line_{place}", f"sensor_{place}"
    return Column(f"ir_{place}", "counts", also, needed=True, full_scale=ADC_MAX)


def _motor(side: str) -> Column:
    also = f"{side}_pwm", f"{side}_motor", f"{side}_command", f"pwm_{side[0]}"
    return Column.command(side, "PWM", also, needed=True, full_scale=FULL_PWM)


RANGE_NAMES = ("distance", "dist", "ultrasonic", "sonar")
BATTERY_NAMES = ("volts", "battery_voltage", "voltage", "vbat", "batt", "bat")
COLUMNS = (
    *map(_ir, ("left", "centre", "right")),
    *map(_motor, ("left", "right")),
    Column("range", "m", RANGE_NAMES, most=LONGEST_ECHO, holds=PING_LASTS, nothing=NO_ECHO),
    Column("battery", "V", BATTERY_NAMES, most=15, holds=math.inf),
)


def convert(log: Signals) -> Converted:
    distance = np.maximum(log.get("range", np.zeros_like(log["time"])), NO_ECHO)  # some log −1
    range_mm = np.round(1000 * distance)
    raw = {
        **{name: log[name] for name in ("ir_left", "ir_centre", "ir_right")},
        "range_mm": range_mm,
        "new_ping": np.diff(range_mm, prepend=0) != 0,
        "battery": log.get("battery", REFERENCE_VOLTS) / VOLTS_PER_COUNT,
        "watchdog": 0,
    }
    return Converted(raw, {"left": log["left"], "right": log["right"]})


LOGS = LogFormat(COLUMNS, convert)
