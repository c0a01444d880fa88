"""The phone app's speed on a slowed processor, and how often its decisions are the SDK's.

python benchmarks/app.py speed SITE [--slowdown 4] [--repeats 20] [--only aiming|file|large|sweep]
python benchmarks/app.py agreement SITE PHOTOGRAPHS... [--limit 100] [--browser firefox]

SITE is what `fundus-edge app` wrote. Chromium's own throttling slows only a page's main thread, which would
leave out the model and the decoders. So `speed` stops the browser's processes for three quarters of every
20 ms. Only the fake camera and the compositor, which are hardware on a phone, keep their speed.
"""

import argparse
import base64
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from fundus_runtime.bench.latency import summarise_latency
from fundus_runtime.evaluation.metrics import estimate_share
from fundus_runtime.photograph import find_photographs
from fundus_runtime.reporting import interval
from fundus_runtime.screener import Screener

sys.path.remove(sys.path[0])  # the scripts here have the names of folders of tests
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from app.firefox import firefox
from app.phones import api, call, host, installed, phone, processes, start
from cameras.footage import jpeg, retina
from station.browser import choose_source, send_file, visit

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
SPIN = """() => {
    const began = performance.now();
    for (let i = (window.sum = 0); i < 2e7; i++) sum += Math.sqrt(i);
    return performance.now() - began;
}"""
DECIDE = """async (text) => {
    const { screenFrames } = await import(new URL("page/phone/screening.js", location));
    const file = new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt())]);
    return screenFrames([file], false).then(({ result }) => result.decision, () => "error");
}"""


@contextmanager
def slowed(page, slowdown):
    chosen = [one for one, kind in processes(page).items() if kind != "GPU" and "video_capture" not in kind]
    done = threading.Event()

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


def one_result(page, content, slowdown):
    """Of a file, or else of a sweep."""
    visit(page, f"capture/{(exam := start(page, 'P-1'))}/right", "[aria-current=step][href$=right]")
    choose_source(page, "file" if content else "phone")
    page.wait_for_selector(".shutter:enabled")
    sweep = ["click", 1000 * api(page, "about")["sweep_seconds"]]
    page.evaluate("(given) => void (window.time = timed(...given))", ["change", 0] if content else sweep)
    with slowed(page, slowdown):
        send_file(page, content) if content else page.locator(".shutter").tap()
        milliseconds = page.evaluate("time")
    assert len(api(page, "exam", exam)["photos"]) == 1
    visit(page, "exams", ".view-exams")
    api(page, "deleteExam", exam)
    return milliseconds


def show(title, values):
    summary = summarise_latency(values)
    low, high = (f"{end:.0f}" if end else "?" for end in summary.intervals["p50"])
    print(f"| {title} | {summary.p50:.0f} ({low}–{high}) | {summary.count} |", flush=True)


def speed(options, folder, url):
    with sync_playwright() as driver, phone(driver, folder, url, [right_eye(FRAME)]) as page:
        assert installed(page) == "ready"
        call(page, "phone/graphs", "({ warmed }) => warmed")
        page.evaluate(WATCH)
        free = min(page.evaluate(SPIN) for _ in range(4))
        with slowed(page, options.slowdown):
            print(f"A loop is slowed {page.evaluate(SPIN) / free:.1f} times.")
        print("| Measure | Median (95% interval) | n |\n|---|---|---|")
        if options.only in (None, "aiming"):
            visit(page, f"capture/{start(page, 'P-0')}/right", ".shutter:enabled")
            with slowed(page, options.slowdown):
                show("Aiming, frames a second", [page.evaluate(RATE) for _ in range(options.repeats)])
            visit(page, "exams", ".view-exams")
        for name, size in ("file", FRAME), ("large", LARGE), ("sweep", None):
            if options.only in (None, name):
                content = size and jpeg(right_eye(size))
                what = f"{size[0]} × {size[1]}, {len(content) / 1e6:.1f} MB" if size else "a sweep"
                times = [one_result(page, content, options.slowdown) for _ in range(options.repeats)]
                show(f"A result for {what}, ms", times)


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
    parser.add_argument("measure", choices=("speed", "agreement"))
    parser.add_argument("site", type=Path)
    parser.add_argument("photographs", nargs="*")
    parser.add_argument("--slowdown", type=float, default=4)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--only", choices=("aiming", "file", "large", "sweep"))
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--browser", choices=("chromium", "firefox"), default="chromium")
    parser.add_argument("--model", help="the site's bundle, if it is not the built-in one")
    options = parser.parse_args()
    print(f"The site is {sum(one.stat().st_size for one in options.site.rglob('*')) / 1e6:.1f} MB.")
    with tempfile.TemporaryDirectory() as folder, host(options.site) as server:
        {"speed": speed, "agreement": agreement}[options.measure](options, Path(folder), server.url)
