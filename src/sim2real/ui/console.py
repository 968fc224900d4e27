"""Tables, messages and progress bars, for a terminal, a log file or a notebook."""

import html
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from sim2real.core.sheets import Sheet, shown

LOG_PERIOD = 10.0  # s between lines of progress where there is no terminal
NOTEBOOK_PERIOD = 0.25  # s between redraws of a notebook's bar
WIDE = 160  # columns, where there is no terminal to ask
Draw = Callable[[float | None, str], None]  # takes the share done, if it is known, and a remark


def plain_console(**options: object) -> Console:
    """Names from users' files must stay text, so nothing is read as markup."""
    return Console(markup=False, highlight=False, emoji=False, **options)  # type: ignore[arg-type]


messages = plain_console(stderr=True, soft_wrap=True)


def print_parts(console: Console, parts: Iterable[Sheet | str]) -> None:
    for part in parts:
        if isinstance(part, str):
            console.print(part, soft_wrap=True)
            continue
        table = Table(*part.header, title=part.title, title_justify="left", box=box.SIMPLE_HEAD)
        for column in table.columns:
            column.overflow = "fold"
        for row in part.rows:
            table.add_row(*map(shown, row))
        console.print(table)


def as_text(parts: Iterable[Sheet | str]) -> str:
    console = plain_console(width=WIDE, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        print_parts(console, parts)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


@contextmanager
def progress(
    task: str, total: int | None = None, quiet: bool = False
) -> Iterator[Callable[..., None]]:
    """Yields `update(done, remark)`. With no arguments, that only shows that work goes on."""
    if quiet:
        yield lambda done=0, remark="": None
        return
    bar = _in_notebook if messages.is_jupyter else _in_terminal if messages.is_terminal else _in_log
    with bar(task, bool(total)) as draw:

        def update(done: float = 0, remark: str = "") -> None:
            share = done / total if total else None
            draw(share, remark if share is None else f"{share:.0%} {remark}")

        yield update


@contextmanager
def _in_terminal(task: str, has_total: bool) -> Iterator[Draw]:
    columns = (
        TextColumn("{task.description}", markup=False),
        *(BarColumn(), TimeElapsedColumn()),
        TextColumn("{task.fields[remark]}", markup=False),
    )
    with Progress(*columns, console=messages, transient=True) as bar:
        row = bar.add_task(task, total=1 if has_total else None, remark="")
        yield lambda share, remark: bar.update(row, completed=share, remark=remark)


@contextmanager
def _in_log(task: str, has_total: bool) -> Iterator[Draw]:
    yield _every(LOG_PERIOD, lambda _, remark: messages.print(f"{task}: {remark}"))


@contextmanager
def _in_notebook(task: str, has_total: bool) -> Iterator[Draw]:
    """Plain HTML, since rich's own bar needs ipywidgets there."""
    from IPython.display import DisplayHandle

    def markup(share: float | None, remark: str) -> dict[str, str]:
        value = "" if share is None else f' value="{share:.3f}"'
        bar = f"{html.escape(task)} <progress{value}></progress> {html.escape(remark)}"
        return {"text/html": bar, "text/plain": f"{task}: {remark}"}

    output = DisplayHandle()
    output.display(markup(0 if has_total else None, ""), raw=True)
    try:
        yield _every(NOTEBOOK_PERIOD, lambda *state: output.update(markup(*state), raw=True))
    finally:
        output.update({"text/plain": ""}, raw=True)


def _every(period: float, draw: Draw) -> Draw:
    """`draw`, at most once a period, and with the time so far before its remark."""
    began = drawn = time.perf_counter()

    def throttled(share: float | None, remark: str) -> None:
        nonlocal drawn
        if (now := time.perf_counter()) - drawn > period:
            drawn = now
            draw(share, f"{now - began:.0f} s {remark}")

    return throttled
