"""What both makers' servos share: a control table, an encoder and a geared DC motor."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

TURN = 4096  # counts
COUNT = 2 * math.pi / TURN  # rad
BROADCAST = 0xFE
BOOT_TIME = 0.3  # s


class Register(NamedTuple):
    address: int
    size: int  # bytes
    initial: int = 0
    writable: bool = True


class Request(NamedTuple):
    """A packet from the computer."""

    id: int
    instruction: int
    data: bytes
    size: int  # bytes on the wire


class Reply(NamedTuple):
    id: int
    packet: bytes
    delay: float  # s, after the packet before it


@dataclass(frozen=True)
class Product:
    """A data sheet."""

    firmware: type
    rated_volts: float
    stall_torque: float  # N·m, at the rated voltage
    free_speed: float  # rad/s, at the rated voltage
    armature: float  # kg·m², an estimate
    supply: float  # V, as its kits are powered
    registers: dict = field(default_factory=dict)  # initial values that set this product apart


class Servo:
    """`servo["p_gain"]` reads a register. Setting one is the owner's own tool, and is not counted.

    A test may set `volts`, `temperature`, `overloaded` and `silent`, which cuts the data wire only.
    """

    TABLE: dict[str, Register]
    BAUD_RATES: tuple[int, ...]
    FIRST_RAM_ADDRESS: int
    LEAST_VOLTS = 3.0  # below which its processor stops

    def __init__(self, product, joint, id, zero, direction):
        self.product, self.joint = product, joint
        self.zero, self.direction = zero, direction  # the encoder's count at 0 rad, and its sign
        self.volts, self.temperature = product.supply, 34  # V, °C
        self.overloaded = self.silent = False
        self.eeprom_writes = []  # (register, value), whether or not a lock kept it from being saved
        self.jumps = []  # rad from the joint to its goal, each time that torque came on
        self.goals = []  # (time, rad) of each goal that was accepted
        self.time = self.angle = self.speed = self.duty = 0.0
        self.target = self.setpoint = self._setpoint_speed = 0.0  # rad, rad, rad/s
        self.is_on, self._boots_at, self._strained_for, self._whole_turns = True, 0.0, 0.0, 0
        self._table, self._eeprom = bytearray(256), bytearray(self.FIRST_RAM_ADDRESS)
        self._initial = {name: each.initial for name, each in self.TABLE.items()}
        self._initial |= product.registers
        for name, value in (self._initial | {"id": id}).items():
            self[name] = value

    def __getitem__(self, name):
        address, size, *_ = self.TABLE[name]
        return self.decode(name, self._table[address : address + size])

    def __setitem__(self, name, value):
        self._put(name, value)
        self._save(name)

    @property
    def baud_rate(self):
        return self.BAUD_RATES[self["baud_rate"]]

    @property
    def has_torque(self):
        return self.is_on and self["torque_enable"] == 1

    @property
    def eeprom(self):
        return bytes(self._eeprom)

    def position_at(self, angle):
        """What its position register would hold, were the joint at `angle`."""
        return self.position_of(round(self._count(angle)) - TURN * self._whole_turns)

    def reboot(self):
        """As after a dip in its supply: torque goes off, and it is silent for a moment."""
        self.is_on, self._boots_at = False, self.time + BOOT_TIME

    def boot(self):
        self._table[: self.FIRST_RAM_ADDRESS] = self._eeprom
        for name, register in self.TABLE.items():
            if register.address >= self.FIRST_RAM_ADDRESS:
                self._put(name, self._initial[name])
        self._forget_turns()
        self.is_on, self._strained_for = True, 0.0

    def read(self, address, size):
        for name, value in self.measurements().items():
            self._put(name, value)
        return bytes(self._table[address : address + size])

    def update(self, time, angle, speed):
        """Its firmware's loop."""
        elapsed, self.time, self.angle, self.speed = time - self.time, time, angle, speed
        if self.volts < self.LEAST_VOLTS:
            self.reboot()
        elif not self.is_on and time >= self._boots_at:
            self.boot()
        if not self.is_on:
            return
        if self.has_torque:
            self._follow_profile(elapsed)
        proportional, derivative, most = self.gains()
        asked = self.has_torque * (proportional * (self.setpoint - angle) - derivative * speed)
        self.duty = min(max(asked, -most), most)
        self._strained_for = self._strained_for + elapsed if abs(asked) > self.strain() else 0.0
        self.protect()

    def _follow_profile(self, elapsed):
        """A trapezoid of speed, where the registers ask for one."""
        top_speed, acceleration = self.profile()
        gap = self.target - self.setpoint
        if acceleration < math.inf:
            wanted = math.copysign(min(top_speed, math.sqrt(2 * acceleration * abs(gap))), gap)
            change = acceleration * elapsed
            self._setpoint_speed += min(max(wanted - self._setpoint_speed, -change), change)
        else:
            self._setpoint_speed = math.copysign(min(top_speed, 1e6), gap)
        step = self._setpoint_speed * elapsed
        if step * gap >= gap * gap:
            step, self._setpoint_speed = gap, 0.0
        self.setpoint += step

    def _aim(self, goal):
        """It never takes the short way across the encoder's wrap."""
        error = goal - self.position_at(self.angle)
        self.target = self.angle + self.sign() * error * COUNT
        if self.profile() == (math.inf, math.inf):
            self.setpoint = self.target

    def _switch_on(self, goal):
        self._put("torque_enable", 1)
        self.setpoint, self._setpoint_speed = self.angle, 0.0
        self._aim(goal)
        self.jumps.append(abs(self.target - self.angle))

    def _count(self, angle):
        return self.zero + self.sign() * angle / COUNT

    def _forget_turns(self):
        self._whole_turns = round(self._count(self.angle)) // TURN

    def _registers_in(self, address, size):
        return [
            name
            for name, each in self.TABLE.items()
            if each.address < address + size and address < each.address + each.size
        ]

    def _put(self, name, value):
        address, size, *_ = self.TABLE[name]
        self._table[address : address + size] = self.encode(name, value)

    def _save(self, name):
        address, size, *_ = self.TABLE[name]
        if address < self.FIRST_RAM_ADDRESS:
            self._eeprom[address : address + size] = self._table[address : address + size]
