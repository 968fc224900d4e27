"""`new --model` on wheeled robots, and on robots that only look like them."""

import mujoco
import numpy as np
import pytest

from sim2real.core.errors import Notice, UserError
from sim2real.rig.registry import find_rig
from sim2real.scaffold.legged import NewLeggedRig
from sim2real.scaffold.new import NewRig, make_rig
from sim2real.scaffold.wheeled import make_wheeled_rig

RADIUS = 0.05
BOX = '<geom type="box" size=".2 .1 .02" mass="4"/>'
BALL = '<geom name="ball" size=".01" pos="-.15 0 -.04" mass="0"/>'
STEER = '<joint name="{}_steer" axis="0 0 1" range="-25 25"/>'


def wheel(name, x, y, before="", inside="", axis="0 1 0", radius=RADIUS):
    return (
        f'<body name="{name}" pos="{x} {y} {radius - RADIUS}">{before.format(name)}'
        f'<joint name="{name}" axis="{axis}"/>{inside}'
        f'<geom type="cylinder" size="{radius} .01" zaxis="{axis}" mass=".1"/></body>'
    )


def axle(x, name="a", **more):
    return wheel(f"{name}1", x, 0.12, **more) + wheel(f"{name}2", x, -0.12, **more)


def mounted(joint, wheels):
    return f'<body>{joint}<geom size=".01" mass=".1"/>{wheels}</body>'


def mjcf(folder, parts, turned=0, base="<freejoint/>"):
    body = f'<body pos="1 2 {RADIUS}" euler="0 0 {turned}">{base}{parts}</body>'
    (folder / "robot.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    return folder / "robot.xml"


CASTER = (
    '<body pos=".17 0 0"><joint axis="0 0 1"/><geom size=".005" mass=".01"/>'
    + wheel("small", -0.02, 0, radius=0.02)
    + "</body>"
)
SPRUNG = '<joint type="slide" axis="0 0 1" stiffness="100"/>'
ROLLERS = "".join(
    f'<body pos="{0.04 * np.cos(a)} 0 {0.04 * np.sin(a)}">'
    '<joint axis="1 1 0"/><geom size=".01"/></body>'
    for a in np.arange(8) * np.pi / 4
)
ARM = '<body pos="0 0 .1"><joint name="mast" axis="0 0 1"/><geom size=".01" mass="0.001"/></body>'


@pytest.mark.parametrize(
    ("parts", "kind", "wheelbase", "com_ahead"),
    [
        (BOX + BALL + axle(0.05), "differential", 0.2, -0.05 * 4 / 4.2),
        (BOX + CASTER + axle(-0.1), "differential", 0.25, None),
        (BOX + axle(0.15) + axle(-0.15, "b") + ARM, "skid", 0.3, 0),
        (BOX + axle(0.2) + axle(0, "b") + axle(-0.2, "c", before=SPRUNG), "skid", 0.4, 0),
        (BOX + axle(0.15, before=STEER) + axle(-0.15, "b"), "ackermann", 0.3, 0.15),
        (BOX + axle(-0.2, before=STEER) + axle(0.1, "b"), "ackermann", 0.3, None),
    ],
    ids=["ball", "swivel", "skid", "six wheels", "steered", "facing back"],
)
def test_the_kind_and_the_sizes_are_found(tmp_path, parts, kind, wheelbase, com_ahead):
    made = make_rig(tmp_path / "bot", mjcf(tmp_path, parts, turned=130))
    values = {name: entry["value"] for name, entry in made.entries.items()}
    expected = {"track": 0.24, "wheel_radius": RADIUS, "wheelbase": wheelbase}
    expected |= {} if com_ahead is None else {"com_ahead": com_ahead}
    expected |= {"steering_limit": np.radians(25)} if kind == "ackermann" else {}
    assert made.kind == kind
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=0.002)
    assert made.parts["held still"] == ["mast"] * (ARM in parts)


def link(name, mass, shape, joint="", place="0 0 0", turn="0 0 0"):
    moment = mass / 100
    inertia = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
    geometry = f"<geometry>{shape}</geometry>"
    text = f'<link name="{name}"><inertial><mass value="{mass}"/>{inertia}</inertial>'
    text += f"<collision>{geometry}</collision><visual>{geometry}</visual></link>"
    return text + (
        f'<joint name="{name}_joint" type="{joint}"><parent link="base"/><child link="{name}"/>'
        f'<origin xyz="{place}" rpy="{turn}"/><axis xyz="0 0 1"/></joint>'
    ) * bool(joint)


def test_a_urdf_with_no_free_joint_gives_the_same_rig_as_its_kind(tmp_path, cli):
    """It faces along y, as CAD models often do, and its chassis is a mesh."""
    corners = [f"v {x} {y} {z}" for x in (-60, 60) for y in (-100, 40) for z in (0, 80)]
    faces = ["123", "243", "576", "678", "152", "256", "347", "487", "135", "375", "264", "468"]
    (tmp_path / "base.obj").write_text("\n".join(corners + [f"f {' '.join(f)}" for f in faces]))
    tyre = '<cylinder radius="0.033" length="0.02"/>'
    (tmp_path / "bot.urdf").write_text(
        '<robot name="bot">'
        + link("base", 0.8, '<mesh filename="base.obj" scale=".001 .001 .001"/>')
        + link("left", 0.1, tyre, "continuous", "-.08 0 0", "0 1.5708 0")
        + link("right", 0.1, tyre, "continuous", ".08 0 0", "0 1.5708 0")
        + link("skate", 0.01, '<sphere radius=".01"/>', "fixed", "0 -.09 -.023")
        + "</robot>"
    )
    said = cli("new", tmp_path / "bot", "--model", tmp_path / "bot.urdf", "--set", "mass=1.2")
    assert said["parts"]["casters"] == ["skate"]
    gyration = np.sqrt((1.01 / 100 + 0.2 * 0.08**2 + 0.01 * 0.09**2) / 1.01)
    sizes = {"mass": 1.2, "track": 0.16, "wheel_radius": 0.033, "wheelbase": 0.09}
    assert said["values"] == pytest.approx(
        sizes | {"gyration": gyration, "com_ahead": -0.0009}, abs=1e-3
    )

    make_wheeled_rig(tmp_path / "kind" / "bot", "differential", said["values"])
    ours, plain = (find_rig(each / "bot") for each in (tmp_path, tmp_path / "kind"))
    assert ours.params().nominal(1) == plain.params().nominal(1)
    assert len({(each.folder / "rig.py").read_text() for each in (ours, plain)}) == 1

    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(ours.model_file)))
    mujoco.mj_kinematics(model, data)
    [mesh] = np.flatnonzero(model.geom_dataid >= 0)
    points = data.geom_xpos[mesh] + model.mesh_vert @ data.geom_xmat[mesh].reshape(3, 3).T
    box = [[-0.1, -0.06, 0.033], [0.04, 0.06, 0.113]]
    assert np.allclose([points.min(axis=0), points.max(axis=0)], box, atol=1e-4)


KNEE = '<joint axis="0 1 0" range="-90 90"/>'
STAND = '<geom type="box" size=".05 .05 .3" pos="0 0 -.3"/>'
TALL = '<geom type="box" size=".04 .1 .15" pos="0 0 .17"/>'


@pytest.mark.parametrize(
    ("parts", "base"),
    [
        (STAND + axle(0), ""),
        (STAND + wheel("shoulder", 0, 0, inside=wheel("elbow", 0.2, 0)), ""),
        (BOX + axle(0.1) + axle(-0.1, "b"), '<joint type="slide" axis="1 0 0"/>'),
        (
            BOX + "".join(mounted(KNEE, wheel(f"w{x}{y}", x, y)) for x in (-1, 1) for y in (-1, 1)),
            "<freejoint/>",
        ),
        (BOX + wheel("rear", -0.2, 0) + wheel("front", 0.2, 0, STEER), "<freejoint/>"),
    ],
    ids=["flywheels", "arm", "on a rail", "legs", "bicycle"],
)
@pytest.mark.filterwarnings("ignore::sim2real.core.errors.Notice")
def test_other_robots_with_round_parts_are_no_carts(request, tmp_path, parts, base):
    made = make_rig(tmp_path / "bot", mjcf(tmp_path, parts, base=base))
    assert isinstance(made, NewLeggedRig if request.node.callspec.id == "legs" else NewRig)


@pytest.mark.filterwarnings("ignore::sim2real.core.errors.Notice")
@pytest.mark.long
def test_upkie_is_no_cart(tmp_path, data):
    assert isinstance(make_rig(tmp_path / "upkie", data / "upkie" / "robot.xml"), NewLeggedRig)


def test_a_balancer_is_no_cart_unless_its_owner_says_so(tmp_path):
    model = mjcf(tmp_path, TALL + axle(0))
    with pytest.warns(Notice) as notices:
        assert isinstance(make_rig(tmp_path / "balancer", model), NewRig)
    assert "two wheels and no caster" in str(notices[0].message)
    assert make_rig(tmp_path / "cart", model, kind="differential").kind == "differential"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (axle(0.1, inside=ROLLERS) + axle(-0.1, "b", inside=ROLLERS), "mecanum or omni"),
        (axle(0.1, "mecanum_a") + axle(-0.1, "mecanum_b"), "mecanum or omni"),
        (
            "".join(
                wheel(f"w{x}{y}", x, y, axis=f"{x} {y} 0")
                for x, y in [(0.2, 0), (-0.1, 0.17), (-0.1, -0.17)]
            ),
            "mecanum or omni",
        ),
        (axle(0.1, before=STEER) + axle(-0.1, "b", before=STEER), "steers all its wheels"),
    ],
    ids=["rollers", "by name", "three ways", "swerve"],
)
def test_robots_that_move_sideways_are_refused(tmp_path, parts, message):
    with pytest.raises(UserError, match=message):
        make_rig(tmp_path / "bot", mjcf(tmp_path, BOX + parts))
    assert not (tmp_path / "bot").exists()
