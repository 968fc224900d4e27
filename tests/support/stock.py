"""A jointed robot that stock MuJoCo simulates with contacts, in lock step, as a driver."""

from dataclasses import replace

import mujoco
import numpy as np

from sim2real import Driver, RealRobot, find_rig
from sim2real.control.safety import Safety
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.scaffold.new import make_rig
from support.ros_robot import ARM

RATE = 50
OPEN = 0.3, -0.2, -0.2
COUNT = 0.0015  # rad, of a 12-bit encoder
VELOCITY = ARM.replace("<position name", '<velocity kv="6" ctrlrange="-3 3" name')
TORQUE = ARM.replace("<position name", '<motor ctrlrange="-3 3" name')
# The SO-101 as its owners park it: folded, with the shoulder past the model's limit.
PARKED = [(0, -1.8, 1.57, 1.25, 0, 0), (-0.1, -1.72, 1.6, 0.9, 1.57, 0)]


def rig_of(folder, xml=ARM, **options):
    (folder / "robot.xml").write_text(xml)
    make_rig(folder / "arm", folder / "robot.xml", **options)
    return find_rig(folder / "arm")


def changed(rig, *features, **fields):
    return replace(rig, features=[replace(rig.feature(RealRobot), **fields), *features])


class Stock(Driver):
    """It stands on a table at height 0. Its readings are its true angles plus `zeros`."""

    def __init__(self, spec, pose, zeros=0.0, delay=0):
        super().__init__()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        self.model = spec.compile()
        self.data, self.zeros = mujoco.MjData(self.model), np.asarray(zeros)
        self.names = [self.model.joint(each).name for each in range(self.model.njnt)]
        self.data.qpos = pose
        self._is_servo = self.model.actuator_biasprm[:, 1] != 0
        self.data.ctrl = self.data.qpos * self._is_servo
        self.queue = [self.data.ctrl.copy()] * delay
        self.touches, self.poses, self.commands = [], [], []
        self.sent = self.data.ctrl.copy()
        self._ticks = 0

    def connect(self):
        pass

    def close(self):
        pass

    def read(self):
        """Time passes here, as on a real robot, whether or not a command has come."""
        if self._ticks:
            self.queue.append(self.sent)
            self.data.ctrl = self.queue.pop(0)
            mujoco.mj_step(self.model, self.data, round(1 / RATE / self.model.opt.timestep))
            self.poses.append(self.data.qpos.copy())
            self.touches.append(self.data.ncon > 0)
        self._ticks += 1
        reading = {"board_time": self.data.time}
        positions = np.round((self.data.qpos + self.zeros) / COUNT) * COUNT
        for name, position, speed in zip(self.names, positions, self.data.qvel, strict=True):
            reading |= {
                f"{name}.position": position,
                f"{name}.velocity": speed,
                f"{name}.target": 0,
            }
        return reading

    def send(self, command, reading):
        self.commands.append(np.array([command[f"{name}.command"] for name in self.names]))
        self.sent = self.commands[-1] - self.zeros * self._is_servo


def stock_arm(pose=OPEN, xml=ARM, **options):
    spec = mujoco.MjSpec.from_string(xml)
    spec.add_exclude(bodyname1="world", bodyname2="turret")
    return Stock(spec, pose, **options)


def stock_so101(file, pose, gain=None, **options):
    """By the makers' own file, every shape of it. The real servos' gain is about 15 N·m/rad."""
    spec = mujoco.MjSpec.from_file(str(file))
    for geom in spec.body("base").geoms:
        geom.contype = geom.conaffinity = 1
    spec.add_exclude(bodyname1="base", bodyname2="shoulder")
    for actuator in spec.actuators if gain else ():
        actuator.gainprm[0], actuator.biasprm[1:3] = gain, (-gain, -0.5)
    return Stock(spec, pose, **options)


class Loop:
    """What a graph does between a request and the robot."""

    def __init__(self, rig, robot, params=None):
        self._rig, self._robot, self._params = rig, robot, params or rig.params()
        self.safety = Safety(rig, self._params, rig.settings(self._params))

    def answer(self, reading, request):
        readings = self._rig.readings(batch_of_one(reading), self._params)
        self._robot.send(sample_at(self.safety.filter(readings, batch_of_one(request))), reading)

    def ask(self, commands, seconds):
        """Returns why the robot is stopped, if it is."""
        request = dict(zip(self._rig.commands, commands, strict=True))
        for _ in range(round(seconds * RATE)):
            self.answer(self._robot.read(), request)
        return self.safety.reason()
