"""Who the live page's server answers. Every request goes to our own server, on loopback."""

import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from sim2real import UserError
from sim2real.ui.live import server as serving
from support.pages import client_of

UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    "Sec-WebSocket-Version": "13",
}


@pytest.fixture(scope="module")
def server():
    asked = []
    server = serving.Server(lambda: dict, lambda *request: asked.append(request), first_port=0)
    server.asked, server.port = asked, urlsplit(server.url).port
    with client_of(server.url) as client:
        server.scene = client.frame()["scene"]
    yield server
    server.viser.stop()


def get(server, path, host="127.0.0.1:{port}", origin=None, upgrade=False):
    headers = {"Host": host, "Origin": origin, **(UPGRADE if upgrade else {})}
    headers = {name: text.format(port=server.port) for name, text in headers.items() if text}
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def test_it_listens_on_loopback_alone(server):
    listening = [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening if each.laddr.port == server.port] == ["127.0.0.1"]


@pytest.mark.parametrize("host", ["127.0.0.1:{port}", "localhost:{port}", "localhost:9000"])
def test_the_page_itself_may_connect_also_through_a_tunnel(server, host):
    assert "Stop" in get(server, "/", host).text
    assert get(server, "/live", host, f"http://{host}", upgrade=True).status == 101


@pytest.mark.parametrize(
    "origin",
    [
        None,
        "null",
        "http://other.invalid",
        "http://other.invalid:{port}",
        "http://127.0.0.1:1",
        "https://127.0.0.1:{port}",
        "http://127.0.0.1:{port}.other.invalid",
    ],
)
def test_a_page_from_elsewhere_gets_no_socket(server, origin):
    for path in "/live", "/live?x", "/", "/scene":
        assert get(server, path, origin=origin, upgrade=True).status == 403


@pytest.mark.parametrize(
    "host", ["other.invalid:{port}", "localhost.other.invalid", "127.0.0.1.other.invalid:{port}"]
)
def test_another_name_for_loopback_is_not_served(server, host):
    assert get(server, "/", host).status == 403
    assert get(server, "/live", host, f"http://{host}", upgrade=True).status == 403
    assert get(server, server.scene, host, "null", upgrade=True).status == 403


def test_no_site_may_frame_the_page(server):
    headers = get(server, "/").headers
    assert headers["X-Frame-Options"] == "DENY"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_the_3d_view_is_sandboxed_and_cannot_be_pointed_elsewhere(server):
    view = get(server, server.scene)
    assert view.headers["Content-Security-Policy"].endswith("; sandbox allow-scripts")
    assert view.text.count("parent.postMessage") == 1  # our additions found their place
    assert get(server, f"{server.scene}?websocket=ws://127.0.0.1:1").status == 404
    assert get(server, server.scene, origin="http://other.invalid", upgrade=True).status == 403


@pytest.mark.parametrize("path", ["/index.html", "/server.py", "/../server.py", "/scene", "/arm"])
def test_nothing_else_is_served(server, path):
    assert get(server, path).status == 404


def test_visers_tunnel_to_the_internet_is_never_opened(server, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it was opened"))
    assert server.viser.request_share_url() is None


def test_nonsense_asks_for_nothing_and_stop_needs_no_frame(server):
    with client_of(server.url) as client:
        for message in "", "armed", b"\xff", "{}", "stop", "arm 12.5":
            client.send(message)
        client.frame()
    assert [word for word, _ in server.asked] == ["stop", "arm"]
    assert server.asked[1][1] == 12.5


def test_a_port_that_is_taken_is_passed_over():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        second = serving.Server(lambda: dict, print, first_port=port)
        second.viser.stop()
    assert urlsplit(second.url).port > port


def test_a_viser_that_goes_round_the_guard_is_stopped(monkeypatch):
    stopped = []
    monkeypatch.setattr(serving._Unshared, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(serving._Unshared, "stop", lambda _: stopped.append(True))
    with pytest.raises(UserError, match="cannot be guarded"):
        serving.Server(lambda: dict, print)
    assert stopped
