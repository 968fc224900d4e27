"""A rig's MuJoCo worlds, with its parameters bound to the model and its parts plugged in."""

import weakref

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, select
from sim2real.rig.mjcf import compiled, silence_log
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.world import RUNNING, World

_BAD_NUMBERS = [
    mujoco.mjtWarning.mjWARN_BADQPOS.value,
    mujoco.mjtWarning.mjWARN_BADQVEL.value,
    mujoco.mjtWarning.mjWARN_BADQACC.value,
]


class Physics:
    """What closed-loop simulation and open-loop replay share."""

    def __init__(
        self,
        rig: PhysicsSpec,
        params: Params,
        settings: Settings,
        count: int,
        scenario: Scenario,
        model: mujoco.MjModel | None = None,
    ) -> None:
        self._rig = rig
        model = model or model_for(rig, scenario)
        self.timestep: float = model.opt.timestep
        self.world = world = World(
            model, params, settings, count, scenario, rig.curriculum, rig.goals
        )
        for kind in rig.parts:
            # In a cycle with its parts, a finished batch would wait for the garbage collector.
            world.parts[kind] = kind(weakref.proxy(world))
        self._controls = {
            name: world.control(command.actuator)
            for name, command in rig.commands.items()
            if command.actuator
        }
        self._step_lengths = world.batch.expand("opt.timestep")
        # After a step, MuJoCo's sensors are a step old unless it is asked to go on to them.
        stages = mujoco.mjtStage
        self._stage = (stages.mjSTAGE_VEL if rig.reads_model_sensors else stages.mjSTAGE_NONE).value
        if model.nsensor:
            world.batch.bind("sensordata")

    def reset(self, rows: Array, values: Signals) -> None:
        """Give `rows` these parameters, and the model's initial state."""
        world = self.world
        for name, drawn in values.items():
            world.values.setdefault(name, np.zeros(world.count))[rows] = drawn
        world.time[rows], world.outcome[rows] = 0.0, RUNNING
        world.running[rows], world.failed[rows] = True, False
        world.memory.clear(rows)
        for path, value in self._rig.model_fields(select(world.values, rows)).items():
            field = world.field(path)
            # One number a world fills a field of several elements.
            field[rows] = value[:, None] if value.ndim < field.ndim else value
        world.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for part in world.parts.values():
            part.reset(rows)
        world.batch.set_const(rows)

    def placed(self, rows: Array) -> None:
        """Bring sensors and parts up to date with joints that were set by hand."""
        for part in self.world.parts.values():
            part.place(rows)
        if self.world.model.nsensor:
            self.world.batch.forward(rows)

    def actuate(self, command: Signals, seconds: Array) -> None:
        """The actuators' and the parts' share of a step, without MuJoCo's."""
        for name, control in self._controls.items():
            control[:] = command[name]
        for part in self.world.parts.values():
            part.actuate(command, seconds)

    def step(self, command: Signals, seconds: Array, refresh: bool = True) -> None:
        """One physics step, of its own length in each world. Where that is 0, nothing moves.

        Args:
            refresh: Whether to bring the model's sensors up to date, which costs a third more.
        """
        world, stepping = self.world, seconds > 0
        self.actuate(command, seconds)
        self._step_lengths[:] = np.where(stepping, seconds, self.timestep)
        stage = self._stage if refresh else mujoco.mjtStage.mjSTAGE_NONE.value
        world.batch.step(None if stepping.all() else stepping, stage=stage)
        world.time += seconds

    @property
    def has_acting_parts(self) -> bool:
        """Whether Python must run between one physics step and the next."""
        return any(part.acts for part in self.world.parts.values())

    def roll_out(self, commands: list[Signals], step: Array, counts: Array) -> None:
        """Many steps in one call of MuJoCo, each with its command. Only if no part acts."""
        batch = self.world.batch
        controls = np.empty((self.world.count, len(commands), batch.ctrl.shape[1]))
        for index, command in enumerate(commands):
            self.actuate(command, step * (counts > index))
            controls[:, index] = batch.ctrl
        self._step_lengths[:] = step
        for count in np.unique(counts[counts > 1]).tolist():
            rows = np.flatnonzero(counts == count)
            batch.rollout(count - 1, controls[rows, : count - 1], record=(), ids=rows)
        # Only a step can refresh the sensors and keep each world's own forces and contacts.
        batch.ctrl[:] = controls[np.arange(len(counts)), counts - 1]
        batch.step(counts > 0, stage=self._stage)
        self.world.time += step * counts

    @property
    def diverged(self) -> Array:
        """MuJoCo restarts a diverged world and goes on, which would pass for a result."""
        return self.world.batch.warning[:, _BAD_NUMBERS, 1].any(axis=1)

    def check(self) -> None:
        if self.diverged.any():
            raise UserError(
                "the simulation diverged; check the params for a value far outside what is "
                "plausible or in the wrong unit, and the model for too long a timestep"
            )


def model_for(rig: PhysicsSpec, scenario: Scenario) -> mujoco.MjModel:
    spec = rig.spec(scenario)
    spec.option.timestep = scenario.timestep or spec.option.timestep
    spec.compiler.discardvisual = True  # shapes that are only for the eye cost time at each step
    for path in rig.model_fields(rig.reference.nominal(1)):
        kind, name, *_ = path.split("/")
        if kind == "body" and spec.body(name):
            spec.body(name).simple = False  # or MuJoCo would take its inertia to be fixed
    silence_log()
    return compiled(spec, rig.model_file)
