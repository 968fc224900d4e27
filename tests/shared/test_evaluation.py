"""Scoring many episodes takes little memory, and does not wait for the cycle collector."""

import gc
import tracemalloc
import weakref

import pytest

from sim2real import Plant, Scenario, find_rig
from sim2real.sim import evaluation


@pytest.fixture(autouse=True)
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def test_many_episodes_take_the_memory_of_one_batch(cli, tmp_path, monkeypatch):
    (course := tmp_path / "short.yaml").write_text("points: [[0, 0], [0.05, 0]]")
    monkeypatch.setattr(evaluation, "MOST_WORLDS", 200)

    def speed_and_memory(episodes):
        tracemalloc.start()
        [scores] = cli("eval", "car", "--course", course, "--episodes", episodes)[
            "courses"
        ].values()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return scores["speed"], peak

    cli("eval", "car", "--course", course, "--episodes", 1)  # imports and compiles
    (speed, memory), (other_speed, more_memory) = speed_and_memory(200), speed_and_memory(1600)
    assert more_memory < 1.5 * memory
    assert other_speed != pytest.approx(speed), "each batch must have new episodes"


@pytest.mark.parametrize("name", ["car", "pendulum", "arm", "racer"])
def test_a_batch_is_freed_as_soon_as_it_is_dropped(name, samples):
    folder = samples / "released" / "second" / name
    rig = find_rig(folder if folder.is_dir() else name)
    params = rig.params()
    plant = Plant(rig, params, rig.settings(params), 2, Scenario())
    plant.reset()
    world = weakref.ref(plant.world)
    del plant
    assert world() is None
