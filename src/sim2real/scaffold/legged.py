"""Makes a legged rig's folder from its model."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import mujoco

from sim2real.core.errors import notify
from sim2real.robots.jointed.importing.conversion import write_model
from sim2real.robots.jointed.importing.masses import guess_masses
from sim2real.robots.jointed.importing.priors import priors
from sim2real.robots.jointed.joints import Drive, joints_of
from sim2real.robots.jointed.real.servos.bus import check_joints
from sim2real.robots.legged.importing.conversion import convert
from sim2real.robots.legged.importing.limbs import Limbs
from sim2real.robots.legged.importing.priors import legged_priors
from sim2real.robots.legged.importing.scene import set_free
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.scaffold import templates
from sim2real.scaffold.folder import new_folder, params_text, rig_name

RIG_PY = Template('''\
"""$name: a legged robot, and the tasks that it can learn."""

from pathlib import Path

from sim2real import Imu, LeggedRobot, RealLegs, $driver_class, StandFitting, velocity_task

ROBOT = LeggedRobot(  # guesses from the model, which you can correct: see docs/legged.md
    Path(__file__).parent,
    base=$base,
    forward=$forward,  # the base's axis that points ahead
    feet=$feet,
    stance={  # the pose in which it stands (rad)
$stance    },
)
REAL = RealLegs(  # it eases the robot up and stops it safely, in simulation too
    robot=ROBOT,
$driver
    # imu=Imu("/imu"),  # a sensor_msgs/Imu topic, or a function: see docs/legged.md
)
RIG = ROBOT.rig(
    name="$name",
    rate=$rate,  # Hz
    commands=ROBOT.commands(),
    features=[StandFitting(robot=ROBOT), REAL],
    tasks={"velocity": velocity_task(ROBOT)},
)
''')


@dataclass(frozen=True)
class NewLeggedRig:
    name: str
    robot: LeggedRobot
    guesses: dict[str, Any]  # its arguments in rig.py
    stance_source: str


def make_legged_rig(
    folder: Path,
    model_file: Path,
    spec: mujoco.MjSpec,
    limbs: Limbs,
    guessed: list[str],
    drive: Drive | None,
    passive: Collection[str],
    rate: float,
    bus: str | None,
) -> NewLeggedRig:
    """Write model.xml, params.yaml and rig.py into a new folder.

    Args:
        folder, model_file, drive, passive, rate, bus: As for `make_rig`.
        spec: The model, as it was read.
        limbs: What was found in it.
        guessed: The bodies whose masses the maker did not give.
    """
    name = rig_name(folder)
    with new_folder(folder) as scratch:
        set_free(spec, limbs.base, model_file)
        guessed = guessed + guess_masses(spec, model_file)  # a fixed base needed none
        stance, friction, rolls = convert(spec, model_file, limbs, drive, passive)
        model = write_model(spec, scratch / "model.xml", scratch / "assets")
        joints = joints_of(model)
        if bus:
            check_joints(joints)
        mass = model.body(limbs.base).subtreemass[0]
        entries = priors(model, joints, guessed) | legged_priors(mass, friction, rolls)
        (scratch / "params.yaml").write_text(params_text(name, entries), "utf-8")
        guesses: dict[str, Any] = {"base": limbs.base, "forward": limbs.forward, "feet": limbs.feet}
        robot = LeggedRobot(scratch, **guesses, stance=stance.pose)
        if not robot.twins:
            notify("its left and right sides differ, so training cannot learn one from the other")
        code = RIG_PY.substitute(
            {key: repr(value) for key, value in guesses.items()},  # a model's names stay text
            stance="".join(f"        {joint!r}: {at:g},\n" for joint, at in stance.pose.items()),
            **templates.driver_code(bus),
            name=name,
            rate=f"{rate:g}",
        )
        (scratch / "rig.py").write_text(code, "utf-8")
    return NewLeggedRig(name, robot, guesses | {"stance": stance.pose}, stance.source)
