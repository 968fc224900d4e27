"""An ATmega328P in simavr, seen from its Arduino pins."""

import ctypes
import weakref
from enum import IntEnum
from functools import cache
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.deploy.avr.toolchain import build_emulator, read_hex

CLOCK = 16_000_000  # Hz
# Register addresses.
PORTB, PORTD, DDRB, DDRD = 0x25, 0x2B, 0x24, 0x2A
TCCR0A = 0x44
TIMER0_PWM = {6: (0x80, 0x47), 5: (0x20, 0x48)}  # pin: its enable bit in TCCR0A, its compare value


class EncoderFault(IntEnum):
    """Faults on the I²C bus. All but the last affect a gyro too."""

    NONE = 0
    STRAY_ZERO = 1  # every byte reads as zero
    STALLED_BUS = 2  # no transfer ends
    UNPLUGGED = 3
    CLONE = 4  # bits are corrupted above 100 kHz


class Wires(ctypes.Structure):
    """What is attached to the board, shared with firmware/emulator/board.h."""

    _fields_ = (
        ("echo_us", ctypes.c_int32),  # the sonar's next pulse; 0 for none, negative to stick high
        ("pings", ctypes.c_int32),
        ("step_pin", ctypes.c_int32),  # that the stepper driver listens to: 9 or 3
        ("steps", ctypes.c_int32),  # net pulses that it has obeyed
        ("shortest_pulse", ctypes.c_int32),  # cycles for which STEP was high
        ("shortest_setup", ctypes.c_int32),  # cycles from a change of DIR to a pulse
        ("angle", ctypes.c_int32),  # the AS5600's counts
        ("magnet", ctypes.c_int32),  # its STATUS: 0x20 found, 0x10 too weak, 0x08 too strong
        ("fault", ctypes.c_int32),  # an EncoderFault
        ("held_bits", ctypes.c_int32),  # clock pulses that it needs before it lets go of SDA
        ("overruns", ctypes.c_int32),  # bytes that the UART lost, as they were not read in time
        ("gyro", ctypes.c_int32),  # 0 for none, 1 for an MPU6050, 2 for a QMI8658C
        ("gyro_up", ctypes.c_int32),  # its axis that points up: 1 to 3, negative if it points down
        ("gyro_restarts", ctypes.c_int32),  # set it for a dip in the chip's supply
        ("yaw_rate", ctypes.c_float),  # °/s to the left, as the chip feels it
        ("gyro_bias", ctypes.c_float),  # °/s on each of its axes
        # The most cycles so far: in a student's step, with the interrupts that came meanwhile;
        ("longest_step", ctypes.c_int32),
        ("longest_wait", ctypes.c_int32),  # until the echo's or the pulses' interrupt was served;
        ("longest_sample_gap", ctypes.c_int32),  # and between two readings of the AS5600
    )


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_emulator()))
    library.board_new.restype = ctypes.c_void_p
    return library


class Board:
    """`firmware` is what `build_firmware` gives, or the bytes of the flash."""

    def __init__(self, firmware: Path | bytes) -> None:
        code = firmware if isinstance(firmware, bytes) else read_hex(firmware.with_suffix(".hex"))
        self._library = library = _library()
        self.wires = Wires()
        self._board = ctypes.c_void_p(library.board_new(code, len(code), ctypes.byref(self.wires)))
        weakref.finalize(self, library.board_free, self._board).atexit = False

    def add_bootloader(self, path: Path, start: int) -> None:
        """From now on each reset begins at `start` (bytes), where this .hex file is put."""
        code = read_hex(path)
        self._library.board_add_bootloader(self._board, code, len(code), start)

    def run(self, seconds: float) -> None:
        if self._library.board_run(self._board, round(seconds * 1e6)):
            raise UserError("the firmware crashed in the emulator")

    def reset(self) -> None:
        self._library.board_reset(self._board)

    def write(self, data: bytes) -> None:
        """Send bytes back to back at the UART's baud rate, whether or not it keeps up."""
        self._library.board_write(self._board, data, len(data))

    def read(self) -> bytes:
        buffer = ctypes.create_string_buffer(4096)
        return ctypes.string_at(buffer, self._library.board_read(self._board, buffer, len(buffer)))

    def set_analog(self, channel: int, counts: float) -> None:
        self._library.board_set_analog(self._board, channel, int(counts))

    def hold(self, pin: int, level: bool) -> None:
        """Drive one of the inputs D0 to D7 from outside, as a button does."""
        self._library.board_hold(self._board, pin, level)

    def hang(self, interrupts: bool = True) -> None:
        """Send the program into an endless loop, with its interrupts on or off."""
        self._library.board_hang(self._board, interrupts)

    def spare_ram(self) -> int:
        """Bytes between the variables and the deepest that the stack has been."""
        return self._library.board_spare_ram(self._board)

    def level(self, pin: int) -> bool | None:
        """An output's level; None while the pin is an input."""
        port, direction, bit = (PORTD, DDRD, pin) if pin < 8 else (PORTB, DDRB, pin - 8)
        return bool(self.register(port) >> bit & 1) if self.register(direction) >> bit & 1 else None

    def duty(self, pin: int) -> int:
        """0 to 255, on pin 5 or 6."""
        enable, compare = TIMER0_PWM[pin]
        is_modulated = self.register(TCCR0A) & enable
        return self.register(compare) if is_modulated else 255 * bool(self.level(pin))

    def register(self, address: int) -> int:
        return self._library.board_register(self._board, address)
