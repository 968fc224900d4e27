"""Builds firmware and the emulator with the system's compilers, once for each version of them."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_cache_path

from sim2real.core.errors import UserError
from sim2real.core.files import read_bytes, staged
from sim2real.core.shipped import FIRMWARE

PACKAGES = "make gcc gcc-avr arduino-core-avr arduino-mk avrdude libsimavr-dev libelf-dev"
INSTALL = f"on Debian or Ubuntu: apt install {PACKAGES}"
CHIP_FLASH, CHIP_RAM = 32768, 2048  # bytes
END = ":00000001FF"  # the last line of a .hex file


def has_firmware(rig: str) -> bool:
    return (FIRMWARE / rig / "variants").is_file()


def checked_variant(rig: str, variant: str | None) -> str:
    if not has_firmware(rig):
        raise UserError(f"sim2real comes with no firmware for the {rig}")
    variants = (FIRMWARE / rig / "variants").read_text("utf-8").split()
    if (variant := variant or variants[0]) not in variants:
        raise UserError(f"unknown variant {variant!r}; valid: {', '.join(variants)}")
    return variant


def build_firmware(
    rig: str, variant: str | None = None, added: Mapping[str, str] | None = None
) -> Path:
    """The ELF file, with the .hex file beside it. `added` has more source files, by their names."""
    goal = f"SKETCH_VARIANT={checked_variant(rig, variant).upper()}"
    return _built(rig, goal, "avr-gcc", added) / "build" / f"{rig}.elf"


def sizes_of(elf: Path) -> tuple[int, int]:
    """Bytes of flash, and of variables in RAM."""
    table = subprocess.run(["avr-size", elf], capture_output=True, check=True).stdout
    code, initialised, zeroed = map(int, table.splitlines()[1].split()[:3])
    return code + initialised, initialised + zeroed


def read_hex(path: Path) -> bytes:
    """What an Intel HEX file puts into the flash."""
    text = read_bytes(path, megabytes=1).decode("utf-8-sig", "replace")
    with tempfile.TemporaryDirectory() as name:
        given, code = Path(name, "given.hex"), Path(name, "code")
        given.write_text("\n".join(text.split()), "utf-8")
        command = ["avr-objcopy", "-I", "ihex", "-O", "binary", given.name, code.name]
        if run_tool(command, given.parent) is not None or not text.rstrip().upper().endswith(END):
            raise UserError(f"{path} is not a whole Intel HEX file")
        if code.stat().st_size > CHIP_FLASH:
            raise UserError(f"{path} holds more than the ATmega328P's {CHIP_FLASH:,} bytes")
        return code.read_bytes()


def build_emulator() -> Path:
    return _built("emulator", "emulator.so", "cc") / "emulator.so"


def _built(name: str, goal: str, compiler: str, added: Mapping[str, str] | None = None) -> Path:
    sources = [
        FIRMWARE / "arduino.mk",
        *sorted(p for p in (FIRMWARE / name).iterdir() if p.is_file()),
    ]
    files = {source.relative_to(FIRMWARE): source.read_bytes() for source in sources}
    files |= {Path(name, file): text.encode() for file, text in (added or {}).items()}
    digest = hashlib.sha256(b"".join([goal.encode(), *files.values()]))
    folder = user_cache_path("sim2real") / f"{name}-{digest.hexdigest()[:12]}"
    if not folder.exists():
        if not shutil.which(compiler):
            raise UserError(f"{compiler} is missing; {INSTALL}")
        with staged(folder) as scratch:
            (scratch / name).mkdir(parents=True)
            for path, content in files.items():
                (scratch / path).write_bytes(content)
            if (failure := run_tool(["make", goal], scratch / name)) is not None:
                raise UserError(f"make failed (for what it needs, {INSTALL}):\n{failure}")
    return folder / name


def run_tool(command: list[str], folder: Path) -> str | None:
    """Returns the end of its error output if it fails, and otherwise None."""
    if not shutil.which(command[0]):
        raise UserError(f"{command[0]} is missing; {INSTALL}")
    # An outer make's flags must not reach this one, and its errors are matched in English.
    environment = {**os.environ, "MAKEFLAGS": "", "LC_ALL": "C"}
    done = subprocess.run(
        command, cwd=folder, capture_output=True, errors="replace", env=environment
    )
    return done.stderr[-1500:] if done.returncode else None
