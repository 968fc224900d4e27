"""Puts an exported controller together, and tries it against the policy before handing it over."""

import re
import textwrap
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.control.controller_file import SAVED_SETTINGS
from sim2real.control.policy import Policy
from sim2real.control.policy_file import PolicyFile
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import sample_at
from sim2real.deploy.standalone.functions import FunctionWriter, pruned
from sim2real.deploy.standalone.literals import (
    INDENT,
    WIDTH,
    Definitions,
    as_text,
    number,
    statement,
)
from sim2real.deploy.standalone.network import NumpyNetwork
from sim2real.deploy.standalone.template import CONTROLLER
from sim2real.deploy.tracing.calls import Input, Opaque, Untraceable
from sim2real.deploy.tracing.control_step import STOP, ControlStep, refusal, trace_control_step
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.task import TaskSpec
from sim2real.rig.terms import Command
from sim2real.rig.topics import BOARD_TIME
from sim2real.sim.loop import Simulation

TRIAL_TICKS = 100
# Names that the template defines, or that the traced functions may call.
RESERVED = {"np", "math", "logging", "slice", "abs", "float", "int", "bool", SAVED_SETTINGS}
RESERVED |= {*re.findall(r"^def (\w+)", CONTROLLER.template, re.MULTILINE)}
RESERVED |= {"RATE", "READINGS", "CALIBRATED", "COMMANDS", "STOPS", "STALE_AFTER", "DISARM_AFTER"}
RESERVED |= {"SETTLING"}


@dataclass(frozen=True)
class Exported:
    """A controller that needs only numpy.

    Attributes:
        source: The text of its file.
        rate: How often it must be called, in Hz.
        readings: The unit of each reading that it needs, by name.
        commands: The unit of each command that it gives, by name.
        step_seconds: The most processor time that one of its steps took here.
    """

    source: str
    rate: float
    readings: dict[str, str]
    commands: dict[str, str]
    step_seconds: float


def standalone_controller(rig: TaskSpec, policy: Policy, params: Params) -> Exported:
    """Write the rig's control step and the policy's network as one Python file.

    Args:
        params: Those that the calibration, the limits and the guard are to use.
    """
    if not isinstance(policy, PolicyFile):
        raise UserError("only a network can be exported: give --policy an .onnx file, or `shipped`")
    step = trace_control_step(rig, params, policy.settings, NumpyNetwork(policy))
    source = _source(rig, policy, step)
    module: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, "the exported controller", "exec"), module)
    controller = module["Controller"]()
    seconds = _try_out(controller, rig, policy, params)
    return Exported(source, controller.rate, controller.readings, controller.commands, seconds)


def _source(rig: TaskSpec, policy: PolicyFile, step: ControlStep) -> str:
    wanted = {Input("commands", name) for name in rig.commands} | {Input("state", STOP)}
    stages, read = pruned(step.stages, wanted)
    definitions, bodies = Definitions(RESERVED), {}
    for call in (call for stage in stages for call in stage.calls):
        if isinstance(call.function, Opaque):  # first, as its names cannot be changed
            definitions.copy(call.function.function)
    for stage in stages:
        writer = FunctionWriter(stage, definitions)
        try:
            bodies[stage.name] = writer.body()
        except Untraceable as error:
            assert writer.writing and writer.writing.source
            raise refusal(rig, writer.writing.source, "be exported", error) from None

    state = {name: a for name, a in step.initial_state.items() if Input("state", name) in read}
    for name, command in rig.commands.items():
        if isinstance(command.safe, str):  # a reading, of which there is none yet
            state[f"safety.safe.{name}"] = np.full(1, np.nan)
    entries = (f"{name!r}: {definitions.written_out(array)}" for name, array in state.items())
    initial_state = statement("return ", f"{{{', '.join(entries)}}}", INDENT)

    sensors = {n: s.unit for n, s in rig.all_sensors.items() if Input("raw", n) in read}
    sensors.pop(BOARD_TIME, None)
    constants = sorted(definitions.constants.items(), key=_tables_then_their_users)
    return CONTROLLER.substitute(
        bodies,
        **_description(rig, policy, step, sensors),
        tables=_tables(rig, policy, step, sensors, [n for n in stages[0].result if n != "time"]),
        initial_state=initial_state,
        settings=statement(f"{SAVED_SETTINGS} = ", repr(policy.settings.model_dump(mode="json"))),
        helpers=_helpers(definitions),
        constants="\n".join(
            f"{name} = {text}" if "\n" in text else statement(f"{name} = ", text)
            for (_, text), name in constants
        ),
    )


def _tables_then_their_users(constant: tuple[tuple[str, str], str]) -> tuple[bool, bool]:
    """Short constants come before the long tables. Last are the records that gather others."""
    text = constant[0][1]
    return text[0].isupper(), "\n" in text


def _helpers(definitions: Definitions) -> str:
    if not definitions.helpers:
        return ""
    sources = sorted(definitions.helpers.values(), key=lambda source: source.count("\n") > 1)
    spaced = (source if source.count("\n") == 1 else f"\n\n{source}" for source in sources)
    return "\n# Helpers of the step, copied from sim2real.\n\n" + "".join(spaced) + "\n"


def _tables(
    rig: TaskSpec, policy: Policy, step: ControlStep, sensors: dict[str, str], calibrated: list[str]
) -> str:
    """The constants at the top of the file."""
    stops = [reason and (reason.word, reason.why, reason.disarms) for reason in step.reasons]
    commands = {name: command.unit for name, command in rig.commands.items()}
    return "\n".join(
        [
            f"RATE = {float(policy.settings.rate)}  # Hz",
            statement("READINGS = ", repr(sensors)),
            statement("CALIBRATED = ", repr(calibrated)),
            statement("COMMANDS = ", repr(commands)),
            "# Each stop's name, its cause, and whether it lasts until `reset`.",
            statement("STOPS = ", repr(stops)),
            "# The commands that a stop eases into a safe pose, and how far they move in a step.",
            statement("SETTLING = ", repr(dict(step.settling))),
            f"STALE_AFTER = {number(rig.stale_after)}  # s without a new reading, before a stop",
            f"DISARM_AFTER = {number(rig.disarm_after)}  # s, before that stop lasts",
        ]
    )


def _description(
    rig: TaskSpec, policy: PolicyFile, step: ControlStep, sensors: dict[str, str]
) -> dict[str, Any]:
    """What the file's docstring says."""
    lasts = {True: "until reset()", False: "while the cause lasts"}
    clock = "s, by any steady clock. Optional, but without it stale readings cannot be noticed."
    stale = f"`time` stood still, went back or jumped for over {rig.stale_after:g} s"
    on_course = f", following the course {rig.courses.default}" if rig.courses.read else ""
    stops = [(each.word, lasts[each.disarms], each.why) for each in step.reasons if each]
    stops += [
        ("missing", lasts[True], "a reading is left out, or is not a number"),
        ("stale_sensors", lasts[False], f"{stale}; after {rig.disarm_after:g} s, until reset()"),
    ]
    return {
        "rig": as_text(rig.name),
        "rate": f"{policy.settings.rate:g}",
        "frames": policy.settings.frames,
        "made_from": _wrapped(policy.metadata.made_from + on_course, ""),
        "readings": _columns([*sensors.items(), ("time", clock)]),
        "commands": _columns(
            (n, each.unit, _limits(each, n in step.settling)) for n, each in rig.commands.items()
        ),
        "stops": _columns(stops),
    }


def _limits(command: Command, settles: bool) -> str:
    safe = command.safe
    when_stopped = f"holds it at {safe}" if isinstance(safe, str) else f"sends {safe:g}"
    when_stopped = "eases it to rest" if settles else when_stopped
    return "never beyond {:.4g} and {:.4g}; ".format(*command.range) + f"a stop {when_stopped}"


def _columns(rows: Iterable[Sequence[str]]) -> str:
    """Indented and aligned, with the last column wrapped."""
    rows, lines = list(rows), []
    widths = [max(len(as_text(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        start = "".join(as_text(c).ljust(w + 2) for c, w in zip(cells, widths, strict=False))
        lines.append(INDENT + start + _wrapped(last, INDENT + " " * len(start)))
    return "\n".join(lines)


def _wrapped(words: str, indent: str) -> str:
    lines = textwrap.wrap(words, max(WIDTH - len(indent), 40))
    return f"\n{indent}".join(map(as_text, lines))


def _try_out(controller: Any, rig: TaskSpec, policy: Policy, params: Params) -> float:
    """Drive a simulated rig, and refuse a file that differs. Returns its slowest step's seconds.

    This finds what tracing cannot see: a function that keeps state of its own, reads a clock or
    draws random numbers.
    """
    scenario = Scenario(course=rig.courses.default, threads=1)
    simulation = Simulation(rig, params, policy.settings, 1, scenario, scored=False)
    observation, slowest = simulation.reset(), 0.0
    policy.reset()
    for tick in range(TRIAL_TICKS):
        started = time.thread_time()
        commands = controller.step(sample_at(simulation.plant.raw))
        slowest = max(slowest, time.thread_time() - started)
        if controller.stopped == "stale_sensors":
            break
        if controller.action is None:
            raise UserError(f"the exported controller fails in a trial: {controller.why}")
        seen, action = observation[0], policy.act(observation)[0]
        # The rig follows the file's action, so that rounding in the network cannot build up.
        observation, _ = simulation.step(controller.action[None])
        expected = list(sample_at(simulation.command).values())
        for what, found, right, tolerance in (
            ("observation", controller.observation, seen, 1e-6),
            ("action", controller.action, action, 1e-3),
            ("commands", list(commands.values()), expected, 1e-6),
        ):
            if not np.allclose(found, right, tolerance, tolerance, equal_nan=True):
                raise UserError(
                    f"the {rig.name} cannot be exported: at step {tick} of a trial, the file's "
                    f"{what} differed from the policy's. The rig's functions must depend only on "
                    "their arguments, and keep what they remember in belief.memory"
                )
        if controller.disarmed or not simulation.world.running[0]:
            break
    policy.reset()
    return slowest
