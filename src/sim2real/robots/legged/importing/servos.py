"""Makes servos of a legged model's motors, as a real drive closes that loop itself."""

import math
from collections.abc import Iterable

import mujoco
import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.units import GRAVITY
from sim2real.robots.jointed.joints import POSITION, VELOCITY, Drive, Joint, descendants
from sim2real.robots.legged.anatomy import Anatomy

SAG = 0.25  # rad by which a servo gives under its leg's load, on a lever as long as the leg
LAG = 0.2  # times √(leg length / g): a servo's damping over its stiffness
SLIP = 0.25  # times √(g · leg length): the error in speed at which a wheel pulls its own load
ROTOR_FREQUENCY = 60.0  # rad/s, of a servo with no load. It gives the armature if none is stated.


def refuse_limp_legs(anatomy: Anatomy) -> None:
    """Each joint that carries a foot needs a motor, a spring or a linkage, unless it is play."""
    model = anatomy.model
    for joint in anatomy.joints:
        own = model.joint(joint.name)
        carries = set(descendants(model, own.bodyid[0])).intersection(anatomy.feet)
        if carries and joint.swings and not own.stiffness[0]:
            raise UserError(
                f"{joint.name} is in a leg and swings freely, so the robot cannot stand. Give it "
                "an actuator (--drive position does), a stiffness, or an <equality> that links it"
            )


def make_servos(spec: mujoco.MjSpec, anatomy: Anatomy) -> None:
    """Give each wheel a velocity servo, and each other motor a position servo, if it has none.

    Args:
        spec: The model, whose actuators keep their names and their limits of force.
        anatomy: The same robot, standing.
    """
    legs, base = anatomy.legs(), anatomy.base
    feet = anatomy.data.subtree_com[base] + [leg.place for leg in legs]
    length = float(np.linalg.norm(anatomy.hips() - feet, axis=1).mean())
    weight = anatomy.model.body_subtreemass[base] * GRAVITY / len(legs)  # N on each leg
    lever = length**2 / anatomy.leg_length()  # longer for a sprawled leg, which would sag more
    radii = {leg.wheel.name: leg.radius for leg in legs if leg.wheel}
    in_legs = {joint.name for leg in legs for joint in leg.joints}
    lag, gains, wheel_gains = LAG * math.sqrt(length / GRAVITY), {}, {}
    for joint in anatomy.joints:
        if radius := radii.get(joint.name):
            if not _is_plain(joint, "velocity"):
                gain = weight * radius**2 / (SLIP * math.sqrt(GRAVITY * length))
                _make_servo(spec, joint, stiffness=0, damping=gain)
                wheel_gains[joint.name] = gain
        elif joint.actuator and not _is_plain(joint, "position"):
            load = min(joint.load, max(_force_range(joint)) or math.inf)
            if joint.name in in_legs:
                load = weight * (1 if joint.is_slide else lever)
            gain = load / (SAG * joint.scale)
            _make_servo(spec, joint, stiffness=gain, damping=lag * gain)
            gains[joint.name] = gain
    if gains:
        notify(
            f"the model has no plain position servo on {len(gains)} joints. As real drives close "
            f"that loop themselves, each now has one, with gains from the robot's weight and size: "
            f"kp {_span(gains.values())} and kd {_span(lag * each for each in gains.values())}. "
            "Set your drives to those in params.yaml (gain, active_damping), or put theirs there"
        )
    if wheel_gains:
        notify(
            f"{', '.join(wheel_gains)}: each is now a velocity servo, with a gain of "
            f"{_span(wheel_gains.values())} N·m·s/rad from the robot's weight and size"
        )


def _is_plain(joint: Joint, drive: Drive) -> bool:
    """Whether it has that drive, by the linear law whose gains a rig can fit and randomise."""
    return joint.drive == drive and bool(joint.actuator and joint.actuator.is_affine)


def _force_range(joint: Joint) -> tuple[float, float]:
    """What its actuator can put on the joint, or (0, 0) for no limit."""
    actuator = joint.actuator
    assert actuator
    limits = [actuator.force_range] if actuator.force_range else []
    if actuator.command_range and actuator.is_affine and actuator.aim == "torque":
        low, high = sorted(actuator.gain * each for each in actuator.command_range)
        limits.append((low, high))
    if not limits:
        return 0, 0
    lows, highs = zip(*limits, strict=True)
    low, high = sorted((actuator.gear * max(lows), actuator.gear * min(highs)))
    return low, high


def _make_servo(spec: mujoco.MjSpec, joint: Joint, stiffness: float, damping: float) -> None:
    """With no stiffness, it is a velocity servo."""
    assert joint.actuator
    actuator, element = spec.actuator(joint.actuator.name), spec.joint(joint.name)
    actuator.dyntype, actuator.actdim = mujoco.mjtDyn.mjDYN_NONE, 0
    actuator.gaintype, actuator.biastype = mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_AFFINE
    actuator.dynprm[:], actuator.gainprm[:], actuator.biasprm[:] = 0, 0, 0
    actuator.gainprm[0], actuator.biasprm[1:3] = stiffness or damping, (-stiffness, -damping)
    actuator.ctrlspec = POSITION if stiffness else VELOCITY
    actuator.damping[0] *= actuator.gear[0] ** 2
    actuator.armature *= actuator.gear[0] ** 2
    actuator.gear[0], actuator.inheritrange = 1, 0
    actuator.ctrllimited = actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_AUTO
    actuator.ctrlrange = joint.range if joint.range and stiffness else (0, 0)
    actuator.forcerange = _force_range(joint)
    if not (element.armature or actuator.armature):
        element.armature = stiffness / ROTOR_FREQUENCY**2
    # Euler's method chatters if an actuator's damping is large beside its joint's inertia.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{each:.3g}" for each in (ordered[0], ordered[-1])))
