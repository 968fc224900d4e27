"""Checks what a rig's own functions give, where a mistake would fail far away or not at all."""

from typing import Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array


def one_each(values: Any, count: int, subject: str, flags: bool = False) -> Array:
    """What a rig's function gave, once it is seen to be one number, or one flag, for each world."""
    shape = getattr(values, "shape", None)
    if shape != (count,):
        gave = f"an array of shape {shape}" if shape else repr(values)
        raise UserError(f"{subject} must give an array with one entry a world, not {gave}")
    if flags and values.dtype != np.bool_:
        raise UserError(f"{subject} must give true or false for each world, as a comparison does")
    return values
