"""A script that writes to a serial port when its input ends: when its parent is killed.

Its arguments are the port, the baud rate, and the bytes in hex.
"""

import sys
import time
from contextlib import suppress

REPEATS, PERIOD = 10, 0.02  # since any write may be lost; and s

if __name__ == "__main__":
    import serial

    port, baud, words = sys.argv[1:]
    sys.stdin.read()
    for _ in range(REPEATS):
        with suppress(OSError), serial.Serial(port, int(baud)) as link:
            link.write(bytes.fromhex(words))
            link.flush()
        time.sleep(PERIOD)
