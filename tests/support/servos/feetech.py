"""Feetech's STS3215, by its memory table and its protocol, which LeRobot numbers 0."""

import math

from support.servos.servo import BROADCAST, COUNT, TURN, Product, Register, Reply, Request, Servo

PING, READ, WRITE, REG_WRITE, ACTION, RESET, SYNC_READ, SYNC_WRITE = 1, 2, 3, 4, 5, 6, 0x82, 0x83
VOLTAGE, OVERHEAT, OVERLOAD = 1, 4, 32  # bits of the status
COUNTS_TURNS = 16  # a bit of the phase
TAKE_AS_MIDDLE = 128  # written to torque_enable
DUTY_PER_RAD = 0.165  # for each unit of P, as measured in kscalelabs/sysid
SIGN_BITS = {"homing_offset": 11, "load": 10}
SIGN_BITS |= dict.fromkeys(["goal_position", "goal_speed", "position", "speed"], 15)


def checksum(body):
    return ~sum(body) & 0xFF


class Feetech(Servo):
    BAUD_RATES = 1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400
    FIRST_RAM_ADDRESS = 40
    SILENCE_SPREADS = False  # the manual does not say, so tests try both
    PINGS_COLLIDE = True  # all answer a broadcast at once
    TABLE = {
        "firmware_major": Register(0, 1, 3, writable=False),
        "firmware_minor": Register(1, 1, 10, writable=False),
        "model": Register(3, 2, 777, writable=False),
        "id": Register(5, 1, 1),
        "baud_rate": Register(6, 1),
        "return_delay": Register(7, 1),  # 2 µs
        "answers_writes": Register(8, 1, 1),
        "min_position": Register(9, 2),
        "max_position": Register(11, 2, 4095),
        "max_temperature": Register(13, 1, 70),
        "max_voltage": Register(14, 1, 140),  # 0.1 V
        "min_voltage": Register(15, 1, 40),
        "max_torque": Register(16, 2, 1000),  # 0.1%
        "phase": Register(18, 1, 12),
        "unloading_condition": Register(19, 1, 44),
        "led_condition": Register(20, 1, 47),
        "p_gain": Register(21, 1, 32),
        "d_gain": Register(22, 1, 32),
        "i_gain": Register(23, 1),  # kept, but it does not act here
        "startup_force": Register(24, 2, 16),
        "cw_dead_zone": Register(26, 1, 1),
        "ccw_dead_zone": Register(27, 1, 1),
        "protection_current": Register(28, 2, 500),
        "angular_resolution": Register(30, 1, 1),
        "homing_offset": Register(31, 2),
        "mode": Register(33, 1),
        "protective_torque": Register(34, 1, 20),  # %
        "protection_time": Register(35, 1, 200),  # 10 ms
        "overload_torque": Register(36, 1, 80),  # %
        "speed_p_gain": Register(37, 1, 10),
        "overcurrent_time": Register(38, 1, 200),
        "speed_i_gain": Register(39, 1, 200),
        "torque_enable": Register(40, 1),
        "acceleration": Register(41, 1),  # 100 counts/s²
        "goal_position": Register(42, 2),  # 0 after a boot, wherever the joint is
        "goal_time": Register(44, 2),
        "goal_speed": Register(46, 2),  # counts/s
        "torque_limit": Register(48, 2, 1000),
        "lock": Register(55, 1, 1),
        "position": Register(56, 2, writable=False),
        "speed": Register(58, 2, writable=False),  # counts/s
        "load": Register(60, 2, writable=False),  # 0.1% of duty
        "voltage": Register(62, 1, writable=False),
        "temperature": Register(63, 1, writable=False),
        "status": Register(65, 1, writable=False),
        "moving": Register(66, 1, writable=False),
        "current": Register(69, 2, writable=False),  # 6.5 mA
        "max_acceleration": Register(85, 1, 254),
    }

    @staticmethod
    def take_request(received):
        """Removes the first sound packet from `received`, with all that came before it."""
        while (start := received.find(b"\xff\xff")) >= 0 and len(received) >= start + 4:
            del received[:start]
            size = 4 + received[3]
            if received[2] != 0xFF and len(received) < size:
                return None
            body = bytes(received[2 : size - 1])
            if received[2] != 0xFF and size >= 6 and checksum(body) == received[size - 1]:
                del received[:size]
                return Request(body[0], body[2], body[3:], size)
            del received[0]
        return None

    @staticmethod
    def turns(request):
        """The ids that answer a request in turn, if it is of that kind."""
        return list(request.data[2:]) if request.instruction == SYNC_READ else None

    def answer(self, request):
        id, data = self["id"], request.data
        if request.id not in (id, BROADCAST):
            return None
        if request.instruction == PING:
            return self._reply()
        if request.instruction == READ and request.id == id and len(data) == 2:
            return self._reply(self.read(*data))
        if request.instruction == SYNC_READ:
            return self._reply(self.read(*data[:2])) if id in data[2:] else None
        if request.instruction == SYNC_WRITE:
            for start in range(2, len(data), data[1] + 1):
                if data[start] == id:
                    self.write(data[0], data[start + 1 : start + 1 + data[1]])
        elif request.instruction == WRITE:
            self.write(data[0], data[1:])
        elif request.instruction == REG_WRITE:
            self._waiting = data
        elif request.instruction == ACTION and self._waiting:
            self.write(self._waiting[0], self._waiting[1:])
            self._waiting = None
        elif request.instruction == RESET:
            self.eeprom_writes.append(("reset", None))
        return self._reply() if request.id == id and self["answers_writes"] else None

    def write(self, address, data):
        """A locked EEPROM still takes a value, but only until the power goes."""
        had_torque = self.has_torque
        names = [
            name for name in self._registers_in(address, len(data)) if self.TABLE[name].writable
        ]
        self._table[address : address + len(data)] = data
        if self["torque_enable"] == TAKE_AS_MIDDLE:
            offset = round(self._count(self.angle)) % TURN - TURN // 2
            self._put("homing_offset", max(offset, -2047))
            self._put("torque_enable", 0)
            names.append("homing_offset")
        for name in names:
            if not self.FIRST_RAM_ADDRESS <= self.TABLE[name].address < 80:
                self.eeprom_writes.append((name, self[name]))
                if not self["lock"]:
                    self._save(name)
        # The table does not say so, but a goal switches torque on: the makers' own examples move
        # a servo without ever enabling it.
        if not had_torque and ("goal_position" in names or self.has_torque):
            self._switch_on(self._goal())
        if "goal_position" in names:
            self._aim(self._goal())
            self._put("status", self["status"] & ~OVERLOAD)
            self.goals.append((self.time, self.target))

    def boot(self):
        super().boot()
        self._put("torque_limit", self["max_torque"])
        self._waiting = None

    def set_up_as_lerobot(self, is_gripper):
        self["p_gain"] = 16
        if is_gripper:
            self["max_torque"], self["protection_current"], self["overload_torque"] = 500, 250, 25

    def home(self, angle):
        """Makes `angle` read as the middle of a turn."""
        self["homing_offset"] = min(round(self._count(angle)) % TURN - 2047, 2047)

    def sign(self):
        return self.direction

    def position_of(self, count):
        position = count - self["homing_offset"]
        return position if self["phase"] & COUNTS_TURNS else position % TURN

    def measurements(self):
        speed = self.sign() * self.speed / COUNT
        return {
            "position": self.position_at(self.angle),
            "speed": 50 * round(speed / 50),
            "load": round(-1000 * self.sign() * self.duty),
            "voltage": round(10 * self.volts),
            "temperature": round(self.temperature),
            "moving": abs(speed) > 25,
            "current": round(400 * abs(self.duty)),
        }

    def gains(self):
        """Duty per rad, duty per rad/s, and the most duty. D's scale is an estimate."""
        most = self["torque_limit"] / 1000 if self["mode"] == 0 else 0
        if self["status"] & self["unloading_condition"] & OVERLOAD:
            most = min(most, self["protective_torque"] / 100)
        return DUTY_PER_RAD * self["p_gain"], self["d_gain"] / 1000, most

    def profile(self):
        speed, acceleration = abs(self["goal_speed"]), 100 * self["acceleration"]
        return speed * COUNT or math.inf, acceleration * COUNT or math.inf

    def strain(self):
        return self["overload_torque"] / 100

    def protect(self):
        status = self["status"] & OVERLOAD
        if self.overloaded or self._strained_for > self["protection_time"] / 100:
            status |= OVERLOAD
        if not self["min_voltage"] <= round(10 * self.volts) <= self["max_voltage"]:
            status |= VOLTAGE
        if self.temperature > self["max_temperature"]:
            status |= OVERHEAT
        self._put("status", status)
        if status & self["unloading_condition"] & ~OVERLOAD:
            self._put("torque_enable", 0)

    def encode(self, name, value):
        if value < 0:
            value = -value | 1 << SIGN_BITS[name]
        return int(value).to_bytes(self.TABLE[name].size, "little")

    def decode(self, name, data):
        value = int.from_bytes(data, "little")
        if name in SIGN_BITS:
            sign = 1 << SIGN_BITS[name]
            return -(value & sign - 1) if value & sign else value & sign - 1
        return value

    def _goal(self):
        goal, least, most = self["goal_position"], self["min_position"], self["max_position"]
        return goal if least == most == 0 else min(max(goal, least), most)

    def _reply(self, data=b""):
        body = bytes([self["id"], len(data) + 2, self["status"], *data])
        delay = 2e-6 * max(self["return_delay"], 50)
        return Reply(self["id"], b"\xff\xff" + body + bytes([checksum(body)]), delay)


STS3215 = Product(Feetech, 12.0, 2.9, 4.7, 0.028, supply=12.1)
# The 7.4 V servo, on the supply that most SO-101 kits come with.
STS3215_AT_5V = Product(Feetech, 7.4, 1.9, 5.4, 0.028, supply=5.1, registers={"max_voltage": 80})
