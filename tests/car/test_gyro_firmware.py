"""The compiled firmware with each gyro, and with none."""

import math
import re

import numpy as np
import pytest

from sim2real import Board, build_firmware
from sim2real.deploy.avr.board import EncoderFault
from sim2real.rigs.car.deploy.bench import GYROS
from sim2real.rigs.car.deploy.protocol import NO_ANGLE, Parser, drive_frame
from sim2real.rigs.car.identify.gyro import has_gyro
from support.cars import CarThroughFirmware
from support.radios import Relay

STOP = {"left": 0, "right": 0}


def board_with(gyro, **wires):
    board = Board(build_firmware("car"))
    for wire, value in (GYROS[gyro] | wires).items():
        setattr(board.wires, wire, value)
    return board


def drive(board, seconds, pwm=0, ask=True):
    """What the board sends meanwhile."""
    for tick in range(round(seconds / 0.04)):
        board.write(drive_frame(tick, pwm, pwm, ask_for_gyro=ask))
        board.run(0.04)
    return board.read()


def degrees_a_second(output):
    angles = [frame.angle for frame in Parser().feed(output)]
    assert NO_ANGLE not in angles
    return np.diff(np.unwrap(angles, period=4000)).mean() / 40 / 0.04


@pytest.mark.parametrize(
    ("gyro", "up", "rate"),
    [("mpu6050", 3, 57), ("mpu6050", -2, -700), ("qmi8658c", 1, -57), ("qmi8658c", -3, 700)],
)
def test_each_chip_gives_the_turn_to_the_left_however_it_is_mounted(gyro, up, rate):
    board = board_with(gyro, gyro_up=up, yaw_rate=rate)
    drive(board, 0.8)
    assert degrees_a_second(drive(board, 0.4)) == pytest.approx(rate, rel=0.005)


def test_a_gyro_frame_holds_what_a_plain_one_does():
    board = board_with("mpu6050", echo_us=22_000)
    for channel, counts in enumerate((1023, 1, 682, 207)):
        board.set_analog(channel, counts)
    plain, packed = (Parser().feed(drive(board, 0.32, ask=ask))[-1] for ask in (False, True))
    assert packed[2:5] == (682, 1, 1023) and packed.range_mm == pytest.approx(3793, abs=3)
    assert (packed.sequence, packed.battery, packed.flags) == (plain.sequence, 207, plain.flags)


@pytest.mark.parametrize("gyro", ["mpu6050", "qmi8658c"])
@pytest.mark.parametrize(
    "trouble",
    [
        {"gyro_restarts": 1},
        {"held_bits": 8},
        {"fault": EncoderFault.STALLED_BUS},
        {"fault": EncoderFault.UNPLUGGED},
        {"fault": EncoderFault.STRAY_ZERO},
    ],
    ids=str,
)
def test_trouble_on_the_bus_is_reported_and_then_cured(gyro, trouble):
    board = board_with(gyro, yaw_rate=90)
    drive(board, 0.8)
    for wire, value in trouble.items():
        setattr(board.wires, wire, value)
    assert Parser().feed(drive(board, 0.16, pwm=60))[-1].angle == NO_ANGLE
    board.wires.fault = EncoderFault.NONE
    drive(board, 0.8, pwm=60)
    assert degrees_a_second(drive(board, 0.2, pwm=60)) == pytest.approx(90, rel=0.01)


@pytest.mark.parametrize("gyro", ["no-gyro", "stuck-bus"])
def test_with_a_dead_bus_it_keeps_its_rate_and_stops_the_motors_on_time(gyro):
    board = board_with(gyro)
    drive(board, 0.12)
    frames = Parser().feed(drive(board, 1, pwm=60))
    assert len(frames) >= 24 and {frame.angle for frame in frames} == {NO_ANGLE}
    assert set(np.diff([frame.milliseconds for frame in frames])) <= {39, 40, 41}
    board.run(0.37)  # the last drive frame came 21 ms ago
    assert board.duty(5) == board.duty(6) == 60
    board.run(0.02)
    assert board.duty(5) == board.duty(6) == 0


@pytest.mark.parametrize("gyro", GYROS)
def test_a_plain_drive_frame_is_answered_by_plain_telemetry_whatever_the_gyro(gyro):
    board = board_with(gyro)
    assert b"{G" in drive(board, 0.2)
    drive(board, 0.08, ask=False)
    output = drive(board, 0.4, pwm=60, ask=False).partition(b"}")[2]
    assert re.fullmatch(rb"(\{T[0-9A-F]{24}\}){8,}(\{[0-9A-FT]*)?", output)


@pytest.mark.parametrize("wifi", [False, True], ids=["usb", "wifi"])
@pytest.mark.parametrize("gyro", ["no-gyro", "qmi8658c"])
def test_the_driver_drives_any_board_and_knows_at_once_whether_it_has_a_gyro(
    car, monkeypatch, gyro, wifi
):
    relay = Relay() if wifi else None
    source = CarThroughFirmware(car, car.params(), monkeypatch, variant=gyro, relay=relay)
    readings = []
    for _ in range(20):
        readings.append(source.read())
        source.send({"left": -60, "right": 60}, readings[-1])
    assert {has_gyro(each) for each in readings} == {gyro == "qmi8658c"}
    assert source.bench.pwm() == (-60, 60) and not (relay and relay.lost)
    if gyro == "qmi8658c":
        bias = math.radians(source.bench.board.wires.gyro_bias)
        assert readings[-1]["gyro"] - bias == pytest.approx(source.world.velocity("yaw"), rel=0.03)


@pytest.mark.parametrize(("lost", "is_known"), [(2, True), (6, False)])
def test_the_rate_bridges_lost_frames_only_while_the_angle_cannot_have_wrapped(
    car, monkeypatch, lost, is_known
):
    source = CarThroughFirmware(car, car.params(), monkeypatch)
    source.bench.board.wires.gyro_bias = 300
    for _ in range(3):
        source.send(STOP, source.read())
    source.bench.advance(0.04 * lost)
    expected = math.radians(300) if is_known else math.nan
    assert source.read()["gyro"] == pytest.approx(expected, rel=0.01, nan_ok=True)
