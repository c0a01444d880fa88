"""A static host, a model with known answers, and Chromium as a phone that keeps its storage."""

import base64
import os
import signal
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from cameras.footage import jpeg, retina
from playwright.sync_api import Error
from station.browser import CHROMIUM, flags
from station.eyes import eye, model

from fundus_runtime.manifest import Readout
from fundus_runtime.screener import Screener

SIZE = 960, 720
FINDING = "toxoplasmosis"
AS_BLOBS = "files.map((file) => new Blob([Uint8Array.fromBase64(file)]))"
_REFUSAL = ".catch(({ code, message }) => ({ code, message }))"


def pixels(number, side="left", ill=False):
    """To `bundle`, a dim eye is an ill one."""
    return (eye(number, side, size=SIZE) * (0.3 if ill else 1)).astype(np.uint8)


def photograph(number, side="left", ill=False):
    return jpeg(pixels(number, side, ill))


def black(mark):
    return jpeg(retina(light=0, size=SIZE), mark)


@cache
def bundle():
    """The built-in networks. FINDING follows whichever score best tells dim eyes, and nothing else holds."""
    clear = model()
    screener = Screener(clear)
    well, ill = (
        [
            screener.screen(pixels(number, side, dim)).scores
            for number in range(3)
            for side in ("left", "right")
        ]
        for dim in (False, True)
    )
    [first] = (signal for signal in clear.manifest.signals if signal.name == FINDING)
    network = next(iter(first.readouts[-1].weights)).split("/")[0]

    def gap(key):
        return min(scores[key] for scores in ill) - max(scores[key] for scores in well)

    key = max((key for key in well[0] if key.startswith(f"{network}/")), key=gap)
    middle = min(scores[key] for scores in ill) - gap(key) / 2
    rigged = replace(first, readouts=(Readout({key: 4.0}, -4 * middle),))
    signals = tuple(rigged if signal is first else signal for signal in clear.manifest.signals)
    return replace(clear, manifest=replace(clear.manifest, signals=signals))


@contextmanager
def host(folder, port=0):
    """Serves `folder` on loopback, as any static host would. It has the `url`, and the paths `asked` for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, directory=folder)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def phone(driver, folder, url, frames=None, size=(390, 760), locale="en-GB", **options):
    """A page, with its profile in `folder`. It must raise no error, and ask for no other site."""
    context = driver.chromium.launch_persistent_context(
        folder / "profile",
        executable_path=CHROMIUM,
        args=flags(folder, frames or [pixels(0, "right")]),
        viewport=dict(zip(("width", "height"), size, strict=True)),
        is_mobile=True,
        has_touch=True,
        locale=locale,
        **options,
    )
    faults, own = [], "/".join(url.split("/")[:3]) + "/"
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    context.on("request", lambda one: one.url.startswith((own, "blob:", "data:")) or faults.append(one.url))
    try:
        context.pages[0].goto(url)
        yield context.pages[0]
    finally:
        with suppress(Error):
            context.close()
    assert faults == []


def processes(page):
    """The ids of this browser's own processes, each with its type."""
    session = page.context.browser.new_browser_cdp_session()
    return {one["id"]: one["type"] for one in session.send("SystemInfo.getProcessInfo")["processInfo"]}


def kill(page):
    for process in processes(page):
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def call(page, module, script, argument=None):
    """Run `script`, a function of a module of the page and of `argument`."""
    return page.evaluate(f"async (given) => ({script})(await import('./page/{module}.js'), given)", argument)


def installed(page):
    return call(page, "phone/installation", "async (it) => (await it.installed, (await it.state()).offline)")


def api(page, name, *arguments):
    """The answer of a call of api.js, or its refusal as {"code": ...}."""
    return call(page, "api", f"(api, [name, given]) => api[name](...given){_REFUSAL}", [name, arguments])


def as_text(files):
    """AS_BLOBS makes files of it again."""
    return [base64.b64encode(file).decode() for file in files]


def add(page, exam, eye, *frames, inverted=False):
    script = f"(api, [shot, files]) => api.addPhoto({{ ...shot, frames: {AS_BLOBS} }}){_REFUSAL}"
    return call(page, "api", script, [{"exam": exam, "eye": eye, "inverted": inverted}, as_text(frames)])


def start(page, patient, **fields):
    return api(page, "startExam", {"patient_id": patient, **fields})["id"]
