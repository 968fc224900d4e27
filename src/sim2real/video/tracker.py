"""What `track` asks of a rig."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Filmed:
    video: Path
    table: Path  # to write
    bag: Path | None
    new_bag: Path | None  # to write: `bag` with the ground truth added
    front: str | None  # which way the rig faces when first seen
    overlay: Path | None  # to write
