"""What `doctor` and `setup` check of an IMU, to find a wrong one before the robot walks."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.core.signals import Array
from sim2real.core.units import GRAVITY
from sim2real.robots.legged.real.imu import ImuSample
from sim2real.robots.legged.real.posture import LENGTH_ERROR

TOO_SLOW = 0.8  # of the rig's rate
MOST_BIAS = 0.1  # rad/s
WINDOW = 0.25  # s over which the gyro is compared with the change of gravity
LEAST_TILT = math.radians(12)  # that shows the IMU's axes
RATIOS = (0.6, 1.6)  # of the turn by the gyro to that by gravity, for a sound IMU
ASKEW = math.radians(35)  # by which a tilt by hand may miss the robot's own axis


def rate_of(samples: Sequence[ImuSample]) -> float:
    """In Hz."""
    return (len(samples) - 1) / max(samples[-1].time - samples[0].time, 1e-6)


def unit_fault(samples: Sequence[ImuSample]) -> str | None:
    length = float(np.median([np.linalg.norm(each.sensed_down) for each in samples]))
    if abs(length - 1) < LENGTH_ERROR:
        return None
    return (
        f"the IMU's acceleration is {length * GRAVITY:.3g}, where gravity alone gives "
        f"{GRAVITY:.1f}: it must be in m/s², with gravity left in"
    )


def faults_at_rest(samples: Sequence[ImuSample], rate: float) -> list[str]:
    """Of an IMU that should keep up with `rate` (Hz), on a robot that stays where it is."""
    faults = []
    if rate_of(samples) < TOO_SLOW * rate:
        faults.append(
            f"the IMU gives {rate_of(samples):.0f} readings a second, but the rig's rate is "
            f"{rate:g} Hz: raise the IMU's"
        )
    spin = float(np.linalg.norm(np.median([each.gyro for each in samples], axis=0)))
    if spin > MOST_BIAS:
        faults.append(
            f"the gyro reads {spin:.2g} rad/s, but the robot should be still: check its unit, and "
            "calibrate its zero"
        )
    return faults


def lean_of(down: Array, axes: Array) -> float:
    """In rad from upright. `axes` are the robot's."""
    return math.acos(np.clip(-axes[2] @ down, -1, 1))


def gyro_fault(samples: Sequence[ImuSample]) -> str | None:
    """Whether the gyro disagrees with how gravity turned. None too if the robot hardly tilted."""
    times = np.array([each.time for each in samples])
    gyro, sensed = np.array([e.gyro for e in samples]), np.array([e.sensed_down for e in samples])
    sensed /= np.median(np.linalg.norm(sensed, axis=1))  # not each by its own, which a drop makes 0
    by_gyro = np.cumsum(np.cross(sensed, gyro) * np.diff(times, prepend=times[0])[:, None], axis=0)
    windows = np.flatnonzero(np.diff((times - times[0]) // WINDOW)) + 1
    # Means over windows, as a hand shakes an accelerometer.
    seen, predicted = (
        np.diff([part.mean(axis=0) for part in np.split(path, windows)], axis=0)
        for path in (sensed, by_gyro)
    )
    if np.linalg.norm(np.cumsum(seen, axis=0), axis=1).max(initial=0) < LEAST_TILT:
        return None
    ratio = float(np.sum(seen * predicted) / np.sum(seen * seen))
    if RATIOS[0] < ratio < RATIOS[1]:
        return None
    return (
        f"the gyro shows {ratio:.2g} times the turn that gravity shows: it must be in rad/s, "
        "right-handed, and about the same axes as the orientation or the acceleration"
    )


def mounting_fault(level: Array, nose_up: Array, axes: Array, rotation: Array) -> str | None:
    """Whether the IMU is mounted otherwise than declared, with the cure.

    Args:
        level, nose_up: Gravity as it was read in those two poses, in the base's frame.
        axes: The robot's.
        rotation: The declared mounting.
    """
    up, forward = -level, level * (level @ nose_up) - nose_up
    forward /= np.linalg.norm(forward)
    correction = Rotation.from_matrix(axes.T @ [forward, np.cross(up, forward), up])
    if correction.magnitude() < ASKEW:
        return None
    found, square = correction * Rotation.from_matrix(rotation), Rotation.create_group("O")
    nearest = square[int(np.argmin((square * found.inv()).magnitude()))]
    with warnings.catch_warnings(action="ignore"):  # of gimbal lock, where any solution serves
        angles = nearest.as_euler("xyz").round(4) + 0
    return (
        f"the IMU is turned by {math.degrees(correction.magnitude()):.0f}° from where rig.py has "
        f"it. If it is mounted square, write Imu(..., mounting={tuple(angles.tolist())})"
    )
