"""The camera, as a feature of the car."""

import math

from sim2real import Camera, Extractor, Named, Params, View, World
from sim2real.rigs.car.camera.model import SENSORS
from sim2real.rigs.car.camera.mounting import Mounting

LINE = Named(
    "/car/camera/line", tuple(SENSORS), labels=tuple(n.removeprefix("camera_") for n in SENSORS)
)


def extractor(params: Params) -> Extractor:
    from sim2real.rigs.car.camera.extractor import LineExtractor  # needs the `video` extra

    return LineExtractor(params)


def view(world: World) -> View:
    mounting = Mounting.of({name: float(values[0]) for name, values in world.values.items()})
    x, y, yaw = (float(world.position(joint)[0]) for joint in ("x", "y", "yaw"))
    place = x + mounting.ahead * math.cos(yaw), y + mounting.ahead * math.sin(yaw), mounting.height
    return View(place, yaw + mounting.yaw, mounting.pitch, mounting.fov)


CAMERA = Camera(
    topic=LINE,
    extractor=extractor,
    view=view,
    delay="camera_delay",
    rate="camera_rate",
    is_observed=lambda settings: settings.camera,
    how_to_reach="On the car's own Wi-Fi network, its camera is http://192.168.4.1:81/stream.",
)
