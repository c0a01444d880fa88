"""Exams outlast corrections, two tabs, a full phone and an update, and reach a station whole."""

import json
import random
import re
import shutil
from contextlib import closing
from dataclasses import replace

from app.phones import add, api, bundle, host, installed, phone, photograph, pixels, start
from playwright.sync_api import expect
from station.browser import CHROMIUM, begin, choose_source, flags, send_file, tap, visit

from fundus_edge import build_app
from fundus_edge.station.database import Database
from fundus_edge.station.exchange.importing import import_exams
from fundus_edge.station.records import Records


def export(page, records):
    visit(page, "devices", ".view-devices")
    with page.expect_download() as download:
        tap(page, "Export every exam")
    return import_exams(records, download.value.path())


def comparable(exam):
    """Without what each place names for itself."""
    exam = {key: value for key, value in exam.items() if key not in ("number", "revision")}
    for photo in exam["photos"] + exam["withdrawn"]:
        del photo["picture"], photo["copy_of"]
    return json.loads(json.dumps(exam))


def test_a_station_gets_every_correction_and_comes_to_the_same_exams(page, tmp_path):
    first, second = start(page, "Núñez", age=61), start(page, "P-2")
    right, left = (add(page, first, eye, photograph(0, eye)) for eye in ("right", "left"))
    assert add(page, first, "left", photograph(0))["id"] == left["id"]
    borrowed = add(page, second, "right", photograph(0))
    assert (borrowed["doubts"], borrowed["copy_of"]) == (["other_patient"], first)
    with closing(Database(tmp_path, create=True)) as database:
        records = Records(database)
        assert export(page, records).added == [first, second]

        api(page, "changePhoto", borrowed["id"], {"eye": "left", "confirm": ["other_patient"]})
        assert api(page, "exam", first)["eyes"]["left"]["status"] == "unconfirmed"
        api(page, "changePhoto", left["id"], {"withdrawn": True})
        api(page, "turnPhoto", right["id"], True)
        ill = add(page, first, "left", photograph(1, ill=True))
        api(page, "changeExam", first, {"patient_id": " Nuñez ", "symptoms": ["other", "pain", "other"]})
        eyes = {"right": {"dr_grade": 0, "findings": {}}}
        eyes["left"] = {"dr_grade": None, "findings": {"toxoplasmosis": False, "toxoplasmosis_active": True}}
        verdict = {"doctor": "Dr A", "decision": "no_referral", "urgency": None, "note": "", "eyes": eyes}
        verdict["gradable"] = {right["id"]: True, ill["id"]: True}
        before = api(page, "exam", first)
        for name, wrong, code in [
            ("review", verdict, "cannot_clear"),
            ("review", verdict | {"gradable": {}}, "exam_changed"),
            ("review", verdict | {"doctor": " "}, "bad_request"),
            ("changeExam", {"sex": "male", "age": "6x"}, "bad_age"),
            ("changeExam", {"patient_id": "a\tb"}, "bad_patient_id"),
        ]:
            assert api(page, name, first, wrong)["code"] == code
        assert api(page, "exam", first) == before
        reviewed = api(page, "review", first, verdict | {"decision": "refer", "urgency": "routine"})
        assert (reviewed["urgency"], reviewed["review"]["eyes"]["left"]["findings"]["toxoplasmosis"]) == (
            "urgent",
            True,
        )

        done = export(page, records)
        assert (done.updated, done.conflicts, done.refused) == ([first, second], {}, {})
        for exam in first, second:
            assert comparable(records.exam(exam)) == comparable(api(page, "exam", exam))
        for only in {}, {"q": "NUNEZ"}, {"finished": False}, {"attended": False}, {"to": "2020-01-01T00:00Z"}:
            assert api(page, "counts", only) == records.counts(only)

        third = start(page, "P-3", symptoms=["pain"])
        tap(page, "Delete exported exams")
        tap(page, "Delete for good")
        expect(page.get_by_text("Delete exported exams")).to_have_count(0)
        assert [exam["id"] for exam in api(page, "exams")] == [third, second]
        assert api(page, "changePhoto", ill["id"], {})["code"] == "not_found"


def test_two_tabs_lose_none_of_each_others_changes(page):
    exam = start(page, "P-4")
    with closing(page.context.new_page()) as other:
        other.goto(page.url)
        script = """async ([id, name]) => {
            const api = await import("./page/api.js");
            const value = (n) => (name === "age" ? n : `P-4-${n}`);
            const change = (_, n) => api.changeExam(id, { [name]: value(n) });
            window.done = Promise.all(Array.from({ length: 25 }, change));
        }"""
        page.evaluate(script, [exam, "age"])
        other.evaluate(script, [exam, "patient_id"])
        for tab in page, other:
            tab.evaluate("done.then(() => {})")
    stored = api(page, "exam", exam)
    assert (stored["age"], stored["patient_id"], len(stored["changes"])) == (24, "P-4-24", 50)


def test_a_full_phone_says_so_acknowledges_nothing_and_still_exports_and_deletes(driver, hosted, tmp_path):
    with host(hosted) as server, phone(driver, tmp_path, f"{server.url}clinic/") as page:
        assert installed(page) == "ready"
        session, origin = page.context.new_cdp_session(page), {"origin": server.url}
        usage = session.send("Storage.getUsageAndQuota", origin)["usage"]
        session.send("Storage.overrideQuotaForOrigin", origin | {"quotaSize": usage + 1_000_000})
        earlier = start(page, "P-1")
        add(page, earlier, "left", photograph(0))
        begin(page, "P-2")
        choose_source(page, "file")
        send_file(page, photograph(1) + random.Random(0).randbytes(3_000_000))
        expect(page.locator(".message")).to_contain_text(re.compile("storage is full.*Keep this page open"))
        assert [exam["photos"] for exam in api(page, "exams")] == [0, 1]

        session.send("Storage.overrideQuotaForOrigin", origin | {"quotaSize": 1})
        assert api(page, "exportUrl", "export.zip", {}).startswith("blob:")
        assert api(page, "deletePatient", "P-1", 1) is None
        session.send("Storage.overrideQuotaForOrigin", origin)
        tap(page, "Try again")
        expect(page.get_by_text("Saved. Now the patient’s left eye")).to_be_visible()


def test_a_browser_that_refuses_storage_screens_nobody(page):
    with closing(page.context.new_page()) as other:
        other.add_init_script(
            "Object.defineProperty(window, 'localStorage', { get() { throw new Error('Denied') } })"
        )
        other.goto(page.url)
        expect(other.get_by_role("alert")).to_contain_text("does not let the app store exams")


def test_an_update_comes_whole_or_not_at_all_and_keeps_the_exams(driver, hosted, tmp_path):
    site = shutil.copytree(hosted / "clinic", tmp_path / "host" / "clinic")
    newer = replace(bundle(), manifest=replace(bundle().manifest, name="newer"))
    look_for_update = """async () => {
        const { installing } = await (await navigator.serviceWorker.ready).update();
        return new Promise((resolve) => (installing.onstatechange = () => resolve(installing.state)));
    }"""
    with host(site.parent) as server, phone(driver, tmp_path, f"{server.url}clinic/") as page:
        assert installed(page) == "ready"
        page.reload()
        server.asked.clear()
        exam = start(page, "P-1")
        old = add(page, exam, "right", photograph(0, "right"))["model"]
        assert set(server.asked) <= {"/clinic/service-worker.js"}

        build_app(newer, out=site, overwrite=True)
        (site / "page/settings.js").rename(tmp_path / "not uploaded yet")
        shutil.copy(hosted / "clinic/page/settings.js", site / "page")
        assert page.evaluate(look_for_update) == "redundant"
        (tmp_path / "not uploaded yet").replace(site / "page/settings.js")
        assert page.evaluate(look_for_update) == "installed"
        assert not any(path.startswith("/clinic/runtime/") for path in server.asked)

        other = page.context.new_page()
        other.goto(page.url)
        # A screen also ends this tab's loading. Chromium puts off an update while the old worker is busy.
        assert add(other, start(other, "P-2"), "right", photograph(1, "right"))["model"] == old
        other.wait_for_load_state("networkidle")
        with page.expect_event("load"), other.expect_event("load"):
            tap(other, "Update now")
        assert add(page, exam, "left", photograph(0))["exam"]["decision"] == "no_referral"
        assert [photo["model"]["name"] for photo in api(other, "exam", exam)["photos"]] == [
            old["name"],
            "newer",
        ]
        cached = (
            "caches.keys().then(([name]) => caches.open(name)).then(async (it) => (await it.keys()).length)"
        )
        assert page.evaluate(cached) == sum(path.is_file() for path in site.rglob("*")) - 1

        shutil.copytree(site, site.with_name("practice"))
        other.goto(f"{server.url}practice/")
        assert api(other, "exams") == []


def test_the_page_can_reach_no_other_site(driver, hosted, tmp_path):
    script = """(url) => Promise.allSettled([
        fetch(url, { mode: "no-cors" }), Object.assign(new Image(), { src: url }).decode(), import(url),
    ]).then((tries) => tries.map(({ status }) => status))"""
    browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags(tmp_path, [pixels(0)]))
    with host(hosted) as server, host(tmp_path) as elsewhere, closing(browser):
        page = browser.new_page()
        page.goto(f"{server.url}clinic/")
        assert page.evaluate(script, elsewhere.url) == ["rejected"] * 3
        assert elsewhere.asked == []
