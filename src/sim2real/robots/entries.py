"""Entries of a new rig's params.yaml."""

from typing import Any

Entry = dict[str, Any]
DAY_TO_DAY = (0.9, 1.1)  # times a fitted value: a warmer motor, a lower supply


def entry(
    value: float, unit: str, usual: tuple[float, float], plausible: tuple[float, float], **more: Any
) -> Entry:
    """A first guess, with the range that is `usual` and the one that is `plausible`."""

    def short(number: float) -> float:
        return float(f"{number:.6g}") + 0.0  # never -0.0

    limits = {"range": [*map(short, usual)], "plausible": [*map(short, plausible)]}
    return {"value": short(value), "unit": unit, **limits, **more}
