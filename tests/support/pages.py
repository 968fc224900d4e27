"""A run with a live page, and a client that speaks to it as the page's script does."""

import json
import re
from contextlib import contextmanager

import psutil
from websockets.sync.client import connect

from support.processes import background, wait_until


@contextmanager
def run_with_page(*words):
    with background("run", *words, "viewer:=web") as run:
        run.wait_for("the live page is at")
        run.url = re.search(r"the live page is at (\S+)", run.log())[1]
        family = psutil.Process(run.process.pid).children(recursive=True)
        [run.server] = [each for each in family if "sim2real.ui.live.process" in each.cmdline()]
        yield run


class Client:
    def __init__(self, socket):
        self.send, self._socket = socket.send, socket

    def frame(self):
        self.send("frame")
        return self.next_frame()

    def next_frame(self):
        return json.loads(self._socket.recv(timeout=60))

    def frame_where(self, condition):
        seen = []

        def look():
            seen[:] = [self.frame()]
            return seen[0] if condition(seen[0]) else None

        return wait_until(look, 60, lambda: str(seen)[:2000])

    def frame_in(self, state):
        return self.frame_where(
            lambda frame: frame["status"]["state"] == state and frame["reading_age"] is not None
        )

    def arm(self):
        """Again and again, as on a busy machine a frame may be too old by the time it is used."""

        def is_armed(frame):
            if frame["status"]["state"] == "Disarmed" and frame["reading_age"] is not None:
                self.send(f"arm {frame['as_of']}")
            return frame["status"]["state"] == "Armed"

        return self.frame_where(is_armed)


@contextmanager
def client_of(url):
    with connect(f"ws{url[4:]}/live", origin=url, proxy=None, max_size=None) as socket:
        yield Client(socket)
