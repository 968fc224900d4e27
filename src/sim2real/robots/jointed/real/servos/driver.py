"""Reads and commands a chain of servos. It writes only their goals, and switches torque only on."""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from sim2real.core.servos import ServoSettings, settings_difference
from sim2real.core.signals import Sample
from sim2real.deploy.drivers.driver import Driver, LinkError, RigStopped
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.drivers.servos.chain import Chain
from sim2real.deploy.drivers.servos.families import MOTION, STATE, STORED, Registers
from sim2real.deploy.drivers.servos.finding import why_silent
from sim2real.deploy.drivers.ticker import Ticker
from sim2real.rig.conventions import Conversion, conventions_of
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.real.servos.search import Search
from sim2real.robots.jointed.real.servos.servo import Servo

SILENCE = 0.4  # s without a whole reading, after which the link counts as lost
ABSENCE = 0.1  # s without a reply, in which a servo may have restarted
CHECKING = 0.1  # of the wire's time, that reading temperatures, voltages and torque may take
SAME_PLACE = 3  # counts by which a goal may read back otherwise, if it follows a limp joint
HOLDS = 5  # times that a stop is sent, since a write may be lost


class ServoDriver(Driver):
    """Until it is armed it writes nothing, since a goal switches a Feetech servo's torque on.

    A servo that hears no more keeps its last goal, so the robot holds its pose if this process or
    the adapter goes away.
    """

    arming_notice = "armed: the servos may move, and keep their torque until `sim2real limp`"

    def __init__(self, connection: Connection, search: Search) -> None:
        super().__init__()
        self._connection, self._search, self.family = connection, search, search.family
        self._rate = connection.settings.rate
        self._ticker = Ticker(self._rate, self.warnings.append)
        self._open: Chain | None = None
        self._wire = threading.Lock()
        self._unsent: list[dict[int, int]] = []  # the newest goals, while the wire is busy
        self._is_driving, self._holds_left = False, 0
        self._held: dict[int, int] = {}  # the goals of a stop that has begun
        self.servos: list[Servo] = []

    def connect(self) -> None:
        chain, self.calibration = self._search.find(self._connection.port)
        self._open, self.port, self._ids = chain, chain.port, list(self.calibration.ids.values())
        self.servos = list(self._servos(self._all_registers(chain)))
        self._heard_at = dict.fromkeys(self._ids, time.perf_counter())
        self._check_period = math.ceil(
            chain.seconds_to_read(len(self._ids), STATE) * self._rate / CHECKING
        )
        self._check_in = 0  # ticks
        self.servo_settings = self._settings()
        if change := self._change_since_measured():
            raise LinkError(change)
        self.found = (
            f"{len(self._ids)} servos on {chain.port} at {chain.baud} baud, "
            f"calibrated by {self.calibration.path}"
        )
        self.calibrated_directions = [
            name for name, each in self.calibration.servos.items() if not each.stops
        ]
        self.warnings.extend(doubt for servo in self.servos for doubt in servo.doubts())
        if 2 * chain.seconds_to_read(len(self._ids), MOTION) * self._rate > 1:
            self.warnings.append(
                f"{chain.baud} baud is too slow for {self._rate:g} Hz: set the servos to 1000000"
            )
        self._find_problems()

    def read(self) -> Sample:
        for _ in self._ticker.attempts(SILENCE):
            asked_at = time.perf_counter()
            if self._poll():
                break
        else:
            asked_at = self._poll_after_silence()
        self._find_problems()
        if self._is_driving and (faults := self._faults_while_driving()):
            self._is_driving = False
            self._hold_here()
            raise RigStopped("; ".join(faults))
        reading = {BOARD_TIME: asked_at}
        for servo in self.servos:
            reading |= {f"{servo.name}.position": servo.position}
            reading |= {f"{servo.name}.velocity": servo.speed}
        return reading

    def prepare(self, reading: Sample) -> bool:
        """Torque comes on only once each servo has confirmed a goal where it stands."""
        with self._using_wire() as chain:
            self._take(registers := self._all_registers(chain))
            self._find_problems()
            refusals = [*self.problems, *self.calibration.disagreements(registers)]
            if change := settings_difference(self.servo_settings, self._settings()):
                refusals.append(f"the servos' settings have changed during this run: {change}")
            if refusals:
                raise RigStopped(f"it cannot be armed: {'; '.join(refusals)}")
            limp = [servo for servo in self._commanded if not servo.registers["torque"]]
            for servo in self._commanded:
                servo.start_here()
            goals = {servo.id: servo.goal_for(servo.position) for servo in limp}
            chain.write_confirmed("goal", goals, SAME_PLACE)
            chain.write_confirmed("torque", dict.fromkeys(goals, 1))
            self._take(chain.read_all(self._ids, STATE))
        self._is_driving, self._holds_left, self._held = True, HOLDS, {}
        return True

    def send(self, command: Sample, reading: Sample) -> None:
        if self._is_driving:
            self._holds_left, self._held = HOLDS, {}
            self._send_goals({s.id: s.aim_at(command[s.command]) for s in self._commanded})

    def stop(self, command: Sample, reading: Sample) -> None:
        if self._is_driving:
            self._hold(command)

    def hold(self, command: Sample, reading: Sample) -> None:
        """Also after a servo's fault, since the others can still bring the robot to rest."""
        self._holds_left = HOLDS
        self._held = {servo.id: servo.aim_at(command[servo.command]) for servo in self._commanded}
        self._hold(command)

    def close(self) -> None:
        if self._is_driving:
            with suppress(LinkError):
                self._hold_here()
        self._is_driving = False
        with self._wire:
            if self._open:
                self._open.close()
            self._open = None
            self._unsent.clear()

    def health(self) -> dict[str, float]:
        if not (registers := [servo.registers for servo in self.servos]):
            return {}
        return self._ticker.health() | {
            "temperature": max(each["temperature"] for each in registers),
            "voltage": min(each["voltage"] for each in registers) / 10,
        }

    def _all_registers(self, chain: Chain) -> dict[int, Registers]:
        stored, state = chain.read_all(self._ids, STORED), chain.read_all(self._ids, STATE)
        return {servo: stored[servo] | state[servo] for servo in self._ids}

    def _servos(self, registers: Mapping[int, Registers]) -> Iterator[Servo]:
        rig, family = self._connection.rig, self.family
        guarded, conversions = GuardedRobot.of(rig), conventions_of(rig).conversions(rig)
        for joint in guarded.robot.driven:
            source, scale, _ = conversions.get(joint.position, Conversion(joint.position))
            entry = self.calibration.servos[name := source.removesuffix(".position")]
            yield Servo(name, joint, scale, guarded, family, entry, registers[entry.id])

    @property
    def _commanded(self) -> list[Servo]:
        return [servo for servo in self.servos if servo.is_commanded]

    def _settings(self) -> ServoSettings:
        return {servo.name: self.family.settings_of(servo.registers) for servo in self._commanded}

    def _change_since_measured(self) -> str | None:
        if not (change := settings_difference(self._connection.measured_with, self._settings())):
            return None
        return (
            f"the policy is refused, because the servos are not set as they were when they were "
            f"measured: {change}. LeRobot sets gains when it connects, and a Dynamixel forgets "
            "them when it is switched off. Set them back, or run `sim2real setup` in a new folder"
        )

    def _poll(self) -> bool:
        """Try for a reply from every servo. Every few ticks, that includes its health."""
        began = time.perf_counter()
        is_due = self._check_in <= 0 or min(self._heard_at.values()) < began - ABSENCE
        names: Sequence[str] = STATE if is_due else MOTION
        with self._using_wire() as chain:
            replies = chain.read(self._ids, names)
            missing = [servo for servo in self._ids if servo not in replies]
            if missing and time.perf_counter() - began < 0.5 / self._rate:
                replies |= chain.read(missing, names)
            for servo, reply in replies.items():
                if reply["error"] and not is_due:  # only the whole state says which
                    reply |= chain.read([servo], STATE).get(servo, {})
        self._take(replies)
        if len(replies) < len(self._ids):
            return False
        self._check_in = (self._check_period if is_due else self._check_in) - 1
        return True

    def _poll_after_silence(self) -> float:
        """Ask each servo by itself, since a silent one can silence the rest of a sync read."""
        with self._using_wire() as chain:
            present = chain.scan(self._ids) | chain.scan(self._ids)
            ids = self.calibration.ids
            if silent := [name for name in ids if ids[name] not in present]:
                raise LinkError(why_silent(silent, ids))
            asked_at = time.perf_counter()
            self._take(chain.read_all(self._ids, STATE))
        return asked_at

    def _take(self, replies: Mapping[int, Registers]) -> None:
        for servo in self.servos:
            if reply := replies.get(servo.id):
                servo.take(reply)
                self._heard_at[servo.id] = time.perf_counter()

    def _find_problems(self) -> None:
        faults = [fault for servo in self.servos for fault in servo.faults()]
        self.problems = faults + [each for servo in self._commanded for each in servo.obstacles()]

    def _faults_while_driving(self) -> list[str]:
        if faults := [fault for servo in self.servos for fault in servo.faults()]:
            return faults
        faults = [
            f"{servo} has lost its torque: it may have restarted, as when its voltage dips"
            for servo in self._commanded
            if not servo.registers["torque"]
        ]
        change = settings_difference(self.servo_settings, self._settings())
        return faults or [f"a servo has restarted, or was set anew: {change}"] * bool(change)

    def _hold(self, safe: Sample) -> None:
        """Send a stop's goals a few times. A servo that has not been heard keeps its last goal."""
        since = time.perf_counter() - ABSENCE - 1 / self._rate
        for servo in self._commanded:
            if servo.id not in self._held and self._heard_at[servo.id] > since:
                self._held[servo.id] = servo.holding_goal(safe[servo.command])
        if self._held and self._holds_left > 0:
            self._holds_left -= 1
            self._send_goals(self._held)

    def _hold_here(self) -> None:
        """Finish a stop that has begun, or else stop where the robot last was."""
        for _ in range(HOLDS):
            self._hold({servo.command: servo.position for servo in self.servos})

    def _send_goals(self, goals: Mapping[int, int]) -> None:
        """A servo that may have gone limp gets none, or it would snap back from where it fell."""
        since = max(self._heard_at.values()) - ABSENCE
        sound = [
            s for s in self._commanded if s.registers["torque"] and self._heard_at[s.id] > since
        ]
        self._unsent[:] = [{servo.id: goals[servo.id] for servo in sound if servo.id in goals}]
        self._flush()

    def _flush(self) -> None:
        """Send the newest goals, unless the wire is in use. Whoever uses it then sends them."""
        while self._unsent and self._wire.acquire(blocking=False):
            try:
                if self._unsent and (goals := self._unsent.pop()) and self._open:
                    self._open.write("goal", goals)
            finally:
                self._wire.release()

    @contextmanager
    def _using_wire(self) -> Iterator[Chain]:
        with self._wire:
            if not self._open:
                raise LinkError("the servos' port is closed")
            yield self._open
        self._flush()
