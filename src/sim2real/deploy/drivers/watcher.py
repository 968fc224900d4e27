"""The seam between a board that drives by itself, and a graph that looks on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum

from sim2real.core.signals import Sample


class Standing(IntEnum):
    """How a board's student stands, as it goes over the wire. Never renumber these."""

    WAITING, WARNING, DRIVING, BY_BUTTON, BY_HOST, BAD_SENSOR, NOT_HANGING, HOST_LOST = range(8)
    STOPPED, HELD = 0x40, 0x80  # plus the number of one of the student's own stops


@dataclass(frozen=True)
class Report:
    raw: Sample  # as a driver reads it
    command: Sample  # that the student answered with
    standing: int


class Watcher(ABC):
    """Like a `Driver`, but it sends no commands. One thread calls all of its methods.

    Attributes:
        student: The id of the board's student, once connected.
        rate: Of its reports (Hz).
        how_to_start: For the user.
        can_start: Whether `start` does anything.
    """

    student: str
    rate: float
    how_to_start: str
    can_start = False

    @abstractmethod
    def connect(self) -> None:
        """Open the link. A student that is driving goes on, unless that resets the board.

        After a `LinkError` it is called again, following `close`.
        """

    @abstractmethod
    def read(self) -> Report:
        """Wait for the next one."""

    def start(self) -> None:  # noqa: B027
        """Ask the student to start. This is called again and again until it does."""

    @abstractmethod
    def stop(self) -> None:
        """Likewise, until a report shows that it has stopped."""

    @abstractmethod
    def close(self) -> None:
        """Stop the student if the link still allows it, and release the link."""
