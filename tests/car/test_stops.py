"""Every stop in a running graph, as seen on the wire of a scripted car."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from sim2real import read_recording
from sim2real.deploy.graph import remote
from support.observer import observing
from support.processes import background, wait_until
from support.ptys import FakeCar

pytestmark = pytest.mark.realtime
WAYS = {"nodes": (), "one process": ("--no-ros",)}
STARTING = 120  # s


class Bench:
    """A real graph on a scripted car."""

    def __init__(self, fake, graph, observer, bag):
        self.fake, self.graph, self.observer, self.bag = fake, graph, observer, bag
        self._read = 0

    def ask(self, word):
        return self.observer.call(word).message if self.observer else remote.ask("car", "", word)

    def drive(self):
        self.fake.sensors, self.fake.silent = {}, False
        wait_until(lambda: self.ask("arm") and any(self.fake.pwm), 30, self.graph.log)
        self._read = len(self.graph.log())

    def stops(self, why):
        wait_until(lambda: why in self.graph.log()[self._read :], 20, self.graph.log)
        wait_until(lambda: not any(self.fake.pwm))

    def stays_stopped(self):
        self.fake.drives.clear()
        wait_until(lambda: len(self.fake.drives) > 15, 20, self.graph.log)
        return not np.any(self.fake.drives)


@contextmanager
def driving(way, *words):
    with FakeCar() as fake:
        arguments = f"port:={fake.port}", "armed:=true", "wiring:=none", *words
        with background("run", "car_real", *arguments, *WAYS[way]) as graph:
            wait_until(lambda: np.any(fake.drives), STARTING, graph.log)
            yield fake, graph


@pytest.fixture(
    scope="class", params=[pytest.param("nodes", marks=pytest.mark.long), "one process"]
)
def bench(request, tmp_path_factory):
    bag = tmp_path_factory.mktemp("real") / "bag"
    words = "run", "car_real", "wiring:=none", "policy:=pd", f"record:={bag}", *WAYS[request.param]
    with FakeCar() as fake, observing("car") as observer:  # noqa: SIM117
        with background(*words, f"port:={fake.port}") as graph:
            graph.wait_for("the policy would ask for", STARTING)
            assert fake.drives and not np.any(fake.drives), "it must start disarmed"
            bench = Bench(fake, graph, None if WAYS[request.param] else observer, bag)
            yield bench
            bench.drive()
            assert graph.interrupt()["outcome"] == "interrupted"
            assert not any(fake.pwm) and not read_recording(bag).warnings


class TestInOneRun:
    @pytest.fixture(autouse=True)
    def moving(self, bench):
        bench.drive()

    @pytest.mark.long
    def test_the_stop_and_arm_commands(self, bench):
        def command(word):
            return subprocess.check_output(
                [sys.executable, "-m", "sim2real", word, "car"], text=True
            )

        assert command("stop") == "disarmed\n"
        bench.stops("the stop service")
        assert bench.stays_stopped()
        assert command("arm") == "armed\n"
        wait_until(lambda: np.any(bench.fake.drives), 10, bench.graph.log)

    def test_being_lifted(self, bench):
        bench.fake.sensors = {"ir": (1000, 1000, 1000)}
        bench.stops("lifted")
        bench.fake.sensors = {}
        assert bench.stays_stopped()

    def test_an_obstacle_that_goes_away(self, bench):
        bench.fake.sensors = {"range_mm": 250}
        bench.stops("something is ahead")
        bench.fake.sensors = {"range_mm": 900}
        wait_until(lambda: any(bench.fake.pwm), 10, bench.graph.log)

    def test_a_passing_hand_with_no_echo_behind_it_is_released_by_arming(self, bench):
        bench.fake.sensors = {"range_mm": 150}
        bench.stops("sim2real arm car")
        bench.fake.sensors = {"range_mm": 0}
        assert bench.stays_stopped()
        assert "released" in bench.ask("arm")
        wait_until(lambda: any(bench.fake.pwm), 10, bench.graph.log)

    @pytest.mark.long
    def test_a_lost_line(self, bench):
        bench.fake.sensors = {"ir": (40, 40, 40)}
        bench.stops("the line was lost")

    def test_silence_then_a_reconnection_that_stays_disarmed(self, bench):
        bench.fake.silent = True
        bench.stops("the sensors are stale")
        bench.stops("reconnecting")
        bench.fake.silent = False
        assert bench.stays_stopped()

    @pytest.mark.parametrize("key", [signal.SIGTSTP, signal.SIGSTOP], ids=["Ctrl-Z", "SIGSTOP"])
    def test_a_suspended_run_stops_and_comes_back_disarmed(self, bench, key):
        job = psutil.Process(bench.graph.process.pid)
        os.killpg(job.pid, key)
        try:
            wait_until(lambda: job.status() == psutil.STATUS_STOPPED)
            if bench.observer or key == signal.SIGTSTP:  # else it is for the firmware's watchdog
                wait_until(lambda: not any(bench.fake.pwm), 2)
        finally:
            os.killpg(job.pid, signal.SIGCONT)
        bench.stops("suspended")
        assert bench.stays_stopped()

    @pytest.mark.long
    def test_a_second_graph_is_refused_and_none_of_its_commands_reach_the_car(self, bench):
        """The policy drives straight ahead on this car's readings, and the experiment spins."""
        bench.fake.drives.clear()
        way = () if bench.observer else ("--no-ros",)
        with background("run", "car_sim", "experiment:=turn", *way) as second:
            second.wait_for("another car graph is running", STARTING)
        assert bench.fake.drives and all(left == right for left, right in bench.fake.drives)


@pytest.mark.long
def test_the_bridge_has_the_sims_topics_gives_diagnostics_and_obeys_no_stranger():
    with observing("car") as observer:
        with driving("nodes", "policy:=pd") as (fake, _):
            wait_until(lambda: "drops" in observer.health.get("car_bridge", {}), 20)
            health = observer.health["car_bridge"]
            assert 15 <= float(health["rate"]) <= 27 and 0 < float(health["round_trip"]) < 0.2
            bridge = observer.endpoints("car_bridge")

            # Each command is answered with one that has its very stamp, and turns the car.
            joint_state = "sensor_msgs/msg/JointState"
            seen = observer.listen(joint_state, "/car/command/applied")
            outputs = [
                observer.speak(joint_state, f"/car/command/{t}") for t in ("applied", "requested")
            ]
            wait_until(lambda: seen and all(each.get_subscription_count() for each in outputs), 20)
            for frame in ("", "sim2real run 12345678") * 40:
                forged = type(seen[-1])(name=["left", "right"], effort=[-80.0, 80.0])
                forged.header.stamp, forged.header.frame_id = seen[-1].header.stamp, frame
                for output in outputs:
                    output.publish(forged)
                time.sleep(0.01)
            assert all(left == right for left, right in fake.drives)

        observer.events.clear()
        with background("run", "car_sim", "course:=oval") as simulated:
            wait_until(
                lambda: "simulating" in [e.word for e in observer.events], STARTING, simulated.log
            )
            wait_until(lambda: bridge <= observer.endpoints("car_mujoco_sim"))
            sim = observer.endpoints("car_mujoco_sim")
    assert len(bridge) >= 5
    assert {endpoint[0] for endpoint in sim - bridge} == {"/car/truth", "/clock"}


@pytest.mark.long
@pytest.mark.parametrize("role", ["ultrasonic", "safety_stop", "launcher"])
def test_the_death_of_a_node_stops_the_car(role):
    with driving("nodes") as (fake, graph):
        nodes = psutil.Process(graph.process.pid).children()
        os.kill(graph.process.pid if role == "launcher" else graph.node(role), signal.SIGKILL)
        wait_until(lambda: not any(fake.pwm), 2)
        graph.result()
        wait_until(lambda: all(_has_ended(node) for node in nodes), 30)
        assert role == "launcher" or f"the {role} node died" in graph.log()
        assert not any(fake.pwm) and "Traceback" not in graph.log()


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.long
@pytest.mark.parametrize(
    ("way", "fault", "shown"),
    [
        ("nodes", "time.sleep(600)", "the command is stale"),
        ("one process", "time.sleep(600)", "hangs"),
        ("one process", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_controller_that_hangs_or_raises_stops_the_car(tmp_path, way, fault, shown):
    (controller := tmp_path / "mine.py").write_text(
        "import time\n"
        "class Controller:\n"
        "    def act(self, readings):\n"
        f"        return {fault} if readings['range'] < 3 else dict(left=60, right=60)\n"
    )
    with driving(way, f"policy:={controller}") as (fake, graph):
        fake.sensors = {"range_mm": 2000}
        wait_until(lambda: not any(fake.pwm), 2, graph.log)
        assert graph.result() is None
        assert shown in graph.log() and 'mine.py", line 4' in graph.log()
        assert not any(fake.pwm)
