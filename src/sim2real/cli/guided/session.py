"""One rig's setup: its arguments, its folder, and how far it has come."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from sim2real.cli import common
from sim2real.cli.guided.conversation import permit, say
from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.files import (
    check_format,
    claimed,
    is_unused,
    read_yaml,
    set_aside,
    validated,
    write_atomically,
    yaml_text,
)
from sim2real.core.params import Params
from sim2real.core.signals import Sample, sample_at
from sim2real.deploy.drivers import mjpeg, ports, saved
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.graph.description import NO_POLICY, Graph
from sim2real.deploy.graph.setup import Setup
from sim2real.learn.run import plan_run
from sim2real.rig.camera import Camera
from sim2real.rig.declaration import Rig
from sim2real.sim.plant import Plant

FORMAT = 1
PROGRESS, PRIOR = "setup.yaml", "prior.yaml"
SIMULATED = "sim"  # as a port
OF_EVERY_RUN = ("seed", "pace", "randomise", "viewer", "namespace", "network")
OF_TRAINING = ("steps", "algo", "seed")


class Stage(StrEnum):
    MEASURING = "measuring"
    FITTING = "fitting"
    TRAINING = "training"
    READY = "ready"


class Progress(BaseModel):
    """What setup.yaml holds. It is saved after each step, so no more than one is ever lost."""

    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    rig: str
    given: dict[str, str] = {}  # the user's arguments, which need not be repeated
    stage: Stage = Stage.MEASURING
    port: str | None = None
    wiring: list[str] = []
    measured: list[str] = []
    left_out: list[str] = []
    placements: int = 0
    good: bool | None = None  # the policy, in simulation
    runs: int = 0
    judged: int = 0  # the last run that was held against the simulator
    agrees: bool | None = None


@dataclass
class Session:
    rig: Rig
    folder: Path
    progress: Progress
    overrides: list[str]  # for training
    ros: bool
    armed: bool | None  # as it was given this time

    @property
    def given(self) -> dict[str, str]:
        return self.progress.given

    @property
    def is_real(self) -> bool:
        return self.progress.port != SIMULATED

    @property
    def prior(self) -> Path:
        return self.folder / PRIOR

    @property
    def params(self) -> Path:
        return self.folder / "params.yaml"

    @property
    def training(self) -> Path:
        return self.folder / "training"

    @property
    def trained_policy(self) -> Path:
        return self.training / "policy.onnx"

    @property
    def policy(self) -> str:
        return self.given.get("policy") or str(self.trained_policy)

    @property
    def last_run(self) -> Path:
        return self.folder / "runs" / str(self.progress.runs)

    def bag_of(self, experiment: str) -> Path:
        return self.folder / "bags" / experiment

    def save(self) -> None:
        write_atomically(self.folder / PROGRESS, yaml_text(self.progress.model_dump(mode="json")))

    def reach(self, stage: Stage) -> None:
        self.progress.stage = stage
        self.save()

    def graph(self, **arguments: object) -> Graph:
        """The rig's real graph, on the port and with the wiring that were found."""
        words = {name: self.given[name] for name in OF_EVERY_RUN if name in self.given}
        words |= {"port": self.progress.port or "", "wiring": ",".join(self.progress.wiring)}
        experiment = hardware_of(self.rig).experiments.get(str(arguments.get("experiment")))
        if "camera" in self.given and (not experiment or experiment.needs_pictures):
            words["camera"] = self.given["camera"]
        words["wiring"] = words["wiring"] or "none"  # rather than what was saved earlier
        return Graph.real(self.rig, words | {name: str(each) for name, each in arguments.items()})

    def may_move(self, question: str, default: bool = True) -> bool:
        """`armed:=true` answers only for a simulated rig, as a real one must be put in place."""
        if self.armed is False:
            say("It is not to move, since armed:=false was given.")
            return False
        return bool(self.armed and not self.is_real) or permit(question, default)

    def call(self, *words: object) -> Mapping[str, Any]:
        """Run another command, and show it, so that the user can repeat it by hand."""
        texts = [str(word) for word in words]
        common.messages.print(f"$ {shlex.join(['sim2real', *texts])}", style="dim")
        return common.call(texts)

    def adopt(self) -> None:
        """Make what has been found so far the default of the real rig."""
        progress = self.progress
        if not self.is_real:
            return
        if progress.port:
            ports.save(self.rig.name, progress.port, progress.wiring)
        if progress.stage in (Stage.TRAINING, Stage.READY):
            saved.save(self.rig, self.params, self.trained_policy if self._has_trained else None)

    def summary(self) -> list[str]:
        lines = ["", f"Params: {self.params}", f"Policy: {self.policy}"]
        if not self.is_real:
            return [*lines, "This was a rehearsal in simulation, so the real rig will use neither."]
        run = ["sim2real", "run", f"{self.rig.address}_real", "armed:=true"]
        run += [f"policy:={self.policy}"] if "policy" in self.given else []
        return [
            *lines,
            f"Commands on the real {self.rig.name} now use what was found here, as in: "
            f"{shlex.join(run)}",
        ]

    def as_json(self) -> dict[str, Any]:
        progress = self.progress
        return {
            **progress.model_dump(mode="json", exclude={"format", "given", "runs", "judged"}),
            "params": str(self.params) if self.params.exists() else None,
            "policy": self.policy if self._has_trained or "policy" in self.given else None,
            "run": str(self.last_run) if progress.runs else None,
        }

    @property
    def _has_trained(self) -> bool:
        return self.progress.stage is Stage.READY


@contextmanager
def open_session(
    rig: Rig, given: dict[str, str], overrides: list[str], folder: Path, ros: bool
) -> Iterator[Session]:
    """Begin in a new folder, or go on in an old one. Bad arguments leave nothing behind."""
    folder = folder.absolute() if str(folder).startswith("-") else folder  # or it reads as a flag
    given = {name: value for name, value in given.items() if value}
    resumes = (folder / PROGRESS).exists()
    if not (resumes or is_unused(folder)):
        raise UserError(f"{folder} already exists, and is not a setup's folder")
    setup = _checked(rig, given, overrides)
    with claimed(folder):
        progress = _read(folder / PROGRESS, rig) if resumes else Progress(rig=rig.name)
        session = Session(rig, folder, progress, overrides, ros, setup.arguments.armed)
        _take(given, session, resumes)
        if session.prior.exists() and "params" in given:
            _drop_other_prior(session, setup.params)
        _step_back_to_what_is_missing(session)
        session.save()
        if not session.prior.exists():
            setup.params.save(session.prior)
        if resumes:
            measured = ", ".join(progress.measured) or "nothing yet"
            say(f"Going on with {folder}. Measured: {measured}.")
        yield session


def simulated_reading(setup: Setup) -> Sample:
    rig, params = setup.rig, setup.params
    plant = Plant(rig, params, rig.settings(params), 1, setup.scenario)
    plant.reset()
    return sample_at(plant.raw)


def _checked(rig: Rig, given: dict[str, str], overrides: list[str]) -> Setup:
    """Meet now the mistakes that would otherwise show only after the measuring."""
    hardware = hardware_of(rig)
    valid = ["port", "wiring", "params", "policy", "duration", "armed", *OF_EVERY_RUN]
    valid += ["camera"] if rig.feature(Camera) else []
    valid += [rig.courses.word] if rig.courses.names else []
    if hardware.amounts and len(hardware.experiments) == 1:  # several would each read it their way
        valid.append(hardware.amounts[0])
    if fault := unknown_name(given, list(dict.fromkeys([*valid, *OF_TRAINING])), "argument"):
        raise UserError(f"setup: {fault}")
    if fault := unknown_name(
        ports.split_wiring(given.get("wiring", "")), hardware.wiring, "wiring"
    ):
        raise UserError(fault)
    if given.get("policy") == NO_POLICY:
        raise UserError("setup needs a policy to try: name one, or leave policy:= out to train")

    running = {name: value for name, value in given.items() if name in valid}
    setup = Setup(Graph.real(rig, running | {"port": SIMULATED}))
    if given.get("camera", SIMULATED) != SIMULATED:
        mjpeg.checked_url(given["camera"])
    if rig.courses.word in given:
        simulated_reading(setup)
    if "policy" in given:
        _ = setup.settings
        return setup
    steps = [f"steps={given['steps']}"] if "steps" in given else []
    arguments = setup.arguments
    plan_run(rig, arguments.params, given.get("algo"), arguments.seed, [*overrides, *steps])
    if not find_spec("stable_baselines3"):
        notify("training is not installed: setup will stop there until you add the `train` extra")
    return setup


def _read(path: Path, rig: Rig) -> Progress:
    content = read_yaml(path)
    check_format(content, FORMAT, "setup", path)
    progress = validated(Progress, content, path)
    if progress.rig != rig.name:
        raise UserError(f"{path.parent} is the setup of a {progress.rig}, not a {rig.name}")
    if fault := unknown_name(progress.measured, hardware_of(rig).experiments, "experiment"):
        raise UserError(f"{path}: {fault}")
    return progress


def _take(given: dict[str, str], session: Session, resumes: bool) -> None:
    """An argument that is merely repeated must not undo what has been found since."""
    progress = session.progress
    news = {name: value for name, value in given.items() if progress.given.get(name) != value}
    if "port" in news:
        if progress.measured and session.is_real == (news["port"] == SIMULATED):
            raise UserError(
                f"{session.folder} holds measurements from port:={progress.port}, and simulated "
                "ones do not mix with real ones; choose a new folder"
            )
        progress.port = news["port"]
    if "camera" in news and "camera" not in progress.measured:
        progress.stage = Stage.MEASURING
    if "wiring" in news:
        progress.wiring = ports.split_wiring(news["wiring"])
    elif not resumes and session.is_real:
        progress.wiring = ports.load(session.rig.name).wiring
    # Leave to move, and the choice of another policy, hold only for the command that gives them.
    progress.given = {name: each for name, each in progress.given.items() if name != "policy"}
    progress.given |= {name: each for name, each in given.items() if name != "armed"}


def _drop_other_prior(session: Session, wanted: Params) -> None:
    """The bags still hold, but not what was fitted and trained from them."""
    if wanted != session.rig.params(session.prior):
        kept = set_aside(session.prior, "old")
        say(f"These are other params than before. The earlier ones are kept as {kept}.")
        if session.progress.stage is not Stage.MEASURING:
            session.progress.stage = Stage.FITTING


def _step_back_to_what_is_missing(session: Session) -> None:
    """So deleting a bag repeats its experiment, and then the fit and the training."""
    progress = session.progress
    kept = [name for name in progress.measured if session.bag_of(name).exists()]
    if kept != progress.measured:
        progress.measured, progress.stage = kept, Stage.MEASURING
    elif progress.stage in (Stage.TRAINING, Stage.READY) and not session.params.exists():
        progress.stage = Stage.FITTING
    elif progress.stage is Stage.READY and not session.trained_policy.exists():
        progress.stage = Stage.TRAINING
