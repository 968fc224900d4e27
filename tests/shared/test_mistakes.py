"""A mistake, or a machine at its limit, gets one message that names the cause."""

import resource
from contextlib import contextmanager
from unittest.mock import patch

import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("learning_rate=1e6", "learning_rate must be less than or equal to 1, not '1e6'"),
        ("layers=-4", "layers.0 must be greater than or equal to 1, not '-4'"),
        ("layers=0", "layers.0 must be greater"),
        ("layers=64,x", "layers.1 must be a whole number, not 'x'"),
        ("layers=1000000", "4096"),
        ("rollout=1000000", "worlds × rollout must be at most"),
        ("gamma=nan", "gamma must be a finite number"),
        ("asymmetric=maybe", "asymmetric must be true or false"),
        ("frames=0", "frames must be greater"),
        ("delay=0.3:0.1", "low end first"),
        ("delay=nan", "delay needs a number"),
        ("delay=200", "physically impossible"),
        ("delay", "expected name=value"),
        ("lerning_rate=0.1", "did you mean learning_rate?"),
    ],
)
def test_a_bad_change_is_refused_before_training(cli, tmp_path, change, cause):
    assert cause in cli.refusal("train", "car", "--out", "run", "--set", change)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [("--algo ppo2", "valid: ppo, lstm, sac"), ("--resume", "run.yaml does not exist")],
)
def test_a_bad_choice_is_refused_before_training(cli, tmp_path, words, cause):
    assert cause in cli.refusal("train", "car", "--out", "run", *words.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    ["train car --out run", "eval car", "predict car --pwm 50 50", "sweep penalty --out sweep"],
)
def test_a_misspelt_name_gets_the_valid_ones(cli, command):
    message = cli.refusal(*command.split(), "--set", "dealy=0.2")
    assert "'dealy' (did you mean delay?)" in message and "pwm_cap" in message


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("eval car --course", "point: [[0, 0], [1, 0]]", "did you mean points?"),
        ("eval car --course", "points: [[0, 0], [80, 0], [80, 60]]", "if these are cm"),
        ("eval car --course", "points: [[0, 0], [150, 0], [150, -120]]", "if these are cm"),
        ("eval car --course", f"points: {[[n, 0] for n in range(2000)]}", "limit of 1,000"),
        ("eval car --course", f"points: {[[n % 9, 0] for n in range(100_000)]}", "limit of"),
        ("eval car --course", "", "pairs of `name: value`"),
        ("validate", "- {policy: pd}", "bag is missing"),
        ("validate", "bag: a", "must be a list"),
        ("sweep --out sweep", "{rig: car, seed: [1]}", "did you mean seeds?"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused(cli, tmp_path, command, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    message = cli.refusal(*command.split(), "mine.yaml")
    assert cause in message and "mine.yaml" in message


def test_a_diverged_simulation_gives_no_score_and_leaves_no_log(cli, tmp_path):
    message = cli.refusal("eval", "pendulum", "--set", "arm_length=40", "--episodes", 2)
    assert "diverged" in message and "arm_length of 40 m is not plausible" in message
    assert not list(tmp_path.iterdir())


@contextmanager
def disk_with_room_for(size):
    """Writing past it fails as on a full disk, with an error that names no file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        # Python would cache half of whatever it imports meanwhile, and fail on it ever after.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_named_and_the_old_file_is_kept(cli, tmp_path):
    words = "eval", "car", "--course", "wall", "--episodes", 2
    cli(*words, "--report", "page.html")
    old = (tmp_path / "page.html").read_bytes()
    with disk_with_room_for(4000):
        message = cli.refusal(*words, "--seed", 1, "--report", "page.html", "--force")
    assert "cannot write page.html" in message
    assert (tmp_path / "page.html").read_bytes() == old and not list(tmp_path.glob(".*"))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("room", [3000, pytest.param(30_000, marks=pytest.mark.long)])
def test_a_disk_that_fills_during_training_is_named(cli, slider, room):
    sets = "--set", "worlds=4", "--set", "rollout=8", "--set", "layers=2", "--set", "epochs=1"
    with disk_with_room_for(room):
        message = cli.refusal("train", slider.address, "--out", "run", "--steps", 8000, *sets)
    assert "cannot write run" in message


def test_a_disk_that_fills_while_recording_is_named(cli):
    run = "run", "car_sim", "policy:=pd", "pace:=0", "--no-ros"
    cli(*run, "duration:=0.1")  # which fills the compiler's cache
    with disk_with_room_for(5000):
        assert "cannot write lap" in cli.refusal(*run, "duration:=3", "record:=lap")


def test_a_disk_that_fills_during_an_import_is_named(cli, samples, tmp_path):
    arm, log = samples / "released/second/arm", samples / "reported/robots/clean.csv"
    with disk_with_room_for(5000):
        assert "cannot write bags/log:" in cli.refusal("import", arm, log, "--out", "bags/log")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("levels", [33, 2000, 100_000])
@pytest.mark.parametrize(
    ("command", "name", "opening", "closing"),
    [
        ("eval car --params", "p.yaml", "[", "]"),
        ("eval car --params", "p.yaml", "- ", ""),
        ("validate", "p.yaml", "{a: ", "}"),
        ("firmware car --policy", "p.json", "[", "]"),
        ("firmware car --policy", "p.json", '{"a":', "}"),
    ],
)
def test_deep_nesting_is_refused(cli, tmp_path, levels, command, name, opening, closing):
    (tmp_path / name).write_text(f"{opening * levels}1{closing * levels}")
    assert f"{name} is nested deeper than the limit of 32" in cli.refusal(*command.split(), name)


def test_the_interval_of_a_share_stays_within_0_to_1(cli):
    low, high = cli("eval", "pendulum", "--episodes", 2)["balanced_interval"]
    assert 0 <= low < high == 1
