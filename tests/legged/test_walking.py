"""The task `velocity` on legs, judged in stock MuJoCo."""

import mujoco
import numpy as np
import pytest

import sim2real
from sim2real import Scenario, UserError, find_rig, velocity_task
from sim2real.control.adapter import PolicyAdapter
from sim2real.scaffold.new import make_rig
from sim2real.sim.loop import Simulation
from sim2real.tasks.velocity.legs.biped import BipedGait
from sim2real.tasks.velocity.legs.gait import Gait
from sim2real.tasks.velocity.legs.walking import Walking
from support.legged_models import Plan, mjcf, words
from support.policies import random_policy
from support.stock_legs import makers_model, walk

pytestmark = pytest.mark.filterwarnings("ignore::sim2real.core.errors.Notice")
PLANS = {
    "quadruped": Plan(size=0.2),
    "turned": Plan(size=0.5, yaw=np.pi / 2, head=True),
    "hexapod": Plan(legs=6, size=0.15, insect=True),
    "biped": Plan(legs=2, foot="box"),
    "on_two_wheels": Plan(legs=2, foot="wheel", roll=False),
    "geared": Plan(size=0.2, geared=True),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    rigs, folder = {}, tmp_path_factory.mktemp("walkers")

    def make(name):
        if name not in rigs:
            (model := folder / f"{name}.xml").write_text(mjcf(PLANS[name]))
            make_rig(folder / name, model)
            rigs[name] = find_rig(folder / name)
        return rigs[name]

    return make


def robot_of(rig):
    return rig.feature(sim2real.JointFitting).robot


def paths_of_feet(rig, gait, seconds, motion):
    """From their stance, as time × leg × 3, if each joint is where it is sent, within its range."""
    robot, params = gait.robot, rig.params()
    stiff = {f"{joint.name}.gain": 300 * params[f"{joint.name}.gain"] for joint in gait.joints}
    offsets = gait.commands(seconds, motion, np.ones(len(seconds)), params.fixing(**stiff), 1e-6)
    model = mujoco.MjModel.from_xml_path(str(rig.model_file))
    data, paths = mujoco.MjData(model), []
    for offset in 0 * offsets[0], *offsets:
        data.qpos[:] = robot.standing_qpos
        for joint, angle in zip(gait.joints, offset, strict=True):
            position = data.joint(joint.name).qpos
            position[:] = np.clip(position + angle, *model.joint(joint.name).range)
        mujoco.mj_kinematics(model, data)
        feet = [(data.body(leg.foot), leg.point) for leg in robot.legs]
        paths.append([foot.xpos + foot.xmat.reshape(3, 3) @ point for foot, point in feet])
    return np.array(paths[1:]) - paths[0]


@pytest.mark.parametrize("name", ["quadruped", "turned", "hexapod"])
def test_feet_on_the_floor_move_against_the_asked_motion_and_the_others_lift(made, name):
    rig = made(name)
    robot, params = robot_of(rig), rig.params()
    gait, length = Gait(robot), robot.leg_length
    seconds = np.arange(100) / 100 / gait.stride(params).cadence
    top = gait.top_speed(params)
    asked = {"forward": 0.5 * top, "left": -0.2 * top, "turn": 0.1 * top / length}
    motion = {axis: np.full(100, speed) for axis, speed in asked.items()}
    paths = paths_of_feet(rig, gait, seconds, motion)

    is_down = paths[..., 2] < 0.03 * length
    assert is_down.sum(axis=1).min() == len(robot.legs) / 2
    assert paths[..., 2].max(axis=0) == pytest.approx(gait.stride(params).lift, rel=0.15)
    for leg, path, cycle in zip(
        robot.legs, paths.swapaxes(0, 1), gait.cycle(seconds, params).T, strict=True
    ):
        stance = np.flatnonzero(cycle < 0.6)
        speed = np.polyfit(cycle[stance] / gait.stride(params).cadence, path[stance, :2], 1)[0]
        ground = np.array([asked["forward"], asked["left"]])
        ground += asked["turn"] * np.array([-leg.place[1], leg.place[0]])
        assert speed == pytest.approx(-ground, abs=0.06 * top)


def test_knees_with_little_room_still_lift_the_feet_a_whole_step(tmp_path):
    bent = np.array([[0, side * 0.7, -1.4, 0.7] for side in (1, -1)]).ravel()
    key = f'<keyframe><key qpos="0 0 0.3 1 0 0 0 {words(bent)}"/></keyframe>'
    (model := tmp_path / "model.xml").write_text(mjcf(Plan(2, foot="box", knee=(-1.57, 0)), key))
    make_rig(tmp_path / "crouched", model)
    rig = find_rig(tmp_path / "crouched")
    gait = BipedGait(robot_of(rig))
    assert gait.robot.stance == pytest.approx(bent)
    stride, still = (
        gait.stride(rig.params()),
        dict.fromkeys(["forward", "left", "turn"], np.zeros(50)),
    )
    heights = paths_of_feet(rig, gait, np.arange(50) / 50 / stride.cadence, still)[..., 2]
    assert np.ptp(heights, axis=0) == pytest.approx(stride.lift, rel=0.15)


@pytest.mark.parametrize("name", PLANS)
def test_a_mirrored_robot_sees_and_does_what_the_mirror_declares(made, name):
    rig, rng = made(name), np.random.default_rng(0)
    robot, params = robot_of(rig), rig.params(overrides=["rate=50"])
    stance = {joint.name: angle for joint, angle in zip(robot.driven, robot.stance, strict=True)}
    reflection = robot.axes.T @ np.diag([1, -1, 1]) @ robot.axes
    adapter = PolicyAdapter(rig, params, rig.settings(params), 2)
    gait = (BipedGait if name == "biped" else Gait)(robot)
    # The second world is the first one's image, and so is half a stride on.
    adapter.belief.ticks = np.array([0, 25 / gait.stride(params).cadence])
    for _ in range(3):
        readings = {"time": np.zeros(2)}
        for joint, (twin, sign) in robot.twins.items():
            for kind, rest, other in ("position", stance[joint], stance[twin]), ("velocity", 0, 0):
                readings.setdefault(f"{joint}.{kind}", np.zeros(2))[0] = rest + (
                    x := rng.normal(0, 0.1)
                )
                readings.setdefault(f"{twin}.{kind}", np.zeros(2))[1] = other + sign * x
        for sensor, sign in ("gyro", -1), ("gravity", 1):
            vector = rng.normal(0, 0.1, 3)
            both = np.column_stack([vector, sign * reflection @ vector])
            readings |= {f"{sensor}.{axis}": both[i] for i, axis in enumerate("xyz")}
        for goal in rig.goals:
            readings[goal] = 0.1 * np.array([1, 1 if goal == "asked.forward" else -1])
        seen = adapter.layout.split(adapter.observe(readings))
        action = dict(zip(rig.action_names, rng.normal(0, 0.3, len(rig.action_names)), strict=True))
        images = [rig.mirror.image(each) for each in rig.action_names]
        commands = adapter.command(
            np.array([[*action.values()], [s * action[n] for n, s in images]])
        )

    for each, values in seen.items():
        image, sign = rig.mirror.image(each)
        assert values[0] == pytest.approx(sign * seen[image][1], abs=2e-3), each
    for joint, (twin, sign) in robot.twins.items():
        own, other = commands[f"{joint}.command"][0], commands[f"{twin}.command"][1]
        assert own - stance[joint] == pytest.approx(
            sign * (other - stance[twin]), abs=0.01, rel=0.01
        )


def test_speeds_follow_from_size_and_motors_unless_they_are_stated(made):
    small, large = made("quadruped"), made("turned")
    tops = [rig.goals["asked.forward"].range(rig.params())[1] for rig in (small, large)]
    assert tops[1] / tops[0] == pytest.approx(2.5**0.5, rel=0.02)  # the same Froude number
    slow = small.params().fixing(**{"j0_1.speed_limit": 3.0})
    assert small.goals["asked.forward"].range(slow)[1] < tops[0] / 2
    stated = velocity_task(robot_of(small), fastest={"turn": 0.4})
    assert stated.goals["asked.turn"].range(small.params()) == (-0.4, 0.4)
    with pytest.raises(UserError, match="left"):
        velocity_task(robot_of(made("on_two_wheels")), fastest={"left": 0.1})


def test_a_walk_aims_at_each_top_speed_but_not_at_all_at_once(made):
    rig = made("quadruped")
    base, params = Walking.of(robot_of(rig), {}), rig.params()
    tops, shares = base.limits(params), np.vstack([np.eye(3), [1, 1, -1]])
    asked = {axis: top * shares[:, index] for index, (axis, top) in enumerate(tops.items())}
    aims = np.transpose([aim / tops[axis] for axis, aim in base.feasible(asked, params).items()])
    assert aims == pytest.approx(shares * [[1], [1], [1], [0.78]], abs=0.005)


def test_a_slow_robot_that_stands_still_is_not_good(made):
    rig = made("quadruped")
    slow = velocity_task(robot_of(rig), fastest={"forward": 0.1, "turn": 0.3})
    for score, top in ("speed_error", 0.1), ("turn_error", 0.3):
        assert slow.scores[score].good[1] < top / 3**0.5 / 2  # half the RMS of what is asked
    assert rig.scores["speed_error"].good == (0, 0.08)


def test_sliding_is_slip_and_rolling_is_not(made):
    def slip(name, friction, speed):
        rig = made(name)
        params = rig.params().fixing(**{"floor.friction": friction})
        scenario = Scenario(randomise=False, training=name == "on_two_wheels")
        simulation = Simulation(rig, params, rig.settings(params), 1, scenario)
        simulation.reset()
        world, robot = simulation.world, robot_of(rig)
        world.velocity(robot.free_joint)[:, 0] = speed
        for leg in filter(lambda leg: leg.wheel, robot.legs):
            axis = world.model.joint(leg.wheel.name).axis[1]
            world.velocity(leg.wheel.name)[:] = speed / leg.radius * axis
        held = rig.safe_command(simulation.readings)
        for wheel in (leg.wheel for leg in robot.legs if leg.wheel):
            held[wheel.command] = world.velocity(wheel.name).copy()
        for _ in range(8):
            simulation.plant.step(held)
        return simulation.plant.scores()["foot_slip"][0]

    assert slip("quadruped", 0.001, 1.0) == pytest.approx(1.0, rel=0.05)
    assert slip("on_two_wheels", 1.0, 0.3) < 0.02


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("quadruped", (0.3, 0.1, 0.5)),
        ("geared", (0.15, 0.05, 0.3)),
        ("biped", (0.15, 0, 0)),
        ("on_two_wheels", (0.25, 0, 0.5)),
    ],
)
def test_the_exported_script_alone_gets_about_in_stock_mujoco(made, name, asked, tmp_path):
    rig = made(name)
    no_corrections = random_policy(rig, tmp_path, spread=0)
    sim2real.export_controller(rig, no_corrections, out=tmp_path / "gait.py")
    walked = walk(makers_model(rig.model_file), tmp_path / "gait.py", asked, seed=0, seconds=6)
    assert not walked.fell and (np.abs(walked.errors) < [0.1, 0.06, 0.2]).all()
    assert walked.saturated < 0.2  # geared servos are there 1/3 of the time, at a fast motor's pace


def trained_and_exported(cli, folder, *params):
    trained = cli("train", folder, *params, "--out", folder.parent / "run")
    cli("export", folder, "--policy", trained["policy"], "--out", folder.parent / "gait.py")
    print(f"{trained['steps']} steps in {trained['seconds']} s. {trained['verdict']}")
    return folder.parent / "gait.py"


def judged(model, file, asks):
    """The episodes that did not fall, which must be 95% of them, and keep to their speeds."""
    walks = [walk(model, file, asked, seed) for seed, asked in enumerate(asks)]
    print("asked; errors; lift, slip, saturated, buzz")
    for asked, each in zip(asks, walks, strict=True):
        figures = [*each.errors, each.lift, each.slip, each.saturated, each.buzz]
        print(np.round(asked, 2), " ".join(f"{figure:.3f}" for figure in figures))
    upright = [each for each in walks if not each.fell]
    assert len(upright) >= 0.95 * len(walks)
    assert (np.abs([each.errors for each in upright]) <= [0.08, 0.08, 0.2]).all()
    assert max(each.saturated for each in upright) < 0.05
    assert max(each.buzz for each in upright) < 0.1
    return upright


@pytest.mark.study
def test_the_fitted_pupper_walks_on_its_makers_model(cli, data, tmp_path):
    model, folder, params = (
        data / "pupper" / "pupper_v3.xml",
        tmp_path / "pup",
        tmp_path / "pup.yaml",
    )
    cli("new", folder, "--model", model)
    cli("fit", folder, *sorted(data.glob("pupper/fit/*.csv")), "--out", params)
    file = trained_and_exported(cli, folder, "--params", params)
    asks = [(0, 0, 0), (0.5, 0, 0), (0.25, 0, 0), (-0.2, 0, 0), (0, 0.15, 0), (0, -0.15, 0)]
    asks += [(0, 0, 1), (0, 0, -1)]
    asks += list(np.random.default_rng(0).uniform((-0.2, -0.15, -1), (0.5, 0.15, 1), (12, 3)))
    # As the real motors were set; and as the model has them.
    for damping in 0.25, None:
        still, *walks = judged(makers_model(model, damping=damping), file, asks)
        assert still.lift < 0.001 and np.ptp(still.poses[100:, :2], axis=0).max() < 0.01
        assert min(each.lift for each in walks) > 0.015
        assert max(each.slip for each in walks) < 0.1


@pytest.mark.study
def test_upkie_balances_and_drives_on_its_makers_model(cli, data, tmp_path):
    model, folder = data / "upkie" / "robot.xml", tmp_path / "upkie"
    cli("new", folder, "--model", model)
    asks = [(0, 0, 0), (0.5, 0, 0), (-0.5, 0, 0), (0, 0, 1), (0, 0, -1)]
    asks += list(np.random.default_rng(0).uniform((-0.5, 0, -1), (0.5, 0, 1), (15, 3)))
    walks = judged(makers_model(model), trained_and_exported(cli, folder), asks)
    assert max(each.slip for each in walks) < 0.05
