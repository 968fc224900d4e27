"""What `new` guesses for an arm's task. It goes into rig.py, where the owner can correct it."""

from pathlib import Path

from sim2real.core.params import reference
from sim2real.robots.jointed.arm.arm import Arm
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.robot import Robot
from sim2real.tasks.push.cube import Cube
from sim2real.tasks.push.workspace import guess_area, workspace_of

ARM_TASKS = ("point", "push")
MEANINGS = {
    "tip": "the site or body that has the gripper's point",
    "offset": "that point in its frame (m)",
    "size": "the cube's side (m)",
    "radii": "how near the first joint, and how far from it, the cube may lie (m)",
    "bearings": "between which directions it may lie (rad, from x towards y)",
}


def guess_arguments(task: str, folder: Path, table: float) -> dict[str, object]:
    """Those of the task's function, by name. An unsuitable robot is refused.

    Args:
        task: One of `ARM_TASKS`.
        folder: Holds the robot's model.xml and params.yaml.
        table: Its height, in m.
    """
    real = GuardedRobot(robot=Robot(folder), table=table)
    arm = Arm(real, task, None, (0, 0, 0), works_low=task == "push")
    guesses: dict[str, object] = {"tip": arm.tip.name}
    if any(arm.tip.offset):
        guesses["offset"] = arm.tip.offset
    if task == "push":
        cube, params = Cube.of(arm, None, None, (0, 0)), reference(folder / "params.yaml")
        if cube.joint not in real.robot.loose:
            guesses["size"] = float(cube.sides[0])
        area = guess_area(cube, params)
        workspace_of(cube, area, params)  # which warns of a cube that is too low
        guesses |= area._asdict()
    return guesses


def task_code(task: str, guesses: dict[str, object]) -> dict[str, str]:
    """The parts of rig.py that make the task. `repr` keeps a model's names as text."""
    if not guesses:
        return {"task": task, "definition": "", "chosen": f"{task}_task(REAL)"}
    lines = "".join(f"    {name}={each!r},  # {MEANINGS[name]}\n" for name, each in guesses.items())
    definition = f"TASK = {task}_task(  # guesses: see docs/tasks.md\n    REAL,\n{lines})\n"
    return {"task": task, "definition": definition, "chosen": "TASK"}
