"""Tables whose measured cells end early while their commands go on, for `predict` to fill in."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array, Signals
from sim2real.data.bags.recording import Recording
from sim2real.data.logs.cells import Cell, parse
from sim2real.data.logs.conventions import signal_columns
from sim2real.data.logs.declared import log_format_of
from sim2real.data.logs.importing import read_logs_of, recording_of
from sim2real.data.logs.log import Log, LoggedColumn
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.table import Grid
from sim2real.data.logs.turns import is_within_a_turn
from sim2real.rig.declaration import Rig


@dataclass(frozen=True)
class Unfinished:
    """A table to fill in. From the row `measured` of its recording, raw signals are NaN."""

    recording: Recording
    measured: int
    _log: Log
    _grid: Grid

    def filled(self, signals: Signals) -> str:
        """`filled_file` as text."""
        return self.filled_file(signals).decode(self._grid.encoding, "replace")

    def filled_file(self, signals: Signals) -> bytes:
        """The table as CSV, with its own encoding, headings, units, signs and zeros.

        Args:
            signals: Raw signals in the model's terms, with a value for each row of the recording.
                They fill the blank cells of their columns, except where they are NaN.
        """
        rig, log = self.recording.rig, self._log
        log_format = log_format_of(rig)
        names = signal_columns(rig, log_format)
        found = {name: signals[signal] for name, signal in names.items() if signal in signals}
        found |= log_format.restore(signals, log.columns)
        columns = {
            each.position: _as_logged(found[name], each, log.columns.get(name))
            for name, each in (log.logged | log.empty).items()
            if not each.column.is_command and name in found
        }
        rows = {line: row for row, line in enumerate(log.lines.tolist())}
        lines = [(number, list(map(_text, cells))) for number, cells, _ in self._grid.lines([])]
        numbers = (parse(cell) for number, cells in lines if number in rows for cell in cells)
        has_commas = any(number and number.decimal == "," for number in numbers)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._grid.separator, lineterminator="\n")
        for number, cells in lines:
            for position, values in columns.items() if number in rows else ():
                cells += [""] * (position + 1 - len(cells))
                if _is_blank(cells[position]) and math.isfinite(value := values[rows[number]]):
                    cells[position] = f"{value:.9g}".replace(".", "," if has_commas else ".")
            writer.writerow(cells)
        return text.getvalue().encode(self._grid.encoding, "surrogateescape")


def read_unfinished(path: Path, rig: Rig, options: LogOptions | None = None) -> Unfinished:
    options = options or LogOptions()
    log, *_ = read_logs_of(rig, path, options, is_unfinished=True)
    if not (grid := log.table.grid):
        raise UserError(f"{path} has no cells to fill in; save it as CSV or as a workbook")
    for line in log.short_account():
        options.tell(f"{path.name}: {line}")
    return Unfinished(recording_of([log], rig, path), log.measured, log, grid)


def _as_logged(values: Array, logged: LoggedColumn, read: Array | None) -> Array:
    """Convert back to the log's own unit, zero and wrapping. `read` is `logged`, unwrapped."""
    if logged.column.turns and read is not None:
        known = np.isfinite(read)
        before = logged.values[known]
        turns = np.round((read[known] - before) / math.tau)
        values = values - math.tau * turns[-1]
        if np.ptp(turns) and is_within_a_turn(before):  # it wraps, and so must the rest
            zero = logged.scale.offset  # the log's turn starts at 0 or ±180° from this
            middle = (before.min() + before.max()) / 2 - zero
            lowest = zero + math.pi * (round(middle / math.pi) - 1)
            values = lowest + (values - lowest) % math.tau
    return (values - logged.scale.offset) / logged.scale.factor


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _is_blank(cell: str) -> bool:
    return (number := parse(cell)) is not None and math.isnan(number.value)
