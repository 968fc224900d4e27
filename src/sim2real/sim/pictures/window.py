"""MuJoCo's viewer on a simulated rig."""

import os
import warnings
from collections.abc import Callable

from sim2real.core.errors import UserError
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.world import World
from sim2real.sim.pictures.scene import Scene

# With --no-ros, since a node's process would be a plain Python again.
NEEDS_MJPYTHON = (
    "on macOS, MuJoCo's viewer opens only under its own launcher. Use viewer:=web, or start the "
    "run as `mjpython -m sim2real run GRAPH viewer:=true --no-ros`"
)


class Window:
    """Space and Esc in it call `stop`, on the window's own thread."""

    def __init__(self, rig: PhysicsSpec, world: World, stop: Callable[[], None]) -> None:
        # Loading these needs a screen's libraries, which a robot's own computer may lack.
        import glfw
        from mujoco import viewer

        with warnings.catch_warnings(action="ignore"):
            if not glfw.init():  # MuJoCo would end the process, with no word of why
                raise UserError(f"no window can be opened on DISPLAY={os.environ.get('DISPLAY')}")
        self._scene = scene = Scene(rig, world)

        def on_key(key: int) -> None:
            if key in (glfw.KEY_SPACE, glfw.KEY_ESCAPE):
                stop()

        try:
            self._viewer = viewer.launch_passive(
                scene.model,
                scene.data,
                key_callback=on_key,
                show_left_ui=False,
                show_right_ui=False,
            )
        except RuntimeError as error:
            raise UserError(NEEDS_MJPYTHON if "mjpython" in str(error) else str(error)) from None

    def show(self) -> bool:
        """Catch up with the world. Returns false once the user has closed the window."""
        with self._viewer.lock():
            self._scene.follow()
            self._viewer.cam.lookat[:] = self._scene.camera.lookat
        self._viewer.sync()
        return bool(self._viewer.is_running())

    def close(self) -> None:
        self._viewer.close()
