"""`excite` stays in its space, on robots in stock MuJoCo that differ from what their rigs guess."""

import math
from collections import deque

import numpy as np
import pytest

from sim2real import UserError, find_rig
from sim2real.robots.wheeled.kinds import READINGS
from sim2real.robots.wheeled.real.excite import Excite
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.ros_rover import RADIUS, Rover

SENSORS = {
    "odometry": ("speed", "yaw_rate"),
    "wheels": ("left.velocity", "right.velocity"),
    "tracker": ("x", "y", "yaw"),
}
REACH = 0.17  # m, from its base


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    """Their owner has measured nothing."""
    folder = tmp_path_factory.mktemp("rigs")
    for kind in "differential", "skid", "ackermann":
        make_wheeled_rig(folder / kind, kind, {})
    return lambda kind: find_rig(folder / kind)


def excite(rig, robot, sensors, space, top_speed=1.5, dead_zone=0.1, delay=2, flaw=dict):
    """Returns the robot's true speeds. `flaw` changes each command and reading."""
    script, speeds = Excite(rig, rig.params(), str(space)).script(), []
    on_the_way = deque([dict.fromkeys(rig.commands, 0.0)] * delay)
    next(script)
    last_yaw = 0
    for tick in range(round(300 * rig.rate)):
        (_, (left, right)), now = robot.wheels, tick / rig.rate
        sensed = (*robot.marker(), RADIUS * (left + right) / 2, robot.gyro(), left, right)
        sensed = dict(zip(READINGS, sensed, strict=True)) | {"board_time": now}
        sensed["yaw"] = last_yaw = np.unwrap([last_yaw, sensed["yaw"]])[1]
        reading = {n: v if n in (*sensors, "board_time") else math.nan for n, v in sensed.items()}
        try:
            on_the_way.append(flaw(script.send(flaw(reading))))
        except StopIteration:
            return np.array(speeds)
        except UserError:
            robot.drive(0, 0, 0, now + 3)
            raise
        command = on_the_way.popleft()
        sides = [command.get("throttle", command.get(side)) for side in ("left", "right")]
        wheels = np.sign(sides) * np.maximum(np.abs(sides) - dead_zone, 0) * top_speed / RADIUS
        robot.drive(*wheels, 0.55 * command.get("steering", 0) + 0.03, now + 1 / rig.rate)
        speeds.append(robot.speed)
    raise AssertionError("it never ended")


def reversing(*names):
    return lambda sample: {n: -value if n in names else value for n, value in sample.items()}


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "sensors", "top_speed"),
    [("differential", "odometry", 2.5), ("ackermann", "tracker", 9)],
)
def test_it_drives_briskly_both_ways_and_stays_inside(rigs, kind, sensors, top_speed):
    speeds = excite(rigs(kind), robot := Rover(kind), SENSORS[sensors], 2.5, top_speed)
    assert robot.furthest + REACH < 2.5 / 2
    assert speeds.max() > 0.4 and speeds.min() < -0.4 and np.mean(np.abs(speeds) > 0.05) > 0.35


@pytest.mark.parametrize(
    ("kind", "sensors", "wrong"),
    [
        ("differential", ["odometry"], "left"),
        ("differential", ["odometry", "wheels"], "yaw_rate"),
        ("skid", ["odometry", "wheels"], "right.velocity"),
        ("differential", ["wheels"], "right.velocity"),
        ("differential", ["tracker"], "right"),
        ("ackermann", ["odometry", "tracker"], "steering"),
    ],
)
def test_a_wrong_sign_is_named_before_it_has_gone_far(rigs, kind, sensors, wrong):
    names = [name for each in sensors for name in SENSORS[each]]
    with pytest.raises(UserError, match=rf"Conventions\(reversed=\['{wrong}'\]\)"):
        excite(rigs(kind), robot := Rover(kind), names, 2, flaw=reversing(wrong))
    assert robot.furthest < 0.3


@pytest.mark.parametrize(("dies_at", "message"), [(0, "no clear motion"), (40, "has frozen")])
def test_it_gives_up_inside_its_space_when_its_sensors_die(rigs, dies_at, message):
    def dying(sample):
        is_dead = sample.get("board_time", -1) >= dies_at
        return sample | dict.fromkeys(SENSORS["odometry"] * is_dead, 0.0)

    with pytest.raises(UserError, match=message):
        excite(rigs("differential"), robot := Rover(), SENSORS["odometry"], 2.5, flaw=dying)
    assert robot.furthest + REACH < 2.5 / 2


@pytest.mark.parametrize(
    ("space", "message"), [(None, "space:=2"), ("big", "not 'big'"), ("0.4x5", "at least 1 m")]
)
def test_it_needs_a_space_that_is_large_enough(rigs, space, message):
    rig = rigs("differential")
    with pytest.raises(UserError, match=message):
        Excite(rig, rig.params(), space)


def random_trials(rigs, count):
    """Each trial's kind and sensors, what ended it, and how near the edge it came: 1 is there."""
    rng = np.random.default_rng(1)
    for trial in range(count):
        kind, sensors = ("differential", "skid", "ackermann")[trial % 3], [*SENSORS][trial // 3 % 3]
        robot, rig, space = Rover(kind, rng.uniform(0.4, 1), trial), rigs(kind), rng.uniform(2, 4)
        top_speed = rig.params()["top_speed"] * 3 ** rng.uniform(-0.6, 1)
        truth = top_speed, rng.uniform(0, 0.25), rng.integers(1, 6)
        try:
            ending = f"{np.abs(excite(rig, robot, SENSORS[sensors], space, *truth)).max():.1f} m/s"
        except UserError as error:
            ending = str(error)
        yield kind, sensors, ending, (robot.furthest + REACH) / (space / 2)


@pytest.mark.study
def test_it_stays_inside_whatever_the_robot(rigs):
    trials = list(random_trials(rigs, 45))
    print(*trials, sep="\n")
    assert max(edge for *_, edge in trials) < 1
    assert sum(ending.endswith("m/s") for _, _, ending, _ in trials) >= 42
