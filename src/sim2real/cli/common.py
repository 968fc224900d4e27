"""Options, progress and output that the commands share."""

import math
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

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
_last_shown: dict[str, Any] = {}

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
PolicyChoice = Annotated[
    str | None,
    typer.Option(
        "--policy", help="A policy file, a controller's .py file or a name; default: shipped"
    ),
]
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


def finite(value: float | None) -> float | None:
    """An option's callback that refuses NaN, which passes any `min` and `max`."""
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number")
    return value


def _print_version(asked: bool) -> None:
    if asked:
        print(version("sim2real"))
        raise typer.Exit


@app.callback(help=PURPOSE)
def _root(_: Annotated[bool, typer.Option("--version", callback=_print_version)] = False) -> None:
    """Takes the options that come before a command."""


def register(word: str) -> None:
    """Import the command `word`. If it is unknown, import all, so that one can be suggested."""
    if word == "--version":
        return
    for listing in [COMMANDS[word]] if word in COMMANDS else COMMANDS.values():
        import_module(f"{__package__}.{listing.module}")
    for command in app.registered_commands:
        if (name := command.name or getattr(command.callback, "__name__", "")) in COMMANDS:
            command.epilog = f"\b\nExample:\n  {example_of(name)}"  # \b: do not wrap these lines


def call(words: list[str]) -> Mapping[str, Any]:
    """Run a command from within another. It prints as usual, and this returns its `--json`."""
    register(words[0])
    _last_shown.clear()
    with one_command():
        if app(words, prog_name="sim2real", standalone_mode=False) == INTERRUPTED:
            raise KeyboardInterrupt
    return dict(_last_shown)


def fail(message: str) -> NoReturn:
    messages.print(f"error: {message}")
    sys.exit(1)


def warn(texts: list[str]) -> None:
    for text in texts:
        messages.print(f"warning: {text}", style="yellow")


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
            warn([text])

    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = show_warning
        yield


def lines(result: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {shown(value)}" for key, value in result.items()]


def show(result: Mapping[str, Any], as_json: bool, *parts: Sheet | str) -> None:
    """Print `result` as JSON, or else print `parts`, which default to `result` as lines."""
    _last_shown.clear()
    _last_shown.update(result)
    if as_json:
        print(json_text(result))
    else:
        print_parts(results, parts or lines(result))


def show_result(result: "Result", as_json: bool, *more: str) -> None:
    """Print what one of the workflow's functions returned, and then `more` lines."""
    show(result.as_json(), as_json, *result.summary(), *more)
