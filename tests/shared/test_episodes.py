"""What counts towards a simulated episode, and how a watched one is followed by the next."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sim2real import read_recording
from sim2real.deploy.graph import one_process
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps import controls
from sim2real.deploy.graph.steps.source import Source
from sim2real.deploy.graph.steps.teleop import Teleop
from sim2real.rigs.car.sim.referee import Referee
from sim2real.sim.pictures.lens import Lens

SLIDER = Path(__file__).parents[1] / "support" / "slider"
TO_TARGET = """\
class Controller:
    def act(self, readings):
        return {"speed": 3 * (readings["target"] - readings["x"])}
"""


@pytest.fixture
def run(cli, monkeypatch):
    """Runs a graph flat out, while a user arms, stops and takes over at given simulated times."""
    make_step = one_process.make_step

    def run(*words, arm=(), stop=(), take_over=()):
        times = {"arm": arm, "stop": stop, "taken_over": take_over}
        script = sorted((at, word) for word in times for at in times[word])

        def with_user(setup, role, bus):
            def on_reading(stamp, _):
                if script and stamp / 1e9 - 1 >= script[0][0] - 1e-6:
                    if (word := script.pop(0)[1]) == "taken_over":
                        step.announce(word)
                    else:
                        step.announce("requested", service=word, at=time.perf_counter())

            step = make_step(setup, role, bus)
            if role == "mujoco_sim":
                bus.subscribe(setup.rig.topics.raw, on_reading)
            return step

        monkeypatch.setattr(one_process, "make_step", with_user)
        return cli("run", *words, "pace:=0", "--no-ros")

    return run


@pytest.fixture
def window(monkeypatch):
    """MuJoCo's viewer with no screen. Its `keys` are pressed one at each frame."""
    window = SimpleNamespace(keys=[], lock=nullcontext, is_running=lambda: True, close=list)
    window.cam = SimpleNamespace(lookat=np.zeros(3))

    def launch_passive(model, data, *, key_callback, show_left_ui, show_right_ui):
        window.sync = lambda: window.keys and key_callback(window.keys.pop(0))
        return window

    monkeypatch.setenv("DISPLAY", ":77")
    monkeypatch.setattr("glfw.init", lambda: True)
    monkeypatch.setattr("mujoco.viewer.launch_passive", launch_passive)
    return window


@pytest.fixture
def slider_run(tmp_path):
    (tmp_path / "to_target.py").write_text(TO_TARGET)
    return f"{SLIDER}_sim", f"policy:={tmp_path}/to_target.py"


@pytest.fixture
def short_course(tmp_path):
    """It must be done in 5 s."""
    (tmp_path / "short.yaml").write_text("points: [[0, 0], [0.2, 0]]")
    return f"course:={tmp_path}/short.yaml"


def test_a_run_that_is_armed_late_scores_as_one_that_is_armed_at_once(run, short_course):
    words = "car_sim", short_course, "randomise:=true", "seed:=2"
    at_once = run(*words)
    assert at_once["outcome"] == "completed"
    assert run(*words, "armed:=false", arm=[6]) == at_once


def test_an_arm_that_sags_while_it_waits_starts_from_its_episodes_pose(run, samples):
    words = f"{samples}/released/second/arm_sim", "policy:=direct", "randomise:=true"
    assert run(*words, "armed:=false", arm=[2.5]) == run(*words)


def test_a_pause_counts_neither_in_the_scores_nor_towards_a_time_out(run, short_course):
    unbroken = run("car_sim", short_course)
    paused = run("car_sim", short_course, stop=[0.6], arm=[6])
    assert paused["outcome"] == "completed" and "summary" not in paused
    assert paused["stopped_share"] == 0 and paused["stops"] == ["stopped"]
    assert paused["scores"]["speed"] == pytest.approx(unbroken["scores"]["speed"], rel=0.2)


def test_an_episode_has_its_whole_length_of_armed_time(run, slider_run, slider, tmp_path):
    run(*slider_run, f"record:={tmp_path}/bag", stop=[1], arm=[4])
    raw = read_recording(tmp_path / "bag", slider)[slider.topics.raw]
    assert raw["armed"].sum() == slider.seconds * slider.rate
    assert raw["board_time"].max() < slider.seconds < 4.5 < raw.seconds[-1]


@pytest.mark.parametrize("stop", [1.0, 1.2, 1.4])
def test_a_car_that_is_stopped_at_a_corner_takes_it_when_armed_again(run, tmp_path, stop):
    (tmp_path / "corner.yaml").write_text("points: [[0, 0], [0.25, 0], [0.25, -0.15]]")
    result = run("car_sim", f"course:={tmp_path}/corner.yaml", stop=[stop], arm=[stop + 1])
    assert result["outcome"] == "completed"


def test_a_watched_simulation_goes_on_with_new_episodes_until_its_duration(
    run, cli, window, slider_run, slider, tmp_path
):
    result = run(*slider_run, "viewer:=true", "duration:=13", f"record:={tmp_path}/bag")
    assert result["outcome"] == "duration" and result["episodes"] == {"duration": 6}
    assert result["scores"]["arrived"] and result["stopped_share"] == 0
    assert "episode 6: ran its full time (arrived yes, miss" in cli.errors
    raw = read_recording(tmp_path / "bag", slider)[slider.topics.raw]
    assert np.diff(raw.seconds) == pytest.approx(1 / slider.rate)
    starts = np.flatnonzero(np.diff(raw["armed"], prepend=0) > 0)
    assert len(starts) == 7 and not raw["x"][starts].any() and not raw["board_time"][starts].any()
    assert set(raw["target"][starts]) == {-0.4, 0.4}


def test_a_watched_rig_that_is_driven_by_hand_is_not_put_back_to_its_start(run, window, slider_run):
    result = run(*slider_run, "viewer:=true", "duration:=9", take_over=[3])
    assert result["episodes"] == {"duration": 1}


def test_a_key_takes_a_target_only_a_little_past_a_joint_that_is_held_back(samples):
    teleop = Teleop(Setup(Graph(f"{samples}/released/second/arm_sim", {"policy": "none"})))
    readings = {"shoulder.position": 0.0, "elbow.position": 0.0}
    teleop.take("drive", {"elbow.command": 1}, 0)
    for _ in range(200):
        command = teleop.command(readings, dict.fromkeys(teleop.axes, 0.0), 0)
    assert command["shoulder.command"] == 0 and 0.2 < command["elbow.command"] < 0.5


def test_an_unwatched_simulation_is_one_episode(run, slider_run):
    result = run(*slider_run, "duration:=5")
    assert result["outcome"] == "duration" and "episodes" not in result


def test_each_watched_lap_is_driven_afresh(run, window, short_course, tmp_path):
    alone = run("car_sim", short_course)
    result = run("car_sim", short_course, "viewer:=true", "duration:=4")
    assert list(result["episodes"]) == ["completed"] and result["episodes"]["completed"] >= 2
    assert result["scores"]["speed"] == pytest.approx(alone["scores"]["speed"], rel=0.05)
    rehearsal = "car_real", "port:=sim", "armed:=true", f"record:={tmp_path}/bag"
    assert run(*rehearsal, short_course, "viewer:=true")["outcome"] == "completed"


@pytest.fixture
def stopping_slider(tmp_path, slider_run):
    """The slider, with a stop of its own on the way to either target."""
    (folder := tmp_path / "slider").mkdir()
    for name in "model.xml", "params.yaml":
        (folder / name).write_bytes((SLIDER / name).read_bytes())
    (folder / "rig.py").write_text(
        (SLIDER / "rig.py").read_text()
        + "\nfrom dataclasses import replace\nfrom sim2real import Stop\n"
        + "far = Stop(lambda belief: np.abs(belief.readings['x']) > 0.2, 'it went too far')\n"
        + "RIG = replace(RIG, stops={'far': far})\n"
    )
    return f"{folder}_sim", slider_run[1]


def test_a_rigs_own_stop_ends_a_watched_episode_and_not_the_run(run, window, stopping_slider):
    result = run(*stopping_slider, "viewer:=true", "duration:=6")
    assert list(result["episodes"]) == ["far"] and result["episodes"]["far"] >= 4
    assert run(*stopping_slider)["outcome"] == "far"


def test_only_a_fault_makes_the_time_after_it_count_as_stopped(run, slider_run, stopping_slider):
    assert "summary" not in run(*slider_run, "duration:=5", stop=[1])
    assert "it went too far" in run(*stopping_slider, "duration:=5")["summary"]


@pytest.mark.parametrize("key", [32, 256], ids=["Space", "Esc"])  # GLFW's codes
def test_a_stop_key_in_the_window_holds_for_good(run, window, slider_run, key):
    window.keys = [0] * 25 + [key]
    result = run(*slider_run, "viewer:=true", "duration:=9")
    assert result["outcome"] == "stopped" and result["episodes"] == {"duration": 1}


def test_on_macos_the_window_names_mjpython_and_the_command(cli, monkeypatch, slider_run):
    """MuJoCo's own `launch_passive` refuses, as it does there under a plain Python."""
    from mujoco import viewer

    monkeypatch.setenv("DISPLAY", ":77")
    monkeypatch.setattr("glfw.init", lambda: True)
    monkeypatch.setattr(viewer, "sys", SimpleNamespace(**vars(sys) | {"platform": "darwin"}))
    said = cli.refusal("run", *slider_run, "viewer:=true", "--no-ros")
    assert "mjpython -m sim2real run" in said and "viewer:=web" in said


def test_a_part_that_compiles_at_its_first_tick_makes_no_reading_stale(run, monkeypatch):
    """On a new machine the car's take longer than the safety stop waits."""
    calls, update, clock = [], Referee.update, time.perf_counter

    def counted(referee, seconds):
        calls.append(seconds)
        update(referee, seconds)

    monkeypatch.setattr(Referee, "update", counted)
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + 30 * bool(calls))
    assert run("car_sim", "duration:=0.2")["stops"] == [] and len(calls) > 1


@pytest.mark.long
def test_under_ros_the_simulator_waits_for_the_camera_node(cli, car, tmp_path):
    words = "run", "car_sim", "policy:=camera", "camera:=sim", "duration:=1.5", "pace:=0"
    cli(*words, f"record:={tmp_path}/nodes")
    cli(*words, f"record:={tmp_path}/alone", "--no-ros")
    nodes, alone = (read_recording(tmp_path / name)[car.topics.raw] for name in ("nodes", "alone"))
    assert np.isfinite(alone["camera_age"]).sum() > 20
    np.testing.assert_equal(nodes.signals, alone.signals)


def test_the_slow_first_picture_is_rendered_before_the_first_reading(run, monkeypatch):
    """Under ROS, the safety stop would take the wait after that reading for stale sensors."""
    picture, publish, calls = Lens.picture, Source.publish_raw, []
    monkeypatch.setattr(Lens, "picture", lambda *a: calls.append("picture") or picture(*a))
    monkeypatch.setattr(Source, "publish_raw", lambda *a: calls.append("raw") or publish(*a))
    run("car_sim", "policy:=camera", "camera:=sim", "duration:=0.1")
    assert calls[:3] == ["picture", "raw", "picture"]


def test_a_late_request_stops_the_rig_but_never_arms_it(run, monkeypatch):
    monkeypatch.setattr(controls, "MAX_ARM_DELAY", 0)
    result = run("car_sim", "duration:=0.4", stop=[0.1], arm=[0.2])
    assert result["outcome"] == "stopped"


def test_a_stop_from_before_the_safety_stop_exists_is_not_lost(cli, car, monkeypatch, tmp_path):
    """As when Stop is pressed on the page, which opens while the graph is starting."""
    make_step = one_process.make_step

    def pressing_stop(setup, role, bus):
        step = make_step(setup, role, bus)
        if role == "recorder":  # the first to be made
            controls.send_request(step, "stop")
        return step

    monkeypatch.setattr(one_process, "make_step", pressing_stop)
    words = "armed:=true", "duration:=0.4", "pace:=0", f"record:={tmp_path}/bag", "--no-ros"
    assert cli("run", "car_sim", *words)["outcome"] == "stopped"
    applied = read_recording(tmp_path / "bag")[car.topics.command]
    assert len(applied.stamps) == 10 and not np.any([*applied.signals.values()])
