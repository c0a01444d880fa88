"""After one visit, a whole exam with the host gone and the browser started again."""

import re

import pytest
from app.firefox import FIREFOX, firefox
from app.phones import FINDING, black, host, installed, kill, phone, photograph
from cameras.footage import eventually
from click.testing import CliRunner
from playwright.sync_api import expect
from station.browser import begin, choose_source, send_file, tap, visit

from fundus_edge.cli import main
from fundus_runtime.bench.cli import main as edge_bench
from fundus_runtime.decision import DEFECTS

MARKUP = "<img src=x onerror=alert(1)>&{eye}"


def import_twice(archive, folder):
    command = ["station", "import", str(archive), "--data", str(folder / "station")]
    for counts in "1 added, 0 updated, 0 already here", "0 added, 0 updated, 1 already here":
        done = CliRunner().invoke(main, command)
        assert (done.exit_code, done.output) == (0, f"{archive}: {counts}.\n")


def test_in_chromium(driver, hosted, tmp_path):
    with host(hosted) as server, phone(driver, tmp_path, url := f"{server.url}clinic/") as page:
        assert installed(page) == "ready"
        assert page.context.new_cdp_session(page).send("Page.getInstallabilityErrors") == {
            "installabilityErrors": []
        }
        assert all(path.startswith("/clinic/") for path in server.asked)
        assert server.asked.count("/clinic/model/screen.tflite") == 1

    with phone(driver, tmp_path, url, offline=True) as page:
        expect(page.get_by_text("The browser may erase these exams")).to_be_visible()
        begin(page, MARKUP)
        expect(page.get_by_text("Good: hold still")).to_be_visible()
        tap(page, "Capture")
        expect(page.get_by_text("Saved. Now the patient’s left eye")).to_be_visible()
        kill(page)

    with phone(driver, tmp_path, url, offline=True) as page:
        page.locator("[name=patient]").fill(MARKUP)
        tap(page, "Start exam")
        tap(page, "Continue that exam")
        expect(page.locator("[aria-current=step]")).to_have_text("Left eye")
        choose_source(page, "file")
        send_file(page, photograph(0)[:-4000])
        expect(page.get_by_text("This file is damaged")).to_be_visible()
        send_file(page, black(1))
        expect(page.get_by_role("alert")).to_contain_text("try 2 of 3" + DEFECTS["no_field"])
        send_file(page, photograph(0, ill=True))
        expect(page.locator(".verdict")).to_contain_text(re.compile(f"Refer.*Left eye: ocular {FINDING}"))
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator(".eye.left .legend")).to_contain_text("evidence for ocular toxoplasmosis")
        for image in page.locator("figure img").all():
            expect(image).to_have_js_property("naturalWidth", 960)

        page.get_by_role("link", name="Referral").tap()
        page.get_by_text("Español").tap()
        expect(page.locator(".sheet")).to_contain_text("Derivación")
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1
        page.get_by_text("English").tap()

        page.get_by_role("link", name="This phone").tap()
        with page.expect_download() as download:
            tap(page, "Export every exam")
        assert re.fullmatch(r"exams-\d{4}-\d\d-\d\d\.zip", download.value.suggested_filename)
        import_twice(download.value.path(), tmp_path)

        visit(page, "devices/timing", "[name=label]")
        page.locator("[name=label]").fill("A phone")
        tap(page, "Start")
        with page.expect_download(timeout=120_000) as download:
            page.get_by_text("Save for edge-bench").tap(timeout=120_000)
        compared = CliRunner().invoke(edge_bench, ["compare", str(download.value.path())])
        assert compared.exit_code == 0, compared.output
        assert all(word in compared.output for word in ("A phone", "litert.js", "locate", "1 no_referral"))


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not on the PATH")
def test_in_firefox(hosted, tmp_path):
    files = {"poor": black(1), "right": photograph(0, "right"), "left": photograph(0, ill=True)}
    for name, content in files.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)
    with host(hosted) as server, firefox(tmp_path, (url := f"{server.url}clinic/") + "#/devices") as browser:
        browser.find(".note.no_referral + .note.no_referral")
        assert re.search("Ready to work offline.*agreed to keep", browser.text("main"), re.S)

    with firefox(tmp_path, url) as browser:
        browser.type("[name=patient]", "Núñez")
        browser.click(".primary")
        browser.find(".shutter:enabled")  # its fake camera shows flat colours
        assert browser.text(".advice") not in ("Good: hold still", "Starting the camera…")
        browser.click(".choice [value=file]")
        browser.type("[type=file]", tmp_path / "poor.jpg")
        assert "try 2 of 3" in browser.text(".note.incomplete")
        browser.type("[type=file]", tmp_path / "right.jpg")
        assert "Now the patient’s left eye" in browser.text(".note.no_referral")
        browser.type("[type=file]", tmp_path / "left.jpg")
        assert f"Left eye: ocular {FINDING}" in browser.text(".verdict")
        browser.send(
            "WebDriver:Navigate", url=browser.send("WebDriver:GetCurrentURL").replace("#", "?again#")
        )
        assert "Nothing to refer" in browser.text(".eye.right")
        # The page is drawn anew as it learns the state of its storage, and that can swallow a click.
        browser.send("WebDriver:Navigate", url=f"{url}?again#/devices")
        browser.find(".note.no_referral + .note.no_referral")
        browser.click(".view-devices .primary")
        [archive] = eventually(
            lambda: (
                not [*tmp_path.glob("*.part")]
                and [one for one in tmp_path.glob("*.zip") if one.stat().st_size]
            )
        )
    import_twice(archive, tmp_path)
