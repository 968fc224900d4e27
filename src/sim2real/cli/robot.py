"""new and export."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from warnings import catch_warnings

import typer

from sim2real.cli import common
from sim2real.cli.common import Output, command, progress
from sim2real.core.errors import Notice, UserError, notify
from sim2real.core.outputs import reserve
from sim2real.core.sheets import Sheet
from sim2real.rig.registry import find_rig

if TYPE_CHECKING:
    from sim2real.robots.jointed.joints import Joint
    from sim2real.scaffold.legged import NewLeggedRig
    from sim2real.scaffold.wheeled import NewWheeledRig


class DriveChoice(StrEnum):
    position = "position"
    velocity = "velocity"
    torque = "torque"


class KindChoice(StrEnum):
    differential = "differential"
    skid = "skid"
    ackermann = "ackermann"


class BusChoice(StrEnum):
    feetech = "feetech"
    dynamixel = "dynamixel"


@command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The rig's folder, to be made")],
    model: Annotated[Path | None, typer.Option(help="The robot's MJCF or URDF")] = None,
    kind: Annotated[
        KindChoice | None, typer.Option(help="Of a wheeled robot; a model file shows it")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="What you know of a wheeled robot, in SI: mass, wheelbase, track, wheel_radius",
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(help="A ready task. The default is joints, or velocity if it moves about"),
    ] = None,
    bus: Annotated[
        BusChoice | None, typer.Option(help="Drive its servos straight from their USB adapter")
    ] = None,
    drive: Annotated[
        DriveChoice | None,
        typer.Option(help="For joints with no actuator, or with several; default: position"),
    ] = None,
    passive: Annotated[
        list[str] | None, typer.Option(metavar="JOINT", help="A joint that has no motor")
    ] = None,
    rate: Annotated[
        float | None,
        common.number("The control rate, in Hz; default: 50, or 25 on wheels", 5, 1000),
    ] = None,
) -> Output:
    """Make a rig from your robot's model or kind: its simulator, first guesses and a task."""
    from sim2real.scaffold.arm import MEANINGS
    from sim2real.scaffold.legged import NewLeggedRig
    from sim2real.scaffold.new import make_rig
    from sim2real.scaffold.wheeled import NewWheeledRig, given_values, make_wheeled_rig

    known = given_values(given or ())
    if kind and not model:
        if drive or passive or bus:
            raise UserError("--bus, --drive and --passive are for the joints of a --model")
        return _wheeled_output(folder, make_wheeled_rig(folder, kind.value, known, rate, task), [])
    if not model:
        raise UserError(
            "give either --model FILE, or for a wheeled robot --kind differential, skid or "
            "ackermann with --set NAME=VALUE"
        )
    with catch_warnings(record=True) as notices:
        made = make_rig(
            folder,
            model,
            drive.value if drive else None,
            passive or (),
            rate,
            task,
            bus and bus.value,
            kind.value if kind else None,
            known,
        )
    noticed = [str(each.message) for each in notices if each.category is Notice]
    if isinstance(made, NewWheeledRig):
        return _wheeled_output(folder, made, noticed)
    if isinstance(made, NewLeggedRig):
        return _legged_output(folder, made, noticed)
    warnings = [f"{name} drives no single joint, so it is left at 0" for name in made.unused]
    if made.unfinished:
        warnings.append(
            f"this is not a jointed robot on a fixed base: {made.unfinished}. You must write its "
            f"task (rewards, failures, reset), its other sensors and, for `fit`, `pose_from`. "
            f"{folder / 'rig.py'} marks the places"
        )
    warnings += noticed
    notify(*warnings)
    rows = [
        [
            joint.name,
            (joint.drive or _why_passive(joint)) + (" (added)" if joint.name in made.added else ""),
            joint.command_unit if joint.actuator else None,
            joint.range,
        ]
        for joint in made.joints
    ]
    result = {
        "rig": made.name,
        "folder": str(folder),
        "joints": {joint.name: joint.drive for joint in made.joints},
        "finished": not made.unfinished,
        "guesses": made.guesses,
        "warnings": warnings,
    }
    sheet = Sheet(f"The joints of {made.name}", ["joint", "drive", "command", "range"], rows)
    after = "" if made.unfinished else f" Next: sim2real fit {folder.resolve()} LOG… --out fit.yaml"
    if bus:
        after = f" Next, plug the robot in: sim2real setup {folder.resolve()} --out mine"
    guessed = [f"  {name} = {value!r}: {MEANINGS[name]}" for name, value in made.guesses.items()]
    heading = [f"Guessed for the task, to be checked in {folder / 'rig.py'}:"] * bool(guessed)
    return Output(result, [sheet, *heading, *guessed, f"Wrote {folder}.{after}"])


def _wheeled_output(folder: Path, made: "NewWheeledRig", warnings: list[str]) -> Output:
    from sim2real.robots.wheeled.guesses import SIZES

    sources = {name: entry.get("source", "guessed") for name, entry in made.entries.items()}
    guessed = [name for name in SIZES if sources[name] == "guessed"]
    rows = [
        [name, entry["value"], entry["unit"], sources[name]]
        for name, entry in made.entries.items()
        if name in SIZES or sources[name] != "guessed"
    ]
    result = {
        "rig": made.name,
        "folder": str(folder),
        "kind": made.kind,
        "values": {name: value for name, value, *_ in rows},
        "guessed": guessed,
        "finished": True,
        "parts": dict(made.parts),
        "warnings": warnings,
    }
    notify(*warnings)
    parts = [
        f"{what.capitalize()}: {', '.join(names)}" for what, names in made.parts.items() if names
    ]
    sheet = Sheet(f"{made.name} ({made.kind})", ["parameter", "value", "unit", "source"], rows)
    rest = f"{folder / 'params.yaml'} has first guesses for its motors, tyres and sensors."
    after = f"Next: sim2real fit {folder.resolve()} LOG… --out fit.yaml"
    return Output(result, [*parts, sheet, f"Wrote {folder}. {rest} {after}"])


def _legged_output(folder: Path, made: "NewLeggedRig", warnings: list[str]) -> Output:
    robot, guesses = made.robot, made.guesses
    sides = {leg.foot: "left" if leg.side > 0 else "right" for leg in robot.legs}
    kinds = [("wheel" if leg.wheel else "sole" if leg.is_flat else "point") for leg in robot.legs]
    legs = [
        [leg.foot, kind, sides[leg.foot], round(leg.place[0], 3)]
        for leg, kind in zip(robot.legs, kinds, strict=True)
    ]
    feet = {joint: leg.foot for leg in robot.legs for joint in (*leg.joints, leg.wheel)}
    stance = dict(zip(robot.driven, robot.stance.tolist(), strict=True))
    twins = {name: f"{'−' * (sign < 0)}{twin}" for name, (twin, sign) in robot.twins.items()}
    joints = [
        [j.name, j.drive or _why_passive(j), feet.get(j), stance.get(j), twins.get(j.name)]
        for j in robot.joints
    ]
    result = {
        "rig": made.name,
        "folder": str(folder),
        "joints": {joint.name: joint.drive for joint in robot.joints},
        "finished": True,
        "guesses": guesses,
        "sides": sides,
        "twins": robot.twins,
        "warnings": warnings,
    }
    notify(*warnings)
    return Output(
        result,
        [
            Sheet(f"The legs of {made.name}", ["foot", "kind", "side", "ahead (m)"], legs),
            Sheet("Its joints", ["joint", "drive", "leg", "stance", "mirror image"], joints),
            f"The base is {robot.base}, and its {guesses['forward']} axis points ahead. The robot "
            f"weighs {robot.mass:.3g} kg, and its hips stand {robot.leg_length:.2f} m high.",
            f"The stance is {made.stance_source}. Check these guesses in {folder / 'rig.py'}.",
            f"Wrote {folder}. Next: sim2real fit {folder.resolve()} LOG… --out fit.yaml",
        ],
    )


def _why_passive(joint: "Joint") -> str:
    if joint.leader:
        return f"follows {joint.leader}"
    return "in a closed loop" if joint.in_loop else "passive"


@command()
def export(
    rig_name: common.RigName,
    out: Annotated[Path, typer.Option(help="An MJCF file, or with --policy a .py file")],
    policy: Annotated[
        str | None, typer.Option(help="Export this policy, and not the model: a file, or `shipped`")
    ] = None,
    params: common.ParamsFile = None,
    overrides: common.Overrides = None,
    course: Annotated[str | None, typer.Option(help="With --policy, the course to follow")] = None,
    force: common.Force = False,
) -> Output:
    """Write the fitted model as plain MJCF, or a policy as a Python file that needs only numpy."""
    if policy:
        from sim2real.workflow.controlling import export_controller

        made = export_controller(
            rig_name,
            policy,
            out=out,
            params=params,
            overrides=overrides,
            course=course,
            force=force,
        )
        summary = {name: value for name, value in vars(made).items() if name != "source"}
        usage = (
            f"Call its Controller's `step` {made.rate:g} times a second, as its first lines show."
        )
        return Output({"out": str(out), **summary}, [f"Wrote {out}. {usage}"])
    if course:
        raise UserError("--course goes with --policy")
    if out.suffix == ".py":
        raise UserError(f"to write a controller as {out}, add --policy FILE or --policy shipped")

    from sim2real.robots.jointed.export import export_model

    reserve(out, force=force)
    rig = find_rig(rig_name)
    with progress("exporting") as update:
        plain = export_model(rig, rig.params(params, overrides or []), out, update, force)
    notes = []
    if plain.left_out:
        notes.append(
            f"Plain MJCF cannot hold {', '.join(plain.left_out)}. The nearest plain model was "
            f"fitted: on random moves it is {plain.cost:.2g} (RMS, in rad or m) from the whole "
            f"one, where just leaving them out would be {plain.cost_unfitted:.2g}."
        )
    result = {"out": str(out), "left_out": plain.left_out, "cost": plain.cost}
    return Output(result, [*notes, f"Wrote {out}"])
