"""What a recording of the car measured, beside what its commands give in the simulator."""

from collections.abc import Callable

import numpy as np

from sim2real import Array, Channel, Params, Recording, Run, Signals
from sim2real.rigs.car.hardware import TICK
from sim2real.rigs.car.identify.experiments.turning import turn_rates
from sim2real.rigs.car.identify.gyro import heading_of
from sim2real.rigs.car.identify.replay import (
    driven_paths,
    ir_offset,
    is_driven,
    run_of,
    tracked_column,
)
from sim2real.rigs.car.sim.physics import steady_motion
from sim2real.rigs.car.topics import TRACKED

STRAIGHT, ONE_SIDE, SPINNING = range(3)
HEADING_TOLERANCE, OFFSET_TOLERANCE, RANGE_TOLERANCE = 0.05, 0.005, 0.025  # rad, m and m
GYRO_WINDOW = 2.0  # s, after which the simulated car starts again from the real one's heading
GYRO_TOLERANCE = 0.1  # of the angle turned, added to the heading's: its gain may be 3% out
FEWEST_READINGS = 8  # of a window
# Gives a window's prediction, from the simulated path and what was measured.
Model = Callable[[Signals, Array], Array]


def channels(recording: Recording, params: Params) -> dict[str, Channel]:
    run = run_of(recording)
    kinds = regimes(run["left"], run["right"])
    ranges = np.where((kinds == STRAIGHT) & (run["range_mm"] > 0), run["range_mm"] / 1000, np.nan)
    offset = ir_offset(run.signals) * params["ir_pitch"]
    if TRACKED in recording:
        offset = tracked_column(recording, "offset")

    def turned(path: Signals, measured: Array) -> Array:
        return measured[0] + path["heading"]

    def approached(path: Signals, measured: Array) -> Array:
        return measured[0] - path["x"]

    def sideways(path: Signals, measured: Array) -> Array:
        """The sensors' path, turned to fit, as their heading at the start is unknown."""
        left = path["y"] + params["ir_ahead"] * np.sin(path["heading"])
        free = np.column_stack([np.ones(len(left)), path["x"]])
        return left + free @ np.linalg.lstsq(free, measured - left)[0]

    def channel(
        measured: Array, unit: str, tolerance: float, window: float, model: Model
    ) -> Channel | None:
        if not (spans := _driven_spans(run, measured, window, FEWEST_READINGS)):
            return None
        paths = zip(driven_paths(run, params, spans), spans, strict=True)
        predicted = np.concatenate([model(path, measured[slice(*span)]) for path, span in paths])
        rows = np.concatenate([np.arange(*span) for span in spans])
        acting = kinds[np.maximum(rows - round(params["delay"] / TICK), 0)]
        return Channel(unit, tolerance, run.seconds[rows], measured[rows], predicted, acting)

    found = {
        "heading": channel(run["heading"], "rad", HEADING_TOLERANCE, 2, turned),
        "offset": channel(offset, "m", OFFSET_TOLERANCE, 1, sideways),
        "range": channel(ranges, "m", RANGE_TOLERANCE, 2, approached),
        "yaw_rate": _whole_turns(recording, run, params),
    }
    return {name: each for name, each in found.items() if each}


def validation_channels(recording: Recording, params: Params) -> dict[str, Channel]:
    """How far (rad) a real car has turned since each window began, if it has a gyro and moved."""
    if recording.details("simulating"):
        return {}
    run = run_of(recording)
    heading = heading_of(run.seconds, run["yaw_rate"])
    if not (spans := _driven_spans(run, heading, GYRO_WINDOW)):
        return {}
    measured = np.concatenate([heading[start:end] - heading[start] for start, end in spans])
    predicted = np.concatenate([path["heading"] for path in driven_paths(run, params, spans)])
    rows = np.concatenate([np.arange(*span) for span in spans])
    tolerance = HEADING_TOLERANCE + GYRO_TOLERANCE * float(np.sqrt(np.mean(np.square(measured))))
    kinds = regimes(run["left"][rows], run["right"][rows])
    return {"turning": Channel("rad", tolerance, run.seconds[rows], measured, predicted, kinds)}


def regimes(left: Array, right: Array) -> Array:
    one_side = (left == 0) != (right == 0)
    return np.select([left * right < 0, one_side], [SPINNING, ONE_SIDE], STRAIGHT)


def _driven_spans(run: Run, signal: Array, window: float, fewest: int = 0) -> list[tuple[int, int]]:
    spans, driven = run.spans(window, np.isfinite(signal)), is_driven(run)
    return [span for span in spans if np.ptp(span) >= fewest and driven[slice(*span)].any()]


def _whole_turns(recording: Recording, run: Run, params: Params) -> Channel | None:
    if not (turns := turn_rates(recording)):
        return None
    left, right, _, measured, _ = np.array(turns).T
    commands = np.column_stack([run["left"], run["right"]])
    began = [run.seconds[(commands == turn[:2]).all(axis=1).argmax()] for turn in turns]
    predicted = steady_motion(recording.rig, params.nominal(len(turns)), left, right)[1]
    return Channel("rad/s", 0.15, np.array(began), measured, predicted, regimes(left, right))
