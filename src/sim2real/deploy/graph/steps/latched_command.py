"""The last command from the user's own node, which stays in force until its next one."""

import math
from dataclasses import replace

from sim2real.control.arming import STALE_COMMAND
from sim2real.control.safety import Reason
from sim2real.core.signals import Sample
from sim2real.rig.declaration import Rig
from sim2real.rig.topics import NANOSECONDS


class LatchedCommand:
    """Its age is counted in the readings' stamps, so it follows simulated time too."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.command: Sample = {}
        self._rest: Sample = {}
        self._came_at = 0  # ns

    def rest_at(self, safe: Sample) -> None:
        """Replace the command with `safe`, which then stays fixed so that a servo cannot sag."""
        self.command = self._rest = safe

    def take(self, requested: Sample, stamp: int) -> None:
        """A topic gives NaN for whatever a message leaves out."""
        given = {name: value for name, value in requested.items() if not math.isnan(value)}
        self.command, self._came_at = self._rig.with_defaults(given), stamp

    def stale_reason(self, stamp: int) -> Reason | None:
        """The stop for a command that is too old. A safe command never becomes stale."""
        age = (stamp - self._came_at) / NANOSECONDS
        if self.command == self._rest or age <= self._rig.stale_after:
            return None
        why = f"the command is stale: your node must publish every {self._rig.stale_after:g} s"
        return replace(STALE_COMMAND, why=why, disarms=age > self._rig.disarm_after)
