"""A robot that counts otherwise than its model, through `doctor`, `measure` and its driver."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.prompt import Prompt

from sim2real import Connection, Conventions, RigStopped, UserError, find_rig
from sim2real.deploy.drivers.hardware import make_driver
from sim2real.deploy.graph.doctor import examine
from sim2real.scaffold.new import make_rig
from support.ros_robot import ARM
from support.stock import OPEN, TORQUE, VELOCITY, changed, rig_of, stock_arm, stock_so101

JOINTS = ["pan", "lift", "elbow"]
# Leaning back as far, the arm would balance. So only when it is upright does the lift's sag tell.
LEANING, UPRIGHT = (0.3, 0.4, -0.3), (0.3, 0.0, -0.1)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("arm"))


def reverse(robot, *names):
    """Turn these joints' axes about, and leave the robot in the same true pose."""
    for name in names:
        index = robot.names.index(name)
        robot.model.jnt_axis[index] *= -1
        for values in robot.data.qpos, robot.data.ctrl, robot.sent:
            values[index] *= -1
    return robot


def wired(rig, robot, *features, **fields):
    return changed(rig, *features, driver=lambda connection: robot, **fields)


def connected(rig, namespace=""):
    driver = make_driver(Connection(rig, rig.settings(rig.params()), "", namespace=namespace))
    driver.connect()
    return driver


@pytest.fixture
def doctor(monkeypatch):
    """`owner` answers each question. With none, there is no terminal."""

    def run(rig, owner=None, armed="true"):
        monkeypatch.setattr("sim2real.deploy.graph.description.find_rig", lambda name: rig)
        monkeypatch.setattr(sys, "stdin", type("Keys", (), {"isatty": lambda: bool(owner)}))
        monkeypatch.setattr(Prompt, "ask", lambda question, choices, **_: owner(question, choices))
        return examine(rig, {"armed": armed}, False, lambda text: None)

    return run


def watching(robot, asked):
    """An owner who sees the true motion of the last nudge, from where the question says."""

    def answer(question, choices):
        poses = np.array(robot.poses[-200:])
        index = next(n for n, name in enumerate(robot.names) if f" {name} " in question)
        asked.append(robot.names[index])
        turn = robot.data.xaxis[index] * (poses[:, index].mean() - poses[-1, index])
        if "open" in choices:  # the SO-101's jaw opens about its own +z
            return "open" if turn @ robot.data.xmat[-1][2::3] > 0 else "close"
        front = robot.data.xipos[-1] * [1, 1, 0]
        towards_viewer = {
            "from above": [0, 0, 1],
            "own left": np.cross([0, 0, 1], front),
            "at the tip": robot.data.xipos[-1] - robot.data.xanchor[index],
        }
        line = next(line for words, line in towards_viewer.items() if words in question)
        return "anticlockwise" if turn @ line > 0 else "clockwise"

    return answer


def test_nothing_is_armed_until_each_direction_is_known(arm, doctor):
    rig, asked = wired(arm, robot := stock_arm(UPRIGHT)), []
    found = doctor(rig, armed="false")
    assert "armed:=true" in found.notes[-1] and not robot.commands
    with pytest.raises(RigStopped, match=r"which way pan, lift, elbow turns\. At a terminal, run"):
        (driver := connected(rig)).prepare(driver.read())

    assert "which way pan turns" in doctor(rig).problems[0]  # gravity shows the others
    assert not doctor(rig, watching(robot, asked)).problems and asked == ["pan"]
    assert driver.prepare(driver.read())
    assert np.abs(np.subtract(robot.poses, UPRIGHT)).max() < 0.25 and not any(robot.touches)

    with pytest.raises(RigStopped):
        (other := connected(rig, "/red")).prepare(other.read())


@pytest.mark.parametrize("wrong", [["pan"], ["lift"], ["elbow", "lift"]])
def test_a_reversed_joint_is_named_and_its_declaration_cures_it(arm, doctor, wrong):
    rig = wired(arm, robot := reverse(stock_arm(LEANING), *wrong))
    (problem,) = doctor(rig, watching(robot, [])).problems
    assert f"Conventions(reversed={wrong})" in problem and not any(robot.touches)
    with pytest.raises(RigStopped, match="turns the other way"):
        (driver := connected(rig)).prepare(driver.read())

    driver = connected(cured := wired(arm, robot, Conventions(reversed=wrong)))
    assert driver.prepare(reading := driver.read())
    assert [reading[f"{name}.position"] for name in JOINTS] == pytest.approx(LEANING, abs=0.3)
    assert not doctor(cured, armed="false").problems


def test_an_arm_that_rests_on_the_table_is_not_judged_by_its_sag(arm, doctor):
    robot = stock_arm((0.3, 1.4, -0.72))
    for _ in range(30):
        robot.read()
    assert "which way pan, lift, elbow turns" in doctor(wired(arm, robot)).problems[0]


@pytest.mark.parametrize("xml", [VELOCITY, TORQUE], ids=["velocity", "torque"])
def test_motors_are_nudged_too(tmp_path, doctor, xml):
    robot = reverse(stock_arm((0, 0, -1.5), xml), "pan")
    rig = wired(rig_of(tmp_path, xml), robot, known_directions=["lift", "elbow"])
    (problem,) = doctor(rig, watching(robot, [])).problems
    assert "reversed=['pan']" in problem
    assert np.abs(robot.poses)[:, 0].max() < 0.2 and not robot.commands[-1].any()


@pytest.mark.long
@pytest.mark.parametrize("wrong", [[], ["gripper", "shoulder_lift", "wrist_flex", "wrist_roll"]])
def test_the_questions_about_an_so101_can_be_answered_by_looking(data, tmp_path, doctor, wrong):
    make_rig(tmp_path / "so101", file := data / "so101" / "so101_new_calib.xml")
    robot = reverse(stock_so101(file, (0.8, -0.3, 0.2, 0.4, 1, 0.1), gain=15), *wrong)
    robot.model.jnt_range[5] = robot.model.actuator_ctrlrange[5] = -2, 2
    problems = doctor(wired(find_rig(tmp_path / "so101"), robot), watching(robot, [])).problems
    assert len(problems) == bool(wrong) and all(f"reversed={wrong}" in each for each in problems)


def test_an_unsure_owner_a_dead_joint_and_another_model_settle_nothing(arm, doctor, tmp_path):
    answers = iter(["again", "unsure"])
    found = doctor(wired(arm, stock_arm(UPRIGHT)), lambda question, choices: next(answers))
    assert "which way pan turns" in found.problems[0]

    robot = stock_arm()
    robot.model.dof_damping[0] = 1e4
    assert "pan did not move" in doctor(wired(arm, robot)).problems[0]

    other = rig_of(tmp_path, ARM.replace('"lower" pos="0 0 0.15"', '"lower" pos="0 0 0.25"'))
    remade = replace(wired(other, stock_arm()), folder=arm.folder, model=other.model_file)
    with pytest.raises(RigStopped, match="which way pan, lift, elbow turns"):
        (driver := connected(remade)).prepare(driver.read())


def test_measure_with_no_terminal_only_nudges(arm, cli, monkeypatch, tmp_path):
    rig = wired(arm, robot := reverse(stock_arm(LEANING), "lift"))
    monkeypatch.setattr("sim2real.deploy.graph.description.find_rig", lambda name: rig)
    words = "measure", arm.folder, "excite", "--out", tmp_path / "bag", "armed:=true", "--no-ros"
    assert "sim2real doctor" in cli.refusal(*words)
    assert np.ptp(robot.poses, axis=0).max() < 0.2 and not any(robot.touches)


@pytest.mark.parametrize(
    ("reported", "is_wrong"),
    [
        (lambda speed: speed if speed >= 0 else 50.27 - speed, True),
        (lambda speed: 0.0, True),
        (lambda speed: -speed, True),
        (lambda speed: speed * 60 / (2 * np.pi), True),
        (lambda speed: round(speed / 0.077) * 0.077, False),
    ],
    ids=["sign bit", "zero", "negated", "rpm", "coarse"],
)
def test_a_wrong_speed_is_replaced_and_doctor_names_it(arm, doctor, reported, is_wrong):
    robot = stock_arm()
    read = robot.read
    robot.read = lambda: (raw := read()) | {"pan.velocity": reported(raw["pan.velocity"])}
    rig = wired(arm, robot, known_directions=JOINTS)
    notes = [note for note in doctor(rig).notes if "reports a speed" in note]
    assert [note.split()[0] for note in notes] == ["pan"] * is_wrong

    driver, errors = connected(rig), []
    for tick in range(150):
        reading = driver.read()
        errors.append(abs(reading["pan.velocity"] - robot.data.qvel[0]))
        pose = 0.3 - np.sin(tick / 50), *OPEN[1:]
        driver.send(dict(zip(arm.commands, pose, strict=True)), reading)
    assert max(errors[50:]) < 0.15 and max(errors) < 10


def test_conventions_hold_for_readings_and_commands(arm):
    """The robot is the model. So a rig that declares otherwise is seen to convert."""
    conventions = Conventions(
        reversed=["pan"], swapped=[("lift", "elbow")], scales={"pan": 2}, zeros={"pan": 0.1}
    )
    robot = stock_arm((0.3, 0.2, -0.6))
    driver = connected(wired(arm, robot, conventions, known_directions=JOINTS))
    reading = driver.read()
    positions = [reading[f"{name}.position"] for name in JOINTS]
    assert positions == pytest.approx((-0.4, -0.6, 0.2), abs=0.003)
    for send in driver.send, driver.stop:
        send({"pan.command": 1.0, "lift.command": -0.5, "elbow.command": 0.25}, reading)
        assert robot.commands.pop() == pytest.approx((-0.4, 0.25, -0.5))


def test_a_joint_in_degrees_is_refused_until_it_is_declared(arm):
    robot = stock_arm(zeros=(90, 0, 0))
    with pytest.raises(UserError, match=r"pan stands at 90\.3 rad, far outside .* Conventions"):
        (driver := connected(wired(arm, robot, known_directions=JOINTS))).prepare(driver.read())
    driver = connected(wired(arm, robot, Conventions(zeros={"pan": 90}), known_directions=JOINTS))
    assert driver.prepare(driver.read())
