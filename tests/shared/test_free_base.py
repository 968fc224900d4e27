"""A free base's truth, its bodies and its contacts, against stock MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim2real import Command, Named, Plant, Rig, Scenario, Sensor, UserError

HOPPER = """<mujoco><option timestep="0.002"/><worldbody>
  <geom name="floor" type="plane" size="2 2 1"/>
  <body name="trunk" pos="0 0 0.3"><freejoint name="base"/>
    <geom type="box" size="0.1 0.05 0.03" pos="0.02 0 0"/><site name="imu"/>
    <body name="leg" pos="0.05 0 -0.1"><joint name="hip" axis="0 1 0" damping="0.05"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.02"/>
      <site name="toe" pos="0.01 0.02 -0.1" euler="10 20 30"/>
      <body pos="0 0.1 0"><joint name="tail" type="ball" damping="0.01"/>
        <geom size="0.02" pos="0 0.02 0"/></body></body></body></worldbody>
  <actuator><motor name="hip" joint="hip"/></actuator>
  <sensor><accelerometer name="felt" site="imu"/></sensor></mujoco>"""
PARAMS = """format: 1
rig: hopper
parameters:
  reach: {value: 0.05, unit: m, range: [0.02, 0.08], mjcf: body/leg/pos/x}
"""
COUNT = 4


@pytest.fixture(scope="module")
def hopper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hopper")
    (folder / "model.xml").write_text(HOPPER)
    (folder / "params.yaml").write_text(PARAMS)

    def reset(world, rows):
        world.batch.qvel[rows] = world.rng.normal(0, 1, (len(rows), world.model.nv))

    return Rig(
        name="hopper",
        folder=folder,
        rate=50,
        sensors={"felt": Sensor("felt.z", "m/s²")},
        commands={"hip": Command("hip", "N·m", limit=1)},
        contacts={"foot": ("leg", "floor"), "belly": ("trunk",)},
        reset=reset,
    )


def ticks(rig, count):
    plant = Plant(rig, rig.reference, rig.settings(rig.reference), COUNT, Scenario(seed=1))
    plant.reset()
    for _ in range(count):
        yield plant
        plant.step({"hip": np.full(COUNT, 0.02)})


def stock(world, row):
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(HOPPER))
    model.body("leg").pos[0] = world.values["reach"][row]
    mujoco.mj_setConst(model, data)
    data.qpos, data.qvel, data.ctrl = world.batch.qpos[row], world.batch.qvel[row], 0.02
    mujoco.mj_forward(model, data)
    return model, data


def test_bodies_and_sites_are_where_stock_mujoco_has_them_now(hopper):
    kinds = {"body": mujoco.mjtObj.mjOBJ_XBODY, "site": mujoco.mjtObj.mjOBJ_SITE}
    for plant in ticks(hopper, 20):
        for kind, name in ("body", "trunk"), ("body", "leg"), ("site", "toe"):
            frame = getattr(plant.world, kind)(name)
            for row in range(COUNT):
                model, data = stock(plant.world, row)
                own, motion = getattr(data, kind)(name), np.zeros((2, 6))
                for is_local in 0, 1:
                    mujoco.mj_objectVelocity(
                        model, data, kinds[kind], own.id, motion[is_local], is_local
                    )
                assert frame.position[row] == pytest.approx(own.xpos)
                assert frame.rotation[row].ravel() == pytest.approx(own.xmat)
                assert [*frame.angular_velocity[row], *frame.velocity[row]] == pytest.approx(
                    motion[0]
                )
                assert frame.local(frame.velocity)[row] == pytest.approx(motion[1, 3:])


def test_a_joint_that_is_set_by_hand_shows_at_once(hopper):
    world = next(ticks(hopper, 1)).world
    before = world.body("trunk")
    world.position("base")[:, 2] += 1
    assert world.body("trunk").position[:, 2] == pytest.approx(before.position[:, 2] + 1)
    assert before.local([0, 0, -1]) == pytest.approx(np.tile([0, 0, -1], (COUNT, 1)))


def test_asking_changes_no_reading(hopper):
    for asked, left in zip(ticks(hopper, 20), ticks(replace(hopper, contacts={}), 20), strict=True):
        asked.world.site("toe")
        assert (asked.world.sensor("felt") == left.world.sensor("felt")).all()
    assert left.world.model.nsensor == 1 and "_kinematics" not in vars(left.world)


def test_contacts_are_those_of_stock_mujoco(hopper):
    """They are of the start of the last physics step, so that one is taken by itself."""
    world, seen = (plant := next(ticks(hopper, 1))).world, set()
    for _ in range(100):
        plant.advance({"hip": np.full(COUNT, 0.02)}, 0.014)
        models = [stock(world, row) for row in range(COUNT)]
        plant.advance({"hip": np.full(COUNT, 0.02)}, 0.002)
        for row, (model, data) in enumerate(models):
            pairs = [{model.body(b).name for b in model.geom_bodyid[c.geom]} for c in data.contact]
            on_leg, force = np.zeros(3), np.zeros(6)
            for index in (n for n, pair in enumerate(pairs) if pair == {"world", "leg"}):
                mujoco.mj_contactForce(model, data, index, force)
                on_leg += force[:3] @ data.contact[index].frame.reshape(3, 3)
            touches = {"world", "leg"} in pairs, any("trunk" in pair for pair in pairs)
            assert (world.touching("foot")[row], world.touching("belly")[row]) == touches
            assert world.contact_force("foot")[row] == pytest.approx(on_leg, abs=1e-2)
            seen.add(touches)
    assert {(False, False), (True, False), (True, True)} <= seen


def test_the_truth_has_every_velocity_and_a_bag_without_them_still_reads(hopper):
    plant = list(ticks(hopper, 3))[-1]
    truth, (model, data) = plant.truth(), stock(plant.world, 0)
    assert [truth[f"base.{n}"][0] for n in ("vx", "vy", "vz", "wx", "wy", "wz")] == [*data.qvel[:6]]
    assert truth["hip_speed"][0] == data.joint("hip").qvel[0]
    assert [truth[f"tail.w{axis}"][0] for axis in "xyz"] == [*data.joint("tail").qvel]
    assert hopper.topics.truth.signals == tuple(truth) and len(truth) == model.nq + model.nv
    message = type("JointState", (), {})()
    Named("", tuple(hopper.coordinates)).fill(message, dict.fromkeys(hopper.coordinates, 1.0))
    read = hopper.topics.truth.read(message)
    assert read["base.z"] == 1 and np.isnan(read["base.vz"])


def test_a_wrong_name_is_explained(hopper):
    world = next(ticks(hopper, 1)).world
    with pytest.raises(UserError, match=r"no site 'tow'.*toe"):
        world.site("tow")
    with pytest.raises(UserError, match="no contact 'hand': declare it"):
        world.touching("hand")
    with pytest.raises(UserError, match="did you mean floor"):
        next(ticks(replace(hopper, contacts={"foot": ("leg", "flor")}), 1))
