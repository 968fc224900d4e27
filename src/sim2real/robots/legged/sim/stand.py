"""The stand that holds a legged robot's base while it is measured, and while logs are replayed."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.core.signals import Array

# The free joint is kept, so that the IMU, the truth and the pictures work as they do on the floor.
# A weld would give under load, and this does not: the base sinks by a micrometre a minute.
INERTIA, DAMPING = 1e4, 1e10  # kg or kg·m², and N·s/m or N·m·s/rad


def hold(spec: mujoco.MjSpec, free_joint: str, floor: str, height: float) -> None:
    """Fix the base wherever it is put, with the floor out of reach.

    Args:
        spec: The robot's model.
        free_joint, floor: The names of the base's joint and of the floor's geom.
        height: Of the stand, in m.
    """
    joint = spec.joint(free_joint)
    joint.armature, joint.damping[0] = INERTIA, DAMPING
    spec.option.tolerance /= INERTIA  # which MuJoCo scales by the mean inertia
    spec.geom(floor).pos[2] -= height


def orientations(gravity: Array, upright: Array) -> Array:
    """The base's quaternion in each world, turned the least that it takes.

    Args:
        gravity: As world × axis in the base's frame. Where it is 0 or NaN, the base stays upright.
        upright: The quaternion of the robot as it stands.
    """
    standing = Rotation.from_quat(upright, scalar_first=True)
    x, y, z = standing.apply(np.nan_to_num(gravity)).T
    tilt, bearing = np.arctan2(np.hypot(x, y), 0.0 - z), np.arctan2(x, -y)
    turns = tilt * np.array([np.cos(bearing), np.sin(bearing), 0 * tilt])
    return (Rotation.from_rotvec(turns.T) * standing).as_quat(scalar_first=True)
