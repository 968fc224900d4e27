"""Whole graphs with a live page, spoken to without a browser."""

import re
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from support import planted
from support.pages import client_of, run_with_page
from support.processes import emulator, wait_until
from support.terminals import on_terminal

pytestmark = pytest.mark.realtime
ROOT = Path(__file__).parents[2]
BALANCER = ROOT / "examples" / "balancer" / "balancer"
WAYS = pytest.param((), id="nodes", marks=pytest.mark.long), pytest.param(("--no-ros",), id="alone")


@pytest.mark.parametrize("way", WAYS)
def test_the_page_arms_and_stops_and_the_rig_stops_if_its_server_dies(way):
    with run_with_page("pendulum_sim", "armed:=false", "duration:=600", *way) as run:
        with client_of(run.url) as client:
            long_ago = client.frame_in("Disarmed")["as_of"] - 5
            for count, as_of in enumerate([long_ago, long_ago + 1e6, "nan", ""], start=1):
                client.send(f"arm {as_of}")
                wait_until(lambda n=count: run.log().count("on a stale page") == n, 60, run.log)
            assert client.frame()["status"]["state"] == "Disarmed"
            client.arm()
            client.frame_where(lambda frame: _moves(frame, "acceleration"))
            client.send("stop")
            client.frame_in("Disarmed")
            client.arm()
        run.server.kill()
        run.wait_for("the live page has died")
        wait_until(lambda: run.log().count("disarmed: ") == 2, 60, run.log)
        assert run.interrupt()["outcome"] == "interrupted"


def _moves(frame, command):
    sent = frame["traces"]["commands"].get(command, {}).get("lines", {}).get("sent", [])
    return any(value for _, value in sent)


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_the_page_and_the_terminal_both_give_the_outcome(way, tmp_path):
    """The page's server takes a while to end, in which the safety stop no longer answers."""
    (tmp_path / "short.yaml").write_text("points: [[0, 0], [0.2, 0]]")
    words = "port:=sim", f"course:={tmp_path}/short.yaml", f"record:={tmp_path}/bag", "viewer:=web"
    with on_terminal("run", "car_real", "armed:=false", *words, *way) as run:
        run.wait_for("DISARMED")
        with client_of(re.search(r"the live page is at (\S+)", run.shown)[1]) as client:
            client.arm()
            ended = client.next_frame()  # without asking, as a browser may be too busy to
        assert ended["status"]["state"] == "Ended: completed"
        assert run.result()["outcome"] == "completed" and "NO ANSWER" not in run.shown


@pytest.mark.long
def test_the_page_gives_the_error_that_ended_a_run():
    with run_with_page("car_sim", "experiment:=turn", "--no-ros") as run:
        with client_of(run.url) as client:
            client.frame_in("Armed")
            client.send("stop")
            assert (
                "the experiment was stopped"
                in client.frame_in("Ended: error")["status"]["why"].lower()
            )
        assert run.result() is None


def test_docker_shares_the_hosts_loopback_and_publishes_no_port():
    services = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]
    assert all(each["network_mode"] == "host" and "ports" not in each for each in services.values())


@pytest.mark.long
def test_a_frozen_server_holds_up_neither_control_nor_the_end():
    """It is sent several times what its pipe and the queue before it can hold."""
    words = "policy:=lqr", "duration:=10", "pace:=4", "--no-ros"
    with run_with_page("pendulum_sim", *words) as run:
        run.server.suspend()
        assert run.result()["outcome"] == "duration"
    assert not run.server.is_running()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("car_sim", "viewer:=browser"), "web, true or false"),
        (("car_replay", "bag:=any", "viewer:=true"), "viewer:=web"),
        (("car_train", "out:=any", "viewer:=web"), "unknown argument"),
    ],
)
def test_a_viewer_that_cannot_be_had_is_explained(cli, words, said):
    assert said in cli.refusal("run", *words)


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr("sim2real.deploy.graph.setup.find_spec", lambda name: None)
    assert "`web` extra" in cli.refusal("run", "car_sim", "viewer:=web")


@contextmanager
def graph_of(case, cli, folder):
    if case == "balancer":
        yield f"{BALANCER}_sim", "duration:=600"
    elif case == "new rig":
        (folder / "arm.xml").write_text(planted.arm())
        cli("new", folder / "arm", "--model", folder / "arm.xml")
        yield f"{folder}/arm_sim", "experiment:=excite", "seconds:=120"
    elif case == "replay":
        cli("run", "car_sim", "course:=oval", "pace:=0", f"record:={folder}/bag", "--no-ros")
        yield "car_replay", f"bag:={folder}/bag", "pace:=0.5"
    else:
        with emulator("car", folder / "tty"):
            yield "car_real", f"port:={folder}/tty"


@pytest.mark.study
@pytest.mark.parametrize("case", ["balancer", "new rig", "replay", "firmware"])
def test_any_rig_and_source_gives_traces_and_a_prediction(case, cli, tmp_path):
    with (
        graph_of(case, cli, tmp_path) as words,
        run_with_page(*words, "--no-ros") as run,
        client_of(run.url) as client,
    ):
        if case == "firmware":
            client.arm()
        if case == "new rig":
            client.frame_where(lambda frame: frame["traces"]["joints"])
        else:
            client.frame_where(lambda f: f["traces"]["readings"] and f["traces"]["commands"])
        frame = client.frame_where(_predicted)
        for chart in _predicted(frame):
            assert chart["error"] < 2 * chart["tolerance"]
        assert frame["status"]["link"]["Readings"].endswith("Hz")
        assert "Traceback" not in run.log()


def _predicted(frame):
    prediction = frame["traces"].get("prediction", {"charts": {}, "joints": {}})
    return [*prediction["charts"].values(), *prediction["joints"].values()]


@pytest.mark.study
def test_the_server_ends_with_a_run_that_is_killed():
    with run_with_page("pendulum_sim", "duration:=600", "--no-ros") as run:
        run.process.kill()
        run.result()
        wait_until(lambda: _has_ended(run.server), 30)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
