"""The car's wire protocol: fixed-width hex in braces, with a CRC-8. See docs/firmware.md."""

import math
import re
from typing import NamedTuple

HEARTBEAT = b"{Heartbeat}"
RAW_PWM, MM_PER_S = 1, 0
WATCHDOG_HOLDS, NEW_PING = 1, 2  # telemetry's flags
SERVO_AHEAD = 90  # degrees
LONGEST_FRAME = 64
ANGLE_STEP, ANGLE_WRAPS = math.radians(1 / 40), math.radians(100)  # of the gyro's angle
NO_ANGLE = 0xFFF

_FRAME = re.compile(rb"\{([TGSI])([0-9A-F]{8,27})([0-9A-F]{2})\}")
# The bits of each of `Telemetry`'s fields. A gyro frame packs one more into the same length.
_WIDTHS = {b"T": (8, 16, 12, 12, 12, 12, 12, 4), b"G": (8, 16, 10, 10, 10, 12, 8, 2, 12)}
# A student's report adds its commands to that, and its id has a frame of its own.
_WIDTHS |= {b"S": (*_WIDTHS[b"G"], 10, 10), b"I": (32,)}


class Telemetry(NamedTuple):
    sequence: int  # of the last drive frame applied
    milliseconds: int  # the board's clock, modulo 65536
    ir_left: int
    ir_centre: int
    ir_right: int
    range_mm: int
    battery: int
    flags: int
    angle: int | None = None  # the gyro's, in steps to the left; None if it was not asked for


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x07 if crc & 0x80 else crc << 1) & 0xFF
    return crc


def drive_frame(
    sequence: int, left: int, right: int, mode: int = RAW_PWM, ask_for_gyro: bool = False
) -> bytes:
    body = b"A" if ask_for_gyro else b"D"
    body += b"%02X%X%04X%04X%02X" % (sequence, mode, left & 0xFFFF, right & 0xFFFF, SERVO_AHEAD)
    return _framed(body)


def _framed(body: bytes) -> bytes:
    return b"{%s%02X}" % (body, crc8(body))


WATCH_FRAME = _framed(b"W" + b"0" * 13)  # as long as a drive frame


class FrameFinder:
    """Finds the board's frames in a stream that may be cut anywhere and hold anything else."""

    def __init__(self) -> None:
        self._tail = b""

    def feed(self, data: bytes) -> list[tuple[bytes, list[int]]]:
        """Each one's letter and fields."""
        stream, frames = self._tail + data, []
        for match in _FRAME.finditer(stream):
            letter, digits, crc = match.groups()
            if int(crc, 16) == crc8(letter + digits) and 4 * len(digits) == sum(_WIDTHS[letter]):
                frames.append((letter, _split(int(digits, 16), _WIDTHS[letter])))
        self._tail = stream.rpartition(b"}")[2][-LONGEST_FRAME:]
        return frames


class Parser:
    """Finds telemetry alone."""

    def __init__(self) -> None:
        self._finder = FrameFinder()

    def feed(self, data: bytes) -> list[Telemetry]:
        return [Telemetry(*fields) for letter, fields in self._finder.feed(data) if letter in b"TG"]


def _split(bits: int, widths: tuple[int, ...]) -> list[int]:
    """The fields of these widths, from the highest bits down."""
    fields = []
    for width in reversed(widths):
        bits, field = divmod(bits, 2**width)
        fields.append(field)
    return fields[::-1]
