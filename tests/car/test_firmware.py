"""The compiled binary, in simavr."""

import random

import numpy as np
import pytest

from sim2real import Scenario
from sim2real.deploy.drivers import flashing
from sim2real.rigs.car.deploy.bench import CarBench
from sim2real.rigs.car.deploy.protocol import MM_PER_S, Parser, crc8, drive_frame
from support.cars import CarThroughFirmware


def booted(car, shield=None):
    bench = CarBench(
        car, car.params().fixing(delay=0), Scenario(randomise=False, course="wall"), shield
    )
    bench.advance(0.05)
    return bench


@pytest.mark.parametrize(
    ("shield", "pwm", "levels"),
    [
        ("tb6612", (60, 45), {8: True, 7: True, 3: True}),
        ("tb6612", (60, -45), {8: True, 7: False, 3: True}),
        ("tb6612", (-60, 255), {8: False, 7: True, 3: True}),
        ("drv8835", (60, 45), {7: True, 8: False, 3: None}),
        ("drv8835", (60, -45), {7: True, 8: True, 3: None}),
        ("drv8835", (-60, 255), {7: False, 8: False, 3: None}),
    ],
)
def test_the_pins_of_each_shield(car, shield, pwm, levels):
    bench = booted(car, shield)
    assert (bench.board.duty(6), bench.board.duty(5)) == (0, 0)
    bench.write(drive_frame(1, *pwm))
    bench.advance(0.04)
    assert (bench.board.duty(6), bench.board.duty(5)) == (abs(pwm[0]), abs(pwm[1]))
    assert {pin: bench.board.level(pin) for pin in levels} == levels


def test_telemetry_comes_at_25_hz_with_true_readings(car):
    frames = Parser().feed(booted(car).advance(1.0))
    assert np.mean(np.diff([frame.milliseconds for frame in frames])) == pytest.approx(40, abs=0.1)
    assert np.mean([frame.range_mm for frame in frames[2:]]) == pytest.approx(1488, abs=5)
    assert {(frame.ir_centre, frame.battery) for frame in frames} == {(850, 190)}
    assert {frame.flags for frame in frames} == {1, 3}


@pytest.mark.parametrize("echo_us", [0, -1], ids=["no echo", "stuck high"])
def test_a_bad_echo_reads_zero_and_does_not_slow_it(car, echo_us):
    board = booted(car).board
    board.wires.echo_us = echo_us
    board.run(1.0)
    frames = Parser().feed(board.read())
    assert len(frames) >= 24 and {frame.range_mm for frame in frames[3:]} == {0}


def test_the_watchdog_after_a_long_idle_and_the_relays_stop(car):
    bench = booted(car)
    bench.board.run(3)
    bench.write(drive_frame(9, 60, 60))
    assert Parser().feed(bench.advance(0.41))[-1].sequence == 9 and bench.pwm() == (60, 60)
    bench.advance(0.02)  # the frame took 19 ms to arrive
    assert bench.pwm() == (0, 0)
    bench.write(drive_frame(10, 60, 60) + b'{"N":100}')
    bench.advance(0.04)
    assert bench.pwm() == (0, 0)


@pytest.mark.parametrize("lost", [0, 1, 3])
def test_closing_repeats_its_stop_sooner_than_the_watchdog_would_act(car, monkeypatch, lost):
    host = CarThroughFirmware(car, car.params().fixing(delay=0, drop_rate=0), monkeypatch)
    for _ in range(3):
        host.send({"left": 60, "right": 60}, host.read())
    write, writes, began = host.link.write, iter(range(99)), host.now
    host.link.write = lambda *frame: next(writes) < lost or write(*frame)
    assert host.bench.pwm() == (60, 60)
    host.close()
    assert host.bench.pwm() == (0, 0) and host.now - began < 0.25


def test_speed_mode_drives_at_about_that_speed(car):
    bench = booted(car)
    bench.write(drive_frame(1, 200, 200, MM_PER_S))
    bench.advance(0.4)
    assert bench.plant.truth()["speed"] == pytest.approx(0.2, rel=0.05)


def test_junk_never_moves_a_motor(car):
    bench, rng, good = booted(car), random.Random(0), drive_frame(1, 90, 90)
    junk = [b"{Factory}{WA_OK}{WA_NO}{Heartbeat}", good.lower(), good[1:], good[:-1] + b"0}"]
    junk += [b"{%s%02X}" % (body, crc8(body)) for body in (b"D012005A005A5A", b"X011005A005A5A")]
    junk += [rng.randbytes(30) for _ in range(20)]
    junk += [good[:i] + bytes([good[i] ^ 1 << rng.randrange(8)]) + good[i + 1 :] for i in range(18)]
    for each in junk:
        bench.write(each)
        bench.advance(0.04)
        assert bench.pwm() == (0, 0), each
    bench.write(good)
    bench.advance(0.04)
    assert bench.pwm() == (90, 90)


def test_the_variant_that_was_flashed_last_is_the_default(cli, monkeypatch):
    flashed = []
    monkeypatch.setattr(flashing, "flash", lambda image, _: flashed.append(image.read_bytes()))
    for words in (), ("--variant", "drv8835"), ():
        cli("firmware", "car", "--flash", "a port", *words)
    assert flashed[0] != flashed[1] == flashed[2] and "--variant drv8835" in cli.errors


def test_the_firmware_command_builds_and_refuses_a_missing_port(cli, tmp_path):
    cli("firmware", "car", "--out", tmp_path / "car.hex")
    assert (tmp_path / "car.hex").read_text().strip().endswith(":00000001FF")
    assert "no such device" in cli.refusal("firmware", "car", "--flash", tmp_path / "absent")
