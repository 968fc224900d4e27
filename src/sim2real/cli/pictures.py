"""plot, render and watch."""

import os
import re
import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages, progress
from sim2real.cli.importing import log_flags
from sim2real.core.errors import UserError, notify
from sim2real.core.figures import save_figures
from sim2real.core.interrupts import catching_interrupts
from sim2real.core.outputs import reserve
from sim2real.data.bags.origin import own_params
from sim2real.data.bags.recording import read_recording
from sim2real.data.bags.storage import holds_a_bag
from sim2real.data.logs.options import LogOptions
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig, is_rig, rig_names
from sim2real.rig.scenario import Scenario
from sim2real.ui.blender import export
from sim2real.ui.playback import Playback
from sim2real.ui.plots import figures_of
from sim2real.workflow.arguments import chosen_courses, policies_and_params

Seconds = Annotated[float | None, common.number("The longest time to show", 0.1, 3600)]


@command(log_options=log_flags)
def plot(
    bag: Annotated[Path, typer.Argument(help="A recorded run or experiment, or a log")],
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf file")],
    log_options: LogOptions,
    params: Annotated[
        Path | None,
        typer.Option(help="For a wheeled robot's predicted path; default: the bag's, or the rig's"),
    ] = None,
    folder: common.RigFolder = None,
    force: common.Force = False,
) -> Output:
    """Draw a run or an experiment: what the rig did, what it read and what it was sent."""
    from sim2real.data.logs.importing import read_bag_or_log
    from sim2real.identify.fitting import fitting_of

    reserve(out, force=force)
    recording = read_bag_or_log(bag, find_rig(folder) if folder else None, log_options)
    notify(*recording.warnings)
    fitting, overview = fitting_of(recording.rig), []
    if fitting.overview:
        loaded = (None if params else own_params(recording)) or recording.rig.params(params)
        try:
            overview = fitting.overview_of(recording, loaded)
        except UserError as error:
            notify(f"no prediction is drawn: {error}")
    save_figures(out, [*overview, *figures_of(recording)])
    return Output({"picture": str(out)})


@command()
def render(
    source: Annotated[
        str,
        typer.Argument(metavar="BAG|RIG", help="A bag to replay, or a rig to simulate a policy on"),
    ],
    out: Annotated[Path, typer.Option(help="An .mp4 or .gif file; with --blender, a new folder")],
    policy: Annotated[
        str, typer.Option(help="A policy file, a controller's .py file or a name")
    ] = "shipped",
    params: Annotated[
        Path | None,
        typer.Option(help="Default: the bag's, or those that the policy was trained on"),
    ] = None,
    course: common.Course = None,
    seed: common.Seed = 0,
    seconds: Seconds = None,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT", help="In pixels")] = "640x480",
    fps: Annotated[float, common.number("Frames a second", 1, 100)] = 25,
    blender: Annotated[bool, typer.Option("--blender", help="Export for Blender")] = False,
    folder: common.RigFolder = None,
    force: common.Force = False,
) -> Output:
    """Make a video of a bag, or of one randomised episode of a policy."""
    from sim2real.ui.clips import write_frames

    reserve(out, force=force and not blender)
    if not (sides := re.fullmatch(r"([1-9]\d{0,2}[02468])x([1-9]\d{0,2}[02468])", size)):
        raise UserError(f"--size must be two even numbers, as in 640x480, not {size!r}")
    if _names_a_rig(source):
        rig = find_rig(source)
        [chosen], loaded = policies_and_params(rig, [policy], params)
        scenario = Scenario(
            seed, course=_course_for(rig, course) or rig.courses.default, seconds=seconds
        )
        playback = Playback.of_policy(rig, chosen, loaded, scenario)
    else:
        recording = read_recording(Path(source), find_rig(folder) if folder else None)
        notify(*recording.warnings)
        loaded = (None if params else own_params(recording)) or recording.rig.params(params)
        if not params:
            loaded = loaded.fixing(**recording.details("simulating").get("drawn", {}))
        playback = Playback.of_recording(recording, loaded, _course_for(recording.rig, course))
    filming = (int(sides[1]), int(sides[2])), fps, seconds
    with progress("rendering") as update:
        frames = (
            update(remark=f"at {each[0]:.0f} s") or each for each in playback.frames(*filming)
        )
        written = export(playback, out, *filming) if blender else write_frames(out, frames)
    return Output({"frames": written, "out": str(out)})


@command()
def watch(
    run_folder: Annotated[Path, typer.Argument(metavar="DIR", help="A training run's folder")],
    out: Annotated[
        Path | None, typer.Option(help="Keep rewriting this .mp4 or .gif, instead of a window")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Stop after one episode")] = False,
    course: common.Course = None,
    seconds: Seconds = 10,
    folder: common.RigFolder = None,
    force: common.Force = False,
) -> Output:
    """Show the newest checkpoint driving, beside the learning curves, until Ctrl-C."""
    from sim2real.learn.run import load_run
    from sim2real.ui import watching
    from sim2real.ui.clips import write_frames

    reserve(out, force=force)
    run = load_run(run_folder, find_rig(folder) if folder else None)
    rig, params, shown = run.rig, run.params, list[Path]()
    course = _course_for(rig, course) or rig.courses.default
    if sys.platform != "win32":
        os.nice(10)  # training comes first

    def episodes() -> Iterator[Iterator[Any]]:
        for seed in count():
            if interrupted() or (once and shown):
                return
            if not (newest := watching.newest_checkpoint(run_folder)) or (out and newest in shown):
                time.sleep(1)
                continue
            messages.print(f"driving {newest}")
            shown.append(newest)
            yield watching.episode(
                rig, params, newest, Scenario(seed, course=course, seconds=seconds)
            )

    with catching_interrupts() as interrupted:
        if out:
            for frames in episodes():
                write_frames(out, frames)
        else:
            watching.play_in_window((frame for each in episodes() for frame in each), interrupted)
    return Output({"episodes": len(shown)})


def _names_a_rig(source: str) -> bool:
    """A bag stays a bag even with a rig.py in it, so that opening one never runs code."""

    return source in rig_names() or (is_rig(source) and not holds_a_bag(Path(source)))


def _course_for(rig: Rig, course: str | None) -> str | None:

    return next(iter(chosen_courses(rig, course)), None)
