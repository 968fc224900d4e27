"""What a simulated rig's own camera shows."""

import math

import mujoco
import numpy as np

from sim2real.core.signals import Array
from sim2real.rig.camera import View
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.world import World
from sim2real.sim.pictures.rendering import Renderer
from sim2real.sim.pictures.scene import Scene

WIDTH, HEIGHT = 400, 300  # half of the ESP32's own, since the processor does the drawing


class Lens:
    """Shows row 0 of a world. Make a new one after each reset."""

    def __init__(self, rig: PhysicsSpec, world: World) -> None:
        self._scene = Scene(rig, world)
        self._renderer = Renderer(self._scene.model, WIDTH, HEIGHT)

    def picture(self, view: View) -> Array:
        """RGB pixels."""
        scene, camera = self._scene, mujoco.MjvCamera()
        scene.follow()
        upright = 2 * math.atan(math.tan(view.fov / 2) * HEIGHT / WIDTH)
        scene.model.vis.global_.fovy = math.degrees(upright)
        camera.azimuth, camera.elevation = math.degrees(view.yaw), -math.degrees(view.pitch)
        level = math.cos(view.pitch)
        ahead = level * math.cos(view.yaw), level * math.sin(view.yaw), -math.sin(view.pitch)
        camera.distance, camera.lookat = 1.0, np.add(view.position, ahead)
        return self._renderer.picture(scene.data, camera)

    def close(self) -> None:
        self._renderer.close()
