"""The product works when pip or colcon installs it somewhere else."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distributions, packages_distributions
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"
# Blender's modules are imported only by the script that Blender runs.
HOSTS = {"bpy", "mathutils", "IPython"}  # imported only inside Blender, or inside a notebook


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def failure(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert ended.returncode != 0, ended.stdout
    return ended.stdout + ended.stderr


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed. It need not be in a repository itself."""
    folder = tmp_path_factory.mktemp("repository")
    git = "git", "-c", "user.name=test", "-c", "user.email=test@localhost", f"--work-tree={ROOT}"
    run("git", "init", cwd=folder)
    for words in ["add", "--", ROOT, ":(top,exclude)tests/samples"], ["commit", "-m", "test"]:
        run(*git, *words, cwd=folder)
    return folder


def clone(repository, folder):
    """As Git for Windows makes one: with no links, and asking for CRLF."""
    run("git", "clone", "-c", "core.symlinks=false", "-c", "core.autocrlf=true", repository, folder)
    return folder


def files(folder):
    paths = [path for path in folder.rglob("*") if path.parent.name != "__pycache__"]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def check_has_every_file(package):
    shipped = {
        top / path: content
        for top in map(Path, ("config", "firmware"))
        for path, content in files(ROOT / top).items()
    }
    assert files(package) == files(ROOT / "src/sim2real") | shipped


def check_runs(python, place, **options):
    """The package that `python` finds is in `place`, and has its rigs and their firmware."""
    code = (
        "import sim2real; from sim2real.deploy.avr.toolchain import has_firmware;"
        "print(sim2real.CONFIG, has_firmware('car'))"
    )
    assert run(python, "-c", code, **options).split() == [str(place / "config"), "True"]
    words = "-m", "sim2real", "eval", "pendulum", "--episodes", "2", "--json"
    assert json.loads(run(python, *words, **options))["episodes"] == 2


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.long)])
def site(request, repository, tmp_path_factory):
    """A folder that pip has installed the package into."""
    source = clone(repository, tmp_path_factory.mktemp("clone") / "sim2real")
    requirement = f"git+file://{source}"
    if request.param == "wheel":  # by way of the sdist
        run(sys.executable, "-m", "build", "--no-isolation", source)
        requirement = next(source.glob("dist/*.whl"))
    target = tmp_path_factory.mktemp("site")
    run(*PIP, "--no-compile", "--target", target, requirement)
    shutil.rmtree(source)
    return target


def test_an_install_has_every_file(site):
    check_has_every_file(site / "sim2real")
    assert files(site / "share/sim2real/launch") == files(ROOT / "launch")


def test_an_install_runs_away_from_the_clone(site, tmp_path):
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    check_runs(sys.executable, site / "sim2real", **away)
    assert "Start here" in run(site / "bin/sim2real", "--help", **away)


@pytest.mark.long
def test_an_editable_install_reads_the_clone(repository, tmp_path):
    source, python = clone(repository, tmp_path / "clone"), python_without("sim2real", tmp_path)
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}
    run(python, *PIP[1:], "--editable", source, **away)
    check_runs(python, source, **away)


def test_whatever_is_imported_is_declared(site):
    def normal(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-").replace(".", "-")

    imported = set()
    for path in (site / "sim2real").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])

    [package] = distributions(path=[str(site)])
    required = {normal(requirement) for requirement in package.requires}
    from_pip = {
        module
        for module, providers in packages_distributions().items()
        if required & set(map(normal, providers))
    }
    from_ros = {each.text for each in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert imported - from_pip - from_ros - sys.stdlib_module_names - HOSTS == {"sim2real"}


def python_without(pattern, folder):
    """A new Python, with those of our packages whose names do not match."""
    venv.create(base := folder / "usr", symlinks=True)
    [packages] = base.glob("lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search(pattern, entry.name):
            (packages / entry.name).symlink_to(entry)
    return base / "bin/python"


def systems_colcon(workspace, lacking=""):
    """How to call a colcon which, like apt's, is in a Python that has no MuJoCo."""
    python = python_without(f"mujoco|sim2real|^ros_wheels{lacking}", workspace.parent)
    assert "No module named" in failure(python, "-c", "import mujoco")
    not_activated = {**os.environ, "PATH": f"{python.parent}:/usr/bin:/bin", "PYTHONPATH": ""}
    return {"cwd": workspace, "env": not_activated}


COLCON = "python", "-m", "colcon"


@pytest.mark.long
def test_the_systems_colcon_builds_and_tests_commands_that_start_under_our_python(
    repository, tmp_path
):
    workspace = tmp_path / "workspace"
    (clone(repository, workspace / "src/sim2real") / ".venv").symlink_to(sys.prefix)
    system = systems_colcon(workspace)
    run(*COLCON, "build", **system)
    check_has_every_file(next(workspace.glob("install/*/lib/python*/site-packages/sim2real")))
    flags = "--return-code-on-test-failure", "--event-handlers=console_direct+"
    run(*COLCON, "test", *flags, **system)
    assert re.search(r"Summary: [1-9]\d* tests?, 0 errors", run(*COLCON, "test-result", **system))


@pytest.mark.long
def test_a_clone_that_is_the_workspace_builds_with_links_and_passes_no_test_unrun(
    repository, tmp_path
):
    workspace = clone(repository, tmp_path / "workspace")
    (workspace / ".venv").symlink_to(sys.prefix)
    system = systems_colcon(workspace, lacking="|pytest")
    run(*COLCON, "build", "--symlink-install", **system)
    sourced = ". install/setup.sh && sim2real eval pendulum --episodes 2 --json"
    assert json.loads(run("sh", "-c", sourced, **system))["episodes"] == 2
    assert "testing step extension 'pytest'" in failure(*COLCON, "test", **system)


@pytest.mark.long
def test_a_build_before_the_setup_says_what_to_do(repository, tmp_path):
    clone(repository, tmp_path / "workspace/src/sim2real")
    assert "Run `make setup`" in failure(*COLCON, "build", **systems_colcon(tmp_path / "workspace"))


@pytest.mark.parametrize(
    ("distro", "marker", "advice"),
    [
        ("jazzy", "lib/python3.12/site-packages/ros_rclpy-9.1.2.dist-info", "a ROS 2 of its own"),
        ("", "made-for-sourced-ros", "Source it"),
    ],
)
def test_setup_does_not_mix_two_builds_of_ros(tmp_path, distro, marker, advice):
    (tmp_path / marker).mkdir(parents=True)
    words = "--dry-run", "setup", f"VENV={tmp_path}", f"ROS_DISTRO={distro}"
    assert advice in failure("make", *words, cwd=ROOT)
