"""A driver for a board that runs its own policy, a student, while the host only watches."""

from abc import abstractmethod
from enum import IntEnum

from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver


class StudentState(IntEnum):
    """The student's state, or why it stopped, as the firmware sends it. Never renumber these."""

    WAITING, WARNING, DRIVING, BY_BUTTON, BY_HOST, BAD_SENSOR, NOT_HANGING, HOST_LOST = range(8)
    STOPPED, HELD = 0x40, 0x80  # plus the number of one of the student's own stops


class StudentDriver(Driver):
    """A `Driver` that sends no commands. One thread calls all of its methods.

    `connect` leaves a running student running, unless opening the link resets the board. `prepare`
    asks the student to start and `stop` asks it to stop; each is repeated until `state` shows it.

    Attributes:
        student: The id of the board's student, once connected.
        rate: Readings per second.
        command: What the student answered the last reading with.
        state: A `StudentState`, as of the last reading.
        how_to_start: Instructions for the user.
        can_start: Whether the host can start the student, with `prepare`.
    """

    student: str
    rate: float
    command: Sample
    state: int
    how_to_start: str
    can_start = False

    def send(self, command: Sample, reading: Sample) -> None:
        """The student makes its own commands."""

    @abstractmethod
    def stop(self, command: Sample, reading: Sample) -> None:
        """Ask the student to stop. `command` is empty."""
