"""`new` on legged models, checked against their generator's plan and in stock MuJoCo."""

import math
import re
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim2real import LeggedRobot, Plant, Scenario, Sensor, UserError, find_rig
from sim2real.core.errors import Notice
from sim2real.scaffold.new import NewRig, make_rig
from support.legged_models import Plan, five_bars, mjcf, urdf

pytestmark = pytest.mark.filterwarnings("ignore::sim2real.core.errors.Notice")
BIPED = Plan(legs=2, foot="box", head=True)
HOPPER = Plan(roll=False, size=0.1, foot="cylinder")
PLANS = {
    "dog": (mjcf, Plan(head=True, foot="mesh", knee=(-2.6, -0.5))),
    "large dog with motors": (mjcf, Plan(size=0.7, drive="motor", foot="capsule", knee=(0, 2.5))),
    "two joints a leg, drawn along y": (mjcf, replace(HOPPER, yaw=math.pi / 2)),
    "only pairs collide": (mjcf, Plan(pairs=True)),
    "hexapod": (urdf, Plan(legs=6, size=0.15, insect=True)),
    "biped": (urdf, BIPED),
    "biped on wheels": (urdf, Plan(legs=2, roll=False, foot="wheel")),
    "dog on wheels": (mjcf, Plan(foot="wheel", drive="motor")),
}


def made(folder, text, **options):
    file = folder / ("robot.urdf" if text.startswith("<robot") else "robot.xml")
    file.write_text(text, "utf-8")
    return make_rig(folder / "rig", file, **options)


def at_keyframe(folder):
    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("stance").id)
    mujoco.mj_forward(model, data)
    return model, data


def run(model, data, seconds):
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))


def on_the_floor(model, data):
    bodies = model.geom_bodyid[data.contact.geom]
    return {model.body(body).name for body in bodies[bodies.min(axis=1) == 0].max(axis=1)}


def assert_stands_still(folder, feet):
    model, data = at_keyframe(folder)
    height = data.qpos[2]
    run(model, data, 3)
    settled = data.qpos[:3].copy()
    run(model, data, 1)
    assert on_the_floor(model, data) == set(feet)
    assert settled[2] > 0.85 * height
    assert np.linalg.norm(data.qpos[:3] - settled) < 0.02 * height


@pytest.fixture(scope="module")
def dog(tmp_path_factory):
    """Its folder, and the arguments that `new` guessed."""
    folder = tmp_path_factory.mktemp("dog")
    return folder / "rig", made(folder, mjcf(Plan(pairs=True, head=True))).guesses


def plant_of(rig, scenario, **values):
    params = rig.reference.fixing(**values)
    plant = Plant(rig, params, rig.settings(params), 1, replace(scenario, randomise=False))
    plant.reset()
    return plant


@pytest.mark.parametrize("name", PLANS)
def test_a_layout_is_found_and_stands(tmp_path, name):
    write, plan = PLANS[name]
    new = made(tmp_path, write(plan))
    robot, count = new.robot, 2 + plan.roll + (plan.foot == "box")
    assert new.guesses["feet"] == plan.feet
    assert robot.axes[0] == pytest.approx([math.cos(plan.yaw), math.sin(plan.yaw), 0], abs=1e-6)
    for index, leg in enumerate(robot.legs):
        assert [joint.name for joint in leg.joints] == [f"j{index}_{n}" for n in range(count)]
        assert {joint.drive for joint in leg.joints} == {"position"}
        assert leg.side == (-1 if index % 2 else 1)
        assert leg.is_flat == (plan.foot == "box")
        assert (leg.wheel and leg.wheel.drive) == ("velocity" if plan.foot == "wheel" else None)
    assert np.mean([leg.place[0] for leg in robot.legs]) == pytest.approx(0, abs=0.02 * plan.size)

    # Twins that are moved as stated leave the robot its own mirror image.
    model, data = at_keyframe(tmp_path / "rig")
    for joint, (twin, sign) in robot.twins.items():
        if joint < twin:
            data.joint(joint).qpos += 0.2
            data.joint(twin).qpos += 0.2 * sign
    mujoco.mj_kinematics(model, data)
    ends = np.array([data.geom(leg.geoms[0]).xpos for leg in robot.legs])
    assert len(robot.twins) == len(robot.driven)
    assert ends[::2] * [1, -1, 1] == pytest.approx(ends[1::2], abs=0.005 * plan.size)
    if plan.head:
        assert (robot.twins["pan"], robot.twins["nod"]) == (("pan", -1), ("nod", 1))

    knee = abs(new.guesses["stance"][f"j0_{1 + plan.roll}"])
    if (plan.legs, plan.foot) == (2, "wheel"):
        assert knee < 0.1
    else:
        assert knee > 0.5
        assert_stands_still(tmp_path / "rig", plan.feet)


def test_motors_become_servos_as_strong_as_they_were(tmp_path):
    plan = replace(HOPPER, drive="motor")
    with pytest.warns(Notice, match="no plain position servo on 8 joints"):
        made(tmp_path, text := mjcf(plan))
    gear = mujoco.MjModel.from_xml_string(text).actuator_gear[0, 0]
    model, _ = at_keyframe(tmp_path / "rig")
    assert model.actuator_forcerange == pytest.approx(np.tile([-gear, gear], (8, 1)), rel=1e-4)
    assert mujoco.mjtSensor.mjSENS_GYRO.value in model.sensor_type


def test_a_servo_with_an_integral_becomes_a_plain_one(tmp_path):
    text = re.sub(
        r'<position (name="\w+" joint="\w+")[^>]*>', r'<pid \1 kp="1" ki="1"/>', mjcf(HOPPER)
    )
    made(tmp_path, text)
    assert find_rig(tmp_path / "rig").reference["j0_0.gain"] > 0
    assert_stands_still(tmp_path / "rig", HOPPER.feet)


def test_the_keyframe_that_stands_is_used_and_obstacles_are_left_out(tmp_path):
    bent = [0.6, -1.2, -0.6, -1.2] * 2
    keys = {"home": [0, -2.5] * 4, "limping": [1, -2, *bent[2:]], "a": [0] * 8, "b": bent}
    extra = "".join(
        f'<key name="{name}" qpos="0 0 1 1 0 0 0 {" ".join(map(str, pose))}"/>'
        for name, pose in keys.items()
    )
    scene = (
        '<asset><hfield name="hills" nrow="2" ncol="2" size="1 1 .1 .1"/></asset>'
        '<worldbody><geom type="hfield" hfield="hills" pos="0 0 -1"/>'
        '<geom type="box" size=".05 .05 .05"/></worldbody>'
    )
    with pytest.warns(Notice, match="obstacles"):
        new = made(tmp_path, mjcf(HOPPER, f"<keyframe>{extra}</keyframe>{scene}"))
    assert list(new.robot.stance) == keys["b"]
    assert_stands_still(tmp_path / "rig", HOPPER.feet)


def test_a_linked_joint_follows_and_a_limp_one_is_refused(tmp_path):
    text = re.sub(r'<position name="j._3"[^>]*>', "", mjcf(replace(BIPED, head=False)))
    with pytest.raises(UserError, match="j0_3 is in a leg and swings freely"):
        made(tmp_path, text)
    text = re.sub(r'<position name="j._1"[^>]*>', "", mjcf(HOPPER))
    links = "".join(
        f'<joint joint1="j{leg}_1" joint2="j{leg}_0" polycoef="0 {2 if leg % 2 else -2}" '
        'solref="0.004 1"/>'
        for leg in range(4)
    )
    new = made(tmp_path, text.replace("</mujoco>", f"<equality>{links}</equality></mujoco>"))
    assert [len(leg.joints) for leg in new.robot.legs] == [1] * 4
    assert_stands_still(tmp_path / "rig", HOPPER.feet)


def test_legs_that_are_drawn_folded_against_their_stops_are_unfolded(tmp_path):
    text = mjcf(replace(HOPPER, knee=(0, 2.4)))
    text = re.sub(r'<body name="(link._0)"', r'<body euler="0 1.5 0" name="\1"', text)
    text = re.sub(r'<body name="(end.)"', r'<body euler="0 -2.8 0" name="\1"', text)
    assert made(tmp_path, text).robot.leg_length > 0.7 * HOPPER.size
    assert_stands_still(tmp_path / "rig", HOPPER.feet)


def test_a_five_bar_leg_has_both_its_motors(tmp_path):
    new = made(tmp_path, five_bars())
    assert [[joint.name for joint in leg.joints] for leg in new.robot.legs] == [
        [f"front{leg}", f"rear{leg}"] for leg in range(4)
    ]
    assert_stands_still(tmp_path / "rig", new.guesses["feet"])


def test_links_that_overlap_do_not_jam_the_legs(tmp_path):
    wide = urdf(Plan()).replace('<box size="0.36 0.09 0.048"/>', '<box size="0.4 0.22 0.07"/>')
    with pytest.warns(Notice, match="overlap .* trunk and link0_1"):
        made(tmp_path, wide)
    assert_stands_still(tmp_path / "rig", Plan().feet)


def test_a_fixed_base_is_set_free_only_if_it_surely_walks(tmp_path):
    pointed = urdf(Plan(legs=2))  # which could as well be two arms
    fixed = mjcf(HOPPER, '<keyframe><key name="home"/></keyframe>').replace("<freejoint/>", "")
    for name in "arms", "forced", "fixed", "freed", "torque":
        (tmp_path / name).mkdir()
    with pytest.warns(Notice, match="taken as arms"):
        assert not made(tmp_path / "arms", pointed).unfinished
    assert made(tmp_path / "forced", pointed, task="velocity").guesses["feet"] == ["end0", "end1"]
    assert isinstance(made(tmp_path / "fixed", fixed), NewRig)
    made(tmp_path / "freed", fixed, task="velocity")
    assert_stands_still(tmp_path / "freed" / "rig", HOPPER.feet)
    assert made(tmp_path / "torque", mjcf(HOPPER), drive="torque").unfinished


def test_an_arm_is_refused_the_task_velocity(tmp_path, samples):
    with pytest.raises(UserError, match="on wheels or legs"):
        make_rig(tmp_path / "arm", samples / "reported" / "robots" / "arm.xml", task="velocity")


def test_the_pupper_stands_as_its_makers_drew_it(tmp_path, data, cli):
    new = cli("new", tmp_path / "pup", "--model", data / "pupper" / "pupper_v3.xml")
    assert set(new["guesses"]["stance"].values()) == {0}
    assert all(("_l_" in foot) == (side == "left") for foot, side in new["sides"].items())
    assert new["twins"]["leg_back_r_2"] == ["leg_back_l_2", -1]
    assert_stands_still(tmp_path / "pup", new["guesses"]["feet"])


@pytest.mark.parametrize(
    ("correction", "message"),
    [
        ({"base": "end0"}, r"free joint \(trunk\)"),
        ({"forward": "x"}, r"level axis of the base \(\+x, \+y, -x, -y\)"),
        ({"forward": "+z"}, "level axis"),
        ({"feet": "end0"}, "a list of two or more"),
        ({"feet": ["end0", "edn1"]}, "did you mean end1"),
        ({"feet": ["end0", "end0", "end1"]}, "end0 has no motor that moves it and no other"),
        ({"feet": ["end0", "end2"]}, "not to the left and right"),
        ({"feet": ["end0", "end1", "head"]}, "head has no shape that collides"),
        ({"stance": {"knee": 1}}, "unknown driven joint 'knee'"),
        ({"stance": {"j0_2": "1"}}, "numbers by joint"),
        ({"stance": {"j0_2": math.nan}}, "finite"),
        ({"stance": {"j0_2": -90}}, "j0_2 is at -90, outside its range of -2.5 to 2.5 rad"),
        ({"stance": {"j0_2": -2}}, r"end0 is \d+ mm above the floor"),
    ],
)
def test_a_bad_correction_is_explained(dog, correction, message):
    folder, guesses = dog
    with pytest.raises(UserError, match=message):
        LeggedRobot(folder, **guesses | correction)


def test_turning_it_round_swaps_its_sides(dog):
    folder, guesses = dog
    robot = LeggedRobot(folder, **guesses | {"forward": "-x"})
    assert [leg.side for leg in robot.legs] == [-1, 1, -1, 1]
    assert np.abs(robot.standing_qpos[3:7]) == pytest.approx([0, 0, 0, 1])


def test_the_imu_reads_what_mujocos_own_does_on_a_tilted_mount(dog):
    rig = find_rig(dog[0])
    plant = plant_of(rig, Scenario(), **{"imu.tilt_x": 0.02, "imu.tilt_z": -0.01})
    spec = mujoco.MjSpec.from_file(str(dog[0] / "model.xml"))
    mujoco.mju_euler2Quat(spec.site("trunk_imu").quat, [0.02, 0, -0.01], "xyz")
    data = mujoco.MjData(model := spec.compile())
    data.qpos[3:7], data.qvel[3:6] = np.array([4, 2, -2, 1]) / 5, [1, -2, 0.5]
    plant.world.batch.qpos[0], plant.world.batch.qvel[0] = data.qpos, data.qvel
    mujoco.mj_forward(model, data)
    gyro, gravity = (
        [rig.sensors[f"{name}.{axis}"].source(plant.world)[0] for axis in "xyz"]
        for name in ("gyro", "gravity")
    )
    assert gyro == pytest.approx(data.sensor("trunk_imu_gyro").data, abs=1e-3)
    assert gravity == pytest.approx(-data.site("trunk_imu").xmat[6:], abs=1e-3)


@pytest.mark.parametrize("plan", [replace(HOPPER, pairs=True), HOPPER], ids=["pairs", "geoms"])
def test_the_floors_friction_and_the_payload_are_in_force(tmp_path, plan):
    robot = made(tmp_path, mjcf(plan)).robot
    rig = find_rig(tmp_path / "rig")
    assert rig.reference["floor.friction"] == (0.7 if plan.pairs else 1)
    values = {"floor.friction": 0.45, "floor.spin_friction": 0.4, "payload": 0.2 * robot.mass}
    for training in False, True:
        model = plant_of(rig, Scenario(training=training), **values).world.batch.get_model(0)
        data = mujoco.MjData(model)
        data.qpos[:] = robot.standing_qpos
        data.qpos[2] -= 0.002
        mujoco.mj_forward(model, data)
        assert on_the_floor(model, data) == set(plan.feet)
        assert np.allclose(data.contact.friction[:, :3], [0.45, 0.45, 0.4 * 0.005])
        assert model.body_mass.sum() == pytest.approx(1.2 * robot.mass, rel=1e-4)

        data.qpos[2] = -0.1 * plan.size  # so that its trunk is in the floor too
        mujoco.mj_forward(model, data)
        assert ("trunk" in on_the_floor(model, data)) == (not training and not plan.pairs)


def test_one_factor_scales_the_damping_of_every_servo(tmp_path):
    made(tmp_path, text := mjcf(HOPPER))
    model = plant_of(
        find_rig(tmp_path / "rig"), Scenario(), servo_damping=0.5
    ).world.batch.get_model(0)
    makers = mujoco.MjModel.from_xml_string(text).actuator_biasprm
    assert makers[:, 2].all()
    assert model.actuator_biasprm[:, 1:3] == pytest.approx(makers[:, 1:3] * [1, 0.5], rel=1e-4)


def test_training_keeps_only_the_models_sensors_that_the_rig_reads(dog):
    robot = LeggedRobot(dog[0], **dog[1])
    sensors = robot.sensors | {"lift": Sensor("trunk_imu_accelerometer.z", "m/s²")}
    rig = robot.rig(name="rig", rate=50, commands=robot.commands(), sensors=sensors)
    assert [each.name for each in rig.spec(Scenario(training=True)).sensors] == [
        "trunk_imu_accelerometer"
    ]
