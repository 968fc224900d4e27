"""Lets pictures of a real robot show where its base went, though no sensor measures that."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from sim2real.core.params import Params
from sim2real.core.signals import Sample

# Takes each raw reading in turn, and gives the base's coordinates by their names in the model.
Odometer = Callable[[Sample], Sample]


class Travelling(ABC):
    """One of a rig's `features`."""

    @abstractmethod
    def make_odometer(self, params: Params) -> Odometer: ...
