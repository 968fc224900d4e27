"""Fills in the commands that a log lacks: before the first one, or for a joint that has none."""

import numpy as np

from sim2real.core.signals import Array, Signals
from sim2real.data.logs.log import Log
from sim2real.data.logs.table import FEWEST_ROWS, forward_filled
from sim2real.rig.columns import Column, LogFormat


def complete_commands(log: Log, log_format: LogFormat) -> None:
    """Fill in commands to rest, unless the log has no commands at all."""
    columns, origin = log.columns, log.table.origin
    commands = [column for column in log_format.columns if column.is_command and column.holds]
    if not any(column.name in columns for column in commands):
        return
    for column in commands:
        name = column.name
        if name in columns:
            if _is_of_absent_joint(column, columns, log_format):
                log.warnings.append(f"{origin} has {name}, but no readings of that joint")
            resting, meant = _at_rest(column, columns)
            if np.isnan(columns[name][:FEWEST_ROWS]).all():
                log.warn(f"until the first command, each is taken to be {meant}")
            columns[name] = np.where(np.isnan(columns[name]), resting, columns[name])
        elif log_format.all_commands and not _is_of_absent_joint(column, columns, log_format):
            columns[name], meant = _at_rest(column, columns)
            log.warnings.append(
                f"{origin} has no {name}, so it is taken to be {meant}, and a fit learns "
                f"nothing about it; if it was logged, give --column {name}=HEADING"
            )


def _at_rest(command: Column, columns: Signals) -> tuple[Array, str]:
    """The values of a command to rest, and their description for a warning."""
    if command.target_of in columns:
        return forward_filled(columns[command.target_of]), "the joint's own position"
    if command.target_of:
        sent = columns[command.name]
        return np.full_like(sent, sent[np.isfinite(sent).argmax()]), "the same as the first"
    return np.zeros_like(columns["time"]), "0"


def _is_of_absent_joint(command: Column, columns: Signals, log_format: LogFormat) -> bool:
    if command.target_of:
        return command.target_of not in columns
    joint = command.name.removesuffix(".command")
    readings = {f"{joint}.position", f"{joint}.velocity"} & {c.name for c in log_format.columns}
    return joint != command.name and bool(readings) and not readings & columns.keys()
