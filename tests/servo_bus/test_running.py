"""`run`, `arm` and `stop` on the fake buses, judged by what the servos did."""

import json
import os
import signal
import time

import numpy as np
import pytest

from sim2real import find_rig
from sim2real.data.bags.recording import read_recording
from support.processes import wait_until
from support.servos import SPOILS, XM430

pytestmark = pytest.mark.realtime
both = pytest.mark.parametrize("family", ["feetech", "dynamixel"])
NO_JUMP = 0.02  # rad


def spoil_each_way(owner):
    for how in SPOILS:
        for joint in "pan", "elbow":
            owner.bus.spoil(how, joint)
            goals = len(owner.bus["lift"].goals)
            wait_until(lambda least=goals + 5: len(owner.bus["lift"].goals) > least, 30)
    assert len(owner.bus.spoiled) == 2 * len(SPOILS)


def assert_read_right(owner, bag):
    """The readings span what the joints did, and their speeds have the right size and sign."""
    rig = find_rig(owner.rig)
    raw = read_recording(bag, rig)[rig.topics.raw]
    for joint, angles in zip(owner.bus.joints, owner.bus.angles_since(0).T, strict=True):
        positions, speeds = raw[f"{joint}.position"], raw[f"{joint}.velocity"]
        ends = pytest.approx([angles.min(), angles.max()], abs=0.1)
        assert [positions.min(), positions.max()] == ends
        slopes = np.diff(positions) / np.diff(raw["board_time"])
        assert np.median(np.abs(slopes - (speeds[1:] + speeds[:-1]) / 2)) < 0.2
        assert speeds.min() < -0.3 and speeds.max() > 0.3
    assert "reports a speed" not in owner.graph.log()  # none had to be replaced


@pytest.mark.long
@pytest.mark.parametrize(("family", "flags"), [("feetech", []), ("dynamixel", ["--no-ros"])])
def test_it_arms_gently_rides_out_bad_packets_and_holds_at_a_stop(owner, tmp_path, family, flags):
    bus = owner.plug_in(family)
    owner.file = owner.file.rename(tmp_path / "my arm.json")
    with owner.running(f"calibration:={owner.file}", f"record:={tmp_path}/bag", *flags) as graph:
        time.sleep(0.3)
        assert not owner.has_written()
        owner.arm()
        spoil_each_way(owner)
        owner.wait_for_motion(0.7)
        assert "disarmed" not in graph.log()
        owner.stop()
        owner.wait_until_held()
        owner.arm()
        assert graph.interrupt()["outcome"] == "interrupted"
        owner.wait_until_held()
    assert bus.largest_jump() < NO_JUMP
    assert_read_right(owner, tmp_path / "bag")
    rig = find_rig(owner.rig)
    settings = read_recording(tmp_path / "bag", rig).details("servos")["settings"]
    assert [settings[each.joint]["p_gain"] for each in bus.servos] == [
        each["p_gain"] for each in bus.servos
    ]


USUAL_LEAD = 0.2  # rad by which a goal may lead a joint that is following it
FAULTS = [
    ("silent", True, "no answer from lift (id 2)"),
    ("temperature", 90, "lift (id 2) is too hot"),
    ("overloaded", True, "lift (id 2) is overloaded"),
    ("volts", 3.8, "lift (id 2) is short of voltage"),
]


@pytest.mark.study
@both
def test_a_failing_servo_stops_the_arm_and_is_named(owner, family):
    bus = owner.plug_in(family)
    lift = bus["lift"]
    with owner.running("--no-ros") as graph:
        for name, value, message in FAULTS:
            owner.arm()
            said, was, armings = len(graph.log()), getattr(lift, name), len(lift.jumps)
            setattr(lift, name, value)
            assert "elbow (id" not in owner.wait_for_news(message, said)
            owner.wait_until_held(but=["lift"])
            # Until the fault is read, the policy's goals switch a tripped Feetech on again.
            assert max(lift.jumps[armings:], default=0) < USUAL_LEAD
            del lift.jumps[armings:]
            goals = len(bus["pan"].goals)
            setattr(lift, name, was)
            lift.reboot()
            bus.move_by_hand({"lift": -0.2})
            time.sleep(2)
            assert len(bus["pan"].goals) == goals and not lift.has_torque  # not by itself
    assert "reports a speed" not in graph.log()
    assert bus.largest_jump() < NO_JUMP


@pytest.mark.study
@both
def test_after_a_brown_out_or_a_power_cut_nothing_moves_until_it_is_armed(owner, family):
    bus = owner.plug_in(family)
    with owner.running("--no-ros") as graph:
        owner.arm()
        said = len(graph.log())
        bus["elbow"].reboot()
        owner.wait_for_news("elbow (id 3)", said)
        owner.wait_until_held(but=["elbow"])
        assert not bus["elbow"].has_torque
        bus.move_by_hand({"elbow": 0.0})
        time.sleep(1.5)

        owner.arm()
        said = len(graph.log())
        bus.power(False)
        owner.wait_for_news("power", said)
        bus.move_by_hand({"pan": -1.0, "lift": 0.1, "elbow": -0.5})
        bus.power(True)
        owner.wait_for_news("connected:", said)
        time.sleep(0.5)
        assert not any(bus.torques_on())
        owner.arm()
    assert bus.largest_jump() < NO_JUMP


@pytest.mark.study
@both
def test_a_lost_packet_spoils_neither_arming_nor_a_stop(owner, family):
    bus = owner.plug_in(family)
    with owner.running("--no-ros"):
        bus.spoil_rate = 0.2
        for _ in range(3):
            owner.arm()
            owner.stop()
            owner.wait_until_held()
            for servo in bus.servos:
                servo["torque_enable"] = 0
            bus.move_by_hand({"pan": -0.8, "lift": 0.2, "elbow": -0.6})
    assert bus.largest_jump() < NO_JUMP


@pytest.mark.study
@both
def test_the_pose_is_held_whatever_ends_the_run(owner, family):
    bus = owner.plug_in(family)
    for node in "safety_stop", "bridge":
        with owner.running("armed:=true") as graph:
            owner.wait_for_motion()
            os.kill(graph.node(node), signal.SIGKILL)
            graph.result()
            owner.wait_until_held()
    with owner.running("armed:=true", "--no-ros") as graph:
        owner.wait_for_motion()
        assert "has it open" in owner.cli.refusal("limp", owner.rig, owner.port, "--yes")
        owner.wait_for_motion()
        bus.unplug()
        graph.wait_for("the link was lost")
        owner.wait_until_held()
    assert bus.largest_jump() < NO_JUMP


@pytest.mark.study
@both
def test_a_loaded_joint_does_not_sink_at_a_stop(owner, family):
    bus = owner.plug_in(family, (0, 0.5, -0.5))
    with owner.running("--no-ros", policy="reach.py"):
        owner.cli("arm", owner.rig)
        wait_until(lambda: bus["pan"].angle > 0.27, 30)
        time.sleep(2)
        start = bus.now()
        for _ in range(2):
            owner.stop()
            owner.wait_until_held()
            owner.cli("arm", owner.rig)
            time.sleep(0.8)
    owner.wait_until_held()
    assert abs(bus["lift"].angle - bus["lift"].target) > 0.02  # its sag
    assert np.ptp(bus.angles_since(start), axis=0).max() < 0.015


@pytest.mark.study
@both
def test_a_broken_link_does_not_swing_the_rest_back(owner, family):
    products = XM430 if family == "dynamixel" else None  # an XL330 overshoots by itself
    bus = owner.plug_in(family, (-1.8, -0.2, -0.2), products=products)
    with owner.running("--no-ros", "armed:=true", policy="reach.py") as graph:
        wait_until(lambda: bus["pan"].angle > -1.5, 30, graph.log)
        bus.break_link(after="pan")
        start = bus.now()
        graph.wait_for("between pan and lift")
        owner.wait_until_held(but=["lift", "elbow"])
    pans = bus.angles_since(start)[:, 0]
    assert pans.max() - pans[-1] < 0.1


@pytest.mark.study
@both
def test_a_reversed_servo_is_driven_as_its_file_says(owner, family):
    bus = owner.plug_in(family, reversed=["pan"])
    content = json.loads(owner.file.read_text())
    content["pan"]["drive_mode"] = 1
    if family == "dynamixel":  # it reverses itself, and is then calibrated
        bus["pan"]["drive_mode"] = 1
        content = bus.calibrate_as_lerobot()
        content["pan"]["drive_mode"] = 1
    owner.file.write_text(json.dumps(content))
    bus.move_by_hand({"pan": -0.4})
    with owner.running("--no-ros", "armed:=true", policy="reach.py") as graph:
        wait_until(lambda: abs(bus["pan"].target - 0.3) < 0.005, 30, graph.log)
        time.sleep(2)
        assert bus["pan"].angle == pytest.approx(0.3, abs=0.03)


@pytest.mark.study
def test_a_policy_is_refused_on_other_gains_than_were_measured(owner, tmp_path):
    bus, cli, bag = owner.plug_in("dynamixel"), owner.cli, tmp_path / "bag"
    params, run = tmp_path / "params.yaml", tmp_path / "run"
    cli(
        "measure",
        owner.rig,
        "excite",
        owner.port,
        "seconds:=12",
        "armed:=true",
        "--out",
        bag,
        "--no-ros",
    )
    assert bus.largest_jump() < NO_JUMP and not any(touches for *_, touches in bus.history)
    fit = cli("fit", owner.rig, bag, "--out", params)
    assert fit["good"] and fit["held_out"]["after"] < 0.005  # the pan's direction cannot be seen
    cli("train", owner.rig, "--params", params, "--steps", 1, "--out", run)
    words = owner.port, f"policy:={run}/policy.onnx", "armed:=true", "duration:=1", "--no-ros"
    assert cli("run", f"{owner.rig}_real", *words)["outcome"] == "duration"

    bus["lift"]["p_gain"], goals = 1500, len(bus["lift"].goals)
    assert "p_gain is 1500, not 800, on lift" in cli.refusal("run", f"{owner.rig}_real", *words)
    assert len(bus["lift"].goals) == goals


@pytest.mark.study
@both
def test_the_guard_keeps_it_off_the_table_and_stops_a_blocked_joint(owner, family):
    bus = owner.plug_in(family)
    with owner.running("--no-ros", "armed:=true", policy="dive.py") as graph:
        wait_until(lambda: bus["lift"].angle > 0.25, 30, graph.log)
        time.sleep(2)
    assert not any(touches for *_, touches in bus.history)
    with owner.running("--no-ros", "armed:=true") as graph:
        owner.wait_for_motion()
        bus.move_by_hand({"pan": bus["pan"].angle}, strength=20)
        graph.wait_for("pan does not follow", 30)
        bus.let_go()
        owner.wait_until_held()


@pytest.mark.study
@pytest.mark.parametrize(
    ("family", "registers", "start"),
    [
        ("feetech", {}, 0.3),
        ("feetech", {"phase": 28}, 0.3),  # it counts turns
        ("dynamixel", {}, 0.3),
        ("dynamixel", {}, 0.9),  # switched on beyond the wrap, so it reads a turn less
    ],
)
def test_a_joint_that_crosses_the_encoders_wrap(owner, tmp_path, family, registers, start):
    bus = owner.plug_in(family, (0.0, -0.2, -0.2), zeros=[3750, 200, 4000])
    for name, value in registers.items():
        bus["pan"][name] = value
    bus.move_by_hand({"pan": start})
    bus["pan"].reboot()
    wait_until(lambda: bus["pan"].is_on)
    bus.history.clear()
    with owner.running("--no-ros", f"record:={tmp_path}/bag"):
        owner.arm()
        owner.wait_for_motion(0.7)
        time.sleep(2)
    assert bus.largest_jump() < NO_JUMP
    assert_read_right(owner, tmp_path / "bag")
