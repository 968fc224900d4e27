"""The host's side, against fakes of upstream's firmware, in simulated time."""

import os
import signal
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real import LinkError, RigStopped, UserError
from sim2real.rigs.pendulum.protocol import Dialect, motion_request, parse_state
from support.pendulums import (
    STOP,
    Cable,
    FakeUpstream,
    Upstream,
    accelerating,
    arm,
    connected,
    hold,
)
from support.processes import background, wait_until

PUSH = accelerating(150.0)
DIALECTS = ["newer", "older", "fork"]


@pytest.fixture
def plugged(monkeypatch):
    def plug(*arguments, **keywords):
        fake = Upstream(*arguments, **keywords)
        return fake, Cable(fake, monkeypatch)

    return plug


@given(st.binary(max_size=24) | st.binary(min_size=20, max_size=20))
def test_any_bytes_give_a_sane_state_or_none(reply):
    if parsed := parse_state(reply, Dialect.NEWER):
        assert struct.pack("<I4f", parsed[0], *parsed[1]) == reply and np.isfinite(parsed[1]).all()
        assert np.array_equal(parse_state(reply, Dialect.OLDER)[1], -parsed[1])


def test_the_documented_acceleration():
    assert motion_request(PUSH).hex() == "0300001643"


@given(st.floats(-150, 150) | st.floats(1e-38, 1e-32))
def test_no_command_ends_in_a_byte_that_could_be_a_request(value):
    assert not 1 <= motion_request(accelerating(value))[-1] <= 9


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_is_read_zeroed_and_driven(pendulum, plugged, dialect):
    fake, _ = plugged(dialect)
    driver = connected(pendulum)
    assert "no watchdog" in driver.warnings[0]
    fake.state[:] = 0.5, 0.25, 0, -2
    assert list(driver.read().values())[:4] == [0.5, 0.25, 0, -2]
    first = arm(driver).read()
    assert b"\x04" not in fake.requests and (first["arm"], first["pendulum"]) == (0, 0)
    assert hold(driver, PUSH, 3)["arm"][-1] > 0
    assert fake.engaged and fake.requests[-1].hex() == "0300001643"
    hold(driver, STOP, 1)
    assert not fake.engaged


@pytest.mark.parametrize("was_driven", [False, True])
def test_a_move_with_no_fresh_zero_is_refused_aloud(pendulum, plugged, was_driven):
    fake, _ = plugged()
    driver = connected(pendulum)
    if was_driven:
        hold(arm(driver), PUSH, 2)
        hold(driver, STOP, 1)
    with pytest.raises(RigStopped, match="place is unknown"):
        hold(driver, PUSH, 2)
    assert not fake.engaged and driver.read()


def test_upstreams_first_firmware_is_recognised_and_never_driven(pendulum, plugged):
    fake, _ = plugged("first")
    with pytest.raises(UserError, match=r"first firmware.*--variant steps1600.*D3"):
        connected(pendulum)
    assert {request[0] for request in fake.requests} == {1, 2, 5}


class OutOfDate(Upstream):
    """sim2real's first firmware spoke upstream's protocol, and answered A5 but not 09."""

    def _answer(self, code, *payload):
        return b"\xa5" if code == 0xA5 else super()._answer(code, *payload)


def test_a_firmware_of_ours_that_is_out_of_date_must_be_flashed_and_never_moves(
    pendulum, monkeypatch
):
    Cable(fake := OutOfDate(), monkeypatch)
    with pytest.raises(LinkError, match=r"out of date.*sim2real firmware pendulum --flash"):
        connected(pendulum)
    assert not {3, 4, 7} & {request[0] for request in fake.requests}


@pytest.mark.parametrize("dialect", ["older", "fork"])
def test_position_mode_is_refused_on_old_dialects(pendulum, plugged, dialect):
    plugged(dialect)
    with pytest.raises(UserError, match="position"):
        connected(pendulum, "mode=position")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("trouble", ["slow", *range(1, 9)])
def test_a_slow_or_lost_reply_never_gives_the_wrong_dialect(pendulum, plugged, dialect, trouble):
    """The older ones negate the state, so a mistake here would reverse the arm."""
    fake, cable = plugged(dialect)
    replies = iter(range(10**6))
    cable.lag = 0.15 * (trouble == "slow")
    cable.to_host = lambda data: data[next(replies) == trouble :]
    driver = connected(pendulum)
    cable.lag, fake.state[1] = 0, 0.25
    assert hold(driver, STOP, 10)["pendulum"][-1] == 0.25


def test_arming_waits_for_a_swinging_pendulum(pendulum, plugged):
    fake, _ = plugged()
    driver = connected(pendulum)
    for tick in range(30):
        fake.state[1] = 0.1 * np.sin(tick)
        assert not driver.prepare(driver.read())


def test_a_pendulum_that_was_being_balanced_is_not_taken_to_hang_still(pendulum, plugged):
    fake, _ = plugged()
    driver = arm(connected(pendulum))
    fake.state[1] = np.pi
    hold(driver, accelerating(0.0), 20)
    assert not driver.prepare(driver.read())  # stopped and armed again between two readings
    driver.read()
    assert not fake.engaged and fake.state[1] == np.pi


@pytest.mark.parametrize("lost", [b"\x06", b"\x08"])
@pytest.mark.parametrize("way", ["to_board", "to_host"])
def test_a_zeroing_that_is_not_confirmed_is_repeated(pendulum, plugged, way, lost):
    fake, cable = plugged()
    driver, losses = connected(pendulum), []

    def lose_once(data):
        if data != b"\x06\x08" or losses:
            return data
        losses.append(lost)
        return data.replace(lost, b"")

    setattr(cable, way, lose_once)
    fake.state[:2] = 1.5, 0.25
    first = arm(driver).read()
    assert losses and (first["arm"], first["pendulum"]) == (0, 0) == tuple(fake.state[:2])


def test_a_zeroing_that_is_never_confirmed_refuses_to_arm(pendulum, plugged):
    fake, cable = plugged()
    driver = connected(pendulum)
    cable.to_host = lambda data: data if len(data) > 2 else b""
    with pytest.raises(RigStopped, match="zeroing"):
        arm(driver)
    hold(driver, PUSH, 1)
    assert b"\x04" not in fake.requests


def test_nothing_waits_between_arming_and_the_first_command(pendulum, plugged):
    fake, _ = plugged()
    driver = connected(pendulum)
    hold(driver, STOP, 10)
    reading, began = driver.read(), fake.time
    assert driver.prepare(reading)
    hold(driver, PUSH, 1)
    assert fake.engaged and fake.time - began <= 0.021


def test_the_host_notices_an_arm_that_has_gone_limp(pendulum, plugged):
    fake, _ = plugged()
    driver = arm(connected(pendulum))
    hold(driver, accelerating(20), 3)
    fake.write(b"\x05")
    with pytest.raises(RigStopped, match="no steps"):
        hold(driver, accelerating(20), 17)


def test_an_arm_that_waits_at_its_limit_is_not_taken_for_limp(pendulum, plugged):
    fake, _ = plugged()
    driver = arm(connected(pendulum))
    hold(driver, PUSH, 1)
    fake.state[0], fake.engaged = np.radians(125), False  # so that it makes no step at all
    assert np.ptp(hold(driver, PUSH, 60)["arm"]) == 0


def test_a_stop_that_is_lost_is_sent_again(pendulum, plugged):
    fake, cable = plugged()
    driver = arm(connected(pendulum))
    reading = driver.read()
    driver.send(PUSH, reading)
    cable.to_board = lambda data: b""
    driver.send(STOP, reading)
    cable.to_board = bytes
    assert fake.engaged and driver.read() and not fake.engaged


def test_closing_stops_a_board_that_still_waits_for_a_payload(pendulum, plugged):
    fake, _ = plugged()
    driver = arm(connected(pendulum))
    hold(driver, PUSH, 1)
    fake.write(b"\x03")
    driver.close()
    assert not fake.engaged


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("lost", [1, 2, 8])
def test_closing_repeats_its_stop_until_the_arm_stands(pendulum, plugged, dialect, lost):
    fake, cable = plugged(dialect)
    driver, stops = arm(connected(pendulum)), iter(range(10**6))
    hold(driver, PUSH, 2)
    cable.to_board = lambda data: b"" if b"\x05" in data and next(stops) < lost else data
    driver.close()
    assert not fake.engaged and not driver.may_be_moving


@pytest.mark.parametrize("lost", [b"\x05", b""], ids=["the stops", "everything"])
def test_a_stop_that_never_arrives_is_owned_up_to_until_one_does(pendulum, plugged, lost):
    fake, cable = plugged()
    driver = arm(connected(pendulum))
    hold(driver, PUSH, 2)
    cable.to_board = lambda data: b"" if lost in data else data
    driver.close()
    assert fake.engaged and driver.may_be_moving
    cable.to_board = bytes
    driver.connect()
    hold(driver, STOP, 3)
    assert not fake.engaged and not driver.may_be_moving


def test_a_cable_that_comes_out_after_a_stop_is_no_cause_for_alarm(pendulum, plugged):
    _, cable = plugged()
    driver = arm(connected(pendulum))
    hold(driver, PUSH, 2)
    hold(driver, STOP, 5)
    cable.to_board = lambda data: b""
    driver.close()
    assert not driver.may_be_moving


def test_clock_wrap_and_short_replies_are_survived_but_a_reboot_is_not(pendulum, plugged):
    fake, cable = plugged(clock=2**32 - 1_100_000)
    driver = connected(pendulum, wiring=["reverse_encoder"])
    fake.state[1] = 1
    replies = iter(range(10**6))
    cable.to_host = lambda data: data[:11] if next(replies) in (20, 21) else data
    readings = hold(driver, STOP, 80)
    times = readings["board_time"]
    assert times[0] < 2**32 / 1e6 < times[-1] < times[0] + 2
    assert (np.diff(times) > 0).all() and (readings["pendulum"] == -1).all()
    assert driver.health()["drops"] == pytest.approx(2 / 83, abs=0.001)
    fake.reboot()
    with pytest.raises(LinkError, match="restarted"):
        driver.read()


def test_a_late_loop_is_warned_of(pendulum, plugged):
    _, cable = plugged()
    driver = connected(pendulum)
    for _ in range(14):
        driver.read()
        cable.sleep(0.04)
    assert "running late" in driver.warnings[-1]


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize("fate", ["killed", "unplugged"])
def test_a_run_on_upstreams_firmware_is_stopped_if_killed_and_says_so_if_unplugged(tmp_path, fate):
    (tmp_path / "push.py").write_text(
        "class Controller:\n    def act(self, readings):\n        return {'acceleration': 0.01}\n"
    )
    with FakeUpstream() as fake:
        words = f"port:={fake.port}", f"policy:={tmp_path}/push.py", "armed:=true", "--no-ros"
        with background("run", "pendulum_real", *words) as graph:
            wait_until(lambda: fake.engaged, 90, graph.log)
            if fate == "killed":
                os.killpg(graph.process.pid, signal.SIGKILL)
                wait_until(lambda: not fake.engaged)
            else:
                fake.silent = True
                graph.wait_for("MAY STILL BE MOVING")
                assert graph.interrupt()["may_be_moving"] and graph.process.returncode == 1
