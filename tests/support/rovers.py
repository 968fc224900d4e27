"""Wheeled robots in stock MuJoCo, with real contacts; their logs; and scores through `predict`."""

import math

import mujoco
import numpy as np

import sim2real

MASS, TRACK, RADIUS, CASTER = 1.3, 0.17, 0.035, 0.1
TRACKED = (0.06, -0.02)  # m ahead of the axle, and to its left
TICK = 0.01  # s between rows
WHEEL = """<body pos="{x} {y} 0">
      <joint name="{name}" axis="0 1 0" armature="0.0003" frictionloss="{friction}"/>
      <geom type="ellipsoid" size="0.035 0.012 0.035" mass="0.04" friction="0.9"/>
    </body>"""
CASTERS = {
    "swivel": """<body pos="-0.1 0 -0.01">
      <joint axis="0 0 1" frictionloss="0.001" damping="0.0002" armature="0.00001"/>
      <geom size="0.005" mass="0.02" contype="0" conaffinity="0"/>
      <body pos="-0.015 0 -0.012">
        <joint axis="0 1 0" frictionloss="0.0005" armature="0.000002"/>
        <geom size="0.013" mass="0.01" friction="0.8"/>
      </body>
    </body>""",
    "ball": '<geom pos="-0.1 0 -0.025" size="0.01" mass="0.03" friction="0.15" priority="1"/>',
}
ROVER = """<mujoco>
  <option timestep="0.002" integrator="implicitfast" cone="elliptic"/>
  <worldbody><geom type="plane" size="0 0 1" friction="0.1"/>
  <body name="base" pos="0 0 0.035"><freejoint/>
    <geom type="box" size="0.1 0.07 0.015" pos="{com} 0 0.02" mass="1.19"
          contype="0" conaffinity="0"/>
    {wheels}
  </body></worldbody>
  <tendon>{tendons}</tendon> <equality>{belts}</equality>
  <actuator>
    <general tendon="left" gainprm="{left}" biastype="affine" biasprm="0 0 -{damping}"
             dyntype="filterexact" dynprm="0.04" forcerange="-{torque} {torque}"/>
    <general tendon="right" gainprm="{right}" biastype="affine" biasprm="0 0 -{damping}"
             dyntype="filterexact" dynprm="0.04" forcerange="-{torque} {torque}"/>
  </actuator>
</mujoco>"""


def rover(support="swivel", servos=False):
    """Two unequal DC motors, with a `swivel` or a `ball` caster, or with four wheels if `skid`.

    With `servos`, stiff speed loops of limited torque drive the wheels instead.
    """
    wheels, tendons, belts = CASTERS.get(support, ""), "", ""
    for side, y, friction in ("left", TRACK / 2, 0.012), ("right", -TRACK / 2, 0.016):
        for x, name in [(-0.06, side), (0.06, side + "2")] if support == "skid" else [(0, side)]:
            wheels += WHEEL.format(x=x, y=y, name=name, friction=friction)
        tendons += f'<fixed name="{side}"><joint joint="{side}" coef="1"/></fixed>'
        belts += f'<joint joint1="{side}" joint2="{side}2"/>' * (support == "skid")
    stall = 0.6 if support == "skid" else 0.25  # N·m
    motors = {"left": stall, "right": 0.92 * stall, "damping": stall / 22, "torque": 10}
    if servos:
        motors = {"left": 4, "right": 3.9, "damping": 4 / 15, "torque": 0.06}
    com = 0 if support == "skid" else -0.025
    return ROVER.format(wheels=wheels, tendons=tendons, belts=belts, com=com, **motors)


def wandering(seconds, seed):
    """Commands as a person with a joystick gives them: arcs, spins, reversing and rests."""
    rng, commands = np.random.default_rng(seed), [np.zeros((100, 2))]
    while sum(map(len, commands)) < seconds / TICK:
        forward = rng.uniform(-0.5, 0.8) * (rng.random() > 0.25)
        turn = rng.uniform(-0.5, 0.5) * (rng.random() > 0.2)
        aim, rows = np.clip([forward - turn, forward + turn], -1, 1), rng.integers(40, 150)
        share = np.minimum(np.arange(1, rows + 1) / rng.integers(1, 30), 1)[:, None]
        commands.append(commands[-1][-1] + share * (aim - commands[-1][-1]))
    return np.vstack(commands)[: round(seconds / TICK)] // 0.02 * 0.02


def drive(xml, commands, seed=0, delay=0.04, dead_zone=0.08):
    """The true motion, and a log of it: a tracker at 33 Hz, encoders at 50 and a gyro at 100."""
    model, rng = mujoco.MjModel.from_xml_string(xml), np.random.default_rng(seed)
    data, states = mujoco.MjData(model), []
    mujoco.mj_step(model, data, 250)
    sent = np.vstack([np.zeros((round(delay / TICK), 2)), commands])[: len(commands)]
    for command in sent:
        x, y, _, w, _, _, z = data.qpos[:7]
        angles = [data.joint(side).qpos[0] for side in ("left", "right")]
        states.append([x, y, 2 * math.atan2(z, w), data.qvel[5], *angles])
        data.ctrl = np.sign(command) * np.maximum(np.abs(command) - dead_zone, 0) / (1 - dead_zone)
        mujoco.mj_step(model, data, round(TICK / model.opt.timestep))
    x, y, yaw, yaw_rate, *angles = np.transpose(states)
    place = x + 1j * y + complex(*TRACKED) * np.exp(1j * yaw)
    truth = {"x": place.real, "y": place.imag, "yaw": np.unwrap(yaw), "yaw_rate": yaw_rate}
    rows = np.arange(len(sent))

    def sampled(values, every, late, noise):
        """Samples that are `every` rows apart and `late` rows old, held in between."""
        noisy = values + noise * rng.standard_normal(len(rows))
        return noisy[np.maximum(rows // every * every - late, 0)]

    log = {"time": rows * TICK, "left": commands[:, 0], "right": commands[:, 1]}
    log |= {name: sampled(truth[name], 3, 6, 0.002) for name in ("x", "y", "yaw")}
    log["yaw_rate"] = sampled(yaw_rate + 0.015, 1, 0, 0.02)
    for side, angle in zip(("left", "right"), angles, strict=True):
        counted = np.round(angle * 1440 / math.tau) * math.tau / 1440
        speed = (counted - counted[np.maximum(rows - 2, 0)]) / (2 * TICK)
        log[f"{side}.velocity"] = sampled(speed, 2, 1, 0)
    return truth, log


def write(path, log, readings=None):
    names = [
        n for n in log if n in ("time", "left", "right", "throttle", "steering", *(readings or log))
    ]
    rows = (
        ",".join("" if np.isnan(x) else f"{x:.8g}" for x in row)
        for row in zip(*map(log.get, names), strict=True)
    )
    path.write_text("\n".join([",".join(names), *rows, ""]))
    return path


def predicted(rig, params, log, readings, starts, ahead, folder, given=50):
    """For each start, `predict`'s readings from `given` rows up to it, and `ahead` rows after."""
    paths = []
    for start in starts:
        part = {
            name: each[start + 1 - given : start + 1 + ahead].copy() for name, each in log.items()
        }
        for name in readings:
            part[name][given:] = np.nan
        paths.append(write(folder / f"{start}.csv", part, readings))
    found = sim2real.predict(rig, paths, params=params, quiet=True).readings
    return [{name: each[given:] for name, each in found[path.name].items()} for path in paths]


def racer_error(rig, params, path, folder):
    """The RMS distance (m) after 100 rows, in back-to-back windows that move 0.2 m or more."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    log, place = {name: table[name] for name in table.dtype.names}, table["x"] + 1j * table["y"]
    starts = [i for i in range(49, len(place) - 100, 100) if abs(place[i + 100] - place[i]) >= 0.2]
    found = predicted(rig, params, log, ("x", "y", "yaw", "speed", "yaw_rate"), starts, 100, folder)
    misses = (
        np.array([each["x"][-1] + 1j * each["y"][-1] for each in found])
        - place[np.add(starts, 100)]
    )
    return float(np.sqrt(np.mean(np.abs(misses) ** 2))), len(starts)


def heading_errors(rig, params, truth, log, readings, folder):
    """In degrees after 2 s, in back-to-back windows, from the sum of the predicted yaw rate."""
    starts = np.arange(100, len(log["time"]) - 200, 200)
    found = predicted(rig, params, log, readings, starts, 200, folder)
    turned = [TICK * np.sum(each["yaw_rate"] - params["gyro.bias"]) for each in found]
    return np.degrees(turned - (truth["yaw"][starts + 200] - truth["yaw"][starts]))
