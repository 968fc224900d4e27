"""Findings of `compare`, mistakes that `fit` detects, and a rig's own words for its faults."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError
from sim2real.core.files import Strict, read_yaml, validated
from sim2real.data.bags.recording import Recording
from sim2real.rig.real import RealFeature

UNEXPLAINED = "unexplained"
UNITLESS = ("fraction", "ratio", "coefficient", "1", "")


@dataclass(frozen=True)
class Finding:
    """Something that is wrong.

    Attributes:
        cause: A parameter's name, or else a word such as `lost_steps` or `unexplained`.
        rivals: Other causes that would explain the recording as well.
        experiment: The one that `command` runs, if it runs one.
    """

    cause: str
    statement: str
    evidence: str
    advice: str
    command: str
    experiment: str | None = None
    rivals: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        words = {"cause": self.cause, "rivals": list(self.rivals), "statement": self.statement}
        return words | {"evidence": self.evidence, "advice": self.advice, "next": self.command}


@dataclass(frozen=True)
class Mistake:
    """A usual cause that explains why a model does not fit its logs.

    Attributes:
        cause: `reversed`, `swapped`, `unit`, `zero`, `timing` or `touch`.
        declaration: The cure: code for the rig's `features`, or command-line flags.
        is_harmless: Whether the fit can be trusted before that is done.
    """

    cause: str
    statement: str
    declaration: str
    is_harmless: bool = False

    @property
    def advice(self) -> str:
        if self.declaration.startswith("--"):
            return f"To confirm that, fit again with {self.declaration}"
        return (
            f"To declare that for its logs and the real robot, put {self.declaration} among the "
            "`features` in rig.py, import Conventions from sim2real there, and fit again."
        )


class Cause(Strict):
    """An entry of a rig's causes.yaml: what it means if a parameter is outside its range."""

    low: str | None = None
    high: str | None = None
    negative: str | None = None  # in place of `low`, below 0
    check: str = "If the rig is as it should be, fit the simulator to it again."
    next: str = "fit"  # a command, without the rig's name
    unit: str = ""  # of a cause that is no parameter


class FindingWriter:
    """Writes the findings about one recording, with the advice in the rig's causes.yaml."""

    def __init__(self, recording: Recording, params_file: Path | None) -> None:
        self._rig = rig = recording.rig
        self._bag = re.sub(r" episode \d+$", "", str(recording.path))
        self._params = ["--params", str(params_file)] if params_file else []
        self._experiment = recording.details("experiment").get("name")
        path = Path(rig.folder) / "causes.yaml"
        content = (read_yaml(path) or {}) if path.is_file() else {}
        if not isinstance(content, dict):
            raise UserError(f"{path} must have an entry for each cause, by its name")
        self._causes = {n: validated(Cause, e, f"{path}: {n}") for n, e in content.items()}

    def quantity(self, name: str, *values: float) -> str:
        """One value or a range, with its unit."""
        entry = self._rig.reference.parameters.get(name) or self._cause(name)
        numbers = " to ".join(dict.fromkeys(f"{float(f'{v:.3g}') + 0:g}" for v in values))
        return numbers if entry.unit in UNITLESS else f"{numbers} {entry.unit}"

    def statement(self, name: str, value: float, is_low: bool) -> str:
        cause = self._cause(name)
        own = (cause.negative if value < 0 else None) or cause.low if is_low else cause.high
        return own or f"{name} is {'lower' if is_low else 'higher'} than the params allow."

    def finding(self, causes: Sequence[str], statement: str, evidence: str) -> Finding:
        """If several causes fit, the suggested experiment is one that can tell them apart."""
        entries = [self._cause(name) for name in causes]
        first = entries[0].next
        steps = [each.next for each in entries if each.next not in (first, "fit")] + [first]
        step = next((each for each in steps if each != f"measure {self._experiment}"), "fit")
        advice = " ".join(dict.fromkeys(each.check for each in entries))
        return self.with_step(step, causes[0], statement, evidence, advice, causes[1:])

    def experiment_for(self, name: str) -> str | None:
        """The experiment that measures a parameter, if the rig's causes name one."""
        word, _, experiment = self._cause(name).next.partition(" ")
        return experiment if word == "measure" else None

    def unexplained(self, statement: str, evidence: str, advice: str) -> Finding:
        is_new = self._experiment != "wiring"
        step = "doctor armed:=true" if self._rig.feature(RealFeature) and is_new else "fit"
        return self.with_step(step, UNEXPLAINED, statement, evidence, advice)

    def with_step(
        self,
        step: str,
        cause: str,
        statement: str,
        evidence: str,
        advice: str,
        rivals: Sequence[str] = (),
    ) -> Finding:
        experiment = step.split()[1] if step.startswith("measure ") else None
        return Finding(cause, statement, evidence, advice, self.command(step), experiment, rivals)

    def command(self, step: str) -> str:
        """A step such as `measure turn`, as it would be typed."""
        word, *more = step.split() or ["fit"]
        if word == "fit":
            more += [self._bag, *self._params, "--out", _unused("refitted", ".yaml")]
        elif word == "train":
            more += [*self._params, "--out", _unused("retrained")]
        elif word == "measure":
            more += [*(f"params:={path}" for path in self._params[1:]), "--out", _unused(*more[:1])]
        return shlex.join(["sim2real", word, self._rig.address or self._rig.name, *more])

    def _cause(self, name: str) -> Cause:
        return self._causes.get(name, Cause())


def _unused(stem: str = "bag", suffix: str = "") -> str:
    """A name for a command's output, as no command overwrites one."""
    names = (f"{stem}{number if number > 1 else ''}{suffix}" for number in count(1))
    return next(name for name in names if not Path(name).exists())
