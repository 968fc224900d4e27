"""plot."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real.cli import common
from sim2real.cli.common import app, show, warn
from sim2real.errors import UserError
from sim2real.files import refuse_existing, write_atomically


@app.command()
def plot(
    bag: Path,
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf file")],
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Draw what the rig really did in a simulated run: for the car, its path over the tape."""
    import numpy as np

    from sim2real.bags.recording import read_recording

    refuse_existing(out, force)
    if out.suffix not in (".png", ".svg", ".pdf"):
        raise UserError(f"{out} must end in .png, .svg or .pdf")
    recording = read_recording(bag)
    warn(recording.warnings)
    truth = recording[recording.rig.topics.truth]
    course = recording.details("simulating").get("course")
    figure = recording.rig.figures([np.column_stack([truth.seconds, truth.rows])], course)[0]
    write_atomically(out, figure.picture(out.suffix[1:]))
    show({"picture": str(out)}, as_json)
