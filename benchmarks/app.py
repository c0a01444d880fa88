"""The phone app's speed on a slowed processor, and how often its decisions are the SDK's.

python benchmarks/app.py speed SITE [--slowdown 4] [--repeats 20] [--only aiming file large sweep]
python benchmarks/app.py processor SITE [--repeats 20]
python benchmarks/app.py agreement SITE PHOTOGRAPHS... [--limit 100] [--browser firefox]

SITE is what `fundus-edge app` wrote. Chromium's own throttling slows only a page's main thread, which would
leave out the model and the decoders. So `speed` stops the browser's processes for three quarters of every
20 ms. Only the fake camera and the compositor, which are hardware on a phone, keep their speed. It
needs an idle machine. `processor` counts the same processes' processor time, which other work changes less.
"""

import argparse
import base64
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from fundus_runtime.evaluation.metrics import estimate_share
from fundus_runtime.photograph import find_photographs
from fundus_runtime.reporting import interval
from fundus_runtime.screener import Screener

sys.path.remove(sys.path[0])  # the scripts here have the names of folders of tests
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from app.firefox import firefox
from app.phones import AS_BLOBS, api, as_text, call, host, installed, phone, processes, start
from cameras.footage import eventually, jpeg, retina
from station.browser import CHROMIUM, flags, visit

MEASURES = "aiming", "file", "large", "sweep"
PERIOD = 0.02  # seconds
FRAME, LARGE = (1920, 1440), (4000, 3000)
# From the choice of a file, or the sweep's last moment, until the result is on disk.
WATCH = """() => {
    const post = Worker.prototype.postMessage;
    window.located = 0;
    Worker.prototype.postMessage = function (...given) {
        if (given[0].name === "locate") located++;
        post.apply(this, given);
    };
    window.timed = (event, delay) => new Promise((resolve) => {
        let began;
        addEventListener(event, () => (began = performance.now() + delay), { capture: true, once: true });
        addEventListener("outbox", () => resolve(performance.now() - began), { once: true });
    });
}"""
RATE = """async () => {
    const [before, began] = [located, performance.now()];
    await new Promise((resolve) => setTimeout(resolve, 500));
    return (1000 * (located - before)) / (performance.now() - began);
}"""
FRAMES = """async (count) => {
    for (const last = located + count; located < last; ) await new Promise((on) => setTimeout(on, 20));
}"""
SPIN = """() => {
    const began = performance.now();
    for (let i = (window.sum = 0); i < 2e7; i++) sum += Math.sqrt(i);
    return performance.now() - began;
}"""
KEEP = """async (outbox, exam) => {
    await outbox.send(await outbox.hold({ exam, eye: "right", inverted: false, frames: window.given }));
}"""
DECIDE = """async (text) => {
    const { screenFrames } = await (window.screening ??= import(`${location}page/phone/screening.js`));
    const file = new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt())]);
    return screenFrames([file], false).then(({ result }) => result.decision, () => "error");
}"""


def on_the_processor(page):
    return [one for one, kind in processes(page).items() if kind != "GPU" and "video_capture" not in kind]


@contextmanager
def slowed(page, slowdown):
    chosen, done = on_the_processor(page), threading.Event()

    def pulse():
        while slowdown > 1 and not done.is_set():
            for sign, share in (signal.SIGSTOP, 1 - 1 / slowdown), (signal.SIGCONT, 1 / slowdown):
                for process in chosen:
                    with suppress(ProcessLookupError):
                        os.kill(process, sign)
                time.sleep(PERIOD * share)

    (thread := threading.Thread(target=pulse)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def right_eye(size):
    """With a sensor's noise, which sets a JPEG's size and so the time to read it."""
    noise = np.random.default_rng(0).normal(0, 3, (size[1], size[0], 1))
    return np.clip(retina(size=size)[:, ::-1] + noise, 0, 255).astype(np.uint8)


def one_result(page, path, slowdown):
    """Of the file at this path, or else of a sweep."""
    visit(page, f"capture/{(exam := start(page, 'P-1'))}/right", "[aria-current=step][href$=right]")
    page.click(f".choice [value={'file' if path else 'phone'}]")
    page.wait_for_selector(".shutter:enabled")
    sweep = ["click", 1000 * api(page, "about")["sweep_seconds"]]
    page.evaluate("(given) => void (window.time = timed(...given))", ["change", 0] if path else sweep)
    with slowed(page, slowdown):
        page.set_input_files("[type=file]", path) if path else page.click(".shutter")
        milliseconds = page.evaluate("time")
    assert len(api(page, "exam", exam)["photos"]) == 1
    visit(page, "exams", ".view-exams")
    api(page, "deleteExam", exam)
    return milliseconds


def show(title, values):
    print(
        f"| {title} | {np.median(values):.0f} ({min(values):.0f}–{max(values):.0f}) | {len(values)} |",
        flush=True,
    )


@contextmanager
def own_chromium(folder, url):
    """Playwright starts a browser in a new session, to which Linux does not give this command's priority."""
    own = "--headless", "--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={folder}"
    command, announced = [CHROMIUM, *own, *flags(folder, [right_eye(FRAME)])], folder / "DevToolsActivePort"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, sync_playwright() as driver:
        try:
            port = eventually(lambda: announced.exists() and announced.read_text(), 60).split()[0]
            browser = driver.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
            context = browser.contexts[0]  # the one that stores on disk
            page = context.new_page()
            page.set_viewport_size({"width": 390, "height": 760})
            page.goto(url)
            yield page
        finally:
            process.terminate()


def speed(options, folder, url):
    with own_chromium(folder, url) as page:
        assert installed(page) == "ready"
        call(page, "phone/graphs", "({ warmed }) => warmed")
        page.evaluate(WATCH)
        time.sleep(2)  # the browser goes on compiling in the background
        free = min(page.evaluate(SPIN) for _ in range(4))
        with slowed(page, options.slowdown):
            print(f"A loop is slowed {np.median([page.evaluate(SPIN) for _ in range(5)]) / free:.1f} times.")
        print("| Measure | Median (range) | n |\n|---|---|---|")
        if "aiming" in options.only:
            visit(page, f"capture/{start(page, 'P-0')}/right", ".shutter:enabled")
            time.sleep(2)  # the camera's first frames
            with slowed(page, options.slowdown):
                show("Aiming, frames a second", [page.evaluate(RATE) for _ in range(options.repeats)])
            session = page.context.new_cdp_session(page)
            session.send("Emulation.setCPUThrottlingRate", {"rate": options.slowdown})
            show("The same, by Chromium's throttling", [page.evaluate(RATE) for _ in range(options.repeats)])
            session.send("Emulation.setCPUThrottlingRate", {"rate": 1})
            visit(page, "exams", ".view-exams")
        for name, size in ("file", FRAME), ("large", LARGE), ("sweep", None):
            if name in options.only:
                path = size and folder / "eye.jpg"
                length = size and path.write_bytes(jpeg(right_eye(size)))
                what = f"{size[0]} × {size[1]}, {length / 1e6:.1f} MB" if size else "a sweep"
                times = [one_result(page, path, options.slowdown) for _ in range(options.repeats)]
                show(f"A result for {what}, ms", times)


def processor(options, folder, url):
    with own_chromium(folder, url) as page:
        call(page, "phone/graphs", "({ warmed }) => warmed")
        page.evaluate(WATCH)
        own = list(map(psutil.Process, on_the_processor(page)))

        def cost(action, *given):
            before = sum(sum(process.cpu_times()[:2]) for process in own)
            action(*given)
            return 1000 * (sum(sum(process.cpu_times()[:2]) for process in own) - before)

        print("| Processor time for | Median, ms (range) | n |\n|---|---|---|")
        for size, count in (FRAME, 1), (LARGE, 1), (FRAME, 3):
            files, times = [jpeg(right_eye(size), mark) for mark in range(count)], []
            page.evaluate(f"(files) => void (window.given = {AS_BLOBS})", as_text(files))
            for _ in range(options.repeats):
                times.append(cost(call, page, "outbox", KEEP, exam := start(page, "P-1")))
                api(page, "deleteExam", exam)
            show(f"{count} of {size[0]} × {size[1]}, {len(files[0]) / 1e6:.1f} MB each", times)
        visit(page, f"capture/{start(page, 'P-0')}/right", ".shutter:enabled")
        show("a live frame", [cost(page.evaluate, FRAMES, 10) / 10 for _ in range(options.repeats)])


def agreement(options, folder, url):
    paths, screener, pairs = sorted(find_photographs(options.photographs)), Screener(options.model), []
    paths = random.Random(0).sample(paths, min(options.limit, len(paths)))
    with ExitStack() as stack:
        if options.browser == "firefox":
            browser = stack.enter_context(firefox(folder, url))
            script = f"return ({DECIDE})(arguments[0])"
        else:
            page = stack.enter_context(phone(stack.enter_context(sync_playwright()), folder, url))
        for path in paths:
            text = base64.b64encode(Path(path).read_bytes()).decode()
            if options.browser == "firefox":
                decision = browser.send("WebDriver:ExecuteScript", script=script, args=[text])
            else:
                decision = page.evaluate(DECIDE, text)
            pairs.append((screener.try_screen(path).decision, decision))
    same = estimate_share([ours == theirs for ours, theirs in pairs], paths)
    print(f"The SDK's decision in {options.browser}: {interval(same.to_dict())}, n={len(pairs)}")
    for (ours, theirs), count in Counter(pairs).most_common():
        print(f"SDK {ours}, app {theirs}: {count}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("speed", "processor", "agreement"))
    parser.add_argument("site", type=Path)
    parser.add_argument("photographs", nargs="*")
    parser.add_argument("--slowdown", type=float, default=4)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--browser", choices=("chromium", "firefox"), default="chromium")
    parser.add_argument("--model", help="the site's bundle, if it is not the built-in one")
    options = parser.parse_args()
    print(f"The site is {sum(one.stat().st_size for one in options.site.rglob('*')) / 1e6:.1f} MB.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, host(options.site) as server:
        measures = {"speed": speed, "processor": processor, "agreement": agreement}
        measures[options.measure](options, Path(folder), server.url)
