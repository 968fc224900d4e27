"""The simulator's own pictures, for `camera:=sim`."""

from collections import deque

from sim2real.core.jpeg import encoded
from sim2real.deploy.graph.bus import Bus
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.topics import NANOSECONDS
from sim2real.rig.world import World
from sim2real.sim.pictures.lens import Lens


class SimulatedCamera:
    """Frames are taken at readings, and each is stamped with the time at which it arrives.

    Attributes:
        published_to: The stamp (ns) of the newest frame that has been published.
    """

    def __init__(self, setup: Setup, bus: Bus, world: World) -> None:
        assert setup.camera
        self._rig, self._camera, self._world = setup.rig, setup.camera, world
        self._lens = Lens(self._rig, world)
        # The first picture compiles the shaders. In mid-run that would look like stale sensors.
        self._picture()
        self.published_to = 0
        self._publish = bus.publisher(setup.rig.topics.pictures)
        self._in_flight: deque[tuple[int, bytes]] = deque()
        self._due, self._tick = 0.0, round(NANOSECONDS / setup.settings.rate)

    def update(self, stamp: int, now: float) -> None:
        """Publish those that arrive by the next reading. `now` is seconds into the run."""
        world, camera = self._world, self._camera
        if now >= self._due:
            self._due = max(self._due + 1 / world.values[camera.rate][0], now)
            arrives = stamp + round(world.values[camera.delay][0] * NANOSECONDS)
            self._in_flight.append((arrives, self._picture()))
        while self._in_flight and self._in_flight[0][0] <= stamp + self._tick:
            self.published_to, jpeg = self._in_flight.popleft()
            self._publish(self.published_to, {"jpeg": jpeg})  # type: ignore[dict-item]

    def follow_reset(self) -> None:
        self._lens.close()
        self._lens = Lens(self._rig, self._world)

    def close(self) -> None:
        self._lens.close()

    def _picture(self) -> bytes:
        return encoded(self._lens.picture(self._camera.view(self._world)))
