import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas
from matplotlib.image import imread

from sim2real import Figure, Line, find_rig
from sim2real.control.loading import load_policy
from sim2real.core.events import Event
from sim2real.core.sheets import Sheet
from sim2real.core.signals import batch_of_one
from sim2real.data.bags.recording import read_recording
from sim2real.data.bags.writer import BagWriter
from sim2real.identify.finding import Finding
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from sim2real.sim.pictures.scene import Scene
from sim2real.ui.clips import read_frames
from sim2real.ui.page import write_page
from sim2real.ui.playback import Playback
from sim2real.ui.plots import figures_of
from support.lockstep import InSimulator, record
from support.processes import background, wait_until

SMALL = "--size", "160x120", "--fps", 5, "--seconds", 2


@pytest.mark.parametrize(("name", "suffix"), [("car", "mp4"), ("pendulum", "gif")])
def test_a_policy_and_a_real_rigs_bag_are_filmed(cli, request, tmp_path, name, suffix):
    rig = request.getfixturevalue(name)
    params = rig.params()
    source = InSimulator(rig, params, course=rig.courses.default)
    policy = load_policy(rig, None, params)
    bag = record(rig, source, params, tmp_path / "bag", policy=policy, seconds=3)
    for index, what in enumerate([name, bag]):
        out = tmp_path / f"{index}.{suffix}"
        assert cli("render", what, "--out", out, *SMALL)["frames"] == 11
        times, frames = zip(*read_frames(out, 640), strict=True)
        assert times[-1] == pytest.approx(2) and frames[0].shape == (120, 160, 3)
        assert (np.abs(frames[-1].astype(int) - frames[0]) > 60).sum() > 50


def test_a_scene_has_its_worlds_dimensions_and_follows_it(pendulum):
    params = pendulum.params().fixing(arm_length=0.11)
    simulation = Simulation(pendulum, params, pendulum.settings(params), 3, Scenario())
    simulation.reset()
    scene = Scene(pendulum, simulation.world)
    for angle in 0.0, 1.0:
        simulation.world.position("arm")[:] = angle, 2, 3
        scene.follow()
        pivot = scene.data.body("pendulum").xpos[:2]
        assert pivot == pytest.approx([0.11 * np.cos(angle), 0.11 * np.sin(angle)])
        assert scene.camera.lookat == pytest.approx([0, 0, 0.13])  # the rig does not travel


def test_a_real_rigs_readings_give_its_poses(pendulum, tmp_path):
    params = pendulum.params()
    source, policy = InSimulator(pendulum, params), load_policy(pendulum, None, params)
    bag = read_recording(
        record(pendulum, source, params, tmp_path / "b", policy=policy, seconds=25)
    )
    raw, playback = bag[pendulum.topics.raw], Playback.of_recording(bag, params, None)
    assert playback.qpos == pytest.approx(np.column_stack([raw["arm"], raw["pendulum"]]))


def test_a_bag_is_drawn_with_its_own_params(cli, pendulum, tmp_path):
    params = pendulum.params().fixing(arm_length=0.11)
    reading = batch_of_one(InSimulator(pendulum, params).read() | {"armed": 1})
    with BagWriter(tmp_path / "bag", pendulum.topics, "a test", 0) as bag:
        bag.write_event(0, Event("recorder", "params", {"params": params.model_dump(mode="json")}))
        for tick in range(25):
            timed = reading | {"board_time": np.array([0.02 * tick])}
            bag.write_signals(pendulum.topics.raw, [20_000_000 * tick], timed)
    cli("render", tmp_path / "bag", "--blender", "--out", tmp_path / "run", *SMALL)
    frame = json.loads((tmp_path / "run/run.json").read_text())["frames"][0]
    assert frame["bodies"][2][:2] == pytest.approx([0.11, 0])


def test_a_bag_with_a_rig_file_in_it_runs_no_code(cli, samples, tmp_path):
    bag = shutil.copytree(samples / "released/pendulum-bag", tmp_path / "bag")
    bag.chmod(0o755)
    (bag / "rig.py").write_text("raise SystemExit('it ran')")
    assert cli("render", bag, "--blender", "--out", tmp_path / "run", *SMALL)["frames"] == 11


@pytest.mark.parametrize("name", ["car-bag", "pendulum-bag"])
def test_a_simulated_run_is_plotted(cli, samples, tmp_path, name):
    cli("plot", samples / "released" / name, "--out", tmp_path / "run.png")
    red, _, blue = np.moveaxis(imread(tmp_path / "run.png")[..., :3], 2, 0)
    assert (np.abs(red - blue) > 0.3).sum() > 500  # only the run's own lines have colour


@pytest.mark.parametrize("name", ["second/car-bag", "car-wall-bag", "pendulum-bag"])
def test_a_plot_has_no_constant_signal(samples, name):
    figures = figures_of(read_recording(samples / "released" / name))
    assert len(figures) > 2 and not any("battery" in each.title for each in figures)
    assert all(max(np.nanstd(line.y) for line in each.lines) > 1e-3 for each in figures)


def test_a_joints_position_target_and_command_share_a_chart(samples):
    arm = find_rig(samples / "released/second/arm")
    bag = read_recording(samples / "released/second/arm-bag", arm)
    shoulder, elbow, speeds = figures_of(bag)
    lines = {line.label: line.y for line in elbow.lines}
    assert (shoulder.title, elbow.y_label, speeds.y_label) == ("shoulder", "rad", "rad/s")
    for role, topic in {"position": "raw", "target": "raw", "command": "command"}.items():
        assert lines[role] == pytest.approx(bag[getattr(arm.topics, topic)][f"elbow.{role}"])

    torques = {name: replace(each, unit="N·m") for name, each in arm.commands.items()}
    axes = Canvas().subplots()
    figures_of(replace(bag, rig=replace(arm, commands=torques)))[0].draw(axes)
    assert [each.get_ylabel() for each in axes.figure.axes] == ["rad", "command (N·m)"]


def test_axes_have_no_offset_and_names_stay_text():
    name, axes = r"_$\nothing$", Canvas().subplots()
    Figure(name, name, name, [Line(name, np.arange(2), np.array([1000.1, 1000.3]))]).draw(axes)
    axes.figure.draw_without_rendering()
    assert axes.yaxis.get_offset_text().get_text() == ""
    assert axes.get_legend().get_texts()[0].get_text() == name


def test_a_page_shows_commands_as_code_and_all_else_as_text(tmp_path):
    said = "<b>run</b> `fit <i>.csv`"
    finding, sheet = Finding("", said, said, said, "fit"), Sheet(said, ["a"], [[said]])
    for findings, count in ([], 4), ([finding], 6):
        write_page(tmp_path / "a.html", "title", f"{said}.", False, [f"{said}!", sheet, *findings])
        page = (tmp_path / "a.html").read_text()
        assert page.count("&lt;b&gt;run&lt;/b&gt; <code>fit &lt;i&gt;.csv</code>") == count
        assert "`" not in page and "<b>" not in page


def test_a_run_is_exported_for_blender(cli, tmp_path):
    cli("render", "car", "--blender", "--out", tmp_path / "run", *SMALL)
    run = json.loads((tmp_path / "run/run.json").read_text())
    assert {geom["shape"] for geom in run["geoms"]} == {"plane", "box", "cylinder"}
    assert run["frames"][-1]["bodies"][1][0] - run["frames"][0]["bodies"][1][0] > 0.1


@pytest.mark.study
@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not installed")
def test_blender_renders_an_export(cli, tmp_path):
    cli("render", "car", "--blender", "--out", tmp_path / "run", *SMALL)
    command = [
        shutil.which("blender"),
        "--background",
        "--python",
        tmp_path / "run/blender_scene.py",
    ]
    plain = {"PATH": os.defpath}  # so that it finds its own Python
    mistyped = subprocess.run([*command, "--", "--smaples", "1"], capture_output=True, env=plain)
    assert b"--smaples" in mistyped.stderr and not (tmp_path / "run/run.blend").exists()
    subprocess.run(command, check=True, env=plain)
    assert (tmp_path / "run/frames/0001.png").is_file()


@pytest.mark.study
def test_watch_films_the_newest_checkpoint_while_training_goes_on(tmp_path):
    out, film = tmp_path / "run", tmp_path / "live.mp4"
    sets = "--set", "worlds=32", "--set", "threads=1", "--steps", 30_000
    with background("train", "car", "--out", out, *sets) as training:
        wait_until(lambda: list(out.glob("checkpoints/*.onnx")), 120, training.log)
        os.kill(training.process.pid, signal.SIGSTOP)  # or, at its low priority, watch may starve
        with background("watch", out, "--out", film, "--seconds", 0.5, "--once") as watch:
            shown = watch.result()
        os.kill(training.process.pid, signal.SIGCONT)
        assert training.result()["outcome"] == "completed"
    assert shown == {"episodes": 1}, watch.log()
    assert next(read_frames(film, 9999))[1].shape == (360, 960, 3)
