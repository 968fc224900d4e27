"""The ready task `velocity`, for any robot that moves over the floor."""

from sim2real.tasks.velocity.task import velocity_task

__all__ = ["velocity_task"]
