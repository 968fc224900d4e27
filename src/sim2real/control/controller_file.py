"""Loads and calls a user's Python file that has a `Controller` class."""

import inspect
import runpy
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.core.signals import Sample, Signals, gather
from sim2real.rig.specs.robot import RobotSpec

T = TypeVar("T")
SAVED_SETTINGS = "SIM2REAL_SETTINGS"  # where an exported controller keeps its policy's
TIMEOUT = 5.0  # s for one call. A real rig's motors are stopped long before.
LOADING_TIMEOUT = 120.0  # s, as the file may import large libraries


class ControllerFile:
    """A file's `Controller` class, with a new instance for each world and each run."""

    def __init__(self, path: Path, rig: RobotSpec, params: Params) -> None:
        self._path, self._rig, self._calls = path, rig, 0
        if not path.is_file():
            raise UserError(f"{path}: no such file")
        # Appended, so that its neighbours can be imported but hide none of our libraries.
        sys.path.append(str(path.absolute().parent))
        names = self._run_watched(lambda: runpy.run_path(str(path)), LOADING_TIMEOUT)
        kind = names.get("Controller")
        if not isinstance(kind, type) or not callable(getattr(kind, "act", None)):
            raise UserError(f"{path} needs a class Controller with a method act(self, readings)")
        self.settings = rig.settings(params, names.get(SAVED_SETTINGS))
        offered = {"params": params, "rate": self.settings.rate}
        wanted = offered.keys() & inspect.signature(kind).parameters.keys()
        self._new_instance = lambda: kind(**{name: offered[name] for name in wanted})
        self.reset()

    def reset(self) -> None:
        self._instances = [self._run_watched(self._new_instance, LOADING_TIMEOUT)]

    def commands(self, readings: Signals) -> Signals:
        """What each world's instance asks for."""
        rows = zip(*(values.tolist() for values in readings.values()), strict=True)

        def ask_each() -> list[Any]:
            answers = []
            for world, row in enumerate(rows):
                if world == len(self._instances):
                    self._instances.append(self._new_instance())
                answers.append(self._instances[world].act(dict(zip(readings, row, strict=True))))
                self._calls += 1
            return answers

        return gather([self._checked(answer) for answer in self._run_watched(ask_each, TIMEOUT)])

    def _checked(self, answer: Any) -> Sample:
        commands = self._rig.commands
        needed = [name for name, command in commands.items() if command.default is None]
        wrong = f"{self._path}: act must return a dict with {', '.join(needed)}"
        if not isinstance(answer, Mapping):
            raise UserError(f"{wrong}, not {answer!r}")
        if fault := unknown_name(answer, commands, "command"):
            raise UserError(f"{self._path}: act returned an {fault}")
        if missing := [name for name in needed if name not in answer]:
            raise UserError(f"{wrong}; {missing[0]!r} is missing")
        asked = self._rig.with_defaults(answer)
        for name, value in asked.items():
            if not (isinstance(value, Real) and abs(value) <= sys.float_info.max):
                raise UserError(f"{wrong}; {name!r} is {value!r}, which is not a finite number")
        return {name: float(value) for name, value in asked.items()}

    def _run_watched(self, work: Callable[[], T], timeout: float) -> T:
        """Run the user's code on a thread of its own, so that a hang can be seen and shown."""
        results: list[T] = []
        failures: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(work())
            except BaseException as failure:  # `exit()` too
                failures.append(failure)

        worker, calls = threading.Thread(target=attempt, daemon=True), None
        with redirect_stdout(sys.stderr):  # standard output may be for JSON
            worker.start()
            while worker.is_alive() and calls != self._calls:
                calls = self._calls
                worker.join(timeout)
        if failures:
            where = self._own_lines(traceback.extract_tb(failures[0].__traceback__))
            what = "".join(traceback.format_exception_only(failures[0])).rstrip()
            raise UserError(f"{self._path} failed:\n{where}{what}")
        if not results:
            stack = traceback.extract_stack(sys._current_frames().get(worker.ident or 0))
            raise UserError(
                f"{self._path} hangs: it gave no answer in {timeout:g} s, and was at\n"
                + self._own_lines(stack).rstrip()
            )
        return results[0]

    def _own_lines(self, stack: traceback.StackSummary) -> str:
        files = [frame.filename for frame in stack]
        first = files.index(str(self._path)) if str(self._path) in files else len(files)
        return "".join(traceback.format_list(stack[first:]))
