"""The simulator's own pictures, for `camera:=sim`."""

from collections import deque

from sim2real.core.jpeg import encoded
from sim2real.graph.bus import Bus
from sim2real.graph.setup import Setup
from sim2real.rig.topics import NANOSECONDS
from sim2real.rig.world import World
from sim2real.views.lens import Lens


class Filming:
    """Frames are taken at readings, and each is stamped with the time at which it arrives."""

    def __init__(self, setup: Setup, bus: Bus, world: World) -> None:
        assert setup.camera
        self._camera, self._world, self._lens = setup.camera, world, Lens(setup.rig, world)
        self._publish = bus.publisher(setup.rig.topics.pictures)
        self._on_their_way: deque[tuple[int, bytes]] = deque()
        self._due, self._tick = 0.0, round(NANOSECONDS / setup.settings.rate)

    def update(self, stamp: int) -> None:
        """Publish those that arrive by the next reading, so that the camera node has its time."""
        world, camera = self._world, self._camera
        if (now := float(world.time[0])) >= self._due:
            self._due = max(self._due + 1 / world.values[camera.rate][0], now)
            arrives = stamp + round(world.values[camera.delay][0] * NANOSECONDS)
            self._on_their_way.append((arrives, encoded(self._lens.picture(camera.view(world)))))
        while self._on_their_way and self._on_their_way[0][0] <= stamp + self._tick:
            arrives, jpeg = self._on_their_way.popleft()
            self._publish(arrives, {"jpeg": jpeg})  # type: ignore[dict-item]

    def close(self) -> None:
        self._lens.close()
