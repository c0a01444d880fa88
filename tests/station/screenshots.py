"""Make the docs' pictures of the station, with the built-in model and the sample photograph.

PYTHONPATH=tests python -m station.screenshots docs/images
"""

import io
import sys
import tempfile
from pathlib import Path

from cameras.footage import jpeg, retina
from PIL import Image
from station.browser import begin, choose_source, chromium, phone, send_file, tap, visit
from station.eyes import black, photograph
from station.running import RunningStation, start_exam, upload

SIZE = 1024, 768
LEFT = retina(size=SIZE)
RIGHT = LEFT[:, ::-1]


def shot(page):
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")
    return Image.open(io.BytesIO(page.screenshot()))


def save(shots, path, gap=16):
    strip = Image.new(
        "RGB", (sum(one.width + gap for one in shots) + gap, shots[0].height + 2 * gap), "#c9d4d5"
    )
    for number, one in enumerate(shots):
        strip.paste(one, (gap + number * (one.width + gap), gap))
    strip.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def exam(page, patient):
    """The right eye from the fake camera, a retake, and the left eye from a file."""
    page.locator("[name=patient]").fill(patient)
    yield shot(page)
    begin(page, patient)
    page.wait_for_selector(".advice.good")
    yield shot(page)
    page.locator(".shutter").tap()
    page.wait_for_selector(".message .note")
    choose_source(page, "file")
    send_file(page, black(1))
    page.wait_for_selector(".note.incomplete")
    choose_source(page, "phone")
    page.wait_for_selector(".advice.good")
    yield shot(page)
    choose_source(page, "file")
    send_file(page, jpeg(LEFT))
    page.wait_for_selector(".verdict")
    yield shot(page)


def corrections(page, station, exam):
    """A doubt, the viewer, a doctor's verdict, and dust, which is drawn for the purpose."""
    begin(page, "A-0143")
    send_file(page, jpeg(LEFT))
    page.wait_for_selector("dialog")
    yield shot(page)
    visit(page, f"exam/{exam}", ".verdict")
    page.locator(".eye.left .enlarge").tap()
    tap(page, "Zoom in")
    page.locator(".frame").evaluate("frame => frame.scrollTo(0, frame.scrollTop)")
    yield shot(page)
    visit(page, f"review/{exam}", ".view-review")
    page.locator(".eye.left").evaluate("card => card.scrollIntoView()")
    yield shot(page)
    for number in range(8):
        dusty = photograph(number, specks=[(350, 300, 3, 0.7), (260, 130, 3, 0.7)])
        upload(station.client, start_exam(station.client, f"B-{number}"), dusty, "left")
    visit(page, "start", ".specks")
    yield shot(page)


def main(out):
    with (
        tempfile.TemporaryDirectory() as folder,
        RunningStation(Path(folder, "data")) as station,
        chromium(Path(folder), [RIGHT]) as browser,
    ):
        upload(station.client, start_exam(station.client, "A-0140"), black(0))
        ungradable = start_exam(station.client, "A-0141", age=61, diabetes=True)
        upload(station.client, ungradable, jpeg(retina(light=0.92, size=SIZE)), "left")
        for mark in range(3):
            upload(station.client, ungradable, jpeg(retina(light=0.1, size=SIZE), mark))
        with (
            phone(browser, station, size=(360, 700)) as page,
            phone(browser, station, "es", (360, 700)) as other,
        ):
            save(list(exam(page, "A-0142")), out / "station-exam.png")
            shots = []
            for view, sign in ("exams", ".item"), (f"exam/{ungradable}", ".verdict"), ("devices", ".device"):
                visit(other, view, sign)
                shots.append(shot(other))
            save(shots, out / "station-spanish.png")
            save(list(corrections(page, station, ungradable)), out / "station-review.png")
            page.set_viewport_size({"width": 690, "height": 700})
            visit(page, f"referral/{ungradable}", ".sheet")
            page.emulate_media(media="print")
            page.evaluate("document.body.style.padding = '28px'")
            save([shot(page)], out / "station-referral.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
