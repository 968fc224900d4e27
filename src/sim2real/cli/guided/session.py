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
from sim2real.cli.guided.prompts import confirm_action, say
from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.files import (
    check_format,
    check_size,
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
from sim2real.deploy.drivers.hardware import WIRING, hardware_of
from sim2real.deploy.graph.description import NO_POLICY, Graph
from sim2real.deploy.graph.setup import Setup
from sim2real.learn.run import plan_run
from sim2real.rig.camera import Camera
from sim2real.rig.declaration import Rig
from sim2real.sim.plant import Plant

FORMAT = 1
STATE_FILE = "setup.yaml"
SIMULATED = "sim"  # as a port
RUN_ARGUMENTS = ("calibration", "seed", "pace", "randomise", "viewer", "namespace", "network")
TRAINING_ARGUMENTS = ("steps", "algo", "seed")


class Phase(StrEnum):
    MEASURING = "measuring"
    FITTING = "fitting"
    TRAINING = "training"
    READY = "ready"


class TriedRun(BaseModel):
    """A run of a policy, which a refit can learn from."""

    model_config = ConfigDict(extra="forbid")

    run: int
    round: int  # whose policy drove it
    score: float | None


class SetupState(BaseModel):
    """What setup.yaml holds. It is saved after each step, so at most one step is ever lost."""

    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    rig: str
    given: dict[str, str] = {}  # the user's arguments, which need not be repeated
    stage: Phase = Phase.MEASURING
    port: str | None = None
    wiring: list[str] = []
    measured: list[str] = []
    left_out: list[str] = []
    placements: int = 0
    good: bool | None = None  # whether the policy did well in simulation
    runs: int = 0
    judged: int = 0  # the number of the last run that was compared with the simulator
    agrees: bool | None = None
    # A round refits to the runs and carries the policy on. Round 0 is the first fit and training.
    rounds: int = 0  # the number of the last one that was begun
    round_stage: Phase | None = None  # of that one, until its policy has been kept or dropped
    kept: int = 0  # the round whose params and policy are the best so far
    first_policy: str | None = None  # round 0's, if it was given and not trained
    tried: list[TriedRun] = []

    def forget_rounds(self) -> None:
        self.round_stage, self.kept, self.tried = None, 0, []


@dataclass
class Session:
    rig: Rig
    folder: Path
    state: SetupState
    overrides: list[str]  # for training
    ros: bool
    armed: bool | None  # the armed:= of this command, which is never saved

    def __post_init__(self) -> None:
        self.prior, self.params = self.folder / "prior.yaml", self.folder / "params.yaml"
        self.training = self.folder / "training"
        self.trained_policy = self.training / "policy.onnx"

    @property
    def given(self) -> dict[str, str]:
        return self.state.given

    @property
    def is_real(self) -> bool:
        return self.state.port != SIMULATED

    @property
    def policy(self) -> str:
        """The best so far."""
        return self.policy_of(self.state.kept)

    @property
    def round_to_run(self) -> int:
        """A new policy that awaits its run, or else the best."""
        return self.state.rounds if self.state.round_stage is Phase.READY else self.state.kept

    @property
    def last_run(self) -> Path:
        return self.run_of(self.state.runs)

    def run_of(self, number: int) -> Path:
        return self.folder / "runs" / str(number)

    def folder_of(self, round: int) -> Path:
        return self.folder / "rounds" / str(round) if round else self.folder

    def params_of(self, round: int) -> Path:
        return self.folder_of(round) / self.params.name

    def policy_of(self, round: int) -> str:
        trained = self.folder_of(round) / self.trained_policy.relative_to(self.folder)
        return str(trained if round else self.given.get("policy") or trained)

    def measurements(self) -> list[Path]:
        """The bags to fit. The wiring check ran before the wiring was corrected."""
        return [self.bag_of(name) for name in self.state.measured if name != WIRING]

    def bag_of(self, experiment: str) -> Path:
        return self.folder / "bags" / experiment

    def save(self) -> None:
        write_atomically(self.folder / STATE_FILE, yaml_text(self.state.model_dump(mode="json")))

    def advance_to(self, stage: Phase) -> None:
        self.state.stage = stage
        self.save()

    def graph(self, **arguments: object) -> Graph:
        """The rig's real graph, on the port and with the wiring that were found."""
        words = {name: self.given[name] for name in RUN_ARGUMENTS if name in self.given}
        wiring = ",".join(self.state.wiring) or "none"  # rather than what was saved earlier
        words |= {"port": self.state.port or "", "wiring": wiring}
        experiment = hardware_of(self.rig).experiments.get(str(arguments.get("experiment")))
        if "camera" in self.given and (not experiment or experiment.needs_pictures):
            words["camera"] = self.given["camera"]
        return Graph.real(self.rig, words | {name: str(each) for name, each in arguments.items()})

    def may_move(self, question: str, default: bool = True) -> bool:
        """Ask the user. `armed:=true` skips that only in simulation: a real rig must be placed."""
        if self.armed is False:
            say("Nothing will move, because you gave armed:=false.")
            return False
        return bool(self.armed and not self.is_real) or confirm_action(question, default)

    def call(self, *words: object) -> Mapping[str, Any]:
        """Run another command, and show it, so that the user can repeat it by hand."""
        texts = [str(word) for word in words]
        common.messages.print(f"$ {shlex.join(['sim2real', *texts])}", style="dim")
        return common.call(texts)

    def save_as_defaults(self) -> None:
        """Make what has been found so far the default of the real rig."""
        state = self.state
        if not self.is_real:
            return
        if state.port:
            ports.save(self.rig.name, state.port, state.wiring)
        if "calibration" in self.given:
            ports.save_calibration(self.rig.name, Path(self.given["calibration"]))
        if state.kept:
            saved.save(self.rig, self.params_of(state.kept), Path(self.policy))
        elif state.stage in (Phase.TRAINING, Phase.READY):
            saved.save(self.rig, self.params, self.trained_policy if self._has_trained else None)

    def summary(self) -> list[str]:
        lines = ["", f"Params: {self.params_of(self.state.kept)}", f"Policy: {self.policy}"]
        if not self.is_real:
            return [*lines, "This was a rehearsal in simulation, so the real rig will use neither."]
        run = ["sim2real", "run", f"{self.rig.address}_real", "armed:=true"]
        run += [f"policy:={self.policy}"] if self.policy == self.given.get("policy") else []
        return [
            *lines,
            f"Commands on the real {self.rig.name} now use these results. For example: "
            f"{shlex.join(run)}",
        ]

    def as_json(self) -> dict[str, Any]:
        state, params = self.state, self.params_of(self.state.kept)
        hidden = {"format", "given", "runs", "judged", "first_policy"}
        has_policy = self._has_trained or state.kept or "policy" in self.given
        return {
            **state.model_dump(mode="json", exclude=hidden),
            "params": str(params) if params.exists() else None,
            "policy": self.policy if has_policy else None,
            "run": str(self.last_run) if state.runs else None,
        }

    @property
    def _has_trained(self) -> bool:
        return self.state.stage is Phase.READY


@contextmanager
def open_session(
    rig: Rig, given: dict[str, str], overrides: list[str], folder: Path, ros: bool
) -> Iterator[Session]:
    """Begin in a new folder, or go on in an old one. Bad arguments leave nothing behind."""
    folder = folder.absolute() if str(folder).startswith("-") else folder  # or it reads as a flag
    given = {name: value for name, value in given.items() if value}
    resumes = (folder / STATE_FILE).exists()
    if not (resumes or is_unused(folder)):
        raise UserError(f"{folder} already exists, and is not a setup's folder")
    setup = _check_arguments(rig, given, overrides)
    with claimed(folder):
        state = _read(folder / STATE_FILE, rig) if resumes else SetupState(rig=rig.name)
        session = Session(rig, folder, state, overrides, ros, setup.arguments.armed)
        _apply_arguments(given, session, resumes)
        if session.prior.exists() and "params" in given:
            _replace_changed_prior(session, setup.params)
        _rewind_to_missing_files(session)
        session.save()
        if not session.prior.exists():
            setup.params.save(session.prior)
        if resumes:
            measured = ", ".join(state.measured) or "nothing yet"
            say(f"Continuing the setup in {folder}. Measured: {measured}.")
        yield session


def simulated_reading(setup: Setup) -> Sample:
    rig, params = setup.rig, setup.params
    plant = Plant(rig, params, rig.settings(params), 1, setup.scenario)
    plant.reset()
    return sample_at(plant.raw)


def _check_arguments(rig: Rig, given: dict[str, str], overrides: list[str]) -> Setup:
    """Report now any mistake that would otherwise show only after the measuring."""
    hardware = hardware_of(rig)
    valid = ["port", "wiring", "params", "policy", "duration", "armed", *RUN_ARGUMENTS]
    valid += ["camera"] if rig.feature(Camera) else []
    valid += [rig.courses.word] if rig.courses.names else []
    if hardware.experiment_argument and len(hardware.experiments) == 1:  # or it is ambiguous
        valid.append(hardware.experiment_argument[0])
    if fault := unknown_name(given, list(dict.fromkeys([*valid, *TRAINING_ARGUMENTS])), "argument"):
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
    if "calibration" in given:
        check_size(Path(given["calibration"]), megabytes=1)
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


def _read(path: Path, rig: Rig) -> SetupState:
    content = read_yaml(path)
    check_format(content, FORMAT, "setup", path)
    state = validated(SetupState, content, path)
    if state.rig != rig.name:
        raise UserError(f"{path.parent} is the setup of a {state.rig}, not a {rig.name}")
    if fault := unknown_name(state.measured, hardware_of(rig).experiments, "experiment"):
        raise UserError(f"{path}: {fault}")
    return state


def _apply_arguments(given: dict[str, str], session: Session, resumes: bool) -> None:
    """An argument that is merely repeated must not undo what has been found since."""
    state = session.state
    changed = {name: value for name, value in given.items() if state.given.get(name) != value}
    if "port" in changed:
        if state.measured and session.is_real == (changed["port"] == SIMULATED):
            raise UserError(
                f"{session.folder} holds measurements from port:={state.port}, and simulated "
                "ones do not mix with real ones; choose a new folder"
            )
        state.port = changed["port"]
    if (policy := given.get("policy")) != state.first_policy and (policy or not state.kept):
        state.forget_rounds()  # they began from another policy
        state.first_policy = policy
    if "camera" in changed and "camera" not in state.measured:
        state.stage = Phase.MEASURING
    if "wiring" in changed:
        state.wiring = ports.split_wiring(changed["wiring"])
    elif not resumes and session.is_real:
        state.wiring = ports.load(session.rig.name).wiring
    # armed:= and policy:= apply only to the command that gives them.
    state.given = {name: each for name, each in state.given.items() if name != "policy"}
    state.given |= {name: each for name, each in given.items() if name != "armed"}


def _replace_changed_prior(session: Session, wanted: Params) -> None:
    """With other params the bags are still valid, but the fit and training must be repeated."""
    if wanted != session.rig.params(session.prior):
        kept = set_aside(session.prior, "old")
        say(f"These params differ from last time's. The earlier ones are kept as {kept}.")
        if session.state.stage is not Phase.MEASURING:
            session.state.stage = Phase.FITTING


def _rewind_to_missing_files(session: Session) -> None:
    """Deleting a bag repeats its experiment, and then the fit and the training."""
    state = session.state
    kept = [name for name in state.measured if session.bag_of(name).exists()]
    if kept != state.measured:
        state.measured, state.stage = kept, Phase.MEASURING
    elif state.stage in (Phase.TRAINING, Phase.READY) and not session.params.exists():
        state.stage = Phase.FITTING
    elif state.stage is Phase.READY and not session.trained_policy.exists():
        state.stage = Phase.TRAINING
    if state.kept and not Path(session.policy).exists():
        state.forget_rounds()
    if state.round_stage and not session.folder_of(state.rounds).exists():
        state.round_stage = None
