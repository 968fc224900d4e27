"""`policy:=board` on the compiled firmware, over a link that loses stops."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

from sim2real import UserError, read_recording
from sim2real.deploy.graph import remote
from sim2real.deploy.graph.steps import watcher
from sim2real.deploy.graph.steps.recorder import Recorder
from sim2real.rigs.car.deploy import driver
from support import radios
from support.processes import background, wait_until
from support.ptys import EmulatedBoard
from support.stands import Car, Pendulum

pytestmark = pytest.mark.realtime
STANDS = {"car": Car, "pendulum": Pendulum}
STOPS = {"car": rb'\{D[0-9A-F]*\}|\{"N":100\}', "pendulum": rb"\x05+"}
LOUD = "MAY STILL BE MOVING"
ALL = 10**9


class Driving(EmulatedBoard):
    """A student that drives, behind a link that loses the next `losses` stops."""

    def __init__(self, name, losses):
        self.kind, self.losses, self.stand = name, losses, STANDS[name]().start()
        super().__init__(self.stand.board)
        self.to_board = lambda data: re.sub(STOPS[name], self._lose, data)

    def _lose(self, stop):
        self.losses -= 1
        return b"" if self.losses >= 0 else stop[0]

    def is_watched(self):
        with suppress(UserError), remote.Remote(self.kind, "", under_ros=False) as graph:
            return graph.summary().state == "armed"


@pytest.fixture
def watch(cli, tmp_path, monkeypatch):
    """Runs the graph in this process, and calls `then` once it watches. Gives result and events."""
    monkeypatch.setattr(driver, "BOOT_SILENCE", 0)  # this port resets no board

    def watch(rig, *words, then=None, port=None, status=0):
        def act():
            try:
                wait_until(rig.is_watched, 30)
                then()
            except BaseException:
                interrupt()
                raise

        words = f"port:={port or rig.port}", "policy:=board", f"record:={tmp_path}/bag", *words
        with ThreadPoolExecutor() as pool:
            acted = pool.submit(act if then else str)
            result = cli("run", f"{rig.kind}_real", *words, "--no-ros", status=status)
            acted.result()
        return result, [event.word for event in read_recording(tmp_path / "bag").events]

    return watch


def interrupt(number=signal.SIGINT):
    os.kill(os.getpid(), number)


@pytest.mark.parametrize(
    ("name", "link", "ending"),
    [
        ("car", "usb", signal.SIGINT),
        ("car", "wifi", signal.SIGTERM),
        ("car", "ble", "duration"),
        ("pendulum", "usb", signal.SIGHUP),
    ],
)
def test_the_end_of_a_run_repeats_its_stop(watch, tmp_path, monkeypatch, name, link, ending):
    with Driving(name, losses=3) as rig:
        radio = {
            "usb": lambda: nullcontext(rig.port),
            "wifi": lambda: radios.wifi_relay(rig.port),
            "ble": lambda: radios.bluetooth(rig.port, tmp_path, monkeypatch),
        }[link]
        with radio() as address:
            if ending == "duration":
                result, events = watch(rig, "duration:=0.3", port=f"ble://{radios.NAME}")
            else:
                result, events = watch(rig, then=lambda: interrupt(ending), port=address)
            assert rig.losses < 0 and not rig.stand.moves
    assert result["stops"] == ["stopped"] and not result.get("may_be_moving")
    assert "disarmed" in events


def test_an_error_in_another_step_stops_it_too(watch, cli, monkeypatch):
    def fail(_):
        raise UserError("the disk is full")

    with Driving("car", losses=3) as rig:
        watch(rig, then=lambda: monkeypatch.setattr(Recorder, "_write", once(fail)), status=1)
        assert not rig.stand.moves and "the disk is full" in cli.errors


def once(action):
    actions = iter([action])
    return lambda *arguments: next(actions, lambda *_: None)(*arguments)


@pytest.mark.parametrize("name", ["car", pytest.param("pendulum", marks=pytest.mark.long)])
def test_a_stop_that_never_arrives_is_said_everywhere(watch, cli, monkeypatch, name):
    monkeypatch.setattr(watcher, "MAX_STOP_TIME", 1)
    with Driving(name, losses=ALL) as rig:
        result, events = watch(rig, then=interrupt, status=1)
    assert ALL - rig.losses > 3 and result["may_be_moving"] and LOUD in result["summary"]
    assert LOUD in cli.errors and "may_be_moving" in events and "disarmed" not in events


def test_the_stop_command_fails_until_the_board_confirms_and_is_repeated_meanwhile(watch):
    def stop_twice():
        with pytest.raises(UserError, match=LOUD):
            remote.ask("car", "", "stop")
        assert rig.stand.moves
        rig.losses = 0
        wait_until(lambda: not rig.is_watched())
        assert not rig.stand.moves and remote.ask("car", "", "stop") == "disarmed"
        interrupt()

    with Driving("car", losses=ALL) as rig:
        result, events = watch(rig, then=stop_twice)
    assert not result["may_be_moving"]
    assert events.index("may_be_moving") < events.index("stop_confirmed")


@pytest.mark.parametrize("comes_back", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_link_that_is_lost_ends_the_run_and_the_driving(watch, cli, monkeypatch, comes_back):
    def lose_the_reports():
        rig.silent = True
        wait_until(lambda: not rig.stand.moves)
        rig.silent = not comes_back

    if not comes_back:
        monkeypatch.setattr(watcher, "MAX_STOP_TIME", 0.1)
        monkeypatch.setattr(driver, "HANDSHAKE", 2)
    with Driving("car", losses=0) as rig:
        result, events = watch(rig, then=lose_the_reports, status=0 if comes_back else 1)
    assert result["outcome"] == "link" and "link_lost" in events and LOUD in cli.errors
    assert result["may_be_moving"] != comes_back


@pytest.mark.long
def test_as_ros_nodes_an_unconfirmed_stop_reaches_the_command_the_result_and_the_bag(cli, tmp_path):
    with Driving("car", losses=ALL) as rig:
        words = f"port:={rig.port}", "policy:=board", f"record:={tmp_path}/bag"
        with background("run", "car_real", *words) as graph:
            graph.wait_for("the student drives")
            assert LOUD in cli.refusal("stop", "car")
            assert graph.interrupt()["may_be_moving"] and graph.process.returncode == 1
    assert LOUD in graph.log()
    assert "may_be_moving" in [event.word for event in read_recording(tmp_path / "bag").events]
