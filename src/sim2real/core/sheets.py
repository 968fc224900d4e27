"""Tables as plain data, which a terminal or a page can show."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    marked: Collection[int] = ()  # the rows that a page highlights as faults


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value != value:
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {shown(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value))}]"
    return str(value)


def json_text(content: Any, indent: int | None = None) -> str:
    """JSON has no NaN or infinity, so a figure that does not exist is null."""
    plain = json.dumps(content, default=lambda value: value.tolist())
    return json.dumps(json.loads(plain, parse_constant=lambda _: None), indent=indent)


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def with_interval(figures: Mapping[str, Any], name: str) -> str:
    interval = figures.get(f"{name}_interval")
    return f"{shown(figures[name])} {shown(interval)}" if interval else shown(figures[name])


def parameter_sheet(parameters: Mapping[str, Mapping[str, Any]]) -> Sheet:
    rows = [
        [
            *(name, p["value"], p["unit"]),
            [p["low"], p["high"]] if p["identified"] else "not identified",
            *(p["range"], p["source"]),
        ]
        for name, p in sorted(parameters.items(), key=lambda item: not item[1]["identified"])
    ]
    header = ["parameter", "value", "unit", "95% interval", "training range", "source"]
    return Sheet("Parameters", header, rows)
