"""Make the docs' picture of the app, from a site with the built-in model and the sample photograph.

PYTHONPATH=tests python -m app.screenshots SITE docs/images
"""

import sys
import tempfile
from pathlib import Path

from app.phones import host, installed, phone
from cameras.footage import jpeg
from playwright.sync_api import sync_playwright
from station.browser import begin, choose_source, send_file, visit
from station.screenshots import LEFT, RIGHT, save, shot


def views(page):
    installed(page)
    begin(page, "A-0142")
    page.wait_for_selector(".advice.good")
    yield shot(page)
    page.locator(".shutter").tap()
    page.wait_for_selector(".message .note")
    choose_source(page, "file")
    send_file(page, jpeg(LEFT))
    page.wait_for_selector(".verdict")
    yield shot(page)
    visit(page, "devices", ".view-devices .note")
    yield shot(page)
    page.get_by_text("Español").tap()
    visit(page, "start", ".view-start .note")
    yield shot(page)


def main(site, out):
    with (
        tempfile.TemporaryDirectory() as folder,
        host(site) as server,
        sync_playwright() as driver,
        phone(driver, Path(folder), server.url, [RIGHT.copy()], (360, 700)) as page,
    ):
        page.set_default_timeout(120_000)
        save(list(views(page)), out / "app.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
