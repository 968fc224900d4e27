"""Questions to the user, at a terminal or through a pipe. The end of input counts as "no"."""

import sys
from collections.abc import Mapping

from sim2real.cli.common import messages

YES, NO = ("y", "yes"), ("n", "no", "q", "quit")
PIPED_ATTEMPTS = 3  # or `yes | sim2real setup` would repeat a failing step for ever


class Paused(Exception):
    """The user does not want to go on for now. The message says what is still to do."""


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def heading(text: str) -> None:
    messages.print(f"\n== {text}", style="bold")


def say(text: str, style: str | None = None) -> None:
    messages.print(text, style=style, soft_wrap=not messages.is_terminal)


def ask(question: str) -> str | None:
    """The line that was typed, or None at the end of input."""
    if is_interactive():
        _discard_type_ahead()
    messages.print(f"{question} ", end="", style="bold")
    try:
        line = sys.stdin.readline() if sys.stdin else ""
    except (OSError, UnicodeDecodeError):  # it is closed, or is not text
        line = ""
    if not (line and is_interactive()):
        messages.print(line.strip() if line else "(end of input)")
    return line.strip() if line else None


def confirm(question: str, default: bool) -> bool:
    while (answer := ask(f"{question} [{'Y/n' if default else 'y/N'}]")) is not None:
        if not answer:
            return default
        if answer.lower() in (*YES, *NO) or not is_interactive():
            return answer.lower() in YES
    return False


def confirm_action(question: str, default: bool = True) -> bool:
    """Ask before moving or changing the rig. Enter agrees at a terminal; a pipe must say yes."""
    return confirm(question, default and is_interactive())


def confirm_retry(question: str, attempts: int) -> bool:
    return (is_interactive() or attempts < PIPED_ATTEMPTS) and confirm(question, default=True)


def choose(
    question: str, options: Mapping[str, str], default: str | None, accepts_other: bool = False
) -> str | None:
    """Ask for one of `options`, by number or name. With `accepts_other`, any text will do."""
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    for number, option in numbered.items():
        say(f"  {number}. {option}: {options[option]}")
    while (answer := ask(f"{question} [{default}]" if default else question)) is not None:
        if answer.lower() in NO:
            break
        if not answer or answer.lower() in YES:
            if default:
                return default
        elif answer in numbered:
            return numbered[answer]
        elif answer in options or (accepts_other and not answer.isdigit()):
            return answer
        if not is_interactive():
            break
    return None


def _discard_type_ahead() -> None:
    """A key pressed while the rig moved must not start its next motion."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
