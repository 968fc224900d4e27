import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sim2real.envs  # noqa: F401
from sim2real.control.adapter import PolicyAdapter
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.rig.registry import SHIPPED, find_rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation


@pytest.mark.parametrize("rig", SHIPPED)
def test_the_registered_env_passes_gymnasiums_check(rig):
    env = gymnasium.make(f"sim2real/{rig.title()}-v0")
    check_env(env.unwrapped)
    assert env.reset(seed=1)[0].tolist() != env.reset(seed=2)[0].tolist()


def test_frames_stack_oldest_first_and_a_reset_pads_with_the_first(pendulum):
    params = pendulum.params(None, ["frames=4"])
    adapter = PolicyAdapter(pendulum, params, pendulum.settings(params))

    def arms(value):
        readings = dict.fromkeys(pendulum.sensors, 0) | {"arm": value}
        return adapter.observe(batch_of_one(readings))[0, :24:6].tolist()

    stacks = [arms(frame) for frame in range(1, 11)]
    assert stacks[:3] == [[1, 1, 1, 1], [1, 1, 1, 2], [1, 1, 2, 3]]
    assert stacks[-1] == [7, 8, 9, 10]
    adapter.reset()
    assert arms(5) == [5, 5, 5, 5]


def test_a_raw_output_is_clipped_in_the_command_and_in_the_next_observation(car):
    params = car.params()
    env = Simulation(car, params, settings := car.settings(params), 1, Scenario())
    env.reset()
    observation, _ = env.step(np.array([[3.0, -3.0]]))
    assert sample_at(env.requested) == {"left": settings.pwm_cap, "right": -settings.pwm_cap}
    newest = dict(zip(env.controller.layout.names, observation[0], strict=True))
    assert (newest["action_left"], newest["action_right"]) == (1, -1)


@pytest.mark.parametrize(
    ("age", "action", "pwm"),
    [
        (0.1, [1, 0.6], [100, 60]),
        (np.nan, [1, 0.6], [100, 60]),
        (0.4, [1, 0.6], [70, 30]),
        (0.4, [1, -0.6], [100, -60]),
        (0.4, [-1, -1], [-100, -100]),
    ],
)
def test_a_slow_link_limits_forward_drive_and_not_steering_or_reverse(car, age, action, pwm):
    params = car.params(None, ["full_speed_age=0.2", "pwm_cap=100", "dead_zone=0"])
    env = Simulation(car, params, car.settings(params), 1, Scenario())
    env.reset()
    env.controller.observe(env.readings | batch_of_one({"command_age": age}))
    assert list(sample_at(env.controller.command(np.array([action]))).values()) == pwm


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_command_that_is_no_number_stops_the_rig_for_good(name, value):
    rig = find_rig(name)
    env = Simulation(rig, params := rig.params(), rig.settings(params), 2, Scenario())
    env.reset()
    action = np.full((2, len(rig.action_names)), 0.5)
    action[0, 0] = value
    env.step(action)
    env.step(np.full_like(action, 0.5))
    assert np.any(list(env.command.values()), axis=0).tolist() == [False, True]
    assert env.safety.reason(0).word == "invalid"


@pytest.mark.parametrize(
    ("name", "mode"),
    [("car", None), ("pendulum", "accel"), ("pendulum", "velocity"), ("pendulum", "position")],
)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_in_gymnasium_it_ends_the_episode_and_spoils_no_other(name, mode, value):
    params = find_rig(name).params(None, [f"mode={mode}"] if mode else [])
    env = gymnasium.make(f"sim2real/{name.title()}-v0", params=params)
    env.reset(seed=0)
    observation, reward, terminated, _, info = env.step(np.full(env.action_space.shape, value))
    assert terminated and info["stop"] == "invalid"
    assert np.isfinite([*observation, reward]).all()
    env.reset()
    assert env.step(np.full(env.action_space.shape, 0.5))[-1]["stop"] is None


@pytest.mark.parametrize("name", SHIPPED)
def test_runs_repeat_exactly_for_a_seed_and_without_randomisation(name):
    def run(**scenario):
        rig = find_rig(name)
        env = Simulation(rig, params := rig.params(), rig.settings(params), 3, Scenario(**scenario))
        env.reset()
        for _ in range(20):
            env.step(np.full((3, len(rig.action_names)), 0.1))
        return np.array(list(env.plant.truth().values())).tolist()

    assert run(seed=1) == run(seed=1) != run(seed=2)
    fixed = {"randomise": False, "course": find_rig(name).courses.default}
    assert run(seed=1, **fixed) == run(seed=2, **fixed)
