"""Nothing acknowledged is lost, and nothing deleted stays."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from cameras.footage import eventually, jpeg, retina
from station.kills import kill_during_work
from station.running import COMMAND, RunningStation, get, holds, review, run, start_exam, upload, whole_exam

from fundus_edge.station import backup, deleting
from fundus_edge.station.database import Database
from fundus_edge.station.editing import Editor
from fundus_edge.station.errors import StationError
from fundus_edge.station.records import Records
from fundus_runtime.screener import Screener

PHOTO = jpeg(retina())


def test_kills_during_uploads_and_corrections_lose_nothing_acknowledged(data):
    acknowledged, lost = kill_during_work(data, 3, random.Random(0))
    assert acknowledged["correction"] >= 3
    assert lost == 0


def test_four_phones_at_once_get_their_own_answers(data):
    screener = Screener()
    pictures = [jpeg(retina(blur=number / 2, light=1 - number / 12)) for number in range(8)]

    def phone(number):
        with station.new_client() as client:
            exam = start_exam(client, f"P-{number}")
            for eye, content in ("right", pictures[number]), ("left", pictures[number + 4]):
                expected, photo = (
                    screener.screen(content, eye=eye).to_dict(),
                    upload(client, exam, content, eye).json(),
                )
                assert all(photo[key] == expected[key] for key in expected if key != "source")
            return upload(client, shared, PHOTO).json()["id"]

    with RunningStation(data) as station, ThreadPoolExecutor(4) as pool:
        shared = start_exam(station.client)
        assert len(set(pool.map(phone, range(4)))) == 1
        assert len(station.client.get(f"/api/exams/{shared}").json()["photos"]) == 1


def test_a_photograph_that_cannot_be_written_is_refused_and_can_be_sent_again(data):
    large = jpeg(retina(size=(2400, 1800))[:, ::-1])
    limit = len(large) // 2
    with RunningStation(
        data, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    ) as full:
        exam = start_exam(full.client)
        assert upload(full.client, exam, large).status_code == 507
        assert upload(full.client, exam, PHOTO, "left").status_code == 200
        assert not list(data.rglob("*.partial"))
    with RunningStation(data) as station:
        assert station.token == full.token
        assert upload(station.client, exam, large).json()["exam"]["eyes"]["right"]["tries"] == 1


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small disk takes root")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_on_a_full_disk_it_refuses_restarts_reads_pairs_and_deletes(small_disk):
    data = small_disk / "data"
    with RunningStation(data) as station:
        old, exam = start_exam(station.client, "old"), start_exam(station.client, "new")
        for mark in range(3):
            upload(station.client, old, jpeg(retina(), mark)).raise_for_status()
        kept = upload(station.client, exam, PHOTO).json()
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(1 << 20))
        refusal = upload(station.client, exam, PHOTO, "left")
        assert (refusal.status_code, refusal.json()["code"]) == (507, "disk_full")
        assert station.client.post("/api/exams", json={"patient_id": "P"}).status_code == 507
    with RunningStation(data) as station:
        assert station.client.get(f"/api/photos/{kept['id']}/original").content == PHOTO
        assert station.client.get(f"/api/photos/{kept['id']}/overlay").status_code == 200
        assert station.client.post("/api/pairings").status_code == 200
        assert station.client.delete("/api/patients?patient_id=old").json() == {"deleted_exams": 1}
        assert upload(station.client, exam, PHOTO, "left").status_code == 200


def test_deleting_a_patient_takes_all_their_exams_and_nobody_elses(client, data):
    photos = [upload(client, start_exam(client, "Ana/7"), jpeg(retina(), "hers")).json() for _ in range(2)]
    other = upload(client, start_exam(client, "Ana/77"), PHOTO).json()
    assert client.delete("/api/patients", params={"patient_id": "Ana/7"}).json() == {"deleted_exams": 2}
    assert client.get(f"/api/photos/{photos[0]['id']}/overlay").status_code == 404
    assert [path.name for path in (data / "photos").iterdir()] == [other["exam_id"]]
    assert client.delete("/api/patients", params={"patient_id": "Ana/7"}).status_code == 404


def test_no_byte_of_a_deleted_id_stays_in_the_database(data):
    draw = random.Random(0)
    names = [f"<patient {number}>{'x' * draw.randrange(100)}" for number in range(300)]
    with closing(Database(data, create=True)) as opened:
        opened.rows("PRAGMA synchronous = OFF")
        records = Records(opened)
        for name in names:
            editor = Editor(records)
            exam = editor.start_exam({"patient_id": name.replace("patient", "mistyped")})
            editor.change_exam(exam["id"], {"patient_id": name})
        for name in draw.sample(names, 250):
            deleting.delete_patient(records, name)
            assert not holds(data, name.rstrip("x").removeprefix("<patient").encode())
        assert len(records.exams()) == 50


def test_an_interrupted_deletion_is_finished_at_the_next_start(open_station, data, monkeypatch):
    client = open_station()
    upload(client, start_exam(client), PHOTO)
    with monkeypatch.context() as patch:
        patch.setattr(deleting, "finish_deleting", lambda database: None)
        client.delete("/api/patients?patient_id=P-1")
    assert holds(data, PHOTO)
    open_station()
    assert not holds(data, PHOTO)


def test_a_backup_is_a_station_of_its_own(open_station, data, tmp_path):
    client = open_station()
    exam = start_exam(client)
    photo = upload(client, exam, PHOTO).json()
    client.get(f"/api/photos/{photo['id']}/overlay").raise_for_status()
    client.post("/pair", json={"code": client.post("/api/pairings").json()["link"][-32:]}).raise_for_status()
    assert run("--data", data, "backup", "--out", tmp_path / "copy").exit_code == 0
    assert not holds(tmp_path / "copy", (data / "token").read_bytes())
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "copy").rglob("*"))
    restored = open_station("glaucoma", folder=tmp_path / "copy")
    for address in f"exams/{exam}", f"photos/{photo['id']}/original", f"photos/{photo['id']}/overlay":
        assert restored.get(f"/api/{address}").content == client.get(f"/api/{address}").content
    assert restored.get("/api/sessions").json() == []
    assert "exists" in run("backup", "--data", data, "--out", tmp_path / "copy").stderr
    assert "holds no station" in run("backup", "--data", tmp_path, "--out", tmp_path / "other").stderr


def test_a_backup_stays_consistent_while_the_station_works(open_station, data, tmp_path, monkeypatch):
    client, complete = open_station(), backup._complete
    files = [
        upload(client, start_exam(client, name), PHOTO).json()["file"] for name in ("kept", "gone", "rot")
    ]
    (data / files[2]).write_bytes(b"rotten")

    def after_the_snapshot(*records):
        client.delete("/api/patients?patient_id=gone")
        upload(client, start_exam(client, "late"), PHOTO)
        return complete(*records)

    monkeypatch.setattr(backup, "_complete", after_the_snapshot)
    made = run("backup", "--data", data, "--out", tmp_path / "copy")
    assert (made.exit_code, made.stderr.split()[-1]) == (1, files[2])
    exams = open_station(folder=tmp_path / "copy").get("/api/exams").json()
    assert [exam["patient_id"] for exam in exams] == ["rot", "kept"]


def test_the_export_command_overwrites_nothing(client, data, tmp_path):
    start_exam(client)
    assert run("export", "--data", data, "--out", tmp_path / "all.csv").exit_code == 0
    assert (tmp_path / "all.csv").read_bytes() == client.get("/api/export.csv").content
    assert "--overwrite" in run("export", "--data", data, "--out", tmp_path / "all.csv").stderr


def test_deleting_one_exam_says_what_goes_and_spares_earlier_visits(client, data):
    earlier, today = whole_exam(client, "Ana", 1), whole_exam(client, "Ana", 2)
    review(client, today).raise_for_status()
    client.delete(f"/api/photos/{get(client, today)['photos'][0]['id']}")
    visits = client.get("/api/patients?patient_id=Ana").json()
    assert [(visit["id"], visit["photos"]) for visit in visits] == [(today, 2), (earlier, 2)]
    assert client.delete("/api/patients?patient_id=Ana&exams=1").status_code == 409
    assert client.delete(f"/api/exams/{today}").json() == {"deleted_exams": 1}
    assert (get(client, earlier)["decision"], client.get(f"/api/exams/{today}").status_code) == (
        "no_referral",
        404,
    )
    assert [path.name for path in (data / "photos").iterdir()] == [earlier]
    assert not holds(data, b"Dr. A")
    assert [(one["exam"], one["photos"]) for one in client.get("/api/deletions").json()] == [(today, 2)]


def test_a_deleted_id_leaves_the_trail_of_an_exam_that_had_it_by_mistake(client, data):
    start_exam(client, "Secret Name")
    client.patch(f"/api/exams/{start_exam(client, 'Secret Name')}", json={"patient_id": "B"})
    client.delete("/api/patients?patient_id=Secret Name").raise_for_status()
    assert not holds(data, b"Secret Name")


@pytest.mark.parametrize("loss", ["truncated", "removed", "rows deleted"])
def test_an_emptied_database_beside_photographs_is_no_new_station(client, data, tmp_path, loss):
    upload(client, start_exam(client), PHOTO)
    path = data / "station.sqlite3"
    if loss == "rows deleted":
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("DELETE FROM exams; DELETE FROM photos")
    else:
        path.write_bytes(b"") if loss == "truncated" else path.unlink()
    with pytest.raises(StationError, match="missing or empty"):
        Database(data, create=True)
    made = run("backup", "--data", data, "--out", tmp_path / "copy")
    assert (made.exit_code, "Restore a backup" in made.stderr, (tmp_path / "copy").exists()) == (
        1,
        True,
        False,
    )
    assert holds(data, PHOTO)


def test_a_backup_names_photographs_that_an_older_database_does_not_know(client, data, tmp_path):
    start_exam(client, "earlier")
    older = (data / "station.sqlite3").read_bytes()
    later = upload(client, start_exam(client), PHOTO).json()["exam_id"]
    (data / "station.sqlite3").write_bytes(older)
    made = run("backup", "--data", data, "--out", tmp_path / "copy")
    assert (made.exit_code, made.stderr.split()[-1]) == (1, f"photos/{later}")


@pytest.mark.parametrize(("command", "out"), [("backup", "copy"), ("export", "all.zip")])
def test_a_killed_backup_or_export_leaves_nothing(client, data, tmp_path, command, out):
    stuck = data / upload(client, start_exam(client), PHOTO).json()["file"]
    stuck.unlink()
    os.mkfifo(stuck)  # reading it waits for ever
    stick = tmp_path / "stick"
    with subprocess.Popen(
        [*COMMAND, command, "--data", data, "--out", stick / out], start_new_session=True
    ) as job:
        try:
            eventually(lambda: len(list(stick.glob("*.partial/*"))) > 1, 60)
        finally:
            os.killpg(job.pid, signal.SIGKILL)
    eventually(lambda: not list(stick.iterdir()))


def test_the_next_backup_removes_what_a_power_cut_left_and_nothing_else(client, data, tmp_path):
    start_exam(client)
    for name, file in ("monday.0a1b2c3d.partial", "station.sqlite3"), ("film.0a1b2c3d.partial", "film.mp4"):
        (tmp_path / "stick" / name).mkdir(parents=True)
        (tmp_path / "stick" / name / file).touch()
    assert run("backup", "--data", data, "--out", tmp_path / "stick" / "tuesday").exit_code == 0
    assert sorted(path.name for path in (tmp_path / "stick").iterdir()) == [
        "film.0a1b2c3d.partial",
        "tuesday",
    ]
