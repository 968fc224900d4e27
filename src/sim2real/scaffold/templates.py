"""The rig.py that `sim2real new` writes."""

from string import Template

ROS_DRIVER = """\
    # To drive the robot, copy the joints from its controller's YAML, in the same order.
    # A trajectory controller is trajectory={"/arm_controller/joint_trajectory": [...]}.
    # driver=RosTopics(forward={"/forward_position_controller/commands": ["JOINT", ...]}),"""
BUS_DRIVER = Template('    driver=ServoBus("$bus"),  # it finds the adapter and the calibration')

FIXED_BASE = Template('''\
"""$name: a robot made from its model, and the tasks that it can learn."""

from pathlib import Path

from sim2real import JointFitting, RealRobot, Robot, $driver_class, ${task}_task  # noqa: F401

ROBOT = Robot(Path(__file__).parent)
REAL = RealRobot(  # it guards every command, in simulation too: see docs/real-robot.md
    robot=ROBOT,
    table=$table,  # its height in the model (m), or None. The robot is kept clear of it.
$driver
)
${definition}RIG = ROBOT.rig(
    name="$name",
    rate=$rate,  # Hz
    commands=ROBOT.commands(fastest=5.0),  # rad/s at which a servo's command may move
    features=[JointFitting(robot=ROBOT), REAL],
    tasks={"$task": $chosen},  # the first is the default; DIR:NAME chooses another
)
''')

UNFINISHED = Template('''\
"""$name: not finished, because $why. Write what is marked TO WRITE.

docs/rig-api.md describes every field, and examples/balancer is a whole rig of this kind.
"""

from pathlib import Path

from sim2real import Command, Robot, Task

ROBOT = Robot(Path(__file__).parent, contacts=True)

# TO WRITE: the task's `rewards`, `failures` and `reset`. This one only rewards waiting.
# `world.body(NAME)` tells where a body is and how it moves, and `world.touching` what it touches.
WAIT = Task(rewards={"alive": (1.0, lambda world: ~world.failed)})

RIG = ROBOT.rig(
    name="$name",
    rate=$rate,  # Hz
    # TO WRITE: what else the robot senses, as in {"pitch_rate": Sensor("gyro.y", "rad/s")}.
    sensors=ROBOT.sensors,
    commands=ROBOT.commands(fastest=5.0)$commands,
    # TO WRITE, before `fit`: `pose_from`, which sets the whole state from one row of a log.
    tasks={"wait": WAIT},
)
''')

WHEELED = Template('''\
"""$name: a wheeled robot, and the tasks that it can learn. Its numbers are in params.yaml."""

from pathlib import Path

from sim2real import TwistDrive, WheeledRobot, WheeledTopics, path_task, velocity_task

ROBOT = WheeledRobot(
    Path(__file__).parent,
    kind="$kind",
    # What it senses by itself: speed, yaw_rate, left.velocity, right.velocity, x, y, yaw.
    on_board=["speed", "yaw_rate"],
)
RIG = ROBOT.rig(
    name="$name",
    rate=$rate,  # Hz
    # Its ROS driver's topics, and the seconds after which that stops it. See docs/wheeled.md.
    # driver=WheeledTopics(cmd_vel="/cmd_vel", timeout=0.5, odometry="/odom", imu="/imu"),
    features=[
        # Only for a robot that takes cmd_vel: what its commands stand for. See docs/wheeled.md.
        TwistDrive($twist),
    ],
    # The first is the default, and DIR:NAME chooses another. See docs/tasks.md.
    tasks={$tasks},
)
''')


def driver_code(bus: str | None) -> dict[str, str]:
    """The parts of rig.py that name its driver."""
    if bus:
        return {"driver_class": "ServoBus", "driver": BUS_DRIVER.substitute(bus=bus)}
    return {"driver_class": "RosTopics", "driver": ROS_DRIVER}
