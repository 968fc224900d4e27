"""The plain MJCF model that is nearest to a robot with effects that MJCF cannot express.

A fit leaves the best such model of its logs in the params. Where none did, the robot is simulated
on random moves, and a model without those effects is fitted to that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.identify.problem import Advance
from sim2real.identify.replay import Replay
from sim2real.identify.run import Run
from sim2real.identify.solver import Solver
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.identify.fitting import JointFitting
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.sim.actuators import NOT_PLAIN

REFITTED = ("damping", "armature", "friction", "creep", "gain", "bias", "active_damping", "delay")
MOVES = 24  # to fit on, and as many again to take the cost from
ROWS = 150  # of each move
SWING = 0.4  # of its load: the most torque that a joint is sent
SPAN = 0.5  # the middle fraction of each joint's range that moves start in


@dataclass(frozen=True)
class PlainModel:
    """Costs are the RMS difference in position from the whole model, on moves not fitted."""

    values: dict[str, float]
    left_out: list[str]
    cost: float = 0.0
    cost_unfitted: float = 0.0


def nearest_plain(rig: Rig, fitting: JointFitting, params: Params, advance: Advance) -> PlainModel:
    joints = fitting.robot.joints
    absent = {
        name: max(rig.reference.plausible(name)) if kind == "speed_limit" else 0.0
        for joint in joints
        for kind in NOT_PLAIN
        if (name := f"{joint.name}.{kind}") in params.parameters
    }
    left_out = [name for name, value in absent.items() if params[name] != value]
    stripped = params.fixing(**absent)
    values = {name: stripped[name] for name in params.parameters}
    if not left_out:
        return PlainModel(values, left_out)
    rng, length = np.random.default_rng(0), fitting.windows.fitted
    moves = [_random_move(rig, joints, params, length, rng) for _ in range(2 * MOVES)]
    moves = _simulated(moves, params, {})
    owners = {name.rpartition(".")[0] for name in left_out}
    names = [f"{j.name}.{kind}" for j in joints if j.name in owners for kind in REFITTED]
    saved = {name: e.plain for name, e in params.parameters.items() if e.plain is not None}
    is_from_logs = set(left_out) <= set(saved) and all(params.parameters[n].likely for n in saved)
    refitted = saved if is_from_logs else {}
    if not is_from_logs and (names := [name for name in names if name in stripped.varying]):
        stage = replace(fitting, free=names).stage(moves[:MOVES], stripped)
        problem = stage.quick_problem([(run, (0, ROWS)) for run in moves[:MOVES]], stripped, {})
        solver = Solver(problem, advance=partial(advance, remark="fitting the nearest plain model"))
        solver.descend(rounds=5)
        refitted = solver.values

    def cost(changes: dict[str, float]) -> float:
        pairs = zip(moves[MOVES:], _simulated(moves[MOVES:], stripped, changes), strict=True)
        gaps = [whole[j.position] - plain[j.position] for whole, plain in pairs for j in joints]
        return float(np.sqrt(np.mean(np.square(gaps))))

    with_refit, without = cost(refitted), cost({})
    if with_refit < without or is_from_logs:
        return PlainModel(values | refitted, left_out, with_refit, without)
    return PlainModel(values, left_out, without, without)


def _random_move(
    rig: Rig, joints: Sequence[Joint], params: Params, length: float, rng: np.random.Generator
) -> Run:
    """From rest, by steps and slow sweeps of many sizes, with pauses."""
    signals: Signals = {}
    commands: Signals = {}
    for joint in joints:
        start = rng.uniform(*joint.span(SPAN))
        signals |= {joint.position: np.full(ROWS, start), joint.velocity: np.zeros(ROWS)}
        if joint.drive == "position":
            commands[joint.command] = start + _random_signal(rng) * np.ptp(joint.span(SPAN)) / 2
        elif joint.drive:
            size = np.ptp(joint.command_range) / 4
            if joint.command_unit == joint.force_unit:  # enough to swing it, and not to whirl it
                size = min(size, SWING * joint.load)
            commands[joint.command] = _random_signal(rng) * size
    return Run(rig, "a random move", np.arange(ROWS) * 0.999 * length / ROWS, signals, commands)


def _random_signal(rng: np.random.Generator) -> Array:
    """From 0, and within about ±1."""
    count = rng.integers(2, 12)
    levels = np.r_[0, rng.uniform(-1, 1, count) * rng.uniform(0.1, 1)]
    steps = levels[np.searchsorted(np.sort(rng.integers(1, ROWS, count)), np.arange(ROWS))]
    return scipy.ndimage.uniform_filter1d(steps, rng.integers(1, ROWS // count))


def _simulated(runs: Sequence[Run], params: Params, changes: dict[str, float]) -> list[Run]:
    sensors = {name: s for name, s in runs[0].rig.sensors.items() if name in runs[0].signals}
    values = {name: np.array([[value]]) for name, value in changes.items()}
    traces = Replay(params, [(run, (0, ROWS)) for run in runs]).simulate(sensors, values)
    return [
        replace(run, signals={name: each[0, index] for name, each in traces.items()})
        for index, run in enumerate(runs)
    ]
