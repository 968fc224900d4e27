"""A run's learning curves, in `curves.csv` and for TensorBoard."""

import csv
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import numpy as np
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from sim2real.core.signals import Array

WINDOW = 500  # episodes that a point is the mean of
JOIN_TIME = 0.2  # s


class Curves:
    """Takes in episodes as they end.

    Attributes:
        logger: Stable-Baselines3's. Whatever is recorded there goes out with the next point.
    """

    def __init__(self, folder: Path, reward_terms: Iterable[str]) -> None:
        self._path, self._terms = folder / "curves.csv", list(reward_terms)
        self._recent = np.zeros((0, 2 + len(self._terms)))
        self.logger = Logger(None, [TensorBoardOutputFormat(str(folder / "tensorboard"))])

    def __enter__(self) -> Self:
        self._excepthook, threading.excepthook = threading.excepthook, self._on_thread_error
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.logger.close()
        finally:
            for thread in filter(_is_tensorboards, threading.enumerate()):
                thread.join(JOIN_TIME)  # one that failed is still on its way out
            threading.excepthook = self._excepthook

    def _on_thread_error(self, error: threading.ExceptHookArgs) -> None:
        """TensorBoard's thread hands its error to the next write, so it needs no traceback."""
        if not _is_tensorboards(error.thread):
            self._excepthook(error)

    def add_episodes(self, episodes: Array) -> None:
        """Each row is as in `Rollout.episodes`. A rollout's all count, even if there are many."""
        self._recent = np.concatenate([self._recent, episodes])[-max(WINDOW, len(episodes)) :]

    def add_point(self, steps: int) -> list[str]:
        """Write the recent episodes' means, and return them in words."""
        if not len(self._recent):
            return []
        length, success, *earned = self._recent.mean(axis=0)
        point = {"steps": str(steps), "return": f"{sum(earned):.2f}", "success": f"{success:.3f}"}
        for name, value in zip(self._terms, earned, strict=True):
            point[f"reward_{name}"] = f"{value:.5g}"
            self.logger.record(f"reward/{name}", value)
        _append_row(self._path, point)
        self.logger.record("rollout/ep_rew_mean", sum(earned))
        self.logger.record("rollout/ep_len_mean", length)
        self.logger.record("rollout/success_rate", success)
        self.logger.dump(steps)
        return [f"return {sum(earned):.1f}", f"{success:.0%} without failure"]


def _is_tensorboards(thread: threading.Thread | None) -> bool:
    return type(thread).__module__.startswith("tensorboard.")


def _append_row(path: Path, point: Mapping[str, str]) -> None:
    """A resumed run keeps the columns that it began with, even if the reward has changed since."""
    with path.open("a+", newline="", encoding="utf-8") as file:
        file.seek(0)
        columns = next(csv.reader(file), None)
        writer = csv.DictWriter(file, columns or list(point), extrasaction="ignore")
        if not columns:
            writer.writeheader()
        writer.writerow(point)
