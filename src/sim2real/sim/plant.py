"""Many simulated rigs, each with its own parameters, from a command to the next raw reading."""

import math

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, batch_of_one, select
from sim2real.rig.checks import one_each
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.task import TaskSpec
from sim2real.sim.clock import Clock
from sim2real.sim.link import Link
from sim2real.sim.physics import Physics
from sim2real.sim.scoring import Scoring
from sim2real.sim.sensing import Sensing

COMPLETED, DURATION, STOPPED = "completed", "duration", "stopped"


class Plant:
    """command → link → parts and physics → sensors → `raw`.

    Args:
        params: What the rigs really are, which need not be what a controller believes.
        scored: Whether to keep the rig's scores, which training has no use for.
    """

    def __init__(
        self,
        rig: TaskSpec,
        params: Params,
        settings: Settings,
        count: int,
        scenario: Scenario,
        scored: bool = True,
    ) -> None:
        self.rig = rig = rig.under(settings)
        self._physics = Physics(rig, params, settings, count, scenario)
        self.world = world = self._physics.world
        self._clock = Clock(world, rig.timing)
        self._link = Link(world, rig.timing, rig.commands)
        self._sensing = Sensing(world, rig.all_sensors, self._physics.timestep)
        self._scoring = Scoring(world, rig.scores if scored else {})
        self._noisy = np.zeros(count, bool)
        self.length = np.zeros(count)  # s that each episode may last
        self.raw: Signals = {}
        world.action = {name: np.full(count, np.nan) for name in rig.action_names}
        world.previous_action = dict(world.action)

    def reset(self, rows: Array | None = None) -> None:
        """Start new episodes in `rows`, or everywhere."""
        world, scenario = self.world, self.world.scenario
        rows = np.arange(world.count) if rows is None else rows
        drawn = select(scenario.robots, rows) if scenario.robots else world.draw(len(rows))
        self._physics.reset(rows, drawn)
        self.rig.reset(world, rows)
        if scenario.like:
            self.rig.place(world, rows, batch_of_one(scenario.like.start))
        self._physics.placed(rows)
        self._ask_as_recorded()
        self._noisy[rows] = world.randomised
        self.length[rows] = self._episode_length(len(rows))
        for component in self._clock, self._link, self._sensing, self._scoring:
            component.reset(rows)

        first, earlier = self._sensing.read(self._noisy), self.raw
        self.raw = {name: earlier.get(name, values).copy() for name, values in first.items()}
        for name, values in first.items():
            self.raw[name][rows] = values[rows]
        readings = self.rig.readings(select(first, rows), world.params)
        self._link.rest_at(rows, self.rig.safe_command(readings))

    def step(self, command: Signals, stopped: Array | None = None) -> None:
        """Send each running rig its command, and go on to its next reading.

        Args:
            stopped: The worlds that the safety rule has disarmed, whose episodes end here.
        """
        self.finish_tick(self._run_tick(command), stopped)

    def wait(self, command: Signals) -> Array:
        """As `step`, but `world.time` stands still, and nothing is judged. Returns the tick (s)."""
        began = self.world.time.copy()
        tick = self._run_tick(command)
        for component in self._clock, self._link, self._sensing:
            component.rewind(self.world.time - began)
        self.world.time[:] = began
        self._sense(tick)
        return tick

    def _run_tick(self, command: Signals) -> Array:
        tick = self._clock.next_tick(self._noisy) * self.world.running
        self._link.send(command, tick, self._noisy)
        counts, step = self._divide(tick)
        self._run_steps(self._link.during(step, int(counts.max())), step, counts)
        self._link.report()
        return tick

    def advance(self, command: Signals, seconds: float) -> None:
        """Hold a command with no link in the way, as a board's pins do."""
        counts, step = self._divide(np.full(self.world.count, seconds))
        self._run_steps([command] * counts.max(), step, counts)

    def follow(self, raw: Signals, seconds: float) -> None:
        """As `step`, but the worlds are put where a real reading shows, `seconds` later."""
        world = self.world
        world.time += seconds
        self.rig.place(world, np.arange(world.count), raw)
        world.batch.forward()
        self.finish_tick(np.full(world.count, seconds))

    def finish_tick(self, seconds: Array, stopped: Array | None = None) -> None:
        """Update the parts, take a reading, end the episodes that are over, and score."""
        world, was_running = self.world, self.world.running.copy()
        self._sense(seconds)
        if world.scenario.judged:
            for word, failed in self.rig.failures.items():
                where = one_each(failed(world), world.count, f"the failure {word}", flags=True)
                world.end(where, word, failed=True)
            if self.rig.completed:
                world.end(self.rig.completed(world), COMPLETED, failed=False)
        world.end(world.time >= self.length - 1e-9, DURATION, failed=False)
        if stopped is not None:
            world.end(stopped, STOPPED, failed=True)
        self._scoring.add(was_running)

    @property
    def terminated(self) -> Array:
        """Where the task is over. Other endings only cut it short, so its value goes on."""
        world, final = self.world, self.rig.completion_is_final
        return world.failed | (world.outcome == COMPLETED) & final(world) if final else world.failed

    def rewards(self) -> Signals:
        """Each term of the reward for the last tick, with its weight."""
        world = self.world
        return {
            name: weight * one_each(term(world), world.count, f"the reward {name}")
            for name, (weight, term) in self.rig.rewards.items()
        }

    def privileged(self) -> Signals:
        """What the critic may know and the actor may not."""
        rig, world = self.rig, self.world
        known = rig.known_to_critic
        if known is None:
            known = rig.reference.varying
        state = rig.critic(world) if rig.critic else self.truth()
        return state | {name: world.values[name] for name in known}

    def scores(self) -> Signals:
        """How each episode has gone, up to its end."""
        return self._scoring.results(self.length)

    def truth(self) -> Signals:
        """The true state, as the rig's truth topic carries it."""
        return self.rig.true_state(self.world)

    def _sense(self, seconds: Array) -> None:
        self._physics.check()
        for part in self.world.parts.values():
            part.update(seconds)
        self._ask_as_recorded()
        self.raw = self._sensing.read(self._noisy)

    def _ask_as_recorded(self) -> None:
        """A real run's goals take the place of the task's own."""
        if like := self.world.scenario.like:
            for name, asked in like.goals_at(self.world.time).items():
                self.world.goals[name][:] = asked

    def _run_steps(self, commands: list[Signals], step: Array, counts: Array) -> None:
        """There is a command for each step. Each world takes its own count of them."""
        physics, sensing = self._physics, self._sensing
        if commands and not (sensing.looks_back or physics.has_acting_parts):
            physics.roll_out(commands, step, counts)
        else:
            for index, command in enumerate(commands):
                stepping = counts > index
                is_read = sensing.looks_back_at_model_sensors or (counts == index + 1).any()
                physics.step(command, step * stepping, refresh=bool(is_read))
                sensing.record(stepping)

    def _divide(self, seconds: Array) -> tuple[Array, Array]:
        """Each world's time as a whole number of physics steps, and their length (s)."""
        timestep = self._physics.timestep
        counts = np.maximum(np.round(seconds / timestep), seconds > 0).astype(int)
        return counts, np.where(counts > 0, seconds / np.maximum(counts, 1), timestep)

    def _episode_length(self, count: int) -> Array:
        scenario, rig = self.world.scenario, self.rig
        usual = rig.training_seconds if scenario.training and rig.training_seconds else rig.seconds
        seconds = np.full(count, scenario.seconds or usual, float)
        if scenario.training and math.isfinite(usual):
            # Out of step, so that every rollout holds every phase of the task.
            seconds *= self.world.rng.uniform(0.5, 1.5, count)
        return seconds
