"""The arm's logged path, and lost steps: moments at which the arm did not follow that path.

The arm has no sensor, so a slip shows only in the pendulum. In each window with a sudden error,
three explanations are fitted: the arm slipped, the pendulum was knocked, or its reading jumped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import scipy

from sim2real import Array, Probe, Run, Signals

NUDGE = 0.02  # rad of the arm, for finite differences
SLIPPED_SHARE, FEWEST_SLIPS = 1 / 3, 2  # of the windows, that slips must explain; one may be chance
LONGEST_SLIP = 0.12  # s, unless the arm simply stands still
MOST_LOST = 1.2  # of what was counted meanwhile: all of it, with room for error
MARGIN = 3  # readings that are added at each end of a window, so that its edges are seen too
MOMENTS = 3  # within a tick, at which a knock is tried
MOST_LEFT = 0.2  # of a window's squared error beyond noise, once a slip is allowed for
OF_RIVALS = 0.6  # the most that a slip may leave, of what the other explanations leave
Span = tuple[int, int]  # a window's first reading, and the one after its last
BANDWIDTH = 150.0  # rad/s, above which the path's wiggles are taken for noise


def arm_path(run: Run, span: Span, seconds: Array, nudge: tuple | None = None) -> Signals:
    """A `Run.forcing`: a smoothing spline through the arm's readings, perhaps with a nudge."""
    near = slice(max(span[0] - 4, 0), span[1] + 4)
    times, smoothing = run.seconds[near], 1 / np.diff(run.seconds[near]).mean() / BANDWIDTH**4
    angle = scipy.interpolate.make_smoothing_spline(times, run["arm"][near], lam=smoothing)(seconds)
    if nudge:  # between these two times; after the smoothing, as a slip is abrupt
        angle += np.interp(seconds, nudge, (0, NUDGE))
    # A window starts at the path's own speed, or its first step would be a jolt.
    speed = np.diff(angle, append=angle[-1]) / (seconds[1] - seconds[0])
    return {"arm": angle, "arm_speed": speed}


def lost_steps(
    probe: Probe, spans: Sequence[Span], values: Mapping[str, float]
) -> tuple[str, str, str] | None:
    """The cause, statement and evidence, if slips explain enough of these windows."""
    slips = [slip for span in spans if (slip := _find_slip(probe, span, values))]
    if len(slips) < max(FEWEST_SLIPS, SLIPPED_SHARE * len(spans)):
        return None
    times, sizes = zip(*slips, strict=True)
    evidence = (
        f"In {len(slips)} of the {len(spans)} worst, at {', '.join(f'{t:.1f}' for t in times)} s, "
        f"the motion fits a slip of the arm from its step count, of about {np.median(sizes):.2g} "
        "rad; a knock or a jump in the reading fits less well."
    )
    return "lost_steps", "The arm loses steps.", evidence


def _find_slip(probe: Probe, span: Span, values: Mapping[str, float]) -> tuple[float, float] | None:
    """The time (s) and size (rad) of the slip that explains this window, if one does."""
    run = probe.run
    start, end = max(span[0] - MARGIN, 0), min(span[1] + MARGIN, len(run.seconds))
    # Half ticks, but for the first, in which a shift would pass for the window's start.
    edges = np.interp(np.arange(start + 0.5, end - 0.9, 0.5), range(len(run.seconds)), run.seconds)
    nudged = [replace(run, forcing=partial(arm_path, nudge=each)) for each in pairwise(edges)]
    here = probe.residuals([(each, (start, end)) for each in (run, *nudged)], values)
    errors = here.errors
    error, responses = errors[0], (errors[0] - errors[1:]) / NUDGE  # to a shift in each half tick
    seconds, moves = edges[:-1], np.diff(np.interp(edges, run.seconds, run["arm"]))

    order = np.arange(len(seconds))
    intervals = list(combinations(range(len(seconds) + 1), 2))
    brief = [(i, j) for i, j in intervals if seconds[j - 1] - seconds[i] < LONGEST_SLIP]
    # Sliding evenly for a moment, or losing what was counted meanwhile.
    slides = [(i <= order) & (order < j) for i, j in brief]
    slips = np.array(slides + [-moves * ((i <= order) & (order < j)) for i, j in intervals])
    jumps = np.tril(np.ones((len(error), len(error))), -1)
    others = np.column_stack([jumps, _knocks(here.by_start[0])])
    rivals = here.unexplained(np.broadcast_to(others, (len(errors), *others.shape)))[0].T
    # A slide that never ends is a knock too, and a truer one where errors grow fast.
    rivals = np.vstack([rivals, (order[:, None] <= order) @ responses])

    amounts, left = _fitted(error, slips @ responses)
    is_stall = np.arange(len(slips)) >= len(slides)
    left[is_stall & ((amounts < 0) | (amounts > MOST_LOST))] = error @ error
    noise, best = len(error) * here.white_noise(0), int(np.argmin(left))
    noise = min(noise, left[best])
    if left[best] - noise > MOST_LEFT * (error @ error - noise):
        return None
    if left[best] > OF_RIVALS * _fitted(error, rivals)[1].min():
        return None
    shift = np.cumsum(amounts[best] * slips[best])
    return float(seconds[np.flatnonzero(slips[best])[0]]), float(np.abs(shift).max())


def _knocks(free_motions: Array) -> Array:
    """What a knock at each moment would add to the readings, as sample × knock.

    With u and v the motions from a change of the start's position and of its speed, the motion
    that sets out from nothing at time τ is u(τ)·v(t) − v(τ)·u(t). A push is several in a row.
    """
    u, v = free_motions.T[:2]
    samples = np.arange(len(u))
    moments = np.arange(0, len(u) - 1, 1 / MOMENTS)
    then_u, then_v = (np.interp(moments, samples, each) for each in (u, v))
    knocks = (np.outer(v, then_u) - np.outer(u, then_v)) * (samples[:, None] > moments)
    later = np.arange(len(moments))[:, None] - np.arange(len(moments))
    pushes = [(later >= 0) & (later < count) for count in (1, 2 * MOMENTS, 5 * MOMENTS)]
    return knocks @ np.hstack(pushes)


def _fitted(error: Array, shapes: Array) -> tuple[Array, Array]:
    """How much of each shape best matches the error, and the squared error that it leaves."""
    overlaps = shapes @ error
    amounts = overlaps / np.maximum(np.square(shapes).sum(axis=1), 1e-12)
    return amounts, error @ error - amounts * overlaps
