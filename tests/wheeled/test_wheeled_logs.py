"""One drive along a known path, saved as the tables and bags that wheeled robots give."""

import csv
import io
import math
from dataclasses import replace

import numpy as np
import pytest
from rosbags.rosbag2 import Writer

from sim2real import WheeledRobot, WheeledTopics
from sim2real.core.errors import UserError
from sim2real.data.bags.messages import blank, typestore
from sim2real.data.logs.importing import import_log, read_bag_or_log
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.unfinished import read_unfinished
from sim2real.identify.fitting import fitting_of
from sim2real.identify.run import Run
from sim2real.identify.signals import without_repeats
from sim2real.rig.conventions import Conventions
from sim2real.rig.registry import find_rig
from sim2real.robots.wheeled.identify.wiring import miswiring
from sim2real.robots.wheeled.twist import TwistDrive
from sim2real.scaffold.wheeled import make_wheeled_rig

TRACK, RADIUS, WHEELBASE, TOP_SPEED = 0.2, 0.04, 0.25, 2.0
TIME = np.arange(1000) / 100
EPOCH = 1.7e9  # s


def truth(time):
    """A circle of 1 m at a changing speed, which passes yaw = π."""
    yaw, rate = 2 + 0.8 * time + 0.3 * np.sin(time), 0.8 + 0.3 * np.cos(time)
    wheels = {"left": (1 - TRACK / 2) / RADIUS, "right": (1 + TRACK / 2) / RADIUS}
    return {
        **{"x": 3 + np.sin(yaw), "y": -np.cos(yaw), "yaw": yaw, "speed": rate, "yaw_rate": rate},
        **{f"{side}.velocity": ratio * rate for side, ratio in wheels.items()},
    }


TRUE = truth(TIME)
SENT = {"left": 0.5 * np.sin(TIME), "right": 0.8 * np.cos(TIME)}
POSE = {name: TRUE[name] for name in ("x", "y", "yaw")}


def rig_of(folder, kind, **given):
    make_wheeled_rig(
        folder / "bot", kind, {"top_speed": TOP_SPEED, "wheel_radius": RADIUS, **given}
    )
    return find_rig(folder / "bot")


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("cart"), "differential", track=TRACK)


@pytest.fixture(scope="module")
def racer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("racer")
    return rig_of(folder, "ackermann", wheelbase=WHEELBASE, steering_limit=0.5)


def saved(folder, columns, time=TIME):
    table = {"time": time, **columns}
    rows = (",".join(map(str, row)).replace("nan", "") for row in zip(*table.values(), strict=True))
    (folder / "log.csv").write_text("\n".join([",".join(table), *rows, ""]))
    return folder / "log.csv"


def read(path, rig, **flags):
    recording = read_bag_or_log(path, rig, LogOptions(**flags))
    return without_repeats(Run.of(recording), recording.rig.reference), " ".join(recording.warnings)


def assert_true(run, names, within=1e-6, start=0.0):
    """The run has just these readings, and each sample is the truth at its time."""
    assert {name for name in TRUE if run.has(name)} == set(names)
    for name in names:
        errors = run[name] - truth(start + run.seconds)[name]
        assert np.nanmax(np.abs(errors)) < within, name


def every(count, values, first=0):
    return np.where(np.arange(len(values)) % count == first, values, np.nan)


def wrapped(angles):
    return (angles + math.pi) % math.tau - math.pi


def quaternion(yaw):
    return {"x": 0 * yaw, "y": 0 * yaw, "z": np.sin(yaw / 2), "w": np.cos(yaw / 2)}


def test_commands_and_twists_convert_both_ways():
    sides = TwistDrive(top_speed=2, track=0.4)
    assert sides.commands(1, 2) == pytest.approx({"left": 0.3, "right": 0.7})
    steered = TwistDrive(top_speed=2, wheelbase=0.25, steering_limit=0.5)
    assert steered.commands(1, 1)["steering"] == pytest.approx(2 * math.atan(0.25))
    assert steered.commands(-1, 1)["steering"] < 0 == steered.commands(0, 0)["steering"]
    for drive in sides, steered:
        assert drive.twist(drive.commands(-0.8, 0.5)) == pytest.approx((-0.8, 0.5))
    with pytest.raises(UserError, match="top_speed must be above 0"):
        TwistDrive(top_speed=0, track=0.4)


# Tables.


@pytest.mark.parametrize(
    ("name", "heading", "size"),
    [
        *((name, name, 1) for name in TRUE if name not in "xy"),
        ("yaw", "Heading (deg)", math.pi / 180),
        ("yaw", "mocap_theta", 1),
        ("speed", "velocity", 1),
        ("speed", "v [cm/s]", 0.01),
        ("speed", "/odom/twist/twist/linear/x", 1),
        ("yaw_rate", "gyro_z_dps", math.pi / 180),
        ("yaw_rate", "gyro.z", 1),
        ("yaw_rate", "angular_velocity", 1),
        ("yaw_rate", "field.angular_velocity.z", 1),
        ("left.velocity", "left_speed", 1),
        ("left.velocity", "left_rpm", math.tau / 60),
        ("left.velocity", "LeftWheelVel (m/s)", 1 / RADIUS),
        ("left.velocity", "left_speed_mm_s", 0.001 / RADIUS),
        ("right.velocity", "v_right", 1),
        ("right.velocity", "/joint_states/wheel_right_joint/velocity", 1),
    ],
)
def test_any_one_reading_will_do_under_its_usual_headings(cart, tmp_path, name, heading, size):
    others = {"gyro.x": TIME, "acc_y": TIME, "imu/yaw": TIME, "odom.x": TIME, "odom_y": TIME}
    run, _ = read(saved(tmp_path, {heading: TRUE[name] / size, **SENT, **others}), cart)
    assert_true(run, [name], 1e-3)
    assert np.allclose(run.commands["right"], SENT["right"])


@pytest.mark.parametrize(
    ("heading", "size", "zero", "flag"),
    [
        ("{}_pwm", 255, 0, None),
        ("{} (PWM)", 255, 0, None),
        ("motor_{}_%", 100, 0, None),
        ("{}_cmd", 1, 0, None),
        ("{}", 500, 1500, None),
        ("{}_us", 500, 1500, None),
        ("{} [µs]", 500, 1500, None),
        ("{}", 1023, 0, "-1023..1023"),
        ("{}", 255, 0, "pwm"),
    ],
)
def test_commands_may_be_pwm_or_pulses(cart, tmp_path, heading, size, zero, flag):
    sent = {heading.format(name): zero + size * each for name, each in SENT.items()}
    run, _ = read(
        saved(tmp_path, POSE | sent), cart, unit=dict.fromkeys(SENT if flag else (), flag)
    )
    assert np.allclose(list(run.commands.values()), list(SENT.values()))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (POSE | {"left": 200 * SENT["left"], "right": TIME}, r"--unit left=-255\.\.255"),
        (POSE | {"throttle": TIME, "steering": TIME}, "commands of an ackermann robot"),
        ({"elbow.position": TIME}, "none of a wheeled robot's readings"),
        (POSE | {"left": SENT["left"]}, "only one of left and right"),
        (SENT | {"x": 1000 * TRUE["x"], "y": TRUE["y"]}, "if it is in (cm|mm)"),
        (SENT | {"yaw": np.degrees(wrapped(TRUE["yaw"]))}, "--unit yaw=deg"),
        (SENT | {"yaw_rate": np.degrees(TRUE["yaw_rate"])}, "--unit yaw_rate=deg/s"),
        (SENT | {"left_ticks": TIME, "right_ticks": TIME}, "--unit left.position=rev/1600"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cure(cart, tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, columns), cart)


def test_a_steered_rig_refuses_the_log_of_a_differential_robot(racer, tmp_path):
    with pytest.raises(UserError, match="differential or skid robot, but this rig takes throttle"):
        read(saved(tmp_path, TRUE | SENT), racer)


@pytest.mark.parametrize("is_held", [False, True])
def test_each_sensor_keeps_its_own_rate(cart, tmp_path, is_held):
    periods = {"x": 3, "y": 3, "yaw": 3, "speed": 10, "yaw_rate": 1, "left.velocity": 5}
    logged = TRUE | {"yaw": wrapped(TRUE["yaw"])}
    columns = {
        name: logged[name][::n].repeat(n)[: len(TIME)] if is_held else every(n, logged[name])
        for name, n in periods.items()
    }
    sent = {name: every(4, each) for name, each in SENT.items()}
    run, warnings = read(saved(tmp_path, columns | sent), cart)
    assert_true(run, periods)
    assert [np.isfinite(run[name]).sum() for name in periods] == [334, 334, 334, 100, 1000, 200]
    assert run.logged(periods).all() and not warnings
    assert np.array_equal(run.commands["left"], SENT["left"][::4].repeat(4))


def test_sensors_on_rows_of_their_own_are_joined(cart, tmp_path):
    time = TIME.repeat(2)
    columns = {name: every(2, truth(time)[name], at) for at, name in enumerate(["speed", "yaw"])}
    run, warnings = read(saved(tmp_path, columns, time), cart)
    assert_true(run, columns)
    assert np.isfinite([run["speed"], run["yaw"]]).all() and not warnings


def test_a_speed_that_a_driver_leaves_at_zero_is_dropped(cart, tmp_path):
    zeros = dict.fromkeys(["speed", "left.velocity"], 0 * TIME)
    run, warnings = read(saved(tmp_path, TRUE | zeros), cart)
    assert "speed is always 0" in warnings and not run.has("speed")
    assert run.has("left.velocity")  # one wheel may truly stand still


def test_a_quaternion_gives_the_yaw(cart, tmp_path):
    turned = {f"q{axis}": each for axis, each in quaternion(wrapped(TRUE["yaw"])).items()}
    place = {"pos_x (mm)": 1000 * TRUE["x"], "pos_y (mm)": 1000 * TRUE["y"]}
    assert_true(read(saved(tmp_path, place | turned), cart)[0], POSE)


@pytest.mark.parametrize("logged_speed", [None, 0, RADIUS])
def test_a_wheel_speed_that_is_absent_or_wrong_comes_from_its_angle(cart, tmp_path, logged_speed):
    """A TurtleBot3 gives its wheels' angles in rad, and their speeds in m/s."""
    columns = {"left.position": -TRUE["yaw"] * (1 - TRACK / 2) / RADIUS}
    if logged_speed is not None:
        columns["left.velocity"] = -logged_speed * TRUE["left.velocity"]
    rig = replace(cart, features=[*cart.features, Conventions(reversed=["left.velocity"])])
    run, warnings = read(saved(tmp_path, columns), rig)
    assert_true(run, ["left.velocity"], 0.05)
    assert ("is replaced" in warnings) == (logged_speed is not None)


@pytest.mark.parametrize("rows", [slice(400, 401), slice(400, 415), slice(400, 550)])
@pytest.mark.parametrize("fault", ["blank", "zeros", "frozen", "flipped", "reflection"])
def test_a_trackers_faults_are_left_out(cart, tmp_path, fault, rows):
    rng = np.random.default_rng(0)
    pose = {name: each + rng.normal(0, 0.001, len(TIME)) for name, each in POSE.items()}
    for name, values in pose.items():
        values[rows] = {
            "blank": np.nan,
            "zeros": 0,
            "frozen": values[rows.start - 1],
            "flipped": values[rows] + math.pi * (name == "yaw"),
            "reflection": values[rows] + 0.3 * (name == "x"),
        }[fault]
    run, warnings = read(saved(tmp_path, pose | {"yaw": wrapped(pose["yaw"])}), cart)
    for name in POSE:
        errors = wrapped(run.state(name) - TRUE[name])
        assert np.nanmax(np.abs(errors)) < 0.012 and np.isfinite(errors[:400]).all()
        assert np.isfinite(errors[rows.stop + 30 :]).all()
    assert np.nanmax(np.abs(np.diff(run.state("yaw")))) < 0.05
    assert ("no pose for 1.5 s" in warnings) == (rows.stop == 550)


def test_no_window_spans_a_trackers_lasting_jump(cart, tmp_path):
    run, warnings = read(saved(tmp_path, POSE | {"x": TRUE["x"] + 0.5 * (TIME >= 4)}), cart)
    spans = run.spans(1.5, run.logged(POSE))
    assert "jumps 1 time(s), first at 4.00 s" in warnings
    assert not any(start < 400 < end for start, end in spans)
    assert sum(end - start for start, end in spans) > 950


def test_a_robot_at_rest_is_no_dropout(cart, tmp_path):
    travelled = np.cumsum(np.maximum(np.sin(TIME), 0)) / 100
    pose = {name: each.round(4) for name, each in truth(travelled).items() if name in POSE}
    run, warnings = read(saved(tmp_path, pose), cart)
    assert run.logged(POSE).all() and not warnings


def test_the_real_racers_logs_are_read_whole(racer, data):
    for path in (data / "racer").glob("*/*.csv"):
        run, warnings = read(path, racer)
        assert not warnings
        assert run.logged(["x", "y", "yaw", "speed", "yaw_rate"]).mean() > 0.98
        assert 0.07 < np.isfinite(run["speed"]).mean() < 0.12


def test_blanks_are_filled_in_the_tables_own_terms(cart, tmp_path):
    angle = TRUE["yaw"] * (1 - TRACK / 2) / RADIUS
    whole = {
        **{"x_mm": 1000 * TRUE["x"], "y_mm": 1000 * TRUE["y"], "left_angle": angle},
        **{f"q{axis}": each for axis, each in quaternion(TRUE["yaw"]).items()},
        "right_speed (m/s)": RADIUS * TRUE["right.velocity"],
    }
    cut = {name: np.where(TIME < 0.5, each, np.nan) for name, each in whole.items()}
    cut["right_speed (m/s)"] = every(10, cut["right_speed (m/s)"])
    pulses = {name: 1500 + 500 * each for name, each in SENT.items()}
    log = read_unfinished(saved(tmp_path, cut | pulses), cart)
    assert log.measured == 50
    predicted = {name: np.where(TIME < 0.5, np.nan, each) for name, each in TRUE.items()}
    rows = list(csv.DictReader(io.StringIO(log.filled(predicted))))
    for name, values in (whole | pulses).items():
        assert np.allclose([float(row[name]) for row in rows[50:]], values[50:], atol=1e-3), name
    assert rows[41]["right_speed (m/s)"] == ""


# Mistakes.


@pytest.mark.parametrize(
    ("changes", "declaration"),
    [
        ({}, None),
        ({"left": "right", "right": "left"}, "swapped=[('left', 'right')]"),
        ({"yaw_rate": "-yaw_rate"}, "reversed=['yaw_rate']"),
        ({"right": "-right"}, "reversed=['right']"),
        ({"left.velocity": "-left.velocity"}, "reversed=['left.velocity']"),
    ],
)
def test_reversed_and_swapped_signals_are_named(cart, tmp_path, changes, declaration):
    left, right = 10 * np.sin(TIME - 0.1), 16 * np.cos(TIME - 0.1)
    true = SENT | {"left.velocity": left, "right.velocity": right, "yaw_rate": (right - left) / 5}
    true |= {f"-{name}": -each for name, each in true.items()}
    log = saved(tmp_path, {name: true[changes.get(name, name)] for name in true if name[0] != "-"})
    mistake = miswiring([read(log, cart)[0]])
    assert (mistake and mistake.declaration) == (declaration and f"Conventions({declaration})")


def test_the_real_racer_is_wired_rightly_until_its_steering_is_reversed(racer, data):
    for path in (data / "racer").glob("*/*.csv"):
        run, _ = read(path, racer)
        assert miswiring([run]) is None
        mirrored = replace(run, commands=run.commands | {"steering": -run.commands["steering"]})
        assert miswiring([mirrored]).declaration == "Conventions(reversed=['steering'])"


# Pictures.


@pytest.mark.parametrize("names", [POSE, ["left.velocity", "right.velocity"], ["speed", "yaw"]])
def test_the_path_is_drawn_from_above_with_its_prediction(cart, tmp_path, names):
    """The robot circles though its motors are off, so each prediction stops short."""
    log = saved(
        tmp_path, {name: TRUE[name] for name in names} | dict.fromkeys(SENT, 0 * TIME + 0.01)
    )
    fitting, recording = fitting_of(cart), read_bag_or_log(log, cart)
    run = replace(fitting.run(recording, cart.params()), hidden=False, skipped=False)
    [figure] = fitting.overview(fitting, [run], cart.params())
    _, measured, predicted, starts, _ = (line.x + 1j * line.y for line in figure.lines)
    circle = measured[np.isfinite(measured)]
    true = (TRUE["x"] + 1j * TRUE["y"])[: len(circle)]
    assert figure.to_scale and np.allclose(abs(circle - circle[0]), abs(true - true[0]), atol=0.01)
    assert np.abs(predicted[np.isfinite(predicted), None] - starts).min(axis=1).max() < 0.3


# Bags.


def message(kind, stamp, frame, fields):
    made = blank(kind)
    if header := getattr(made, "header", None):
        header.frame_id = frame
        header.stamp.sec, header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
    for path, value in fields.items():
        *parents, last = path.split(".")
        owner = made
        for parent in parents:
            owner = getattr(owner, parent)
        setattr(owner, last, value)
    return typestore().serialize_cdr(made, kind)


def pose_fields(prefix, true):
    turned = {f"{prefix}.orientation.{a}": each for a, each in quaternion(true["yaw"]).items()}
    return turned | {f"{prefix}.position.{axis}": true[axis] for axis in "xy"}


def odometry(true):
    """Its pose drifts, and its wheels slip in turns."""
    twist = {"twist.twist.linear.x": true["speed"], "twist.twist.angular.z": 1.3 * true["yaw_rate"]}
    return twist | pose_fields("pose.pose", {name: 1.3 * each for name, each in true.items()})


def joint_states(true):
    left, right = true["left.velocity"], true["right.velocity"]
    names = ["front_left_wheel", "front_right_wheel", "rear_right_wheel", "rear_left_wheel"]
    speeds = np.array([0, 0, right, left, 1])
    return {"name": [*names, "left_steering_joint"], "velocity": speeds}


# Each topic's type, frame, rate and fields.
TOPICS = {
    "odom": ("nav_msgs/msg/Odometry", "odom", 20, odometry),
    "imu/data": ("sensor_msgs/msg/Imu", "", 50, lambda t: {"angular_velocity.z": t["yaw_rate"]}),
    "joint_states": ("sensor_msgs/msg/JointState", "", 10, joint_states),
    "vrpn/bot/pose": ("geometry_msgs/msg/PoseStamped", "map", 30, lambda t: pose_fields("pose", t)),
    "pose": ("geometry_msgs/msg/PoseStamped", "odom", 5, lambda t: pose_fields("pose", t)),
}


def bag(folder, topics, twists=(), space="", clock=0.0, stamped=False, motion=truth):
    """Sensors' messages arrive from 5 to 65 ms after they are stamped."""
    rng, records = np.random.default_rng(0), []
    for topic in topics:
        kind, frame, rate, fields = TOPICS[topic]
        for time in np.arange(0, 6, 1 / rate):
            content = message(kind, EPOCH + clock + time, frame, fields(motion(time)))
            records.append((time + 0.005 + 0.06 * rng.random() ** 4, topic, kind, content))
    for time, speed, yaw_rate in twists:
        kind, prefix = "geometry_msgs/msg/Twist" + "Stamped" * stamped, "twist." * stamped
        fields = {f"{prefix}linear.x": speed, f"{prefix}angular.z": yaw_rate}
        records.append((time, "cmd_vel", kind, message(kind, 0, "", fields)))
        records.append((time, "cmd_vel_nav", kind, message(kind, 0, "", {})))
    with Writer(folder / "bag", version=9) as writer:
        connections = {
            topic: writer.add_connection(f"{space}/{topic}", kind, typestore=typestore())
            for topic, kind in {each[1:3] for each in records}
        }
        for time, topic, _, content in sorted(records, key=lambda each: each[0]):
            writer.write(connections[topic], round((EPOCH + time) * 1e9), content)
    return folder / "bag"


@pytest.mark.parametrize(
    ("space", "clock", "stamped"), [("", 0, False), ("/car", -3600, True), ("/a/b", 0.3, False)]
)
def test_a_bag_is_read_by_its_stamps(cart, tmp_path, space, clock, stamped):
    twists = [(time, 1.0, 2.0 * (time >= 3)) for time in np.arange(1, 6, 0.125)]
    path = bag(tmp_path, TOPICS, twists, space, clock, stamped)
    run, warnings = read(path, cart)
    assert_true(run, TRUE, 0.01)
    assert not warnings
    late = 0.005 * bool(clock)  # which is all that cannot be told from an offset of the clocks
    expected = [np.interp(run.seconds + late, [1, 1.0001, 3, 3.0001], [0, 0.5, 0.5, 0.4])]
    assert np.mean(np.isclose(run.commands["left"], expected)) > 0.99
    import_log(cart, path, tmp_path / "imported")
    assert_true(read(tmp_path / "imported", cart)[0], TRUE, 0.01)


def test_odometry_is_no_tracker(racer, tmp_path):
    path = bag(tmp_path, ["odom", "pose"], [(time, 1.0, 1.0) for time in np.arange(0, 6, 0.1)])
    run, warnings = read(path, racer)
    assert [name for name in TRUE if run.has(name)] == ["speed", "yaw_rate"]
    assert "is dead reckoning" in warnings and "with no gyro" in warnings
    assert run.commands["steering"][-1] == pytest.approx(math.atan(WHEELBASE) / 0.5)


def test_the_drivers_declared_timeout_holds_for_its_logs(cart, tmp_path):
    robot = WheeledRobot(cart.folder, "differential")
    rig = robot.rig(name="bot", rate=25, driver=WheeledTopics(cmd_vel="/cmd_vel", timeout=1.0))
    run, warnings = read(bag(tmp_path, ["odom"], [(0, 1.0, 0.0), (3, 1.0, 0.0)]), rig)
    assert np.array_equal(run.commands["left"] > 0, run.seconds % 3 < 1)
    assert "time-out" not in warnings


@pytest.mark.parametrize("timeout", [0.25, 0.5, math.inf])
def test_a_silent_cmd_vel_ends_as_the_robot_shows(cart, tmp_path, timeout):
    """One message is sent every 3 s, as from a keyboard."""

    def motion(time):
        coasted = max((time - 0.03) % 3 - timeout, 0)
        return truth(0.0) | {"speed": math.exp(-coasted / 0.1), "yaw_rate": 0.0}

    path = bag(tmp_path, ["odom"], [(0, 1.0, 0.0), (3, 1.0, 0.0)], motion=motion)
    run, warnings = read(path, cart)
    assert np.array_equal(run.commands["left"] > 0, run.seconds % 3 < timeout)
    assert (f"a time-out of {timeout} s" in warnings) == math.isfinite(timeout)
