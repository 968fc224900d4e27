"""Params and policies know their robot, and a real rig refuses those of another."""

import json
import re
from dataclasses import replace
from itertools import count

import onnx
import pytest

from sim2real import UserError, find_rig
from sim2real.control.adoption import adopt
from sim2real.core.errors import Notice
from sim2real.deploy.drivers import saved
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.setup import Setup
from sim2real.scaffold.new import make_rig

REFUSED = r"made for a different robot: .*must not drive this one"
CUBE = '<body name="cube" pos="0.3 0 0"><freejoint/><geom type="box" size=".02 .02 .02"/></body>'
DOOR = '<body name="door" pos="1 0 0"><joint name="door"/><geom size=".1"/></body>'
ELBOW = 'damping="0.25" frictionloss="0.02" axis="0 1 0"'
LONGER = {'pos="0.14 0 0"': 'pos="0.2 0 0"'}


@pytest.fixture(scope="module")
def released(samples):
    return samples / "released" / "second"


@pytest.fixture(scope="module")
def marked(released, tmp_path_factory):
    """The released arm's fitted params and its policy, as they would be saved today."""
    folder, arm = tmp_path_factory.mktemp("marked"), find_rig(released / "arm")
    (params := arm.params(released / "arm.yaml")).save(folder / "arm.yaml")
    model = onnx.load(released / "arm.onnx")
    metadata = json.loads(model.metadata_props[0].value)
    metadata["params"] = params.model_dump(mode="json", exclude_none=True)
    model.metadata_props[0].value = json.dumps(metadata)
    onnx.save(model, folder / "arm.onnx")
    return folder


@pytest.fixture
def arm_with(released, tmp_path):
    """The released arm with its model edited, in a new folder: `anew`, or with all else kept."""
    numbers = count()

    def make(edits, anew=False):
        text = (released / "arm" / "model.xml").read_text("utf-8")
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (folder := tmp_path / str(next(numbers)) / "arm").parent.mkdir()
        (model := folder.with_name("model.xml")).write_text(text, "utf-8")
        if not anew:
            return replace(find_rig(released / "arm"), model=model)
        make_rig(folder, model)
        return find_rig(folder)

    return make


def on_the_real(rig, **given):
    """All that a real graph loads before it connects."""
    graph = Graph.real(rig, {name: str(value) for name, value in given.items()})
    graph.rig = rig
    setup = Setup(graph)
    return setup.policy if "policy" in given else setup.params


@pytest.mark.filterwarnings("error:.*different robot")
@pytest.mark.parametrize(
    "edits",
    [
        {"<worldbody>": "<!-- mine -->\n\n<worldbody>", 'pos="0.14 0 0"': "pos='.140  0 0.0'"},
        {"<worldbody>": f"<worldbody>{CUBE}"},
        {"</worldbody>": f'{DOOR}<geom type="plane" size="1 1 1"/></worldbody>'},
        {'pos="0 0 0.4"': 'pos="0.3 0.1 0.5" euler="0 0 2"'},
        {'pos="0.14 0 0"': 'pos="0.141 0 0"'},
        {'gainprm="8" biasprm="0 -8"': 'gainprm="20" biasprm="0.1 -20 -1"', '"0.15"': '"0.3"'},
        {'name="elbow" range': 'name="elbow" ref="0.2" range'},
    ],
    ids=["retyped", "cube", "door", "placed", "remeasured", "fitted", "zeroed"],
)
def test_the_same_robot_takes_its_files(arm_with, released, marked, edits):
    arm = arm_with(edits)
    for folder in released, marked:
        assert on_the_real(arm, params=folder / "arm.yaml")["shoulder.damping"] == 0.418
        assert on_the_real(arm, policy=folder / "arm.onnx").trained_on.robot == arm.reference.robot


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        (LONGER, "elbow lies 60 mm"),
        ({'size="0.01 0.07"': 'size="0.01 0.12"'}, "the link on elbow reaches 0.15 m"),
        ({ELBOW: ELBOW.replace("0 1 0", "0 -1 0")}, "the axis of elbow"),
        ({'axis="0 1 0"': 'axis="0 -1 0"'}, "the axis of shoulder"),
        ({'pos="0 0 0.4"': 'pos="0 0 0.4" euler="1.57 0 0"'}, "the axis of shoulder"),
        ({ELBOW: f'{ELBOW} type="slide"'}, "the kind of elbow is hinge"),
        ({'biasprm="0 -5"': 'biasprm="0 0 -5"'}, "the drive of elbow is position"),
        ({'joint="elbow"': 'joint="elbow" gear="-1"'}, "the gear of elbow is 1"),
    ],
)
def test_another_robot_refuses_them(arm_with, marked, edits, why):
    arm = arm_with(edits)
    for name, path in ("params", marked / "arm.yaml"), ("policy", marked / "arm.onnx"):
        with pytest.raises(UserError, match=REFUSED) as refusal:
            on_the_real(arm, **{name: path})
        assert why in str(refusal.value) and str(path) in str(refusal.value)


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ({'pos="0.07 0 0"': 'pos="0.12 0 0"', 'pos="0.14 0 0"': 'pos="0.24 0 0"'}, "com_x"),
        ({'mass="0.15"': 'mass="0.6"'}, "upper.mass"),
        ({'range="-1.7 1.7"': 'range="-0.5 2.8"'}, "shoulder.lower"),
    ],
)
def test_files_with_no_record_of_their_robot_are_judged_by_its_links(
    arm_with, released, edits, why
):
    arm = arm_with(edits, anew=True)
    for given in {"params": released / "arm.yaml"}, {"policy": released / "arm.onnx"}:
        with pytest.raises(UserError, match=f"different robot: .*{why}"):
            on_the_real(arm, **given)


@pytest.mark.filterwarnings("error:.*different robot")
def test_a_fit_that_found_other_masses_is_still_of_that_robot(arm_with, released, tmp_path):
    arm = arm_with({}, anew=True)
    fitted = arm.params(released / "arm.yaml").fixing(**{"upper.mass": 0.9, "lower.com_x": 0.2})
    for robot in fitted.robot, None:
        fitted.model_copy(update={"robot": robot}).save(tmp_path / "fit.yaml")
        assert on_the_real(arm, params=tmp_path / "fit.yaml")["upper.mass"] == 0.9


def test_what_setup_saved_does_not_drive_a_folder_made_anew(cli, arm_with, marked):
    arm = arm_with(LONGER, anew=True)
    saved.save(arm, marked / "arm.yaml", marked / "arm.onnx")
    run = "run", f"{arm.address}_real", "--no-ros"
    assert re.search(f"arm.yaml was {REFUSED}", cli.refusal(*run))
    assert re.search(f"arm.onnx .*{REFUSED}", cli.refusal(*run, "params:=shipped"))
    words = "--policy", marked / "arm.onnx", "--source", arm.folder / "c"
    assert re.search(REFUSED, cli.refusal("firmware", arm.address, *words))


def test_a_simulation_warns_and_what_it_saves_is_still_the_other_robots(arm_with, marked, tmp_path):
    arm = arm_with(LONGER)
    with pytest.warns(Notice, match="made for a different robot"):
        on_the_real(arm, params=marked / "arm.yaml", port="sim").save(tmp_path / "again.yaml")
    with pytest.raises(UserError, match=REFUSED):
        on_the_real(arm, params=tmp_path / "again.yaml")


def with_other_axes(rig, folder):
    text = rig.model_file.read_text("utf-8").replace('axis="0 0 1"', 'axis="0 0 -1"')
    (folder / "model.xml").write_text(text, "utf-8")
    return replace(rig, model=folder / "model.xml")


def test_an_adopted_network_knows_its_robot(samples, pendulum, tmp_path):
    network, out = samples / "reported" / "one_file_control.onnx", tmp_path / "p.onnx"
    adopt(pendulum, network, {"rate": 50, "frames": 1}, out)
    assert on_the_real(pendulum, policy=out).settings.rate == 50
    with pytest.raises(UserError, match=REFUSED):
        on_the_real(with_other_axes(pendulum, tmp_path), policy=out)


def test_a_student_knows_its_robot(cli, car, released, tmp_path):
    student = json.loads((released / "car.student.json").read_bytes())
    student["params"]["robot"] = with_other_axes(car, tmp_path).params().model_dump()["robot"]
    (path := tmp_path / "other.student.json").write_text(json.dumps(student))
    message = cli.refusal("firmware", "car", "--policy", path, "--source", tmp_path / "c")
    assert re.search(REFUSED, message)
