"""What to do about a serial port that fails, from the error text of pyserial or avrdude."""

import sys

BRLTTY = (
    "Ubuntu's braille service takes boards with a CH340 chip: unless you need braille, run "
    "`sudo apt remove brltty` and plug the board in again"
)
MODEM_MANAGER = (
    "ModemManager probes a board that was just plugged in: wait half a minute, or run "
    "`sudo systemctl disable --now ModemManager`"
)


def serial_advice(failure: str) -> str | None:
    """Matches text, as neither avrdude nor pyserial on Windows gives an error number."""

    def says(*phrases: str) -> bool:
        return any(phrase in failure for phrase in phrases)

    if says("No such file", "FileNotFoundError", "cannot find the file"):
        return "no such device: plug it in, and see `sim2real ports`" + _on_linux(
            f"If it does not exist even then: {BRLTTY}"
        )
    if says("Permission denied"):
        return "no permission to open it" + _on_linux(
            "Run `sudo usermod -aG dialout $USER` and log in again"
        )
    # Windows denies access to a port that is in use.
    if says("esource busy", "exclusively lock", "PermissionError", "Access is denied"):
        return "another program has it open: close that, or the Arduino serial monitor" + _on_linux(
            MODEM_MANAGER
        )
    if says("Inappropriate ioctl"):
        return "it is not a serial port: see `sim2real ports`"
    if says("Input/output error", "No such device", "not configured", "returned no data"):
        return "the device went away, or another program reads it: check the cable" + _on_linux(
            f"{BRLTTY}. {MODEM_MANAGER}"
        )
    return None


def no_ports_advice() -> str:
    return "Use a USB cable that carries data" + _on_linux(BRLTTY)


def _on_linux(advice: str) -> str:
    return f". {advice}" if sys.platform == "linux" else ""
