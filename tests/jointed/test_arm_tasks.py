"""The ready tasks `point` and `push`, and the loose objects of an arm's scene."""

import copy
import runpy
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest

import sim2real
from sim2real import RealRobot, Scenario, UserError, find_rig, point_task, push_task
from sim2real.control.loading import load_policy
from sim2real.core.errors import Notice
from sim2real.core.signals import batch_of_one
from sim2real.scaffold.new import make_rig
from sim2real.sim.loop import Simulation
from sim2real.ui.playback import Playback
from support.policies import random_policy
from support.stock import PARKED, TORQUE, Stock

LONG_ARM = Path(__file__).parents[1] / "support" / "long_arm.xml"
BENCH, FINGERTIPS = 0.4, [0, 0.09, 0]  # m: its height, and their place in the palm's frame
TARGET = "target.x", "target.y", "target.z"


def new_rig(folder, model, task):
    make_rig(folder / "arm", model, task=task)
    return find_rig(folder / "arm")


@pytest.fixture(scope="module")
def point(tmp_path_factory):
    return new_rig(tmp_path_factory.mktemp("point"), LONG_ARM, "point")


@pytest.fixture(scope="module")
def push(tmp_path_factory):
    return new_rig(tmp_path_factory.mktemp("push"), LONG_ARM, "push")


def episodes(rig, policy, count, params=None, **scenario):
    """The simulation, after its reset and after each tick."""
    params = params or rig.params()
    policy = load_policy(rig, policy, params)
    simulation = Simulation(rig, params, policy.settings, count, Scenario(threads=1, **scenario))
    return (simulation for _ in simulation.play(policy))


def scores(rig, policy, count, **options):
    *_, simulation = episodes(rig, policy, count, **options)
    return simulation.plant.scores()


def stock_state(qpos):
    """The tip's position and the arm's contacts, by stock MuJoCo."""
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(LONG_ARM)))
    data.qpos[7:], data.qpos[2] = qpos[7:], 5  # with the block out of the way
    mujoco.mj_forward(model, data)
    palm, bodies = data.body("palm"), model.geom_bodyid[data.contact.geom]
    touching = {tuple(model.body(body).name for body in sorted(pair)) for pair in bodies}
    meant = {("world", "turret"), ("left_finger", "right_finger")}
    return palm.xpos + palm.xmat.reshape(3, 3) @ FINGERTIPS, touching - meant


def test_new_keeps_a_loose_block_apart_from_the_robot(cli, tmp_path):
    made = cli("new", tmp_path / "arm", "--model", LONG_ARM, "--task", "push")
    assert made["finished"] and made["guesses"]["offset"] == FINGERTIPS
    assert np.mean(made["guesses"]["bearings"]) == pytest.approx(np.pi / 2, abs=0.01)
    rig = find_rig(tmp_path / "arm")
    assert rig.feature(RealRobot).table == BENCH
    assert rig.spec(Scenario()).compile().njnt == 9  # so no second cube was added
    assert not any("block" in name for name in [*rig.sensors, *rig.params().parameters])
    assert len(rig.sensors) == 2 * 8

    data = mujoco.MjData(fitted := rig.robot_alone.spec(Scenario()).compile())
    mujoco.mj_step(fitted, data, 100)
    assert data.ncon == 0 and data.body("block").xpos == pytest.approx([0.1, 0.5, 0.45])


def test_an_unsuitable_robot_is_refused_and_nothing_is_written(cli, samples, tmp_path):
    (motors := tmp_path / "motors.xml").write_text(TORQUE)
    planar = samples / "reported" / "robots" / "arm.xml"
    for model, task, why in (motors, "point", "takes a torque"), (planar, "push", "go all round"):
        assert why in cli.refusal("new", tmp_path / "arm", "--model", model, "--task", task)
        assert not (tmp_path / "arm").exists()


@pytest.mark.parametrize(
    ("task", "arguments", "why"),
    [
        (point_task, {"tip": "plam"}, "palm"),
        (point_task, {"tip": "turret"}, "fewer than two"),
        (point_task, {"tip": "palm", "offset": 0.1}, "offset"),
        (point_task, {"offset": (0, 0, 0.1)}, "needs a tip"),
        (push_task, {"size": -1}, "size"),
        (push_task, {"friction": 0.5}, "friction"),
        (push_task, {"radii": (0.2, 0.3)}, "both"),
    ],
)
def test_a_wrong_argument_is_named(point, task, arguments, why):
    with pytest.raises(UserError, match=why):
        task(point.feature(RealRobot), **arguments)


def test_inverse_kinematics_converges_on_clear_poses_as_stock_mujoco_has_them(point):
    *_, simulation = episodes(point, "tutor", 20, randomise=False)
    targets = np.column_stack([simulation.world.goals[name] for name in TARGET])
    tips, contacts = zip(*map(stock_state, simulation.world.batch.qpos), strict=True)
    misses = np.linalg.norm(tips - targets, axis=1)
    assert np.sort(misses)[-2] < 0.001 and not any(contacts)
    assert simulation.plant.scores()["miss"] == pytest.approx(misses, abs=1e-5)
    assert np.ptp(targets, axis=0).min() > 0.4


def test_trimming_beats_the_baseline_and_the_zeros_add_a_true_miss(point):
    trimmed, straight = (scores(point, policy, 30) for policy in ("tutor", "ik"))
    assert trimmed["reached"].mean() > 0.9 > 0.6 > straight["reached"].mean()
    assert np.median(trimmed["true_miss"]) > 10 * np.median(trimmed["miss"])


def test_an_arm_that_is_armed_just_above_its_bench_stays_as_it_is(point):
    controller = sim2real.load_controller(point, "ik")
    pose = {"shoulder.position": -0.78, "pitch.position": -0.9}
    readings = dict.fromkeys(controller.sensors, 0.0) | pose
    rests = [point.goals[name].rest(batch_of_one(readings), point.params())[0] for name in TARGET]
    assert BENCH < rests[2] < BENCH + 0.03
    for _ in range(10):
        commands = controller.step(readings | dict(zip(TARGET, rests, strict=True)))
    assert list(commands.values()) == pytest.approx([0, -0.78, 0, 0, -0.9, 0, 0])


def test_a_point_inside_the_bench_is_not_hit(point):
    for simulation in episodes(point, "tutor", 1, randomise=False):
        for name, place in zip(TARGET, (0, 0.4, BENCH - 0.05), strict=True):
            simulation.world.goals[name][:] = place
    tip, contacts = stock_state(simulation.world.batch.qpos[0])
    assert tip[:2] == pytest.approx([0, 0.4], abs=0.02) and BENCH < tip[2] < BENCH + 0.08
    assert not contacts and not simulation.world.failed[0]


@pytest.mark.long
def test_the_script_pushes_cubes_that_differ_and_are_seen_late(push):
    true, seen = [], []
    for simulation in episodes(push, "script", 12, seconds=10):
        true.append(simulation.world.body("cube").position[:, 0])
        seen.append(simulation.readings["cube.x"])
    found, world = simulation.plant.scores(), simulation.world
    assert found["pushed"].mean() > 0.7 and not found["scraped"].any()
    assert np.median(found["cube_speed"]) < 0.3
    for field, usual in ("body/cube/mass", 0.2), ("geom/cube/size/0", 0.04):
        assert world.field(field).min() < 0.97 * usual < 1.03 * usual < world.field(field).max()
    assert np.ptp(world.field("geom/cube/friction/0")) > 0.1
    true, seen = np.array(true), np.array(seen)
    errors = [np.std(seen[12:] - true[12 - late : len(true) - late]) for late in range(12)]
    assert 3 <= np.argmin(errors) <= 9 and min(errors) > 0.001


def test_an_arm_that_loses_sight_of_its_cube_stops(push):
    for simulation in episodes(push, "script", 1, seconds=3):
        if simulation.world.time[0] > 2.5:  # by when it is steering
            (camera,) = (each for each in simulation.world.parts.values() if hasattr(each, "seen"))
            camera.update = lambda seconds: None
            camera.seen[:] = np.nan
    assert "cube.x" in simulation.safety.reason().why and simulation.world.time[0] < 2.6
    for _ in range(3):  # a real rig's controller goes on running
        simulation.step(np.zeros((1, 2)))


def test_a_cube_that_is_too_low_for_uncertain_zeros_is_warned_of(push):
    low = replace(push, tasks={"push": push_task(push.feature(RealRobot), size=0.03)})
    with pytest.warns(Notice, match="measure the zeros"):
        next(episodes(low, "script", 1))


def test_a_film_shows_the_goal_and_the_cube_at_its_own_size(push):
    params, scenario = push.params(), Scenario(seconds=0.1)
    film = Playback.of_policy(push, load_policy(push, "script", params), params, scenario)
    next(film.poses(10, None))
    goal = [film.goals[name][0] for name in TARGET[:2]]
    assert film.scene.data.body("goal/target").xpos == pytest.approx([*goal, BENCH])
    bottom = film.scene.data.body("cube").xpos[2] - film.scene.model.geom("cube").size[2]
    assert bottom == pytest.approx(BENCH)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:a step took")
@pytest.mark.parametrize("task", ["point", "push"])
def test_a_policy_is_exported(task, request, tmp_path):
    """`export` itself refuses a file whose commands differ from the policy's."""
    rig = request.getfixturevalue(task)
    sim2real.export_controller(rig, random_policy(rig, tmp_path), out=tmp_path / "controller.py")
    readings = runpy.run_path(str(tmp_path / "controller.py"))["Controller"]().readings
    assert "target.x" in readings and ("cube.x" in readings) == (task == "push")


@pytest.fixture(scope="module")
def so101(data, fitted_so101):
    """Its model, and its params as fitted to the real recordings."""
    return data / "so101" / "so101_new_calib.xml", fitted_so101[1].params


@pytest.mark.study
def test_the_fitted_so101_learns_to_point(cli, so101, tmp_path):
    model, params = so101
    rig = new_rig(tmp_path, model, "point")
    policy = sim2real.train(rig, params=params, out=tmp_path / "run").policy
    learnt, ik = (scores(rig, each, 1000, params=params, seed=1) for each in (policy, "ik"))
    print(*({name: (v.mean(), np.median(v)) for name, v in each.items()} for each in (learnt, ik)))
    assert learnt["reached"].mean() >= 0.95 > 0.3 > ik["reached"].mean()
    assert learnt["arrival"].mean() < ik["arrival"].mean() / 2
    assert 0.015 < np.median(learnt["true_miss"]) < np.median(ik["true_miss"])

    # Exported, it unfolds a parked arm in stock MuJoCo, as that was fitted.
    sim2real.export_controller(rig, policy, out=tmp_path / "controller.py")
    controller = runpy.run_path(str(tmp_path / "controller.py"))["Controller"]()
    params.save(tmp_path / "fit.yaml")
    cli("export", rig.folder, "--params", tmp_path / "fit.yaml", "--out", tmp_path / "fit.xml")
    arm = Stock(mujoco.MjSpec.from_file(str(tmp_path / "fit.xml")), PARKED[1])
    target = [0.25, 0.1, 0.2]
    for _ in range(150):
        reading = arm.read()
        arm.send(controller.step(reading | dict(zip(TARGET, target, strict=True))), reading)
    assert arm.data.site("gripperframe").xpos == pytest.approx(target, abs=0.003)


def penetrations(world):
    """The deepest overlap of any two shapes in each world, in m."""
    data, depths = mujoco.MjData(model := copy.copy(world.model)), []
    for row, qpos in enumerate(world.batch.qpos):
        model.geom("cube").size = world.field("geom/cube/size")[row]
        model.qpos0, data.qpos = world.batch.expand("qpos0")[row], qpos
        mujoco.mj_fwdPosition(model, data)
        depths.append(-data.contact.dist.min(initial=0))
    return depths


@pytest.mark.study
def test_the_fitted_so101_learns_to_push_as_a_real_arm_could(so101, tmp_path):
    model, params = so101
    rig = new_rig(tmp_path, model, "push")
    policy = sim2real.train(rig, params=params, out=tmp_path / "run").policy
    deepest = np.zeros(300)
    for tick, simulation in enumerate(episodes(rig, policy, 300, params, seed=1)):
        if tick % 25 == 0:
            deepest = np.maximum(deepest, penetrations(simulation.world))
    found = simulation.plant.scores() | {"deepest": deepest}
    for name, values in found.items():
        print(name, np.nanmean(values), np.nanquantile(1.0 * values, [0.5, 0.95, 1]))
    assert np.quantile(deepest, 0.95) < 0.001
    assert found["pushed"].mean() >= 0.9 and found["scraped"].mean() <= 0.01
    assert np.quantile(found["cube_speed"], 0.95) < 0.2 and np.quantile(found["tilt"], 0.95) < 0.05
    assert np.nanmedian(found["pressing"]) < 0.5


@pytest.mark.study
@pytest.mark.filterwarnings("ignore:to keep off the table")
def test_a_small_cube_needs_measured_zeros(so101, tmp_path):
    model, fitted = so101
    rig = new_rig(tmp_path, model, "push")
    rig = replace(rig, tasks={"push": push_task(rig.feature(RealRobot), size=0.04)})
    zeros = {name: fitted[name] for name in fitted.parameters if name.endswith(".zero")}
    unsure, measured = (
        scores(rig, "script", 100, params=params, seed=1)["pushed"].mean()
        for params in (fitted, fitted.fixing(**zeros))
    )
    print(unsure, measured)
    assert measured > 0.8 > unsure > 0.5
