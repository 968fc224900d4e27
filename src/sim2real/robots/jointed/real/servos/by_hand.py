"""Calibrates servos from the motions that their owner makes by hand."""

import math
from collections.abc import Collection

from sim2real.core.servos import COUNTS_PER_TURN
from sim2real.deploy.drivers.servos.calibration import ServoCalibration
from sim2real.deploy.drivers.servos.chain import Chain
from sim2real.deploy.drivers.servos.families import COUNT, DYNAMIXEL, MOTION, MULTI_TURN, STORED
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.servos.servo import LARGEST_OFFSET, is_full_turn, nearest_turn

HALF_TURN = COUNTS_PER_TURN // 2
ENOUGH = 0.7  # of a joint's range in the model, for its owner to have reached both stops
LEAST_SLIDE = 0.5  # rad that the servo of a sliding joint must turn


class Sweep:
    """Follows each servo across its encoder's wrap, and keeps the ends that it has reached."""

    def __init__(self, chain: Chain, ids: Collection[int]) -> None:
        self._chain, self._ids = chain, sorted(ids)
        found = chain.read_all(self._ids, MOTION)
        self._counts = {servo: each["position"] for servo, each in found.items()}
        self.begin()

    def begin(self) -> None:
        """Forget the ends so far."""
        self._ends = {servo: (counts, counts) for servo, counts in self._counts.items()}

    def sample(self) -> None:
        for servo, each in self._chain.read_all(self._ids, MOTION).items():
            self._counts[servo] = counts = nearest_turn(each["position"], self._counts[servo])
            low, high = self._ends[servo]
            self._ends[servo] = min(low, counts), max(high, counts)

    def travel(self, servo: int) -> float:
        """In rad."""
        low, high = self._ends[servo]
        return (high - low) * COUNT

    def servo_of(self, joint: Joint, candidates: Collection[int]) -> int | None:
        """The lowest id that has turned far enough. Limp joints further out may have swung too."""
        low, high = joint.span(1)
        needed = LEAST_SLIDE if joint.is_slide else ENOUGH * min(high - low, math.tau)
        return min((each for each in candidates if self.travel(each) >= needed), default=None)

    def entry(self, servo: int) -> ServoCalibration:
        """A joint that has made a whole turn has no stops, and is taken to be at its zero now."""
        low, high = self._ends[servo]
        if is_full_turn((low, high)):
            low, high = self._counts[servo] - HALF_TURN, self._counts[servo] + HALF_TURN
        middle = (low + high) // 2
        turns = nearest_turn(middle, HALF_TURN) - middle
        stored = self._chain.read_all([servo], STORED)[servo]
        return ServoCalibration.of(servo, stored, (low + turns, high + turns))


def free_travel(chain: Chain, entry: ServoCalibration) -> ServoCalibration:
    """Write a limp servo's EEPROM, so that it takes goals over its joint's whole travel.

    A Feetech gets a homing offset that puts the wrap opposite the middle, and the widest limits. A
    Dynamixel's offset cannot be that large in its single-turn mode, so it is made to count turns.
    """
    servo, (low, high) = entry.id, entry.travel
    middle = (low + high) // 2
    if chain.family is DYNAMIXEL:
        ignored = entry.homing_offset * (abs(entry.homing_offset) > LARGEST_OFFSET)
        chain.write_confirmed("mode", {servo: MULTI_TURN})
        shift = ignored  # which it applies from now on
    else:
        offset = nearest_turn(entry.homing_offset + middle - HALF_TURN, 0)
        offset = min(max(offset, 1 - HALF_TURN), HALF_TURN - 1)
        writes = {"homing_offset": offset, "min_limit": 0, "max_limit": COUNTS_PER_TURN - 1}
        for name, value in [("lock", 0), *writes.items(), ("lock", 1)]:
            chain.write_confirmed(name, {servo: value})
        shift = entry.homing_offset - offset
    shift = nearest_turn(middle + shift, HALF_TURN) - middle
    stored = chain.read_all([servo], STORED)[servo]
    return ServoCalibration.of(servo, stored, (low + shift, high + shift))
