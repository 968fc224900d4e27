"""Estimates how the car is turning, from its gyro or, without one, from its commands.

Three IR sensors cannot tell the next leg of a hairpin from the leg that the car came along. The
angle that it has turned can. Angles are in rad, and positive to the left.
"""

import numpy as np

from sim2real import Array, Belief, Signals
from sim2real.rigs.car.control.commands import command_in_force
from sim2real.rigs.car.hardware import MOTOR_RISE_TIME, speed_per_count

LARGEST_BIAS = 0.4  # rad/s, a little above the ±20 °/s of the worse chip's data sheet
BIAS_SAMPLES, BIAS_STEP = 25, 0.03  # readings averaged; rad/s beyond which one is a knock
STANDING = 1e-3  # of full drive
TURNING = 0.04  # rad/s. A car that turns less may be held by a stop, which says nothing of its gain
MODEL_TIME = 10.0  # s of turning that the fit of the yaw model covers
GAIN_PRIOR, VEER_PRIOR = 0.01, 0.12  # s at full steering or throttle that each prior is worth
LEAST_GAIN = 0.2
MOST_IMBALANCE = 0.4  # the fraction by which the left side is found to be faster, or slower
TRAILER_LENGTH = 0.11  # m, about the stretch of line whose direction is remembered
BACKWARDS = 0.4  # rad either side of a half turn, within which a line is the old leg
FULL_TURN = 2 * np.pi
NEAR = 0.2  # m; a car that is further from the line has lost it
SMALL_ANGLE = 0.15  # rad
STRAIGHT_LENGTH = 0.5  # m, over which the direction of a straight is averaged
MOST_WEAVE, BEND = 0.1, 0.2  # rad that are corrected at most; rad from the leg that end a straight
DAMPING = 2.0  # action for each rad of weave, on a car that turns slowly
SLUGGISH, AGILE = 0.65, 1.15  # turn gains between which that falls to 0
PAUSE = 0.2  # s without a command to move, after which a hand may have moved the car


def faces_backwards(belief: Belief) -> Array:
    """Whether the gyro shows that a line under the sensors is the one that the car came along.

    After a full turn that finds no other, the line has ended, and that one will do.
    """
    memory = belief.memory
    is_backwards = np.abs(memory["heading_from_leg"]) > np.pi - BACKWARDS
    return (memory["has_gyro"] > 0) & is_backwards & ~_has_turned_full_circle(belief)


def _has_turned_full_circle(belief: Belief) -> Array:
    return np.abs(belief.memory["turned_since_line"]) > FULL_TURN - BACKWARDS


def estimate_heading(belief: Belief, sees_line: Array, pending: Signals) -> Signals:
    """The yaw rate, and the angles turned since the line was seen and from the line's direction.

    Args:
        belief: Its memory holds this function's last results.
        sees_line: Whether an IR sensor is over tape, other than the leg that the car came along.
        pending: The `steering` and `throttle` that are still on their way, summed over time (s).
    """
    memory, settings = belief.memory, belief.settings
    tick, usual_rate = 1 / settings.rate, settings.full_turn_rate
    for name, command in command_in_force(belief).items():
        lagged = memory[f"motor_{name}"]
        memory[f"motor_{name}"] = lagged + tick / (tick + MOTOR_RISE_TIME) * (command - lagged)
    steering, throttle = memory["motor_steering"], memory["motor_throttle"]

    has_gyro, measured = _without_bias(belief, np.abs(steering) + np.abs(throttle) < STANDING)
    is_turning = has_gyro & (np.abs(measured) > TURNING)
    gain, veer = _fit_yaw_model(belief, is_turning, steering, throttle, measured / usual_rate)
    rate = np.where(has_gyro, measured, usual_rate * (gain * steering + veer * throttle))
    to_come = usual_rate * (gain * pending["steering"] + veer * pending["throttle"])
    memory["imbalance"] = np.clip(-2 * veer / gain, -MOST_IMBALANCE, MOST_IMBALANCE)
    full_speed = settings.drive_range[0] * speed_per_count(belief.params)
    speed = full_speed * (throttle - memory["imbalance"] / 2 * steering)

    # The line's direction is taken to be that of a trailer: it follows the car as it drives, but
    # not as it spins, nor as it drives straight back the way it came.
    trailer_rate = speed * (1 / TRAILER_LENGTH) * memory["heading_sine"]
    heading = memory["heading_from_leg"] + tick * (rate - trailer_rate)
    heading = np.where(np.abs(heading) > np.pi, heading - FULL_TURN * np.sign(heading), heading)
    asks_to_move = (belief.requested["left"] != 0) | (belief.requested["right"] != 0)
    memory["paused_for"] = np.where(asks_to_move, 0, memory["paused_for"] + tick)
    starts_afresh = (memory["paused_for"] > PAUSE) | (sees_line & _has_turned_full_circle(belief))
    memory["heading_from_leg"] = heading = np.where(starts_afresh, 0, heading)
    # A far longer trailer averages over a whole weave, and so points along a straight line.
    weave = memory["weave"] + tick * (
        rate - np.maximum(speed, 0) / STRAIGHT_LENGTH * memory["weave"]
    )
    memory["weave"] = np.clip(weave, -MOST_WEAVE, MOST_WEAVE) * (np.abs(heading) < BEND)
    turned = np.where(sees_line, 0, memory["turned_since_line"] + tick * rate)
    # Where the sensors last saw the line, in the car's frame (m).
    ahead = memory["line_ahead"] + tick * (rate * memory["line_aside"] - speed)
    aside = memory["line_aside"] - tick * rate * ahead
    return {
        "has_gyro": has_gyro,
        "turn_rate": rate,
        "turn_gain": gain,
        "veer": veer,
        "turn_to_come": to_come + MOTOR_RISE_TIME * rate,
        "turned_since_line": np.clip(turned, -FULL_TURN, FULL_TURN),
        "line_ahead": np.where(sees_line, belief.params["ir_ahead"], np.clip(ahead, -NEAR, NEAR)),
        "line_aside": np.where(sees_line, 0, np.clip(aside, -NEAR, NEAR)),
        "heading_sine": np.sin(heading),
        "heading_cosine": np.cos(heading),
        # Inputs are scaled by their spread, and beside a hairpin's angles a weave would vanish.
        "small_heading": np.clip(heading, -SMALL_ANGLE, SMALL_ANGLE),
    }


def weave_damping(belief: Belief) -> Array:
    """The steering, in action and to the left, that turns the car back along a straight.

    Between the outer IR sensors nothing shows which way the car points, so on a slow link it
    drifts from one to the other. An agile car gets none, as late steering would make it swing.
    """
    memory = belief.memory
    share = np.clip((AGILE - memory["turn_gain"]) / (AGILE - SLUGGISH), 0, 1)
    return -DAMPING * share * memory["weave"] * memory["has_gyro"] * (memory["blind_time"] == 0)


def _without_bias(belief: Belief, is_standing: Array) -> tuple[Array, Array]:
    """Whether the gyro can be used, and its yaw rate (rad/s) less what it reads at rest.

    Every run starts at rest. A gyro that first answers later is not used until the car stops.
    """
    memory, answers = belief.memory, np.isfinite(belief.readings["gyro"])
    reading = np.where(answers, belief.readings["gyro"], 0)
    is_sample = answers & is_standing & (np.abs(reading) < LARGEST_BIAS)
    samples = np.minimum(memory["bias_samples"] + is_sample, BIAS_SAMPLES)
    error = reading - memory["gyro_bias"]
    step = np.where(
        samples > 1, np.clip(error, -BIAS_STEP, BIAS_STEP) / np.maximum(samples, 1), error
    )
    memory["bias_samples"], memory["gyro_bias"] = samples, memory["gyro_bias"] + is_sample * step
    return answers & (samples > 0), reading - memory["gyro_bias"]


def _fit_yaw_model(
    belief: Belief, is_sample: Array, steering: Array, throttle: Array, rate: Array
) -> tuple[Array, Array]:
    """Fits rate = gain · steering + veer · throttle to the recent past, by least squares.

    The rate is a fraction of `full_turn_rate`, so the priors are a gain of 1 and no veer. The
    result stands when the gyro stops answering.
    """
    memory, weight = belief.memory, is_sample / belief.settings.rate

    def summed(name: str, product: Array) -> Array:
        memory[name] = memory[name] + weight * (product - memory[name] * (1 / MODEL_TIME))
        return memory[name]

    steering_squared = summed("steering_squared", steering * steering) + GAIN_PRIOR
    throttle_squared = summed("throttle_squared", throttle * throttle) + VEER_PRIOR
    both = summed("steering_by_throttle", steering * throttle)
    by_steering = summed("rate_by_steering", rate * steering) + GAIN_PRIOR
    by_throttle = summed("rate_by_throttle", rate * throttle)
    inverse = 1 / (steering_squared * throttle_squared - both * both)
    gain = (by_steering * throttle_squared - by_throttle * both) * inverse
    return np.maximum(gain, LEAST_GAIN), (
        by_throttle * steering_squared - by_steering * both
    ) * inverse
