"""The `sim2real` command. It imports only what the command in hand needs, so that it is quick."""

import io
import os
import sys

from sim2real.cli.overview import overview

EXTRAS = {
    **dict.fromkeys(("torch", "stable_baselines3", "sb3_contrib", "tensorboard"), "train"),
    **dict.fromkeys(("av", "cv2"), "video"),
    "bleak": "ble",
    "ray": "sweep",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it lacks most of Unicode
        sys.stdout.reconfigure(errors="backslashreplace")
    if len(sys.argv) < 2:
        print(overview(), file=sys.stderr)
        sys.exit(2)
    if sys.argv[1] in ("--help", "-h"):
        print(overview())
        sys.exit(0)

    # Or torch's idle threads would go on spinning, on the cores that MuJoCo's need next.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    from sim2real.cli.common import app, fail, printing_notices, register
    from sim2real.core.errors import UserError
    from sim2real.core.files import OUT_OF_ROOM
    from sim2real.core.interrupts import exiting_cleanly
    from sim2real.core.outputs import one_command

    try:
        register(sys.argv[1])
        with exiting_cleanly(), printing_notices(), one_command():
            app(prog_name="sim2real")
    except UserError as error:
        fail(str(error))
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        fail(f"{error.name} is not installed; install sim2real with its `{extra}` extra")
    except MemoryError:
        fail("there is not enough memory for this; ask for fewer worlds or a smaller network")
    except OSError as error:
        if error.errno in OUT_OF_ROOM and not error.filename:  # our own files are named already
            fail(f"cannot write to standard output, or a cache or scratch file: {error.strerror}")
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
