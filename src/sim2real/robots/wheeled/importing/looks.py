"""Dresses a wheeled rig's model in its maker's shapes, which only pictures use."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.mjcf import FIRST_HIDDEN_GROUP
from sim2real.robots.wheeled.importing.layout import Layout
from sim2real.robots.wheels import points_of

VISUAL = 1  # the group that MuJoCo gives a URDF's visual shapes


def with_looks(model_text: str, layout: Layout, folder: Path) -> str:
    """The rig's MJCF with the maker's shapes in place of its own. Meshes go to `folder`/assets."""
    model, data = layout.model, layout.data
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    root = ElementTree.fromstring(model_text, parser)
    chassis, hull = root.find(".//body[@name='chassis']"), root.find(".//geom[@name='hull']")
    assert chassis is not None and hull is not None
    for geom in chassis.findall("geom"):
        if geom is not hull:
            chassis.remove(geom)
    points = np.vstack([points_of(model, data, geom) for geom in layout.geoms])
    points = (points - layout.origin) @ layout.axes.T
    low, high = points.min(axis=0), points.max(axis=0)
    hull.attrib |= {"pos": _text((low + high) / 2), "size": _text((high - low) / 2)}
    hull.set("group", str(FIRST_HIDDEN_GROUP))

    assets = ElementTree.SubElement(root, "asset")
    for geom in _drawn(model, layout.geoms):
        turn, material = np.zeros(4), model.geom_matid[geom]
        mujoco.mju_mat2Quat(turn, (layout.axes @ data.geom_xmat[geom].reshape(3, 3)).ravel())
        kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
        shape = {"size": _text(model.geom_size[geom])}
        if kind == "mesh":
            shape = {"mesh": _saved_mesh(model, model.geom_dataid[geom], assets, folder)}
        colour = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
        place = _text(layout.axes @ (data.geom_xpos[geom] - layout.origin))
        looks = {"type": kind, **shape, "pos": place, "quat": _text(turn), "rgba": _text(colour)}
        ElementTree.SubElement(chassis, "geom", looks)
    ElementTree.indent(root)
    comment = model_text[: model_text.index("<mujoco")]
    return comment + ElementTree.tostring(root, "unicode").replace(" />", "/>") + "\n"


def _drawn(model: mujoco.MjModel, geoms: Array) -> Array:
    """A link that has visual shapes is drawn without those for its collisions."""
    is_shown = (model.geom_group < FIRST_HIDDEN_GROUP) & (model.geom_rgba[:, 3] > 0.05)
    geoms = geoms[is_shown[geoms]]
    is_solid = (model.geom_contype | model.geom_conaffinity)[geoms] > 0
    visual = geoms[~is_solid & (model.geom_group[geoms] == VISUAL)]
    return geoms[~(is_solid & np.isin(model.geom_bodyid[geoms], model.geom_bodyid[visual]))]


def _saved_mesh(
    model: mujoco.MjModel, index: int, assets: ElementTree.Element, folder: Path
) -> str:
    """Write a mesh as MuJoCo compiled it, which is in its geoms' frame. Returns its name."""
    import trimesh  # which takes a second to import

    name, mesh = f"mesh{index}", model.mesh(index)
    if assets.find(f"mesh[@name='{name}']") is None:
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
        (folder / "assets").mkdir(exist_ok=True)
        trimesh.Trimesh(vertices, faces, process=False).export(folder / "assets" / f"{name}.obj")
        ElementTree.SubElement(
            assets, "mesh", name=name, file=f"assets/{name}.obj", inertia="shell"
        )
    return name


def _text(numbers: Array) -> str:
    return " ".join(f"{each:.5g}" for each in np.round(numbers, 6) + 0.0)
