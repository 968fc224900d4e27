"""Finds the meshes and textures that a model names, and gathers them in one folder."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import mujoco

from sim2real.core.errors import UserError, notify
from sim2real.core.files import check_input
from sim2real.rig.mjcf import assets_of, model_files

MUJOCO_FORMATS = (".stl", ".obj", ".msh")
PACKAGE_PATHS = {"AMENT_PREFIX_PATH": "share", "ROS_PACKAGE_PATH": "."}
MOST_LISTED = 20


def convert_assets(spec: mujoco.MjSpec, model_file: Path, scratch: Path) -> None:
    """Locate a maker's files, and make every mesh readable in `scratch` or leave it out."""
    folder, dropped = model_file.resolve().parent, []
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        mesh.name = mesh.name or Path(mesh.file).stem
        suffix = Path(mesh.file).suffix
        if mesh.content_type or suffix.lower() in MUJOCO_FORMATS:
            continue
        # Other formats are mostly for pictures, and downloads often lack them.
        twins = [mesh.file.removesuffix(suffix) + each for each in (".stl", ".STL", ".obj", suffix)]
        if twin := next((name for name in twins if _find(name, folder / spec.meshdir)), None):
            mesh.file = twin
        else:
            dropped.append(_drop(spec, mesh))
    locate_assets(spec, model_file)
    for index, mesh in enumerate(list(spec.meshes)):
        if Path(mesh.file).suffix.lower() not in ("", ".msh"):
            from sim2real.robots.jointed.importing.meshes import (
                convert_mesh,  # trimesh takes a second to import
            )

            if not convert_mesh(spec, mesh, scratch / str(index)):
                dropped.append(_drop(spec, mesh))
    if dropped:
        notify(
            f"no shape could be read from {', '.join(dropped)}, so those are left out of pictures "
            "and collisions. To keep one, save it beside the original as STL or OBJ"
        )


def locate_assets(spec: mujoco.MjSpec, model_file: Path) -> None:
    """Give each of the model's files its full path, or name all that are missing."""
    own, *others = (file.parent for file in model_files(model_file))
    missing = []

    def found(name: str, subfolder: str, folders: list[Path]) -> str:
        name_given = Path(name).name if spec.strippath else name
        paths = (_find(name_given, each / subfolder) or _find(name, each) for each in folders)
        path = next(filter(None, paths), None)
        if path:
            check_input(path)
        else:
            missing.append(name)
        return str(path)

    for asset, subfolder in assets_of(spec):
        is_attached = asset.compiler is not spec.compiler
        folders = sorted([own, *others], key=lambda each: (each == own) == is_attached)
        _rename_files(asset, partial(found, subfolder=subfolder, folders=folders))
    if missing := list(dict.fromkeys(missing)):
        more = f" and {len(missing) - MOST_LISTED} more" if len(missing) > MOST_LISTED else ""
        hint = ". Keep the model inside its package's folder, or source the package's workspace"
        raise UserError(
            f"{model_file} names files that are missing: {', '.join(missing[:MOST_LISTED])}{more}"
            + (hint if any("://" in name for name in missing) else "")
        )
    spec.strippath = False
    for compiler in spec.compiler, *(asset.compiler for asset, _ in assets_of(spec)):
        compiler.meshdir = compiler.texturedir = ""


def gather_assets(root: ElementTree.Element, folder: Path) -> None:
    """Copy the located files of MJCF into `folder`, and name them as a model beside it would."""
    copies: dict[str, str] = {}
    for asset in *root.iterfind("asset/*"), *root.iterfind("deformable/skin"):
        for key, source in [each for each in asset.items() if each[0].startswith("file")]:
            if source not in copies:
                path, taken = Path(source), {name.casefold() for name in copies.values()}
                # A visual mesh and a collision mesh often have one name, in two folders.
                clashes = path.name.casefold() in taken
                copies[source] = f"{len(copies)}_{path.name}" if clashes else path.name
                folder.mkdir(exist_ok=True)
                shutil.copyfile(path, folder / copies[source])
            asset.set(key, f"{folder.name}/{copies[source]}")


def _rename_files(asset: Any, renamed: Any) -> None:
    if asset.file:
        if not isinstance(asset, mujoco.MjsSkin):
            asset.name = asset.name or Path(asset.file).stem
        asset.file = renamed(asset.file)
    if any(sides := list(getattr(asset, "cubefiles", ()))):
        asset.cubefiles = [renamed(side) if side else "" for side in sides]


def _find(name: str, folder: Path) -> Path | None:
    return next((path.resolve() for path in _places(name, folder) if path.is_file()), None)


def _places(name: str, folder: Path) -> Iterator[Path]:
    scheme, is_address, rest = name.replace("\\", "/").partition("://")
    if not is_address:
        yield folder / scheme
    elif scheme == "file":
        yield folder / unquote(rest)
    elif scheme in ("package", "model"):
        package, _, inside = rest.partition("/")
        above = [folder, *folder.parents]
        yield from (parent / package / inside for parent in above)
        for variable, subfolder in PACKAGE_PATHS.items():
            for prefix in filter(None, os.environ.get(variable, "").split(os.pathsep)):
                yield Path(prefix, subfolder, package, inside)
        # A download's folder is seldom named as its package is.
        yield from (parent / inside for parent in above[:4])


def _drop(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> str:
    """Returns the name of its file."""
    name = Path(mesh.file).name
    for element in *(geom for geom in spec.geoms if geom.meshname == mesh.name), mesh:
        spec.delete(element)
    return name
