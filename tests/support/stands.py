"""Each rig's compiled firmware with a student, on a stand: the test sets what its sensors read."""

import math

import numpy as np

from sim2real import Board
from sim2real.rigs.car.deploy.protocol import WATCH_FRAME, FrameFinder
from sim2real.rigs.pendulum import protocol, student_driver
from support.students import shipped_build

BUTTON = 2
TAPE, FLOOR, NO_FLOOR, FULL = 850, 40, 1000, 190  # counts
DISABLE, LED, MAGNET = 5, 13, 3900  # pins, and counts when hanging


class Car:
    def __init__(self, is_pressed=False):
        self.board = Board(shipped_build("car").hex)
        self.board.hold(BUTTON, not is_pressed)
        self.sense(FLOOR, TAPE, FLOOR)

    def sense(self, left, centre, right, battery=FULL):
        for channel, counts in enumerate([right, centre, left, battery]):
            self.board.set_analog(channel, counts)

    @property
    def moves(self):
        return bool(self.board.duty(5) or self.board.duty(6))

    def wait(self, seconds):
        """Whether a motor ran at any time."""
        moved = False
        for _ in range(round(seconds / 0.005)):
            self.board.run(0.005)
            moved |= self.moves
        return moved

    def press(self, seconds=0.1):
        self.board.hold(BUTTON, False)
        moved = self.wait(seconds)
        self.board.hold(BUTTON, True)
        return moved

    def state(self):
        self.board.read()
        self.board.write(WATCH_FRAME)
        self.wait(0.2)
        frames = FrameFinder().feed(self.board.read())
        return [fields[0] for letter, fields in frames if letter == b"S"][-1]

    def start(self):
        assert not (self.wait(0.2) or self.press() or self.wait(0.5))
        assert self.wait(0.3) and self.moves
        return self


class Pendulum:
    """Its angle is what the test says, whatever the arm does."""

    def __init__(self, degrees=0, build=None):
        self.board, self.blinks = Board((build or shipped_build("pendulum")).hex), 0
        self.degrees = degrees

    @property
    def moves(self):
        """Whether the motor is engaged."""
        return self.board.level(DISABLE) is False

    def move(self, seconds, path=None):
        """Whether the motor was engaged at any time. `path` gives degrees at each time."""
        engaged = False
        for time in np.arange(0, seconds, 0.004):
            self.degrees = path(time) if path else self.degrees
            self.board.wires.angle = (MAGNET + round(self.degrees / 360 * 4096)) % 4096
            was_lit = self.board.level(LED)
            self.board.run(0.004)
            self.blinks += bool(self.board.level(LED) and not was_lit)
            engaged |= self.moves
        return engaged

    def turn_to(self, degrees):
        start = self.degrees
        return self.move(0.3, lambda time: start + (degrees - start) * time / 0.296)

    def let_go(self, seconds, about=0):
        size = self.degrees - about
        return self.move(seconds, lambda t: about + size * math.exp(-0.2 * t) * math.cos(11 * t))

    def hold_level(self, seconds, degrees=90):
        return self.turn_to(degrees) | self.move(seconds, lambda t: degrees + 4 * math.sin(9 * t))

    def report(self):
        self.board.read()
        self.board.write(protocol.READ_STUDENT)
        self.move(0.008)
        return student_driver.REPORT.unpack(self.board.read())

    def state(self):
        self.move(0.04)
        return self.report()[-2]

    def start(self):
        assert not self.move(1.1)
        self.board.write(protocol.START_STUDENT)
        assert not self.move(2.9) and self.move(0.2)
        return self
