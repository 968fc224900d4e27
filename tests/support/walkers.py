"""A legged robot in stock MuJoCo, with its maker's contacts, and nothing of sim2real's."""

import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

PUPPER, UPKIE = "pupper/pupper_v3.xml", "upkie/robot.xml"
GRAVITY = np.array([0, 0, -9.81])
# The Pupper on its belly, with its legs folded. Right legs, and then left.
FOLDED = 2 * [-0.7, 0.0, 0.7, 0.7, 0.0, -0.7]


def on_a_floor(file):
    spec = mujoco.MjSpec.from_file(str(file))
    if not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1, conaffinity=1
        )
    spec.option.iterations, spec.option.ls_iterations = 100, 50
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return spec


def set_down(model, data, pose):
    """Level, with its joints at `pose`, and just touching the floor."""
    data.qpos[2:], data.qvel = [0.8, 1, 0, 0, 0, *np.broadcast_to(pose, model.nq - 7)], 0
    mujoco.mj_fwdPosition(model, data)
    while data.contact.geom[model.geom_bodyid[data.contact.geom].min(axis=1) == 0].size == 0:
        data.qpos[2] -= 0.002
        mujoco.mj_fwdPosition(model, data)


def down_of(data):
    """Gravity's direction in the base's frame."""
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
    return -rotation[6:]


def tilt_of(data):
    return math.degrees(math.acos(min(-down_of(data)[2], 1)))


class Walker:
    """It is stepped by its test, one tick at a time."""

    def __init__(self, file, pose=0.0):
        self.model = on_a_floor(file).compile()
        self.data = mujoco.MjData(self.model)
        self.joints = [self.model.joint(each).name for each in self.model.actuator_trnid[:, 0]]
        set_down(self.model, self.data, pose)
        self.data.ctrl = np.where(self.model.actuator_biasprm[:, 1], self.data.qpos[7:], 0)

    def readings(self, **asked):
        data = self.data
        readings = {"time": data.time}
        for name in self.joints:
            readings[f"{name}.position"] = data.joint(name).qpos[0]
            readings[f"{name}.velocity"] = data.joint(name).qvel[0]
        for axis, spin, down in zip("xyz", data.qvel[3:6], down_of(data), strict=True):
            readings |= {f"gyro.{axis}": spin, f"gravity.{axis}": down}
        return readings | {f"asked.{n}": asked.get(n, 0.0) for n in ("forward", "left", "turn")}

    def tick(self, commands, seconds=0.02):
        for index, name in enumerate(self.joints):
            self.data.ctrl[index] = commands.get(f"{name}.command", self.data.ctrl[index])
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))


class Chip:
    """A six-axis IMU on the base, with noise and a gyro that is a little off zero."""

    def __init__(self, data, mounting=(0, 0, 0)):
        self._data, self._rng = data, np.random.default_rng(0)
        self._mounting = Rotation.from_euler("xyz", mounting)
        self._time, self._velocity, self._force = data.time, data.qvel[:3].copy(), -GRAVITY

    def orientation(self):
        return Rotation.from_quat(self._data.qpos[3:7], scalar_first=True) * self._mounting

    def read(self):
        """rad/s and m/s², about its own axes. It averages over the time since it was last read."""
        data, rng = self._data, self._rng
        if data.time > self._time:
            self._force = (data.qvel[:3] - self._velocity) / (data.time - self._time) - GRAVITY
            self._time, self._velocity = data.time, data.qvel[:3].copy()
        gyro = self._mounting.apply(data.qvel[3:6], inverse=True) + rng.normal(0.02, 0.005, 3)
        return gyro, self.orientation().apply(self._force, inverse=True) + rng.normal(0, 0.05, 3)
