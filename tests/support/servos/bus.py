"""A USB adapter and its chain of servos, on a pseudo-terminal, against the wall clock."""

import fcntl
import json
import math
import os
import random
import select
import struct
import threading
import time
import tty
from collections import deque
from functools import reduce
from itertools import zip_longest

import numpy as np

from support.servos.body import TIMESTEP, Body

TCGETS2 = 0x802C542A  # Linux's ioctl, which gives any baud rate as a number
SPOILS = "garbled", "cut", "late", "lost", "after_noise", "unheard"
LATENESS = 0.03  # s: more than a tick at 50 Hz
PACKET_GAP = 0.01  # s of silence, after which a servo drops half a packet
FIRMWARE_STEPS = 5  # of MuJoCo's, between two updates of the firmware
# Horns go on at any angle, so some joints cross their encoder's wrap.
ZEROS = 2010, 950, 3120, 3900, 1800, 1400


class FakeBus(threading.Thread):
    """One servo for each actuator of an MJCF `model` (text, or a Path), with ids from 1.

    `products` is one for all, or a list. `pose` is in rad. `zeros` are the encoders' counts at
    0 rad, and the joints in `reversed` have their servos mounted the other way. The joints' hard
    stops lie `overtravel` rad beyond the model's limits.

    The servos start limp, with stale goals. A hand steadies each joint until its torque comes on.

    A test may set, at any time:
      usb_latency      s, added to each reply: 0.001 for a CH343, 0.016 for an FTDI as it comes
      echoes           whether the adapter hears its own packets
      silence_spreads  whether those after a silent servo in a sync read stay silent too
      spoil_rate       the share of requests that suffer one of SPOILS
    """

    def __init__(
        self,
        model,
        products,
        pose=0.0,
        *,
        baud_rate=1_000_000,
        zeros=ZEROS,
        reversed=(),
        overtravel=0.0,
        usb_latency=0.001,
    ):
        super().__init__(daemon=True)
        self.body = Body(model, products, overtravel)
        self.body.place(pose)
        self.joints, self.servos = self.body.joints, []
        for index, (joint, product) in enumerate(zip(self.joints, self.body.products, strict=True)):
            zero, direction = zeros[index % len(zeros)], -1 if joint in reversed else 1
            servo = product.firmware(product, joint, index + 1, zero, direction)
            servo["baud_rate"] = servo.BAUD_RATES.index(baud_rate)
            servo.angle = float(self.body.angles[index])
            self.servos.append(servo)
        self._firmware = type(self.servos[0])
        self.usb_latency, self.echoes, self.spoil_rate = usb_latency, False, 0.0
        self.silence_spreads = self._firmware.SILENCE_SPREADS
        self.requests = []  # (time, Request)
        self.spoiled = []  # (time, one of SPOILS)
        self.history = []  # (time, angles, whether anything touches)
        self._steadied = set(self.joints)
        self.body.hands = {each.joint: (each.angle, 3.0) for each in self.servos}
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self._received, self._received_at, self._wire_free_at = bytearray(), 0.0, 0.0
        self._outgoing, self._spoils, self._random = deque(), deque(), random.Random(0)
        self._lock, self._ending, self._error = threading.RLock(), False, None
        self._started_at = time.perf_counter()
        self._boot()

    def __enter__(self):
        self._started_at = time.perf_counter() - self.body.data.time
        self.start()
        return self

    def __exit__(self, *_):
        self._ending = True
        self.join()
        self.unplug()
        if self._error:
            raise self._error

    def __getitem__(self, joint):
        return self.servos[self.joints.index(joint)]

    # What a test judges by.

    def now(self):
        return time.perf_counter() - self._started_at

    @property
    def angles(self):
        with self._lock:
            return self.body.angles

    def angles_since(self, start):
        """A row for each update of the firmware."""
        return np.array([angles for when, angles, _ in self.history[:] if when >= start])

    def torques_on(self):
        return [servo.has_torque for servo in self.servos]

    def eeprom_writes(self):
        return [(servo.joint, *write) for servo in self.servos for write in servo.eeprom_writes]

    def largest_jump(self):
        """The furthest, in rad, that a goal lay from its joint when torque came on."""
        return max((jump for servo in self.servos for jump in servo.jumps), default=0.0)

    # What the owner does.

    def calibrate_as_lerobot(self, file=None, full_turn=("wrist_roll",), homing_error=0.06):
        """Sets the servos as `lerobot-calibrate` leaves them. Returns `file`, or else its content.

        The owner misses the middle of each range by `homing_error` rad, but for the joints in
        `full_turn`, whose range is not recorded.
        """
        calibration = {}
        with self._lock:
            for index, servo in enumerate(self.servos):
                ends = self.body.ranges[servo.joint]
                is_free = servo.joint in full_turn or ends[0] == ends[1]
                servo.set_up_as_lerobot(is_gripper=servo.joint == "gripper")
                servo.home(0.0 if is_free else sum(ends) / 2 + (-1) ** index * homing_error)
                least, most = (0, 4095) if is_free else sorted(map(servo.position_at, ends))
                servo["min_position"], servo["max_position"] = least, most
                calibration[servo.joint] = {
                    "id": servo["id"],
                    "drive_mode": 0,
                    "homing_offset": servo["homing_offset"],
                    "range_min": least,
                    "range_max": most,
                }
            self._boot()
        if file is None:
            return calibration
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(calibration, indent=4))
        return file

    def move_by_hand(self, angles, strength=3.0, seconds=5.0):
        """Takes joints towards `angles` ({joint: rad}) with at most `strength` N·m, and holds them.

        Returns whether they got there within `seconds`.
        """
        with self._lock:
            self.body.hands |= {joint: (angle, strength) for joint, angle in angles.items()}
            self._steadied |= {joint for joint in angles if not self[joint].has_torque}
        deadline = self.now() + seconds
        while any(abs(self[joint].angle - angle) > 0.03 for joint, angle in angles.items()):
            if self.now() > deadline:
                return False
            time.sleep(0.02)
        return True

    def let_go(self):
        with self._lock:
            self.body.hands, self._steadied = {}, set()

    def power(self, on):
        """The adapter lives on USB, so the port stays."""
        for servo in self.servos:
            servo.volts = servo.product.supply if on else 0.0

    def break_link(self, after):
        """Pulls the cable that leaves the servo of joint `after`."""
        for servo in self.servos[self.joints.index(after) + 1 :]:
            servo.volts = 0.0

    def unplug(self):
        """Pulls the USB cable. The servos keep their power and their goals."""
        with self._lock:
            if self._master is not None:
                os.close(self._master)
                os.close(self._slave)
                self._master = None

    def spoil(self, how, joint=None, count=1):
        """Spoils the next `count` replies of a joint's servo (or of any), by one of SPOILS.

        "unheard" loses the next request instead, of whatever kind.
        """
        assert how in SPOILS
        with self._lock:
            self._spoils += count * [(how, joint and self[joint]["id"])]

    # The adapter and the wire.

    def run(self):
        try:
            while not self._ending:
                wait = self._outgoing[0][0] - self.now() if self._outgoing else 0.02
                self._wait(max(wait, 0))
                with self._lock:
                    self._serve()
        except BaseException as error:
            self._error = error

    def _wait(self, seconds):
        try:
            select.select([] if self._master is None else [self._master], [], [], seconds)
        except (OSError, TypeError):
            assert self._master is None

    def _serve(self):
        now = self.now()
        if self._master is None:
            self._outgoing.clear()
            return self._advance(now)
        due = b""
        while self._outgoing and self._outgoing[0][0] <= now:
            due += self._outgoing.popleft()[1]
        if due and select.select([], [self._master], [], 0)[1]:
            os.write(self._master, due)
        if select.select([self._master], [], [], 0)[0]:
            self._hear(os.read(self._master, 4096), now)
        elif not self._outgoing:
            self._advance(now)

    def _hear(self, data, now):
        baud_rate = struct.unpack_from("I", fcntl.ioctl(self._slave, TCGETS2, bytes(44)), 40)[0]
        byte_time = 10 / baud_rate  # s, with the start and stop bits
        self._wire_free_at = max(self._wire_free_at, now) + len(data) * byte_time
        if self.echoes:
            self._send(data)
        if now > self._received_at + PACKET_GAP:
            self._received.clear()
        self._received += data
        self._received_at = now
        self._advance(now)
        while request := self._firmware.take_request(self._received):
            self.requests.append((now, request))
            if self._random.random() < self.spoil_rate:
                self._spoils.append((self._random.choice(SPOILS), None))
            if not self._next_spoil(lambda how, id: how == "unheard"):
                for id, packet, delay in self._replies(request, baud_rate):
                    self._wire_free_at += delay + len(packet) * byte_time
                    self._send(*self._spoiled(id, packet))

    def _replies(self, request, baud_rate):
        """In the order that they reach the wire. Those that are sent at one time collide."""
        by_id = {}
        for servo in self.servos:
            hears = servo.is_on and not servo.silent and abs(servo.baud_rate / baud_rate - 1) < 0.03
            if hears and (reply := servo.answer(request)):
                by_id.setdefault(reply.id, []).append(reply)
        turns = self._firmware.turns(request)
        if turns is None and by_id and self._firmware.PINGS_COLLIDE:
            by_id = {0: [reply for replies in by_id.values() for reply in replies]}
        for id in turns or sorted(by_id):
            if id in by_id:
                yield reduce(_collide, by_id[id])
            if self.silence_spreads and turns and id not in by_id:
                return

    def _next_spoil(self, applies):
        for spoil in self._spoils:
            if applies(*spoil):
                self._spoils.remove(spoil)
                self.spoiled.append((self.now(), spoil[0]))
                return spoil[0]
        return None

    def _spoiled(self, sender, packet):
        how = self._next_spoil(lambda how, id: how != "unheard" and id in (None, sender))
        if how == "garbled":
            packet = bytearray(packet)
            packet[self._random.randrange(len(packet))] ^= 1 << self._random.randrange(8)
        elif how == "cut":
            packet = packet[: self._random.randrange(1, len(packet))]
        elif how == "lost":
            packet = b""
        elif how == "after_noise":
            packet = self._random.choice([b"\x00", b"\xff", b"\xff\xff\x01\x20"]) + packet
        return bytes(packet), LATENESS if how == "late" else 0.0

    def _send(self, data, lateness=0.0):
        """USB hands bytes over in order, in frames of 1 ms."""
        due = math.ceil(1000 * (self._wire_free_at + self.usb_latency + lateness)) / 1000
        self._outgoing.append((due, data))

    def _advance(self, now):
        body = self.body
        while (steps := min(int((now - body.data.time) / TIMESTEP), FIRMWARE_STEPS)) > 0:
            for joint in [joint for joint in self._steadied if self[joint].has_torque]:
                self._steadied.remove(joint)
                del body.hands[joint]
            body.step(self.servos, steps)
            angles = body.angles
            for servo, *state in zip(self.servos, angles.tolist(), body.speeds, strict=True):
                servo.update(body.data.time, *state)
            self.history.append((body.data.time, angles, body.data.ncon > 0))

    def _boot(self):
        """Another program has since left each goal 0.4 rad from its joint."""
        for servo in self.servos:
            servo.boot()
            stale = servo.angle - math.copysign(0.4, servo.angle)
            servo["goal_position"] = servo.position_at(stale)


def _collide(first, second):
    """The wire rests high and either sender pulls it low, so equal replies look like one."""
    pairs = zip_longest(first.packet, second.packet, fillvalue=0xFF)
    return first._replace(packet=bytes(one & other for one, other in pairs))
