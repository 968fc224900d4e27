"""The kit's camera on loopback, after the stream handler in Elegoo's app_httpd.cpp.

Its reply is chunked. Each frame is three chunks: the part's heading, the JPEG and the boundary, so
no boundary comes before the first. One task serves the stream, so a second viewer waits, and a
failed capture closes the connection.
"""

import socket
import threading
import time
from contextlib import suppress

BOUNDARY = b"123456789000000000000987654321"
HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=%s\r\n"
    b"Transfer-Encoding: chunked\r\nAccess-Control-Allow-Origin: *\r\n\r\n" % BOUNDARY
)
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Type: text/html\r\nContent-Length: 0\r\n\r\n"


def pieces_of(jpeg):
    heading = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
    return heading, jpeg, b"\r\n--%s\r\n" % BOUNDARY


class Esp32(threading.Thread):
    """`capture` gives the next JPEG, or None for a failure. It may take as long as it likes."""

    def __init__(self, capture, rate=20):
        super().__init__(daemon=True)
        self.capture, self.rate, self.connections, self._is_on = capture, rate, 0, True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(0.1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/stream"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._is_on = False
        self.join(10)
        self._listener.close()

    def run(self):
        while self._is_on:
            with suppress(OSError), self._listener.accept()[0] as viewer:
                self.connections += 1
                self._serve(viewer)

    def _serve(self, viewer):
        viewer.settimeout(5)  # the server's own time-out for a send
        if not viewer.recv(1024).startswith(b"GET /stream "):
            return viewer.sendall(NOT_FOUND)
        viewer.sendall(HEAD)
        while self._is_on and (jpeg := self.capture()) is not None:
            for piece in pieces_of(jpeg):
                viewer.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
            time.sleep(1 / self.rate)
