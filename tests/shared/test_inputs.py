"""Goals and supplied readings reach a running rig from Python, from keys and from topics."""

import math
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped

from sim2real import Goal, UserError, connect, find_rig, load_controller, read_recording
from sim2real.cli.guided.goals import giving_goals, goals_to_try
from sim2real.deploy.graph import remote
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.inputs import Inputs
from sim2real.deploy.graph.local_bus import Exchange, LocalBus
from sim2real.deploy.graph.running import run_graph
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.ros.clients import private_node
from support.processes import background, wait_until

PUCK = Path(__file__).parents[1] / "support" / "puck"


@contextmanager
def running(graph, *words):
    with background("run", f"{PUCK}{graph}", "policy:=plain", *words) as run:
        with connect(PUCK, timeout=90) as rig:
            wait_until(rig.readings, 90, run.log)
            yield rig
        run.interrupt()


def comes_to(rig, name, value, repeating=lambda: None):
    def has_come():
        repeating()
        return abs(rig.readings()[name] - value) < 0.01

    wait_until(has_come, 30, lambda: f"{rig.readings()} {rig.why}")


def test_a_supplied_reading_is_made_in_simulation_and_needed_by_a_controller():
    rig = find_rig(f"{PUCK}:chase")
    assert "ball.x" in rig.all_sensors and "ball.x" not in rig.robot_alone.all_sensors
    controller = load_controller(rig, "plain")
    readings = {"time": 0, "x": 0, "y": 0, "ball.x": 0.1, "ball.y": 0}
    assert controller.step(readings)["vx"] == pytest.approx(0.4)
    assert controller.step(readings | {"ball.y": math.nan}) == {"vx": 0, "vy": 0}
    assert controller.stopped == "no_ball_y" and "ball.y" in controller.why


def test_a_tracker_that_repeats_its_last_result_goes_stale(monkeypatch):
    setup, exchange = Setup(Graph(f"{PUCK}:chase_real", {"policy": "plain"})), Exchange()
    inputs = Inputs(setup, bus := LocalBus(exchange, "bridge"))
    publish, seen = bus.publisher(setup.rig.topics.supplied), []
    for now, stamp in (0, 7), (1, 7), (2, 7), (3, 8):
        monkeypatch.setattr(time, "perf_counter", lambda now=now: now)
        publish(stamp, {"ball.x": 0.5, "ball.y": 0.5})
        exchange.drain()
        seen.append(inputs.with_supplied({"ball.y": 0.2}))
    np.testing.assert_equal([each["ball.x"] for each in seen], [0.5, 0.5, np.nan, 0.5])
    assert {each["ball.y"] for each in seen} == {0.2}  # the driver's own comes first


def test_a_goal_that_is_slow_to_compile_does_so_before_the_first_reading(monkeypatch):
    setup, calls = Setup(Graph(f"{PUCK}_real", {"policy": "plain"})), []
    goal = Goal("m", rest=lambda readings, params: calls.append(readings) or readings["y"])
    monkeypatch.setitem(setup.goals, "target.y", goal)
    Inputs(setup, LocalBus(Exchange(), "bridge"))
    assert len(calls) == 1


@pytest.mark.long
def test_goals_rest_until_the_robot_is_armed_and_are_forgotten_at_a_stop():
    with running("_real", "--no-ros") as rig:
        with pytest.raises(UserError, match="arm it first"):
            rig.set_goals({"target.x": 0})
        rig.arm()
        assert rig.readings()["target.x"] == 0.3
        for wrong, message in ({"targt.x": 0}, "did you mean"), ({"target.x": math.nan}, "finite"):
            with pytest.raises(UserError, match=message):
                rig.set_goals(wrong)
        assert rig.set_goals({"target.y": 9}) == {"target.y": 0.4}
        comes_to(rig, "y", 0.4)
        rig.set_goals({"target.y": -0.4})
        rig.stop()
        rig.arm()
        assert rig.readings()["target.y"] == pytest.approx(rig.readings()["y"], abs=0.05)


@pytest.mark.long
def test_a_missing_reading_refuses_arming_and_a_stale_one_stops_the_robot(tmp_path):
    bag, again = tmp_path / "bag", tmp_path / "again"
    with running(":chase_real", f"record:={bag}", "--no-ros") as rig:
        with pytest.raises(UserError, match=r"ball\.x or ball\.y is missing.*/puck/supplied"):
            rig.arm()
        rig.supply({"ball.x": 0.1, "ball.y": 0.2})
        rig.arm()
        comes_to(rig, "y", 0.2, lambda: rig.supply({"ball.x": 0.1, "ball.y": 0.2}))
        why = wait_until(lambda: rig.supply({"ball.x": 0.1}) or rig.why)
        assert "ball.y is missing, stale" in why
    given = {"policy": "plain", "bag": str(bag), "record": str(again), "pace": "0"}
    replayed = run_graph(Graph(f"{PUCK}:chase_replay", given), ros=False)
    assert "no_ball_y" in str(replayed["stops"])
    chase = find_rig(f"{PUCK}:chase")
    first, second = (read_recording(each, chase)[chase.topics.raw] for each in (bag, again))
    np.testing.assert_equal(first.signals["ball.y"], second.signals["ball.y"])


@pytest.mark.long
def test_a_simulated_policy_is_steered_by_cmd_vel_and_keys_and_rests_when_they_go_quiet():
    with running(":velocity_sim", "armed:=false") as rig, ExitStack() as closing:
        node, _ = private_node("teleop", "", closing)
        publisher, message = node.create_publisher(TwistStamped, "/puck/cmd_vel", 1), TwistStamped()
        message.twist.linear.x, message.twist.linear.y, message.twist.angular.z = 0.3, 1.0, 5.0
        wait_until(publisher.get_subscription_count, 30)
        assert rig.readings()["asked.forward"] == -0.25  # the task's own
        rig.arm()
        comes_to(rig, "asked.turn", 2, lambda: publisher.publish(message))
        comes_to(rig, "asked.turn", 0)
        [keys] = remote.find("puck", "")
        with keys:
            assert not keys.ask("axes")["takes_over"]
            comes_to(rig, "asked.forward", -0.3, lambda: keys.ask("steer", {"asked.forward": -0.6}))
        comes_to(rig, "asked.forward", 0)
        time.sleep(1)  # beyond the end of the task's own episode
        assert rig.why is None


@pytest.mark.long
def test_setups_first_run_asks_for_gentle_velocities_that_lead_back(tmp_path):
    given = {"policy": "plain", "armed": "true", "duration": "3", "record": str(tmp_path / "bag")}
    setup = Setup(Graph(f"{PUCK}:velocity_real", given))
    goals = goals_to_try(setup)
    assert all(sum(goal[name] for goal in goals) == 0 for name in setup.goals)
    with giving_goals(setup, goals):
        run_graph(setup.graph, ros=False)
    raw = read_recording(tmp_path / "bag", setup.rig)[setup.rig.topics.raw]
    assert raw["asked.forward"].max() == 0.3 and raw["x"].max() > 0.3 + 0.3 * 0.8
