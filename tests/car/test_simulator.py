import math

import numpy as np
import pytest

from sim2real import Plant, Scenario, UserError
from sim2real.control.loading import load_policy
from sim2real.rigs.car.control.calibration import ir_of
from sim2real.rigs.car.sim.course import load_course
from sim2real.rigs.car.sim.course_generator import MOST_SEGMENTS, generate_course
from sim2real.rigs.car.sim.geometry import covered
from sim2real.rigs.car.sim.ground import Ground
from sim2real.rigs.car.sim.physics import ahead
from sim2real.sim.loop import Simulation


def drive(car, command, seconds, course="straight", count=1, randomise=False, **values):
    """The plant afterwards, and the left motors' PWM at each tick."""
    params = car.params().fixing(**values)
    scenario = Scenario(randomise=randomise, course=course)
    plant, pwm = Plant(car, params, car.settings(params), count, scenario), []
    plant.reset()
    for tick in range(round(25 * seconds)):
        left, right = command(tick) if callable(command) else command
        plant.step({"left": np.full(count, left, float), "right": np.full(count, right, float)})
        pwm.append(plant.world.command["left"].copy())
    return plant, np.array(pwm)


@pytest.mark.parametrize("distance", [0, 0.005, 0.0075, 0.01, 0.012])
def test_spot_coverage_matches_counting_points(distance):
    x, y = np.meshgrid(*[np.linspace(-0.004, 0.004, 601)] * 2)
    counted = np.mean(np.abs(y[np.hypot(x, y) <= 0.004] + distance) <= 0.0075)
    assert covered(distance, 0.004, 0.0075) == pytest.approx(counted, abs=0.004)


def test_ir_reads_gain_times_cover_plus_offset(car):
    plant, _ = drive(car, (0, 0), 0.1, ir_gain=0.6, ir_offset=0.2, ir_grain=0, ir_noise=0)
    assert ir_of(car.readings(plant.raw, car.params()))[0] == pytest.approx(
        [0.2, 0.8, 0.2], abs=0.002
    )


def test_the_speed_is_the_motors_no_load_speed_less_the_sag(car):
    speed = 80 / 255 * car.params()["no_load_speed"] * 0.0325
    assert drive(car, (80, 80), 1.5)[0].truth()["speed"] == pytest.approx(speed, rel=0.01)
    sagged = drive(car, (80, 80), 1.5, battery_sag=2)[0].truth()["speed"]
    assert sagged == pytest.approx(speed * (1 - 2 * 80 / 255 / 7.7), rel=0.01)


def test_a_faster_left_side_bends_the_path_to_the_right(car):
    assert drive(car, (80, 80), 1, speed_difference=0.3)[0].truth()["yaw_rate"] < -0.1


def test_the_link_delays_drops_and_stalls(car):
    def ramp(tick):
        return 1 + tick / 100, 0

    def fresh(**link):
        return np.mean(np.diff(drive(car, ramp, 4, count=50, **link)[1][10:], axis=0) > 0)

    assert np.argmax(drive(car, ramp, 1, delay=0.2)[1] > 0) == 5
    assert fresh() == 1
    assert fresh(drop_rate=0.25) == pytest.approx(0.75, abs=0.03)
    assert fresh(busy_time=0.1) == pytest.approx(0.4, abs=0.02)
    assert (
        drive(car, ramp, 4, count=20, stall_rate=1, stall_time=2)[1][10:] == 0
    ).any()  # watchdog


def test_pushes_move_a_standing_car(car):
    def moved(rate):
        before, after = (
            drive(car, (0, 0), t, "straight", 1, True, push_rate=rate)[0] for t in (0, 3)
        )
        return max(abs(after.truth()[name] - start) for name, start in before.truth().items())

    assert moved(0) < 1e-4 < 1e-3 < moved(2)


def test_the_ultrasonic_ranges_a_box_until_its_blind_zone_and_a_hit_is_a_crash(car):
    plant, _ = drive(car, (0, 0), 0.2, "wall", range_noise=0)
    assert plant.raw["range_mm"] == pytest.approx(1500 + 103 - 115.4, abs=1)
    plant, _ = drive(car, (90, 90), 5.3, "wall")
    assert 0 < 1.5 - ahead(plant.world, 0.1154)[0, 0] < 0.09 and plant.raw["range_mm"] == 0
    assert drive(car, (90, 90), 6.5, "wall")[0].scores()["crashed"]


def test_driving_straight_past_a_corner_is_lost_at_12_cm(car):
    plant, _ = drive(car, (90, 90), 8, "l_track")
    assert plant.scores()["lost"] and ahead(plant.world, 0.103)[0, 0] == pytest.approx(
        1.625, abs=0.01
    )


def turns(course):
    heading = np.angle(np.diff(course.route @ [1, 1j]))
    return np.degrees(np.angle(np.exp(1j * np.diff(heading))))


def test_generated_courses_turn_both_ways_alike_and_get_harder(car):
    settings = car.settings(car.params())
    assert [car.curriculum.level(done, settings) for done in (0, 0.3, 0.6, 1)] == pytest.approx(
        [0.2, 0.6, 1, 1]
    )
    easy, hard = ([generate_course(seed, level, 0.4) for seed in range(400)] for level in (0.2, 1))
    assert np.mean([turns(course).sum() > 0 for course in hard]) == pytest.approx(0.5, abs=0.06)
    assert max(len(course.tape) for course in hard) <= MOST_SEGMENTS
    boxes = [sum(len(course.boxes) for course in each) for each in (easy, hard)]
    assert 0 < 3 * boxes[0] < boxes[1]
    assert any(math.dist(course.route[0], course.route[-1]) < 1e-9 for course in hard)


def test_the_named_courses_are_as_described(car):
    assert len(car.courses.names) == 8
    assert load_course("l_track").length == pytest.approx(2.7)
    assert load_course("zigzag").length == pytest.approx(3.0)
    assert turns(load_course("zigzag")) == pytest.approx([135, -135, 135, -135], abs=0.01)


def test_a_users_course_is_driven_or_refused_with_the_cause(cli, tmp_path):
    (path := tmp_path / "mine.yaml").write_text("points: [[0, 0], [1, 0], [1.5, 0.5]]\nradius: 0.3")
    scores = cli("eval", "car", "--policy", "pd", "--course", path, "--episodes", 10)["courses"]
    assert scores[str(path)]["completed"] > 0.7
    path.write_text("points: [[0, 0], [1, 0]]\nboxes: [{at: 5}]")
    with pytest.raises(UserError, match="box at 5 m is not on"):
        load_course(str(path))


@pytest.mark.parametrize(("course", "over"), [("boxes", True), ("straight", False)])
def test_a_stop_at_a_box_ends_the_task_and_the_end_of_a_line_only_cuts_it_short(car, course, over):
    params = car.params()
    policy = load_policy(car, "pd", params)
    env = Simulation(car, params, policy.settings, 1, Scenario(randomise=False, course=course))
    list(env.play(policy))
    assert env.plant.scores()["completed"][0] and env.plant.terminated[0] == over


@pytest.mark.long
def test_no_box_holds_a_car_before_it_gets_there(car):
    """The tutor knows the line, so it runs out of time only if the course is at fault."""
    params = car.params(overrides=["hairpins=0.5", "stall_rate=0", "delay=0.05"])
    scenario = Scenario(training=True, threads=1, timestep=0.04)
    simulation = Simulation(car, params, car.settings(params), 100, scenario)
    simulation.reset()
    while simulation.world.running.any():
        actions = car.tutor(simulation.world, simulation.controller.belief)
        simulation.step(np.column_stack([actions["left"], actions["right"]]))
    assert np.isfinite(simulation.world.part(Ground).blocked_at).sum() > 10
    assert (simulation.world.outcome == "completed").mean() >= 0.98
