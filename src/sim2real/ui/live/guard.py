"""Keeps other sites' pages, which run in the same browser, away from ours.

Listening on loopback is not enough: any page may open a WebSocket to any address.
"""

import re

from websockets.datastructures import Headers

LOOPBACK = "127.0.0.1"
# With any port, since a tunnel such as `ssh -L` may change it.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")


def refusal(headers: Headers, is_socket: bool, is_scene: bool) -> str | None:
    """Why a request is not to be served, or None if it is.

    The 3D view is sandboxed, so it has no origin of its own. Any site can claim as much, and what
    keeps them out of the view is that its path is a secret.
    """
    hosts, origins = headers.get_all("Host"), headers.get_all("Origin")
    # A site can point its own name at loopback, and would then pass for the page's own origin.
    if len(hosts) != 1 or not OWN_HOST.fullmatch(hosts[0]):
        return f"This page is served only as {LOOPBACK} or localhost."
    if (is_socket or origins) and origins != ["null" if is_scene else f"http://{hosts[0]}"]:
        return "Only the page itself may connect."
    return None


def confinement(host: str, is_scene: bool) -> dict[str, str]:
    """Headers with which the browser lets a page reach only its server, and no other site frame it.

    In a frame, Arm could be hidden under something else that the user means to click.
    """
    # viser's client is one file, which unpacks its own scripts, workers and pictures.
    unpacked = " data: blob:" if is_scene else ""
    inline = " 'unsafe-inline' 'unsafe-eval'" if is_scene else ""
    policy = [
        f"default-src 'self'{unpacked}",
        f"script-src 'self'{unpacked}{inline}",
        "style-src 'self' 'unsafe-inline'",
        "img-src 'self' data: blob:",
        f"connect-src 'self' ws://{host}{unpacked}",  # to Safari, 'self' is not ws://
        f"frame-ancestors http://{host}" if is_scene else "frame-ancestors 'none'",
    ]
    if is_scene:  # it cannot arm, and in a process of its own it cannot hold up Stop
        policy.append("sandbox allow-scripts")
    return {
        "Content-Security-Policy": "; ".join(policy),
        "X-Frame-Options": "SAMEORIGIN" if is_scene else "DENY",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
