"""The task's goals on the live page: a handle to drag for each point, and what `goals.js` needs."""

import math
import time
from collections.abc import Callable

import mujoco
import numpy as np
import viser

from sim2real.core.signals import Sample, sample_at
from sim2real.deploy.graph.setup import Setup
from sim2real.rig.topics import ARMED, FORWARD, TURN, VELOCITY_GOALS, points_among
from sim2real.ui.live.history import History
from sim2real.ui.live.poses import PoseTracker
from sim2real.ui.live.traces import Json

HANDLE_SIZE, BALL_SIZE = 0.25, 0.015  # times the model's extent
GOAL_COLOUR, SUPPLIED_COLOUR = (23, 160, 70), (26, 95, 180)
SETTLING = 0.5  # s after a drag, until the readings show its goal


class GoalControls:
    """A replay and an experiment show their goals, and take no new ones.

    Args:
        set_goals: Takes new values, and the time (s) of the view in which they were chosen.
    """

    def __init__(
        self, setup: Setup, history: History, set_goals: Callable[[Sample, float], None]
    ) -> None:
        self._setup, self._history, self._set_goals = setup, history, set_goals
        self._takes_goals = setup.graph.source in ("bridge", "mujoco_sim") and not setup.experiment
        self._markers: list[tuple[list[str], viser.SceneNodeHandle]] = []
        self._held_until = -math.inf  # s. A handle is not moved from under the pointer.

    def shown(self) -> Json | None:
        """For `goals.js`: a pad for a velocity, and a slider for each other goal with limits."""
        setup, raw = self._setup, self._newest()
        if not (setup.goals and self._takes_goals):
            return None
        bounded = {
            name: {"low": low, "high": high, "unit": setup.goals[name].unit}
            | {"value": value if math.isfinite(value := raw.get(name, math.nan)) else None}
            for name, (low, high) in setup.goal_ranges.items()
            if 0 < high - low < math.inf
        }
        pad = {n: bounded[n] for n in VELOCITY_GOALS if n in bounded}
        return {
            "pad": pad if {FORWARD, TURN} <= pad.keys() else None,
            "sliders": {n: each for n, each in bounded.items() if n not in VELOCITY_GOALS},
            "has_point": bool(points_among(setup.goals)),
        }

    def add_to(self, scene: viser.SceneApi, poses: PoseTracker) -> None:
        """Add a handle for each goal that is a point, and a ball for each supplied point."""
        extent, setup = float(poses.scene.model.stat.extent), self._setup
        planes = poses.scene.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value
        start = 0.0, 0.0, float(max(poses.scene.data.geom_xpos[planes, 2], default=0))  # the table
        moves = self._takes_goals
        for index, names in enumerate(points_among(setup.goals).values()):
            handle = scene.add_transform_controls(
                f"/world/goal{index}",
                HANDLE_SIZE * extent,
                active_axes=(moves, moves, moves and len(names) == 3),
                disable_rotations=True,
                depth_test=False,
                position=start,
            )
            scene.add_icosphere(f"/world/goal{index}/ball", BALL_SIZE * extent, GOAL_COLOUR)
            self._on_drag(handle, names)
            self._markers.append((names, handle))
        for index, names in enumerate(points_among(setup.rig.supplied).values()):
            name = f"/world/supplied{index}"
            ball = scene.add_icosphere(name, BALL_SIZE * extent, SUPPLIED_COLOUR, position=start)
            self._markers.append((names, ball))

    def update(self) -> None:
        """Move the markers to where the newest reading has them."""
        raw, is_held = self._newest(), time.perf_counter() < self._held_until
        for names, marker in self._markers:
            place = [raw.get(name, math.nan) for name in names]
            marker.visible = is_known = bool(np.isfinite(place).all())
            if is_known and not (is_held and names[0] in self._setup.goals):
                marker.position = np.array([*place, *marker.position[len(place) :]])

    def _on_drag(self, handle: viser.TransformControlsHandle, names: list[str]) -> None:
        @handle.on_update
        async def _(event: viser.TransformControlsEvent) -> None:
            now = time.perf_counter()
            self._held_until = now + SETTLING
            if event.phase != "start" and self._takes_goals and self._newest().get(ARMED):
                self._set_goals(dict(zip(names, map(float, handle.position), strict=False)), now)

    def _newest(self) -> Sample:
        history = self._history
        raw = history.published(history.rig.topics.raw, history.newest - 1)
        return sample_at(raw.signals, -1) if raw else {}
