"""The camera's newest picture for the page, with what was found in it."""

import time
from base64 import b64encode

from sim2real.core.jpeg import decoded, encoded
from sim2real.rig.camera import Extractor

PERIOD = 0.2  # s between the pictures that are drawn on


class Viewfinder:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._newest: tuple[float, str] | None = None  # when it came, and its address

    def take(self, jpeg: bytes, as_of: float) -> None:
        is_due = not self._newest or as_of - self._newest[0] >= PERIOD
        if is_due and (picture := decoded(jpeg)) is not None:
            drawn = b64encode(encoded(self._extractor.draw(picture))).decode()
            self._newest = as_of, f"data:image/jpeg;base64,{drawn}"

    def shown(self) -> dict[str, object]:
        if not (newest := self._newest):
            return {"picture": None, "age": None}
        return {"picture": newest[1], "age": time.perf_counter() - newest[0]}
