"""sweep and bench."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages, progress
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.figures import picture
from sim2real.core.files import claimed, is_unused, write_atomically
from sim2real.core.interrupts import catching_interrupts
from sim2real.core.sheets import Sheet, json_text, shown
from sim2real.rig.registry import find_rig


@command()
def sweep(
    config: Annotated[str, typer.Argument(help="A YAML file, or a shipped experiment's name")],
    out: Annotated[Path, typer.Option(help="A new folder, or an unfinished sweep's")],
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster; default: this machine")
    ] = None,
    overrides: common.Overrides = None,
    rig_folder: common.RigFolder = None,
) -> Output:
    """Train and score a grid of settings and seeds, and rank them."""
    from sim2real.learn.sweeps.plan import plan_sweep
    from sim2real.learn.sweeps.ranking import rank
    from sim2real.learn.sweeps.running import run_sweep

    jobs = plan_sweep(config, overrides or [], find_rig(rig_folder) if rig_folder else None)
    if not is_unused(out) and not (out / "sweep.json").exists():
        raise UserError(f"{out} already exists, and is not a sweep's folder")
    with claimed(out):
        variants = {job.key: job.variant for job in jobs}
        write_atomically(out / "sweep.json", json_text(variants, indent=1))
        with catching_interrupts() as interrupted, progress("sweeping", len(jobs)) as update:
            ran = run_sweep(jobs, out, address, update, interrupted)
            if interrupted():
                messages.print("interrupted; run the same command to continue")
                raise typer.Exit(130)
        ranking, sheets, figure = rank(jobs, out)
        write_atomically(out / "ranking.png", picture([figure]))
        write_atomically(out / "ranking.json", json_text(ranking, indent=1))
    return Output({"ranking": ranking, "ran": ran}, [*sheets, f"The plot is {out / 'ranking.png'}"])


@command()
def bench(
    parts: Annotated[list[str] | None, typer.Argument(help="Default: all the quick ones")] = None,
    rig_name: Annotated[str, typer.Option("--rig", help="A name or a folder")] = "car",
    against: Annotated[
        Path | None, typer.Option(help="Another checkout of sim2real, to time the same commands in")
    ] = None,
) -> Output:
    """Measure the speed of these parts.

    Quick: training, lstm, simulator, physics, inference, graph, runner, guard and tracker.
    Whole commands, which take minutes: run, busy and eval.
    """
    from sim2real.benchmarks.commands import COMMANDS
    from sim2real.benchmarks.parts import parts_for

    rig = find_rig(rig_name)
    quick = parts_for(rig)
    valid, parts = quick | COMMANDS, parts or list(quick)
    if fault := unknown_name(parts, valid, "benchmark"):
        raise UserError(fault)
    if against and not COMMANDS.keys() >= set(parts):
        raise UserError(f"--against goes only with {', '.join(COMMANDS)}")
    results, sheets = dict[str, object](), []
    for name in parts:
        messages.print(f"timing {name}")
        rows = COMMANDS[name](rig, against) if name in COMMANDS else [quick[name](rig)]
        results[name] = rows if name in COMMANDS else rows[0]
        messages.print(shown(results[name]))
        cells = [list(row.values()) for row in rows]
        sheets.append(Sheet(f"{name}: {valid[name].__doc__}", list(rows[0]), cells))
    return Output(results, sheets)
