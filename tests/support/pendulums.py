"""The boards that a pendulum may have, and the real driver joined to one in simulated time."""

import struct
import time

import numpy as np

from sim2real import Connection, Scenario
from sim2real.core.signals import gather
from sim2real.deploy.drivers import board_clock, requests, ticker
from sim2real.deploy.drivers.hardware import hardware_of, make_driver
from sim2real.deploy.drivers.transports import POLL, Transport
from sim2real.rigs.pendulum import driver as driver_module
from support.ptys import FakeBoard

STOP = {"acceleration": 0.0, "target": 0.0, "mode": 0}


class Upstream:
    """An arm whose pendulum hangs still, behind one generation of upstream's LowLevelServer.

    `first` has five requests, a 12-byte state, and takes 03 for a position. `older` adds speeds
    and 06. The `fork` answers 08 with a hash. These three negate the state, and `newer` does not.
    An acceleration is held until the next, and the arm is braked only when one arrives.
    """

    slice = 0.002  # s

    def __init__(self, dialect="newer", clock=0):
        self.dialect, self.state, self.time = dialect, np.zeros(4), 0.0
        self.engaged, self.requests, self._acceleration = False, [], 0.0
        self._booted, self._input, self._output = -clock / 1e6, b"", b""

    def reboot(self):
        self._booted, self.engaged = self.time, False

    def write(self, data):
        self._input += data
        while self._input:
            code = self._input[0]
            length = 5 if code == 3 or (code == 7 and self.dialect == "newer") else 1
            if len(self._input) < length:
                return
            self.requests.append(self._input[:length])
            self._input = self._input[length:]
            self._output += self._answer(*self.requests[-1])

    def advance(self, seconds):
        self.time += seconds
        if self.engaged:
            self.state[2] = np.clip(self.state[2] + self._acceleration * seconds, -5, 5)
            self.state[0] += self.state[2] * seconds
        output, self._output = self._output, b""
        return output

    def _answer(self, code, *payload):
        newer, first = self.dialect == "newer", self.dialect == "first"
        if code == 2:
            clock = round((self.time - self._booted) * 1e6) % 2**32
            reply = struct.pack("<I4f", clock, *(self.state if newer else -self.state))
            return reply[:12] if first else reply
        if code == 3 and self.engaged:
            [self._acceleration] = struct.unpack("<f", bytes(payload))
            if abs(self.state[0]) >= np.radians(125):
                self._acceleration = -150 * np.sign(self.state[0])
        if code in (4, 5):
            self.engaged, self._acceleration = code == 4, 0.0
            self.state[2] *= self.engaged
        if code == 1 or (code == 6 and not first) or (code == 8 and newer):
            self.state[{1: [], 6: 1, 8: 0}[code]] = 0
            return bytes([code])
        return b"\x08\x01\x00\x00" if code == 8 and self.dialect == "fork" else b""


class FakeUpstream(Upstream, FakeBoard):
    """The same on a pseudo-terminal, against the wall clock."""

    def __init__(self, dialect="newer", clock=0):
        FakeBoard.__init__(self)
        Upstream.__init__(self, dialect, clock)
        self._began = time.perf_counter()

    def serve(self, data):
        self.advance(time.perf_counter() - self._began - self.time)
        self.write(data)
        if output := self.advance(0):
            self.say(output)


def emulated(pendulum, variant=None, **truth):
    """Our firmware on a simulated pendulum."""
    params = pendulum.params().fixing(**truth)
    return hardware_of(pendulum).bench(
        pendulum, params, Scenario(randomise=False, threads=1), variant
    )


class Cable(Transport):
    """Joins the driver to a bench or an `Upstream`, and stands in for the driver's `time`.

    `to_board` and `to_host` may damage what passes, and `lag` holds replies back (s).
    """

    def __init__(self, board, monkeypatch):
        self.board, self.lag = board, 0.0
        self.to_board = self.to_host = bytes
        self._replies = []  # when each arrives, and its bytes
        for module in board_clock, requests, ticker:
            monkeypatch.setattr(module, "time", self)
        monkeypatch.setattr(requests, "BOOT_SILENCE", 0.02)
        monkeypatch.setattr(driver_module, "STILL_TIME", 0.1)
        monkeypatch.setattr(requests.Requests, "tell_if_killed", lambda *_: None)  # no real port
        monkeypatch.setattr(requests, "open_transport", lambda *_: self)

    def perf_counter(self):
        return self.board.time

    def sleep(self, seconds):
        for _ in range(round(seconds / self.board.slice)):
            if reply := self.board.advance(self.board.slice):
                self._replies.append((self.board.time + self.lag, self.to_host(reply)))

    def read(self):
        deadline = self.board.time + POLL
        while not (data := self._arrived()) and self.board.time < deadline:
            self.sleep(self.board.slice)
        return data

    def write(self, data, is_stop=False):
        self.board.write(self.to_board(data))

    def discard_input(self):
        self._arrived()

    def close(self):
        self.sleep(0.004)

    def _arrived(self):
        data = b""
        while self._replies and self._replies[0][0] <= self.board.time:
            data += self._replies.pop(0)[1]
        return data


def connected(pendulum, *settings, wiring=()):
    """The driver, on the `Cable` that was made last."""
    chosen = pendulum.settings(pendulum.params(None, settings))
    driver = make_driver(Connection(pendulum, chosen, "cable", wiring))
    driver.connect()
    return driver


def arm(driver):
    assert any(driver.prepare(driver.read()) for _ in range(200))
    return driver


def accelerating(acceleration):
    return {"acceleration": acceleration, "target": 0.0, "mode": 1}


def positioning(target):
    return {"acceleration": 0.0, "target": target, "mode": 2}


def hold(driver, command, ticks):
    """Answer each reading with `command`, and return the readings as signals."""
    readings = []
    for _ in range(ticks):
        readings.append(driver.read())
        driver.send(command, readings[-1])
    return gather(readings)
