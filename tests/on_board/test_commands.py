"""`firmware --policy`, `eval --firmware` and `policy:=board`, as their user meets them."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from sim2real.core.errors import Notice
from sim2real.deploy.students import distilling
from sim2real.deploy.students.finding import ready_student
from sim2real.learn.run import plan_run
from sim2real.learn.training import train
from support.processes import background, emulator
from support.students import shipped_build, untrained

SMALL = ["worlds=32", "rollout=8", "batch=128", "threads=1"]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from sim2real.cli import main; main()"


def sets(*changes):
    return [word for each in changes for word in ("--set", each)]


@pytest.mark.long
def test_the_shipped_student_needs_no_torch_and_its_binary_scores_the_same_twice(cli, tmp_path):
    image = tmp_path / "car.hex"
    words = "firmware", "car", "--policy", "shipped", "--out", image, "--json"
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *words], stdout=-1, check=True)
    made = json.loads(done.stdout)
    assert (
        made["good"]
        and made["flash_bytes"] <= 30720
        and made["stack_bytes"] < made["ram_bytes"] < 2048
    )
    speeds = [made["scores"][who]["courses"]["l_track"]["speed"] for who in ("student", "teacher")]
    assert speeds[0] > 0.25 > speeds[1]
    assert "already exists" in cli.refusal(*words[:-1])

    words = "eval", "car", "--firmware", image, "--course", "boxes", "--episodes", 3
    first = cli(*words)
    assert first["courses"]["boxes"]["completed"] == 1 and first["episodes"] == 3
    image.write_bytes(b"\xef\xbb\xbf" + image.read_bytes().replace(b"\r\n", b"\n").lower() + b"\n")
    (tmp_path / "car.student.json").unlink()
    assert cli(*words) == first


def test_what_is_no_binary_of_this_rig_is_refused(cli, tmp_path):
    whole = shipped_build("car").hex.read_text()
    cli("firmware", "car", "--out", tmp_path / "plain.hex")
    (tmp_path / "cut.hex").write_text("\n".join(whole.splitlines()[:-9]))
    (tmp_path / "bent.hex").write_text(whole.replace("0C94", "0C95", 1))
    (tmp_path / "car.hex").write_text(whole)
    for rig, name, words in [
        ("car", "plain", "holds no policy"),
        ("car", "cut", "not a whole Intel HEX file"),
        ("car", "bent", "not a whole Intel HEX file"),
        ("car", "absent", "does not exist"),
        ("pendulum", "car", "is firmware for the car"),
    ]:
        assert words in cli.refusal("eval", rig, "--firmware", tmp_path / f"{name}.hex")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("layers=200,200", "bytes of flash, of 30,720"),
        pytest.param("layers=64,48", "cycles, of 80,000", marks=pytest.mark.long),
    ],
)
def test_what_would_not_fit_is_refused_before_any_training(cli, car, tmp_path, change, words):
    policy, out = car.folder / "policy.onnx", tmp_path / "car.hex"
    assert words in cli.refusal("firmware", "car", "--policy", policy, "--out", out, *sets(change))
    assert not any(tmp_path.glob("car.*"))


def test_a_damaged_student_file_is_refused(cli, car, tmp_path):
    content = untrained(car).content.model_dump()
    content["network"]["layers"][0]["weights"][0][0] = 128
    (path := tmp_path / "bad.student.json").write_text(json.dumps(content))
    assert "weights.0.0" in cli.refusal("firmware", "car", "--policy", path)
    untrained(car).save(path)
    assert "student for the car" in cli.refusal("firmware", "pendulum", "--policy", path)


@pytest.mark.long
def test_any_rig_gets_c_that_passes_its_own_test(cli, slider, tmp_path, monkeypatch):
    def towards(observation, params):
        return {"speed": 5 * (observation["target"][:, -1] - observation["x"][:, -1])}

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(distilling, "TICKS", 60)
    run = plan_run(
        replace(slider, baselines={"p": towards}), overrides=[*SMALL, "steps=256"], start_from="p"
    )
    with pytest.warns(Notice):
        teacher = train(run, tmp_path / "run", judged=False)["policy"]
    words = "firmware", slider.address, "--policy", teacher, *sets(*SMALL, "steps=512", "layers=16")
    assert "--source" in cli.refusal(*words, "--out", tmp_path / "slider.hex")
    made = cli(*words, "--source", tmp_path / "c")
    assert made["good"] and made["scores"]["student"]["arrived"] > 0.9
    command = "cc -DSTUDENT_TEST_MAIN student.c student_test.c && ./a.out"
    assert subprocess.run(command, shell=True, cwd=tmp_path / "c").returncode == 0
    assert "`STUDENT_READING_TARGET` | m" in (tmp_path / "c" / "README.md").read_text()
    source = tmp_path / "c" / "student.c"
    source.write_text(source.read_text().replace(">> 8;", ">> 7;"))
    assert subprocess.run(command, shell=True, cwd=tmp_path / "c").returncode == 1
    assert cli(*words, "--source", tmp_path / "again")["student"] == made["student"]
    assert "made before" in cli.errors


@pytest.mark.long
def test_a_ready_student_takes_the_calibration_of_other_params(cli, car, tmp_path):
    pale = {f"ir_tape_{name}": 300 for name in ("left", "centre", "right")}
    car.params().fixing(**pale).save(tmp_path / "pale.yaml")
    words = "--policy", "shipped", "--params", tmp_path / "pale.yaml", "--out", tmp_path / "car.hex"
    cli("firmware", "car", *words)
    words = "--course", "boxes", "--episodes", 2
    assert (
        cli("eval", "car", "--firmware", tmp_path / "car.hex", *words)["courses"]["boxes"][
            "completed"
        ]
        == 1
    )
    assert ready_student(car, str(tmp_path / "car.hex")).trained_on["ir_tape_left"] == 300


def test_a_poor_student_is_warned_of(cli, pendulum, tmp_path):
    student = ready_student(pendulum, "shipped")
    content = student.content.model_dump()
    content["scores"]["student"]["balanced"] = 0.4
    (path := tmp_path / "poor.student.json").write_text(json.dumps(content))
    assert not cli("firmware", "pendulum", "--policy", path, "--source", tmp_path / "c")["good"]
    assert "the student is poor: balanced is 0.4" in cli.errors


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize(
    ("name", "board", "graph", "case"),
    [
        ("car", ["--start-after", 3, "--course", "oval"], ["--no-ros"], "real: 1, course: oval"),
        ("pendulum", [], ["armed:=true"], "policy: shipped"),
    ],
)
def test_a_watched_run_is_stopped_compared_and_validated(cli, tmp_path, name, board, graph, case):
    port, bag = tmp_path / "port", tmp_path / "bag"
    with (
        emulator(name, port, "--firmware", shipped_build(name).hex, *board),
        background(
            "run", f"{name}_real", f"port:={port}", "policy:=board", f"record:={bag}", *graph
        ) as run,
    ):
        run.wait_for("the student drives")
        time.sleep(12)
        assert cli("stop", name)["answer"] == "disarmed"
        run.wait_for("the host stopped it")
        assert run.interrupt()["stops"] == ["stopped"]
    compared = cli("compare", bag)
    assert compared["rms"] and compared["findings"] == []
    (tmp_path / "cases.yaml").write_text(f"- {{bag: bag, {case}}}")
    assert cli("validate", tmp_path / "cases.yaml", "--episodes", 10)["cases"][0]["agrees"]
    assert "on board" in cli.refusal("fit", name, bag, "--out", tmp_path / "params.yaml")


@pytest.mark.study
@pytest.mark.parametrize("name", ["car", "pendulum"])
def test_the_shipped_binaries_keep_their_scores(cli, name):
    scores = cli("eval", name, "--firmware", shipped_build(name).hex)
    print(scores)
    if name == "pendulum":
        assert scores["balanced"] >= 0.9 and scores["crashed"] == 0
        return
    courses = scores["courses"]
    assert not any(each["crashed"] for each in courses.values())
    assert courses["l_track"]["completed"] >= 0.99 and courses["l_track"]["speed"] >= 0.25
    assert courses.pop("zigzag")["completed"] >= 0.97
    assert min(each["completed"] for each in courses.values()) >= 0.97
