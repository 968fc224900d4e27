"""Sends and receives packets through ROBOTIS's SDK, which frames them and checks their sums.

Feetech's packets are Dynamixel's Protocol 1.0, with a Sync Read added, so one SDK serves both.
"""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dynamixel_sdk import robotis_def as sdk
from dynamixel_sdk.protocol1_packet_handler import Protocol1PacketHandler
from dynamixel_sdk.protocol2_packet_handler import ERRBIT_ALERT, Protocol2PacketHandler

from sim2real.deploy.drivers.transports import SerialTransport

POLL = 0.002  # s


class Reply(NamedTuple):
    id: int
    error: int
    data: bytes


class SdkPort(SerialTransport):
    """A serial port with the methods that the SDK calls. Its own port waits in a busy loop.

    Attributes:
        sent, heard: The bytes since `discard_input`.
    """

    is_using = False

    def __init__(self, port: str, baud: int) -> None:
        super().__init__(port, baud)
        self._serial.timeout = POLL
        if sys.platform == "linux":
            with suppress(ValueError):  # only FTDI's adapters have it. They wait 16 ms otherwise.
                self._serial.set_low_latency_mode(True)
        self.discard_input()
        self.listen_for(0)

    def _advice(self, error: Exception) -> str:
        if "exclusively lock" in str(error):
            return "another program has it open, most likely a run of sim2real: end that first"
        return super()._advice(error)

    def discard_input(self) -> None:
        super().discard_input()
        self.sent, self.heard, self._taken = b"", b"", 0

    def listen_for(self, seconds: float) -> None:
        self._deadline, self._is_over = time.perf_counter() + seconds, False

    def writePort(self, packet: list[int]) -> int:
        self.is_using = False  # the SDK would leave it set after an error
        self.write(bytes(packet))
        self.sent += bytes(packet)
        return len(packet)

    def readPort(self, length: int) -> bytes:
        if len(self.heard) < self._taken + length and not self._is_over:
            self._is_over = time.perf_counter() > self._deadline  # first, so one more read follows
            self.heard += self.read()
        data = self.heard[self._taken : self._taken + max(length, 0)]
        self._taken += len(data)
        return data

    def isPacketTimeout(self) -> bool:
        return self._is_over and self._taken == len(self.heard)

    def clearPort(self) -> None:
        """The SDK calls this before each packet, but a scan must keep the replies so far."""

    def setPacketTimeout(self, length: int) -> None:
        """`listen_for` sets it."""


class Packets(ABC):
    """Writes are all broadcast, so that none is answered, whatever a servo's status return level.

    Attributes:
        overhead: The bytes of a reply besides its data.
    """

    overhead: int

    def __init__(self, port: SdkPort) -> None:
        self.port = port

    def replies(self, seconds: float) -> Iterator[Reply]:
        """Those that arrive whole within this time. An echo of a sync instruction is skipped."""
        self.port.listen_for(seconds)
        while not self.port.isPacketTimeout():
            if reply := self._receive():
                yield reply

    @abstractmethod
    def greet(self, servo: int) -> None:
        """Ask one servo for a reply that has three bytes of data."""

    @abstractmethod
    def sync_read(self, ids: Sequence[int], address: int, size: int) -> None: ...

    @abstractmethod
    def sync_write(self, address: int, size: int, ids_and_data: bytes) -> None: ...

    @abstractmethod
    def _receive(self) -> Reply | None: ...


class FeetechPackets(Packets):
    overhead, _handler = 6, Protocol1PacketHandler()

    def greet(self, servo: int) -> None:
        """A read, since an adapter's echo of a ping looks just like a servo's reply to it."""
        self._handler.readTx(self.port, servo, 3, 3)

    def sync_read(self, ids: Sequence[int], address: int, size: int) -> None:
        body = [sdk.INST_SYNC_READ, address, size, *ids]
        self._handler.txPacket(self.port, [0, 0, sdk.BROADCAST_ID, len(body) + 1, *body, 0])

    def sync_write(self, address: int, size: int, ids_and_data: bytes) -> None:
        self._handler.syncWriteTxOnly(self.port, address, size, ids_and_data, len(ids_and_data))

    def _receive(self) -> Reply | None:
        packet, result = self._handler.rxPacket(self.port)
        if result != sdk.COMM_SUCCESS:
            return None
        _, _, servo, length, error, *data = packet
        return Reply(servo, error, bytes(data[: length - 2]))


class DynamixelPackets(Packets):
    overhead, _handler = 11, Protocol2PacketHandler()

    def greet(self, servo: int) -> None:
        """A ping, which even a servo that is set to answer nothing else answers."""
        self._handler.txPacket(self.port, [0, 0, 0, 0, servo, 3, 0, sdk.INST_PING, 0, 0])

    def sync_read(self, ids: Sequence[int], address: int, size: int) -> None:
        self._handler.syncReadTx(self.port, address, size, ids, len(ids), False)

    def sync_write(self, address: int, size: int, ids_and_data: bytes) -> None:
        self._handler.syncWriteTxOnly(self.port, address, size, ids_and_data, len(ids_and_data))

    def _receive(self) -> Reply | None:
        packet, result = self._handler.rxPacket(self.port, False)
        if result != sdk.COMM_SUCCESS:
            return None
        _, _, _, _, servo, length, _, _, error, *data = packet
        return Reply(servo, error & ERRBIT_ALERT, bytes(data[: length - 4]))
