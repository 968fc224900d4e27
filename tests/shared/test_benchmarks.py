"""The plain envs that speed is measured against do the same job as ours."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sim2real.benchmarks import commands, parts
from sim2real.benchmarks.plain import ENVS


@pytest.mark.parametrize("name", ENVS)
def test_a_plain_env_passes_gymnasiums_check(name):
    check_env(ENVS[name](), skip_render_check=True)


def test_the_plain_car_drives_at_the_real_ones_speed_and_turns():
    env = ENVS["car"]()
    assert env.reset(seed=0)[0][:3] == pytest.approx([0, 1, 0], abs=0.1)
    assert sum(env.step(np.ones(2))[1] for _ in range(25)) > 2
    assert env.data.time == pytest.approx(1) and 0.25 < env.data.qvel[0] < 0.33
    for _ in range(25):
        env.step(np.array([-1, 1]))
    assert env.data.qvel[5] > 0.5


def test_the_plain_pendulum_can_be_swung_up():
    env, highest = ENVS["pendulum"](), -1
    observation, _ = env.reset(seed=0)
    for _ in range(150):
        arm, _, cos, arm_speed, speed, _ = observation[-6:]
        push = np.clip(-0.5 * np.sign(speed * cos) - 0.1 * arm - 0.03 * arm_speed, -1, 1)
        observation = env.step(np.array([push]))[0]
        highest = max(highest, -cos)
    assert highest > 0.95


@pytest.mark.study
def test_bench_times_what_makes_sense_for_a_rig_in_a_folder(cli, slider, monkeypatch):
    monkeypatch.setattr(parts, "WORLDS", (64,))
    results = cli("bench", "--rig", slider.address)
    assert list(results) == ["training", "simulator", "physics"]
    assert results["training"]["ours"] > 0 and results["training"]["plain"] is None
    assert "valid: training, simulator" in cli.refusal("bench", "graph", "--rig", slider.address)


@pytest.mark.study
def test_the_trackers_clip_is_measured_though_its_one_straight_tape_hides_the_slant(cli):
    figures = cli("bench", "tracker")["tracker"]
    assert 0 < figures["ours"] < figures["plain"]


@pytest.mark.long
@pytest.mark.realtime
def test_bench_times_the_one_process_runner_on_the_emulated_board(cli, monkeypatch):
    monkeypatch.setattr(parts, "GRAPH_SECONDS", 2)
    figures = cli("bench", "runner")["runner"]
    assert 0 < figures["median"] <= figures["p99"] and figures["rate_hz"] > 0


@pytest.mark.long
def test_a_command_is_timed_in_the_other_checkout_with_all_of_its_processes(cli, tmp_path):
    assert "not a checkout" in cli.refusal("bench", "eval", "--against", tmp_path)
    (package := tmp_path / "src" / "sim2real").mkdir(parents=True)
    (package / "__init__.py").touch()
    child = "import time; held = b'x' * (100 << 20); time.sleep(1.5)"
    (package / "__main__.py").write_text(
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])\n"
        "print('{\"good\": false}')"
    )
    figures = commands.time_command(tmp_path, "eval", "car")
    assert figures["good"] is False and figures["seconds"] > 1.5
    assert 100 < figures["megabytes"] < 200 and figures["serial"] > 0.8
