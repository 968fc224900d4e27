"""A legged robot's IMU: where its samples come from, and what they are in the base's frame."""

import atexit
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.core.angles import down_of
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.deploy.drivers.hardware import Connection
from sim2real.deploy.graph.ros_environment import check_ros
from sim2real.deploy.ros.robot.states import Arrival
from sim2real.deploy.ros.robot.wiring import NOT_MEASURED, resolved
from sim2real.rig.topics import stamp_of
from sim2real.robots.legged.real.gravity import GravityFilter
from sim2real.robots.legged.robot import LeggedRobot

POLL_PERIOD = 0.005  # s between calls of the owner's function
HISTORY = 10_000  # samples that are kept for `doctor`
CLOSING_TIME = 1.0  # s, after which a function that hangs is left behind


@dataclass(frozen=True)
class Imu:
    """The `imu` of a `RealLegs`.

    Attributes:
        source: A sensor_msgs/Imu topic. Or a function that returns the newest `(gyro,
            acceleration)`, each as x, y and z, in rad/s and m/s². It is called up to 200 times a
            second on a thread of its own.
        mounting: The IMU's roll, pitch and yaw in the base's frame (rad), as a URDF gives them.
            Or the name of the model's site that has the IMU's axes.
    """

    source: str | Callable[[], tuple[Sequence[float], Sequence[float]]]
    mounting: Sequence[float] | str = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if not (isinstance(self.source, str) or callable(self.source)):
            raise UserError('Imu takes a topic or a function, as in Imu("/imu") or Imu(read_imu)')
        if not (isinstance(self.mounting, str) or np.isfinite(_vector(self.mounting)).all()):
            raise UserError("Imu's mounting must be (roll, pitch, yaw) in rad, or a site's name")

    def rotation(self, robot: LeggedRobot) -> Array:
        """The matrix that turns the IMU's vectors into the base's."""
        if not isinstance(self.mounting, str):
            return Rotation.from_euler("xyz", self.mounting).as_matrix()
        model, data = robot.model, mujoco.MjData(robot.model)
        sites = [model.site(each).name for each in range(model.nsite)]
        if fault := unknown_name([self.mounting], sites, "site"):
            raise UserError(f"Imu's mounting: {fault}")
        mujoco.mj_kinematics(model, data)
        base, site = data.body(robot.base).xmat, data.site(self.mounting).xmat
        return base.reshape(3, 3).T @ site.reshape(3, 3)


class ImuSample(NamedTuple):
    """In the base's frame.

    Attributes:
        time: In s, by the IMU's stamps if it has them.
        down: The unit vector of gravity.
        sensed_down: The same without the gyro's help. It is shorter or longer while a robot with no
            orientation is shaken.
    """

    arrival: Arrival
    time: float
    gyro: Array
    down: Array
    sensed_down: Array


class ImuStream:
    """Takes in samples on a thread of its own, so that a silent IMU holds nothing else up.

    Attributes:
        name: For messages.
        samples: The most recent, oldest first.
        is_filtered: Whether gravity is worked out from the accelerometer.
    """

    def __init__(self, imu: Imu, robot: LeggedRobot, connection: Connection) -> None:
        self._source, self._connection, self.name = imu.source, connection, "the IMU"
        if isinstance(imu.source, str):
            check_ros()
            self._source = resolved(imu.source, connection)
            self.name = f"the IMU on {self._source}"
        self.rotation = imu.rotation(robot)
        self.samples: deque[ImuSample] = deque(maxlen=HISTORY)
        self.is_filtered = False
        self._filter, self._flaw = GravityFilter(), ""
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None

    def open(self) -> None:
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[self._ending], daemon=True)
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside ROS
        self._thread.start()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._ending.set()
        if self._thread:
            self._thread.join(CLOSING_TIME)

    def newest(self) -> ImuSample | None:
        """None if it is stale."""
        sample = self.samples[-1] if self.samples else None
        oldest = time.perf_counter() - self._connection.rig.stale_after
        return sample if sample and sample.arrival.heard > oldest else None

    def why_silent(self) -> str:
        if self._flaw:
            return f"{self.name} {self._flaw}"
        if self.samples:
            return f"{self.name} has gone silent"
        if callable(self._source):
            return "the IMU's function does not return"
        return f"no sensor_msgs/Imu comes on {self._source}: start the IMU's driver"

    def _run(self, ending: threading.Event) -> None:
        if isinstance(self._source, str):
            from sim2real.deploy.ros.robot.imu import listen

            name, namespace = f"{self._connection.rig.name}_imu", self._connection.namespace
            return listen(name, namespace, self._source, self._hear, ending)
        while not ending.wait(POLL_PERIOD):
            try:
                gyro, acceleration = self._source()
            except Exception as error:  # a bus such as I²C fails now and then, and recovers
                self._flaw = f"could not be read as (gyro, acceleration): {error!r}"
            else:
                self._take(0, _vector(gyro), _vector(acceleration), None)

    def _hear(self, message: Any) -> None:
        gyro, acceleration = (
            np.array([v.x, v.y, v.z])
            for v in (message.angular_velocity, message.linear_acceleration)
        )
        if message.angular_velocity_covariance[0] == NOT_MEASURED:
            gyro *= math.nan
        q = message.orientation
        length = np.linalg.norm(turn := np.array([q.w, q.x, q.y, q.z]))
        is_given = message.orientation_covariance[0] != NOT_MEASURED
        # A driver that fills in no orientation leaves it at exactly "no rotation".
        is_blank = not turn[1:].any() and np.linalg.norm(acceleration) > 0
        has_orientation = is_given and not is_blank and abs(length - 1) < 0.05
        down = down_of(*turn / length) if has_orientation else None
        self._take(stamp_of(message), gyro, acceleration, down)

    def _take(self, stamp: int, gyro: Array, acceleration: Array, down: Array | None) -> None:
        """In the IMU's own frame. `down` is None if it gives no orientation."""
        arrival = Arrival(stamp, time.perf_counter())
        last = self.samples[-1] if self.samples else None
        if not np.isfinite(gyro).all():
            self._flaw = "gives no angular velocity, as three finite numbers"
        elif down is None and not 0 < np.linalg.norm(acceleration) < math.inf:
            self._flaw = "gives neither an orientation nor an acceleration"
        elif last and stamp and stamp == last.arrival.stamp:
            self._flaw = "has a frozen stamp, so its readings are old ones"
        else:
            seconds = arrival.since(last.arrival) if last else 0.0
            self._flaw, self.is_filtered, gyro = "", down is None, self.rotation @ gyro
            if down is None:
                acceleration = self.rotation @ acceleration
                down = self._filter.update(gyro, acceleration, seconds)
                sensed = -acceleration / GRAVITY
            else:
                self._filter.follow(down := self.rotation @ down)
                sensed = down
            now = last.time + seconds if last else 0.0
            self.samples.append(ImuSample(arrival, now, gyro, down, sensed))


def _vector(given: Any) -> Array:
    """NaN unless it is three numbers."""
    try:
        return np.array(given, float).reshape(3)
    except (TypeError, ValueError):
        return np.full(3, math.nan)
