"""Watches a student that runs on the pendulum's board."""

import struct
import time

from sim2real import BoardClock, Connection, LinkError, Requests, Sample, StudentDriver
from sim2real.rigs.pendulum import protocol
from sim2real.rigs.pendulum.driver import NO_ANSWER, RESET_TIME, SILENCE_LIMIT
from sim2real.rigs.pendulum.hardware import SAMPLE_RATE

# The state; acceleration, target and mode; the student's id, its state, and samples in a tick.
REPORT = struct.Struct("<I4f3fIBB")
POLL = 0.004  # s, several times in each tick


class PendulumStudentDriver(StudentDriver):
    how_to_start = "arm it, or hold the pendulum level until the LED lights and then let go"
    can_start = True

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._port = connection.port
        self._sign = -1 if "reverse_encoder" in connection.wiring else 1
        self._board = Requests(self._port, protocol.BAUD, protocol.READY, RESET_TIME)

    def connect(self) -> None:
        self._clock, self._last_us = BoardClock(unit=1e-6, bits=32), 0
        if not self._board.open():
            raise LinkError(f"no answer on {self._port}: {NO_ANSWER}")
        if not self._board.reply_length(protocol.READ_STUDENT):
            raise LinkError(
                f"no student answers on {self._port}: flash one with "
                "`sim2real firmware pendulum --policy shipped --flash PORT`"
            )
        self.read()

    def read(self) -> Sample:
        deadline = time.perf_counter() + SILENCE_LIMIT
        while time.perf_counter() < deadline:
            time.sleep(POLL)
            if len(reply := self._board.ask(protocol.READ_STUDENT, REPORT.size)) != REPORT.size:
                continue
            us, *numbers, student, status, samples = REPORT.unpack(reply)
            if us != self._last_us and samples and (seconds := self._clock.seconds(us)) is not None:
                self._last_us, self.student, self.rate = us, f"{student:08X}", SAMPLE_RATE / samples
                arm, swing, arm_speed, swing_speed, *command = numbers
                state = arm, self._sign * swing, arm_speed, self._sign * swing_speed
                self.command = dict(zip(("acceleration", "target", "mode"), command, strict=True))
                self.state = status
                return dict(zip(protocol.STATE_NAMES, state, strict=True)) | {"board_time": seconds}
        raise LinkError("the board does not answer, or has restarted")

    def prepare(self, reading: Sample) -> bool:
        self._board.tell(protocol.START_STUDENT)
        return True

    def stop(self, command: Sample, reading: Sample) -> None:
        self._board.tell(protocol.STOP)

    def close(self) -> None:
        self._board.close(last_words=protocol.STOP)
