"""A Crazyflie drone that flies round a circle. It has no driver for a real one."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sim2real import (
    Array,
    Belief,
    Command,
    Figure,
    Fitting,
    Line,
    Params,
    Recording,
    Rig,
    Scenario,
    Score,
    Signals,
    Timing,
    World,
)

from . import drone
from .drone import ANGLES, AXES, MOTORS, RATES, SENSORS, SPEEDS

RADIUS, HEIGHT, LAP = 0.25, 1.0, 3.0  # m, m and s
SECONDS = 20.0
TIPPED = math.radians(30)
# How much the starts of real flights differ, as standard deviations in SI units.
STARTS = {"x": 0.035, "y": 0.035, "z": 0.03, "vx": 0.05, "vy": 0.05, "vz": 0.025}
STARTS |= {"roll": 0.015, "pitch": 0.015, "yaw": 0.02}
STARTS |= {"roll_rate": 0.15, "pitch_rate": 0.15, "yaw_rate": 0.04}
PPO = {"steps": 9_000_000, "layers": "64,64", "learning_rate": 3e-3, "epochs": 3, "entropy": 0}
PPO |= {"exploration": 0.4, "frames": 2, "choose_from": 0.9}


def circle(time: Array) -> Signals:
    angle = math.tau * time / LAP
    return {"x": RADIUS * (1 - np.cos(angle)), "y": RADIUS * np.sin(angle), "z": HEIGHT + 0 * time}


def observe(belief: Belief) -> Signals:
    """One frame, as the published networks take it."""
    readings, goal = belief.readings, circle(belief.readings["time"])
    return {
        **{name: readings[name] for name in AXES},
        **drone.quaternion(*(readings[name] for name in ANGLES)),
        **{name: readings[name] for name in (*SPEEDS, *RATES)},
        **{f"{axis}_error": goal[axis] - readings[axis] for axis in AXES},
        **belief.action,
    }


def reset(world: World, rows: Array) -> None:
    start = {name: world.rng.normal(0, spread, len(rows)) for name, spread in STARTS.items()}
    drone.pose_from(world, rows, start | {"z": HEIGHT + start["z"]})


def distance(world: World) -> Array:
    """From where it should now be on the circle."""
    goal = np.column_stack(list(circle(world.time).values()))
    return np.linalg.norm(world.position("drone")[:, :3] - goal, axis=1)


def tilt(world: World) -> Array:
    return np.maximum(np.abs(drone.angle(0, world)), np.abs(drone.angle(1, world)))


def steepness(world: World) -> Array:
    """The tilt beyond a safe one. Early in training, that would only stop it from following."""
    return np.maximum(tilt(world) - TIPPED / 2, 0) * (world.progress > 0.5)


def spin(world: World) -> Array:
    return np.linalg.norm(world.velocity("drone")[:, 3:], axis=1)


def figures(traces: Sequence[Signals], _: str | None) -> list[Figure]:
    goal = circle(np.linspace(0, LAP, 100))
    paths = [Line("", trace["drone.x"], trace["drone.y"], "C0-") for trace in traces]
    lines = [Line("the circle", goal["x"], goal["y"], "k:"), *paths]
    return [Figure("From above", "x (m)", "y (m)", lines, to_scale=True)]


class Flights(Fitting):
    def as_recorded(
        self, recording: Recording, params: Params, course: str | None
    ) -> tuple[Params, Scenario, float]:
        """Every flight starts from a hover, and its log ends when it does."""
        clock = recording[recording.rig.topics.raw]["board_time"]
        return params, Scenario(), min(float(np.ptp(clock)), SECONDS)


RIG = Rig(
    name="crazyflie",
    folder=Path(__file__).parent,
    rate=100,
    frames=2,
    sensors=SENSORS,
    # A flight takes over from a hover, which lasts until its first command arrives.
    commands={motor: Command(None, "", limit=(0, 1), safe=drone.HOVER) for motor in MOTORS},
    timing=Timing(delay="delay"),
    parts=[drone.Rotors],
    derive=drone.air_drag,
    pose_from=drone.pose_from,
    observe=observe,
    clips_actions=False,
    act=lambda belief: {n: (np.clip(belief.action[n], -1, 1) + 1) / 2 for n in MOTORS},
    reset=reset,
    seconds=SECONDS,
    training_seconds=6,
    failures={
        "tipped": lambda world: tilt(world) > TIPPED,
        "strayed": lambda world: world.scenario.training & (distance(world) > 0.5),
    },
    rewards={
        "near": (1.0, lambda world: np.exp(-distance(world) / 0.3)),
        "on_circle": (1.0, lambda world: np.exp(-distance(world) / 0.05)),
        "calm": (0.5, lambda world: np.exp(-spin(world) / 3)),
        "steep": (-30.0, steepness),
        "facing": (0.3, lambda world: np.cos(drone.angle(2, world))),
    },
    scores={
        "flight_time": Score(
            lambda world: world.time, good=(19.8, math.inf), unit="s", phrase="it flew for"
        ),
        "lasted": Score(lambda world: ~world.failed, good=(0.99, 1), phrase="it lasted in"),
        "distance": Score(distance, "mean", unit="m", phrase="it missed the circle by"),
    },
    recipes={"ppo": PPO},
    figures=figures,
    features=[Flights(window=0.1, warm_up=0.2)],
)
