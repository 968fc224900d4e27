"""Assigns the entries of unnamed lists, such as `data[0]`, to the rig's joints."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from sim2real.core.errors import UserError, unknown_name
from sim2real.data.logs.headings import JOINT_FIELD, field_named, field_of, names_commands
from sim2real.data.logs.matching import Matcher
from sim2real.data.logs.table import Table, forward_filled
from sim2real.rig.columns import Column

ENTRY = re.compile(r"(.+?)(?:\[(\d+)\]|[./](\d+))")
COMMAND = "command"
BETTER = 0.5  # another order is taken if it cuts the error between targets and positions to this


def assign_lists(
    table: Table, matcher: Matcher, order: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """The heading of each column that a list holds, by its name, and the warnings.

    `order` is the `--joints` flag. Without it, the order is inferred, with a warning.
    """
    parts = (name.rpartition(".") for name in matcher.columns)
    joints = list(dict.fromkeys(joint for joint, _, kind in parts if kind == "position"))
    if not joints and order:
        raise UserError("--joints is for rigs whose logs are joint logs; use --column NAME=HEADING")
    if fault := unknown_name([each for each in order if each != "none"], joints, "joint"):
        raise UserError(f"--joints: {fault}")
    assigned, warnings = _renamed(table, matcher, order), []
    lists = _lists(table.headings)
    for kind in "position", "velocity", COMMAND:
        found = matcher.quantities(table.headings) | assigned.keys()
        names = (f"{joint}.{kind}" for joint in order or joints)
        free = [n for n in names if n.startswith("none.") or n in matcher.columns.keys() - found]
        columns = [matcher.columns[name] for name in free if name in matcher.columns]
        suitable = [entries for name, entries in lists.items() if _suits(name, kind, columns)]
        if order and kind == COMMAND and columns and not suitable:  # whatever it is called
            unnamed = (entries for name, entries in lists.items() if not field_named(name))
            suitable = [entries for entries in unnamed if len(entries) == len(order)]
        if not suitable:
            continue
        entries = [each for group in sorted(suitable, key=len, reverse=True) for each in group]
        followers = [] if order else _followers(table, matcher, entries, free, assigned)
        if len(taken := followers or free) != len(entries):
            raise UserError(
                f"{table.origin} has {len(entries)} unnamed values, {entries[0]} to {entries[-1]}, "
                f"for {', '.join(free)}; name their joints in order with --joints A,B,… (none for "
                "one that is not the rig's), or in a bag leave topics out with --topic"
            )
        pairs = zip(taken, entries, strict=True)
        assigned |= {name: entry for name, entry in pairs if name in matcher.columns}
        if not order and len(free) > 1:
            reason = "by the joints that follow them" if followers else "in the rig's own order"
            warnings.append(
                f"{table.origin}: {entries[0]} to {entries[-1]} name no joints, so they are taken "
                f"{reason}, as if by --joints {','.join(n.rpartition('.')[0] for n in taken)}"
            )
    return assigned, warnings


def _renamed(table: Table, matcher: Matcher, order: Sequence[str]) -> dict[str, str]:
    """If a log has its own names for the joints, `order` gives the rig's name for each."""
    fields = [match for heading in table.headings if (match := JOINT_FIELD.fullmatch(heading))]
    theirs = list(dict.fromkeys(match["joint"] for match in fields))
    wanted = {f"{joint}.position" for joint in order if joint != "none"}
    needed = {name for name in wanted if matcher.columns[name].needed}
    if not theirs or needed <= matcher.quantities(table.headings):
        return {}
    if len(order) != len(theirs):
        raise UserError(
            f"--joints needs one of the rig's joints, or none, for each of {', '.join(theirs)}"
        )
    ours, renamed = dict(zip(theirs, order, strict=True)), {}
    for match in fields:
        start, end = match.span("joint")
        if found := matcher.match(match[0][:start] + ours[match["joint"]] + match[0][end:]):
            renamed[found.quantity] = match[0]
    return renamed


def _lists(headings: Sequence[str]) -> dict[str, list[str]]:
    """The headings of each list's entries, in order, by the list's name."""
    lists = defaultdict(list)
    for heading in headings:
        if match := ENTRY.fullmatch(heading):
            lists[match[1]].append((int(match[2] or match[3]), heading))
    return {name: [heading for _, heading in sorted(each)] for name, each in lists.items()}


def _suits(name: str, kind: str, columns: Sequence[Column]) -> bool:
    if not columns or names_commands(name) != (kind == COMMAND):
        return False
    named = field_named(name)
    return named in {field_of(column.unit) for column in columns} or (kind == COMMAND and not named)


def _followers(
    table: Table,
    matcher: Matcher,
    entries: Sequence[str],
    names: Sequence[str],
    assigned: Mapping[str, str],
) -> list[str]:
    """The one of `names` whose joint follows each entry; none if the rig's own order will do."""
    matched = {match.quantity: each for each in table.headings if (match := matcher.match(each))}
    positions = [{**matched, **assigned}.get(matcher.columns[n].target_of or "") for n in names]
    if len(entries) > len(names) or not all(positions):
        return []
    wanted = [table.headings.index(each) for each in (*entries, *positions)]
    values = np.array([forward_filled(column) for column in table.read(wanted).columns])
    values = values[:, np.isfinite(values).all(axis=0)]
    if not values.size:
        return []
    targets, measured = values[: len(entries)], values[len(entries) :]
    distances = np.array([np.abs(measured - target).mean(axis=1) for target in targets])
    rows, best = scipy.optimize.linear_sum_assignment(distances)
    is_better = distances[rows, best].sum() < BETTER * np.trace(distances)
    return [names[at] for at in best] if is_better or len(entries) < len(names) else []
