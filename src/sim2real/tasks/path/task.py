"""The ready task `path`: follow a course, given a pose, as fast as grip allows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, Line
from sim2real.core.params import reference
from sim2real.core.signals import Array, Signals
from sim2real.rig.choices import Choices
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.control import ControlLaw
from sim2real.rig.task import Task
from sim2real.rig.terms import Courses, Score, Stop
from sim2real.rig.world import World
from sim2real.robots.wheeled.kinds import POSE
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.tasks.path.courses import NAMED, load_line
from sim2real.tasks.path.pursuit import Pursuit
from sim2real.tasks.path.referee import Referee
from sim2real.tasks.path.route import AHEAD, ARC_STEP, BEHIND, tabulate
from sim2real.tasks.rewards import action_change
from sim2real.tasks.speed_loop import SpeedLoop

CORRIDOR = 1.25  # by default, times the larger of the wheelbase and the track
FAILURE = 250.0  # ticks at the usual speed that leaving the course costs
KNOWN_TO_CRITIC = ("top_speed", "stall_force", "grip", "front_grip", "delay", "tracker.x")

RECIPE = {
    "steps": 2_600_000,
    "worlds": 256,
    # Failures are rare, so large, slow updates are needed to hold more than one or two of them.
    "rollout": 64,
    "batch": 2048,
    "learning_rate": 5e-4,
    "layers": "64,64",
    "exploration": 0.2,
    "gae_lambda": 0.9,
    "entropy": 0,
    "mirror": True,
    "patience": 0,
    "choose_from": 1,  # its episodes are too few to tell a safer checkpoint from a luckier one
}


def path_task(
    robot: WheeledRobot, *, corridor: float | None = None, fastest: float = math.inf
) -> Task:
    """Drive along a course as fast as possible, without leaving it.

    It trains on random courses, so one policy follows any. The readings `x`, `y` and `yaw` give
    the pose, in the course's frame. Its scores are `completed`, `lap_time` and `offset`. The
    baseline `pursuit` is pure pursuit with a speed profile.

    Args:
        robot: The rig's `WheeledRobot`.
        corridor: How far the robot's base may be from the line, in m. Beyond that it is stopped.
            By default, 1.25 times the larger of its wheelbase and its track.
        fastest: The most speed to aim for, in m/s.
    """
    if not isinstance(robot, WheeledRobot):
        raise UserError("path_task takes a WheeledRobot, such as `sim2real new --kind` makes")
    loop = SpeedLoop(robot, has_pose=True)
    corridor = round(CORRIDOR * loop.size, 2) if corridor is None else corridor
    if not (0.01 <= corridor < math.inf and fastest > 0):
        raise UserError("path_task needs a corridor of 0.01 m or more, and `fastest` above 0")
    known = reference(robot.folder / "params.yaml").parameters
    pursuit = Pursuit(loop, corridor, fastest)
    referee: type[Referee] = type("Referee", (Referee,), {"pursuit": pursuit})

    def judged(name: str) -> Callable[[World], Array]:
        return lambda world: getattr(world.part(referee), name)

    return Task(
        supplied={name: robot.sensors[name] for name in POSE},
        courses=Courses(
            tuple(NAMED), read=lambda name: tabulate(load_line(name, corridor), corridor)
        ),
        scene=partial(_draw_line, corridor),
        parts=[referee],
        reset=lambda world, rows: world.part(referee).put_at_start(rows),
        seconds=math.inf,
        training_seconds=20,
        frames=2,
        remember=pursuit.remember,
        observe=pursuit.observe,
        actions=("forward", "turn"),
        act=pursuit.act,
        baselines={"pursuit": ControlLaw(pursuit.baseline)},
        stops={
            "off_course": Stop(
                pursuit.is_off_course,
                f"the robot is over {corridor:g} m from its course, or faces the wrong way: put it "
                "on the line, and arm it again",
                in_experiments=False,
            ),
            "arrived": Stop(
                pursuit.has_arrived,
                "the robot is at the end of its course",
                disarms=False,
                in_experiments=False,
            ),
        },
        failures={"off_course": judged("is_off_course"), "stuck": judged("is_stuck")},
        completed=judged("has_finished"),
        completion_is_final=lambda world: np.ones(world.count, bool),
        rewards={
            "progress": (1.0, judged("pace")),
            "time": (-0.3, lambda world: np.ones(world.count)),
            "edge": (-15.0, judged("edge")),
            "failure": (-FAILURE, lambda world: world.failed),
            "action_change": (-0.4, action_change),
        },
        scores={
            "completed": Score(
                _completed, good=(0.95, 1), phrase="it completed", from_readings=True
            ),
            "lap_time": Score(
                lambda world: np.where(_completed(world), world.time, np.nan), unit="s"
            ),
            "offset": Score(judged("distance"), during="max", unit="m"),
        },
        figures=partial(_figures, corridor),
        critic=lambda world: world.part(referee).truth(),
        known_to_critic=tuple(name for name in KNOWN_TO_CRITIC if name in known),
        choose=_choose,
        mirror=pursuit.mirror(),
        recipes={"ppo": RECIPE},
    )


def _choose(choices: Choices) -> None:
    choices.take("frames", 4, "the pose tells most of what matters, so a short history will do")


def _completed(world: World) -> Array:
    return world.outcome == "completed"


def _draw_line(corridor: float, spec: mujoco.MjSpec, scenario: Scenario) -> None:
    """Only for pictures."""
    if not scenario.course or scenario.experiment:
        return
    for start, end in pairwise(load_line(scenario.course, corridor).route(ARC_STEP)[0] @ [1, 1j]):
        middle, heading = (start + end) / 2, np.angle(end - start)
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[abs(end - start) / 2 + corridor / 100, corridor / 12, 0.0005],
            pos=[middle.real, middle.imag, 0],
            quat=[math.cos(heading / 2), 0, 0, math.sin(heading / 2)],
            rgba=[0.05, 0.05, 0.05, 1],
            contype=0,
            conaffinity=0,
        )


def _figures(corridor: float, traces: Sequence[Signals], course: str | None) -> list[Figure]:
    """The paths from above, and the speeds."""
    paths = []
    if course:
        arrays = {n: v[0] for n, v in tabulate(load_line(course, corridor), corridor).items()}
        x, y, cos, sin = (arrays[name][BEHIND:-AHEAD] for name in ("x", "y", "cos", "sin"))
        paths.append(Line("course", x, y, "k-", 1))
        for label, left in ("corridor", corridor), ("", -corridor):
            paths.append(Line(label, x - left * sin, y + left * cos, "k:", 0.8))
    paths += [Line("" if n else "the robot", t["x"], t["y"], "C1-") for n, t in enumerate(traces)]
    speeds = [Line("", trace["time"], trace["speed"], "C1-") for trace in traces]
    title = course or "path"
    return [
        Figure(title, "x (m)", "y (m)", paths, to_scale=True),
        Figure(f"speed on {title}", "s", "m/s", speeds),
    ]
