"""A rig's MuJoCo model in viser's 3D view."""

from collections import defaultdict

import mujoco
import numpy as np
import trimesh
import viser

from sim2real.core.signals import Array
from sim2real.rig.mjcf import FIRST_HIDDEN_GROUP
from sim2real.ui.live.poses import PoseTracker

Geom = mujoco.mjtGeom
FLOOR_SIZE = 100  # times the model's extent
PLAIN = (0.5, 0.5, 0.5, 1.0)  # a geom's colour if it states none, so that its material's counts


class Drawing:
    """The floor slides under a rig that travels, so the camera is left to the user."""

    def __init__(self, server: viser.ViserServer, poses: PoseTracker) -> None:
        self._server, self._poses = server, poses
        scene, model = server.scene, poses.scene.model
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        # Shadows and reflections would need a graphics card.
        scene.configure_default_lights(cast_shadow=False)
        scene.configure_environment_map(None)
        scene.add_light_hemisphere("/sky", ground_color=(150, 140, 125), intensity=2.0)
        self._world = scene.add_frame("/world", show_axes=False)
        self._bodies = {}
        for body in poses.bodies:
            name = f"/world/{body}"
            if meshes := meshes_of(model, body):
                self._bodies[body] = scene.add_frame(name, show_axes=False)
            for index, ((red, green, blue, alpha), mesh) in enumerate(meshes.items()):
                scene.add_mesh_simple(
                    f"{name}/{index}",
                    mesh.vertices,
                    mesh.faces,
                    color=(red, green, blue),
                    opacity=alpha if alpha < 1 else None,
                    flat_shading=True,
                )
        self._add_floor(model, poses.scene.data)
        self._aim(poses.scene.camera)
        self.update()

    def update(self) -> None:
        positions, quaternions = self._poses.poses()
        with self._server.atomic():
            for body, frame in self._bodies.items():
                frame.position, frame.wxyz = positions[body], quaternions[body]
            if (traveller := self._poses.traveller) is not None:
                self._world.position = positions[traveller] * [-1, -1, 0]

    def _add_floor(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        extent = float(model.stat.extent)
        cell = 10.0 ** round(np.log10(extent / 3))  # m
        for plane in np.flatnonzero(model.geom_type == Geom.mjGEOM_PLANE.value)[:1]:
            self._server.scene.add_grid(
                "/world/floor",
                FLOOR_SIZE * extent,
                FLOOR_SIZE * extent,
                cell_size=cell,
                cell_color=(190, 182, 166),
                section_size=10 * cell,
                section_color=(150, 143, 130),
                shadow_opacity=0.0,
                position=data.geom_xpos[plane] - [0, 0, extent / 300],  # below what lies on it
            )

    def _aim(self, camera: mujoco.MjvCamera) -> None:
        """As MuJoCo's own viewer would."""
        azimuth, elevation = np.radians([camera.azimuth, camera.elevation])
        level = np.cos(elevation)
        forward = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
        target = camera.lookat * (1 if self._poses.traveller is None else np.array([0, 0, 1]))
        start = self._server.initial_camera
        start.look_at, start.position = target, target - camera.distance * forward
        start.fov = np.radians(self._poses.scene.model.vis.global_.fovy)


def meshes_of(model: mujoco.MjModel, body: int) -> dict[tuple[float, ...], trimesh.Trimesh]:
    """A body's visible geoms in its own frame, as one mesh for each colour (RGBA, 0 to 1)."""
    by_colour = defaultdict(list)
    for geom in np.flatnonzero(model.geom_bodyid == body).tolist():
        colour, material = tuple(model.geom_rgba[geom].tolist()), model.geom_matid[geom]
        if material >= 0 and colour == PLAIN:
            colour = tuple(model.mat_rgba[material].tolist())
        is_visible = model.geom_group[geom] < FIRST_HIDDEN_GROUP and colour[3] > 0
        if is_visible and (mesh := _shape(model, geom)) is not None:
            by_colour[colour].append(mesh.apply_transform(_placement(model, geom)))
    return {colour: sum(others, first) for colour, (first, *others) in by_colour.items()}


def _shape(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    kind, size, make = Geom(model.geom_type[geom]), model.geom_size[geom], trimesh.creation
    if kind == Geom.mjGEOM_BOX:
        return make.box(2 * size)
    if kind == Geom.mjGEOM_SPHERE:
        return make.icosphere(2, radius=size[0])
    if kind == Geom.mjGEOM_ELLIPSOID:
        return make.icosphere(2).apply_scale(size)
    if kind == Geom.mjGEOM_CYLINDER:
        return make.cylinder(size[0], 2 * size[1])
    if kind == Geom.mjGEOM_CAPSULE:
        return make.capsule(2 * size[1], size[0], count=[12, 12])
    if kind == Geom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        return trimesh.Trimesh(vertices.copy(), faces.copy(), process=False)
    return None


def _placement(model: mujoco.MjModel, geom: int) -> Array:
    matrix = trimesh.transformations.quaternion_matrix(model.geom_quat[geom])
    matrix[:3, 3] = model.geom_pos[geom]
    return matrix
