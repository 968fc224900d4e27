"""A running rig at a glance: what the terminal's line and the live page both show."""

from dataclasses import dataclass, field
from typing import Literal

# `held` is armed, but stopped until the cause clears. `preparing` has been asked to arm.
RunState = Literal["disarmed", "preparing", "armed", "held"]
STALE_AFTER = 1.0  # s without a reading
MAY_BE_MOVING = "THE RIG MAY STILL BE MOVING: its board has not confirmed the stop. Cut its power"
PREVIEW_PREFIX = "disarmed; the policy would ask for"  # in the log, where there is no live line


@dataclass(frozen=True)
class Summary:
    """Plain data, which passes between processes as JSON. A figure that is not known is None."""

    state: RunState = "disarmed"
    word: str = ""  # the name of the stop in force, such as `obstacle`
    why: str = ""  # explains the state, unless it is armed and free to move
    by_hand: bool = False  # whether `sim2real drive` is steering
    readings: dict[str, float] = field(default_factory=dict)  # calibrated, without the battery
    commands: dict[str, float] = field(default_factory=dict)  # as applied
    wanted: dict[str, float] = field(default_factory=dict)  # as the policy asked, even if disarmed
    age: float | None = None  # s since the newest reading came
    rate: float | None = None  # readings in each second of the wall clock
    delay: float | None = None  # s from a reading to its command
    drops: float | None = None  # the fraction of messages that the link loses
    battery: float | None = None  # V
    alarm: str = ""  # a sentence, while the rig has not confirmed a stop and may still be moving
    episode: str = ""  # how the last episode went, if episodes repeat

    @property
    def is_stale(self) -> bool:
        return self.age is None or self.age > STALE_AFTER
