"""Tasks that are laid on a robot, their goals, and what keeps their policies apart."""

import copy
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pytest

from sim2real import (
    Goal,
    Part,
    Plant,
    Scenario,
    Stop,
    Task,
    UserError,
    find_rig,
    load_controller,
    read_recording,
)
from sim2real.control.loading import load_policy
from sim2real.deploy.drivers import saved
from sim2real.deploy.students.student import read_student
from sim2real.identify.replay import open_loop
from sim2real.learn.run import load_run, plan_run
from sim2real.scaffold.new import make_rig
from sim2real.sim.loop import Simulation

SECOND_TASK = """
from dataclasses import replace
from sim2real import Goal, Score, Task

def reset(world, rows):
    world.goals["height"][rows] = world.rng.uniform(0.1, 0.2, len(rows))

def miss(world):
    return abs(world.body("hand").position[:, 2] - world.goals["height"])

LIFT = Task(
    goals={"height": Goal("m")},
    reset=reset,
    seconds=0.2,
    rewards={"miss": (-1.0, miss)},
    scores={"miss": Score(miss)},
)
RIG = ROBOT.rig("""
HOLD = """
class Controller:
    def act(self, readings):
        return {f"{name}.command": readings["height"] for name in ("pan", "lift", "elbow")}
"""
ARM = """<mujoco><default><joint damping="0.3" armature="0.01" range="-90 90"/>
  <geom type="capsule" size="0.01"/><position kp="10" inheritrange="1"/></default>
  <worldbody><body name="base" pos="0 0 0.4"><joint name="pan"/><geom fromto="0 0 0 0 0 0.03"/>
    <body name="upper" pos="0 0 0.05"><joint name="lift" axis="0 1 0"/>
      <geom fromto="0 0 0 0.1 0 0"/>
      <body name="hand" pos="0.1 0 0"><joint name="elbow" axis="0 1 0"/>
        <geom fromto="0 0 0 0.1 0 0"/></body></body></body></worldbody>
  <actuator><position joint="pan"/><position joint="lift"/><position joint="elbow"/></actuator>
</mujoco>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A new arm, to which its owner has added a task of their own and a changed ready one."""
    root = tmp_path_factory.mktemp("tasks")
    (root / "arm.xml").write_text(ARM)
    make_rig(root / "arm", root / "arm.xml")
    code = (root / "arm" / "rig.py").read_text("utf-8")
    assert len(code.splitlines()) <= 22
    more = '"lift": LIFT, "brief": replace(joints_task(REAL, span=0.2), seconds=0.5)}'
    code = code.replace("\nRIG = ROBOT.rig(", SECOND_TASK).replace("(REAL)}", f"(REAL), {more}")
    (root / "arm" / "rig.py").write_text(code, "utf-8")
    (root / "arm" / "hold.py").write_text(HOLD)
    return root / "arm"


def test_each_task_has_its_own_fields_on_the_same_robot(folder):
    first, second = find_rig(folder), find_rig(f"{folder}:lift")
    assert (first.task, first.frames, first.main_score) == ("joints", 2, "reached")
    assert (second.task, second.frames, second.main_score) == ("lift", 1, "miss")
    assert list(second.goals) == ["height"] and not second.baselines and not second.act
    assert second.features == first.features and second.sensors == first.sensors
    assert "pan.target" in first.goals and "pan.target" not in first.sensors
    assert find_rig(second.address) is second
    assert replace(second, task="joints").address == first.address == second.robot_address


def test_replace_changes_the_task_in_force_and_the_robot_under_every_task(folder):
    changed = replace(find_rig(folder), seconds=7, stale_after=0.5)
    assert replace(changed, rate=20).seconds == 7
    other = replace(changed, task="brief")
    assert (other.seconds, other.stale_after) == (0.5, 0.5)
    assert replace(changed, tasks={"joints": Task(seconds=3)}).seconds == 3
    assert replace(changed, tasks={"only": Task(seconds=4)}).task == "only"


def test_a_tasks_parts_and_stops_come_and_go_with_it(pendulum):
    class Wind(Part):
        pass

    tired = Stop(lambda belief: belief.ticks > 5, "it is tired")
    calm = Task(act=pendulum.act, actions=pendulum.actions)
    windy = replace(calm, parts=[Wind], stops={"tired": tired})
    rig = replace(pendulum, tasks={"windy": windy, "calm": calm})
    assert rig.task == "" and rig.rewards == pendulum.rewards  # its own stays the default
    rig = replace(rig, task="windy")
    assert rig.parts == [*pendulum.parts, Wind] and rig.stops == {**pendulum.stops, "tired": tired}
    assert rig.robot_alone.parts == list(pendulum.parts) and rig.address == "pendulum:windy"
    rig = replace(rig, task="calm")
    assert rig.parts == list(pendulum.parts) and rig.stops == pendulum.stops


def test_a_copy_such_as_a_worker_gets_keeps_its_changes(pendulum, folder):
    for rig in pendulum, find_rig(folder):
        assert replace(copy.deepcopy(replace(rig, seconds=3)), rate=20).seconds == 3


def test_the_tasks_in_the_manual_run(folder, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "tasks.md").read_text("utf-8")
    added = 'RIG = replace(RIG, tasks={"gentle": GENTLE, "lift": LIFT, "tap": TAP})'
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    copied = shutil.copytree(folder, tmp_path / "arm")
    code = (copied / "rig.py").read_text("utf-8")
    (copied / "rig.py").write_text("\n".join([code, *blocks, added]), "utf-8")
    for name in "gentle", "lift", "tap":
        rig = find_rig(f"{copied}:{name}")
        simulation = Simulation(rig, rig.reference, rig.settings(rig.reference), 2, Scenario())
        simulation.reset()
        observation, reward = simulation.step(np.zeros((2, 3)))
        assert np.isfinite(observation).all() and np.isfinite(reward).all()
        assert simulation.rewards.keys() == rig.rewards.keys()


def test_a_controller_for_your_own_loop_is_given_the_goals(folder):
    controller = load_controller(folder, "direct")
    raw = dict.fromkeys(controller.sensors, 0.0) | {"pan.target": 0.05}
    assert controller.sensors["pan.target"] == "rad"
    assert controller.step(raw)["pan.command"] == pytest.approx(0.05)


def test_training_needs_rewards_and_resumes_only_on_its_own_task(folder, tmp_path):
    brief = find_rig(f"{folder}:brief")
    with pytest.raises(UserError, match="nothing to learn"):
        plan_run(replace(brief, rewards={}))
    plan_run(brief).save(tmp_path)
    assert load_run(tmp_path, brief).rig is brief
    with pytest.raises(UserError, match=r"another task; name the rig as .*arm:brief"):
        load_run(tmp_path, find_rig(folder))


def test_mistakes_with_tasks_are_named(cli, folder, tmp_path):
    assert "did you mean lift" in cli.refusal("eval", f"{folder}:lifts")
    assert "arm:lift" in cli.refusal("eval", folder, "--task", "lift", "--policy", "direct")
    assert "no `tasks`" in cli.refusal("eval", "pendulum:lift")
    model = folder.parent / "arm.xml"
    assert "valid: joints" in cli.refusal("new", tmp_path / "a", "--model", model, "--task", "fly")
    assert not (tmp_path / "a").exists()
    rig = find_rig(folder)
    robot = {name: getattr(rig, name) for name in ("name", "folder", "rate", "sensors", "commands")}
    for message, fields in {
        "`frames` belongs to a task": {"frames": 3, "tasks": {"a": Task()}},
        "must be given by name": {"tasks": [Task()]},
        "like my_task2": {"tasks": {"a:b": Task()}},
        "both a reading and a goal": {"goals": {"pan.position": Goal("rad")}},
        "did you mean pan.position": {"goals": {"aim": Goal("rad", rest="pan.positon")}},
    }.items():
        with pytest.raises(UserError, match=message):
            type(rig)(**robot | fields)


def test_a_policy_is_refused_by_another_task_that_observes_the_same(cli, folder, tmp_path):
    size, helper = 2 * 15, onnx.helper
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", width])
        for name, width in (("in", size), ("out", 3))
    ]
    weights = onnx.numpy_helper.from_array(np.zeros((size, 3), np.float32), "weights")
    node = helper.make_node("MatMul", ["in", "weights"], ["out"])
    graph = helper.make_graph([node], "zero", ports[:1], ports[1:], [weights])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "zero.onnx")
    brief, policy = find_rig(f"{folder}:brief"), folder / "policies" / "brief.onnx"
    options = "--out", policy, "--rate", 50, "--frames", 2
    cli("adopt", brief.address, tmp_path / "zero.onnx", *options)
    assert load_policy(brief, None, brief.params()).metadata.task == "brief"
    with pytest.raises(
        UserError, match=f"the task brief, not the task joints.*{folder.name}:brief"
    ):
        load_policy(find_rig(folder), policy, brief.params())


def test_tasks_share_the_saved_params_but_not_the_saved_policy(folder, tmp_path):
    joints, lift = find_rig(folder), find_rig(f"{folder}:lift")
    params, first, second = (tmp_path / name for name in ("p.yaml", "a.onnx", "b.onnx"))
    for path in params, first, second:
        path.touch()
    saved.save(joints, params, first)
    assert saved.defaults(lift, {}) == {"params": str(params)}
    saved.save(lift, params, second)
    assert [saved.defaults(rig, {})["policy"] for rig in (joints, lift)] == [
        str(first),
        str(second),
    ]


@pytest.mark.long
def test_goals_reach_a_controller_and_are_recorded_and_replayed(cli, folder, tmp_path):
    rig, policy = find_rig(f"{folder}:lift"), f"policy:={folder}/hold.py"
    flags = policy, "pace:=0", "--no-ros"
    cli("run", f"{rig.address}_sim", f"record:={tmp_path}/sim", *flags)
    bag = f"bag:={tmp_path}/sim"
    cli("run", "replay", f"rig:={rig.address}", bag, f"record:={tmp_path}/again", *flags)
    first, again = (read_recording(tmp_path / name, rig) for name in ("sim", "again"))
    [height] = set(first[rig.topics.raw]["height"])
    assert 0.1 < height < 0.2
    for each in first, again:
        assert each[rig.topics.requested]["pan.command"][-1] == height
    other = find_rig(folder)  # for a fit, any task's bag will do
    assert np.isfinite(
        read_recording(tmp_path / "sim", other)[other.topics.raw]["pan.position"]
    ).all()


def test_a_scene_is_simulated_with_its_contacts_but_left_out_of_a_fit(folder):
    def scene(spec, scenario):
        spec.worldbody.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
        cube = spec.worldbody.add_body(name="cube", pos=[0.3, 0, 0.05])
        cube.add_freejoint()
        cube.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.02, 0, 0])

    task = Task(scene=scene, contacts={"landed": ("cube", "table")})
    rig = replace(find_rig(folder), tasks={"drop": task})
    plant = Plant(rig, rig.reference, rig.settings(rig.reference), 2, Scenario())
    plant.reset()
    assert not plant.world.touching("landed").any()
    for _ in range(25):
        plant.step(dict.fromkeys(rig.commands, np.zeros(2)))
    assert plant.world.touching("landed").all()
    assert plant.world.body("cube").position[:, 2] == pytest.approx(0.02, abs=1e-3)
    assert open_loop(rig, rig.reference.nominal(1)).world.model.nq == 3


def test_a_student_is_refused_by_another_task(car, tmp_path):
    content = json.loads((car.folder / "policy.student.json").read_text("utf-8"))
    (path := tmp_path / "spin.student.json").write_text(json.dumps(content | {"task": "spin"}))
    with pytest.raises(UserError, match="another task; name the rig as car:spin"):
        read_student(path, car)
