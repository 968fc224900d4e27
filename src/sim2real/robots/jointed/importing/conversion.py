"""A maker's MJCF or URDF, made into one MJCF in which everything has a name."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import mujoco
import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.files import read_bytes
from sim2real.rig.mjcf import MOST_MEGABYTES, compiled, read_spec, silence_log
from sim2real.robots.jointed.importing.assets import convert_assets, gather_assets
from sim2real.robots.jointed.importing.parsing import refuse_runaway
from sim2real.robots.jointed.joints import FREE, MAX_SPEED, Joint, loose_objects

MOST = {"joints": 40, "bodies": 1000, "geoms": 5000}
ENDLESS = 900  # rad or m: a limit so far out stands for none
MANY_TURNS = 20  # rad: a limit so far out is more likely in degrees
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


def read_model(path: Path, scratch: Path) -> mujoco.MjSpec:
    """Meshes that have to be rewritten go into the folder `scratch`."""
    root = _parsed(path)
    if root is not None and any("xacro" in element.tag for element in root.iter()):
        raise UserError(f"{path} is a xacro file; expand it first: xacro {path.name} > robot.urdf")
    refuse_runaway(path)
    silence_log()
    spec = _from_urdf(root, path) if root is not None and root.tag == "robot" else read_spec(path)
    for kind, most in MOST.items():
        if (count := len(getattr(spec, kind))) > most:
            raise UserError(f"{path} has {count} {kind}; the limit is {most}")
    convert_assets(spec, path, scratch)
    for kind, elements in ("joint", spec.joints), ("body", spec.bodies):
        for index, element in enumerate(elements):
            element.name = element.name or f"{kind}{index}"
    for index, actuator in enumerate(spec.actuators):
        is_free = actuator.target and not spec.actuator(actuator.target)
        actuator.name = actuator.name or (actuator.target if is_free else f"actuator{index}")
    return spec


def is_urdf(path: Path) -> bool:
    root = _parsed(path)
    return root is not None and root.tag == "robot"


def write_model(spec: mujoco.MjSpec, path: Path, assets: Path) -> mujoco.MjModel:
    """One file with every inertia written out, and its meshes beside it. Returns it, reread."""
    compiled(spec, path.name)
    spec.compiler.saveinertial = True
    root = ElementTree.fromstring(spec.to_xml())
    gather_assets(root, assets)
    for inertial in root.iterfind(".//inertial[@diaginertia]"):
        # A plate's largest moment is the sum of the others, and MuJoCo refuses it rounded up.
        moments = np.array(inertial.attrib["diaginertia"].split(), float)
        possible = np.minimum(moments, (1 - 1e-7) * (moments.sum() - moments))
        inertial.set("diaginertia", " ".join(f"{each:.9g}" for each in possible))
    path.write_text(ElementTree.tostring(root, "unicode").replace(" />", "/>") + "\n", "utf-8")
    return compiled(read_spec(path), path.name)


def tidy_scene(spec: mujoco.MjSpec, origin: Path) -> None:
    """A floating robot gets a floor to rest on, with no loose objects in its way."""
    _restore_solver(spec)
    if _floats(model := compiled(spec, origin)):
        _drop_loose_objects(spec, model)
        _add_floor(spec, origin)


def table_height(model: mujoco.MjModel) -> float:
    """Of the fixed surface that the scene's loose objects lie on, in m, or else 0."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    for body in model.jnt_bodyid[loose_objects(model)]:
        start, hit = data.xipos[body], np.zeros(1, np.int32)
        depth = mujoco.mj_ray(model, data, start, np.array([0, 0, -1.0]), None, True, body, hit)
        if depth >= 0 and model.body_weldid[model.geom_bodyid[hit[0]]] == 0:
            return round(float(start[2] - depth), 4) + 0.0  # never -0.0
    return 0.0


def why_not_fixed(model: mujoco.MjModel, joints: list[Joint]) -> str | None:
    """Why this is not a jointed robot on a fixed base, if it is not."""
    if _floats(model):
        return "its base floats"
    for index in range(model.njnt):
        if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_BALL.value:
            return f"{model.joint(index).name} is a ball joint"
    for joint in joints:
        own = model.joint(joint.name)
        is_upright_slide = joint.is_slide and abs(own.axis[2]) > 0.9
        is_held = not joint.is_free or own.stiffness[0]
        if model.body_parentid[own.bodyid[0]] == 0 and is_upright_slide and not is_held:
            return f"its base is free to fall along {joint.name}"
    return None if any(joint.actuator for joint in joints) else "no actuator drives a joint"


def _parsed(path: Path) -> ElementTree.Element | None:
    """As leniently as ROS reads it: comments may hold anything, and prefixes be undeclared."""
    content = read_bytes(path, MOST_MEGABYTES)
    content = _COMMENT.sub(lambda found: b"\n" * found[0].count(b"\n"), content)
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        if b"<robot" in content:  # MuJoCo might read it, but without its speed limits
            raise UserError(f"{path} is not valid XML: {error}") from None
        return None  # MuJoCo is more lenient still, and says better what is wrong
    return builder.close()


def _from_urdf(root: ElementTree.Element, path: Path) -> mujoco.MjSpec:
    extension = _child(root, "mujoco")
    # CAD tools write inertias that no body could have. Visual shapes are kept for pictures.
    compiler = _child(extension, "compiler")
    compiler.attrib = {"balanceinertia": "true", "discardvisual": "false"} | compiler.attrib
    _child(extension, "option").attrib.setdefault("integrator", "implicitfast")
    try:
        speeds = {joint.get("name"): _clean_limit(joint) for joint in root.findall("joint")}
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}") from None
    for joint in spec.joints:
        if 0 < speeds.get(joint.name, 0) < math.inf:
            spec.add_numeric(name=MAX_SPEED.format(joint.name), data=[speeds[joint.name]], size=1)
    for geom in spec.geoms:
        geom.density = 0  # in URDF, only <inertial> gives mass
    return spec


def _clean_limit(joint: ElementTree.Element) -> float:
    """Take out the placeholders that exporters write. Returns the speed limit, or 0."""
    if (limit := joint.find("limit")) is None:
        return 0
    low, high, effort, speed = (
        float(limit.get(key) or 0) for key in ("lower", "upper", "effort", "velocity")
    )
    limit.attrib = {"effort": str(effort)} if 0 < effort < math.inf else {}
    if low < high and max(-low, high) < ENDLESS and joint.get("type") != "continuous":
        limit.attrib |= {"lower": str(low), "upper": str(high)}
        if max(-low, high) > MANY_TURNS and joint.get("type") == "revolute":
            notify(f"{joint.get('name')} turns from {low:g} to {high:g} rad. Are those degrees?")
    return speed


def _child(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    child = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if child is None else child


def _floats(model: mujoco.MjModel) -> bool:
    return np.sum(model.jnt_type == FREE) > len(loose_objects(model))


def _drop_loose_objects(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    if loose := [model.body(model.jnt_bodyid[joint]).name for joint in loose_objects(model)]:
        notify(f"{', '.join(loose)}: not joined to the robot, and left out")
        for element in *spec.keys, *map(spec.body, loose):
            spec.delete(element)


def _restore_solver(spec: mujoco.MjSpec) -> None:
    """Models for GPUs cut it short. Feet then slide and joints chatter, even at rest."""
    option, usual = spec.option, mujoco.MjOption()
    if option.iterations < usual.iterations or option.ls_iterations < usual.ls_iterations:
        notify(
            f"the model cuts MuJoCo's solver short (iterations={option.iterations}, "
            f"ls_iterations={option.ls_iterations}); the rig lets it converge"
        )
        option.iterations = max(option.iterations, usual.iterations)
        option.ls_iterations = max(option.ls_iterations, usual.ls_iterations)
    option.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value


def _add_floor(spec: mujoco.MjSpec, origin: Path) -> None:
    """Makers keep it in a file of its own, without which a floating robot falls for ever."""
    model = compiled(spec, origin)
    solid = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
    is_fixed = model.body_weldid[model.geom_bodyid] == 0
    if is_fixed[solid].any() or (model.npair and is_fixed.any()):
        return
    every = 2**31 - 1
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floor = spec.worldbody.add_geom(type=plane, size=[0, 0, 1], contype=every, conaffinity=every)
    floor.group, floor.condim = 0, 3
    data = mujoco.MjData(model := compiled(spec, origin))
    mujoco.mj_fwdPosition(model, data)
    depth = -data.contact.dist[(data.contact.geom == floor.id).any(axis=1)].min(initial=0)
    for body in model.jnt_bodyid[model.jnt_type == FREE]:
        spec.body(model.body(body).name).pos[2] += depth
    notify("the robot floats and the model has no floor, so one is added at a height of 0")
