"""Eases a legged robot into its stance, and stops it safely, in training and on the robot."""

import numpy as np

from sim2real.control.safety import Guard
from sim2real.control.settling import Settling
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.memory import Memory
from sim2real.robots.jointed.guard.guarded import not_following
from sim2real.robots.legged.real.posture import BAD_IMU, HAS_TIPPED, NEAR, Posture

HANDOVER = 0.3  # s in which a controller's commands take over from the stance
PATIENCE = 1.0  # s for which a joint may be blocked
BAD_READINGS = 3  # of the IMU in a row, that stop the robot
SETTLING_SPEED = 2.5  # rad/s at which a stop moves the legs
STRIDE = 1.0  # rad from the stance, beyond which a joint is not walking


class LegGuard(Guard):
    """Takes the legs along a straight line to the stance, and only then lets commands through.

    A robot that starts near its stance is handed over at once.

    Args:
        speed: Of the joint that has furthest to go, in rad/s.
        waiting: Commands of wheels that stay still until it stands. A balancer's must not.
    """

    def __init__(self, posture: Posture, rate: float, speed: float, waiting: list[str]) -> None:
        self._posture, self._waiting = posture, waiting
        self._step, self._share_step = speed / rate, 1 / (HANDOVER * rate)
        self._patience = PATIENCE * rate
        self.reasons = [BAD_IMU, HAS_TIPPED, *map(not_following, posture.names)]

    def filter(self, belief: Belief, asked: Signals, last: Signals) -> tuple[Signals, list[Array]]:
        posture, memory, is_first = self._posture, belief.memory, belief.ticks == 0
        pose, before = posture.pose(belief.readings), posture.stacked(last)
        distance = posture.distance(before)
        eased = posture.stance + (before - posture.stance) * self._remaining(distance)[:, None]

        # The controller's share of the command, which is 0 until the stance is reached.
        share = memory["guard.share"]
        share = share + self._share_step * ((share > 0) | (distance <= self._step))
        share = np.where(is_first & (distance < NEAR), 1.0, np.minimum(share, 1.0))
        memory["guard.share"], weight = share, share[:, None]
        blended = (1 - weight) * posture.stance + weight * posture.stacked(asked)
        commands = np.where(weight > 0, blended, eased)
        allowed = posture.named(commands) | {name: share * asked[name] for name in self._waiting}

        is_sound, is_tipped = posture.attitude(belief.readings)
        memory["guard.bad"] = bad = (memory["guard.bad"] + 1) * (is_tipped | ~is_sound)
        is_sure = is_first | (bad >= BAD_READINGS)
        is_blocked = posture.blocked_for(memory, "guard.blocked", pose, before) > self._patience
        return allowed, [is_sure & ~is_sound, is_sure & is_tipped, *is_blocked.T]

    def _remaining(self, distance: Array) -> Array:
        """The fraction of the way to the stance that is left after this tick."""
        return 1 - self._step / np.maximum(distance, self._step)


class LegSettling(Settling):
    """A stop takes a walking robot back to its stance, so that all its feet come down.

    One that is still rising, or that its controller has laid down, keeps its last commands: its
    own positions would let it sag. One that has tipped over or is blocked is sent its own
    positions, so that its motors do not push.
    """

    def __init__(self, posture: Posture, rate: float) -> None:
        self._posture, self._patience = posture, PATIENCE * rate / 2
        steps = (SETTLING_SPEED / rate * posture.scales).tolist()
        self.steps = dict(zip(posture.commands, steps, strict=True))
        self.idle = dict(zip(posture.commands, posture.stance.tolist(), strict=True))

    def pose(self, memory: Memory, readings: Signals, last: Signals) -> Signals:
        posture = self._posture
        pose, before = posture.pose(readings), posture.stacked(last)
        pose = np.where(np.isfinite(pose), pose, before)
        is_sound, is_tipped = posture.attitude(readings)
        is_standing = is_sound & (posture.distance(before) < NEAR)
        memory["stop.has_stood"] = has_stood = (memory["stop.has_stood"] > 0) | is_standing
        is_walking = has_stood & (posture.distance(pose) < STRIDE)
        is_blocked = posture.blocked_for(memory, "stop.blocked", pose, before) > self._patience
        gives_way = is_tipped | is_blocked.any(axis=1)
        upright = np.where(is_walking[:, None], posture.stance, before)
        return posture.named(np.where(gives_way[:, None], pose, upright))
