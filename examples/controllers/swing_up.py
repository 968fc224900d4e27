"""A start for a controller of your own, which builds on the pendulum's `--policy lqr`.

sim2real eval pendulum --policy swing_up.py
"""

from runpy import run_path

from sim2real import CONFIG

Lqr = run_path(str(CONFIG / "pendulum" / "swing_up.py"))["Controller"]


class Controller(Lqr):
    """Override `pump` to swing up in another way, or `lqr` to balance with other gains."""
