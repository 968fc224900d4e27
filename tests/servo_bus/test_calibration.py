"""Finding a robot's calibration and its adapter, calibrating by hand, and the first run."""

import json
import math
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from serial.tools import list_ports

from sim2real import Connection, UserError, find_rig, read_recording
from sim2real.deploy.drivers.hardware import make_driver
from sim2real.deploy.drivers.servos.calibration import lerobot_folder
from sim2real.scaffold.new import make_rig
from support.owner import Answers
from support.servos import STS3215, XM430, FakeBus

pytestmark = pytest.mark.realtime

TURRET = """
<mujoco>
  <compiler angle="radian"/>
  <default><joint damping="0.3" armature="0.01"/><position kp="8" inheritrange="1"/></default>
  <worldbody>
    <body name="base"><body name="turret" pos="0 0 0.2">
      <joint name="pan" axis="0 0 1" range="-0.3 0.7"/>
      <geom type="capsule" size="0.015" fromto="0 0 0 0.1 0 0" mass="0.1"/>
      <body name="dial" pos="0.15 0 0">
        <joint name="roll" axis="1 0 0" range="-0.5 0.5"/>
        <geom size="0.02" mass="0.05"/>
      </body>
    </body></body>
  </worldbody>
  <actuator><position name="pan" joint="pan"/><position name="roll" joint="roll"/></actuator>
</mujoco>
"""
POSE = [0.4, -0.2]
CH343, CH340, UNO = (0x1A86, 0x55D3), (0x1A86, 0x7523), (0x2341, 0x0043)


@pytest.fixture(autouse=True)
def lerobot(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "lerobot"))
    return tmp_path / "lerobot"


def new_rig(folder, bus="feetech", old="", new=""):
    (model := folder / "turret.xml").write_text(TURRET)
    make_rig(folder / "turret", model, bus=bus)
    code = folder / "turret" / "rig.py"
    code.write_text("from sim2real import Conventions\n" + code.read_text().replace(old, new))
    return find_rig(folder / "turret")


def read_pose(rig, port="", calibration=None):
    settings = rig.settings(rig.params(None))
    with closing(make_driver(Connection(rig, settings, port, calibration=calibration))) as driver:
        driver.connect()
        reading = driver.read()
    return pytest.approx([reading["pan.position"], reading["roll.position"]], abs=0.02)


def plug_in(monkeypatch, chips):
    devices = [
        SimpleNamespace(device=bus.port, vid=vid, pid=pid, description="USB serial")
        for bus, (vid, pid) in chips.items()
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: devices)


def test_lerobots_folder_follows_its_variables(monkeypatch):
    for variable in "HF_LEROBOT_CALIBRATION", "HF_LEROBOT_HOME", "HF_HOME", "XDG_CACHE_HOME":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", "/home/me")
    assert str(lerobot_folder()) == "/home/me/.cache/huggingface/lerobot/calibration"
    for variable, folder in {
        "XDG_CACHE_HOME": "/home/me/x/huggingface/lerobot/calibration",
        "HF_HOME": "/home/me/x/lerobot/calibration",
        "HF_LEROBOT_HOME": "/home/me/x/calibration",
        "HF_LEROBOT_CALIBRATION": "/home/me/x",
    }.items():
        monkeypatch.setenv(variable, "~/x")
        assert str(lerobot_folder()) == folder


def test_the_follower_is_found_among_other_devices_and_files(tmp_path, monkeypatch, lerobot):
    rig = new_rig(tmp_path)
    with (
        FakeBus(TURRET, STS3215, POSE) as follower,
        FakeBus(TURRET, STS3215, zeros=[500, 700]) as leader,
        FakeBus(TURRET, STS3215, zeros=[900, 100]) as other,
        FakeBus(TURRET, STS3215) as arduino,
    ):
        follower.calibrate_as_lerobot(lerobot / "robots/so101_follower/mine.json")
        leader.calibrate_as_lerobot(lerobot / "teleoperators/so_leader/mine.json")
        other.calibrate_as_lerobot(lerobot / "robots/so_follower/newer.json")
        (lerobot / "robots/so_follower/broken.json").write_text("{")
        plug_in(monkeypatch, {arduino: UNO, other: CH340, leader: CH343, follower: CH343})
        assert read_pose(rig) == POSE
        assert arduino.requests == other.requests == []
        with pytest.raises(UserError, match="is a leader arm"):
            read_pose(rig, leader.port)

        plug_in(monkeypatch, {other: CH343, follower: CH343})
        with pytest.raises(UserError, match="choose with port:=… or calibration:=…"):
            read_pose(rig)
        assert read_pose(rig, calibration=lerobot / "robots/so_follower/newer.json") == [0, 0]
        plug_in(monkeypatch, {arduino: UNO})
        with pytest.raises(UserError, match="no servo adapter was found"):
            read_pose(rig)


@pytest.mark.parametrize("declared_in", ["file", "rig"])
def test_a_reversed_joint_keeps_the_models_zero(tmp_path, declared_in):
    features = "features=[" + 'Conventions(reversed=["pan"]), ' * (declared_in == "rig")
    rig = new_rig(tmp_path, old="features=[", new=features)
    with FakeBus(TURRET, STS3215, POSE, reversed=["pan"]) as bus:
        content = bus.calibrate_as_lerobot()
        content["pan"]["drive_mode"] = int(declared_in == "file")
        (file := tmp_path / "file.json").write_text(json.dumps(content))
        assert read_pose(rig, bus.port, file) == POSE


def test_a_files_own_names_are_mapped_as_its_error_says(tmp_path):
    renamed = "renamed={'base': 'pan'}"
    (tmp_path / "mapped").mkdir()
    mapped = new_rig(tmp_path / "mapped", old='"feetech"', new=f'"feetech", {renamed}')
    with FakeBus(TURRET, STS3215, POSE) as bus:
        text = json.dumps(bus.calibrate_as_lerobot()).replace("pan", "base")
        (file := tmp_path / "file.json").write_text(text)
        with pytest.raises(UserError, match=f"no entry for pan.*{renamed}"):
            read_pose(new_rig(tmp_path), bus.port, file)
        assert read_pose(mapped, bus.port, file) == POSE


def test_only_this_robots_entries_must_be_sound(tmp_path):
    rig, file = new_rig(tmp_path), tmp_path / "file.json"
    with FakeBus(TURRET, STS3215, POSE) as bus:
        content = bus.calibrate_as_lerobot()
        unmoved = content["pan"] | {"range_min": 2047, "range_max": 2047}
        file.write_text(json.dumps(content | {"head": unmoved}))
        assert read_pose(rig, bus.port, file) == POSE
        for change, fault in {"pan": "pan has no range", "roll": "the same id"}.items():
            file.write_text(json.dumps(content | {change: unmoved}))
            with pytest.raises(UserError, match=fault):
                read_pose(rig, bus.port, file)


def moving(bus, joint, *angles):
    def move():
        for angle in angles:
            bus.move_by_hand({joint: angle}, seconds=60)
        return ""

    return move


@pytest.mark.long
@pytest.mark.parametrize(("family", "product"), [("feetech", STS3215), ("dynamixel", XM430)])
def test_setup_calibrates_by_hand_across_the_wrap(tmp_path, cli, monkeypatch, family, product):
    rig = new_rig(tmp_path, family)
    with FakeBus(TURRET, product, zeros=[3900, 2000]) as bus:
        bus["pan"]["id"], bus["roll"]["id"] = 2, 1

        def setup(*answers):
            monkeypatch.setattr(sys, "stdin", Answers(*answers))
            words = "--out", tmp_path / "mine", f"port:={bus.port}", "--no-ros"
            cli("setup", rig.address, *words, status=1)
            return " ".join(cli.errors.split())

        pan, roll = moving(bus, "pan", -0.3, 0.7, 0.5), moving(bus, "roll", -0.5, 0.5, 0.1)
        said = setup("y", "", "y", pan, roll, "n")
        assert "No servo turned more than" in said and "pan has id 2" in said
        assert "pan cannot be driven over its whole travel" in said
        assert bus.eeprom_writes() == [] and not any(bus.torques_on())
        assert read_pose(rig, bus.port) == list(bus.angles)
        assert "crosses" in cli("doctor", rig.address, f"port:={bus.port}", status=1)["problems"][0]

        assert "excite was not started" in setup("y", "n")
        assert {joint for joint, *_ in bus.eeprom_writes()} == {"pan"}
        settings = rig.settings(rig.params(None))
        with closing(make_driver(Connection(rig, settings, bus.port))) as driver:
            driver.connect()
            driver.only_nudges = True
            driver.prepare(driver.read())
            for goal in range(50, -21, -2):
                driver.send({"pan.command": goal / 100, "roll.command": 0.1}, driver.read())
            while abs(driver.read()["pan.velocity"]) > 0.01:
                pass
        assert math.isclose(bus["pan"].angle, -0.2, abs_tol=0.05)
        assert bus.largest_jump() < 0.01


@pytest.mark.study
@pytest.mark.parametrize("flags", [[], ["--no-ros"]])
def test_the_first_run_takes_the_arm_to_several_goals(tmp_path, cli, monkeypatch, lerobot, flags):
    rig, folder = new_rig(tmp_path), tmp_path / "mine"
    rig.params(None).save(folder / "params.yaml")
    (folder / "setup.yaml").write_text("{format: 1, rig: turret, stage: training}")
    monkeypatch.setattr(sys, "stdin", Answers("y"))
    with FakeBus(TURRET, STS3215, POSE) as bus:
        bus.calibrate_as_lerobot(lerobot / "robots/so_follower/mine.json")
        words = f"port:={bus.port}", "policy:=direct", "duration:=20"
        result = cli("setup", rig.address, "--out", folder, *words, *flags)
    raw = read_recording(Path(result["run"]), rig)[rig.topics.raw]
    targets = raw["pan.target"][raw["armed"] == 1]
    assert len(np.unique(targets)) == 5  # where it stood, and four more
    assert bus["pan"].angle == pytest.approx(targets[-1], abs=0.03)
