"""Lost steps: moments at which a joint did not go where its step count says.

Such a joint has no sensor, and shows only in the others. So in each window with a sudden error,
three accounts are tried on them: that the joint slipped, that something was knocked, and that a
sensor's reading jumped.
"""

from dataclasses import dataclass, fields
from itertools import combinations, pairwise

import numpy as np

from sim2real.core.signals import Array
from sim2real.identify.probe import Probe
from sim2real.identify.run import Run, Span
from sim2real.identify.starts import Leftovers, noise_variance

NUDGE = 0.02  # of the counted joint, in its unit, for finite differences
LONGEST_SLIP = 0.12  # s, unless the joint simply stands still
MOST_LOST = 1.2  # of what was counted meanwhile: all of it, with room for error
MARGIN = 3  # readings that are added at each end of a window, so that its edges are seen too
MOMENTS = 3  # within a tick, at which a knock is tried
MOST_LEFT = 0.2  # of a window's squared error beyond noise, once a slip is allowed for
OF_RIVALS = 0.6  # the most that a slip may leave, of what the other accounts leave


@dataclass(frozen=True)
class Slip:
    seconds: float
    size: float  # how far the joint was left from its count


@dataclass(frozen=True, kw_only=True)
class Nudged(Run):
    """A run whose led joint is shifted. That is added after the smoothing, as a slip is abrupt."""

    during: tuple[float, float]  # s

    def smooth_path(self, name: str, span: Span, seconds: Array) -> Array:
        shift = np.interp(seconds, self.during, (0, NUDGE))
        return super().smooth_path(name, span, seconds) + shift


def find_slip(probe: Probe, span: Span, values: dict[str, float]) -> Slip | None:
    """The slip of the probe's `led` joint that explains this window, if one does."""
    run, counted = probe.run, probe.stage.led[0]
    start, end = max(span[0] - MARGIN, 0), min(span[1] + MARGIN, len(run.seconds))
    # Half ticks, but for the first, in which a shift would pass for the window's start.
    edges = np.interp(np.arange(start + 0.5, end - 0.9, 0.5), range(len(run.seconds)), run.seconds)
    content = {each.name: getattr(run, each.name) for each in fields(Run)}
    nudged = [Nudged(**content, during=each) for each in pairwise(edges)]
    here = Leftovers(probe.problem([(each, (start, end)) for each in (run, *nudged)]), values)
    errors = here.errors
    error, responses = errors[0], (errors[0] - errors[1:]) / NUDGE  # to a shift in each half tick
    seconds, moves = edges[:-1], np.diff(np.interp(edges, run.seconds, run[counted]))

    order = np.arange(len(seconds))
    spells = list(combinations(range(len(seconds) + 1), 2))
    brief = [(i, j) for i, j in spells if seconds[j - 1] - seconds[i] < LONGEST_SLIP]
    # Sliding evenly for a moment, or losing what was counted meanwhile.
    slides = [(i <= order) & (order < j) for i, j in brief]
    slips = np.array(slides + [-moves * ((i <= order) & (order < j)) for i, j in spells])
    jumps = np.tril(np.ones((len(error), len(error))), -1)
    others = np.column_stack([jumps, _knocks(here.by_start[0])])
    rivals = here.unexplained(np.broadcast_to(others, (len(errors), *others.shape)))[0].T
    # A slide that never ends is a knock too, and a truer one where errors grow fast.
    rivals = np.vstack([rivals, (order[:, None] <= order) @ responses])

    amounts, left = _fitted(error, slips @ responses)
    is_stall = np.arange(len(slips)) >= len(slides)
    left[is_stall & ((amounts < 0) | (amounts > MOST_LOST))] = error @ error
    noise, best = len(error) * noise_variance(error[None]), int(np.argmin(left))
    noise = min(noise, left[best])
    if left[best] - noise > MOST_LEFT * (error @ error - noise):
        return None
    if left[best] > OF_RIVALS * _fitted(error, rivals)[1].min():
        return None
    shift = np.cumsum(amounts[best] * slips[best])
    return Slip(float(seconds[np.flatnonzero(slips[best])[0]]), float(np.abs(shift).max()))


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
