"""Makes a rig's folder from a robot's model."""

import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import mujoco

from sim2real.core.errors import UserError, unknown_name
from sim2real.robots.jointed.importing.conversion import (
    read_model,
    tidy_scene,
    why_not_fixed,
    write_model,
)
from sim2real.robots.jointed.importing.drives import add_actuators, simplify_actuators
from sim2real.robots.jointed.importing.masses import guess_masses
from sim2real.robots.jointed.importing.priors import priors
from sim2real.robots.jointed.joints import Drive, Joint, joints_of
from sim2real.robots.jointed.real.servos.bus import check_joints
from sim2real.scaffold import templates
from sim2real.scaffold.folder import new_folder, params_text, rig_name
from sim2real.tasks import READY


@dataclass(frozen=True)
class NewRig:
    name: str
    joints: list[Joint]
    added: list[str]  # joints that were given an actuator
    unused: list[str]  # actuators that drive no single joint
    unfinished: str | None  # why its owner must write the task


def make_rig(
    folder: Path,
    model_file: Path,
    drive: Drive | None = None,
    passive: Collection[str] = (),
    rate: float = 50,
    task: str | None = None,
    bus: str | None = None,
) -> NewRig:
    """Write model.xml, params.yaml and rig.py into a new folder.

    Args:
        folder: It must be empty or not exist. Its name becomes the rig's.
        model_file: The robot's MJCF or URDF.
        drive: For joints that have no actuator, or several. By default, position.
        passive: Joints that have no motor.
        rate: The control rate, in Hz.
        task: A ready task's name. By default, `joints` on a fixed base.
        bus: The family of its servos, to drive them straight from a USB adapter.
    """
    if task is not None and (fault := unknown_name([task], READY, "task")):
        raise UserError(fault)
    name = rig_name(folder)
    with tempfile.TemporaryDirectory() as meshes, new_folder(folder) as scratch:
        spec = read_model(model_file, Path(meshes))
        guessed = guess_masses(spec, model_file)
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
        if why:
            commands = _other_commands(model, unused)
            code = templates.UNFINISHED.substitute(
                name=name, rate=f"{rate:g}", why=re.sub(r'["\\\n]', "", why), commands=commands
            )
            code = code if commands else code.replace("import Command, ", "import ")
        else:
            code = templates.FIXED_BASE.substitute(
                _driver_code(bus), name=name, rate=f"{rate:g}", task=task or "joints"
            )
        (scratch / "rig.py").write_text(code, "utf-8")
        entries = priors(model, joints, guessed)
        (scratch / "params.yaml").write_text(params_text(name, entries), "utf-8")
    return NewRig(name, joints, added, [] if why else unused, why)


def _driver_code(bus: str | None) -> dict[str, str]:
    if bus:
        return {"driver_class": "ServoBus", "driver": templates.BUS_DRIVER.substitute(bus=bus)}
    return {"driver_class": "RosTopics", "driver": templates.ROS_DRIVER}


def _other_commands(model: mujoco.MjModel, actuators: list[str]) -> str:
    """Source code for actuators such as propellers. `repr` keeps a model's names as text."""
    lines = []
    for name in actuators:
        if model.actuator_ctrlnum[(own := model.actuator(name)).id] == 1:
            limit = tuple(own.ctrlrange.ravel().tolist()) if own.ctrllimited.any() else 1
            lines.append(f'        {name + ".command"!r}: Command({name!r}, "1", limit={limit}),\n')
    return f" | {{\n{''.join(lines)}    }}" if lines else ""
