"""The `sim2real` command. To start quickly, it imports only the command that was asked for."""

import atexit
import gc
import io
import sys

from sim2real.cli.overview import overview


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it lacks most of Unicode
        sys.stdout.reconfigure(errors="backslashreplace")
    if len(sys.argv) < 2:
        print(overview(), file=sys.stderr)
        sys.exit(2)
    if sys.argv[1] in ("--help", "-h"):
        print(overview())
        sys.exit(0)

    # Searching torch's objects for garbage would take a second, at the start and at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from sim2real.cli.common import app, fail, printing_notices, register
    from sim2real.core.errors import UserError
    from sim2real.core.interrupts import exiting_cleanly
    from sim2real.core.outputs import one_command
    from sim2real.workflow.errors import as_user_errors

    try:
        with as_user_errors(), exiting_cleanly(), printing_notices(), one_command():
            register(sys.argv[1])
            app(prog_name="sim2real")
    except UserError as error:
        fail(str(error))
