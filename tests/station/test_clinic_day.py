"""The page as a health worker, a doctor and a supervisor use it."""

import re

from playwright.sync_api import expect
from station.browser import begin, choose_source, phone, send_file, tap, visit
from station.eyes import PROLIFERATIVE, black, photograph
from station.running import get, patients, start_exam, upload, whole_exam


def test_a_worker_makes_mistakes_and_puts_them_right(browser, serve, open_station):
    with serve(positive=["looks_right"]) as station, phone(browser, station) as page:
        page.get_by_label("Patient ID").fill("A-41")
        page.locator("summary").tap()
        page.get_by_label("Age", exact=True).fill("610")
        tap(page, "Español")
        expect(page.get_by_label("ID del paciente")).to_have_value("A-41")
        tap(page, "Iniciar examen")
        expect(page.get_by_role("alert")).to_contain_text("Escriba años enteros")
        page.get_by_label("Edad", exact=True).fill("61")
        tap(page, "English")
        tap(page, "Start exam")
        choose_source(page, "file")
        send_file(page, photograph(0, "right"))
        expect(page.get_by_text("Now the patient’s left eye")).to_be_visible()
        for content, question in (photograph(0, "right"), "already given for"), (photograph(1), "looks like"):
            send_file(page, content)
            expect(page.locator("dialog")).to_contain_text(f"{question} the right eye")
            with page.expect_response("**/api/exams/*"):
                tap(page, "Withdraw it, and take another")
            expect(page.get_by_text("Now the patient’s left eye")).to_be_visible()

        page.locator(".brand").tap()
        page.get_by_label("Patient ID").fill("a-41")
        tap(page, "Start exam")
        tap(page, "Continue that exam")
        expect(page.locator("[aria-current=step]")).to_have_text("Left eye")
        send_file(page, photograph(0))
        tap(page, "It is the left eye: keep it")
        expect(page.locator(".verdict")).to_contain_text("No referral")

        page.locator(".eye.right").get_by_text("Add a photograph").tap()
        send_file(page, black(0))
        expect(page.get_by_role("alert")).to_contain_text("keeps its earlier result")
        tap(page, "Continue")
        page.get_by_text("Edit ID or details").tap()
        page.get_by_label("Patient ID").fill("A-14")
        page.get_by_label("Eye pain").check()
        tap(page, "Save")
        expect(page.locator(".verdict")).to_contain_text("Refer urgentlyEye pain")
        page.locator(".eye.left .enlarge").tap()
        tap(page, "Correct")
        tap(page, "Move it to the right eye")
        expect(page.locator(".eye.left")).to_contain_text("This eye was not photographed")
        page.get_by_text("Changes: 6").tap()
        expect(page.locator(".list")).to_contain_text(re.compile("moved: Right eye.*Patient ID: A-41 → A-14"))
        [exam] = station.client.get("/api/exams").json()
        assert get(station.client, exam["id"])["age"] == 61

        poor = start_exam(station.client, "poor")
        upload(open_station("glaucoma", "glare"), poor, photograph(5, "right"))
        visit(page, f"capture/{poor}/right", ".view-capture")
        expect(page.get_by_role("alert")).to_contain_text(
            "A possible finding, on a poor photograph. Take it again"
        )


def test_a_doctor_looks_closely_and_gives_a_verdict(browser, serve, open_station):
    with serve() as station, phone(browser, station) as page:
        exam = whole_exam(station.client)
        upload(open_station(*PROLIFERATIVE), exam, photograph(1, size=(2000, 1500)), "left")
        visit(page, f"exam/{exam}", ".verdict")
        expect(page.locator(".eye").first).to_contain_text(re.compile(r"Left eye.*Urgent: prolif.*\(0–4\)4"))
        page.get_by_text("Doctor’s review").tap()
        page.locator("[name='right grade']").select_option("0")
        page.locator(".eye.left .enlarge").last.tap()
        image, marks = page.locator(".viewer img"), page.locator(".viewer .photo svg")
        expect(image).to_have_js_property("naturalWidth", 2000)
        expect(marks).to_be_hidden()
        page.get_by_label("Marks").check()
        tap(page, "Zoom in")
        assert marks.bounding_box() == image.bounding_box()
        assert image.bounding_box()["width"] == 2 * page.viewport_size["width"]
        touch = page.context.new_cdp_session(page)
        for kind, spans in ("touchStart", [30]), ("touchMove", [45, 60]):
            for span in spans:
                fingers = [{"x": 190 + side * span, "y": 300} for side in (-1, 1)]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function("() => document.querySelector('.viewer img').width > 3.9 * innerWidth")
        tap(page, "Close")
        page.locator("[name='left grade']").select_option("2")
        page.locator(".eye.left").get_by_label("Active toxoplasmosis").check()
        page.get_by_label("Decision").select_option("routine")
        page.get_by_label("Doctor’s name").fill("Dr. A")
        tap(page, "Save")
        expect(page.locator(".verdict")).to_contain_text(
            re.compile("^ReferLeft eye: moderate.*Reviewed by Dr. A")
        )
        right, left = (
            get(station.client, exam)["review"]["eyes"][eye]["findings"] for eye in ("right", "left")
        )
        assert (left["toxoplasmosis"], right["toxoplasmosis"], "toxoplasmosis_active" in right) == (
            True,
            False,
            False,
        )
        page.get_by_label("has attended").tap()
        expect(page.get_by_text("Changes: 2")).to_be_visible()
        assert patients(station.client, attended=True, reviewed=True) == ["P-1"]


def test_a_supervisors_list_refreshes_keeps_its_place_and_goes_when_revoked(browser, serve):
    with serve() as station, phone(browser, station) as page:
        for number in range(70):
            start_exam(station.client, f"P-{number}", symptoms=["pain"] if number % 10 == 0 else [])
        visit(page, "exams", ".item")
        tap(page, "Show more")
        row = page.locator(".list").get_by_text("P-20", exact=True)
        row.scroll_into_view_if_needed()
        page.wait_for_function("() => JSON.parse(sessionStorage.exams ?? '{}').place")
        place = row.bounding_box()["y"]
        start_exam(station.client, "newest")
        expect(page.locator(".item")).to_have_count(61)
        assert abs(row.bounding_box()["y"] - place) < 2
        row.tap()
        page.wait_for_selector(".verdict")
        page.go_back()
        expect(row).to_be_in_viewport()
        assert abs(row.bounding_box()["y"] - place) < 2

        tap(page, "Urgent 7")
        page.get_by_label("Period").select_option("week")
        expect(page.locator(".item")).to_have_count(7)
        tap(page, "Export")
        with page.expect_download() as download:
            tap(page, "Table (CSV)")
        assert len(download.value.path().read_text().splitlines()) == 8
        page.get_by_label("Period").select_option("dates")
        page.get_by_label("To", exact=True).fill("2020-01-01")
        expect(page.get_by_text("No exams found")).to_be_visible()
        page.get_by_label("Period").select_option("all")
        expect(page.locator(".item")).to_have_count(7)

        [session] = station.client.get("/api/sessions").json()
        station.client.delete(f"/api/sessions/{session['id']}")
        expect(page.get_by_text("Pair this device")).to_be_visible()
        expect(page.locator(".item")).to_have_count(0)


def test_the_worker_is_shown_where_the_dust_is(browser, serve):
    with serve() as station, phone(browser, station) as page:
        for number in range(10):
            upload(
                station.client,
                start_exam(station.client, number),
                photograph(number, specks=[(350, 300, 3, 0.7)]),
            )
        begin(page, "next")
        visit(page, "start", ".specks")
        assert abs(float(page.locator(".specks .ring").get_attribute("cx")) - 350) < 2
        tap(page, "I have cleaned it")
        expect(page.get_by_text("Clean the camera’s lens")).to_have_count(0)
