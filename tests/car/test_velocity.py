"""Velocity commands and dead reckoning, against the car in MuJoCo."""

import math

import numpy as np
import pytest

from sim2real import Mobile, gather
from sim2real.rigs.car.sim.physics import steady_motion

CARS = {
    "shipped": {},
    "fast, agile and lopsided": {"no_load_speed": 30, "spin_ratio": 0.6, "speed_difference": 0.2},
    "stiff and nearly flat": {"spin_ratio": 0.28, "battery": 7.1, "scrub_friction": 5},
}
MOTIONS = [  # m/s and rad/s
    *((speed, 0) for speed in (0.11, 0.15, 0.2, 0.25, -0.11, -0.25)),
    *((0.12, 0.3), (0.15, -0.4), (0.2, 0.2), (0.2, -0.1), (-0.15, 0.4), (-0.12, -0.5)),
]


@pytest.fixture(params=CARS)
def params(request, car):
    return car.params().fixing(**CARS[request.param])


def commands_for(car, params, motions):
    command_for, readings = car.feature(Mobile).command_for, {"battery": params["battery"]}
    asked = ({"speed": speed, "yaw_rate": yaw_rate} for speed, yaw_rate in motions)
    return gather([command_for(each, readings, params, car.settings(params)) for each in asked])


def driven(car, params, commands):
    left, right = commands["left"].round(), commands["right"].round()
    return np.column_stack(steady_motion(car, params.nominal(len(left)), left, right))


def test_the_car_moves_as_asked_within_15_percent(car, params):
    # Spins, from the slowest that the `turn` experiment asks for to nearly the cap.
    pwm = np.array([45.0, 90])
    slowest, fastest = driven(car, params, {"left": -pwm, "right": pwm})[:, 1]
    spins = [(0, way * rate) for rate in np.linspace(slowest, 0.9 * fastest, 4) for way in (1, -1)]
    moved = driven(car, params, commands_for(car, params, MOTIONS + spins))
    assert moved == pytest.approx(np.array(MOTIONS + spins), rel=0.15, abs=0.005)


def test_too_fast_a_motion_is_slowed_to_the_cap_along_the_same_path(car, params):
    commands = commands_for(car, params, [(0.5, 1.0), (-3, 1.5)])
    assert np.abs([commands["left"], commands["right"]]).max(axis=0) == pytest.approx(95, abs=1)
    speed, yaw_rate = driven(car, params, commands).T
    assert yaw_rate / speed == pytest.approx([2, -0.5], rel=0.1)


def test_a_motion_too_slow_to_hold_leaves_the_car_standing(car, params):
    commands = commands_for(car, params, [(0, 0), (0.005, 0), (0.03, 0), (0, 0.05)])
    assert commands["left"][0] == commands["right"][0] == 0
    assert np.abs(driven(car, params, commands)).max() < 0.005


@pytest.mark.parametrize("speed", [math.nan, math.inf])
def test_a_motion_that_is_no_number_gives_a_command_that_the_safety_rule_stops(car, speed):
    assert not np.isfinite(commands_for(car, car.params(), [(speed, 0)])["left"])


def test_dead_reckoning_follows_the_simulated_car(car, params):
    """It may differ where a side is about to stick, which is a sharp edge."""
    left, right = np.mgrid[-95:96:10, -95:96:10].reshape(2, -1).astype(float)
    motion_of, readings = car.feature(Mobile).motion_of, {"battery": params["battery"]}
    pairs = zip(left, right, strict=True)
    reckoned = gather([motion_of({"left": a, "right": b}, readings, params) for a, b in pairs])
    speed, yaw_rate = driven(car, params, {"left": left, "right": right}).T
    close = np.isclose(reckoned["speed"], speed, rtol=0.1, atol=0.005)
    close &= np.isclose(reckoned["yaw_rate"], yaw_rate, rtol=0.1, atol=0.03)
    assert close.mean() > 0.9
