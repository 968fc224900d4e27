"""Turns the system's failures that a user can cure into a `UserError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from sim2real.core.errors import UserError
from sim2real.core.files import OUT_OF_ROOM

EXTRAS = {
    **dict.fromkeys(("torch", "stable_baselines3", "sb3_contrib", "tensorboard"), "train"),
    **dict.fromkeys(("av", "cv2"), "video"),
    "bleak": "ble",
    "ray": "sweep",
}


@contextmanager
def as_user_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        advice = f"install sim2real with its `{extra}` extra"
        raise UserError(f"{error.name} is not installed; {advice}") from error
    except MemoryError as error:
        advice = "ask for fewer worlds or a smaller network"
        raise UserError(f"there is not enough memory for this; {advice}") from error
    except OSError as error:
        if error.filename:
            raise UserError(f"{error.filename}: {error.strerror}") from error
        if error.errno in OUT_OF_ROOM:  # a failure to write one of our own outputs names it
            places = "standard output, or a cache or scratch file"
            raise UserError(f"cannot write to {places}: {error.strerror}") from error
        raise UserError(str(error)) from error
