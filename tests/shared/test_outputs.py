"""No command destroys its input or another's output, or leaves anything behind."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sim2real import CONFIG
from sim2real.core.outputs import one_command, reserve
from sim2real.rigs.car.control import baseline
from support.processes import background, wait_until

TABLE = CONFIG / "car" / "measurements.csv"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


@pytest.fixture(autouse=True)
def desk(samples, tmp_path, monkeypatch):
    """A folder with an input of each kind."""
    shutil.copytree(samples / "released" / "second", tmp_path / "desk")
    monkeypatch.chdir(tmp_path / "desk")
    shutil.copy(samples / "reported" / "robots" / "clean.csv", "log.csv")
    shutil.copy(samples / "reported" / "tape_control.mp4", "clip.mp4")
    shutil.copy(samples / "reported" / "one_file_control.onnx", "net.onnx")
    Path("cases.yaml").write_text("- {bag: car-bag, policy: car.onnx}")
    Path("course.yaml").write_text("points: [[0, 0], [0.1, 0]]")
    Path("mine.py").write_text("class Controller: ...")
    Path("link.csv").symlink_to("log.csv")
    Path("twin.csv").hardlink_to("log.csv")
    Path("here").symlink_to(".")


def contents():
    paths = Path().rglob("*")
    return {p: p.is_file() and p.read_bytes() for p in paths if "__pycache__" not in p.parts}


@pytest.mark.parametrize(
    "command",
    [
        "compare log.csv --rig arm --report log.csv",
        "compare log.csv --rig arm --report arm/../here/log.csv",
        "compare link.csv --rig arm --report log.csv",
        "compare log.csv --rig arm --report link.csv",
        "compare log.csv --rig arm --report twin.csv",
        "compare log.csv --rig arm --report arm/rig.py",
        "compare car-bag --report car-bag/car-bag.mcap",
        "compare car-bag --report car-bag/metadata.yaml",
        "compare car-bag --policy car.onnx --report car.onnx",
        "fit arm log.csv --out log.csv",
        "fit arm log.csv --out arm/params.yaml",
        "fit arm log.csv --params arm.yaml --out arm.yaml",
        "validate cases.yaml --report cases.yaml",
        "validate cases.yaml --report car.onnx",
        "tune car --params car.yaml --out car.yaml",
        "eval car --course course.yaml --report course.yaml",
        "eval car --policy mine.py --report mine.py",
        "export arm --out arm/model.xml",
        "adopt pendulum net.onnx --rate 50 --frames 1 --out net.onnx",
        "track clip.mp4 --out clip.mp4",
        "track clip.mp4 --out a.csv --overlay clip.mp4",
    ],
)
def test_an_input_is_never_replaced(cli, command):
    before = contents()
    assert "would destroy this command's input" in cli.refusal(*command.split(), "--force")
    assert contents() == before


def test_a_file_of_a_dataset_is_an_input_too(cli, samples):
    shutil.copytree(samples / "reported" / "robots" / "state_and_actions", "logs")
    Path("logs/notes.txt").write_text("mine")
    words = "compare", "logs", "--rig", "arm", "--report", "logs/notes.txt", "--force"
    assert "would destroy this command's input" in cli.refusal(*words)


def test_an_earlier_output_in_the_rigs_folder_can_be_replaced(cli):
    Path("cartpole/plain.xml").write_text("old")
    cli("export", "cartpole", "--out", "cartpole/plain.xml", "--force")
    assert "<mujoco" in Path("cartpole/plain.xml").read_text("utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "fit arm log.csv --out X --report X",
        "fit arm log.csv --out new/X --report here/new/X --force",
        "fit arm log.csv --out X --report X/page.html",
        "track clip.mp4 --out X.mp4 --overlay X.mp4",
        "track clip.mp4 --out X --bag car-bag --out-bag X",
        "firmware car --policy shipped --out X --source X",
    ],
)
def test_two_outputs_cannot_share_a_path(cli, command):
    before = contents()
    assert "give each its own name" in cli.refusal(*command.split())
    assert contents() == before


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_an_output_that_another_command_will_write_is_refused(cli, flags):
    with one_command():
        reserve(Path("here/fit.yaml"))
        message = cli.refusal("fit", "car", TABLE, "--out", "fit.yaml", *flags)
    assert "fit.yaml is being written by another command" in message


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_result(cli, car, monkeypatch):
    def tune(*_):
        Path("pd.yaml").write_text("mine")
        return {"kp": 7}

    monkeypatch.setattr(baseline, "tune", tune)
    assert "this is in pd.yaml.new1" in cli.refusal("tune", "car", "--out", "pd.yaml")
    assert Path("pd.yaml").read_text() == "mine"
    assert car.params(Path("pd.yaml.new1")).baseline == {"kp": 7}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_leaves_nothing(cli, monkeypatch, request, number):
    inherited = signal.signal(number, signal.SIG_DFL)  # under nohup, a hang-up is ignored
    request.addfinalizer(lambda: signal.signal(number, inherited))
    before = contents()
    monkeypatch.setattr(Path, "replace", lambda *_: signal.raise_signal(number))
    cli("new", "robots/mine", "--model", "arm/model.xml", status=128 + number)
    assert contents() == before


@pytest.mark.long
def test_a_fit_holds_its_output_until_it_is_killed(cli):
    before = contents()
    with background("fit", "arm", "log.csv", "--out", "new/fit.yaml") as first:
        wait_until(lambda: list(Path().glob("new/.*")), 90)
        assert "another command" in cli.refusal("fit", "arm", "log.csv", "--out", "new/fit.yaml")
        first.process.terminate()
        assert first.result() is None and first.process.returncode == 128 + signal.SIGTERM
    assert contents() == before


@pytest.mark.parametrize(
    ("pointer", "command"),
    [
        ("car.yaml", "eval car --params car.yaml"),
        ("car.onnx", "eval car --policy car.onnx"),
        ("mine.py", "eval car --policy mine.py"),
        ("car.student.json", "firmware car --policy car.student.json"),
        ("car-bag/car-bag.mcap", "compare car-bag"),
        ("car-bag/car-bag.mcap", "run car_replay bag:=car-bag --no-ros"),
        ("log.csv", "fit arm log.csv --out fit.yaml"),
        ("log.csv", "fit car log.csv --out fit.yaml"),
        ("clip.mp4", "track clip.mp4 --out a.csv"),
        ("arm/model.xml", "new other --model arm/model.xml"),
        ("arm/model.xml", "eval arm --policy direct"),
    ],
)
def test_a_git_lfs_pointer_is_named(cli, pointer, command):
    Path(pointer).write_text(POINTER)
    message = cli.refusal(*command.split())
    assert f"{pointer} is a Git LFS pointer" in message and "git lfs pull" in message


def under_code_page_1252(*words):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run([sys.executable, "-m", *words], env=environment, capture_output=True)


def test_output_that_the_code_page_lacks_is_escaped():
    Path("car-bag").rename("车")
    done = under_code_page_1252("sim2real", "compare", "车")
    assert done.returncode == 0, done.stderr
    assert r"\u8f66" in done.stdout.decode("cp1252") and b"heading" in done.stdout


def test_a_node_answers_its_launcher_in_utf_8():
    done = under_code_page_1252("sim2real.deploy.ros.node", "--nodes", "car_sim", "params:=车")
    assert "车 does not exist" in done.stdout.decode("utf-8")
