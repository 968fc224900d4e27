"""Options, progress and output that the commands share."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

import typer

from sim2real.cli.overview import COMMANDS, PURPOSE, example_of
from sim2real.core.errors import Notice
from sim2real.core.outputs import one_command
from sim2real.core.sheets import Sheet, json_text, shown
from sim2real.rig.registry import rig_names
from sim2real.ui.console import WIDE, messages, plain_console, print_parts
from sim2real.ui.console import progress as progress

if TYPE_CHECKING:
    from sim2real.workflow.result import Result

app = typer.Typer(
    context_settings={"help_option_names": ["--help", "-h"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
results = plain_console(width=None if sys.stdout.isatty() else WIDE)
INTERRUPTED = 130  # the exit status after Ctrl-C

RigName = Annotated[
    str, typer.Argument(metavar="RIG", help=f"{', '.join(rig_names())}, or a rig's folder")
]
RigFolder = Annotated[
    str | None,
    typer.Option("--rig", metavar="FOLDER", help="The rig's folder, if it is not installed"),
]
LaunchArguments = Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...")]
ParamsFile = Annotated[
    Path | None, typer.Option("--params", help="A params file; default: the rig's own")
]
Course = Annotated[str | None, typer.Option("--course", "--task", help="A name or a file")]
Variant = Annotated[str | None, typer.Option(help="Which board it is; see docs/firmware.md")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", help="Override a parameter or setting: NAME=VALUE or NAME=LOW:HIGH"),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object")]
Force = Annotated[bool, typer.Option("--force", help="Replace output files that exist")]
NoRos = Annotated[bool, typer.Option("--no-ros", help="Run in one process, without ROS")]
ReportFile = Annotated[Path | None, typer.Option("--report", help="An HTML page to write")]


class Output(NamedTuple):
    """What a command returns."""

    content: Mapping[str, Any]  # printed with --json
    parts: Sequence[Sheet | str] = ()  # printed without it; by default, `content` as lines
    status: int = 0

    @classmethod
    def of(cls, result: "Result", *more: str, status: int = 0) -> "Output":
        return cls(result.as_json(), [*result.summary(), *more], status)

    def show(self, as_json: bool = False) -> None:
        if as_json:
            print(json_text(self.content))
        else:
            print_parts(results, self.parts or lines(self.content))


def lines(content: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {shown(value)}" for key, value in content.items()]


def command(name: str = "", **groups: Callable[..., object]) -> Callable[..., Any]:
    """Makes a function a command, which takes `--json` and prints the `Output` that it returns.

    Args:
        name: By default, the function's.
        groups: For a parameter that stands for several flags, the function that takes those.
    """

    def add(function: Callable[..., Output]) -> None:
        flags = {key: signature(make).parameters for key, make in groups.items()}

        @wraps(function)
        def run(as_json: bool, **given: Any) -> Output:
            for key, make in groups.items():
                given[key] = make(**{flag: given.pop(flag) for flag in flags[key]})
            (output := function(**given)).show(as_json)
            return output

        own = [p for p in signature(function).parameters.values() if p.name not in groups]
        own += [each for group in flags.values() for each in group.values()]
        own.append(Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=Json))
        by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in own]
        vars(run)["__signature__"] = Signature(by_keyword)  # which is what typer reads
        word = name or function.__name__
        app.command(word, epilog=f"\b\nExample:\n  {example_of(word)}")(run)  # \b: do not wrap

    return add


def number(help: str, least: float, most: float | None = None) -> Any:
    """A flag that takes a finite number. NaN would pass any `min` and `max`."""

    def finite(value: float | None) -> float | None:
        if value is not None and not math.isfinite(value):
            raise typer.BadParameter(f"{value} is not a finite number")
        return value

    return typer.Option(min=least, max=most, callback=finite, help=help)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("sim2real"))
        raise typer.Exit


@app.callback(help=PURPOSE, result_callback=lambda output, **_: sys.exit(output.status))
def _root(_: Annotated[bool, typer.Option("--version", callback=_print_version)] = False) -> None:
    """Takes the options that come before a command."""


def register(word: str) -> None:
    """Import the command `word`. If it is unknown, import all, so that one can be suggested."""
    if word != "--version":
        for listing in [COMMANDS[word]] if word in COMMANDS else COMMANDS.values():
            import_module(f"{__package__}.{listing.module}")


def call(words: list[str]) -> Mapping[str, Any]:
    """Run a command from within another. It prints as usual, and this returns its `--json`."""
    register(name := words[0])
    chosen = vars(typer.main.get_command(app))["commands"][name]
    with one_command(), chosen.make_context(f"sim2real {name}", words[1:]) as context:
        if (output := chosen.invoke(context)).status == INTERRUPTED:
            raise KeyboardInterrupt
    return output.content


def fail(message: str) -> NoReturn:
    messages.print(f"error: {message}")
    sys.exit(1)


@contextmanager
def printing_notices() -> Iterator[None]:
    """Print each `Notice` once, as a plain warning. Libraries' warnings keep Python's form."""
    said: set[str] = set()
    show_usually = warnings.showwarning

    def show_warning(message: Warning | str, *origin: Any, **more: Any) -> None:
        if not isinstance(message, Notice):
            show_usually(message, *origin, **more)
        elif (text := str(message)) not in said:
            said.add(text)
            messages.print(f"warning: {text}", style="yellow")

    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = show_warning
        yield
