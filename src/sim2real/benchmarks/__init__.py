"""What `sim2real bench` measures."""

import sim2real.learn  # noqa: F401 - it sets OpenMP up, which must come before torch
