"""Watches a student that runs on the car's board."""

import math
import time
from collections import deque
from contextlib import suppress

from sim2real import Connection, LinkError, Sample, StudentDriver, Transport, open_transport
from sim2real.rigs.car.deploy import driver
from sim2real.rigs.car.deploy.protocol import WATCH_FRAME, FrameFinder, Telemetry, drive_frame
from sim2real.rigs.car.deploy.relay import Heartbeat
from sim2real.rigs.car.hardware import RATE

ASKING_PERIOD = 0.4  # s; the board reports for 1 s after each
STOP_PERIOD = 0.1  # s; more stops than that would choke the serial line and the Wi-Fi relay
STOP_FRAME = drive_frame(0, 0, 0)
SUM_WRAPS = 1024  # of a side's two commands in a frame


class CarStudentDriver(StudentDriver):
    how_to_start = "press the car's mode button"
    rate = RATE

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._port, self._wiring = connection.port, set(connection.wiring)
        self._transport: Transport | None = None
        self._frames: deque[list[int]] = deque()
        self._last: Telemetry | None = None
        self._seconds, self._stop_at, self._is_stopping = 0.0, -math.inf, False

    def connect(self) -> None:
        self._transport = transport = open_transport(self._port, driver.BAUD)
        self._finder, self._heartbeat, self.student = FrameFinder(), Heartbeat(self._port), ""
        self._is_stopping = False
        self._ask_at = began = time.perf_counter() + driver.BOOT_SILENCE * transport.resets_board
        while (waited := time.perf_counter() - began) < driver.HANDSHAKE:
            route = int(max(waited, 0) / driver.ROUTE_TIME) % transport.routes
            transport.try_route(route)
            self._receive(transport)
            if self.student:
                self._frames.clear()  # they may be from before the link was lost
                return transport.keep_route(route)
        raise LinkError(
            f"no student answers on {self._port}: check the Upload/Cam switch, and flash one with "
            "`sim2real firmware car --policy shipped --flash PORT`"
        )

    def read(self) -> Sample:
        assert self._transport
        deadline = time.perf_counter() + driver.SILENCE_LIMIT
        while not self._frames:
            if time.perf_counter() > deadline:
                raise LinkError(f"no telemetry for {driver.SILENCE_LIMIT:g} s")
            self._receive(self._transport)
        self._is_stopping = False
        *fields, left, right = self._frames.popleft()
        frame = Telemetry(*fields)  # its `sequence` field holds the student's state
        last, self._last = self._last or frame, frame
        self._seconds += driver.seconds_between(last, frame)
        raw = driver.reading_of(last, frame, self._wiring)
        raw |= {"board_time": self._seconds, "command_age": math.nan}
        self.state = frame.sequence
        self.command = {
            "left": math.remainder(left, SUM_WRAPS) / 2,
            "right": math.remainder(right, SUM_WRAPS) / 2,
        }
        return raw

    def stop(self, command: Sample, reading: Sample) -> None:
        """Repeated until the next reading: the car may still receive while its replies are lost."""
        self._is_stopping = True

    def close(self) -> None:
        if self._transport:
            with suppress(LinkError):
                self._transport.write(STOP_FRAME, is_stop=True)
            self._transport.close()
            self._transport = None

    def _receive(self, transport: Transport) -> None:
        self._heartbeat.send_if_due(transport)
        if self._is_stopping and time.perf_counter() > self._stop_at:
            self._stop_at = time.perf_counter() + STOP_PERIOD
            transport.write(STOP_FRAME, is_stop=True)
            self._ask_at = (
                -math.inf
            )  # to the board that is a computer taking over, which ends reports
        if time.perf_counter() > self._ask_at:
            self._ask_at = time.perf_counter() + ASKING_PERIOD
            transport.write(WATCH_FRAME)
        for letter, fields in self._finder.feed(transport.read()):
            if letter == b"I":
                self.student = f"{fields[0]:08X}"
            elif letter == b"S":
                self._frames.append(fields)
