"""Where the shipped params, policies and firmware are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]  # colcon's --symlink-install links to the clone
# A clone has these folders at its top. setup.py copies them into the package that it builds.
_TOP = _PACKAGE if (_PACKAGE / "config").is_dir() else _PACKAGE.parents[1]

CONFIG = _TOP / "config"  # the shipped rigs' folders
FIRMWARE = _TOP / "firmware"
