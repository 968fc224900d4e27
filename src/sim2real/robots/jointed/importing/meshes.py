"""Rewrites meshes, as CAD programs save them, in a form that MuJoCo reads."""

import io
from pathlib import Path

import mujoco
import numpy as np
import trimesh

from sim2real.core.errors import UserError
from sim2real.core.files import read_bytes

MOST_MEGABYTES = 200
MOST_STL_FACES = 200_000  # that MuJoCo reads
STL_HEADER, STL_FACE = 84, 50  # bytes
EMPTY = 200  # bytes: a longer file with no faces is damaged
FLAT = 1e-6  # thickness over width


def convert_mesh(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, folder: Path) -> bool:
    """Point `mesh` at a readable file, written in `folder` if need be. False if it has no shape."""
    path = Path(mesh.file)
    shape = _read(path)
    if len(shape.faces) < 2:
        return False
    widths = np.linalg.svd(shape.vertices - shape.vertices.mean(axis=0), compute_uv=False)
    if widths[-1] < FLAT * widths[0]:  # it has no volume, and no convex hull to collide with
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        for geom in (geom for geom in spec.geoms if geom.meshname == mesh.name):
            geom.contype = geom.conaffinity = 0
    if path.suffix.lower() != ".obj":  # which is kept for its texture's coordinates
        folder.mkdir(exist_ok=True)
        copy = folder / f"{path.stem}.{'stl' if len(shape.faces) <= MOST_STL_FACES else 'obj'}"
        trimesh.Trimesh(shape.vertices, shape.faces, process=False).export(copy)
        mesh.file, mesh.content_type = str(copy), ""
    return True


def _read(path: Path) -> trimesh.Trimesh:
    content, kind = read_bytes(path, MOST_MEGABYTES), path.suffix.lower()[1:]
    if kind == "stl":  # Some programs pad it. Text in the count's place is too large to cut any.
        faces = int.from_bytes(content[STL_HEADER - 4 : STL_HEADER], "little")
        content = content[: STL_HEADER + STL_FACE * faces]
    try:
        beside = trimesh.resolvers.FilePathResolver(str(path))
        scene = trimesh.load_scene(io.BytesIO(content), kind, beside, process=False)
        shape = (scene.convert_units("m") if kind == "dae" and scene.units else scene).to_mesh()
    except Exception:  # each format's reader has errors of its own
        shape = trimesh.Trimesh()
    is_damaged = (shape.is_empty and len(content) > EMPTY) or not np.isfinite(shape.vertices).all()
    if is_damaged and kind in ("stl", "obj"):
        raise UserError(f"{path} is damaged or cut short; export or download it again")
    return trimesh.Trimesh() if is_damaged else shape
