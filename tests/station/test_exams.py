import io
import time
import zipfile
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from cameras.footage import jpeg, retina, write_video
from station.eyes import model, photograph
from station.running import patients, start_exam, table, upload

from fundus_edge.station import bodies, turns
from fundus_edge.station.routes import camera as camera_routes
from fundus_runtime.cameras import Camera
from fundus_runtime.photograph import open_photograph
from fundus_runtime.screener import Screener

RIGHT, LEFT = jpeg(retina()[:, ::-1]), jpeg(retina())
ODD_IDS = [
    "=1+1",
    "<img src=x onerror=alert(1)>",
    "'; DROP TABLE exams;--",
    "../../x",
    '100%_a,"b"',
    "Núñez 王",
]


def test_an_exam_keeps_originals_results_and_the_models_checksum(client):
    exam = start_exam(client)
    first = upload(client, exam, LEFT, "left").json()
    assert (first["decision"], first["exam"]["decision"]) == ("no_referral", "incomplete")
    assert upload(client, exam, RIGHT, " Right").json()["exam"]["decision"] == "no_referral"
    photos = client.get(f"/api/exams/{exam}").json()["photos"]
    assert [client.get(f"/api/photos/{photo['id']}/original").content for photo in photos] == [LEFT, RIGHT]
    assert {photo["model"]["checksum"] for photo in photos} == {model().checksum}
    assert open_photograph(client.get(f"/api/photos/{first['id']}/overlay").content).size == (640, 480)


def test_either_eye_refers_and_the_urgent_sign_is_named(open_station):
    client = open_station("toxoplasmosis", "toxoplasmosis_active")
    photo = upload(client, start_exam(client), LEFT, "left").json()
    assert (photo["exam"]["decision"], photo["exam"]["urgency"]) == ("refer", "urgent")
    assert [photo["titles"][name] for name in photo["urgent"]] == ["active toxoplasmosis"]
    assert client.get("/api/exams").json()[0]["urgency"] == "urgent"


def test_three_poor_photographs_refer_and_a_retry_is_no_try(client):
    exam = start_exam(client)
    replies = [upload(client, exam, jpeg(retina(light=0), mark)).json() for mark in (1, 1, 2, 2, 3)]
    assert [reply["exam"]["eyes"]["right"]["status"] for reply in replies] == ["retake"] * 4 + ["ungradable"]
    assert replies[0] == replies[1]
    assert replies[0]["quality"]["defects"] == ["no_field"]
    assert len(client.get(f"/api/exams/{exam}").json()["photos"]) == 3
    assert upload(client, start_exam(client), jpeg(retina(light=0), 1)).json()["id"] != replies[0]["id"]


@pytest.mark.parametrize("name", [None, "", "../../eye.txt", "ojo ñ.heic"])
def test_parts_come_in_any_order_under_any_name(client, data, name):
    exam, png = start_exam(client), cv2.imencode(".png", retina()[..., ::-1])[1].tobytes()
    parts = [("photo", (name, png, "text/plain")), ("eye", ("eye.txt", b"left"))]
    photo = client.post(f"/api/exams/{exam}/photos", files=parts).json()
    assert (photo["eye"], photo["file"][-4:], (data / photo["file"]).read_bytes()) == ("left", ".png", png)


def test_an_inverted_photograph_is_screened_and_shown_upright(client):
    photo = upload(client, start_exam(client), jpeg(retina()[::-1, ::-1]), inverted="true").json()
    overlay = open_photograph(client.get(f"/api/photos/{photo['id']}/overlay").content).decode()
    assert cv2.absdiff(overlay, retina()).mean() < 4


def test_bad_requests_are_refused_and_keep_nothing(client, data, monkeypatch):
    exam = start_exam(client)
    address, cut = f"/api/exams/{exam}/photos", {"Content-Type": "multipart/form-data; boundary=x"}
    monkeypatch.setattr(bodies, "MAX_UPLOAD", 1 << 20)
    head = b'--x\r\nContent-Disposition: form-data; name="photo"\r\n\r\n'
    for reply, status in [
        (upload(client, exam, RIGHT[:9000]), 422),
        (upload(client, exam, b""), 422),
        (upload(client, exam, RIGHT, "both"), 400),
        (upload(client, exam, RIGHT, inverted="maybe"), 400),
        (upload(client, "nobody", RIGHT), 404),
        (upload(client, exam, bytes(2 << 20)), 413),
        (client.post(address, content=iter([head, bytes(2 << 20)]), headers=cut), 413),
        (client.post(address, content=head + RIGHT, headers=cut), 400),
        (client.post(address, content=RIGHT, headers=cut), 400),
        (client.post(address, content=RIGHT), 400),
        (client.post(address, files=[("photo", RIGHT), ("photo", LEFT)], data={"eye": "left"}), 400),
        (client.post("/api/exams", content=b"[" * 9000), 400),
        (client.post("/api/exams", content=b'{"patient_id": "\\ud800"}'), 400),
        *(
            (client.post("/api/exams", json={"patient_id": one}), 400)
            for one in (None, " ", "a\0", "x" * 201)
        ),
        (client.get("/api/exams?limit=-1"), 400),
        (client.get("/api/exams?before=99999999999999999999"), 400),
        (client.get("/api/export.csv?decision=maybe"), 400),
        (client.delete("/api/patients"), 400),
    ]:
        assert (reply.status_code, bool(reply.json()["error"])) == (status, True)
    assert patients(client) == ["P-1"]
    assert not (data / "photos").exists()


def test_a_patient_id_stays_text(client, data):
    for patient in ODD_IDS:
        upload(client, start_exam(client, patient), RIGHT)
        assert patients(client, q=patient) == [patient]
    assert patients(client, q="%") == ['100%_a,"b"']
    assert patients(client, q="NUNEZ") == ["Núñez 王"]
    rows = table(client.get("/api/export.csv").content)
    assert [row["patient_id"] for row in reversed(rows)] == ["'=1+1", *ODD_IDS[1:]]
    assert all(path.name.isalnum() and path.name.isascii() for path in (data / "photos").iterdir())


def test_the_list_pages_newest_first(client):
    for number in range(5):
        start_exam(client, number)
    pages, address = [], "/api/exams?limit=2"
    while address:
        reply = client.get(address)
        pages.append([exam["patient_id"] for exam in reply.json()])
        address = reply.links.get("next", {}).get("url")
    assert pages == [["4", "3"], ["2", "1"], ["0"]]
    assert patients(client, decision="refer") == []


def test_the_export_shows_a_missing_eye_and_holds_photographs_on_request(client, data):
    upload(client, start_exam(client, "A"), RIGHT)
    damaged = upload(client, start_exam(client, "B"), LEFT).json()["file"]
    (data / damaged).write_bytes(LEFT[:-1])
    [row] = table(client.get("/api/export.csv?q=a").content)
    assert (row["decision"], row["right_status"], row["left_status"]) == (
        "incomplete",
        "no_referral",
        "missing",
    )
    with zipfile.ZipFile(io.BytesIO(client.get("/api/export.zip").content)) as archive:
        assert table(archive.read("exams.csv"))[1] == row
        assert archive.read(row["right_file"]) == RIGHT
        assert archive.read("unreadable.txt").decode() == damaged


def test_marks_outlast_the_model_and_every_format_opens_at_full_size(open_station):
    client, tiff = open_station("glaucoma"), cv2.imencode(".tiff", retina(size=(1600, 1200))[..., ::-1])[1]
    photo = upload(client, start_exam(client), tiff.tobytes()).json()
    marks = {(mark["kind"], mark["name"]): mark for mark in photo["marks"]}
    assert ("evidence", "glaucoma") in marks
    [disc] = marks["region", "disc"]["outlines"]
    assert np.reshape(disc, (-1, 2)).mean(axis=0) == pytest.approx((395, 545), abs=50)
    replaced = open_station()
    plain, marked = (
        open_photograph(replaced.get(f"/api/photos/{photo['id']}/{kind}").content).decode()
        for kind in ("picture", "overlay?side=1600")
    )
    assert cv2.absdiff(plain, retina(size=(1600, 1200))).mean() < 2
    assert marked[disc[1], disc[0], 2] > plain[disc[1], disc[0], 2] + 50


@pytest.mark.parametrize(
    ("method", "address", "options"),
    [
        ("POST", "/api/exams", {"json": {"patient_id": "P", "village": "V"}}),
        ("POST", "/api/exams", {"json": {"patient_id": "P", "acuity": {"village": "V"}}}),
        ("PATCH", "/api/exams/{exam}", {"json": {"patient_id": "P", "village": "V"}}),
        ("PUT", "/api/exams/{exam}/review", {"json": {"village": "V"}}),
        (
            "POST",
            "/api/exams/{exam}/photos",
            {"files": {"photo": LEFT}, "data": {"eye": "left", "village": "V"}},
        ),
        ("POST", "/api/exams/{exam}/camera", {"json": {"eye": "left", "village": "V"}}),
        ("GET", "/api/exams?village=V", {}),
        ("GET", "/api/export.csv?village=V", {}),
        ("DELETE", "/api/patients?patient_id=P-1&village=V", {}),
    ],
)
def test_an_unknown_field_is_refused_by_name(client, method, address, options):
    exam = start_exam(client)
    reply = client.request(method, address.format(exam=exam), **options)
    assert (reply.status_code, "village" in reply.json()["error"]) == (400, True)
    assert (patients(client), client.get(f"/api/exams/{exam}").json()["photos"]) == (["P-1"], [])


def test_a_phones_burst_is_one_try_and_a_passing_finding_clears_nothing(open_station, monkeypatch):
    client, frames = open_station(), [jpeg(retina(light=light)) for light in (1, 0.95, 0.9)]
    exam, parts = start_exam(client), [("photo", frames[0]), ("frame", frames[1]), ("frame", frames[2])]
    send = partial(client.post, f"/api/exams/{exam}/photos", files=parts)
    assert send(data={"eye": "left"}).json()["id"] == send(data={"eye": "left"}).json()["id"]
    found = {"decision": "refer", "urgency": "routine", "signs": ("diabetic_retinopathy",)}
    real = Screener.screen_many

    def with_a_reflection(self, photos, **options):
        *others, last = real(self, photos, **options)
        return [*others, replace(last, **found)]

    monkeypatch.setattr(Screener, "screen_many", with_a_reflection)
    photo = send(data={"eye": "right"}).json()
    assert (photo["quality"]["defects"], photo["exam"]["eyes"]["right"]["status"]) == (
        ["frames_disagree"],
        "retake",
    )
    assert client.post(f"/api/photos/{photo['id']}/turn", json={"inverted": True}).status_code == 400


def test_a_phones_frame_gets_advice(client):
    assert client.post("/api/guidance", content=jpeg(retina(blur=7))).json()["advice"] == "focus"
    assert client.post(f"/api/exams/{start_exam(client)}/camera", json={"eye": "left"}).status_code == 404


def test_the_stations_camera_previews_and_sweeps(open_station, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_routes, "SWEEP_SECONDS", 0.8)
    with Camera(write_video(tmp_path / "eye.avi", [retina(light=0), retina(), retina()])) as camera:
        client = open_station(camera=camera)
        address = f"/api/exams/{start_exam(client)}/camera"
        first = client.get(address).json()
        assert first["image"].startswith("data:image/jpeg")
        assert client.get(address, params={"after": first["frame"]}).json()["frame"] > first["frame"]
        assert client.post(address, json={"eye": "left"}).json()["decision"] == "no_referral"


def test_a_dropped_file_goes_to_one_eye_of_one_exam(open_station, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_routes, "_WAIT", 0.05)
    (drop := tmp_path / "drop").mkdir()
    with Camera(drop) as camera:
        client = open_station(camera=camera)
        (drop / "earlier patient.jpg").write_bytes(LEFT)
        earlier = camera.newest()
        ours, theirs = (f"/api/exams/{start_exam(client)}/camera" for _ in range(2))
        assert client.get(ours).json()["frame"] is None
        (drop / "this patient.jpg").write_bytes(RIGHT)
        camera.newest(earlier.arrived)
        chosen = {"eye": "right", "frame": client.get(ours).json()["frame"]}
        assert client.post(ours, json=chosen | {"frame": chosen["frame"] - 1}).status_code == 409
        photo = client.post(ours, json=chosen).json()
        assert client.get(f"/api/photos/{photo['id']}/original").content == RIGHT
        assert client.post(ours, json=chosen).json() == photo
        assert client.post(ours, json=chosen | {"eye": "left"}).status_code == 409
        assert client.post(theirs, json=chosen).status_code == 409


def test_an_old_file_is_not_offered_after_the_clock_jumps_or_another_exams_turn(
    open_station, tmp_path, monkeypatch
):
    monkeypatch.setattr(camera_routes, "_WAIT", 0.05)
    (drop := tmp_path / "drop").mkdir()
    with Camera(drop) as camera:
        client = open_station(camera=camera)
        morning = f"/api/exams/{start_exam(client, 'morning')}/camera"
        start_exam(client, "noon")
        (drop / "noon.jpg").write_bytes(photograph(1))
        assert camera.newest(timeout=20)
        evening = f"/api/exams/{start_exam(client, 'evening')}/camera"
        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + 86400)
        monkeypatch.setattr(turns, "AWAY", 0)
        assert [client.get(address).json()["frame"] for address in (evening, morning)] == [None, None]
