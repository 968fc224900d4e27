import json
import shutil

import psutil
import pytest
from ray.cluster_utils import Cluster

from sim2real import CONFIG
from sim2real.core.errors import UserError
from sim2real.learn.sweeps.plan import plan_sweep
from sim2real.learn.sweeps.ranking import rank
from sim2real.rig.registry import find_rig
from support.processes import background, wait_until

SWEEP = """
rig: slider
seeds: [0]
episodes: 20
set: {steps: 256, worlds: 16, batch: 64}
grid: {mass: [1, 1.1]}
"""


EXPERIMENTS = {path.stem for path in CONFIG.glob("*/experiments/*.yaml")} - {"cars", "pendulums"}


@pytest.mark.parametrize("name", sorted(EXPERIMENTS))
def test_each_shipped_experiment_compares_two_things_over_three_seeds(name):
    jobs = plan_sweep(name, [])
    assert len({job.key for job in jobs}) == 6 and len({job.variant for job in jobs}) == 2


def test_random_rigs_begin_at_the_hard_end_and_are_narrowed_as_by_a_fit(pendulum):
    jobs, nominal = plan_sweep("pendulums", []), pendulum.params()
    assert len({job.key for job in jobs}) == 8
    hard = jobs[0].judged_on
    assert (hard["com"], hard["delay"], hard["arm_gain"]) == (0.122, 0.03, 0.85)
    assert hard["inertia"] == pytest.approx(2.4**2 * nominal["inertia"], rel=0.01)
    assert hard.parameters["delay"].range == (0.025, 0.035)
    for job in jobs:
        assert job.judged_on.parameters == job.plan.params.parameters
        assert job.judged_on.parameters["lag"] == nominal.parameters["lag"]
        assert 0.0408 <= job.judged_on["com"] <= 0.1224


@pytest.mark.parametrize(
    ("rigs", "cause"),
    [
        ("count: 2, measured: {dely: [0, 1]}", "did you mean delay"),
        ("count: 2, measured: {delay: [0, 0.1]}, follows: {mass: [delay, 1]}", "above 0"),
        ("count: 2, measured: {delay: [0, 0.1]}, follows: {mass: [stiction, 1]}", "stiction"),
        ("count: 2, measured: {mass: [1, -1]}", "impossible"),
        ("count: 1000000000, measured: {delay: [0, 0.1]}", "limit"),
    ],
)
def test_bad_random_rigs_are_refused(rigs, cause, tmp_path):
    (path := tmp_path / "sweep.yaml").write_text(f"{{rig: car, rigs: {{{rigs}}}}}")
    with pytest.raises(UserError, match=cause):
        plan_sweep(str(path), [])


def test_a_bad_sweep_is_refused_before_anything_runs(slider, tmp_path):
    (path := tmp_path / "sweep.yaml").write_text(SWEEP.replace("mass", "mas"))
    with pytest.raises(UserError, match="did you mean mass"):
        plan_sweep(str(path), [], slider)


def test_a_file_cannot_name_a_folder_and_an_edited_rig_is_trained_again(slider, tmp_path):
    folder = shutil.copytree(slider.folder, tmp_path / "rig")
    for name in folder, "slider":
        (path := tmp_path / "sweep.yaml").write_text(f"rig: {name}")
        with pytest.raises(UserError, match="--rig FOLDER"):
            plan_sweep(str(path), [])

    def key():
        return plan_sweep(str(path), [], find_rig(folder))[0].key

    first = key()
    assert key() == first
    (folder / "rig.py").write_text((folder / "rig.py").read_text().replace("-1.0", "-2.0"))
    assert key() != first


def test_a_rankings_shares_have_intervals_within_0_to_1(tmp_path):
    (path := tmp_path / "sweep.yaml").write_text("{rig: car, seeds: [0, 1]}")
    jobs = plan_sweep(str(path), [])
    for job, share in zip(jobs, [0.5, 1], strict=True):
        scores = {"completed": share, "lost": 1 - share, "speed": share}
        result = {"scores": {"courses": {"oval": scores}}, "steps": 1}
        (folder := tmp_path / "runs" / job.key).mkdir(parents=True)
        (folder / "result.json").write_text(json.dumps(result))
    (row,) = rank(jobs, tmp_path)[0]
    for name in "completed", "lost", "completed_as_trained":
        assert row[f"{name}_interval"] == [0, 1]
    assert row["speed_interval"] == pytest.approx([0, 0.75 + 12.706 / 4], abs=0.001)


@pytest.mark.study
def test_a_sweep_on_two_nodes_survives_losing_one_and_resumes_on_this_machine(
    cli, slider, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests would starve the workers
    monkeypatch.setenv("HOME", str(tmp_path))  # where Ray keeps its token
    (config := tmp_path / "sweep.yaml").write_text(SWEEP)
    node = {"num_cpus": 1, "object_store_memory": 2**27}
    cluster, out = Cluster(), tmp_path / "out"
    command = "sweep", config, "--out", out, "--rig", slider.address
    try:
        cluster.add_node(**node, include_dashboard=False)
        worker = cluster.add_node(**node)
        with background(*command, "--address", cluster.address) as sweep:
            wait_until(lambda: len(working(cluster)) == 2, 120, sweep.log)
            assert "in use" in cli.refusal(*command)
            cluster.remove_node(worker, allow_graceful=False)
            wait_until(lambda: sweep.process.poll() is not None, 240, sweep.log)
            first = sweep.result()
    finally:
        cluster.shutdown()
    assert first["ran"] == 2, sweep.log()
    scores = [row["arrived"] for row in first["ranking"]]
    assert scores == sorted(scores, reverse=True) and (out / "ranking.png").is_file()

    kept, lost = sorted((out / "runs").iterdir())
    written = (kept / "policy.onnx").stat().st_mtime_ns
    lost.rename(tmp_path / "lost")
    again = cli(*command)
    assert again["ran"] == 1 and again["ranking"] == first["ranking"]
    assert (kept / "policy.onnx").stat().st_mtime_ns == written


def working(cluster):
    """The busy workers of this cluster, whatever else runs on the machine."""
    raylets = [
        psutil.Process(node.all_processes["raylet"][0].process.pid)
        for node in cluster.list_all_nodes()
    ]
    return [child for raylet in raylets for child in raylet.children(True) if is_working(child)]


def is_working(process):
    try:
        return "".join(process.cmdline()).startswith("ray::work")
    except psutil.NoSuchProcess:  # it has just ended
        return False


@pytest.mark.long
def test_eval_shows_where_a_policy_stops_working(cli, tmp_path):
    words = "--vary", "no_load_speed=22:150", "--episodes", 4, "--plot", tmp_path / "delay.png"
    points = cli("eval", "car", *words)["points"]
    assert (
        points[0]["completed"] > 0.7 > points[-1]["completed"]
        and (tmp_path / "delay.png").is_file()
    )
