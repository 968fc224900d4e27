"""Talks to the pendulum's firmware: ours or upstream's."""

from contextlib import suppress
from enum import Enum

import numpy as np

from sim2real import (
    BoardClock,
    Connection,
    Driver,
    LinkError,
    Requests,
    RigStopped,
    Sample,
    Stillness,
    Ticker,
    UserError,
)
from sim2real.rigs.pendulum import protocol
from sim2real.rigs.pendulum.hardware import DISENGAGED, POSITIONING, SOFT_LIMIT
from sim2real.rigs.pendulum.protocol import FLASH, Dialect

# The sign that each correction gives to each part of the state.
SIGNS = {"reverse_encoder": (1, -1, 1, -1), "negate_state": (-1, -1, -1, -1)}
WIRING = (*SIGNS, "trust_magnet")
# At 2 Mbaud a byte is shorter than one of a Nano bootloader's bits, so it can spell no command.
RESET_TIME = 0.25  # s before the first ping
SILENCE_LIMIT = 0.5  # s without a good reply that count as a lost link
STILL_TIME, STILL_ANGLE = 1.0, 0.03  # s, and rad from side to side
ZEROING_TRIES = 5
STOPPED_READINGS, MOST_STOPS = 3, 25  # with no step, which confirm a stop; and ticks to get them
FIRM_PUSH, FIRM_GAP, LIMP_TIME = 10.0, 0.05, 0.3  # rad/s² or rad that make a step within s
NO_WATCHDOG = (
    "has no watchdog: if this computer freezes or is unplugged, the arm drives into its stop"
)
NO_ANSWER = (
    f"check the cable, and {FLASH}. Upstream's firmware is also silent until the encoder finds its "
    "magnet. If the board's L LED stays lit or flickers, its watchdog has reset it and its old "
    "bootloader cannot recover: cut all its power for a moment"
)

Phase = Enum("Phase", ["LOOSE", "ZEROED", "ENGAGING", "ENGAGED"])


class PendulumDriver(Driver):
    """The arm's place is known only from its zeroing until the motor is next let go."""

    arming_notice = (
        "arming takes the arm to be centred where it is now. Waiting for the pendulum to hang "
        "still; then both are zeroed and the motor is engaged"
    )

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._port, self._settings = connection.port, connection.settings
        if "://" in self._port:
            raise UserError(f"the pendulum needs a USB serial device, not {self._port}")
        corrections = [signs for word, signs in SIGNS.items() if word in connection.wiring]
        self._signs = np.reshape(corrections, (-1, 4)).prod(axis=0)
        self._trusts_magnet = "trust_magnet" in connection.wiring
        self._board = Requests(self._port, protocol.BAUD, protocol.READY, RESET_TIME)
        self._ticker = Ticker(self._settings.rate, self.warnings.append)
        self._is_driven = False  # since the arm was last seen to have stopped
        self._stopped = Stillness(STOPPED_READINGS, tolerance=0)

    def connect(self) -> None:
        self._phase, self._arm_zero, self._failed_zeroings = Phase.LOOSE, 0.0, 0
        self._refused = False  # a move, which `read` then reports
        self._clock = BoardClock(unit=1e-6, bits=32)
        self._hanging = Stillness(round(STILL_TIME * self._settings.rate), STILL_ANGLE)
        self._limp = Stillness(round(LIMP_TIME * self._settings.rate), tolerance=0)
        self._encoder_warnings, self.problems = dict(protocol.ENCODER_WARNINGS), []
        if not self._board.open():
            raise LinkError(f"no answer on {self._port}: {NO_ANSWER}")
        self._board.tell(protocol.DISENGAGE)
        self._dialect = dialect = protocol.identify(self._board)
        if dialect is Dialect.OLDER and self._settings.mode == "position":
            raise UserError(
                f"{dialect.value} would run a position as commands: use a policy in accel or "
                f"velocity mode, or {FLASH}"
            )
        if dialect is not Dialect.SIM2REAL:
            self._board.tell_if_killed(protocol.STOP)
            self.warnings.append(
                f"{dialect.value} {NO_WATCHDOG}. Keep a hand on the power, or {FLASH}"
            )
        self.read()  # which finds the encoder's problems

    def read(self) -> Sample:
        if self._refused:
            self._refused = False
            raise RigStopped("the motor was let go for a moment, so the arm's place is unknown")
        cause = "the board does not answer"
        for _ in self._ticker.attempts(SILENCE_LIMIT):
            if self._phase is Phase.LOOSE:  # again and again, since any byte may be lost
                self._board.tell(protocol.DISENGAGE)
            reply = self._board.ask(*protocol.state_request(self._dialect))
            if not (parsed := protocol.parse_state(reply, self._dialect)):
                continue
            microseconds, state = parsed
            if self._phase is Phase.LOOSE:
                self._stopped.add(state[0])
                if self._stopped.is_still:
                    self._is_driven = self.may_be_moving = False
            if (seconds := self._clock.seconds(microseconds)) is None:
                cause = "the board restarted, so the arm's place is unknown"
                continue
            state = state * self._signs - [self._arm_zero, 0, 0, 0]
            reading = dict(zip(protocol.STATE_NAMES, state.tolist(), strict=True))
            if self._phase is Phase.LOOSE:
                self._hanging.add(reading["pendulum"])
            if self._dialect is Dialect.SIM2REAL:
                self._check_status(*reply[protocol.STATE.size :])
            elif self._phase is Phase.ENGAGED and self._limp.is_still:
                self._give_up("the arm makes no steps; check the cable and the encoder")
            return reading | {"board_time": seconds}
        raise LinkError(cause)

    def prepare(self, reading: Sample) -> bool:
        """Zero both angles. One try for each reading, so that a lost answer holds nothing up."""
        self._phase = Phase.LOOSE
        if not self._hanging.is_still:
            return False
        zeroes_arm = self._dialect is not Dialect.OLDER
        request = protocol.ZERO_PENDULUM + (protocol.ZERO_ARM if zeroes_arm else b"")
        self._hanging.reset()  # the angle jumps if the board obeyed, whatever we hear of it
        if self._board.ask(request, len(request)) != request:
            self._failed_zeroings += 1
            if self._failed_zeroings % ZEROING_TRIES == 0:
                raise RigStopped("the board does not confirm its zeroing: check the cable")
            return False
        if not zeroes_arm:
            self._arm_zero += reading["arm"]
        self._limp.reset()
        self._phase, self._failed_zeroings = Phase.ZEROED, 0
        return True

    def send(self, command: Sample, reading: Sample) -> None:
        phase = self._phase  # once, as the reading thread may change it
        if command["mode"] == DISENGAGED:
            if phase is not Phase.ZEROED:  # the arm may slip once it is let go
                self._phase = Phase.LOOSE
            self._board.tell(protocol.DISENGAGE)
        elif phase is Phase.LOOSE:
            self._refused = True
        else:
            if phase is Phase.ZEROED:  # a board that can confirm it is asked until it does
                self._phase = Phase.ENGAGING if self._dialect is Dialect.SIM2REAL else Phase.ENGAGED
            self._is_driven = True
            self._stopped.reset()
            engage = b"" if phase is Phase.ENGAGED else protocol.ENGAGE
            self._board.tell(engage + protocol.motion_request(command))
            if _must_move(command, reading["arm"]):
                self._limp.add(reading["arm"])

    def close(self) -> None:
        """Our firmware lets go by itself. Upstream's is told to until the arm is seen to stand."""
        if self._is_driven and self._dialect is not Dialect.SIM2REAL:
            self._phase, self._refused = Phase.LOOSE, False
            with suppress(LinkError):
                for _ in range(MOST_STOPS):
                    if self._is_driven:
                        self.read()
            self.may_be_moving = self._is_driven
        self._board.close(last_words=protocol.STOP)

    def health(self) -> dict[str, float]:
        return self._ticker.health()

    def _check_status(self, motor: int, encoder: int) -> None:
        problem = protocol.ENCODER_PROBLEMS.get(encoder)
        waived = encoder == protocol.NO_MAGNET and self._trusts_magnet
        self.problems = [problem] if problem and not waived else []
        if encoder in self._encoder_warnings:
            self.warnings.append(self._encoder_warnings.pop(encoder))
        if motor == protocol.MOTOR_ENGAGED:
            if self._phase is Phase.ENGAGING:
                self._phase = Phase.ENGAGED
        elif self._phase is Phase.ENGAGED or (self._phase is Phase.ENGAGING and motor):
            self._give_up(protocol.MOTOR_FAULTS.get(motor, "it took noise on the line for a stop"))

    def _give_up(self, why: str) -> None:
        self._phase = Phase.LOOSE
        raise RigStopped(f"the board let go of the motor: {why}")


def _must_move(command: Sample, arm: float) -> bool:
    """For firmware that cannot say whether it is engaged. At the limit, it may refuse a move."""
    if command["mode"] == POSITIONING:
        return abs(command["target"] - arm) > FIRM_GAP
    return abs(command["acceleration"]) > FIRM_PUSH and abs(arm) < SOFT_LIMIT - FIRM_GAP
