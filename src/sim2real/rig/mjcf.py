"""Names in a rig's MuJoCo model."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mujoco
from mujoco.batch import Batch

from sim2real.core.errors import UserError
from sim2real.core.files import check_input, read_bytes
from sim2real.core.signals import Array

AXES = {"x": 0, "y": 1, "z": 2}
MOST_MEGABYTES = 50
FIRST_HIDDEN_GROUP = 3  # of geoms, as in MuJoCo's viewer
_INCLUDED = re.compile(rb"""<(?:include|model)\s[^>]*?file\s*=\s*["']([^"']+)""")
_QUATERNION = (".qw", ".qx", ".qy", ".qz")
_SUFFIXES = {
    mujoco.mjtJoint.mjJNT_FREE: (".x", ".y", ".z", *_QUATERNION),
    mujoco.mjtJoint.mjJNT_BALL: _QUATERNION,
}


def read_spec(path: Path) -> mujoco.MjSpec:
    """The model, with a name for every joint."""
    model_files(path)  # each is an input, which nothing may overwrite
    try:
        if path.suffix == ".xml":
            spec = mujoco.MjSpec.from_file(str(path))
        else:  # MuJoCo goes by the suffix, and knows neither .mjcf nor .XML
            spec = mujoco.MjSpec.from_file(f"{path}.xml", {f"{path.name}.xml": path.read_bytes()})
    except ValueError as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}") from None
    for asset, subfolder in assets_of(spec):
        for name in filter(None, [asset.file, *getattr(asset, "cubefiles", ())]):
            check_input(path.parent / subfolder / name)
    for index, joint in enumerate(spec.joints):
        joint.name = joint.name or f"joint{index}"
    return spec


def assets_of(spec: mujoco.MjSpec) -> Iterator[tuple[Any, str]]:
    """Each element that may name a file, with the folder that its name is relative to."""
    for asset in *spec.meshes, *spec.hfields, *spec.skins:
        yield asset, asset.compiler.meshdir
    for texture in spec.textures:
        yield texture, texture.compiler.texturedir


def model_files(path: Path) -> list[Path]:
    """`path`, and all that it includes or attaches. No XML parser is as lenient as MuJoCo's."""
    files = [path.resolve()]
    for file in files:  # which grows as more are found
        for name in _INCLUDED.findall(read_bytes(file, MOST_MEGABYTES)):
            other = (file.parent / os.fsdecode(name)).resolve()
            if other.is_file() and other not in files:
                files.append(other)
    return files


def silence_log() -> None:
    """Or MuJoCo writes MUJOCO_LOG.TXT wherever it is run."""
    log = mujoco.MjLogConfig.get()
    log.logto_file = log.logto_console = False
    log.set()


def compiled(spec: mujoco.MjSpec, origin: object) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise UserError(f"{origin}: {' '.join(str(error).split())}") from None


def set_aside(free_joints: Sequence[str], spec: mujoco.MjSpec, scenario: object = None) -> None:
    """Make these joints' bodies touch nothing and weigh nothing, so that they stay put."""
    for root in (spec.joint(name).parent for name in free_joints):
        for body in root, *root.find_all("body"):
            body.gravcomp = 1
            for geom in body.geoms:
                geom.contype = geom.conaffinity = 0


def coordinates(spec: mujoco.MjSpec) -> list[str]:
    """A name for each entry of `qpos`. That of a hinge or a slide is the joint's own."""
    return [
        joint.name + suffix for joint in spec.joints for suffix in _SUFFIXES.get(joint.type, ("",))
    ]


def velocity_names(coordinates: Sequence[str]) -> list[str]:
    """A name for each entry of `qvel`, given those of `qpos`.

    A hinge or a slide has `JOINT_speed`. A free joint has `JOINT.vx`, `.vy` and `.vz` along the
    world's axes. It and a ball joint have `JOINT.wx`, `.wy` and `.wz` about the body's own.
    """
    names = []
    for name in coordinates:
        joint, _, entry = name.rpartition(".")
        if f"{joint}.qw" not in coordinates:
            names.append(f"{name}_speed")
        elif entry != "qw":
            names.append(f"{joint}.v{entry}" if entry in AXES else f"{joint}.w{entry[1]}")
    return names


def field_view(batch: Batch, path: str) -> Array:
    """A live view, as world × element, of one field of every world's model.

    `path` is KIND/NAME/FIELD as in MuJoCo's named access, such as `body/chassis/mass`, or
    opt/FIELD. A last part of x, y, z or an index picks one element, as in `body/chassis/ipos/z`.
    A joint's `solimp` and `solref` are its limit's; those of its friction are `dof/NAME/solimp`.
    """
    kind, *rest = path.split("/")
    element = None
    if rest and (rest[-1] in AXES or rest[-1].isdigit()):
        last = rest.pop()
        element = AXES[last] if last in AXES else int(last)
    try:
        if kind == "opt":
            view = batch.expand(f"opt.{rest[0]}").reshape(batch.nsim, -1)
        elif kind == "dof":
            first = batch.model.joint("/".join(rest[:-1])).dofadr[0]
            view = batch.expand(f"dof_{rest[-1]}")[:, first]
        else:
            named, field = getattr(batch, kind)("/".join(rest[:-1])), rest[-1]
            setattr(named, field, getattr(named, field).copy())  # gives each world its own
            view = getattr(named, field)
        return view if element is None else view[:, element, None]
    except (AttributeError, KeyError, ValueError, IndexError, TypeError) as error:
        raise UserError(f"the model has no {path}: {error}") from None
