"""The arm's logged path, which a replay can follow in place of the commands."""

import numpy as np
import scipy

from sim2real import Array, Run, Signals

Span = tuple[int, int]  # a window's first reading, and the one after its last
BANDWIDTH = 150.0  # rad/s, above which the path's wiggles are taken for noise


def arm_path(run: Run, span: Span, seconds: Array, shift: Array | float = 0.0) -> Signals:
    """A `Run.forcing`: a smoothing spline through the arm's readings, plus `shift` (rad)."""
    near = slice(max(span[0] - 4, 0), span[1] + 4)
    times, smoothing = run.seconds[near], 1 / np.diff(run.seconds[near]).mean() / BANDWIDTH**4
    angle = scipy.interpolate.make_smoothing_spline(times, run["arm"][near], lam=smoothing)(seconds)
    angle += shift
    # A window starts at the path's own speed, or its first step would be a jolt.
    speed = np.diff(angle, append=angle[-1]) / (seconds[1] - seconds[0])
    return {"arm": angle, "arm_speed": speed}
