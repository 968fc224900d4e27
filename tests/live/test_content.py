"""What the live page shows, held to geometry and to planted rigs."""

import json
import math
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from sim2real import Fitting, Scenario
from sim2real.core.signals import batch_of_one, sample_at
from sim2real.rig.mobile import Mobile
from sim2real.rig.registry import find_rig
from sim2real.sim.plant import Plant
from sim2real.ui.live.drawing import meshes_of
from sim2real.ui.live.history import KEPT, History
from sim2real.ui.live.poses import PoseTracker
from sim2real.ui.live.prediction import Predictor
from sim2real.ui.live.traces import Traces

SECOND = 10**9
ENDLESS = Scenario(randomise=False, judged=False, seconds=math.inf)


def raw_of(rig, **readings):
    return dict.fromkeys(rig.topics.raw.signals, 0.0) | readings


def pushed(rig, seconds, overrides=(), disarmed_for=0.0):
    """The slider's history, as it is pushed to and fro. The overrides are what it really is."""
    params, history = rig.params(None, overrides), History(rig, rig.params())
    plant = Plant(rig, params, rig.settings(params), 1, ENDLESS)
    plant.reset()
    for tick in range(round(seconds * rig.rate)):
        now = tick / rig.rate
        stamp, is_armed = SECOND + round(now * SECOND), now >= disarmed_for
        command = {"speed": 0.5 * math.cos(2 * now) * is_armed}
        history.add(rig.topics.raw.name, stamp, sample_at(plant.raw) | {"armed": float(is_armed)})
        history.add(rig.topics.command.name, stamp, command)
        plant.step(batch_of_one(command))
    return history


@pytest.fixture(scope="module")
def cart(slider):
    """The slider, with its command wired straight to its motor, and a stated tolerance."""

    class Motor(slider.parts[0]):
        def actuate(self, command, seconds):
            self.world.control("motor")[:] = command["speed"] * self.world.values["gain"]

    return replace(slider, parts=[Motor], features=[Fitting(tolerances={"x": 0.04}, window=1.0)])


def predicted(history):
    predictor = Predictor(history)
    predictor.update()
    return Traces(history, predictor).update()["prediction"]


def test_the_prediction_follows_a_sound_rig_and_parts_from_a_weak_one(cart):
    sound = predicted(pushed(cart, 6))["charts"]["x"]
    weak = predicted(pushed(cart, 6, ["gain=0.4"]))["charts"]["x"]
    assert sound["error"] < sound["tolerance"] < weak["error"]


@pytest.mark.parametrize(("seconds", "disarmed_for"), [(7, 3), (25, 3)])
def test_the_prediction_lies_on_the_readings_own_time_axis(cart, seconds, disarmed_for):
    history = pushed(cart, seconds, disarmed_for=disarmed_for)
    points = predicted(history)["charts"]["x"]["lines"]["measured"]
    read = dict(Traces(history, Predictor(history)).update()["readings"]["x"]["lines"]["measured"])
    assert len(points) > 25 and points[0][0] >= disarmed_for
    assert all(read[when] == value for when, value in points)
    assert len(read) <= KEPT * cart.rate + 1


def test_with_no_prediction_the_page_says_why(cart):
    assert "armed" in predicted(pushed(cart, 4, disarmed_for=9))["note"]

    class Broken(Fitting):
        def channels(self, recording, params):
            raise KeyError("elbow")

    assert "elbow" in predicted(pushed(replace(cart, features=[Broken()]), 4))["note"]


def test_an_episode_that_is_short_is_predicted_once_it_is_over(cart):
    history = pushed(cart, 2.1)
    assert predicted(history)["until"] is None
    for tick, is_armed in enumerate([0.0, 1.0, 1.0]):
        history.add(cart.topics.raw.name, (32 + tick) * SECOND // 10, raw_of(cart, armed=is_armed))
    prediction = predicted(history)
    assert prediction["until"] == 2.0
    assert prediction["charts"]["x"]["error"] < prediction["charts"]["x"]["tolerance"]


def test_all_of_a_joints_signals_are_on_its_one_chart(samples):
    arm = find_rig(samples / "released" / "second" / "arm")
    history = History(arm, arm.params())
    elbow = {"elbow.position": 0.1, "elbow.target": 0.2, "elbow.velocity": 3.0}
    history.add(arm.topics.raw.name, SECOND, raw_of(arm, **elbow))
    history.add(arm.topics.command.name, SECOND, dict.fromkeys(arm.commands, 0.4))
    update = Traces(history, Predictor(history)).update()
    assert list(update["joints"]) == ["shoulder", "elbow"]
    assert update["readings"] == update["commands"] == {}
    chart = update["joints"]["elbow"]
    assert chart["lines"] == {"measured": [(0, 0.1)], "target": [(0, 0.2)], "sent": [(0, 0.4)]}
    assert chart["speed"] == (3.0, "rad/s")


def test_a_replay_is_predicted_from_the_bags_commands_and_not_from_the_graphs(cart):
    live = pushed(cart, 6)
    bag, replay = live.recording(-1), History(cart, cart.params(), live.recording(-1))
    raw = bag[cart.topics.raw]
    for index, stamp in enumerate(raw.stamps[:50].tolist()):
        replay.add(cart.topics.raw.name, stamp, sample_at(raw.signals, index))
        replay.add(cart.topics.command.name, stamp, {"speed": -1.0})
    chart = predicted(replay)["charts"]["x"]
    assert chart["error"] < chart["tolerance"]
    lines = Traces(replay, Predictor(replay)).update()["commands"]["speed"]["lines"]
    assert (lines["sent"][0][1], lines["recorded"][0][1], len(lines["recorded"])) == (-1, 0.5, 50)


def test_a_browser_gets_each_point_once_and_only_numbers_that_json_has(slider):
    history = History(slider, slider.params())
    traces, points = Traces(history, Predictor(history)), []
    for tick, x in enumerate([0.25, math.nan, math.inf]):
        history.add(slider.topics.raw.name, (5 + tick) * SECOND, raw_of(slider, x=x))
        update = json.loads(json.dumps(traces.update(), allow_nan=False))
        points += update["readings"]["x"]["lines"]["measured"]
    assert points == [[0, 0.25], [1, None], [2, None]]
    assert traces.update()["readings"] == {}


def posing_of(rig, simulated=None):
    history = History(rig, rig.params())
    return history, PoseTracker(history, rig.settings(rig.params()), simulated)


def test_a_real_pendulum_is_drawn_as_it_reads_and_stays_put_on_a_bad_reading(pendulum):
    history, posing = posing_of(pendulum)
    body = posing.scene.model.body("pendulum").id
    for stamp, (arm, swing) in enumerate([(math.pi / 2, math.pi), (math.nan, math.nan)]):
        history.add("/pendulum/raw", stamp, raw_of(pendulum, arm=arm, pendulum=swing))
        positions, quaternions = posing.poses()
        hanging = np.empty(3)
        mujoco.mju_rotVecQuat(hanging, np.array([0, 0, -1.0]), quaternions[body])
        assert hanging == pytest.approx([0, 0, 1], abs=1e-9)
        assert positions[body][0] == pytest.approx(0, abs=1e-9) and positions[body][1] > 0.05


def test_a_simulated_car_is_drawn_where_it_truly_is_on_its_course(car):
    history, posing = posing_of(car, Scenario(randomise=False, course="oval"))
    history.add("/car/raw", SECOND, raw_of(car))
    history.add("/car/truth", SECOND, {"x": 1.0, "y": -2.0, "yaw": math.pi})
    positions, quaternions = posing.poses()
    assert positions[posing.traveller][:2] == pytest.approx([1, -2])
    assert quaternions[posing.traveller] == pytest.approx([0, 0, 0, 1])
    assert meshes_of(posing.scene.model, 0)


def test_a_real_car_is_reckoned_round_a_circle_on_a_bare_floor(car):
    circling = Mobile(None, lambda *_: {"speed": math.pi / 4, "yaw_rate": math.pi / 2})
    history, posing = posing_of(replace(car, features=[circling]))
    for tick in range(26):  # a quarter of a circle of radius 0.5 m
        history.add("/car/raw", 9 * SECOND + tick * SECOND // 25, raw_of(car))
        history.add(car.topics.command.name, history.newest, {"left": 0.0, "right": 0.0})
        positions, quaternions = posing.poses()
    assert positions[posing.traveller][:2] == pytest.approx([0.5, 0.5], abs=1e-3)
    assert quaternions[posing.traveller] == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5])
    assert not meshes_of(posing.scene.model, 0)


@pytest.mark.parametrize(
    ("geom", "reach"),
    [
        ('type="box" size="1 2 3"', [1, 2, 3]),
        ('type="sphere" size="2"', [2, 2, 2]),
        ('type="ellipsoid" size="1 2 3"', [1, 2, 3]),
        ('type="cylinder" size="1 3" zaxis="1 0 0"', [3, 1, 1]),
        ('type="capsule" size="1 3" zaxis="0 1 0"', [1, 4, 1]),
        ('type="mesh" mesh="wedge"', [1, 2, 3]),
    ],
)
def test_each_shape_has_its_size_place_and_colour(geom, reach):
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset><material name="red" rgba="1 0 0 1"/>
        <mesh name="wedge" vertex="-1 -2 -3  1 -2 -3  -1 2 -3  -1 -2 3"/></asset><worldbody>
        <geom {geom} pos="5 0 0" material="red"/><geom size="9" group="3"/></worldbody></mujoco>"""
    )
    [(colour, mesh)] = meshes_of(model, 0).items()
    assert colour == (1, 0, 0, 1)
    assert mesh.bounds - [5, 0, 0] == pytest.approx(np.outer([-1, 1], reach), abs=0.05)
