"""The interface of a byte stream to a rig: serial, TCP or Bluetooth."""

from abc import ABC, abstractmethod

POLL = 0.02  # s that a read waits for its first byte; a USB adapter may hold one back for 16 ms


class Transport(ABC):
    resets_board = False  # when opened
    routes = 1  # ways to write, such as BLE characteristics; only an answer shows which works

    @abstractmethod
    def read(self) -> bytes:
        """What has arrived; empty after `POLL` with nothing."""

    @abstractmethod
    def write(self, data: bytes, is_stop: bool = False) -> None:
        """A slow link may skip a write in favour of a newer one, but never a stop."""

    @abstractmethod
    def close(self) -> None: ...

    def discard_input(self) -> None:  # noqa: B027
        """Forget what has arrived, where replies have no frames to find them by."""

    def try_route(self, route: int) -> None:  # noqa: B027
        """Write by this route for now. It is no fault if that fails."""

    def keep_route(self, route: int) -> None:  # noqa: B027
        """The rig has answered what went by this route: use it from now on."""
