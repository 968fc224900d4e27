"""Wraps a driver, so that it speaks in the model's terms."""

from collections.abc import Callable, Mapping

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver
from sim2real.rig.conventions import Conversion
from sim2real.rig.topics import Topic


class ConvertedDriver(Driver):
    """The wrapped driver gets readings and commands in the robot's own conventions."""

    def __init__(self, driver: Driver, conversions: Mapping[str, Conversion]) -> None:
        self._driver, self.arming_notice = driver, driver.arming_notice
        # A joint's target, where a driver gives one, is a position like any other.
        self._conversions = dict(conversions) | {
            name.replace(".position", ".target"): each._replace(
                source=each.source.replace(".position", ".target")
            )
            for name, each in conversions.items()
            if name.endswith(".position")
        }

    @property
    def warnings(self) -> list[str]:  # type: ignore[override]
        return self._driver.warnings

    @property
    def problems(self) -> list[str]:  # type: ignore[override]
        return self._driver.problems

    @property
    def may_be_moving(self) -> bool:  # type: ignore[override]
        return self._driver.may_be_moving

    def connect(self) -> None:
        self._driver.connect()
        self.found, self.servo_settings = self._driver.found, self._driver.servo_settings
        self.calibrated_directions = self._driver.calibrated_directions

    def read(self) -> Sample:
        raw, conversions = self._driver.read(), self._conversions
        return {name: value for name, value in raw.items() if name not in conversions} | {
            name: scale * (raw[source] - zero)
            for name, (source, scale, zero) in conversions.items()
            if source in raw
        }

    def send(self, command: Sample, reading: Sample) -> None:
        self._driver.send(self._to_robot(command), self._to_robot(reading))

    def stop(self, command: Sample, reading: Sample) -> None:
        self._driver.stop(self._to_robot(command), self._to_robot(reading))

    def hold(self, command: Sample, reading: Sample) -> None:
        self._driver.hold(self._to_robot(command), self._to_robot(reading))

    def prepare(self, reading: Sample) -> bool:
        return self._driver.prepare(self._to_robot(reading))

    def close(self) -> None:
        self._driver.close()

    def relay(self, topic: Topic, listener: Callable[[int, Sample], None]) -> None:
        self._driver.relay(topic, listener)

    def health(self) -> dict[str, float]:
        return self._driver.health()

    def _to_robot(self, sample: Sample) -> Sample:
        return to_robot(sample, self._conversions)


def to_robot(sample: Sample, conversions: Mapping[str, Conversion]) -> Sample:
    converted = {}
    for name, value in sample.items():
        source, scale, zero = conversions.get(name, Conversion(name))
        converted[source] = value / scale + zero
    return converted
