"""A controller that the user wrote in Python, taken wherever a policy is."""

from pathlib import Path

import numpy as np
import pytest

from sim2real import read_recording
from sim2real.control import controller_file as controller_file

FLAT_OUT = """
class Controller:
    def __init__(self):
        self.ticks = 0

    def act(self, readings):
        self.ticks += 1
        print("chatter, which must not spoil the JSON")
        assert all(type(readings[name]) is float for name in ("time", "range", "battery"))
        return {"left": 1000, "right": self.ticks}
"""


@pytest.fixture
def write(tmp_path):
    def write(text):
        (path := tmp_path / "mine.py").write_text(text)
        return path

    return write


def returning(expression):
    return (
        f"import time\nclass Controller:\n    def act(self, readings):\n        return {expression}"
    )


def test_its_commands_pass_the_caps_and_it_starts_afresh(cli, car, write, tmp_path):
    words = f"policy:={write(FLAT_OUT)}", "duration:=0.2", "pace:=0", f"record:={tmp_path}/bag"
    cli("run", "car_sim", *words, "--no-ros")
    applied = read_recording(tmp_path / "bag")[car.topics.command]
    assert applied["right"].tolist() == [1, 2, 3, 4, 5]
    assert np.all(applied["left"] == car.settings(car.params()).pwm_cap)


def test_the_swing_up_example_is_the_shipped_lqr(cli):
    example = Path(__file__).parents[2] / "examples" / "controllers" / "swing_up.py"
    words = "run", "pendulum_sim", "duration:=2", "pace:=0", "--no-ros"
    scores = cli(*words, f"policy:={example}")["scores"]
    assert scores == cli(*words, "policy:=lqr")["scores"] and scores["balanced"] > 0


def test_each_episode_has_its_own_instance_which_may_ask_for_the_params(cli, write):
    path = write(
        "class Controller:\n"
        "    def __init__(self, params, rate):\n"
        "        assert params['mass'] > 0 and rate == 50\n"
        "        self.last = -1\n"
        "    def act(self, readings):\n"
        "        assert readings['time'] > self.last\n"
        "        self.last = readings['time']\n"
        "        return {'acceleration': 0}\n"
    )
    assert cli("eval", "pendulum", "--policy", path, "--episodes", 3)["balanced"] == 0


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (returning("1 / 0"), ['mine.py", line 4, in act', "ZeroDivisionError"]),
        (returning("exit(3)"), ["line 4", "SystemExit"]),
        (returning("time.sleep(60)"), ["hangs", "time.sleep(60)"]),
        (returning("{'left': 1, 'rihgt': 2}"), ["'rihgt'", "did you mean right"]),
        (returning("{'left': 1}"), ["'right' is missing"]),
        (returning("(1, 2)"), ["dict with left, right"]),
        (returning("{'left': 1, 'right': 'fast'}"), ["'right' is 'fast'"]),
        (returning("{'left': float('nan'), 'right': 1}"), ["'left' is nan"]),
        (returning("{'left': 1, 'right': 10**400}"), ["not a finite number"]),
        ("class Controller(:", ["SyntaxError", "line 1"]),
        ("class Other: ...", ["needs a class Controller"]),
    ],
)
def test_its_fault_is_shown_in_its_own_terms(cli, write, monkeypatch, text, shown):
    if "sleep" in text:
        monkeypatch.setattr(controller_file, "TIMEOUT", 0.5)
    error = cli.refusal("eval", "car", "--policy", write(text), "--episodes", 1)
    assert all(part in error for part in shown) and "controller_file.py" not in error


def test_a_tutor_is_scored_like_any_policy_but_cannot_drive_a_graph(cli):
    words = "eval", "car", "--policy", "tutor", "--course", "oval", "--episodes", 2
    assert cli(*words)["courses"]["oval"]["completed"] == 1
    words = "run", "car_sim", "policy:=tutor", "duration:=0.2", "pace:=0", "--no-ros"
    assert "simulator's truth" in cli.refusal(*words)
