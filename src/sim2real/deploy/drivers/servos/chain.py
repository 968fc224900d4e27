"""The servos on one adapter: reads and writes their registers over a link that loses packets."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum

from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.servos.families import FEETECH, STATE, Family, Registers
from sim2real.deploy.drivers.servos.packets import DynamixelPackets, FeetechPackets, SdkPort

ALL_IDS = range(253)
# In s.
LATENCY = 0.02  # that a reply is waited for, besides its time on the wire. USB may take 16 ms.
MOST_LATENCY = 0.1  # to which that grows while nothing answers
RETURN_DELAY = 0.0005  # before each reply, as servos leave the factory
LINGER = 0.004  # after a reply, for a second one with the same id
OVERDUE = 0.5  # for which a reply that has not come may still come
TRIES = 8
PADDINGS = (0, 4, 8)  # bytes

Answer = Enum("Answer", ["CLEAR", "GARBLED", "SILENT"])


class Chain:
    """One thread at a time may use it, since the wire carries one packet at a time.

    Args:
        family: The kind of servo.
        port: A serial device.
        baud: Its speed, in bits per second.
    """

    def __init__(self, family: Family, port: str, baud: int) -> None:
        self.family, self.port, self.baud = family, port, baud
        self._port = SdkPort(port, baud)
        self._packets = (FeetechPackets if family is FEETECH else DynamixelPackets)(self._port)
        self._latency = LATENCY
        self._overdue: dict[int, float] = {}  # until when, by the size of the replies

    def close(self) -> None:
        self._port.close()

    def seconds_to_read(self, count: int, names: Sequence[str]) -> float:
        """For how long the replies of `count` servos fill the wire."""
        return count * self._seconds_for(len(self._span(names)))

    def read(self, ids: Sequence[int], names: Sequence[str]) -> dict[int, Registers]:
        """Ask once for these registers and those between them. Servos may be missing.

        Each servo's `error` is that of its reply.
        """
        span = self._ask(ids, names)
        found = {}
        asking, answering = self._seconds_for(len(ids)), self._seconds_for(len(span)) + RETURN_DELAY
        for reply in self._packets.replies(asking + len(ids) * answering + self._latency):
            if reply.id in ids and len(reply.data) == len(span):
                found[reply.id] = self._decoded(span, reply.data) | {"error": reply.error}
                if reply.id == ids[-1]:  # they answer in order
                    break
        if len(found) < len(ids):
            self._overdue[len(span)] = time.perf_counter() + OVERDUE
        self._latency = LATENCY if found else min(2 * self._latency, MOST_LATENCY)
        return found

    def read_all(self, ids: Sequence[int], names: Sequence[str]) -> dict[int, Registers]:
        """As `read`, but each servo that is missing is asked again until it answers."""
        found = self.read(ids, names)
        for servo in ids:
            for _ in range(TRIES):
                if servo not in found:
                    found |= self.read([servo], names)
            if servo not in found:
                raise LinkError(f"the servo with id {servo} does not answer: check its cables")
        return found

    def write(self, name: str, values: Mapping[int, int]) -> None:
        """Send each servo, by its id, its value of one register. Nothing confirms it."""
        register = self.family.registers[name]
        data = b"".join(bytes([servo]) + register.encode(each) for servo, each in values.items())
        if data:
            self._packets.sync_write(register.address, register.size, data)

    def write_confirmed(self, name: str, values: Mapping[int, int], slack: int = 0) -> None:
        """Write until each servo reads back its value, to within `slack`."""
        for _ in range(TRIES):
            if not values:
                return
            self.write(name, values)
            found = self.read_all(list(values), [name])
            values = {n: each for n, each in values.items() if abs(found[n][name] - each) > slack}
        if values:
            raise LinkError(
                f"the servo with id {min(values)} does not take a new value for `{name}`: support "
                "the robot, and switch its power off and on"
            )

    def scan(self, ids: Collection[int]) -> set[int]:
        """Those that answer. All are asked before any is waited for, as most ids are unused."""
        self._port.discard_input()
        for servo in ids:
            self._packets.greet(servo)
            time.sleep(2 * (self._seconds_for(3) + RETURN_DELAY))
        replies = self._packets.replies(MOST_LATENCY / 2)
        return {reply.id for reply in replies if len(reply.data) == 3 and reply.id in ids}

    @property
    def bytes_heard(self) -> int:
        """Since the last request or scan began, without an adapter's echo."""
        sent, heard = self._port.sent, self._port.heard
        echoes = len(heard) >= len(sent) and heard.startswith(sent[: self._packets.overhead])
        return len(heard) - len(sent) * echoes

    def call(self, servo: int) -> Answer:
        """How one id answers. Two servos that share it talk at once, or one after the other."""
        garbled = 0
        for _ in range(TRIES):
            span = self._ask([servo], STATE)  # which differs between any two servos
            replies = self._packets.replies(self._seconds_for(len(span)) + MOST_LATENCY / 2)
            is_whole = any((each.id, len(each.data)) == (servo, len(span)) for each in replies)
            list(self._packets.replies(LINGER))
            packets = self.bytes_heard / (len(span) + self._packets.overhead)
            if is_whole and packets < 1.5:
                return Answer.CLEAR
            garbled += packets > 0.5
            self._overdue[len(span)] = time.perf_counter() + OVERDUE
        return Answer.GARBLED if garbled > TRIES / 2 else Answer.SILENT

    def _ask(self, ids: Sequence[int], names: Sequence[str]) -> range:
        """Send a Sync Read, and return the addresses that it asks for.

        A reply does not say which request it answers. So while replies are overdue, requests ask
        for a few more bytes, and a late reply is known by its size.
        """
        needed, now = self._span(names), time.perf_counter()
        spans = [range(max(needed.start - padding, 0), needed.stop) for padding in PADDINGS]
        span = min(spans, key=lambda each: max(self._overdue.get(len(each), 0), now))
        self._port.discard_input()
        self._packets.sync_read(ids, span.start, len(span))
        return span

    def _span(self, names: Iterable[str]) -> range:
        registers = [self.family.registers[name] for name in names]
        return range(min(each.address for each in registers), max(each.end for each in registers))

    def _decoded(self, span: range, data: bytes) -> Registers:
        return {
            name: each.decode(data[each.address - span.start : each.end - span.start])
            for name, each in self.family.registers.items()
            if span.start <= each.address and each.end <= span.stop
        }

    def _seconds_for(self, size: int) -> float:
        """Of a packet with `size` bytes of data. A byte has a start bit and a stop bit."""
        return (size + self._packets.overhead) * 10 / self.baud
