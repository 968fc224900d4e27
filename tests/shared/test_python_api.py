"""The loop from Python: the same results as the commands, and safe to call again and again."""

import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import sim2real
from sim2real import CONFIG, Scenario, Stop, UserError
from sim2real.control.loading import load_policy
from sim2real.core.signals import sample_at
from sim2real.scaffold.new import make_rig
from sim2real.sim.loop import Simulation
from support.planted import columns_of, with_columns

MEASUREMENTS = CONFIG / "car" / "measurements.csv"
TINY = {"worlds": 8, "rollout": 8, "batch": 64, "layers": (8, 4), "choose_from": 1}
FUNCTIONS = [*sim2real.__all__[: sim2real.__all__.index("Rig")], "validate", "sensitivity"]
PUSH = "class Controller:\n    def act(self, readings):\n        return {'speed': %s}\n"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("seek.py").write_text(PUSH % "5 * (readings['target'] - readings['x'])")
    Path("idle.py").write_text(PUSH % "0")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fitted():
    return sim2real.fit("car", str(MEASUREMENTS))


def test_importing_is_light_and_lists_the_api():
    code = "import sim2real, sys; print(*dir(sim2real)); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    listed, loaded = (set(line.split()) for line in done.stdout.splitlines())
    assert {name for name in listed if name[0] != "_"} == set(sim2real.__all__)
    assert not loaded & {"numpy", "mujoco", "torch", "rich"}


def test_openmp_is_left_alone_until_the_learner_is_imported(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT")
    say = "print(os.getenv('GOMP_SPINCOUNT'), 'torch' in sys.modules)"
    code = f"import os, sys, sim2real.envs; sim2real.train; {say}; import sim2real.learn; {say}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["None False", "10000 False"]


def test_no_module_hides_a_public_name():
    modules = {path.stem for path in Path(sim2real.__file__).parent.iterdir()}
    assert not modules & set(sim2real.__all__)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_documented(name):
    function = getattr(sim2real, name)
    arguments = inspect.signature(function).parameters
    assert "rig" in arguments
    assert [each for each in arguments if f"    {each}: " not in function.__doc__] == []


def test_a_fit_writes_nothing_until_asked_and_never_replaces_unasked(fitted):
    assert {path.name for path in Path().iterdir()} <= {"seek.py", "idle.py"}
    assert fitted.good and fitted.held_out.after <= fitted.held_out.before
    for name in "car.yaml", "fit.json", "fit.html", "fit.png":
        fitted.save(name)
        with pytest.raises(UserError, match="already exists"):
            fitted.save(name)
    fitted.save("car.yaml", force=True)
    assert sim2real.find_rig("car").params("car.yaml") == fitted.params
    assert json.loads(Path("fit.json").read_text())["verdict"] == fitted.verdict
    with pytest.raises(UserError, match="input"):
        sim2real.fit("car", MEASUREMENTS, params="car.yaml", out="car.yaml", force=True)
    with pytest.raises(UserError, match="must end in"):
        fitted.save("fit.docx")


def test_a_result_prints_and_plots(fitted):
    assert fitted.verdict in repr(fitted) and "95% interval" in repr(fitted)
    assert "<table" in fitted._repr_html_()
    assert f"after={fitted.held_out.after:.3g}" in repr(fitted.held_out)
    figure = fitted.plot()
    assert len(figure.axes) == len(fitted.figures()) and pyplot.get_fignums()
    assert figure._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")
    assert not pyplot.get_fignums()  # or a notebook would show it twice


def test_evaluate_gives_the_commands_figures_as_plain_numbers(cli, slider):
    found = sim2real.evaluate(slider, "seek.py", against=Path("idle.py"), episodes=6, seed=3)
    policies = "--policy", "seek.py", "--policy", "idle.py"
    assert cli("eval", slider.folder, *policies, "--episodes", 6, "--seed", 3) == found.as_json()
    assert type(found.scores["arrived"]) is float and found.scores["arrived"] == 1 and found.good
    (idle,) = found.others
    assert idle.scores["miss"] == pytest.approx(0.4) and idle.difference["arrived"] == -1
    assert found.by_course[None]["arrived"].interval[0] < 1


def test_params_as_an_object_and_overrides_as_a_dict_take_effect(slider):
    def miss(**arguments):
        return sim2real.evaluate(slider, "seek.py", episodes=2, **arguments).scores["miss"]

    assert miss(params=slider.params().fixing(gain=0)) == pytest.approx(0.4)
    assert miss(overrides={"gain": (0, 0)}) == pytest.approx(0.4) and miss() < 0.1
    along = sim2real.sensitivity(slider, "seek.py", vary={"gain": (0, 1)}, episodes=2)
    assert [point["arrived"] for point in along.points[::8]] == [0, 1]


def test_a_users_text_stays_text_in_a_notebook(slider):
    shutil.copy("idle.py", name := "<img src=x>.py")
    page = sim2real.evaluate(slider, name, episodes=2)._repr_html_()
    assert "<img" not in page and "&lt;img src=x&gt;.py" in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sim2real.fit("car", []), "logs is empty"),
        (lambda: sim2real.fit("car", "nowhere.csv"), "nowhere.csv"),
        (lambda: sim2real.fit("car", [1.5]), "must be a path"),
        (lambda: sim2real.fit("car", MEASUREMENTS, out="seek.py/car.yaml"), "cannot write"),
        (lambda: sim2real.evaluate(None), "must be a sim2real.Rig"),
        (lambda: sim2real.evaluate("car", episodes=0), "episodes must be"),
        (lambda: sim2real.evaluate("car", params={"delay": 1}), "must be Params"),
        (lambda: sim2real.evaluate("car", overrides={"dely": 1}), "did you mean delay"),
        (lambda: sim2real.train("car", out="."), "already exists"),
        (lambda: sim2real.train("car", out="run", steps=0.5), "steps must be"),
        (
            lambda: sim2real.train("pendulum", out="run", params=sim2real.find_rig("car").params()),
            "describes a car",
        ),
    ],
)
def test_a_mistake_is_a_user_error(call, message):
    with pytest.raises(UserError, match=message):
        call()
    assert not Path("run").exists()


def test_a_warning_names_the_callers_own_line(slider):
    with pytest.warns(UserWarning, match="not plausible") as caught:
        sim2real.evaluate(slider, "seek.py", overrides={"gain": 3}, episodes=1)
    assert caught[0].filename == __file__


def test_an_edited_rig_is_loaded_again(slider):
    folder = Path(shutil.copytree(slider.folder, "slider", ignore=shutil.ignore_patterns("__*")))
    assert sim2real.find_rig(folder) is sim2real.find_rig(folder)
    assert sim2real.find_rig(folder).params()["mass"] == 1
    for name, old, new in ("rig.py", "rate=10", "rate=100"), ("params.yaml", "e: 1,", "e: 1.1,"):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    edited = sim2real.find_rig(folder)
    assert edited.rate == 100 and edited.params()["mass"] == 1.1


def test_predict_gives_arrays_that_follow_stock_mujoco(samples):
    clean = samples / "reported" / "robots" / "clean.csv"
    make_rig(Path("arm"), clean.with_name("arm.xml"))

    def blank(log):
        is_late = np.arange(len(log["time"])) >= 200
        return log | {n: np.where(is_late, np.nan, v) for n, v in log.items() if "position" in n}

    log = with_columns(clean, Path("log.csv"), blank)
    found = sim2real.predict("arm", log, overrides={"shoulder.delay": 0.02, "elbow.delay": 0.02})
    predicted = found.readings["log.csv"]["elbow.position"]
    assert np.isnan(predicted[:200]).all() and not found.written
    assert predicted[200:] == pytest.approx(columns_of(clean)["elbow.position"][200:], abs=0.01)
    assert "log.csv: elbow.position" in [axes.get_title() for axes in found.plot().axes]


@pytest.mark.long
def test_compare_gives_the_commands_findings(cli, samples):
    bag = samples / "released" / "pendulum-bag"
    found = sim2real.compare("pendulum", str(bag))
    printed = cli("compare", bag)
    assert found.rms == printed["rms"] and found.verdict == printed["verdict"] and found.rms


@pytest.mark.parametrize("name", ["car", "pendulum"])
def test_a_controller_sends_what_the_simulation_sent(name):
    rig, controller = sim2real.find_rig(name), sim2real.load_controller(name)
    policy = load_policy(rig, "shipped", params := rig.params())
    simulation = Simulation(rig, params, policy.settings, 1, Scenario(seconds=1))
    ticks = [
        (sample_at(simulation.plant.raw), sample_at(simulation.command))
        for _ in simulation.play(policy)
    ]
    readings, sent = zip(*ticks, strict=True)
    assert len({tuple(command.values()) for command in sent}) > 5
    for _ in range(2):
        assert [controller.step(raw) for raw in readings[:-1]] == list(sent[1:])
        controller.reset()


def test_a_controller_keeps_its_limits_and_stops_until_it_is_reset(slider):
    far = Stop(lambda belief: belief.readings["x"] > 0.8, "it is near the end")
    controller = sim2real.load_controller(replace(slider, stops={"far": far}), "seek.py")
    start = {"time": 0, "x": -0.5, "target": 0.4}
    assert controller.step(start) == controller.act(start) == {"speed": 1}
    assert controller.step(start | {"x": 0.9}) == controller.step(start) == {"speed": 0}
    assert (controller.stopped, controller.why) == ("far", "it is near the end")
    controller.reset()
    assert controller.step(start) == {"speed": 1} and not controller.stopped
    for wrong, message in ({"time": 0, "x": 0}, "'target' is missing"), ({"x": "1"}, "not a num"):
        with pytest.raises(UserError, match=message):
            controller.step(wrong)


@pytest.mark.study
def test_an_arm_goes_from_its_log_to_a_controller(samples):
    log = samples / "reported" / "robots" / "clean.csv"
    make_rig(Path("arm"), log.with_name("arm.xml"))
    fitted = sim2real.fit("arm", [str(log)])
    assert fitted.good and fitted.held_out.after < fitted.held_out.before / 2
    trained = sim2real.train("arm", params=fitted.params, out="run", steps=64, overrides=TINY)
    scored = sim2real.evaluate("arm", trained.policy, episodes=4)
    assert scored.params.parameters == fitted.params.parameters
    assert scored.scores["reached"] < 0.5 and not scored.good  # it has hardly been trained
    controller = sim2real.load_controller("arm", trained.policy)
    assert controller.sensors["elbow.target"] == "rad"
    assert (
        controller.step(dict.fromkeys(controller.sensors, 0)).keys() == controller.commands.keys()
    )


@pytest.mark.long
def test_a_script_with_no_main_guard_trains_a_rig_of_its_own_twice(slider):
    Path("script.py").write_text(f"""
import dataclasses, psutil, sim2real
print("started")
rig = sim2real.find_rig({str(slider.folder)!r})
rig = dataclasses.replace(rig, rewards={{"mine": (1.0, lambda world: 0 * world.time + 7)}})
for out in "a", "b":
    trained = sim2real.train(rig, out=out, steps=2e3, overrides={TINY}, quiet=True)
    scores = sim2real.evaluate(rig, trained.policy, episodes=4, quiet=True).scores
    print(trained.curves["return"][-1], scores["miss"])
trained.save("curves.png")
print(len(psutil.Process().children()))
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    started, first, second, children = done.stdout.splitlines()
    assert (started, children) == ("started", "0") and first == second
    assert float(first.split()[0]) > 100  # the folder's own rewards give about 20 at most


@pytest.mark.long
def test_an_interrupted_training_is_saved_and_resumes_from_any_thread(slider, monkeypatch):
    from sim2real.ui import console

    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.getsignal(signal.SIGINT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="resume=") as stop:
        patch.setattr(console, "_every", lambda *_: lambda share, _: share > 0.1 and interrupt(_))
        sim2real.train(slider, out="run", steps=3000, overrides=TINY)
    assert 0 < stop.value.result.steps < 3000 and signal.getsignal(signal.SIGINT) is handler
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(sim2real.train, slider, out="run", resume=True).result()
    assert resumed.steps >= 3000 and resumed.policy.is_file() and resumed.verdict in repr(resumed)
