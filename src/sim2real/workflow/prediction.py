"""`sim2real.predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.core.errors import UserError, notify
from sim2real.core.figures import Figure, Line
from sim2real.core.files import write_atomically
from sim2real.core.outputs import reserve
from sim2real.core.sheets import Sheet
from sim2real.core.signals import Signals
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.unfinished import Unfinished, read_unfinished
from sim2real.identify import prediction
from sim2real.rig.registry import find_rig
from sim2real.rig.topics import BOARD_TIME
from sim2real.ui.console import progress
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, Paths, RigLike, public
from sim2real.workflow.result import Result

WORKBOOKS = (".xlsx", ".xls", ".ods")  # which are written back as CSV


@dataclass(frozen=True, repr=False, eq=False)
class PredictResult(Result):
    """What `predict` filled in. Each mapping is by the file name of the filled table.

    Attributes:
        readings: For each log, `time` and an array for each predicted reading, in the rig's
            units. They are NaN in the rows that were measured.
        tables: Each log as CSV text, with its blanks filled in its own units.
        written: The files that were written, if `out` was given.
    """

    readings: dict[str, Signals]
    tables: dict[str, str]
    written: list[Path]
    _logs: dict[str, Unfinished]

    def as_json(self) -> dict[str, Any]:
        return {"written": list(map(str, self.written))}

    def summary(self) -> list[Sheet | str]:
        rows = []
        for name, log in self._logs.items():
            time, first = self.readings[name]["time"], log.measured
            rows.append([name, first, len(time) - first, float(time[-1] - time[first - 1])])
        header = ["log", "rows measured", "rows predicted", "seconds predicted"]
        return [Sheet("Predicted", header, rows), *(f"Wrote {path}" for path in self.written)]

    def figures(self) -> list[Figure]:
        figures = []
        for file, log in self._logs.items():
            rig, predicted = log.recording.rig, self.readings[file]
            measured, time = log.recording[rig.topics.raw].signals, predicted["time"]
            for name in filter(rig.sensors.__contains__, predicted):
                past = measured.get(name, np.full(len(time), np.nan))[: log.measured]
                lines = [
                    Line("measured", time[: log.measured], past, "k-"),
                    Line("predicted", time, predicted[name], "C1-"),
                ]
                figures.append(Figure(f"{file}: {name}", "s", rig.sensors[name].unit, lines))
        return figures


@public()
def predict(
    rig: RigLike,
    logs: Paths,
    *,
    params: ParamsLike = None,
    overrides: Overrides = (),
    log_options: LogOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> PredictResult:
    """Fill in a log's blank readings by simulating its commands from its last measured row.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        logs: One table or several, whose measured cells end early while their commands go on.
        params: `Params` or a file. By default, the rig's own.
        overrides: Values to use in place of those in `params`, as in `{"delay": 0.02}`.
        log_options: Columns, units and zeros, where a log leaves them unclear.
        out: A folder to write the filled tables to, each under its own name.
        force: Whether to replace tables that exist in `out`. An input is never replaced.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        The predicted `.readings` as arrays, and the filled `.tables` as text.
    """
    paths = arguments.as_paths(logs, "logs")
    names = [f"{p.stem}.csv" if p.suffix.lower() in WORKBOOKS else p.name for p in paths]
    written = [arguments.as_path(out, "out") / name for name in names] if out else []
    reserve(*written, force=force)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"two logs are named {repeated[0]}; predict them one at a time")
    rig, options = find_rig(rig), arguments.with_printing(log_options, quiet)
    loaded = rig.params(params, arguments.override_texts(rig, overrides))
    result = PredictResult({}, {}, written, {})
    with progress("predicting", len(paths), quiet) as update:
        for name, path in zip(names, paths, strict=True):
            log = result._logs[name] = read_unfinished(path, rig, options)
            notify(*log.recording.warnings)
            predicted = prediction.predict(log.recording, log.measured, loaded)
            result.readings[name] = {"time": log.recording[rig.topics.raw][BOARD_TIME], **predicted}
            result.tables[name] = log.filled(predicted)
            update(len(result.tables))
    for path in written:
        write_atomically(path, result._logs[path.name].filled_file(result.readings[path.name]))
    return result
