"""The commands that drive a real pendulum, on a pseudo-terminal and against the wall clock."""

import os
import signal

import pytest

from support.pendulums import FakeUpstream
from support.processes import background, emulator, wait_until

pytestmark = pytest.mark.realtime
ENGAGE, READ_STATE = b"\x04", b"\x02"


@pytest.mark.long
def test_the_real_graph_disengages_on_stale_data_a_reboot_and_exit(tmp_path):
    from support.observer import observing

    (tmp_path / "rest.py").write_text(
        "class Controller:\n    def act(self, readings):\n        return {'acceleration': 0}\n"
    )
    with FakeUpstream() as fake, observing("pendulum") as observer:

        def arm():
            wait_until(lambda: observer.call("arm") and fake.engaged, 30, graph.log)

        words = f"port:={fake.port}", f"policy:={tmp_path}/rest.py"
        with background("run", "pendulum_real", *words) as graph:
            graph.wait_for("no watchdog")
            assert ENGAGE not in fake.requests
            arm()
            assert "centred" in graph.log()
            fake.silent = True
            wait_until(lambda: not fake.engaged, 1)
            fake.silent = False
            arm()
            for _ in range(3):  # most often, both calls fall between two readings
                fake.requests.clear()
                assert observer.call("stop") and observer.call("arm")
                wait_until(lambda: ENGAGE in fake.requests, 10, graph.log)
            os.kill(safety_stop := graph.node("safety_stop"), signal.SIGSTOP)
            wait_until(lambda: not fake.engaged, 1)  # the bridge lets go by itself
            os.kill(safety_stop, signal.SIGCONT)
            arm()
            fake.reboot()
            graph.wait_for("restarted")
            fake.requests.clear()
            wait_until(lambda: fake.requests.count(READ_STATE) > 100, 20, graph.log)
            assert ENGAGE not in fake.requests
            arm()
            os.kill(graph.node("policy_runner"), signal.SIGKILL)
            graph.result()
        assert not fake.engaged


@pytest.mark.long
def test_doctor_finds_a_wrong_microstep_setting_through_our_firmware(cli, tmp_path):
    words = f"port:={tmp_path}/tty", "armed:=true", "--no-ros"
    with emulator("pendulum", tmp_path / "tty", "--set", "steps_per_turn=1600"):
        found = cli("doctor", "pendulum", *words, status=1)
    [problem] = found["problems"]
    assert "--variant steps1600" in problem
    assert not any("watchdog" in note for note in found["notes"])


def test_doctor_names_upstreams_first_firmware(cli):
    with FakeUpstream("first") as fake:
        found = cli("doctor", "pendulum", f"port:={fake.port}", "--no-ros", status=1)
    assert "first firmware" in found["problems"][0]
