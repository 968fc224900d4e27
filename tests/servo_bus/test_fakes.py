"""The fakes against the worked examples in their makers' manuals, so that they can be trusted."""

from dataclasses import replace

import pytest
import serial

from support.processes import wait_until
from support.ros_robot import ARM
from support.servos import STS3215, XM430, FakeBus

pytestmark = pytest.mark.realtime


def exchange(bus, request, size, baud_rate=1_000_000, seconds=10):
    with serial.Serial(bus.port, baud_rate, timeout=seconds) as port:
        port.write(bytes.fromhex(request))
        return port.read(size).hex(" ")


def test_a_dynamixel_answers_as_in_its_manual():
    w210 = replace(XM430, registers=XM430.registers | {"model": 1030, "firmware": 38})
    with FakeBus(ARM, w210, zeros=[166]) as bus:
        assert exchange(bus, "ff ff fd 00 fe 03 00 01 31 42", 28) == (
            "ff ff fd 00 01 07 00 55 00 06 04 26 65 5d ff ff fd 00 02 07 00 55 00 06 04 26 6f 6d"
        )
    with FakeBus(ARM, w210, zeros=[166]) as bus:
        assert exchange(bus, "ff ff fd 00 01 07 00 02 84 00 04 00 1d 15", 15) == (
            "ff ff fd 00 01 08 00 55 00 a6 00 00 00 8c c0"
        )
        exchange(bus, "ff ff fd 00 01 09 00 03 74 00 00 02 00 00 ca 89", 11)
        assert bus["pan"]["goal_position"] == 512
        assert not bus["pan"].has_torque


def test_a_feetech_servo_answers_only_at_its_own_baud_rate():
    read_position = "ff ff 01 04 02 38 02 be"
    with FakeBus(ARM, STS3215, zeros=[0x518]) as bus:
        assert exchange(bus, read_position, 8, baud_rate=115_200, seconds=0.1) == ""
        wait_until(lambda: bus.requests)
        assert exchange(bus, read_position, 8) == "ff ff 01 04 00 18 05 dd"


def test_a_careless_driver_is_caught():
    with FakeBus(ARM, STS3215, zeros=[2048]) as bus:
        exchange(bus, "ff ff 01 04 03 28 01 ce", 6)  # torque on, with the stale goal
        exchange(bus, "ff ff 01 04 03 15 10 d2", 6)  # the P gain
        wait_until(lambda: bus["pan"].angle < -0.3)
        assert bus.largest_jump() == pytest.approx(0.4, abs=0.01)
        assert bus.eeprom_writes() == [("pan", "p_gain", 16)]
