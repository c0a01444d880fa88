import re

from cameras.footage import jpeg, retina, write_video
from playwright.sync_api import expect
from station.browser import begin, choose_source, phone, send_file, tap
from station.eyes import black, photograph
from station.running import review, start_exam, upload

from fundus_runtime.bundle import load_bundle
from fundus_runtime.cameras import CameraFrame, guide
from fundus_runtime.decision import DEFECTS, SYMPTOMS
from fundus_runtime.patient import SYMPTOM_URGENCY

MARKUP = "<img src=x onerror=alert(1)>&{eye}"


def test_a_whole_exam_over_tls_with_the_phones_camera(browser, serve):
    with serve("--lan") as station, phone(browser, station) as page:
        begin(page, MARKUP)
        expect(page.get_by_text("Focus, and hold steady")).to_be_visible()
        page.get_by_role("button", name="Capture").tap()
        expect(page.get_by_text("Now the patient’s left eye")).to_be_visible()
        choose_source(page, "file")
        send_file(page, b"no photograph")
        expect(page.get_by_text("damaged or is not a photograph")).to_be_visible()
        send_file(page, black(1))
        expect(page.get_by_role("alert")).to_contain_text("try 2 of 3" + DEFECTS["no_field"])
        page.get_by_text("Skip this eye").tap()
        expect(page.locator(".verdict")).to_contain_text("has not been cleared")
        page.get_by_text("Continue").tap()
        send_file(page, photograph(0))
        expect(page.locator(".verdict")).to_contain_text(re.compile(f"No referral.*{SYMPTOMS}"))
        expect(page.locator("h1")).to_have_text(MARKUP)
        for image in page.locator("figure img").all():
            expect(image).to_have_js_property("naturalWidth", 640)

        [exam] = station.client.get("/api/exams").json()
        swept = station.client.get(f"/api/exams/{exam['id']}").json()["photos"][0]
        assert guide(CameraFrame((station.data / swept["file"]).read_bytes()).pixels(480)).advice == "good"

        start_exam(station.client, "someone else")
        page.get_by_role("link", name="Exams").tap()
        page.get_by_role("searchbox").fill("ONERROR")
        expect(page.locator(".item strong")).to_have_text([MARKUP])
        tap(page, "Export")
        with page.expect_download() as download:
            tap(page, "Table (CSV)")
        assert len(download.value.path().read_text().splitlines()) == 2
        page.locator(".item").tap()
        page.get_by_text("Export or delete").tap()
        tap(page, "Delete this patient")
        expect(page.locator("dialog")).to_contain_text(re.compile("erased: 1.*No referral · photographs: 3"))
        page.get_by_role("button", name="Delete for good").tap()
        expect(page.get_by_text("No exams found")).to_be_visible()

        page.get_by_role("link", name="Devices").tap()
        tap(page, "Rename")
        page.get_by_label("Whose is it?").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator(".device")).to_contain_text(f"{MARKUP} (this one)Last used")
        page.get_by_role("button", name="Revoke").tap()
        page.locator("dialog .danger").tap()
        expect(page.get_by_text("Pair this device")).to_be_visible()


def test_in_spanish_a_tabletop_camera_and_an_ungradable_eye(browser, serve, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    with serve("--camera", drop) as station, phone(browser, station, "es-PY", (320, 568)) as page:
        begin(page, "Núñez")
        expect(page.get_by_role("button", name="Usar esta foto")).to_be_disabled()
        (drop / "1.jpg").write_bytes(jpeg(retina()))
        page.get_by_role("button", name="Usar esta foto").tap()
        expect(page.get_by_text("Ahora, el ojo izquierdo")).to_be_visible()
        choose_source(page, "file")
        for mark, then in (1, "intento 2 de 3No se ve la retina"), (1, "ya se envió"), (2, "intento 3 de 3"):
            send_file(page, black(mark))
            expect(page.get_by_role("alert")).to_contain_text(then)
        choose_source(page, "phone")
        expect(page.locator("video")).to_be_visible()
        assert page.locator("video").bounding_box()["height"] > 180
        expect(page.locator(".shutter")).to_be_in_viewport(ratio=1)
        choose_source(page, "file")
        send_file(page, black(3))
        expect(page.locator("dialog")).to_contain_text("Ninguna foto válida en 3 intentos")
        tap(page, "Continuar")
        expect(page.locator(".verdict")).to_contain_text("Ojo izquierdo: sin foto válida")
        expect(page.locator(".eye h2")).to_have_text(["Ojo izquierdo", "Ojo derecho"])
        expect(page.locator(".eye.left")).to_contain_text("Derivar: no evaluable")
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
        page.get_by_text("English").tap()
        expect(page.locator(".eye.left")).to_contain_text("Refer: ungradable")


def test_the_stations_live_camera_is_lost_comes_back_and_sweeps(browser, serve, tmp_path):
    video = write_video(tmp_path / "eye.avi", [retina()] * 6)
    with serve("--camera", video) as station, phone(browser, station) as page:
        begin(page, "P-1")
        expect(page.get_by_text("Good: hold still")).to_be_visible()
        video.rename(tmp_path / "unplugged")
        expect(page.get_by_text("it reconnects by itself")).to_be_visible()
        expect(page.get_by_role("button", name="Capture")).to_be_disabled()
        (tmp_path / "unplugged").rename(video)
        page.get_by_role("button", name="Capture").tap()
        expect(page.get_by_text("Now the patient’s left eye")).to_be_visible()


def test_an_unsent_photograph_outlasts_back_a_reload_and_a_restart(browser, serve):
    with serve() as station, phone(browser, station) as page:
        begin(page, "P-1")
        choose_source(page, "file")
        send_file(page, photograph(0, "right"))
        expect(page.get_by_text("Saved. Now the patient’s left eye")).to_be_visible()
        station.kill()
        send_file(page, photograph(0))
        expect(page.locator(".message")).to_contain_text(re.compile("does not answer.*kept on this device"))
        page.go_back()
        expect(page.get_by_text("Photographs not sent: 1")).to_be_visible()
        with serve(port=station.port):
            page.reload()
            page.get_by_text("Photographs not sent: 1").tap()
            expect(page.get_by_text("Not sent yet")).to_be_visible()
            expect(page.get_by_text("Saved")).to_have_count(0)
            tap(page, "Send again")
            expect(page.locator(".verdict")).to_contain_text("No referral")
            expect(page.locator(".unsent")).to_have_count(0)

            page.locator(".eye.left").get_by_text("Add a photograph").tap()
            page.route("**/photos", lambda request: request.abort())
            send_file(page, photograph(1))
            expect(page.get_by_text("Not sent yet")).to_be_visible()
            station.client.delete("/api/patients?patient_id=P-1").raise_for_status()
            page.reload()
            expect(page.get_by_text("may have been deleted")).to_be_visible()
            expect(page.locator(".unsent")).to_have_count(0)


def test_the_fullest_referral_shows_its_urgency_on_one_page(browser, serve):
    everything = [signal.name for signal in load_bundle().manifest.signals if signal.role != "defect"]
    details = {"age": 100, "sex": "female", "diabetes": True, "acuity": {"right": "6/60", "left": "6/60"}}
    details["symptoms"] = list(SYMPTOM_URGENCY)
    with serve(positive=everything) as station, phone(browser, station, "es") as page:
        exam = start_exam(station.client, "W" * 200, **details)
        for eye in "right", "left":
            upload(station.client, exam, photograph(0, eye), eye)
        page.goto(f"{station.url}/#/referral/{exam}")
        expect(page.locator(".verdict")).to_contain_text("Derivación URGENTE")
        expect(page.locator(".eye.left")).to_contain_text("Urgente: retinopatía diabética proliferativa")
        for paper in "A4", "Letter":
            assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
        review(station.client, exam, "urgent", left={"dr_grade": 4}).raise_for_status()
        page.reload()
        expect(page.locator(".verdict")).to_contain_text("Revisado por")
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1
