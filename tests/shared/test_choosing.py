"""Settings that follow from the params, mirrored networks and tutors."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch

import sim2real.envs  # noqa: F401
from sim2real import Mirror, Scenario, Timing, UserError, find_rig
from sim2real.control.loading import load_policy
from sim2real.learn.run import plan_run
from sim2real.learn.training import train
from sim2real.sim.loop import Simulation
from support.learners import trained_learner

SMALL = ["worlds=16", "rollout=8", "batch=64", "threads=1"]
FAST_CAR = ["no_load_speed=40:44", "delay=0.32:0.4", "stiction=36:44", "speed_difference=0.2:0.3"]


def settings_for(rig, *overrides):
    return rig.settings(plan_run(rig, overrides=overrides).params)


def test_a_fast_car_on_a_slow_link_is_slowed_trimmed_and_kicked(car):
    usual, fast = settings_for(car), settings_for(car, *FAST_CAR)
    assert fast.full_drive < 0.5 * usual.full_drive and fast.side_trim == 0.25
    assert fast.dead_zone < 36 and 44 < fast.kick <= fast.pwm_cap and usual.kick == 0


def test_a_longer_pendulum_gets_a_lower_rate_and_looks_further_ahead(pendulum):
    usual, long = (plan_run(pendulum, overrides=each) for each in ([], ["com=0.12"]))
    rates = [pendulum.settings(run.params).rate for run in (usual, long)]
    assert rates == [50, 35]
    assert 1 / (1 - long.recipe.gamma) / rates[1] > 2 / (1 - usual.recipe.gamma) / rates[0]


def test_any_rig_gets_frames_for_its_delay(slider):
    late = replace(slider, timing=replace(slider.timing, delay=4 / slider.rate))
    assert settings_for(late).frames == 5 > settings_for(slider).frames


@pytest.mark.parametrize(
    ("link", "command", "sensor", "milliseconds"),
    [
        ({}, {"delay": 0.09}, {}, 90),
        ({}, {}, {"lag": 0.09}, 90),
        ({}, {}, {"over": 0.18}, 90),
        ({"staleness": 0.03, "delay": 0.04, "busy": 0.02}, {"delay": 0.05}, {"lag": 0.07}, 210),
    ],
)
def test_every_delay_counts_towards_the_frames(slider, link, command, sensor, milliseconds):
    sensors = {name: replace(each, **sensor) for name, each in slider.sensors.items()}
    commands = {name: replace(each, **command) for name, each in slider.commands.items()}
    rig = replace(slider, rate=50, timing=Timing(**link), sensors=sensors, commands=commands)
    frames = plan_run(rig).choices["frames"]
    assert frames["value"] == {90: 6, 210: 12}[milliseconds]
    assert frames["reason"].endswith(f"covers delays of up to {milliseconds} ms")


def test_the_slowest_joints_delay_counts(samples):
    arm = find_rig(samples / "released/second/arm")
    run = plan_run(arm, overrides=["shoulder.delay=0.012", "elbow.delay=0.02:0.026"])
    reason = "0.06 s of history, which covers delays of up to 26 ms"
    assert run.choices["frames"] == {"value": 3, "reason": reason}
    assert "too little" in plan_run(arm, overrides=["elbow.delay=0.39"]).choices["frames"]["reason"]


@pytest.mark.parametrize("stated", [{"pwm_cap": 60}, {"dead_zone": 50}, {"frames": 12, "kick": 0}])
def test_a_stated_setting_is_kept_from_a_file_or_a_flag(car, stated):
    flags = [f"{name}={value}" for name, value in stated.items()]
    in_a_file = car.params(overrides=FAST_CAR).model_copy(update={"settings": stated})
    for run in plan_run(car, in_a_file), plan_run(car, overrides=[*FAST_CAR, *flags]):
        assert car.settings(run.params).model_dump(include=set(stated)) == stated
        assert not stated.keys() & run.choices.keys()


@pytest.mark.long
def test_train_prints_each_choice_with_its_reason(cli, tmp_path):
    sets = [word for each in [*SMALL, "choose_from=1"] for word in ("--set", each)]
    choices = cli("train", "pendulum", "--out", tmp_path, "--steps", 128, *sets)["choices"]
    assert choices["rate"]["value"] == 50 and "steps" not in choices
    assert f"rate = 50: {choices['rate']['reason']}" in cli.errors


@pytest.mark.parametrize(("name", "size", "actions"), [("Car", 73, 2), ("Pendulum", 28, 1)])
def test_the_gymnasium_envs_keep_the_first_releases_spaces(name, size, actions):
    env = gymnasium.make(f"sim2real/{name}-v0")
    assert (env.observation_space.shape, env.action_space.shape) == ((size,), (actions,))


def test_a_mirrored_network_stays_mirrored_as_it_learns(pendulum):
    run = plan_run(pendulum, overrides=SMALL)
    learner = trained_learner(run, 512)
    policy, names = learner.policy, learner.inputs.names
    signs = torch.tensor([float(pendulum.mirror.image(name)[1]) for name in names])
    inputs = torch.randn(20, len(signs))
    with torch.no_grad():
        for name, values in policy.named_parameters():
            values *= not name.endswith("bias")  # those are free
        actions, images = (
            policy.get_distribution(each).mode() for each in (inputs, inputs * signs)
        )
        assert actions.std() > 0
        torch.testing.assert_close(images, -actions)
        torch.testing.assert_close(*map(policy.predict_values, (inputs, inputs * signs)))


def test_a_mirror_swaps_both_ways():
    mirror = Mirror(same=("speed",), negated=("yaw",), swapped={"left": "right"})
    images = [mirror.image(name) for name in ("left", "right", "yaw", "speed", "other")]
    assert images == [("right", 1), ("left", 1), ("yaw", -1), ("speed", 1), None]


@pytest.mark.parametrize(("name", "course"), [("car", "square"), ("pendulum", None)])
def test_each_tutor_does_the_task(name, course):
    rig = find_rig(name)
    params = plan_run(rig).params
    scenario = Scenario(course=course, threads=1, seconds=None if course else 8)
    simulation = Simulation(rig, params, rig.settings(params), 32, scenario)
    simulation.reset()
    while simulation.world.running.any():
        advice = rig.tutor(simulation.world, simulation.controller.belief)
        simulation.step(np.column_stack([advice[each] for each in rig.action_names]))
    assert simulation.plant.scores()[rig.main_score].mean() > 0.65


@pytest.mark.long
def test_a_tutor_pulls_the_actor_towards_its_actions(slider, tmp_path):
    def mean_action(wanted):
        rig = replace(slider, tutor=lambda world, _: {"speed": np.full(world.count, wanted)})
        changes = [*SMALL, "steps=2048", "tutoring=100", "tutor_until=1", "choose_from=1"]
        result = train(plan_run(rig, overrides=changes), tmp_path / str(wanted), judged=False)
        policy = load_policy(rig, result["policy"], rig.params())
        simulation = Simulation(rig, rig.params(), policy.settings, 16, Scenario())
        return policy.act(simulation.reset()).mean()

    assert [mean_action(-0.4), mean_action(0.4)] == pytest.approx([-0.4, 0.4], abs=0.15)


def test_a_tutor_that_lacks_an_action_is_named(slider):
    rig = replace(slider, tutor=lambda world, belief: {})
    with pytest.raises(UserError, match="tutor gives no speed"):
        trained_learner(plan_run(rig, overrides=[*SMALL, "tutoring=1"]), 1)


def test_the_pendulums_tutor_is_left_out_where_an_action_means_something_else(pendulum):
    assert plan_run(pendulum).recipe.tutoring > 0
    assert plan_run(pendulum, overrides=["mode=velocity"]).recipe.tutoring == 0
