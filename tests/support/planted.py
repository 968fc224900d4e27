"""Small robots with known parameters, and their logs, made by stock MuJoCo alone."""

import mujoco
import numpy as np

ARM = """<mujoco>
  <compiler angle="radian"/> <option timestep="0.005" integrator="implicitfast"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody><body name="upper" pos="0 0 0.3">
    <joint name="shoulder" axis="0 1 0" range="-1.5 1.5" ref="{zero}" damping="{damping}"
           armature="0.02" frictionloss="{friction}"/>
    <geom type="capsule" fromto="0 0 0 0.15 0 0" size="0.02" mass="0.2"/>
    <body name="lower" pos="0.15 0 0">
      <joint name="elbow" axis="0 1 0" range="-1.5 1.5" damping="0.3" armature="0.01"
             frictionloss="0.04"/>
      <geom type="capsule" fromto="0 0 0 0.15 0 0" size="0.02" mass="0.2"/>
    </body>
  </body></worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder" kp="{gain}" forcerange="-{force} {force}" {delay}/>
    <position name="elbow" joint="elbow" kp="8" forcerange="-3 3"/>
  </actuator>
</mujoco>"""
SERVO = """<mujoco>
  <compiler angle="radian"/> <option timestep="0.005" integrator="implicitfast"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody><body name="lever" pos="0 0 0.3">
    <joint name="shaft" axis="0 1 0" range="-2 2" damping="{damping}" armature="{armature}"
           frictionloss="{friction}"/>
    <geom type="sphere" pos="0 0 -0.15" size="0.02" mass="{mass}"/>
  </body></worldbody>
  <actuator><position name="shaft" joint="shaft" kp="{gain}" {delay}/></actuator>
</mujoco>"""
CART_POLE = """<mujoco>
  <option timestep="0.005"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody><body name="cart">
    <joint name="rail" type="slide" axis="1 0 0" damping="{damping}" frictionloss="{friction}"/>
    <geom type="box" size="0.05 0.03 0.02" mass="{mass}"/>
    <body name="pole">
      <joint name="hinge" axis="0 1 0" damping="0.001"/>
      <geom type="capsule" fromto="0 0 0 0 0 {length}" size="0.01" mass="0.15"/>
    </body>
  </body></worldbody>
  <actuator><motor name="rail" joint="rail" ctrlrange="-6 6"/></actuator>
</mujoco>"""


def arm(gain=12, damping=0.5, friction=0.1, zero=0, force=3, delay=0):
    late = f'delay="{delay}" nsample="40" interp="linear"' if delay else ""
    return ARM.format(
        gain=gain, damping=damping, friction=friction, zero=zero, force=force, delay=late
    )


def servo(gain=10, damping=0.4, friction=0.08, armature=0.02, mass=0.3, delay=0):
    late = f'delay="{delay}" nsample="40" interp="linear"' if delay else ""
    joint = {"damping": damping, "friction": friction, "armature": armature}
    return SERVO.format(gain=gain, mass=mass, delay=late, **joint)


def cart_pole(mass=0.6, length=0.4, damping=2.0, friction=0.3):
    return CART_POLE.format(mass=mass, length=length, damping=damping, friction=friction)


def moves(seed, size, count):
    """Commands as a function of time: sines with steps on top, each starting from 0."""
    rng = np.random.default_rng(seed)
    rates, levels = rng.uniform(1, 7, (3, count)), rng.uniform(-1, 1, (100, count))
    levels[0] = 0
    return lambda time: size * (np.sin(rates * time).mean(axis=0) + 0.4 * levels[int(time / 0.7)])


def write_log(
    path, xml, commands, seconds, period=0.02, irregular=False, shape=None, seed=0, noise=2e-4
):
    """`shape(model, data, command)` may stand between a command and the actuators.

    The true speeds, which the log lacks, are saved beside it as NAME.npy.
    """
    model, rng = mujoco.MjModel.from_xml_string(xml), np.random.default_rng(seed)
    data, rows, speeds = mujoco.MjData(model), [], []
    while data.time < seconds:
        command = commands(data.time)
        rows.append([data.time, *(data.qpos + rng.normal(0, noise, model.nq)), *command])
        speeds.append(data.qvel.copy())
        tick = period * (rng.uniform(0.5, 2) if irregular else 1)
        for _ in range(round(tick / model.opt.timestep)):
            data.ctrl[:] = shape(model, data, command) if shape else command
            mujoco.mj_step(model, data)
    names = [f"{model.joint(index).name}.position" for index in range(model.njnt)]
    names += [f"{model.actuator(index).name}.command" for index in range(model.nu)]
    np.savetxt(path, rows, "%.6f", ",", header=",".join(["time", *names]), comments="")
    np.save(path.with_suffix(".npy"), speeds)
    return path


def columns_of(path):
    table = np.genfromtxt(path, delimiter=",", names=True, deletechars="")
    return {name: table[name] for name in table.dtype.names}


def with_columns(source, path, change):
    """A copy of a log. `change` takes its columns by name, and gives the new ones. NaN is blank."""
    columns = change(columns_of(source))
    rows = (
        ",".join("" if np.isnan(v) else f"{v:.6f}" for v in row)
        for row in zip(*columns.values(), strict=True)
    )
    path.write_text("\n".join([",".join(columns), *rows, ""]))
    return path
