"""Facts about the car that its simulator, controller and driver share."""

from sim2real import Params

RATE = 25.0  # Hz, of telemetry and so of control
TICK = 1 / RATE  # s
BOARD_RATE = 2 * RATE  # Hz, of a student that runs on the board
FULL_PWM = 255
SIDES = {"left": 0.5, "right": -0.5}  # each with its share of `speed_difference`
WATCHDOG = 0.4  # s after the last drive frame at which the firmware stops the motors

PING_PERIOD = 2 * TICK  # s
BLIND_ZONE = 0.10  # m, within which there is no echo
MAX_RANGE = 4.0  # m
BEAM_DEGREES = 15.0

ADC_MAX = 1023
LIFTED_COUNTS = 950  # all three IR sensors read more than this with no floor under them
VOLTS_PER_COUNT = 0.0405
REFERENCE_VOLTS = 7.7  # at which motor parameters are stated: a half-charged battery

WHEEL_RADIUS = 0.0325  # m
WHEEL_WIDTH = 0.027  # m
PLATE_HEIGHT = 0.0525  # m, estimated
TRACK = 0.125  # m between the left and right wheels
NOSE = 0.1154  # m from the centre to the front, where the ultrasonic sensor sits
MOTOR_RISE_TIME = 0.06  # s from a change of PWM to the new speed


def speed_per_count(params: Params) -> float:
    """The car's speed (m/s) for each count of PWM, at the reference voltage."""
    return params["no_load_speed"] * WHEEL_RADIUS / FULL_PWM
