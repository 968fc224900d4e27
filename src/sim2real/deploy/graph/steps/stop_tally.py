"""How much of a run was spent stopped, and why."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sim2real.control.safety import Reason

NOT_ARMED = Reason("disarmed", "it was not armed: add armed:=true, or run `sim2real arm`")
NOT_READY = Reason("preparing", "it was asked to arm, but the rig did not become ready")
NOTABLE_FRACTION = 0.5  # fraction of the run spent stopped, above which the result says why


class StopTally:
    """Time spent disarmed counts only if the rig never ran, or if a fault ended its running.

    Args:
        asked_for: The stops that the user asked for, which are not faults.
    """

    def __init__(self, asked_for: Sequence[Reason]) -> None:
        self._stops: dict[str, Reason] = {}
        self._not_faults = {each.word: each for each in (NOT_ARMED, NOT_READY, *asked_for)}
        # Seconds by each stop's word. The key None counts the time spent running.
        self._armed: dict[str | None, float] = defaultdict(float)
        self._since_armed: dict[str | None, float] = defaultdict(float)

    def note(self, stop: Reason) -> None:
        self._stops[stop.word] = stop

    def add(self, seconds: float, stop: Reason | None, is_armed: bool) -> None:
        (self._armed if is_armed else self._since_armed)[stop.word if stop else None] += seconds
        if is_armed:
            self._since_armed.clear()

    def report(self) -> dict[str, Any]:
        counted = self._armed.copy()
        for word, seconds in self._since_armed.items():
            if not self._armed or word not in self._not_faults:
                counted[word] += seconds
        total = sum(counted.values())
        share = 1 - counted[None] / total if total else 0.0
        report = {"stops": list(self._stops), "stopped_share": round(share, 3)}
        if share <= NOTABLE_FRACTION:
            return report
        longest = max(filter(None, counted), key=counted.__getitem__)
        why = (self._not_faults | self._stops)[longest].why
        return {"summary": f"stopped for {share:.0%} of the run ({longest}): {why}", **report}
