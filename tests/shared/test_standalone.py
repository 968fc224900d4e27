"""An exported controller gives its policy's commands, where nothing but numpy can be imported."""

import ast
import json
import runpy
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import mujoco
import numpy as np
import pytest

import sim2real
from sim2real import Command, Scenario, Sensor, Stop, UserError, find_rig
from sim2real.control.adoption import adopt
from sim2real.control.loading import load_policy
from sim2real.core.signals import sample_at
from sim2real.deploy.standalone.export import standalone_controller
from sim2real.robots.jointed.guard.dynamics import dynamics, tree_of
from sim2real.sim.loop import Simulation
from support.policies import random_policy
from support.ros_robot import ARM
from support.stock import OPEN, TORQUE, VELOCITY, rig_of, stock_arm

pytestmark = pytest.mark.filterwarnings("ignore::sim2real.core.errors.Notice")
EXAMPLES = Path(__file__).parents[2] / "examples"
RELEASED = Path(__file__).parents[1] / "samples" / "released"
REPLAY = """
import json, runpy, sys

class OnlyNumpy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {"numpy", *sys.stdlib_module_names}:
            raise ImportError(name)

sys.meta_path.insert(0, OnlyNumpy())
controller, answers = runpy.run_path(sys.argv[1])["Controller"](), []
for run in json.load(sys.stdin):
    controller.reset()
    answers += [(controller.step(readings), controller.stopped) for readings in run]
print(json.dumps(answers))
"""


def exported(rig, policy, folder):
    params = rig.params()
    source = standalone_controller(rig, load_policy(rig, policy, params), params).source
    (path := folder / "controller.py").write_text(source, "utf-8")
    return path


def loaded(path):
    return runpy.run_path(str(path))["Controller"]()


def check_replay(rig, choice, folder, ticks=200, course=None):
    """On three simulated runs. Returns the stops, and how many requests were cut short."""
    params = rig.params()
    policy = load_policy(rig, choice, params)
    simulation = Simulation(rig, params, policy.settings, 3, Scenario(threads=1, course=course))
    observation, runs, sent, cut = simulation.reset(), [[], [], []], [[], [], []], 0
    for _ in range(ticks):
        if not len(rows := np.flatnonzero(simulation.world.running)):
            break
        for row in rows:
            runs[row].append(sample_at(simulation.plant.raw, row))
        observation, _ = simulation.step(policy.act(observation))
        for row in rows:
            reason = simulation.safety.reason(row)
            sent[row].append((sample_at(simulation.command, row), reason and reason.word))
            cut += sent[row][-1][0] != pytest.approx(sample_at(simulation.requested, row))
    command = [sys.executable, "-I", "-c", REPLAY, exported(rig, choice, folder)]
    done = subprocess.run(command, input=json.dumps(runs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, expected = json.loads(done.stdout), [each for run in sent for each in run]
    assert [stop for _, stop in found] == [stop for _, stop in expected]
    for name in rig.commands:
        theirs, ours = (np.array([each[name] for each, _ in side]) for side in (found, expected))
        # The networks work in single precision, so a command of 150 cannot be right to 1e-5.
        assert np.abs(theirs - ours).max() <= 1e-5 * max(1, np.abs(ours).max())
        print(f"{rig.name} {name}: {np.abs(theirs - ours).max():.1e} of {np.abs(ours).max():.3g}")
    assert np.ptp([list(each.values()) for each, _ in expected], axis=0).max() > 1e-3
    return {stop for _, stop in found}, cut


@pytest.mark.parametrize(
    ("rig", "policy"),
    [
        ("car", "camera"),
        ("car", RELEASED / "car-lstm.onnx"),
        ("pendulum", None),
        (EXAMPLES / "balancer" / "balancer", None),
        (EXAMPLES / "derived", "random"),
        (RELEASED / "second" / "arm", RELEASED / "second" / "arm.onnx"),
        (RELEASED / "second" / "cartpole", "random"),
        (RELEASED / "second" / "racer", "random"),
    ],
    ids=lambda value: Path(str(value)).name,
)
def test_it_gives_the_commands_of_its_policy(rig, policy, tmp_path):
    rig = find_rig(rig)
    check_replay(rig, random_policy(rig, tmp_path) if policy == "random" else policy, tmp_path)


def test_the_car_stops_for_a_wall_as_its_policy_does(car, tmp_path):
    assert "obstacle" in check_replay(car, None, tmp_path, course="wall")[0]


@pytest.mark.long
@pytest.mark.parametrize("xml", [ARM, VELOCITY, TORQUE], ids=["servo", "velocity", "torque"])
def test_a_new_arm_keeps_its_guard(xml, tmp_path):
    """Its policy pushes it at the table. Stock MuJoCo, with contacts, then runs the file."""
    rig = rig_of(tmp_path, xml)
    policy = random_policy(rig, tmp_path, bias=np.array([0, 2, 0.3]))
    assert check_replay(rig, policy, tmp_path)[1] > 10
    robot, controller = stock_arm(OPEN, xml), loaded(tmp_path / "controller.py")
    for _ in range(150):
        reading = robot.read()
        robot.send(controller.step(reading | {f"{robot.names[1]}.target": 1.5}), reading)
    assert robot.poses[-1][1] > OPEN[1] + 0.3 and not any(robot.touches)


def test_the_numpy_dynamics_are_those_of_mujoco():
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><default><geom type="box" size=".1 .05 .02" pos=".1 .02 0" euler="10 20 30"
        contype="0"/><joint damping=".3" armature=".01"/></default><worldbody>
        <body pos="0 .1 .3" euler="20 0 40"><joint name="a" ref="20" pos=".05 0 0"/>
          <joint name="b" axis="1 1 0" stiffness="2" springref="30"/><geom/>
          <body pos=".2 0 0" gravcomp=".7"><geom/>
            <body pos="0 .1 0"><joint name="c" type="slide" axis="0 1 1" ref=".1"/><geom/>
              <body pos=".1 0 0" gravcomp="1"><joint name="d" axis="0 1 0"/><geom/></body></body>
          </body>
          <body pos="0 0 .2"><joint name="e" axis="1 0 0"/><geom/></body>
        </body></worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    data.qpos, data.qvel = np.random.default_rng(0).normal(0, 2, (2, 5))
    mujoco.mj_forward(model, data)
    mass, force = dynamics(tree_of(model, list("abcde")), data.qpos, data.qvel)
    assert force == pytest.approx(data.qfrc_passive - data.qfrc_bias)
    assert mass @ data.qacc_smooth == pytest.approx(force)


@pytest.mark.long
@pytest.mark.parametrize("algo", ["ppo", "sac", "lstm"])
def test_each_learner_and_a_network_of_ones_own(slider, algo, tmp_path):
    rig = replace(slider, network=find_rig(EXAMPLES / "derived").network)
    trained = sim2real.train(
        rig, algo=algo, steps=512, out=tmp_path / "run", overrides=["worlds=8"]
    )
    check_replay(rig, trained.policy, tmp_path)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_a_network_from_elsewhere(slider, dynamo, tmp_path):
    import torch
    from torch import nn

    class Actor(nn.Module):
        def __init__(self):
            super().__init__()
            kinds = nn.GELU, nn.SiLU, nn.SELU, nn.LeakyReLU, nn.Softplus, nn.Mish, nn.PReLU
            layers = [each for kind in kinds for each in (nn.Linear(8, 8), kind(), nn.LayerNorm(8))]
            for linear in layers[::3]:  # or it would give nearly the same action throughout
                nn.init.orthogonal_(linear.weight, 2)
            self.memory = nn.GRUCell(2, 8)
            self.layers = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(8), *layers, nn.Linear(8, 3))

        def forward(self, observation, hidden):
            hidden = self.memory(observation, hidden)
            return self.layers(hidden).softmax(-1)[:, :1].clamp(0, 1), hidden

    torch.manual_seed(0)
    example = torch.zeros(1, 2), torch.zeros(1, 8)
    torch.onnx.export(Actor().eval(), example, tmp_path / "net.onnx", dynamo=dynamo, verbose=False)
    adopt(slider, tmp_path / "net.onnx", {}, tmp_path / "policy.onnx")
    check_replay(slider, tmp_path / "policy.onnx", tmp_path)


@pytest.fixture(scope="module")
def arm_file(tmp_path_factory):
    folder = RELEASED / "second"
    return exported(find_rig(folder / "arm"), folder / "arm.onnx", tmp_path_factory.mktemp("arm"))


def at_rest(controller, time):
    names = controller.readings
    return {"time": time} | {n: 0.1 * ("position" in n) - 0.3 * ("target" in n) for n in names}


@pytest.mark.parametrize(
    ("change", "stop"),
    [
        ({"elbow.velocity": np.nan}, "invalid"),
        ({"elbow.position": np.nan}, "invalid"),
        ({"elbow.position": np.inf}, "not_following"),
        ({"elbow.target": None}, "missing"),
        ({"elbow.target": "high"}, "missing"),
        ({"time": np.nan}, "missing"),
        ({"time": 1.5}, "stale_sensors"),
    ],
)
def test_a_bad_reading_holds_the_servos_until_reset(arm_file, change, stop):
    controller = loaded(arm_file)
    moving, held = controller.step(at_rest(controller, 0)), dict.fromkeys(controller.commands, 0.1)
    assert moving != held and not controller.stopped
    assert controller.step(at_rest(controller, 0.02) | change) == held
    assert controller.step(at_rest(controller, 0.04)) == held
    assert controller.stopped == stop and controller.why and controller.disarmed
    controller.reset()
    assert controller.step(at_rest(controller, 0)) == moving


def test_a_servo_that_was_never_read_is_sent_nothing(arm_file):
    controller = loaded(arm_file)
    assert controller.step({}) == {} and "elbow.position" in controller.why
    controller.reset()
    assert "elbow.command" not in controller.step(
        at_rest(controller, 0) | {"elbow.position": np.nan}
    )


def test_a_clock_that_stands_still_stops_it_and_then_disarms_it(arm_file):
    controller = loaded(arm_file)
    first = controller.step(at_rest(controller, 0))
    stops = [controller.step(at_rest(controller, 0)) and controller.stopped for _ in range(20)]
    assert stops == [None] * 15 + ["stale_sensors"] * 5
    resumed = controller.step(at_rest(controller, 0.02))  # slewing from where it was held
    assert not controller.stopped and resumed == pytest.approx(first, abs=0.01)
    for _ in range(51):
        controller.step(at_rest(controller, 0.02))
    assert controller.disarmed


def test_the_command_writes_a_file_that_is_a_policy_too(cli, tmp_path):
    out = tmp_path / "controller.py"
    result = cli("export", "car", "--policy", "shipped", "--out", out)
    assert result["rate"] == 25 and "range_mm" in result["readings"]
    assert "camera_age" not in result["readings"]
    header = ast.get_docstring(ast.parse(out.read_text("utf-8")))
    assert all(name in header for name in (*result["readings"], *result["commands"], "lifted"))
    words = "eval", "car", "--course", "wall", "--episodes", 1, "--policy"
    from_file, own = (cli(*words, policy)["courses"]["wall"] for policy in (out, "shipped"))
    assert from_file["speed"] == pytest.approx(own["speed"]) and own["speed"] > 0.05
    assert "already exists" in cli.refusal("export", "car", "--policy", "shipped", "--out", out)
    other = tmp_path / "other"
    assert "network" in cli.refusal("export", "car", "--policy", "pd", "--out", f"{other}.py")
    assert ".py" in cli.refusal("export", "car", "--policy", "shipped", "--out", f"{other}.xml")


def test_a_users_words_stay_text(slider, tmp_path):
    words = "\"\"\"\nraise SystemExit\n''' \\N{ ${x} é\r\\"
    rig = replace(
        slider,
        sensors={**slider.sensors, words: Sensor("x.position", words)},
        commands={**slider.commands, words: Command(None, words, limit=1)},
        observe=lambda belief: dict.fromkeys(
            (words, "np", "class", "state"), belief.readings[words]
        ),
        remember=lambda belief: {f"{words}2": belief.memory[f"{words}2"] / 2 + 0.1},
        stops={words: Stop(lambda belief: belief.readings[words] > 5, words)},
    )
    controller = loaded(exported(rig, random_policy(rig, tmp_path), tmp_path))
    assert controller.step({words: 6}) == {"speed": 0, words: 0}
    assert controller.stopped == controller.why == controller.readings[words] == words


def changing_in_place(belief):
    x, memory = belief.readings["x"], belief.memory
    pair = np.stack([x, belief.readings["target"]], axis=1)
    first, doubled = pair[:, 0], pair * 2
    pair[pair < 0] = 0.5  # which `first` sees, and `doubled` does not
    memory["a"], memory["b"] = memory["b"] + x, memory["a"] / 2
    memory["count"][x > 0] = 1
    low, high = np.hsplit(np.sort(doubled, axis=1), 2)
    spread = np.linalg.norm(high - low, axis=1) + (-2.0) ** np.sign(x) + np.sinc(x)
    return {"first": first, "spread": spread, "a": memory["a"], "count": memory["count"]}


def test_views_and_changes_in_place_mean_what_they_did(slider, tmp_path):
    rig = replace(slider, observe=changing_in_place)
    check_replay(rig, random_policy(rig, tmp_path, bias=0.3), tmp_path)


def branching(belief):
    x = belief.readings["x"]
    return {"x": x if x[0] > 0 else -x}


CALLS = count()


@pytest.mark.parametrize(
    ("observe", "message"),
    [
        (
            branching,
            rf"`branching`.*test_standalone.py, line {branching.__code__.co_firstlineno + 2}",
        ),
        (lambda belief: {"x": belief.ticks + belief.ticks[belief.ticks > 0].sum()}, "np.where"),
        (lambda belief: {"x": belief.ticks + belief.readings["x"].tolist()[0]}, "plain Python"),
        (lambda belief: {"x": belief.readings["x"] + next(CALLS)}, "belief.memory"),
    ],
)
def test_a_function_that_cannot_be_traced_is_refused(slider, observe, message, tmp_path):
    rig = replace(slider, observe=observe)
    with pytest.raises(UserError, match=message):
        exported(rig, random_policy(rig, tmp_path), tmp_path)
