"""Makes a rig's folder from a robot's model."""

import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import mujoco

from sim2real.core.errors import UserError, unknown_name
from sim2real.robots.jointed.importing.conversion import (
    read_model,
    table_height,
    tidy_scene,
    why_not_fixed,
    write_model,
)
from sim2real.robots.jointed.importing.drives import add_actuators, simplify_actuators
from sim2real.robots.jointed.importing.masses import guess_masses
from sim2real.robots.jointed.importing.priors import priors
from sim2real.robots.jointed.joints import Drive, Joint, joints_of
from sim2real.robots.jointed.real.servos.bus import check_joints
from sim2real.robots.legged.importing.limbs import find_limbs
from sim2real.robots.wheeled.importing.layout import layout_of
from sim2real.robots.wheeled.kinds import Kind
from sim2real.scaffold import templates
from sim2real.scaffold.arm import ARM_TASKS, guess_arguments, task_code
from sim2real.scaffold.folder import new_folder, params_text, rig_name
from sim2real.scaffold.legged import NewLeggedRig, make_legged_rig
from sim2real.scaffold.wheeled import TASKS as WHEELED_TASKS
from sim2real.scaffold.wheeled import NewWheeledRig, make_wheeled_rig
from sim2real.tasks import READY

RATE = 50.0  # Hz


@dataclass(frozen=True)
class NewRig:
    name: str
    joints: list[Joint]
    added: list[str]  # joints that were given an actuator
    unused: list[str]  # actuators that drive no single joint
    unfinished: str | None  # why its owner must write the task
    guesses: dict[str, object]  # the task's arguments in rig.py


def make_rig(
    folder: Path,
    model_file: Path,
    drive: Drive | None = None,
    passive: Collection[str] = (),
    rate: float | None = None,
    task: str | None = None,
    bus: str | None = None,
    kind: Kind | None = None,
    given: Mapping[str, float] | None = None,
) -> NewRig | NewWheeledRig | NewLeggedRig:
    """Write model.xml, params.yaml and rig.py into a new folder.

    A robot that stands on wheels becomes a wheeled rig, unless an argument is about its joints.
    One that stands on legs becomes a legged rig, unless `drive` or `task` rules that out.

    Args:
        folder: It must be empty or not exist. Its name becomes the rig's.
        model_file: The robot's MJCF or URDF.
        drive: For joints that have no actuator, or several. By default, position.
        passive: Joints that have no motor.
        rate: The control rate, in Hz.
        task: A ready task's name. By default, `joints` on a fixed base.
        bus: The family of its servos, to drive them straight from a USB adapter.
        kind: For a wheeled robot, its kind, in place of what the model shows.
        given: For a wheeled robot, parameters that replace or add to the model's.
    """
    if task is not None and (fault := unknown_name([task], [*READY, *WHEELED_TASKS], "task")):
        raise UserError(fault)
    is_of_joints = drive or passive or bus or task not in (None, *WHEELED_TASKS)
    with tempfile.TemporaryDirectory() as meshes:
        spec = read_model(model_file, Path(meshes))
        guessed = guess_masses(spec, model_file)
        if not is_of_joints and (layout := layout_of(spec, model_file, kind)):
            return make_wheeled_rig(folder, layout.kind, given or {}, rate, task, layout)
        has_servos = drive in (None, "position")
        if task == "velocity" and not has_servos:
            raise UserError("the task velocity needs wheels or position servos: leave out --drive")
        may_walk = has_servos and task in (None, "velocity") and not (kind or given)
        if may_walk and (limbs := find_limbs(spec, model_file, is_certain=bool(task))):
            return make_legged_rig(
                folder, model_file, spec, limbs, guessed, drive, passive, rate or RATE, bus
            )
        if task in WHEELED_TASKS:
            raise UserError(
                f"the task {task} needs a robot on wheels, and {model_file} is not taken as one"
            )
        if kind or given:
            raise UserError(
                f"--kind and --set are for a robot on wheels, and {model_file} is not taken as "
                "one. Leave them out, or leave out --model and give its sizes with --set"
            )
        return _jointed_rig(
            folder, model_file, spec, guessed, drive, passive, rate or RATE, task, bus
        )


def _jointed_rig(
    folder: Path,
    model_file: Path,
    spec: mujoco.MjSpec,
    guessed: list[str],
    drive: Drive | None,
    passive: Collection[str],
    rate: float,
    task: str | None,
    bus: str | None,
) -> NewRig:
    name = rig_name(folder)
    with new_folder(folder) as scratch:
        tidy_scene(spec, model_file)
        simplify_actuators(spec, drive, model_file)
        added = add_actuators(spec, drive, passive, model_file)
        model = write_model(spec, scratch / "model.xml", scratch / "assets")
        joints = joints_of(model)
        used = {joint.actuator.name for joint in joints if joint.actuator}
        unused = [each.name for each in spec.actuators if each.name not in used]
        why = why_not_fixed(model, joints)
        if why and bus:
            raise UserError(f"--bus needs a jointed robot on a fixed base, but {why}")
        if bus:
            check_joints(joints)
        if why and task:
            raise UserError(
                f"the task {task} needs a jointed robot on a fixed base, but {why}. Leave out "
                "--task to get a rig.py in which to write your own"
            )
        entries = priors(model, joints, guessed)
        (scratch / "params.yaml").write_text(params_text(name, entries), "utf-8")
        table = table_height(model) if task == "push" else 0.0
        guesses = guess_arguments(task, scratch, table) if task and task in ARM_TASKS else {}
        if why:
            commands = _other_commands(model, unused)
            code = templates.UNFINISHED.substitute(
                name=name, rate=f"{rate:g}", why=re.sub(r'["\\\n]', "", why), commands=commands
            )
            code = code if commands else code.replace("import Command, ", "import ")
        else:
            parts = templates.driver_code(bus) | task_code(task or "joints", guesses)
            code = templates.FIXED_BASE.substitute(parts, name=name, rate=f"{rate:g}", table=table)
        (scratch / "rig.py").write_text(code, "utf-8")
    return NewRig(name, joints, added, [] if why else unused, why, guesses)


def _other_commands(model: mujoco.MjModel, actuators: list[str]) -> str:
    """Source code for actuators such as propellers. `repr` keeps a model's names as text."""
    lines = []
    for name in actuators:
        if model.actuator_ctrlnum[(own := model.actuator(name)).id] == 1:
            limit = tuple(own.ctrlrange.ravel().tolist()) if own.ctrllimited.any() else 1
            lines.append(f'        {name + ".command"!r}: Command({name!r}, "1", limit={limit}),\n')
    return f" | {{\n{''.join(lines)}    }}" if lines else ""
