"""Keeps the traffic within what the kit's Wi-Fi relay can carry.

The older (WROVER) module copies both directions to a 9600-baud debug port, and waits for it, so
it carries 960 B/s in all. Beyond that it delays telemetry and then loses it. We offer it:

    telemetry, 27 B at 25 Hz                        675 B/s
    a drive frame of 18 B every second tick         225 B/s
    heartbeats of 11 B: its each second, and ours  16.5 B/s
"""

import math
import time

from sim2real import Transport
from sim2real.rigs.car.deploy.protocol import HEARTBEAT
from sim2real.rigs.car.hardware import TICK

FRAME_PERIOD = 2 * TICK  # s
HEARTBEAT_PERIOD = 2.0  # s; the relay drops a computer after 4 s without one


def is_relayed(port: str) -> bool:
    return port.startswith("socket://")


class Heartbeat:
    def __init__(self, port: str) -> None:
        self._due = -math.inf if is_relayed(port) else math.inf

    def send_if_due(self, transport: Transport) -> None:
        """Call it often."""
        if time.perf_counter() > self._due:
            self._due = time.perf_counter() + HEARTBEAT_PERIOD
            transport.write(HEARTBEAT)


class Pacer:
    """Picks the commands that are sent. The others are not kept, as a newer one is a tick away."""

    def __init__(self) -> None:
        self._due = -math.inf  # s on the board's clock
        self._moving = False

    def admits(self, board_time: float, moving: bool) -> bool:
        """A stop goes at once, out of turn if need be, and the next frame waits that much more."""
        stops = self._moving and not moving
        if board_time < self._due - TICK / 2 and not stops:
            return False
        self._due = max(self._due, board_time) + FRAME_PERIOD
        self._moving = moving
        return True
