"""Applies trial `Conventions` to runs, and describes them to the user."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sim2real.core.signals import Signals
from sim2real.data.logs.conventions import sent_earlier
from sim2real.identify.finding import Mistake
from sim2real.identify.run import RATE, Run
from sim2real.identify.stage import Stage
from sim2real.rig.conventions import Conventions, conventions_of
from sim2real.rig.specs.robot import RobotSpec

# The sizes of units that are often taken for the model's, and what they are called.
OTHER_UNITS = {
    "rad": {math.pi / 180: "degrees", math.tau: "turns"},
    "rad/s": {math.pi / 180: "degrees a second", math.tau / 60: "rpm"},
    "m": {0.001: "millimetres", 0.01: "centimetres"},
    "m/s": {0.001: "mm/s", 0.01: "cm/s"},
    "1": {0.01: "percent", 1 / 255: "counts of 255"},
}


def corrected(stage: Stage, runs: Sequence[Run], by: Conventions) -> tuple[Stage, list[Run]]:
    """The runs as read under these conventions, and the stage with its error scales to match."""
    conversions = by.conversions(runs[0].rig)

    def convert(signals: Signals) -> Signals:
        return signals | {
            name + suffix: scale * (signals[source + suffix] - offset)
            for name, (source, scale, zero) in conversions.items()
            for suffix, offset in (("", zero), (RATE, 0))
            if source + suffix in signals
        }

    def rescale(errors: Mapping[str, float]) -> dict[str, float]:
        return {**errors} | {
            name: abs(scale) * errors[source]
            for name, (source, scale, _) in conversions.items()
            if name in errors and source in errors
        }

    def reread(run: Run) -> Run:
        sent = sent_earlier(run.seconds, convert(run.commands or {}), by.commands_late)
        signals, assumed = convert(run.signals), convert(run.assumed)
        return replace(run, signals=signals, commands=sent, assumed=assumed)

    stage = replace(stage, predicts=rescale(stage.predicts), starts=rescale(stage.starts))
    return stage, [reread(run) for run in runs]


def described(found: Sequence[Conventions], rig: RobotSpec) -> Mistake:
    """A `Mistake` whose declaration replaces the rig's own, and so includes that one too."""
    whole = reduce(_composed, found, conventions_of(rig))
    sentences = [sentence for each in found for sentence in _sentences(each, rig)]
    return Mistake(sentences[0][0], " ".join(text for _, text in sentences), whole.declaration)


def _composed(first: Conventions, then: Conventions) -> Conventions:
    """One declaration for both. Reversing or swapping twice undoes it."""
    other = {a: b for pair in then.swapped for a, b in (pair, pair[::-1])}
    flipped = [other.get(name, name) for name in first.reversed]
    scales = {other.get(name, name): scale for name, scale in first.scales.items()}
    zeros = {other.get(name, name): zero for name, zero in first.zeros.items()}
    for name, zero in then.zeros.items():
        size = scales.get(name, 1) * (-1 if name in flipped else 1)
        zeros[name] = zeros.get(name, 0) + zero / size
    scales |= {name: scales.get(name, 1) * scale for name, scale in then.scales.items()}
    pairs = [tuple(sorted(pair)) for pair in (*first.swapped, *then.swapped)]
    return Conventions(
        reversed=sorted(set(flipped) ^ set(then.reversed)),
        swapped=[(a, b) for a, b in pairs if pairs.count((a, b)) == 1],
        scales={name: float(f"{scale:.6g}") for name, scale in scales.items()},
        zeros={name: float(f"{zero:.4g}") for name, zero in zeros.items()},
        commands_late=round(first.commands_late + then.commands_late, 3),
    )


def _sentences(conventions: Conventions, rig: RobotSpec) -> Iterator[tuple[str, str]]:
    """Each cause with its sentence. A speed is not named if its position is."""

    def named(names: Sequence[str] | Mapping[str, float]) -> list[str]:
        return [n for n in names if n.replace(".velocity", ".position") not in set(names) - {n}]

    for name in named(conventions.reversed):
        verb = "counts" if name in (*rig.sensors, *rig.commands) else "turns"
        yield "reversed", f"{name} {verb} the other way than in the model."
    for one, other in conventions.swapped[:1]:
        yield "swapped", f"{one} and {other} are swapped."
    units = {size: word for sizes in reversed(OTHER_UNITS.values()) for size, word in sizes.items()}
    for name in named(conventions.scales):
        size = conventions.scales[name]
        unit = units.get(size, f"another unit, {size:.3g} times the model's")
        yield "unit", f"{name} is in {unit}."
    for name, zero in conventions.zeros.items():
        yield "zero", f"{name} has another zero: it reads {zero:.3g} where the model reads 0."
    if late := conventions.commands_late:
        when = f"{abs(late):g} s {'later' if late > 0 else 'earlier'}"
        yield "timing", f"The commands were logged about {when} than they were sent."
        if late < 0:
            yield "timing", "Or else the robot's delay is that much longer than its params allow."
