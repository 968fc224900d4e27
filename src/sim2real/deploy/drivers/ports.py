"""Which port a rig is on, and what `setup` or `doctor` saved about it in the user's config."""

import stat
import sys
from pathlib import Path

from platformdirs import user_config_path
from serial.tools import list_ports

from sim2real.core.errors import UserError
from sim2real.core.files import Strict, read_yaml, validated, write_atomically, yaml_text
from sim2real.deploy.drivers.serial_advice import no_ports_advice


class SavedPort(Strict):
    port: str
    wiring: list[str] = []
    variant: str | None = None  # of the firmware that was last flashed
    calibration: str | None = None  # the file that was last given for its servos


def saved_path(rig: str) -> Path:
    return user_config_path("sim2real") / f"{rig}.yaml"


def save(rig: str, port: str, wiring: list[str]) -> None:
    _change(rig, port=port, wiring=wiring)


def save_variant(rig: str, variant: str) -> None:
    _change(rig, variant=variant)


def save_calibration(rig: str, path: Path) -> None:
    _change(rig, calibration=str(path.resolve()))


def _change(rig: str, **changes: object) -> None:
    write_atomically(saved_path(rig), yaml_text(load(rig).model_dump(exclude_none=True) | changes))


def load(rig: str) -> SavedPort:
    path = saved_path(rig)
    return validated(SavedPort, read_yaml(path), path) if path.exists() else SavedPort(port="")


def usb_devices() -> dict[str, str]:
    """Each serial device's description, by its port."""
    return {port.device: port.description for port in list_ports.comports() if port.vid}


def serial_candidates() -> list[str]:
    return [f"{device} ({description})" for device, description in usb_devices().items()]


def mark_emulated(device: Path) -> None:
    """By the sticky bit, which no device uses, shows without opening it, and ends with it."""
    device.chmod(device.stat().st_mode | stat.S_ISVTX)


def is_emulated(port: str) -> bool:
    if sys.platform == "win32":  # which has no emulator, and opens a port to look at it
        return False
    return Path(port).is_char_device() and bool(Path(port).stat().st_mode & stat.S_ISVTX)


def split_wiring(wiring: str) -> list[str]:
    words = [word.strip() for word in wiring.split(",")]
    return [word for word in words if word not in ("none", "")]


def resolve(rig: str, port: str | None, wiring: str | None) -> tuple[str, list[str]]:
    """The port and wiring that were given, or else the saved ones. `none` clears the wiring."""
    saved = load(rig)
    if not (port := port or saved.port):
        devices = ", ".join(serial_candidates()) or f"none. {no_ports_advice()}"
        raise UserError(
            f"no port: give port:=…, or save one with `sim2real setup {rig} --out DIR` or "
            f"`sim2real doctor {rig} port:=…`. USB devices here: {devices}. `sim2real ports` also "
            "scans for Bluetooth, and port:=sim needs no hardware"
        )
    if wiring is None:
        return port, saved.wiring
    return port, split_wiring(wiring)
