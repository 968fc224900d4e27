"""Logs that stock MuJoCo makes of a maker's file, and how far a rig's replay is from them."""

import mujoco
import numpy as np

from sim2real import Replay, read_for_fit
from sim2real.identify.fitting import fitting_of


def stock_log(path, file, joints, controls=np.asarray, size=0.5, middle=0, skip=40):
    """Sines at 50 Hz. `controls` turns the logged commands into the model's own controls."""
    model = mujoco.MjModel.from_xml_path(str(file))
    data, rows = mujoco.MjData(model), []
    for _ in range(skip + 60):
        command = middle + size * np.sin(data.time * (2 + np.arange(len(joints))))
        state = [[data.joint(j).qpos[0], data.joint(j).qvel[0]] for j in joints]
        rows.append([data.time, *np.c_[state, command].ravel()])
        data.ctrl[model.actuator_ctrladr] = controls(command)
        mujoco.mj_step(model, data, round(0.02 / model.opt.timestep))
    names = [f"{j}.{kind}" for j in joints for kind in ("position", "velocity", "command")]
    np.savetxt(path, rows[skip:], "%.7f", ",", header=",".join(["time", *names]), comments="")
    return path


def replayed(rig, log, names, **values):
    """The log as a run, and those of its signals as trial × sample."""
    run = fitting_of(rig).run(read_for_fit(log, rig), rig.reference)
    replay = Replay(rig.reference, [(run, (0, len(run.seconds)))])
    trials = {name: np.reshape(each, (-1, 1)) for name, each in values.items()}
    traces = replay.simulate({name: rig.sensors[name] for name in names}, trials)
    return run, {name: each[:, 0] for name, each in traces.items()}


def error(rig, log, delay=0):
    """The worst driven joint's RMS error, over the whole log."""
    joints = [name.removesuffix(".command") for name in rig.commands]
    delays = {f"{joint}.delay": delay for joint in joints}
    run, traces = replayed(rig, log, [f"{joint}.position" for joint in joints], **delays)
    return max(np.sqrt(np.mean(np.square(each - run[name]))) for name, each in traces.items())
