"""Experiments that measure a car with nothing but its own sensors."""

from sim2real.car.experiments.base import CarExperiment
from sim2real.car.experiments.floor import Floor
from sim2real.car.experiments.link import Link
from sim2real.car.experiments.turning import Circle, Turn
from sim2real.car.experiments.wall import Wall
from sim2real.car.experiments.wiring import Wiring

EXPERIMENTS: dict[str, type[CarExperiment]] = {
    "floor": Floor,
    "wall": Wall,
    "turn": Turn,
    "circle": Circle,
    "link": Link,
    "wiring": Wiring,
}
