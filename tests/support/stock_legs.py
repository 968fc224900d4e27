"""Scores an exported legged controller in stock MuJoCo, with none of our own simulator."""

import runpy
from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np

SETTLING = 2.0  # s that are left out of every mean
BUZZ = 15.0  # Hz: five times a small robot's stride


def makers_model(path, heavier=1.15, damping=None):
    """With a floor, a heavier base, and perhaps the servos' damping as the real ones were set."""
    spec = mujoco.MjSpec.from_file(str(path))
    if not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
        floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        floor.contype, floor.conaffinity, floor.condim, floor.group = 1, 1, 3, 0
    model = spec.compile()
    base = model.jnt_bodyid[0]
    model.body_mass[base] *= heavier
    model.body_inertia[base] *= heavier
    if damping:
        model.actuator_biasprm[:, 2] = -damping
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


@dataclass
class Walk:
    fell: bool
    errors: np.ndarray  # of the mean forward, left and turning speeds
    lift: float = np.nan  # m: the median height of the swings of the foot that lifts least
    slip: float = np.nan  # m/s: the mean over the contacts, weighted by their loads
    saturated: float = np.nan  # the share of the time that a motor is at its limit
    buzz: float = np.nan  # the torques' RMS above BUZZ, as a share of their limits
    poses: np.ndarray | None = None  # qpos at each tick


def walk(model, file, asked, seed, seconds=20.0, delay=0.02):
    """One episode, from the model's first keyframe or else its own pose, with noisy sensors."""
    controller, rng = runpy.run_path(str(file))["Controller"](), np.random.default_rng(seed)
    data = _dropped(model, rng)
    joints = [model.joint(index) for index in model.actuator_trnid[:, 0]]
    names, dofs = [joint.name for joint in joints], [joint.dofadr[0] for joint in joints]
    positions = [joint.qposadr[0] for joint in joints]
    goals = dict(zip(("asked.forward", "asked.left", "asked.turn"), asked, strict=True))
    steps, base = round(1 / controller.rate / model.opt.timestep), model.jnt_bodyid[0]
    data.ctrl[:] = np.where(model.actuator_biasprm[:, 1] < 0, data.qpos[positions], 0)
    on_the_way = deque([data.ctrl.copy()] * round(delay / model.opt.timestep))
    height, poses, speeds, torques, contacts, lowest = data.qpos[2], [], [], [], [], []
    for _ in range(round(seconds * controller.rate)):
        rotation = data.xmat[base].reshape(3, 3).copy()
        if rotation[2, 2] < 0.7 or data.qpos[2] < height / 2 or controller.disarmed:
            return Walk(True, np.full(3, np.nan), poses=np.array(poses))
        sensed = {
            **_named(names, "{}.position", data.qpos[positions], 0.001, rng),
            **_named(names, "{}.velocity", data.qvel[dofs], 0.05, rng),
            **_named("xyz", "gyro.{}", data.qvel[3:6], 0.02, rng),
            **_named("xyz", "gravity.{}", -rotation[2], 0.005, rng),
        }
        commands = controller.step({"time": data.time, **sensed, **goals})
        sent = [commands[f"{name}.command"] for name in names]
        for _ in range(steps):
            on_the_way.append(sent)
            data.ctrl[:] = on_the_way.popleft()
            mujoco.mj_step(model, data)
        poses.append(data.qpos.copy())
        if data.time > SETTLING:
            ahead = rotation[:2, 0] / np.linalg.norm(rotation[:2, 0])
            (x, y), turn = data.qvel[:2], rotation[2] @ data.qvel[3:6]
            speeds.append([ahead @ [x, y], ahead @ [y, -x], turn])
            torques.append(data.qfrc_actuator[dofs])
            contacts += _floor_contacts(model, data)
            lowest.append(data.geom_xpos[:, 2].copy())

    limits = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)
    limits = np.where(model.jnt_actfrclimited[1:], model.jnt_actfrcrange[1:, 1], limits)
    shares, (geoms, loads, slips) = np.array(torques) / limits, np.transpose(contacts)
    spectrum = np.fft.rfft(shares, axis=0)
    spectrum[np.fft.rfftfreq(len(shares), 1 / controller.rate) < BUZZ] = 0
    feet = [int(g) for g in np.unique(geoms) if loads[geoms == g].sum() > 0.05 * loads.sum()]
    by_second = np.array_split(np.array(lowest)[:, feet], round(seconds - SETTLING))
    return Walk(
        fell=False,
        errors=np.mean(speeds, axis=0) - asked,
        lift=np.median(
            [each.max(0) - np.quantile(each, 0.3, axis=0) for each in by_second], 0
        ).min(),
        slip=np.average(slips, weights=loads),
        saturated=(np.abs(shares) > 0.99).mean(axis=0).max(),
        buzz=np.fft.irfft(spectrum, axis=0).std(axis=0).max(),
        poses=np.array(poses),
    )


def _named(names, pattern, values, noise, rng):
    noisy = values + rng.normal(0, noise, len(values))
    return {pattern.format(name): value for name, value in zip(names, noisy.tolist(), strict=True)}


def _dropped(model, rng):
    """Its joints a little off, and its lowest point up to 1 cm above the floor."""
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    data.qpos[7:] += rng.uniform(-0.05, 0.05, model.nq - 7)
    data.qpos[2] = 0
    mujoco.mj_forward(model, data)
    on_floor = (model.body_weldid[model.geom_bodyid[data.contact.geom]] == 0).any(axis=1)
    data.qpos[2] = rng.uniform(0, 0.01) - data.contact.dist[on_floor].min()
    mujoco.mj_forward(model, data)
    return data


def _floor_contacts(model, data):
    """The robot's geom, the load (N) and the sliding speed (m/s) of each."""
    found, force, jacobian = [], np.zeros(6), np.zeros((3, model.nv))
    for index, (geoms, point) in enumerate(zip(data.contact.geom, data.contact.pos, strict=True)):
        bodies = model.geom_bodyid[geoms]
        if (is_floor := model.body_weldid[bodies] == 0).any():
            mujoco.mj_contactForce(model, data, index, force)
            mujoco.mj_jac(model, data, jacobian, None, point, bodies[~is_floor][0])
            found.append((geoms[~is_floor][0], force[0], np.hypot(*jacobian[:2] @ data.qvel)))
    return found
