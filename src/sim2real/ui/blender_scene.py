"""Builds the run.json beside this file as a Blender scene, saves it, and renders its frames.

    blender --background --python blender_scene.py -- [--frames N] [--samples N]

With the `bpy` package, `python blender_scene.py` takes the same options.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import bpy
from mathutils import Vector

FOLDER = Path(__file__).resolve().parent


def add_geom(geom: dict[str, Any], body: Any) -> None:
    x, y, z = geom["size"]
    if geom["shape"] == "plane":
        bpy.ops.mesh.primitive_plane_add(size=200)
    elif geom["shape"] == "box":
        bpy.ops.mesh.primitive_cube_add(size=2)
        bpy.context.object.scale = x, y, z
    elif geom["shape"] in ("sphere", "ellipsoid"):
        bpy.ops.mesh.primitive_uv_sphere_add(radius=1)
        bpy.context.object.scale = (x, x, x) if geom["shape"] == "sphere" else (x, y, z)
    elif geom["shape"] == "mesh":
        bpy.ops.object.add(type="MESH")
        bpy.context.object.data.from_pydata(geom["vertices"], [], geom["faces"])
    else:  # a cylinder, or a capsule drawn as one
        bpy.ops.mesh.primitive_cylinder_add(radius=x, depth=2 * y, vertices=64)
    part = bpy.context.object
    part.parent, part.location, part.rotation_mode = body, geom["pos"], "QUATERNION"
    part.rotation_quaternion = geom["quat"]
    material = bpy.data.materials.new("paint")
    material.use_nodes = True
    colour = [channel**2.2 for channel in geom["rgba"]]
    material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = colour
    part.data.materials.append(material)


def build(run: dict[str, Any]) -> Any:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    bodies = [bpy.data.objects.new("body", None) for _ in run["frames"][0]["bodies"]]
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    lens = scene.camera.data
    lens.sensor_fit, lens.angle_y, lens.clip_start = (
        "VERTICAL",
        math.radians(run["field_of_view"]),
        0.01,
    )
    for each in *bodies, scene.camera:
        scene.collection.objects.link(each)
        each.rotation_mode = "QUATERNION"
    for geom in run["geoms"]:
        add_geom(geom, bodies[geom["body"]])
    for number, frame in enumerate(run["frames"], start=1):
        camera = [*frame["eye"], *Vector(frame["gaze"]).to_track_quat("-Z", "Y")]
        for each, pose in zip([*bodies, scene.camera], [*frame["bodies"], camera], strict=True):
            each.location, each.rotation_quaternion = pose[:3], pose[3:]
            each.keyframe_insert("location", frame=number)
            each.keyframe_insert("rotation_quaternion", frame=number)
    bpy.ops.object.light_add(type="SUN", rotation=(0.5, 0.3, 0))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 3, 0.3
    scene.world = bpy.data.worlds.new("sky")
    scene.world.color = 0.5, 0.5, 0.55
    scene.render.resolution_x, scene.render.resolution_y = run["size"]
    scene.render.fps, scene.frame_end = round(run["rate"]), len(run["frames"])
    scene.render.engine = "CYCLES"  # the one that needs no GPU
    scene.cycles.use_denoising = False  # Debian's Blender has no denoiser
    return scene


def own_arguments() -> list[str]:
    """Blender's own end at "--". The `bpy` package has none, and no binary."""
    if "--" in sys.argv:
        return sys.argv[sys.argv.index("--") + 1 :]
    return [] if bpy.app.binary_path else sys.argv[1:]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--frames", type=int, help="render only the first few")
    parser.add_argument("--samples", type=int, default=32)
    options = parser.parse_args(own_arguments())
    if (FOLDER / "run.blend").exists():
        sys.exit(f"{FOLDER / 'run.blend'} already exists; render from it, or remove it")
    scene = build(json.loads((FOLDER / "run.json").read_text("utf-8")))
    scene.cycles.samples, scene.render.filepath = options.samples, str(FOLDER / "frames" / "####")
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / "run.blend"))
    scene.frame_end = options.frames or scene.frame_end
    bpy.ops.render.render(animation=True)


if __name__ == "__main__":
    main()
