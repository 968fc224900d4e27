"""LeRobot datasets, v2 and v3, as a table for each episode. Videos are never opened.

Both keep `meta/info.json`, which names the entries of `observation.state` and `action`, and
Parquet files under `data/`: one an episode in v2, and many episodes to a file in v3. A row's
action was sent after its state was read.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from sim2real.core.errors import UserError
from sim2real.core.files import MEGABYTE, parse_json, read_bytes, validated
from sim2real.core.signals import Array, Signals, select
from sim2real.data.logs.formats.arrays import array_errors, read_parquet
from sim2real.data.logs.formats.lerobot_clipping import clipped, clipping_warnings
from sim2real.data.logs.formats.lerobot_motors import RADIANS, infer_motors, range_warnings
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.options import LogOptions
from sim2real.data.logs.table import Table, table_of_arrays
from sim2real.rig.columns import Column

INFO = Path("meta", "info.json")
STATE, ACTION, CLOCK, EPISODE = "observation.state", "action", "timestamp", "episode_index"
# What they are called by LeRobot, and by programs that convert other data for it.
FEATURES = {STATE: (STATE, "state", "observation.qpos", "qpos"), ACTION: (ACTION, "actions")}
# A gripper's unit in a dataset in radians, and its readings' limits.
FRACTION, FRACTION_READINGS = "0..1", (-0.15, 1.15)
FEWEST_FRAMES = 20  # of an episode that a fit can use
VERSIONS = ("v2.", "v3.")


class Feature(BaseModel):
    names: Any = None  # a list, or in older datasets {"motors": a list}


class Info(BaseModel):
    codebase_version: str
    robot_type: str | None = None
    total_frames: int | None = None
    features: dict[str, Feature]


def dataset_root(path: Path) -> Path | None:
    """The folder of the dataset that `path` is, or is a part of."""
    is_part = path.suffix == ".parquet" or path.name == INFO.name
    folders = path.absolute().parents[:3] if is_part else [path]
    return next((folder for folder in folders if (folder / INFO).is_file()), None)


def open_dataset(
    path: Path, root: Path, matcher: Matcher, options: LogOptions, megabytes: int
) -> list[Table]:
    info = _read_info(root / INFO)
    is_whole = path.suffix != ".parquet"
    files = sorted((root / "data").rglob("*.parquet")) if is_whole else [path]
    if not files:
        raise UserError(f"{path} is a LeRobot dataset, but has no Parquet files under data/")
    features = _features(root / INFO, info)
    frames = _read_frames(files, [EPISODE, CLOCK, *features.values()], megabytes)
    warnings = []
    if is_whole and info.total_frames not in (None, count := len(frames[CLOCK])):
        warnings.append(f"{path} lists {info.total_frames} frames, but its files hold {count}")

    named: dict[str, Signals] = {}
    for role, feature in features.items():
        entries = frames[feature].reshape(len(frames[feature]), -1).T.astype(float)
        names = _own_names(info.features[feature], len(entries))
        if not names and role == ACTION and len(entries) == len(named[STATE]):
            names = list(named[STATE])
        names = names or _names_by_order(
            f"{path}: {feature}", len(entries), matcher, options, warnings
        )
        named[role] = dict(zip(names, entries, strict=True))
    robot = info.robot_type or "an unnamed robot"
    motors = infer_motors(str(path), info.codebase_version, robot, named[STATE], options.motors)
    if ACTION in named and options.max_relative_target:
        named[ACTION] = clipped(named[STATE], named[ACTION], options.max_relative_target)
    elif ACTION in named and info.codebase_version.startswith("v3") and motors.scale != RADIANS:
        warnings += clipping_warnings(path, named[STATE], named[ACTION], frames[EPISODE])

    columns, units = {CLOCK: frames[CLOCK].astype(float)}, {CLOCK: "s"}
    for role, logged in named.items():
        for name, values in logged.items():
            heading = f"{role}/{motors.plain(name)}"
            columns[heading], units[heading] = motors.rezeroed(name, values), motors.unit(name)
            if not (match := matcher.match(heading)):
                continue
            column = matcher.columns[match.quantity]
            if motors.scale == RADIANS and _is_fractional_gripper(heading, values, column):
                if FRACTION not in units.values():
                    cause = f"{heading} is too large for its joint"
                    warnings.append(f"{path}: {cause}, and so taken as {FRACTION}")
                units[heading] = FRACTION
            elif not column.is_command and column.name not in options.unit:
                warnings += range_warnings(path, column, units[heading], values)
    episodes = _episodes(path, frames[EPISODE], options.episode, warnings)
    warnings += motors.warnings
    note = f"LeRobot {info.codebase_version} of {robot}, {len(episodes)} episode(s): {motors}"
    tables = []
    for episode, rows in episodes.items():
        table = table_of_arrays(str(path), select(columns, rows), "frame", rows, units, warnings)
        tables.append(replace(table, notes=[note], episode=episode))
    return tables


def _read_info(path: Path) -> Info:
    info = validated(Info, parse_json(read_bytes(path, megabytes=8), path), path)
    if not info.codebase_version.startswith(VERSIONS):
        raise UserError(
            f"{path} is in LeRobot's format {info.codebase_version}; v2 and v3 can be read"
        )
    return info


def _features(path: Path, info: Info) -> dict[str, str]:
    """The dataset's names for the state and, if it has one, the action."""
    held = {role: [n for n in names if n in info.features] for role, names in FEATURES.items()}
    if not held[STATE]:
        raise UserError(f"{path} has no feature {STATE}; it has {', '.join(info.features)}")
    return {role: names[0] for role, names in held.items() if names}


def _read_frames(files: Sequence[Path], names: Sequence[str], megabytes: int) -> Signals:
    parts, size = [], 0
    for file in files:
        parts.append(read_parquet(file, names, megabytes))
        size += sum(values.nbytes for values in parts[-1].values())
        if size > megabytes * MEGABYTE:
            raise UserError(f"{file} takes its dataset beyond the limit of {megabytes} MB")
    with array_errors(files[0].parent):
        frames = {name: np.concatenate([part[name] for part in parts]) for name in names}
        return frames | {name: frames[name].reshape(len(frames[name])) for name in (EPISODE, CLOCK)}


def _own_names(feature: Feature, count: int) -> list[str]:
    """The names of a feature's entries, or none if it does not name each one."""
    names = feature.names
    if isinstance(names, dict) and len(names) == 1:
        (names,) = names.values()
    if isinstance(names, list) and len(names) == 1 and isinstance(names[0], list):
        (names,) = names
    names = list(map(str, names)) if isinstance(names, list) else []
    is_own = len(set(names)) == count and not {*FEATURES[STATE], *FEATURES[ACTION]} & {*names}
    return names if is_own else []


def _names_by_order(
    origin: str, count: int, matcher: Matcher, options: LogOptions, warnings: list[str]
) -> list[str]:
    """The joints that the user has given, or else the rig's own if they are as many."""
    positions = [each for each in matcher.columns.values() if each.name.endswith(".position")]
    driven = [each.name.removesuffix(".position") for each in positions if each.needed]
    names = list(options.joints or driven)
    if len(names) != count:
        raise UserError(
            f"{origin} does not name its {count} entries; give the rig's joint for each, or none, "
            "with --joints A,B,…"
        )
    if not options.joints:
        warnings.append(
            f"{origin} names no joints, so they are taken in the rig's own order, as if by "
            f"--joints {','.join(names)}"
        )
    return [f"none{at}" if name == "none" else name for at, name in enumerate(names)]


def _is_fractional_gripper(heading: str, values: Array, column: Column) -> bool:
    """Whether it is a gripper that goes from 0 to 1, as ALOHA's do, where its joint cannot."""
    if "gripper" not in heading.lower() or not column.travel:
        return False
    (least, most), beyond = FRACTION_READINGS, column.travel[1] + np.ptp(column.travel) / 2
    return bool(least < np.nanmin(values) and beyond < np.nanmax(values) < most)


def _episodes(
    path: Path, indices: Array, only: Sequence[int], warnings: list[str]
) -> dict[int, Array]:
    """The rows of each episode that is wanted and long enough."""
    order = np.argsort(indices, kind="stable")
    numbers, starts = np.unique(indices[order], return_index=True)
    episodes = dict(zip(numbers.tolist(), np.split(order, starts[1:]), strict=False))
    if absent := set(only) - episodes.keys():
        held = f"{min(episodes)} to {max(episodes)}" if episodes else "none"
        raise UserError(f"{path} has no episode {min(absent)}; it has {held}")
    chosen = {number: rows for number, rows in episodes.items() if not only or number in only}
    kept = {number: rows for number, rows in chosen.items() if len(rows) >= FEWEST_FRAMES}
    if not kept:
        raise UserError(f"{path} has no episode of at least {FEWEST_FRAMES} frames")
    if short := sorted(chosen.keys() - kept.keys()):
        warnings.append(
            f"{path}: left out {len(short)} episode(s) of under {FEWEST_FRAMES} frames, the first "
            f"being {short[0]}"
        )
    return kept
