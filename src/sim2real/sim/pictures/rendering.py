"""Pictures of a scene, with no screen and no GPU."""

import os
import sys
from typing import Any

import mujoco
import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.signals import Array


class Renderer:
    """Draws one model."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        self._model, self._view = model, mujoco.MjrRect(0, 0, width, height)
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        quality = model.vis.quality  # coarse, as the processor does the drawing
        quality.offsamples, quality.numslices, quality.numstacks, quality.numquads = 4, 20, 6, 1
        self._gl = _gl_context(width, height)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, model.ngeom + 100)

    def picture(self, data: mujoco.MjData, camera: mujoco.MjvCamera) -> Array:
        """RGB pixels, as height × width × 3."""
        self._gl.make_current()
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, mujoco.MjvOption(), None, camera, everything, self._scene
        )
        pixels = np.empty((self._view.height, self._view.width, 3), np.uint8)
        mujoco.mjr_render(self._view, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._view, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        del self._gl  # frees it now, while its library is still loaded


def _gl_context(width: int, height: int) -> Any:
    if sys.platform != "linux" or "MUJOCO_GL" in os.environ:
        return mujoco.GLContext(width, height)
    os.environ["PYOPENGL_PLATFORM"] = "osmesa"
    try:
        from mujoco.osmesa import GLContext
    except (ImportError, AttributeError):
        raise UserError("rendering needs software OpenGL: apt install libosmesa6") from None
    return GLContext(width, height)
