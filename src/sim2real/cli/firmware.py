"""firmware. A student is a small integer network that imitates a policy, to run on the board."""

import hashlib
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from platformdirs import user_cache_path

from sim2real.cli import common
from sim2real.cli.common import Output, command, messages, progress
from sim2real.control.loading import SHIPPED, policy_path
from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.files import staged, write_atomically
from sim2real.core.identity import refusing_other_robots
from sim2real.core.outputs import reserve
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet, shown
from sim2real.deploy.avr import toolchain
from sim2real.deploy.drivers import flashing, ports, saved
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig

if TYPE_CHECKING:
    from sim2real.deploy.students.student import Student

ADVICE = "try a better teacher, another --seed, or longer training: --set steps=N --set minutes=N"


@command()
@refusing_other_robots()  # what it builds is for the real rig
def firmware(
    rig_name: common.RigName,
    variant: common.Variant = None,
    flash: Annotated[str | None, typer.Option(metavar="PORT", help="Flash this board")] = None,
    out: Annotated[Path | None, typer.Option(help="Copy the .hex file here")] = None,
    policy: Annotated[
        str | None, typer.Option(help="Run this on the board: a policy, a student file or shipped")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the on-board policy as C, for any board"),
    ] = None,
    params: Annotated[
        Path | None, typer.Option(help="A params file; default: the policy's own")
    ] = None,
    wiring: Annotated[
        str | None, typer.Option(help="Corrections, or none; default: what doctor saved")
    ] = None,
    course: Annotated[str | None, typer.Option(help="The course that it is to follow")] = None,
    overrides: common.Overrides = None,
    seed: common.Seed = 0,
) -> Output:
    """Build the rig's firmware, and flash it if asked. With --policy, it runs on its own."""
    reserve(out, source)
    rig = find_rig(rig_name)
    if not variant and (variant := ports.load(rig.name).variant):
        messages.print(f"using the variant that was last flashed: --variant {variant}")
    if not policy:
        if source or params or wiring or course or overrides:
            raise UserError("--source, --params, --wiring, --course and --set go with --policy")
        elf = toolchain.build_firmware(rig.name, variant)
        sizes = dict(zip(("flash_bytes", "ram_bytes"), toolchain.sizes_of(elf), strict=True))
        return Output(_copy_and_flash(rig, variant, elf.with_suffix(".hex"), out, flash) | sizes)

    from sim2real.deploy.students import building, c_code
    from sim2real.deploy.students.finding import ready_student
    from sim2real.deploy.students.step import trace_step
    from sim2real.deploy.students.student import SUFFIX, path_beside
    from sim2real.workflow.controlling import following

    on_course = following(rig, course)
    compiles = bool(out or flash or not source)
    if compiles and not toolchain.has_firmware(rig.name):
        raise UserError(
            f"sim2real comes with no firmware for the {rig.name}; "
            "--source FOLDER writes its student as C for your own"
        )
    reserve(out and path_beside(out))
    corrections = _wiring_corrections(rig, wiring)
    student = ready_student(rig, policy)
    if student and overrides:
        raise UserError("--set changes how a student is trained, and this one is already trained")
    if student and not params and policy == SHIPPED:
        params = _saved_params(rig)
    given = rig.params(params) if params else None

    def check(candidate: "Student") -> None:
        step = trace_step(candidate)
        if compiles:
            building.build(step, variant, corrections)

    if student and given:
        messages.print(
            "the scores below are for the params it was trained on; `eval` can use yours"
        )
        student = student.for_params(given)
    student = student or _train_student(rig, policy, given, overrides or [], seed, check)
    step, result = trace_step(student.for_rig(on_course)), {}
    if compiles:
        with progress("compiling, and timing it in the emulator"):
            result = asdict(building.build(step, variant, corrections))
    if source:
        with staged(source) as folder:
            folder.mkdir()
            for name, text in c_code.portable_files(step).items():
                (folder / name).write_text(text, "utf-8")
            student.save(folder / f"policy{SUFFIX}")
        result["source"] = str(source)
    if out:
        student.save(path_beside(out))
    warnings = _warnings_about(student)
    notify(*warnings)
    if compiles:
        result |= _copy_and_flash(rig, variant, result["hex"], out, flash)
    result["student"] = student.id
    content = result | {
        "settings": student.settings.model_dump(),
        "scores": student.content.scores,
        "good": not warnings,
        "warnings": warnings,
    }
    return Output(content, [_score_sheet(student), *common.lines(result)])


def _copy_and_flash(
    rig: Rig, variant: str | None, image: Path, out: Path | None, port: str | None
) -> dict[str, Any]:
    if out:
        write_atomically(out, image.read_bytes())
    if port:
        flashing.flash(image, port)
        if variant:
            ports.save_variant(rig.name, variant)
    return {"hex": str(out or image), "flashed": bool(port)}


def _wiring_corrections(rig: Rig, wiring: str | None) -> list[str]:
    words = ports.load(rig.name).wiring if wiring is None else ports.split_wiring(wiring)
    if fault := unknown_name(words, hardware_of(rig).wiring, "wiring"):
        raise UserError(fault)
    if words and wiring is None:
        messages.print(f"using the wiring that was saved: --wiring {','.join(words)}")
    return words


def _saved_params(rig: Rig) -> Path | None:
    """The shipped student still needs this rig's own calibration."""
    if not (path := saved.defaults(rig, {"policy": SHIPPED}).get("params")):
        return None
    messages.print(f"using what `setup` saved: --params {path}")
    return Path(path)


def _train_student(
    rig: Rig,
    policy: str,
    params: Params | None,
    overrides: list[str],
    seed: int,
    check: Callable[["Student"], None],
) -> "Student":
    """The result is cached, so that a failed flash does not mean training again."""
    from sim2real.deploy.students.distilling import Distillation
    from sim2real.deploy.students.student import SUFFIX, read_student
    from sim2real.workflow.training import reasons_text

    typed = shlex.join(["sim2real", *sys.argv[1:]])
    distillation = Distillation(rig, policy, params, overrides, seed, typed)
    plan = distillation.run.plan.model_dump_json(exclude={"command"})
    teacher = policy_path(rig, policy)
    sources = filter(Path.is_file, [teacher, *sorted(rig.folder.glob("*.py")), rig.model_file])
    digest = hashlib.sha256(f"{version('sim2real')}{plan}".encode())
    digest.update(b"".join(map(Path.read_bytes, sources)))
    if (kept := user_cache_path("sim2real") / f"{digest.hexdigest()[:16]}{SUFFIX}").exists():
        messages.print(f"this student was made before; delete {kept} to train it again")
        return read_student(kept, rig)
    with progress("checking that it will fit"):
        check(distillation.blank())
    messages.print(reasons_text(distillation.run.choices))
    with progress("training the student", 1) as update:
        student = distillation.student(update)
    student.save(kept)
    return student


def _by_course(student: "Student", who: str) -> dict[str, dict[str, Any]]:
    scores = student.content.scores.get(who, {})
    return scores.get(f"{student.rig.courses.word}s", {"": scores})


def _warnings_about(student: "Student") -> list[str]:
    rig, teacher, warnings = student.rig, _by_course(student, "teacher"), []
    for course, scores in _by_course(student, "student").items():
        for name, score in rig.scores.items():
            if not score.good or (value := scores.get(name)) is None:
                continue
            low, high = score.good
            taught = teacher.get(course, {}).get(name)
            if not low <= value <= high:
                where = f" on {course}" if course else ""
                warnings.append(
                    f"the student is poor: {name} is {value:.3g}{where}, where {low:g} to "
                    f"{high:g} is good and its teacher has {shown(taught)}"
                )
    return [*warnings, ADVICE] if warnings else []


def _score_sheet(student: "Student") -> Sheet:
    ours, theirs = _by_course(student, "student"), _by_course(student, "teacher")
    rows = [
        [name, *(f"{shown(ours[c].get(name))}, {shown(theirs.get(c, {}).get(name))}" for c in ours)]
        for name in student.rig.scores
    ]
    title = "In simulation: the student on board, then its teacher over the link"
    return Sheet(title, ["score", *(course or "student, teacher" for course in ours)], rows)
