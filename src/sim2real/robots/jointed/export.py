"""A rig's model with its parameters' values, as MJCF that needs nothing but MuJoCo."""

import math
import shutil
from collections.abc import Mapping
from pathlib import Path

import mujoco
from mujoco.batch import Batch

from sim2real.core.errors import UserError
from sim2real.core.files import staged
from sim2real.core.params import Params
from sim2real.core.signals import batch_of_one
from sim2real.identify.problem import Advance
from sim2real.rig.declaration import Rig
from sim2real.rig.mjcf import compiled, field_view, read_spec
from sim2real.rig.scenario import Scenario
from sim2real.rig.world import evaluate
from sim2real.robots.jointed.identify.fitting import JointFitting
from sim2real.robots.jointed.identify.plain import PlainModel, nearest_plain
from sim2real.robots.jointed.importing.assets import locate_assets
from sim2real.robots.jointed.importing.conversion import write_model


def assets_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}_assets")


def export_model(
    rig: Rig, params: Params, out: Path, advance: Advance, force: bool = False
) -> PlainModel:
    """Write `out`, and any meshes into a folder beside it. Returns what the file holds."""
    if assets_folder(out).exists() and not force:
        raise UserError(f"{assets_folder(out)} already exists; choose another name or remove it")
    if unmodelled := [name for name, command in rig.commands.items() if not command.actuator]:
        raise UserError(
            f"the {rig.name}'s {', '.join(unmodelled)} go to Python code and not to an actuator "
            "of its model, so plain MJCF cannot represent it"
        )
    if fitting := rig.feature(JointFitting):
        spec = read_spec(rig.model_file)  # with the contacts that its own simulator leaves out
        fitting.robot.make_adjustable(spec)
        plain = nearest_plain(rig, fitting, params, advance)
    else:
        spec = rig.robot_alone.spec(Scenario())
        plain = PlainModel({name: params[name] for name in params.parameters}, left_out=[])
    values = plain.values
    locate_assets(spec, rig.model_file)
    _set_fields(spec, rig, values)
    unfiltered = compiled(spec, rig.model_file)
    for name, command in rig.commands.items():
        world = batch_of_one(values)
        delay = rig.timing.usual_delay(world, 1 / rig.rate) + evaluate(command.delay, world)
        actuator = spec.actuator(command.actuator)
        _set_delay(actuator, float(delay[0]), spec.option.timestep)
        if fitting and (lag := values.get(f"{name.removesuffix('.command')}.lag")):
            _set_lag(actuator, lag, spec.option.timestep)
    _start_filters(spec, unfiltered)
    with staged(out) as scratch:
        write_model(spec, scratch, assets_folder(scratch))
        if assets_folder(scratch).exists():
            shutil.copytree(assets_folder(scratch), assets_folder(out), dirs_exist_ok=True)
    return plain


def _set_fields(spec: mujoco.MjSpec, rig: Rig, values: Mapping[str, float]) -> None:
    """Through the same views as the plant's, so that the two cannot disagree."""
    batch = Batch(compiled(spec, rig.model_file), 1, 1)
    for path, value in rig.model_fields(batch_of_one(values)).items():
        field_view(batch, path)[:] = value
    model = batch.get_model(0)
    spec.copy_back(model)
    # Or the compiler would work these out again from the shapes.
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO


def _set_delay(actuator: mujoco.MjsActuator, delay: float, step: float) -> None:
    """MuJoCo's shortest delay is one step. Between steps it blends, as the plant does."""
    if delay >= step / 2:
        actuator.delay, actuator.interp = max(delay, step), 1
        actuator.nsample = math.ceil(delay / step) + 2


def _set_lag(actuator: mujoco.MjsActuator, lag: float, step: float) -> None:
    """The filter that takes the same fraction of the way in each step as `Actuators` does."""
    actuator.dyntype, actuator.actearly = mujoco.mjtDyn.mjDYN_FILTEREXACT, True
    actuator.dynprm[0], actuator.actdim = step / math.log1p(step / lag), 1


def _start_filters(spec: mujoco.MjSpec, unfiltered: mujoco.MjModel) -> None:
    """In each keyframe a new filter holds its control, or the robot would start with a jolt."""
    for index, key in enumerate(spec.keys):
        states, controls = unfiltered.key_act[index], unfiltered.key_ctrl[index]
        act: list[float] = []
        for number, actuator in enumerate(spec.actuators):
            before = unfiltered.actuator(number)
            if count := before.actnum[0]:
                act.extend(states[before.actadr[0] :][:count])
            elif actuator.dyntype == mujoco.mjtDyn.mjDYN_FILTEREXACT:
                act.append(controls[unfiltered.actuator_ctrladr[number]])
        key.act = act
