"""Requests and replies over a link on which nothing frames a reply, and any byte may be lost."""

import math
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.transports import Transport, open_transport

REPLY_TIME = 0.05  # s
BOOT_SILENCE = 2.0  # s after the port opens, in which bytes would go to an Arduino's bootloader
HANDSHAKE_TIME = 4.0  # s more
PROBE_TIME = 1.0  # s
AGREEING_PROBES, MAX_PROBES = 3, 12
WRITE_ON_KILL = Path(__file__).with_name("write_on_kill.py")


class Requests:
    """Talks to a serial board, one request at a time.

    Args:
        port, baud: As for `open_transport`.
        ping: A request that every firmware answers with the same bytes.
        boot_silence: Seconds before the first ping, if the board's bootloader is known not to be
            held up by them. A board that is slow to start is given as long either way.
    """

    def __init__(self, port: str, baud: int, ping: bytes, boot_silence: float = math.inf) -> None:
        self._port, self._baud, self._ping, self._boot_silence = port, baud, ping, boot_silence
        self._transport: Transport | None = None
        self._kill_helper: subprocess.Popen[bytes] | None = None

    def open(self) -> bool:
        """Open the port, and wait out the reset that this causes. True once the board answers."""
        self._transport = open_transport(self._port, self._baud)
        deadline = time.perf_counter() + BOOT_SILENCE + HANDSHAKE_TIME
        time.sleep(min(self._boot_silence, BOOT_SILENCE))
        while time.perf_counter() < deadline:
            if self.ask(self._ping, len(self._ping)).endswith(self._ping):
                return True
        return False

    def tell_if_killed(self, last_words: bytes) -> None:
        """For a board with no watchdog: another process sends these if this one never closes."""
        self._kill_helper = subprocess.Popen(
            [sys.executable, "-P", WRITE_ON_KILL, self._port, str(self._baud), last_words.hex()],
            stdin=subprocess.PIPE,
            start_new_session=True,  # out of reach of what kills the whole job
        )

    def close(self, last_words: bytes) -> None:
        """Send `last_words` if the link still allows it, and release the port."""
        if self._transport:
            with suppress(LinkError):
                self.tell(last_words)
            self._transport.close()
            self._transport = None
        if self._kill_helper:
            with self._kill_helper as helper:
                helper.kill()
            self._kill_helper = None

    def tell(self, request: bytes) -> None:
        """Send a request that has no reply."""
        self._link.write(request)

    def ask(self, request: bytes, length: int) -> bytes:
        """The reply, which is short if bytes were lost or late."""
        self._send(request)
        reply, deadline = b"", time.perf_counter() + REPLY_TIME
        while len(reply) < length and time.perf_counter() < deadline:
            reply += self._link.read()
        return reply

    def reply_length(self, request: bytes) -> int:
        """How many bytes answer `request`, which must be safe to repeat; 0 if it is ignored.

        A ping follows the request, so that a slow reply is not mistaken for no reply. The length
        must be the same several times in a row, in case a reply is lost.
        """
        lengths: list[int | None] = []
        for _ in range(MAX_PROBES):
            lengths.append(length := self._probe(request))
            if length is not None and lengths[-AGREEING_PROBES:] == [length] * AGREEING_PROBES:
                return length
        raise LinkError("the board's answers keep changing: try a shorter cable, with no hub")

    @property
    def _link(self) -> Transport:
        if not (transport := self._transport):
            raise LinkError(f"{self._port} is closed")
        return transport

    def _probe(self, request: bytes) -> int | None:
        self._send(request + self._ping)
        reply, deadline = b"", time.perf_counter() + PROBE_TIME
        while time.perf_counter() < deadline:
            more = self._link.read()
            if not more and reply.endswith(self._ping):
                return len(reply) - len(self._ping)
            reply += more
        return None

    def _send(self, request: bytes) -> None:
        self._link.discard_input()  # what is left of an earlier reply
        self._link.write(request)
