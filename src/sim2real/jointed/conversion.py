"""A maker's MJCF or URDF, made into one MJCF in which everything has a name and can be driven."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.files import read_bytes
from sim2real.jointed.assets import locate_assets
from sim2real.jointed.joints import HINGE, MAX_SPEED, SLIDE, Drive, Joint, descendants, joints_of
from sim2real.rig.mjcf import compiled, read_spec

MOST_MEGABYTES, MOST_JOINTS = 50, 40
# First guesses for an actuator that the model lacks, from what hobby servos are like.
SAG = 0.03  # rad by which a servo gives under its joint's load
SLIP = 0.1  # rad/s by which a velocity drive does
NATURAL_FREQUENCY = 30.0  # rad/s, of a servo with no load


def read_model(path: Path) -> mujoco.MjSpec:
    try:
        root = ElementTree.fromstring(read_bytes(path, MOST_MEGABYTES))
    except ElementTree.ParseError:
        root = None  # MuJoCo is more lenient, and says better what is wrong
    if root is not None and any("xacro" in element.tag for element in root.iter()):
        raise UserError(f"{path} is a xacro file; expand it first: xacro {path.name} > robot.urdf")
    spec = _from_urdf(root, path) if root is not None and root.tag == "robot" else read_spec(path)
    if len(spec.joints) > MOST_JOINTS:
        raise UserError(f"{path} has {len(spec.joints)} joints; the limit is {MOST_JOINTS}")
    locate_assets(spec, path)
    for kind, elements in ("joint", spec.joints), ("body", spec.bodies):
        for index, element in enumerate(elements):
            element.name = element.name or f"{kind}{index}"
    for index, actuator in enumerate(spec.actuators):
        is_free = actuator.target and not spec.actuator(actuator.target)
        actuator.name = actuator.name or (actuator.target if is_free else f"actuator{index}")
    _drop_loose_objects(spec, compiled(spec, path))
    return spec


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
    idle = [each for each in joints if not (each.actuator or each.leader or each.name in spared)]
    if model.nu and not drive:
        idle = []
    for joint in idle:
        _add_actuator(spec, joint, drive or "position")
    for joint in joints_of(compiled(spec, origin)):
        _move_force_limit(spec, joint)
    return [joint.name for joint in idle]


def why_not_fixed(model: mujoco.MjModel, joints: list[Joint]) -> str | None:
    """Why this is not a jointed robot on a fixed base, if it is not."""
    for index in range(model.njnt):
        if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_FREE.value:
            return "its base floats"
        if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_BALL.value:
            return f"{model.joint(index).name} is a ball joint"
    for joint in joints:
        own = model.joint(joint.name)
        is_upright_slide = joint.is_slide and abs(own.axis[2]) > 0.9
        is_held = joint.actuator or joint.leader or own.stiffness[0]
        if model.body_parentid[own.bodyid[0]] == 0 and is_upright_slide and not is_held:
            return f"its base is free to fall along {joint.name}"
    return None if any(joint.actuator for joint in joints) else "no actuator drives a joint"


def _from_urdf(root: ElementTree.Element, path: Path) -> mujoco.MjSpec:
    extension = _child(root, "mujoco")
    # CAD tools write inertias that no body could have. Shapes for the eye are kept for pictures.
    compiler = _child(extension, "compiler")
    compiler.attrib = {"balanceinertia": "true", "discardvisual": "false"} | compiler.attrib
    _child(extension, "option").attrib.setdefault("integrator", "implicitfast")
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except ValueError as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}") from None
    for joint in root.findall("joint"):
        speed = float(_child(joint, "limit").get("velocity", 0))
        if speed > 0 and spec.joint(joint.get("name")):
            spec.add_numeric(name=MAX_SPEED.format(joint.get("name")), data=[speed], size=1)
    return spec


def _child(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    child = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if child is None else child


def _drop_loose_objects(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """A maker's scene often has a cube for the robot to pick up, of which no log knows."""
    jointed = {
        model.jnt_bodyid[j] for j in range(model.njnt) if model.jnt_type[j] in (HINGE, SLIDE)
    }
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value]
    loose = [model.body(body).name for body in free if jointed.isdisjoint(descendants(model, body))]
    if jointed and loose:
        notify(f"{', '.join(loose)}: not joined to the robot, and left out")
        for element in *spec.keys, *map(spec.body, loose):
            spec.delete(element)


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
    stiffness = joint.load / (SAG * joint.scale)
    inertia = joint.inertia + (0 if element.armature else stiffness / NATURAL_FREQUENCY**2)
    element.armature = element.armature or stiffness / NATURAL_FREQUENCY**2
    if drive == "position":
        actuator.set_to_position(kp=stiffness)
        actuator.ctrlrange = joint.range or (0, 0)
        element.damping[0] = element.damping[0] or 1.4 * math.sqrt(stiffness * inertia)
    else:
        actuator.set_to_velocity(kv=joint.load / (SLIP * joint.scale))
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
