"""Whether a policy is the one that drove a recorded run."""

from collections.abc import Iterable

import numpy as np

from sim2real.control.controller import Controller
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.data.bags.recording import Recording
from sim2real.rig.topics import ARMED

CHECKED_TICKS = 3000
MISMATCH = 0.02  # of the largest command: a difference that rounding cannot explain
MOST_WRONG = 0.1  # of the ticks; a reading that the policy's node missed upsets a few


def find_driver(
    recording: Recording, policies: Iterable[Policy], params: Params, name: str
) -> Policy:
    """The first policy that, given the bag's readings, asks for the bag's commands."""
    least = 1.0
    for policy in policies:
        if (wrong := _share_wrong(recording, policy, params)) <= MOST_WRONG:
            return policy
        least = min(least, wrong)
    raise UserError(
        f"{name} did not drive {recording.path}: on its readings it asks for other commands "
        f"at {least:.0%} of ticks. Check the file, and the settings it was adopted with"
    )


def _share_wrong(recording: Recording, policy: Policy, params: Params) -> float:
    stamps, asked = _replayed_requests(recording, policy, params)
    requested = recording[recording.rig.topics.requested].held_at(stamps)
    logged = np.column_stack([requested[command] for command in recording.rig.commands])
    allowed = MISMATCH * np.abs(logged[np.isfinite(logged)]).max(initial=0)
    is_right = np.isclose(asked, logged, rtol=0, atol=allowed, equal_nan=True).all(axis=1)
    return float(1 - is_right.mean())


def _replayed_requests(recording: Recording, policy: Policy, params: Params) -> tuple[Array, Array]:
    """The stamps of the first armed readings, and what `policy` asks for as tick × command."""
    rig = recording.rig
    raw = recording[rig.topics.raw]
    armed = raw[ARMED] == 1
    newly_armed = np.diff(armed, prepend=False) & armed
    if not len(ticks := np.flatnonzero(armed)[:CHECKED_TICKS]):
        raise UserError(f"{recording.path}: the {rig.name} was never armed")
    readings = _readings(recording, ticks, params)
    controller, commands = Controller(rig, params, policy.settings), []
    for index, tick in enumerate(ticks):
        if newly_armed[tick]:  # a new run, for the policy's node too
            controller.reset()
            policy.reset()
        observation = controller.observe(select(readings, slice(index, index + 1)))
        asked = policy.request(controller, observation)
        commands.append([asked[command][0] for command in rig.commands])
    return raw.stamps[ticks], np.array(commands)


def _readings(recording: Recording, ticks: Array, params: Params) -> Signals:
    """With the run's own calibration where the bag has it, which may not be that of `params`."""
    rig = recording.rig
    raw = recording[rig.topics.raw]
    readings = rig.readings(select(raw.signals, ticks), params)
    for topic in rig.topics.sensors.values():
        if topic in recording:
            readings |= recording[topic].held_at(raw.stamps[ticks])
    return readings
