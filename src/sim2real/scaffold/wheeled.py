"""Makes a wheeled rig's folder from its kind and a few measurements."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.robots.entries import Entry
from sim2real.robots.wheeled.guesses import SIZES, Sizes, first_guesses
from sim2real.robots.wheeled.importing.layout import Layout
from sim2real.robots.wheeled.importing.looks import with_looks
from sim2real.robots.wheeled.kinds import Kind
from sim2real.robots.wheeled.model import model_text
from sim2real.robots.wheeled.twist import twist_fields
from sim2real.scaffold import templates
from sim2real.scaffold.folder import new_folder, params_text, rig_name

RATE = 25.0  # Hz
TASKS = ("velocity", "path")


@dataclass(frozen=True)
class NewWheeledRig:
    name: str
    kind: Kind
    entries: dict[str, Entry]
    parts: Mapping[str, list[str]]  # those that were found in a model, by what they are


def make_wheeled_rig(
    folder: Path,
    kind: Kind,
    given: Mapping[str, float],
    rate: float | None = None,
    task: str | None = None,
    layout: Layout | None = None,
) -> NewWheeledRig:
    """Write model.xml, params.yaml and rig.py into a new folder.

    Args:
        folder: It must be empty or not exist. Its name becomes the rig's.
        kind: `differential`, `skid` or `ackermann`.
        given: The parameters that are known, such as `mass` and `track`. The rest are guessed.
        rate: The control rate, in Hz.
        task: The ready task that is to be the default. The rig has the others too.
        layout: What was found in the robot's model, if it has one. `given` overrides it.
    """
    if task is not None and (fault := unknown_name([task], TASKS, "task")):
        raise UserError(f"for a wheeled robot: {fault}")
    tasks = ", ".join(f'"{t}": {t}_task(ROBOT)' for t in sorted(TASKS, key=lambda t: t != task))
    modelled = _plausible(kind, layout.values) if layout else {}
    found, given = modelled.keys() - given.keys(), {**modelled, **given}
    name, entries = rig_name(folder), first_guesses(kind, given)
    for parameter in found:
        entries[parameter]["source"] = "model"
    twist = ", ".join(f"{each}={entries[each]['value']:g}" for each in twist_fields(kind))
    files = {
        "model.xml": model_text(name, kind, Sizes.guessed(kind, given)),
        "params.yaml": params_text(name, entries),
        "rig.py": templates.WHEELED.substitute(
            name=name, kind=kind, rate=f"{rate or RATE:g}", tasks=tasks, twist=twist
        ),
    }
    with new_folder(folder) as scratch:
        if layout:
            files["model.xml"] = with_looks(files["model.xml"], layout, scratch)
        for file, text in files.items():
            (scratch / file).write_text(text, "utf-8")
    return NewWheeledRig(name, kind, entries, layout.parts if layout else {})


def _plausible(kind: Kind, values: Mapping[str, float]) -> dict[str, float]:
    """Those of a model's values that this kind has, without placeholders."""
    guesses = first_guesses(kind, {name: values[name] for name in SIZES if name in values})
    kept = {}
    for name in filter(guesses.__contains__, values):
        least, most = guesses[name]["plausible"]
        if least <= values[name] <= most:
            kept[name] = values[name]
        else:
            notify(
                f"the model gives a {name} of {values[name]:g}, which is implausible and not used"
            )
    return kept


def given_values(assignments: Iterable[str]) -> dict[str, float]:
    """The numbers in `--set NAME=VALUE`."""
    given = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name in given:
            raise UserError(f"--set gives {name} twice")
        try:
            given[name] = float(text)
        except ValueError:
            given[name] = math.nan
        if not math.isfinite(given[name]):
            raise UserError(
                f"--set needs NAME=NUMBER in SI units, as in track=0.15, not {assignment!r}"
            )
    return given
