"""Experiments that measure a car with nothing but its own sensors."""

from sim2real.rigs.car.identify.experiments.base import CarExperiment
from sim2real.rigs.car.identify.experiments.camera import CameraExperiment
from sim2real.rigs.car.identify.experiments.floor import Floor
from sim2real.rigs.car.identify.experiments.gyro import Gyro
from sim2real.rigs.car.identify.experiments.link import LinkCheck
from sim2real.rigs.car.identify.experiments.turning import Circle, Turn
from sim2real.rigs.car.identify.experiments.wall import Wall
from sim2real.rigs.car.identify.experiments.wiring import CarWiringCheck

EXPERIMENTS: dict[str, type[CarExperiment]] = {
    "floor": Floor,
    "wall": Wall,
    "turn": Turn,
    "circle": Circle,
    "gyro": Gyro,
    "camera": CameraExperiment,
    "link": LinkCheck,
    "wiring": CarWiringCheck,
}
