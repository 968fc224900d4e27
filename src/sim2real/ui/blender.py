"""Exports a run as plain data, with the script that builds and renders it in Blender."""

import json
import shutil
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from sim2real.core.files import staged
from sim2real.rig.mjcf import FIRST_HIDDEN_GROUP
from sim2real.ui.playback import Playback

SCRIPT = Path(__file__).with_name("blender_scene.py")


def export(
    playback: Playback, folder: Path, size: tuple[int, int], rate: float, seconds: float | None
) -> int:
    """Returns the number of frames."""
    model, data, camera = playback.scene.model, playback.scene.data, playback.scene.camera
    drawn = np.flatnonzero(model.geom_group < FIRST_HIDDEN_GROUP)
    geoms = [_described(model, model.geom(index)) for index in drawn]
    frames = []
    for _ in playback.poses(rate, seconds):
        azimuth, elevation = np.radians([camera.azimuth, camera.elevation])
        gaze = np.append(
            np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation)
        )
        frames.append(
            {
                "bodies": np.hstack([data.xpos, data.xquat]).round(5).tolist(),
                "eye": (camera.lookat - camera.distance * gaze).tolist(),
                "gaze": gaze.tolist(),
            }
        )
    run = {
        "rate": rate,
        "size": size,
        "field_of_view": model.vis.global_.fovy,
        "geoms": geoms,
        "frames": frames,
    }
    with staged(folder) as scratch:
        scratch.mkdir()
        (scratch / "run.json").write_text(json.dumps(run), "utf-8")
        shutil.copyfile(SCRIPT, scratch / SCRIPT.name)
    return len(frames)


def _described(model: mujoco.MjModel, geom: Any) -> dict[str, Any]:
    described = {
        "shape": mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower(),
        "body": int(geom.bodyid[0]),
        **{key: getattr(geom, key).tolist() for key in ("size", "pos", "quat", "rgba")},
    }
    if geom.matid[0] >= 0:
        described["rgba"] = model.mat_rgba[geom.matid[0]].tolist()
    if described["shape"] == "mesh":
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        described["vertices"] = vertices.astype(float).round(5).tolist()
        described["faces"] = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]].tolist()
    return described
