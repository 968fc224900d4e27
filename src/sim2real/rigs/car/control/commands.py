"""The car's last few commands, some of which are still on their way over the link.

Each is kept as a `throttle` and a `steering`: half the sum of the two sides' PWM and half their
difference, as fractions of full drive. Positive steering turns left.
"""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.hardware import TICK

OLDEST_COMMAND = 0.6  # s; the policy sees older commands as this old
KEPT_COMMANDS = round(OLDEST_COMMAND / TICK)
PLACES = np.arange(KEPT_COMMANDS)


def record_command(belief: Belief, left: Array, right: Array) -> None:
    """Adds a command, given as each side's PWM, to the history."""
    full_drive = belief.settings.drive_range[0]
    belief.memory.push("throttle", (right + left) / (2 * full_drive), KEPT_COMMANDS)
    belief.memory.push("steering", (right - left) / (2 * full_drive), KEPT_COMMANDS)


def recent_commands(belief: Belief) -> Signals:
    """The throttle and the steering, as world × age with the newest first."""
    return {name: belief.memory.recent(name, KEPT_COMMANDS) for name in ("throttle", "steering")}


def pending_commands(belief: Belief, seconds: Array) -> Signals:
    """The throttle and the steering of the last `seconds`, each summed over that time (s)."""
    tick = 1 / belief.settings.rate
    is_pending = np.round(seconds / tick)[:, None] > PLACES
    recent = recent_commands(belief).items()
    return {name: tick * (commands * is_pending).sum(axis=1) for name, commands in recent}


def command_in_force(belief: Belief) -> Signals:
    """The throttle and the steering that the firmware says it has applied."""
    # The age is NaN until the first command arrives, and fmin then picks the oldest place.
    age = np.fmin(belief.readings["command_age"], KEPT_COMMANDS / belief.settings.rate)
    is_in_force = np.maximum(np.round(age * belief.settings.rate) - 1, 0)[:, None] == PLACES
    recent = recent_commands(belief).items()
    return {name: (commands * is_in_force).sum(axis=1) for name, commands in recent}
