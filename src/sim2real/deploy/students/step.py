"""A student's whole control step, traced from the very code that training runs."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.control.controller import Controller
from sim2real.control.safety import Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.deploy.students.program import INPUT, NETWORK, OUTPUT, Node, Program
from sim2real.deploy.students.student import Student
from sim2real.deploy.students.tracing import Traced, Untraceable
from sim2real.rig.belief import Belief
from sim2real.rig.memory import Memory

Entry = tuple[str, int]  # the path to an array, and a place in it


@dataclass(frozen=True)
class Kept:
    """One number that lasts from tick to tick, by the nodes that read and that renew it."""

    first: float
    before: int
    after: int


@dataclass(frozen=True)
class Step:
    """From raw readings to the commands that may go to the motors. Values are nodes.

    Attributes:
        nodes: Those that are needed, in order.
        stop: Its value is an index into `reasons`, of which the first is None.
    """

    student: Student
    program: Program
    nodes: list[int]
    readings: dict[str, int]
    kept: list[Kept]
    actions: dict[str, int]
    commands: dict[str, int]
    stop: int
    reasons: tuple[Reason | None, ...]


class Runner:
    """The Python student, for a batch. The C gives the same bits."""

    def __init__(self, step: Step, count: int = 1) -> None:
        self._step, self._count = step, count
        self.kept = [np.full(count, each.first, np.float32) for each in step.kept]
        self.actions: Signals = {}

    def __call__(self, raw: Signals) -> tuple[Signals, Array]:
        """The commands, and the number of the stop that is in force."""
        step, nodes = self._step, self._step.program.nodes
        kept = {nodes[each.before].detail: v for each, v in zip(step.kept, self.kept, strict=True)}
        values = step.program.run(step.nodes, raw | kept, step.student.network)

        def value(node: int) -> Array:
            return np.broadcast_to(values[node], self._count)

        self.kept = [value(each.after) for each in step.kept]
        self.actions = {name: value(node) for name, node in step.actions.items()}
        return {n: value(node) for n, node in step.commands.items()}, value(step.stop).astype(int)


def trace_step(student: Student) -> Step:
    """What is kept counts as a constant until a pass shows it to change.

    So the board does no work for a rig's unused settings.
    """
    changing: set[Entry] = set()
    while True:
        try:
            step, changed = _one_pass(student, changing)
        except (Untraceable, TypeError, AttributeError) as error:
            raise UserError(_explained(error, student.rig.name)) from None
        if changed <= changing:
            return step
        changing |= changed


def _one_pass(student: Student, changing: set[Entry]) -> tuple[Step, set[Entry]]:
    """Also returns the entries that changed."""
    rig, params, program = student.rig, student.trained_on, Program()
    controller, safety = _rehearsed(student)
    owners = {"controller": controller, "safety": safety}

    def given(name: object) -> int:
        return program.add(Node(INPUT, detail=name))

    first, before = {}, {}
    for path, holder, key in _arrays_of(owners):
        traced = Traced.of(program, holder[key].astype(float))
        for place, value in enumerate(holder[key].flat):
            if (entry := (path, place)) in changing:
                traced.nodes.flat[place] = given(entry)
            first[entry], before[entry] = float(value), int(traced.nodes.flat[place])
        holder[key] = traced

    raw: Any = {name: Traced(program, [given(name)]) for name in rig.all_sensors}
    readings = rig.readings(raw, params)
    observed = Traced.of(program, controller.observe(readings)).nodes[0, student.network.places]
    network = program.add(Node(NETWORK, tuple(program.as_number(int(each)) for each in observed)))
    outputs = [program.add(Node(OUTPUT, (network,), n)) for n in range(len(rig.action_names))]
    commands = safety.filter(readings, controller.command(Traced(program, [outputs])))  # type: ignore[arg-type]

    def nodes_of(values: Any) -> list[int]:
        return [program.as_number(int(node)) for node in Traced.of(program, values).nodes.flat]

    after = {
        (path, place): node
        for path, holder, key in _arrays_of(owners)
        for place, node in enumerate(nodes_of(holder[key]))
    }
    sent = {name: nodes_of(values)[0] for name, values in commands.items()}
    actions = {name: nodes_of(values)[0] for name, values in controller.belief.action.items()}
    stop = nodes_of(safety.holding)[0]
    kept = [Kept(first[entry], before[entry], after[entry]) for entry in sorted(changing)]
    nodes, kept = _needed(program, [*sent.values(), *actions.values(), stop], kept)
    used = {name: given(name) for name in raw if given(name) in nodes}
    step = Step(student, program, nodes, used, kept, actions, sent, stop, safety.reasons)
    return step, {entry for entry in before if after[entry] != before[entry]}


def _rehearsed(student: Student) -> tuple[Controller, Safety]:
    """As at the start of a run, but after one tick has shown what they remember."""
    rig, params, settings = student.rig, student.trained_on, student.settings
    controller, safety = Controller(rig, params, settings), Safety(rig, params, settings)
    readings = rig.readings({name: np.zeros(1) for name in rig.all_sensors}, params)
    safety.filter(readings, controller.command(student.act(controller.observe(readings))))
    controller.reset()
    safety.reset()
    return controller, safety


def _arrays_of(owner: Any, path: str = "") -> Iterator[tuple[str, dict[str, Any], str]]:
    """Every array of one world that it holds. By looking, so that no new one can be forgotten."""
    holder = owner if isinstance(owner, dict) else vars(owner)
    for key, value in holder.items():
        if isinstance(value, np.ndarray | Traced):
            yield f"{path}/{key}", holder, key
        elif isinstance(value, dict | Controller | Safety | Belief | Memory) and key != "readings":
            yield from _arrays_of(value, f"{path}/{key}")


def _needed(program: Program, results: list[int], kept: list[Kept]) -> tuple[list[int], list[Kept]]:
    """The nodes and the kept numbers that the results depend on, at this tick or any later one."""
    used: list[Kept] = []
    while True:
        nodes = set(program.needed_for([*results, *(each.after for each in used)]))
        if (read := [each for each in kept if each.before in nodes]) == used:
            return sorted(nodes), used
        used = read


def _explained(error: Exception, rig: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = Path(__file__).parent, Path(np.__file__).parent
    theirs = [f for f in frames if not any(map(Path(f.filename).is_relative_to, ours))] or frames
    where = f"{theirs[-1].filename}, line {theirs[-1].lineno}"
    return f"the {rig}'s `{theirs[-1].name}` cannot run on a board ({where}): {error}"
