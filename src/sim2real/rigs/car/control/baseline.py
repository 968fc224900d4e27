"""A PD line follower, as a baseline for learned policies, and the search for its gains."""

from collections.abc import Callable

import numpy as np
import scipy

from sim2real import Array, Baseline, Params, Rig, Scenario, Signals, UserError, run_episodes
from sim2real.rigs.car.control.calibration import IR

# In units of action: forward drive, steering by error and by its change, and the same two
# drives while searching for a lost line.
GAIN_BOUNDS = {
    "forward": (0.1, 1.0),
    "proportional": (0.0, 2.0),
    "derivative": (0.0, 4.0),
    "search_forward": (-0.5, 0.5),
    "search_turn": (0.2, 1.5),
}
DERIVATIVE_FRAMES = 3


def pd(observation: Signals, params: Params) -> Signals:
    if (gains := params.baseline).keys() != GAIN_BOUNDS.keys():
        raise UserError(f"the params' baseline needs exactly: {', '.join(GAIN_BOUNDS)}")
    ir = np.array([observation[name][:, -1 - DERIVATIVE_FRAMES :] for name in IR])
    left, centre, right = ir - ir.min(axis=0)
    error = (left - right) / (left + centre + right + 0.1)  # line to the left, in each frame
    turn = gains["proportional"] * error[:, -1]
    turn += gains["derivative"] * (error[:, -1] - error[:, 0]) / DERIVATIVE_FRAMES
    # A line that vanished from under the middle is a gap, to be crossed straight on.
    last_side, blind_time = observation["last_side"], observation["blind_time"]
    searching = (blind_time > 0) & ((np.abs(last_side) > 0.25) | (blind_time > 0.5))
    turn = np.where(searching, gains["search_turn"] * np.sign(last_side), turn)
    forward = np.where(searching, gains["search_forward"], gains["forward"])
    return {"left": forward - turn, "right": forward + turn}


def tune(rig: Rig, params: Params, seed: int, advance: Callable[[], None]) -> dict[str, float]:
    """The gains that do best on generated courses: mostly by completing them, then by speed."""

    def loss(candidate: Array) -> float:
        tried = params.model_copy(
            update={"baseline": dict(zip(GAIN_BOUNDS, candidate, strict=True))}
        )
        scenario = Scenario(seed=seed, training=True, seconds=30)
        scores = run_episodes(rig, Baseline(rig, "pd", tried), params, 64, scenario)
        return float(scores["lost"].mean() - scores["completed"].mean() - scores["speed"].mean())

    best = scipy.optimize.differential_evolution(
        loss,
        list(GAIN_BOUNDS.values()),
        popsize=3,
        maxiter=12,
        polish=False,
        rng=seed,
        callback=lambda intermediate_result: advance(),
    )
    return {name: round(float(gain), 3) for name, gain in zip(GAIN_BOUNDS, best.x, strict=True)}
