"""A lock that allows one graph for each rig, namespace and ROS domain."""

import hashlib
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sim2real.core.errors import UserError
from sim2real.deploy.graph.setup import Setup


def already_running(setup: Setup) -> UserError:
    return UserError(
        f"another {setup.rig.name} graph is running; end it, or give this one a namespace:="
    )


@contextmanager
def locking(setup: Setup) -> Iterator[None]:
    """Refuse a second graph on this machine at once, as ROS's discovery may find it late.

    The claim is the name of one of Linux's abstract sockets, which ends with its process.
    """
    if sys.platform != "linux":
        yield
        return
    graph = f"{int(os.environ.get('ROS_DOMAIN_ID') or 0)} {setup.namespace}/{setup.rig.name}"
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0sim2real-{hashlib.sha256(graph.encode()).hexdigest()}")
        except OSError:
            raise already_running(setup) from None
        yield
