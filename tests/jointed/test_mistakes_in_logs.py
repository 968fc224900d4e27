"""`fit` names the usual mistakes, and the declaration that it prints cures each."""

import shlex
import shutil

import numpy as np
import pytest

from sim2real.scaffold.new import make_rig
from support import planted
from support.planted import with_columns

SHOULDER, ELBOW = ((f"{joint}.position", f"{joint}.command") for joint in ("shoulder", "elbow"))
COMMANDS = SHOULDER[1], ELBOW[1]


def changed(names, change):
    return lambda log: log | {name: change(log[name]) for name in names}


def swapped(ones, others):
    return lambda log: log | {a: log[b] for a, b in zip(ones + others, others + ones, strict=True)}


MISTAKES = {
    "elbow turns the other way": changed(ELBOW, np.negative),
    "elbow.command counts the other way": changed(ELBOW[1:], np.negative),
    "shoulder.command and elbow.command are swapped": swapped(SHOULDER[1:], ELBOW[1:]),
    "shoulder and elbow are swapped": swapped(SHOULDER, ELBOW),
    "shoulder is in turns": changed(SHOULDER + ELBOW, lambda each: each / (2 * np.pi)),
    "elbow.position is in another unit": changed(ELBOW[:1], lambda each: each / 2),
    "shoulder has another zero": changed(SHOULDER, lambda each: each + 0.8),
    "shoulder.position has another zero": changed(SHOULDER[:1], lambda each: each + 0.5),
    "s later than they were sent": changed(COMMANDS, lambda each: np.r_[[each[0]] * 4, each[:-4]]),
    "s earlier than they were sent": changed(
        COMMANDS, lambda each: np.r_[each[30:], [each[-1]] * 30]
    ),
}
IN_CI = ("s later than they were sent",)


@pytest.fixture(scope="module")
def robots(samples):
    return samples / "reported" / "robots"


@pytest.fixture
def arm(robots, tmp_path):
    make_rig(tmp_path / "arm", robots / "arm.xml")
    return tmp_path / "arm"


def declaring(arm, declaration):
    """A copy of the rig's folder, edited as the verdict says."""
    folder = shutil.copytree(arm, arm.parent / "declared" / arm.name)
    code = (
        (folder / "rig.py").read_text("utf-8").replace("features=[", f"features=[{declaration}, ")
    )
    (folder / "rig.py").write_text(
        code.replace("\nROBOT =", "\nfrom sim2real import Conventions\nROBOT ="), "utf-8"
    )
    return folder


def is_named_and_then_cured(cli, arm, log, statement):
    fit = cli("fit", arm, log, "--out", arm.parent / "first.yaml")
    declaration = fit["mistake"]["declaration"]
    assert not fit["good"] and statement in fit["verdict"] and declaration in fit["verdict"]
    assert fit["held_out"]["after"] <= fit["held_out"]["before"]
    assert fit["parameters"]["upper.com_x"]["value"] == pytest.approx(0.07, abs=0.015)
    again = cli("fit", declaring(arm, declaration), log, "--out", arm.parent / "second.yaml")
    assert again["good"] and again["mistake"] is None and again["held_out"]["after"] < 0.001
    assert again["parameters"]["shoulder.gain"]["value"] == pytest.approx(8, rel=0.15)


@pytest.mark.long
def test_a_reversed_shoulder_is_not_good(cli, arm, robots):
    log = robots / "reversed_shoulder.csv"
    is_named_and_then_cured(cli, arm, log, "shoulder turns the other way")


@pytest.mark.parametrize(
    "statement",
    [
        pytest.param(s, marks=pytest.mark.long if s in IN_CI else pytest.mark.study)
        for s in MISTAKES
    ],
)
def test_a_usual_mistake_is_named_and_its_declaration_cures_it(cli, arm, robots, statement):
    log = with_columns(robots / "clean.csv", arm.parent / "log.csv", MISTAKES[statement])
    is_named_and_then_cured(cli, arm, log, statement)


@pytest.mark.study
def test_a_small_motion_in_degrees_is_found_by_the_fit(cli, arm, robots):
    log = planted.write_log(
        arm.parent / "a.csv",
        (robots / "arm.xml").read_text(),
        planted.moves(0, 0.012, 2),
        8,
        noise=2e-5,
    )
    in_degrees = changed(SHOULDER + ELBOW, np.degrees)
    fit = cli(
        "fit", arm, with_columns(log, arm.parent / "b.csv", in_degrees), "--out", arm.parent / "p"
    )
    assert not fit["good"] and "shoulder is in degrees" in fit["verdict"]


@pytest.mark.long
def test_a_table_in_the_way_is_named_and_bends_nothing(cli, arm, robots):
    table = '<worldbody><geom type="plane" size="1 1 1" pos="0 0 0.33"/>'
    truth = (robots / "arm.xml").read_text().replace("<worldbody>", table)
    log = planted.write_log(
        arm.parent / "a.csv", truth, lambda time: planted.moves(1, 0.8, 2)(time) - 0.1, 14
    )
    fit = cli("fit", arm, log, "--out", arm.parent / "first.yaml")
    assert not fit["good"] and "touched or blocked" in fit["verdict"]
    skips = shlex.split(fit["mistake"]["declaration"])
    again = cli("fit", arm, log, *skips, "--out", arm.parent / "second.yaml")
    assert again["good"]
    for each in fit, again:
        assert each["parameters"]["shoulder.gain"]["value"] == pytest.approx(8, rel=0.15)
    assert "FROM:TO" in cli.refusal("fit", arm, log, "--skip", "3", "--out", arm.parent / "p")
    assert "a.csv" in cli.refusal("fit", arm, log, "--skip", "b.csv@1:2", "--out", arm.parent / "p")


@pytest.mark.long
def test_logs_of_nothing_like_the_model_are_not_good_and_make_nothing_worse(cli, arm, robots):
    shuffled = changed(COMMANDS, lambda each: each[::-1])
    log = with_columns(robots / "clean.csv", arm.parent / "log.csv", shuffled)
    fit = cli("fit", arm, log, "--out", arm.parent / "p.yaml")
    assert not fit["good"] and fit["held_out"]["after"] <= fit["held_out"]["before"]


TWO_TURNTABLES = """<mujoco><option integrator="implicitfast"/>
<default><joint axis="0 0 1" damping="0.2" range="-90 90"/><geom size="0.05"/></default>
<worldbody>
  <body name="a"><joint name="shoulder"/><geom/></body>
  <body name="b" pos="1 0 0"><joint name="elbow"/><geom/></body>
</worldbody>
<actuator>
  <position name="shoulder" joint="shoulder" kp="8"/><position name="elbow" joint="elbow" kp="5"/>
</actuator></mujoco>"""


@pytest.mark.study
@pytest.mark.parametrize("is_driven", [False, True])
def test_a_still_joint_is_a_fault_only_if_it_was_told_to_move(cli, tmp_path, is_driven):
    """The shoulder is far weaker than the params say, so `compare` has an error to explain."""
    (tmp_path / "two.xml").write_text(TWO_TURNTABLES)
    make_rig(tmp_path / "two", tmp_path / "two.xml")
    truth, moves = TWO_TURNTABLES.replace('kp="8"', 'kp="0.5"'), planted.moves(0, 0.5, 2)
    log = planted.write_log(tmp_path / "a.csv", truth, lambda t: moves(t) * [1, is_driven], 4)
    log = with_columns(log, tmp_path / "b.csv", changed(ELBOW[:1], np.zeros_like))
    causes = [each["cause"] for each in cli("compare", log, "--rig", tmp_path / "two")["findings"]]
    assert causes and ("no_motion" in causes) == is_driven
