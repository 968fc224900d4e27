"""The IMU of a real legged robot, against the true state of one in stock MuJoCo."""

import math
import time
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real import Connection, Imu, RealLegs, UserError, load_controller
from sim2real.deploy.graph.terminal.driving import KeyJoystick
from sim2real.robots.legged.real import imu_checks
from sim2real.robots.legged.real.gravity import GravityFilter
from sim2real.robots.legged.real.imu import ImuSample, ImuStream
from sim2real.robots.speeds import SpeedCheck
from support.leg_owner import legged_rig
from support.processes import wait_until
from support.walkers import PUPPER, Chip, Walker, down_of


@pytest.fixture(scope="module")
def pup(data, tmp_path_factory):
    return legged_rig(tmp_path_factory.mktemp("imu") / "pup", data / PUPPER)


@pytest.fixture(scope="module")
def walk(pup, data):
    """8 s along a curve, at each tick. The IMU is read at 100 Hz."""
    controller, walker, ticks = load_controller(pup, "scripted"), Walker(data / PUPPER), []
    chip, halfway = Chip(walker.data), []
    for _ in range(400):
        readings = walker.readings(forward=0.3, turn=0.3)
        truth = {"down": down_of(walker.data), "base": walker.data.qpos[:7].copy()}
        ticks.append(SimpleNamespace(readings=readings, chip=[*halfway, chip.read()], **truth))
        walker.tick(commands := controller.step(readings), 0.01)
        halfway = [chip.read()]
        walker.tick(commands, 0.01)
    return ticks


def test_gravity_is_filtered_from_a_walking_robots_accelerometer(walk):
    gravity = GravityFilter()
    found = [[gravity.update(*each, 0.01) for each in tick.chip][-1] for tick in walk]
    errors = np.linalg.norm(np.subtract(found, [tick.down for tick in walk]), axis=1)
    unfiltered = [np.linalg.norm(tick.chip[-1][1] / -9.81 - tick.down) for tick in walk]
    print(f"mean and worst error: {np.degrees([errors.mean(), errors.max()])}°")
    assert errors.mean() < math.radians(3)
    assert errors.max() < math.radians(7) < np.mean(unfiltered)


def test_pictures_show_about_where_a_real_robot_went(pup, walk):
    odometer = pup.feature(RealLegs).make_odometer(pup.params())
    *_, last = (odometer(t.readings | {"board_time": t.readings["time"]}) for t in walk)
    base, true = np.array(list(last.values())), walk[-1].base
    print(f"at {base[:2]}, where the truth is {true[:2]} m")
    assert np.linalg.norm(base[:2] - true[:2]) < 0.35 * np.linalg.norm(true[:2])
    assert abs(base[2] - true[2]) < 0.01 and abs(base[3:] @ true[3:]) > 0.99


@pytest.mark.parametrize("mounting", [(0, 0, math.pi), (math.pi, 0, 1.5708), (0, 1.5708, 0)])
def test_a_tilt_by_hand_shows_how_the_imu_is_mounted(mounting):
    true, nose_up = Rotation.from_euler("xyz", mounting), [-0.5, 0.1, -0.86]
    read = true.apply([[0, 0, -1], nose_up], inverse=True)
    fault = imu_checks.mounting_fault(*read, np.eye(3), np.eye(3))
    cure = Rotation.from_euler("xyz", [*map(float, fault.partition("=(")[2][:-2].split(","))])
    assert (cure * true.inv()).magnitude() < 0.001
    assert not imu_checks.mounting_fault(*cure.apply(read), np.eye(3), cure.as_matrix())


@pytest.mark.parametrize(("scale", "ratio"), [(1, None), (-1, "-1"), (57.3, "57"), (0, "0")])
def test_the_gyro_must_agree_with_the_change_of_gravity(scale, ratio):
    times = np.arange(0, 4, 0.01)
    pitch, rate = 0.4 * np.sin(times), 0.4 * np.cos(times)
    downs = np.column_stack([np.sin(pitch), 0 * pitch, -np.cos(pitch)])
    samples = [
        ImuSample(None, when, np.array([0, scale * spin, 0]), down, down)
        for when, spin, down in zip(times, rate, downs, strict=True)
    ]
    fault = imu_checks.gyro_fault(samples)
    assert f"shows {ratio} times" in fault if ratio else fault is None
    assert imu_checks.gyro_fault(samples[:30]) is None


def test_a_level_robot_that_is_set_down_with_a_bump_has_a_sound_gyro():
    downs = np.tile([0.0, 0, -1], (200, 1))
    downs[:10], downs[10:15] = (0.1, 0, 0), (-0.2, 0, -3)  # it drops, and lands
    samples = [ImuSample(None, 0.01 * n, np.zeros(3), each, each) for n, each in enumerate(downs)]
    assert imu_checks.gyro_fault(samples) is None


def test_a_function_is_read_in_the_bases_frame_until_it_fails(pup):
    answers = [((0.1, 0, 0), (0, 0, -9.8))]
    imu = Imu(lambda: answers[0], mounting=(math.pi, 0, math.pi / 2))
    stream = ImuStream(imu, pup.feature(RealLegs).robot, Connection(pup, None, ""))
    stream.open()
    try:
        sample = wait_until(stream.newest)
        assert sample.gyro == pytest.approx([0, 0.1, 0]) and sample.down[2] < -0.99
        answers.clear()
        time.sleep(pup.stale_after)
        wait_until(lambda: not stream.newest() and "IndexError" in stream.why_silent())
    finally:
        stream.close()


def test_a_wrong_declaration_is_refused(pup):
    with pytest.raises(UserError, match="roll, pitch, yaw"):
        Imu("/imu", mounting=(0, 0))
    with pytest.raises(UserError, match="body_imu_site"):
        Imu("/imu", mounting="body_imu").rotation(pup.feature(RealLegs).robot)


def test_keys_step_sideways_only_where_the_robot_can():
    for axes, pushed in (["ahead", "turn", "left"], {"left": -0.6}), (["ahead", "turn"], {}):
        (joystick := KeyJoystick(axes, 0.5)).press("l", 0)
        assert {axis: push for axis, push in joystick.values(0).items() if push} == pushed


def test_a_step_between_two_readings_is_no_fault_of_a_joints_speed():
    check = SpeedCheck("knee", "rad", 1.0)
    for tick in range(30):
        check.speed(tick / 25, 0.3 * (tick > 10), 0.0)
    assert not check.fault
