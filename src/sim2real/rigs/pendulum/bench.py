"""The pendulum's firmware with its pins wired to the simulated pendulum."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sim2real import Bench, Board, Image, Params, Plant, Rig, Scenario, build_firmware
from sim2real.rigs.pendulum.hardware import ENCODER_COUNTS
from sim2real.rigs.pendulum.protocol import START_STUDENT
from sim2real.rigs.pendulum.stepper import Stepper

MAGNET = 1234  # counts when hanging: a magnet is glued on at any angle
JITTER = math.radians(0.043)  # RMS, of an AS5600 at its noisiest, by its data sheet
SLICES_IN_TICK = 10
REST, BEFORE_IT_STARTS = 1.1, 2.98  # s before a student can be asked to start, and after


class PendulumBench(Bench):
    """The stepper driver makes the params' `steps_per_turn`, whatever the firmware believes.

    With an `image`, it has that one's steps, and the faults of wiring that it corrects.
    """

    slice = 0.002  # the firmware's own sampling period

    def __init__(
        self,
        rig: Rig,
        params: Params,
        scenario: Scenario,
        variant: str | None,
        image: Image | None = None,
        count: int = 1,
    ) -> None:
        super().__init__()
        code = image.code if image else build_firmware("pendulum", variant)
        self.boards = [Board(code) for _ in range(count)]
        for board in self.boards:
            board.wires.angle = MAGNET
        self._sign = -1 if image and "reverse_encoder" in image.wiring else 1
        if image:
            params = params.fixing(steps_per_turn=int(image.variant.removeprefix("steps")))
        if not scenario.randomise:
            scenario = replace(scenario, seconds=math.inf)
        self.plant = Plant(rig, params, rig.settings(params), count, scenario)
        self.plant.reset()
        self.plant.world.position("arm")[:] = 0  # centred, as its user is told to leave it
        self.plant.world.part(Stepper).place(np.arange(count))
        self._slices = 0  # since the arm first moved, which starts the episode

    @property
    def link_delay(self) -> float:
        return self.plant.world.values["delay"][0]

    def starting(self) -> Iterator[float]:
        yield REST
        for board in self.boards:
            board.write(START_STUDENT)
        yield BEFORE_IT_STARTS
        self._slices = self._slices or SLICES_IN_TICK

    def exchange(self) -> None:
        world, steps = self.plant.world, np.array([board.wires.steps for board in self.boards])
        if not (self._slices or steps.any()):
            return
        self.plant.advance({"arm": steps * math.tau / world.values["steps_per_turn"]}, self.slice)
        seen = world.position("pendulum") - world.values["encoder_lag"] * world.velocity("pendulum")
        if world.randomised:  # the bias comes after the board has taken its zero
            seen = seen + world.values["angle_bias"] + world.rng.normal(0, JITTER, world.count)
        counts = (MAGNET + np.round(self._sign * seen / math.tau * ENCODER_COUNTS)) % ENCODER_COUNTS
        for board, angle in zip(self.boards, counts.astype(int).tolist(), strict=True):
            board.wires.angle = angle
        self._slices += 1
        if self._slices % SLICES_IN_TICK == 0:
            self.plant.finish_tick(np.full(world.count, SLICES_IN_TICK * self.slice))
