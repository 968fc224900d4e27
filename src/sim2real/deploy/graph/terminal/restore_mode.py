"""A script that restores a terminal's mode when its parent says so, or is killed.

Its standard output is the terminal. It imports very little, so it starts quickly.
"""

import signal
import sys

if __name__ == "__main__" and sys.platform != "win32":
    import termios

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it must outlast its parent
    input_flags, local_flags, usual_flags = map(int, sys.argv[1:])
    sys.stdin.readline()
    mode = termios.tcgetattr(sys.stdout)
    if (mode[0], mode[3]) == (input_flags, local_flags):  # else a shell has set its own
        mode[3] = usual_flags
        termios.tcsetattr(sys.stdout, termios.TCSANOW, mode)
