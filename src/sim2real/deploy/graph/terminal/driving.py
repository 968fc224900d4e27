"""`sim2real drive`: sends the keys that are held, as joystick axes, to the graph's safety stop."""

import math
import sys
import time
from contextlib import closing

from sim2real.core.errors import UserError
from sim2real.core.interrupts import catching, catching_interrupts
from sim2real.deploy.graph.remote import NoAnswer, Remote
from sim2real.deploy.graph.summary import Summary
from sim2real.deploy.graph.terminal.console import Console
from sim2real.deploy.graph.terminal.keyboard import STOP_KEYS, Keyboard
from sim2real.deploy.graph.terminal.line import StatusLine
from sim2real.deploy.graph.terminal.screen import redirecting_output

PERIOD = 0.05  # s between messages to the graph
# A terminal never says that a key was let go. It repeats one that is held, after a longer pause.
FIRST_HOLD, REPEAT_HOLD = 0.5, 0.25  # s
DIRECTIONS = {"up": (1, 0), "down": (-1, 0), "left": (0, 1), "right": (0, -1)}  # ahead, to the left
DIRECTIONS |= zip("wsad", list(DIRECTIONS.values()), strict=True)
# A terminal repeats only one key, so a curve needs its own. These are teleop_twist_keyboard's.
CURVES = {"u": (1, 1), "o": (1, -1), "m": (-1, -1), ".": (-1, 1)}
SIDEWAYS = {"j": (0, 0, 1), "l": (0, 0, -1)}  # for a robot that has a third axis
FULL_LEVEL, FIRST_LEVEL = 10, 6  # tenths
FIRST_SPEED = 1.0  # m/s, since that level would send a racing car into the wall
LEVEL_CHANGES = {"+": 1, "=": 1, "-": -1, "_": -1}


class KeyJoystick:
    """Turns held keys into a value from −1 to 1 for each axis.

    Args:
        top_speed: In m/s, if the axes are ahead, turning left and perhaps stepping left.
            Otherwise Tab chooses an axis.
    """

    def __init__(self, axes: list[str], top_speed: float | None) -> None:
        self._axes, self._is_mobile = axes, top_speed is not None
        self._sidesteps = self._is_mobile and len(axes) > 2
        self._directions: dict[str, tuple[int, ...]] = {**DIRECTIONS}
        self._directions |= CURVES if self._is_mobile else {}
        self._directions |= SIDEWAYS if self._sidesteps else {}
        self._chosen, self._level = 0, FIRST_LEVEL
        if top_speed:
            self._level = min(max(round(FULL_LEVEL * FIRST_SPEED / top_speed), 1), FIRST_LEVEL)
        self._held, self._until = "", -math.inf

    @property
    def instructions(self) -> str:
        steering = "steer; U and O curve ahead, M and . back" if self._is_mobile else "move the rig"
        steering += "; J and L step sideways" * self._sidesteps
        choosing = "" if self._is_mobile or len(self._axes) < 2 else "Tab chooses what moves, "
        return (
            f"Hold the arrows or W A S D to {steering}.\n"
            f"Enter arms, Space stops, {choosing}+ and - set the pace, q leaves."
        )

    @property
    def setting(self) -> str:
        pace = f"{self._level / FULL_LEVEL:.0%}"
        return pace if self._is_mobile else f"{self._axes[self._chosen]} {pace}"

    def press(self, key: str, now: float) -> None:
        """Any other key ends a terminal's repeats, so it lets go of the one that was held."""
        is_repeat = key == self._held and now < self._until
        self._held, self._until = key, now + (REPEAT_HOLD if is_repeat else FIRST_HOLD)
        self._level = min(max(self._level + LEVEL_CHANGES.get(key, 0), 1), FULL_LEVEL)
        self._chosen = (self._chosen + (key == "tab")) % len(self._axes)

    def release(self) -> None:
        self._held = ""

    def values(self, now: float) -> dict[str, float]:
        if self._held not in self._directions or now >= self._until:
            return {}
        level = self._level / FULL_LEVEL
        pushes = [each * level for each in self._directions[self._held]]
        if self._is_mobile:
            return dict(zip(self._axes, pushes, strict=False))
        return {self._axes[self._chosen]: sum(pushes)}


def drive(remote: Remote) -> bool:
    """Steer until q or Ctrl-C, and return whether the keys took over from the policy.

    However this ends, the connection closes. If the keys took over, the graph then disarms.
    Otherwise they were asking the policy for a velocity, which falls to zero.
    """
    is_live = sys.stderr.isatty()
    with (
        catching_interrupts() as interrupted,
        catching("SIGTSTP") as suspensions,
        redirecting_output() as screen,
        closing(Keyboard()) as keyboard,
        remote,
    ):
        about = remote.ask("axes")
        joystick, line, why = KeyJoystick(about["axes"], about["top_speed"]), StatusLine(), ""
        keyboard.read(0)
        remote.ask("steer")
        print(joystick.instructions)
        while not interrupted() and "q" not in (keys := keyboard.read(PERIOD)):
            if suspensions:
                suspensions.clear()
                joystick.release()
                remote.close()
                Console(remote, screen, keyboard).suspend_process()
            elif not keyboard.is_in_foreground:  # it gets no keys, so it must not steer
                remote.close()
            else:
                summary = _steer(remote, joystick, keys)
                if summary.why not in ("", why):
                    hint = " (Enter arms)" if summary.state == "disarmed" else ""
                    print(f"{summary.state}: {summary.why}{hint}")
                why = summary.why
                if is_live:
                    text = line.text(summary, screen.width - len(joystick.setting) - 1)
                    screen.show(f"{joystick.setting} {text}"[: screen.width])
    return bool(about["takes_over"])


def _steer(remote: Remote, joystick: KeyJoystick, keys: list[str]) -> Summary:
    for key in keys:
        joystick.press(key, time.perf_counter())
    try:
        if is_stop := bool(set(keys) & set(STOP_KEYS)):
            joystick.release()
            remote.ask("stop")
        # First, so that what is armed is never the policy.
        remote.ask("steer", joystick.values(time.perf_counter()))
        if "enter" in keys and not is_stop:
            remote.ask("arm")
        return remote.summary()
    except NoAnswer:
        raise UserError("the graph has ended, or does not answer; steering has stopped") from None
