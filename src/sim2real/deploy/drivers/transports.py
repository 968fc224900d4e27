"""Byte streams to a rig, chosen by the form of its port."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import serial

from sim2real.core.errors import UserError
from sim2real.deploy.drivers.byte_stream import POLL, Transport
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.serial_advice import serial_advice

if sys.platform == "win32":
    FAILURES: tuple[type[Exception], ...] = (OSError,)  # as pyserial's own errors are
else:
    import termios

    FAILURES: tuple[type[Exception], ...] = (OSError, termios.error)

MAX_READ = 4096  # bytes


def open_transport(port: str, baud: int) -> Transport:
    """Open a byte stream to a rig, or raise `LinkError` with advice.

    Args:
        port: A serial device, `ble://NAME` or `socket://HOST:PORT`.
        baud: The serial line's speed, in bits per second.
    """
    if port.startswith("ble://"):
        try:
            from sim2real.deploy.drivers.ble import BleTransport
        except ModuleNotFoundError:
            raise UserError("Bluetooth needs bleak: install sim2real's `ble` extra") from None
        return BleTransport(port.removeprefix("ble://"))
    if port.startswith("socket://"):
        return SocketTransport(port, baud)
    if "://" in port:
        raise UserError(f"{port} is not a device path, ble://NAME, socket://HOST:PORT or sim")
    return SerialTransport(port, baud)


class SerialTransport(Transport):
    resets_board = True

    def __init__(self, port: str, baud: int) -> None:
        self._port = port
        with self._explaining_errors():
            self._serial = serial.serial_for_url(
                port, baud, timeout=POLL, write_timeout=0.5, exclusive=True
            )

    def read(self) -> bytes:
        with self._explaining_errors():
            data = self._serial.read(1)
            while len(data) < MAX_READ and (waiting := self._serial.in_waiting):
                data += self._serial.read(waiting)
            return data

    def write(self, data: bytes, is_stop: bool = False) -> None:
        with self._explaining_errors():
            self._serial.write(data)

    def discard_input(self) -> None:
        with self._explaining_errors():
            self._serial.reset_input_buffer()

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise LinkError(f"{self._port}: {self._advice(error)}") from None

    def _advice(self, error: Exception) -> str:
        return serial_advice(str(error)) or str(error)


class SocketTransport(SerialTransport):
    """A serial line at the far end of a TCP connection."""

    resets_board = False

    def __init__(self, port: str, baud: int) -> None:
        try:
            complete = urlsplit(port).hostname and urlsplit(port).port
        except ValueError:
            complete = None
        if not complete:
            raise UserError(f"{port} must have the form socket://HOST:PORT")
        self._connected = False
        super().__init__(port, baud)
        self._connected = True
        # pyserial leaves Nagle's algorithm on, which would hold a stop behind an earlier frame.
        with socket.fromfd(self._serial.fileno(), socket.AF_INET, socket.SOCK_STREAM) as same:
            same.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def _advice(self, error: Exception) -> str:
        cause = error.__context__ or error
        if self._connected:
            return f"the connection was lost ({cause}): check the rig's battery, and move closer"
        return (
            f"no connection ({cause}): switch the rig on, join its own Wi-Fi network, "
            "turn off any VPN, and check the address"
        )
