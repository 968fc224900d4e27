import gc
import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import sim2real.learn  # noqa: F401 - it sets OpenMP up, which must come before torch
from sim2real.cli import main
from sim2real.deploy.graph.ros_environment import use_dds_profile
from sim2real.rig.registry import find_rig
from support.loopback import stay_on_loopback

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


def pytest_configure():
    stay_on_loopback()
    use_dds_profile()  # for the tests' own nodes
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests already run two at a time


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through all of torch's objects again


@pytest.fixture(autouse=True)
def private_config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")


@pytest.fixture(scope="session")
def data():
    """Real recordings, which their licences keep out of this repository."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real recordings in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def samples():
    """What releases wrote, and inputs that once failed."""
    return Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def car():
    return find_rig("car")


@pytest.fixture(scope="session")
def pendulum():
    return find_rig("pendulum")


@pytest.fixture(scope="session")
def slider():
    """A tiny rig in a folder, which is learnt in seconds."""
    return find_rig(Path(__file__).parent / "support" / "slider")


class CommandLine:
    def __init__(self, capfd, monkeypatch):
        self._capfd, self._monkeypatch = capfd, monkeypatch

    def __call__(self, *words, status=0):
        """Run a command with --json, and return its object."""
        self._monkeypatch.setattr(sys, "argv", ["sim2real", *map(str, words), "--json"])
        self._capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        output, self.errors = self._capfd.readouterr()
        assert (ended.value.code or 0) == status, self.errors + output
        return json.loads(output) if output else None

    def refusal(self, *words):
        assert self(*words, status=1) is None
        assert "Traceback" not in self.errors
        return self.errors


@pytest.fixture
def cli(capfd, monkeypatch):
    return CommandLine(capfd, monkeypatch)
