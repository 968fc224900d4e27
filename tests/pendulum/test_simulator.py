import numpy as np
import pytest
from scipy.integrate import solve_ivp

from sim2real import Plant, Scenario
from sim2real.control.adapter import PolicyAdapter
from sim2real.core.signals import batch_of_one, gather, sample_at
from sim2real.rigs.pendulum.hardware import HARD_STOP
from sim2real.rigs.pendulum.protocol import STATE_NAMES
from sim2real.rigs.pendulum.stepper import Stepper
from sim2real.sim.loop import Simulation
from support.pendulums import accelerating, positioning

QUIET = dict.fromkeys(("angle_noise", "speed_noise", "plain_speed_noise", "step_jitter"), 0)


def plant_of(pendulum, params, count, scenario):
    plant = Plant(pendulum, params, pendulum.settings(params), count, scenario)
    plant.reset()
    return plant


def swing(pendulum, params, start, arm, seconds, step=0.004):
    """The pendulum's angles, from `start`, while the arm is led along a function of time."""
    times, angles = np.arange(0, seconds, step), [start]
    plant = plant_of(pendulum, params, 1, Scenario(randomise=False, timestep=step))
    plant.world.position("pendulum")[:] = start
    for reached in arm(times[1:, None]):
        plant.advance({"arm": reached}, step)
        angles.append(plant.world.position("pendulum")[0])
    return times, np.array(angles)


def test_the_model_follows_the_closed_form_dynamics(pendulum):
    m, d, length, inertia, b, coulomb = 0.014, 0.051, 0.065, 4.447e-5, 9.57e-6, 2.93e-5

    def rates(t, state):
        phi, speed = state
        arm_speed, arm_acceleration = 4 * np.sin(8 * t), 32 * np.cos(8 * t)
        torque = -m * 9.81 * d * np.sin(phi) - m * d * length * arm_acceleration * np.cos(phi)
        torque += (m * d * d + 8.06e-6 - 1e-7) * arm_speed**2 * np.sin(phi) * np.cos(phi)
        return speed, (torque - b * speed - coulomb * np.tanh(100 * speed)) / inertia

    times, simulated = swing(
        pendulum, pendulum.params(), 1.0, lambda t: (1 - np.cos(8 * t)) / 2, 1, 0.001
    )
    exact = solve_ivp(rates, (0, 1), [1.0, 0], t_eval=times, rtol=1e-8).y[0]
    assert np.ptp(exact) > 2 and np.abs(simulated - exact).max() < 0.02


def test_the_small_swing_period_is_half_a_second(pendulum):
    times, angles = swing(
        pendulum, pendulum.params().fixing(friction_scale=0), 0.05, np.zeros_like, 10
    )
    crossings = times[1:][np.diff(np.sign(angles)) != 0]
    assert 2 * np.diff(crossings).mean() == pytest.approx(0.5006, abs=0.001)


def only(pendulum, settings=(), **ranges):
    """Params in which nothing varies but `ranges`."""
    params = pendulum.params(None, settings)
    fixed = params.fixing(**{name: params[name] for name in params.parameters} | QUIET)
    return fixed.overriding(f"{name}={value}" for name, value in ranges.items())


def run(pendulum, params, command, ticks, count=1, **scenario):
    """The raw readings and the truth, each by name as tick × world, from a centred start."""
    plant = plant_of(pendulum, params, count, Scenario(experiment="centred", **scenario))
    raw, truth = [], []
    for tick in range(ticks):
        sent = command(tick) if callable(command) else command
        plant.step({name: np.full(count, value, float) for name, value in sent.items()})
        raw.append(plant.raw)
        truth.append(
            {name: v.copy() for name, v in (plant.truth() | {"time": plant.world.time}).items()}
        )
    return gather(raw), gather(truth)


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ({"staleness": 0}, 20 * 0.2**2 / 2),
        ({"staleness": 0.02}, 20 * 0.18**2 / 2),
        ({"staleness": 0, "delay": 0.016}, 20 * 0.184**2 / 2),
        ({"staleness": 0, "tick_delay": 1}, 20 * 0.18**2 / 2),
        ({"staleness": 0, "lag": 0.015}, 20 * (0.185**2 + 0.015**2) / 2),
        ({"staleness": 0, "arm_gain": 1.2}, 24 * 0.2**2 / 2),
        ({"staleness": 0, "accel_limit": 10}, 10 * 0.2**2 / 2),
        ({"staleness": 0, "speed_cap": 2}, 2 * 0.2 - 2**2 / 40),
    ],
    ids=str,
)
def test_the_arm_goes_as_far_as_its_actuator_and_delay_allow(pendulum, ranges, expected):
    truth = run(pendulum, only(pendulum, **ranges), accelerating(20), 10)[1]
    assert truth["arm"][-1, 0] == pytest.approx(expected, abs=0.0015)


def test_the_encoder_alone_reads_late_by_its_lag(pendulum):
    both = run(pendulum, only(pendulum, encoder_lag=0.01), accelerating(20), 12)
    raw, truth = ({name: values[1:, 0] for name, values in each.items()} for each in both)
    for name, lag in ("arm", 0), ("pendulum", 0.01):
        earlier = truth[name] - lag * np.gradient(truth[name], 0.02, edge_order=2)
        assert raw[name] == pytest.approx(earlier, abs=0.003)
    assert np.abs(raw["pendulum"] - truth["pendulum"]).max() > 0.012


def test_a_reversing_arm_jumps_across_the_slowest_speeds(pendulum):
    def speed(kick):
        params = only(pendulum, reversal_kick=kick)
        truth = run(pendulum, params, lambda tick: accelerating(-150 if tick else 150), 3)[1]
        return truth["arm_speed"][-1, 0]

    assert speed(0.8) - speed(0) == pytest.approx(-0.8, abs=0.05)


def test_position_mode_closes_on_its_target_with_the_motor_lag(pendulum):
    gaps = (
        0.05 - run(pendulum, only(pendulum, motor_lag=0.1), positioning(0.05), 12)[1]["arm"][:, 0]
    )
    assert gaps[11] / gaps[6] == pytest.approx(np.exp(-1), rel=0.15)


@pytest.mark.parametrize(
    ("name", "low", "high", "column", "sign"),
    [
        ("mass", 0.0126, 0.0154, "decay", -1),
        ("friction_scale", 0.5, 2, "decay", 1),
        ("com", 0.0459, 0.0561, "period", 1),
    ],
)
def test_each_physical_parameter_has_its_effect(pendulum, name, low, high, column, sign):
    def figure(value):
        times, angles = swing(
            pendulum, pendulum.params().fixing(**{name: value}), 0.5, np.zeros_like, 2
        )
        crossings = times[1:][np.diff(np.sign(angles)) != 0]
        return {"period": np.diff(crossings).mean(), "decay": -np.abs(angles[-130:]).max()}[column]

    assert sign * (figure(high) - figure(low)) > 0.01


def test_stiction_makes_the_arm_trail_its_steps_by_torque_over_stiffness(pendulum):
    free, stuck = (
        run(pendulum, only(pendulum, motor_stiction=s), accelerating(5), 15)[1] for s in (0, 0.005)
    )
    assert (free["arm"] - stuck["arm"])[-1, 0] == pytest.approx(0.005 / 10, rel=0.2)


def test_a_tilted_base_moves_the_rest_angle_by_up_to_the_tilt(pendulum):
    params = only(pendulum, base_tilt=0.017, coulomb_friction=0, viscous_friction=2e-4)
    rest = run(pendulum, params, accelerating(0), 150, 60)[1]["pendulum"][-1]
    assert (rest.min(), rest.max()) == pytest.approx((-0.017, 0.017), abs=0.001)


def test_a_fitted_slope_along_the_arm_leans_the_pendulum_only_once_the_arm_has_turned(pendulum):
    params = only(pendulum, tilt_x=0.03, coulomb_friction=0, viscous_friction=2e-4)
    plant = plant_of(pendulum, params, 3, Scenario(randomise=False))
    plant.world.position("arm")[:] = arms = np.array([0, 1, -1])
    plant.world.part(Stepper).place(np.arange(3))
    for _ in range(150):
        plant.step({"acceleration": np.zeros(3), "target": np.zeros(3), "mode": np.zeros(3)})
    assert plant.world.position("pendulum") == pytest.approx(-0.03 * np.sin(arms), abs=0.001)


@pytest.mark.parametrize("rate", [35, 50])
def test_ticks_jitter_at_every_step(pendulum, rate):
    def ticks(**ranges):
        params = only(pendulum, [f"rate={rate}"], **ranges)
        return np.diff(run(pendulum, params, accelerating(0), 60, 20)[0]["board_time"], axis=0)

    assert ticks() == pytest.approx(1 / rate)
    jittered = ticks(step_jitter=0.05) * rate
    assert (jittered.min(), jittered.max()) == pytest.approx((0.95, 1.05), abs=0.002)
    assert jittered.std(axis=0).min() > 0.02
    assert ticks(tick_lateness=0.0057).std() == pytest.approx(0.008, rel=0.1)
    assert ticks(drop_rate=0.2).mean() * rate == pytest.approx(1.2, abs=0.04)


def test_commands_arrive_with_jitter(pendulum):
    params = only(pendulum, delay=0.01, delay_jitter=0.002)
    speeds = run(pendulum, params, accelerating(20), 8, 200)[1]["arm_speed"][-1]
    assert speeds.std() == pytest.approx(20 * 0.002, rel=0.2)


def test_the_firmware_model_counts_and_takes_differences_over_8_ms(pendulum):
    raw, truth = run(pendulum, only(pendulum, steps_per_turn=1600), accelerating(20), 10, 1)
    counts = (
        np.hstack([raw[name] for name in STATE_NAMES])
        * [1600, 4096, 1600 * 0.008, 4096 * 0.008]
        / (2 * np.pi)
    )
    assert counts == pytest.approx(np.round(counts), abs=1e-6)
    raw, truth = run(pendulum, only(pendulum, steps_per_turn=51200), accelerating(20), 10, 1)
    expected = 20 * (truth["time"][:, 0] - 0.002 - 0.004)  # stale, and half a window old
    assert raw["arm_speed"][:, 0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("model", "speed_noise"), [(True, 0.05), (False, 0.15)])
def test_noise_is_drawn_at_every_step_and_bias_once(pendulum, model, speed_noise):
    noises = {"angle_noise": 0.005, "speed_noise": 0.05, "plain_speed_noise": 0.15}
    params = only(pendulum, [f"firmware_model={model}"], angle_bias="-0.05:0.05", **noises)
    raw = run(pendulum, params, accelerating(0), 60, 60)[0]
    spreads = [raw[name].std(axis=0).mean() for name in STATE_NAMES]
    assert spreads == pytest.approx([0.005] * 2 + [speed_noise] * 2, rel=0.06)
    assert np.ptp(raw["pendulum"].mean(axis=0)) == pytest.approx(0.1, abs=0.012)


def test_starts_are_diverse_even_without_randomisation(pendulum):
    truth = plant_of(pendulum, pendulum.params(), 400, Scenario(0, False, True)).truth()
    arm, angle = truth["arm"], truth["pendulum"]
    assert np.degrees([arm.min(), arm.max()]) == pytest.approx([-87.5, 87.5], abs=2)
    assert np.abs(angle[np.abs(angle) < 1]).max() == pytest.approx(0.05, abs=0.002)
    assert np.mean(angle > 3) == 1 / 8


def test_the_curriculum_eases_into_the_delays(pendulum):
    params = pendulum.params(None, ["tick_delay=1"])
    plant = plant_of(pendulum, params, 400, Scenario(training=True))
    world, stages = plant.world, []
    for world.progress in 0, 0.1:
        plant.reset()
        stages.append((np.ptp(world.values["mass"]) > 0, set(world.values["tick_delay"].round())))
    assert stages == [(True, {0, 1}), (True, {1})]


def commands(pendulum, settings, actions, arm=0):
    params = pendulum.params(None, settings)
    adapter = PolicyAdapter(pendulum, params, pendulum.settings(params))
    adapter.observe(batch_of_one(dict.fromkeys(STATE_NAMES, 0) | {"arm": arm}))
    return gather([sample_at(adapter.command(np.array([[a]], float))) for a in actions])


def test_the_three_action_modes_follow_their_laws(pendulum):
    assert sample_at(commands(pendulum, [], [0.5])) == accelerating(75)
    assert commands(pendulum, ["smoothing=4"], [1, 1])["acceleration"].tolist() == [37.5, 75]
    assert commands(pendulum, [], [1, -1], arm=2.2)["acceleration"].tolist() == [0, -150]
    velocity = commands(pendulum, ["mode=velocity", "rate=35"], [1, 1])["acceleration"]
    assert velocity == pytest.approx([35 * 3.5, 35 * 0.35])
    targets = commands(pendulum, ["mode=position"], [1, 1, 1], arm=2)["target"]
    assert targets == pytest.approx([2.1, np.radians(125), np.radians(125)])


@pytest.mark.parametrize("settings", [[], ["mode=velocity", "rate=35"], ["mode=position"]], ids=str)
def test_no_policy_can_reach_the_hard_stop(pendulum, settings):
    params, rng = pendulum.params(None, settings), np.random.default_rng(0)
    env = Simulation(pendulum, params, pendulum.settings(params), 200, Scenario())
    env.reset()
    action = np.ones((200, 1))
    for _ in range(150):
        action = np.where(
            rng.random((200, 1)) < 0.03, rng.choice([-1, 1, 0.1, -0.1, 0], (200, 1)), action
        )
        env.step(action)
    assert 2 < env.plant.scores()["furthest_arm"].max() < HARD_STOP


def test_upstreams_sysid_file_is_accepted_as_params(cli, pendulum, data):
    path = data / "pendulum" / "sysid" / "amazon_fr.json"
    params = pendulum.params(path)
    assert params["coulomb_friction"] == pytest.approx(6.2648e-5, rel=1e-4)
    times, angles = swing(pendulum, params.fixing(friction_scale=0), 0.05, np.zeros_like, 10)
    assert 2 * np.diff(times[1:][np.diff(np.sign(angles)) != 0]).mean() == pytest.approx(
        0.506, abs=0.001
    )
    assert cli("eval", "pendulum", "--params", path, "--episodes", 4)["balanced"] > 0.7


@pytest.mark.long
def test_the_shipped_policy_keeps_its_scores(cli):
    scores = cli("eval", "pendulum")
    assert scores["balanced"] >= 0.88 and scores["catch_time"] < 2 and not scores["crashed"]
