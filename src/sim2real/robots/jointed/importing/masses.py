"""Guesses the masses that a model lacks, and refuses one whose units are plainly wrong."""

from pathlib import Path

import mujoco
import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.rig.mjcf import compiled

NOTHING = 1e-12  # kg, and kg·m²
DENSITY = 1000.0  # kg/m³, of a link's shapes
ROD, LIGHTEST = 0.5, 0.01  # kg/m to the next joint, and kg, for a link that has no shape
RADIUS = 0.01  # m of gyration, where the inertia is missing
LONGEST, LONGEST_FIXED, HEAVIEST = 5.0, 20.0, 10_000.0  # m, m and kg, of one part


def guess_masses(spec: mujoco.MjSpec, origin: Path) -> list[str]:
    """Give a mass to each moving link that has none, and return their names."""
    _mend_inertias(spec)
    lenient = spec.copy()
    lenient.compiler.boundmass = lenient.compiler.boundinertia = NOTHING
    lenient.compiler.fusestatic = False
    model = compiled(lenient, origin)
    _refuse_wrong_units(model, origin)
    guessed = []
    for index in np.flatnonzero(model.body_dofnum):
        welded = np.flatnonzero(model.body_weldid == index)
        if model.body_mass[welded].max() <= NOTHING:
            _guess(spec, model, welded)
            guessed.append(model.body(index).name)
    if guessed:
        notify(
            f"the model gives no mass for {', '.join(guessed)}, so it is guessed from the size. "
            "If you can weigh the part, put that in params.yaml"
        )
    return guessed


def _mend_inertias(spec: mujoco.MjSpec) -> None:
    mended = []
    for body in (body for body in spec.bodies if body.explicitinertial):
        xx, yy, zz, xy, xz, yz = body.fullinertia
        tensor = [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]
        moments = body.inertia if np.isnan(xx) else np.linalg.eigvalsh(tensor)
        if min(moments) < NOTHING or body.mass < NOTHING:
            body.mass = max(body.mass, 0)
            moment = max(float(np.mean(moments)), body.mass * RADIUS**2)
            _set_inertia(body, moment if body.mass else 0)
            mended += [body.name] if body.mass > LIGHTEST else []
    if mended:
        notify(f"no real body has the inertia given for {', '.join(mended)}, so it is guessed")


def _guess(spec: mujoco.MjSpec, model: mujoco.MjModel, welded: np.ndarray) -> None:
    bodies = [spec.body(model.body(index).name) for index in welded]
    shapes = [geom for body in bodies for geom in body.geoms]
    for geom in [geom for geom in shapes if geom.contype or geom.conaffinity] or shapes:
        geom.density, geom.mass = DENSITY, np.nan
    if shapes:
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        for body in bodies:
            body.explicitinertial, body.ipos = False, [np.nan, 0, 0]
        return
    body, ends = bodies[0], model.body_pos[model.body_parentid == welded[0]]
    end = ends.mean(axis=0) if len(ends) else np.zeros(3)
    length = float(np.linalg.norm(end))
    body.explicitinertial, body.ipos, body.mass = True, end / 2, max(ROD * length, LIGHTEST)
    _set_inertia(body, body.mass * (RADIUS**2 + length**2 / 12))


def _set_inertia(body: mujoco.MjsBody, moment: float) -> None:
    body.fullinertia, body.inertia = [np.nan, 0, 0, 0, 0, 0], [moment] * 3


def _refuse_wrong_units(model: mujoco.MjModel, origin: Path) -> None:
    moves = model.body_weldid > 0
    for geom in map(model.geom, range(model.ngeom)):
        length, body = 2 * model.geom_aabb[geom.id, 3:].max(), model.body(geom.bodyid[0])
        is_mesh = geom.type[0] == mujoco.mjtGeom.mjGEOM_MESH.value
        if is_mesh and length > (LONGEST if moves[body.id] else LONGEST_FIXED):
            raise UserError(
                f"{origin}: the mesh {model.mesh(geom.dataid[0]).name} of {body.name} is "
                f"{length:.0f} m long, so its scale is wrong. If it was drawn in millimetres, "
                'give it scale="0.001 0.001 0.001"'
            )
    for body in map(model.body, np.flatnonzero(moves)):
        sizes = 2 * model.geom_aabb[model.geom_bodyid == body.id, 3:]
        offset = body.pos * moves[body.parentid[0]]
        length = np.abs([*sizes.ravel(), *offset, *body.ipos]).max()
        gyration = np.sqrt(body.inertia.max() / max(body.mass[0], LIGHTEST))
        if length > LONGEST:
            fault = f"is {length:.0f} m long, and the limit is {LONGEST:g}"
        elif body.mass[0] > HEAVIEST:
            fault = f"weighs {body.mass[0]:.0f} kg, and the limit is {HEAVIEST:g}"
        elif gyration > LONGEST and body.mass[0] > LIGHTEST:
            fault = f"has the inertia of a body {2 * gyration:.0f} m wide"
        else:
            continue
        raise UserError(
            f"{origin}: {body.name} {fault}. Check the model's scale: it must be in metres and "
            "kilograms, not millimetres or grams"
        )
