"""A new rig's params.yaml: the model's own values, with ranges for how wrong they usually are."""

from collections.abc import Collection

import mujoco
import numpy as np

from sim2real.robots.entries import DAY_TO_DAY, Entry, entry
from sim2real.robots.jointed.joints import Joint, moving_bodies
from sim2real.robots.jointed.sim import backlash
from sim2real.robots.jointed.sim.actuators import NO_SPEED_LIMIT

FAR = 300  # times a first guess: how wrong a model's actuators have been seen to be, and more
NO_FORCE_LIMIT = 1000  # times a joint's load
MOST_PLAY = 0.15  # rad
# A joint's parameter sets the model's field of the same name, except for these.
MJCF_NAMES = {"friction": "frictionloss", "zero": "qpos0", "lower": "range/0", "upper": "range/1"}
NOT_IN_THE_MODEL = {"creep", "noise", "speed_noise"}


def priors(
    model: mujoco.MjModel, joints: list[Joint], guessed: Collection[str]
) -> dict[str, Entry]:
    """`guessed` names the bodies whose masses the maker did not give."""
    entries: dict[str, Entry] = {}
    for joint in joints:
        own = _of_joint(model, joint) | (_of_actuator(joint) if joint.actuator else {})
        entries |= {f"{joint.name}.{kind}": each for kind, each in own.items()}
    for body in moving_bodies(model):
        own = _of_body(model, body, uncertainty=3 if body in guessed else 1.25)
        entries |= {f"{body}.{kind}": each for kind, each in own.items()}
    return entries


def _of_joint(model: mujoco.MjModel, joint: Joint) -> dict[str, Entry]:
    own, unit, scale = model.joint(joint.name), joint.unit, joint.scale
    force, load = joint.force_unit, joint.load
    creep = 1 - model.dof_solimp[own.dofadr[0], 0]
    inertia_unit = "kg" if joint.is_slide else "kg·m²"
    entries = {
        "damping": _non_negative(own.damping[0], 0.02 * load / scale, f"{force}·s/{unit}"),
        "armature": _non_negative(own.armature[0], 0.2 * joint.inertia, inertia_unit),
        "friction": _non_negative(own.frictionloss[0], 0.05 * load, force),
        "creep": entry(creep, "1", (creep / 100, creep), (min(2e-4, creep / 100), max(0.5, creep))),
        "zero": _within_offset(joint.home, 0.05 * scale, 3.2 * scale, unit),
        "noise": entry(0.0005 * scale, unit, (0, 0.001 * scale), (0, 0.1 * scale)),
        "speed_noise": entry(0.02 * scale, f"{unit}/s", (0, 0.05 * scale), (0, 10 * scale)),
    }
    if own.stiffness[0] > 0:
        entries["stiffness"] = _within_factor(own.stiffness[0], 1.5, FAR, f"{force}/{unit}")
    for kind, limit in zip(("lower", "upper"), joint.range or (), strict=False):
        entries[kind] = _within_offset(limit, 0, 13 * scale, unit)
    for kind in entries.keys() - NOT_IN_THE_MODEL:
        entries[kind]["mjcf"] = f"joint/{joint.name}/{MJCF_NAMES.get(kind, kind)}"
    return entries


def _of_actuator(joint: Joint) -> dict[str, Entry]:
    actuator, force, unit, scale = joint.actuator, joint.force_unit, joint.command_unit, joint.scale
    assert actuator
    delay = actuator.delay
    entries = {
        "delay": entry(delay, "s", (delay / 2, delay + 0.02), (0, delay + 0.4), margin=0.002)
    }
    if not actuator.is_affine:
        return entries
    is_servo = joint.drive == "position"
    # What a command may be off by: a degree or so, or a hundredth of full effort.
    little = 0.02 * scale if is_servo else 0.005 * float(np.ptp(joint.command_range))
    # A torque's unit is taken on trust, or all masses could be scaled along with it.
    uncertainty = 1.1 if unit == force else 2
    entries["gain"] = _within_factor(abs(actuator.gain), uncertainty, FAR, f"{force}/({unit})")
    entries["bias"] = _within_offset(0, little, 50 * little, unit)
    load = joint.load / abs(actuator.gear)
    if actuator.force_range:
        entries["force_limit"] = _within_factor(np.abs(actuator.force_range).max(), 1.3, 30, force)
    else:
        entries["force_limit"] = _optional(NO_FORCE_LIMIT * load, 0.03 * load, force)
    if is_servo or (actuator.damping and not actuator.is_speed_servo):
        usual = 0.01 * abs(actuator.gain)
        entries["active_damping"] = _non_negative(
            actuator.damping, usual, f"{force}·s/{joint.unit}"
        )
    if not actuator.has_state:
        entries["lag"] = _optional(0, 0.2, "s")
    entries["load_friction"] = _optional(0, 0.9, "1")
    entries["dead_band"] = _optional(0, 20 * little, unit)
    if is_servo:
        entries["speed_limit"] = _optional(NO_SPEED_LIMIT * scale, 0.1 * scale, f"{unit}/s")
    if is_servo and not actuator.has_state:
        for kind in backlash.KINDS:
            entries[kind] = _optional(0, MOST_PLAY * scale, unit) | {"if_absent": 0.0}
    return entries


def _of_body(model: mujoco.MjModel, name: str, uncertainty: float) -> dict[str, Entry]:
    body, path = model.body(name), f"body/{name}"
    # The RMS distance (m) of its mass from its centre, along each of its principal axes.
    spreads = np.sqrt(np.maximum(body.inertia.sum() / 2 - body.inertia, 0) / body.mass[0])
    size = float(np.linalg.norm([*spreads, *body.ipos]))
    mass = _within_factor(body.mass[0], uncertainty, 20, "kg")
    entries = {"mass": mass | {"factors": (0.98, 1.02), "mjcf": f"{path}/mass"}}
    for axis, centre in zip("xyz", body.ipos, strict=True):
        offset = _within_offset(centre, 0.1 * size, 3 * size, "m")
        entries[f"com_{axis}"] = offset | {"mjcf": f"{path}/ipos/{axis}"}
    for axis, spread in zip("123", np.maximum(spreads, 1e-4 * size), strict=True):
        likely = spread / 1.3, spread * 1.3 + 0.05 * size
        entries[f"spread_{axis}"] = entry(spread, "m", likely, (spread / 30, 3 * size))
    return entries


def _non_negative(value: float, usual: float, unit: str) -> Entry:
    """A quantity such as friction, which may be 0 and which many models leave out."""
    high = max(2 * value, usual)
    return entry(value, unit, (value / 2, high), (0, 30 * FAR * high), factors=DAY_TO_DAY)


def _within_factor(value: float, likely: float, most: float, unit: str) -> Entry:
    usual, plausible = (value / likely, value * likely), (value / most, value * most)
    return entry(value, unit, usual, plausible, factors=DAY_TO_DAY)


def _within_offset(value: float, likely: float, most: float, unit: str) -> Entry:
    most += abs(value)
    return entry(value, unit, (value - likely, value + likely), (-most, most))


def _optional(neutral: float, extreme: float, unit: str) -> Entry:
    """An effect that is left out until a fit finds it."""
    low, high = sorted((neutral, extreme))
    return entry(neutral, unit, (neutral, neutral), (low, high), factors=DAY_TO_DAY)
