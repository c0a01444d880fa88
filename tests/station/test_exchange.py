"""Exams leave as a table, a FHIR bundle or a zip, and the zip comes back."""

import base64
import json
import random
import shutil
import subprocess
import zipfile
from contextlib import closing

import openpyxl
import pytest
from fhir.resources.R4B.bundle import Bundle
from station.eyes import PROLIFERATIVE, black, photograph
from station.running import get, patients, review, run, start_exam, table, upload, whole_exam

from fundus_edge.station.database import Database

IDS = [
    "007123",
    "12345678901234567890",
    "1E5",
    "3-4",
    "1/2/2020",
    "MAR-1",
    "1.50",
    "50%",
    "true",
    "7123",
    "A-07",
]


def test_the_table_follows_the_filter_in_local_time(client, data, tmp_path):
    start_exam(client, "sore", symptoms=["pain"], age=40)
    start_exam(client, "well")
    with closing(Database(data)) as database:
        database.rows("UPDATE exams SET created = '2025-03-10T02:30:00+00:00'")
    [row] = table(client.get("/api/export.csv?urgency=urgent&zone=America/Lima").content)
    assert [row[name] for name in ("created", "symptoms", "age", "attended")] == [
        "2025-03-09T21:30:00-05:00",
        "pain",
        "40",
        "0",
    ]
    assert client.get("/api/export.csv?zone=../passwd").status_code == 400
    run("export", "--data", data, "--only", "not-attended", "--to", "2025-03-31", "--out", tmp_path / "a.csv")
    assert [row["patient_id"] for row in table((tmp_path / "a.csv").read_bytes())] == ["sore"]


def test_only_ids_that_a_spreadsheet_would_change_are_marked_as_text(client):
    for patient in IDS:
        start_exam(client, patient)
    cells = [row["patient_id"] for row in reversed(table(client.get("/api/export.csv").content))]
    assert cells == [f"'{patient}" for patient in IDS[:-2]] + IDS[-2:]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_keeps_every_id(client, tmp_path):
    for patient in *IDS, "Núñez":
        start_exam(client, patient)
    (tmp_path / "exams.csv").write_bytes(client.get("/api/export.csv").content)
    options = (
        f"-env:UserInstallation={tmp_path.as_uri()}/profile",
        "--headless",
        "--infilter=CSV:44,34,76,1,,0,false,true",
    )
    subprocess.run(["soffice", *options, "--convert-to", "xlsx", "exams.csv"], cwd=tmp_path, check=True)
    cells = [
        str(row[1]).removeprefix("'") for row in openpyxl.load_workbook(tmp_path / "exams.xlsx").active.values
    ]
    assert cells[:0:-1] == [*IDS, "Núñez"]


@pytest.fixture
def full_exam(open_station):
    """Everything that an exam can hold."""
    client = open_station()
    acuity = {"right": "6/6", "left": "CF"}
    exam = start_exam(
        client, "mistyped", age=61, sex="female", diabetes=True, acuity=acuity, symptoms=["other"]
    )
    client.delete(f"/api/photos/{upload(client, exam, black(0)).json()['id']}")
    upload(client, exam, photograph(0, "right"))
    upload(open_station(*PROLIFERATIVE), exam, photograph(0), "left")
    client.patch(f"/api/exams/{exam}", json={"patient_id": "007123", "attended": True}).raise_for_status()
    review(client, exam, "urgent", left={"dr_grade": 3, "findings": {"glaucoma": True}}).raise_for_status()
    return exam


def resources(client, exam, query=""):
    reply = client.get(f"/api/exams/{exam}/fhir{query}")
    assert reply.headers["Content-Type"] == "application/fhir+json"
    Bundle.model_validate_json(reply.content)
    entries, found = reply.json()["entry"], {}
    for entry in entries:
        found.setdefault(entry["resource"]["resourceType"], []).append(entry["resource"])
    references = []
    json.loads(reply.content, object_hook=lambda part: references.append(part.get("reference")))
    assert set(references) - {None} <= {entry["fullUrl"] for entry in entries}
    assert len({entry["fullUrl"] for entry in entries}) == len(entries)
    return found


def test_a_fhir_bundle_is_valid_and_says_what_the_exam_does(client, full_exam):
    found = resources(client, full_exam, "?photos=true")
    [patient], [report], [referral] = (
        found[kind] for kind in ("Patient", "DiagnosticReport", "ServiceRequest")
    )
    assert (patient["identifier"][0]["value"], patient["gender"], report["status"]) == (
        "007123",
        "female",
        "final",
    )
    assert (referral["priority"], referral["status"]) == ("urgent", "completed")
    grades = {
        (
            one["code"]["coding"][0]["code"],
            one["valueCodeableConcept"]["coding"][0]["code"],
            "performer" in one,
        )
        for one in found["Observation"]
        if "severity" in one["code"]["text"]
    }
    assert {
        ("71490-7", "LA18648-8", False),
        ("71490-7", "LA18646-2", True),
        ("71491-5", "LA18643-9", False),
    } < grades
    pictures = [(one["bodySite"]["text"], base64.b64decode(one["content"]["data"])) for one in found["Media"]]
    assert pictures == [("Right eye", photograph(0, "right")), ("Left eye", photograph(0))]


def test_a_fhir_bundle_refers_nobody_who_was_not_referred(client):
    for exam, status in (start_exam(client), "partial"), (whole_exam(client), "preliminary"):
        found = resources(client, exam)
        assert (found["DiagnosticReport"][0]["status"], "ServiceRequest" in found) == (status, False)
    assert client.get(found["Media"][1]["content"]["url"]).content == photograph(0)


@pytest.fixture
def carry(client, open_station, tmp_path):
    """Imports the first station's zip, after `edit` has changed its members, into a second: `carry.there`."""

    def carried(*options, edit=lambda members: None):
        (path := tmp_path / "exams.zip").write_bytes(client.get("/api/export.zip").content)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        edit(members)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return run("import", path, "--data", tmp_path / "there", *options)

    carried.there = open_station(folder=tmp_path / "there")
    return carried


def test_an_exam_arrives_whole_and_once(client, full_exam, carry):
    whole_exam(client, "a copy")
    assert "2 added" in carry().stdout
    assert "0 added, 0 updated, 2 already here" in carry().stdout
    assert patients(carry.there) == patients(client)
    assert get(carry.there, full_exam) == get(client, full_exam)
    assert carry.there.get("/api/export.csv").content == client.get("/api/export.csv").content


def test_later_work_comes_along_and_undoes_nothing_done_here(client, carry):
    exam, there = start_exam(client), carry.there
    first = upload(client, exam, photograph(0)).json()
    carry()
    there.patch(f"/api/exams/{exam}", json={"patient_id": "corrected here", "age": 50})
    client.patch(f"/api/exams/{exam}", json={"age": 60, "sex": "male"})
    client.patch(f"/api/photos/{first['id']}", json={"eye": "left"})
    upload(client, exam, photograph(0, "right"))
    assert "keeps this station's age" in carry().stdout
    merged = get(there, exam)
    assert [merged[key] for key in ("patient_id", "age", "sex", "decision")] == [
        "corrected here",
        50,
        "male",
        "no_referral",
    ]
    there.delete(f"/api/photos/{first['id']}")
    assert ("1 already here" in carry().stdout, get(there, exam)["decision"]) == (True, "incomplete")
    there.delete(f"/api/exams/{exam}")
    assert ("deleted here" in carry().stdout, patients(there)) == (True, [])
    carry("--restore-deleted")
    assert patients(there) == ["P-1"]


def test_an_imported_copy_of_another_patients_photographs_clears_nobody(client, carry):
    whole_exam(carry.there, "theirs")
    for photo in get(client, whole_exam(client, "ours"))["photos"]:
        client.patch(f"/api/photos/{photo['id']}", json={"confirm": ["other_patient"]}).raise_for_status()
    carry()
    assert patients(carry.there, decision="no_referral") == ["theirs"]


def test_a_bad_exam_is_named_and_the_rest_comes_in(client, carry, tmp_path):
    whole_exam(client, "good", 1)
    exam = get(client, whole_exam(client, "bad", 2))
    name, file = f"exams/{exam['id']}.json", exam["photos"][1]["file"]

    def replaced(old, new):
        return lambda members: members.update({name: members[name].replace(old, new)})

    for edit, cause in [
        (lambda members: members.pop(file), "lacks"),
        (lambda members: members.update({file: photograph(3)}), "checksum"),
        (lambda members: members.update({file: bytes(65 << 20)}), "larger than 64 MB"),
        (lambda members: members.update({name: b"[" * 100_000}), "not valid JSON"),
        (replaced(b'"format":1', b'"format":2'), "newer"),
        (replaced(exam["photos"][0]["id"].encode(), b"../../x"), "hexadecimal"),
        (replaced(b'"defects":[]', b'"defects":["glare"]'), "gradable"),
    ]:
        done = carry(edit=edit)
        assert (done.exit_code, exam["id"] in done.stderr, cause in done.stderr) == (1, True, True)
        assert (patients(carry.there), len(list((tmp_path / "there" / "photos").iterdir()))) == (["good"], 1)
    (tmp_path / "cut.zip").write_bytes(client.get("/api/export.zip").content[:-40])
    assert "not a whole zip" in run("import", tmp_path / "cut.zip", "--data", tmp_path / "there").stderr


def test_whatever_a_zip_holds_the_station_still_works(client, full_exam, carry):
    draw, name = random.Random(0), f"exams/{full_exam}.json"

    def spoil(members):
        exam = part = json.loads(members[name])
        while True:
            key = draw.choice(list(part) if isinstance(part, dict) else range(len(part)))
            key = draw.choice([key, "photos", "review"]) if part is exam else key
            if not (isinstance(part[key], dict | list) and part[key] and draw.random() < 0.85):
                break
            part = part[key]
        part[key] = draw.choice([None, "x", 7, -1e300, [], {}, [[]], {"x": None}, True])
        members[name] = json.dumps(exam).encode()

    for _ in range(60):
        done = carry("--restore-deleted", edit=spoil)
        assert done.exit_code == 0 or "not imported" in done.stderr
        if done.exit_code == 0:
            for address in "export.csv", "labels.zip", f"exams/{full_exam}/fhir":
                carry.there.get(f"/api/{address}").raise_for_status()
            carry.there.delete(f"/api/exams/{full_exam}").raise_for_status()
