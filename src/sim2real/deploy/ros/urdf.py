"""A rig's links as URDF, for RViz and robot_state_publisher. It holds shapes, and no masses."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from sim2real.deploy.ros.links import Pose, UrdfLink
from sim2real.rig.mjcf import FIRST_HIDDEN_GROUP

Geom = mujoco.mjtGeom
Shape = tuple[str, dict[str, str], Pose]  # URDF's element, its attributes, and where it is


def urdf_text(name: str, links: list[UrdfLink], spec: mujoco.MjSpec, model: mujoco.MjModel) -> str:
    robot = Element("robot", name=name)
    for link in links:
        element = SubElement(robot, "link", name=link.name)
        for geom, pose in link.shapes:
            if model.geom_group[geom] < FIRST_HIDDEN_GROUP:
                for shape in _shapes(spec, model, geom, pose):
                    _add_visual(element, shape, model, geom)
        if link.parent:
            _add_joint(robot, link, link.parent)
    return tostring(robot, encoding="unicode")


def _add_joint(robot: Element, link: UrdfLink, parent: str) -> None:
    joint, name, kind = link.joint, f"{link.name}_mount", "fixed"
    if joint:
        turning = "revolute" if joint.range else "continuous"
        name, kind = joint.name, "prismatic" if joint.kind == "slide" else turning
    element = SubElement(robot, "joint", name=name, type=kind)
    SubElement(element, "parent", link=parent)
    SubElement(element, "child", link=link.name)
    _add_origin(element, link.origin)
    if joint:
        SubElement(element, "axis", xyz=_text(joint.axis))
    if joint and kind != "continuous":  # URDF insists on limits for these
        lower, upper = map(str, joint.range or (-1e3, 1e3))
        SubElement(element, "limit", lower=lower, upper=upper, effort="0", velocity="0")


def _shapes(spec: mujoco.MjSpec, model: mujoco.MjModel, geom: int, pose: Pose) -> Iterator[Shape]:
    kind, size = Geom(model.geom_type[geom]), model.geom_size[geom]
    radius = {"radius": _text(size[:1])}
    if kind == Geom.mjGEOM_BOX:
        yield "box", {"size": _text(2 * size)}, pose
    elif kind in (Geom.mjGEOM_SPHERE, Geom.mjGEOM_ELLIPSOID):
        yield "sphere", radius, pose
    elif kind in (Geom.mjGEOM_CYLINDER, Geom.mjGEOM_CAPSULE):
        yield "cylinder", radius | {"length": _text(2 * size[1:2])}, pose
        for end in (-1, 1) if kind == Geom.mjGEOM_CAPSULE else ():
            yield "sphere", radius, pose.then(Pose(np.array([0, 0, end * size[1]])))
    elif kind == Geom.mjGEOM_MESH and (file := spec.meshes[mesh := model.geom_dataid[geom]].file):
        path = Path(spec.modelfiledir, spec.meshdir, file).absolute()
        # MuJoCo moves a mesh to its centre of mass, and the file has it where it was.
        centring = Pose.of(model.mesh_pos[mesh], model.mesh_quat[mesh])
        attributes = {"filename": path.as_uri(), "scale": _text(model.mesh_scale[mesh])}
        yield "mesh", attributes, pose.then(centring.inverse())


def _add_visual(link: Element, shape: Shape, model: mujoco.MjModel, geom: int) -> None:
    tag, attributes, pose = shape
    visual = SubElement(link, "visual")
    _add_origin(visual, pose)
    SubElement(SubElement(visual, "geometry"), tag, attributes)
    material = model.geom_matid[geom]
    colour = model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]
    SubElement(SubElement(visual, "material", name=f"colour{geom}"), "color", rgba=_text(colour))


def _add_origin(element: Element, pose: Pose) -> None:
    with warnings.catch_warnings(action="ignore"):  # at gimbal lock, any of the answers will do
        angles = pose.rotation.as_euler("xyz")
    SubElement(element, "origin", xyz=_text(pose.position), rpy=_text(angles))


def _text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.9g}" for number in numbers)
