"""Worker processes: what they carry, how they fail, and that they change no result."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest

from sim2real import Scenario, UserError
from sim2real.control.loading import load_policy
from sim2real.core.errors import Notice, notify
from sim2real.learn import collector
from sim2real.learn.run import load_run, plan_run
from sim2real.learn.training import train
from sim2real.sim import evaluation
from sim2real.sim.workers import Worker, WorkerDied, share_out
from support.processes import wait_until

SMALL = ["worlds=16", "rollout=8", "batch=64", "epochs=1", "layers=16", "steps=1024"]


def workers():
    return [each for each in psutil.Process().children() if "serve()" in each.cmdline()[-1]]


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(collector, "FEWEST_WORLDS", 8)
    monkeypatch.setattr(collector, "FEWEST_STEPS", 1)


def test_a_worker_keeps_its_object_and_passes_on_errors_warnings_and_prints(capfd):
    def talk():
        print("from the worker")
        notify("mind the gap")
        return [os.getpid()]

    with Worker(talk) as worker:
        worker.send(list.append, 5)
        worker.send(list.pop, 7)
        worker.send(list.copy)
        with pytest.warns(Notice, match="mind the gap"):
            assert worker.receive() is None
        with pytest.raises(IndexError, match="In a worker process"):
            worker.receive()
        process, five = worker.receive()
        assert process != os.getpid() and five == 5
        psutil.Process(process).kill()
        worker.send(len)
        with pytest.raises(WorkerDied, match="a worker process"):
            worker.receive()
    assert "from the worker" in capfd.readouterr().err


def test_what_cannot_be_copied_runs_here_with_a_notice():
    with pytest.warns(Notice, match="fewer cores"):
        worker = Worker(partial(list, [threading.Lock()]))
    worker.send(len)
    assert worker.receive() == 1 and not worker.is_separate


def test_a_busy_worker_does_not_outlive_a_killed_parent():
    code = (
        "import os, time; from sim2real.sim.workers import Worker;"
        "w = Worker(os.getpid); w.send(print); w.send(int); w.receive(); print(w.receive());"
        "w.send(time.sleep); print(flush=True); w.receive()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, 20)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:.*older than")
@pytest.mark.parametrize("choice", ["shipped", "pd"])
def test_scores_do_not_depend_on_the_number_of_cores(car, choice, tmp_path, monkeypatch):
    policy = load_policy(car, choice, car.params())
    play = partial(evaluation.run_episodes, car, policy, car.params(), 7)
    monkeypatch.setattr(evaluation, "MOST_WORLDS", 3)
    alone = play(Scenario(course="l_track", seconds=2, threads=1))

    marker, parent = tmp_path / "helped", os.getpid()

    def held(job, advance):
        """In the parent, a job waits until a worker has taken one too."""
        if os.getpid() != parent:
            marker.touch()
        wait_until(lambda: advance(0) or marker.exists(), 60)
        return job(advance)

    def helped(jobs, *more):
        return share_out([partial(held, job) for job in jobs], *more)

    monkeypatch.setattr(evaluation, "share_out", helped)
    np.testing.assert_equal(play(Scenario(course="l_track", seconds=2, threads=2)), alone)
    assert not workers()


@pytest.mark.long
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_workers_train_the_same_policy_as_one_process(
    slider, algo, tmp_path, small_shards, monkeypatch
):
    scale = 3.0  # in a closure, as a notebook's terms are
    rig = replace(slider, rewards={"own": (1.0, lambda world: scale * world.time)})
    run = plan_run(rig, algo=algo, overrides=[*SMALL, "threads=3", "choose_from=1"])
    counts = []
    train(run, tmp_path / "a", lambda *_: counts.append(len(workers())), judged=False)
    assert set(counts) == {2} and not workers()
    monkeypatch.setattr(collector, "FEWEST_STEPS", np.inf)
    train(run, tmp_path / "b", judged=False)
    first, second = (tmp_path / name / "policy.onnx" for name in "ab")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.long
def test_a_worker_that_dies_gives_a_clear_error_and_a_run_that_resumes(
    slider, tmp_path, small_shards
):
    def kill_a_worker(done, _):
        if done == 0.25:
            workers()[0].kill()

    run = plan_run(slider, overrides=[*SMALL, "threads=2", "choose_from=1"])
    with pytest.raises(UserError, match=r"a worker process .* --resume goes on"):
        train(run, tmp_path, kill_a_worker)
    done = []
    resumed = load_run(tmp_path, slider).resumed(["threads=1"], "")
    result = train(resumed, tmp_path, lambda at, _: done.append(at), resume=True, judged=False)
    assert done[0] > 0.25 and result["steps"] == 1024
