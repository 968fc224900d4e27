"""Scores a binary in the emulator. Boards and physics take turns, in simulated time."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Signals
from sim2real.deploy.avr.bench import Bench
from sim2real.deploy.avr.board import Board
from sim2real.deploy.avr.image import Image
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Progress

MOST_BOARDS = 128  # at a time


def started(rig: Rig, image: Image, params: Params, count: int, scenario: Scenario) -> Bench:
    """`count` emulated boards, each wired to a simulated rig and running its student."""
    if not (make := hardware_of(rig).bench):
        raise UserError(f"the {rig.name} declares no firmware to emulate")
    bench = make(rig, params, scenario, image.variant, image, count)
    bench.start_students()
    return bench


def slices(bench: Bench) -> Iterator[None]:
    """Yields after each time slice, until every episode is over. Boards run on all cores."""
    threads, running = os.cpu_count() or 1, bench.plant.world.running

    def run_boards(boards: Sequence[Board]) -> None:
        for board in boards:
            board.run(bench.slice)

    with ThreadPoolExecutor(threads) as pool:
        while running.any():
            boards = [bench.boards[row] for row in np.flatnonzero(running)]
            list(pool.map(run_boards, [boards[n::threads] for n in range(threads)]))
            bench.exchange()
            yield


def run_episodes(
    rig: Rig, image: Image, params: Params, episodes: int, scenario: Scenario, advance: Progress
) -> Signals:
    """Each score of each episode."""
    batches = []
    for first in range(0, episodes, MOST_BOARDS):
        own = replace(scenario, seed=scenario.seed + (first << 32), threads=1)
        bench = started(rig, image, params, min(MOST_BOARDS, episodes - first), own)
        world = bench.plant.world
        for _ in slices(bench):
            advance((first + np.where(world.running, world.time / rig.seconds, 1).sum()) / episodes)
        batches.append(bench.plant.scores())
    return {name: np.concatenate([each[name] for each in batches]) for name in rig.scores}
