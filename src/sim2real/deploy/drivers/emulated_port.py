"""Serves a bench on a pseudo-terminal, where a host takes it for the real rig."""

import math
import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sim2real.core.errors import UserError
from sim2real.deploy.avr.bench import Bench
from sim2real.deploy.drivers.ports import mark_emulated
from sim2real.rig.world import RUNNING


def serve(
    bench: Bench,
    link: Path | None,
    say: Callable[[str], None],
    until: Callable[[], bool],
    start_after: float = math.inf,
) -> dict[str, Any]:
    """Run in real time. As with a USB cable, opening the port resets the board.

    Args:
        start_after: Seconds from then until someone starts the board's student.
    """
    if sys.platform == "win32":
        raise UserError("`emulate` needs a pseudo-terminal, which Windows lacks: use port:=sim")
    import tty

    master, slave = os.openpty()
    tty.setraw(slave)
    device = os.ttyname(slave)
    mark_emulated(Path(device))
    os.close(slave)
    os.set_blocking(master, False)
    poller = select.poll()
    poller.register(master, select.POLLIN)
    if link:
        link.symlink_to(device)
    say(f"the board is on port:={link or device}")
    origin, was_open, outcome = time.perf_counter() - bench.time, False, RUNNING
    start_at, starting = math.inf, bench.starting()
    try:
        while not until():
            time.sleep(max(0, origin + bench.time - time.perf_counter()))
            # After a pause, go on from now, rather than race ahead of the host to catch up.
            origin = max(origin, time.perf_counter() - bench.time - 0.02)
            events = sum(event for _, event in poller.poll(0))
            is_open = not events & select.POLLHUP
            if is_open and not was_open:
                bench.board.reset()
                start_at, starting = bench.time + start_after, bench.starting()
            was_open = is_open
            if bench.time >= start_at:
                start_at = bench.time + next(starting, math.inf)
            with suppress(OSError):  # the host may close the port, or stop reading, at any time
                if events & select.POLLIN:
                    bench.write(os.read(master, 4096))
            if (output := bench.advance(bench.slice)) and is_open:
                with suppress(OSError):
                    os.write(master, output)
            if outcome != bench.plant.world.outcome[0]:
                outcome = bench.plant.world.outcome[0]
                say(f"outcome: {outcome}")
    finally:
        os.close(master)
        if link:
            link.unlink()
    return bench.result()
