"""`doctor` and `limp` on the fake buses, as their owner sees them."""

import json
import re
import sys
from pathlib import Path

import pytest
import serial

from support.owner import Answers
from support.processes import as_an_ordinary_user
from support.servos import STS3215_AT_5V

pytestmark = pytest.mark.realtime
both = pytest.mark.parametrize("family", ["feetech", "dynamixel"])


@pytest.mark.parametrize(
    ("family", "baud_rate", "usb_latency", "echoes"),
    [
        ("feetech", 1_000_000, 0.001, True),
        ("feetech", 115_200, 0.016, False),
        ("dynamixel", 57_600, 0.016, True),
        ("dynamixel", 4_000_000, 0.001, False),
    ],
)
def test_the_baud_rate_and_lerobots_file_are_found(owner, family, baud_rate, usb_latency, echoes):
    bus = owner.plug_in(family, baud_rate=baud_rate, usb_latency=usb_latency)
    bus.echoes = echoes
    notes = owner.doctor()
    assert f"{baud_rate} baud" in notes and str(owner.file) in notes
    assert not owner.has_written()


def test_an_so101_kits_five_volts_are_enough(owner):
    owner.plug_in("feetech", products=STS3215_AT_5V)
    assert "3 servos" in owner.doctor()


@both
def test_a_noisy_line_is_not_taken_for_a_fault(owner, family):
    owner.plug_in(family).spoil_rate = 0.15
    assert "3 servos" in owner.doctor()
    assert len(owner.bus.spoiled) >= 3


@pytest.mark.parametrize(("family", "echoes"), [("feetech", True), ("dynamixel", False)])
def test_no_power_is_named(owner, family, echoes):
    bus = owner.plug_in(family)
    bus.power(False)
    bus.echoes = echoes
    assert "no power" in owner.problems()


@both
def test_a_broken_link_is_named(owner, family):
    owner.plug_in(family).break_link(after="pan")
    assert "between pan and lift" in owner.problems()


@both
def test_a_wrong_id_is_named(owner, family):
    owner.plug_in(family)["lift"]["id"] = 42
    assert re.search(r"lift \(id 2\), but id 42 does.*wrong id", owner.problems())


@both
@pytest.mark.parametrize("joints", [["elbow"], ["lift", "elbow"]])
def test_a_repeated_id_is_named(owner, family, joints):
    bus = owner.plug_in(family)
    for joint in joints:
        bus[joint]["id"] = 1
    assert "the same id" in owner.problems()


@both
def test_servos_whose_ids_were_swapped_are_refused(owner, family):
    bus = owner.plug_in(family)
    bus["lift"]["id"], bus["elbow"]["id"] = 3, 2
    assert "disagrees" in owner.problems()


@both
def test_a_hot_or_starved_servo_is_named(owner, family):
    bus = owner.plug_in(family)
    bus["pan"].temperature, bus["elbow"].volts = 85, 3.6
    problems = owner.problems()
    assert "pan (id 1) is too hot" in problems and re.search(r"elbow [^;]* voltage", problems)
    assert "lift" not in problems


def test_a_port_without_permission_is_named(owner, monkeypatch):
    Path(owner.plug_in("feetech").port).chmod(0)
    monkeypatch.setattr(serial.Serial, "open", as_an_ordinary_user()(serial.Serial.open))
    problems = owner.problems()
    assert "no permission" in problems and "dialout" in problems


@both
@pytest.mark.parametrize("field", ["homing_offset", "range_min", "range_max"])
def test_a_file_that_disagrees_with_the_servos_is_refused(owner, tmp_path, family, field):
    owner.plug_in(family)
    content = json.loads(owner.file.read_text())
    content["lift"][field] += 30
    (tmp_path / "old.json").write_text(json.dumps(content))
    assert f"lift's {field} is {content['lift'][field]}" in owner.problems(
        f"calibration:={tmp_path}/old.json"
    )
    assert not owner.has_written()


def test_a_second_arms_file_is_found_among_old_and_broken_ones(owner):
    """Its ids go on from the first arm's, and its file also has a base's wheels."""
    bus = owner.plug_in("feetech")
    content = json.loads(owner.file.read_text())
    for servo in bus.servos:
        servo["id"] = content[servo.joint]["id"] = servo["id"] + 6
    content["base_left_wheel"] = content["pan"] | {"id": 20, "range_min": 0, "range_max": 4095}
    (right := owner.file.with_name("None.json")).write_text(json.dumps(content))
    owner.file.with_name("empty.json").touch()
    owner.file.with_name("old.json").write_text('{"homing_offset": [0], "motor_names": ["pan"]}')
    owner.file.touch()
    assert str(right) in owner.doctor()


def test_a_joint_that_would_jump_to_its_servos_limit_is_refused(owner):
    """A Feetech clamps such a goal, and a Dynamixel drops it and keeps the stale one."""
    for family in "feetech", "dynamixel":
        pan = owner.plug_in(family, (1.9, -0.2, -0.2))["pan"]
        content = json.loads(owner.file.read_text())
        pan["max_position"] = content["pan"]["range_max"] = pan.position_at(1.7)
        pan["mode"] = 3 * (family == "dynamixel")
        owner.file.write_text(json.dumps(content))
        assert re.search(r"pan \(id 1\) stands 1\d° beyond", owner.problems())


@both
def test_a_servo_that_is_set_to_spin_is_refused(owner, family):
    owner.plug_in(family)["pan"]["mode"] = 1
    assert "pan (id 1) is in operating mode 1" in owner.problems()


@both
def test_going_limp_warns_first_and_takes_a_yes(owner, family, monkeypatch):
    bus = owner.plug_in(family)
    for servo in bus.servos:
        servo["torque_enable"] = 1
    for answers in [], [""], ["n"]:
        monkeypatch.setattr(sys, "stdin", Answers(*answers))
        owner.cli("limp", owner.rig, owner.port, status=1)
        assert "FALL" in owner.cli.errors and not owner.has_written()

    def agree():
        assert all(bus.torques_on())
        bus.spoil("unheard")
        return "y"

    monkeypatch.setattr(sys, "stdin", Answers(agree))
    owner.cli("limp", owner.rig, owner.port)
    assert not any(bus.torques_on())


@both
def test_what_is_left_of_a_broken_chain_can_be_made_limp(owner, family):
    bus = owner.plug_in(family)
    for servo in bus.servos:
        servo["torque_enable"] = 1
    bus["pan"].silent = True
    owner.cli("limp", owner.rig, owner.port, "--yes")
    assert bus.torques_on() == [True, False, False]
