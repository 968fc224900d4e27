"""The ready task `path`. Distances are checked against the course's own line, by brute force."""

import runpy
from itertools import islice

import numpy as np
import pytest
import yaml

import sim2real
from sim2real import CONFIG, Baseline, CourseLine, Plant, Scenario, UserError, find_rig
from sim2real.deploy.students.step import play, trace_step
from sim2real.scaffold.wheeled import make_wheeled_rig
from sim2real.sim.evaluation import trace_episodes
from sim2real.sim.loop import Simulation
from sim2real.tasks.path.courses import random_line
from sim2real.tasks.path.route import Route, tabulate
from support.policies import random_policy
from support.students import run_c, untrained

CORRIDOR = 0.2  # m, of a robot with a track of 0.16 m
LOOP = {"points": [[3, 1], [7, 1], [7, 4], [3, 4]], "closed": True, "radius": 1}
BEND = {"points": [[-1, 2], [-1, 4], [1, 5]], "radius": 1}


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("path")
    for kind in "differential", "skid", "ackermann":
        make_wheeled_rig(folder / kind, kind, {"track": 0.16, "wheelbase": 0.15}, task="path")
    return lambda kind="differential": find_rig(folder / kind)


@pytest.fixture
def course(tmp_path):
    def saved(content):
        (path := tmp_path / "course.yaml").write_text(yaml.safe_dump(content), "utf-8")
        return str(path)

    return saved


def distances(content, x, y):
    points, along = CourseLine(**content).route(0.01)
    line = np.interp(np.arange(0, along[-1], 0.002), along, points @ [1, 1j])
    return np.abs((x + 1j * y)[:, None] - line).min(axis=1)


def reading(rig, x, y, yaw):
    return dict.fromkeys(rig.sensors, 0.0) | {"time": 0.0, "x": x, "y": y, "yaw": yaw}


@pytest.mark.parametrize("content", [LOOP, BEND], ids=["loop", "bend"])
def test_a_route_knows_how_far_a_point_is_from_its_line(content):
    rng, count = np.random.default_rng(0), 300
    arrays = tabulate(line := CourseLine(**content), CORRIDOR)
    route = Route({name: np.repeat(values, count, axis=0) for name, values in arrays.items()})
    points, along = line.route()
    at = rng.uniform(-0.2, along[-1] + 0.2, count)
    before, after = (np.interp(at + step, along, points @ [1, 1j]) for step in (-0.3, 0.3))
    near = np.interp(at, along, points @ [1, 1j]) + rng.uniform(-0.2, 0.2, (count, 2)) @ [1, 1j]
    place = route.search(near.real, near.imag, np.angle(after - before))
    assert place.distance == pytest.approx(distances(content, near.real, near.imag), abs=0.01)


@pytest.mark.parametrize("content", [LOOP, BEND], ids=["loop", "bend"])
def test_the_racing_line_bends_less_and_keeps_well_inside_the_corridor(content):
    arrays = {name: each[0] for name, each in tabulate(CourseLine(**content), CORRIDOR).items()}
    assert distances(content, arrays["racing.x"], arrays["racing.y"]).max() < CORRIDOR / 2 + 0.002
    own, racing = (arrays[name][arrays[name] > 0].min() for name in ("radius", "racing.radius"))
    assert 1.1 * own < racing


def test_a_random_course_has_sharp_corners_only_for_a_robot_that_can_take_them():
    rng = np.random.default_rng(0)
    tightest = [
        min(min(random_line(rng, CORRIDOR, turning, 30).radius[1:]) for _ in range(20))
        for turning in (0, 20)
    ]
    assert tightest[0] < 0.01 and tightest[1] > 5


@pytest.mark.parametrize("kind", ["differential", "skid", "ackermann"])
def test_pure_pursuit_follows_a_file_and_rests_at_its_end(rigs, course, kind):
    rig = rigs(kind)
    params = rig.params().believed()
    policy = Baseline(rig, "pursuit", params)
    simulation = Simulation(rig, params, policy.settings, 4, Scenario(course=course(BEND)))
    for trace in trace_episodes(simulation, policy):
        assert distances(BEND, trace["x"], trace["y"]).max() < CORRIDOR
        assert np.hypot(trace["x"][-1] - 1, trace["y"][-1] - 5) < CORRIDOR
        assert abs(trace["speed"][-1]) < 0.2 < trace["speed"].max()
    assert simulation.plant.scores()["completed"].all()


def test_a_lap_of_a_course_that_crosses_itself_is_a_whole_lap(rigs):
    rig = rigs("ackermann")
    params = rig.params().believed()
    policy = Baseline(rig, "pursuit", params)
    simulation = Simulation(rig, params, policy.settings, 1, Scenario(course="eight"))
    (trace,) = trace_episodes(simulation, policy)
    scores, path = simulation.plant.scores(), trace["x"] + 1j * trace["y"]
    assert scores["lap_time"] == pytest.approx(trace["time"][-1])
    assert np.abs(np.diff(path)).sum() == pytest.approx(rig.courses.read("eight")["length"], 0.06)


@pytest.mark.parametrize("exported", [False, True], ids=["loaded", "exported"])
def test_a_controller_drives_on_its_course_and_nowhere_else(rigs, course, tmp_path, exported):
    rig, out = rigs(), tmp_path / "controller.py"
    policy = random_policy(rig, tmp_path)
    if exported:
        sim2real.export_controller(rig, policy, out=out, course=course(LOOP))
        controller = runpy.run_path(str(out))["Controller"]()
    else:
        controller = sim2real.load_controller(rig, policy, course=course(LOOP))

    def stop_after(*poses):
        controller.reset()
        for tick, pose in enumerate(poses):
            sent = controller.step(reading(rig, *pose) | {"time": tick / rig.rate})
        assert any(sent.values()) == (controller.stopped is None)
        return controller.stopped

    start, far_side = (5, 1, 0), (5, 4.1, np.pi)
    assert stop_after(start, start) is None
    assert stop_after(far_side, far_side) is None
    assert stop_after((5, 1, np.pi)) == "off_course"
    assert stop_after((0, 0, 0)) == "off_course"
    assert stop_after(start, (5, 1.15, 0), (5, 1.25, 0), start) == "off_course"
    assert stop_after(start, far_side) == "off_course"  # a tracker that jumps
    assert stop_after(start, (np.nan, 1, 0), start) in ("no_x", "missing")


@pytest.mark.long
def test_a_students_c_follows_its_course(rigs, course, tmp_path):
    rig = rigs().on_course(course({"points": [[1, 1], [1.6, 1], [2, 1.4]], "radius": 0.5}))
    step = trace_step(student := untrained(rig, weights=1).for_params(rig.params().believed()))
    scenario = Scenario(course=rig.courses.default, threads=1)
    plant = Plant(student.rig, student.trained_on, student.settings, 1, scenario)
    ticks = list(islice(play(step, plant), 1000))
    assert plant.scores()["completed"].all()
    readings = [
        (not n, [raw[name][0] for name in step.readings]) for n, (raw, *_) in enumerate(ticks)
    ]
    in_c = run_c(step, readings, tmp_path, on_avr=False)
    assert np.array_equal(in_c[:, :2], [np.ravel([*sent.values()]) for _, sent, _ in ticks])


@pytest.mark.long
def test_a_run_takes_a_course_and_its_bag_names_it(rigs, course, cli, tmp_path):
    rig, bag, given = rigs(), tmp_path / "bag", f"course:={course(BEND)}"
    words = "policy:=pursuit", "pace:=0", "--no-ros"
    ran = cli("run", f"{rig.address}_sim", given, f"record:={bag}", *words)
    assert ran["outcome"] == "completed"
    assert sim2real.read_recording(bag, rig).course == course(BEND)
    assert "course:=FILE" in cli.refusal("run", f"{rig.address}_replay", f"bag:={bag}", *words)


def test_it_takes_the_cars_files_unless_they_have_boxes(rigs, course):
    rig, folder = rigs(), CONFIG / "car" / "courses"
    assert rig.courses.read(str(folder / "gaps.yaml"))["length"] == pytest.approx(2.7, abs=0.05)
    for name, complaint in {
        str(folder / "boxes.yaml"): "does not look for obstacles",
        course({"points": [[0, 0], [0.1, 0]]}): "needs 0.4 m or more",
        "ovel": "circuit, oval",
    }.items():
        with pytest.raises(UserError, match=complaint):
            rig.on_course(name)
    with pytest.raises(UserError, match="follows no course"):
        find_rig(f"{rig.address}:velocity").on_course("oval")
