"""One servo on its joint: its counts as positions, the goals that it takes, and its faults."""

import math
from collections import deque
from collections.abc import Iterator

from sim2real.core.servos import COUNTS_PER_TURN
from sim2real.deploy.drivers.servos.calibration import ServoCalibration
from sim2real.deploy.drivers.servos.families import (
    BAD_VOLTAGE,
    COUNT,
    DYNAMIXEL,
    HOT,
    Family,
    Registers,
)
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.bearings import opens

# In counts.
SLACK = 20  # by which a joint at rest may lie beyond its servo's limits, and move when armed
WRAP_MARGIN = 8  # between a goal and the wrap, past which a servo would go the long way round
CUT_SHORT = 100  # of a joint's travel, that its servo's limits may leave out
MOST_SAG = 100  # of a loaded joint below its goal
LARGEST_OFFSET = 1024  # that a Dynamixel applies in its single-turn mode

LAG = 0.15  # s by which a moving joint may trail its goal
RECENT = 4  # goals that are remembered
SPARE_DEGREES = 5  # °C below the temperature at which a servo lets go, and the arm would fall
LEAST_SUPPLY = 0.7  # of the voltage at the start
# The calibrated travel as a fraction of the model's.
USUAL_TRAVEL, LEAST_TRAVEL = (0.75, 1.33), 0.33


def nearest_turn(counts: int, near: float) -> int:
    """The same angle, in the turn that is closest to `near`."""
    return counts + COUNTS_PER_TURN * round((near - counts) / COUNTS_PER_TURN)


def is_full_turn(travel: tuple[int, int]) -> bool:
    """As LeRobot records a joint whose stops it does not measure."""
    return travel[1] - travel[0] >= COUNTS_PER_TURN - 1


class Servo:
    """Its positions are in the robot's terms, to which `Conventions` are then applied.

    Args:
        name: The robot's name for the joint.
        scale: The model's units in one of the robot's, which is negative for a reversed joint.
        registers: All that the servo holds.
    """

    def __init__(
        self,
        name: str,
        joint: Joint,
        scale: float,
        guarded: GuardedRobot,
        family: Family,
        calibration: ServoCalibration,
        registers: Registers,
    ) -> None:
        self.name, self.id, self.registers = name, calibration.id, registers
        self.command, self.is_commanded = f"{name}.command", joint in guarded.commanded
        self._joint, self._scale, self._family = joint, scale, family
        self._travel = self._allowed = low, high = calibration.travel
        self._step = COUNT  # in the robot's unit
        if joint.is_slide and joint.range:
            self._step = (joint.range[1] - joint.range[0]) / (high - low) / abs(scale)
        if calibration.drive_mode % 2 and "drive_mode" not in registers:
            self._step = -self._step
        counts, position = self._landmark(guarded)
        self._zero = counts - position / scale / self._step  # counts
        self._counts = nearest_turn(registers["position"], (low + high) / 2)
        self._first_voltage = registers["voltage"]
        self._suspected: dict[str, str] = {}
        self._measured_faults: list[str] = []
        self.take(registers)

    def __str__(self) -> str:
        return f"{self.name} (id {self.id})"

    def _landmark(self, guarded: GuardedRobot) -> tuple[float, float]:
        """A place on the joint that both know: in counts, and in the model."""
        (low, high), joint = self._travel, self._joint
        if is_full_turn(self._travel) or not joint.range:
            return (low + high) / 2, joint.home
        if joint.name in guarded.gripper_names:  # closed, since a model seldom opens as wide
            closed = 0 if opens(guarded.robot, joint) else 1
            ends = (low, high) if self._step * self._scale > 0 else (high, low)
            return ends[closed], joint.range[closed]
        return (low + high) / 2, sum(joint.range) / 2

    def take(self, reply: Registers) -> None:
        """Take in a reply that holds the position."""
        self.registers = self.registers | reply
        self._counts = nearest_turn(reply["position"], self._counts)
        self._turns = self._counts - self._present  # counts that the servo's own number lacks
        if "temperature" in reply:  # a fault must show twice, as single readings have spikes
            found = dict(self._out_of_bounds())
            self._measured_faults = [found[kind] for kind in found if kind in self._suspected]
            self._suspected = found

    @property
    def position(self) -> float:
        return (self._counts - self._zero) * self._step

    @property
    def speed(self) -> float:
        return self.registers["speed"] * self._family.speed_unit * self._step

    def start_here(self) -> None:
        """Allow goals from where it stands, even if that is a little outside its travel."""
        self._allowed = min(self._travel[0], self._counts), max(self._travel[1], self._counts)
        self._goals = deque([self.registers["goal"]] if self.registers["torque"] else [], RECENT)

    def aim_at(self, position: float) -> int:
        """The goal for a command."""
        self._goals.append(goal := self.goal_for(position))
        return goal

    def holding_goal(self, safe: float) -> int:
        """The goal that stops it where it is. `safe` is the stop's command, which may be old.

        A loaded joint sags below its goal, and would sink again if it were sent its own position.
        So it keeps the part of its last goal's lead that its speed does not explain. A larger lead
        than a sag means that it is blocked, and must push no more.
        """
        here, passed_on = self.goal_for(self.position), self.goal_for(safe)
        # The safety stop sends its command a moment before it says that it has stopped.
        lead = next((goal for goal in reversed(self._goals) if goal != passed_on), passed_on) - here
        lag = round(self.speed / self._step * LAG)
        sag = min(max(lead - lag, min(lead, 0)), max(lead, 0))
        return here + sag * (abs(sag) <= MOST_SAG)

    def goal_for(self, position: float) -> int:
        """The goal register's value, on the turn that the servo itself is counting."""
        counts = round(position / self._step + self._zero)
        goal = min(max(counts, self._allowed[0]), self._allowed[1]) - self._turns
        if limits := self._limits:
            goal = min(max(goal, limits[0]), limits[1])
        return goal

    def faults(self) -> list[str]:
        """Why it must not be driven now."""
        bits = self.registers["error"] | self.registers["alarm"]
        alarms = [alarm for bit, alarm in self._family.alarms.items() if bits & bit]
        found = self._measured_faults + [self._suspected.get(each, each) for each in alarms]
        found = found or [f"reports the error {bits:#x}"] * bool(bits)
        return [f"{self} {fault}" for fault in dict.fromkeys(found)]

    def obstacles(self) -> Iterator[str]:
        """Why it cannot be armed, besides its faults."""
        mode, modes, limits = self.registers["mode"], self._family.position_modes, self._limits
        if mode not in modes:
            yield (
                f"{self} is in operating mode {mode}, which does not take positions: set mode "
                f"{modes[0]} with its maker's tool, or by connecting with LeRobot"
            )
        elif self.is_cut_short:
            yield (
                f"{self} cannot be sent over its whole travel, which crosses its encoder's wrap or "
                "its own angle limits: `sim2real setup` offers to correct that"
            )
        elif limits and not self.registers["torque"]:
            beyond = max(limits[0] - self._present, self._present - limits[1])
            if beyond > COUNTS_PER_TURN / 2 and not 0 <= self._present < COUNTS_PER_TURN:
                yield (
                    f"{self} has counted a turn, and would unwind it: move it by hand to the "
                    "middle of its range, and switch the power off and on. Connecting once with "
                    "a recent LeRobot stops a Feetech from counting turns"
                )
            elif beyond > SLACK:
                yield (
                    f"{self} stands {math.degrees(beyond * COUNT):.0f}° beyond its own angle "
                    "limits, and would jump: move it by hand towards the middle of its range"
                )
        if self._travel_ratio < LEAST_TRAVEL:
            yield f"{self._travel_in_words}: calibrate it again, and check `scales` in rig.py"

    def doubts(self) -> Iterator[str]:
        """What may make its zero wrong."""
        is_usual = USUAL_TRAVEL[0] < self._travel_ratio < USUAL_TRAVEL[1]
        if not (is_usual or is_full_turn(self._travel) or self._travel_ratio < LEAST_TRAVEL):
            yield f"{self._travel_in_words}, so its zero may be wrong: check it on the live page"
        offset = self.registers["homing_offset"]
        if self._family is DYNAMIXEL and self._limits and abs(offset) > LARGEST_OFFSET:
            yield (
                f"{self} has a homing offset of {offset}, which it ignores in operating mode 3, so "
                "its zero may be wrong. LeRobot calibrates in mode 4"
            )

    @property
    def is_cut_short(self) -> bool:
        """Whether the model's joint goes where the servo takes no goal."""
        if not (limits := self._limits):
            return False
        ends = [end / self._scale / self._step + self._zero for end in self._joint.span(1)]
        low, high = max(min(ends), self._travel[0]), min(max(ends), self._travel[1])
        return max(limits[0] - low, high - limits[1]) > CUT_SHORT

    @property
    def _limits(self) -> tuple[int, int] | None:
        if not (limits := self._family.goal_limits(self.registers)):
            return None
        low, high = limits
        return low or WRAP_MARGIN, high - WRAP_MARGIN * (high == COUNTS_PER_TURN - 1)

    @property
    def _present(self) -> int:
        """A single-turn Dynamixel counts turns while it is limp, and drops them when armed."""
        drops_turns = self._family is DYNAMIXEL and self._limits
        position = self.registers["position"]
        return position % COUNTS_PER_TURN if drops_turns else position

    @property
    def _travel_ratio(self) -> float:
        if not self._joint.range:
            return 1.0
        travel = abs((self._travel[1] - self._travel[0]) * self._step * self._scale)
        return travel / (self._joint.range[1] - self._joint.range[0])

    @property
    def _travel_in_words(self) -> str:
        return f"{self} was calibrated over {self._travel_ratio:.0%} of its range in the model"

    def _out_of_bounds(self) -> Iterator[tuple[str, str]]:
        """By the servo's own limits. Each is an alarm, and the same with its figure."""
        temperature, voltage = self.registers["temperature"], self.registers["voltage"]
        if 0 < self.registers["max_temperature"] - SPARE_DEGREES <= temperature:
            yield (
                HOT,
                f"{HOT}, at {temperature} °C: support the robot, make it limp, and let it cool",
            )
        if voltage < max(self.registers["min_voltage"], LEAST_SUPPLY * self._first_voltage):
            yield BAD_VOLTAGE, f"is short of voltage, at {voltage / 10:g} V: check the power supply"
