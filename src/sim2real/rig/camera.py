"""What a rig declares about a camera whose pictures become some of its raw readings."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sim2real.core.params import Params
from sim2real.core.signals import Array, Sample
from sim2real.rig.topics import Topic
from sim2real.rig.world import World

SIMULATED = "sim"  # in place of a URL


class Extractor(ABC):
    @abstractmethod
    def read(self, picture: Array) -> Sample:
        """The readings that a grey picture gives, but for their age."""

    @abstractmethod
    def draw(self, picture: Array) -> Array:
        """The same picture as RGB, with what was found in it."""


class View(NamedTuple):
    """Where a simulated camera is."""

    position: tuple[float, float, float]  # m
    yaw: float  # rad
    pitch: float  # rad below the horizontal
    fov: float  # rad from side to side


@dataclass(frozen=True, kw_only=True)
class Camera:
    """One of a rig's `features`. With it, the rig's graphs take `camera:=URL`.

    Attributes:
        topic: One of its `other_topics`. Each signal is a raw reading, and the last is the age (s).
        delay, rate: The parameters that hold them.
        is_observed: Whether a policy with these settings looks at it.
        how_to_reach: What `setup` says of its stream.
    """

    topic: Topic
    extractor: Callable[[Params], Extractor]
    view: Callable[[World], View]
    delay: str
    rate: str
    is_observed: Callable[[Any], bool]
    how_to_reach: str

    @property
    def age(self) -> str:
        return self.topic.signals[-1]
