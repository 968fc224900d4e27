"""The live page in a real Chromium, which can reach nothing but loopback."""

import io
import re
import shutil
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from sim2real import connect
from support.pages import client_of, run_with_page
from support.processes import emulator, wait_until

pytestmark = [pytest.mark.long, pytest.mark.realtime]
PATIENCE = 90_000  # ms, for drawing without a graphics card
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
PUCK = Path(__file__).parents[1] / "support" / "puck"
FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium is on PATH; `make browser` installs Debian's")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def run():
    words = "policy:=lqr", "armed:=false", "namespace:=browsed", "--no-ros"
    with run_with_page("pendulum_sim", *words) as run:
        yield run


@pytest.fixture
def page(browser):
    with browser.new_page(viewport=LAPTOP) as page:
        page.set_default_timeout(PATIENCE)
        yield page


def sees(page, selector, text):
    page.locator(selector, has_text=text).wait_for()


def sees_it_live(page, state):
    page.locator("body:not(.stale) #state").get_by_text(state, exact=True).wait_for()


def open_without_the_view(page, run):
    """The 3D view is slow, so its request is left waiting. Returns a list that will hold it."""
    waiting = []
    page.route("**/scene-*", lambda route: waiting.append(route))
    page.goto(run.url, wait_until="domcontentloaded")
    return waiting


def arm(page):
    page.click("#arm")
    sees_it_live(page, "Armed")


def press_over_the_view(page, key):
    box = page.locator("#scene").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert page.evaluate("document.activeElement.id") != "scene"
    page.keyboard.press(key)


def view_of(page):
    picture = page.screenshot(clip=page.locator("#scene").bounding_box())
    return np.array(Image.open(io.BytesIO(picture)).convert("RGB"), int)


def orange_pixels(page):
    """The pendulum's rod is orange, and nothing else in the view is."""
    red, green, blue = view_of(page).T
    return ((red > green + 25) & (red > blue + 80)).sum()


def test_the_keys_stop_the_rig_while_the_view_loads_and_after_with_no_internet(page, run):
    fetched, faults = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    waiting = open_without_the_view(page, run)
    sees(page, "#loading", "Loading the 3D view")
    sees(page, "#prediction .note", "Waiting for the rig to be armed")

    def stops(*ways):
        for stop in ways:
            arm(page)
            stop()
            sees_it_live(page, "Disarmed")

    def in_a_field():
        page.evaluate("document.body.appendChild(document.createElement('input')).focus()")
        page.keyboard.press("Space")

    def after_the_view_took_the_focus():
        page.frames[1].evaluate("focus()")
        page.wait_for_function("() => document.activeElement.id !== 'scene'")
        page.keyboard.press("Space")

    over_the_view = [partial(press_over_the_view, page, key) for key in ("Space", "Escape")]
    stops(lambda: page.click("#stop"), in_a_field, *over_the_view)
    waiting[0].continue_()
    page.locator("#loading").wait_for(state="hidden")
    assert orange_pixels(page) > 100
    stops(*over_the_view, after_the_view_took_the_focus)
    assert faults == []
    assert all(url.startswith((run.url, "data:", "blob:")) for url in fetched)


def test_a_stop_that_is_pressed_before_the_page_has_connected_gets_through(page, run):
    with client_of(run.url) as client:
        client.arm()
        press = "dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}))"
        page.add_init_script(f"addEventListener('DOMContentLoaded', () => {press})")
        open_without_the_view(page, run)
        sees_it_live(page, "Disarmed")


def test_traces_and_a_prediction_appear_and_it_says_how_old_that_is(page, run):
    open_without_the_view(page, run)
    arm(page)
    sees(page, "#prediction", "off by")
    assert "L" in page.locator("#readings path").first.get_attribute("d")
    sees(page, "#link", "Hz")
    page.click("#stop")
    sees(page, "#prediction .note", re.compile(r"is ([2-9]|\d\d+) s old"))
    assert "L" in page.locator("#prediction path.predicted").first.get_attribute("d")


def test_another_sites_page_can_neither_connect_nor_frame_ours(page, run, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        (tmp_path / "index.html").write_text(f'<iframe src="{run.url}"></iframe>')
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        assert page.frames[1].locator("#arm").count() == 0
        outcome = page.evaluate(
            """url => new Promise(say => Object.assign(
                new WebSocket(url), {onopen: () => say("open"), onerror: () => say("refused")}))""",
            f"ws{run.url[4:]}/live",
        )
        assert outcome == "refused"
        with client_of(run.url) as client:  # so it was the guard, and not a server that was down
            assert client.frame()["title"]


def test_the_page_says_when_the_run_or_its_server_freezes_or_dies(page, run):
    open_without_the_view(page, run)
    for process, cause in (psutil.Process(run.process.pid), "run"), (run.server, "server"):
        sees_it_live(page, "Disarmed")
        process.suspend()
        sees(page, "#staleness", f"the {cause} does not answer")
        assert page.inner_text("#state") == "Unknown"
        assert page.is_disabled("#arm") and page.is_enabled("#stop")
        process.resume()
    sees_it_live(page, "Disarmed")
    run.server.kill()
    sees(page, "#staleness", "the server is gone")
    run.interrupt()


def test_an_arm_has_one_chart_a_joint_and_goes_on_until_it_is_ended(page, samples):
    with run_with_page(f"{samples}/released/second/arm_sim", "policy:=direct", "--no-ros") as run:
        open_without_the_view(page, run)
        sees(page, "#episode", "ran its full time (reached")
        charts = page.locator(".chart:visible")
        charts.locator(".error", has_text="off by").first.wait_for()
        assert charts.locator(".name").all_inner_texts() == ["shoulder", "elbow"]
        for kind in "measured", "target", "sent", "predicted":
            assert charts.locator(f"path.{kind}[d*=L]").count() == 2
        for size in PHONE, LAPTOP:
            page.set_viewport_size(size)
            page.evaluate("scrollTo(0, 1e6)")
            stop = page.locator("#stop").bounding_box()
            assert stop["y"] >= 0 and stop["height"] >= 64 and stop["width"] >= 200
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert run.interrupt()["episodes"]["duration"] >= 1
        sees(page, "#state", "Ended: interrupted")


def test_a_board_whose_link_drops_is_shown_stale_and_comes_back_disarmed(page, tmp_path):
    words = "car_real", f"port:={tmp_path}/tty", "--no-ros"
    with (
        emulator("car", tmp_path / "tty", "--course", "oval") as board,
        run_with_page(*words) as run,
    ):
        open_without_the_view(page, run)
        arm(page)
        sees(page, "#link", " V")
        board.process.send_signal(signal.SIGSTOP)  # as a radio out of reach: open, but silent
        sees(page, "#staleness", "no readings come from the rig")
        sees(page, "#state", "Disarmed")
        assert page.is_disabled("#arm") and page.is_enabled("#stop")
        board.process.send_signal(signal.SIGCONT)
        sees_it_live(page, "Disarmed")
        arm(page)
        board.interrupt()  # as a cable that is pulled out
        sees(page, "#why", "The link was lost")
        sees(page, "#problem", "no link")
        assert "link" in run.interrupt()["stops"]


@pytest.mark.study
def test_a_point_is_dragged_in_the_view_or_set_by_a_slider(page):
    with (
        run_with_page(f"{PUCK}_real", "policy:=plain", "--no-ros") as run,
        connect(PUCK, timeout=60) as rig,
    ):
        page.goto(run.url)
        sees(page, "#goal-hint", "Arm the rig")
        page.locator("#loading").wait_for(state="hidden")
        arm(page)

        def green_pixels():
            red, green, blue = np.moveaxis(view_of(page), 2, 0)
            found = np.argwhere((green > red + 60) & (green > blue + 60))
            return found if len(found) > 20 else None

        # The arrow of the handle's y axis is green, and the ball that it starts from too.
        pixels, box = (
            wait_until(lambda: [green_pixels()], 60)[0],
            page.locator("#scene").bounding_box(),
        )
        down, across = np.median(pixels, axis=0)
        page.mouse.move(box["x"] + across, box["y"] + down)
        page.mouse.down()
        page.mouse.move(box["x"] + across - 40, box["y"] + down - 40, steps=3)
        page.mouse.up()
        wait_until(lambda: abs(rig.readings()["y"]) > 0.03, 60, rig.readings)
        page.locator("#sliders input").first.press("Home")
        wait_until(lambda: rig.readings()["target.x"] == -0.5, 60)


def test_a_velocity_lasts_only_while_it_is_held_on_an_open_page(page):
    words = f"{PUCK}:velocity_real", "policy:=plain", "--no-ros"
    with run_with_page(*words) as run, connect(PUCK, timeout=60) as rig:

        def is_asked(*velocity):
            def asked():
                return [rig.readings()[f"asked.{axis}"] for axis in ("forward", "turn")]

            wait_until(lambda: asked() == pytest.approx(velocity, abs=0.06), 60, asked)

        open_without_the_view(page, run)
        arm(page)
        page.keyboard.down("ArrowUp")
        page.keyboard.down("d")
        is_asked(0.6, -1.2)
        page.keyboard.up("ArrowUp")
        page.keyboard.up("d")
        is_asked(0, 0)
        box = page.locator("#pad").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] * 3 / 4)
        page.mouse.down()
        is_asked(-0.25, 1)
        page.close()
        is_asked(0, 0)
