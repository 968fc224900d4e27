"""import and adopt: the commands that take in other programs' files."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command
from sim2real.core.errors import UserError, notify
from sim2real.core.outputs import reserve
from sim2real.data.logs.options import LogOptions
from sim2real.rig.registry import find_rig


def log_flags(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=HEADING", help="Which column holds NAME: a heading, a number or none"
        ),
    ] = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=UNIT", help="A column's unit, such as time=ms, arm=rev/1600 or '*=deg'"
        ),
    ] = None,
    zero: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=ZERO", help="Where an angle is 0: upright, hanging or a reading"
        ),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook")] = None,
    part: Annotated[
        int | None, typer.Option(min=1, help="Which run to read, if the clock restarts")
    ] = None,
    rate: Annotated[
        float | None, common.number("Rows a second, if there is no time column", 1e-3, 1e6)
    ] = None,
    topic: Annotated[list[str] | None, typer.Option(help="Read only these topics of a bag")] = None,
    joints: Annotated[
        str | None,
        typer.Option(metavar="A,B,…", help="The joints' order, if the log does not name them"),
    ] = None,
    episode: Annotated[
        list[int] | None, typer.Option(min=0, help="Read only these episodes of a LeRobot dataset")
    ] = None,
    motors: Annotated[
        str | None, typer.Option(help="LeRobot's scale: degrees, range or radians")
    ] = None,
    max_relative_target: Annotated[
        float | None, common.number("LeRobot's setting, if it was recorded with one", 0)
    ] = None,
) -> LogOptions:
    return LogOptions(
        column=_pairs("--column", "HEADING", column),
        unit=_pairs("--unit", "UNIT", unit),
        zero=_pairs("--zero", "ZERO", zero),
        sheet=sheet,
        part=part,
        rate=rate,
        topic=topic or (),
        joints=[name.strip() for name in joints.split(",")] if joints else (),
        episode=episode or (),
        motors=motors,
        max_relative_target=max_relative_target,
        tell=common.messages.print,
    )


def _pairs(option: str, value: str, words: list[str] | None) -> dict[str, str]:
    if malformed := [each for each in words or [] if not each.partition("=")[2]]:
        raise UserError(f"{option} needs NAME={value}, not {malformed[0]!r}")
    return dict(each.split("=", 1) for each in words or [])


@command("import", log_options=log_flags)
def import_log(
    rig_name: common.RigName,
    file: Annotated[
        Path, typer.Argument(help="Text, a workbook, npz, mat, Parquet, a bag or a LeRobot dataset")
    ],
    out: Annotated[Path, typer.Option(help="The bag to write")],
    log_options: LogOptions,
) -> Output:
    """Turn another program's log into a bag, and say how each column was understood."""
    from sim2real.data.logs import importing

    reserve(out)
    imported = importing.import_log(find_rig(rig_name), file, out, log_options)
    first, clocks = imported.logs[0], [log.columns["time"] for log in imported.logs]
    notify(*imported.warnings)
    totals = {
        "runs": len(clocks),
        "rows": sum(map(len, clocks)),
        "seconds": float(sum(seconds[-1] for seconds in clocks)),
        "messages": imported.messages,
        "bag": str(out),
    }
    account = {
        "notes": first.table.notes,
        "columns": {name: asdict(taken) for name, taken in first.taken.items()},
        "absent": first.absent,
        "unused": first.unused,
        "warnings": imported.warnings,
    }
    return Output({**totals, **account}, [*first.account(), *common.lines(totals)])


@command()
def adopt(
    rig_name: common.RigName,
    network: Annotated[Path, typer.Argument(metavar="ONNX", help="The network")],
    out: Annotated[Path, typer.Option(help="The policy file to write")],
    rate: Annotated[float, typer.Option(help="The network's control rate, in Hz")],
    frames: Annotated[int, typer.Option(help="How many readings one observation stacks")],
    mode: Annotated[
        str | None, typer.Option(help="The pendulum's action: accel, velocity or position")
    ] = None,
    smoothing: Annotated[int | None, typer.Option(help="How many actions are averaged")] = None,
    force: common.Force = False,
) -> Output:
    """Wrap a network that was trained elsewhere as a policy file."""
    from sim2real.control import adoption

    reserve(out, force=force)
    given = {"rate": rate, "frames": frames, "mode": mode, "smoothing": smoothing}
    settings = {name: value for name, value in given.items() if value is not None}
    adoption.adopt(find_rig(rig_name), network, settings, out)
    return Output({"policy": str(out)})
