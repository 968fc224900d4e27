"""The car's real driver and compiled firmware on a simulated car, all in simulated time."""

from types import SimpleNamespace

from sim2real import Connection, LinkError, Scenario, Transport
from sim2real.rigs.car.deploy import driver
from sim2real.rigs.car.deploy import relay as relaying
from sim2real.rigs.car.deploy.bench import CarBench


class BenchTransport(Transport):
    """A USB cable to the bench or, given a `radios.Relay`, Wi-Fi."""

    def __init__(self, bench, relay):
        self._bench, self._relay = bench, relay
        self._for_relay = self._unread = b""

    def wait(self, seconds):
        """The car goes on, whether or not the host reads."""
        for _ in range(round(seconds / self._bench.slice)):
            output = self._bench.advance(self._bench.slice)
            if self._relay:
                output, to_uart = self._relay.step(self._bench.slice, self._for_relay, output)
                self._for_relay = b""
                if to_uart:
                    self._bench.write(to_uart)
            self._unread += output

    def read(self):
        if self._relay and not self._relay.connected:
            raise LinkError("the relay hung up")
        if not self._unread:
            self.wait(self._bench.slice)
        data, self._unread = self._unread, b""
        return data

    def write(self, data, is_stop=False):
        if self._relay:
            self._for_relay += data
        else:
            self._bench.write(data)

    def close(self):
        """The bench outlives its link."""


class CarThroughFirmware(driver.CarDriver):
    """Connected. `pause` gives the seconds for which the host is held up before each command."""

    def __init__(
        self, car, truth, monkeypatch, wiring=(), variant=None, relay=None, pause=None, **scenario
    ):
        port = "socket://relay:100" if relay else "bench"
        super().__init__(Connection(car, car.settings(truth), port, wiring))
        self.bench = CarBench(car, truth, Scenario(randomise=False, threads=1, **scenario), variant)
        self.bench.advance(0.1)
        self.world, self.link = self.bench.plant.world, BenchTransport(self.bench, relay)
        self.pause = pause or (lambda: 0)
        monkeypatch.setattr(driver, "open_transport", lambda *_: self.link)
        for module in driver, relaying:
            monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: self.now))
        self.connect()

    @property
    def now(self):
        return self.bench.time

    def send(self, command, reading):
        self.link.wait(self.pause())
        super().send(command, reading)
