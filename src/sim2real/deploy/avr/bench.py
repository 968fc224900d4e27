"""Firmware in the loop: boards wired to simulated rigs, in simulated time."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Any

from sim2real.deploy.avr.board import Board
from sim2real.sim.plant import Plant


class Bench(ABC):
    """One board for each world of the plant. A host talks to the first."""

    boards: list[Board]
    plant: Plant
    slice: float  # s of simulated time between exchanges of pins and physics

    def __init__(self) -> None:
        self.time = 0.0
        self._in_flight: deque[tuple[float, bytes]] = deque()

    @property
    def board(self) -> Board:
        return self.boards[0]

    def write(self, data: bytes) -> None:
        """Bytes from the host, which reach the board after the link's delay."""
        self._in_flight.append((self.time + self.link_delay, data))

    def advance(self, seconds: float) -> bytes:
        """Run board and rig together, and return what the board sent."""
        for _ in range(max(1, round(seconds / self.slice))):
            while self._in_flight and self._in_flight[0][0] <= self.time + self.slice / 2:
                self.board.write(self._in_flight.popleft()[1])
            self.board.run(self.slice)
            self.exchange()
            self.time += self.slice
        return self.board.read()

    def result(self) -> dict[str, Any]:
        scores = {name: values[0].item() for name, values in self.plant.scores().items()}
        return {"outcome": self.plant.world.outcome[0], "scores": scores}

    def start_students(self) -> None:
        """Run `starting` to its end, while the simulated rigs stay at rest."""
        for seconds in self.starting():
            for board in self.boards:
                board.run(seconds)

    def starting(self) -> Iterator[float]:
        """Starts the boards' students as a user would, and yields each wait (s) that this takes."""
        return iter(())

    @property
    @abstractmethod
    def link_delay(self) -> float:
        """The params' delay (s), less the time that the emulated serial line already takes."""

    @abstractmethod
    def exchange(self) -> None:
        """Step the rigs by one slice with the boards' outputs, then set the boards' inputs."""
