"""Leaves each driven joint one actuator, whose control is in that joint's own terms."""

import math
import operator
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.rig.mjcf import compiled
from sim2real.robots.jointed.joints import (
    HINGE,
    MAX_SPEED,
    POSITION,
    SLIDE,
    VELOCITY,
    Actuator,
    Drive,
    Joint,
    actuator_of,
    joints_of,
)
from sim2real.robots.jointed.linkage import (
    SAME,
    Coupling,
    Linkages,
    actuated_joints,
    couplings,
    inverse,
)

# First guesses for an actuator that the model lacks, from what hobby servos are like.
SAG = 0.03  # rad by which a servo gives under its joint's load
SLIP = 0.1  # rad/s by which a velocity drive does
NATURAL_FREQUENCY = 30.0  # rad/s, of a servo with no load
DAMPING_RATIO = 0.7
SLOWEST_RESPONSE = 0.15  # s, of a servo against its joint's own damping


def simplify_actuators(spec: mujoco.MjSpec, drive: Drive | None, origin: Path) -> None:
    """Of several on a joint, the one that is `drive` is kept, or else a servo."""
    for key in spec.keys:  # whose controls would no longer fit
        key.ctrl = key.act = []
    model = compiled(spec, origin)
    for index in np.flatnonzero(model.actuator_ctrlnum > 1):
        inputs = int(model.actuator_ctrlspec[index])
        if spec.actuators[index].gaintype != mujoco.mjtGain.mjGAIN_SO3:
            spec.actuators[index].ctrlspec = inputs & -inputs  # the first; the rest stay at 0
    model = compiled(spec, origin)
    for index in np.flatnonzero(model.actuator_ctrlnum == 1):
        _put_on_joint(spec, model, int(index))
    _keep_one_each(spec, compiled(spec, origin), drive)


def add_actuators(
    spec: mujoco.MjSpec, drive: Drive | None, passive: Collection[str], origin: Path
) -> list[str]:
    """Drive the joints that nothing drives, and return their names.

    With no `drive`, a model that has some actuators is taken to have all that it should.
    """
    model = compiled(spec, origin)
    joints = joints_of(model)
    if fault := unknown_name(passive, [joint.name for joint in joints], "joint"):
        raise UserError(f"--passive: {fault}")
    if driven := [joint.name for joint in joints if joint.actuator and joint.name in passive]:
        raise UserError(f"--passive: {origin} gives {driven[0]} an actuator")
    pulled = model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_JOINT.value]
    spared = {*passive, *(model.joint(index).name for index in pulled)}
    spared |= set(Linkages(model).determined(first=passive))
    idle = [each for each in joints if not (each.actuator or each.leader or each.name in spared)]
    if model.nu and not drive:
        idle = []
    for joint in idle:
        _add_actuator(spec, joint, drive or "position")
    for joint in joints_of(compiled(spec, origin)):
        _move_force_limit(spec, joint)
    return [joint.name for joint in idle]


def _put_on_joint(spec: mujoco.MjSpec, model: mujoco.MjModel, index: int) -> None:
    """A gripper's tendon counts as a gear, if its joints all follow one."""
    element, actuator = spec.actuators[index], actuator_of(model, index)
    if not (transmission := _transmission(model, index)):
        return
    joint, length = transmission
    start, gear = map(float, (length * actuator.gear).coef)
    if element.trntype == mujoco.mjtTrn.mjTRN_TENDON:
        element.trntype, element.target = mujoco.mjtTrn.mjTRN_JOINT, joint
        element.gear[0] = gear
    offset = actuator.offset - actuator.stiffness * start
    actuator = replace(actuator, gear=gear, offset=offset)
    is_simple_pid = element.gaintype == mujoco.mjtGain.mjGAIN_PID and not actuator.has_state
    if actuator.aim != "torque" and (actuator.drive == "torque" or start or is_simple_pid):
        _make_plain_servo(spec, element, actuator)


def _transmission(model: mujoco.MjModel, index: int) -> tuple[str, Polynomial] | None:
    """The one joint that an actuator moves, and its length as a linear function of that joint's."""
    if (joint := actuated_joints(model)[index]) >= 0:
        return (model.joint(joint).name, SAME) if model.jnt_type[joint] in (HINGE, SLIDE) else None
    if model.actuator_trntype[index] != mujoco.mjtTrn.mjTRN_TENDON.value:
        return None
    tendon, followers = model.actuator_trnid[index, 0], couplings(model)
    wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
    if (model.wrap_type[wraps] != mujoco.mjtWrap.mjWRAP_JOINT.value).any():
        return None
    names = [model.joint(joint).name for joint in model.wrap_objid[wraps]]
    leaders, laws = zip(*(followers.get(n, Coupling(n, SAME)) for n in names), strict=True)
    length = sum(map(operator.mul, laws, model.wrap_prm[wraps]), Polynomial([0])).trim()
    if len(set(leaders)) > 1 or not length.degree() == laws[0].degree() == 1:
        return None
    return names[0], length(inverse(laws[0]))


def _make_plain_servo(spec: mujoco.MjSpec, element: mujoco.MjsActuator, own: Actuator) -> None:
    """The same force on the joint, with a gear of 1 and the joint's own target as its control."""
    stiffness, damping = own.stiffness * own.gear**2, own.damping * own.gear**2
    gain = stiffness or damping
    state = Polynomial([own.offset, own.gain]) * own.gear / gain  # the new target, from the old
    control = state - state(0) if own.integrates else state
    if not own.is_affine:
        element.dyntype, element.actdim = mujoco.mjtDyn.mjDYN_NONE, 0
        if own.has_state:
            notify(f"{own.name} is taken as a plain servo, with no integral or other state")
        if math.isfinite(own.max_speed):
            spec.add_numeric(name=MAX_SPEED.format(element.target), data=[own.max_speed], size=1)
    element.gaintype, element.biastype = mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_AFFINE
    element.gainprm[:], element.biasprm[:] = 0, 0
    element.gainprm[0], element.biasprm[1:3] = gain, (-stiffness, -damping)
    element.ctrlspec = POSITION if own.aim == "position" else VELOCITY
    element.gear[0], element.inheritrange = 1, 0
    if own.command_range:
        element.ctrlrange = np.sort(control(np.array(own.command_range)))
    if element.actrange.any():
        element.actrange = np.sort(state(element.actrange))
    element.forcerange = np.sort(element.forcerange * own.gear)
    element.damping[0] *= own.gear**2
    element.armature *= own.gear**2
    if not np.allclose(control.coef, SAME.coef):
        (shift, scale), name = map(float, control.coef), f"{element.target}.command"
        zero = f", zeros={{{name!r}: {-shift / scale:.6g}}}" if shift else ""
        notify(
            f"{name} is the joint's own {own.aim}, which the model's control for {own.name} was "
            f"not. If your robot takes that control, add Conventions(scales={{{name!r}: "
            f"{scale:.6g}}}{zero}) to the features in rig.py"
        )


def _keep_one_each(spec: mujoco.MjSpec, model: mujoco.MjModel, drive: Drive | None) -> None:
    """Joints that follow one another count as one, or their motors could be set to fight."""
    followers, rivals, ratios = couplings(model), defaultdict(list), {}
    enabled = set()
    for index, joint in enumerate(actuated_joints(model)):
        actuator, group = model.actuator(index), int(model.actuator_group[index])
        if not (0 <= group <= 30 and model.opt.disableactuator >> group & 1):
            enabled.add(actuator.name)
        if joint >= 0 and model.jnt_type[joint] in (HINGE, SLIDE):
            name = model.joint(joint).name
            leader, law = followers.get(name, Coupling(name, SAME))
            rivals[leader].append(actuator_of(model, index))
            ratios[actuator.name] = float(law.deriv()(model.joint(leader).qpos0[0]))

    def rank(each: Actuator) -> tuple[bool, bool, int, bool]:
        order = get_args(Drive).index(each.drive)
        is_follower = spec.actuator(each.name).target in followers
        return each.drive != drive, each.name not in enabled, order, is_follower

    for joint, actuators in rivals.items():
        kept, *others = sorted(actuators, key=rank)
        element = spec.actuator(kept.name)
        element.group = element.group if kept.name in enabled else -1
        twins = [each for each in others if each.drive == kept.drive and each.name in enabled]
        if twins and kept.is_affine and kept.drive != "torque":
            gains = sum(each.gain * (ratios[each.name] / ratios[kept.name]) ** 2 for each in twins)
            element.biasprm[:] = model.actuator(kept.name).biasprm
            for field in element.gainprm, element.biasprm, element.forcerange:
                field *= 1 + gains / kept.gain
        else:
            twins = []
        for each in others:
            fate = "merged into it" if each in twins else "switched off"
            hint = f". To use that, add --drive {each.drive}" if each.drive != kept.drive else ""
            notify(f"{joint} is driven by {kept.name} ({kept.drive}); {each.name} is {fate}{hint}")
            spec.delete(spec.actuator(each.name))


def _add_actuator(spec: mujoco.MjSpec, joint: Joint, drive: Drive) -> None:
    element = spec.joint(joint.name)
    name = f"{joint.name}_motor" if spec.actuator(joint.name) else joint.name
    actuator: Any = spec.add_actuator(name=name, target=joint.name)
    actuator.trntype, actuator.gear = mujoco.mjtTrn.mjTRN_JOINT, [1, 0, 0, 0, 0, 0]
    # The model's defaults may have been meant for another kind of actuator.
    actuator.ctrllimited, actuator.ctrlrange = mujoco.mjtLimited.mjLIMITED_AUTO, (0, 0)
    if drive == "torque":
        actuator.set_to_motor()
        return
    load = joint.load + element.frictionloss
    stiffness = max(load / (SAG * joint.scale), element.damping[0] / SLOWEST_RESPONSE)
    inertia = joint.inertia + (0 if element.armature else stiffness / NATURAL_FREQUENCY**2)
    element.armature = element.armature or stiffness / NATURAL_FREQUENCY**2
    if drive == "position":
        damping = 2 * DAMPING_RATIO * math.sqrt(stiffness * inertia)
        element.damping[0] = element.damping[0] or damping
        # A maker's figure is often the bearing's alone, with which a servo would ring.
        actuator.set_to_position(kp=stiffness, kv=max(damping - element.damping[0], 0))
        actuator.ctrlrange = joint.range or (0, 0)
    else:
        actuator.set_to_velocity(kv=load / (SLIP * joint.scale))
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def _move_force_limit(spec: mujoco.MjSpec, joint: Joint) -> None:
    """URDF's `effort` is read as the joint's limit. On the actuator, it can be fitted."""
    element, actuator = spec.joint(joint.name), joint.actuator
    low, high = element.actfrcrange
    is_limited = low < high and element.actfrclimited != mujoco.mjtLimited.mjLIMITED_FALSE
    if is_limited and actuator and actuator.gear == 1 and not element.actgravcomp:
        own_low, own_high = actuator.force_range or (low, high)
        spec.actuator(actuator.name).forcerange = max(low, own_low), min(high, own_high)
        spec.actuator(actuator.name).forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
        element.actfrclimited, element.actfrcrange = mujoco.mjtLimited.mjLIMITED_FALSE, (0, 0)
