"""The car's compiled firmware with the shipped student, in the emulator."""

from types import SimpleNamespace

import numpy as np
import pytest

from sim2real import Board, Connection, build_firmware
from sim2real.deploy.drivers.student import StudentState
from sim2real.rigs.car.deploy import driver, relay, student_driver
from sim2real.rigs.car.deploy.protocol import Parser, drive_frame
from support.cars import BenchTransport
from support.radios import Relay
from support.stands import BUTTON, FLOOR, NO_FLOOR, TAPE, Car
from support.students import bench_with_student, shipped_step


def own_stop(word):
    reasons = shipped_step("car").reasons
    number = next(n for n, reason in enumerate(reasons) if reason and reason.word == word)
    return number + (StudentState.STOPPED if reasons[number].disarms else StudentState.HELD)


@pytest.fixture
def driving():
    return Car().start()


def test_power_a_stuck_button_or_a_glitch_never_starts_it():
    car = Car(is_pressed=True)
    assert not car.wait(1.5)
    car.board.hold(BUTTON, True)
    assert not car.wait(1)
    assert not (car.press(0.025) or car.wait(1))


@pytest.mark.parametrize("is_pressed", [False, True])
def test_a_reset_or_a_brown_out_stops_it_for_good(driving, is_pressed):
    driving.board.reset()
    driving.board.hold(BUTTON, not is_pressed)
    assert not driving.wait(0.3)
    driving.board.hold(BUTTON, True)
    assert not driving.wait(1.5) and driving.state() == StudentState.WAITING


def test_the_hardware_watchdog_ends_a_hang(driving):
    driving.board.hang()
    assert driving.wait(0.1)
    driving.wait(0.2)
    assert not driving.wait(1.5) and driving.state() == StudentState.WAITING


def test_the_button_stops_it_and_only_another_press_starts_it(driving):
    driving.press()
    assert not driving.wait(1) and driving.state() == StudentState.BY_BUTTON
    driving.press()
    assert driving.wait(1)


@pytest.mark.parametrize(
    ("word", "counts", "seconds"),
    [
        ("lifted", [NO_FLOOR] * 3, (0, 0.05)),
        ("lost", [FLOOR] * 3, (5.9, 0.2)),
        ("battery", [FLOOR, TAPE, FLOOR, 150], (0.4, 0.2)),
    ],
)
def test_a_stop_holds_after_its_cause_has_gone(driving, word, counts, seconds):
    driving.sense(*counts)
    driving.wait(seconds[0])
    assert driving.moves
    driving.wait(seconds[1])
    driving.sense(FLOOR, TAPE, FLOOR)
    assert not driving.wait(0.7) and driving.state() == own_stop(word)


def test_a_flat_battery_never_gets_a_motor_going():
    car = Car()
    car.sense(FLOOR, TAPE, FLOOR, battery=150)
    assert not (car.wait(0.2) or car.press() or car.wait(1.5))


def test_it_waits_for_an_obstacle_even_in_the_blind_zone(driving):
    wires = driving.board.wires
    wires.echo_us = 58 * 25
    driving.wait(0.2)
    wires.echo_us = 0
    assert not driving.wait(0.5) and driving.state() == own_stop("obstacle")
    wires.echo_us = 58 * 150
    assert driving.wait(0.3)


@pytest.mark.parametrize("stop", [drive_frame(1, 0, 0), b'{"N":100}'])
def test_a_host_stops_it_for_good(driving, stop):
    driving.board.write(stop)
    driving.wait(0.03)
    assert not driving.wait(1.2) and driving.state() == StudentState.BY_HOST


def test_it_stops_when_a_host_that_watches_falls_silent_and_else_needs_none(driving):
    assert driving.wait(2.5) and driving.state() == StudentState.DRIVING
    assert driving.wait(1.7) and driving.moves
    driving.wait(0.2)
    assert not driving.moves and driving.state() == StudentState.HOST_LOST
    driving.wait(1)
    driving.press()
    assert driving.wait(3) and driving.moves


def test_a_host_takes_over_and_the_button_then_does_nothing(driving):
    board = driving.board
    for sequence in range(1, 14):
        board.write(drive_frame(sequence, 41, 42))
        board.hold(BUTTON, sequence != 3)
        driving.wait(0.1)
        assert (board.duty(6), board.duty(5)) == (41, 42)
    assert Parser().feed(board.read())[-1].sequence == 13
    driving.wait(0.35)
    assert not driving.wait(1)


def test_a_step_is_short_and_does_not_disturb_the_echo(driving):
    plain, ranges = Board(build_firmware("car")), []
    for echo_us in range(4000, 23000, 1450):  # so that some end within a step
        driving.board.wires.echo_us = plain.wires.echo_us = echo_us
        driving.wait(0.2)
        plain.run(0.2)
        ranges.append(Parser().feed(driving.board.read())[-1].range_mm - echo_us / 5.8)
    assert driving.moves and np.abs(ranges).max() < 3
    assert 20_000 < driving.board.wires.longest_step < 16e6 / 50 / 4
    assert driving.board.wires.longest_wait < 16 * 15  # µs; 6 make a millimetre
    assert driving.board.spare_ram() > 512


@pytest.mark.parametrize(
    ("variant", "wiring"),
    [
        (None, ()),
        pytest.param("drv8835", ("swap_sides", "reverse_left", "swap_ir"), marks=pytest.mark.long),
    ],
)
def test_it_drives_the_l_track_on_either_shield_and_with_plugs_swapped(variant, wiring):
    bench = bench_with_student("car", "l_track", variant, wiring)
    bench.start_students()
    while bench.plant.world.running[0]:
        bench.advance(0.5)
    assert bench.result()["outcome"] == "completed" and bench.result()["scores"]["speed"] > 0.25


def test_a_host_watches_through_the_wi_fi_relay_and_loses_nothing(car, monkeypatch):
    bench = bench_with_student("car", "oval")
    bench.start_students()
    link = BenchTransport(bench, Relay())
    monkeypatch.setattr(student_driver, "open_transport", lambda *_: link)
    for module in student_driver, relay, driver:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: bench.time))
    host = student_driver.CarStudentDriver(Connection(car, None, "socket://relay:100"))
    host.connect()
    readings, commands = zip(*((host.read(), host.command) for _ in range(150)), strict=True)
    assert host.student == shipped_step("car").student.id
    assert np.diff([each["board_time"] for each in readings]).max() < 0.045
    assert bench.time - readings[-1]["board_time"] < 0.4 and host.state == StudentState.DRIVING
    mean_pwm = np.mean([list(each.values()) for each in commands])
    speed = bench.result()["scores"]["speed"]
    assert 0.00316 * mean_pwm == pytest.approx(speed, rel=0.1)  # the measured m/s a count
    host.close()
    link.wait(0.3)
    assert bench.pwm() == (0, 0)
