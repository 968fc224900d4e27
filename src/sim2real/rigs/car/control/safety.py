"""The car's limits, and its reasons to stop."""

import numpy as np

from sim2real import Array, Belief, Signals, Stop
from sim2real.rigs.car.control.calibration import sees_line
from sim2real.rigs.car.control.settings import CarSettings
from sim2real.rigs.car.hardware import LIFTED_COUNTS

RELEASE_MARGIN = 0.05  # m beyond the stop distance, so that noise cannot inch the car forward


def guard(belief: Belief[CarSettings]) -> Signals:
    """Whole PWM within the cap. Keeps track of what is ahead, and of the time off the line."""
    memory, settings, distance = belief.memory, belief.settings, belief.readings["range"]
    near = distance < settings.stop_distance + RELEASE_MARGIN * memory["blocked"]
    # Only an echo from further away clears the way: silence may be the blind zone.
    memory["blocked"] = np.where(np.isfinite(distance), near, memory["blocked"])
    searching = memory["blind_time"] + (1 - memory["blocked"]) * (1 / settings.rate)
    memory["blind_time"] = np.where(sees_line(belief.readings), 0, searching)
    cap = settings.pwm_cap
    return {side: np.clip(pwm, -cap, cap).round() for side, pwm in belief.requested.items()}


def is_blocked(belief: Belief[CarSettings]) -> Array:
    left, right = belief.requested["left"], belief.requested["right"]
    backing_away = (np.maximum(left, right) <= 0) & (np.minimum(left, right) < 0)
    return (belief.memory["blocked"] > 0) & ~backing_away


STOPS = {
    "lifted": Stop(
        lambda belief: belief.readings["lightest_ir"] > LIFTED_COUNTS,
        "the car is lifted: no IR sensor sees a floor",
    ),
    "lost": Stop(
        lambda belief: belief.memory["blind_time"] > belief.settings.lost_after,
        "the line was lost and not found again",
        in_experiments=False,
    ),
    "obstacle": Stop(
        is_blocked,
        "something is ahead, or its echo vanished close up. It drives on when an echo shows the "
        "way clear; with nothing in range to echo, clear the way and arm again",
        disarms=False,
    ),
}
