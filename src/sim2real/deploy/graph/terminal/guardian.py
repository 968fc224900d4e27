"""A script that restores a terminal's mode when its input ends: when its parent is killed.

It imports only what is built in, so that it starts in a few milliseconds.
"""

import sys

if __name__ == "__main__" and sys.platform != "win32":
    import termios

    terminal, input_flags, local_flags, usual_flags = map(int, sys.argv[1:])
    sys.stdin.read()
    try:
        mode = termios.tcgetattr(terminal)
        if (mode[0], mode[3]) == (input_flags, local_flags):  # else a shell has set its own
            mode[3] = usual_flags
            termios.tcsetattr(terminal, termios.TCSANOW, mode)
    except termios.error:  # the terminal has gone too
        pass
