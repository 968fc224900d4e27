"""The interface between a real rig's wire protocol and the rest of a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

from sim2real.core.errors import UserError
from sim2real.core.servos import ServoSettings
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.direction_check import Ask
from sim2real.rig.topics import Topic


class LinkError(UserError):
    """The link cannot be opened, or has failed. The rig is disarmed, and the link opened anew."""


class RigStopped(UserError):
    """The rig has stopped by itself, or cannot be made ready. It is disarmed; the link stays."""


class Driver(ABC):
    """One thread reads and another sends. Nothing is opened before `connect`.

    Attributes:
        warnings: Messages for the user. The graph removes them and logs them.
        problems: What `connect` found that must be fixed before the rig is armed.
        found: What `connect` had to look for and found, in words.
        servo_settings: The gains that `connect` read from the servos, which a bag records.
        calibrated_directions: The joints whose directions the robot's calibration gives.
        doctor_seconds: How long `doctor` must read for the driver's own checks to show a fault.
        may_be_moving: Set by `close` if its stop was not confirmed and the rig has no watchdog.
            Cleared once it is known to stand still.
    """

    arming_notice = "armed: the motors may move"
    may_be_moving = False
    doctor_seconds = 0.0
    found = ""
    servo_settings: ServoSettings | None = None
    calibrated_directions: Collection[str] = ()

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.problems: list[str] = []

    @abstractmethod
    def connect(self) -> None:
        """Open the link, and return once the rig answers and stands still."""

    @abstractmethod
    def read(self) -> Sample:
        """Wait for the next raw reading: each of the rig's `sensors`, and `board_time` (s)."""

    @abstractmethod
    def send(self, command: Sample, reading: Sample) -> None:
        """Send a command, without waiting for a slow link.

        Args:
            command: A value for each of the rig's `commands`.
            reading: The raw reading that the command answers.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop the motors if the link still allows it, and release the link."""

    def stop(self, command: Sample, reading: Sample) -> None:
        """Send the safe command. This is called again and again while the rig is not to move."""
        self.send(command, reading)

    def hold(self, command: Sample, reading: Sample) -> None:
        """Send one step of a stop that eases a legged robot into a pose. The last must stand."""
        self.stop(command, reading)

    def prepare(self, reading: Sample) -> bool:
        """Called with each reading once arming is asked for; true when the rig is ready."""
        return True

    def examine(self, ask: Ask | None, say: Callable[[str], None]) -> list[str]:
        """More problems, that only `doctor` looks for. `ask` is None if nobody is there."""
        return []

    def relay(self, topic: Topic, listener: Callable[[int, Sample], None]) -> None:  # noqa: B027
        """A driver that is on ROS passes this topic on, for a graph that runs without ROS."""

    def health(self) -> dict[str, float]:
        """Figures about the link, such as `drops`, for /diagnostics and the run's result."""
        return {}
