"""The wire protocol of upstream's LowLevelServer, and its dialects. See docs/firmware.md."""

import struct
from enum import Enum

import numpy as np

from sim2real import Array, LinkError, Requests, Sample
from sim2real.rigs.pendulum.hardware import POSITIONING

BAUD = 2_000_000
READY, READ_STATE, SET_ACCELERATION, ENGAGE = b"\x01", b"\x02", b"\x03", b"\x04"
DISENGAGE, ZERO_PENDULUM, SET_TARGET, ZERO_ARM = b"\x05", b"\x06", b"\x07", b"\x08"
STOP = DISENGAGE * 5  # five, as a payload that lost bytes would swallow four
READ_STATUS, IDENTIFY = b"\x09", b"\xa5"  # only sim2real's firmware answers these
READ_STUDENT, START_STUDENT = b"\xa6", b"\xa7Go!!"  # and only with a student, these
STATE, STATE_NAMES = struct.Struct("<I4f"), ("arm", "pendulum", "arm_speed", "pendulum_speed")
# No rig reads more than these: rad, rad, rad/s and rad/s. Misaligned bytes mostly do.
LARGEST = np.array([20, 1e5, 100, 1000])
FLASH = "flash the board with `sim2real firmware pendulum --flash PORT`"

# READ_STATUS adds two bytes to the state: the motor's, and the encoder's.
STATUS_SIZE = STATE.size + 2
MOTOR_ENGAGED, NO_MAGNET = 1, 2
MOTOR_FAULTS = {
    2: "no command reached it for 150 ms",
    3: "a command was not a finite number",
    4: "the encoder failed; check its four wires",
}
ENCODER_PROBLEMS = {
    1: "the encoder does not answer: check the AS5600's power, SDA on A4 and SCL on A5",
    NO_MAGNET: "the encoder finds no magnet: centre a diametric one 0.5 to 3 mm from the AS5600. "
    "If the angle follows the pendulum all the same, add trust_magnet to wiring:=",
}
ENCODER_WARNINGS = {
    3: "the encoder's magnet is weak, so the angle is noisy: bring it closer to the AS5600",
    4: "the encoder's magnet is too strong: move it further from the AS5600",
}


class Dialect(Enum):
    SIM2REAL = "sim2real's firmware"
    NEWER = "upstream's firmware"
    OLDER = "upstream's older firmware"


def identify(board: Requests) -> Dialect:
    """No firmware names itself, but each answers a different set of requests."""
    if board.reply_length(READ_STATE) == struct.calcsize("<I2f"):
        raise LinkError(
            "this is upstream's first firmware, which reports no speeds and would take an "
            f"acceleration for a position: {FLASH}, adding `--variant steps1600`. STEP can stay "
            "on D3"
        )
    if board.reply_length(ZERO_ARM) != 1:
        return Dialect.OLDER
    if board.reply_length(IDENTIFY) != 1:
        return Dialect.NEWER
    if board.reply_length(READ_STATUS) != STATUS_SIZE:
        raise LinkError(f"this is a sim2real firmware that is out of date: {FLASH}")
    return Dialect.SIM2REAL


def state_request(dialect: Dialect) -> tuple[bytes, int]:
    """What to ask for the state, and the length of the reply."""
    return (READ_STATUS, STATUS_SIZE) if dialect is Dialect.SIM2REAL else (READ_STATE, STATE.size)


def parse_state(reply: bytes, dialect: Dialect) -> tuple[int, Array] | None:
    """The sample's time (µs) and α, φ, α̇, φ̇; None for a reply that cannot be right."""
    if len(reply) != state_request(dialect)[1]:
        return None
    microseconds, *floats = STATE.unpack_from(reply)
    state = np.array(floats) * (-1 if dialect is Dialect.OLDER else 1)
    return (microseconds, state) if (np.abs(state) <= LARGEST).all() else None


def motion_request(command: Sample) -> bytes:
    positions = command["mode"] == POSITIONING
    request, name = (SET_TARGET, "target") if positions else (SET_ACCELERATION, "acceleration")
    # Rounded, since our firmware takes a float under 1e-32 for one that has lost a byte.
    return request + struct.pack("<f", round(command[name], 12))
