"""Scripted boards on pseudo-terminals, written from the protocols' documents."""

import os
import re
import select
import struct
import threading
import time
import tty

from sim2real.rigs.car.deploy.protocol import crc8


class FakeBoard(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port, self.silent, self._ending = os.ttyname(self._slave), False, False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ending = True
        self.join()
        os.close(self._master)
        os.close(self._slave)

    def run(self):
        while not self._ending:
            ready = select.select([self._master], [], [], 0.002)[0]
            self.serve(os.read(self._master, 4096) if ready else b"")

    def say(self, data):
        if not self.silent and select.select([], [self._master], [], 0)[1]:
            os.write(self._master, data)


def telemetry(sequence=0, milliseconds=0, ir=(40, 850, 40), range_mm=0, battery=190, flags=0):
    body = b"T%02X%04X%03X%03X%03X" % (sequence, milliseconds % 65536, *ir)
    body += b"%03X%03X%X" % (range_mm, battery, flags)
    return b"{%s%02X}" % (body, crc8(body))


def gyro_telemetry(sequence, milliseconds, ir=(40, 850, 40), range_mm=0, battery=190, flags=0):
    """From a board on which no gyro answers."""
    fields = sequence, milliseconds % 65536, *ir, range_mm, battery, flags, 0xFFF
    widths = 8, 16, 10, 10, 10, 12, 8, 2, 12
    bits = "".join(f"{field:0{width}b}" for field, width in zip(fields, widths, strict=True))
    body = b"G%022X" % int(bits, 2)
    return b"{%s%02X}" % (body, crc8(body))


class FakeCar(FakeBoard):
    """`letters` are those of the drive frames that its firmware knows."""

    def __init__(self, deaf_for=0.0, letters=b"DA"):
        super().__init__()
        self.sensors, self.pwm, self.drives = {}, (0, 0), []
        self._sequence, self._booted = 0, time.perf_counter()
        self._hears_from, self._due = self._booted + deaf_for, self._booted
        self._drive, self._telemetry = rb"\{([%s])(..)1(....)(....)....\}" % letters, telemetry

    def serve(self, data):
        now = time.perf_counter()
        for letter, sequence, *sides in re.findall(self._drive, data):
            if now > self._hears_from:
                self._sequence = int(sequence, 16)
                self._telemetry = gyro_telemetry if letter == b"A" else telemetry
                self.pwm = struct.unpack(">hh", bytes.fromhex(b"".join(sides).decode()))
                self.drives.append(self.pwm)
        if now > self._due:
            self._due = max(self._due + 0.04, now)
            milliseconds = round(1000 * (now - self._booted))
            self.say(self._telemetry(self._sequence, milliseconds, **self.sensors))


class EmulatedBoard(FakeBoard):
    """A compiled firmware against the wall clock. `to_board` may damage what the host writes."""

    def __init__(self, board):
        super().__init__()
        self.board, self.to_board, self._ran_at = board, bytes, time.perf_counter()

    def serve(self, data):
        self.board.write(self.to_board(data))
        before, self._ran_at = self._ran_at, time.perf_counter()
        self.board.run(min(max(self._ran_at - before, 0.001), 0.01))  # slowly, on a busy computer
        if output := self.board.read():
            self.say(output)


class FakeBootloader(FakeBoard):
    """Optiboot's part of STK500 version 1, on an ATmega328P."""

    ARGUMENTS = {0x41: 1, 0x42: 20, 0x45: 5, 0x55: 2, 0x56: 4, 0x64: 3, 0x74: 3}  # bytes
    LOAD_ADDRESS, WRITE_PAGE, READ_PAGE = 0x55, 0x64, 0x74
    ANSWERS = {0x41: b"\x03", 0x56: b"\x00", 0x75: b"\x1e\x95\x0f"}  # the last is the signature

    def __init__(self):
        super().__init__()
        self.flash, self._address, self._input = bytearray(b"\xff" * 32768), 0, b""

    def serve(self, data):
        self._input = request = self._input + data
        if not request:
            return
        code, size = request[0], int.from_bytes(request[1:3], "big")
        length = 2 + self.ARGUMENTS.get(code, 0) + size * (code == self.WRITE_PAGE)
        if len(request) < length:
            return
        self._input, page = request[length:], slice(self._address, self._address + size)
        if code == self.LOAD_ADDRESS:
            self._address = 2 * int.from_bytes(request[1:3], "little")
        elif code == self.WRITE_PAGE:
            self.flash[page] = request[4 : 4 + size]
        answer = self.flash[page] if code == self.READ_PAGE else self.ANSWERS.get(code, b"")
        self.say(b"\x14" + answer + b"\x10")
