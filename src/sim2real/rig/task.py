"""A task, apart from the robot that it is laid on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sim2real.rig.specs.control import PolicyInterface
from sim2real.rig.specs.physics import Surroundings
from sim2real.rig.specs.task import Objective
from sim2real.rig.specs.training import TrainingHints
from sim2real.rig.terms import Goal, Sensor, Stop
from sim2real.rig.world import Part


@dataclass(frozen=True, kw_only=True, eq=False)
class Task(Objective, Surroundings, PolicyInterface, TrainingHints):
    """What a robot is to do: its goals, scene, rewards and scores. Give it to `Rig(tasks=...)`.

    Only `rewards` is needed. Each field means what it does in a `Rig`, and the four base classes
    describe those that are not listed here. To change a task, use `dataclasses.replace`.

        Task(rewards={"high": (1.0, lambda world: world.site("tip").position[:, 2])})

    Attributes:
        goals: What the robot is asked for, by name.
        supplied: Readings that the task needs and the robot's driver may not give, such as where a
            camera sees a cube. Each `Sensor` makes its reading in simulation. On the real robot
            the owner supplies it, and the robot stops if one is missing.
        supplied_timeout: Seconds for which a supplied value is good.
        frames: How many frames are stacked in one observation.
        parts: Added to the robot's own parts, to move the goals or push the robot, say.
        stops: Added to the robot's own stops.
    """

    goals: Mapping[str, Goal] = field(default_factory=dict)
    supplied: Mapping[str, Sensor] = field(default_factory=dict)
    supplied_timeout: float = 0.5
    frames: int = 1
    parts: Sequence[type[Part]] = ()
    stops: Mapping[str, Stop] = field(default_factory=dict)
