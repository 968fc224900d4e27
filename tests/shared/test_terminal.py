"""The live line, the keys and `drive` on pseudo-terminals, as a scripted car's wire shows them."""

import re
import signal
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from support.processes import wait_until
from support.ptys import FakeCar
from support.terminals import CTRL_C, CTRL_Q, CTRL_S, CTRL_Z, DOWN, LEFT, UP, on_terminal

pytestmark = pytest.mark.realtime
WAYS = pytest.param((), id="nodes", marks=pytest.mark.long), pytest.param(("--no-ros",), id="alone")
CHATTY = """\
class Controller:
    def act(self, readings):
        if readings["range"] < 3:
            print("x" * 9000)
        return {"left": 61, "right": 47}
"""
POLICY = (61, 47)


class Bench:
    def __init__(self, fake, run):
        self.fake, self.run = fake, run

    def until(self, condition, seconds=20):
        wait_until(lambda: condition(*self.fake.pwm), seconds, self.run.log)

    def comes_to_rest(self):
        self.until(lambda left, right: left == right == 0)

    def next_drives(self, count):
        self.fake.drives.clear()
        wait_until(lambda: len(self.fake.drives) >= count, 30, self.run.log)
        return list(self.fake.drives)

    def let_policy_drive(self):
        """Again if need be, since on a busy machine a stop may come first."""
        self.fake.sensors = {}
        wait_until(
            lambda: self.run.press("a") or time.sleep(0.1) or self.fake.pwm == POLICY,
            30,
            self.run.log,
        )

    @contextmanager
    def by_hand(self):
        with on_terminal("drive", "car", "--namespace", "red") as drive:
            drive.wait_for("Hz")
            yield drive


@pytest.fixture(scope="class", params=WAYS)
def bench(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal")
    (folder / "chatty.py").write_text(CHATTY)
    words = "car_real", "namespace:=red", "wiring:=none", f"policy:={folder}/chatty.py"
    with pytest.MonkeyPatch.context() as patch, FakeCar() as fake:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        with on_terminal("run", *words, f"port:={fake.port}", *request.param) as run:
            run.wait_for(" V")
            yield Bench(fake, run)
            run.press(CTRL_C)
            assert run.result()["outcome"] == "interrupted"
            assert run.is_restored() and not run.line() and not any(fake.pwm)
            assert "NO ANSWER" not in run.shown.rpartition("Hz")[2]


class TestInOneRun:
    def test_the_line_shows_the_car_and_the_keys_arm_and_stop_it(self, bench):
        run = bench.run
        assert run.line().startswith("DISARMED") and not np.any(bench.fake.drives)
        bench.let_policy_drive()
        bench.fake.sensors = {"range_mm": 3210}
        # 190 counts are 7.7 V by the shield's divider.
        shown = r"ARMED \| ir 0.0\d [01].\d\d 0.0\d range 3.21.*61 .*47 \| \d+ Hz \d+ ms 7.\d V"
        wait_until(lambda: re.match(shown, run.line()), 20, run.log)
        assert len(run.line()) < 80
        run.press(" ")
        bench.comes_to_rest()
        run.wait_for("DISARMED (stopped)")

    def test_arm_and_stop_reach_it_from_another_terminal(self, bench, cli):
        assert cli("arm", "car", "--namespace", "red") == {"answer": "armed"}
        bench.until(lambda *pwm: pwm == POLICY)
        bench.run.press(" ")
        bench.comes_to_rest()
        assert "no car graph is running" in cli.refusal("drive", "car")
        assert "terminal" in cli.refusal("drive", "car", "--namespace", "red")

    def test_a_blocked_terminal_holds_up_neither_commands_nor_the_stop_key(self, bench):
        bench.let_policy_drive()
        bench.run.press(CTRL_S)
        bench.fake.sensors = {"range_mm": 2500}  # far more is now printed than a pipe holds
        assert POLICY in bench.next_drives(25)[15:]
        bench.fake.sensors = {}
        bench.run.press(" ")
        bench.comes_to_rest()
        bench.run.press(CTRL_Q)
        bench.run.wait_for("DISARMED")

    def test_ctrl_z_gives_the_terminal_back_and_disarms(self, bench):
        bench.let_policy_drive()
        bench.run.press(CTRL_Z)
        process = psutil.Process(bench.run.process.pid)
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        assert bench.run.is_restored()
        bench.comes_to_rest()
        process.resume()
        bench.run.wait_for("DISARMED (suspended)")
        wait_until(lambda: not bench.run.is_restored())

    def test_drive_takes_over_and_moves_the_car_only_while_a_key_is_held(self, bench):
        bench.let_policy_drive()
        with bench.by_hand() as drive:
            bench.comes_to_rest()
            drive.press("\r")
            with drive.holding(LEFT):
                bench.until(lambda left, right: left < 0 < right)
            bench.comes_to_rest()
            with drive.holding(UP):
                bench.until(lambda left, right: min(left, right) > 0)
                bench.fake.sensors = {"range_mm": 60}
                drive.wait_for("HELD (obstacle)")
                bench.comes_to_rest()
            with drive.holding(DOWN):
                bench.until(lambda left, right: max(left, right) < 0)
                drive.process.kill()
                bench.run.wait_for("DISARMED (let_go)")
                bench.comes_to_rest()
            wait_until(drive.is_restored)
        assert not np.any(bench.next_drives(5)), "the policy must not carry on unasked"
        bench.let_policy_drive()

    def test_a_drive_that_freezes_moves_nothing(self, bench):
        with bench.by_hand() as drive:
            drive.press("\r")
            with drive.holding("w"):
                bench.until(lambda left, right: min(left, right) > 0 and (left, right) != POLICY)
                drive.process.send_signal(signal.SIGSTOP)
                bench.run.wait_for("DISARMED (let_go)")
                bench.comes_to_rest()
            drive.process.send_signal(signal.SIGCONT)
            drive.wait_for("DISARMED")
            drive.press("q")
            assert drive.result() == {"answer": "disarmed"} and drive.is_restored()
