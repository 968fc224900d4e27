"""Talks to the car's firmware over USB, Bluetooth or the kit's Wi-Fi relay."""

import math
import time
from collections import deque
from contextlib import suppress

from sim2real import Connection, Driver, LinkError, Sample, Transport, gather, open_transport
from sim2real.rigs.car.deploy.protocol import (
    ANGLE_STEP,
    ANGLE_WRAPS,
    NEW_PING,
    NO_ANGLE,
    WATCHDOG_HOLDS,
    Parser,
    Telemetry,
    drive_frame,
)
from sim2real.rigs.car.deploy.relay import Heartbeat, Pacer, is_relayed
from sim2real.rigs.car.hardware import FULL_PWM, TICK, WATCHDOG
from sim2real.rigs.car.identify.link_quality import link_quality

BAUD = 9600
WIRING = ("reverse_left", "reverse_right", "swap_sides", "swap_ir")
BOOT_SILENCE = 2.0  # s after a reset, in which bytes would go to the bootloader
HANDSHAKE = 4.0  # s more for the car to apply a command
ROUTE_TIME = 1.0  # s of that for each of a transport's routes in turn
GYRO_PATIENCE = 0.5  # s, beyond a round trip, for the first of the gyro's angles
MOST_GYRO_TICKS = 3  # between two of them, or the angle may have wrapped unseen
SILENCE_LIMIT = 1.0  # s without telemetry that count as a lost link
DEAF_LIMIT = 3.0  # s of telemetry in which no new command is applied
REBOOT_JUMP = 5.0  # s by which the board's clock must jump to show a restart
HEALTH_TIME = 5.0  # s over which the link's health is reported
DEAF = (
    "the car sends telemetry but applies no command: set its Upload/Cam switch to Upload for USB, "
    "or to Cam for Bluetooth and Wi-Fi"
)
OUT_OF_DATE = (
    "the car's firmware is out of date: flash it again, with `sim2real firmware car --flash PORT`"
)
RELAY_TAKEN = (
    "it connects but sends no heartbeat. The car's Wi-Fi serves one computer at a time: close "
    "Elegoo's app and any other run, and check that this is the car's own network"
)


class CarDriver(Driver):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._port, self._wiring = connection.port, set(connection.wiring)
        self._through_relay = is_relayed(self._port)
        self._transport: Transport | None = None
        self._has_moved = False
        self._recent: deque[Sample] = deque(maxlen=round(HEALTH_TIME / TICK))

    def connect(self) -> None:
        self._transport = transport = open_transport(self._port, BAUD)
        self._parser, self._frames = Parser(), deque[Telemetry]()
        self._pacer = Pacer()
        self._heartbeat, self._sequence = Heartbeat(self._port), 0
        self._answered: dict[int, float] = {}  # for each sequence number, its reading's board time
        self._unheeded_since, self._heard_anything = math.inf, False
        self._recent.clear()
        booted = time.perf_counter() + BOOT_SILENCE * transport.resets_board
        while time.perf_counter() < booted:
            self._receive()
        self._frames.clear()
        round_trip = min(self._shake_hands(transport), ROUTE_TIME)
        self._look_for_gyro(round_trip + GYRO_PATIENCE)

    def _shake_hands(self, transport: Transport) -> float:
        """Send stops, by each route in turn, until one is applied. Returns the time (s) it took."""
        greetings: dict[int, int] = {}  # for each sequence number, its route
        deadline, heard_for = time.perf_counter() + HANDSHAKE, 0.0
        while time.perf_counter() < deadline:
            self._receive()
            if not self._frames:
                continue
            heard_for += len(self._frames) * TICK
            self._last = self._frames.pop()
            self._frames.clear()
            if self._last.sequence in greetings:
                transport.keep_route(greetings[self._last.sequence])
                self._seconds = self._last.milliseconds / 1000
                self._pacer = Pacer()  # on the board's clock from here
                return heard_for
            if not greetings:
                self._sequence = self._last.sequence
            route = int(heard_for / ROUTE_TIME) % transport.routes
            transport.try_route(route)
            if self._may_send(heard_for, moving=False):
                greetings[self._write(0, 0, ask_for_gyro=False)] = route
        if greetings:
            raise LinkError(DEAF)
        if self._through_relay and not self._heard_anything:
            raise LinkError(f"{self._port}: {RELAY_TAKEN}")
        raise LinkError(
            f"no telemetry on {self._port}: switch the car on, and flash it with "
            "`sim2real firmware car --flash PORT`"
        )

    def _look_for_gyro(self, patience: float) -> None:
        """Send stops that ask for it, until the board answers them and a gyro has had its time."""
        began = self._seconds
        while self._last.angle in (None, NO_ANGLE):
            if self._last.angle is None and self._seconds > began + DEAF_LIMIT:
                raise LinkError(OUT_OF_DATE)
            if self._last.angle == NO_ANGLE and self._seconds > began + patience:
                return
            if not self._frames and self._may_send(self._seconds, moving=False):
                self._write(0, 0)
            self._next_frame()

    def _next_frame(self) -> Telemetry:
        deadline = time.perf_counter() + SILENCE_LIMIT
        while not self._frames:
            if time.perf_counter() > deadline:
                raise LinkError(f"no telemetry for {SILENCE_LIMIT:g} s")
            self._receive()
        frame, last = self._frames.popleft(), self._last
        if (elapsed := seconds_between(last, frame)) > REBOOT_JUMP:
            raise LinkError("the board restarted; a weak battery does that")
        if frame.sequence != last.sequence:
            self._unheeded_since = math.inf
        if self._seconds - self._unheeded_since > DEAF_LIMIT:
            raise LinkError(DEAF)
        self._last, self._seconds = frame, self._seconds + elapsed
        return frame

    def read(self) -> Sample:
        last, frame = self._last, self._next_frame()
        reading = reading_of(last, frame, self._wiring) | {
            "board_time": self._seconds,
            "command_age": self._seconds - self._answered.get(frame.sequence, math.nan),
        }
        self._recent.append(reading)
        return reading

    def send(self, command: Sample, reading: Sample) -> None:
        left, right = (_whole_pwm(command[side]) for side in ("left", "right"))
        if "swap_sides" in self._wiring:
            left, right = right, left
        left *= -1 if "reverse_left" in self._wiring else 1
        right *= -1 if "reverse_right" in self._wiring else 1
        if not self._may_send(reading["board_time"], moving=bool(left or right)):
            return
        self._answered[(self._sequence + 1) % 256] = reading["board_time"]
        self._unheeded_since = min(self._unheeded_since, self._seconds)
        self._has_moved |= bool(left or right)
        self._write(left, right)

    def close(self) -> None:
        if self._transport:
            with suppress(LinkError):
                self._stop()
            self._transport.close()
            self._transport, self._has_moved = None, False

    def _stop(self) -> None:
        """Repeat it until it is applied, or until the firmware's watchdog has done the same."""
        stops, deadline = {self._write(0, 0)}, time.perf_counter() + WATCHDOG
        while self._has_moved and time.perf_counter() < deadline:
            self._frames.clear()
            self._receive()
            if any(frame.sequence in stops for frame in self._frames):
                return
            if self._frames:
                stops.add(self._write(0, 0))

    def health(self) -> dict[str, float]:
        recent = list(self._recent)  # copied, as another thread is reading
        if not recent or not (quality := link_quality(gather(recent))):
            return {}
        return {
            "round_trip": quality["delay"],
            "drops": quality["drop_rate"],
            "skipped": quality["skipped"],
        }

    def _may_send(self, board_time: float, moving: bool) -> bool:
        return not self._through_relay or self._pacer.admits(board_time, moving)

    def _write(self, left: int, right: int, ask_for_gyro: bool = True) -> int:
        assert self._transport
        self._sequence = (self._sequence + 1) % 256
        frame = drive_frame(self._sequence, left, right, ask_for_gyro=ask_for_gyro)
        self._transport.write(frame, left == right == 0)
        return self._sequence

    def _receive(self) -> None:
        assert self._transport
        self._heartbeat.send_if_due(self._transport)
        data = self._transport.read()
        self._heard_anything |= bool(data)
        self._frames += self._parser.feed(data)


def reading_of(last: Telemetry, frame: Telemetry, wiring: set[str]) -> Sample:
    left, right = frame.ir_left, frame.ir_right
    if "swap_ir" in wiring:
        left, right = right, left
    return {
        "ir_left": left,
        "ir_centre": frame.ir_centre,
        "ir_right": right,
        "range_mm": frame.range_mm,
        "new_ping": float(bool(frame.flags & NEW_PING)),
        "battery": frame.battery,
        "watchdog": float(bool(frame.flags & WATCHDOG_HOLDS)),
        "gyro": _yaw_rate(last, frame),
    }


def seconds_between(last: Telemetry, frame: Telemetry) -> float:
    return (frame.milliseconds - last.milliseconds) % 2**16 / 1000


def _yaw_rate(last: Telemetry, frame: Telemetry) -> float:
    """The mean (rad/s) between two frames, with the gyro's bias in it; NaN if it is not known."""
    ticks = round(seconds_between(last, frame) / TICK)  # the board sums its samples over whole ones
    if last.angle is None or frame.angle is None or NO_ANGLE in (last.angle, frame.angle):
        return math.nan
    if not 1 <= ticks <= MOST_GYRO_TICKS:
        return math.nan
    return math.remainder((frame.angle - last.angle) * ANGLE_STEP, ANGLE_WRAPS) / (ticks * TICK)


def _whole_pwm(pwm: float) -> int:
    return round(min(max(pwm, -FULL_PWM), FULL_PWM))
