"""`new`, on what goes wrong with makers' models. Stock MuJoCo on the maker's file is the truth."""

import shutil

import mujoco
import numpy as np
import pytest

from sim2real import Scenario, find_rig
from sim2real.robots.jointed.importing import parsing
from sim2real.sim.plant import Plant
from support import replays

GRIPPER = """<mujoco><compiler angle="radian"/><option integrator="implicitfast"/>
  <default><joint type="slide" range="0 0.04" damping="10" armature="0.1"/></default>
  <worldbody>
    <body><joint name="left" axis="0 1 0"/><geom size="0.01" contype="0"/></body>
    <body><joint name="right" axis="0 -1 0"/><geom size="0.01" contype="0"/></body>
  </worldbody>
  <tendon><fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/>
  </fixed></tendon>
  <equality><joint joint1="left" joint2="right" solref="0.005 1"/></equality>
  <actuator>{}</actuator></mujoco>"""
SHOULDER = '<position name="shoulder" joint="shoulder" kp="8"/>'


def first_quick(count, cases):
    """The rest are further inputs of the same kind, which are left to the long tests."""
    rest = (case if isinstance(case, tuple) else (case,) for case in cases[count:])
    return [*cases[:count], *(pytest.param(*case, marks=pytest.mark.long) for case in rest)]


@pytest.fixture
def reported(samples, tmp_path):
    return shutil.copytree(samples / "reported" / "robots", tmp_path / "maker")


@pytest.fixture
def new(cli, reported, tmp_path):
    """From a sample's name, with each `old` replaced, to its rig. `new.said` is the JSON."""

    def run(name, *options, text=None, changes=None):
        run.model = reported / name
        text = text or run.model.read_text()
        for old, replacement in (changes or {}).items():
            assert old in text
            text = text.replace(old, replacement)
        run.model.write_text(text)
        folder = tmp_path / f"bot{len(list(tmp_path.glob('bot*')))}"
        run.said = cli("new", folder, "--model", run.model, *options)
        return find_rig(folder)

    return run


def started(rig, count=16, randomise=True):
    params = rig.reference
    plant = Plant(rig, params, rig.settings(params), count, Scenario(randomise=randomise))
    plant.reset()
    return plant


def shifted(world, joint):
    return world.position(joint) - world.values[f"{joint}.zero"]


def as_released(rig, samples, folder):
    """The same model under the task that the second release wrote."""
    shutil.copytree(rig.folder, folder)
    code = (samples / "released" / "second" / "arm" / "rig.py").read_text("utf-8")
    (folder / "rig.py").write_text(code.replace('name="arm"', f'name="{rig.name}"'), "utf-8")
    return find_rig(folder)


def test_speed_limits_are_kept_through_new_and_export(cli, new, tmp_path):
    rig = new("slow.urdf")
    cli("export", rig.folder, "--out", tmp_path / "out.xml")
    for each in rig, new("out.xml", text=(tmp_path / "out.xml").read_text()):
        assert [command.slew for command in each.commands.values()] == [0.5] * 3
    assert new("slow.urdf", "--drive", "velocity").commands["pan.command"].range == (-0.5, 0.5)


@pytest.mark.parametrize(
    "start",
    first_quick(
        1,
        [
            '\n <?xml version="1.0"?><robot name="slow"><!-- base ---- arm -->',
            '<robot name="slow" xmlns="http://www.ros.org"><gazebo><sensor:camera/></gazebo>',
        ],
    ),
)
def test_a_urdf_that_only_ros_takes_for_xml_keeps_its_speed_limits(new, start):
    rig = new("slow.urdf", changes={'<robot name="slow">': start})
    assert rig.commands["pan.command"].slew == 0.5


def test_a_slow_robot_has_time_to_reach_its_targets(cli, new):
    scores = cli("eval", new("slow.urdf").folder, "--policy", "direct", "--episodes", 8)
    assert scores["miss"] < 0.1


def test_a_follower_s_speed_limit_holds_its_leader_back(new):
    mimic = {
        'upper="1.5" effort="3" velocity="0.5"/>': 'upper="1.5" velocity="0.5"/>'
        '<mimic joint="lift" multiplier="-2"/>'
    }
    assert new("slow.urdf", changes=mimic).commands["lift.command"].slew == 0.25


@pytest.mark.parametrize(
    "limit",
    first_quick(
        1,
        [
            'lower="0" upper="0" effort="0" velocity="0"',
            'lower="0" upper="-1" effort="-1" velocity="-1"',
            'lower="-1e16" upper="1e16" effort="inf" velocity="inf"',
        ],
    ),
)
def test_placeholders_are_not_limits(new, limit):
    rig = new("slow.urdf", changes={'lower="-2" upper="2" effort="3" velocity="0.5"': limit})
    command = rig.commands["pan.command"]
    assert (command.slew, command.range) == (5, (-np.pi, np.pi))
    assert rig.reference["pan.force_limit"] > 10


@pytest.mark.parametrize(
    "dynamics", first_quick(1, ['damping="0.0001"', 'damping="20"', 'friction="2"'])
)
def test_an_added_servo_settles_on_its_target_whatever_its_joint_s_friction(new, dynamics):
    rig = new("slow.urdf", changes={'velocity="0.5"/>': f"/><dynamics {dynamics}/>"})
    plant = started(rig, count=1, randomise=False)
    plant.world.batch.qpos[:] = 0.1
    plant.advance({name: np.zeros(1) for name in rig.commands}, 1)
    assert np.abs(plant.world.batch.qvel).max() < 0.02  # dry friction creeps
    assert np.abs(plant.world.batch.qpos).max() < 0.04


def test_mjcf_may_have_any_suffix(new):
    text = '<mujoco><include file="arm.xml"/></mujoco>'
    assert list(new("arm.MJCF", text=text).commands) == ["shoulder.command", "elbow.command"]


def test_a_lower_limit_that_is_left_out_is_0(new):
    assert new("slow.urdf", changes={'lower="-2" ': ""}).commands["pan.command"].range == (0, 2)


def test_the_driven_jaw_leads_whichever_the_equality_names_first(new, reported):
    rig = new("jaws.xml")
    world = started(rig).world
    assert np.ptp(world.position("jaw")) > 0.01
    assert shifted(world, "other_jaw") == pytest.approx(shifted(world, "jaw"))
    assert replays.error(rig, reported / "jaws.csv") < 1.2e-4  # its noise is 1e-4


@pytest.mark.parametrize("law", first_quick(1, ["0.002 0.5 0 0 0", "0 0.8 5 0 0"]))
def test_a_law_that_is_written_from_the_follower_is_inverted(new, law):
    changes = {
        'joint2="other_jaw"': f'joint2="other_jaw" polycoef="{law}"',
        '0 0.04" d': '0 0.1" d',
    }
    world = started(new("jaws.xml", changes=changes)).world
    from_other = np.polynomial.Polynomial(np.array(law.split(), float))
    assert np.ptp(world.position("jaw")) > 0.01
    assert from_other(shifted(world, "other_jaw")) == pytest.approx(shifted(world, "jaw"))


def test_a_chain_of_followers_starts_in_line(new):
    changes = {
        '<axis xyz="0 0 1"/>': '<axis xyz="0 0 1"/><mimic joint="lift" multiplier="0.5"/>',
        '<limit lower="-1.7"': '<mimic joint="elbow" offset="0.1"/><limit lower="-1.7"',
    }
    world = started(new("slow.urdf", changes=changes)).world
    assert shifted(world, "pan") == pytest.approx((shifted(world, "elbow") + 0.1) / 2)


@pytest.mark.parametrize("released", [False, True])
def test_a_loop_starts_closed_and_stays_a_parallelogram(new, samples, tmp_path, released):
    rig = new("parallelogram.xml")
    world = started(as_released(rig, samples, tmp_path / "old") if released else rig).world
    assert np.ptp(drive := shifted(world, "drive")) > 0.5
    assert shifted(world, "idler") == pytest.approx(drive, abs=1e-6)
    assert shifted(world, "knee") == pytest.approx(-drive, abs=1e-6)


def test_a_loop_is_closed_in_a_replay_that_starts_in_motion(new, tmp_path):
    rig = new("parallelogram.xml")
    log = replays.stock_log(tmp_path / "a.csv", new.model, ["drive"], size=1.1)
    assert replays.error(rig, log) < 1e-3


def test_a_loop_that_cannot_reach_starts_closed_as_near_as_it_can(new):
    short = {'<joint name="idler"/>': '<joint name="idler" range="-0.2 0.2"/>'}
    world = started(new("parallelogram.xml", changes=short), randomise=False).world
    assert world.position("idler") == pytest.approx(world.position("drive"), abs=0.02)
    assert 0.15 < np.abs(world.position("drive")).max() < 0.22


def test_a_loop_with_no_actuator_gets_one_motor(new):
    new("parallelogram.xml", changes={'<position name="drive" joint="drive" kp="8"/>': ""})
    assert new.said["joints"] == {"drive": "position", "knee": None, "idler": None}
    new("parallelogram.xml", "--passive", "drive", "--passive", "knee")
    assert new.said["joints"] == {"drive": None, "knee": None, "idler": "position"}


@pytest.mark.parametrize(
    ("actuator", "drive", "scale"),
    first_quick(
        1,
        [
            ('<position kp="8" gear="-1" ctrlrange="-1.7 1.7"', "position", -1),
            ('<position kp="0.5" dampratio="1" gear="4" forcerange="-0.1 0.2"', "position", 4),
            ('<velocity kv="0.1" gear="-3"', "velocity", -3),
            ('<intvelocity kp="2" gear="2" actrange="-1 3"', "velocity", 2),
            ('<pid kp="8" kv="0.2"', "position", 1),
            ('<pid kp="8" kv="0.2" ki="1" slewmax="4"', "position", 1),
            ('<dcmotor motorconst="0.8" resistance="3" input="pos" controller="8"', "position", 1),
            ('<dcmotor motorconst="1" resistance="3"', "torque", 1),
        ],
    ),
)
def test_a_servo_is_commanded_in_its_joint_s_terms(new, tmp_path, actuator, drive, scale):
    rig = new("arm.xml", changes={SHOULDER: f'{actuator} name="shoulder" joint="shoulder"/>'})
    assert new.said["joints"]["shoulder"] == drive
    assert (scale != 1) == any(f"{1 / scale:.6g}" in each for each in new.said["warnings"])
    log = replays.stock_log(
        tmp_path / "a.csv", new.model, ["shoulder", "elbow"], lambda c: c * [scale, 1], skip=0
    )
    assert replays.error(rig, log) < 3e-3


def test_a_dc_motor_takes_volts(new):
    command = new("dcmotor.xml").commands["shoulder.command"]
    assert (command.unit, command.range) == ("V", (-6, 6))


@pytest.mark.parametrize(
    ("actuators", "controls"),
    [
        (
            '<general name="grip" tendon="split" ctrlrange="0 255" biastype="affine" '
            'gainprm="0.0313725" biasprm="0 -200 -10"/>',
            lambda command: command * 255 / 0.04,
        ),
        ('<position joint="right" kp="100"/><position joint="left" kp="100"/>', lambda c: c),
    ],
)
def test_a_gripper_has_one_command_in_metres(new, tmp_path, actuators, controls):
    rig = new("gripper.xml", text=GRIPPER.format(actuators))
    ((name, command),) = rig.commands.items()
    assert (command.unit, command.range) == ("m", pytest.approx((0, 0.04), abs=1e-6))
    joints = [name.removesuffix(".command")]
    log = replays.stock_log(tmp_path / "a.csv", new.model, joints, controls, 0.015, middle=0.02)
    assert replays.error(rig, log) < 1e-4


@pytest.mark.parametrize(
    ("options", "kept", "other"),
    [((), "servo", "torque"), (("--drive", "torque"), "torque", "servo")],
)
def test_one_of_two_actuators_is_chosen_and_the_other_named(new, options, kept, other):
    key = {"</actuator>": '</actuator><keyframe><key ctrl="0 0 0 0"/></keyframe>'}
    rig = new("motor_and_servo.xml", *options, changes=key)
    model = mujoco.MjModel.from_xml_path(str(rig.model_file))
    assert [model.actuator(i).name for i in range(model.nu)] == [
        f"shoulder_{kept}",
        f"elbow_{kept}",
    ]
    assert f"shoulder_{kept} (" in new.said["warnings"][0]
    assert f"shoulder_{other} is switched off" in new.said["warnings"][0]


def collada(path):
    import trimesh

    text = trimesh.exchange.dae.export_collada(trimesh.load_mesh(path)).decode()
    return text.replace("<up_axis>", '<unit meter="1" name="meter"/><up_axis>').encode()


@pytest.mark.parametrize(
    ("model", "name", "saved"),
    first_quick(
        3,
        [
            ("ascii_mesh.urdf", "a.stl", lambda b: b.with_name("a.stl").read_bytes()),
            ("empty_mesh.urdf", "b.stl", lambda b: b.read_bytes()),
            ("ascii_mesh.urdf", "padded.stl", lambda b: b.read_bytes() + b"\0"),
            ("ascii_mesh.urdf", "solid.STL", lambda b: b"solid" + b.read_bytes()[5:]),
            ("ascii_mesh.urdf", "lever.dae", collada),
        ],
    ),
)
def test_meshes_are_read_as_they_are_saved(new, reported, model, name, saved):
    (reported / name).write_bytes(saved(reported / "b.stl"))
    rig = new(model, changes={"a.stl": name} if model.startswith("ascii") else {})
    assert rig.reference["lever.mass"] == 0.08
    sizes = mujoco.MjModel.from_xml_path(str(rig.model_file)).geom_aabb[:, 3:]
    assert 2 * np.sort(sizes) == pytest.approx(np.tile([0.02, 0.02, 0.12], (2, 1)), abs=1e-5)


def test_a_flat_mesh_is_kept_for_the_eye(new, reported):
    (reported / "flat.obj").write_text("v 0 0 0\nv 9 0 0\nv 9 9 0\nv 0 9 0\nf 1 2 3\nf 1 3 4\n")
    rig = new("ascii_mesh.urdf", changes={"a.stl": "flat.obj"})
    assert mujoco.MjModel.from_xml_path(str(rig.model_file)).geom_contype.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (None, "cut short")],
)
def test_a_mesh_that_is_not_all_there_is_refused(cli, reported, tmp_path, content, cause):
    (reported / "a.stl").write_bytes(content or (reported / "b.stl").read_bytes()[:-20])
    error = cli.refusal("new", tmp_path / "bot", "--model", reported / "ascii_mesh.urdf")
    assert "a.stl" in error and cause in error


@pytest.mark.parametrize(
    ("model", "old", "wrong"),
    [
        ("millimetre_mesh.urdf", "", ""),
        ("ascii_mesh.urdf", "0.001", "1"),
        ("slow.urdf", "0 0 0.15", "0 0 150"),
        ("slow.urdf", 'ixx="3e-4" iyy="3e-4"', 'ixx="300" iyy="300"'),
    ],
)
def test_a_model_in_millimetres_is_refused(cli, reported, tmp_path, model, old, wrong):
    (reported / model).write_text((reported / model).read_text().replace(old, wrong))
    error = cli.refusal("new", tmp_path / "bot", "--model", reported / model)
    assert "scale" in error and "millimetres" in error
    assert not (tmp_path / "bot").exists()


@pytest.mark.parametrize(
    ("changes", "mass"),
    first_quick(
        1,
        [
            ({}, 0.048),
            ({"visual": "collision"}, 0.048),
            (
                {
                    "<visual>": '<inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" '
                    'ixy="0" ixz="0" iyz="0"/></inertial><visual>'
                },
                0.048,
            ),
            ({'<visual><geometry><box size="0.12 0.02 0.02"/></geometry></visual>': ""}, 0.01),
        ],
    ),
)
def test_a_missing_mass_is_guessed_with_a_warning_and_a_wide_range(new, changes, mass):
    entry = new("no_inertial.urdf", changes=changes).reference.parameters["lever.mass"]
    assert (entry.value, entry.range[1]) == pytest.approx((mass, 3 * mass))
    assert "lever" in new.said["warnings"][0] and "guessed" in new.said["warnings"][0]


def test_an_inertia_of_zero_is_guessed(new):
    rig = new("slow.urdf", changes={'ixx="3e-4" iyy="3e-4" izz="2e-5"': 'ixx="0" iyy="0" izz="0"'})
    assert rig.reference["upper.mass"] == 0.15
    assert "upper" in new.said["warnings"][0]


def test_a_plate_s_inertia_survives_rounding(new):
    plate = 'ixx="1.0000044e-4" iyy="1.0000044e-4" izz="2.0000087e-4"'
    rig = new("slow.urdf", changes={'ixx="1e-4" iyy="1e-4" izz="1e-4"': plate})
    inertia = mujoco.MjModel.from_xml_path(str(rig.model_file)).body("turret").inertia
    assert np.sort(inertia) == pytest.approx([1e-4, 1e-4, 2e-4], rel=1e-4)


def test_what_is_added_to_a_rig_s_model_is_scenery(cli, samples, tmp_path):
    folder = shutil.copytree(samples / "released" / "second" / "arm", tmp_path / "arm")
    scenery = """<worldbody><geom type="plane" size="1 1 1"/>
      <body name="cube" pos="0 0.3 0.02"><freejoint/><geom type="box" size=".02 .02 .02"/></body>
      <body pos="0 -0.3 0.2"><joint name="door"/><geom size="0.02"/></body>"""
    model = folder / "model.xml"
    model.write_text(model.read_text().replace("<worldbody>", scenery))
    assert cli("eval", folder, "--policy", "direct", "--episodes", 4)["miss"] < 0.1
    cli("export", folder, "--out", tmp_path / "out.xml")
    plant = started(rig := find_rig(folder), count=1)
    plant.advance({name: np.zeros(1) for name in rig.commands}, 0.5)
    assert plant.world.position("joint0")[0, 2] == pytest.approx(0.02, abs=1e-3)
    clean = samples / "reported" / "robots" / "clean.csv"
    assert replays.error(rig, clean, delay=0.02) < 2e-3


def test_a_robot_that_was_tuned_for_mjx_stands_still(new, data):
    text = (data / "pupper" / "pupper_v3.xml").read_text()
    cut_short = {"<option ": '<option iterations="1" ls_iterations="5" timestep="0.004" '}
    plant = started(rig := new("pupper.xml", text=text, changes=cut_short), 1, randomise=False)
    assert np.abs(plant.world.batch.qpos[0, :3] - [0, 0, 0.13]).max() < 0.03
    rest = {name: np.zeros(1) for name in rig.commands}
    feet = plant.world.batch.bind("site_xpos")[0, 1:]
    plant.advance(rest, 2)
    before = feet.copy()
    plant.advance(rest, 2)
    assert np.abs(feet - before).max() < 1e-3
    assert np.abs(plant.world.batch.qvel).max() < 0.01


@pytest.mark.parametrize(
    "text",
    first_quick(
        1,
        [
            None,
            '<mujoco><include file="attach.xml"/></mujoco>',
            "<mujoco><worldbody>"
            + "<body>" * 50_000
            + "</body>" * 50_000
            + "</worldbody></mujoco>",
            '<robot name="a"><link name="r"/><link name="a"/><link name="b"/>'
            '<joint name="i" type="fixed"><parent link="a"/><child link="b"/></joint>'
            '<joint name="j" type="fixed"><parent link="b"/><child link="a"/></joint></robot>',
            '<mujoco><worldbody><replicate count="9999"><replicate count="9999"><geom size="1"/>'
            "</replicate></replicate></worldbody></mujoco>",
            '<mujoco><asset><texture name="t" builtin="flat" width="40000" height="40000" '
            'type="2d"/></asset></mujoco>',
        ],
    ),
    ids=["attached", "included", "nested", "circular", "replicated", "texture"],
)
def test_a_model_that_runs_away_gets_a_message(cli, reported, tmp_path, monkeypatch, text):
    monkeypatch.setattr(parsing, "MOST_GIGABYTES", 0.1)
    monkeypatch.setitem(parsing.MOST_SECONDS, "mj_parseXML", 0.3)
    if text:
        (reported / "attach.xml").write_text(text)
    assert "attach.xml" in cli.refusal("new", tmp_path / "bot", "--model", reported / "attach.xml")


def test_an_attached_hand_brings_its_meshes(new, reported):
    (reported / "hand" / "parts").mkdir(parents=True)
    shutil.move(reported / "a.stl", reported / "hand" / "parts")
    (reported / "a.stl").write_text("another mesh of that name, beside the arm")
    (reported / "hand" / "hand.xml").write_text("""<mujoco><compiler meshdir="parts"/>
      <asset><mesh file="a.stl" scale=".001 .001 .001"/></asset><worldbody><body name="finger">
      <joint name="grip"/><geom type="mesh" mesh="a"/></body></worldbody>
      <actuator><position joint="grip"/></actuator></mujoco>""")
    changes = {
        "<worldbody>": '<asset><model name="hand" file="hand/hand.xml"/></asset><worldbody>',
        'mass="0.1"/>': 'mass="0.1"/><attach model="hand" body="finger" prefix="hand/"/>',
    }
    rig = new("arm.xml", changes=changes)
    shutil.rmtree(reported)
    assert mujoco.MjModel.from_xml_path(str(rig.model_file)).nmesh == 1
    assert rig.reference["hand/finger.mass"] == pytest.approx(0.048)
