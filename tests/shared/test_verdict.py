"""What `eval` says of a policy, in the terminal and on its page."""

import math
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from sim2real import Score
from sim2real.cli.common import call
from sim2real.sim.evaluation import Evaluation, summarise


def said(rig, **by_course):
    scores = {
        course: summarise(rig, dict.fromkeys(rig.scores, np.array([np.nan])) | episodes)
        for course, episodes in by_course.items()
    }
    return Evaluation(rig, scores).verdict()[:2]


def runs(completed, crashed=0):
    return {"completed": np.arange(100) < completed, "crashed": np.arange(100) < crashed}


def test_a_verdict_counts_runs(car):
    good = "Good: it completed 90 of 100 runs (90 needed), and never crashed."
    assert said(car, oval=runs(90)) == (True, good)
    poor = (
        "Poor: it completed 98 of 100 runs (90 needed), and crashed in 2 of 100 runs (0 allowed)."
    )
    assert said(car, oval=runs(98, crashed=2)) == (False, poor)


@pytest.mark.parametrize(("least", "opening"), [(91, "Good on all 3"), (89, "Poor on 1 of 3")])
def test_a_verdict_gives_the_worst_tasks_figures(car, least, opening):
    _, text = said(car, oval=runs(95), zigzag=runs(least), wall=runs(100))
    assert text.startswith(f"{opening} courses. On zigzag, the worst, it completed {least} of 100")


@pytest.mark.parametrize(
    ("fields", "value", "text"),
    [
        ({"good": (0, 0.05), "unit": "m"}, 0.2, "Poor: x was 0.2 m (at most 0.05 m needed)."),
        ({"good": (0, 1)}, 1.00002, "Poor: x was 1.00002 (at most 1 needed)."),
        ({"good": (0, 1), "unit": "s"}, math.inf, "Poor: x was inf s (at most 1 s needed)."),
        ({"good": (2, math.inf)}, 3, "Good: x was 3 (at least 2 needed)."),
        ({"good": (-1, 1)}, -3, "Poor: x was -3 (-1 to 1 needed)."),
        ({"good": (0.8, 1), "during": "share"}, 0.57, "Poor: x was 57% of the time (at least 80%"),
        ({"good": (0, 1)}, math.nan, "Poor: no run gave a value of x."),
        ({}, 1, "Not judged"),
    ],
)
def test_a_verdict_on_an_amount(slider, fields, value, text):
    rig = replace(slider, scores={"x": Score(np.abs, **fields)})
    good, found = said(rig, course={"x": np.array([value], float)})
    assert found.startswith(text) and good != text.startswith("Poor")


def test_a_poor_policy_gets_a_marked_row(samples, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    arm = str(samples / "released/second/arm")
    result = call(["eval", arm, "--policy", "direct", "--episodes", "20", "--report", "a.html"])
    page, terminal = (tmp_path / "a.html").read_text(), capfd.readouterr().out
    reached = round(20 * result["reached"])
    assert result["verdict"] == f"Poor: reached was true in {reached} of 20 runs (19 needed)."
    assert result["verdict"] in page and result["verdict"] in terminal and not result["good"]
    assert re.findall(r'class="marked"><td>(\w+)', page) == ["reached"]
    assert re.search("reached .* share of runs +poor: reached must be at least 0.95", terminal)
    assert 'alt="shoulder"' in page and "`" not in page
    assert f"<code>sim2real train {arm} --out retrained</code>" in page


@pytest.mark.long
def test_the_next_steps_run(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arm = str(samples / "released/second/arm")
    advice = "\n".join(call(["eval", arm, "--policy", "direct", "--episodes", "20"])["advice"])
    train, watch = (shlex.split(each) for each in re.findall("`sim2real (.*)`", advice))
    assert call([*watch, "--seconds", "0.1", "--size", "32x32"])["frames"]
    small = [f"--set={each}" for each in ("worlds=8", "rollout=8", "batch=64", "choose_from=1")]
    policy = call([*train, "--steps", "64", *small])["policy"]
    again = call(["eval", arm, "--policy", str(policy), "--episodes", "20"])
    assert "--out retrained --resume --steps 1000000`" in again["advice"][0]


def test_each_tasks_row_is_judged_and_scores_have_units(cli, tmp_path):
    (short := tmp_path / "short.yaml").write_text("points: [[0, 0], [0.05, 0]]")
    words = (
        "--course",
        short,
        "--course",
        "zigzag",
        "--episodes",
        3,
        "--report",
        tmp_path / "a.html",
    )
    result = cli("eval", "car", "--policy", "pd", *words)
    page = (tmp_path / "a.html").read_text()
    assert re.findall(r'class="marked"><td>(\w+)', page) == ["zigzag"] and "speed (m/s)" in page
    assert (
        '"lost", in 3 of 3 runs' in result["verdict"] and "--course zigzag" in result["advice"][1]
    )
