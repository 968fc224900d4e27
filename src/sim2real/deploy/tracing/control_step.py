"""Traces a rig's whole control step, from raw readings to the commands that may be sent."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.safety import Reason, Safety
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.deploy.tracing.calls import SourceLine, TracedStage, is_traced_code
from sim2real.deploy.tracing.tracer import Tracer, example_of, naming_results, recorded
from sim2real.rig.memory import declared_state
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec

STOP = "safety.holding"  # the entry of the state that says which stop is in force


@dataclass(frozen=True)
class ControlStep:
    """One tick for one robot, so every array's first axis has length 1.

    Attributes:
        stages: In order. The first takes `raw`, and the last gives `commands`.
        initial_state: Every array that lasts from tick to tick, as it is when a run starts.
        reasons: What `state[STOP]` is an index into. The first is None.
        settling: How far each command that a stop eases into a pose moves in a tick.
    """

    stages: list[TracedStage]
    initial_state: Signals
    reasons: tuple[Reason | None, ...]
    settling: Mapping[str, float]


def trace_control_step(
    rig: TaskSpec, params: Params, settings: Settings, network: Callable[[Array], Array]
) -> ControlStep:
    """Raises a `UserError` that names the line, if one of the rig's functions cannot be traced.

    Args:
        network: From observations to actions. It declares any `State` that it has.
    """
    adapter, safety = PolicyAdapter(rig, params, settings), Safety(rig, params, settings)
    owners = {"": adapter, "network.": network, "safety.": safety}  # by their names' prefix

    def to_commands(action: Array, readings: Signals) -> Signals:
        adapter.belief.readings = readings
        return adapter.command(action)

    # Each stage's name, parameters, result and function.
    plan: list[tuple[str, tuple[str, ...], str, Callable[..., Any]]] = [
        ("calibrate", ("raw",), "readings", lambda raw: rig.readings(raw, params)),
        ("observe", ("readings",), "observation", adapter.observe),
        ("network", ("observation",), "action", network),
        ("to_commands", ("action", "readings"), "requested", to_commands),
        ("make_safe", ("readings", "requested"), "commands", safety.filter),
    ]
    at_start = {name: array.copy() for name, array in _state_of(owners).items()}
    examples: dict[str, Any] = {"raw": {name: np.zeros(1) for name in rig.all_sensors}}
    with np.errstate(all="ignore"):
        # An ordinary tick comes first, which shows what the rig's functions keep in memory.
        for _, parameters, gives, function in plan:
            examples[gives] = function(*(examples[name] for name in parameters))
        initial = {n: at_start.get(n, np.zeros_like(a)) for n, a in _state_of(owners).items()}
        try:
            stages = [_trace_stage(*stage, examples, owners) for stage in plan]
        except Exception as error:  # the same code has just run on plain arrays
            frames = [*traceback.walk_tb(error.__traceback__)]
            source = SourceLine.of(*[each for each in frames if is_traced_code(each[0])][-1])
            raise refusal(rig, source, "be exported", error) from None
    settling = safety.settling.steps if safety.settling else {}
    return ControlStep(stages, initial, safety.reasons, settling)


def refusal(rig: TaskSpec, source: SourceLine, what: str, error: Exception) -> UserError:
    where = f"{source.file}, line {source.line}"
    return UserError(f"the {rig.name}'s `{source.function}` cannot {what} ({where}): {error}")


def _trace_stage(
    name: str,
    parameters: tuple[str, ...],
    gives: str,
    function: Callable[..., Any],
    examples: dict[str, Any],
    owners: dict[str, Any],
) -> TracedStage:
    tracer, before = Tracer(), {}

    def traced(parameter: str) -> Any:
        if isinstance(example := examples[parameter], dict):
            return {key: tracer.input(each, parameter, key) for key, each in example.items()}
        return tracer.input(example, parameter)

    for prefix, owner in owners.items():
        for entry, holder, key in declared_state(owner, prefix):
            holder[key] = before[entry] = tracer.input(example_of(holder[key]), "state", entry)
    arguments = [traced(parameter) for parameter in parameters]
    with naming_results():
        result = function(*arguments)
    changed = {n: array for n, array in _state_of(owners).items() if array is not before.get(n)}
    return TracedStage(name, parameters, gives, tracer.calls, recorded(result), recorded(changed))


def _state_of(owners: dict[str, Any]) -> Signals:
    return {
        name: holder[key]
        for prefix, owner in owners.items()
        for name, holder, key in declared_state(owner, prefix)
    }
