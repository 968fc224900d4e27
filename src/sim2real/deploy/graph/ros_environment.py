"""The environment that ROS needs, and the one that our nodes are given. Nothing here loads ROS."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from sim2real.core.errors import UserError

LAST_DOMAIN = 232
DDS_PROFILE = Path(__file__).with_name("fastdds.xml")
DDS_PROFILE_VARIABLES = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"


def has_ros() -> bool:
    return find_spec("rclpy") is not None


def stay_on_this_machine() -> None:
    """Sourcing ROS opens discovery to the subnet, from which anyone could arm the rig."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    for reaching_further in "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY":
        os.environ.pop(reaching_further, None)


def use_dds_profile() -> None:
    """Keep Fast DDS 3 from a crash, which the profile describes. The user's own profile wins.

    Call it before a process makes its first node. Fast DDS 2 has no such fault, and reads only the
    other variable.
    """
    if not any(os.environ.get(variable) for variable in DDS_PROFILE_VARIABLES):
        os.environ[DDS_PROFILE_VARIABLES[0]] = str(DDS_PROFILE)


def check_ros() -> None:
    """Raise a clear error for environment variables that would make a node crash at start."""
    if not has_ros():
        raise UserError("rclpy is missing: source ROS 2, or install sim2real's `ros` extra")
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not (domain.isdecimal() and int(domain) <= LAST_DOMAIN):
        raise UserError(f"ROS_DOMAIN_ID must be from 0 to {LAST_DOMAIN}, not {domain!r}")
    if middleware := os.environ.get("RMW_IMPLEMENTATION"):
        # In another process, as ROS ends the one that asks for a middleware that is absent.
        probe = "import rclpy.utilities as u; u.get_rmw_implementation_identifier()"
        if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
            raise UserError(
                f"RMW_IMPLEMENTATION names {middleware}, which cannot be loaded: install it, or "
                "run `unset RMW_IMPLEMENTATION`"
            )
