"""The registers of each family of servos, from the makers' control tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sim2real.core.servos import COUNTS_PER_TURN

COUNT = math.tau / COUNTS_PER_TURN  # rad

Registers = dict[str, int]  # one servo's, by name

# Registers that lie together, and are read in one packet.
MOTION = ("position", "speed")
STATE = ("torque", "temperature", "alarm")  # and all that lies between, which includes `MOTION`
STORED = ("model", "mode", "min_limit", "homing_offset")  # likewise. These are in EEPROM.


@dataclass(frozen=True)
class Register:
    """A little-endian number. One of four bytes is in two's complement.

    Attributes:
        sign_bit: For Feetech's signed numbers, which are a magnitude with this bit set if negative.
    """

    address: int
    size: int = 1
    sign_bit: int | None = None

    @property
    def end(self) -> int:
        return self.address + self.size

    def decode(self, data: bytes) -> int:
        value = int.from_bytes(data, "little", signed=self.size == 4)
        if self.sign_bit and value & (sign := 1 << self.sign_bit):
            return -(value & (sign - 1))
        return value

    def encode(self, value: int) -> bytes:
        if self.sign_bit and value < 0:
            value = -value | 1 << self.sign_bit
        return value.to_bytes(self.size, "little", signed=self.size == 4)


@dataclass(frozen=True)
class Family:
    """Servos that share a protocol and a control table.

    Attributes:
        bauds: The rates that they can be set to, the likeliest first.
        settings: The registers that change how a servo follows its goal.
        alarms: What each bit of a servo's alarm says of it.
        speed_unit: In counts/s.
        position_modes: The operating modes in which the goal is a position.
    """

    name: str
    bauds: Sequence[int]
    registers: Mapping[str, Register]
    settings: Sequence[str]
    alarms: Mapping[int, str]
    speed_unit: float
    position_modes: Sequence[int]

    def goal_limits(self, servo: Registers) -> tuple[int, int] | None:
        """The goals that a servo takes, or None if it counts turns and takes any."""
        limits = servo["min_limit"], servo["max_limit"]
        counts_turns = limits == (0, 0) if self is FEETECH else servo["mode"] != SINGLE_TURN
        return None if counts_turns else limits

    def settings_of(self, servo: Registers) -> Registers:
        settings = {name: servo[name] for name in self.settings}
        if self is FEETECH and settings["acceleration"] == 254:
            settings["acceleration"] = 0  # both ask for the most: LeRobot writes 254, power-up 0
        return settings


HOT, OVERLOADED = "is too hot", "is overloaded"
BAD_VOLTAGE, BAD_ENCODER = "has too low or too high a voltage", "has a fault in its encoder"
SINGLE_TURN, MULTI_TURN, CURRENT_LIMITED = 3, 4, 5  # Dynamixel's position modes

FEETECH = Family(
    name="feetech",
    bauds=(1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400, 19_200),
    registers={
        "model": Register(3, 2),
        "min_limit": Register(9, 2, sign_bit=15),
        "max_limit": Register(11, 2, sign_bit=15),
        "max_temperature": Register(13),  # °C
        "min_voltage": Register(15),  # 0.1 V
        "p_gain": Register(21),
        "d_gain": Register(22),
        "i_gain": Register(23),
        "homing_offset": Register(31, 2, sign_bit=11),
        "mode": Register(33),
        "torque": Register(40),
        "acceleration": Register(41),
        "goal": Register(42, 2, sign_bit=15),  # writing it switches the torque on
        "goal_speed": Register(46, 2, sign_bit=15),
        "torque_limit": Register(48, 2),
        "lock": Register(55),  # of the EEPROM
        "position": Register(56, 2, sign_bit=15),
        "speed": Register(58, 2, sign_bit=15),
        "voltage": Register(62),
        "temperature": Register(63),
        "alarm": Register(65),  # the same bits as a reply's error byte
    },
    settings=("model", "p_gain", "i_gain", "d_gain", "acceleration", "goal_speed", "torque_limit"),
    alarms={1: BAD_VOLTAGE, 2: BAD_ENCODER, 4: HOT, 8: "draws too much current", 32: OVERLOADED},
    speed_unit=1.0,
    position_modes=(0,),
)

DYNAMIXEL = Family(
    name="dynamixel",
    bauds=(1_000_000, 57_600, 2_000_000, 3_000_000, 4_000_000, 115_200, 4_500_000, 9_600),
    registers={
        "model": Register(0, 2),
        "drive_mode": Register(10),
        "mode": Register(11),
        "homing_offset": Register(20, 4),
        "max_temperature": Register(31),
        "min_voltage": Register(34, 2),
        "max_limit": Register(48, 4),
        "min_limit": Register(52, 4),
        "torque": Register(64),
        "alarm": Register(70),  # a reply's own error byte says only that there is one
        "d_gain": Register(80, 2),
        "i_gain": Register(82, 2),
        "p_gain": Register(84, 2),
        "profile_acceleration": Register(108, 4),
        "profile_velocity": Register(112, 4),
        "goal": Register(116, 4),
        "speed": Register(128, 4),
        "position": Register(132, 4),
        "voltage": Register(144, 2),
        "temperature": Register(146),
    },
    settings=("model", "p_gain", "i_gain", "d_gain", "profile_acceleration", "profile_velocity"),
    alarms={1: BAD_VOLTAGE, 4: HOT, 8: BAD_ENCODER, 16: "has an electrical fault", 32: OVERLOADED},
    speed_unit=0.229 / 60 * COUNTS_PER_TURN,
    position_modes=(SINGLE_TURN, MULTI_TURN, CURRENT_LIMITED),
)

FAMILIES = {family.name: family for family in (FEETECH, DYNAMIXEL)}
