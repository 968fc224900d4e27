from itertools import product
from pathlib import Path

import numpy as np
import pytest

from sim2real import Baseline, Scenario, run_episodes
from sim2real.control.loading import load_policy
from sim2real.sim.loop import Simulation


@pytest.mark.long
def test_it_keeps_its_scores(cli):
    courses = cli("eval", "car")["courses"]
    assert not any(scores["crashed"] for scores in courses.values())
    l_track, zigzag = courses.pop("l_track"), courses.pop("zigzag")
    assert l_track["completed"] >= 0.99 and l_track["speed"] >= 0.18
    assert zigzag["completed"] >= 0.93
    assert min(scores["completed"] for scores in courses.values()) >= 0.95
    assert np.mean([scores["lost"] for scores in courses.values()]) <= 0.01


@pytest.mark.study
@pytest.mark.parametrize(
    ("gyro_lasts", "on_zigzag", "elsewhere"),
    [("86400", 0.97, 0.99), ("0", 0.896, 0.985), ("0.5:10", 0.896, 0.985)],
)
def test_it_takes_hairpins_with_a_gyro_and_copes_without(cli, gyro_lasts, on_zigzag, elsewhere):
    words = "--episodes", 1000, "--set", f"gyro_lasts={gyro_lasts}"
    courses = cli("eval", "car", *words)["courses"]
    assert not any(scores["crashed"] for scores in courses.values())
    assert courses.pop("zigzag")["completed"] >= on_zigzag
    if gyro_lasts == "86400":  # it is so near the bound that 1,000 episodes cannot tell
        courses |= cli("eval", "car", "--course", "square", "--episodes", 4000)["courses"]
    assert min(scores["completed"] for scores in courses.values()) >= elsewhere
    if gyro_lasts == "86400":
        assert courses["l_track"]["speed"] >= 0.21


@pytest.mark.parametrize(("yaw_response", "delay"), list(product([0.7, 1, 2], [0.05, 0.15, 0.25])))
@pytest.mark.study
def test_it_weaves_less_than_pd_at_the_same_speed(car, yaw_response, delay):
    params = car.params()
    params = params.fixing(spin_ratio=yaw_response * params["spin_ratio"], delay=delay)

    def on_a_straight(policy):
        scores = run_episodes(car, policy, params, 40, Scenario(course="straight", threads=1))
        return scores["speed"].mean(), scores["weave"].mean()

    speed, weave = on_a_straight(load_policy(car, None, params))
    # The gentlest drive that keeps up. On an agile car none does, and the fastest stands in.
    tried = []
    for forward in np.linspace(0.5, 1, 11):
        gains = {**params.baseline, "forward": forward}
        pd = Baseline(car, "pd", params.model_copy(update={"baseline": gains}))
        tried.append(on_a_straight(pd))
        if tried[-1][0] > 0.98 * speed:
            break
    pd_speed, pd_weave = max(tried)
    print(f"{weave:.4f} rad at {speed:.3f} m/s; PD {pd_weave:.4f} at {pd_speed:.3f}")
    assert pd_speed < 1.03 * speed
    assert weave < pd_weave


def test_its_memory_survives_a_wait_far_longer_than_any_in_training(car):
    params = car.params()
    policy = load_policy(car, None, params)
    env = Simulation(car, params, policy.settings, 40, Scenario(course="l_track", threads=1))
    observation = env.reset()
    for _ in range(25 * 120):  # held, as behind an obstacle: it asks, and nothing moves
        env.controller.command(policy.act(observation))
        observation = env.controller.observe(env.readings)
    while env.world.running.any():
        observation, _ = env.step(policy.act(observation))
    assert env.plant.scores()["completed"].mean() >= 0.9


@pytest.mark.long
def test_the_pid_example_drives_the_l_track(cli):
    example = Path(__file__).parents[2] / "examples" / "controllers" / "pid.py"
    scores = cli("eval", "car", "--policy", example, "--course", "l_track")["courses"]["l_track"]
    assert scores["completed"] >= 0.8
