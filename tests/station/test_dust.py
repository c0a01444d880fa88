import cv2
import numpy as np
import pytest
from cameras.footage import jpeg, retina
from station.eyes import eye, photograph
from station.running import start_exam, upload

from fundus_runtime.dust import find_dust
from fundus_runtime.screener import Screener
from fundus_runtime.view import load_view

DARK, BRIGHT = (350, 300, 3, 0.7), (300, 150, 4, 1.4)


def dust_of(photos, patients=None):
    return find_dust(photos, patients or range(len(photos)))


@pytest.fixture(scope="module")
def dust():
    [found] = dust_of([photograph(number, specks=[DARK, BRIGHT]) for number in range(10)] + [b"unreadable"])
    return found


def changed(dust, pixels):
    view = load_view(pixels, 448)
    return cv2.absdiff(dust.remove(view).pixels, view.pixels).max(axis=2) > 0


def test_dark_and_bright_specks_are_found_where_they_lie(dust):
    places = np.array(sorted(dust.circles()))[:, :2]
    assert places == pytest.approx(np.array([BRIGHT[:2], DARK[:2]]) + 0.5, abs=1)
    assert tuple(dust.picture()[DARK[1], DARK[0]]) == (40, 40, 40)


def test_a_speck_is_removed_and_a_lesion_elsewhere_stays(dust):
    lesion = 400, 330, 3, 0.7
    dirty, clean = (load_view(eye(50, specks=[*more, lesion]), 448) for more in ([DARK], []))
    assert cv2.absdiff(dirty.pixels, clean.pixels).max() > 40
    assert cv2.absdiff(dust.remove(dirty).pixels, clean.pixels).max() < 10


@pytest.mark.parametrize(
    "specks",
    [[], [(350, 300, 9, 0.7)], [(350, 300, 3, 0.35)], [(350, 300, 3, 1.3)], [(354, 300, 3, 0.7)]],
    ids=["cleaned", "larger", "deeper", "bright", "beside"],
)
def test_anything_but_the_speck_itself_is_left_alone(dust, specks):
    assert not changed(dust, eye(50, specks=specks)).any()


def test_another_cameras_picture_is_left_alone(dust):
    assert not changed(dust, eye(50, specks=[DARK], size=(660, 480))).any()


def test_it_takes_four_different_patients():
    photos = [photograph(number, specks=[DARK]) for number in range(9)]
    assert dust_of(photos, [number % 3 for number in range(9)]) == []


def test_one_eye_under_many_names_is_not_dust():
    lesions = eye(0, specks=[DARK, BRIGHT])
    assert dust_of([jpeg(cv2.convertScaleAbs(lesions, alpha=1 - number / 40)) for number in range(8)]) == []


def test_anatomy_is_not_dust_even_when_it_is_perfectly_centred():
    """The sample's fovea stays in place while the rest turns, and a reflex wanders a little on it."""
    draw, fovea, photos = np.random.default_rng(0), (318, 237), []
    for number in range(30):
        pixels = cv2.warpAffine(retina(), cv2.getRotationMatrix2D(fovea, 12 * number, 1), (640, 480))
        reflex = np.round(fovea + draw.normal(0, 4, 2)).astype(int).tolist()
        photos.append(cv2.circle(pixels, reflex, 2, (230, 130, 90), -1))
    assert dust_of(photos) == []


def test_the_station_learns_its_dust_stops_counting_it_and_asks_for_cleaning(open_station, monkeypatch):
    client, read, real = open_station(), [], Screener.screen

    def watched(self, photo, *, retouch, **options):
        return real(self, photo, retouch=lambda view: read.append(retouch(view)) or read[-1], **options)

    def visit(number, **fields):
        photo = upload(client, start_exam(client, number), photograph(number, specks=[DARK]), **fields).json()
        left = int(cv2.absdiff(read[-1].pixels, eye(number))[DARK[1], DARK[0]].max())
        return left > 25, "dust" in [mark["kind"] for mark in photo["marks"]]

    monkeypatch.setattr(Screener, "screen", watched)
    visits = [visit(number) for number in range(10)]
    assert (visits[:4], visit(50), visit(51, camera="another")) == (
        [(True, False)] * 4,
        (False, True),
        (True, False),
    )
    client = open_station()  # a restart
    [notice] = client.get("/api/station").json()["dust"]
    assert notice["specks"][0][:2] == pytest.approx(DARK[:2], abs=1.5)
    assert client.post("/api/dust/cleaned", json={"camera": notice["camera"]}).json() == []


def test_real_dust_is_found_on_a_real_camera(shared_data):
    photos = sorted((shared_data / "idrid").glob("B*/*/*/*.jpg"))[:40]
    [found] = dust_of(photos)
    assert max(found.patients) >= 10
    assert changed(found, photos[0]).mean() < 0.002
