"""The architecture's rules that the import linter cannot hold."""

import ast
import re
from pathlib import Path

import sim2real
from sim2real.deploy.graph.arguments import KINDS
from sim2real.rig.registry import SHIPPED

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "sim2real"


def lines_of_python(folder):
    return sum(len(path.read_text().splitlines()) for path in folder.rglob("*.py"))


def test_a_rig_is_short():
    assert lines_of_python(PACKAGE / "rigs" / "pendulum") <= 1800
    assert lines_of_python(ROOT / "examples" / "balancer") <= 300
    assert lines_of_python(ROOT / "examples" / "crazyflie") <= 300


def test_every_public_name_exists():
    assert all(getattr(sim2real, name) is not None for name in sim2real.__all__)


def test_the_examples_use_only_the_public_api():
    modules = {
        node.module
        for path in (ROOT / "examples").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("sim2real")
    }
    assert modules <= {"sim2real", "sim2real.envs"}


def test_shared_code_knows_nothing_of_the_car():
    """The command line has the car's own commands.

    The benchmarks have an ordinary environment of the car, to compare with. Other wheeled
    robots have PWM too.
    """
    shared = [
        p
        for p in PACKAGE.rglob("*.py")
        if not {"rigs", "cli", "benchmarks", "wheeled"} & set(p.relative_to(PACKAGE).parts)
    ]
    assert len(shared) > 50
    word = re.compile(r"\b(tape|pwm|weave)\b", re.IGNORECASE)
    assert [path.name for path in shared if word.search(path.read_text())] == []


def test_every_graph_has_its_launch_file():
    named = {
        path.name: re.search(r'launch_description\("(\w+)"\)', path.read_text())[1]
        for path in (ROOT / "launch").glob("*.py")
    }
    graphs = [*KINDS, *(f"{rig}_{kind}" for rig in SHIPPED for kind in KINDS)]
    assert named == {f"{graph}.launch.py": graph for graph in graphs}


def test_time_is_taken_from_the_clock_that_is_fine_on_every_system():
    """On Windows before Python 3.13, `time.monotonic` moves in steps of 15.6 ms."""
    coarse = re.compile(r"\btime\.monotonic|import .*\bmonotonic")
    assert [path.name for path in PACKAGE.rglob("*.py") if coarse.search(path.read_text())] == []
