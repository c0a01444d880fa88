"""Chromium at a phone's size, with a fake camera that shows the sample photograph."""

import shutil
from contextlib import closing, contextmanager

import cv2
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
expect.set_options(timeout=30_000)


def flags(folder, frames, host="127.0.0.1"):
    """Chromium's camera plays `frames` over and over, and it can reach only `host`."""
    film, (height, width, _) = folder / "camera.y4m", frames[0].shape
    # Raw frames, so that the camera costs the processor little, as a real one does.
    raw = (b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in frames)
    film.write_bytes(f"YUV4MPEG2 W{width} H{height} F30:1 Ip C420\n".encode() + b"".join(raw))
    return [
        *_FLAGS,
        f"--use-file-for-fake-video-capture={film}",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {host}",
    ]


@contextmanager
def chromium(folder, frames, program=CHROMIUM, host="127.0.0.1"):
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=program, args=flags(folder, frames, host))) as browser,
    ):
        yield browser


@contextmanager
def phone(browser, station, locale="en-GB", size=(390, 760), scale=1):
    """A paired page, which must raise no error and ask nothing of any other address."""
    viewport = dict(zip(("width", "height"), size, strict=True))
    options = {
        "is_mobile": True,
        "has_touch": True,
        "ignore_https_errors": True,
        "device_scale_factor": scale,
    }
    with closing(browser.new_context(viewport=viewport, locale=locale, **options)) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda one: one.url.startswith((station.url, "data:")) or faults.append(one.url))
        page.goto(f"{station.url}/#/pair/{station.client.post('/api/pairings').json()['link'][-32:]}")
        page.wait_for_selector(".view-start")
        yield page
        assert faults == []


def begin(page, patient):
    page.locator("nav a").first.tap()
    page.locator("[name=patient]").fill(patient)
    page.locator(".primary").tap()
    page.wait_for_selector(".view-capture")


def visit(page, view, sign):
    page.goto(f"{page.url.partition('#')[0]}#/{view}")
    page.wait_for_selector(sign)


def tap(page, name):
    page.get_by_role("button", name=name).last.tap()


def choose_source(page, name):
    page.locator(f".choice [value={name}]").tap()


def send_file(page, content):
    with page.expect_file_chooser() as chooser:
        page.locator(".shutter").tap()
    chooser.value.set_files({"name": "eye.jpg", "mimeType": "image/jpeg", "buffer": content})
