"""Servos with play, as stock MuJoCo has it: a second, limited joint on the same axis."""

import mujoco
import numpy as np

FINE_STEP = 1e-4  # s, at which its stops can be hard


def write_log(
    path, xml, play, commands, seconds, on_output=True, drag=0.02, load_friction=0, noise=0
):
    """The log holds each link's position: the sum of its two joints.

    Args:
        play: The total, by joint.
        on_output: Whether a servo's own encoder reads the link, or else the motor.
        drag: The second joint's damping, over the first's.
        load_friction: The share of the gears' load that adds to the motor's dry friction.
        noise: Of the positions, which are then all that is logged of the state.
    """
    spec = mujoco.MjSpec.from_string(xml)
    spec.option.timestep, spec.compiler.degree = FINE_STEP, False
    names = [actuator.target for actuator in spec.actuators]
    for name in names:
        own, half = spec.joint(name), play.get(name, 0) / 2
        if half:
            second = own.parent.add_joint(name=f"{name}_play", type=own.type, range=(-half, half))
            second.axis, second.pos, second.damping[0] = own.axis, own.pos, drag * own.damping[0]
            second.armature = second.frictionloss = 0
            second.solref_limit, second.solimp_limit = (
                (4 * FINE_STEP, 1),
                (0.99, 0.99, 1e-3, 0.5, 2),
            )
    data, rows = mujoco.MjData(model := spec.compile()), []
    is_gap = np.array(
        [[model.joint(j).name == f"{n}_play" for j in range(model.nq)] for n in names]
    )
    motors = [model.joint(name).qposadr[0] for name in names]
    lead = model.actuator_biasprm[:, 2] / model.actuator_biasprm[:, 1]  # kv / kp
    dry, rng = model.dof_frictionloss[motors], np.random.default_rng(0)
    while data.time < seconds:
        command = commands(data.time)
        states = [each[motors] + is_gap @ each for each in (data.qpos, data.qvel)]
        rows.append([data.time, *np.ravel([*states, command])])
        for _ in range(round(0.02 / FINE_STEP)):
            data.ctrl[:] = command - on_output * (is_gap @ data.qpos + lead * (is_gap @ data.qvel))
            if load_friction:
                carried = np.abs(data.qfrc_actuator + data.qfrc_bias)[motors] / 2
                model.dof_frictionloss[motors] = dry + load_friction * carried
            mujoco.mj_step(model, data)
    header = [f"{name}.{kind}" for kind in ("position", "velocity", "command") for name in names]
    if noise:
        kept = ["velocity" not in name for name in ("time", *header)]
        rows, header = np.array(rows)[:, kept], [each for each in header if "velocity" not in each]
        rows[:, 1 : 1 + len(names)] += rng.normal(0, noise, (len(rows), len(names)))
    np.savetxt(path, rows, "%.7f", ",", header=",".join(["time", *header]), comments="")
    return path
