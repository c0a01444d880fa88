"""`version_1.zip` holds a data folder that the first release wrote, and what that release answered on it.

It stands for folders in the field, so it never changes. Its photographs are small copies of the sample.
"""

import json
import re
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect
from station.browser import phone, visit
from station.eyes import photograph
from station.running import get, run, start_exam, table, upload

from fundus_edge.station import database
from fundus_edge.station.database import Database
from fundus_edge.station.errors import StationError

WRONGLY_CLEARED = "one file twice"


@pytest.fixture
def old(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("version_1.zip")) as archive:
        archive.extractall(tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    return answers | {"by_name": {exam["patient_id"]: exam for exam in answers["exams"]}}


def test_every_exam_result_and_file_comes_through(old, client, data):
    listed = {exam["id"]: exam for exam in client.get("/api/exams").json()}
    assert list(listed) == [exam["id"] for exam in old["exams"]]
    for was in old["exams"]:
        now = get(client, was["id"])
        assert listed[was["id"]].items() <= now.items()
        for before, after in zip(was.pop("photos"), now["photos"], strict=True):
            assert before.items() <= after.items()
            assert (
                client.get(f"/api/photos/{before['id']}/original").content
                == (data / before["file"]).read_bytes()
            )
        if was["patient_id"] != WRONGLY_CLEARED:
            assert all(before.items() <= now["eyes"][eye].items() for eye, before in was.pop("eyes").items())
            assert was.items() <= now.items()
    with closing(Database(data)) as opened:
        assert opened.rows("SELECT id, name FROM sessions") == [
            {key: old["sessions"][0][key] for key in ("id", "name")}
        ]


def test_an_exam_that_one_file_had_cleared_is_opened_again(old, client):
    exam = get(client, old["by_name"][WRONGLY_CLEARED]["id"])
    assert (exam["decision"], exam["finished"], exam["changes"][0]["was"]) == (
        "incomplete",
        False,
        "no_referral",
    )


def test_old_exams_are_shown_exported_corrected_and_carried(old, client, data, open_station, tmp_path):
    urgent = get(client, old["by_name"]["urgent"]["id"])
    first = urgent["photos"][0]
    assert urgent["eyes"]["right"]["urgent"] == ["dr_grade>=4"]
    drawn = (data / first["file"]).with_suffix(".overlay.jpg").read_bytes()
    assert client.get(f"/api/photos/{first['id']}/overlay").content == drawn
    was, now = table(old["csv"].encode()), table(client.get("/api/export.csv").content)
    assert list(now[0])[: len(was[0])] == list(was[0])
    assert [row["right_diabetic_retinopathy"] for row in now if row["patient_id"] == "urgent"] == ["1"]
    assert upload(client, urgent["id"], photograph(0), "left").json()["exam"]["finished"]
    assert (
        client.patch(f"/api/photos/{first['id']}", json={"eye": "left"}).json()["exam"]["urgency"] == "urgent"
    )
    run("export", "--data", data, "--out", tmp_path / "all.zip")
    assert "7 added" in run("import", tmp_path / "all.zip", "--data", tmp_path / "there").stdout
    there = open_station(folder=tmp_path / "there")
    decisions = [[exam["decision"] for exam in one.get("/api/exams").json()] for one in (client, there)]
    assert decisions[0] == decisions[1]
    again = upload(client, start_exam(client, "new"), (data / first["file"]).read_bytes()).json()
    assert again["doubts"] == ["other_patient"]


def test_the_page_shows_an_old_exam_with_or_without_its_overlay(old, browser, serve):
    with serve(positive=["cataract"]) as station, phone(browser, station) as page:
        visit(page, f"exam/{old['by_name']['urgent']['id']}", ".verdict")
        expect(page.locator(".eye.right")).to_contain_text("evidence for diabetic retinopathy")
        for place, kind in (".enlarge", "overlay"), (".thumbnail", "picture"):
            expect(page.locator(f"{place} img")).to_have_attribute("src", re.compile(kind))
            expect(page.locator(f"{place} img")).not_to_have_js_property("naturalWidth", 0)


def test_a_migration_is_all_or_nothing_and_a_newer_folder_is_refused(old, data, monkeypatch):
    released, step = database.MIGRATIONS, "ALTER TABLE exams ADD COLUMN village"
    before = (data / "station.sqlite3").read_bytes()
    monkeypatch.setattr(database, "MIGRATIONS", (*released, (f"{step}; nonsense",)))
    with pytest.raises(StationError):
        Database(data)
    assert (data / "station.sqlite3").read_bytes() == before
    monkeypatch.setattr(database, "MIGRATIONS", (*released, (step,)))
    assert Database(data).rows("SELECT DISTINCT village FROM exams") == [{"village": None}]
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(StationError, match="A newer Fundus Edge"):
        Database(data)
