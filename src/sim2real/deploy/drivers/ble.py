"""A Bluetooth Low Energy UART module as a transport."""

import asyncio
import queue
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from bleak import BleakClient, BleakScanner
from bleak.backends.characteristic import BleakGATTCharacteristic
from bleak.exc import BleakError

from sim2real.deploy.drivers.byte_stream import POLL, Transport
from sim2real.deploy.drivers.driver import LinkError

UART_SERVICES = "0000ffe0-0000-1000-8000-00805f9b34fb", "6e400001-b5a3-f393-e0a9-e50e24dcca9e"
PACKET = 20  # bytes; bleak does not split
SCAN_TIME = 5.0  # s
WRITE_TIME = 1.0  # s; an acknowledged write has no time-out of its own
LINGER = 0.2  # s for an unacknowledged write to go on the air
T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """bleak needs one event loop for the life of the process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run_coroutine_threadsafe(work, _loop()).result()
    except (BleakError, OSError, EOFError) as error:
        raise LinkError(f"Bluetooth: {str(error) or 'timed out'}; is the adapter on?") from None


def scan() -> list[str]:
    devices = _wait_for(BleakScanner.discover(SCAN_TIME))
    return [f"ble://{device.address} ({device.name or 'no name'})" for device in devices]


class BleTransport(Transport):
    def __init__(self, name_or_address: str) -> None:
        self._received: queue.Queue[bytes] = queue.Queue()
        self._pending: list[tuple[bytes, bool, int]] = []  # data, whether a stop, route
        self._route, self._trying = 0, False
        self._fault: str | None = None
        _wait_for(self._connect(name_or_address))

    def read(self) -> bytes:
        if self._fault:
            raise LinkError(self._fault)
        try:
            return self._received.get(timeout=POLL)
        except queue.Empty:
            return b""

    def write(self, data: bytes, is_stop: bool = False) -> None:
        _loop().call_soon_threadsafe(self._offer, data, is_stop, self._route)

    def try_route(self, route: int) -> None:
        self._route, self._trying = route, self.routes > 1

    def keep_route(self, route: int) -> None:
        self._route, self._trying = route, False

    def close(self) -> None:
        with suppress(LinkError):
            _wait_for(self._disconnect())

    async def _connect(self, wanted: str) -> None:
        seen = set()

        def matches(device: Any, advertisement: Any) -> bool:
            seen.add(device.name or device.address)
            names = device.address, device.name, advertisement.local_name
            return wanted.lower() in [name.lower() for name in names if name]

        if not (device := await BleakScanner.find_device_by_filter(matches, SCAN_TIME)):
            raise LinkError(
                f"no Bluetooth device {wanted!r}: switch it on and disconnect any phone from it. "
                f"In reach: {', '.join(sorted(seen)) or 'none'}"
            )
        self._client = BleakClient(device, self._on_disconnect, timeout=10)
        await self._client.connect()
        try:
            incoming, self._outgoing = self._uart(wanted)
            self.routes = len(self._outgoing)
            await self._client.start_notify(
                incoming, lambda _, data: self._received.put(bytes(data))
            )
        except BaseException:
            await self._client.disconnect()
            raise
        self._wake, self._idle = asyncio.Event(), asyncio.Event()
        self._writer = asyncio.create_task(self._write_forever())

    def _uart(self, name: str) -> tuple[BleakGATTCharacteristic, list[BleakGATTCharacteristic]]:
        """The characteristic that notifies, and those that take writes, in the order to try them.

        Properties do not tell which feeds the UART: Elegoo's BT16 takes data on FFE2, where a
        JDY module takes its configuration. FFE1 comes first, so that the JDY's is left alone.
        """
        for service in self._client.services:
            ordered = sorted(service.characteristics, key=lambda each: each.uuid)
            notifying = [each for each in ordered if "notify" in each.properties]
            writable = [
                each for each in ordered if {"write", "write-without-response"} & {*each.properties}
            ]
            if service.uuid in UART_SERVICES and notifying and writable:
                return notifying[0], writable
        raise LinkError(f"{name} has no UART service (FFE0 or Nordic)")

    def _on_disconnect(self, _: BleakClient) -> None:
        self._fault = "the Bluetooth device disconnected"

    def _offer(self, data: bytes, is_stop: bool, route: int) -> None:
        stops = [] if is_stop else [write for write in self._pending if write[1]]
        self._pending = [*stops, (data, is_stop, route)]
        self._idle.clear()
        self._wake.set()

    async def _write_forever(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            while self._pending:
                data, _, route = self._pending.pop(0)
                try:
                    await self._write(self._outgoing[route], data)
                except (BleakError, OSError, EOFError) as error:
                    if route == self._route and not self._trying:
                        cause = str(error) or "no acknowledgement"
                        self._fault = self._fault or f"a Bluetooth write failed: {cause}"
            self._idle.set()

    async def _write(self, characteristic: BleakGATTCharacteristic, data: bytes) -> None:
        # Waiting for an acknowledgement takes two or three control steps.
        acknowledged = "write-without-response" not in characteristic.properties
        for start in range(0, len(data), PACKET):
            packet = data[start : start + PACKET]
            write = self._client.write_gatt_char(characteristic, packet, response=acknowledged)
            await asyncio.wait_for(write, WRITE_TIME)

    async def _disconnect(self) -> None:
        if not self._fault:  # let the last stop go out
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), WRITE_TIME)
            await asyncio.sleep(LINGER)
        self._writer.cancel()
        await asyncio.wait_for(self._client.disconnect(), 2)
