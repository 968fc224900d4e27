"""The ready task `path`, for wheeled robots."""

from sim2real.tasks.path.task import path_task

__all__ = ["path_task"]
