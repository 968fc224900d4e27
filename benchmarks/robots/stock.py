"""Scores an MJCF file on joint logs with stock MuJoCo, and with nothing of sim2real's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

PINNED = 0.2  # s before a window, in which the joints are held while earlier commands play


@dataclass(frozen=True)
class Log:
    """Arrays are row × joint. Velocities that were not logged are 0."""

    joints: Sequence[str]
    time: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    commands: np.ndarray

    def commands_at(self, times: np.ndarray) -> np.ndarray:
        """Each holds until the next row."""
        rows = np.searchsorted(self.time, times + 1e-9, side="right") - 1
        return self.commands[np.maximum(rows, 0)]


def read_log(path: Path) -> Log:
    names = path.read_text("utf-8").partition("\n")[0].split(",")
    columns = dict(zip(names, np.loadtxt(path, delimiter=",", skiprows=1).T, strict=True))
    joints = [name.removesuffix(".position") for name in names if name.endswith(".position")]
    positions, velocities, commands = (
        np.column_stack([columns.get(f"{joint}.{kind}", 0 * columns["time"]) for joint in joints])
        for kind in ("position", "velocity", "command")
    )
    return Log(joints, columns["time"], positions, velocities, commands)


def errors(model: mujoco.MjModel, log: Log, rows: int | None = None) -> np.ndarray:
    """Row × joint, replayed open loop in back-to-back windows of `rows`, or as a whole."""
    rows = rows or len(log.time)
    firsts = range(0, len(log.time) - rows + 1, rows)
    return np.concatenate([_window(model, log, slice(first, first + rows)) for first in firsts])


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _window(model: mujoco.MjModel, log: Log, rows: slice) -> np.ndarray:
    """A joint's actuator is the one of its name, if there is one."""
    data, step, times = mujoco.MjData(model), model.opt.timestep, log.time[rows]
    places = [model.joint(name).qposadr[0] for name in log.joints]
    speeds = [model.joint(name).dofadr[0] for name in log.joints]
    columns = [log.joints.index(model.actuator(index).name) for index in range(model.nu)]
    for command in log.commands_at(times[0] + step * np.arange(-round(PINNED / step), 0)):
        data.ctrl[:] = command[columns]
        data.qpos[places], data.qvel[speeds] = log.positions[rows][0], log.velocities[rows][0]
        mujoco.mj_step(model, data)
    data.qpos[places], data.qvel[speeds] = log.positions[rows][0], log.velocities[rows][0]
    steps = times[0] + step * np.arange(np.ceil((times[-1] - times[0]) / step) + 1)
    path = []
    for command in log.commands_at(steps)[:, columns]:
        path.append(data.qpos[places])
        data.ctrl[:] = command
        mujoco.mj_step(model, data)
    predicted = [np.interp(times, steps, each) for each in np.transpose(path)]
    return np.column_stack(predicted) - log.positions[rows]
