"""The same fit with MuJoCo's own toolbox, set up with as much care as its user could take.

It gets each parameter that plain MJCF can hold, the same first guesses and limits, logarithms for
scales, and windows spread over the same runs: as many as leave it time for `ITERATIONS`.
"""

import contextlib
import io
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco import sysid

from benchmarks.robots.stock import Log
from sim2real.core.params import Params
from sim2real.identify.prior import Prior, Unknown

KINDS = ["damping", "armature", "friction", "creep", "zero", "delay", "gain", "bias"]
KINDS += ["force_limit", "active_damping", "mass", "com_x", "com_y", "com_z"]
ITERATIONS = 12
LONGEST_STEP = 0.005  # s: with the model's own, it would have time for little data


class OutOfTime(Exception):
    pass


class Peer:
    """Fits `model` to `logs`, in windows of `window` seconds."""

    def __init__(self, model: Path, prior: Params, logs: Sequence[Log], window: float) -> None:
        self._file, self._prior, self._logs, self._window = model, prior, logs, window
        self._joints = logs[0].joints
        self._step = max(np.median(np.diff(logs[0].time)) / 4, 0.002)
        self._step = round(min(self._step, LONGEST_STEP), 3)
        self._axes = {
            name: Prior({name: Unknown.near(prior, name)})
            for name in prior.varying
            if name.rpartition(".")[2] in KINDS
        }

    def fit(self, cpu_seconds: float) -> mujoco.MjModel:
        """The best model that it has tried when its time is up."""
        unknowns = sysid.ParameterDict()
        for name, axis in self._axes.items():
            low, high = axis.bounds[:, 0]
            unknowns.add(sysid.Parameter(name, np.clip(0, low + 0.01, high), low, high))
        few, trials = 8, np.tile(unknowns.as_vector()[:, None], 16)
        began = time.process_time()
        self._residual(few)(trials, unknowns.copy())
        each = (time.process_time() - began) / few / trials.shape[1]
        count = cpu_seconds / (each * ITERATIONS * (len(self._axes) + 10))
        residual, best = self._residual(max(few, round(count))), (math.inf, unknowns.as_vector())
        deadline = time.process_time() + cpu_seconds

        def timed(points: np.ndarray, *arguments: Any, **options: Any) -> Any:
            nonlocal best
            is_single = points.size == len(points)
            if time.process_time() > deadline and not is_single:
                raise OutOfTime
            results = residual(points, *arguments, **options)
            if is_single and (cost := np.square(np.concatenate(results[0])).sum()) < best[0]:
                best = cost, points.ravel().copy()
            return results

        with contextlib.suppress(OutOfTime):
            sysid.optimize(unknowns, timed, verbose=False, eps=1e-4, output=io.StringIO())
        unknowns.update_from_vector(best[1])
        spec = self._spec(values := self._values(unknowns))
        for joint in self._joints:
            if (delay := values[f"{joint}.delay"]) >= self._step / 2:
                actuator = spec.actuator(joint)
                actuator.delay, actuator.interp = delay, 1
                actuator.nsample = math.ceil(delay / self._step) + 2
        return spec.compile()

    def _residual(self, count: int) -> Any:
        rows = round(self._window / np.median(np.diff(self._logs[0].time)))
        every = [(log, i) for log in self._logs for i in range(1, len(log.time) - rows - 2, rows)]
        chosen = np.linspace(0, len(every) - 1, min(count, len(every))).round().astype(int)
        windows = [every[index] for index in chosen]
        spec = self._spec({name: self._prior[name] for name in self._axes})
        model, steps = spec.compile(), self._step * np.arange(round(self._window / self._step) + 1)
        states, controls, readings = [], [], []
        for log, first in windows:
            near, span = [first - 1, first + 1], slice(first, first + rows)
            speed = np.diff(log.positions[near], axis=0)[0] / np.ptp(log.time[near])
            speed = log.velocities[first] if log.velocities.any() else speed
            states.append(sysid.create_initial_state(model, log.positions[first], speed))
            controls.append(sysid.TimeSeries(steps, log.commands_at(log.time[first] + steps)))
            times = log.time[span] - log.time[first]
            positions = np.column_stack([np.interp(steps, times, p) for p in log.positions[span].T])
            readings.append(sysid.TimeSeries.from_names(steps, positions, model))

        def delayed(param_dicts: list[Any], control_signal: Any, **rest: Any) -> Any:
            signals = []
            for trial in param_dicts:
                values = self._values(trial)
                delays = np.array([values[f"{joint}.delay"] for joint in self._joints])
                signals += [_delayed(log, first, steps, delays) for log, first in windows]
            return sysid.sysid_rollout(control_signal=signals, **rest)

        def difference(_: Any, predicted: Any, measured: Any, *__: Any, **___: Any) -> Any:
            """Unscaled, as the score is. MuJoCo's sensors are read before each step."""
            length = len(predicted.data) - 4
            return predicted.data[:length] - measured.data[:length], predicted, measured

        names = [str(index) for index in range(len(windows))]
        sequences = sysid.ModelSequences("robot", spec, names, states, controls, readings)

        def residual(points: np.ndarray, unknowns: Any) -> Any:
            """All windows at once, where `build_residual_fn` would compile the model for each."""
            errors, *traces = sysid.model_residual(
                points,
                unknowns,
                build_model=lambda trial: self._spec(self._values(trial)).compile(),
                traj_measured=sequences.measured_rollout,
                custom_rollout=delayed,
                modify_residual=difference,
                resample_true=False,
            )
            return [errors], *traces

        return residual

    def _values(self, trial: Any) -> dict[str, float]:
        return {
            name: float(axis.values(trial[name].value)[name]) for name, axis in self._axes.items()
        }

    def _spec(self, values: Mapping[str, float]) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_file(str(self._file))
        spec.option.timestep = self._step
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.compiler.discardvisual = True
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
        for name in self._joints:
            own = {kind: values.get(f"{name}.{kind}", 0.0) for kind in KINDS}
            joint, actuator, gain = spec.joint(name), spec.actuator(name), own["gain"]
            joint.damping[0], joint.armature = own["damping"], own["armature"]
            joint.frictionloss, joint.ref = own["friction"], own["zero"]
            joint.solimp_friction[:2] = 1 - own["creep"], 1 - own["creep"] / 2
            stiffness = gain if actuator.biasprm[1] else 0
            actuator.biastype, actuator.gainprm[0] = mujoco.mjtBias.mjBIAS_AFFINE, gain
            actuator.biasprm[:3] = gain * own["bias"], -stiffness, -own["active_damping"]
            if own["force_limit"]:
                actuator.forcerange = -own["force_limit"], own["force_limit"]
            kind, joints = mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtObj.mjOBJ_JOINT
            spec.add_sensor(name=f"{name}_position", type=kind, objtype=joints, objname=name)
        for body in spec.bodies:
            if mass := values.get(f"{body.name}.mass"):
                body.inertia, body.mass = body.inertia * mass / body.mass, mass
                body.ipos = [values[f"{body.name}.com_{axis}"] for axis in "xyz"]
        return spec


def _delayed(log: Log, first: int, steps: np.ndarray, delays: np.ndarray) -> Any:
    """Blended between steps, as an actuator's own delay is, so that a delay has a slope."""
    step = steps[1]
    grid = step * np.arange(-math.ceil(delays.max() / step) - 1, len(steps))
    sent = log.commands_at(log.time[first] + grid)
    columns = [
        np.interp(steps - delay, grid, each) for delay, each in zip(delays, sent.T, strict=True)
    ]
    return sysid.TimeSeries(steps, np.column_stack(columns))
