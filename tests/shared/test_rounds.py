"""`setup` learns from runs that disagree with the simulator, on robots that were never measured."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sim2real
from sim2real import Part, Scenario, find_rig, run_episodes
from sim2real.cli.guided import first_run, prompts
from sim2real.control.loading import load_policy
from sim2real.core.files import read_yaml
from sim2real.deploy.graph.setup import Setup
from sim2real.scaffold.wheeled import make_wheeled_rig
from support.lockstep import InSimulator, record

EPISODES, ROUNDS, MOST_RUNS, ONE_CORE = 300, 2, 5, {"threads": 1}


class SlowMotors(Part):
    """The car's motors follow their commands with a lag of 40 ms."""

    def __init__(self, world):
        super().__init__(world)
        self._duty = np.zeros((2, world.count))

    def reset(self, rows):
        self._duty[:, rows] = 0

    def actuate(self, command, seconds):
        gap = [command["left"], command["right"]] - self._duty
        self._duty -= gap * np.expm1(-seconds / 0.04)
        command["left"], command["right"] = self._duty.copy()


class CurvedThrottle(Part):
    """A small command gives more than its share of the voltage."""

    def actuate(self, command, seconds):
        for side in "left", "right":
            command[side] = np.sign(command[side]) * np.abs(command[side]) ** 0.8


def off_centre_magnet(world):
    angle = world.position("pendulum")
    return angle + 0.03 * np.sin(angle)


def planted_car(_):
    rig = find_rig("car")
    values = {"no_load_speed": 50, "spin_ratio": 0.75, "delay": 0.42}
    return rig, replace(rig, parts=(SlowMotors, *rig.parts)), values, "shipped"


def planted_pendulum(_):
    rig, names = find_rig("pendulum"), ("pendulum", "pendulum_speed")
    encoder = {name: replace(rig.sensors[name], source=off_centre_magnet) for name in names}
    values = {"com": 0.075, "delay": 0.035, "arm_gain": 0.8}
    return rig, replace(rig, sensors={**rig.sensors, **encoder}), values, "shipped"


def planted_rover(folder):
    make_wheeled_rig(folder / "rover", "differential", {"mass": 1.0, "track": 0.15}, task="path")
    rig = find_rig(folder / "rover")
    values = {"top_speed": 1.3, "delay": 0.14, "speed_difference": 0.2}
    first = sim2real.train(rig, out=folder / "first", steps=500_000, overrides=ONE_CORE).policy
    return rig, replace(rig, parts=(CurvedThrottle, *rig.parts)), values, str(first)


class Owner:
    """Runs the planted robot in simulated time, says how it went, and agrees to two rounds."""

    def __init__(self, planted, truth):
        self._planted, self._truth, self.scores, self.rounds = planted, truth, [], 0

    def run_graph(self, graph, ros):
        setup, rig = Setup(graph), self._planted
        policy = load_policy(rig, setup.arguments.policy, setup.params)
        how = {"course": rig.courses.default, "randomise": True, "seed": 100 + len(self.scores)}
        robot = InSimulator(rig, self._truth, policy.settings, **how)
        bag, seconds = Path(setup.arguments.record), min(rig.seconds, 90)
        bag.parent.mkdir(exist_ok=True)
        record(rig, robot, setup.params, bag, policy=policy, seconds=seconds, holds_params=True)
        self.scores.append(float(robot.plant.scores()[rig.main_score][0]))
        return {"outcome": "completed"}

    def ask(self, question):
        if question.startswith("Do that?"):
            self.rounds += (agrees := self.rounds < ROUNDS)
            return "y" if agrees else "n"
        return str(self.scores[-1])


@pytest.mark.study
@pytest.mark.parametrize("plant", [planted_car, planted_pendulum, planted_rover])
def test_two_rounds_come_near_to_training_on_the_truth(plant, cli, monkeypatch, tmp_path):
    rig, planted, values, start = plant(tmp_path)
    guesses, out = rig.params(), tmp_path / "mine"
    truth = guesses.believed().fixing(**values)
    for name, value in values.items():
        assert not guesses.lowest[name] <= value <= guesses.highest[name]

    def score(policy, params):
        scenario = Scenario(seed=1, course=rig.courses.default, threads=1, driven_with=params)
        played = run_episodes(planted, load_policy(rig, policy, params), truth, EPISODES, scenario)
        return float(played[rig.main_score].mean())

    found = {"first": score(start, guesses)}
    assert found["first"] < 0.6

    owner = Owner(planted, truth)
    monkeypatch.setattr(first_run, "run_graph", owner.run_graph)
    for module in first_run, prompts:
        monkeypatch.setattr(module, "ask", owner.ask)
    out.mkdir()
    guesses.save(out / "params.yaml")
    (out / "setup.yaml").write_text(f"{{format: 1, rig: {rig.name}, stage: training}}")
    words = "port:=sim", "armed:=true", f"policy:={start}", "--set", "threads=1", "--no-ros"
    result = {"agrees": False}
    while result["agrees"] is False and owner.rounds < ROUNDS:
        result = cli("setup", rig.address, *words, "--out", out)
    found["rounds"] = score(result["policy"], rig.params(result["params"]))

    print(found, result["tried"])
    assert max(Counter(each["round"] for each in result["tried"]).values()) <= MOST_RUNS

    # The control repeats each training of the rounds, for as many steps, on the first guesses.
    controls, plans = [(found["first"], start)], out.glob("rounds/*/*/run.yaml")
    for index, path in enumerate(sorted(plans, key=lambda path: path.stat().st_mtime)):
        plan = read_yaml(path)
        how = {"steps": plan["recipe"]["steps"], "start": plan.get("start") and max(controls)[1]}
        policy = sim2real.train(rig, out=tmp_path / f"c{index}", overrides=ONE_CORE, **how).policy
        controls.append((score(policy, guesses), str(policy)))
        print(path.parent.relative_to(out), how, controls[-1][0])
    found["control"] = max(controls[1:])[0]
    how = {"overrides": ONE_CORE}
    if plant is planted_car:  # whose recipe, from nothing, does not learn to drive the true car
        how = {"start": result["policy"], "overrides": ONE_CORE | {"kick": 42, "pwm_cap": 50}}
    best = sim2real.train(planted, params=truth, out=tmp_path / "best", **how)
    found["truth"] = score(best.policy, truth)
    print(found)
    assert found["truth"] > 0.8, "it is no standard to meet"
    assert found["rounds"] >= 0.9 * found["truth"]
    assert found["rounds"] > found["control"] + 0.25
