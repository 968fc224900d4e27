"""One guarded port on loopback, for the page, its socket and viser's 3D view."""

import io
import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import viser
import websockets.asyncio.server
from pydantic import TypeAdapter, ValidationError
from websockets.asyncio.server import ServerConnection, broadcast, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from sim2real.core.errors import UserError
from sim2real.core.signals import Sample
from sim2real.ui.live.guard import LOOPBACK, confinement, refusal

FIRST_PORT = 8080  # viser takes the first free one from here on
MAX_MESSAGE = 65536  # bytes
FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/goals.js": ("goals.js", "text/javascript"),
    "/charts.js": ("charts.js", "text/javascript"),
}
SOCKET = "/live"
GOALS = TypeAdapter(Sample)

Handler = Callable[[ServerConnection], Awaitable[None]]
Frames = Callable[[], dict[str, Any]]  # gives what one browser has not yet been shown


class _Unshared(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any client may ask viser for a tunnel from the internet. It gets none."""


class Server:
    """A browser is sent a frame only when it asks, so nothing piles up for a slow one.

    Args:
        new_frames: Called for each browser that connects.
        ask: Takes `arm` or `stop`, and the `as_of` of the frame that the user was looking at.
        set_goals: Takes new values for some goals, and the same `as_of`.
    """

    def __init__(
        self,
        new_frames: Callable[[], Frames],
        ask: Callable[[str, float], None],
        set_goals: Callable[[Sample, float], None] = lambda goals, as_of: None,
        first_port: int = FIRST_PORT,
    ) -> None:
        self._new_frames, self._ask, self._is_guarded = new_frames, ask, False
        self._set_goals = set_goals
        self._browsers: dict[ServerConnection, Frames] = {}
        self._scene = f"/scene-{secrets.token_urlsafe()}"
        client = Path(viser.__file__).with_name("client") / "build" / "index.html"
        self._scene_page = client.read_text("utf-8").replace(
            "<title>", _own_file("scene.html") + "<title>", 1
        )
        # viser checks neither Host nor Origin, and has no hook for it but the call that it makes.
        websockets.asyncio.server.serve = self._serve  # type: ignore[assignment, misc]
        try:
            with redirect_stdout(io.StringIO()):
                self.viser = _Unshared(LOOPBACK, first_port, verbose=False)
        finally:
            websockets.asyncio.server.serve = serve  # type: ignore[misc]
        if not self._is_guarded:
            self.viser.stop()
            raise UserError(f"the live page cannot be guarded with viser {viser.__version__}")
        self.url = f"http://{LOOPBACK}:{self.viser.get_port()}"

    def send_last_frame(self) -> None:
        """Unasked, since a browser that is busy or hidden may not ask again in time."""

        def send() -> None:
            for connection in self._browsers:
                broadcast([connection], self._frame_for(connection))

        self.viser.get_event_loop().call_soon_threadsafe(send)

    def _serve(self, scene_socket: Handler, host: str, port: int, **options: Any) -> serve:
        """Stands between the port and viser, which gets only the 3D view's socket."""

        async def converse(connection: ServerConnection) -> None:
            assert connection.request
            is_scene = connection.request.path == self._scene
            await (scene_socket if is_scene else self._talk)(connection)

        self._is_guarded = True
        options |= {"process_request": self._answer, "max_size": MAX_MESSAGE}
        return serve(converse, host, port, **options)

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets a socket open."""
        # With no query: `?websocket=URL` would have viser's client run scripts from that URL.
        is_socket, is_scene = "Upgrade" in request.headers, request.path == self._scene
        if why := refusal(request.headers, is_socket, is_scene):
            return connection.respond(HTTPStatus.FORBIDDEN, why)
        if is_socket and (is_scene or request.path == SOCKET):
            return None
        if is_scene:
            text, kind = self._scene_page, "text/html"
        elif known := FILES.get(request.path.partition("?")[0]):
            text, kind = _own_file(known[0]), known[1]
        else:
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such page.")
        response = connection.respond(HTTPStatus.OK, text)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        response.headers.update(confinement(request.headers["Host"], is_scene))
        return response

    async def _talk(self, connection: ServerConnection) -> None:
        """The browser says `frame`, `stop`, `arm AS_OF`, or `goals AS_OF JSON`."""
        self._browsers[connection] = self._new_frames()
        with suppress(ConnectionClosed):
            async for message in connection:
                word, _, as_of = str(message).partition(" ")
                if word == "frame":
                    await connection.send(self._frame_for(connection))
                elif word in ("arm", "stop"):
                    self._ask(word, _number(as_of))
                elif word == "goals":
                    as_of, _, goals = as_of.partition(" ")
                    with suppress(ValidationError):
                        self._set_goals(GOALS.validate_json(goals), _number(as_of))
        del self._browsers[connection]

    def _frame_for(self, connection: ServerConnection) -> str:
        return json.dumps(self._browsers[connection]() | {"scene": self._scene}, allow_nan=False)


def _own_file(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
