"""A student's whole control step as a `Program`, lowered from the traced step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.control.safety import Reason
from sim2real.core.signals import Array, Signals
from sim2real.deploy.students.lowering import Lowered
from sim2real.deploy.students.program import INPUT, NETWORK, OUTPUT, Node, Program
from sim2real.deploy.students.student import Student
from sim2real.deploy.tracing.calls import (
    Call,
    Constant,
    Input,
    Opaque,
    TracedStage,
    Untraceable,
    mapped,
)
from sim2real.deploy.tracing.control_step import STOP, ControlStep, refusal, trace_control_step
from sim2real.sim.plant import Plant

Entry = tuple[str, int]  # the name of an array of the state, and a place in it


@dataclass(frozen=True)
class StateVariable:
    """One number of the state: its first value, and its nodes before and after a tick."""

    first: float
    before: int
    after: int


@dataclass(frozen=True)
class LoweredStep:
    """From raw readings to the commands that may go to the motors. Values are nodes.

    Attributes:
        nodes: Those that are needed, in order.
        stop: Its value is an index into `reasons`, of which the first is None.
    """

    student: Student
    program: Program
    nodes: list[int]
    readings: dict[str, int]
    kept: list[StateVariable]
    actions: dict[str, int]
    commands: dict[str, int]
    stop: int
    reasons: tuple[Reason | None, ...]


class Runner:
    """Runs a `LoweredStep` in numpy, for a batch. Its C gives the same bits."""

    def __init__(self, step: LoweredStep, count: int = 1) -> None:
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


def play(step: LoweredStep, plant: Plant) -> Iterator[tuple[Signals, Signals, Array]]:
    """One episode in each world. Yields each tick's raw readings, commands and stops."""
    world, runner = plant.world, Runner(step, plant.world.count)
    disarms = np.array([bool(reason and reason.disarms) for reason in step.reasons])
    plant.reset()
    while world.running.any():
        commands, stops = runner(plant.raw)
        yield plant.raw, commands, stops
        world.previous_action, world.action = world.action, runner.actions
        plant.step({name: each.astype(float) for name, each in commands.items()}, disarms[stops])


def trace_step(student: Student) -> LoweredStep:
    """Each number of the state counts as a constant until a pass shows that it changes.

    So the board does no work for a rig's unused settings.
    """
    rig, changing = student.rig, set[Entry]()
    no_action = np.zeros((1, len(rig.action_names)))  # the network is put in while lowering
    traced = trace_control_step(rig, student.trained_on, student.settings, lambda _: no_action)
    while True:
        step, changed = _lower(traced, student, changing)
        if changed <= changing:
            return step
        changing |= changed


def _lower(
    traced: ControlStep, student: Student, changing: set[Entry]
) -> tuple[LoweredStep, set[Entry]]:
    """Also returns the entries that changed."""
    rig, program = student.rig, Program()

    def given(name: object) -> int:
        return program.add(Node(INPUT, detail=name))

    def nodes_of(array: Lowered) -> list[int]:
        return [program.as_number(int(node)) for node in array.nodes.flat]

    def entries() -> dict[Entry, int]:
        return {(n, at): node for n in state for at, node in enumerate(nodes_of(state[n]))}

    initial = traced.initial_state
    state = {name: Lowered.of(program, array.astype(float)) for name, array in initial.items()}
    for name, place in sorted(changing):
        state[name].nodes.flat[place] = given((name, place))
    before = entries()

    raw = {name: Lowered(program, [given(name)]) for name in rig.all_sensors}
    variables: dict[str, Any] = {"state": state, "raw": raw}
    for stage in traced.stages:
        if stage.name == "network":
            observed = nodes_of(variables["observation"][0, student.network.places])
            network = program.add(Node(NETWORK, tuple(observed)))
            outputs = [Node(OUTPUT, (network,), n) for n in range(len(rig.action_names))]
            variables[stage.gives] = Lowered(program, [[*map(program.add, outputs)]])
        else:
            _lower_stage(stage, variables, program, student)

    after = entries()
    sent = {name: nodes_of(array)[0] for name, array in variables["commands"].items()}
    actions = {name: after[f"action.{name}", 0] for name in rig.action_names}
    stop = after[STOP, 0]
    kept = [
        StateVariable(float(initial[name].flat[place]), before[name, place], after[name, place])
        for name, place in sorted(changing)
    ]
    nodes, kept = _needed(program, [*sent.values(), *actions.values(), stop], kept)
    used = {name: given(name) for name in raw if given(name) in nodes}
    step = LoweredStep(student, program, nodes, used, kept, actions, sent, stop, traced.reasons)
    return step, {entry for entry in before if after[entry] != before[entry]}


def _lower_stage(
    stage: TracedStage, variables: dict[str, Any], program: Program, student: Student
) -> None:
    """Make its calls again on `Lowered` arrays, and put what it gives among the `variables`."""
    results: dict[Call, Any] = {}

    def value(argument: Any) -> Any:
        if isinstance(argument, Call):
            return results[argument]
        return argument.value if isinstance(argument, Constant) else argument

    for call in stage.calls:
        if isinstance(function := call.function, Input):
            whole = variables[function.parameter]
            results[call] = whole if function.key is None else whole[function.key]
            continue
        try:
            if isinstance(function, Opaque):
                raise Untraceable(function.on_board)
            results[call] = function(*mapped(value, call.arguments), **mapped(value, call.options))
        except (Untraceable, TypeError, AttributeError) as error:
            assert call.source
            raise refusal(student.rig, call.source, "run on a board", error) from None

    variables[stage.gives], new_state = mapped(
        lambda each: Lowered.of(program, value(each)), (stage.result, stage.new_state)
    )
    variables["state"].update(new_state)


def _needed(
    program: Program, results: list[int], kept: list[StateVariable]
) -> tuple[list[int], list[StateVariable]]:
    """The nodes and the state that the results depend on, at this tick or any later one."""
    used: list[StateVariable] = []
    while True:
        nodes = set(program.needed_for([*results, *(each.after for each in used)]))
        if (read := [each for each in kept if each.before in nodes]) == used:
            return sorted(nodes), used
        used = read
