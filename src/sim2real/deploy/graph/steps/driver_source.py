"""What the two steps that talk to a real rig share: the bridge, and the student's watcher."""

import threading
from abc import abstractmethod

from sim2real.control.safety import Reason
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.step import WATCH_PERIOD
from sim2real.deploy.graph.summary import MAY_BE_MOVING


class DriverSource(Source):
    """A source whose readings come from a `Driver`, on a thread of its own."""

    _driver: Driver

    def configure(self) -> None:
        super().configure()
        self._connected_at: float | None = None  # s, the first time
        self._failure: Exception | None = None  # what ended the reader thread
        self._stamp = 0  # ns, of the last reading
        self._ending = threading.Event()
        self._reader = threading.Thread(target=self._read_loop, daemon=True)

    def start(self) -> None:
        self._reader.start()
        self.bus.every(WATCH_PERIOD, self._watch)

    @abstractmethod
    def _read_loop(self) -> None:
        """Connect, read until `_ending` is set, and close the driver."""

    def _watch(self) -> None:
        """Runs on the bus's thread, every `WATCH_PERIOD`."""
        while self._driver.warnings:
            self.bus.log("warning", self._driver.warnings.pop(0))

    def _next_stamp(self) -> int:
        """Stamps identify readings, so they rise even if the computer's clock is set back."""
        self._stamp = max(self.bus.now(), self._stamp + 1)
        return self._stamp

    def _report_link_lost(self, reason: Reason) -> None:
        self.announce("link_lost", stop=reason.word, why=reason.why)
        self.bus.log("error", reason.why)

    def _report_motion(self, may_be_moving: bool) -> None:
        """Tell the screen, the bag and the run's result whether a stop is still unconfirmed."""
        if may_be_moving == self.report.get("may_be_moving", False):
            return
        self.report["may_be_moving"] = may_be_moving
        if may_be_moving:
            self.announce("may_be_moving", why=MAY_BE_MOVING)
            self.bus.log("error", MAY_BE_MOVING)
        else:
            self.announce("stop_confirmed")
            self.bus.log("info", "the board has now confirmed the stop")
