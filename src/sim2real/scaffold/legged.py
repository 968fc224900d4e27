"""Makes a legged rig's folder from its model."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from string import Template

import mujoco

from sim2real.robots.jointed.importing.conversion import tidy_scene, write_model
from sim2real.robots.jointed.importing.drives import add_actuators, simplify_actuators
from sim2real.robots.jointed.importing.priors import priors
from sim2real.robots.jointed.joints import Drive, joints_of
from sim2real.robots.legged.importing.limbs import Limbs
from sim2real.robots.legged.importing.priors import legged_priors
from sim2real.robots.legged.robot import LeggedRobot
from sim2real.scaffold.folder import new_folder, params_text, rig_name

RIG_PY = Template('''\
"""$name: a legged robot, and the tasks that it can learn."""

from pathlib import Path

from sim2real import LeggedRobot, StandFitting, velocity_task

ROBOT = LeggedRobot(  # guesses from the model, which you can correct: see docs/legged.md
    Path(__file__).parent,
    base=$base,
    forward=$forward,  # the base's axis that points ahead
    feet=$feet,
    stance={  # the pose in which it stands (rad)
$stance    },
)
RIG = ROBOT.rig(
    name="$name",
    rate=$rate,  # Hz
    commands=ROBOT.commands(),
    features=[StandFitting(robot=ROBOT)],
    tasks={"velocity": velocity_task(ROBOT)},
)
''')


@dataclass(frozen=True)
class NewLeggedRig:
    name: str
    robot: LeggedRobot


def make_legged_rig(
    folder: Path,
    model_file: Path,
    spec: mujoco.MjSpec,
    limbs: Limbs,
    guessed: list[str],
    drive: Drive | None,
    passive: Collection[str],
    rate: float,
) -> NewLeggedRig:
    name = rig_name(folder)
    with new_folder(folder) as scratch:
        tidy_scene(spec, model_file)
        simplify_actuators(spec, drive, model_file)
        add_actuators(spec, drive, passive, model_file)
        model = write_model(spec, scratch / "model.xml", scratch / "assets")
        joints = joints_of(model)
        mass = model.body(limbs.base).subtreemass[0]
        entries = priors(model, joints, guessed) | legged_priors(mass, 1.0)
        (scratch / "params.yaml").write_text(params_text(name, entries), "utf-8")
        stance = {joint.name: joint.home for joint in joints if joint.actuator}
        robot = LeggedRobot(scratch, **limbs._asdict(), stance=stance)
        code = RIG_PY.substitute(
            {key: repr(value) for key, value in limbs._asdict().items()},
            stance="".join(f"        {joint!r}: {angle:g},\n" for joint, angle in stance.items()),
            name=name,
            rate=f"{rate:g}",
        )
        (scratch / "rig.py").write_text(code, "utf-8")
    return NewLeggedRig(name, robot)
