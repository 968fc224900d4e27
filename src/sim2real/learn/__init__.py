"""Training with Stable-Baselines3, for any rig. Only this folder imports torch."""

import os

# OpenMP reads this when torch loads it. Otherwise its idle threads spin on the simulator's cores.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
