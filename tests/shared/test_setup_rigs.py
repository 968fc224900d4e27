"""`setup` on the shipped rigs: planted, miswired, and behind their compiled firmware."""

import math
import re
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from sim2real.cli.guided import connecting
from sim2real.deploy.avr import toolchain
from sim2real.deploy.drivers import flashing, ports
from sim2real.deploy.drivers.hardware import hardware_of, placements_of
from sim2real.deploy.graph import measuring
from sim2real.deploy.graph.setup import Setup
from sim2real.rigs.car.sim.physics import predict
from support.cars import CarThroughFirmware
from support.lockstep import record
from support.miswired import swap_plugs
from support.owner import Answers, AtTerminal, miswired_board
from support.processes import wait_until

PLANTED_CAR = {"no_load_speed": 28, "spin_ratio": 0.45, "stiction": 31, "delay": 0.16}
PLANTED_PENDULUM = {"com": 0.056, "delay": 0.008}
# The words of each placement, and how the emulator is to place the car for it.
CAR_PLACES = {"LEFT IR": "wiring", "Stand the car on the tape": "turn", "squarely": "wall"}


@pytest.mark.parametrize(
    ("gyro", "left_out", "turning"),
    [(0.0, [], {"gyro"}), (math.nan, [], {"turn", "circle"}), (0.0, ["gyro"], {"turn", "circle"})],
)
def test_the_car_falls_back_on_the_tape_within_three_placements(car, gyro, left_out, turning):
    placements = placements_of(car, {"gyro": gyro}, left_out)
    names = [name for placement in placements for name in placement.experiments]
    assert len(placements) <= 3 and names[:2] == ["wiring", "floor"]
    assert set(names) == {"wiring", "floor", "link", "wall", *turning}
    assert set(names) <= set(hardware_of(car).experiments)


def test_each_firmware_is_offered_with_the_default_first(car, pendulum):
    for rig in car, pendulum:
        built = (toolchain.FIRMWARE / rig.name / "variants").read_text().split()
        assert list(hardware_of(rig).variants) == built


def test_a_silent_board_is_flashed_only_on_a_yes_and_then_tried_again(cli, monkeypatch, tmp_path):
    flashed = []

    def greet(setup, found):
        if not flashed:
            raise connecting.LinkError("no telemetry")
        return {"gyro": 0.0}

    monkeypatch.setattr(connecting, "check_link", greet)
    monkeypatch.setattr(toolchain, "build_firmware", lambda rig, variant: Path(variant))
    monkeypatch.setattr(toolchain, "sizes_of", lambda elf: (0, 0))
    monkeypatch.setattr(flashing, "flash", lambda image, port: flashed.append((image.stem, port)))
    words = "setup", "car", f"port:={tmp_path}/usb", "--out", tmp_path / "mine"
    for answers, expected in ([""], []), (["y", "2"], [("drv8835", f"{tmp_path}/usb")]):
        monkeypatch.setattr(sys, "stdin", Answers(*answers))
        cli(*words, status=1)
        assert flashed == expected and ("LEFT IR" in cli.errors) == bool(flashed)


@pytest.mark.long
def test_a_car_with_swapped_plugs_is_corrected_and_resumed(cli, car, monkeypatch, tmp_path):
    """In simulated time, so the graph is stood in for. The study below has the real one."""
    swap_plugs(monkeypatch.setattr)
    truth = car.params().fixing(**PLANTED_CAR)
    world = CarThroughFirmware(car, truth, monkeypatch, experiment="wiring").world
    turned, endings = [], ["completed", "interrupted", "completed"]

    def run_graph(graph, ros):
        setup, began = Setup(graph), world.position("yaw")[0]
        (driver := setup.driver()).connect()
        record(car, driver, setup.params, setup.arguments.record, setup.arguments.experiment)
        driver.close()
        turned.append(world.position("yaw")[0] - began)
        return {"outcome": endings.pop(0)}

    monkeypatch.setattr(measuring, "run_graph", run_graph)
    words = "setup", "car", "port:=bench", "wiring:=none", "--out", tmp_path / "mine"
    monkeypatch.setattr(sys, "stdin", Answers("n", "y", "y"))
    result = cli(*words, status=130)
    assert (result["measured"], result["wiring"]) == (["wiring"], ["swap_sides"])
    assert ports.resolve("car", None, None) == ("bench", ["swap_sides"])

    monkeypatch.setattr(sys, "stdin", Answers("y"))
    endings.append("interrupted")  # in `link`, which starts unasked as nothing moves
    result = cli(*words, status=130)
    assert (result["measured"], result["placements"]) == (["wiring", "floor"], 2)
    assert turned[0] < -3 and turned[1] > 3 and turned[2] > 3  # each asks for a spin to the left
    assert (tmp_path / "mine" / "bags" / "floor.failed1").is_dir()


def follow(rig, planted, variant, interrupt_in, tmp_path):
    """Do as `setup` says, with one Ctrl-C in mid-motion. A placement is a fresh emulator."""
    link, out = tmp_path / "tty", tmp_path / "mine"
    board = ["--variant", variant, *(f"--set={name}={value}" for name, value in planted.items())]
    command = "setup", rig.name, f"port:={link}", "steps:=2000", "duration:=8", "--out", out
    began, screens, bench = time.time(), "", ExitStack()

    def place(said):
        bench.close()
        places = [f"--experiment={name}" for words, name in CAR_PLACES.items() if words in said]
        bench.enter_context(miswired_board(rig.name, link, *board, *places[-1:]))

    def answer(owner, said):
        assert owner.screen.count("Failed:") < 4, owner.screen
        if ("Start?" in said or "Run it?" in said) and "Leave it where it is" not in said:
            place(said)
        refuses = any(
            words in said for words in ("Flash sim2real", "Doubtful", "`completed`?", "camera too?")
        )
        owner.type("n\n" if refuses else "y\n")

    with bench:
        place("")
        for outcome in "interrupted", "completed":
            with AtTerminal(*command) as owner:
                while said := owner.question():
                    (tmp_path / "screens.txt").write_text(screens + owner.screen)
                    answer(owner, said)
                    if outcome == "interrupted" and f": {interrupt_in}" in said:
                        wait_until((out / "bags" / interrupt_in).exists, 120)
                        owner.read_up_to("ARMED")
                        time.sleep(3)
                        owner.process.send_signal(signal.SIGINT)
                result, screens = owner.result(), screens + owner.screen
            (tmp_path / "screens.txt").write_text(screens)
            assert result["outcome"] == outcome, screens
    seconds = (out / "params.yaml").stat().st_mtime - began
    print(f"{result['placements']} placements and {seconds:.0f} s before training")
    retries = 1 + screens.count("Failed:") + screens.count("Doubtful:")
    assert result["placements"] <= 3 + retries and len(re.findall("== .*: wiring", screens)) == 1
    assert Path(result["policy"]).is_file() and result["agrees"] is not None
    return result, rig.params(Path(result["params"]))


@pytest.mark.study
@pytest.mark.parametrize(
    ("variant", "interrupt_in", "turning"),
    [("tb6612", "floor", ["gyro"]), ("tb6612+no-gyro", "wall", ["turn", "circle"])],
)
def test_a_planted_car_from_the_box_to_its_first_run(car, variant, interrupt_in, turning, tmp_path):
    result, fitted = follow(car, PLANTED_CAR, variant, interrupt_in, tmp_path)
    assert result["wiring"] == ["swap_sides"]
    assert result["measured"] == ["wiring", "floor", "link", *turning, "wall"]
    truth = car.params().fixing(**PLANTED_CAR)
    for pwm, figure in ((80, 80), "speed"), ((-60, 60), "yaw_rate"), ((80, 0), "yaw_rate"):
        real = predict(car, truth, pwm)[figure]
        assert predict(car, fitted, pwm)[figure] == pytest.approx(real, rel=0.08)
    assert fitted["delay"] == pytest.approx(PLANTED_CAR["delay"], abs=0.04)


@pytest.mark.study
def test_a_planted_pendulum_from_the_box_to_its_first_run(pendulum, tmp_path):
    result, fitted = follow(pendulum, PLANTED_PENDULUM, "steps6400", "swing", tmp_path)
    assert result["wiring"] == ["reverse_encoder"]
    assert fitted["com"] == pytest.approx(PLANTED_PENDULUM["com"], rel=0.02)
