"""The rig.py that `sim2real new` writes."""

from string import Template

REACH = Template('''\
"""$name: bring each joint to a target. The task is yours to change."""

from pathlib import Path

import numpy as np

from sim2real import JointFitting, RealRobot, Rig, Robot, RosTopics, Score, Sensor  # noqa: F401

ROBOT = Robot(Path(__file__).parent)  # add contacts=True for a task that touches things
JOINTS = ROBOT.driven
# It guards every command, here and on the real robot: see docs/real-robot.md.
REAL = RealRobot(
    robot=ROBOT,
    table=0.0,  # its height in the model (m), or None. The robot is kept clear of it.
    # To drive the robot, copy the joints from its controller's YAML, in the same order.
    # A trajectory controller is trajectory={"/arm_controller/joint_trajectory": [...]}.
    # driver=RosTopics(forward={"/forward_position_controller/commands": ["JOINT", ...]}),
)

# Angles are in rad. For a slide, 0.15 m counts as 1 rad.
SPAN = 0.5  # the middle share of each joint's range that targets are drawn from
CLOSE = np.radians(2)  # a joint this near its target has reached it
TRIM = 0.3  # how far from its target the policy may aim a servo
FASTEST = 5.0  # rad/s at which a servo's aim may move, here and on the real robot


def reset(world, rows):
    """Start at rest in one random pose, and ask for another. Neither touches anything."""
    starts, targets = np.hsplit(REAL.clear_poses(world, 2 * len(rows), SPAN), 2)
    for joint, start, target in zip(JOINTS, starts, targets, strict=True):
        if not world.scenario.experiment:  # which starts from the model's own pose
            world.position(joint.name)[rows] = start
        world.memory[joint.target][rows] = start if joint.name in REAL.uncommanded else target


def target_sensor(joint):
    return Sensor(lambda world: world.memory[joint.target], joint.unit)


def observe(belief):
    """What the policy sees. It may use only readings, since it also runs on the real robot."""
    readings = belief.readings
    seen = {name: readings[name] for name in ROBOT.sensors}
    for joint in JOINTS:
        error = (readings[joint.target] - readings[joint.position]) / joint.scale
        seen[f"{joint.name}.error"] = error
        seen[f"{joint.name}.small_error"] = np.tanh(error / (3 * CLOSE))
    return seen | belief.action


def act(belief):
    """From the policy's outputs, which lie within ±1, to commands."""
    action, readings = belief.action, belief.readings
    return {
        joint.command: joint.command_for(action[joint.command], readings[joint.target], TRIM)
        for joint in JOINTS
    }


def misses(world):
    """How far each joint truly is from its target, as joint × world."""
    return np.abs([(world.memory[j.target] - world.position(j.name)) / j.scale for j in JOINTS])


def on_target(world):
    return misses(world).max(axis=0) < CLOSE


def action_change(world):
    changes = [world.action[name] - world.previous_action[name] for name in world.action]
    return np.square(changes).mean(axis=0)


def direct(observation, params):
    """For `--policy direct`: no help, so a servo is sent straight to its target."""
    return {joint.command: 0 * observation[joint.position][:, -1] for joint in JOINTS}


RIG = Rig(
    name="$name",
    folder=ROBOT.folder,
    rate=$rate,
    frames=2,
    # The robot, as model.xml and params.yaml describe it.
    sensors=ROBOT.sensors | {joint.target: target_sensor(joint) for joint in JOINTS},
    commands=ROBOT.commands(FASTEST),
    build=ROBOT.build,
    derive=ROBOT.derive,
    parts=ROBOT.parts,
    # The task.
    reset=reset,
    observe=observe,
    act=act,
    seconds=$seconds,
    rewards={
        "distance": (-1.0, lambda world: misses(world).mean(axis=0)),
        "near": (1.0, lambda world: np.exp(-misses(world) / CLOSE).mean(axis=0)),
        "on_target": (0.5, on_target),
        "action_change": (-0.5, action_change),
    },
    scores={
        "reached": Score(on_target, good=(0.95, 1), phrase="it reached its target in"),
        "arrival": Score(lambda world: world.time * ~on_target(world), during="max", unit="s"),
        "miss": Score(lambda world: misses(world).max(axis=0), unit="rad"),
    },
    baselines={"direct": direct},
    known_to_critic=(),
    recipes={"ppo": {"steps": $steps, "gamma": 0.9, "exploration": 0.2}},
    features=[JointFitting(robot=ROBOT), REAL],
)
''')

UNFINISHED = Template('''\
"""$name: not finished, because $why. Write what is marked TO WRITE.

docs/rig-api.md describes every field, and examples/balancer is a whole rig of this kind.
"""

from pathlib import Path

from sim2real import Command, Rig, Robot

ROBOT = Robot(Path(__file__).parent, contacts=True)

RIG = Rig(
    name="$name",
    folder=ROBOT.folder,
    rate=$rate,
    # TO WRITE: what else the robot senses, as in {"pitch_rate": Sensor("gyro.y", "rad/s")}.
    sensors=ROBOT.sensors,
    commands=ROBOT.commands(fastest=5.0)$commands,
    build=ROBOT.build,
    derive=ROBOT.derive,
    parts=ROBOT.parts,
    # TO WRITE: the task, as `rewards`, `failures` and `reset`. This one only rewards waiting.
    rewards={"alive": (1.0, lambda world: ~world.failed)},
    # TO WRITE, before `fit`: `pose_from`, which sets the whole state from one row of a log.
    features=[],
)
''')
