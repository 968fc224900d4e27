"""One simulated rig, dressed for the eye, with a camera that keeps it in view."""

import re

import mujoco

from sim2real.core.signals import Array, select
from sim2real.rig.mjcf import FIRST_HIDDEN_GROUP, compiled
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.world import World

VISIBLE_FIELD = re.compile(r"((body|geom)/(.+)/(pos|quat|size))(/\w+)?")


class Scene:
    """A `model`, `data` and `camera` that show row 0 of a world.

    The model has that row's dimensions and surroundings, so make a new scene after each reset.
    """

    def __init__(self, rig: PhysicsSpec, world: World) -> None:
        self._world = world
        spec = rig.spec(world.scenario)
        if rig.dress:
            rig.dress(spec, world)
        self.model = compiled(spec, rig.model_file)
        self._take_dimensions(rig)
        _show_if_invisible(self.model)
        self.data, self.camera = mujoco.MjData(self.model), mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self.model, self.camera)
        self._traveller = None if rig.loose else travelling_body(self.model)
        self.follow()

    def follow(self) -> None:
        """Catch up with the world."""
        if moved := self._world.model.nmocap:
            self.data.mocap_pos[:moved] = self._world.batch.mocap_pos[0]
            self.data.mocap_quat[:moved] = self._world.batch.mocap_quat[0]
        self.pose(self._world.batch.qpos[0])

    def pose(self, qpos: Array) -> None:
        """Show these joint positions in place of the world's."""
        self.data.qpos[: len(qpos)] = qpos
        mujoco.mj_fwdKinematics(self.model, self.data)
        if self._traveller is not None:
            self.camera.lookat[:2] = self.data.xpos[self._traveller, :2]

    def _take_dimensions(self, rig: PhysicsSpec) -> None:
        """The lengths and places that parameters set, and the sizes that a task draws."""
        simulated, sizes = self._world.model, self._world.batch.expanded("geom_size")
        for geom in range(simulated.ngeom) if sizes is not None else ():
            if name := simulated.geom(geom).name:
                self.model.geom(name).size = sizes[0, geom]
        for path in rig.model_fields(select(self._world.values, slice(1))):
            if found := VISIBLE_FIELD.fullmatch(path):
                whole, kind, name, field, _ = found.groups()
                getattr(getattr(self.model, kind)(name), field)[:] = self._world.field(whole)[0]


def _show_if_invisible(model: mujoco.MjModel) -> None:
    """A model that comes without its meshes has only its collision shapes, which are hidden."""
    is_moving = model.body_dofnum[model.body_weldid[model.geom_bodyid]] > 0
    if (model.geom_group[is_moving] >= FIRST_HIDDEN_GROUP).all():
        model.geom_group[is_moving] = 0


def travelling_body(model: mujoco.MjModel) -> int | None:
    """The first body with joints, if they let it roam the floor. Otherwise the camera stays put."""
    if not model.njnt:
        return None
    body = int(model.jnt_bodyid[0])
    kinds = model.jnt_type[model.jnt_bodyid == body].tolist()
    is_free = mujoco.mjtJoint.mjJNT_FREE.value in kinds
    return body if is_free or kinds.count(mujoco.mjtJoint.mjJNT_SLIDE.value) >= 2 else None
