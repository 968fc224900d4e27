"""Writes a control step as C, with a header, a test vector and a note for its caller."""

import re
import textwrap
from collections.abc import Iterable
from itertools import islice
from string import Template

import numpy as np

from sim2real.deploy.avr.toolchain import FIRMWARE
from sim2real.deploy.students.program import CONSTANT, INPUT, LOOK_UP, NETWORK, OPERATIONS, OUTPUT
from sim2real.deploy.students.step import LoweredStep, play
from sim2real.rig.delays import command_delay
from sim2real.rig.scenario import Scenario
from sim2real.sim.plant import Plant

TEMPLATES = FIRMWARE / "student"
PAUSE_EVERY = 40  # operations, which take an ATmega a quarter of a millisecond
TEST_TICKS = 100
MARKS = re.compile(r"[|<>\[\]\\]")  # of Markdown


def student_files(step: LoweredStep) -> dict[str, str]:
    """What a firmware needs, by the files' names."""
    return {"student.h": _header(step), "student.c": _source(step)}


def portable_files(step: LoweredStep) -> dict[str, str]:
    return student_files(step) | {"student_test.c": _test_vector(step), "README.md": _note(step)}


def filled(template: str, **values: object) -> str:
    return Template((TEMPLATES / template).read_text("utf-8")).substitute(values)


def _names(kind: str, names: Iterable[str]) -> dict[str, str]:
    """An identifier for each. Nothing of a user's name but its letters and digits is kept."""
    found: dict[str, str] = {}
    for name in names:
        plain = f"STUDENT_{kind}_{re.sub('[^A-Z0-9]', '_', name.upper())}"
        while plain in found.values():
            plain += "_"
        found[name] = plain
    return found


def _stop_names(step: LoweredStep) -> list[str]:
    """A rig may have a stop of its own that is also called `invalid`."""
    words = [reason.word for reason in step.reasons if reason]
    unique = [word + "_" * words[:index].count(word) for index, word in enumerate(words)]
    return list(_names("STOP", unique).values())


def _literal(value: float) -> str:
    number = np.float32(value)
    if not np.isfinite(number):
        return f"number_of({number.view(np.uint32):#x})"
    return f"({number!s}f)" if number < 0 else f"{number!s}f"


def _wrapped(items: Iterable[object]) -> str:
    text = ", ".join(map(str, items))
    return textwrap.fill(text, 96, subsequent_indent="    ", break_on_hyphens=False)


def _header(step: LoweredStep) -> str:
    stops, rig = _stop_names(step), step.student.rig
    disarming = [n for n, r in zip(stops, step.reasons[1:], strict=True) if r and r.disarms]
    return filled(
        "student.h",
        rig=rig.name,
        id=step.student.id,
        rate=_literal(step.student.settings.rate),
        readings=_wrapped(_names("READING", step.readings).values()),
        reads="\n".join(f"#define {name}" for name in _names("READS", step.readings).values()),
        commands=_wrapped(_names("COMMAND", step.commands).values()),
        stops=_wrapped(stops),
        disarms=" || \\\n    ".join(f"(stop) == {name}" for name in disarming),
        kept=len(step.kept),
    )


def _source(step: LoweredStep) -> str:
    network = step.student.network
    widths = [len(network.inputs), *(len(layer.biases) for layer in network.layers)]
    layers = [
        f"  layer(WEIGHTS_{n}, BIASES_{n}, signals[{n % 2}], {widths[n]}, signals[{1 - n % 2}], "
        f"{widths[n + 1]}, {int(n == len(widths) - 2)});"
        for n in range(len(network.layers))
    ]
    return filled(
        "student.c",
        rig=step.student.rig.name,
        arithmetic=(TEMPLATES / "arithmetic.c").read_text("utf-8"),
        tables=_tables(step),
        layers="\n".join(layers),
        widest=max(widths),
        inputs=widths[0],
        outputs=widths[-1],
        last=len(network.layers) % 2,
        first=_wrapped(f"{np.float32(each.first).view(np.uint32):#x}" for each in step.kept),
        body=textwrap.indent("\n".join(_statements(step)), "  "),
    )


def _looked_up(step: LoweredStep) -> dict[tuple[float, ...], str]:
    """A name for each table that the control step picks entries from."""
    nodes = (step.program.nodes[index] for index in step.nodes)
    tables = dict.fromkeys(node.detail for node in nodes if node.operation == LOOK_UP)
    return {table: f"TABLE_{number}" for number, table in enumerate(tables)}


def _tables(step: LoweredStep) -> str:
    def table(kind: str, name: str, items: Iterable[object]) -> str:
        return f"static TABLE {kind} {name}[] = {{\n    {_wrapped(items)}}};"

    network = step.student.network
    inputs = (f"{{{each.exponent}, {each.low}, {each.high}}}" for each in network.inputs)
    tables = [table("scaling", "INPUTS", inputs)]
    for number, layer in enumerate(network.layers):
        tables.append(table("int8_t", f"WEIGHTS_{number}", np.ravel(layer.weights)))
        tables.append(table("int32_t", f"BIASES_{number}", layer.biases))
    tables += [table("float", name, map(_literal, row)) for row, name in _looked_up(step).items()]
    return "\n".join([*tables, table("float", "SCALES", map(_literal, network.scales))])


def _statements(step: LoweredStep) -> list[str]:
    """One for each node. A result is stored as soon as may be, which keeps the stack small."""
    nodes = step.program.nodes
    readings, commands = _names("READING", step.readings), _names("COMMAND", step.commands)
    names = {node: f"readings[{readings[name]}]" for name, node in step.readings.items()}
    names |= {each.before: f"kept[{place}]" for place, each in enumerate(step.kept)}
    (network,) = (nodes[index] for index in step.nodes if nodes[index].operation == NETWORK)
    stores = [(f"observed[{place}]", node) for place, node in enumerate(network.arguments)]
    stores += [(f"commands[{commands[name]}]", node) for name, node in step.commands.items()]

    # A kept number may be replaced only after its last use. One that is passed on is copied first.
    last_use = {used: index for index in step.nodes for used in nodes[index].arguments}
    passed_on = {step.stop, *step.commands.values(), *(each.after for each in step.kept)}
    due = {
        (names[each.before], each.after): max(each.after, last_use.get(each.before, 0), each.before)
        for each in step.kept
    }
    due |= {store: store[1] for store in stores}

    lines, tables = [], _looked_up(step)
    for count, index in enumerate(step.nodes, 1):
        operation, arguments, detail, is_flag = nodes[index]
        if operation == CONSTANT:
            names[index] = detail if is_flag else _literal(float(detail))
        elif operation == NETWORK:
            lines.append("network(observed, actions);")
        elif operation == OUTPUT:
            names[index] = f"actions[{detail}]"
        elif operation == LOOK_UP:
            place, names[index] = f"to_index({names[arguments[0]]}, {len(detail) - 1})", f"v{index}"
            lines.append(f"const float v{index} = {tables[detail]}[{place}];")
        elif operation != INPUT or index in passed_on:
            given = [names[each] for each in arguments]
            value = names[index] if operation == INPUT else OPERATIONS[operation].c.format(*given)
            names[index] = f"v{index}"
            lines.append(f"const {'uint8_t' if is_flag else 'float'} v{index} = {value};")
        lines += [f"{to} = {names[node]};" for (to, node), when in due.items() if when == index]
        if count % PAUSE_EVERY == 0:
            lines.append("student_pause();")
    return [*lines, f"return (int){names[step.stop]};"]


def _test_vector(step: LoweredStep) -> str:
    def row(values: Iterable[np.ndarray]) -> str:
        return f"{{{', '.join(_literal(each[0]) for each in values)}}}"

    rig, params, ticks = step.student.rig, step.student.trained_on, []
    plant = Plant(rig, params, step.student.settings, 1, Scenario(course=rig.courses.default))
    for raw, commands, stops in islice(play(step, plant), TEST_TICKS):
        readings = [raw[name] for name in step.readings]
        if not np.isfinite(readings).all():  # which plain C has no way to write
            break
        ticks.append(f"    {{{row(readings)}, {row(commands.values())}, {stops[0]}}},")
    return filled("student_test.c", ticks="\n".join(ticks))


def _note(step: LoweredStep) -> str:
    def table(rows: Iterable[Iterable[object]]) -> str:
        """Marks are escaped, so that a rig's own words stay text."""
        cells = ([MARKS.sub(r"\\\g<0>", " ".join(str(c).split())) for c in row] for row in rows)
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    rig, rate = step.student.rig, step.student.settings.rate
    readings, commands = _names("READING", step.readings), _names("COMMAND", step.commands)
    stops = zip(_stop_names(step), filter(None, step.reasons), strict=True)
    return filled(
        "README.md",
        rig=rig.name,
        rate=f"{rate:g}",
        delay=f"up to {1000 * command_delay(rig, step.student.trained_on, rate):.0f} ms",
        readings=table((f"`{c}`", rig.all_sensors[n].unit) for n, c in readings.items()),
        commands=table(
            (f"`{c}`", rig.commands[n].unit, *(f"{end:.6g}" for end in rig.commands[n].range))
            for n, c in commands.items()
        ),
        stops=table((f"`{c}`", "yes" if stop.disarms else "no", stop.why) for c, stop in stops),
    )
