"""The shipped camera policy, beside the shipped IR policy."""

import pytest

from sim2real.control.loading import load_policy


@pytest.mark.long
def test_it_is_faster_at_the_same_cap_and_completes_as_often(cli, car):
    words = "--policy", "shipped", "--policy", "camera", "--course", "square", "--course", "zigzag"
    by_ir, by_camera = (each["courses"] for each in cli("eval", "car", *words)["policies"])
    for course, scores in by_camera.items():
        assert scores["speed"] > 1.2 * by_ir[course]["speed"]
        assert scores["completed"] >= by_ir[course]["completed"] - 0.02  # of 100 episodes
    caps = {load_policy(car, name, car.params()).settings.pwm_cap for name in ("shipped", "camera")}
    assert len(caps) == 1 and not cli.errors.count("older than")


def test_it_goes_on_by_ir_when_the_camera_stalls_or_is_covered(cli):
    words = "--policy", "camera", "--course", "l_track", "--set", "camera_lasts=0.5:5"
    assert cli("eval", "car", *words, "--episodes", 200)["courses"]["l_track"]["completed"] >= 0.95


@pytest.mark.study
def test_it_takes_hairpins(cli):
    words = "--policy", "camera", "--course", "zigzag", "--episodes", 1000
    assert cli("eval", "car", *words)["courses"]["zigzag"]["completed"] >= 0.97
