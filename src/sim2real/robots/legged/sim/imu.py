"""An IMU on the base. It is read from the free joint, as MuJoCo's own sensors slow training."""

from collections.abc import Callable
from functools import partial

from sim2real.core.angles import down_of
from sim2real.core.signals import Array
from sim2real.rig.mjcf import AXES
from sim2real.rig.terms import Sensor
from sim2real.rig.world import World

GYRO, DOWN = (tuple(f"{name}.{axis}" for axis in AXES) for name in ("gyro", "gravity"))


def imu_sensors(free_joint: str) -> dict[str, Sensor]:
    """`gyro.x`, `.y`, `.z` and the unit vector `gravity.x`, `.y`, `.z`, in the base's frame."""
    gyro, gravity = (partial(_read, each, free_joint) for each in (_spin, _down))
    return {
        GYRO[i]: Sensor(partial(gyro, i), "rad/s", bias=f"gyro.bias_{a}", noise="gyro.noise")
        for a, i in AXES.items()
    } | {
        name: Sensor(partial(gravity, i), "1", noise="gravity.noise") for i, name in enumerate(DOWN)
    }


def _spin(world: World, free_joint: str) -> Array:
    return world.velocity(free_joint)[:, 3:].T


def _down(world: World, free_joint: str) -> Array:
    return down_of(*world.position(free_joint)[:, 3:].T)


def _read(true: Callable[[World, str], Array], free_joint: str, axis: int, world: World) -> Array:
    """One axis of v + v × tilt, which is how an IMU that is mounted slightly askew sees v."""
    vector, second, third = true(world, free_joint), (axis + 1) % 3, (axis + 2) % 3
    tilt = [world.values[f"imu.tilt_{name}"] for name in AXES]
    return vector[axis] + vector[second] * tilt[third] - vector[third] * tilt[second]
