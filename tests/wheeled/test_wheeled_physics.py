"""`new --kind`, and each effect of the simulator against what mechanics says it must be."""

import math
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim2real import Plant, Scenario, WheeledRobot, find_rig, hold_from_rest
from sim2real.robots.wheeled.kinds import KINDS
from sim2real.scaffold.wheeled import make_wheeled_rig

SIZES = {"mass": 2.0, "wheelbase": 0.2, "track": 0.2, "wheel_radius": 0.04}
LOSSES = "dead_zone", "friction", "stiction", "battery_sag", "motor_lag", "delay", "scrub_friction"
IDEAL = dict.fromkeys((*LOSSES, "caster_friction", "steering_slack", "steering_lag"), 0.0) | {
    **{"top_speed": 1.0, "stall_force": 10.0, "rotating_mass": 0.25, "braking": 1.0},
    **{"steering_limit": 0.3, "front_drive": 0.0, "spin_ratio": 1.0},
}


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    for kind in KINDS:
        make_wheeled_rig(folder / kind, kind, SIZES)
    return {kind: WheeledRobot(folder / kind, kind).rig(name=kind, rate=25) for kind in KINDS}


def ideal(rig, **changes):
    known = {name: value for name, value in IDEAL.items() if name in rig.reference.parameters}
    return rig.reference.fixing(**known | changes)


def held(rig, command, seconds=3.0, **changes):
    sent = {
        name: np.array([value], float) for name, value in zip(rig.commands, command, strict=True)
    }
    world = hold_from_rest(rig, ideal(rig, **changes).nominal(1), sent, seconds)
    return {name: each[0] for name, each in rig.true_state(world).items()}


def driven(rig, params, commands, **scenario):
    """The true state and the readings after each tick, with `commands` for each."""
    plant = Plant(
        rig, params, rig.settings(params), 1, Scenario(seconds=1e3, judged=False, **scenario)
    )
    plant.reset()
    ticks = []
    for command in commands:
        plant.step(
            {name: np.array([x], float) for name, x in zip(rig.commands, command, strict=True)}
        )
        ticks.append(plant.truth() | {f"read {name}": each for name, each in plant.raw.items()})
    return {name: np.concatenate([tick[name] for tick in ticks]) for name in ticks[0]}


def test_new_guesses_what_is_left_out_and_says_so(cli, tmp_path):
    made = cli("new", tmp_path / "racer", "--kind", "ackermann", "--set", "wheelbase=0.38")
    assert made["guessed"] == ["mass", "track", "wheel_radius"]
    assert made["values"] == {"mass": 8, "wheelbase": 0.38, "track": 0.3, "wheel_radius": 0.06}
    rig = find_rig(tmp_path / "racer")
    assert list(rig.commands) == ["throttle", "steering"]
    assert rig.params().parameters["wheelbase"].source == "given"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--kind"),
        (["--set", "mass=1"], "--kind"),
        (["--kind", "skid", "--set", "weight=1"], "unknown parameter 'weight'"),
        (["--kind", "skid", "--set", "steering_limit=0.4"], "unknown parameter"),
        (["--kind", "skid", "--set", "track=125"], "track must be in m"),
        (["--kind", "skid", "--set", "mass=0"], "mass must be in kg"),
        (["--kind", "skid", "--set", "mass=nan"], "NAME=NUMBER"),
        (["--kind", "skid", "--set", "mass"], "NAME=NUMBER"),
        (["--kind", "skid", "--set", "mass=1", "--set", "mass=2"], "twice"),
        (["--kind", "skid", "--set", "dead_zone=30"], "dead_zone must be from 0 to 0.7"),
    ],
)
def test_new_refuses_bad_input_and_writes_nothing(cli, tmp_path, words, cause):
    assert cause in cli.refusal("new", tmp_path / "bot", *words)
    assert not (tmp_path / "bot").exists()


@pytest.mark.parametrize(
    ("changes", "command", "speed"),
    [
        ({}, 0.5, 0.5),
        ({"dead_zone": 0.2}, 0.19, 0),
        ({"dead_zone": 0.2}, -0.6, -0.5),
        ({"friction": 0.1}, 0.09, 0),
        ({"friction": 0.1}, 0.5, 0.4),
        ({"stiction": 0.2}, 0.19, 0),
        ({"stiction": 0.2}, 0.21, 0.21),
        ({"battery_sag": 0.2}, 0.5, 0.45),
        ({"reverse": 0.5}, -0.5, -0.25),
        ({"braking": 0.5}, 0.5, 0.5 / 0.75),
    ],
)
def test_a_motor_settles_where_its_forces_balance(rigs, changes, command, speed):
    for kind, sent in ("differential", (command, command)), ("ackermann", (command, 0)):
        assert held(rigs[kind], sent, **changes)["speed"] == pytest.approx(speed, abs=1e-3)


def test_speed_rises_as_back_emf_lag_and_the_force_limit_allow(rigs):
    rig, rise = rigs["differential"], 2.5 / 10  # s: the moving mass over the motors' damping
    assert held(rig, (0.4, 0.4), 0.24)["speed"] == pytest.approx(
        0.4 * -math.expm1(-0.24 / rise), rel=0.02
    )
    both = (rise * math.exp(-0.24 / rise) - 0.1 * math.exp(-0.24 / 0.1)) / (rise - 0.1)
    lagged = held(rig, (0.4, 0.4), 0.24, motor_lag=0.1)["speed"]
    assert lagged == pytest.approx(0.4 * (1 - both), rel=0.02)
    assert held(rig, (1, 1), 0.4, force_limit=1)["speed"] == pytest.approx(0.4 / 2.5, rel=0.02)


def test_unequal_sides_turn_it_and_scrub_slows_a_spin(rigs):
    veering = held(rigs["differential"], (0.5, 0.5), speed_difference=0.1)
    assert veering["yaw_rate"] == pytest.approx(-0.05 / 0.2, rel=0.01)
    spin = held(rigs["skid"], (-0.5, 0.5), track_factor=2, spin_ratio=0.5, traction=150)
    assert spin["yaw_rate"] == pytest.approx(0.5 * 1 / 0.4, rel=0.01)
    assert held(rigs["skid"], (-0.1, 0.1), scrub_friction=1.1)["yaw"] == pytest.approx(0, abs=1e-3)


def test_tyres_saturate_in_driving_and_in_cornering(rigs):
    spinning = held(rigs["differential"], (1, 1), 0.2, stall_force=500, grip=0.2)
    assert spinning["speed"] == pytest.approx(0.2 * 9.81 * 0.2, rel=0.03)
    fast = held(rigs["ackermann"], (1, 1), 8, top_speed=5, grip=0.6, front_grip=0.4)
    assert 0.3 * 9.81 < fast["speed"] * fast["yaw_rate"] < 0.4 * 9.81
    assert fast["sideways"] < -0.02  # the rear slides outwards


@pytest.mark.parametrize(
    ("changes", "angle"),
    [
        ({}, 0.15),
        ({"steering_trim": 0.05}, 0.2),
        ({"steering_curve": 0.4}, 0.15 * 1.3),
        ({"steering_asymmetry": 0.2}, 0.15 * 1.1),
        ({"steering_slack": 0.04}, 0.13),
    ],
)
def test_a_slow_car_follows_its_steering_geometry(rigs, changes, angle):
    state = held(rigs["ackermann"], (0.1, 0.5), **changes)
    assert state["yaw_rate"] / state["speed"] == pytest.approx(math.tan(angle) / 0.2, rel=0.01)


def test_the_servo_has_a_rate_limit_and_its_slack_remembers(rigs):
    rig = rigs["ackermann"]
    params = ideal(rig, steering_rate=1, steering_slack=0.04)
    second = round(rig.rate)
    run = driven(
        rig,
        params,
        [(0.2, 0)] * second + [(0.2, 1)] * 2 * second + [(0.2, 0)] * 2 * second,
        randomise=False,
    )
    angles = np.arctan(0.2 * run["yaw_rate"] / run["speed"])
    halfway = 0.3 * (second // 2) / second - 0.02
    assert angles[second + second // 2 - 1] == pytest.approx(halfway, abs=0.005)
    assert angles[-1] == pytest.approx(0.02, abs=0.001)


@pytest.mark.parametrize("kind", KINDS)
def test_any_plausible_robot_is_stable_and_comes_to_rest(rigs, kind):
    rig, rng = rigs[kind], np.random.default_rng(0)
    limits = {name: rig.reference.plausible(name) for name in rig.reference.parameters}
    values = {name: rng.choice([*ends, rig.reference[name]], 200) for name, ends in limits.items()}
    commands = {name: rng.uniform(-1, 1, 200) for name in rig.commands}
    state = rig.true_state(hold_from_rest(rig, values, commands, 1.0))
    assert (np.hypot(state["speed"], state["sideways"]) < 9.81 * 6.4 + 1).all()
    run = driven(rig, rig.reference, [(0.8, 0.3)] * 20 + [(0, 0)] * 200, randomise=False)
    assert abs(run["speed"][-1]) + abs(run["yaw_rate"][-1]) < 1e-6 < run["speed"][19]


@pytest.mark.parametrize("kind", KINDS)
def test_the_step_hardly_matters_and_feed_forward_gives_the_motion(rigs, kind):
    rig = rigs[kind]
    sent = WheeledRobot(rig.folder, kind).commands_for(np.array(0.4), np.array(0.5), rig.reference)
    commands = [[float(sent[name]) for name in rig.commands]] * round(6 * rig.rate)
    coarse, fine = (
        driven(rig, rig.reference, commands, randomise=False, timestep=step)
        for step in (0.04, 0.004)
    )
    assert coarse["x"] == pytest.approx(fine["x"], abs=0.01)
    assert (coarse["speed"][-1], coarse["yaw_rate"][-1]) == pytest.approx((0.4, 0.5), rel=0.07)


def test_a_slow_sensor_holds_late_samples(rigs):
    rig = rigs["differential"]
    tick = 1 / rig.rate
    params = ideal(rig, **{"gyro.period": 5 * tick, "gyro.lag": 2 * tick, "gyro.noise": 0.001})
    run = driven(rig, params.believed(), [(-1, 1)] * 20)
    read = run["read yaw_rate"]
    assert len(set(read[4:9])) == 1 and read[9] != read[8]
    assert read[[4, 9, 14]] == pytest.approx(run["yaw_rate"][[2, 7, 12]], abs=0.005)


def test_a_wall_stops_it(rigs):
    def build(spec, scenario):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.1, 1, 1], pos=[1, 0, 0])

    rig = replace(rigs["differential"], build=build)
    assert held(rig, (0.5, 0.5), 4)["x"] == pytest.approx(1 - 0.1 - 0.2, abs=0.02)
