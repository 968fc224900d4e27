"""The camera node: from the newest picture to the readings that it gives."""

import threading
import time
from collections import deque
from typing import Any

from sim2real.core.jpeg import decoded
from sim2real.core.signals import Sample
from sim2real.deploy.drivers import mjpeg
from sim2real.deploy.graph.steps.step import NodeParameter, Step
from sim2real.rig.camera import SIMULATED

RATE_TIME = 2.0  # s over which frames are counted


class CameraNode(Step):
    """One thread takes each frame off the network, and another reads only the newest.

    So frames never queue, and in one process the control step never waits for a picture.
    A sample's stamp is its frame's arrival, and its age is the camera's own delay.
    """

    def configure(self) -> None:
        setup, bus = self.setup, self.bus
        assert setup.camera and setup.camera_url
        self._camera, self._url = setup.camera, setup.camera_url
        self.parameters["camera"] = NodeParameter(self._url, "Where the pictures come from")
        self._extractor = self._camera.extractor(setup.params)
        self._publish = bus.publisher(self._camera.topic)
        self._newest: deque[tuple[int, bytes]] = deque(maxlen=1)
        self._arrivals: deque[float] = deque(maxlen=200)  # s, on the monotonic clock
        self._frame_arrived, self._ending = threading.Event(), threading.Event()
        self._problem, self._torn, self._source_stamp = "", 0, 0
        self._reader = threading.Thread(target=self._read_loop, daemon=True)
        if self._url == SIMULATED:
            bus.subscribe(self.topics.pictures, lambda at, sample: self._read(at, sample["jpeg"]))  # type: ignore[arg-type]
        else:
            self._publish_picture = bus.publisher(self.topics.pictures)
        if not setup.real:
            bus.subscribe(self.topics.raw, self._keep_time)

    def start(self) -> None:
        if self._url != SIMULATED:
            stream = self._url, self._take, self._fail, self._ending
            threading.Thread(target=mjpeg.keep_reading, args=stream, daemon=True).start()
            self._reader.start()

    def close(self) -> None:
        self._ending.set()
        self._frame_arrived.set()
        if self._reader.is_alive():
            self._reader.join()

    def health(self) -> tuple[str, dict[str, Any]]:
        recent = sum(time.perf_counter() - each < RATE_TIME for each in list(self._arrivals))
        return self._problem, {"rate": recent / RATE_TIME, "torn": self._torn}

    def _keep_time(self, stamp: int, _: Sample) -> None:
        self._source_stamp = stamp

    def _take(self, jpeg: bytes) -> None:
        stamp = self.bus.now() if self.setup.real else self._source_stamp
        if self._problem:
            self._problem = ""
            self.bus.log("info", "the camera is back")
        if stamp:
            self._newest.append((stamp, jpeg))
            self._frame_arrived.set()

    def _fail(self, why: str) -> None:
        if not self._problem and not self._ending.is_set():
            self.bus.log("warning", f"no pictures from {self._url}: {why}. Trying again")
        self._problem = f"no pictures: {why}"

    def _read_loop(self) -> None:
        while self._frame_arrived.wait() and not self._ending.is_set():
            self._frame_arrived.clear()
            if self._newest and self._read(*(frame := self._newest.pop())):
                self._publish_picture(frame[0], {"jpeg": frame[1]})  # type: ignore[dict-item]

    def _read(self, stamp: int, jpeg: bytes) -> bool:
        """Whether the frame was whole."""
        if (picture := decoded(jpeg)) is None:
            self._torn += 1
            return False
        self._arrivals.append(time.perf_counter())
        age = {self._camera.age: self.setup.params[self._camera.delay]}
        self._publish(stamp, self._extractor.read(picture) | age)
        return True
