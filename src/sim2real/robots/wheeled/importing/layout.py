"""A wheeled robot's kind and sizes, from where its wheels are and what they can do."""

import re
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.signals import Array
from sim2real.rig.mjcf import compiled
from sim2real.robots.jointed.joints import descendants
from sim2real.robots.wheeled.kinds import Kind
from sim2real.robots.wheels import ON_THE_FLOOR, UP, Wheel, points_of, wheels_of

PARALLEL = 0.97  # the cosine between two axles that roll the same way
RESTS_WITHIN = 0.15  # rad, through which a robot on one axle may tip before something touches
MOST_STEERING = 0.9  # rad; a wider limit is a placeholder
LEAST_CHASSIS = 0.2  # of the whole mass. With less, the model gives the chassis none
INSTEAD = "With --drive velocity, you get a rig of its joints in which to write your own task"


@dataclass(frozen=True)
class Layout:
    """What was found in a wheeled robot's model.

    Attributes:
        values: The rig's parameters that the model gives, such as `mass` and `track`.
        parts: The names of its wheels, steering joints and casters, and of its other joints.
        origin, axes: The base's frame in the model: its origin, and as rows forward, left and up.
        geoms: The indices of the robot's geoms in `model`.
    """

    kind: Kind
    values: dict[str, float]
    parts: dict[str, list[str]]
    origin: Array
    axes: Array
    geoms: Array
    model: mujoco.MjModel
    data: mujoco.MjData


def layout_of(spec: mujoco.MjSpec, path: Path, kind: Kind | None = None) -> Layout | None:
    """None if the model is of no robot that stands on wheels. It need have no free joint.

    Args:
        spec: The model, in which every moving link has a mass.
        path: Its file, for messages.
        kind: What its owner says it is, in place of what it seems to be.
    """
    spec = spec.copy()
    spec.compiler.fusestatic = False  # which would make a URDF's chassis a part of the world
    data = mujoco.MjData(model := compiled(spec, path))
    mujoco.mj_kinematics(model, data)
    wheels = wheels_of(model, data)
    if len(wheels) < 2 or any(each.role == "foot" for each in wheels):
        return None
    if len(roots := {model.body_rootid[each.body] for each in wheels}) > 1:
        if all(model.body_dofnum[root] == 6 for root in roots):
            notify(f"{path} has {len(roots)} robots or loose wheels. Keep one for a wheeled rig")
        return None
    bodies = list(descendants(model, root := roots.pop()))
    geoms = np.flatnonzero(np.isin(model.geom_bodyid, bodies))
    points = {geom: points_of(model, data, geom) for geom in geoms.tolist()}
    lowest = min(wheels, key=lambda each: each.bottom)
    depth = lowest.bottom - np.vstack(list(points.values()))[:, 2].min()
    is_on_a_stand = depth > ON_THE_FLOOR * max(each.radius for each in wheels)
    is_on_a_rail = model.body_dofnum[root] in (1, 2)
    if is_on_a_stand or is_on_a_rail:
        return None
    fixed, steered = (
        [each for each in wheels if each.role == role] for role in ("fixed", "steered")
    )
    _refuse_sideways(path, wheels, fixed)
    if len(fixed) < 2 or not _are_parallel(fixed):
        return None

    axes = _axes(model, data.xmat[root].reshape(3, 3), fixed, steered)
    sideways = np.array([each.centre @ axes[1] for each in fixed])
    if np.ptp(sideways) < lowest.radius:  # a bicycle
        return None
    is_outer = np.abs(sideways - (sideways.min() + sideways.max()) / 2) > np.ptp(sideways) / 4
    largest = max(each.radius for each in fixed)
    fixed = [
        w for w, outer in zip(fixed, is_outer, strict=True) if outer and w.radius > 0.7 * largest
    ]
    origin = np.mean([each.centre for each in fixed], axis=0)
    ahead, left, _ = ((np.array([each.centre for each in fixed]) - origin) @ axes.T).T
    sizes = {"track": 2 * np.abs(left).mean(), "wheel_radius": np.mean([w.radius for w in fixed])}

    parts = {
        "wheels": [model.joint(each.joint).name for each in (*fixed, *steered)],
        "steering": [model.joint(each.swivel).name for each in steered],
        "casters": [
            model.body(w.body).name for w in wheels if all(w is not f for f in fixed + steered)
        ],
    }
    if steered:
        found: Kind = "ackermann"
        sizes["wheelbase"] = np.mean([(each.centre - origin) @ axes[0] for each in steered])
        limits = [np.abs(model.jnt_range[each.swivel]).mean() for each in steered]
        if 0 < np.mean(limits) < MOST_STEERING:
            sizes["steering_limit"] = np.mean(limits)
    elif np.ptp(ahead) > largest:
        found, sizes["wheelbase"] = "skid", np.ptp(ahead)
    else:
        found, rolling = "differential", {b for w in fixed for b in descendants(model, w.body)}
        others = {
            g: (p - origin) @ axes.T
            for g, p in points.items()
            if model.geom_bodyid[g] not in rolling
        }
        if supports := _supports(others, sizes["wheel_radius"]):
            sizes["wheelbase"] = np.mean(list(supports.values()))
            names = dict.fromkeys(_geom_name(model, geom) for geom in supports)
            parts["casters"] = parts["casters"] or list(names)
        elif not kind:
            notify(
                f"{path} has two wheels and no caster, so it is taken to balance. If the model "
                "only lacks its caster, give --kind differential"
            )
            return None
    parts["held still"] = _other_joints(model, bodies, wheels)
    sizes |= _masses(model, data, bodies, wheels, origin, axes)
    values = {name: float(f"{value:.4g}") for name, value in sizes.items()}
    return Layout(kind or found, values, parts, origin, axes, geoms, model, data)


def _refuse_sideways(path: Path, wheels: list[Wheel], fixed: list[Wheel]) -> None:
    roles = [each.role for each in wheels]
    if (len(fixed) < 2 and roles.count("omni") > 2) or (
        len(fixed) > 2 and not _are_parallel(fixed)
    ):
        raise UserError(
            f"{path} has mecanum or omni wheels, and no kind of wheeled rig moves sideways. If "
            f"you drive it only as a tank, make a rig with --kind skid and no --model. {INSTEAD}"
        )
    if not fixed and roles.count("steered") > 2:
        raise UserError(
            f"{path} steers all its wheels, but a wheeled rig steers only its front ones. {INSTEAD}"
        )


def _are_parallel(wheels: list[Wheel]) -> bool:
    level = np.array([each.axis[:2] / np.linalg.norm(each.axis[:2]) for each in wheels])
    return bool((np.abs(level @ level[0]) > PARALLEL).all())


def _axes(model: mujoco.MjModel, own: Array, fixed: list[Wheel], steered: list[Wheel]) -> Array:
    """Forward is to the steered wheels, or as the wheels' names say, or else along x or y."""
    forward = np.cross(fixed[0].axis, UP)
    forward /= np.linalg.norm(forward)
    middle = np.mean([each.centre for each in fixed], axis=0)
    lefts = [each for each in fixed if re.search("left", model.joint(each.joint).name, re.I)]
    if steered:
        hint = (steered[0].centre - middle) @ forward
    elif lefts:
        hint = (lefts[0].centre - middle) @ np.cross(UP, forward)
    else:
        hint = max(forward @ own[:, :2], key=abs)
    forward *= np.sign(hint) or 1
    return np.array([forward, np.cross(UP, forward), UP])


def _supports(points: dict[int, Array], radius: float) -> dict[int, float]:
    """The geoms on which a robot with one axle rests, each with its distance from that axle."""
    tilts, distances = {}, {}
    for geom, each in points.items():
        if len(far := each[np.abs(each[:, 0]) > radius / 2]):
            tilts[geom] = ((far[:, 2] + radius) / np.abs(far[:, 0])).min()
            lowest = far[far[:, 2] < far[:, 2].min() + radius / 50]
            distances[geom] = float(np.abs(lowest[:, 0]).mean())
    most = min(min(tilts.values(), default=0) + RESTS_WITHIN / 10, RESTS_WITHIN)
    return {geom: distances[geom] for geom, tilt in tilts.items() if tilt < most}


def _geom_name(model: mujoco.MjModel, geom: int) -> str:
    body = model.body(model.geom_bodyid[geom])
    return model.geom(geom).name or ("a part of " if body.geomnum[0] > 2 else "") + body.name


def _other_joints(model: mujoco.MjModel, bodies: list[int], wheels: list[Wheel]) -> list[str]:
    """Those of an arm or a mast, say, and not of a wheel, a ball caster or the steering."""
    spinning = {each.body for each in wheels}
    linked = model.eq_obj2id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value]
    return [
        model.joint(joint).name
        for joint in np.flatnonzero(np.isin(model.jnt_bodyid, bodies))
        if spinning.isdisjoint(descendants(model, model.jnt_bodyid[joint]))
        and model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_BALL.value
        and joint not in linked
    ]


def _masses(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    bodies: list[int],
    wheels: list[Wheel],
    origin: Array,
    axes: Array,
) -> dict[str, float]:
    """The mass, its centre and its radius of gyration in yaw; nothing if the model lacks them."""
    masses, places = model.body_mass[bodies], (data.xipos[bodies] - origin) @ axes.T
    of_wheels = sum(model.body_subtreemass[each.body] for each in wheels)
    if masses.sum() - of_wheels < LEAST_CHASSIS * masses.sum():
        notify(
            "the model gives the chassis little or no mass. Weigh the robot, and give --set mass=KG"
        )
        return {}
    centre = masses @ places / masses.sum()
    own = (data.ximat[bodies].reshape(-1, 3, 3)[:, 2] ** 2 * model.body_inertia[bodies]).sum()
    inertia = own + masses @ np.square(places - centre)[:, :2].sum(axis=1)
    return {
        "mass": masses.sum(),
        "gyration": np.sqrt(inertia / masses.sum()),
        "com_ahead": round(centre[0], 4),
        "com_height": origin[2] + centre[2] - min(each.bottom for each in wheels),
    }
