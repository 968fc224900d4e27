"""Legged robots with a fixed base in stock MuJoCo: logs of planted motors, and scores on logs."""

from dataclasses import replace

import mujoco
import numpy as np

from benchmarks.robots import stock
from support.stock import Stock

# Unlike the Pupper's model in every way.
MOTOR = {"gain": 6.5, "active_damping": 0.3, "armature": 0.003, "friction": 0.07, "delay": 0.012}


def fixed(file, quat=None):
    """The model's spec with no free joint, no contacts and no keyframes."""
    spec = mujoco.MjSpec.from_file(str(file))
    (free,) = (joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE)
    if quat is not None:
        free.parent.quat = quat
    for element in *spec.keys, free:
        spec.delete(element)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
    return spec


def planted(spec, gain, active_damping, armature, friction, delay):
    """`spec` with this motor in each joint that a position servo drives."""
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for actuator in (each for each in spec.actuators if each.biasprm[1]):
        actuator.gainprm[0], actuator.biasprm[1:3] = gain, (-gain, -active_damping)
        actuator.delay, actuator.nsample, actuator.interp = delay, 40, 1
        joint = spec.joint(actuator.target)
        joint.armature, joint.frictionloss = armature, friction
    return spec


class OnStand(Stock):
    """A driver of a `fixed` model, far above the table, whose links can hit each other."""

    def __init__(self, spec, zeros=0.0):
        spec.option.disableflags = 0
        (base,) = spec.worldbody.bodies
        base.pos[2] = 2
        for hip in base.bodies:  # which MuJoCo leaves out by itself only if the base is free
            spec.add_exclude(bodyname1=base.name, bodyname2=hip.name)
        super().__init__(spec, pose=0, zeros=zeros)


def write_sweep(path, model, joint, seconds=12, size=0.3, more=None):
    """One joint from 1 to 10 Hz, at 250 rows a second. `more` holds columns that do not change."""
    data, rng, rows, more = mujoco.MjData(model), np.random.default_rng(0), [], more or {}
    mujoco.mj_step(model, data, 200)
    for time in np.arange(0, seconds, 0.004):
        command = size * np.sin(2 * np.pi * (time + 4.5 * time**2 / seconds))
        position = data.joint(joint).qpos[0] + rng.normal(0, 3e-4)
        rows.append([time, position, data.joint(joint).qvel[0], command, *more.values()])
        data.actuator(joint).ctrl = command
        mujoco.mj_step(model, data, round(0.004 / model.opt.timestep))
    names = ["time", *(f"{joint}.{kind}" for kind in ("position", "velocity", "command")), *more]
    np.savetxt(path, rows, "%.6f", ",", header=",".join(names), comments="")
    return path


def degrees_off(file, path):
    """A model's RMS error on a log of one joint, with the others sent 0."""
    model, log = fixed(file).compile(), stock.read_log(path)
    others = [model.actuator(index).name for index in range(model.nu)]
    others.remove(log.joints[0])
    padded = {
        name: np.pad(getattr(log, name), ((0, 0), (0, len(others))))
        for name in ("positions", "velocities", "commands")
    }
    errors = stock.errors(model, replace(log, joints=[*log.joints, *others], **padded))
    return np.degrees(stock.rms(errors[:, 0]))
