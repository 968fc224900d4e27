"""How `doctor` and `measure` find out which way a real robot's joints turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

# Given a question and its possible answers, it returns one of those. The last is the default.
Ask = Callable[[str, Sequence[str]], str]


class DirectionCheck(ABC):
    @abstractmethod
    def problems(self) -> list[str]:
        """What was found to turn the wrong way, with the cure."""

    @abstractmethod
    def unchecked(self) -> list[str]:
        """What is not yet known, with how to find it out."""

    @abstractmethod
    def run(self, ask: Ask | None, say: Callable[[str], None]) -> None:
        """Move each joint a little, and save what that shows. `ask` is None if nobody is there."""
