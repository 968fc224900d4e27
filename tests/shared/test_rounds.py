"""`setup` learns from runs that disagree with the simulator, on a robot that was never measured."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sim2real
from sim2real import Scenario, run_episodes
from sim2real.cli.guided import first_run, prompts
from sim2real.control.loading import load_policy
from sim2real.core.files import read_yaml
from sim2real.deploy.graph.setup import Setup
from support.lockstep import InSimulator, record

EPISODES, ROUNDS, ONE_CORE = 300, 2, {"threads": 1}


def off_centre_magnet(world):
    angle = world.position("pendulum")
    return angle + 0.03 * np.sin(angle)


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
def test_two_rounds_gain_what_more_training_alone_does_not(pendulum, cli, monkeypatch, tmp_path):
    rig, start, names = pendulum, "shipped", ("pendulum", "pendulum_speed")
    encoder = {name: replace(rig.sensors[name], source=off_centre_magnet) for name in names}
    planted = replace(rig, sensors={**rig.sensors, **encoder})
    values = {"com": 0.075, "delay": 0.035, "arm_gain": 0.8}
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

    plans = sorted(out.glob("rounds/*/training/run.yaml"))
    steps = sum(read_yaml(path)["recipe"]["steps"] for path in plans)
    print(found, owner.scores, f"{owner.rounds} rounds, {steps} steps")
    control = sim2real.train(rig, out=tmp_path / "c", start=start, steps=steps, overrides=ONE_CORE)
    found["control"] = score(control.policy, guesses)
    best = sim2real.train(planted, params=truth, out=tmp_path / "best", overrides=ONE_CORE)
    found["truth"] = score(best.policy, truth)
    print(found)
    assert len(owner.scores) <= 5
    assert found["rounds"] > found["control"] + 0.25
    if found["rounds"] < 0.9 * found["truth"]:
        pytest.xfail("the aim is 90% of the score of a policy that was trained on the truth")
