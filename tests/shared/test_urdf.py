"""The robot description and its transforms, against MuJoCo's own kinematics."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sim2real.deploy.ros.links import links_of
from sim2real.deploy.ros.robot_state import transforms
from sim2real.deploy.ros.urdf import urdf_text

AWKWARD = """
<mujoco>
  <asset><mesh name="wedge" file="wedge.obj" scale="2 2 2"/></asset>
  <worldbody>
    <geom size="0.1"/>
    <body name="upper" pos="0.1 0.2 0.3" euler="0 90 20">
      <joint name="swing" axis="0 1 0" pos="0.05 0 0.02" ref="30" range="-90 90"/>
      <joint name="reach" type="slide" axis="1 0 1" ref="0.2"/>
      <geom type="box" size="0.1 0.2 0.3" pos="0.3 0 0" euler="10 20 30"/>
      <body name="bracket" pos="0.4 0 0" euler="45 0 0">
        <body name="lower" pos="0 0.1 0">
          <joint name="twist" axis="1 1 0" pos="0 0 0.1"/>
          <geom type="mesh" mesh="wedge" pos="0 0.1 0.2" euler="0 40 0"/>
          <site name="tip" pos="0.1 0.2 0.3"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
"""
WEDGE = "v 0 0 0\nv .3 0 0\nv 0 .2 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
POSITIONS = {"swing": 0.7, "reach": -0.1, "twist": 2.0}


def posed(model):
    data = mujoco.MjData(model)
    for name, position in POSITIONS.items():
        data.joint(name).qpos = position
    mujoco.mj_kinematics(model, data)
    return data


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "wedge.obj").write_text(WEDGE)
    (tmp_path / "model.xml").write_text(AWKWARD)
    return mujoco.MjSpec.from_file(str(tmp_path / "model.xml"))


def test_the_urdf_puts_every_shape_where_the_model_does(spec):
    model = spec.compile()
    text = urdf_text("awkward", links_of(model), spec, model).replace("file://", "")
    options = '<compiler discardvisual="false" strippath="false" boundmass="1" boundinertia="1"/>'
    read = mujoco.MjModel.from_xml_string(
        text.replace("<link", f"<mujoco>{options}</mujoco><link", 1)
    )
    assert posed(read).geom_xpos == pytest.approx(posed(model).geom_xpos, abs=1e-6)
    assert posed(read).geom_xmat[1] == pytest.approx(posed(model).geom_xmat[1], abs=1e-6)


def test_the_transforms_lead_from_the_base_to_a_site(spec):
    model = spec.compile()
    by_child = {each.child_frame_id: each for each in transforms(links_of(model), POSITIONS, 0)}
    frame, point = "tip", np.zeros(3)
    while frame != "base_link":
        shift, turn = by_child[frame].transform.translation, by_child[frame].transform.rotation
        point = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply(point)
        point, frame = np.add(point, [shift.x, shift.y, shift.z]), by_child[frame].header.frame_id
    assert point == pytest.approx(posed(model).site("tip").xpos)


def test_a_cars_base_is_its_chassis(car):
    links = links_of(mujoco.MjModel.from_xml_path(str(car.model_file)))
    assert links[0].name == "base_link"
    assert [link.joint.name for link in links if link.joint] == ["left", "right"]
    assert car.topics.sensors["ultrasonic"].frame in [link.name for link in links]
