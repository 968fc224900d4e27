"""Robotis's X series, by its e-Manual: Protocol 2.0, without fast reads or indirect addresses."""

import math
import struct

from support.servos.servo import BROADCAST, COUNT, TURN, Product, Register, Reply, Request, Servo

HEADER = b"\xff\xff\xfd\x00"
PING, READ, WRITE, FACTORY_RESET, REBOOT, STATUS = 1, 2, 3, 6, 8, 0x55
SYNC_READ, SYNC_WRITE, BULK_READ, BULK_WRITE = 0x82, 0x83, 0x92, 0x93
INSTRUCTION_ERROR, RANGE_ERROR, LENGTH_ERROR, LIMIT_ERROR, ACCESS_ERROR, ALERT = 2, 4, 5, 6, 7, 0x80
VOLTAGE, OVERHEAT, OVERLOAD = 1, 4, 32  # bits of the hardware error
POSITION_MODE, EXTENDED_MODE, CURRENT_BASED_MODE = 3, 4, 5
FULL_PWM = 885
RPM = 2 * math.pi / 60  # rad/s
SIGNED = {"homing_offset", "watchdog", "goal_pwm", "goal_current", "goal_speed", "goal_position"}
SIGNED |= {"pwm", "current", "speed", "position"}


def _crc_of_byte(byte):
    value = byte << 8
    for _ in range(8):
        value = value << 1 ^ (0x18005 if value & 0x8000 else 0)
    return value


CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc(data):
    value = 0
    for byte in data:
        value = (value << 8 ^ CRC_TABLE[value >> 8 ^ byte]) & 0xFFFF
    return value.to_bytes(2, "little")


class Dynamixel(Servo):
    BAUD_RATES = 9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000
    FIRST_RAM_ADDRESS = 64
    SILENCE_SPREADS = True  # each waits for the reply of the one before it
    PINGS_COLLIDE = False  # they answer a broadcast in the order of their ids
    TABLE = {
        "model": Register(0, 2, writable=False),
        "firmware": Register(6, 1, 46, writable=False),
        "id": Register(7, 1, 1),
        "baud_rate": Register(8, 1, 1),
        "return_delay": Register(9, 1, 250),  # 2 µs
        "drive_mode": Register(10, 1),
        "mode": Register(11, 1, POSITION_MODE),
        "secondary_id": Register(12, 1, 255),
        "protocol": Register(13, 1, 2),
        "homing_offset": Register(20, 4),
        "moving_threshold": Register(24, 4, 10),
        "max_temperature": Register(31, 1),
        "max_voltage": Register(32, 2),  # 0.1 V
        "min_voltage": Register(34, 2),
        "pwm_limit": Register(36, 2, FULL_PWM),
        "current_limit": Register(38, 2),
        "speed_limit": Register(44, 4),
        "max_position": Register(48, 4, 4095),
        "min_position": Register(52, 4),
        "startup": Register(60, 1),
        "shutdown": Register(63, 1, 52),
        "torque_enable": Register(64, 1),
        "led": Register(65, 1),
        "status_return_level": Register(68, 1, 2),
        "status": Register(70, 1, writable=False),  # Hardware Error Status
        "speed_i_gain": Register(76, 2, 1000),
        "speed_p_gain": Register(78, 2, 100),
        "d_gain": Register(80, 2),
        "i_gain": Register(82, 2),  # kept, but it does not act here
        "p_gain": Register(84, 2),
        "feedforward_2": Register(88, 2),
        "feedforward_1": Register(90, 2),
        "watchdog": Register(98, 1),  # 20 ms
        "goal_pwm": Register(100, 2),
        "goal_current": Register(102, 2),
        "goal_speed": Register(104, 4),
        "profile_acceleration": Register(108, 4),  # 214.577 rev/min²
        "profile_speed": Register(112, 4),  # 0.229 rpm
        "goal_position": Register(116, 4),
        "tick": Register(120, 2, writable=False),  # ms
        "moving": Register(122, 1, writable=False),
        "pwm": Register(124, 2, writable=False),
        "current": Register(126, 2, writable=False),  # on an XL430, the load in 0.1%
        "speed": Register(128, 4, writable=False),  # 0.229 rpm
        "position": Register(132, 4, writable=False),
        "voltage": Register(144, 2, writable=False),
        "temperature": Register(146, 1, writable=False),
    }
    END_OF_TABLE = 148

    @staticmethod
    def take_request(received):
        """Removes the first sound packet from `received`, with all that came before it."""
        while (start := received.find(HEADER)) >= 0 and len(received) >= start + 7:
            del received[:start]
            size = 7 + int.from_bytes(received[5:7], "little")
            if len(received) < size:
                return None
            packet = bytes(received[:size])
            if size >= 10 and crc(packet[:-2]) == packet[-2:]:
                del received[:size]
                body = packet[7:-2].replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")
                return Request(packet[4], body[0], body[1:], size)
            del received[0]
        return None

    @staticmethod
    def turns(request):
        """The ids that answer a request in turn, if it is of that kind."""
        if request.instruction == SYNC_READ:
            return list(request.data[4:])
        return list(request.data[::5]) if request.instruction == BULK_READ else None

    def answer(self, request):
        id, data, self._heard_at = self["id"], request.data, self.time
        if request.id not in (id, BROADCAST):
            return None
        if request.instruction == PING:
            reply = self._reply(self.read(0, 2) + self.read(6, 1))
            return reply._replace(delay=0.003) if request.id == BROADCAST else reply
        if request.instruction == READ and request.id == id:
            return self._answer_read(data)
        if request.instruction == SYNC_READ:
            return self._answer_read(data[:4]) if id in data[4:] else None
        if request.instruction == BULK_READ:
            start = 5 * data[::5].find(id)
            return self._answer_read(data[start + 1 : start + 5]) if start >= 0 else None
        error = self._obey(request.instruction, data)
        is_answered = request.id == id and self["status_return_level"] == 2
        return self._reply(error=error) if is_answered else None

    def _obey(self, instruction, data):
        if instruction == WRITE:
            return self.write(int.from_bytes(data[:2], "little"), data[2:])
        if instruction == SYNC_WRITE:
            address, size = struct.unpack_from("<HH", data)
            for start in range(4, len(data), size + 1):
                if data[start] == self["id"]:
                    self.write(address, data[start + 1 : start + 1 + size])
        elif instruction == BULK_WRITE:
            while data:
                id, address, size = struct.unpack_from("<BHH", data)
                if id == self["id"]:
                    self.write(address, data[5 : 5 + size])
                data = data[5 + size :]
        elif instruction == REBOOT:
            self.reboot()
        elif instruction == FACTORY_RESET:
            self.eeprom_writes.append(("reset", None))
        else:
            return INSTRUCTION_ERROR
        return 0

    def write(self, address, data):
        """Returns the error's number. That of a sync write reaches nobody."""
        values = {}
        for name in self._registers_in(address, len(data)):
            start, size = self.TABLE[name].address - address, self.TABLE[name].size
            if start < 0 or start + size > len(data):
                return LENGTH_ERROR
            values[name] = self.decode(name, data[start : start + size])
            if start + address < self.FIRST_RAM_ADDRESS:
                self.eeprom_writes.append((name, values[name]))
        errors = [self._refusal(name, value) for name, value in values.items()]
        if any(errors) or not values:
            return max(errors, default=ACCESS_ERROR)
        for name, value in values.items():
            self._take(name, value)
        return 0

    def _refusal(self, name, value):
        register = self.TABLE[name]
        if not register.writable or (register.address < self.FIRST_RAM_ADDRESS and self.has_torque):
            return ACCESS_ERROR
        if name.startswith("goal_") and self["watchdog"] == -1:
            return RANGE_ERROR
        if name == "torque_enable" and value > 1:
            return RANGE_ERROR
        if name == "goal_position" and self["mode"] == POSITION_MODE:
            return 0 if self["min_position"] <= value <= self["max_position"] else LIMIT_ERROR
        return 0

    def _take(self, name, value):
        if name == "torque_enable" and value:
            if not self.has_torque and not self["status"] & self["shutdown"]:
                if self["mode"] == POSITION_MODE:
                    self._forget_turns()
                # The manual does not promise that a stale goal is dropped, so it is kept.
                self._switch_on(self["goal_position"])
            return
        self[name] = value
        if name == "goal_position":
            self._aim(value)
            self.goals.append((self.time, self.target))
        elif name == "mode":
            self._forget_turns()
            for reset in ("p_gain", "i_gain", "d_gain", "profile_speed", "profile_acceleration"):
                self._put(reset, self._initial[reset])

    def boot(self):
        super().boot()
        self._put("goal_pwm", self["pwm_limit"])
        self._put("goal_current", self["current_limit"])
        self._put("goal_position", self.position_at(self.angle))
        self._heard_at = self.time

    def set_up_as_lerobot(self, is_gripper):
        """As for the Koch arm."""
        self["return_delay"] = 0
        self["mode"] = CURRENT_BASED_MODE if is_gripper and self["current_limit"] else EXTENDED_MODE

    def home(self, angle):
        """Makes `angle` read as the middle of a turn, for as long as the power stays on."""
        self["homing_offset"] = 2047 - round(self._count(angle)) + TURN * self._whole_turns

    def sign(self):
        return -self.direction if self["drive_mode"] & 1 else self.direction

    def position_of(self, count):
        offset = self["homing_offset"]
        is_ignored = self["mode"] == POSITION_MODE and abs(offset) > 1024
        return count if is_ignored else count + offset

    def measurements(self):
        speed = round(self.sign() * self.speed / (0.229 * RPM))
        return {
            "tick": round(1000 * self.time) % 32768,
            "moving": abs(speed) > self["moving_threshold"],
            "pwm": round(FULL_PWM * self.sign() * self.duty),
            "current": round((self["current_limit"] or 1000) * self.sign() * self.duty),
            "speed": speed,
            "position": self.position_at(self.angle),
            "voltage": round(10 * self.volts),
            "temperature": round(self.temperature),
        }

    def gains(self):
        """Duty per rad, duty per rad/s, and the most duty. Its loop is taken to run at 1 kHz."""
        holds_position = self["mode"] in (POSITION_MODE, EXTENDED_MODE, CURRENT_BASED_MODE)
        most = holds_position * abs(self["goal_pwm"]) / FULL_PWM
        per_count = 1 / (COUNT * FULL_PWM)
        return self["p_gain"] / 128 * per_count, self["d_gain"] / 16_000 * per_count, most

    def profile(self):
        speed = 0.229 * RPM * self["profile_speed"]
        acceleration = 214.577 * RPM / 60 * self["profile_acceleration"]
        return speed or math.inf, acceleration or math.inf

    def strain(self):
        return 0.9  # for 2 s. The manual gives neither figure.

    def protect(self):
        """An error stays until a reboot."""
        status = self["status"]
        if self.overloaded or self._strained_for > 2:
            status |= OVERLOAD
        if not self["min_voltage"] <= round(10 * self.volts) <= self["max_voltage"]:
            status |= VOLTAGE
        if self.temperature > self["max_temperature"]:
            status |= OVERHEAT
        self._put("status", status)
        if status & self["shutdown"]:
            self._put("torque_enable", 0)
        if self.has_torque and 0 < 0.02 * self["watchdog"] < self.time - self._heard_at:
            self._put("watchdog", -1)
            self.target = self.setpoint = self.angle

    def encode(self, name, value):
        return int(value).to_bytes(self.TABLE[name].size, "little", signed=name in SIGNED)

    def decode(self, name, data):
        return int.from_bytes(data, "little", signed=name in SIGNED)

    def _answer_read(self, data):
        address, size = struct.unpack("<HH", data)
        if self["status_return_level"] == 0:
            return None
        if address + size > self.END_OF_TABLE:
            return self._reply(error=ACCESS_ERROR)
        return self._reply(self.read(address, size))

    def _reply(self, data=b"", error=0):
        body = bytes([STATUS, error | (ALERT if self["status"] else 0), *data])
        body = body.replace(b"\xff\xff\xfd", b"\xff\xff\xfd\xfd")
        packet = HEADER + struct.pack("<BH", self["id"], len(body) + 2) + body
        return Reply(self["id"], packet + crc(packet), 2e-6 * self["return_delay"] + 2e-5)


def _registers(model, gains, temperature, voltages, current, speed, **others):
    return others | {
        "model": model,
        "p_gain": gains[0],
        "d_gain": gains[1],
        "max_temperature": temperature,
        "min_voltage": voltages[0],
        "max_voltage": voltages[1],
        "current_limit": current,
        "speed_limit": speed,
    }


_XL330 = _registers(1200, (400, 0), 70, (35, 70), current=1750, speed=445, shutdown=53)
_XL430 = _registers(1060, (640, 4000), 72, (60, 140), current=0, speed=265)
_XM430 = _registers(1020, (800, 0), 80, (95, 160), current=1193, speed=200)
XL330 = Product(Dynamixel, 5.0, 0.52, 103 * RPM, 0.002, supply=5.0, registers=_XL330)  # M288
XL430 = Product(Dynamixel, 11.1, 1.4, 57 * RPM, 0.01, supply=12.0, registers=_XL430)  # W250
XM430 = Product(Dynamixel, 12.0, 4.1, 46 * RPM, 0.02, supply=12.0, registers=_XM430)  # W350
