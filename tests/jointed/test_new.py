"""`new`, on models as their makers publish them."""

import shutil

import mujoco
import numpy as np
import pytest

from sim2real import find_rig
from support import planted

TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIAL = """<inertial><origin xyz="0.05 0 0"/><mass value="0.1"/>
  <inertia ixx="1e-4" iyy="1e-4" izz="9e-4" ixy="0" ixz="0" iyz="0"/></inertial>"""
URDF = f"""<?xml version="1.0"?>
<robot name="pincer">
  <link name="base"/>
  <link name="arm">{INERTIAL}
    <visual><geometry><mesh filename="package://pincer/visual/arm.obj"/></geometry></visual>
    <visual><geometry><mesh filename="package://pincer/visual/logo.dae"/></geometry></visual>
    <collision><geometry><mesh filename="package://pincer/collision/arm.obj"/></geometry></collision>
  </link>
  <link name="left">{INERTIAL}</link> <link name="right">{INERTIAL}</link>
  <joint name="turn" type="continuous">
    <parent link="base"/><child link="arm"/><axis xyz="0 1 0"/></joint>
  <joint name="grip" type="prismatic"><parent link="arm"/><child link="left"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.04" effort="20" velocity="1"/></joint>
  <joint name="twin" type="prismatic"><parent link="arm"/><child link="right"/><axis xyz="0 1 0"/>
    <limit lower="-0.04" upper="0" effort="20" velocity="1"/><mimic joint="grip" multiplier="-1"/>
  </joint>
</robot>"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


@pytest.fixture
def urdf(tmp_path):
    package = tmp_path / "pincer-main"  # as a download names it
    write(package / "visual" / "arm.obj", TETRAHEDRON.format(0.1))
    write(package / "collision" / "arm.obj", TETRAHEDRON.format(0.2))
    return write(package / "urdf" / "pincer.urdf", "\ufeff" + URDF)


def test_a_urdf_makes_a_folder_that_runs_with_its_package_gone(cli, urdf, tmp_path):
    made = cli("new", tmp_path / "My Pincer", "--model", urdf)
    assert "logo.dae" in cli.errors
    assert made["rig"] == "my_pincer"
    assert made["joints"] == {"turn": "position", "grip": "position", "twin": None}
    shutil.rmtree(urdf.parents[1])
    moved = (tmp_path / "My Pincer").rename(tmp_path / "moved")
    model = mujoco.MjModel.from_xml_path(str(moved / "model.xml"))
    assert model.geom_rbound.max() == pytest.approx(2 * model.geom_rbound.min(), rel=0.01)
    rig = find_rig(moved)
    assert rig.reference["grip.force_limit"] == 20
    assert (rig.commands["grip.command"].unit, rig.commands["grip.command"].range) == (
        "m",
        (0, 0.04),
    )
    assert rig.commands["turn.command"].safe == "turn.position"
    assert cli("eval", moved, "--policy", "direct", "--episodes", 8)["miss"] < 0.1


@pytest.mark.parametrize(("drive", "unit"), [("velocity", "rad/s"), ("torque", "N·m")])
def test_the_drive_is_for_joints_that_have_none(cli, urdf, tmp_path, drive, unit):
    made = cli("new", tmp_path / "bot", "--model", urdf, "--drive", drive, "--passive", "grip")
    assert made["joints"] == {"turn": drive, "grip": None, "twin": None}
    command = find_rig(tmp_path / "bot").commands["turn.command"]
    assert (command.unit, command.safe) == (unit, 0)
    assert np.isfinite(cli("eval", tmp_path / "bot", "--policy", "direct", "--episodes", 4)["miss"])


def test_every_missing_file_is_named_and_nothing_is_written(cli, urdf, tmp_path):
    for mesh in urdf.parents[1].glob("*/arm.obj"):
        mesh.unlink()
    error = cli.refusal("new", tmp_path / "bot", "--model", urdf)
    assert "pincer/visual/arm.obj" in error and "pincer/collision/arm.obj" in error
    assert not (tmp_path / "bot").exists()


def test_a_scene_with_includes_and_defaults_keeps_its_physics(cli, tmp_path):
    write(tmp_path / "maker" / "meshes" / "link.obj", TETRAHEDRON.format(0.1))
    robot = """<mujoco><compiler meshdir="meshes"/><asset><mesh file="link.obj"/></asset>
      <default><default class="servo"><joint damping="0.2" range="-60 60" axis="0 1 0"/>
        <position kp="5" dampratio="1" inheritrange="1"/></default></default>
      <worldbody><body pos="0 0 1" childclass="servo"><joint name="a/x: #1"/>
        <geom type="mesh" mesh="link"/><body pos="0.2 0 0"><joint/><geom size="0.03"/></body>
      </body></worldbody><actuator><position class="servo" joint="a/x: #1"/></actuator></mujoco>"""
    alone = write(tmp_path / "maker" / "robot.xml", robot)
    scene = """<mujoco><include file="robot.xml"/><worldbody><geom type="plane" size="1 1 1"/>
      <body name="cube"><freejoint/><geom size="0.02"/></body></worldbody></mujoco>"""
    made = cli("new", tmp_path / "bot", "--model", write(tmp_path / "maker" / "scene.xml", scene))
    assert made["finished"] and made["joints"] == {"a/x: #1": "position", "joint1": None}
    cli("export", tmp_path / "bot", "--out", tmp_path / "out" / "same.xml")
    shutil.rmtree(tmp_path / "bot")
    ends = []
    for path in alone, tmp_path / "out" / "same.xml":
        data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(path)))
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST  # as `export` sets it
        data.ctrl[:] = 2
        mujoco.mj_step(model, data, 100)
        ends.append(data.qpos[:2])
    assert ends[0][0] > 0.5
    assert ends[1] == pytest.approx(ends[0], abs=1e-4)


def test_a_floating_robot_gets_a_folder_and_a_word_on_what_to_write(cli, tmp_path):
    drone = """<mujoco><worldbody><body><freejoint/><geom size="0.1"/><site name="hub"/></body>
      </worldbody><actuator><motor name="lift" site="hub" gear="0 0 1 0 0 0" ctrlrange="0 9"/>
      </actuator></mujoco>"""
    made = cli("new", tmp_path / "drone", "--model", write(tmp_path / "drone.xml", drone))
    assert not made["finished"] and "its base floats" in made["warnings"][0]
    assert "TO WRITE" in (tmp_path / "drone" / "rig.py").read_text("utf-8")
    assert find_rig(tmp_path / "drone").commands["lift.command"].range == (0, 9)
    cli("export", tmp_path / "drone", "--out", tmp_path / "out.xml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        ('<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:arm/></robot>', "expand it first"),
        ('<robot name="a"><joint name="j" type="odd"/></robot>', "model.xml"),
        ("time,angle\n0,0\n", "model.xml"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused_with_the_cause(cli, tmp_path, text, cause):
    model = write(tmp_path / "model.xml", text)
    assert cause in cli.refusal("new", tmp_path / "bot", "--model", model)


def test_a_folder_in_use_is_left_alone(cli, tmp_path):
    model = write(tmp_path / "bot" / "mine.xml", planted.arm())
    assert "already exists" in cli.refusal("new", tmp_path / "bot", "--model", model)
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.long
def test_the_so101_is_one_robot_from_either_of_its_files(cli, data, tmp_path):
    rigs = []
    for suffix in "xml", "urdf":
        cli("new", tmp_path / suffix, "--model", data / "so101" / f"so101_new_calib.{suffix}")
        rigs.append(find_rig(tmp_path / suffix))
    assert list(rigs[0].commands) == list(rigs[1].commands)
    assert rigs[0].reference["upper_arm.mass"] == rigs[1].reference["upper_arm_link.mass"] == 0.103
