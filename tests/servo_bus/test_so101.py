"""The makers' SO-101 on a fake bus: from its cable to a fitted arm, and on to a first run."""

import time

import numpy as np
import pytest

from sim2real import find_rig
from sim2real.data.bags.recording import read_recording
from support.owner import AtTerminal
from support.processes import wait_until
from support.servo_owner import make_arm
from support.servos import STS3215, XL330, XL430, XM430
from support.stock import PARKED

pytestmark = [pytest.mark.realtime, pytest.mark.study]
PRODUCTS = {"feetech": STS3215, "dynamixel": [XL430, XM430, XM430, XL430, XL330, XL330]}
both = pytest.mark.parametrize("family", PRODUCTS)
OVERTRAVEL = 0.06  # rad, by which real stops lie beyond the model's limits
WAVE = """
import math

class Controller:
    def act(self, readings):
        swing = 0.3 * math.sin(2 * readings["time"])
        joints = "shoulder_pan shoulder_lift elbow_flex wrist_flex wrist_roll gripper".split()
        return {f"{joint}.command": swing + 0.3 * (joint == "gripper") for joint in joints}
"""


@pytest.fixture
def so101(owner, data, tmp_path):
    def plug_in(family, pose=0.0, **options):
        model = data / "so101" / "so101_new_calib.xml"
        owner.arms[family] = rig = make_arm(tmp_path, family, model)
        (rig / "wave.py").write_text(WAVE)
        options |= {"model": model, "products": PRODUCTS[family], "full_turn": ["wrist_roll"]}
        return owner.plug_in(family, pose, **options)

    return plug_in


@both
@pytest.mark.parametrize("pose", PARKED)
def test_a_parked_arm_is_read_right_and_unfolds(owner, so101, tmp_path, family, pose):
    bus = so101(family, pose, overtravel=OVERTRAVEL)
    with owner.running("--no-ros", f"record:={tmp_path}/bag") as graph:
        parked = bus.angles
        owner.arm()
        wait_until(lambda: abs(bus["shoulder_lift"].angle) < 0.5, 20, graph.log)
    rig = find_rig(owner.rig)
    raw = read_recording(tmp_path / "bag", rig)[rig.topics.raw]
    read = [raw[f"{joint}.position"][0] for joint in bus.joints]
    assert bus.largest_jump() < 0.02
    assert read[:5] == pytest.approx(parked[:5], abs=0.01)
    assert read[5] == pytest.approx(parked[5], abs=OVERTRAVEL + 0.01)  # shut is its lower limit


@both
@pytest.mark.parametrize("usb_latency", [0.001, 0.016])
def test_the_share_of_a_tick_that_six_servos_take(owner, so101, tmp_path, family, usb_latency):
    """From a request for readings to the goals that answer them. Run with -s when idle."""
    bus = so101(family, usb_latency=usb_latency)
    with owner.running("--no-ros", f"record:={tmp_path}/bag") as graph:
        owner.arm()
        began = bus.now()
        time.sleep(4)
        ticks = [(when, each.instruction) for when, each in bus.requests if when > began]
    asked = np.array([when for when, instruction in ticks if instruction == 0x82])
    sent = np.array(
        [when for when, instruction in ticks if instruction == 0x83 and when > asked[0]]
    )
    spans = 1000 * (sent - asked[np.searchsorted(asked, sent) - 1])
    rate = (len(sent) - 1) / (sent[-1] - sent[0])
    print(f"\n{family}, USB latency {1000 * usb_latency:g} ms: goals at {rate:.1f} Hz,", end=" ")
    print(
        "{:.1f} ms after the request, 99% within {:.1f} ms".format(*np.percentile(spans, [50, 99]))
    )
    assert "disarmed" not in graph.log()


def test_setup_goes_from_the_cable_to_a_first_run(owner, data, tmp_path):
    """The guide's two commands, with little training. Run with -s for the time that it takes."""
    model, out = data / "so101" / "so101_new_calib.xml", tmp_path / "mine"
    owner.arms["feetech"] = rig = tmp_path / "arm"
    options = {"model": model, "full_turn": ["wrist_roll"], "overtravel": OVERTRAVEL}
    bus = owner.plug_in("feetech", PARKED[0], **options)
    bus.spoil_rate = 0.01
    began = time.time()
    owner.cli("new", rig, "--model", model, "--bus", "feetech", "--task", "point")
    with AtTerminal("setup", rig, owner.port, "steps:=4000", "duration:=4", "--out", out) as user:
        while said := user.question():
            assert "Failed:" not in said
            if "surer with another" in said or "Do that?" in said:  # rounds have their own study
                user.type("n\n")
                continue
            user.type("y\n" if "Start?" in said or "Run it?" in said else "\n")
        result = user.result()
    assert result["outcome"] == "completed" and result["agrees"] is not None, user.screen
    print(f"\nfitted after {(out / 'params.yaml').stat().st_mtime - began:.0f} s")
    assert bus.largest_jump() < 0.02 and all(bus.torques_on())
    assert not any(touches for _, angles, touches in bus.history if angles[1] > -1)  # unfolded
    fitted = find_rig(rig).params(out / "params.yaml")
    for servo in bus.servos:
        stiffness = servo.gains()[0] * servo.product.stall_torque
        gain = fitted.parameters[f"{servo.joint}.gain"]
        assert gain.range[0] < stiffness < gain.range[1]
        limit = fitted[f"{servo.joint}.force_limit"]  # which `excite` is too gentle to reach
        assert limit == pytest.approx(servo.product.stall_torque, rel=0.2)
        if servo.joint != "wrist_roll":  # which lifts no weight that would show its gain's scale
            assert gain.value == pytest.approx(stiffness, rel=0.2)
