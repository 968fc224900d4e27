"""Open-loop replay: windows of recorded runs, simulated from their logged commands."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import mujoco
import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals, gather
from sim2real.identify.commands import LATE, logged_commands
from sim2real.identify.run import Window
from sim2real.rig.scenario import Scenario
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.terms import Sensor
from sim2real.rig.world import World, evaluate
from sim2real.sim.physics import Physics, model_for
from sim2real.sim.sensing import true_value

OPEN_LOOP = Scenario(randomise=False, experiment="replay")


class Replay:
    """Windows of recorded runs, which can be simulated under many trial values at once.

    Args:
        params: The values of all parameters that a trial does not set.
        windows: Each is a run and a span of its readings.
        warm_up: Seconds of earlier commands that are played first, since they may still be on
            their way at a window's start. The joints are then set to the start's state.
        parts_only: Leaves MuJoCo out, for signals that the rig's parts work out by themselves.
        timestep: Seconds, in place of the model's own.
    """

    def __init__(
        self,
        params: Params,
        windows: Sequence[Window],
        warm_up: float = 0.1,
        parts_only: bool = False,
        timestep: float | None = None,
    ) -> None:
        self.windows, self._params, self._parts_only = windows, params, parts_only
        self._rig, self._timestep = windows[0][0].rig, timestep
        self.runs = list({id(run): run for run, _ in windows}.values())
        places = {id(run): index for index, run in enumerate(self.runs)}
        self.owners = np.array([places[id(run)] for run, _ in windows])  # each window's run
        seconds = self._padded([run.seconds[slice(*span)] for run, span in windows])
        self.began, self.times = seconds[:, 0], seconds - seconds[:, :1]
        self._step = open_loop_model(self._rig, timestep).opt.timestep
        self._counts = np.ceil(np.nanmax(self.times, axis=1) / self._step).astype(int) + 1
        self.size = len(windows) * int(self._counts.max())  # steps in one trial
        self._followed = max(run.followed for run in self.runs)
        self._warm_up_steps = round((self._followed or warm_up) / self._step)
        self.forced = self._forced_signals() if self.runs[0].forcing else {}

    def measured(self, name: str) -> Array:
        """A signal as window × sample, padded with NaN."""
        return self._padded([run[name][slice(*span)] for run, span in self.windows])

    @cached_property
    def starts(self) -> Signals:
        return {name: self.start(name) for name in self.runs[0].signals}

    def start(self, name: str, lag: Array | None = None, ago: Array | float = 0.0) -> Array:
        """A signal's true value at each window's start, corrected for its sensor's lag.

        If the run has neither that signal nor a stand-in, it is 0.

        Args:
            lag: Seconds, as trial × window, in place of the sensor's own under the params.
            ago: Seconds before the start at which it is wanted, with axes of its own in front.
        """
        times = self.began - ago
        if (sensor := self._rig.sensors.get(name)) and (sensor.lag or sensor.over):
            lag = evaluate(sensor.lag, self._params.nominal(1)) if lag is None else lag
            is_read = np.array([run.has(name) for run in self.runs])[self.owners]
            times = times + (lag + sensor.over / 2) * is_read
        values = np.zeros(times.shape)
        for index, run in enumerate(self.runs):
            own, known = self.owners == index, np.isfinite(signal := run.state(name))
            if known.any():
                values[..., own] = np.interp(times[..., own], run.seconds[known], signal[known])
        return values

    def simulate(
        self,
        sensors: Mapping[str, Sensor],
        values: Signals | None = None,
        starts: Signals | None = None,
        jitter: float = 0.0,
        strict: bool = True,
    ) -> Signals:
        """What `sensors` would read without noise, as trial × window × sample.

        Args:
            values: Parameters in place of the params' own, as trial × window.
            starts: Readings to start from in place of the logged ones, as trial × window.
            jitter: The standard deviation (s) of one seeded draw of each command's time.
            strict: Whether a world that diverges is an error. If not, it reads NaN.
        """
        values, starts = values or {}, starts or {}
        trials = max((len(each) for each in (*values.values(), *starts.values())), default=1)

        def for_each_world(array: Array) -> Array:
            return np.broadcast_to(array, (trials, len(self.windows))).ravel()

        drawn = self._params.nominal(1) | self._known() | values
        drawn = {name: for_each_world(each) for name, each in drawn.items()}
        physics = open_loop(self._rig, drawn, self._timestep)
        world, rows = physics.world, np.arange(physics.world.count)
        step = np.full(world.count, self._step)
        sources = {sensor.source for sensor in sensors.values()}
        # A sensor that is a function may read what a part works out once a tick.
        ticking = world.parts.values() if any(map(callable, sources)) else ()
        is_fully_measured = not ticking and _is_fully_measured(self._rig, world.model)
        steps_a_tick = max(round(1 / (self._rig.rate * self._step)), 1)

        def advance(command: Signals, seconds: Array, index: int) -> None:
            is_pinned = self._parts_only or (index <= 0 and is_fully_measured)
            (physics.actuate if is_pinned else physics.step)(command, seconds)
            for part in ticking if index % steps_a_tick == 0 else ():
                part.update(steps_a_tick * seconds)

        state = {name: for_each_world(each) for name, each in (self.starts | starts).items()}
        for name, sensor in self._rig.sensors.items():
            if sensor.bias and name in state:
                state[name] = state[name] - world.value(sensor.bias)
            if sensor.lag and name in state:
                lags = world.value(sensor.lag).reshape(trials, -1)
                state[name] = state[name] + (self.start(name, lags) - self.starts[name]).ravel()
        paths = {name: np.tile(path, (trials, 1)) for name, path in self.forced.items()}
        state |= {name: path[:, 0] for name, path in paths.items()}

        def place(state: Signals) -> None:
            self._rig.place(world, rows, state)
            physics.placed(rows)

        # A sensor whose lag is below 0 reads beyond the window's end.
        early = -min(world.value(sensor.lag).min(initial=0) for sensor in sensors.values())
        counts = for_each_world(self._counts) + math.ceil(early / self._step)
        warm_up = 0 if paths else self._warm_up_steps
        steps = range(-warm_up, counts.max())
        sent: Iterator[Signals]
        if paths:
            sent = ({name: path[:, i + 1] for name, path in paths.items()} for i in steps)
        else:
            owners, began = for_each_world(self.owners), for_each_world(self.began)
            began = began + state.get(LATE, 0)  # a lateness that is each window's own
            sent = logged_commands(self.runs, owners, began, world, steps, jitter)
        # The readings at which the worlds are placed, by the step after which that happens.
        placings = self._lead_in(world) if self._followed else {-warm_up: state}
        placings[0], first = state, -warm_up if self._followed else 0
        traces = {source: np.empty((world.count, counts.max() + 1 - first)) for source in sources}
        for index in range(-warm_up, counts.max() + 1):
            if index > -warm_up:
                advance(next(sent), step * (index <= counts), index)
            if index in placings:
                place(placings[index])
            for source, trace in traces.items() if index >= first else ():
                trace[:, index - first] = true_value(world, source)
        if strict:
            physics.check()
        for trace in traces.values():
            trace[physics.diverged] = np.nan
        for name, sensor in sensors.items():
            if callable(sensor.source) and sensor.unit == "rad" and name in state:
                # Logs are unwrapped, but a function may give an angle within one turn.
                angles = np.column_stack([placings[first][name], traces[sensor.source]])
                traces[sensor.source] = np.unwrap(angles)[:, 1:]

        times = np.tile(np.nan_to_num(self.times), (trials, 1)) - first * self._step
        read = {name: self._read(world, s, traces[s.source], times) for name, s in sensors.items()}
        return {name: each.reshape(trials, *self.times.shape) for name, each in read.items()}

    def _lead_in(self, world: World) -> dict[int, Signals]:
        """The logged readings at each step of the warm-up, for each world."""
        steps = np.arange(-self._warm_up_steps, 0)
        shape, logged = (len(steps), world.count // len(self.windows), len(self.windows)), {}
        for name in self.starts:
            sensor = self._rig.sensors.get(name) or Sensor(name, "")
            lags = world.value(sensor.lag).reshape(shape[1:])
            values = np.broadcast_to(
                self.start(name, lags, -self._step * steps[:, None, None]), shape
            )
            logged[name] = values.reshape(len(steps), -1) - world.value(sensor.bias)
        return {step: {n: each[i] for n, each in logged.items()} for i, step in enumerate(steps)}

    def _read(self, world: World, sensor: Sensor, trace: Array, times: Array) -> Array:
        def at(seconds: Array) -> Array:
            """By a straight line through the nearest two steps, also just before the first."""
            place = seconds / self._step
            index = np.clip(place.astype(int), 0, trace.shape[1] - 2)
            before, after = (np.take_along_axis(trace, index + k, axis=1) for k in (0, 1))
            return before + (place - index) * (after - before)

        then = times - world.value(sensor.lag)[:, None]
        value = (at(then) - at(then - sensor.over)) / sensor.over if sensor.over else at(then)
        return value + world.value(sensor.bias)[:, None]

    def _known(self) -> Signals:
        names = {name for run in self.runs for name in run.known}
        by_run = {n: [run.known.get(n, self._params[n]) for run in self.runs] for n in names}
        return {name: np.array(values)[self.owners] for name, values in by_run.items()}

    def _forced_signals(self) -> Signals:
        """What the runs' `forcing` imposes, as window × physics step."""
        steps = np.minimum(np.arange(self._counts.max() + 1), self._counts[:, None])
        times = self.began[:, None] + self._step * steps
        pairs = zip(self.windows, times, strict=True)
        return gather([run.forcing(run, span, at) for (run, span), at in pairs if run.forcing])

    @staticmethod
    def _padded(rows: list[Array]) -> Array:
        padded = np.full((len(rows), max(map(len, rows))), np.nan)
        for target, row in zip(padded, rows, strict=True):
            target[: len(row)] = row
        return padded


@lru_cache(maxsize=8)
def open_loop_model(rig: PhysicsSpec, timestep: float | None = None) -> mujoco.MjModel:
    """Cached, as a fit makes hundreds of batches and compiling the model is slow."""
    return model_for(rig.robot_alone, replace(OPEN_LOOP, timestep=timestep))


def _is_fully_measured(rig: PhysicsSpec, model: mujoco.MjModel) -> bool:
    """Whether readings set all of MuJoCo's state, so that only the parts need warming up."""
    sources = {sensor.source for sensor in rig.sensors.values()}
    own = [name for name in rig.coordinates if name.rpartition(".")[0] not in rig.loose]
    state = {f"{joint}.{kind}" for joint in own for kind in ("position", "velocity")}
    return state <= sources and not (rig.pose_from or model.na or model.nsensor or model.neq)


def open_loop(rig: PhysicsSpec, values: Signals, timestep: float | None = None) -> Physics:
    """A world for each entry of `values`, at rest in the model's initial state."""
    count, params = len(next(iter(values.values()))), rig.reference
    rig = rig.robot_alone
    physics = Physics(
        rig, params, rig.settings(params), count, OPEN_LOOP, open_loop_model(rig, timestep)
    )
    physics.reset(np.arange(count), values)
    physics.placed(np.arange(count))
    return physics


def hold_from_rest(rig: PhysicsSpec, values: Signals, command: Signals, seconds: float) -> World:
    """Simulate worlds that start at rest and each hold one command, and return them.

    Args:
        rig: The rig to simulate.
        values: Each parameter's value in each world.
        command: Each command's value in each world.
        seconds: How long to hold it.
    """
    physics = open_loop(rig, values)
    for _ in range(round(seconds / physics.timestep)):
        physics.step(command, np.full(physics.world.count, physics.timestep))
    physics.check()
    return physics.world
