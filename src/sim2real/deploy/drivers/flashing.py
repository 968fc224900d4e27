"""Writes firmware to an Arduino through its bootloader."""

import os
from pathlib import Path

from sim2real.core.errors import UserError
from sim2real.deploy.avr.toolchain import run_tool
from sim2real.deploy.drivers.serial_advice import serial_advice

BOOTLOADER_BAUDS = 115200, 57600  # boards come with one of two bootloaders
NO_BOOTLOADER = (
    "the bootloader does not answer. If the board has an Upload/Cam switch, set it to Upload; "
    "unplug any module on pins 0 and 1, and close other programs that use the port. If its L LED "
    "stays lit or flickers, cut all its power for a moment"
)


def flash(image: Path, port: str) -> None:
    """Write the .hex file `image` to the board on the USB serial port `port`."""
    if "://" in port:
        raise UserError(f"a board is flashed over USB, not {port}: see `sim2real ports`")
    device = port if os.name == "nt" else str(Path(port).absolute())  # avrdude runs elsewhere
    command = ["avrdude", "-p", "atmega328p", "-c", "arduino", "-P", device, "-D"]
    command += ["-U", f"flash:w:{image.name}:i"]
    for baud in BOOTLOADER_BAUDS:
        if (failure := run_tool([*command, "-b", str(baud)], image.parent)) is None:
            return
        if "not in sync" not in failure and "not responding" not in failure:
            cure = serial_advice(failure) or f"avrdude failed:\n{failure}"
            raise UserError(f"{port}: {cure}")
    raise UserError(f"{port}: {NO_BOOTLOADER}")
