"""The traced step does what training's own code does, and its C gives the same bits."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from sim2real import Plant, Scenario, UserError, find_rig
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.safety import Safety
from sim2real.core.signals import batch_of_one
from sim2real.deploy.students.lowering import Lowered
from sim2real.deploy.students.network import LARGEST_BIAS
from sim2real.deploy.students.program import INPUT, Node, Program
from sim2real.deploy.students.step import Runner, play, trace_step
from support.students import run_c, shipped_step, untrained

BALANCER = Path(__file__).parents[2] / "examples" / "balancer" / "balancer"
ARM = """<mujoco><worldbody><body><joint name="elbow*/" axis="0 1 0" range="-90 90" damping="0.1"/>
<geom size="0.02" pos="0.1 0 0"/></body></worldbody>
<actuator><position joint="elbow*/" kp="5" ctrlrange="-1.5 1.5"/></actuator></mujoco>"""
EXTREMES = [0, -0.0, 1e-45, -1e-38, 1e-7, 0.5, -2.5, 1023, 2**23 + 1, 2**31, -1e30, 3.4e38]
NOT_FINITE = [np.inf, -np.inf, np.nan]
FUNCTIONS = {
    **{f.__name__: f for f in (np.sin, np.cos, np.tanh, np.exp, np.arctan, np.floor, np.ceil)},
    **{f.__name__: f for f in (np.round, np.sign, np.square, np.degrees)},
    "tan": lambda x: np.tan(x / 8),
    "log": lambda x: np.log(abs(x) + 1e-6),
    "sqrt": lambda x: np.sqrt(abs(x) * 1000),
    "arcsin": lambda x: np.arcsin(x / 11) + 2 * np.arccos(x / 11),
    "arctan2": lambda x: np.arctan2(x - 1, 3 - abs(x)),
    "powers": lambda x: x**3 + (abs(x) + 1) ** -2 + abs(x) ** 1.5 + np.hypot(x, 2),
    "mod": lambda x: x % 3 + x // 4,
    "logic": lambda x: np.where((x > 1) & ~(x >= 5) | (x != x), x, -1.0) * (x < 7),
    "interp": lambda x: np.interp(x, [-3, 0, 4], [1, -2, 5]),
    "matrix": lambda x: np.column_stack([x, x * x]) @ np.array([2.0, -0.5]),
    "along": lambda x: np.stack([x, -x, 0 * x + 3]).argmax(axis=0) + np.stack([x, x / 2]).mean(0),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_traced_function_gives_what_numpy_gives(name):
    program, x = Program(), np.append(np.linspace(-10, 10, 1601), [0.5, 1.5]).astype(np.float32)
    (node,) = FUNCTIONS[name](Lowered(program, [program.add(Node(INPUT, detail="x"))])).nodes
    found = program.run(program.needed_for([node]), {"x": x}, None)[node]
    assert found == pytest.approx(FUNCTIONS[name](x.astype(float)), rel=2e-4, abs=2e-4)


STEPS = {}  # by name, as each is traced once


@pytest.fixture
def step_of(request, slider, cli, tmp_path):
    def every_function(belief):
        return {name: each(8 * belief.readings["x"]) / 100 for name, each in FUNCTIONS.items()}

    def made_by_new():
        (tmp_path / "arm.xml").write_text(ARM)
        cli("new", tmp_path / "arm", "--model", tmp_path / "arm.xml")
        return untrained(find_rig(tmp_path / "arm"))

    if request.param in ("car", "pendulum"):
        return shipped_step(request.param)
    if request.param in STEPS:
        return STEPS[request.param]
    car, pendulum = find_rig("car"), find_rig("pendulum")
    student = {
        "kicked car": lambda: untrained(car, "kick=45", "side_trim=0.2", "frames=2"),
        "velocity": lambda: untrained(pendulum, "mode=velocity", "smoothing=4"),
        "position": lambda: untrained(pendulum, "mode=position"),
        "balancer": lambda: untrained(find_rig(BALANCER)),
        "new": made_by_new,
        "functions": lambda: untrained(replace(slider, observe=every_function)),
        "largest sums": lambda: untrained(
            pendulum, "frames=3", width=255, weights=127, bias=LARGEST_BIAS
        ),
        "lowest sums": lambda: untrained(slider, weights=-127, bias=-LARGEST_BIAS),
    }[request.param]()
    return STEPS.setdefault(request.param, trace_step(student))


STUDENTS = ["car", "pendulum", "kicked car", "velocity", "position", "balancer", "new"]


def cases(names, quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.long) for name in names]


def an_episode(step, count, ticks):
    student = step.student
    scenario = Scenario(course="boxes" if student.rig.courses.names else None, threads=1)
    plant = Plant(student.rig, student.trained_on, student.settings, count, scenario)
    return list(islice(play(step, plant), ticks))


@pytest.mark.parametrize("step_of", cases(STUDENTS, quick=["pendulum", "new"]), indirect=True)
def test_the_step_commands_and_stops_as_the_host_would(step_of):
    student, close, same_stops = step_of.student, [], []
    rig, params = student.rig, student.trained_on
    adapter, safety = (kind(rig, params, student.settings, 20) for kind in (PolicyAdapter, Safety))
    for raw, commands, stops in an_episode(step_of, 20, 400):
        readings = rig.readings(raw, params)
        sent = safety.filter(readings, adapter.command(student.act(adapter.observe(readings))))
        same_stops.append(stops == safety.holding)
        for name, values in commands.items():
            close.append(
                np.abs(values - sent[name]) <= 0.01 * min(rig.commands[name].range[1], 200)
            )
    # Single precision may fall on the other side of a threshold, now and then.
    assert np.mean(close) > 0.99 and np.mean(same_stops) > 0.995


def in_python(step, episodes):
    """From episode × tick × reading, all at once, to what `run_c` gives for them in turn."""
    runner, results = Runner(step, len(episodes)), []
    for readings in episodes.transpose(1, 2, 0):
        commands, stop = runner(dict(zip(step.readings, readings, strict=True)))
        results.append(np.stack([*commands.values(), *runner.kept, stop], dtype=np.float32))
    return np.transpose(results, (2, 0, 1)).reshape(-1, len(results[0]))


@pytest.mark.parametrize("on_avr", [False, True], ids=["host", "emulator"])
@pytest.mark.parametrize(
    "step_of",
    cases([*STUDENTS, "functions", "largest sums", "lowest sums"], quick=["car", "lowest sums"]),
    indirect=True,
)
def test_the_c_gives_the_bits_of_the_python_student(step_of, on_avr, tmp_path):
    rng, names = np.random.default_rng(0), list(step_of.readings)
    usual = np.array([[raw[n][0] for n in names] for raw, _, _ in an_episode(step_of, 1, 100)])
    shape = 120 if on_avr else 1002, len(names)
    shuffled = usual[rng.integers(len(usual), size=shape[0])] * rng.uniform(0, 2, shape)
    odd = [rng.choice(EXTREMES, shape), rng.choice(EXTREMES + NOT_FINITE, shape)]
    odd.append(rng.integers(2**32, size=shape, dtype=np.uint32).view(np.float32))
    with np.errstate(all="ignore"):
        spoilt = [np.where(rng.random(shape) < 0.25, each, shuffled) for each in odd]
    # Most of these end in a stop, so they start afresh every few ticks.
    episodes = np.vstack([shuffled, *spoilt]).reshape(-1, 6, len(names))
    ticks = [(n == 0, row) for episode in (usual, *episodes) for n, row in enumerate(episode)]
    expected = np.vstack([in_python(step_of, usual[None]), in_python(step_of, episodes)])
    found = run_c(step_of, ticks, tmp_path, on_avr)
    assert np.isfinite(found[:, : len(step_of.commands)]).all()
    assert (
        (found.view(np.uint32) == expected.view(np.uint32)) | np.isnan(found) & np.isnan(expected)
    ).all()


def test_a_changed_definition_reaches_the_c(slider):
    def gentle(belief):
        return {"speed": belief.requested["speed"] / 4}

    rigs = slider, replace(slider, guard=gentle)
    raw = batch_of_one(dict.fromkeys(slider.all_sensors, 0.1) | {"x": -0.2})
    full, quarter = (Runner(trace_step(untrained(rig, bias=9999)))(raw)[0] for rig in rigs)
    assert quarter["speed"] == pytest.approx(full["speed"] / 4) and full["speed"] != 0


@pytest.mark.parametrize(
    ("observe", "words"),
    [
        (
            lambda belief: {"x": belief.readings["x"] * (2 if belief.readings["x"][0] > 0 else 1)},
            "np.where",
        ),
        (lambda belief: {"x": np.sinc(belief.readings["x"])}, "np.sinc"),
        (lambda belief: {"x": np.array([belief.readings["x"]])[0]}, "np.stack"),
    ],
)
def test_what_a_board_cannot_do_is_refused_with_its_line(slider, observe, words):
    with pytest.raises(UserError, match=rf"test_one_definition.py, line \d+.*{words}"):
        trace_step(untrained(replace(slider, observe=observe)))
