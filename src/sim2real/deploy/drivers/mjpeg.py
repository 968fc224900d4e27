"""Reads an MJPEG stream over HTTP, as an ESP32 camera serves it."""

import threading
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPException
from typing import BinaryIO
from urllib.parse import urlsplit

from sim2real.core.errors import UserError

SILENCE, RETRY = 2.0, 0.5  # s without a byte after which it connects anew, and between tries
MAX_FRAME, MAX_LINE = 4 * 2**20, 1024  # bytes


def checked_url(url: str) -> tuple[str, int, str]:
    """Its host, port and path."""
    try:
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname:
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            return parts.hostname, parts.port or 80, path
    except ValueError:
        pass
    raise UserError(f"camera:={url} must have the form http://HOST:81/stream, or be sim")


def frames_in(stream: BinaryIO) -> Iterator[bytes]:
    """Each part that states its length. After a torn one, it finds the next heading."""
    length = 0
    while line := stream.readline(MAX_LINE):
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length" and value.strip().isdigit():
            length = int(value)
        elif not line.strip() and length:
            if length <= MAX_FRAME:
                yield stream.read(length)
            length = 0


def keep_reading(
    url: str, take: Callable[[bytes], None], fail: Callable[[str], None], ending: threading.Event
) -> None:
    """Call `take` with each frame as soon as it has come, and `fail` whenever the stream breaks."""
    host, port, path = checked_url(url)
    while not ending.is_set():
        connection = HTTPConnection(host, port, timeout=SILENCE)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            if "multipart" not in (kind := response.getheader("Content-Type", "")):
                why = f"it answers {response.status} with {kind:.40}, which is no MJPEG stream"
            else:
                why = "the camera ended its stream"
                for frame in frames_in(response):
                    if ending.is_set():
                        return
                    take(frame)
        except TimeoutError:
            why = f"nothing came for {SILENCE:g} s; it serves one viewer at a time"
        except (OSError, HTTPException, ValueError) as error:
            why = str(error) or type(error).__name__
        finally:
            connection.close()
        fail(why)
        time.sleep(RETRY)
