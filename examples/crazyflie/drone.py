"""The drone's rotors and sensors."""

from functools import partial

import numpy as np

from sim2real import Array, Part, Sensor, Signals, World

MOTORS = ("motor1", "motor2", "motor3", "motor4")
WEIGHT = 0.03 * 9.81  # N
HOVER = 0.65  # about the command that carries it
SPINS = np.array([-1, 1, -1, 1])  # the sign of each rotor's torque on the body
AXES, ANGLES = ("x", "y", "z"), ("roll", "pitch", "yaw")
SPEEDS, RATES = ("vx", "vy", "vz"), ("roll_rate", "pitch_rate", "yaw_rate")


def quaternion(roll: Array, pitch: Array, yaw: Array) -> Signals:
    (sr, sp, sy), (cr, cp, cy) = ([f(a / 2) for a in (roll, pitch, yaw)] for f in (np.sin, np.cos))
    return {
        "qx": sr * cp * cy - cr * sp * sy,
        "qy": cr * sp * cy + sr * cp * sy,
        "qz": cr * cp * sy - sr * sp * cy,
        "qw": cr * cp * cy + sr * sp * sy,
    }


def angle(index: int, world: World) -> Array:
    """Roll, pitch or yaw."""
    w, x, y, z = world.position("drone")[:, 3:].T
    if index == 1:
        return np.arcsin(np.clip(2 * (w * y - x * z), -1, 1))
    a, b = (x, z) if index == 0 else (z, x)
    return np.arctan2(2 * (w * a + y * b), 1 - 2 * (a * a + y * y))


def drift(index: int, world: World) -> Array:
    """The error in the drone's estimate of x or y. It takes some of its tilting for travel."""
    (w, x, y, z), (p, q, _) = world.position("drone")[:, 3:].T, world.velocity("drone")[:, 3:].T
    if index == 0:  # the body's z axis, and how fast that turns
        lean, leaning = 2 * (x * z + w * y), q * (1 - 2 * (y * y + z * z)) - p * 2 * (x * y - w * z)
    else:
        lean, leaning = 2 * (y * z - w * x), q * 2 * (x * y + w * z) - p * (1 - 2 * (x * x + z * z))
    return world.values["tilt_drift"] * (lean + world.values["drift_lead"] * leaning)


def position(index: int, world: World) -> Array:
    return world.position("drone")[:, index] + (drift(index, world) if index < 2 else 0)


def velocity(index: int, world: World) -> Array:
    """Along the world's axes, and then about the drone's own."""
    error = world.values["speed_drift"] * drift(index, world) if index < 2 else 0
    return world.velocity("drone")[:, index] + error


SENSORS = {
    "x": Sensor(partial(position, 0), "m", noise="position_noise"),
    "y": Sensor(partial(position, 1), "m", noise="position_noise"),
    "z": Sensor(partial(position, 2), "m", lag="height_lag", noise="height_noise"),
    "vx": Sensor(partial(velocity, 0), "m/s", noise="velocity_noise"),
    "vy": Sensor(partial(velocity, 1), "m/s", noise="velocity_noise"),
    "vz": Sensor(partial(velocity, 2), "m/s", lag="height_lag", noise="velocity_noise"),
    **{
        name: Sensor(partial(angle, index), "rad", lag="attitude_lag", noise="attitude_noise")
        for index, name in enumerate(ANGLES)
    },
    **{
        name: Sensor(partial(velocity, index), "rad/s", noise="gyro_noise")
        for index, name in enumerate(RATES, start=3)
    },
}


class Rotors(Part):
    """Each rotor's thrust follows a curve of its command, with a lag."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        # Each is rotor × world. The thrust is in N, and the others are fractions of it.
        self.thrust, self.strength, self.turbulence = np.zeros((3, 4, world.count))

    def reset(self, rows: Array) -> None:
        values, drawn = self.world.values, self._normal(5, len(rows))
        own, shared = values["rotor_spread"][rows], values["battery_spread"][rows]
        self.strength[:, rows] = 1 + own * drawn[:4] + shared * drawn[4]
        self.thrust[:, rows], self.turbulence[:, rows] = WEIGHT / 4, 0

    def actuate(self, command: Signals, seconds: Array) -> None:
        world, values = self.world, self.world.values
        asked, curve = np.clip([command[name] for name in MOTORS], 0, 1), values["thrust_curve"]
        steady = WEIGHT / 4 + values["thrust"] * (asked**curve - values["hover"] ** curve)
        gap = steady - self.thrust
        rise = gap / (np.where(gap > 0, values["spin_up"], values["spin_down"]) + seconds / 2)
        thrust = (self.thrust + rise * seconds / 2) * (self.strength + self.turbulence)
        self.thrust += rise * seconds
        world.batch.ctrl[:, :4] = thrust.T
        torques = values["yaw_drag"] * thrust + values["yaw_kick"] * rise
        world.control("yaw_torque")[:] = SPINS @ torques + values["yaw_bias"]
        # The blades flap in a wind, which tilts the drone back from where it is going.
        vx, vy = world.velocity("drone")[:, :2].T
        world.batch.xfrc_applied[:, 1, 3:5] = (values["flapping"] * [vy, -vx]).T

    def update(self, seconds: Array) -> None:
        values = self.world.values
        kept = np.exp(-seconds / values["turbulence_time"])
        fresh = values["turbulence"] * self._normal(4, self.world.count)
        self.turbulence = kept * self.turbulence + np.sqrt(1 - kept**2) * fresh

    def _normal(self, *shape: int) -> Array:
        """Random numbers, which are 0 when a recording is replayed."""
        return self.world.rng.standard_normal(shape) if self.world.randomised else np.zeros(shape)


def air_drag(values: Signals) -> Signals:
    return {f"joint/drone/damping/{axis}": values["drag"] for axis in AXES}


def pose_from(world: World, rows: Array, raw: Signals) -> None:
    """The state that a reading shows."""
    state = raw | quaternion(*(raw[name] for name in ANGLES))
    pose = *AXES, "qw", "qx", "qy", "qz"
    world.position("drone")[rows] = np.column_stack([state[name] for name in pose])
    world.velocity("drone")[rows] = np.column_stack([state[name] for name in (*SPEEDS, *RATES)])
    for index in 0, 1:
        error = drift(index, world)
        world.position("drone")[rows, index] -= error[rows]
        world.velocity("drone")[rows, index] -= (world.values["speed_drift"] * error)[rows]
