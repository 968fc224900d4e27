"""What lasts from tick to tick is declared, and a mistyped name is reported."""

import warnings

import numpy as np
import pytest

from sim2real.control.adapter import PolicyAdapter
from sim2real.control.safety import Safety
from sim2real.core.errors import Notice
from sim2real.rig.memory import Memory, declared_state


def test_a_name_that_is_read_but_written_otherwise_is_reported():
    memory = Memory(2)
    with pytest.warns(Notice, match=r"memory\['blokced'\].*memory\['blocked'\]") as notices:
        for _ in range(300):
            memory["blocked"] = memory["blokced"] + 1
    assert len(notices) == 1


def test_a_name_may_be_written_in_place_or_only_now_and_then():
    memory = Memory(2)
    memory["joint1.target"][[0]] = memory["joint2.target"][[1]] = 0.5
    with warnings.catch_warnings(action="error"):
        for _ in range(300):
            total = memory["joint1.target"] + memory["joint2.target"] + memory["knocks"]
    assert total.tolist() == [0.5, 0.5]


def test_the_declared_state_is_all_that_a_run_needs_to_go_on(car):
    params, rng = car.params(overrides=["extras=true", "kick=45"]), np.random.default_rng(0)
    first, second = (
        [kind(car, params, car.settings(params)) for kind in (PolicyAdapter, Safety)] for _ in "ab"
    )

    def tick(adapter, safety, raw):
        readings = car.readings(raw, params)
        observation = adapter.observe(readings)
        sent = safety.filter(readings, adapter.command(np.sin(observation[:, -2:] * 99 + 1)))
        return [*observation[0], *np.ravel(list(sent.values()))]

    raws = [{name: rng.uniform(0, 900, 1) for name in car.all_sensors} for _ in range(30)]
    tick(*second, raws[0])
    for raw in raws[1:20]:
        tick(*first, raw)
    for source, copy in zip(first, second, strict=True):
        state = {name: holder[key].copy() for name, holder, key in declared_state(source, "")}
        for name, holder, key in declared_state(copy, ""):
            holder[key] = state[name]
    assert [tick(*first, raw) for raw in raws[20:]] == [tick(*second, raw) for raw in raws[20:]]
