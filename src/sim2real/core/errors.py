"""Errors that a user can fix, and notices of choices that were made for them."""

import sys
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import takewhile
from traceback import walk_stack


class UserError(Exception):
    """Bad input or a faulty set-up. The message names the cause and is shown with no traceback."""


class Notice(UserWarning):
    """Something doubtful that does not stop the work. The command line prints each one once."""


def notify(*messages: str) -> None:
    """Give each `Notice`, which Python shows with the line of the user's code that led to it."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    ours = takewhile(lambda name: name.startswith(("sim2real.", "contextlib")), modules)
    level = 1 + len(list(ours))
    for message in messages:
        warnings.warn(message, Notice, stacklevel=level)


def unknown_name(names: Iterable[object], valid: Collection[str], kind: str = "name") -> str | None:
    """A message about the first of `names` that is not valid, if there is one."""
    for name in names:
        if name not in valid:
            close = get_close_matches(str(name), valid, n=1)
            guess = f" (did you mean {close[0]}?)" if close else ""
            return f"unknown {kind} {name!r}{guess}; valid: {', '.join(valid)}"
    return None
