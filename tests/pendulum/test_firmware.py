"""The compiled binary in simavr, with step pulses out and an AS5600 in, under the real driver."""

import struct

import numpy as np
import pytest

from sim2real import RigStopped
from sim2real.control.loading import load_policy
from sim2real.deploy.avr.board import CLOCK, EncoderFault
from sim2real.rigs.pendulum.hardware import HARD_STOP
from support.lockstep import record
from support.pendulums import (
    STOP,
    Cable,
    accelerating,
    arm,
    connected,
    emulated,
    hold,
    positioning,
)

DISABLE = 5  # pin
MAGNET_FOUND, MAGNET_WEAK, MAGNET_STRONG = 0x20, 0x10, 0x08  # the AS5600's STATUS


@pytest.fixture
def bench(pendulum):
    return emulated(pendulum)


@pytest.fixture
def cable(bench, monkeypatch):
    return Cable(bench, monkeypatch)


@pytest.fixture
def driver(pendulum, cable):
    return arm(connected(pendulum))


def is_engaged(bench):
    return bench.board.level(DISABLE) is False


def true_angle(bench):
    return bench.plant.world.position("pendulum")[0]


def test_the_shipped_policy_swings_up_and_balances(pendulum, bench, driver, tmp_path):
    params = pendulum.params()
    assert not driver.warnings
    policy = load_policy(pendulum, None, params)
    driver.world = bench.plant.world
    record(pendulum, driver, params, tmp_path / "bag", policy=policy, seconds=6)
    scores = bench.result()["scores"]
    assert scores["catch_time"] < 3 and scores["balanced"] > 0.5 and not scores["crashed"]


def test_the_documented_bytes_accelerate_the_arm_and_swing_the_pendulum_back(bench):
    bench.advance(0.05)
    bench.write(bytes.fromhex("040300001643"))
    bench.advance(0.026)
    bench.write(b"\x02")
    microseconds, arm, angle, speed, _ = struct.unpack("<I4f", bench.advance(0.002))
    seconds = microseconds / 1e6 - 0.05
    assert 0.0239 < seconds < 0.0268  # the sample is up to 2 ms old, or is the one being taken
    assert arm == pytest.approx(150 * seconds**2 / 2, rel=0.2) and angle < 0
    assert speed == pytest.approx(150 * (seconds - 0.004), rel=0.15)


def test_the_limit_brake_needs_no_help_from_the_host(driver):
    arm = hold(driver, accelerating(150), 35)["arm"]
    assert np.radians(124) < arm.max() < np.radians(127) < HARD_STOP


@pytest.mark.parametrize("step_pin", [9, 3])
def test_a_target_is_reached_with_pulses_that_a_drv8825_takes(bench, driver, step_pin):
    wires = bench.board.wires
    wires.step_pin = step_pin
    hold(driver, positioning(0.1), 5)
    assert hold(driver, positioning(-0.5), 25)["arm"][-1] == pytest.approx(-0.5, abs=0.005)
    assert bench.plant.world.position("arm")[0] == pytest.approx(-0.5, abs=0.005)
    assert 3e-6 <= wires.shortest_pulse / CLOCK < 5e-6 and wires.shortest_setup / CLOCK >= 0.65e-6


@pytest.mark.parametrize(
    ("request_bytes", "seconds", "why"),
    [
        (b"", 0.16, "150 ms"),
        (b"\x03" + struct.pack("<f", np.nan), 0.004, "finite"),
        (b"\x07" + struct.pack("<f", np.inf), 0.004, "finite"),
        (b"\x05", 0.004, "noise"),
    ],
    ids=["silence", "NaN", "infinity", "a stray stop"],
)
def test_it_lets_go_of_the_motor_and_the_host_learns_why(
    bench, driver, request_bytes, seconds, why
):
    hold(driver, accelerating(20), 3)
    assert is_engaged(bench)
    bench.write(request_bytes)
    bench.advance(seconds)
    assert not is_engaged(bench)
    with pytest.raises(RigStopped, match=why):
        driver.read()
    steps = bench.board.wires.steps
    bench.write(b"\x03" + struct.pack("<f", 20))
    bench.advance(0.06)
    assert bench.board.wires.steps == steps


def test_it_can_be_armed_again_after_letting_go(bench, driver):
    hold(driver, accelerating(0), 2)
    bench.advance(0.2)
    with pytest.raises(RigStopped):
        driver.read()
    assert hold(arm(driver), accelerating(20), 5)["arm"][-1] > 0.03


# ---- The serial line


def bombard(board, rounds):
    """Commands that arrive at every phase of the firmware's loop, with the arm stepping."""
    board.run(0.05)
    board.write(b"\x04")
    for index in range(rounds):
        board.write(b"\x03" + struct.pack("<f", 100 if index % 200 < 100 else -100) + b"\x02")
        board.run(0.001007)
    return board.wires.overruns


def test_the_emulators_uart_loses_what_is_not_read_in_time(bench):
    bench.board.run(0.05)
    bench.board.hang(interrupts=False)
    bench.board.write(bytes(10))
    bench.board.run(0.001)
    assert bench.board.wires.overruns == 7  # the chip holds three


def test_the_firmware_keeps_up_with_the_uart(bench):
    assert bombard(bench.board, 2000) == 0 and is_engaged(bench)


def lose(cable, index):
    """Lose one byte of the next write."""

    def once(data):
        cable.to_board = bytes
        return data[:index] + data[index + 1 :]

    cable.to_board = once


# The last one's payload holds the bytes that zero both angles, and the one that disengages.
@pytest.mark.parametrize("payload", ["00002041", "03070341", "08060541"])
def test_a_lost_byte_costs_one_command(bench, cable, driver, payload):
    [doomed] = struct.unpack("<f", bytes.fromhex(payload))
    hold(driver, accelerating(20), 2)
    before = hold(driver, accelerating(0), 3)
    for index in range(5):
        reading = driver.read()
        lose(cable, index)
        driver.send(accelerating(doomed), reading)
        hold(driver, accelerating(0), 1)
    after = driver.read()
    seconds = after["board_time"] - before["board_time"][-1]
    assert is_engaged(bench) and driver.health()["drops"] == 0
    assert after["arm"] == pytest.approx(before["arm"][-1] + 0.8 * seconds, abs=0.012)
    assert after["pendulum"] == pytest.approx(true_angle(bench), abs=0.02)


def test_a_lost_request_to_engage_is_repeated(bench, cable, driver):
    reading = driver.read()
    lose(cable, 0)
    driver.send(accelerating(20), reading)
    assert driver.read() and not is_engaged(bench)
    assert hold(driver, accelerating(20), 4)["arm"][-1] > 0


# ---- The encoder


def test_stray_zeros_make_no_speed_spike(bench, driver):
    hold(driver, accelerating(30), 4)
    hold(driver, accelerating(0), 1)
    for _ in range(5):
        bench.advance(0.014)
        bench.board.wires.fault = EncoderFault.STRAY_ZERO
        bench.advance(0.004)
        bench.board.wires.fault = EncoderFault.NONE
        speed = hold(driver, accelerating(0), 1)["pendulum_speed"][0]
        assert speed == pytest.approx(bench.plant.world.velocity("pendulum")[0], abs=1.5)


@pytest.mark.parametrize("fault", [EncoderFault.STALLED_BUS, EncoderFault.UNPLUGGED])
def test_a_failed_encoder_stops_the_motor_and_is_recovered_from(bench, driver, fault):
    hold(driver, accelerating(10), 3)
    bench.board.wires.fault = fault
    bench.advance(0.08)
    assert not is_engaged(bench)
    with pytest.raises(RigStopped, match="encoder"):
        driver.read()
    bench.board.wires.fault = EncoderFault.NONE
    bench.advance(0.05)
    assert driver.read()["pendulum"] == pytest.approx(true_angle(bench), abs=0.02)


def angle_error(pendulum, bench):
    """The largest error (rad) of a pendulum that is turned by hand."""
    driver, errors = connected(pendulum), []
    for turned in range(5, 200, 5):
        bench.board.wires.angle += 5
        errors.append(driver.read()["pendulum"] - turned * 2 * np.pi / 4096)
    return np.abs(errors).max()


@pytest.mark.parametrize("trouble", [{"fault": EncoderFault.CLONE}, {"held_bits": 8}], ids=str)
def test_a_clone_and_a_held_bus_are_read(pendulum, bench, cable, trouble):
    for wire, value in trouble.items():
        setattr(bench.board.wires, wire, value)
    assert angle_error(pendulum, bench) < 1e-5


def test_a_reset_at_any_moment_leaves_the_bus_working(bench):
    board, held = bench.board, 0
    for moment in np.arange(0.02, 0.022, 50e-6):
        board.run(moment)
        board.reset()
        held += board.wires.held_bits > 0
        board.run(0.015)
        board.wires.angle += 10
        board.run(0.004)
        board.write(b"\x02")
        board.run(0.002)
        assert struct.unpack("<I4f", board.read())[2] == pytest.approx(10 * 2 * np.pi / 4096)
        board.reset()
    assert held


@pytest.mark.parametrize(
    ("wire", "value", "words"),
    [("magnet", MAGNET_WEAK, "no magnet"), ("fault", EncoderFault.UNPLUGGED, "SDA on A4")],
)
def test_a_missing_magnet_or_encoder_is_named_until_it_is_back(
    pendulum, bench, cable, wire, value, words
):
    sound = getattr(bench.board.wires, wire)
    setattr(bench.board.wires, wire, value)
    driver = connected(pendulum)
    assert words in driver.problems[0]
    setattr(bench.board.wires, wire, sound)
    hold(driver, STOP, 8)
    assert not driver.problems


def test_a_clones_word_on_its_magnet_can_be_overruled(pendulum, bench, cable):
    bench.board.wires.magnet = 0
    assert not connected(pendulum, wiring=["trust_magnet"]).problems


@pytest.mark.parametrize(("flag", "words"), [(MAGNET_WEAK, "weak"), (MAGNET_STRONG, "strong")])
def test_a_poor_magnet_is_warned_of_once(pendulum, bench, cable, flag, words):
    bench.board.wires.magnet = MAGNET_FOUND | flag
    driver = connected(pendulum)
    hold(driver, STOP, 3)
    [warning] = driver.warnings
    assert words in warning and not driver.problems
