"""tune and track: the commands that only the car has."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, progress
from sim2real.core.errors import UserError, notify
from sim2real.core.files import staged
from sim2real.core.outputs import reserve

if TYPE_CHECKING:
    from sim2real import Array, Recording, Rig, Signals
    from sim2real.rigs.car.tracking.following import Track

Car = Annotated[str, typer.Argument(metavar="RIG", help="car")]


def steady_motion(
    rig_name: str, pwm: tuple[float, float], params: Path | None, overrides: list[str]
) -> dict[str, float]:
    """For `predict --pwm`."""
    from sim2real.rigs.car.sim import physics

    car = _car(rig_name, "predict --pwm")
    return physics.predict(car, car.params(params, overrides), pwm)


@command()
def tune(
    rig_name: Car,
    out: Annotated[Path, typer.Option(help="The params file to write, with the new gains")],
    params: common.ParamsFile = None,
    seed: common.Seed = 0,
    force: common.Force = False,
) -> Output:
    """Tune the gains of the car's PD baseline in the simulator."""
    from sim2real.rigs.car.control import baseline

    reserve(out, force=force)
    car = _car(rig_name, "tune")
    loaded = car.params(params)
    with progress("tuning") as update:
        gains = baseline.tune(car, loaded, seed, update)
    loaded.model_copy(update={"baseline": gains}).save(out)
    return Output(gains)


@command()
def track(
    video: Annotated[Path, typer.Argument(help="A clip of the car, filmed from above")],
    out: Annotated[Path, typer.Option(help="The CSV file to write")],
    bag: Annotated[Path | None, typer.Option(help="The bag of the run that was filmed")] = None,
    out_bag: Annotated[
        Path | None, typer.Option(help="A copy of --bag with the track; default: beside the CSV")
    ] = None,
    front: Annotated[
        str | None, typer.Option(help="Where the car faces at first: up, down, left or right")
    ] = None,
    car_length: Annotated[float | None, typer.Option(help="In metres, to set the scale")] = None,
    tape_width: Annotated[float | None, typer.Option(help="In metres, to set the scale")] = None,
    point: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="X Y", help="Where the car is: percent from the left and the top"),
    ] = None,
    at: Annotated[float, typer.Option(help="The time of --point, in seconds")] = 0.0,
    overlay: Annotated[
        Path | None, typer.Option(help="An .mp4 to write, with the track drawn on it")
    ] = None,
    force: common.Force = False,
) -> Output:
    """Measure the car's offset and heading from a clip filmed from above."""
    from sim2real import find_rig, read_recording
    from sim2real.rigs.car.identify.weave import find_weave
    from sim2real.rigs.car.tracking.following import SIDE, ClipOptions, count_blanks, follow
    from sim2real.rigs.car.tracking.overlay import overlaid
    from sim2real.ui.clips import check_suffix, read_frames, write_frames

    hints = ClipOptions(car_length, tape_width, point, at)
    out_bag = (out_bag or out.with_name(f"{out.stem}_bag")) if bag else None
    reserve(out, overlay, force=force)
    reserve(out_bag)
    if overlay:
        check_suffix(overlay)
    recording = read_recording(bag, find_rig("car")) if bag else None

    with progress("tracking") as update:
        found = follow(video, read_frames(video, SIDE), front, update, hints)
        _write_table(out, {"time": found.seconds, **found.signals})
        if overlay:
            write_frames(overlay, overlaid(read_frames(video, SIDE), found))
    weave = find_weave(found.seconds, found.offset)
    result: dict[str, Any] = {
        "frames": len(found.seconds),
        "blank_frames": sum(map(math.isnan, found.offset)),
        "weave_period": weave and weave["period"],
        "car_length": found.scale.car_length,
        "tape_width": found.scale.tape_width,
        "slant": found.slant,
    }
    warnings = [*found.warnings, *(recording.warnings if recording else [])]
    if recording and out_bag:
        result |= _add_to_bag(found, recording, out_bag, warnings)
    notify(*warnings)
    reasons = {"blank_reasons": count_blanks(found.blanks)}  # the warnings say them in words
    return Output({**result, **reasons, "warnings": warnings}, common.lines(result))


def _car(name: str, word: str) -> "Rig":
    from sim2real import find_rig

    if (rig := find_rig(name)).name != "car":
        raise UserError(f"`{word}` is for the car; the {rig.name} has no such command")
    return rig


def _write_table(path: Path, columns: "Signals") -> None:
    with staged(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        print(*columns, sep=",", file=file)
        for row in zip(*columns.values(), strict=True):
            print(*("" if math.isnan(cell) else f"{cell:.5f}" for cell in row), sep=",", file=file)


def _add_to_bag(
    found: "Track", recording: "Recording", path: Path, warnings: list[str]
) -> dict[str, Any]:
    """Line the clip up with its bag, and write a copy of the bag with the clip's ground truth."""
    from sim2real.core.signals import select
    from sim2real.rig.topics import NANOSECONDS
    from sim2real.rigs.car.identify.replay import ir_offset
    from sim2real.rigs.car.topics import IR_TOPIC
    from sim2real.rigs.car.tracking.alignment import align

    ir = recording[IR_TOPIC]
    aligned = align(found.seconds, found.offset, ir.seconds, ir_offset(ir.signals))
    if not aligned.sure:
        warnings.append("the clip may be out of step with the bag; film the whole run")
    stamps = ir.stamps[0] + ((found.seconds - aligned.lag) * NANOSECONDS).round().astype("int64")
    within = (stamps >= ir.stamps[0]) & (stamps <= ir.stamps[-1])
    if left_out := _copy_bag(recording, path, stamps[within], select(found.signals, within)):
        warnings.append(f"{path} lacks {', '.join(sorted(left_out))}, whose types are not standard")
    return {**vars(aligned), "bag": str(path)}


def _copy_bag(recording: "Recording", path: Path, stamps: "Array", tracked: "Signals") -> set[str]:
    """Returns the topics that could not be copied."""
    from sim2real.data.bags.messages import typestore
    from sim2real.data.bags.storage import read_records
    from sim2real.data.bags.writer import BagWriter
    from sim2real.rigs.car.topics import TRACKED

    topics, name, left_out = recording.rig.topics, recording.path.name, set()
    with staged(path) as scratch, BagWriter(scratch, topics, name, stamps[0]) as bag:
        for record in read_records(recording.path, []):
            if record.type not in typestore().types:
                left_out.add(record.topic)
            elif record.topic != TRACKED.name:
                bag.write_bytes(*record)
        bag.write_signals(TRACKED, stamps, tracked)
    return left_out
