"""Whether a policy is the one that drove a recorded run."""

from collections.abc import Iterable

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, select
from sim2real.data.bags.recording import Recording
from sim2real.data.bags.storage import is_bag
from sim2real.rig.topics import ARMED

CHECKED_TICKS = 3000
MISMATCH = 0.02  # of the largest command: a difference that rounding cannot explain
MOST_WRONG = 0.1  # of the ticks; a reading that the policy's node missed upsets a few
# Another program's log is rounded, and may lack some of what its policy saw.
CHECKED_ROWS = 300
LEAST_EXPLAINED = 0.3  # of the variance of its commands


def find_driver(
    recording: Recording, policies: Iterable[Policy], params: Params, name: str
) -> Policy:
    """The first policy that, given the bag's readings, asks for the bag's commands."""
    rig, raw = recording.rig, recording[recording.rig.topics.raw]
    if rig.courses.read:
        rig = rig.on_course(recording.course)
    armed, is_log = raw[ARMED] == 1, not is_bag(recording.path)
    if not len(ticks := np.flatnonzero(armed)[: CHECKED_ROWS if is_log else CHECKED_TICKS]):
        raise UserError(f"{recording.path}: the {rig.name} was never armed")
    readings, stamps = rig.readings(select(raw.signals, ticks), params), raw.stamps[ticks]
    for topic in rig.topics.sensors.values():
        if topic in recording:  # the run's own calibration may not be that of `params`
            readings |= recording[topic].held_at(stamps)
    if rig.topics.requested not in recording:
        raise UserError(f"{recording.path} holds no commands, so it cannot show what drove it")
    requested = recording[rig.topics.requested].held_at(stamps)
    logged = np.column_stack([requested[command] for command in rig.commands])
    allowed, least = MISMATCH * np.abs(logged[np.isfinite(logged)]).max(initial=0), 1.0

    for policy in policies:
        adapter, asked = PolicyAdapter(rig, params, policy.settings), []
        for index, is_newly_armed in enumerate(np.diff(armed, prepend=False)[ticks]):
            if is_newly_armed:  # a new run, for the policy's node too
                adapter.reset()
                policy.reset()
            observation = adapter.observe(select(readings, slice(index, index + 1)))
            commands = policy.request(adapter, observation)
            asked.append([commands[command][0] for command in rig.commands])
        is_right = np.isclose(asked, logged, rtol=0, atol=allowed, equal_nan=True).all(axis=1)
        if (wrong := 1 - is_right.mean()) <= MOST_WRONG:
            return policy
        if is_log and _explained(np.array(asked), logged) >= LEAST_EXPLAINED:
            return policy
        least = min(least, wrong)
    raise UserError(
        f"{name} did not drive {recording.path}: on its readings it asks for other commands "
        f"at {least:.0%} of ticks. Check the file, and the settings it was adopted with"
    )


def _explained(asked: Array, logged: Array) -> float:
    """R² of the logged commands."""
    spread = np.nansum(np.square(logged - np.nanmean(logged)))
    return float(1 - np.nansum(np.square(asked - logged)) / max(spread, 1e-12))
