"""Gives a legged model a free base, a flat floor, an IMU and a keyframe in which it stands."""

from pathlib import Path

import mujoco
import numpy as np

from sim2real.core.errors import notify
from sim2real.rig.mjcf import compiled
from sim2real.robots.legged.anatomy import TOUCHING, Anatomy, Pose
from sim2real.robots.legged.shapes import Shapes

_PLANE, _HEIGHT_FIELD = mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD


def set_free(spec: mujoco.MjSpec, base: str, origin: Path) -> None:
    """Leave the robot on a free joint, and of its surroundings only a flat floor at a height of 0.

    The maker's keyframes go too, as their controls may no longer fit.
    """
    for key in spec.keys:
        spec.delete(key)
    if not spec.body(base).joints:
        spec.body(base).add_freejoint(name=f"{base}_free")
        notify(f"the robot has legs, so {base} is set free. To keep it fixed, give --task joints")
    data = mujoco.MjData(model := compiled(spec, origin))
    mujoco.mj_kinematics(model, data)
    is_fixed = model.body_weldid[model.geom_bodyid] == 0
    is_solid = Shapes(model, data).is_solid
    scenery = [geom for geom in spec.geoms if is_fixed[geom.id] and is_solid[geom.id]]
    grounds = [
        g
        for g in scenery
        if g.type in (_PLANE, _HEIGHT_FIELD) and data.geom_xmat[g.id, 8] > 1 - 1e-9
    ]
    is_plain = len(scenery) == len(grounds) < 2 and all(each.type == _PLANE for each in grounds)
    if not is_plain:
        notify("the scene's obstacles and terrain are left out: the robot learns on a flat floor")
    for floor in grounds[:1]:
        scenery.remove(floor)
        floor.type, floor.hfieldname, floor.size = _PLANE, "", [0, 0, 1]
        floor.pos[2] -= data.geom_xpos[floor.id, 2]
        spec.body(base).pos[2] -= data.geom_xpos[floor.id, 2]
    names = {geom.name for geom in scenery}
    pairs = [pair for pair in spec.pairs if names & {pair.geomname1, pair.geomname2}]
    for element in *pairs, *scenery:
        spec.delete(element)


def furnish_floor(spec: mujoco.MjSpec, anatomy: Anatomy) -> float:
    """Make sure that every foot meets the floor, and that films show it: lit, with a pattern.

    Returns the friction between them. Every geom must have a name, and the robot be standing.
    """
    model, data = anatomy.model, mujoco.MjData(anatomy.model)
    floor = spec.geom(model.geom(anatomy.shapes.floor()).name)
    data.qpos[:] = anatomy.data.qpos
    data.joint(model.body_jntadr[anatomy.base]).qpos[2] -= 20 * TOUCHING * anatomy.leg_length()
    mujoco.mj_fwdPosition(model, data)
    frictions = []
    for name in (geom for leg in anatomy.legs() for geom in leg.geoms):
        pair = sorted(model.geom(each).id for each in (floor.name, name))
        found = data.contact.friction[(np.sort(data.contact.geom) == pair).all(axis=1), 0]
        frictions.append(found[0] if len(found) else model.geom_friction[pair, 0].max())
        if not len(found):
            added = spec.add_pair(geomname1=floor.name, geomname2=name, condim=3)
            added.friction[:2] = frictions[-1]
    if not (floor.material or spec.material("floor") or spec.texture("floor")):
        squares = spec.add_texture(
            name="floor", type=mujoco.mjtTexture.mjTEXTURE_2D, width=64, height=64
        )
        squares.builtin = mujoco.mjtBuiltin.mjBUILTIN_CHECKER
        squares.rgb1, squares.rgb2 = [0.45] * 3, [0.6] * 3
        material = spec.add_material(
            name="floor", texuniform=True, texrepeat=[1 / anatomy.leg_length()] * 2
        )
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = floor.material = "floor"
    if not spec.lights:
        spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=False)
    return float(np.median(frictions))


def exclude_overlaps(spec: mujoco.MjSpec, anatomy: Anatomy) -> None:
    """Links that overlap while it stands, as the hulls of meshes often do, would jam the robot."""
    model, data = anatomy.model, mujoco.MjData(anatomy.model)
    data.qpos[:] = anatomy.data.qpos
    mujoco.mj_fwdPosition(model, data)
    bodies = np.sort(model.geom_bodyid[data.contact.geom[data.contact.dist < 0]])
    bodies = np.unique(bodies[(model.body_rootid[bodies] == anatomy.base).all(axis=1)], axis=0)
    pairs = [[model.body(body).name for body in pair] for pair in bodies]
    for first, second in pairs:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    if pairs:
        listed = ", ".join(" and ".join(pair) for pair in pairs)
        notify(f"these links overlap while the robot stands, so they do not collide: {listed}")


def add_imu(spec: mujoco.MjSpec, base: str) -> None:
    """For those who use the model elsewhere. The rig reads its free joint."""
    kinds = mujoco.mjtSensor
    if any(sensor.type == kinds.mjSENS_GYRO for sensor in spec.sensors):
        return
    site = f"{base}_imu"
    if not spec.site(site):
        spec.body(base).add_site(name=site, group=4)
    sensors = {
        "gyro": kinds.mjSENS_GYRO,
        "accelerometer": kinds.mjSENS_ACCELEROMETER,
        "orientation": kinds.mjSENS_FRAMEQUAT,
    }
    for name, kind in sensors.items():
        if not spec.sensor(f"{site}_{name}"):
            spec.add_sensor(
                name=f"{site}_{name}", type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site
            )
    notify(f"the model has no IMU, so one is added at the origin of {base}")


def add_keyframe(spec: mujoco.MjSpec, anatomy: Anatomy, stance: Pose) -> None:
    """`stance`, in which the robot stands with its servos aimed at where they are."""
    model, qpos = anatomy.model, anatomy.stand(stance)
    controls = np.zeros(model.nu)
    wheels = [leg.wheel for leg in anatomy.legs()]
    states = np.zeros(model.na)
    for joint in anatomy.joints:
        if joint.actuator and joint not in wheels:
            actuator = model.actuator(joint.actuator.name)
            controls[model.actuator_ctrladr[actuator.id]] = stance[joint.name]
            if joint.actuator.has_state and joint.actuator.is_affine:
                states[actuator.actadr[0]] = stance[joint.name]
    spec.add_key(name="stance", qpos=qpos, ctrl=controls, act=states)
